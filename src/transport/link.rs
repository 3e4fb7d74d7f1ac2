//! What a rank can do toward other ranks, whether through MPI or in a simulation.

use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::Result;

/// A conversation. Letters from one rank under one tag arrive in the order they were sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tag {
    Vote,
    Notice,
    Gather,
    Broadcast,
    LoopClaims,
    LoopResults,
    LoopRecords,
    ToManager,
    ToWorker,
    /// The answer to a rank that does nothing else until it has it.
    Payload,
}

pub struct Letter<T> {
    pub from: usize,
    pub message: T,
    /// Aligned to 16, or an error if there was no memory for it.
    pub body: Result<Bytes>,
}

/// No call blocks. A fault of MPI's shows at the next wait, not here.
pub trait Link {
    /// Nanoseconds since the team was made.
    fn now(&self) -> u64;
    /// Changes every few milliseconds, and is several times cheaper to read.
    fn tick(&self) -> u64;
    /// Sends `message`, and the concatenation of `body`.
    fn send<T: Serialize>(&self, to: usize, tag: Tag, message: &T, body: &[Bytes]);
    fn receive<T: DeserializeOwned>(&self, tag: Tag) -> Option<Letter<T>>;
    /// Whether a letter under `tag` still needs this rank's attention to arrive.
    fn is_sending(&self, tag: Tag) -> bool;
    /// For a body that the team cannot go on without: if it was lost, the team breaks.
    fn insist_on(&self, body: Result<Bytes>) -> Option<Bytes>;
    /// Whether a rank has left, or MPI has failed.
    fn is_broken(&self) -> bool;
    /// The manager's window, on the RMA link.
    fn window(&self) -> Option<&dyn Window>;
}

/// How many counters the manager's window has. They start at zero.
pub const WINDOW_WORDS: usize = 4096;
/// How many plain bytes it has besides.
pub const WINDOW_BYTES: usize = 2 << 20;

/// The manager's window. Each operation is complete at the manager when it returns.
pub trait Window {
    /// Adds to a counter atomically, wrapping, and returns what it held.
    fn add(&self, word: usize, value: u64) -> u64;
    /// Reads consecutive counters, each atomically.
    fn load(&self, first_word: usize, into: &mut [u64]);
    fn put(&self, at: usize, bytes: &[u8]);
    fn get(&self, at: usize, into: &mut [u8]);
}

pub fn encode<T: Serialize>(message: &T) -> Vec<u8> {
    postcard::to_stdvec(message).expect("Dole's messages can be encoded")
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> T {
    postcard::from_bytes(bytes).expect("every rank runs the same version of Dole")
}
