//! What a rank can do toward other ranks, whether through MPI or in a simulation.

use std::rc::Rc;

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::clock::Clock;
use super::comm::RawComm;
use super::memory::Region;
use super::roster::Roster;
use crate::error::{Error, Result};

/// A channel. Letters from one rank under one tag arrive in the order they were sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tag {
    /// Read at every look. The others are read when there is room, and hold their senders back.
    Mail,
    TaskReturns,
    ItemReturns,
    LoopResults,
    Pulses,
}

impl Tag {
    pub const ALL: [Tag; 5] =
        [Tag::Mail, Tag::TaskReturns, Tag::ItemReturns, Tag::LoopResults, Tag::Pulses];
}

pub struct Letter<T = Vec<u8>> {
    pub from: usize,
    pub message: T,
    /// Aligned to 16, or an error if there was no memory for it.
    pub body: Result<Bytes>,
}

/// Sends that have not finished.
#[derive(Clone, Copy, Default)]
pub struct Unsent {
    pub letters: usize,
    pub bytes: usize,
    /// When the oldest began of those that move only while their sender is in MPI. A short letter
    /// that has begun to arrive counts too, or its reader would see it a whole callback late.
    pub needy_since: Option<u64>,
}

/// The ranks of a task that has several.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Group {
    pub members: Vec<usize>,
    /// The number under which each member keeps the communicator, if they do.
    pub kept_as: Option<u32>,
}

/// Only the collective calls block. A failure shows in [`Link::fault`].
pub trait Link: Clock {
    /// Sends `message`, and the concatenation of `body`.
    fn send(&self, to: usize, tag: Tag, message: &[u8], body: &[Bytes]);
    /// The next letter under `tag`, from one rank or from any.
    fn receive(&self, tag: Tag, from: Option<usize>) -> Option<Letter>;
    /// Frees what has been sent, and counts the rest that `matters` picks by rank and tag.
    fn unsent(&self, matters: &dyn Fn(usize, Tag) -> bool) -> Unsent;
    fn fault(&self) -> Option<&Error>;
    /// On the RMA link.
    fn window(&self) -> Option<&dyn Window>;
    /// Collective over the group: succeeds if every member is `able`. [`Link::part`] must follow.
    fn join(&self, group: &Group, able: Result<()>) -> Result<Option<RawComm>>;
    /// Collective over the group that was joined.
    fn part(&self);
    /// Collective, once no letter is under way.
    fn free(self: Box<Self>) -> Result<()>;
}

/// All that a rank is given when ranks are connected.
pub struct Connection {
    pub link: Box<dyn Link>,
    /// The link's name, and why it was chosen.
    pub description: String,
    pub rank: usize,
    pub roster: Rc<Roster>,
    /// The host's memory, which must not be used once the link is freed.
    pub region: Region,
}

/// How many counters each leader's window has. They start at zero.
pub const WINDOW_WORDS: usize = 256;
/// How many plain bytes it has besides.
pub const WINDOW_BYTES: usize = 1 << 20;

/// The windows of the hosts' leaders. Each operation is complete at the leader when it returns.
pub trait Window {
    /// Adds to a counter atomically, wrapping, and returns what it held.
    fn add(&self, leader: usize, word: usize, value: u64) -> u64;
    fn put(&self, leader: usize, at: usize, bytes: &[u8]);
    fn get(&self, leader: usize, at: usize, into: &mut [u8]);
}

pub fn encode<T: Serialize>(message: &T) -> Vec<u8> {
    postcard::to_stdvec(message).expect("Dole's messages can be encoded")
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> T {
    postcard::from_bytes(bytes).expect("every rank runs the same version of Dole")
}
