//! One rank's batches in its host's memory: that rank publishes, and any rank claims.
//!
//! A slot holds a batch. Its claim word has the two ends of what is left, so a claim from either
//! end is one compare-and-swap. The ends count *steps*, which are single items unless there are
//! more than the word can count.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

use super::ALIGN;
use crate::transport::{LINE, Memory, Region};

/// The batches that may have items left. Only hints: a claim word has the last say.
const OLDEST: usize = 0;
const NEWEST: usize = 8;
const SLOTS: usize = LINE;

/// Within a slot. `READ` counts the steps that other ranks have finished copying.
const CLAIM: usize = 0;
const READ: usize = 8;
const PAYLOAD_AT: usize = 16;
const HEADER: usize = 24;
const HEADER_WORDS: usize = size_of::<Header>() / 8;

/// A run of like items with consecutive tickets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable, Serialize, Deserialize)]
#[repr(C)]
pub struct Header {
    pub first: u64,
    pub count: u64,
    /// The bytes of each item's payload.
    pub size: u64,
    /// Batches go by priority, and then by the order of their first items.
    pub priority: i64,
    pub order: i64,
    /// Which definitions the items may rely on.
    pub stamp: u64,
    /// The rank that wants the results.
    pub owner: u32,
    pub callback: u32,
    pub flags: u64,
}

impl Header {
    #[inline]
    pub fn tickets(&self) -> Range<u64> {
        self.first..self.first + self.count
    }

    #[inline]
    pub fn payload_bytes(&self) -> usize {
        (self.count * self.size) as usize
    }

    /// The header of `count` of these items, after the first `skip`.
    #[inline]
    pub fn part(&self, skip: u64, count: u64) -> Header {
        let order = self.order.wrapping_add_unsigned(skip);
        Header { first: self.first + skip, count, order, ..*self }
    }

    /// A step is two to this power items.
    #[inline]
    fn shift(&self) -> u32 {
        (u64::BITS - self.count.leading_zeros()).saturating_sub(31)
    }

    fn steps(&self) -> u64 {
        self.count.div_ceil(1 << self.shift())
    }

    #[inline]
    fn of_steps(&self, steps: Range<u64>) -> Header {
        let item = |step: u64| step.saturating_mul(1 << self.shift()).min(self.count);
        self.part(item(steps.start), item(steps.end) - item(steps.start))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum End {
    Front,
    Back,
}

#[derive(Clone, Copy)]
pub struct RingSize {
    pub slots: usize,
    pub bytes: usize,
}

impl RingSize {
    pub fn room(&self) -> usize {
        SLOTS + self.slots * LINE + self.bytes
    }
}

/// What the publisher remembers of a batch.
struct Published {
    header: Header,
    slot: usize,
    /// Its payloads, counted through every turn of the ring; and where they start in the memory.
    bytes: Range<u64>,
    at: usize,
    /// The steps that the publisher has not claimed itself.
    for_others: u64,
}

pub struct Ring<M = Region> {
    memory: M,
    size: RingSize,
    /// For the publisher: the batches whose slots are in use, and the number of the first.
    published: VecDeque<Published>,
    oldest: u64,
    /// For the publisher: how many of the first are known to have no items left.
    spent: usize,
}

#[inline]
fn steps_left(word: u64) -> Range<u64> {
    word & u64::from(u32::MAX)..word >> 32
}

impl<M: Memory> Ring<M> {
    pub fn new(memory: M, size: RingSize) -> Self {
        Ring { memory, size, published: VecDeque::new(), oldest: 0, spent: 0 }
    }

    pub fn size(&self) -> RingSize {
        self.size
    }

    fn slot(&self, batch: u64) -> usize {
        SLOTS + (batch % self.size.slots as u64) as usize * LINE
    }

    fn header(&self, slot: usize) -> Header {
        let word = |n| self.memory.load(slot + HEADER + n * 8, Relaxed);
        bytemuck::cast(std::array::from_fn::<u64, HEADER_WORDS, _>(word))
    }

    /// For the publisher: frees the slots at either end whose items have all been copied out.
    fn reclaim(&mut self) {
        let is_read =
            |batch: &Published| self.memory.load(batch.slot + READ, Acquire) == batch.for_others;
        while self.published.front().is_some_and(is_read) {
            self.published.pop_front();
            (self.oldest, self.spent) = (self.oldest + 1, self.spent.saturating_sub(1));
        }
        while self.published.back().is_some_and(is_read) {
            self.published.pop_back();
        }
        self.spent = self.spent.min(self.published.len());
    }

    /// For the publisher: where payloads of so many bytes can go, if there is room and a slot.
    pub fn room_for(&mut self, bytes: usize) -> Option<u64> {
        self.reclaim();
        let (capacity, bytes) = (self.size.bytes.max(1) as u64, bytes as u64);
        let (Some(oldest), Some(newest)) = (self.published.front(), self.published.back()) else {
            // Starting over keeps a ring that is seldom full in the cache.
            self.oldest = 0;
            return (bytes <= self.size.bytes as u64).then_some(0);
        };
        let mut start = newest.bytes.end;
        if start % capacity + bytes > capacity {
            start = start.next_multiple_of(capacity);
        }
        let fits = start + bytes <= oldest.bytes.start + self.size.bytes as u64;
        (fits && self.published.len() < self.size.slots).then_some(start)
    }

    /// For the publisher, with the `start` that [`Ring::room_for`] gave. Parts start at multiples
    /// of [`ALIGN`] within the payload.
    pub fn publish(&mut self, start: u64, header: Header, payloads: &[impl AsRef<[u8]>]) {
        let number = self.oldest + self.published.len() as u64;
        let slot = self.slot(number);
        let at = SLOTS + self.size.slots * LINE + start as usize % self.size.bytes.max(1);
        payloads.iter().fold(0, |offset, part| {
            self.memory.write(at + offset, part.as_ref());
            (offset + part.as_ref().len()).next_multiple_of(ALIGN)
        });
        for (n, word) in bytemuck::cast::<_, [u64; HEADER_WORDS]>(header).into_iter().enumerate() {
            self.memory.store(slot + HEADER + n * 8, word, Relaxed);
        }
        self.memory.store(slot + PAYLOAD_AT, at as u64, Relaxed);
        self.memory.store(slot + READ, 0, Relaxed);
        self.memory.store(slot + CLAIM, header.steps() << 32, Release);
        self.memory.store(OLDEST, self.oldest + self.spent as u64, Relaxed);
        self.memory.store(NEWEST, number + 1, Release);
        let bytes = start..start + header.payload_bytes() as u64;
        self.published.push_back(Published { header, slot, bytes, at, for_others: header.steps() });
    }

    /// Takes about `wanted` items from one end of a slot whose claim word held `word`.
    #[inline(always)]
    fn swap(&self, slot: usize, word: u64, end: End, wanted: u64) -> Option<Range<u64>> {
        let left = steps_left(word);
        let steps = wanted.clamp(1, left.end - left.start);
        let (new, taken) = match end {
            End::Front => (word + steps, left.start..left.start + steps),
            End::Back => (word - (steps << 32), left.end - steps..left.end),
        };
        self.memory.swap_if(slot + CLAIM, word, new, Acquire).then_some(taken)
    }

    #[inline(always)]
    fn copy(&self, at: usize, whole: &Header, part: &Header, payloads: &mut Vec<u8>) {
        if part.size > 0 {
            payloads.reserve(part.payload_bytes());
            let at = at + ((part.first - whole.first) * part.size) as usize;
            self.memory.read(at, part.payload_bytes(), payloads);
        }
    }

    /// For the publisher: which of its batches is nearest to `end` and has items, with its word.
    #[inline(always)]
    fn own_batch(&mut self, end: End) -> Option<(usize, u64)> {
        let open = |n: usize| {
            let word = self.memory.load(self.published[n].slot + CLAIM, Relaxed);
            (!steps_left(word).is_empty()).then_some((n, word))
        };
        let mut batches = self.spent..self.published.len();
        let found =
            if end == End::Front { batches.find_map(open) } else { batches.rev().find_map(open) };
        match found {
            Some((n, _)) if end == End::Front => self.spent = n,
            Some(_) => {}
            None => self.spent = self.published.len(),
        }
        found
    }

    /// For the publisher: what is left of its batch nearest to `end`.
    #[inline]
    pub fn peek_own(&mut self, end: End) -> Option<Header> {
        let (n, word) = self.own_batch(end)?;
        Some(self.published[n].header.of_steps(steps_left(word)))
    }

    /// For the publisher: whether more than so many of its batches have items left.
    pub fn has_more_than(&self, count: usize) -> bool {
        let is_open = |batch: &&Published| {
            !steps_left(self.memory.load(batch.slot + CLAIM, Relaxed)).is_empty()
        };
        self.published.range(self.spent..).filter(is_open).nth(count).is_some()
    }

    /// For the publisher: claims the first items of its batch nearest to `end`, as many as `wanted`
    /// asks for given what is left of it, and appends their payloads.
    #[inline(always)]
    pub fn claim_own(
        &mut self,
        end: End,
        wanted: impl Fn(&Header) -> u64,
        payloads: &mut Vec<u8>,
    ) -> Option<Header> {
        loop {
            let (n, word) = self.own_batch(end)?;
            let &Published { ref header, slot, at, .. } = &self.published[n];
            let count @ 1.. = wanted(&header.of_steps(steps_left(word))) else { return None };
            if let Some(steps) = self.swap(slot, word, End::Front, count >> header.shift()) {
                let part = header.of_steps(steps.clone());
                self.copy(at, header, &part, payloads);
                self.published[n].for_others -= steps.end - steps.start;
                return Some(part);
            }
        }
    }

    /// The slots that may have items, oldest first, with their claim words.
    fn open_slots(&self) -> impl Iterator<Item = (usize, u64)> {
        let newest = self.memory.load(NEWEST, Acquire);
        let oldest = self.memory.load(OLDEST, Relaxed);
        (oldest.max(newest.saturating_sub(self.size.slots as u64))..newest).filter_map(|batch| {
            let word = self.memory.load(self.slot(batch) + CLAIM, Acquire);
            (!steps_left(word).is_empty()).then_some((self.slot(batch), word))
        })
    }

    /// What is left of each batch, oldest first. Only a hint, while others claim.
    pub fn contents(&self) -> impl Iterator<Item = Header> {
        self.open_slots().map(|(slot, word)| self.header(slot).of_steps(steps_left(word)))
    }

    /// For any rank. `wanted` sees what is left of each batch in turn, and says how many items to
    /// claim from which end; `keep` gets them, and says whether to go on.
    pub fn claim(
        &self,
        mut wanted: impl FnMut(&Header) -> (End, u64),
        mut keep: impl FnMut(Header, Vec<u8>) -> bool,
    ) {
        for (slot, mut word) in self.open_slots() {
            // The slot may be reused meanwhile, so until the claim this header only guides.
            let hint = self.header(slot);
            let (end, count @ 1..) = wanted(&hint.of_steps(steps_left(word))) else { continue };
            while !steps_left(word).is_empty() {
                let Some(steps) = self.swap(slot, word, end, count >> hint.shift()) else {
                    word = self.memory.load(slot + CLAIM, Relaxed);
                    continue;
                };
                let (header, mut payloads) = (self.header(slot), Vec::new());
                let part = header.of_steps(steps.clone());
                self.copy(
                    self.memory.load(slot + PAYLOAD_AT, Relaxed) as usize,
                    &header,
                    &part,
                    &mut payloads,
                );
                self.memory.add(slot + READ, steps.end - steps.start, Release);
                if !keep(part, payloads) {
                    return;
                }
                break;
            }
        }
    }
}
