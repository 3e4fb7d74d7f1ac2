//! What rules say about a computation's doings beyond its result.

use std::ops::BitOr;

use super::rules::{EXCLUSIVE, IN_ORDER, ON_RANK, RawRule, SHARED};
use super::{Definitions, Kind};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Effects {
    /// Some part runs on a given rank, for the sake of that rank's state.
    pub is_pinned: bool,
    /// Some part holds a serializer alone, for the sake of what that guards.
    pub is_exclusive: bool,
    pub takes_turns: bool,
}

impl BitOr for Effects {
    type Output = Effects;

    fn bitor(self, other: Effects) -> Effects {
        Effects {
            is_pinned: self.is_pinned | other.is_pinned,
            is_exclusive: self.is_exclusive | other.is_exclusive,
            takes_turns: self.takes_turns | other.takes_turns,
        }
    }
}

impl Effects {
    /// Those of a kind under checked rules, not counting what it may spawn.
    pub fn of(definitions: &Definitions, kind: Kind, rules: &[RawRule]) -> Effects {
        let has_one_place = |serializer| {
            definitions
                .serializer_index(serializer)
                .is_some_and(|n| definitions.places()[n as usize] == 1)
        };
        let of_rule = |&RawRule { type_, value }: &RawRule| Effects {
            is_pinned: type_ == ON_RANK,
            is_exclusive: matches!(type_, EXCLUSIVE | IN_ORDER)
                || (type_ == SHARED && has_one_place(value)),
            takes_turns: type_ == IN_ORDER,
        };
        rules.iter().map(of_rule).fold(definitions.get(kind).effects, BitOr::bitor)
    }
}
