//! The structures under `loom`, which tries the interleavings and the stale reads that a weakly
//! ordered processor allows, and fails on any race for plain bytes.

mod ballot;
mod board;
mod bulletin;
mod lane;
mod ring;
mod seats;
mod watched;
