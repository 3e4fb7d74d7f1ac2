//! The order in which active callbacks are offered, and the tickets that name them.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use slotmap::{Key, KeyData};

use super::frame::{FrameKey, Frames, Inherited};
use super::{Id, JobOrder};

/// The greatest is offered first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Offer {
    priority: i64,
    root: Reverse<Id>,
    order: Reverse<JobOrder>,
    frame: FrameKey,
}

#[derive(Default)]
pub struct Offers(BinaryHeap<Offer>);

impl Offers {
    pub fn push(&mut self, frame: FrameKey, context: &Inherited) {
        let &Inherited { priority, root, order, .. } = context;
        self.0.push(Offer { priority, root: Reverse(root), order: Reverse(order), frame });
    }

    /// Keeps cancelled offers from piling up under newer ones, as the losers of a loop of races
    /// would. At most `live` are not cancelled.
    pub fn tidy(&mut self, frames: &Frames, live: usize) {
        if self.len() > 2 * live + 64 {
            self.0.retain(|offer| frames.get(offer.frame).is_some());
        }
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Offers that were cancelled are discarded here, when they reach the top.
    pub fn best(&mut self, frames: &Frames) -> Option<FrameKey> {
        loop {
            let frame = self.0.peek()?.frame;
            if frames.get(frame).is_some() {
                return Some(frame);
            }
            self.0.pop();
        }
    }

    pub fn take_best(&mut self, frames: &Frames) -> Option<FrameKey> {
        let best = self.best(frames)?;
        self.0.pop();
        Some(best)
    }
}

/// The offers of guests, which are taken from both ends.
#[derive(Default)]
pub struct Search(BTreeSet<(Id, JobOrder, FrameKey)>);

impl Search {
    pub fn push(&mut self, frame: FrameKey, context: &Inherited) {
        self.0.insert((context.root, context.order, frame));
    }

    pub fn remove(&mut self, frame: FrameKey, context: &Inherited) {
        self.0.remove(&(context.root, context.order, frame));
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn newest(&self) -> Option<FrameKey> {
        self.0.first().map(|&(.., frame)| frame)
    }

    pub fn take_newest(&mut self) -> Option<FrameKey> {
        self.0.pop_first().map(|(.., frame)| frame)
    }

    pub fn take_oldest(&mut self) -> Option<FrameKey> {
        self.0.pop_last().map(|(.., frame)| frame)
    }
}

const TICKET_BIT: u64 = 1 << 63;

/// A key is a 32-bit version above a 32-bit slot. A live key's version is odd, which leaves a bit
/// to spare; a ticket recurs only after its slot has been reused 2^31 times.
pub fn ticket_of(frame: FrameKey) -> u64 {
    let key = frame.data().as_ffi();
    TICKET_BIT | (key >> 33 << 32) | (key & 0xffff_ffff)
}

#[inline]
pub fn is_job(ticket: u64) -> bool {
    ticket & TICKET_BIT != 0
}

pub fn frame_of(ticket: u64) -> FrameKey {
    KeyData::from_ffi(((ticket >> 32 << 1 | 1) << 32) | (ticket & 0xffff_ffff)).into()
}
