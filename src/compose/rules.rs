//! Checks the rules that users write, and sorts them by what they do.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::definitions::{Definitions, FIRST_SERIALIZER};
use super::{Id, Kind};
use crate::error::{Result, fail};
use crate::schedule::{Claim, Claims};

/// A `dole_rule`, unchecked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[repr(C)]
pub struct RawRule {
    pub type_: i32,
    pub value: i64,
}

pub const AFTER: i32 = 1;
pub const INPUT: i32 = 2;
pub const NOT_WITH: i32 = 3;
pub const SHARED: i32 = 4;
pub const EXCLUSIVE: i32 = 5;
pub const IN_ORDER: i32 = 6;
pub const PRIORITY: i32 = 7;
pub const ON_RANK: i32 = 8;
pub const RANKS: i32 = 9;

const NAMES: [&str; 9] = [
    "AFTER",
    "INPUT",
    "NOT_WITH",
    "SHARED",
    "EXCLUSIVE",
    "IN_ORDER",
    "PRIORITY",
    "ON_RANK",
    "RANKS",
];

pub const MAX_RULES: usize = 1 << 30;

/// Which tasks a list of rules may name.
#[derive(Clone, Copy)]
pub enum Nameable {
    None,
    Insertions(Id),
    Siblings(usize),
}

/// The rules that pass down to each callback, the innermost winning.
#[derive(Clone, Copy, Default)]
pub struct Placement {
    pub priority: Option<i64>,
    pub on_rank: Option<u32>,
    pub ranks: Option<u32>,
}

/// The serializers of a list of rules: sorted, each once, with the strongest use named.
#[derive(Clone, Default)]
pub struct Holds {
    pub claims: Claims,
    pub in_order: SmallVec<[u32; 4]>,
}

/// All but the rules that name tasks, which [`named_tasks`] reads in place.
#[derive(Clone, Default)]
pub struct Rules {
    pub holds: Holds,
    pub placement: Placement,
}

/// The `AFTER`, `INPUT` and `NOT_WITH` rules of a list.
pub fn named_tasks(rules: &[RawRule]) -> impl Iterator<Item = RawRule> {
    rules.iter().copied().filter(|rule| matches!(rule.type_, AFTER | INPUT | NOT_WITH))
}

impl Rules {
    pub fn parse(definitions: &Definitions, raw: &[RawRule], tasks: Nameable) -> Result<Self> {
        if raw.len() > MAX_RULES {
            fail!(Argument, "{} rules are too many; the limit is {MAX_RULES}", raw.len());
        }
        let mut rules = Self::default();
        for (position, &rule) in raw.iter().enumerate() {
            let Some(name) = NAMES.get((rule.type_ as usize).wrapping_sub(1)) else {
                fail!(Argument, "rule {position} has type {}; use a DOLE_RULE_ value", rule.type_);
            };
            if let Err(cause) = rules.add(definitions, rule, tasks) {
                fail!(Argument, "rule {position} ({name} {}): {cause}", rule.value);
            }
        }
        let Holds { claims, in_order } = &mut rules.holds;
        if claims.len() > 1 {
            claims.sort_unstable_by_key(|claim| (claim.serializer(), Reverse(*claim)));
            claims.dedup_by_key(|claim| claim.serializer());
            in_order.sort_unstable();
            in_order.dedup();
        }
        Ok(rules)
    }

    fn add(&mut self, definitions: &Definitions, rule: RawRule, tasks: Nameable) -> Checked {
        let RawRule { type_, value } = rule;
        let ranks = definitions.ranks() as i64;
        match type_ {
            AFTER | INPUT | NOT_WITH => check_task(definitions, value, tasks),
            SHARED | EXCLUSIVE | IN_ORDER => {
                let serializer = definitions.serializer_index(value).ok_or_else(|| {
                    let what = other_handle(definitions, value).unwrap_or("not defined here");
                    format!("that is {what}; pass a handle from dole_serializer_create")
                })?;
                self.holds.claims.push(Claim::new(serializer, type_ != SHARED));
                if type_ == IN_ORDER {
                    self.holds.in_order.push(serializer);
                }
                Ok(())
            }
            PRIORITY => set_once(&mut self.placement.priority, value),
            ON_RANK if (0..ranks).contains(&value) => {
                set_once(&mut self.placement.on_rank, value as u32)
            }
            ON_RANK => Err(format!("there is no such rank; name one from 0 to {}", ranks - 1)),
            RANKS if (1..=ranks).contains(&value) => {
                set_once(&mut self.placement.ranks, value as u32)
            }
            _ => Err(format!("a task cannot have that many ranks; ask for 1 to {ranks}")),
        }
    }
}

type Checked = std::result::Result<(), String>;

fn set_once<T: PartialEq + std::fmt::Display>(slot: &mut Option<T>, value: T) -> Checked {
    match slot {
        Some(earlier) if *earlier != value => Err(format!("an earlier rule says {earlier}")),
        _ => {
            *slot = Some(value);
            Ok(())
        }
    }
}

fn check_task(definitions: &Definitions, value: i64, tasks: Nameable) -> Checked {
    let (count, noun) = match tasks {
        Nameable::None => {
            return Err("a definition cannot name a task; give this rule on insertion".into());
        }
        Nameable::Insertions(count) => (count, "task"),
        Nameable::Siblings(count) => (count as i64, "sibling"),
    };
    if (0..count).contains(&value) {
        return Ok(());
    }
    Err(match other_handle(definitions, value) {
        Some(what) => format!("that is {what}; pass the id of an earlier {noun}"),
        None if count == 0 => format!("there is no earlier {noun} to name"),
        None => format!("no earlier {noun} has that id; they run from 0 to {}", count - 1),
    })
}

fn other_handle(definitions: &Definitions, value: i64) -> Option<&'static str> {
    if value >= FIRST_SERIALIZER {
        return definitions.serializer_index(value).map(|_| "a serializer");
    }
    Kind::try_from(value).ok().and_then(|kind| definitions.find(kind)).map(|_| "a kind")
}
