//! A non-blocking all-reduce of one small vote: in shared memory within a pool, and by letters up
//! and down the tree between pools. Every rank casts the same sequence of rounds.

use std::cell::Cell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

use super::link::{Link, Tag};
use super::memory::{LINE, Memory, Region};
use super::team::Team;
use super::wait::Patience;
use crate::error::Result;

const WORDS: usize = size_of::<Vote>() / 8;

#[derive(Clone, Copy, Debug, Default, Pod, Zeroable, Serialize, Deserialize)]
#[repr(C)]
pub struct Vote {
    /// Should be the same on every rank.
    pub digest: u64,
    /// Non-zero if it was not.
    pub differs: u64,
    /// Combined by bitwise or.
    pub flags: u64,
    /// Combined by wrapping addition.
    pub sums: [u64; 4],
}

impl Vote {
    fn merge(self, other: Vote) -> Vote {
        Vote {
            digest: self.digest.max(other.digest),
            differs: self.differs | other.differs | u64::from(self.digest != other.digest),
            flags: self.flags | other.flags,
            sums: std::array::from_fn(|n| self.sums[n].wrapping_add(other.sums[n])),
        }
    }
}

/// Line 0 holds the outcome of a round. Each seat has two more, for odd and even rounds, since it
/// can be one round ahead of a reader. A line is a round number, stored last, and a vote.
pub struct Ballot {
    lines: Region,
    round: Cell<u64>,
    count: Cell<Count>,
}

#[derive(Clone, Copy, Default)]
struct Count {
    total: Option<Vote>,
    seats: usize,
    children: usize,
    sent_up: bool,
    outcome: Option<Vote>,
}

impl Count {
    fn add(&mut self, vote: Vote) {
        self.total = Some(self.total.map_or(vote, |total| total.merge(vote)));
    }
}

impl Ballot {
    pub fn room(seats: usize) -> usize {
        (1 + 2 * seats) * LINE
    }

    pub fn new(lines: Region) -> Ballot {
        Ballot { lines, round: Cell::new(0), count: Cell::default() }
    }

    fn line_of(&self, seat: usize) -> usize {
        (1 + 2 * seat + self.round.get() as usize % 2) * LINE
    }

    fn write(&self, line: usize, vote: Vote) {
        for (n, word) in bytemuck::cast::<_, [u64; WORDS]>(vote).into_iter().enumerate() {
            self.lines.store(line + 8 + n * 8, word, Relaxed);
        }
        self.lines.store(line, self.round.get(), Release);
    }

    fn read(&self, line: usize) -> Option<Vote> {
        (self.lines.load(line, Acquire) == self.round.get()).then(|| {
            let words: [u64; WORDS] =
                std::array::from_fn(|n| self.lines.load(line + 8 + n * 8, Relaxed));
            bytemuck::cast(words)
        })
    }
}

impl Team {
    /// How many votes this rank has cast. Letters carry it, so that old ones are recognised.
    pub fn round(&self) -> u64 {
        self.ballot.round.get()
    }

    pub(super) fn rounds_tallied(&self) -> u64 {
        self.round() - u64::from(self.ballot.count.get().outcome.is_none())
    }

    /// Starts a round. The last one must have been tallied.
    pub fn cast(&self, vote: Vote) {
        self.ballot.round.set(self.round() + 1);
        self.ballot.count.take();
        self.ballot.write(self.ballot.line_of(self.place.seat), vote);
        // A rank that never has to wait must still empty its box now and then.
        if self.round().is_multiple_of(256) {
            self.read_notices();
        }
    }

    /// All ranks' votes combined, once they are in.
    pub fn tally(&self) -> Option<Vote> {
        let mut count = self.ballot.count.get();
        if count.outcome.is_none() {
            count.outcome = self.continue_count(&mut count);
            self.ballot.count.set(count);
        }
        count.outcome
    }

    fn continue_count(&self, count: &mut Count) -> Option<Vote> {
        let (ballot, place) = (&self.ballot, &self.place);
        if place.pools > 1 && !place.is_leader() {
            return ballot.read(0);
        }
        while count.seats < place.seats {
            count.add(ballot.read(ballot.line_of(count.seats))?);
            count.seats += 1;
        }
        if place.pools == 1 {
            return count.total;
        }
        while count.children < place.children.len() {
            count.add(self.receive(Tag::Vote)?.message);
            count.children += 1;
        }
        let mut outcome = count.total?;
        if let Some(parent) = place.parent {
            if !std::mem::replace(&mut count.sent_up, true) {
                self.send(parent, Tag::Vote, &outcome, &[]);
            }
            outcome = self.receive(Tag::Vote)?.message;
        }
        place.children.iter().for_each(|&child| self.send(child, Tag::Vote, &outcome, &[]));
        ballot.write(0, outcome);
        // A send may need this rank inside MPI, and its next call there may be far off.
        let mut patience = Patience::default();
        while self.is_sending(Tag::Vote) && self.pause(&mut patience).is_ok() {}
        Some(outcome)
    }

    /// One whole round. `meanwhile` says whether it found something to do.
    pub fn agree(&self, vote: Vote, mut meanwhile: impl FnMut(&Patience) -> bool) -> Result<Vote> {
        self.cast(vote);
        let mut patience = Patience::default();
        loop {
            if let Some(outcome) = self.tally() {
                return Ok(outcome);
            }
            match meanwhile(&patience) {
                true => patience.reset(),
                false => match self.pause(&mut patience) {
                    Err(error) if !self.round_outlasts_departure() => return Err(error),
                    _ => {}
                },
            }
        }
    }
}
