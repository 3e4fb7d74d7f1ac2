//! Brings in the results that have come for this rank, a bounded amount at a time. An owner that
//! was never done with reading would hand nothing out, nor see a flood.

use crate::headroom::Need;
use crate::owner::{Owner, Reins};

const MOST_LETTERS: usize = 64;
/// A small part of what may wait for the program.
const MOST_BYTES: usize = 8 << 20;

#[derive(Clone, Copy, Default)]
pub struct Haul {
    pub is_any: bool,
    /// Whether some of it is another rank's work.
    pub is_foreign: bool,
    pub has_left_some: bool,
}

/// From the host's lanes, and from the link too if the rank `looks`.
pub fn collect(owner: &mut Owner, reins: &mut Reins, looks: bool) -> Haul {
    let (team, mut arrivals) = (reins.scene.team(), Vec::new());
    let kept = if owner.has_graph() { 0 } else { owner.ledger().results().bytes() };
    reins.returns.collect_nearby(team.place(), kept, |arrival| arrivals.push(arrival));
    let (mut letters, mut bytes, mut is_full) = (0, 0, false);
    while looks
        && !is_full
        && let Some(arrival) = reins.returns.receive(team)
    {
        (letters, bytes) = (letters + 1, bytes + arrival.bytes());
        arrivals.push(arrival);
        is_full =
            letters == MOST_LETTERS || bytes >= MOST_BYTES || Need::NewWork.check(0, 0).is_err();
    }
    Haul {
        is_any: !arrivals.is_empty(),
        is_foreign: arrivals.into_iter().fold(false, |any, one| owner.take(reins, one) | any),
        has_left_some: is_full,
    }
}
