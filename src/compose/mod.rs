//! Computations: their definitions, and their unfolding into callbacks and constraints. No MPI and
//! no clock.
//!
//! A running computation is a tree of frames in one arena. Rules become gates, which are tasks of
//! the scheduler; callbacks become jobs. Every walk uses an explicit stack, and a frame with
//! nothing left to do after its last part gives that part its place, so depth costs no stack and
//! tail calls no memory.

mod brood;
mod deadlock;
mod definitions;
mod effects;
mod engine;
mod forest;
mod fork;
mod frame;
mod guests;
mod ids;
mod invocation;
mod links;
mod names;
mod offers;
mod reach;
mod rules;
mod shape;
#[cfg(test)]
pub mod tests;
mod ticket;
mod value;

use std::cmp::Reverse;
use std::ops::Range;
use std::rc::Rc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::error::Status;
pub use definitions::{Definitions, FIRST_SERIALIZER};
pub use effects::Effects;
pub use engine::Engine;
pub use guests::{Heritage, Start};
pub use ids::{IdMap, IdSet};
pub use offers::Pick;
pub use reach::Reach;
pub use rules::{AFTER, INPUT, NOT_WITH, RawRule, named_tasks};
pub use ticket::is_job;

pub type Kind = i32;
pub type Id = i64;

/// What a callback spawned.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Child {
    pub kind: Kind,
    pub input: Bytes,
    pub rules: Vec<RawRule>,
}

impl Child {
    /// Its callback, if it is no more than that: a registered kind with no rules.
    #[inline]
    pub fn plain_callback(&self, definitions: &Definitions) -> Option<u32> {
        definitions.callback(self.kind).filter(|_| self.rules.is_empty())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobFailure {
    /// `Task` if a callback failed; otherwise why the library could not go on.
    pub status: Status,
    pub code: i32,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome<V = Bytes> {
    Value(V),
    Failed(Box<JobFailure>),
    Cancelled,
    Dropped,
}

/// How one job ended, after its retries.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Report {
    Ended(Outcome),
    Spawned {
        result: Option<Bytes>,
        children: Vec<Child>,
    },
    /// A value whose parts a next step may read apart.
    Joined(Vec<Bytes>),
    /// The job is a portion, and is to be unfolded where it came from.
    Declined,
}

/// A whole computation that one rank unfolds for another: a kind, or some copies of a bulk.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Portion {
    pub kind: Kind,
    pub copies: Option<Range<u64>>,
}

/// A job's place among those of its insertion, lowest first. No two that are live have the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct JobOrder {
    /// When the nearest fork around it was made. Later forks go first, which is depth first.
    fork: Reverse<u64>,
    /// Its number among the parts of all forks.
    branch: u64,
}

impl JobOrder {
    /// Before that of any job.
    const FIRST: JobOrder = JobOrder { fork: Reverse(u64::MAX), branch: 0 };
}

/// A callback that may run now, or a portion.
#[derive(Clone, Debug)]
pub struct Job {
    /// Names the job until it completes. Bit 63 is set, so it is never an id.
    pub ticket: u64,
    /// Its place in the order of registration.
    pub callback: u32,
    pub input: Bytes,
    pub inputs: Rc<[Bytes]>,
    pub portion: Option<Portion>,
    pub heritage: Heritage,
    pub order: JobOrder,
    pub holds_serializer: bool,
}

/// The one result of an insertion.
#[derive(Clone, Debug)]
pub struct Ended {
    pub id: Id,
    pub kind: Kind,
    /// Of the callback that failed, or won, or else ended last; -1 if none ran.
    pub rank: i32,
    pub outcome: Outcome,
    /// For a guest that feeds a step: the parts of its value, if it has any.
    pub parts: Option<Rc<[Bytes]>>,
    /// Those of all that it spawned.
    pub spawned: Effects,
}

/// What became of an insertion that is not live in the engine.
#[derive(Clone, Debug)]
pub enum Earlier {
    /// A plain insertion that has not ended.
    Running(Kind),
    /// With its result, unless that has been yielded.
    Succeeded(Option<Bytes>),
    Unsuccessful {
        yielded: bool,
    },
}
