//! The children of one callback, and what they want of each other.

use super::fork::CONSUMED;
use super::frame::{FrameKey, Frames};
use super::links::Links;
use super::rules::{INPUT, RawRule, named_tasks};
use super::{Child, Definitions};
use crate::error::{Result, fail};

/// What a child's later siblings want of it.
#[derive(Clone, Copy, Default)]
struct Sibling {
    named: bool,
    consumed: bool,
    gate: Option<FrameKey>,
}

pub struct Brood {
    /// Empty if no child names another.
    siblings: Vec<Sibling>,
    /// How many values the parent's has been given so far.
    values: u32,
}

impl Brood {
    /// Checks the children against this rank's definitions.
    pub fn survey(
        definitions: &Definitions,
        children: &[Child],
        has_own_value: bool,
    ) -> Result<Brood> {
        if children.len() >= CONSUMED as usize - 1 {
            fail!(Argument, "a task is limited to {} children", CONSUMED - 2);
        }
        let mut siblings = Vec::new();
        for (number, child) in children.iter().enumerate() {
            if let Err(error) = definitions.check_spawn(child.kind, &child.rules, number) {
                let message = format!("the manager cannot start child {number}: {}", error.message);
                return Err(error.status.because(message));
            }
            for rule in named_tasks(&child.rules) {
                siblings.resize(children.len(), Sibling::default());
                let sibling = &mut siblings[rule.value as usize];
                sibling.named = true;
                sibling.consumed |= rule.type_ == INPUT;
            }
        }
        Ok(Brood { siblings, values: has_own_value.into() })
    }

    #[inline]
    pub fn is_named(&self, child: usize) -> bool {
        self.siblings.get(child).is_some_and(|sibling| sibling.named)
    }

    /// For each child in turn: which part of its parent's value it gives.
    #[inline]
    pub fn next_part(&mut self, child: usize) -> u32 {
        if self.siblings.get(child).is_some_and(|sibling| sibling.consumed) {
            return CONSUMED;
        }
        self.values += 1;
        self.values - 1
    }

    /// Ties a child to the earlier ones that its `rules` name.
    pub fn links(&self, child: usize, rules: &[RawRule], frames: &mut Frames) -> Links {
        let mut links = Links::new(self.is_named(child));
        for rule in named_tasks(rules) {
            let gate = self.siblings[rule.value as usize].gate.expect("it is named");
            links.add_live(rule.type_, &mut frames[gate]);
        }
        links
    }

    pub fn set_gate(&mut self, child: usize, gate: Option<FrameKey>) {
        self.siblings.get_mut(child).into_iter().for_each(|sibling| sibling.gate = gate);
    }
}
