//! The items that a rank has claimed and not run.

use std::ops::Range;

use bytes::{Buf, Bytes};

use super::plan::Plan;
use crate::balance::{AT_HOME, Batch, Header, LastTry};

#[derive(Default)]
pub struct Hand {
    /// The tickets that were claimed, and the position that the first stands for.
    claimed: Header,
    first: u64,
    positions: Range<u64>,
    /// Those of the positions that are left, if they came with the tickets.
    payloads: Bytes,
    /// Its tickets are items, whatever the plan.
    attempt: Option<LastTry>,
}

impl Hand {
    #[inline]
    pub fn fill(&mut self, plan: &mut Plan, claimed: Header, payloads: Option<Bytes>) {
        self.positions = plan.positions_of(claimed.tickets());
        (self.claimed, self.first, self.attempt) = (claimed, self.positions.start, None);
        self.payloads = payloads.unwrap_or_default();
    }

    pub fn fill_with_last_try(&mut self, attempt: LastTry, Batch { header, mut parts }: Batch) {
        let payloads = parts.pop().unwrap_or_default();
        *self = Hand {
            claimed: header,
            first: header.first,
            positions: header.tickets(),
            payloads,
            attempt: Some(attempt),
        };
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.positions.is_empty()
    }

    pub fn clear(&mut self) {
        self.positions = 0..0;
    }

    pub fn header(&self) -> &Header {
        &self.claimed
    }

    #[inline]
    pub fn attempt(&self) -> Option<LastTry> {
        self.attempt
    }

    pub fn payloads(&self) -> Bytes {
        self.payloads.clone()
    }

    /// Up to `most` consecutive items that come next.
    #[inline]
    pub fn next(&self, plan: &Plan, most: u64) -> Range<u64> {
        let Range { start, end } = self.positions;
        match self.attempt {
            Some(_) => start..end,
            None => plan.items_at(start..start + most.min(end - start)),
        }
    }

    #[inline]
    pub fn advance(&mut self, count: u64) {
        self.positions.start += count;
        if !self.payloads.is_empty() {
            self.payloads.advance((count * self.claimed.size) as usize);
        }
    }

    /// Gives up the tickets that have not been begun, each of which stands for `width` positions.
    pub fn give_back(&mut self, width: u64) -> Option<Batch> {
        let begun = (self.positions.start - self.first).div_ceil(width);
        let left @ 1.. = self.claimed.count - begun else { return None };
        self.positions.end = self.first + begun * width;
        let header = self.claimed.part(begun, left);
        self.claimed.count = begun;
        let payloads =
            if header.has(AT_HOME) { Bytes::new() } else { std::mem::take(&mut self.payloads) };
        Some(Batch::new(header, payloads))
    }
}
