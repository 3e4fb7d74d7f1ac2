//! What a host has to give, and how it is cut into hands.

use super::batch::{AT_HOME, Batch, JOB, OF_GUEST, SINGLY};
use super::policy::{Giving, Policy, Taker};
use super::queue::Queue;
use crate::host::{End, Header};

/// Work behind a rank's queue, which takes the form of batches only when it is wanted.
pub trait Supply {
    fn count(&self) -> u64 {
        0
    }

    /// Roughly the header of what [`Supply::draw`] would give.
    fn peek(&mut self) -> Option<Header> {
        None
    }

    fn draw(&mut self) -> Option<Batch> {
        None
    }

    /// The bytes of all that it has, unless some of that is not to be held ahead.
    fn bytes(&self) -> Option<usize> {
        None
    }

    /// Copies a batch's payloads from their owner's array.
    fn load(&mut self, _: &mut Batch) {}
}

/// One to give to, and the most that it takes.
pub struct Recipient {
    pub ranks: u64,
    pub idle: u64,
    pub jobs: u64,
    /// Of a search. More of its ranks will be idle by the time that they arrive.
    pub parts: u64,
    pub bytes: u64,
}

impl Recipient {
    /// Of items like these.
    fn most(&self, header: &Header) -> u64 {
        let fitting = self.bytes.checked_div(header.size).unwrap_or(u64::MAX);
        match header {
            _ if header.has(OF_GUEST) => self.idle.max(self.parts.min(fitting)),
            _ if header.has(SINGLY) => self.idle,
            _ if header.has(JOB) => self.jobs.min(fitting).max(self.idle),
            _ => fitting.max(self.idle),
        }
    }

    /// Cuts a hand down to what it takes, and returns the rest.
    fn trim(&self, hand: &mut Vec<Batch>) -> Vec<Batch> {
        let (mut items, mut bytes, mut jobs) = (0, 0, 0);
        for n in 0..hand.len() {
            let header = hand[n].header;
            let room = Recipient {
                idle: self.idle.saturating_sub(items),
                jobs: self.jobs.saturating_sub(jobs),
                parts: self.parts.saturating_sub(jobs),
                bytes: self.bytes.saturating_sub(bytes),
                ..*self
            };
            let most = room.most(&header);
            if most < header.count {
                let mut rest = hand.split_off(n);
                hand.extend((most > 0).then(|| rest[0].split_off_front(most)));
                return rest;
            }
            (items, bytes) = (items + header.count, bytes + header.count * header.size);
            jobs += if header.has(JOB) { header.count } else { 0 };
        }
        Vec::new()
    }
}

/// What a host has to give.
pub struct Stock<'a> {
    queue: &'a mut Queue,
    supply: &'a mut dyn Supply,
    published: u64,
    with_mates: u64,
    head: Header,
}

impl<'a> Stock<'a> {
    /// None if there is nothing. `shared` includes what is in the rings.
    pub fn survey(
        queue: &'a mut Queue,
        supply: &'a mut dyn Supply,
        shared: bool,
    ) -> Option<Stock<'a>> {
        let (with_mates, theirs) = if shared { queue.with_mates() } else { (0, None) };
        let own = if shared { queue.peek() } else { queue.private_head() };
        let head = own.or_else(|| supply.peek()).or(theirs)?;
        let published = if shared { queue.published() } else { 0 };
        Some(Stock { queue, supply, published, with_mates, head })
    }

    /// Whether its first items fit on a shelf.
    pub fn is_light(&self) -> bool {
        self.head.size as usize <= super::shelf::PARCEL_BYTES
    }

    fn count(&self) -> u64 {
        self.queue.private() + self.published + self.with_mates + self.supply.count()
    }

    /// How many items each recipient is due. The host speaks for `own` ranks, and the job has `all`.
    pub fn shares(
        &self,
        policy: &Policy,
        own: u64,
        all: u64,
        recipients: &[Recipient],
    ) -> Vec<u64> {
        let taker =
            |to: &Recipient| Taker { ranks: to.ranks, idle: to.idle, most: to.most(&self.head) };
        policy.gifts(self.count(), own, all, &Vec::from_iter(recipients.iter().map(taker)))
    }

    /// Takes out a hand for each recipient, of its share or less. `own` is as above.
    pub fn cut(
        mut self,
        policy: &Policy,
        own: u64,
        recipients: &[Recipient],
        shares: &[u64],
    ) -> Vec<Vec<Batch>> {
        let given: u64 = shares.iter().sum();
        let mut hands = if policy.giving != Giving::Evenly || self.head.has(JOB) {
            // A source's mates hold earlier items than it does. If it gave their part out of its own,
            // its last few would all go to one host.
            let is_shared = policy.giving == Giving::AsSource && !self.head.has(JOB);
            let theirs = u128::from(given) * u128::from(self.with_mates * u64::from(is_shared));
            self.gather_front(given, given - (theirs / u128::from(self.count().max(1))) as u64);
            shares.iter().map(|&share| self.queue.take_front(share)).collect()
        } else {
            let theirs: u64 = recipients.iter().map(|to| to.ranks).sum();
            // Where gifts are limited by their bytes, only the front of the stock is dealt.
            let window = (u128::from(given) * u128::from(own + theirs)).div_ceil(theirs.into());
            let window = window.min(self.count().into()) as u64;
            self.gather_evenly(given, window);
            let mut left = window.min(self.queue.private());
            let mut shares = Vec::from_iter(shares.iter().map(|&share| {
                let share = share.min(left);
                left -= share;
                share
            }));
            shares.insert(0, left);
            let mut hands = self.queue.deal(&shares, policy.piece());
            self.queue.put_back(hands.remove(0));
            hands
        };
        for (hand, recipient) in hands.iter_mut().zip(recipients) {
            self.queue.put_back(recipient.trim(hand));
            hand.iter_mut()
                .filter(|batch| batch.header.has(AT_HOME))
                .for_each(|batch| self.supply.load(batch));
        }
        hands
    }

    /// Brings `count` items into the backlog: up to `own` from this rank's front, then from its mates'.
    fn gather_front(&mut self, count: u64, own: u64) {
        // Each rank's oldest part of a search has more beneath it than all of its others.
        if self.head.has(OF_GUEST) && self.with_mates > 0 {
            self.queue.skim(count);
            if self.queue.private() >= count {
                return;
            }
        }
        let mut due = own;
        let mut wanted = |header: &Header| {
            let count = header.count.min(due);
            due -= count;
            count
        };
        // Large items go from the backlog if they can, which saves copying them.
        if self.published > 0
            && (self.queue.private() < count || (self.head.size as usize) < super::LARGE)
        {
            self.queue.unpublish(&mut wanted);
        }
        self.draw(own);
        due = count.saturating_sub(self.queue.private());
        if due > 0 && self.with_mates > 0 {
            self.queue.collect(|header| {
                let count = header.count.min(due);
                due -= count;
                (End::Front, count)
            });
        }
    }

    /// Brings into the backlog this rank's items up to `window`, and the mates' part of those `given`.
    fn gather_evenly(&mut self, given: u64, window: u64) {
        let all = u128::from(self.count());
        self.draw(window);
        if self.queue.private() >= window {
            return;
        }
        self.queue.unpublish(|header| header.count);
        // The same part of every batch, so that each mate's costly items are shared too.
        let mut owed = all - 1;
        self.queue.collect(|header| {
            owed += u128::from(header.count) * u128::from(given);
            let count = owed / all;
            owed %= all;
            (End::Back, count as u64)
        });
    }

    fn draw(&mut self, until: u64) {
        while self.queue.private() < until
            && let Some(batch) = self.supply.draw()
        {
            self.queue.push(batch);
        }
    }
}
