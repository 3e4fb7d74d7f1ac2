//! Which ranks may unfold a computation.

use super::definitions::Definitions;
use super::rules::{AFTER, INPUT, NOT_WITH, ON_RANK, PRIORITY, RawRule};
use super::{Child, Kind};

/// Each may do all that those before it may.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    /// Its parts depend only on each other.
    AnyRank,
    /// They are ordered among a manager's other tasks, or pinned.
    Manager,
    /// They take serializers or groups of ranks, which one manager grants for all.
    Arbiter,
}

impl Reach {
    /// That of a defined kind under rules.
    pub fn of(definitions: &Definitions, kind: Kind, rules: &[RawRule]) -> Reach {
        let of_rule = |rule: &RawRule| match rule.type_ {
            AFTER | INPUT | NOT_WITH => Reach::AnyRank,
            PRIORITY | ON_RANK => Reach::Manager,
            _ => Reach::Arbiter,
        };
        rules.iter().map(of_rule).fold(definitions.get(kind).reach, Reach::max)
    }

    /// Where a kind is not known to be the one that the `stamp` vouches for, only a manager can tell.
    pub fn of_children(definitions: &Definitions, stamp: u64, children: &[Child]) -> Reach {
        let of_child = |child: &Child| match definitions.agrees_on(child.kind, stamp) {
            true => Reach::of(definitions, child.kind, &child.rules),
            false => Reach::Arbiter,
        };
        children.iter().map(of_child).max().unwrap_or(Reach::AnyRank)
    }
}
