//! The ranges whose callbacks failed, and the sentence about them.

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, Status};
use crate::transport::Team;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Failure {
    pub begin: i64,
    pub end: i64,
    pub code: i32,
}

/// One rank's failures.
#[derive(Default, Serialize, Deserialize)]
pub struct Failures {
    ranges: Vec<Failure>,
    /// The lowest, with its text.
    lowest: Option<(Failure, Option<String>)>,
}

impl Failures {
    pub fn is_empty(&self) -> bool {
        self.ranges.is_empty()
    }

    pub fn add(&mut self, failure: Failure, text: Option<String>) {
        self.ranges.push(failure);
        if self.lowest.as_ref().is_none_or(|(lowest, _)| failure.begin < lowest.begin) {
            self.lowest = Some((failure, text));
        }
    }

    /// Collective, when `ranks` ranks have failures: all of them in index order, and the error.
    pub fn share(self, team: &Team, ranks: u64) -> Result<(Vec<Failure>, Error)> {
        let gathered = team.gather((!self.is_empty()).then_some(self), ranks)?;
        team.broadcast(|| {
            let mut all: Vec<_> = gathered.iter().flat_map(|(_, each)| &each.ranges).copied().collect();
            all.sort_unstable_by_key(|failure| failure.begin);
            let lowest = gathered.iter().filter_map(|(rank, each)| Some((rank, each.lowest.as_ref()?)));
            let (rank, (first, text)) = lowest.min_by_key(|(_, (f, _))| f.begin).expect("a rank failed");
            let mut message = format!(
                "{} of the loop's callbacks failed; the lowest is index {}, with code {} on rank {rank}",
                all.len(),
                first.begin,
                first.code
            );
            message.extend(text.iter().map(|text| format!(": {text}")));
            (all, Status::Task.because(message))
        })
    }
}
