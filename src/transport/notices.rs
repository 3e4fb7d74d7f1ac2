//! Keeps ranks from waiting for one that will not come.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;

use serde::{Deserialize, Serialize};

use super::clock::MICROSECOND;
use super::link::{Link, Tag};
use super::memory::{Memory, Region};
use super::team::Team;
use super::wait::Patience;
use crate::error::{Result, Status};

/// Zero, or a rank that has left for good: one more than its number, and above that the low half
/// of the last round that it saw the end of.
const DEPARTED: usize = 0;
/// The last round for which a rank of this pool has told the manager that it is waiting.
const TOLD: usize = 8;
/// Waits shorter than this are over before a call into MPI would be.
const BRIEF: u64 = 5 * MICROSECOND;

#[derive(Serialize, Deserialize)]
enum Notice {
    Departed(u64),
    Waiting { round: u64 },
}

pub struct Notices {
    words: Region,
    passed_on: Cell<bool>,
    /// The tick in which a busy rank last read its notices.
    read_in: Cell<u64>,
    /// On the manager: a round, and a rank that waits in it.
    waiting: Cell<(u64, usize)>,
}

impl Notices {
    pub fn new(words: Region) -> Notices {
        Notices {
            words,
            passed_on: Cell::new(false),
            read_in: Cell::new(0),
            waiting: Cell::new((0, 0)),
        }
    }
}

impl Team {
    /// Every wait goes through here. It keeps MPI progressing, and fails once the team is broken.
    pub fn pause(&self, patience: &mut Patience) -> Result<()> {
        self.idle.set(self.idle.get() + patience.pause());
        if patience.waited() > BRIEF {
            self.read_notices();
        }
        self.check_whole()
    }

    /// Waits until `poll` gives something.
    pub fn wait_for<T>(&self, mut poll: impl FnMut() -> Option<T>) -> Result<T> {
        let mut patience = Patience::default();
        loop {
            match poll() {
                Some(value) => return Ok(value),
                None => self.pause(&mut patience)?,
            }
        }
    }

    /// For a rank that may never have to wait: fails as a pause would, within a few milliseconds.
    pub fn check_while_busy(&self) -> Result<()> {
        if self.place.pools > 1 && self.notices.read_in.replace(self.tick()) != self.tick() {
            self.read_notices();
        }
        self.check_whole()
    }

    /// Fails if a rank has left, or MPI has failed.
    pub fn check_whole(&self) -> Result<()> {
        let fault = self.broken.get().or_else(|| self.rma.as_ref()?.fault.get());
        if let Some(error) = fault {
            self.announce_departure();
            return Err(error.clone());
        }
        let departed @ 1.. = self.notices.words.load(DEPARTED, Relaxed) else { return Ok(()) };
        self.pass_on(departed, false);
        let rank = departed as u32 - 1;
        Err(Status::State.because(format!(
            "rank {rank} has abandoned this distributor, after an exception or an error of its \
             own; destroy it on the other ranks"
        )))
    }

    /// Tells the others that this rank will take part no more.
    pub fn announce_departure(&self) {
        let departed = self.notices.words.word(DEPARTED);
        let own = self.rounds_tallied() << 32 | (self.place.rank as u64 + 1);
        let first = departed.compare_exchange(0, own, Relaxed, Relaxed);
        self.pass_on(first.err().unwrap_or(own), first.is_ok());
    }

    /// Whether a rank left only after it had played its part in the current round.
    pub(super) fn round_outlasts_departure(&self) -> bool {
        self.broken.get().is_none()
            && self.notices.words.load(DEPARTED, Relaxed) >> 32 == u64::from(self.round() as u32)
    }

    /// The news goes from the rank to the manager, and from there to every pool.
    fn pass_on(&self, departed: u64, is_own: bool) {
        if self.notices.passed_on.replace(true) {
            return;
        }
        let tell = |rank| self.send(rank, Tag::Notice, &Notice::Departed(departed), &[]);
        self.roster.other_leaders().for_each(tell);
        if self.place.pool != 0 && is_own {
            tell(self.place.manager);
        }
    }

    /// Tells the manager, once for the pool, that this rank waits in a round and runs no tasks.
    pub fn announce_waiting(&self) {
        let round = self.round();
        if !self.place.is_manager()
            && self.notices.words.word(TOLD).fetch_max(round, Relaxed) < round
        {
            self.send(self.place.manager, Tag::Notice, &Notice::Waiting { round }, &[]);
        }
    }

    /// On the manager: a rank that has announced that it waits in the next round.
    pub fn waiting_elsewhere(&self) -> Option<usize> {
        let (round, rank) = self.notices.waiting.get();
        (round == self.round() + 1).then_some(rank)
    }

    pub fn read_notices(&self) {
        while let Some(letter) = self.receive(Tag::Notice) {
            match letter.message {
                Notice::Departed(news) => {
                    let departed = self.notices.words.word(DEPARTED);
                    _ = departed.compare_exchange(0, news, Relaxed, Relaxed);
                }
                Notice::Waiting { round } => {
                    self.notices.waiting.set(self.notices.waiting.get().max((round, letter.from)));
                }
            }
        }
        self.note(self.post.borrow_mut().unfinished(|_, _| true));
    }
}
