//! Tasks that must run on one rank.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::balance::{Balancer, Batch};
use crate::compose::{Id, JobOrder};
use crate::team::Team;

/// How many a rank is sent ahead. The rest wait here, where better ones can pass them.
const AHEAD: usize = 4;

/// Rank, precedence, order within an insertion, and ticket: guests of two owners can tie.
type Key = (usize, (Reverse<i64>, Id), JobOrder, u64);

#[derive(Default)]
pub struct Pinned {
    waiting: BTreeMap<Key, Batch>,
    keys: HashMap<u64, Key>,
    /// Where each ticket that is out has gone, and how many each rank has.
    sent_to: HashMap<u64, usize>,
    out: HashMap<usize, usize>,
    /// The ranks that may be able to take more.
    changed: BTreeSet<usize>,
}

impl Pinned {
    pub fn push(&mut self, rank: usize, order: JobOrder, batch: Batch) {
        let key = (rank, batch.header.precedence(), order, batch.header.first);
        self.keys.insert(batch.header.first, key);
        self.waiting.insert(key, batch);
        self.changed.insert(rank);
    }

    /// Takes out a task, if it has not been sent.
    pub fn remove(&mut self, ticket: u64) -> bool {
        self.keys.remove(&ticket).and_then(|key| self.waiting.remove(&key)).is_some()
    }

    pub fn ended(&mut self, ticket: u64) {
        if let Some(rank) =
            (!self.sent_to.is_empty()).then(|| self.sent_to.remove(&ticket)).flatten()
        {
            self.out.entry(rank).and_modify(|out| *out -= 1);
            self.changed.insert(rank);
        }
    }

    /// Sends what ranks can take. The owner takes one at a time, and only when it `can_run` it.
    pub fn send(&mut self, team: &Team, balancer: &mut Balancer, can_run: bool) {
        let own = team.place().rank;
        self.changed.retain(|&rank| {
            if rank == own && !can_run {
                return true;
            }
            let out = self.out.entry(rank).or_default();
            while *out < if rank == own { 1 } else { AHEAD } {
                let next = self
                    .waiting
                    .range((rank, (Reverse(i64::MAX), Id::MIN), JobOrder::default(), 0)..)
                    .next();
                let Some((&key, _)) = next.filter(|(key, _)| key.0 == rank) else { break };
                let job = self.waiting.remove(&key).expect("just seen");
                self.keys.remove(&job.header.first);
                self.sent_to.insert(job.header.first, rank);
                *out += 1;
                balancer.pin(team, rank, job);
            }
            false
        });
    }
}
