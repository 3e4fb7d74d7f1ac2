//! What a host has heard: words that only grow, so that news may arrive twice, or out of order.

use std::sync::atomic::Ordering::Relaxed;

use serde::{Deserialize, Serialize};

use crate::transport::{LINE, Memory, Region};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Notice {
    /// The last session of tasks, and the last loop, that was stopped.
    TasksStopped,
    LoopStopped,
    /// The last deadline that has passed.
    Late,
    /// A rank that has left for good.
    Departed,
    /// A rank that has waited long in a collective call.
    Waiting,
    /// The last session of tasks in which some rank has run guests for long.
    LongGuests,
    /// Which guests must wait for work that they have overtaken.
    Overtaken,
    /// The best value, since an even or an odd number of resets.
    BestEven,
    BestOdd,
}

#[derive(Clone)]
pub struct Bulletin<M = Region>(M);

/// The best value changes often, and the rest are read often.
#[inline]
fn word(notice: Notice) -> usize {
    notice as usize * 8
        + if matches!(notice, Notice::BestEven | Notice::BestOdd) { LINE } else { 0 }
}

impl Bulletin {
    pub const ROOM: usize = 2 * LINE;
}

impl<M: Memory> Bulletin<M> {
    pub fn new(memory: M) -> Self {
        Bulletin(memory)
    }

    #[inline]
    pub fn get(&self, notice: Notice) -> u64 {
        self.0.load(word(notice), Relaxed)
    }

    /// Says whether that was news, which it is for one rank only.
    pub fn raise(&self, notice: Notice, value: u64) -> bool {
        self.get(notice) < value && self.0.max(word(notice), value, Relaxed) < value
    }

    /// Only while no rank can raise it.
    pub fn clear(&self, notice: Notice) {
        self.0.store(word(notice), 0, Relaxed);
    }
}
