//! What each rank of a host is doing, and what they do as one. No word here guards plain bytes.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::transport::{LINE, Memory, Place, Region};

/// How many seats are idle, and one more than the seat that asks other hosts for work.
const IDLE: usize = 0;
const ASKER: usize = 8;
/// The last epoch in which some rank wanted work.
const DEMAND: usize = LINE;
/// About how long a callback takes.
const PACE: usize = LINE + 8;
/// The epoch, from a gift to the host until one of its ranks has tried it.
const FRESH_GIFT: usize = LINE + 16;
/// The epoch, from a large gift to the host until some rank asks for the next.
const LARGE_GIFT: usize = LINE + 24;
/// When results last left for another host.
const SHIPPED: usize = 2 * LINE;
/// The number of the last push that some rank has taken in.
const PUSHED: usize = 2 * LINE + 8;
/// The requests that were served last, so that two ranks do not serve the same.
const SERVED: usize = 3 * LINE;
/// A prime, so that the same seats of different hosts seldom share one.
const SERVED_WORDS: usize = 61;
/// A line for each seat: the epoch that it works in, or zero, and whether it is idle.
const STATES: usize = SERVED + (SERVED_WORDS * 8).next_multiple_of(LINE);
const IS_IDLE: usize = 8;

pub struct Seats<M = Region>(M);

impl Seats {
    pub fn room(seats: usize) -> usize {
        STATES + seats * LINE
    }
}

impl<M: Memory> Seats<M> {
    pub fn new(memory: M) -> Self {
        Seats(memory)
    }

    pub fn set_epoch(&self, seat: usize, epoch: u64) {
        self.0.store(STATES + seat * LINE, epoch, Relaxed);
    }

    pub fn has_arrived(&self, seat: usize, epoch: u64) -> bool {
        self.0.load(STATES + seat * LINE, Relaxed) >= epoch
    }

    pub fn mates_present(&self, place: &Place, epoch: u64) -> usize {
        (0..place.seats).filter(|&seat| seat != place.seat && self.has_arrived(seat, epoch)).count()
    }

    #[inline]
    pub fn idle(&self) -> u64 {
        self.0.load(IDLE, Relaxed)
    }

    pub fn is_idle(&self, seat: usize) -> bool {
        self.0.load(STATES + seat * LINE + IS_IDLE, Relaxed) == 1
    }

    /// For the seat's own rank. Does nothing if it is idle already.
    pub fn rest(&self, seat: usize) {
        if !self.is_idle(seat) {
            // Counted first, so that the count cannot pass below zero.
            self.0.add(IDLE, 1, Relaxed);
            self.0.store(STATES + seat * LINE + IS_IDLE, 1, Release);
        }
    }

    /// For a rank that has work for the seat, or is on it. True for one caller if it was idle.
    pub fn wake(&self, seat: usize) -> bool {
        let at = STATES + seat * LINE + IS_IDLE;
        let woke = self.is_idle(seat) && self.0.swap_if(at, 1, 0, Acquire);
        if woke {
            self.0.add(IDLE, u64::MAX, Relaxed);
        }
        woke
    }

    /// Makes this seat the one that asks other hosts, unless another is. It then sees what the last
    /// one published.
    pub fn become_asker(&self, seat: usize) -> bool {
        self.0.load(ASKER, Relaxed) == 0 && self.0.swap_if(ASKER, 0, seat as u64 + 1, Acquire)
    }

    pub fn stop_asking(&self) {
        self.0.store(ASKER, 0, Release);
    }

    pub fn note_demand(&self, epoch: u64) {
        if !self.has_demand(epoch) {
            self.0.max(DEMAND, epoch, Relaxed);
        }
    }

    #[inline]
    pub fn has_demand(&self, epoch: u64) -> bool {
        self.0.load(DEMAND, Relaxed) >= epoch
    }

    #[inline]
    pub fn pace(&self) -> Option<u64> {
        Some(self.0.load(PACE, Relaxed)).filter(|&each| each > 0)
    }

    /// Every rank reads the line, so it is written only when that matters.
    pub fn set_pace(&self, each: u64) {
        if self.pace().is_none_or(|shared| shared.abs_diff(each) > each / 2) {
            self.0.store(PACE, each.max(1), Relaxed);
        }
    }

    #[inline]
    pub fn has_fresh_gift(&self, epoch: u64) -> bool {
        self.0.load(FRESH_GIFT, Relaxed) == epoch
    }

    #[inline]
    pub fn set_fresh_gift(&self, epoch: u64) {
        if !self.has_fresh_gift(epoch) {
            self.0.store(FRESH_GIFT, epoch, Relaxed);
        }
    }

    #[inline]
    pub fn has_large_gift(&self, epoch: u64) -> bool {
        self.0.load(LARGE_GIFT, Relaxed) == epoch
    }

    pub fn set_large_gift(&self, epoch: u64) {
        self.0.store(LARGE_GIFT, epoch, Relaxed);
    }

    pub fn shipped_at(&self) -> u64 {
        self.0.load(SHIPPED, Relaxed)
    }

    pub fn set_shipped_at(&self, now: u64) {
        self.0.store(SHIPPED, now, Relaxed);
    }

    /// False if another rank has taken in its own copy of this push.
    pub fn take_push(&self, number: u64) -> bool {
        self.0.max(PUSHED, number, Relaxed) < number
    }

    /// False if another rank has just served the request that `rank` made in this `spell`.
    pub fn begin_serving(&self, rank: usize, spell: u64) -> bool {
        let (at, request) = (SERVED + rank % SERVED_WORDS * 8, spell << 32 | rank as u64);
        loop {
            let last = self.0.load(at, Relaxed);
            if last == request || self.0.swap_if(at, last, request, Relaxed) {
                return last != request;
            }
        }
    }
}
