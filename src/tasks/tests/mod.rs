//! The task protocol on the simulated link, and the rings under `loom`.

mod cluster;
mod computations;
mod orderings;
mod protocol;
