//! On the RMA link: parcels of work in a leader's window, which other hosts claim without its help.
//!
//! One counter holds how many tickets have been claimed and how many published, so a fetch-and-add
//! tells at once whether it got a parcel. A claim that finds none is void, and the leader, whose
//! own add shows it, does not use that ticket.

use super::Work;
use super::batch::{Batch, JOB, OF_GUEST};
use crate::host::Header;
use crate::transport::{Window, decode, encode};

pub const SLOTS: usize = 16;
const SLOT: usize = 16 << 10;
/// What a parcel's payloads may take, which leaves room for its headers.
pub const PARCEL_BYTES: usize = SLOT * 3 / 4;
/// The start of the window has a shelf for loops and one for tasks. Each has its tickets, and for
/// each slot how many times it has been read.
pub const SHELVES_WORDS: usize = 2 * (1 + SLOTS);
pub const SHELVES_BYTES: usize = 2 * SLOTS * SLOT;

const ONE_CLAIM: u64 = 1 << 32;

/// The next ticket to claim, and how many from there are published. Both halves wrap.
fn split(word: u64) -> (u32, i32) {
    let (claimed, published) = ((word >> 32) as u32, word as u32);
    (claimed, published.wrapping_sub(claimed) as i32)
}

pub struct Shelf {
    work: Work,
    /// For each slot of this rank's own, how many parcels have been published in it.
    uses: [u64; SLOTS],
    /// False once this rank's own is known to be empty.
    is_stocked: bool,
    /// Whether what was last put there has parts of this rank's insertions.
    has_own_jobs: bool,
}

impl Shelf {
    pub fn new(work: Work) -> Shelf {
        Shelf { work, uses: [0; SLOTS], is_stocked: false, has_own_jobs: false }
    }

    fn tickets(&self) -> usize {
        self.work as usize * (1 + SLOTS)
    }

    /// The word that counts reads of a ticket's slot, and where the slot starts.
    fn slot(&self, ticket: u32) -> (usize, usize) {
        let slot = ticket as usize % SLOTS;
        (self.tickets() + 1 + slot, (self.work as usize * SLOTS + slot) * SLOT)
    }

    /// Claims the next parcel of any leader's, if there is one.
    pub fn claim(&self, window: &dyn Window, leader: usize) -> Option<Vec<Batch>> {
        let (ticket, 1..) = split(window.add(leader, self.tickets(), ONE_CLAIM)) else {
            return None;
        };
        let ((reads, at), mut length) = (self.slot(ticket), [0; 8]);
        window.get(leader, at, &mut length);
        let mut parcel = vec![0; usize::from_ne_bytes(length)];
        window.get(leader, at + length.len(), &mut parcel);
        window.add(leader, reads, 1);
        // After a fault of MPI's there is nothing to decode.
        let batches: Vec<(Header, Vec<bytes::Bytes>)> =
            if parcel.is_empty() { Vec::new() } else { decode(&parcel) };
        Some(
            batches
                .into_iter()
                .map(|(header, parts)| Batch { header, parts: parts.into() })
                .collect(),
        )
    }

    pub fn is_stocked(&self) -> bool {
        self.is_stocked
    }

    pub fn may_hold_own_jobs(&self) -> bool {
        self.is_stocked && self.has_own_jobs
    }

    /// Looks whether this rank's own still has a parcel.
    pub fn is_empty(&mut self, window: &dyn Window, own: usize) -> bool {
        self.is_stocked = self.is_stocked && split(window.add(own, self.tickets(), 0)).1 > 0;
        !self.is_stocked
    }

    /// Gives the parcel back if it is too long, its slot is being read, or a void claim has just
    /// used up its ticket.
    pub fn publish(
        &mut self,
        window: &dyn Window,
        own: usize,
        parcel: Vec<Batch>,
    ) -> Option<Vec<Batch>> {
        let bytes =
            encode(&Vec::from_iter(parcel.iter().map(|batch| (batch.header, &batch.parts[..]))));
        let word = window.add(own, self.tickets(), 0);
        let (claimed, waiting) = split(word);
        let ticket = claimed.wrapping_add(waiting.max(0) as u32);
        let ((reads, at), uses) = (self.slot(ticket), ticket as usize % SLOTS);
        if bytes.len() + 8 > SLOT || window.add(own, reads, 0) != self.uses[uses] {
            return Some(parcel);
        }
        window.put(own, at, &[&bytes.len().to_ne_bytes()[..], &bytes].concat());
        // As a 64-bit difference, so that wrapping carries nothing into the claims.
        let step = u64::from(ticket.wrapping_add(1)).wrapping_sub(u64::from(word as u32));
        let (claimed, _) = split(window.add(own, self.tickets(), step));
        if claimed.wrapping_sub(ticket) as i32 > 0 {
            return Some(parcel);
        }
        self.uses[uses] += 1;
        let is_own_job = |Batch { header, .. }: &Batch| {
            header.owner as usize == own && header.has(JOB) && !header.has(OF_GUEST)
        };
        self.has_own_jobs = self.may_hold_own_jobs() || parcel.iter().any(is_own_job);
        self.is_stocked = true;
        None
    }

    pub fn take_back(&mut self, window: &dyn Window, own: usize) -> Option<Vec<Batch>> {
        let parcel = self.is_stocked.then(|| self.claim(window, own)).flatten();
        self.is_stocked = parcel.is_some();
        parcel
    }
}
