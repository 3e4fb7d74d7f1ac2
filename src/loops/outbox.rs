//! Results that a rank has computed and not yet posted, and the pieces that they travel in.

use std::collections::VecDeque;
use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use crate::error::{Result, try_copy};
use crate::host::{PACKET, Packet};

/// Precedes `length` bytes of the result of `count` items from `first`, starting `offset` in.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Fragment {
    pub first: u64,
    pub count: u64,
    pub offset: u64,
    pub length: u64,
}

pub const PIECE: usize = size_of::<Fragment>();

/// Where a rank keeps the results that it wants.
pub trait Keeper {
    /// The whole results array, if this rank has one.
    fn array(&mut self) -> &mut [u8] {
        &mut []
    }

    /// Has `fill` copy a piece's bytes to their place.
    fn accept(&mut self, piece: Fragment, fill: &dyn Fn(&mut [u8]));
}

/// Stores each piece of a packet of so many bytes, which `read` copies out by offset.
pub fn unpack(length: usize, read: impl Fn(usize, &mut [u8]), store: &mut dyn Keeper) {
    let mut at = 0;
    while at < length {
        let mut piece = Fragment::zeroed();
        read(at, bytemuck::bytes_of_mut(&mut piece));
        store.accept(piece, &|into| read(at + PIECE, into));
        at += PIECE + piece.length as usize;
    }
}

enum Payload {
    /// These bytes of the rank's own array, which costs no memory however long they wait.
    Array(Range<usize>),
    Held(Vec<u8>),
}

struct Consignment {
    items: Range<u64>,
    source: Payload,
}

#[derive(Default)]
pub struct Outbox {
    entries: VecDeque<Consignment>,
    /// How much of the first entry has been posted.
    posted: usize,
    /// The bytes waiting to be posted, pieces aside, and those of them that are held here.
    waiting: usize,
    held: usize,
}

impl Outbox {
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    #[inline]
    pub fn fills_a_packet(&self) -> bool {
        self.waiting + self.entries.len() * PIECE >= PACKET
    }

    #[inline]
    pub fn memory(&self) -> usize {
        self.held + self.entries.len() * 2 * size_of::<Consignment>()
    }

    #[inline]
    pub fn add_from_array(&mut self, items: Range<u64>, bytes: Range<usize>) {
        self.waiting += bytes.len();
        match self.entries.back_mut() {
            Some(Consignment { items: last, source: Payload::Array(span) })
                if last.end == items.start =>
            {
                (last.end, span.end) = (items.end, bytes.end);
            }
            _ => self.entries.push_back(Consignment { items, source: Payload::Array(bytes) }),
        }
    }

    /// Copies results that will be overwritten, joining them to those before if they follow on.
    pub fn add_copy(&mut self, items: Range<u64>, bytes: &[u8]) -> Result<()> {
        match self.entries.back_mut() {
            Some(Consignment { items: last, source: Payload::Held(held) })
                if last.end == items.start && held.len() + bytes.len() <= 2 * PACKET =>
            {
                held.extend_from_slice(bytes);
                last.end = items.end;
                self.waiting += bytes.len();
                self.held += bytes.len();
            }
            _ => self.add_whole(items, try_copy(bytes)?),
        }
        Ok(())
    }

    pub fn add_whole(&mut self, items: Range<u64>, bytes: Vec<u8>) {
        self.waiting += bytes.len();
        self.held += bytes.len();
        self.entries.push_back(Consignment { items, source: Payload::Held(bytes) });
    }

    /// Moves as much as fits into `packet`.
    pub fn pack(&mut self, packet: &mut Packet, array: &[u8]) {
        while let Some(entry) = self.entries.front().filter(|_| packet.length() + PIECE < PACKET) {
            let (bytes, held) = match &entry.source {
                Payload::Array(span) => (&array[span.clone()], 0),
                Payload::Held(bytes) => (&bytes[..], bytes.len()),
            };
            let length = (bytes.len() - self.posted).min(PACKET - packet.length() - PIECE);
            let (first, count) = (entry.items.start, entry.items.end - entry.items.start);
            let piece =
                Fragment { first, count, offset: self.posted as u64, length: length as u64 };
            packet.append(bytemuck::bytes_of(&piece));
            packet.append(&bytes[self.posted..][..length]);
            self.posted += length;
            self.waiting -= length;
            if self.posted == bytes.len() {
                self.held -= held;
                self.posted = 0;
                self.entries.pop_front();
            }
        }
    }
}
