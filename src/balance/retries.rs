//! The last attempt at an item that keeps failing runs elsewhere, since the fault may be the rank's.
//! A rank whose failures succeed elsewhere stops taking work.
//!
//! Some rank always works: the one that succeeded last has had no failure mended since.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};

use super::batch::Batch;
use crate::transport::Roster;

/// So many failures in a row that succeed elsewhere are no accident.
const PROOF: u32 = 3;
/// A rank that is failing too passes an attempt on, but not for ever.
const MOST_HOPS: u8 = 4;

/// Where an item has failed.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct LastTry {
    pub failed_on: usize,
    /// How many runs of successes that rank had had.
    era: u64,
    hops: u8,
}

#[derive(Default)]
pub struct Retries {
    /// Attempts that are here, and since when.
    waiting: VecDeque<(LastTry, Batch, u64)>,
    era: u64,
    /// Since this rank last succeeded: the attempts that it has sent away, and how they ended.
    sent: u32,
    mended: u32,
    confirmed: u32,
}

impl Retries {
    #[inline]
    pub fn note_success(&mut self) {
        if self.sent > 0 {
            self.reset();
        }
    }

    pub fn reset(&mut self) {
        (self.era, self.sent, self.mended, self.confirmed) = (self.era + 1, 0, 0, 0);
    }

    pub fn note_failure(&mut self, rank: usize) -> LastTry {
        self.sent += 1;
        LastTry { failed_on: rank, era: self.era, hops: 0 }
    }

    pub fn note_verdict(&mut self, attempt: LastTry, succeeded: bool) {
        if attempt.era == self.era {
            *if succeeded { &mut self.mended } else { &mut self.confirmed } += 1;
        }
    }

    pub fn is_broken(&self) -> bool {
        self.mended >= PROOF && self.mended > self.confirmed
    }

    /// A rank that fails at once would draw most of the work before it heard a verdict. So it waits
    /// for them, the less the more of its failures were the items' own.
    #[inline]
    pub fn may_take_work(&self) -> bool {
        self.sent == 0
            || !(self.is_broken()
                || self.sent - self.mended - self.confirmed >= PROOF + self.confirmed)
    }

    pub fn hold(&mut self, attempt: LastTry, batch: Batch, since: u64) {
        self.waiting.push_back((attempt, batch, since));
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    pub fn take_waiting(&mut self) -> VecDeque<(LastTry, Batch, u64)> {
        std::mem::take(&mut self.waiting)
    }

    /// Whether this rank should pass an attempt on, if it knows of another rank as good.
    pub fn is_suspect(&self, attempt: &LastTry) -> bool {
        self.sent > self.confirmed && !attempt.is_weary()
    }
}

impl LastTry {
    pub fn hopped(self) -> LastTry {
        LastTry { hops: self.hops.saturating_add(1), ..self }
    }

    pub fn has_hopped(&self) -> bool {
        self.hops > 0
    }

    pub fn is_weary(&self) -> bool {
        self.hops >= MOST_HOPS
    }
}

/// A clause for an error message, if nearly all failures were on one rank or host. `counts` has
/// each rank's.
pub fn blame(roster: &Roster, counts: &BTreeMap<usize, u64>, retries: u32) -> String {
    let mut by_host = BTreeMap::new();
    counts
        .iter()
        .for_each(|(&rank, count)| *by_host.entry(roster.host_of(rank)).or_default() += count);
    let total: u64 = counts.values().sum();
    let nearly_all = |counts: &BTreeMap<usize, u64>| {
        let is_most = |count| retries == 0 && total > u64::from(PROOF) && count * 10 >= total * 9;
        counts.iter().map(|(&at, &count)| (at, count)).find(|&(_, count)| is_most(count))
    };
    let (count, culprit) = match (nearly_all(counts), nearly_all(&by_host)) {
        (Some((rank, count)), _) if roster.ranks_in(0..roster.hosts()) > 1 => {
            (count, format!("rank {rank}"))
        }
        (_, Some((host, count))) if roster.hosts() > 1 => {
            (count, format!("the host of rank {}", roster.leader(host)))
        }
        _ => return String::new(),
    };
    format!(
        " ({count} of the failures were on {culprit}, which may be broken; with retries=1 they would be tried elsewhere)"
    )
}
