//! Where a host's ranks leave their votes, and read the tally.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

use crate::transport::{LINE, Memory, Region};

const WORDS: usize = size_of::<Vote>() / 8;

/// With its round, it fills one cache line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable, Serialize, Deserialize)]
#[repr(C)]
pub struct Vote {
    /// Should be the same on every rank. If not, the tally has [`Vote::DIFFERS`].
    pub digest: u64,
    /// Combined by bitwise or.
    pub flags: u64,
    /// Combined by wrapping addition.
    pub sums: [u64; 3],
    /// The greatest of each counts.
    pub most: [u64; 2],
}

impl Vote {
    pub const DIFFERS: u64 = 1 << 63;

    pub fn merge(self, other: Vote) -> Vote {
        let differs = if self.digest == other.digest { 0 } else { Vote::DIFFERS };
        Vote {
            digest: self.digest.max(other.digest),
            flags: self.flags | other.flags | differs,
            sums: std::array::from_fn(|n| self.sums[n].wrapping_add(other.sums[n])),
            most: std::array::from_fn(|n| self.most[n].max(other.most[n])),
        }
    }
}

/// Line 0 holds a round's tally. Each seat has two more, for odd and even rounds, since it can be
/// one round ahead of a reader. A line is a round number, stored last, and a vote.
pub struct Ballot<M = Region>(M);

fn line_of(seat: usize, round: u64) -> usize {
    (1 + 2 * seat + round as usize % 2) * LINE
}

impl Ballot {
    pub fn room(seats: usize) -> usize {
        (1 + 2 * seats) * LINE
    }
}

impl<M: Memory> Ballot<M> {
    pub fn new(memory: M) -> Self {
        Ballot(memory)
    }

    pub fn cast(&self, seat: usize, round: u64, vote: Vote) {
        self.write(line_of(seat, round), round, vote);
    }

    pub fn vote_of(&self, seat: usize, round: u64) -> Option<Vote> {
        self.read(line_of(seat, round), round)
    }

    /// For the leader, once every seat has cast in the round.
    pub fn announce(&self, round: u64, tally: Vote) {
        self.write(0, round, tally);
    }

    pub fn tally(&self, round: u64) -> Option<Vote> {
        self.read(0, round)
    }

    fn write(&self, line: usize, round: u64, vote: Vote) {
        for (n, word) in bytemuck::cast::<_, [u64; WORDS]>(vote).into_iter().enumerate() {
            self.0.store(line + 8 + n * 8, word, Relaxed);
        }
        self.0.store(line, round, Release);
    }

    fn read(&self, line: usize, round: u64) -> Option<Vote> {
        (self.0.load(line, Acquire) == round).then(|| {
            let words: [u64; WORDS] =
                std::array::from_fn(|n| self.0.load(line + 8 + n * 8, Relaxed));
            bytemuck::cast(words)
        })
    }
}
