//! Whether the deadline has passed. Each host reads its own clock, and no two agree exactly, so a
//! rank also goes by what it has heard from the others.

use std::cell::Cell;

use crate::options::Options;

#[derive(Default)]
pub struct Deadline {
    /// The latest time that some host's clock is known to have reached.
    reached: Cell<Option<u64>>,
}

impl Deadline {
    #[inline]
    pub fn has_passed(&self, options: &Options, now: impl FnOnce() -> u64) -> bool {
        options.deadline.is_some_and(|time| self.reached.get() >= Some(time) || now() >= time)
    }

    /// Whether it has stopped work, and has not been put off since.
    pub fn has_stopped_work(&self, options: &Options) -> bool {
        self.reached.get().zip(options.deadline).is_some_and(|(reached, time)| reached >= time)
    }

    /// Some rank has seen it pass.
    pub fn was_seen(&self, options: &Options) {
        self.reached.set(self.reached.get().max(options.deadline));
    }
}
