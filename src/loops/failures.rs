//! The ranges whose callbacks failed, and the sentence about them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::balance::blame;
use crate::context::Context;
use crate::error::{Error, Result, Status};
use crate::team;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub begin: i64,
    pub end: i64,
    pub code: i32,
}

/// Those that one rank knows of.
#[derive(Default, Serialize, Deserialize)]
pub struct Failures {
    ranges: Vec<Failure>,
    /// How many there were on each rank.
    counts: BTreeMap<usize, u64>,
    /// The lowest, with the rank that ran it and its text.
    lowest: Option<(Failure, usize, Option<String>)>,
}

impl Failures {
    pub fn is_empty(&self) -> bool {
        self.lowest.is_none()
    }

    pub fn add(&mut self, failure: Failure, rank: usize, text: Option<String>) {
        self.ranges.push(failure);
        *self.counts.entry(rank).or_default() += 1;
        if self.lowest.as_ref().is_none_or(|(lowest, ..)| failure.begin < lowest.begin) {
            self.lowest = Some((failure, rank, text));
        }
    }

    /// Collective: the error, and the failures in index order. Those are all ranks', or where ranks
    /// have their `own` items, this rank's.
    pub fn share(mut self, context: &Context, own: bool) -> Result<(Vec<Failure>, Error)> {
        let mut kept = if own { std::mem::take(&mut self.ranges) } else { Vec::new() };
        let gathered = team::gather(&context.team, (!self.is_empty()).then_some(self))?;
        let (all, error): (Vec<Failure>, Error) = team::broadcast(&context.team, || {
            let mut counts = BTreeMap::new();
            for (&rank, count) in gathered.iter().flat_map(|(_, each)| &each.counts) {
                *counts.entry(rank).or_default() += count;
            }
            let lowest =
                gathered.iter().filter_map(|(owner, each)| Some((owner, each.lowest.as_ref()?)));
            let (owner, (first, rank, text)) = lowest
                .min_by_key(|(_, (first, ..))| if own { 0 } else { first.begin })
                .expect("a rank failed");
            let whose =
                if own { format!(" of rank {owner} (counted from 0)") } else { String::new() };
            let message = format!(
                "{} of the loop's callbacks failed{}; the lowest is index {}{whose}, with code {} on rank {rank}{}",
                counts.values().sum::<u64>(),
                blame(context.team.roster(), &counts, context.options.retries),
                first.begin,
                first.code,
                text.as_ref().map_or(String::new(), |text| format!(": {text}")),
            );
            (
                gathered.iter().flat_map(|(_, each)| &each.ranges).copied().collect(),
                Status::Task.because(message),
            )
        })?;
        kept.extend(all);
        kept.sort_unstable_by_key(|failure| failure.begin);
        Ok((kept, error))
    }
}
