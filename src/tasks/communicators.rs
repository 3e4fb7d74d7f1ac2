//! The communicators that tasks of several ranks run in.

use std::collections::BTreeMap;

use super::letters::Group;
use super::task::{Runner, Task};
use crate::error::Result;
use crate::transport::{Comm, Team};

/// By the number that the manager gave, which is the same order on every rank.
#[derive(Default)]
pub struct Communicators(BTreeMap<u32, Comm>);

impl Communicators {
    /// Collective.
    pub fn free(self) -> Result<()> {
        self.0.into_values().try_for_each(Comm::free)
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
        let kept = group.kept_as.and_then(|number| self.kept.0.remove(&number));
        let comm = kept.map_or_else(|| self.team.group(&group.members), Ok)?;
        self.joined.insert((group.kept_as, comm)).1.all_succeed(able)
    }

    fn part(&mut self) {
        match self.joined.take() {
            Some((Some(number), comm)) => _ = self.kept.0.insert(number, comm),
            Some((None, comm)) => self.team.note(comm.free()),
            None => {}
        }
    }
}
