//! A status and the sentence that explains it.

use std::collections::TryReserveError;

use serde::{Deserialize, Serialize};

use crate::headroom::{Need, Shortage};

/// Why a call or a task did not succeed. The numbers are those of `dole.h`, and never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[repr(i32)]
pub enum Status {
    Argument = 1,
    State = 2,
    Task = 3,
    Cancelled = 4,
    Deadline = 5,
    Deadlock = 6,
    Memory = 7,
    Io = 8,
    Mpi = 9,
    Internal = 10,
}

impl Status {
    /// The status with this number, if there is one.
    pub fn from_number(number: i32) -> Option<Self> {
        use Status::*;
        [Argument, State, Task, Cancelled, Deadline, Deadlock, Memory, Io, Mpi, Internal]
            .into_iter()
            .find(|&status| status as i32 == number)
    }

    pub fn because(self, message: impl Into<String>) -> Error {
        Error { status: self, message: message.into() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Error {
    pub status: Status,
    pub message: String,
}

impl Error {
    /// The same error, as other ranks should read it.
    pub fn on_rank(self, rank: usize) -> Error {
        self.status.because(format!("{} (on rank {rank})", self.message))
    }
}

pub type Result<T> = std::result::Result<T, Error>;

impl From<TryReserveError> for Error {
    fn from(_: TryReserveError) -> Self {
        Status::Memory.because("out of memory; free some, or use smaller inputs and results")
    }
}

impl From<Shortage> for Error {
    fn from(Shortage(bytes): Shortage) -> Self {
        Status::Memory.because(format!(
            "out of memory: this, and finishing the work in hand, needs {} MB free; take results, \
             free some memory, or keep less outstanding",
            bytes >> 20
        ))
    }
}

/// Returns an error of the given [`Status`], with a formatted message.
macro_rules! fail {
    ($status:ident, $($message:tt)+) => {
        return Err($crate::error::Status::$status.because(format!($($message)+)))
    };
}
pub(crate) use fail;

/// An empty vector with room for `size` bytes, for sizes that users choose.
#[inline]
pub fn try_allocate(size: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if Need::AcceptedWork.check(size, 0).is_err() || bytes.try_reserve_exact(size).is_err() {
        return Err(no_room_for(size));
    }
    Ok(bytes)
}

#[cold]
fn no_room_for(size: usize) -> Error {
    Status::Memory.because(format!("cannot allocate {size} bytes; free some memory, or use less"))
}

/// A copy of bytes whose number users choose.
#[inline]
pub fn try_copy(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut copy = try_allocate(bytes.len())?;
    copy.extend_from_slice(bytes);
    Ok(copy)
}

/// As [`try_allocate`], a buffer that can be split.
pub fn try_allocate_bytes(size: usize) -> Result<bytes::BytesMut> {
    Ok(bytes::Bytes::from(try_allocate(size)?).into())
}
