//! Whether time is up, by the deadline or by `dole_stop`. Each host reads its own clock, and no two
//! agree exactly, so the first rank to find out tells the others.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::options::Options;
use crate::team::{Notice, Team};

pub struct Deadline {
    /// Set by `dole_stop`, which may be called in a signal handler.
    is_asked: Arc<AtomicBool>,
    /// Counts the deadlines that have been set, so that news of an earlier one is ignored.
    number: u64,
    has_stopped_work: Cell<bool>,
}

impl Deadline {
    pub fn new(is_asked: Arc<AtomicBool>) -> Deadline {
        Deadline { is_asked, number: 1, has_stopped_work: Cell::new(false) }
    }

    pub fn flag(&self) -> Arc<AtomicBool> {
        self.is_asked.clone()
    }

    #[inline]
    pub fn is_asked_to_stop(&self) -> bool {
        self.is_asked.load(Relaxed)
    }

    #[inline]
    pub fn has_passed(&self, team: &Team, options: &Options, now: impl FnOnce() -> u64) -> bool {
        if team.heard(Notice::Late) >= self.number {
            return true;
        }
        let has_passed =
            self.is_asked_to_stop() || options.deadline.is_some_and(|time| now() >= time);
        if has_passed {
            self.announce(team);
        }
        has_passed
    }

    /// Some rank has seen it pass.
    #[cold]
    pub fn announce(&self, team: &Team) {
        team.announce(Notice::Late, self.number);
    }

    /// How a message about it begins.
    pub fn cause(&self, options: &Options) -> &'static str {
        match options.deadline {
            None => "dole_stop or a signal acted as a deadline",
            Some(_) if self.is_asked_to_stop() => {
                "dole_stop or a signal brought the deadline forward"
            }
            Some(_) => "the deadline passed",
        }
    }

    /// For every rank, when a collective call fails because of it.
    pub fn note_stopped_work(&self, team: &Team) {
        self.has_stopped_work.set(true);
        self.announce(team);
    }

    /// Whether it has stopped work, and has not been put off since.
    pub fn has_stopped_work(&self) -> bool {
        self.has_stopped_work.get()
    }

    /// For every rank at once.
    pub fn renew(&mut self) {
        self.is_asked.store(false, Relaxed);
        self.has_stopped_work.set(false);
        self.number += 1;
    }
}
