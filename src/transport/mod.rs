//! The only code that calls MPI or touches memory that ranks share, behind safe types.
#![allow(unsafe_code)]

mod abort;
mod agreement;
mod allocator;
mod arena;
mod checked;
pub mod clock;
mod comm;
mod exchange;
mod finalize;
pub mod flavor;
mod link;
mod memory;
mod notices;
mod pool;
mod post;
mod probe;
#[allow(dead_code)]
mod signals;
#[cfg(test)]
pub mod simulated;
mod team;
mod wait;
mod window;

pub use abort::abort_job;
pub use agreement::Vote;
pub use checked::require_running_mpi;
pub use comm::{Comm, OwnRank, RawComm};
pub use link::{Link, Tag, WINDOW_BYTES, Window, decode, encode};
pub use memory::{LINE, Memory, Region};
pub use pool::{Place, Roster};
#[allow(unused_imports)]
pub use signals::SignalGuard;
pub use team::Team;
pub use wait::Patience;
