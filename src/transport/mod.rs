//! The only code that calls MPI or touches memory that ranks share, behind safe types.
#![allow(unsafe_code)]

mod abort;
mod allocator;
mod arena;
mod checked;
pub mod clock;
mod comm;
mod communicators;
mod finalize;
pub mod flavor;
mod incoming;
mod link;
mod memory;
mod mpi_link;
mod post;
mod probe;
mod roster;
mod signals;
#[cfg(test)]
pub mod simulated;
mod wait;
mod window;

pub use abort::abort_job;
pub use arena::huge_block;
pub use checked::require_running_mpi;
pub use comm::{Comm, OwnRank, RawComm};
pub use link::WINDOW_BYTES;
pub use link::{Connection, Group, Letter, Link, Tag, Window, decode, encode};
pub use memory::{LINE, Memory, Region};
pub use mpi_link::connect;
pub use roster::{Place, Roster};
pub use signals::SignalGuard;
pub use wait::Patience;
