//! One rank's results on their way out: a ring of bytes with one writer, all for one addressee.
//! Any rank may read it, one at a time.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use bytes::BufMut;

use super::ALIGN;
use crate::transport::{LINE, Memory, Region};

/// How many bytes have ever been written, and read.
const WRITTEN: usize = 0;
const READ: usize = LINE;
/// One while a rank is reading.
const LOCK: usize = LINE + 8;
/// One more than the rank that the records are for. It changes only while the lane is empty.
const ADDRESSEE: usize = 2 * LINE;
const BYTES: usize = 3 * LINE;

/// Written ahead of short records. Fetching the reader's cache lines together costs about as much
/// as fetching one, which the atomic add of the next claim would otherwise wait for every time.
static BLANK: [u8; 2048] = [0; 2048];

pub struct Lane<M = Region> {
    memory: M,
    capacity: usize,
    /// The writer's copies, which spare it the reader's cache line and a division.
    written: u64,
    offset: usize,
    free_below: u64,
    blank_below: u64,
}

impl Lane {
    pub fn room(capacity: usize) -> usize {
        BYTES + capacity
    }
}

impl<M: Memory> Lane<M> {
    /// `capacity` is a multiple of [`ALIGN`].
    pub fn new(memory: M, capacity: usize) -> Self {
        Lane { memory, capacity, written: 0, offset: 0, free_below: 0, blank_below: 0 }
    }

    #[inline]
    pub fn addressee(&self) -> Option<usize> {
        (self.memory.load(ADDRESSEE, Relaxed) as usize).checked_sub(1)
    }

    /// For the writer. False if the lane is not empty.
    pub fn readdress(&self, rank: usize) -> bool {
        let is_empty = self.unread() == 0;
        if is_empty {
            self.memory.store(ADDRESSEE, rank as u64 + 1, Relaxed);
        }
        is_empty
    }

    #[inline]
    pub fn can_carry(&self, payload: usize) -> bool {
        ALIGN + payload <= self.capacity / 2
    }

    /// False if there is no room yet.
    #[inline(always)]
    pub fn write(&mut self, record: &[u8; ALIGN], payload: &[u8]) -> bool {
        let length = ALIGN + payload.len().next_multiple_of(ALIGN);
        let end = self.written + length as u64;
        if end > self.blank_below && !self.prepare(end) {
            return false;
        }
        self.memory.write(BYTES + self.offset, record);
        let start = self.offset + ALIGN;
        let (before_the_end, wrapped) = payload.split_at(payload.len().min(self.capacity - start));
        self.memory.write(BYTES + start, before_the_end);
        if !wrapped.is_empty() {
            self.memory.write(BYTES, wrapped);
        }
        self.offset += length;
        if self.offset >= self.capacity {
            self.offset -= self.capacity;
        }
        self.written = end;
        self.memory.store(WRITTEN, end, Release);
        true
    }

    /// False if the bytes below `end` are not free yet.
    #[cold]
    fn prepare(&mut self, end: u64) -> bool {
        let ahead = end.max(self.written + BLANK.len() as u64);
        if ahead > self.free_below {
            self.free_below = self.memory.load(READ, Acquire) + self.capacity as u64;
        }
        self.blank_below = ahead.min(self.free_below);
        if end < self.blank_below {
            let length = (self.blank_below - self.written) as usize;
            self.memory
                .write(BYTES + self.offset, &BLANK[..length.min(self.capacity - self.offset)]);
        }
        end <= self.blank_below
    }

    /// How many bytes wait to be read. They are whole records.
    #[inline]
    pub fn unread(&self) -> usize {
        let read = self.memory.load(READ, Acquire);
        (self.memory.load(WRITTEN, Acquire) - read) as usize
    }

    /// Moves what is there into `into`, if it is for `addressee` and no other rank is reading.
    /// `reserve` makes room for so many bytes.
    pub fn read<B: BufMut>(
        &self,
        addressee: usize,
        into: &mut B,
        reserve: impl FnOnce(&mut B, usize),
    ) -> bool {
        if self.unread() == 0 || !self.memory.swap_if(LOCK, 0, 1, Acquire) {
            return false;
        }
        // While these bytes are unread, the addressee cannot change.
        let length = self.unread();
        let reads = length > 0 && self.addressee() == Some(addressee);
        if reads {
            reserve(into, length);
            let read = self.memory.load(READ, Relaxed);
            let start = (read % self.capacity as u64) as usize;
            let before_the_end = length.min(self.capacity - start);
            self.memory.read(BYTES + start, before_the_end, into);
            self.memory.read(BYTES, length - before_the_end, into);
            self.memory.store(READ, read + length as u64, Release);
        }
        self.memory.store(LOCK, 0, Release);
        reads
    }
}
