//! Parts that run side by side: when each begins, and how their outcomes make one.

use super::definitions::Form;
use super::frame::{CONSUMED, Destination, Finish, Fork, FrameKey, FrameState, Goal, Invocation};
use super::unfold::Chore;
use super::value::Value;
use super::{Definitions, Engine, Outcome, Portion};

/// A bulk unfolds this many copies beyond those that the ranks need, so that short ones can be
/// handed out in batches...
const SPARE_COPIES: u64 = 4096;
/// ...unless there are this many frames already.
const CROWDED: usize = 1 << 17;

impl Fork {
    pub fn new(source: Option<Invocation>, count: u64, goal: Goal) -> Self {
        Self {
            source,
            count,
            copies: 0..count,
            each: 1,
            begun: 0,
            live: 0,
            scheduled: false,
            goal,
            decided: None,
        }
    }

    /// Takes in the end of a part, and returns it if it decides the whole.
    fn record(&mut self, number: u32, end: Finish) -> Option<Finish> {
        let Finish { outcome, rank } = end;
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

    fn conclude(self, rank: i32, stopped: bool) -> Finish {
        let outcome = match (self.decided, self.goal) {
            (Some(end), _) => return end,
            // A race that was stopped might yet have been won.
            (None, Goal::Any { first_part: Some(end) }) if !stopped => return end,
            (None, Goal::All { values, incomplete: false }) if self.begun == self.count => {
                Outcome::Value(values.finish())
            }
            _ => Outcome::Cancelled,
        };
        Finish { outcome, rank }
    }
}

impl Engine {
    pub(super) fn next_branch(&mut self) -> u64 {
        self.branches += 1;
        self.branches
    }

    /// Begins one more part if it should, and otherwise ends the fork if no part is live.
    pub(super) fn advance(&mut self, definitions: &Definitions, key: FrameKey) {
        let spare = if self.frames.len() < CROWDED { SPARE_COPIES } else { 0 };
        let frame = &mut self.frames[key];
        let FrameState::Fork(fork) = &mut frame.state else { unreachable!("only forks advance") };
        let (mut context, stopped) = (frame.context, frame.stopped);
        if let Some(source) = &mut fork.source
            && fork.begun < fork.count
            && !stopped
        {
            let part = match &definitions.get(source.kind).form {
                Form::WhenAll(parts) | Form::WhenAny(parts) => parts[fork.begun as usize],
                Form::Bulk { .. } if fork.each > 1 => source.kind,
                &Form::Bulk { part, .. } => {
                    if fork.live >= definitions.copies_at_once(part).saturating_add(spare) {
                        fork.scheduled = false;
                        return;
                    }
                    context.index = (fork.copies.start + fork.begun) as i64;
                    part
                }
                _ => unreachable!("only these forms fork"),
            };
            let run = source.split_off(definitions, part);
            let destination = Destination::Part(key, fork.begun as u32);
            let first = fork.copies.start + fork.begun * fork.each;
            let copies = (fork.each > 1).then(|| first..fork.copies.end.min(first + fork.each));
            fork.begun += 1;
            fork.live += 1;
            context.feeds_step &= copies.is_some() || matches!(fork.goal, Goal::Any { .. });
            context.order.branch = self.next_branch();
            self.work.push(Chore::Advance(key));
            match copies {
                Some(_) => self.offer_portion(
                    Portion { kind: part, copies },
                    run.arguments,
                    (context, destination),
                ),
                None => self.work.push(Chore::Begin(run, (context, destination))),
            }
        } else if fork.live > 0 {
            fork.scheduled = false;
        } else {
            let FrameState::Fork(mut fork) =
                std::mem::replace(&mut frame.state, FrameState::Running)
            else {
                unreachable!()
            };
            if let Some(source) = fork.source.take() {
                source.turns.give_up(&mut self.scheduler);
            }
            self.end(key, fork.conclude(context.last_rank, stopped));
        }
    }

    /// Takes in the end of a fork's part.
    pub(super) fn join(&mut self, key: FrameKey, number: u32, end: Finish) {
        let frame = &mut self.frames[key];
        let FrameState::Fork(fork) = &mut frame.state else { unreachable!("only forks join") };
        if end.rank >= 0 {
            frame.context.last_rank = end.rank;
        }
        fork.live -= 1;
        let due = fork.live == 0 || fork.begun < fork.count;
        if due && !std::mem::replace(&mut fork.scheduled, true) {
            self.work.push(Chore::Advance(key));
        }
        if fork.decided.is_none() {
            fork.decided = fork.record(number, end);
            if fork.decided.is_some() {
                self.stop(vec![key]);
            }
        }
    }
}
