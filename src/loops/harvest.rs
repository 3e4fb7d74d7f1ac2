//! What the step needs of each sort of loop.

use std::ops::Range;

use super::census::Share;
use super::delivery::Delivery;
use super::outbox::Keeper;
use crate::balance::{Returns, Supply};
use crate::error::{Error, Result};
use crate::pulse::Pulses;
use crate::resume::Pass;
use crate::team::Team;

/// What one sort of loop does with results.
pub trait Harvest: Keeper + Supply {
    fn begin_pass(&mut self, _: &Pass) {}

    /// Hands over any results that it has kept back.
    fn release(&mut self, _: &mut Delivery, _: Option<&mut Pulses>) {}

    /// On the manager: takes results from the journal.
    fn restore(&mut self, _items: Range<u64>, _bytes: &[u8], _: &mut Delivery) -> Result<()> {
        Ok(())
    }

    /// Joins two values for the journal, and says whether it could.
    fn join(&mut self, _into: &mut [u8], _from: &[u8]) -> bool {
        true
    }

    /// Takes in results that have come back from other ranks, and says whether there were any.
    fn collect(&mut self, _: &Team, _: &mut Returns, _: &mut Share) -> bool {
        false
    }

    /// An error that is not the body's.
    fn fault(&mut self) -> Option<Error> {
        None
    }
}
