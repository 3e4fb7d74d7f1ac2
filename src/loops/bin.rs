//! A range of units in shared memory that any rank of the pool may take from.
//!
//! One word holds a generation and the two ends, so a take is one compare-and-swap. The ends count
//! *steps* from a base, which lets 16 bits describe any 64-bit range. Only the owner fills a bin,
//! and only when it is empty; a taker that read an older base then fails its swap.

use std::ops::Range;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use crate::transport::{Memory, Region};

const ENDS: usize = 0;
const BASE: usize = 8;
const LENGTH: usize = 16;
const STEP_BITS: u32 = 16;
const STEP_MASK: u64 = (1 << STEP_BITS) - 1;

pub struct Bin(pub Region);

#[derive(Clone, Copy)]
struct Contents {
    word: u64,
    low: u64,
    high: u64,
    base: u64,
    length: u64,
    /// A step is 2 to this power units.
    shift: u32,
}

#[inline]
fn shift_for(length: u64) -> u32 {
    (u64::BITS - length.leading_zeros()).saturating_sub(STEP_BITS - 1)
}

impl Contents {
    #[inline]
    fn unit(&self, step: u64) -> u64 {
        let offset = (u128::from(step) << self.shift).min(self.length.into());
        // A stale base and a fresh length may overflow; the swap then fails.
        self.base.wrapping_add(offset as u64)
    }
}

impl Bin {
    #[inline]
    fn contents(&self) -> Option<Contents> {
        let word = self.0.load(ENDS, Acquire);
        let (low, high) = (word & STEP_MASK, (word >> STEP_BITS) & STEP_MASK);
        (low < high).then(|| {
            let (base, length) = (self.0.load(BASE, Relaxed), self.0.load(LENGTH, Relaxed));
            Contents { word, low, high, base, length, shift: shift_for(length) }
        })
    }

    /// What it holds. Only a hint, unless the caller owns it and nobody else is taking.
    #[inline]
    pub fn peek(&self) -> Option<Range<u64>> {
        self.contents().map(|held| held.unit(held.low)..held.unit(held.high))
    }

    /// For the owner, when the bin is empty.
    pub fn fill(&self, units: Range<u64>) {
        let length = units.end - units.start;
        let generation = (self.0.load(ENDS, Acquire) >> (2 * STEP_BITS)) + 1;
        self.0.store(BASE, units.start, Relaxed);
        self.0.store(LENGTH, length, Relaxed);
        let steps = length.div_ceil(1 << shift_for(length));
        self.0.store(ENDS, generation << (2 * STEP_BITS) | steps << STEP_BITS, Release);
    }

    /// Takes about as many of the first units as `wanted` asks for, given how many are left.
    #[inline]
    pub fn take_front(&self, wanted: impl Fn(u64) -> u64) -> Option<Range<u64>> {
        loop {
            let held = self.contents()?;
            let left = held.unit(held.high).wrapping_sub(held.unit(held.low));
            let wanted = wanted(left);
            let all = held.high - held.low;
            let steps = if wanted >= left { all } else { (wanted >> held.shift).clamp(1, all) };
            if self.swap(held.word, held.word + steps) {
                return Some(held.unit(held.low)..held.unit(held.low + steps));
            }
        }
    }

    /// Takes the later half, rounded up.
    pub fn steal(&self) -> Option<Range<u64>> {
        loop {
            let held = self.contents()?;
            let steps = (held.high - held.low).div_ceil(2);
            if self.swap(held.word, held.word - (steps << STEP_BITS)) {
                return Some(held.unit(held.high - steps)..held.unit(held.high));
            }
        }
    }

    pub fn take_all(&self) -> Option<Range<u64>> {
        self.take_front(|left| left)
    }

    #[inline]
    fn swap(&self, old: u64, new: u64) -> bool {
        self.0.word(ENDS).compare_exchange(old, new, AcqRel, Relaxed).is_ok()
    }
}
