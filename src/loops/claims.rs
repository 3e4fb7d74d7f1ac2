//! Which units a rank runs next. No call blocks.
//!
//! A rank moves a timed *chunk* from the pool's stock to its own bin, and runs it in short
//! *bites*. What is still in the bin, an idle rank can steal.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use super::plan::Plan;
use super::supply::{Setting, Supply};
use crate::options::Schedule;
use crate::pace::Pace;
use crate::transport::Link;
use crate::transport::clock::MICROSECOND;

/// Long enough that ranks seldom meet at the pool's counter.
const CHUNK_TIME: u64 = 200 * MICROSECOND;
/// Long enough to hide a reading of the clock.
const BITE_TIME: u64 = 50 * MICROSECOND;
/// A bite this short shows the cost of claiming more than that of its units.
const MOSTLY_OVERHEAD: u64 = 2 * MICROSECOND;

#[derive(Debug, PartialEq)]
pub enum Claim {
    Units(Range<u64>),
    /// Nothing now, but there may be more.
    Wait,
    Done,
}

pub struct Claims {
    pub plan: Plan,
    pub supply: Supply,
    pace: Pace,
    /// This rank's number among those that work, if it does.
    worker: Option<u64>,
    pool_workers: u64,
    largest_bite: u64,
    bite: u64,
    /// Whether to wait for busy ranks, in case they have something to share.
    lingers: bool,
    idle_since: Option<u64>,
    next_static: u64,
}

impl Claims {
    /// Prepares a loop. Every rank of the pool must have done so before any claims.
    pub fn new<L>(
        at: &Setting<L>,
        plan: Plan,
        supply: Supply,
        largest_bite: u64,
        lingers: bool,
    ) -> Claims {
        let resting = at.place.ranks as u64 - plan.workers;
        let in_pool = if at.place.pool == 0 { resting } else { 0 };
        let worker = match plan.schedule {
            // As in OpenMP, a static schedule deals by rank.
            Schedule::Static if resting == 1 && at.place.is_manager() => None,
            Schedule::Static => {
                Some(at.place.rank as u64 - resting * u64::from(at.place.rank > at.place.manager))
            }
            _ => ((at.place.ranks_before + at.place.seat) as u64).checked_sub(resting),
        };
        let dealt = if plan.schedule == Schedule::Static {
            plan.units
        } else {
            plan.workers.min(plan.units)
        };
        at.stock.reset(at.place.seat, dealt);
        // Each worker starts with one unit, so that none waits for its first answer.
        let first = worker.filter(|&unit| unit < plan.units);
        if let Some(unit) = first.filter(|_| plan.schedule != Schedule::Static) {
            at.stock.bins[at.place.seat].fill(unit..unit + 1);
        }
        Claims {
            largest_bite: if plan.schedule == Schedule::Auto { largest_bite.max(1) } else { 1 },
            next_static: first.unwrap_or(plan.units),
            pool_workers: at.place.seats as u64 - in_pool,
            pace: Pace::default(),
            bite: 1,
            idle_since: None,
            plan,
            supply,
            worker,
            lingers,
        }
    }

    /// Learns from a bite that has been run.
    #[inline]
    pub fn observe(&mut self, units: u64, nanoseconds: u64) {
        if units < self.bite / 2 && nanoseconds < MOSTLY_OVERHEAD {
            // Learning from the crumbs at the end of a batch would keep the next one small.
            return;
        }
        self.pace.observe(units, nanoseconds);
        let limit = self.largest_bite.min(self.bite.saturating_mul(4));
        self.bite = self.pace.fit(BITE_TIME).clamp(1, limit);
    }

    /// How long the next unit is likely to take.
    pub fn unit_time(&self) -> Option<u64> {
        self.pace.each()
    }

    /// Whether the loop's counter is in this pool's memory.
    fn owns_counter<L: Link>(at: &Setting<L>) -> bool {
        at.place.pool == 0 && at.link.window().is_none()
    }

    #[inline]
    pub fn next<L: Link>(&mut self, at: &Setting<L>) -> Claim {
        if at.stock.is_stopped() {
            return Claim::Done;
        }
        match self.take_bite(at) {
            Some(units) => Claim::Units(units),
            None => self.look_further(at),
        }
    }

    #[inline]
    fn take_bite<L>(&self, at: &Setting<L>) -> Option<Range<u64>> {
        // At the end, leave most of the bin for thieves.
        let ending = at.stock.next() >= self.plan.units;
        at.stock.bins[at.place.seat]
            .take_front(|left| if ending { self.bite.min(left / 4) } else { self.bite })
    }

    fn look_further<L: Link>(&mut self, at: &Setting<L>) -> Claim {
        if self.plan.schedule == Schedule::Static {
            let unit = self.next_static;
            self.next_static = unit.saturating_add(self.plan.workers);
            return if unit < self.plan.units { Claim::Units(unit..unit + 1) } else { Claim::Done };
        }
        if self.worker.is_none() {
            let answers = at.link.window().is_none() && at.stock.next() < self.plan.units;
            return if answers { Claim::Wait } else { Claim::Done };
        }
        // Read first: units that arrive after the search below must not be missed.
        let dry = self.supply.is_dry(at, &self.plan, self.lingers);
        while let Some(chunk) = self.find_chunk(at) {
            if self.idle_since.take().is_some() {
                at.stock.attention().fetch_sub(1, Relaxed);
            }
            if chunk.end - chunk.start == 1 {
                return Claim::Units(chunk);
            }
            at.stock.bins[at.place.seat].fill(chunk);
            if let Some(units) = self.take_bite(at) {
                return Claim::Units(units);
            }
        }
        if self.idle_since.is_none() {
            self.idle_since = Some(at.link.now());
            at.stock.attention().fetch_add(1, Relaxed);
        }
        let others_may_share = self.lingers && at.stock.idle_ranks() < self.pool_workers;
        if dry && !others_may_share { Claim::Done } else { Claim::Wait }
    }

    fn find_chunk<L: Link>(&mut self, at: &Setting<L>) -> Option<Range<u64>> {
        let timed =
            if self.plan.schedule == Schedule::Auto { self.pace.fit(CHUNK_TIME) } else { 1 };
        if Claims::owns_counter(at) {
            // Other pools cannot steal from this one, so leave them more.
            let parts = self.plan.workers * if at.place.pools > 1 { 4 } else { 1 };
            return at
                .stock
                .claim(self.plan.units, |left| timed.min(left / parts))
                .or_else(|| steal(at));
        }
        let workers = self.pool_workers;
        let from_reserve = || {
            let (total, bin) = at.stock.in_reserve();
            bin?.take_front(|_| timed.min(total.div_ceil(workers)))
        };
        from_reserve().or_else(|| steal(at)).or_else(|| {
            let idle_for = self.idle_since.map_or(0, |since| at.link.now() - since);
            self.supply.refill(at, &self.plan, &self.pace, workers, Some(idle_for));
            from_reserve()
        })
    }

    /// Reads letters, and asks ahead for a batch. Says whether there were any letters.
    pub fn tend<L: Link>(&mut self, at: &Setting<L>) -> bool {
        if at.place.pools == 1 {
            return false;
        }
        let any = self.supply.poll(at, &self.plan);
        if self.worker.is_some() && !Claims::owns_counter(at) && !at.stock.is_stopped() {
            self.supply.refill(at, &self.plan, &self.pace, self.pool_workers, None);
        }
        any
    }

    /// Returns the end of the last bite to the bin, where idle ranks can take it.
    pub fn give_back<L>(&mut self, at: &Setting<L>, units: Range<u64>) {
        let bin = &at.stock.bins[at.place.seat];
        let end = bin.take_all().map_or(units.end, |rest| rest.end);
        bin.fill(units.start..end);
        self.bite = 1;
    }
}

fn steal<L>(at: &Setting<L>) -> Option<Range<u64>> {
    let (before, after) = at.stock.bins.split_at(at.place.seat);
    after[1..].iter().chain(before).find_map(|bin| bin.steal())
}
