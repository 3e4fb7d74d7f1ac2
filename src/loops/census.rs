//! How ranks find that a pass over a loop has ended.
//!
//! A rank that runs dry votes with the number of items that it has finished, and goes on looking for
//! work. A pass is over when the votes add up to all of its items, or when it has been stopped and
//! every rank had heard so before it voted.

use super::failures::Failures;
use crate::error::Error;
use crate::team::{Notice, Team, Vote};

/// Flags of a vote. The rank: may still run items; has heard that the loop is stopped; has seen the
/// deadline pass with work in hand; has had a callback fail, or has an error of another sort; has
/// ended a loop in place early; and is in a call that belongs to the loop.
const ACTIVE: u64 = 1 << 1;
pub const STOPPED: u64 = 1 << 2;
pub const PAST_DEADLINE: u64 = 1 << 3;
pub const HAS_FAILURES: u64 = 1 << 4;
pub const HAS_FAULT: u64 = 1 << 5;
pub const LEFT_EARLY: u64 = 1 << 6;
const IN_LOOP: u64 = 1 << 7;

/// What a rank has to say of its part.
#[derive(Default)]
pub struct Share {
    /// In this pass.
    pub done: u64,
    /// Results sent to their owners, less those received.
    pub returning: u64,
    pub failures: Failures,
    pub fault: Option<Error>,
    pub flags: u64,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Stage {
    #[default]
    Working,
    /// The rank takes and runs work meanwhile.
    Voted,
    Over(Vote),
}

/// What a round of votes has shown.
pub enum Finding {
    GoesOn {
        is_stopped: bool,
    },
    /// No rank was in a call that belongs to the loop.
    AllAstray,
    Over(Vote),
}

#[derive(Default)]
pub struct Census {
    /// The pass's items on all ranks, and the round that opened it.
    due: u64,
    epoch: u64,
    stage: Stage,
}

impl Census {
    pub fn new(team: &Team, due: u64) -> Census {
        Census { due, epoch: team.open_round(), stage: Stage::Working }
    }

    pub fn epoch(&self) -> u64 {
        self.epoch
    }

    #[inline]
    pub fn is_stopped(&self, team: &Team) -> bool {
        team.heard(Notice::LoopStopped) >= self.epoch
    }

    pub fn stop(&self, team: &Team) {
        team.announce(Notice::LoopStopped, self.epoch);
    }

    #[inline]
    pub fn last_tally(&self) -> Option<Vote> {
        if let Stage::Over(tally) = self.stage { Some(tally) } else { None }
    }

    /// The items of the pass that no rank has run, by this `tally`.
    pub fn left(&self, tally: &Vote) -> u64 {
        self.due - tally.sums[0]
    }

    /// Has every rank vote once more, so that what they post from now on is delivered too.
    pub fn reopen(&mut self) {
        self.stage = Stage::Working;
    }

    pub fn has_voted(&self) -> bool {
        self.stage != Stage::Working
    }

    /// The rank has so far `posted` this many results, and sent this many `pulses`.
    pub fn cast(
        &mut self,
        team: &Team,
        account: &Share,
        is_astray: bool,
        posted: u64,
        pulses: u64,
    ) {
        let flag = |is_set: bool, flag: u64| if is_set { flag } else { 0 };
        team.cast(Vote {
            digest: 0,
            flags: account.flags
                | if self.is_stopped(team) { STOPPED } else { ACTIVE }
                | flag(!account.failures.is_empty(), HAS_FAILURES)
                | flag(account.fault.is_some(), HAS_FAULT)
                | flag(!is_astray, IN_LOOP),
            sums: [account.done, account.returning.wrapping_add(posted), pulses],
            most: [team.best_for_vote(), 0],
        });
        self.stage = Stage::Voted;
    }

    /// None until all have voted. Owned items' results may also have to be home.
    pub fn count(&mut self, team: &Team, must_be_home: bool) -> Option<Finding> {
        let tally = team.tally()?;
        self.stage = Stage::Working;
        let is_done = tally.sums[0] == self.due || tally.flags & ACTIVE == 0;
        Some(if tally.flags & IN_LOOP == 0 {
            Finding::AllAstray
        } else if is_done && (!must_be_home || tally.sums[1] == 0) {
            self.stage = Stage::Over(tally);
            Finding::Over(tally)
        } else {
            Finding::GoesOn { is_stopped: tally.flags & STOPPED != 0 }
        })
    }
}
