//! What the ranks of a pool share for tasks.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::lane::Lane;
use super::ring::{Ring, RingSize};
use crate::options::Options;
use crate::transport::clock::MICROSECOND;
use crate::transport::{LINE, Place, Region};

/// A word of the pool's, by its offset. Those that change often have a line to themselves.
#[derive(Clone, Copy)]
#[repr(usize)]
pub enum Word {
    /// The last session in which no more callbacks may start.
    Stopped = 0,
    /// How many ranks are in `dole_finish`.
    Present = 8,
    /// How many of them have nothing to run.
    Idle = LINE,
    /// Nanoseconds per task, as a rank last measured; zero if none has.
    TaskTime = 2 * LINE,
    /// Held by the rank that is refilling the ring.
    Refilling = 3 * LINE,
    /// Set when the manager has had nothing to give ahead.
    Lean = 3 * LINE + 8,
    /// How long the manager has lately been out of reach.
    Absence = 3 * LINE + 16,
    /// Held by the rank that is emptying the lanes, which also owns the three after it.
    Shipping = 4 * LINE,
    LastShipped = 4 * LINE + 8,
    DockWritten = 4 * LINE + 16,
    DockRead = 4 * LINE + 24,
}

/// Tasks shorter than this would spend a good part of their time meeting at one counter.
pub const VERY_SHORT: u64 = 2 * MICROSECOND;

const WORDS: usize = 5 * LINE;

pub struct Pool {
    words: Region,
    pub ring: Ring,
    pub lanes: Vec<Lane>,
}

fn ring_size(options: &Options) -> RingSize {
    RingSize { slots: options.task_slots, slot_bytes: options.task_bytes }
}

/// The ranks share the result ring's room equally.
fn lane_capacity(options: &Options, seats: usize) -> usize {
    (options.task_slots * options.result_bytes / seats).next_multiple_of(LINE).max(2 * LINE)
}

impl Pool {
    pub fn room(options: &Options, seats: usize) -> usize {
        let lanes = seats * Lane::<Region>::room(lane_capacity(options, seats));
        WORDS + ring_size(options).room().next_multiple_of(LINE) + lanes
    }

    pub fn new(region: &mut Region, options: &Options, place: &Place) -> Pool {
        let (size, capacity) = (ring_size(options), lane_capacity(options, place.seats));
        let (words, ring) = (region.carve(WORDS), Ring::new(region.carve(size.room()), size));
        let lane = |_| Lane::new(region.carve(Lane::<Region>::room(capacity)), capacity);
        let lanes: Vec<Lane> = (0..place.seats).map(lane).collect();
        lanes[place.seat].sign(place.rank);
        Pool { words, ring, lanes }
    }

    #[inline]
    pub fn word(&self, word: Word) -> &AtomicU64 {
        self.words.word(word as usize)
    }

    #[inline]
    pub fn get(&self, word: Word) -> u64 {
        self.word(word).load(Relaxed)
    }

    pub fn set(&self, word: Word, value: u64) {
        self.word(word).store(value, Relaxed);
    }

    /// Takes up a role, unless another rank has it. No rank ever waits for one.
    pub fn take_role(&self, role: Word) -> bool {
        self.get(role) == 0 && self.word(role).swap(1, Acquire) == 0
    }

    pub fn leave_role(&self, role: Word) {
        self.word(role).store(0, Release);
    }

    #[inline]
    pub fn has_very_short_tasks(&self) -> bool {
        (1..VERY_SHORT).contains(&self.get(Word::TaskTime))
    }

    pub fn stop(&self, session: u64) {
        self.word(Word::Stopped).fetch_max(session, Relaxed);
    }

    #[inline]
    pub fn is_stopped(&self, session: u64) -> bool {
        self.get(Word::Stopped) == session
    }
}
