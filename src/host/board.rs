//! A ring in shared memory where any rank of a host posts packets, and every reader sees each.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::transport::{LINE, Memory, Region};

const SLOT: usize = 16 << 10;
/// A slot starts with its ticket plus one, stored last, and then its author and length.
const HEADER: usize = 16;
pub const PACKET: usize = SLOT - HEADER;
/// The cursor of a rank that does not read.
const ABSENT: u64 = u64::MAX;

pub struct Board<M = Region> {
    /// The next ticket and each seat's cursor, a line apart, and then the slots.
    memory: M,
    slots: usize,
    seat: usize,
    seats: usize,
    /// Tickets below this were free when last looked at.
    free_below: u64,
    cursor: u64,
}

/// Part of the board, in which to read or write one packet.
pub struct Packet<'a, M = Region> {
    slots: &'a M,
    start: usize,
    length: usize,
}

impl<M: Memory> Packet<'_, M> {
    pub fn length(&self) -> usize {
        self.length
    }

    pub fn append(&mut self, bytes: &[u8]) {
        assert!(self.length + bytes.len() <= PACKET);
        self.slots.write(self.start + self.length, bytes);
        self.length += bytes.len();
    }

    pub fn read(&self, at: usize, into: &mut [u8]) {
        self.slots.read_into(self.start + at, into);
    }

    pub fn copy_to(&self, into: &mut Vec<u8>) {
        into.reserve(self.length);
        self.slots.read(self.start, self.length, into);
    }
}

impl Board {
    pub fn room(seats: usize, slots: usize) -> usize {
        (1 + seats) * LINE + slots * SLOT
    }
}

impl<M: Memory> Board<M> {
    /// `slots` is a power of two.
    pub fn new(memory: M, seat: usize, seats: usize, slots: usize) -> Self {
        Board { memory, slots, seat, seats, free_below: 0, cursor: 0 }
    }

    /// Between loops, when nobody posts: says whether this rank will read.
    pub fn subscribe(&mut self, reads: bool) {
        self.move_cursor(if reads { self.memory.load(0, Relaxed) } else { ABSENT });
    }

    fn move_cursor(&mut self, to: u64) {
        if std::mem::replace(&mut self.cursor, to) != to {
            self.memory.store((1 + self.seat) * LINE, to, Release);
        }
    }

    fn slot_of(&self, ticket: u64) -> usize {
        (1 + self.seats) * LINE + (ticket as usize & (self.slots - 1)) * SLOT
    }

    /// Posts what `write` appends, unless the board is full.
    pub fn post(&mut self, write: impl FnOnce(&mut Packet<M>)) -> bool {
        let ticket = loop {
            let ticket = self.memory.load(0, Relaxed);
            if ticket >= self.free_below {
                let cursors = (1..=self.seats).map(|line| self.memory.load(line * LINE, Acquire));
                self.free_below = cursors.fold(ticket, u64::min) + self.slots as u64;
            }
            if ticket >= self.free_below {
                return false;
            }
            if self.memory.swap_if(0, ticket, ticket + 1, Relaxed) {
                break ticket;
            }
        };
        let slot = self.slot_of(ticket);
        let mut packet = Packet { slots: &self.memory, start: slot + HEADER, length: 0 };
        write(&mut packet);
        self.memory.store(slot + 8, (self.seat as u64) << 32 | packet.length as u64, Relaxed);
        self.memory.store(slot, ticket + 1, Release);
        true
    }

    /// Shows `read` the next packet, and whether this rank wrote it. False if there is none.
    pub fn read(&mut self, read: impl FnOnce(&Packet<M>, bool)) -> bool {
        let slot = self.slot_of(self.cursor);
        if self.cursor == ABSENT || self.memory.load(slot, Acquire) != self.cursor + 1 {
            return false;
        }
        let word = self.memory.load(slot + 8, Relaxed);
        let packet =
            Packet { slots: &self.memory, start: slot + HEADER, length: word as u32 as usize };
        read(&packet, (word >> 32) as usize == self.seat);
        self.move_cursor(self.cursor + 1);
        true
    }
}
