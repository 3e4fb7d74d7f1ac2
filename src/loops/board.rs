//! A ring in shared memory where any rank of a pool posts packets, and every reader sees each.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::transport::{LINE, Memory, Region};

const SLOT: usize = 16 << 10;
/// A slot starts with its ticket plus one, stored last, and then its author and length.
const HEADER: usize = 16;
pub const PACKET: usize = SLOT - HEADER;
/// The cursor of a rank that does not read.
const ABSENT: u64 = u64::MAX;

pub struct Board {
    /// The next ticket, and then each seat's cursor, a line apart.
    words: Region,
    slots: Region,
    seat: usize,
    seats: usize,
    /// Tickets below this were free when last looked at.
    free_below: u64,
    cursor: u64,
}

/// Part of the board, in which to read or write one packet.
pub struct Packet<'a> {
    slots: &'a Region,
    start: usize,
    pub length: usize,
}

impl Packet<'_> {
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

fn slot_count(seats: usize) -> usize {
    seats.next_power_of_two().max(32) * 2
}

impl Board {
    pub fn room(seats: usize) -> usize {
        (1 + seats) * LINE + slot_count(seats) * SLOT
    }

    pub fn new(region: &mut Region, seat: usize, seats: usize) -> Board {
        let (words, slots) =
            (region.carve((1 + seats) * LINE), region.carve(slot_count(seats) * SLOT));
        Board { words, slots, seat, seats, free_below: 0, cursor: 0 }
    }

    /// Between loops, when nobody posts: says whether this rank will read.
    pub fn subscribe(&mut self, reads: bool) {
        self.move_cursor(if reads { self.words.load(0, Relaxed) } else { ABSENT });
    }

    fn move_cursor(&mut self, to: u64) {
        if std::mem::replace(&mut self.cursor, to) != to {
            self.words.store((1 + self.seat) * LINE, to, Release);
        }
    }

    fn slot_of(&self, ticket: u64) -> usize {
        (ticket as usize & (slot_count(self.seats) - 1)) * SLOT
    }

    /// Posts what `write` appends, unless the board is full.
    pub fn post(&mut self, write: impl FnOnce(&mut Packet)) -> bool {
        let (words, seats, free_below) = (&self.words, self.seats, &mut self.free_below);
        let claimed = words.word(0).fetch_update(Relaxed, Relaxed, |ticket| {
            if ticket >= *free_below {
                let cursors = (1..=seats).map(|line| words.load(line * LINE, Acquire));
                *free_below = cursors.fold(ticket, u64::min) + slot_count(seats) as u64;
            }
            (ticket < *free_below).then_some(ticket + 1)
        });
        let Ok(ticket) = claimed else { return false };
        let slot = self.slot_of(ticket);
        let mut packet = Packet { slots: &self.slots, start: slot + HEADER, length: 0 };
        write(&mut packet);
        self.slots.store(slot + 8, (self.seat as u64) << 32 | packet.length as u64, Relaxed);
        self.slots.store(slot, ticket + 1, Release);
        true
    }

    /// Shows `read` the next packet, and whether this rank wrote it. False if there is none.
    pub fn read(&mut self, read: impl FnOnce(&Packet, bool)) -> bool {
        let slot = self.slot_of(self.cursor);
        if self.cursor == ABSENT || self.slots.load(slot, Acquire) != self.cursor + 1 {
            return false;
        }
        let word = self.slots.load(slot + 8, Relaxed);
        let packet =
            Packet { slots: &self.slots, start: slot + HEADER, length: word as u32 as usize };
        read(&packet, (word >> 32) as usize == self.seat);
        self.move_cursor(self.cursor + 1);
        true
    }
}
