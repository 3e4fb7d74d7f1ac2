//! What is known of one insertion, from when it is made until it ends.

use std::cell::OnceCell;
use std::rc::Rc;

use bytes::Bytes;
use smallvec::SmallVec;
use xxhash_rust::xxh3::{xxh3_64_with_seed, xxh3_128};

use crate::compose::{AFTER, Effects, Ended, INPUT, Id, Kind, Outcome, RawRule};
use crate::error::Result;
use crate::journal::{Identity, Journal, Location, RecordedEnding, Rerun, Series};
use crate::resume::hash;
use crate::resume::sample::Digest;

/// What the tasks that take an insertion as `INPUT` need of it.
pub struct Provenance {
    /// Its identity under version 1, which knew no scopes.
    pub unscoped: Identity,
    /// Set when it succeeds.
    pub value: OnceCell<Bytes>,
}

/// Which insertion this is: what it was given, and how many like it came before in its scope.
#[derive(Clone, Copy)]
pub struct Description {
    pub scope: u128,
    pub hash: u128,
    pub repeat: u64,
}

impl Description {
    pub fn identity(self) -> Identity {
        Identity(hash("task", &[self.scope, self.hash, self.repeat.into()]))
    }
}

/// The bytes that say what an insertion was given.
pub fn describe(fingerprint: u128, input: &[u8], inputs: &[Rc<Provenance>]) -> SmallVec<[u8; 128]> {
    let sources = inputs.iter().map(|source| source.unscoped.0);
    [fingerprint, xxh3_128(input)].into_iter().chain(sources).flat_map(u128::to_le_bytes).collect()
}

/// Stands for the values of an insertion's `INPUT`s, from the hash of each.
pub fn basis(values: impl IntoIterator<Item = u128>) -> u64 {
    values.into_iter().fold(0, |basis, value| xxh3_64_with_seed(&value.to_le_bytes(), basis))
}

/// A record that may be this insertion's.
#[derive(Clone, Copy)]
pub struct Prior {
    pub family: Series,
    /// Version 1 did not record it.
    basis: Option<u64>,
    pub rerun: Rerun,
    pub turn: u64,
    pub inserted: u64,
    pub dropped: bool,
    location: Location,
}

impl Prior {
    pub fn new(
        recorded: &RecordedEnding,
        family: Series,
        has_basis: bool,
        effects: Effects,
    ) -> Self {
        let RecordedEnding { ending, location } = *recorded;
        let has_no_result = location.size == 0 && !ending.dropped;
        Prior {
            family,
            basis: has_basis.then_some(ending.basis),
            rerun: if has_no_result || effects.is_exclusive { Rerun::Never } else { ending.rerun },
            turn: ending.turn,
            inserted: ending.inserted,
            dropped: ending.dropped,
            location,
        }
    }

    pub fn rests_on(&self, basis: u64) -> bool {
        self.basis.is_none_or(|own| own == basis)
    }

    pub fn size(&self) -> u64 {
        self.location.size
    }

    pub fn outcome(&self, journal: &mut Journal) -> Result<Outcome> {
        if self.dropped {
            return Ok(Outcome::Dropped);
        }
        let mut bytes = Vec::new();
        journal.read(&self.location, &mut bytes)?;
        Ok(Outcome::Value(bytes.into()))
    }
}

/// `None` for what is never recorded.
pub fn digest(outcome: &Outcome) -> Option<Digest> {
    match outcome {
        Outcome::Value(value) => Some(Digest::of(value)),
        Outcome::Dropped => Some(Digest::DROPPED),
        Outcome::Failed(_) | Outcome::Cancelled => None,
    }
}

/// A run of a recorded insertion, to compare with its records.
#[derive(Clone, Copy)]
pub struct Check {
    pub basis: u64,
    /// It ran ahead of its predecessors, on their recorded values, so its own is only evidence.
    pub is_ahead: bool,
}

/// An insertion that the engine has not been given.
pub struct Held {
    pub input: Bytes,
    pub rules: Box<[RawRule]>,
    /// Newest first.
    pub records: SmallVec<[Prior; 1]>,
    /// How many of its rules name an insertion that it must wait for.
    pub waits: usize,
    /// Its check while that runs, and then how it ended, if that can stand for a real run.
    pub check: Option<Check>,
    pub checked: Option<Box<Ended>>,
}

impl Held {
    pub fn predecessors(&self) -> impl Iterator<Item = Id> {
        self.rules.iter().filter(|rule| matches!(rule.type_, AFTER | INPUT)).map(|rule| rule.value)
    }

    pub fn turn(&self) -> Option<u64> {
        self.records.first().map(|record| record.turn)
    }
}

pub struct Insertion {
    pub kind: Kind,
    /// Which of the session's groups it is in.
    pub group: usize,
    pub description: Description,
    pub own: Rc<Provenance>,
    pub inputs: Box<[Rc<Provenance>]>,
    pub effects: Effects,
    pub is_cancelled: bool,
    pub held: Option<Box<Held>>,
}

impl Insertion {
    /// Once its `INPUT`s have succeeded.
    pub fn basis(&self) -> u64 {
        basis(
            self.inputs.iter().filter_map(|source| source.value.get()).map(|value| xxh3_128(value)),
        )
    }
}
