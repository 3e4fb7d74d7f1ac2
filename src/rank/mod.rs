//! Tasks on one rank: its step, the callbacks that the step says to run, and the calls of the
//! program that drive the two. `docs/protocol.md` says why a run ends.

mod arrivals;
mod callback;
mod front;
mod inserter;
mod manager;
mod overtaking;
mod paces;
mod recalls;
mod session;
mod step;
mod task;
mod telling;

pub use session::{Target, Tasks};
pub use task::Task;
