//! `dole_loop_begin`, `dole_loop_next` and `dole_loop_end`: loops whose body stays in the program.

use std::ops::Range;

use super::Gear;
use super::census::LEFT_EARLY;
use super::close::{self, Next};
use super::delivery::Audience;
use super::outputs::{Outputs, Variable};
use super::reduction::{Joinable, Sums};
use super::run::{Run, Running, SpanEnd};
use super::shape::Shape;
use super::start::{Body, Manner};
use crate::collective::Call;
use crate::context::Context;
use crate::error::{Result, Status};
use crate::team::{self, Vote};

/// A flag of the closing vote: the rank means to end the loop.
const ENDS: u64 = 2;

enum Phase {
    /// The program is between chunks, or has not asked for one.
    Asking,
    Running(Range<u64>),
    /// It has been told that there are no more.
    Dry,
    Ended(Result<()>),
}

pub struct Iteration {
    run: Run,
    sums: Sums<Outputs>,
    state: Phase,
    /// The last chunk that the program was given.
    last: Range<u64>,
    has_outputs: bool,
    may_gather: bool,
    /// Tells the thread that asked first from others.
    thread: Option<usize>,
}

impl Iteration {
    /// Collective.
    pub fn begin(
        context: &mut Context,
        gear: &mut Gear,
        mut shape: Shape,
        outputs: Result<Outputs>,
        may_gather: bool,
    ) -> Result<Iteration> {
        let (own, mut outputs) =
            outputs.map_or_else(|error| (Err(error), Outputs::default()), |all| (Ok(()), all));
        let has_outputs = !outputs.is_empty();
        outputs.cut(&mut shape, context.options.chunk);
        let (text, layout) = if has_outputs { outputs.describe() } else { Default::default() };
        let manner = Manner {
            body: if shape.grain > 0 { Body::Block } else { Body::Range },
            wants_results: shape.grain > 0 && context.team.place().is_manager(),
            limit: u64::MAX,
            // Ranks may wait for the manager to take their outputs, so it must not leave early.
            lingers: has_outputs,
            recorded: (outputs.row_bytes(), outputs.value_bytes(), layout),
            has_outputs,
            outputs: if has_outputs { &text } else { "no outputs" },
        };
        let mut sums = Sums::new(context, outputs.value_bytes(), outputs);
        let run =
            gear.start(context, shape, manner, own.and_then(|()| sums.check_room()), &mut sums)?;
        context.note.take();
        Ok(Iteration {
            run,
            sums,
            state: Phase::Asking,
            last: 0..0,
            has_outputs,
            may_gather,
            thread: None,
        })
    }

    /// The program has finished its chunk, or has failed in it with a `code`.
    fn finish_chunk(&mut self, context: &mut Context, gear: &mut Gear, code: i32, counts: bool) {
        let Phase::Running(items) = &self.state else { return };
        let items = items.clone();
        self.state = Phase::Asking;
        let running = &mut Running { context, gear, run: &mut self.run };
        running.finished(
            items.clone(),
            items.clone(),
            if code == 0 { SpanEnd::Succeeded } else { SpanEnd::Failed(code) },
        );
        if !counts || !(self.has_outputs || self.may_gather) {
            return;
        }
        self.sums.program().note_filled(items.clone());
        if running.run.terms().shape.grain > 0 {
            match self.sums.buffer() {
                Ok(mut part) => {
                    self.sums.program().take_part(&mut part);
                    self.sums.add(items.start, part, running);
                }
                Err(error) => running.fail(error),
            }
        } else if running.run.terms().is_journalled {
            let outputs = self.sums.program();
            let size = outputs.saved_bytes(items.clone());
            let added = running
                .gear
                .pulses
                .add(items.clone(), (size, true), |into| outputs.save(items, into));
            added.unwrap_or_else(|error| running.fail(error));
        }
        running.restart_clock();
    }

    fn advance(&mut self, context: &mut Context, gear: &mut Gear) -> Result<()> {
        let most = if self.run.terms().shape.grain > 0 { 1 } else { u64::MAX };
        self.state = match close::next(
            &mut Running { context, gear, run: &mut self.run },
            &mut self.sums,
            most,
        )? {
            Next::Run(items) => Phase::Running(items),
            Next::Dry => Phase::Dry,
            Next::Ended(outcome) => Phase::Ended(outcome),
        };
        Ok(())
    }

    /// Collective: waits for the others, unless it has already. No chunk is left for this rank.
    fn outcome(&mut self, context: &mut Context, gear: &mut Gear) -> Result<Result<()>> {
        loop {
            if let Phase::Ended(outcome) = &self.state {
                return Ok(outcome.clone());
            }
            Running { context, gear, run: &mut self.run }.abstain();
            self.advance(context, gear)?;
        }
    }

    /// Collective: gives every rank all the rows and the totals.
    fn share(&mut self, context: &mut Context, gear: &mut Gear) -> Result<()> {
        let (outputs, ranks) = (self.sums.program(), context.team.place().ranks as u64);
        if outputs.row_bytes() > 0 && ranks > 1 {
            gear.delivery.start(&context.team, Audience { ranks, beyond_the_managers_host: true });
            let running = &mut Running { context, gear, run: &mut self.run };
            for rows in outputs.take_filled() {
                let posted = outputs.post(rows, &mut running.gear.delivery);
                posted.unwrap_or_else(|error| running.fail(error));
                running.wait_for_readers(outputs)?;
            }
            let tally = close::deliver_again(running, outputs)?;
            close::share_fault(running, &tally)?;
        }
        if outputs.value_bytes() > 0 {
            self.sums
                .total(&context.team)?
                .into_iter()
                .for_each(|total| self.sums.program().set_total(&total));
        }
        Ok(())
    }

    pub fn indices(&self) -> u64 {
        self.run.terms().shape.indices()
    }

    /// `thread` is the same for calls from one thread.
    #[inline]
    pub fn next_chunk(
        &mut self,
        context: &mut Context,
        gear: &mut Gear,
        thread: usize,
    ) -> Result<Option<Range<i64>>> {
        if let Phase::Dry | Phase::Ended(_) = self.state {
            return Ok(None);
        }
        if *self.thread.get_or_insert(thread) != thread {
            // The time between two calls is no longer that of a chunk.
            self.run.stride().stop_growing();
            if self.has_outputs {
                let error = Status::State.because(
                    "dole_loop_next was called from a second thread in a loop with outputs; ask from one thread, and use threads within each chunk",
                );
                self.finish_chunk(context, gear, 0, false);
                Running { context, gear, run: &mut self.run }.fail(error);
            }
        }
        self.finish_chunk(context, gear, 0, true);
        self.advance(context, gear)?;
        let Phase::Running(items) = &self.state else { return Ok(None) };
        self.last = items.clone();
        Ok(Some(self.run.terms().shape.indices_of(items)))
    }

    /// Collective. `own` is what this rank found wrong with the `call`. It may
    /// `gather` an array, whose elements have a size.
    pub fn end(
        &mut self,
        context: &mut Context,
        gear: &mut Gear,
        call: Call,
        code: i32,
        mut own: Result<()>,
        gather: Option<(Box<dyn Variable>, usize)>,
    ) -> Result<()> {
        if gather.is_some() && !self.may_gather {
            own =
                Err(Status::State
                    .because("to gather, the loop must start with dole_loop_begin_gather"));
        }
        if gather.is_some() && self.has_outputs {
            own = Err(Status::State.because("a loop with outputs ends with dole_loop_end; name every array with dole_loop_gather"));
        }
        let is_early = matches!(self.state, Phase::Asking | Phase::Running(_));
        let mut late_failure =
            (code != 0 && !matches!(self.state, Phase::Running(_))).then_some(code);
        self.finish_chunk(context, gear, code, false);
        let running = &mut Running { context, gear, run: &mut self.run };
        if !matches!(self.state, Phase::Ended(_)) {
            late_failure
                .take()
                .into_iter()
                .for_each(|code| _ = running.note_failure(self.last.clone(), code));
        }
        if is_early {
            running.run.account().flags |= LEFT_EARLY;
            running.stop();
        }
        let mut outcome = self.outcome(context, gear)?;

        gather.into_iter().for_each(|(array, size)| self.sums.program().gather(array, size, 1, 0));
        gear.delivery.subscribe(context.team.place(), self.sums.program().row_bytes() > 0);
        // The program may have offered a value, or found a failure, since its last chunk.
        let vote = Vote {
            flags: ENDS,
            sums: [late_failure.is_some().into(), 0, 0],
            most: [context.team.best_for_vote(), 0],
            ..Vote::default()
        };
        let tally = context.agree(call, own, vote)?;
        if tally.sums[0] > 0 && self.run.terms().is_journalled {
            // Nothing tells which of the chunks that were recorded as done is at fault.
            let retract = || {
                context.journal.as_ref().expect("the manager has it").borrow_mut().retract_loop()
            };
            team::broadcast(&context.team, retract)??;
        }
        if tally.sums[0] > 0
            && outcome.as_ref().err().is_none_or(|error| error.status == Status::Cancelled)
        {
            let running = &mut Running { context, gear, run: &mut self.run };
            late_failure
                .into_iter()
                .for_each(|code| _ = running.note_failure(self.last.clone(), code));
            let (failures, error) =
                std::mem::take(&mut running.run.account().failures).share(context, false)?;
            (gear.failures, outcome) = (failures, Err(error));
        }
        let outcome = outcome.and_then(|()| self.share(context, gear));
        context.team.learn_best(tally.most[0]);
        outcome
    }

    /// Collective: fails the call `name`, made while the loop is open. Also says whether it stays
    /// so, which it does unless another rank is ending it.
    pub fn refuse(
        &mut self,
        context: &mut Context,
        gear: &mut Gear,
        name: &'static str,
    ) -> Result<(Result<()>, bool)> {
        let running = &mut Running { context, gear, run: &mut self.run };
        if !matches!(self.state, Phase::Ended(_)) && !running.stray(&mut self.sums)? {
            self.finish_chunk(context, gear, 0, false);
            _ = self.outcome(context, gear)?;
        }
        let own = Err(Status::State
            .because(format!("{name} was called while a loop is open; call dole_loop_end first")));
        let (call, team) = (Call::named(name), &context.team);
        let tally = team.agree(call.vote(&own, Vote::default()), |_| ())?;
        Ok((call.judge(team, own, tally).map(drop), tally.flags & ENDS == 0))
    }
}
