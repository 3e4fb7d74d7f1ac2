//! One rank's unstarted work, best first: the front in its ring, where mates can claim it, and the
//! rest in a private backlog.

use std::collections::VecDeque;

use bytes::Buf;

use super::Sizes;
use super::batch::{AT_HOME, Batch, LARGE, OF_GUEST, Parts};
use super::deal;
use crate::host::{End, Header, Ring};
use crate::transport::{LINE, Place, Region};

/// Items to run now.
pub struct Lot {
    pub header: Header,
    /// Their payloads, unless those were copied to the claimer's buffer.
    pub parts: Option<Parts>,
}

impl From<Batch> for Lot {
    fn from(Batch { header, parts }: Batch) -> Lot {
        Lot { header, parts: Some(parts) }
    }
}

pub struct Queue {
    /// None on a rank that has no mates.
    ring: Option<Ring>,
    backlog: VecDeque<Batch>,
    /// The items in the backlog.
    private: u64,
    rings: Region,
    sizes: Sizes,
    seat: usize,
    seats: usize,
    /// The mate that last had work.
    victim: usize,
}

fn ring_room(sizes: &Sizes, seat: usize, seats: usize) -> usize {
    sizes.ring(seat, seats).room().next_multiple_of(LINE)
}

impl Queue {
    pub fn room(sizes: &Sizes, seats: usize) -> usize {
        match seats {
            1 => 0,
            _ => ring_room(sizes, 0, seats) + (seats - 1) * ring_room(sizes, 1, seats),
        }
    }

    pub fn new(rings: Region, sizes: Sizes, &Place { seat, seats, .. }: &Place) -> Queue {
        let backlog = VecDeque::new();
        let mut queue =
            Queue { ring: None, backlog, private: 0, rings, sizes, seat, seats, victim: 0 };
        queue.ring = (seats > 1).then(|| queue.ring_of(seat));
        queue
    }

    fn ring_of(&self, seat: usize) -> Ring {
        let room = |seat| ring_room(&self.sizes, seat, self.seats);
        let at = if seat == 0 { 0 } else { room(0) + (seat - 1) * room(1) };
        Ring::new(self.rings.part(at, room(seat)), self.sizes.ring(seat, self.seats))
    }

    /// The other seats, starting with the one most likely to have work.
    fn mates(&self) -> impl Iterator<Item = usize> + use<> {
        let (own, seats, first) = (self.seat, self.seats, self.victim);
        let rest = (1..seats).map(move |n| (own + n) % seats).filter(move |&seat| seat != first);
        (first != own).then_some(first).into_iter().chain(rest)
    }

    pub fn push(&mut self, batch: Batch) {
        self.private += batch.header.count;
        let precedence = batch.header.precedence();
        match self.backlog.back() {
            Some(last) if last.header.precedence() > precedence => {
                let at =
                    self.backlog.partition_point(|other| other.header.precedence() <= precedence);
                self.backlog.insert(at, batch);
            }
            _ => self.backlog.push_back(batch),
        }
    }

    /// The items that no mate can claim.
    #[inline]
    pub fn private(&self) -> u64 {
        self.private
    }

    pub fn private_bytes(&self) -> usize {
        self.backlog.iter().map(Batch::bytes).sum()
    }

    pub fn next_private(&self) -> Option<&Batch> {
        self.backlog.front()
    }

    pub fn private_head(&self) -> Option<Header> {
        self.next_private().map(|batch| batch.header)
    }

    /// The items in this rank's ring.
    pub fn published(&self) -> u64 {
        self.ring.iter().flat_map(Ring::contents).map(|header| header.count).sum()
    }

    /// The batches in this rank's ring, and the first of its backlog.
    pub fn heads(&self) -> impl Iterator<Item = Header> {
        self.ring.iter().flat_map(Ring::contents).chain(self.private_head())
    }

    pub fn has_published_more_than(&self, batches: u64) -> bool {
        self.ring.as_ref().is_some_and(|ring| ring.has_more_than(batches as usize))
    }

    /// The items in the other rings, and the first of them.
    pub fn with_mates(&self) -> (u64, Option<Header>) {
        let (mut count, mut head) = (0, None);
        for seat in self.mates() {
            for header in self.ring_of(seat).contents() {
                (count, head) = (count + header.count, head.or(Some(header)));
            }
        }
        (count, head)
    }

    /// Whether this rank can see at least so many items on its host.
    pub fn host_has(&self, count: u64) -> bool {
        let (mut seats, mut seen) = ([self.seat].into_iter().chain(self.mates()), self.private);
        seats.any(|seat| {
            seen += self.ring_of(seat).contents().map(|header| header.count).sum::<u64>();
            seen >= count
        })
    }

    /// Whether the backlog begins with items too large for the ring.
    pub fn is_blocked(&self) -> bool {
        let head = self.private_head().zip(self.ring.as_ref());
        head.is_some_and(|(head, ring)| head.size as usize > ring.size().bytes / 2)
    }

    /// Moves the front of the backlog into the ring, up to `most` items, while there is room.
    pub fn publish(&mut self, mut most: u64, mut load: impl FnMut(&mut Batch)) -> bool {
        let before = self.private;
        while most > 0 && !self.is_blocked() {
            let (Some(ring), Some(front)) = (&mut self.ring, self.backlog.front_mut()) else {
                break;
            };
            // Memory comes free a slot at a time, so no slot takes much of it.
            let fitting = (ring.size().bytes as u64 / 8).checked_div(front.header.size);
            let count = fitting.unwrap_or(u64::MAX).clamp(1, front.header.count).min(most);
            let Some(start) = ring.room_for((count * front.header.size) as usize) else { break };
            let mut batch = match count < front.header.count {
                true => front.split_off_front(count),
                false => self.backlog.pop_front().expect("just seen"),
            };
            if batch.header.has(AT_HOME) {
                load(&mut batch);
            }
            ring.publish(start, batch.header, &batch.parts);
            (self.private, most) = (self.private - count, most - count);
        }
        self.private < before
    }

    /// Where this rank's own next items are: at an end of the ring, or else in the backlog.
    #[inline]
    fn own_end(&mut self) -> Option<(End, Header)> {
        let ring = self.ring.as_mut()?;
        let front = ring.peek_own(End::Front)?;
        // Running a large item from the backlog saves copying it twice.
        let is_better = |batch: &Batch| {
            batch.header.size as usize >= LARGE || batch.header.priority > front.priority
        };
        if self.backlog.front().is_some_and(is_better) {
            return None;
        }
        match front.has(OF_GUEST) {
            true => Some((End::Back, ring.peek_own(End::Back)?)),
            false => Some((End::Front, front)),
        }
    }

    /// What is left of the batch that [`Queue::claim`] would take from.
    pub fn peek(&mut self) -> Option<Header> {
        self.own_end().map(|(_, header)| header).or_else(|| self.private_head())
    }

    /// Takes this rank's next items: as many as `wanted` asks for, given what is left of their batch.
    #[inline]
    pub fn claim(&mut self, wanted: impl Fn(&Header) -> u64, buffer: &mut Vec<u8>) -> Option<Lot> {
        buffer.clear();
        if let Some((end, _)) = self.own_end()
            && let Some(header) = self.ring.as_mut()?.claim_own(end, &wanted, buffer)
        {
            return Some(Lot { header, parts: None });
        }
        let front = self.backlog.front_mut()?;
        let count @ 1.. = wanted(&front.header).min(front.header.count) else { return None };
        self.private -= count;
        Some(match count < front.header.count {
            true => front.split_off_front(count).into(),
            false => self.backlog.pop_front()?.into(),
        })
    }

    /// Takes the first item of a batch, and queues the rest.
    pub fn push_and_claim(&mut self, mut batch: Batch) -> Option<Lot> {
        if batch.header.count == 1 {
            return Some(batch.into());
        }
        let first = batch.split_off_front(1);
        self.push(batch);
        Some(first.into())
    }

    /// The fast path: the ticket of the next item if it is of the same batch as `like`, or of one
    /// just like it. Its payload, which is small, is then in `buffer`.
    #[inline(always)]
    pub fn claim_like(&mut self, like: &Header, buffer: &mut Vec<u8>) -> Option<u64> {
        let is_like = |header: &Header| {
            (header.callback, header.owner, header.flags, header.stamp, header.size)
                == (like.callback, like.owner, like.flags, like.stamp, like.size)
        };
        buffer.clear();
        if let Some(ring) = &mut self.ring {
            return ring
                .claim_own(End::Front, |header| is_like(header).into(), buffer)
                .map(|h| h.first);
        }
        let front = self.backlog.front_mut().filter(|front| is_like(&front.header))?;
        let (ticket, size) = (front.header.first, like.size as usize);
        buffer.extend_from_slice(&front.parts[0][..size]);
        front.parts[0].advance(size);
        front.header = front.header.part(1, front.header.count - 1);
        if front.header.count == 0 {
            self.backlog.pop_front();
        }
        self.private -= 1;
        Some(ticket)
    }

    /// Moves some items of one mate's to the backlog: as many from which end as `wanted` says.
    pub fn steal(&mut self, wanted: impl Fn(&Header) -> (End, u64)) -> bool {
        let room = self.sizes.ring(self.seat, self.seats).bytes as u64 / 8;
        let wanted = |header: &Header| {
            let (end, count) = wanted(header);
            (end, count.min(room.checked_div(header.size).unwrap_or(u64::MAX).max(1)))
        };
        for seat in self.mates() {
            let mut stolen = None;
            self.ring_of(seat).claim(wanted, |header, payloads| {
                stolen = Some(Batch::new(header, payloads.into()));
                false
            });
            if let Some(batch) = stolen {
                self.victim = seat;
                self.push(batch);
                return true;
            }
        }
        false
    }

    /// Moves items from the mates' rings to the backlog: as many of each batch as `wanted` says.
    pub fn collect(&mut self, mut wanted: impl FnMut(&Header) -> (End, u64)) {
        for seat in self.mates() {
            self.ring_of(seat).claim(&mut wanted, |header, payloads| {
                self.push(Batch::new(header, payloads.into()));
                true
            });
        }
    }

    /// Moves the first item of each ring of the host to the backlog, until that has `count`.
    pub fn skim(&mut self, count: u64) {
        for seat in [self.seat].into_iter().chain(self.mates()) {
            let wanted = u64::from(self.private < count);
            self.ring_of(seat).claim(
                |_| (End::Front, wanted),
                |header, payloads| {
                    self.push(Batch::new(header, payloads.into()));
                    false
                },
            );
        }
    }

    /// Moves items from this rank's ring to the backlog: as many of each batch as `wanted` says.
    pub fn unpublish(&mut self, mut wanted: impl FnMut(&Header) -> u64) {
        if self.ring.is_none() {
            return;
        }
        let mut taken = Vec::new();
        self.ring_of(self.seat).claim(
            |header| (End::Front, wanted(header)),
            |header, payloads| {
                taken.push(Batch::new(header, payloads.into()));
                true
            },
        );
        self.put_back(taken);
    }

    /// Makes an item that `picks` the first of the backlog, if this rank has one.
    pub fn bring_forward(&mut self, picks: impl Fn(&Header) -> bool) -> Option<Header> {
        let mut is_lacking = !self.backlog.iter().any(|batch| picks(&batch.header));
        self.unpublish(|header| (picks(header) && std::mem::take(&mut is_lacking)).into());
        let at = self.backlog.iter().position(|batch| picks(&batch.header))?;
        let batch = self.backlog.remove(at)?;
        self.backlog.push_front(batch);
        self.private_head()
    }

    /// Returns batches, in their order, that go before others of the same precedence.
    pub fn put_back(&mut self, batches: Vec<Batch>) {
        for batch in batches.into_iter().rev() {
            self.private += batch.header.count;
            let precedence = batch.header.precedence();
            let at = self.backlog.partition_point(|other| other.header.precedence() < precedence);
            self.backlog.insert(at, batch);
        }
    }

    /// Takes the first items of the backlog.
    pub fn take_front(&mut self, count: u64) -> Vec<Batch> {
        let (count, mut taken) = (count.min(self.private), Vec::new());
        deal::move_front(&mut self.backlog, count, &mut taken);
        self.private -= count;
        taken
    }

    /// Deals the first items of the backlog into hands of these sizes.
    pub fn deal(&mut self, shares: &[u64], least: u64) -> Vec<Vec<Batch>> {
        self.private -= shares.iter().sum::<u64>();
        deal::deal(&mut self.backlog, shares, least)
    }

    /// Takes all of this rank's items.
    pub fn take_all(&mut self) -> Vec<Batch> {
        if self.ring.as_mut().is_some_and(|ring| ring.peek_own(End::Front).is_some()) {
            self.unpublish(|header| header.count);
        }
        self.private = 0;
        self.backlog.drain(..).collect()
    }

    /// Takes the batches of the backlog that `picks`.
    pub fn take_where(&mut self, picks: impl Fn(&Header) -> bool) -> Vec<Batch> {
        let mut taken = Vec::new();
        if self.backlog.iter().any(|batch| picks(&batch.header)) {
            let kept;
            (taken, kept) =
                self.backlog.drain(..).partition::<Vec<_>, _>(|batch| picks(&batch.header));
            self.backlog.extend(kept);
            self.private -= taken.iter().map(|batch| batch.header.count).sum::<u64>();
        }
        taken
    }

    /// Moves an item from any ring of the host to the backlog, with those between it and an end.
    pub fn reach(&mut self, owner: u32, ticket: u64) {
        let wanted = |header: &Header| match ticket.checked_sub(header.first) {
            Some(before) if header.owner == owner && before < header.count / 2 => {
                (End::Front, before + 1)
            }
            Some(before) if header.owner == owner => {
                (End::Back, header.count.saturating_sub(before))
            }
            _ => (End::Front, 0),
        };
        for seat in (0..self.seats).filter(|_| self.ring.is_some()).collect::<Vec<_>>() {
            self.ring_of(seat).claim(wanted, |header, payloads| {
                self.push(Batch::new(header, payloads.into()));
                false
            });
        }
    }
}
