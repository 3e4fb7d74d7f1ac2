//! The letters of the protocol by which work moves, and the large values that travel with work.

use std::collections::HashMap;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::Work;
use super::batch::{Batch, JOB};
use super::values::{Name, Packed, Readership, Values};
use crate::team::{Team, Topic};
use crate::transport::Letter;

/// A host's request for work.
#[derive(Clone, Serialize, Deserialize)]
pub struct Wish {
    /// Numbers the asker's spells of hunger.
    pub spell: u64,
    /// Its idle ranks, and how many jobs they would take.
    pub idle: u64,
    pub appetite: u64,
    /// The large values that the asker has.
    pub values: Vec<Name>,
}

/// Where an item has failed.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct LastTry {
    pub failed_on: usize,
    /// How many runs of successes that rank had had.
    pub era: u64,
    /// How often the attempt has been passed on.
    pub hops: u8,
}

/// Why work is sent.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Purpose {
    /// For the receiver's host, or for all hosts below it too.
    Gift {
        for_subtree: bool,
        /// If it was not asked for. Its receiver may be in a callback, so two seats get a copy.
        push: Option<u64>,
    },
    /// It must run on the receiver.
    Pinned,
    LastTry(LastTry),
}

impl Purpose {
    /// For the receiver's host alone.
    pub const GIFT: Purpose = Purpose::Gift { for_subtree: false, push: None };
}

/// What another rank has said.
pub enum Tidings {
    /// It is `crossed` if a gift to the asker is still on its way.
    Wish {
        wish: Wish,
        is_crossed: bool,
    },
    Sated,
    Work(Purpose, Vec<Batch>),
    Verdict(LastTry, bool),
    /// Nothing to act on.
    Nothing,
}

#[derive(Serialize, Deserialize)]
enum Memo {
    Wish { epoch: u64, gifts_seen: u64, wish: Wish },
    Sated { epoch: u64 },
    Work { epoch: u64, purpose: Purpose, batches: Vec<Packed> },
    Verdict(LastTry, bool),
    Value(Name),
    Forget(Name),
}

pub struct Courier {
    work: Work,
    epoch: u64,
    /// For each rank: the gifts sent to it, and had from it.
    gifts: HashMap<usize, (u64, u64)>,
    values: Values,
}

impl Courier {
    pub fn new(work: Work) -> Courier {
        Courier { work, epoch: 0, gifts: HashMap::new(), values: Values::default() }
    }

    #[inline]
    pub fn epoch(&self) -> u64 {
        self.epoch
    }

    /// Says whether it is a new one.
    #[inline]
    pub fn set_epoch(&mut self, epoch: u64) -> bool {
        std::mem::replace(&mut self.epoch, epoch) != epoch
    }

    #[inline]
    pub fn values(&mut self) -> &mut Values {
        &mut self.values
    }

    #[inline]
    fn topic(&self) -> Topic {
        if self.work == Work::Loops { Topic::LoopWork } else { Topic::TaskWork }
    }

    fn gifts(&self, rank: usize) -> (u64, u64) {
        self.gifts.get(&rank).copied().unwrap_or_default()
    }

    fn send(&self, team: &Team, to: usize, note: &Memo, body: &[Bytes]) {
        team.mail().send(to, self.topic(), note, body);
    }

    pub fn send_wish(&self, team: &Team, to: usize, wish: Wish) {
        let (epoch, gifts_seen) = (self.epoch, self.gifts(to).1);
        self.send(team, to, &Memo::Wish { epoch, gifts_seen, wish }, &[]);
    }

    pub fn withdraw_wish(&self, team: &Team, to: usize) {
        self.send(team, to, &Memo::Sated { epoch: self.epoch }, &[]);
    }

    pub fn send_verdict(&self, team: &Team, attempt: LastTry, succeeded: bool) {
        self.send(team, attempt.failed_on, &Memo::Verdict(attempt, succeeded), &[]);
    }

    pub fn send_work(
        &mut self,
        team: &Team,
        to: usize,
        purpose: Purpose,
        batches: Vec<Batch>,
        readership: Readership,
    ) {
        if let Purpose::Gift { .. } = purpose {
            self.gifts.entry(to).or_default().0 += 1;
        }
        let is_own_job = |batch: &&Batch| {
            batch.header.has(JOB) && batch.header.owner as usize == team.place().rank
        };
        batches.iter().filter(is_own_job).for_each(|job| self.values.lend(job));
        let (batches, body) = self.values.pack(&batches, to, readership);
        self.send(team, to, &Memo::Work { epoch: self.epoch, purpose, batches }, &body);
    }

    /// The sender and the sense of the next letter that has been fetched.
    #[inline]
    pub fn next(&mut self, team: &Team) -> Option<(usize, Tidings)> {
        let letter = team.mail().next(self.topic())?;
        Some((letter.from, self.open(team, letter)))
    }

    fn open(&mut self, team: &Team, Letter { from, message, body }: Letter<Memo>) -> Tidings {
        match message {
            Memo::Wish { epoch, gifts_seen, wish } if epoch == self.epoch => {
                return Tidings::Wish { wish, is_crossed: self.gifts(from).0 > gifts_seen };
            }
            Memo::Sated { epoch } if epoch == self.epoch => return Tidings::Sated,
            Memo::Wish { .. } | Memo::Sated { .. } => {}
            Memo::Work { epoch, purpose, batches } => {
                let (batches, shared) = self.values.unpack(batches, body);
                shared.into_iter().for_each(|name| self.share_value(team, name));
                if let Purpose::Gift { .. } = purpose {
                    self.gifts.entry(from).or_default().1 += 1;
                }
                // Only a loop that was stopped leaves work on its way.
                if epoch == self.epoch || self.work == Work::Tasks {
                    return Tidings::Work(purpose, batches);
                }
            }
            Memo::Verdict(attempt, succeeded) => return Tidings::Verdict(attempt, succeeded),
            Memo::Value(name) => _ = body.map(|bytes| self.values.keep(name, bytes)),
            Memo::Forget(name) => self.forget(team, name),
        }
        Tidings::Nothing
    }

    fn share_value(&mut self, team: &Team, name: Name) {
        let place = team.place();
        for mate in team.roster().members(place.host).filter(|&rank| rank != place.rank) {
            if let Some(bytes) = self.values.give(name, mate) {
                self.send(team, mate, &Memo::Value(name), &[bytes]);
            }
        }
    }

    fn forget(&mut self, team: &Team, name: Name) {
        for rank in self.values.forget(name) {
            self.send(team, rank, &Memo::Forget(name), &[]);
        }
    }

    /// For an owner: frees the large values that no job needs, on every rank.
    #[inline]
    pub fn free_values(&mut self, team: &Team) {
        while let Some(name) = self.values.next_unwanted() {
            self.forget(team, name);
        }
    }
}
