//! The ring of tasks in a pool's memory: one rank at a time publishes, and any rank claims.
//!
//! A slot holds a batch. Its claim word is the batch's length and the next task, so one atomic add
//! both claims a task and tells whether there was one. A claim past the end is simply void.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::batch::{Batch, Header};
use crate::transport::{LINE, Memory, Region};

/// How many batches have ever been published.
const PUBLISHED: usize = 0;
/// The publisher's own: how many have been reclaimed, and where the next payload may start.
const RECLAIMED: usize = LINE;
const PAYLOAD_END: usize = LINE + 8;
const SLOTS: usize = 2 * LINE;

/// Within a slot.
const CLAIM: usize = 0;
const READ: usize = 8;
/// Where its payloads start, counted through every turn of the ring; and within the memory.
const PAYLOAD_START: usize = 16;
const PAYLOAD_AT: usize = 24;
const HEADER: usize = 32;

/// Short enough that a rank which leaves a batch half done delays little.
const LONGEST_BATCH: u64 = 256;

#[derive(Clone, Copy)]
pub struct RingSize {
    pub slots: usize,
    pub slot_bytes: usize,
}

impl RingSize {
    fn capacity(&self) -> usize {
        (self.slots * self.slot_bytes).max(1)
    }

    pub fn room(&self) -> usize {
        SLOTS + self.slots * LINE + self.capacity()
    }

    /// A payload may take the room of several slots, up to this.
    pub fn largest_payload(&self) -> usize {
        self.slots * self.slot_bytes / 2
    }

    /// How many tasks like those of `header` go in one slot.
    pub fn batch_length(&self, header: &Header) -> u64 {
        let fitting = self.slot_bytes.checked_div(header.stride()).map_or(u64::MAX, |n| n as u64);
        fitting.clamp(1, LONGEST_BATCH)
    }
}

pub struct Ring<M = Region> {
    memory: M,
    pub size: RingSize,
    /// This rank knows every earlier batch to be claimed.
    cursor: u64,
    /// The slot that it last claimed from.
    current: usize,
}

fn unclaimed(word: u64) -> u64 {
    (word >> 32).saturating_sub(word & u64::from(u32::MAX))
}

impl<M: Memory> Ring<M> {
    pub fn new(memory: M, size: RingSize) -> Self {
        Ring { memory, size, cursor: 0, current: SLOTS }
    }

    #[inline]
    fn slot(&self, batch: u64) -> usize {
        SLOTS + (batch % self.size.slots as u64) as usize * LINE
    }

    #[inline]
    fn payloads(&self) -> usize {
        SLOTS + self.size.slots * LINE
    }

    #[inline(always)]
    fn header(&self, slot: usize) -> Header {
        let mut header = Header::default();
        self.memory.read_into(slot + HEADER, bytemuck::bytes_of_mut(&mut header));
        header
    }

    /// For the publisher: where a payload of so many bytes can go, if there is room and a slot.
    pub fn room_for(&self, bytes: usize) -> Option<u64> {
        let published = self.memory.load(PUBLISHED, Relaxed);
        let mut oldest = self.memory.load(RECLAIMED, Relaxed);
        let is_read = |slot| {
            self.memory.load(slot + READ, Acquire) == self.memory.load(slot + CLAIM, Relaxed) >> 32
        };
        while oldest < published && is_read(self.slot(oldest)) {
            oldest += 1;
        }
        self.memory.store(RECLAIMED, oldest, Relaxed);
        if oldest == published {
            // Starting over keeps a ring that is seldom full in the cache.
            return Some(0);
        }
        let (capacity, bytes) = (self.size.capacity() as u64, bytes as u64);
        let mut start = self.memory.load(PAYLOAD_END, Relaxed);
        if start % capacity + bytes > capacity {
            start = start.next_multiple_of(capacity);
        }
        let in_use_from = self.memory.load(self.slot(oldest) + PAYLOAD_START, Relaxed);
        (published - oldest < self.size.slots as u64 && start + bytes <= in_use_from + capacity)
            .then_some(start)
    }

    /// For the publisher, with the `start` that [`Ring::room_for`] gave.
    pub fn publish(&self, start: u64, batch: &Batch) {
        let published = self.memory.load(PUBLISHED, Relaxed);
        let (slot, mut at) =
            (self.slot(published), self.payloads() + start as usize % self.size.capacity());
        self.memory.store(slot + PAYLOAD_AT, at as u64, Relaxed);
        for part in &batch.parts {
            self.memory.write(at, part);
            at += part.len();
        }
        self.memory.write(slot + HEADER, bytemuck::bytes_of(&batch.header));
        self.memory.store(slot + PAYLOAD_START, start, Relaxed);
        self.memory.store(slot + READ, 0, Relaxed);
        self.memory.store(slot + CLAIM, batch.header.count << 32, Release);
        self.memory.store(PAYLOAD_END, start + batch.header.payload_bytes() as u64, Relaxed);
        self.memory.store(PUBLISHED, published + 1, Release);
    }

    /// Claims up to `most` tasks of a slot, and appends their payloads.
    #[inline(always)]
    fn claim_from(&self, slot: usize, most: u64, payloads: &mut Vec<u8>) -> Option<Header> {
        // Looking first bounds the void claims, which must not overflow into the length.
        if unclaimed(self.memory.load(slot + CLAIM, Relaxed)) == 0 {
            return None;
        }
        let word = self.memory.add(slot + CLAIM, most, Acquire);
        let count = most.min(unclaimed(word));
        if count == 0 {
            return None;
        }
        let skip = word & u64::from(u32::MAX);
        let header = self.header(slot).part(skip, count);
        let at = self.memory.load(slot + PAYLOAD_AT, Relaxed) as usize;
        payloads.reserve(header.payload_bytes());
        self.memory.read(at + skip as usize * header.stride(), header.payload_bytes(), payloads);
        self.memory.add(slot + READ, count, Release);
        Some(header)
    }

    /// The batches that may have unclaimed tasks.
    fn live(&mut self) -> std::ops::Range<u64> {
        let published = self.memory.load(PUBLISHED, Acquire);
        self.cursor = self.cursor.max(published.saturating_sub(self.size.slots as u64));
        while self.cursor < published && unclaimed(self.claim_word(self.cursor)) == 0 {
            self.cursor += 1;
        }
        self.cursor..published
    }

    fn claim_word(&self, batch: u64) -> u64 {
        self.memory.load(self.slot(batch) + CLAIM, Relaxed)
    }

    /// Claims the earliest task. A rank with very short tasks keeps `apart` instead: it prefers a
    /// batch that no other has begun, so that they do not pass one cache line back and forth.
    #[inline(always)]
    pub fn claim(&mut self, apart: bool, payload: &mut Vec<u8>) -> Option<Header> {
        let mut stays = apart;
        loop {
            if !std::mem::take(&mut stays) {
                self.current = self.choose(apart)?;
            }
            if let Some(header) = self.claim_from(self.current, 1, payload) {
                return Some(header);
            }
        }
    }

    fn choose(&mut self, apart: bool) -> Option<usize> {
        let mut live = self.live();
        let untouched =
            live.clone().take_while(|_| apart).find(|&batch| self.claim_word(batch) as u32 == 0);
        untouched.or(live.next()).map(|batch| self.slot(batch))
    }

    /// For the publisher: claims from the earliest batch of the lowest `cost` among the first few.
    pub fn claim_cheapest(
        &mut self,
        cost: impl Fn(&Header) -> u32,
        payload: &mut Vec<u8>,
    ) -> Option<Header> {
        const FEW: usize = 16;
        let open = self.live().take(FEW).filter(|&batch| unclaimed(self.claim_word(batch)) > 0);
        let slot =
            open.map(|batch| self.slot(batch)).min_by_key(|&slot| cost(&self.header(slot)))?;
        self.claim_from(slot, 1, payload)
    }

    /// How many tasks are unclaimed.
    pub fn stock(&mut self) -> u64 {
        self.live().map(|batch| unclaimed(self.claim_word(batch))).sum()
    }

    fn take_from(&self, batch: u64, most: u64) -> Option<Batch> {
        let mut payloads = Vec::new();
        let header = self.claim_from(self.slot(batch), most.min(LONGEST_BATCH), &mut payloads)?;
        Some(Batch::new(header, payloads.into()))
    }

    /// Claims up to `most` of the latest tasks, to be run elsewhere.
    pub fn take_back(&mut self, mut most: u64) -> Vec<Batch> {
        let mut taken = Vec::new();
        for batch in self.live().rev() {
            if most > 0
                && let Some(batch) = self.take_from(batch, most)
            {
                most -= batch.header.count;
                taken.push(batch);
            }
        }
        taken.reverse();
        taken
    }

    /// For the publisher: claims what is left of the batches that `picks`.
    pub fn take_back_where(&mut self, picks: impl Fn(&Header) -> bool) -> Vec<Batch> {
        let picked = self.live().filter(|&batch| picks(&self.header(self.slot(batch))));
        picked.filter_map(|batch| self.take_from(batch, u64::MAX)).collect()
    }
}
