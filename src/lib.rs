//! Dole balances work across the ranks of an MPI program. Its interface is `include/dole.h`; no
//! Rust item is public. `docs/architecture.md` describes the modules, and which may use which.

mod balance;
mod capi;
mod collective;
mod compose;
mod context;
mod deadline;
#[cfg(test)]
mod dice;
mod distributor;
mod error;
mod headroom;
mod host;
mod journal;
mod loops;
mod observe;
mod options;
mod owner;
mod placement;
mod pulse;
mod rank;
mod resume;
mod schedule;
#[cfg(test)]
mod simulation;
mod team;
mod time;
mod transport;
