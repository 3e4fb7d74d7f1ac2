//! Work as it waits and travels: a run of like items, and their payloads.

use std::cmp::Reverse;

use bytes::Bytes;
use smallvec::{SmallVec, smallvec};

use crate::host::Header;

/// One part of a computation. Others may wait for it, so few are held ahead.
pub const JOB: u64 = 1;
/// It goes only to a rank that will start it at once.
pub const SINGLY: u64 = 2;
/// The payloads are still in their owner's array.
pub const AT_HOME: u64 = 4;
/// Part of a search. Its owner runs the newest of these, and gives away the oldest.
pub const OF_GUEST: u64 = 8;
/// The rank that runs it may own its children.
pub const MAY_ADOPT: u64 = 16;
/// There was no memory for the payloads on some rank that they reached.
pub const LOST: u64 = 32;
/// It needs a group of ranks, so it never leaves its owner as others do.
pub const FOR_GROUP: u64 = 64;

/// From this size, copying a payload costs more than any other part of handling an item.
pub const LARGE: usize = 16 << 10;

/// Each part starts at a multiple of 16 within the payload.
pub type Parts = SmallVec<[Bytes; 1]>;

#[derive(Clone, Debug)]
pub struct Batch {
    pub header: Header,
    /// The payloads, end to end. Only a batch of one item has several parts.
    pub parts: Parts,
}

impl Header {
    #[inline]
    pub fn has(&self, flags: u64) -> bool {
        self.flags & flags != 0
    }

    /// Lower goes first.
    #[inline]
    pub fn precedence(&self) -> (Reverse<i64>, i64) {
        (Reverse(self.priority), self.order)
    }
}

impl Batch {
    pub fn new(header: Header, payloads: Bytes) -> Batch {
        Batch { header, parts: smallvec![payloads] }
    }

    /// About what it takes in a letter.
    pub fn bytes(&self) -> usize {
        self.header.payload_bytes() + size_of::<Header>()
    }

    /// One whose payloads there was no memory for.
    pub fn lost(header: Header) -> Batch {
        Batch::new(Header { size: 0, flags: header.flags | LOST, ..header }, Bytes::new())
    }

    /// Takes off the first `count` items, which must leave some.
    pub fn split_off_front(&mut self, count: u64) -> Batch {
        let front = self.header.part(0, count);
        self.header = self.header.part(count, self.header.count - count);
        let bytes = if front.has(AT_HOME) { 0 } else { front.payload_bytes() };
        Batch::new(front, if bytes == 0 { Bytes::new() } else { self.parts[0].split_to(bytes) })
    }
}
