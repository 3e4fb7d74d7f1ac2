//! Tasks that must run on one rank.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::batch::Batch;
use super::letters::{Scene, ToWorker};
use crate::compose::{Id, Order};
use crate::transport::Link;

/// How many a rank is sent ahead. The rest wait here, where better ones can pass them.
const AHEAD: usize = 4;

/// Rank, precedence, and order within an insertion.
type Key = (usize, (Reverse<i64>, Id), Order);

#[derive(Default)]
pub struct Pinned {
    waiting: BTreeMap<Key, Batch>,
    keys: HashMap<u64, Key>,
    /// The tickets that each rank has been sent.
    out: HashMap<usize, Vec<u64>>,
    /// The ranks that may be able to take more.
    changed: BTreeSet<usize>,
}

impl Pinned {
    pub fn push(&mut self, rank: usize, order: Order, batch: Batch) {
        let key = (rank, batch.header.precedence(), order);
        self.keys.insert(batch.header.first, key);
        self.waiting.insert(key, batch);
        self.changed.insert(rank);
    }

    /// Takes out a task, if it has not been sent.
    pub fn remove(&mut self, ticket: u64) -> bool {
        self.keys.remove(&ticket).and_then(|key| self.waiting.remove(&key)).is_some()
    }

    pub fn is_busy(&self, rank: usize) -> bool {
        self.out.get(&rank).is_some_and(|tickets| !tickets.is_empty())
    }

    pub fn ended(&mut self, rank: usize, ticket: u64) {
        if let Some(tickets) = self.out.get_mut(&rank) {
            tickets.retain(|&other| other != ticket);
            self.changed.insert(rank);
        }
    }

    /// Sends what ranks can take. The manager takes one at a time, and only when it `can_run` it.
    pub fn send<L: Link>(&mut self, scene: &Scene<L>, can_run: bool) {
        let manager = scene.place.manager;
        self.changed.retain(|&rank| {
            if rank == manager && !can_run {
                return true;
            }
            let out = self.out.entry(rank).or_default();
            while out.len() < if rank == manager { 1 } else { AHEAD } {
                let next = self
                    .waiting
                    .range((rank, (Reverse(i64::MAX), Id::MIN), Order::default())..)
                    .next();
                let Some((&key, _)) = next.filter(|(key, _)| key.0 == rank) else { break };
                let Batch { header, parts } = self.waiting.remove(&key).expect("just seen");
                self.keys.remove(&header.first);
                out.push(header.first);
                scene.tell(rank, &ToWorker::Pinned(header), &parts);
            }
            false
        });
    }
}
