//! What a worker has heard from the manager.

use std::collections::VecDeque;

use bytes::Bytes;

use super::batch::Header;
use super::intake::Intake;
use super::letters::{Group, Scene, ToManager, ToWorker};
use super::pool::{Pool, Word};
use crate::error::Result;
use crate::transport::{Link, Tag};

/// A task that came by letter.
pub struct Assignment {
    pub header: Header,
    pub payload: Result<Bytes>,
    pub group: Option<Group>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Roll {
    #[default]
    Free,
    Called {
        number: u64,
        round: u64,
    },
    /// It has answered, and may start nothing until the manager says.
    Ready,
}

#[derive(Default)]
pub struct Inbox {
    pub intake: Intake,
    pub assignments: VecDeque<Assignment>,
    cancelled: Vec<u64>,
    roll: Roll,
}

impl Inbox {
    /// Reads every letter that has come, and says whether there were any.
    pub fn read<L: Link>(&mut self, scene: &Scene<L>, pool: &mut Pool) -> bool {
        let mut any = false;
        while let Some(letter) = scene.link.receive(Tag::ToWorker) {
            any = true;
            let payload = letter.body;
            match letter.message {
                ToWorker::Grant { round, absence, headers } => {
                    pool.set(Word::Absence, absence);
                    if let Some(body) = scene.link.insist_on(payload) {
                        self.intake.granted(scene, pool, round, headers, body);
                    }
                }
                ToWorker::Pinned(header) => {
                    self.assignments.push_back(Assignment { header, payload, group: None })
                }
                ToWorker::Cancelled(tickets) => self.cancelled = tickets,
                ToWorker::Stop { session } => pool.stop(session),
                ToWorker::RollCall { number, round } => self.roll = Roll::Called { number, round },
                ToWorker::Dismiss => self.roll = Roll::Free,
                ToWorker::Go(header, group) => {
                    self.assignments.push_front(Assignment { header, payload, group: Some(group) });
                    self.roll = Roll::Free;
                }
            }
        }
        any
    }

    #[inline]
    pub fn is_cancelled(&self, ticket: u64) -> bool {
        self.cancelled.binary_search(&ticket).is_ok()
    }

    pub fn is_called(&self) -> bool {
        self.roll != Roll::Free
    }

    pub fn has_a_group_to_join(&self) -> bool {
        self.assignments.front().is_some_and(|next| next.group.is_some())
    }

    pub fn has_answered(&self) -> bool {
        self.roll == Roll::Ready
    }

    /// For an idle rank. It leaves a later round's call for later: the answer would keep it in a
    /// `dole_finish` that is over.
    pub fn answer_roll_call<L: Link>(&mut self, scene: &Scene<L>) {
        if let Roll::Called { number, round } = self.roll
            && round <= scene.round
        {
            scene.tell_manager(ToManager::Ready(number), &[]);
            self.roll = Roll::Ready;
        }
    }
}
