//! Refills a pool from the manager's counter, ahead of need, over either link.

use std::ops::Range;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use serde::{Deserialize, Serialize};

use super::plan::Plan;
use super::stock::Stock;
use crate::options::Schedule;
use crate::pace::Pace;
use crate::transport::clock::MILLISECOND;
use crate::transport::{Link, Place, Roster, Tag, Window};

/// The counter's word in the manager's window. It is never reset: each loop counts from a base.
pub const COUNTER_WORD: usize = 0;
/// A batch lasts at least this long, which bounds the manager's traffic per pool.
const SHORTEST_BATCH: u64 = MILLISECOND;
/// An idle rank asks for itself after this long, since the rank that asked may be in a callback.
const ASK_ANYWAY_AFTER: u64 = 2 * MILLISECOND;
/// Named schedules take one unit at a time, which a bin allows up to this length.
const LARGEST_NAMED_BATCH: u64 = 1 << 14;

#[derive(Serialize, Deserialize)]
enum Message {
    Ask(u64),
    Grant(Range<u64>),
    /// Nothing is left, and questions will not be answered.
    Dry,
    Stop,
}

/// What this rank works with during one loop.
pub struct Setting<'a, L> {
    pub link: &'a L,
    pub place: &'a Place,
    pub roster: &'a Roster,
    pub stock: &'a Stock,
}

#[derive(Default)]
pub struct Supply {
    /// Marks this loop's letters.
    round: u64,
    /// What the window's counter held when the loop began.
    counter_base: u64,
    /// The time from a request to its answer, kept from loop to loop.
    pub latency: Pace,
    asked_at: Option<u64>,
    told_dry: bool,
    passed_on_stop: bool,
}

impl Supply {
    pub fn with_latency(latency: Pace) -> Supply {
        Supply { latency, ..Supply::default() }
    }

    pub fn begin(&mut self, round: u64, counter_base: u64) {
        (self.round, self.counter_base) = (round, counter_base);
    }

    /// Asks for a batch if the pool would otherwise run out. `idle_for` is how long this rank has
    /// had nothing to do, and `workers` how many ranks of the pool work.
    pub fn refill<L: Link>(
        &mut self,
        at: &Setting<L>,
        plan: &Plan,
        pace: &Pace,
        workers: u64,
        idle_for: Option<u64>,
    ) {
        let left = plan.units.saturating_sub(at.stock.next());
        if left == 0 || self.asked_at.is_some() {
            return;
        }
        let latency = self.latency.each().unwrap_or(0);
        // A quarter of the pool's fair share, so that batches shrink near the end.
        let share = (u128::from(left) * u128::from(workers) / u128::from(4 * plan.workers)) as u64;
        let lasting = |time: u64| pace.fit(time.saturating_mul(workers));
        let (mut wanted, low) = match plan.schedule {
            // Guided chunks are large at first: a pool must not hold one that it cannot start.
            Schedule::Guided => (1, 0),
            _ if at.link.window().is_some() => {
                (lasting(SHORTEST_BATCH).max(workers), lasting(2 * latency))
            }
            _ => (
                lasting(SHORTEST_BATCH.max(4 * latency)).max(workers),
                lasting(2 * latency).max(workers),
            ),
        };
        if plan.schedule != Schedule::Auto {
            wanted = wanted.min(LARGEST_NAMED_BATCH);
        }
        wanted = wanted.min(share).max(1);
        if idle_for.is_none() && at.stock.in_reserve().0 >= low.min(2 * share) {
            return;
        }
        if at.stock.empty_reserve(at.place.seat).is_none() {
            return;
        }
        if at.stock.asking().compare_exchange(0, 1, AcqRel, Acquire).is_err() {
            if idle_for.is_none_or(|time| time < ASK_ANYWAY_AFTER) {
                return;
            }
            at.stock.asking().fetch_add(1, AcqRel);
            wanted = wanted.div_ceil(workers);
        }
        self.asked_at = Some(at.link.now());
        match at.link.window() {
            Some(window) => self.accept(at, self.claim_from(window, plan, wanted)),
            None => self.tell(at, at.place.manager, Message::Ask(wanted)),
        }
    }

    fn claim_from(&self, window: &dyn Window, plan: &Plan, wanted: u64) -> Range<u64> {
        // The counter counts ticks, few enough that claims past the end cannot wrap it.
        let tick = (plan.units >> 40) + 1;
        let ticks = wanted.div_ceil(tick);
        let first = window.add(COUNTER_WORD, ticks).wrapping_sub(self.counter_base);
        let unit = |n: u64| n.saturating_mul(tick).saturating_add(plan.workers).min(plan.units);
        unit(first)..unit(first + ticks)
    }

    fn accept<L: Link>(&mut self, at: &Setting<L>, units: Range<u64>) {
        let Some(asked_at) = self.asked_at.take() else { return };
        self.latency.observe(1, at.link.now() - asked_at);
        let reserve = at.stock.empty_reserve(at.place.seat).expect("one was empty when it asked");
        reserve.fill(units.clone());
        at.stock.heard_of(units.end);
        at.stock.asking().fetch_sub(1, Release);
    }

    /// Whether no more units can reach this rank's pool through it, or through any rank.
    pub fn is_dry<L>(&self, at: &Setting<L>, plan: &Plan, waits_for_others: bool) -> bool {
        at.stock.next() >= plan.units
            && self.asked_at.is_none()
            && (!waits_for_others || at.stock.asking().load(Acquire) == 0)
    }

    /// Reads this loop's letters, and says whether there were any.
    pub fn poll<L: Link>(&mut self, at: &Setting<L>, plan: &Plan) -> bool {
        let (mut any, nothing) = (false, plan.units..plan.units);
        while let Some(letter) = at.link.receive::<(u64, Message)>(Tag::LoopClaims) {
            any = true;
            match letter.message {
                (round, _) if round != self.round => {}
                (_, Message::Ask(_)) if self.told_dry => {}
                (_, Message::Ask(wanted)) => {
                    let units =
                        (!at.stock.is_stopped()).then(|| at.stock.claim(plan.units, |_| wanted));
                    self.tell(
                        at,
                        letter.from,
                        Message::Grant(units.flatten().unwrap_or(nothing.clone())),
                    );
                }
                (_, Message::Grant(units)) => self.accept(at, units),
                (_, Message::Dry) => {
                    self.accept(at, nothing.clone());
                    at.stock.heard_of(plan.units);
                }
                (_, Message::Stop) => _ = at.stock.stop(),
            }
        }
        if at.stock.is_stopped() && !std::mem::replace(&mut self.passed_on_stop, true) {
            at.roster.other_leaders().for_each(|leader| self.tell(at, leader, Message::Stop));
        }
        any
    }

    /// Stops the loop on every rank that hears of it.
    pub fn stop<L: Link>(&self, at: &Setting<L>) {
        if at.stock.stop() && at.place.pool != 0 {
            self.tell(at, at.place.manager, Message::Stop);
        }
    }

    /// For a manager that is about to return to its program with the loop still open, where it
    /// may wait for ranks that would be waiting for its answer.
    pub fn announce_dry<L: Link>(&mut self, at: &Setting<L>) {
        if at.link.window().is_none() && !std::mem::replace(&mut self.told_dry, true) {
            at.roster
                .members
                .iter()
                .skip(1)
                .flatten()
                .for_each(|&rank| self.tell(at, rank, Message::Dry));
        }
    }

    fn tell<L: Link>(&self, at: &Setting<L>, to: usize, message: Message) {
        at.link.send(to, Tag::LoopClaims, &(self.round, message), &[]);
    }
}
