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

/// It is small enough to lie in its frame, as a search makes one for every other callback.
pub struct Fork {
    /// None for children, which are all there from the start.
    unfolding: Option<Box<Unfolding>>,
    live: u64,
    goal: Goal,
    /// The error or the winning value, after which the other parts are only awaited.
    decided: Option<Box<Finish>>,
}

/// The definition from which a fork's parts come, and how far it has got.
struct Unfolding {
    source: Invocation,
    count: u64,
    /// Of a bulk: its copies, and how many of them make one part.
    copies: Range<u64>,
    each: u64,
    begun: u64,
    /// Whether [`Fork::advance`] is due to be called.
    scheduled: bool,
}

enum Goal {
    All(Gather),
    /// All, of which one has been cancelled.
    Missed,
    Any {
        first_part: Option<Finish>,
    },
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
    fn new(source: Invocation, copies: Range<u64>, each: u64, goal: Goal) -> Self {
        let count = (copies.end - copies.start).div_ceil(each);
        let unfolding = Unfolding { source, count, copies, each, begun: 0, scheduled: true };
        Self { unfolding: Some(Box::new(unfolding)), live: 0, goal, decided: None }
    }

    /// If its value `feeds_step`, that may read the parts apart.
    pub fn of_all(run: Invocation, count: usize, feeds_step: bool) -> Self {
        Fork::new(run, 0..count as u64, 1, Goal::All(Gather::new(feeds_step)))
    }

    pub fn of_any(run: Invocation, count: usize) -> Self {
        Fork::new(run, 0..count as u64, 1, Goal::Any { first_part: None })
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
        Fork::new(run, copies, each, Goal::All(Gather::new(feeds_step).splicing(each > 1)))
    }

    /// Their values follow the parent's `own`.
    #[inline]
    pub fn of_children(own: Option<Bytes>, count: usize, feeds_step: bool) -> Result<Self> {
        let mut values = Gather::new(feeds_step);
        own.map_or(Ok(()), |own| values.put(0, Value::Whole(own)))?;
        Ok(Fork { unfolding: None, live: count as u64, goal: Goal::All(values), decided: None })
    }

    /// A bulk unfolds so many `spare` copies beyond those that the ranks need.
    #[inline]
    pub fn advance(&mut self, definitions: &Definitions, is_stopped: bool, spare: u64) -> Advance {
        let rest = if self.live > 0 { Advance::Wait } else { Advance::End };
        let Some(Unfolding { source, count, copies, each, begun, scheduled }) =
            self.unfolding.as_deref_mut()
        else {
            return rest;
        };
        *scheduled = false;
        if begun == count || is_stopped {
            return rest;
        }
        let first = copies.start + *begun * *each;
        let (kind, span) = match &definitions.get(source.kind).form {
            Form::WhenAll(parts) | Form::WhenAny(parts) => {
                (parts[*begun as usize], BranchSpan::Whole)
            }
            Form::Bulk { .. } if *each > 1 => {
                (source.kind, BranchSpan::Copies(first..copies.end.min(first + *each)))
            }
            &Form::Bulk { part, .. } => {
                if self.live >= definitions.copies_at_once(part).saturating_add(spare) {
                    return Advance::Wait;
                }
                (part, BranchSpan::Copy(first))
            }
            _ => unreachable!("only these forms fork"),
        };
        (*begun, *scheduled, self.live) = (*begun + 1, true, self.live + 1);
        Advance::Begin(Branch {
            number: *begun as u32 - 1,
            run: source.split_off(definitions, kind),
            span,
            keeps_parts: *each > 1 || matches!(self.goal, Goal::Any { .. }),
        })
    }

    #[inline]
    pub fn is_of_children(&self) -> bool {
        self.unfolding.is_none()
    }

    /// A part has ended. Says whether that has made [`Fork::advance`] due.
    #[inline]
    pub fn count_end(&mut self) -> bool {
        self.live -= 1;
        match self.unfolding.as_deref_mut() {
            None => self.live == 0,
            Some(Unfolding { count, begun, scheduled, .. }) => {
                (self.live == 0 || begun < count) && !std::mem::replace(scheduled, true)
            }
        }
    }

    /// Takes in the outcome of that part, and says whether it decides the whole.
    #[inline]
    pub fn record(&mut self, number: u32, end: Finish) -> bool {
        self.decided.is_none() && {
            self.decided = self.decision(number, end).map(Box::new);
            self.decided.is_some()
        }
    }

    #[inline]
    fn decision(&mut self, number: u32, Finish { outcome, rank }: Finish) -> Option<Finish> {
        match (&mut self.goal, outcome) {
            (Goal::All(_) | Goal::Missed, outcome @ Outcome::Failed(_))
            | (Goal::Any { .. }, outcome @ Outcome::Value(_)) => {
                return Some(Finish { outcome, rank });
            }
            (Goal::All(_), Outcome::Cancelled) => self.goal = Goal::Missed,
            // Only spawned children are consumed.
            (Goal::All(_), _) if number == CONSUMED && self.unfolding.is_none() => {}
            (Goal::All(values), outcome) => {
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

    /// Takes out the outcome of the whole, and the turns of the parts that never began.
    #[inline]
    pub fn conclude(&mut self, rank: i32, is_stopped: bool) -> (Finish, Option<Reserved>) {
        let unfolding = self.unfolding.take();
        let has_begun_all = unfolding.as_ref().is_none_or(|it| it.begun == it.count);
        let finish = match (self.decided.take(), &mut self.goal) {
            (Some(decided), _) => Some(*decided),
            // A race that was stopped might yet have been won.
            (None, Goal::Any { first_part }) if !is_stopped => first_part.take(),
            (None, Goal::All(values)) if has_begun_all => {
                Some(Finish { outcome: Outcome::Value(values.finish()), rank })
            }
            _ => None,
        };
        let finish = finish.unwrap_or(Finish { outcome: Outcome::Cancelled, rank });
        (finish, unfolding.map(|unfolding| unfolding.source.turns))
    }
}
