//! The structures in the memory that a host's ranks share. Each is checked under `loom`, and
//! `docs/protocol.md` gives their orderings.

mod ballot;
mod board;
mod bulletin;
mod lane;
mod ring;
mod seats;
#[cfg(test)]
mod tests;

pub use ballot::{Ballot, Vote};
pub use board::{Board, PACKET, Packet};
pub use bulletin::{Bulletin, Notice};
pub use lane::Lane;
pub use ring::{End, Header, Ring, RingSize};
pub use seats::Seats;

/// What callbacks are given is aligned to this.
pub const ALIGN: usize = 16;
