//! Parts that run side by side: when each begins, and how their outcomes make one. They are those of
//! `when_all`, `when_any` or `bulk`, or spawned children.

use std::ops::Range;

use bytes::Bytes;

use super::definitions::Form;
use super::invocation::{Finish, Invocation};
use super::shape::Reserved;
use super::value::{Gather, Value};
use super::{Definitions, Outcome};
use crate::error::Result;

/// The number of a spawned child whose value goes to its siblings, and not into its parent's.
pub const CONSUMED: u32 = u32::MAX;

/// A bulk of more copies than this is lent in portions, each of which may be cut again.
const COPIES_UNFOLDED: u64 = 64;
/// Into so many, or two for each rank at the first cut.
const PORTIONS: u64 = 16;

pub struct Fork {
    /// The definition from which further parts come. Children are all there from the start.
    source: Option<Invocation>,
    count: u64,
    /// Of a bulk: its copies, and how many of them make one part.
    copies: Range<u64>,
    each: u64,
    begun: u64,
    live: u64,
    /// Whether [`Fork::advance`] is due to be called.
    scheduled: bool,
    goal: Goal,
    /// The error or the winning value, after which the other parts are only awaited.
    decided: Option<Finish>,
}

enum Goal {
    All { values: Gather, incomplete: bool },
    Any { first_part: Option<Finish> },
}

/// What a fork does next.
pub enum Advance {
    Begin(Branch),
    Wait,
    End,
}

/// One part of a fork.
pub struct Branch {
    pub number: u32,
    pub run: Invocation,
    pub span: BranchSpan,
    /// Whether a step that reads the fork's value apart reads this part's apart too.
    pub keeps_parts: bool,
}

/// What a part is of a bulk.
pub enum BranchSpan {
    Whole,
    Copy(u64),
    Copies(Range<u64>),
}

impl Fork {
    #[inline]
    fn new(source: Option<Invocation>, count: u64, goal: Goal) -> Self {
        Self {
            scheduled: source.is_some(),
            source,
            count,
            copies: 0..count,
            each: 1,
            begun: 0,
            live: 0,
            goal,
            decided: None,
        }
    }

    /// If its value `feeds_step`, that may read the parts apart.
    pub fn of_all(run: Invocation, count: usize, feeds_step: bool) -> Self {
        let goal = Goal::All { values: Gather::new(feeds_step), incomplete: false };
        Fork::new(Some(run), count as u64, goal)
    }

    pub fn of_any(run: Invocation, count: usize) -> Self {
        Fork::new(Some(run), count as u64, Goal::Any { first_part: None })
    }

    /// Some copies of a bulk: each as a part, or in portions if it `may_lend` them.
    pub fn of_copies(
        definitions: &Definitions,
        run: Invocation,
        copies: Range<u64>,
        may_lend: bool,
        feeds_step: bool,
    ) -> Self {
        let Form::Bulk { count: all, .. } = definitions.get(run.kind).form else {
            unreachable!("only a bulk has copies")
        };
        let count = copies.end - copies.start;
        let portions =
            if count == all { PORTIONS.max(2 * definitions.ranks() as u64) } else { PORTIONS };
        let each = if may_lend && count > COPIES_UNFOLDED { count.div_ceil(portions) } else { 1 };
        let values = Gather::new(feeds_step).splicing(each > 1);
        let goal = Goal::All { values, incomplete: false };
        Fork { copies, each, ..Fork::new(Some(run), count.div_ceil(each), goal) }
    }

    /// Their values follow the parent's `own`.
    #[inline]
    pub fn of_children(own: Option<Bytes>, count: usize, feeds_step: bool) -> Result<Box<Self>> {
        let (mut values, count) = (Gather::new(feeds_step), count as u64);
        own.map_or(Ok(()), |own| values.put(0, Value::Whole(own)))?;
        let goal = Goal::All { values, incomplete: false };
        Ok(Box::new(Fork { begun: count, live: count, ..Fork::new(None, count, goal) }))
    }

    /// A bulk unfolds so many `spare` copies beyond those that the ranks need.
    #[inline]
    pub fn advance(&mut self, definitions: &Definitions, is_stopped: bool, spare: u64) -> Advance {
        let Some(source) = self.source.as_mut().filter(|_| self.begun < self.count && !is_stopped)
        else {
            self.scheduled = false;
            return if self.live > 0 { Advance::Wait } else { Advance::End };
        };
        let first = self.copies.start + self.begun * self.each;
        let (kind, span) = match &definitions.get(source.kind).form {
            Form::WhenAll(parts) | Form::WhenAny(parts) => {
                (parts[self.begun as usize], BranchSpan::Whole)
            }
            Form::Bulk { .. } if self.each > 1 => {
                (source.kind, BranchSpan::Copies(first..self.copies.end.min(first + self.each)))
            }
            &Form::Bulk { part, .. } => {
                if self.live >= definitions.copies_at_once(part).saturating_add(spare) {
                    self.scheduled = false;
                    return Advance::Wait;
                }
                (part, BranchSpan::Copy(first))
            }
            _ => unreachable!("only these forms fork"),
        };
        (self.begun, self.live) = (self.begun + 1, self.live + 1);
        Advance::Begin(Branch {
            number: self.begun as u32 - 1,
            run: source.split_off(definitions, kind),
            span,
            keeps_parts: self.each > 1 || matches!(self.goal, Goal::Any { .. }),
        })
    }

    /// A part has ended. Says whether that has made [`Fork::advance`] due.
    #[inline]
    pub fn count_end(&mut self) -> bool {
        self.live -= 1;
        (self.live == 0 || self.begun < self.count) && !std::mem::replace(&mut self.scheduled, true)
    }

    /// Takes in the outcome of that part, and says whether it decides the whole.
    #[inline]
    pub fn record(&mut self, number: u32, end: Finish) -> bool {
        self.decided.is_none() && {
            self.decided = self.decision(number, end);
            self.decided.is_some()
        }
    }

    fn decision(&mut self, number: u32, Finish { outcome, rank }: Finish) -> Option<Finish> {
        match (&mut self.goal, outcome) {
            (Goal::All { .. }, outcome @ Outcome::Failed(_))
            | (Goal::Any { .. }, outcome @ Outcome::Value(_)) => {
                return Some(Finish { outcome, rank });
            }
            (Goal::All { incomplete, .. }, Outcome::Cancelled) => *incomplete = true,
            // Only spawned children, which have no source, are consumed.
            (Goal::All { .. }, _) if number == CONSUMED && self.source.is_none() => {}
            (Goal::All { values, incomplete: false }, outcome) => {
                let value =
                    if let Outcome::Value(value) = outcome { value } else { Value::empty() };
                let error = values.put(number.into(), value).err()?;
                return Some(Finish { outcome: error.into(), rank });
            }
            (Goal::Any { first_part }, outcome) if number == 0 => {
                *first_part = Some(Finish { outcome, rank });
            }
            _ => {}
        }
        None
    }

    /// The outcome of the whole, and the turns of the parts that never began.
    pub fn conclude(self, rank: i32, is_stopped: bool) -> (Finish, Option<Reserved>) {
        let finish = self.decided.unwrap_or_else(|| match self.goal {
            // A race that was stopped might yet have been won.
            Goal::Any { first_part: Some(end) } if !is_stopped => end,
            Goal::All { values, incomplete: false } if self.begun == self.count => {
                Finish { outcome: Outcome::Value(values.finish()), rank }
            }
            _ => Finish { outcome: Outcome::Cancelled, rank },
        });
        (finish, self.source.map(|source| source.turns))
    }
}
