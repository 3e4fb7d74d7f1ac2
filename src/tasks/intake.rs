//! Refills the ring of a pool other than the manager's, from whichever rank finds it low.

use std::collections::VecDeque;

use bytes::Bytes;

use super::batch::{self, Batch, Header};
use super::letters::{Ask, Scene, ToManager};
use super::pool::{Pool, Word};
use super::shelf;
use crate::transport::Link;
use crate::transport::clock::MICROSECOND;

/// A pool holds work for this long, and for a few of the manager's absences.
const LEAST_COVER: u64 = 400 * MICROSECOND;
const ABSENCES_COVERED: u64 = 4;
/// Ranks that share their stock can hold more without harm, and so ask less often.
const COVER_PER_MATE: u64 = 25 * MICROSECOND;

/// How many tasks the pool should hold unstarted: none for a lone rank whose tasks are long beside
/// the wait for an answer, since whatever it holds is stuck behind its next task.
pub fn appetite(pool: &Pool, seats: usize) -> u64 {
    let cover = LEAST_COVER
        + COVER_PER_MATE * (seats as u64 - 1)
        + ABSENCES_COVERED * pool.get(Word::Absence);
    (cover * seats as u64).checked_div(pool.get(Word::TaskTime)).unwrap_or(0)
}

#[derive(Default)]
pub struct Intake {
    /// Whether this rank has the role of refilling, and whether it awaits an answer.
    refilling: bool,
    asked: bool,
    /// Tasks for which the ring has had no room yet.
    arrived: VecDeque<Batch>,
}

impl Intake {
    /// The answer comes to this rank alone, so it must not start a task while others depend on it.
    pub fn must_wait(&self, seats: usize) -> bool {
        self.asked && seats > 1
    }

    /// Says whether tasks came in. With `may_ask` false it only places those that it has.
    pub fn tend<L: Link>(&mut self, scene: &Scene<L>, pool: &mut Pool, may_ask: bool) -> bool {
        if self.refilling {
            return self.place(pool);
        }
        let (stock, appetite) = (pool.ring.stock(), appetite(pool, scene.place.seats));
        let idle = pool.get(Word::Idle).saturating_sub(stock);
        if stock > 2 * appetite + scene.place.seats as u64 {
            // The tasks have turned out longer than those before them.
            give_back(scene, pool.ring.take_back(stock - appetite));
            return false;
        }
        let is_low = 3 * stock < 2 * appetite && pool.get(Word::Lean) == 0;
        if !(may_ask && (idle > 0 || is_low) && pool.take_role(Word::Refilling)) {
            return false;
        }
        self.refilling = true;
        let ahead = appetite.saturating_sub(stock).max(appetite / 2);
        match scene.link.window().and_then(shelf::claim) {
            Some(batch) => self.arrived.push_back(batch),
            None => {
                scene.tell_manager(ToManager::Ask(Ask { round: scene.round, idle, ahead }), &[]);
                self.asked = true;
            }
        }
        self.place(pool)
    }

    pub fn granted<L: Link>(
        &mut self,
        scene: &Scene<L>,
        pool: &mut Pool,
        round: u64,
        headers: Vec<Header>,
        body: Bytes,
    ) {
        let batches = batch::unpack(headers, body);
        if round != scene.round || !std::mem::take(&mut self.asked) {
            return give_back(scene, batches.collect());
        }
        self.arrived.extend(batches);
        pool.set(Word::Lean, self.arrived.is_empty().into());
        self.place(pool);
    }

    fn place(&mut self, pool: &mut Pool) -> bool {
        let mut any = false;
        while let Some(batch) = self.arrived.front_mut() {
            let count = pool.ring.size.batch_length(&batch.header).min(batch.header.count);
            let Some(start) = pool.ring.room_for(count as usize * batch.header.stride()) else {
                break;
            };
            let front = match count < batch.header.count {
                true => batch.split_off_front(count),
                false => self.arrived.pop_front().expect("just seen"),
            };
            pool.ring.publish(start, &front);
            any = true;
        }
        if !self.asked && self.arrived.is_empty() {
            self.refilling = false;
            pool.leave_role(Word::Refilling);
        }
        any
    }

    /// The rank is leaving `dole_finish`: its request lapses.
    pub fn leave<L: Link>(&mut self, scene: &Scene<L>, pool: &mut Pool) {
        let Intake { refilling, arrived, .. } = std::mem::take(self);
        give_back(scene, pool.ring.take_back(u64::MAX).into_iter().chain(arrived).collect());
        if refilling {
            pool.leave_role(Word::Refilling);
        }
    }
}

pub fn give_back<L: Link>(scene: &Scene<L>, batches: Vec<Batch>) {
    if !batches.is_empty() {
        let (headers, body) = batch::pack(batches);
        scene.tell_manager(ToManager::GiveBack(headers), &body);
    }
}
