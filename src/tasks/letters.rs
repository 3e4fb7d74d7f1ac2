//! What the manager and the workers say to each other outside the rings.

use serde::{Deserialize, Serialize};

use super::batch::Header;
use crate::compose::Definitions;
use crate::deadline::Deadline;
use crate::options::Options;
use crate::resume::Recovery;
use crate::transport::{Link, Place, Roster, Tag};

/// A pool's request: tasks for its `idle` ranks, and so many more to hold `ahead`.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Ask {
    pub round: u64,
    pub idle: u64,
    pub ahead: u64,
}

/// The ranks of a task of several, member 0 first.
#[derive(Clone, Serialize, Deserialize)]
pub struct Group {
    pub members: Vec<usize>,
    /// The number under which its communicator is kept, if it is.
    pub kept_as: Option<u32>,
}

#[derive(Serialize, Deserialize)]
pub enum ToManager {
    Ask(Ask),
    /// The body is records.
    Records,
    /// The body is the payload of a record too large for a lane.
    Record {
        ticket: u64,
        sort: u32,
    },
    /// Tasks that the pool has not started, and will not.
    GiveBack(Vec<Header>),
    /// Send the payload that is beside the ring, under [`Tag::Payload`].
    Fetch(u64),
    /// The answer to a roll call. The rank then waits for `Go` or `Dismiss`.
    Ready(u64),
}

#[derive(Serialize, Deserialize)]
pub enum ToWorker {
    /// The answer to an `Ask`, with how long the manager has lately been out of reach.
    Grant {
        round: u64,
        absence: u64,
        headers: Vec<Header>,
    },
    Pinned(Header),
    /// Every ticket that is out and has been cancelled, sorted.
    Cancelled(Vec<u64>),
    Stop {
        session: u64,
    },
    RollCall {
        number: u64,
        round: u64,
    },
    Dismiss,
    Go(Header, Group),
}

/// What a rank works with during one call.
pub struct Scene<'a, L> {
    pub link: &'a L,
    pub place: &'a Place,
    pub roster: &'a Roster,
    pub options: &'a Options,
    pub deadline: &'a Deadline,
    pub definitions: &'a Definitions,
    pub journal: Option<&'a std::cell::RefCell<Recovery>>,
    /// The round of votes that the coming `dole_finish` will be.
    pub round: u64,
    /// One more than the number of `dole_finish` calls that have completed.
    pub session: u64,
}

impl<L: Link> Scene<'_, L> {
    pub fn tell_manager(&self, message: ToManager, body: &[bytes::Bytes]) {
        self.link.send(self.place.manager, Tag::ToManager, &message, body);
    }

    pub fn tell(&self, rank: usize, message: &ToWorker, body: &[bytes::Bytes]) {
        self.link.send(rank, Tag::ToWorker, message, body);
    }

    pub fn tell_all(&self, message: &ToWorker) {
        (0..self.place.ranks).for_each(|rank| self.tell(rank, message, &[]));
    }

    #[inline]
    pub fn is_past_deadline(&self) -> bool {
        self.deadline.has_passed(self.options, || self.link.now())
    }
}
