//! One rank's results on their way out: a ring of bytes with one writer and one reader at a time.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use bytes::BufMut;

use super::batch::ALIGN;
use super::record::{RECORD, Record};
use crate::transport::{LINE, Memory, Region};

/// How many bytes have ever been written, and read.
const WRITTEN: usize = 0;
const READ: usize = LINE;
/// The writer's rank.
const RANK: usize = 8;
const BYTES: usize = 2 * LINE;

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

impl<M: Memory> Lane<M> {
    /// `capacity` is a multiple of [`ALIGN`].
    pub fn new(memory: M, capacity: usize) -> Self {
        Lane { memory, capacity, written: 0, offset: 0, free_below: 0, blank_below: 0 }
    }

    pub fn room(capacity: usize) -> usize {
        BYTES + capacity
    }

    pub fn sign(&self, rank: usize) {
        self.memory.store(RANK, rank as u64, Relaxed);
    }

    /// Valid once something has been read.
    pub fn rank(&self) -> usize {
        self.memory.load(RANK, Relaxed) as usize
    }

    #[inline]
    pub fn can_carry(&self, payload: usize) -> bool {
        RECORD + payload <= self.capacity / 2
    }

    /// False if there is no room yet.
    #[inline(always)]
    pub fn write(&mut self, record: Record, payload: &[u8]) -> bool {
        let length = RECORD + payload.len().next_multiple_of(ALIGN);
        let end = self.written + length as u64;
        if end > self.blank_below && !self.prepare(end) {
            return false;
        }
        self.memory.write(BYTES + self.offset, bytemuck::bytes_of(&record));
        let start = self.offset + RECORD;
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

    pub fn is_half_full(&self) -> bool {
        self.unread() >= self.capacity / 2
    }

    /// Moves `length` bytes, as given by [`Lane::unread`], into room that has been reserved.
    pub fn read(&self, length: usize, into: &mut impl BufMut) {
        let read = self.memory.load(READ, Relaxed);
        let start = (read % self.capacity as u64) as usize;
        let before_the_end = length.min(self.capacity - start);
        self.memory.read(BYTES + start, before_the_end, into);
        self.memory.read(BYTES, length - before_the_end, into);
        self.memory.store(READ, read + length as u64, Release);
    }
}
