//! How work moves: it stays where it was made until a hungry rank takes it, and its results go to
//! its owner. Loops and tasks each have a [`Balancer`] and [`Returns`] of their own.

mod balancer;
mod batch;
mod courier;
mod deal;
mod dock;
mod giver;
mod hunger;
mod lookout;
mod means;
mod pace;
mod policy;
mod queue;
mod record;
mod retries;
mod returns;
mod seeker;
mod shelf;
mod stock;
#[cfg(test)]
mod tests;
mod values;

pub use balancer::Balancer;
pub use batch::{AT_HOME, Batch, FOR_GROUP, JOB, LARGE, LOST, MAY_ADOPT, OF_GUEST, Parts, SINGLY};
pub use courier::LastTry;
pub use lookout::Lookout;
pub use pace::Pace;
pub use policy::{Giving, Outlook, Policy};
pub use queue::Lot;
pub use record::{RECORD, Record, Sort};
pub use retries::blame;
pub use returns::{Arrival, Returns};
pub use stock::Supply;

use crate::host::RingSize;
pub use crate::host::{ALIGN, End, Header};
use crate::options::Options;

/// Whose work it is.
#[derive(Clone, Copy, PartialEq)]
pub enum Work {
    Loops,
    Tasks,
}

/// How a host's memory is divided among its seats.
#[derive(Clone, Copy)]
pub struct Sizes {
    work: Work,
    slots: usize,
    input_bytes: usize,
    result_bytes: usize,
}

impl Sizes {
    /// However many seats there are, each gets this much, or the whole if that is less.
    const LEAST_SLOTS: usize = 64;
    const LEAST_RESULTS: usize = 16 << 10;
    /// A gift must fit in one ring, and should last all of a large host for many callbacks.
    const LEAST_INPUTS: usize = 128 << 10;
    const LONE_GIFT: usize = 1 << 20;

    pub fn new(work: Work, options: &Options) -> Sizes {
        match work {
            Work::Loops => Sizes { work, slots: 256, input_bytes: 1 << 20, result_bytes: 1 << 19 },
            Work::Tasks => Sizes {
                work,
                slots: options.task_slots,
                input_bytes: options.task_slots * options.task_bytes,
                result_bytes: options.task_slots * options.result_bytes,
            },
        }
    }

    fn part(whole: usize, seats: usize, least: usize) -> usize {
        (whole / seats).max(whole.min(least))
    }

    /// The leader of a host may be the manager, whose ring feeds all the rest.
    fn ring(&self, seat: usize, seats: usize) -> RingSize {
        let among = if seat == 0 && self.work == Work::Tasks { 1 } else { seats };
        RingSize {
            slots: Sizes::part(self.slots, among.div_ceil(4), Sizes::LEAST_SLOTS),
            bytes: Sizes::part(self.input_bytes, among, Sizes::LEAST_INPUTS),
        }
    }

    /// The payloads of one gift to a host. Its ranks must all be able to reach it.
    fn gift(&self, seats: usize) -> usize {
        if seats == 1 { Sizes::LONE_GIFT } else { self.ring(1, seats).bytes }
    }

    fn lane(&self, seats: usize) -> usize {
        Sizes::part(self.result_bytes, seats, Sizes::LEAST_RESULTS)
            .max(4 * RECORD)
            .next_multiple_of(ALIGN)
    }

    /// The shared memory that a host of so many ranks needs.
    pub fn room(&self, seats: usize) -> usize {
        Balancer::room(self, seats) + Returns::room(self, seats)
    }
}
