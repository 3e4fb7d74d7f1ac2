//! `dole_loop_begin`, `dole_loop_next` and `dole_loop_end`: loops whose body stays in the program.

use std::ops::Range;

use super::census::LEFT_EARLY;
use super::close::Next;
use super::delivery::Audience;
use super::outputs::{Outputs, Variable};
use super::reduction::{Joinable, Sums};
use super::run::{Run, Running, SpanEnd};
use super::shape::Shape;
use super::start::{Body, Manner};
use super::{Gear, Loops};
use crate::collective::{Argument, Call};
use crate::context::Context;
use crate::error::{Result, Status, fail};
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
        self.state =
            match (Running { context, gear, run: &mut self.run }).next(&mut self.sums, most)? {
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
            let tally = running.deliver_again(outputs)?;
            running.share_fault(&tally)?;
        }
        if outputs.value_bytes() > 0 {
            self.sums
                .total(&context.team)?
                .into_iter()
                .for_each(|total| self.sums.program().set_total(&total));
        }
        Ok(())
    }
}

impl Loops {
    /// How many indices the open loop has.
    pub fn open_indices(&self) -> u64 {
        self.open.as_ref().map_or(0, |open| open.run.terms().shape.indices())
    }

    /// Collective.
    pub fn begin(
        &mut self,
        context: &mut Context,
        mut shape: Shape,
        outputs: Result<Outputs>,
        may_gather: bool,
    ) -> Result<()> {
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
        let run = self.gear.start(
            context,
            shape,
            manner,
            own.and_then(|()| sums.check_room()),
            &mut sums,
        )?;
        context.note.take();
        self.open = Some(Box::new(Iteration {
            run,
            sums,
            state: Phase::Asking,
            last: 0..0,
            has_outputs,
            may_gather,
            thread: None,
        }));
        Ok(())
    }

    /// `thread` is the same for calls from one thread.
    #[inline]
    pub fn next_chunk(
        &mut self,
        context: &mut Context,
        thread: usize,
    ) -> Result<Option<Range<i64>>> {
        let (Some(open), gear) = (&mut self.open, &mut self.gear) else {
            fail!(State, "dole_loop_next was called with no loop open; call dole_loop_begin first");
        };
        if let Phase::Dry | Phase::Ended(_) = open.state {
            return Ok(None);
        }
        if *open.thread.get_or_insert(thread) != thread {
            // The time between two calls is no longer that of a chunk.
            open.run.stride().stop_growing();
            if open.has_outputs {
                let error = Status::State.because(
                    "dole_loop_next was called from a second thread in a loop with outputs; ask from one thread, and use threads within each chunk",
                );
                open.finish_chunk(context, gear, 0, false);
                Running { context, gear, run: &mut open.run }.fail(error);
            }
        }
        open.finish_chunk(context, gear, 0, true);
        open.advance(context, gear)?;
        let Phase::Running(items) = &open.state else { return Ok(None) };
        open.last = items.clone();
        Ok(Some(open.run.terms().shape.indices_of(items)))
    }

    /// Collective. `name` is that of the call, and `own` what this rank found wrong with it. It may
    /// `gather` an array, whose elements have a size.
    pub fn end(
        &mut self,
        context: &mut Context,
        name: &'static str,
        code: i32,
        mut own: Result<()>,
        gather: Option<(Box<dyn Variable>, usize)>,
    ) -> Result<()> {
        let arguments =
            [Argument::Number("result_size", gather.as_ref().map_or(0, |(_, size)| *size as i128))];
        let call = Call { name, arguments: &arguments };
        let (Some(mut open), gear) = (self.open.take(), &mut self.gear) else {
            let closed = Status::State.because(format!(
                "{name} was called with no loop open; call dole_loop_begin first"
            ));
            return context.agree(call, Err(closed), Vote::default()).map(drop);
        };
        if gather.is_some() && !open.may_gather {
            own =
                Err(Status::State
                    .because("to gather, the loop must start with dole_loop_begin_gather"));
        }
        if gather.is_some() && open.has_outputs {
            own = Err(Status::State.because("a loop with outputs ends with dole_loop_end; name every array with dole_loop_gather"));
        }
        let is_early = matches!(open.state, Phase::Asking | Phase::Running(_));
        let mut late_failure =
            (code != 0 && !matches!(open.state, Phase::Running(_))).then_some(code);
        open.finish_chunk(context, gear, code, false);
        let running = &mut Running { context, gear, run: &mut open.run };
        if !matches!(open.state, Phase::Ended(_)) {
            late_failure
                .take()
                .into_iter()
                .for_each(|code| _ = running.note_failure(open.last.clone(), code));
        }
        if is_early {
            running.run.account().flags |= LEFT_EARLY;
            running.stop();
        }
        let mut outcome = open.outcome(context, gear)?;

        gather.into_iter().for_each(|(array, size)| open.sums.program().gather(array, size, 1, 0));
        gear.delivery.subscribe(context.team.place(), open.sums.program().row_bytes() > 0);
        // The program may have offered a value, or found a failure, since its last chunk.
        let vote = Vote {
            flags: ENDS,
            sums: [late_failure.is_some().into(), 0, 0],
            most: [context.team.best_for_vote(), 0],
            ..Vote::default()
        };
        let tally = context.agree(call, own, vote)?;
        if tally.sums[0] > 0 && open.run.terms().is_journalled {
            // Nothing tells which of the chunks that were recorded as done is at fault.
            let retract = || {
                context.journal.as_ref().expect("the manager has it").borrow_mut().retract_loop()
            };
            team::broadcast(&context.team, retract)??;
        }
        if tally.sums[0] > 0
            && outcome.as_ref().err().is_none_or(|error| error.status == Status::Cancelled)
        {
            let running = &mut Running { context, gear, run: &mut open.run };
            late_failure
                .into_iter()
                .for_each(|code| _ = running.note_failure(open.last.clone(), code));
            let (failures, error) =
                std::mem::take(&mut running.run.account().failures).share(context, false)?;
            (gear.failures, outcome) = (failures, Err(error));
        }
        let outcome = outcome.and_then(|()| open.share(context, gear));
        context.team.learn_best(tally.most[0]);
        outcome
    }

    /// Collective: fails the call `name`, made while a loop is open. The loop stays open, unless
    /// another rank is ending it.
    pub fn refuse_while_open(&mut self, context: &mut Context, name: &'static str) -> Result<()> {
        let (mut open, gear) = (self.open.take().expect("a loop is open"), &mut self.gear);
        let running = &mut Running { context, gear, run: &mut open.run };
        if !matches!(open.state, Phase::Ended(_)) && !running.stray(&mut open.sums)? {
            open.finish_chunk(context, gear, 0, false);
            _ = open.outcome(context, gear)?;
        }
        let own = Err(Status::State
            .because(format!("{name} was called while a loop is open; call dole_loop_end first")));
        let (call, team) = (Call::named(name), &context.team);
        let tally = team.agree(call.vote(&own, Vote::default()), |_| ())?;
        self.open = (tally.flags & ENDS == 0).then_some(open);
        call.judge(team, own, tally).map(drop)
    }
}
