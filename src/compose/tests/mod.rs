//! `program` and `interpreter` know nothing of the engine, so they can test whatever runs it.

mod forms;
mod interpreter;
pub mod program;
mod random;
mod rig;
mod rules;
mod scale;
mod turns;

pub use super::rules::RANKS;
