//! The ranges whose callbacks failed, and the sentence about them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::balance::blame;
use crate::collective::Call;
use crate::context::Context;
use crate::error::{Error, Result, Status};
use crate::headroom::{Need, growth};
use crate::team::{self, Vote};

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

/// At most what one failure takes while it is gathered and broadcast, in lists that double.
const SHARING_BYTES: usize = 8 * size_of::<Failure>();

fn check_room(count: u64, bytes: usize) -> Result<()> {
    Need::AcceptedWork.check(bytes, 0).map_err(|_| {
        Status::Memory.because(format!(
            "there is no memory to list {count} failed callbacks; set on_error=stop to see the first"
        ))
    })
}

impl Failures {
    pub fn is_empty(&self) -> bool {
        self.lowest.is_none()
    }

    pub fn add(&mut self, failure: Failure, rank: usize, text: Option<String>) -> Result<()> {
        check_room(
            self.ranges.len() as u64 + 1,
            growth::<Failure>(self.ranges.capacity(), self.ranges.len() + 1),
        )?;
        self.ranges.try_reserve(1)?;
        self.ranges.push(failure);
        *self.counts.entry(rank).or_default() += 1;
        if self.lowest.as_ref().is_none_or(|(lowest, ..)| failure.begin < lowest.begin) {
            self.lowest = Some((failure, rank, text));
        }
        Ok(())
    }

    /// Collective, in the call `name`: whether every rank has room for what all would share.
    pub fn agree_on_room(&self, context: &Context, name: &'static str, own: bool) -> Result<()> {
        let sums = [if own { 0 } else { self.ranges.len() as u64 }, 0, 0];
        let count = context.team.agree(Vote { sums, ..Vote::default() }, |_| ())?.sums[0];
        let room = check_room(count, (count as usize).saturating_mul(SHARING_BYTES));
        Call::named(name).agree(&context.team, room, Vote::default()).map(drop)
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
