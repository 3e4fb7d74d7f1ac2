//! Loops over indices, and over the items that ranks own. `docs/protocol.md` has the rules.

mod attempts;
mod burden;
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

use std::ops::Range;

pub use failures::Failure;
pub use mapping::{for_each, for_ranges};
pub use outputs::{Outputs, Variable};
pub use owned::{Buffers, OwnItems, balance};
pub use reduction::{default_grain, reduce};
pub use shape::Shape;

use crate::balance::{Balancer, Returns, Sizes, Work};
use crate::collective::{Argument, Call};
use crate::context::Context;
use crate::error::{Result, Status, fail};
use crate::options::Options;
use crate::pulse::Pulses;
use crate::team::Vote;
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
pub struct Gear {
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

    /// For a loop with callbacks.
    #[inline]
    pub fn gear(&mut self) -> &mut Gear {
        &mut self.gear
    }

    pub fn failures(&self) -> &[Failure] {
        &self.gear.failures
    }

    /// How many indices the open loop has.
    pub fn open_indices(&self) -> u64 {
        self.open.as_deref().map_or(0, Iteration::indices)
    }

    /// Collective: opens a loop in place.
    pub fn begin(
        &mut self,
        context: &mut Context,
        shape: Shape,
        outputs: Result<Outputs>,
        may_gather: bool,
    ) -> Result<()> {
        let open = Iteration::begin(context, &mut self.gear, shape, outputs, may_gather)?;
        self.open = Some(Box::new(open));
        Ok(())
    }

    /// See [`Iteration::next_chunk`].
    #[inline]
    pub fn next_chunk(
        &mut self,
        context: &mut Context,
        thread: usize,
    ) -> Result<Option<Range<i64>>> {
        let Some(open) = &mut self.open else {
            fail!(State, "dole_loop_next was called with no loop open; call dole_loop_begin first");
        };
        open.next_chunk(context, &mut self.gear, thread)
    }

    /// See [`Iteration::end`].
    pub fn end(
        &mut self,
        context: &mut Context,
        name: &'static str,
        code: i32,
        own: Result<()>,
        gather: Option<(Box<dyn Variable>, usize)>,
    ) -> Result<()> {
        let size = gather.as_ref().map_or(0, |(_, size)| *size as i128);
        let call = Call { name, arguments: &[Argument::Number("result_size", size)] };
        let Some(mut open) = self.open.take() else {
            let closed = Status::State.because(format!(
                "{name} was called with no loop open; call dole_loop_begin first"
            ));
            return context.agree(call, Err(closed), Vote::default()).map(drop);
        };
        open.end(context, &mut self.gear, call, code, own, gather)
    }

    /// Collective: fails the call `name` if a loop is open.
    #[inline]
    pub fn refuse_if_open(&mut self, context: &mut Context, name: &'static str) -> Result<()> {
        let Some(mut open) = self.open.take() else { return Ok(()) };
        let (refusal, stays_open) = open.refuse(context, &mut self.gear, name)?;
        self.open = stays_open.then_some(open);
        refusal
    }
}
