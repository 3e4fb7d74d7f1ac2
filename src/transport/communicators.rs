//! The communicators that tasks of several ranks run in.

use std::collections::BTreeMap;
use std::ffi::c_int;

use super::comm::{Comm, RawComm};
use super::link::Group;
use crate::error::Result;

/// Distinct from the tags of letters, as the standard advises for `MPI_Comm_create_group`.
const GROUP_TAG: c_int = 1000;

#[derive(Default)]
pub struct Communicators {
    /// By the number that the manager gave, which is the same order on every rank.
    kept: BTreeMap<u32, Comm>,
    joined: Option<(Option<u32>, Comm)>,
}

impl Communicators {
    /// Collective over the group, whose members are ranks of `all`.
    pub fn join(&mut self, all: &Comm, group: &Group, able: Result<()>) -> Result<RawComm> {
        let kept = group.kept_as.and_then(|number| self.kept.remove(&number));
        let comm = kept.map_or_else(|| all.subset(&group.members, GROUP_TAG), Ok)?;
        let (_, comm) = self.joined.insert((group.kept_as, comm));
        comm.all_succeed(able).map(|()| comm.raw())
    }

    /// Collective over the group that was joined.
    pub fn part(&mut self) -> Result<()> {
        match self.joined.take() {
            Some((Some(number), comm)) => _ = self.kept.insert(number, comm),
            Some((None, comm)) => comm.free()?,
            None => {}
        }
        Ok(())
    }

    /// Collective.
    pub fn free(self) -> Result<()> {
        self.kept.into_values().try_for_each(Comm::free)
    }
}
