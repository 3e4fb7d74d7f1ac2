//! On the RMA link: slots in a leader's window, where other hosts put its results without its help.
//!
//! A sender first counts itself in, so the ticket that it then draws names a slot that is free.

use bytes::Bytes;

use super::shelf::{SHELVES_BYTES, SHELVES_WORDS};
use crate::transport::{WINDOW_BYTES, Window};

const IN_USE: usize = SHELVES_WORDS;
const TICKETS: usize = SHELVES_WORDS + 1;
/// For each slot, how many bytes it holds.
const LENGTHS: usize = SHELVES_WORDS + 2;
const SLOTS: u64 = 64;
const SLOT: usize = (WINDOW_BYTES - SHELVES_BYTES) / SLOTS as usize;

/// False if the records are too long, or the dock is full.
pub fn deliver(window: &dyn Window, leader: usize, records: &[u8]) -> bool {
    if records.len() > SLOT {
        return false;
    }
    if window.add(leader, IN_USE, 1) >= SLOTS {
        window.add(leader, IN_USE, u64::MAX);
        return false;
    }
    let slot = (window.add(leader, TICKETS, 1) % SLOTS) as usize;
    window.put(leader, SHELVES_BYTES + slot * SLOT, records);
    window.add(leader, LENGTHS + slot, records.len() as u64);
    true
}

/// The leader's side.
#[derive(Default)]
pub struct Dock {
    next: u64,
}

impl Dock {
    pub fn collect(&mut self, window: &dyn Window, leader: usize) -> Option<Bytes> {
        let slot = (self.next % SLOTS) as usize;
        let length @ 1.. = window.add(leader, LENGTHS + slot, 0) else { return None };
        let mut records = vec![0; length as usize];
        window.get(leader, SHELVES_BYTES + slot * SLOT, &mut records);
        window.add(leader, LENGTHS + slot, length.wrapping_neg());
        window.add(leader, IN_USE, u64::MAX);
        self.next += 1;
        Some(records.into())
    }
}
