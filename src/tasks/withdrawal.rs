//! Leaving a broken team without stranding the ranks of a group.
//!
//! Ranks hear of the break at different times, and joining a group cannot be interrupted. So a
//! rank that has answered a roll call stays until the manager has placed or dismissed it.

use super::{Tasks, scene};
use crate::compose::Definitions;
use crate::context::Context;
use crate::error::{Error, Result, Status};
use crate::transport::Patience;

impl Tasks {
    /// Fails if the team is broken, and then only once no other rank counts on this one.
    #[inline]
    pub fn check_whole(&mut self, context: &Context, definitions: &Definitions) -> Result<()> {
        context.team.check_whole().inspect_err(|error| self.withdraw(context, definitions, error))
    }

    #[cold]
    fn withdraw(&mut self, context: &Context, definitions: &Definitions, reason: &Error) {
        self.release_workers(context, definitions);
        // If MPI itself has failed, the manager's word may never come.
        if reason.status == Status::Mpi {
            return;
        }
        let Context { team, options, deadline, journal, .. } = context;
        let scene = &scene(team, options, deadline, journal, definitions, self.session);
        let mut patience = Patience::default();
        loop {
            self.worker.inbox.read(scene, &mut self.pool);
            if let Some(group) = self.worker.take_group() {
                self.communicators.decline(team, &group, reason.clone());
            }
            if !self.worker.is_promised() {
                return;
            }
            _ = team.pause(&mut patience);
        }
    }
}
