//! What a step of tasks reads, and does not change.

use std::cell::RefCell;

use crate::compose::Definitions;
use crate::context::Context;
use crate::options::Options;
use crate::resume::Recovery;
use crate::team::Team;

#[derive(Clone, Copy)]
pub struct Scene<'a> {
    pub context: &'a Context,
    pub definitions: &'a Definitions,
}

impl<'a> Scene<'a> {
    #[inline]
    pub fn team(self) -> &'a Team {
        &self.context.team
    }

    #[inline]
    pub fn options(self) -> &'a Options {
        &self.context.options
    }

    #[inline]
    pub fn journal(self) -> Option<&'a RefCell<Recovery>> {
        self.context.journal.as_ref()
    }

    #[inline]
    pub fn is_late(self) -> bool {
        self.context.is_late(|| self.team().now())
    }
}
