//! Index loops: claiming, chunk sizes, gathering and reducing. `docs/protocol.md` has the rules.

mod bin;
mod board;
mod claims;
mod close;
mod delivery;
mod failures;
mod iteration;
mod mapping;
mod outbox;
mod plan;
mod records;
mod reduction;
mod relay;
mod run;
mod start;
mod stock;
mod supply;
#[cfg(test)]
mod tests;
mod tree;

pub use failures::Failure;
pub use reduction::default_grain;
pub use start::Shape;

use crate::context::Context;
use crate::pace::Pace;
use crate::transport::{Place, Region};
use delivery::Delivery;
use iteration::Iteration;
use run::{Run, Running};
use stock::Stock;

/// What a distributor keeps from one loop to the next.
pub struct Loops {
    stock: Stock,
    /// Loops alternate between two stocks: a rank prepares the next loop while others of its pool
    /// may still be tending the last, as they wait for its verdict.
    next_stock: Stock,
    delivery: Delivery,
    latency: Pace,
    /// How many loops have started. A journal knows a loop by this.
    started: u64,
    open: Option<Iteration>,
    /// Those of the last loop, on all ranks, in index order.
    pub failures: Vec<Failure>,
}

impl Loops {
    /// The shared memory that a pool of so many ranks needs.
    pub fn room(seats: usize) -> usize {
        2 * Stock::room(seats) + Delivery::room(seats)
    }

    pub fn new(region: &mut Region, place: &Place) -> Loops {
        Loops {
            stock: Stock::new(region, place.seats),
            next_stock: Stock::new(region, place.seats),
            delivery: Delivery::new(region, place),
            latency: Pace::default(),
            started: 0,
            open: None,
            failures: Vec::new(),
        }
    }

    fn running<'a>(&'a mut self, context: &'a mut Context, run: &'a mut Run) -> Running<'a> {
        Running { context, stock: &self.stock, delivery: &mut self.delivery, run }
    }
}
