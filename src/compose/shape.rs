//! What is known of a kind before it runs: its size, and the turns that a run of it takes.

use std::collections::BTreeMap;
use std::ops::Range;

use super::rules::Holds;
use crate::error::{Result, fail};
use crate::schedule::{Line, Scheduler, Turn};

/// The most parts in one run of a kind, at all levels, not counting what is spawned.
pub const MAX_PARTS: u64 = 1 << 32;
/// The most parts that one run may have in memory at once.
pub const MAX_WIDTH: u64 = 1 << 24;
/// The most pairs of a serializer that is held and one that is taken in order inside it.
const MAX_PAIRS: usize = 1 << 20;

#[derive(Clone)]
pub struct KindShape {
    parts: u64,
    width: u64,
    /// How many turns it takes in each line, sorted by line.
    pub turns: Box<[(Line, u64)]>,
}

impl KindShape {
    pub fn callback() -> Self {
        Self { parts: 1, width: 1, turns: Box::default() }
    }

    /// Of a kind whose parts run one after another, or all `together`.
    pub fn of_parts<'a>(parts: impl Iterator<Item = &'a KindShape>, together: bool) -> Self {
        let mut whole = Self { parts: 0, width: 0, turns: Box::default() };
        let mut turns = BTreeMap::<Line, u64>::new();
        for part in parts {
            whole.parts = whole.parts.saturating_add(part.parts);
            whole.width = match together {
                true => whole.width.saturating_add(part.width),
                false => whole.width.max(part.width),
            };
            for &(line, count) in &part.turns {
                let total = turns.entry(line).or_default();
                *total = total.saturating_add(count);
            }
        }
        Self { turns: turns.into_iter().collect(), ..whole }
    }

    /// Of `count` copies, `at_once` of which are unfolded at a time.
    pub fn repeated(&self, count: u64, at_once: u64) -> Self {
        let turns = self.turns.iter().filter(|_| count > 0);
        Self {
            parts: self.parts.saturating_mul(count).max(1),
            width: self.width.saturating_mul(count.min(at_once)).max(1),
            turns: turns.map(|&(line, each)| (line, each.saturating_mul(count))).collect(),
        }
    }

    /// Of this behind a gate that takes one turn in each of these lines.
    pub fn gated(&self, lines: &[Line]) -> Self {
        let turns = lines.iter().map(|&line| (line, 1)).collect();
        Self::of_parts([&Self { parts: 0, width: 0, turns }, self].into_iter(), false)
    }

    pub fn check(&self) -> Result<()> {
        let most_turns = self.turns.iter().map(|&(_, count)| count).max().unwrap_or(0);
        if self.parts.max(most_turns) > MAX_PARTS {
            fail!(
                Argument,
                "one run of this kind would have more than {MAX_PARTS} parts, which is the \
                 limit; give each part more work, or use a loop"
            );
        }
        if self.width > MAX_WIDTH {
            fail!(
                Argument,
                "one run of this kind would keep more than {MAX_WIDTH} parts in memory at once, \
                 which is the limit; give each part more work, or insert the parts separately"
            );
        }
        Ok(())
    }

    /// The serializers that it takes in order.
    pub fn ordered(&self) -> impl Iterator<Item = u32> {
        self.turns.iter().map_while(|&(line, _)| match line {
            Line::Use(serializer) => Some(serializer),
            _ => None,
        })
    }

    pub fn check_gate(&self, holds: &Holds) -> Result<()> {
        let (outer, inner) = (holds.claims.len(), self.ordered().count());
        if outer.saturating_mul(inner) > MAX_PAIRS {
            fail!(
                Argument,
                "{outer} serializers around {inner} that are taken in order are too many; the \
                 limit on their product is {MAX_PAIRS}"
            );
        }
        Ok(())
    }

    /// The lines in which a gate around this takes a turn.
    pub fn gate_lines(&self, holds: &Holds) -> Vec<Line> {
        let mut lines: Vec<Line> = holds.in_order.iter().copied().map(Line::Use).collect();
        for inner in self.ordered() {
            lines.extend(holds.claims.iter().map(|c| Line::Entry { inner, outer: c.serializer() }));
        }
        lines
    }
}

/// The turns reserved for parts that have not begun, sorted by line. Parts begin in the order of
/// their definition and take from the front, which numbers the turns depth first.
#[derive(Default)]
pub struct Reserved(Box<[(Line, Range<u64>)]>);

impl Reserved {
    pub fn new<T: Copy>(scheduler: &mut Scheduler<T>, shape: &KindShape) -> Self {
        Self(shape.turns.iter().map(|&(line, n)| (line, scheduler.reserve(line, n))).collect())
    }

    pub fn take_for(&mut self, part: &KindShape) -> Self {
        Self(part.turns.iter().map(|&(line, count)| (line, self.take(line, count))).collect())
    }

    pub fn take_one(&mut self, line: Line) -> Turn {
        Turn { line, number: self.take(line, 1).start }
    }

    pub fn give_up<T: Copy>(self, scheduler: &mut Scheduler<T>) {
        for (line, turns) in self.0 {
            scheduler.give_up(line, turns);
        }
    }

    fn take(&mut self, line: Line, count: u64) -> Range<u64> {
        let found = self.0.binary_search_by_key(&line, |entry| entry.0);
        let turns = &mut self.0[found.expect("a shape counts the turns of its parts")].1;
        turns.start += count;
        turns.start - count..turns.start
    }
}
