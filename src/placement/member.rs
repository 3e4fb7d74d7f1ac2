//! A rank's side of the roll call for tasks of several ranks.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use crate::balance::{Batch, Header, OF_GUEST};
use crate::team::{Team, Topic};
use crate::transport::Group;

/// From the manager.
#[derive(Serialize, Deserialize)]
pub enum Summons {
    /// For a task of this priority and order.
    Roll {
        number: u64,
        round: u64,
        place: (i64, i64),
    },
    Dismiss,
    /// The body is the task's payload.
    Go(Header, Group),
}

/// To the manager.
#[derive(Serialize, Deserialize)]
pub enum Answer {
    Ready(u64),
    Excuse,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Roll {
    #[default]
    Free,
    Called {
        number: u64,
        round: u64,
        place: (i64, i64),
    },
    /// It has answered, and may start nothing until the manager says.
    Ready,
    Excusing,
}

#[derive(Default)]
pub struct Member {
    roll: Roll,
    placed: Option<(Batch, Group)>,
}

impl Member {
    /// Takes in the letters that have been fetched, and says whether there were any.
    pub fn read_mail(&mut self, team: &Team) -> bool {
        let mut any = false;
        while let Some(letter) = team.mail().next(Topic::Calls) {
            any = true;
            self.roll = match letter.message {
                Summons::Roll { number, round, place } => Roll::Called { number, round, place },
                Summons::Dismiss => Roll::Free,
                Summons::Go(header, group) => {
                    let job = letter
                        .body
                        .map_or(Batch::lost(header), |payload| Batch::new(header, payload));
                    self.placed = Some((job, group));
                    Roll::Free
                }
            };
        }
        any
    }

    /// Whether the other members of a group may be counting on this rank.
    #[inline]
    pub fn is_promised(&self) -> bool {
        matches!(self.roll, Roll::Ready | Roll::Excusing) || self.is_placed()
    }

    #[inline]
    pub fn is_placed(&self) -> bool {
        self.placed.is_some()
    }

    #[inline]
    pub fn is_called(&self) -> bool {
        self.roll != Roll::Free
    }

    /// Whether the group should go before this rank's `next` task. A guest may go on for ever.
    #[inline]
    pub fn is_called_before(&self, next: &Header, epoch: u64) -> bool {
        let Roll::Called { round, place: (priority, order), .. } = self.roll else { return false };
        round <= epoch && (next.has(OF_GUEST) || next.precedence() > (Reverse(priority), order))
    }

    pub fn take_group(&mut self) -> Option<(Batch, Group)> {
        self.placed.take()
    }

    /// For an idle rank, in the `dole_finish` of this `epoch`. It leaves a later round's call for
    /// later: the answer would keep it in a call that is over.
    pub fn answer(&mut self, team: &Team, epoch: u64) {
        if let Roll::Called { number, round, .. } = self.roll
            && round <= epoch
        {
            team.mail().send(team.place().manager, Topic::Answers, &Answer::Ready(number), &[]);
            self.roll = Roll::Ready;
        }
    }

    /// For a rank that would go back to its program.
    pub fn excuse(&mut self, team: &Team) {
        if self.roll == Roll::Ready {
            team.mail().send(team.place().manager, Topic::Answers, &Answer::Excuse, &[]);
            self.roll = Roll::Excusing;
        }
    }
}
