//! The unclaimed units of a pool, in its shared memory.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::bin::Bin;
use crate::transport::{LINE, Memory, Region};

/// The first unit that nobody has claimed: exact where the pool owns the counter, and otherwise
/// the furthest that it has heard of.
const NEXT: usize = 0;
/// How many requests for units the pool has under way.
const ASKING: usize = 8;
/// How many ranks are idle, and [`STOPPED`]. Read after every index, so it has its own line.
const ATTENTION: usize = LINE;
pub const STOPPED: u64 = 1 << 32;

const RESERVES_PER_SEAT: usize = 2;

pub struct Stock {
    words: Region,
    /// What each rank has claimed and not started.
    pub bins: Vec<Bin>,
    /// Batches from the manager, put here by the rank that asked for them.
    reserves: Vec<Bin>,
}

impl Stock {
    pub fn room(seats: usize) -> usize {
        (2 + seats * (1 + RESERVES_PER_SEAT)) * LINE
    }

    pub fn new(region: &mut Region, seats: usize) -> Stock {
        let words = region.carve(2 * LINE);
        let mut bins = |count| (0..count).map(|_| Bin(region.carve(LINE))).collect();
        Stock { words, bins: bins(seats), reserves: bins(seats * RESERVES_PER_SEAT) }
    }

    /// Each rank calls this between loops. The first `dealt` units need no claim.
    pub fn reset(&self, seat: usize, dealt: u64) {
        if seat == 0 {
            self.words.store(NEXT, dealt, Relaxed);
            self.words.store(ASKING, 0, Relaxed);
            self.words.store(ATTENTION, 0, Relaxed);
        }
        self.reserves_of(seat).iter().chain([&self.bins[seat]]).for_each(|bin| _ = bin.take_all());
    }

    #[inline]
    pub fn attention(&self) -> &AtomicU64 {
        self.words.word(ATTENTION)
    }

    #[inline]
    pub fn is_stopped(&self) -> bool {
        self.attention().load(Relaxed) & STOPPED != 0
    }

    /// Says whether this call was the one that stopped the pool.
    pub fn stop(&self) -> bool {
        self.attention().fetch_or(STOPPED, Relaxed) & STOPPED == 0
    }

    pub fn idle_ranks(&self) -> u64 {
        self.attention().load(Relaxed) % STOPPED
    }

    #[inline]
    pub fn next(&self) -> u64 {
        self.words.load(NEXT, Acquire)
    }

    pub fn heard_of(&self, next: u64) {
        self.words.word(NEXT).fetch_max(next, Release);
    }

    /// Claims from the counter as many of the `units` as `wanted` asks for, given how many are left.
    pub fn claim(&self, units: u64, wanted: impl Fn(u64) -> u64) -> Option<Range<u64>> {
        let end = |next: u64| next + wanted(units - next).clamp(1, units - next);
        let claimed = self
            .words
            .word(NEXT)
            .fetch_update(Relaxed, Relaxed, |next| (next < units).then(|| end(next)));
        claimed.ok().map(|start| start..end(start))
    }

    pub fn asking(&self) -> &AtomicU64 {
        self.words.word(ASKING)
    }

    fn reserves_of(&self, seat: usize) -> &[Bin] {
        &self.reserves[seat * RESERVES_PER_SEAT..][..RESERVES_PER_SEAT]
    }

    pub fn empty_reserve(&self, seat: usize) -> Option<&Bin> {
        self.reserves_of(seat).iter().find(|bin| bin.peek().is_none())
    }

    /// How many units are in reserve, and the bin with the earliest.
    pub fn in_reserve(&self) -> (u64, Option<&Bin>) {
        let (mut total, mut earliest) = (0u64, None::<(u64, &Bin)>);
        for bin in &self.reserves {
            let Some(units) = bin.peek() else { continue };
            total = total.saturating_add(units.end.wrapping_sub(units.start));
            if earliest.is_none_or(|(start, _)| units.start < start) {
                earliest = Some((units.start, bin));
            }
        }
        (total, earliest.map(|(_, bin)| bin))
    }
}
