//! The last attempt at an item that keeps failing runs elsewhere, since the fault may be the rank's.
//! A rank whose failures succeed elsewhere stops taking work.
//!
//! Some rank always works: the one that succeeded last has had no failure mended since. But that
//! one may never ask a stopped rank for what it still holds, so such a rank tries one item now and
//! then. If that succeeds, it works again; if not, the rank that mends it does.

use std::collections::{BTreeMap, VecDeque};

use super::batch::Batch;
use super::courier::LastTry;
use super::policy::Policy;
use crate::team::{Team, tree};
use crate::time::SECOND;
use crate::transport::Roster;

/// So many failures in a row that succeed elsewhere are no accident.
const PROOF: u32 = 3;
/// A rank that is failing too passes an attempt on, but not for ever.
const MOST_HOPS: u8 = 4;
/// A stopped rank's tries get rarer, until they are this far apart.
const LONGEST_PAUSE: u64 = SECOND;

/// Whether a stopped rank that holds work may try one item.
#[derive(Clone, Copy, Default, PartialEq)]
enum Trial {
    #[default]
    Needless,
    Due(u64),
    Granted,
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
    trial: Trial,
    /// Spreads attempts over the ranks that are equally good.
    turn: usize,
}

/// What a rank knows of those who could make a last attempt.
pub struct Prospects {
    /// Whether it could itself.
    pub works: bool,
    /// Whether every rank is sure to read its mail. If not, the item's `owner` is.
    pub all_come: bool,
    pub owner: usize,
    /// The ranks that have shown themselves.
    pub present: Vec<usize>,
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
        self.trial = Trial::Needless;
    }

    pub fn note_failure(&mut self, rank: usize) -> LastTry {
        self.sent += 1;
        self.trial = Trial::Needless;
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
            || self.trial == Trial::Granted
            || !(self.is_broken()
                || self.sent - self.mended - self.confirmed >= PROOF + self.confirmed)
    }

    /// For a rank that runs nothing now.
    pub fn note_idle(&mut self, now: u64, holds_work: impl FnOnce() -> bool) {
        if self.sent == 0 || !holds_work() {
            self.trial = Trial::Needless;
        } else if !self.may_take_work() {
            let pause = Policy::TURNING_UP << self.sent.saturating_sub(PROOF).min(u32::BITS);
            self.trial = match self.trial {
                Trial::Needless => Trial::Due(now + pause.min(LONGEST_PAUSE)),
                Trial::Due(due) if now >= due => Trial::Granted,
                trial => trial,
            };
        }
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

    /// The rank for an attempt that has been here `since` then, or none if it is too soon to tell.
    pub fn route(
        &mut self,
        team: &Team,
        attempt: &LastTry,
        since: u64,
        Prospects { works, all_come, owner, present: mut known }: Prospects,
    ) -> Option<usize> {
        let (place, roster, failed) = (team.place(), team.roster(), attempt.failed_on);
        let merit = |rank: usize| {
            u8::from(rank != failed) + u8::from(roster.host_of(rank) != roster.host_of(failed))
        };
        let ideal = u8::from(place.ranks > 1) + u8::from(place.hosts > 1);
        let (is_fit, is_fresh) = (works && self.sent <= self.confirmed, attempt.hops == 0);
        if (works && attempt.hops >= MOST_HOPS)
            || (is_fit && merit(place.rank) == ideal)
            || place.ranks == 1
        {
            return Some(place.rank);
        }
        known.push(failed);
        let neighbours = tree::neighbours(roster, place.host);
        match all_come {
            true => known.extend(neighbours.map(|host| roster.rank_at(host, self.turn))),
            false => known.push(owner),
        }
        // A manager that has passed it on does not work, and one that has not may know more ranks.
        let may_be_manager = place.rank == failed && is_fresh;
        known.retain(|&rank| {
            rank != place.rank && (rank == failed || rank != place.manager || may_be_manager)
        });
        let best = known.iter().map(|&rank| merit(rank)).max();
        let may_learn_more = !all_come && best < Some(ideal);
        if may_learn_more && owner != place.rank && is_fresh {
            return Some(owner);
        }
        if may_learn_more && owner == place.rank && team.now() < since + Policy::TURNING_UP {
            return None;
        }
        if best.is_none() || (works && (merit(place.rank), is_fit) > (best?, false)) {
            return Some(place.rank);
        }
        known.retain(|&rank| Some(merit(rank)) == best);
        self.turn += 1;
        Some(known[(place.rank + self.turn) % known.len()])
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
