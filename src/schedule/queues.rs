//! Queues of tasks whose claims begin alike. They form a tree: a queue stands for the claims on the
//! path to it, and lasts while a task waits in it or below it.

use std::collections::BTreeMap;

use slotmap::SlotMap;

use super::{Claim, Seniority, TaskKey};

slotmap::new_key_type! {
    pub struct QueueKey;
}

struct WaitQueue {
    parent: Option<QueueKey>,
    claim: Claim,
    /// The place of `claim` among the claims of its tasks.
    position: usize,
    children: usize,
    tasks: BTreeMap<Seniority, TaskKey>,
}

#[derive(Default)]
pub struct Queues {
    all: SlotMap<QueueKey, WaitQueue>,
    below: BTreeMap<(Option<QueueKey>, Claim), QueueKey>,
}

impl Queues {
    pub fn find(&self, parent: Option<QueueKey>, claim: Claim) -> Option<QueueKey> {
        self.below.get(&(parent, claim)).copied()
    }

    /// A task must then join this queue, or one below it.
    pub fn find_or_add(&mut self, parent: Option<QueueKey>, claim: Claim) -> QueueKey {
        *self.below.entry((parent, claim)).or_insert_with(|| {
            let position = parent.map_or(0, |parent| {
                self.all[parent].children += 1;
                self.all[parent].position + 1
            });
            self.all.insert(WaitQueue {
                parent,
                claim,
                position,
                children: 0,
                tasks: BTreeMap::new(),
            })
        })
    }

    pub fn position(&self, queue: QueueKey) -> usize {
        self.all[queue].position
    }

    /// Says whether the task is the oldest there.
    pub fn join(&mut self, queue: QueueKey, arrival: Seniority, task: TaskKey) -> bool {
        let tasks = &mut self.all[queue].tasks;
        tasks.insert(arrival, task);
        tasks.keys().next() == Some(&arrival)
    }

    /// If the task was there, returns the oldest that remains.
    pub fn leave(&mut self, queue: QueueKey, arrival: Seniority) -> Option<TaskKey> {
        let tasks = &mut self.all[queue].tasks;
        tasks.remove(&arrival)?;
        tasks.values().next().copied()
    }

    /// Forgets this queue and those above it, as far as they are unused.
    pub fn prune(&mut self, mut next: Option<QueueKey>) {
        while let Some(key) = next
            && self.all[key].children == 0
            && self.all[key].tasks.is_empty()
        {
            let WaitQueue { parent, claim, .. } = self.all.remove(key).expect("just seen");
            self.below.remove(&(parent, claim));
            if let Some(parent) = parent {
                self.all[parent].children -= 1;
            }
            next = parent;
        }
    }

    #[cfg(test)]
    pub fn is_empty(&self) -> bool {
        self.all.is_empty() && self.below.is_empty()
    }
}
