//! The communicators that tasks of several ranks run in.

use std::collections::BTreeMap;

use super::letters::Group;
use super::task::{Runner, Task};
use crate::error::{Error, Result};
use crate::transport::{Comm, Team};

/// By the number that the manager gave, which is the same order on every rank.
#[derive(Default)]
pub struct Communicators(BTreeMap<u32, Comm>);

impl Communicators {
    /// Collective.
    pub fn free(self) -> Result<()> {
        self.0.into_values().try_for_each(Comm::free)
    }

    /// Collective over the group.
    fn take(&mut self, team: &Team, group: &Group) -> Result<Comm> {
        let kept = group.kept_as.and_then(|number| self.0.remove(&number));
        kept.map_or_else(|| team.group(&group.members), Ok)
    }

    /// Collective over the group.
    fn put_back(&mut self, team: &Team, kept_as: Option<u32>, comm: Comm) {
        match kept_as {
            Some(number) => _ = self.0.insert(number, comm),
            None => team.note(comm.free()),
        }
    }

    /// Joins the group only to tell its members why none of them should run the task.
    pub fn decline(&mut self, team: &Team, group: &Group, reason: Error) {
        if let Ok(comm) = self.take(team, group) {
            _ = comm.all_succeed::<()>(Err(reason));
            self.put_back(team, group.kept_as, comm);
        }
    }
}

/// Runs the program's `callbacks` on a real rank.
pub struct RankRunner<'a, F> {
    pub team: &'a Team,
    pub kept: &'a mut Communicators,
    pub callbacks: F,
    pub joined: Option<(Option<u32>, Comm)>,
}

impl<F: FnMut(u32, &mut Task) -> i32> Runner for RankRunner<'_, F> {
    #[inline]
    fn run(&mut self, callback: u32, task: &mut Task) -> i32 {
        task.comm = self.joined.as_ref().map(|(_, comm)| comm.raw());
        (self.callbacks)(callback, task)
    }

    fn join(&mut self, group: &Group, able: Result<()>) -> Result<()> {
        let comm = self.kept.take(self.team, group)?;
        self.joined.insert((group.kept_as, comm)).1.all_succeed(able)
    }

    fn part(&mut self) {
        if let Some((kept_as, comm)) = self.joined.take() {
            self.kept.put_back(self.team, kept_as, comm);
        }
    }
}
