//! Loops over indices, and over the items that ranks own. `docs/protocol.md` has the rules.

mod attempts;
mod census;
mod close;
mod costs;
mod delivery;
mod failures;
mod hand;
mod harvest;
mod history;
mod iteration;
mod joins;
mod mapping;
mod outbox;
mod outputs;
mod owned;
mod plan;
mod records;
mod reduction;
mod relay;
mod run;
mod shape;
mod start;
mod stride;
mod terms;
mod tiles;

pub use failures::Failure;
pub use outputs::{Outputs, Variable};
pub use owned::{Buffers, OwnItems};
pub use reduction::default_grain;
pub use shape::Shape;

use crate::balance::{Balancer, Returns, Sizes, Work};
use crate::options::Options;
use crate::pulse::Pulses;
use crate::transport::{Place, Region};
use costs::CostMap;
use delivery::Delivery;
use history::{History, Past};
use iteration::Iteration;

/// What a distributor keeps from one loop to the next.
pub struct Loops {
    gear: Gear,
    open: Option<Box<Iteration>>,
}

/// What every loop uses.
struct Gear {
    balancer: Balancer,
    returns: Returns,
    delivery: Delivery,
    pulses: Pulses,
    history: History<Past>,
    costs: History<CostMap>,
    /// How many loops over indices have started, and how many over owned items.
    started: [u64; 2],
    /// Those of the last loop, in index order.
    failures: Vec<Failure>,
}

impl Loops {
    /// The shared memory that a host of so many ranks needs.
    pub fn room(options: &Options, seats: usize) -> usize {
        Sizes::new(Work::Loops, options).room(seats) + Delivery::room(seats)
    }

    pub fn new(region: &mut Region, options: &Options, place: &Place) -> Loops {
        let sizes = Sizes::new(Work::Loops, options);
        let gear = Gear {
            balancer: Balancer::new(region, sizes, place),
            returns: Returns::new(region, sizes, place),
            delivery: Delivery::new(region, place),
            pulses: Pulses::default(),
            history: History::default(),
            costs: History::default(),
            started: [0; 2],
            failures: Vec::new(),
        };
        Loops { gear, open: None }
    }

    /// Whether a loop in place has begun and not ended.
    #[inline]
    pub fn is_open(&self) -> bool {
        self.open.is_some()
    }

    pub fn failures(&self) -> &[Failure] {
        &self.gear.failures
    }
}
