//! How a rank waits: it spins briefly, then sleeps for a small share of the time it has waited.

use super::clock::Clock;
use crate::time::{MICROSECOND, MILLISECOND};

/// Longer than a round trip between hosts, so that an answer on its way costs no sleep.
const SPIN: u64 = 100 * MICROSECOND;
/// Keeps an idle rank near 1% of a core.
const LONGEST_SLEEP: u64 = MILLISECOND;
/// A sleep adds at most this share to the wait so far.
const SLEEP_SHARE: u64 = 16;

/// One unbroken spell of waiting.
#[derive(Default)]
pub struct Patience {
    since: Option<u64>,
    last: u64,
    expected: u64,
}

impl Patience {
    /// Ends the spell, since something happened.
    pub fn reset(&mut self) {
        self.since = None;
    }

    /// What the rank waits for is likely to come within this time, and others then wait for it.
    pub fn expect(&mut self, within: u64) {
        self.expected = within;
    }

    /// How long the spell had lasted at the last pause.
    pub fn waited(&self) -> u64 {
        self.since.map_or(0, |since| self.last - since)
    }

    /// Lets a little time pass, and returns how much of it is not yet accounted for.
    pub fn pause(&mut self, clock: &dyn Clock) -> u64 {
        if self.since.is_none() {
            self.last = clock.now();
            self.since = Some(self.last);
        }
        clock.sleep(match self.waited() {
            waited if waited < SPIN.max(self.expected) => 0,
            waited => (waited / SLEEP_SHARE).min(LONGEST_SLEEP),
        });
        let before = std::mem::replace(&mut self.last, clock.now());
        self.last - before
    }
}
