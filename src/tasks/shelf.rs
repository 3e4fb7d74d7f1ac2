//! On the RMA link: batches in the manager's window that pools claim without its help.
//!
//! One counter holds how many tickets have been claimed and how many published, so a fetch-and-add
//! tells at once whether it got a batch. A claim that finds none is void, and the manager, whose
//! own add shows it, does not use that ticket.

use super::batch::{Batch, Header};
use crate::transport::{WINDOW_BYTES, Window};

const TICKETS: usize = 1;
/// For each slot, how many times it has been read.
const READS: usize = 2;
const SLOTS: usize = 64;
/// The shelf has the first half of the window, and these words.
pub const SHELF_BYTES: usize = WINDOW_BYTES / 2;
pub const SHELF_WORDS_END: usize = READS + SLOTS;

const SLOT: usize = SHELF_BYTES / SLOTS;
const HEADER: usize = size_of::<Header>();
pub const LARGEST_PAYLOADS: usize = SLOT - HEADER;
const ONE_CLAIM: u64 = 1 << 32;

/// The next ticket to claim, and how many from there are published. Both halves wrap.
fn split(word: u64) -> (u32, i32) {
    let (claimed, published) = ((word >> 32) as u32, word as u32);
    (claimed, published.wrapping_sub(claimed) as i32)
}

fn slot_of(ticket: u32) -> usize {
    ticket as usize % SLOTS
}

fn read_word(window: &dyn Window, word: usize) -> u64 {
    let mut value = [0];
    window.load(word, &mut value);
    value[0]
}

/// Claims the next batch, if there is one.
pub fn claim(window: &dyn Window) -> Option<Batch> {
    let (ticket, 1..) = split(window.add(TICKETS, ONE_CLAIM)) else { return None };
    let (mut header, at) = (Header::default(), slot_of(ticket) * SLOT);
    window.get(at, bytemuck::bytes_of_mut(&mut header));
    let mut payloads = vec![0; header.payload_bytes()];
    window.get(at + HEADER, &mut payloads);
    window.add(READS + slot_of(ticket), 1);
    Some(Batch::new(header, payloads.into()))
}

/// The manager's side.
pub struct Shelf {
    /// For each slot, how many batches have been published in it.
    uses: [u64; SLOTS],
    /// False once it is known to be empty.
    stocked: bool,
}

impl Default for Shelf {
    fn default() -> Self {
        Shelf { uses: [0; SLOTS], stocked: false }
    }
}

/// The counter as it was when its next slot was found free.
pub struct Vacancy {
    word: u64,
    ticket: u32,
}

impl Shelf {
    /// Room for another batch, unless `most` are waiting.
    pub fn vacancy(&self, window: &dyn Window, most: usize) -> Option<Vacancy> {
        let word = read_word(window, TICKETS);
        let (claimed, waiting) = split(word);
        let ticket = claimed.wrapping_add(waiting.max(0) as u32);
        let is_free = || read_word(window, READS + slot_of(ticket)) == self.uses[slot_of(ticket)];
        (waiting < most as i32 && is_free()).then_some(Vacancy { word, ticket })
    }

    /// Gives the batch back if a void claim has just used up its ticket.
    pub fn publish(
        &mut self,
        window: &dyn Window,
        Vacancy { word, ticket }: Vacancy,
        batch: Batch,
    ) -> Option<Batch> {
        let parts = batch.parts.iter().map(|part| &part[..]);
        let bytes: Vec<&[u8]> =
            [bytemuck::bytes_of(&batch.header)].into_iter().chain(parts).collect();
        window.put(slot_of(ticket) * SLOT, &bytes.concat());
        // As a 64-bit difference, so that wrapping carries nothing into the claims.
        let step = u64::from(ticket.wrapping_add(1)).wrapping_sub(u64::from(word as u32));
        let (claimed, _) = split(window.add(TICKETS, step));
        if claimed.wrapping_sub(ticket) as i32 > 0 {
            return Some(batch);
        }
        self.uses[slot_of(ticket)] += 1;
        self.stocked = true;
        None
    }

    pub fn take_back(&mut self, window: &dyn Window) -> Option<Batch> {
        let batch = self.stocked.then(|| claim(window)).flatten();
        self.stocked = batch.is_some();
        batch
    }
}
