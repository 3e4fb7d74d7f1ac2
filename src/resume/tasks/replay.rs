//! The order in which results are yielded: restored ones as the program first saw them, and new
//! ones after those.
//!
//! A program that picks its next tasks from results must also see no more of them at a time than
//! it did before. So a restored result waits until the program has made as many insertions as it
//! had when that result first came, or until it would otherwise wait in vain.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use crate::compose::{Ended, Id, Outcome};

#[derive(Default)]
pub struct Replay {
    /// Recorded insertions that may yet be restored, by turn.
    expected: BTreeSet<(u64, Id)>,
    /// With how many insertions each waits for.
    restored: BTreeMap<(u64, Id), (u64, Ended)>,
    /// Those of their results.
    bytes: usize,
    new: VecDeque<Ended>,
    /// From a recorded insertion until the program wants more than the journal has.
    is_replaying: bool,
    inserted: u64,
}

fn size(ended: &Ended) -> usize {
    if let Outcome::Value(value) = &ended.outcome { value.len() } else { 0 }
}

impl Replay {
    /// Counts an insertion, which has a record with this `turn` or none.
    pub fn insert(&mut self, id: Id, turn: Option<u64>) {
        self.inserted += 1;
        self.expected.extend(turn.map(|turn| (turn, id)));
        self.is_replaying |= turn.is_some();
    }

    pub fn stop_expecting(&mut self, id: Id, turn: Option<u64>) {
        turn.map(|turn| self.expected.remove(&(turn, id)));
    }

    /// How many insertions a result that ends now should wait for in later jobs. During a replay
    /// it waits until it is wanted, and so it must then.
    pub fn awaited_now(&self) -> u64 {
        if self.is_replaying { u64::MAX } else { self.inserted }
    }

    pub fn add_restored(&mut self, turn: u64, awaited: u64, ended: Ended) {
        self.bytes += size(&ended);
        self.restored.insert((turn, ended.id), (awaited, ended));
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Returns it if it need not wait.
    pub fn add_new(&mut self, ended: Ended) -> Option<Ended> {
        if !self.is_replaying && self.new.is_empty() {
            return Some(ended);
        }
        self.new.push_back(ended);
        None
    }

    pub fn next(&mut self, is_wanted: bool) -> Option<Ended> {
        match self.restored.first_entry() {
            Some(first) => {
                let is_next = self.expected.first().is_none_or(|expected| first.key() < expected);
                let is_due = is_wanted || first.get().0 <= self.inserted;
                (is_next && is_due)
                    .then(|| first.remove().1)
                    .inspect(|ended| self.bytes -= size(ended))
            }
            None => {
                self.is_replaying &= !(is_wanted && self.expected.is_empty());
                (!self.is_replaying).then(|| self.new.pop_front())?
            }
        }
    }
}
