//! Which held insertions wait for which, so that their rules hold although the engine has not
//! seen them.

use std::collections::{BTreeSet, HashMap};

use crate::compose::Id;

/// What an insertion may wait for of another.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Event {
    /// It has gone to the engine, or has ended without.
    Release,
    End,
}

#[derive(Default)]
pub struct Waits {
    waiters: HashMap<(Id, Event), Vec<Id>>,
    /// Held insertions with `IN_ORDER` in them. They reach the engine in order, for their turns.
    in_order: BTreeSet<Id>,
}

impl Waits {
    pub fn add(&mut self, waiter: Id, other: Id, event: Event) {
        self.waiters.entry((other, event)).or_default().push(waiter);
    }

    /// Says whether it must wait for an earlier one.
    pub fn queue_for_turn(&mut self, id: Id) -> bool {
        self.in_order.insert(id);
        self.in_order.len() > 1
    }

    /// Those that have one thing less to wait for, each once for each such thing.
    pub fn happened(&mut self, id: Id, event: Event) -> Vec<Id> {
        if self.waiters.is_empty() && self.in_order.is_empty() {
            return Vec::new();
        }
        let mut woken = self.waiters.remove(&(id, event)).unwrap_or_default();
        let was_first = self.in_order.first() == Some(&id);
        if self.in_order.remove(&id) && was_first {
            woken.extend(self.in_order.first());
        }
        woken
    }
}
