//! The callbacks and portions that may start, in the order in which they are handed out.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use super::frame::{FrameKey, Frames, Inherited};
use super::guests::Guests;
use super::{Id, JobOrder};

/// Which offer is wanted.
#[derive(Clone, Copy)]
pub enum Pick {
    /// The best that may run on any rank, and the best that must run on one.
    Unpinned,
    Pinned,
    /// Of the searches of guests. The newest of the earliest insertion goes depth first, and the
    /// oldest of the latest has most beneath it.
    Newest,
    Oldest,
}

/// The greatest is offered first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Offer {
    priority: i64,
    root: Reverse<Id>,
    order: Reverse<JobOrder>,
    frame: FrameKey,
}

/// The heaps keep cancelled offers until those reach the top.
#[derive(Default)]
pub struct Offers {
    unpinned: BinaryHeap<Offer>,
    pinned: BinaryHeap<Offer>,
    /// By origin, and then by root.
    searched: BTreeSet<Searched>,
    /// The guest whose offers count as the newest, unless that is the first.
    favourite: Option<Id>,
}

type Searched = (Id, Id, JobOrder, FrameKey);

fn best(heap: &mut BinaryHeap<Offer>, frames: &Frames) -> Option<FrameKey> {
    loop {
        let frame = heap.peek()?.frame;
        if frames.get(frame).is_some() {
            return Some(frame);
        }
        heap.pop();
    }
}

impl Offers {
    #[inline]
    pub fn push(&mut self, frame: FrameKey, context: &Inherited) {
        let &Inherited { priority, root, order, ranks, holds_serializer, .. } = context;
        let offer = Offer { priority, root: Reverse(root), order: Reverse(order), frame };
        let is_in_no_order = (priority, ranks, holds_serializer) == (0, 1, false);
        match context.on_rank {
            Some(_) => self.pinned.push(offer),
            None if is_in_no_order && Guests::is_free(root) => {
                self.searched.insert((context.origin, root, order, frame));
            }
            None => self.unpinned.push(offer),
        }
    }

    /// An offer has been cancelled.
    pub fn withdraw(&mut self, frame: FrameKey, context: &Inherited) {
        self.searched.remove(&(context.origin, context.root, context.order, frame));
    }

    /// Keeps cancelled offers from piling up under newer ones, as the losers of a loop of races
    /// would. At most `live` are not cancelled.
    #[inline]
    pub fn tidy(&mut self, frames: &Frames, live: usize) {
        for heap in [&mut self.unpinned, &mut self.pinned] {
            if heap.len() > 2 * live + 64 {
                heap.retain(|offer| frames.get(offer.frame).is_some());
            }
        }
    }

    #[inline]
    pub fn first_searched(&self) -> Option<Id> {
        self.searched.first().map(|&(origin, ..)| origin)
    }

    /// The newest offer of an insertion's search, in the first guest from this root on that has any.
    fn searched_from(&self, origin: Id, root: Id) -> Option<Searched> {
        let start = (origin, root, JobOrder::FIRST, FrameKey::default());
        self.searched.range(start..).next().copied().filter(|offer| offer.0 == origin)
    }

    pub fn has_of_root(&self, &Inherited { origin, root, .. }: &Inherited) -> bool {
        self.searched_from(origin, root).is_some_and(|offer| offer.1 == root)
    }

    #[inline]
    fn favoured(&self) -> Option<Searched> {
        let root = self.favourite?;
        self.searched_from(self.first_searched()?, root).filter(|offer| offer.1 == root)
    }

    pub fn favour_next_guest(&mut self) {
        let current = self.favoured().or(self.searched.first().copied());
        let next = current.and_then(|(origin, root, ..)| self.searched_from(origin, root + 1));
        self.favourite = next.map(|(_, root, ..)| root);
    }

    /// At least as many as there are to pick from.
    #[inline]
    pub fn count(&self, pick: Pick) -> usize {
        match pick {
            Pick::Unpinned => self.unpinned.len(),
            Pick::Pinned => self.pinned.len(),
            Pick::Newest | Pick::Oldest => self.searched.len(),
        }
    }

    #[inline]
    pub fn peek(&mut self, pick: Pick, frames: &Frames) -> Option<FrameKey> {
        match pick {
            Pick::Unpinned => best(&mut self.unpinned, frames),
            Pick::Pinned => best(&mut self.pinned, frames),
            Pick::Newest => {
                let favoured = self.favoured().map(|(.., frame)| frame);
                favoured.or_else(|| self.searched.first().map(|&(.., frame)| frame))
            }
            Pick::Oldest => self.searched.last().map(|&(.., frame)| frame),
        }
    }

    #[inline]
    pub fn take(&mut self, pick: Pick, frames: &Frames) -> Option<FrameKey> {
        let pop = |heap: &mut BinaryHeap<_>| best(heap, frames).inspect(|_| _ = heap.pop());
        match pick {
            Pick::Unpinned => pop(&mut self.unpinned),
            Pick::Pinned => pop(&mut self.pinned),
            Pick::Newest => match self.favoured() {
                Some(offer) => self.searched.take(&offer),
                None => self.searched.pop_first(),
            }
            .map(|(.., frame)| frame),
            Pick::Oldest => self.searched.pop_last().map(|(.., frame)| frame),
        }
    }
}
