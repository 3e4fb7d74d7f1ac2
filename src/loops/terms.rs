//! The terms on which a rank takes part in one loop.

use super::shape::Shape;
use super::tiles::Tiling;
use crate::observe::Label;

/// The terms that only `dole_balance` has.
#[derive(Clone, Copy)]
pub struct Ownership {
    /// The bytes that moving one item moves.
    pub freight: u64,
    /// Whether other ranks are likely to ask this one for items.
    pub is_awaited: bool,
}

/// What stays the same throughout a loop.
pub struct Terms {
    pub shape: Shape,
    pub label: Label,
    pub ordinal: u64,
    pub is_journalled: bool,
    /// Whether ranks tell the manager of their work as they go.
    pub has_pulses: bool,
    /// This rank's number among those that run items.
    pub worker: Option<u64>,
    pub owned: Option<Ownership>,
    /// False if the rank goes back to its program as soon as its host has nothing left to claim.
    pub lingers: bool,
    /// The items of all ranks.
    pub items: u64,
    pub tiling: Tiling,
    pub began: u64,
    pub entered: u64,
}

impl Terms {
    pub fn is_awaited(&self) -> bool {
        self.owned.is_some_and(|owned| owned.is_awaited)
    }

    /// As the program knows an item.
    pub fn index_of(&self, item: u64) -> i64 {
        if self.owned.is_some() { item as i64 } else { self.shape.index_of(item) }
    }
}
