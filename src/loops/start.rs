//! Opens a loop: checks and agrees on its arguments, and restores what a journal holds.

use super::Loops;
use super::claims::Claims;
use super::close::{ENDS, PAST_DEADLINE};
use super::delivery::Audience;
use super::plan::Plan;
use super::records::Records;
use super::run::{Run, Running, Work, setting};
use super::supply::{COUNTER_WORD, Supply};
use crate::collective::{Argument, Call};
use crate::context::Context;
use crate::error::Result;
use crate::observe::Progress;
use crate::options::{ManagerWorks, OnError, Schedule};
use crate::resume::{LoopForm, Pass, Stopped};
use crate::transport::{Link, Vote};

/// Past this many ranks, a manager that must answer every claim does better not to work.
const MOST_RANKS_SERVED_WHILE_WORKING: usize = 32;
const WANTED_ELSEWHERE: u64 = 2;

/// A loop, as its caller describes it.
#[derive(Clone, Copy)]
pub struct Shape {
    pub name: &'static str,
    pub begin: i64,
    pub end: i64,
    /// The indices in a block of a reduction; zero for other loops.
    pub grain: u64,
    /// The bytes of one item's result.
    pub size: usize,
}

impl Shape {
    pub fn indices(&self) -> u64 {
        if self.end > self.begin { self.end.abs_diff(self.begin) } else { 0 }
    }

    pub fn items(&self) -> u64 {
        self.indices().div_ceil(self.grain.max(1))
    }

    /// The first index of an item, or the end.
    #[inline]
    pub fn index_of(&self, item: u64) -> i64 {
        self.begin.saturating_add_unsigned(item.saturating_mul(self.grain.max(1))).min(self.end)
    }
}

/// How this rank takes part in a loop.
#[derive(Clone, Copy)]
pub struct Manner {
    pub wants_results: bool,
    /// The most items that it takes at once under the automatic schedule.
    pub largest_bite: u64,
    /// False if it returns to the program between chunks, and so must not wait for busy ranks.
    pub lingers: bool,
}

fn workers(context: &Context) -> u64 {
    let place = &context.team.place;
    let manager_works = match context.options.manager_works {
        ManagerWorks::Yes => true,
        ManagerWorks::No => place.ranks == 1,
        ManagerWorks::Auto => {
            place.pools == 1
                || context.team.window().is_some()
                || context.options.schedule == Schedule::Static
                || place.ranks <= MOST_RANKS_SERVED_WHILE_WORKING
        }
    };
    place.ranks as u64 - u64::from(!manager_works)
}

fn plan(context: &Context, shape: &Shape) -> Plan {
    let options = &context.options;
    let schedule = match options.schedule {
        // Dealt in turn, the partial sums of a fast rank would pile up without bound.
        Schedule::Static if shape.grain > 0 && options.chunk.is_some() => Schedule::Dynamic,
        schedule => schedule,
    };
    let chunk = options.chunk.map(|indices| indices.div_ceil(shape.grain.max(1)));
    Plan::new(shape.items(), schedule, chunk, workers(context))
}

impl Loops {
    /// Collective. `own` is what this rank found wrong with its arguments.
    pub(super) fn start(
        &mut self,
        context: &mut Context,
        shape: Shape,
        manner: Manner,
        own: Result<()>,
        sequel: Option<(Run, Pass)>,
        work: &mut impl Work,
    ) -> Result<(Run, bool)> {
        let entered = sequel.as_ref().map_or_else(|| context.enter(), |(run, _)| run.entered);
        let (team, place) = (&context.team, &context.team.place);
        team.check_whole()?;
        let prepare = |plan: Plan| {
            let bite = manner.largest_bite / plan.width();
            let supply = Supply::with_latency(self.latency);
            Claims::new(&setting(team, &self.next_stock), plan, supply, bite, manner.lingers)
        };
        let mut claims = prepare(plan(context, &shape));
        self.delivery.subscribe(place, manner.wants_results);

        let arguments = [
            Argument::Number("begin", shape.begin.into()),
            Argument::Number("end", shape.end.into()),
            Argument::Number("grain", shape.grain.into()),
            Argument::Number("size", shape.size as i128),
        ];
        let window = team.window().filter(|_| place.is_manager());
        let vote = Vote {
            flags: if manner.wants_results && place.pool != 0 { WANTED_ELSEWHERE } else { 0 },
            sums: [manner.wants_results.into(), window.map_or(0, |w| w.add(COUNTER_WORD, 0)), 0, 0],
            ..Vote::default()
        };
        let call = Call { name: shape.name, arguments: &arguments };
        let Vote { flags, sums: [wanting, counter_base, ..], .. } = call.agree(team, own, vote)?;

        let journalled = context.options.journal.is_some() && shape.size > 0 && wanting > 0;
        let (last, mut pass) = sequel.unzip();
        if last.is_none() {
            self.started += 1;
            self.failures.clear();
        }
        let ordinal = self.started - 1;
        if journalled && pass.is_none() {
            let Shape { begin, end, grain, size, .. } = shape;
            let (gathered, joined) = if grain == 0 { (size as u64, 0) } else { (0, size as u64) };
            let form = LoopForm { begin, end, grain: grain.max(1), gathered, joined };
            pass = Some(team.broadcast(|| {
                let journal = context.journal.as_ref().expect("the manager has it");
                let pass = journal.borrow_mut().begin_loop(form, 0, ordinal, team.now());
                pass.inspect_err(|_| _ = journal.borrow_mut().end_loop(team.now()))
            })??);
        }
        if let Some(pass) = &pass {
            claims = prepare(claims.plan.restricted(pass.items.clone()));
            // No rank may claim until every rank has prepared afresh.
            team.agree(Vote::default(), |_| false)?;
        }
        work.begin_pass(&pass.unwrap_or_default());
        std::mem::swap(&mut self.stock, &mut self.next_stock);
        claims.supply.begin(team.round(), counter_base);
        let audience =
            Audience { ranks: wanting, beyond_the_managers_pool: flags & WANTED_ELSEWHERE != 0 };
        self.delivery.start(team, audience);

        let ((progress, done), failures) =
            last.map(|run| (run.progress, run.failures)).unwrap_or_default();
        let shows = context.options.progress && place.is_manager();
        let progress = progress
            .or_else(|| shows.then(|| Progress::new(&format!("loop {ordinal}"), team.now(), 0)));
        let records = Records::new(context, journalled, progress, done, shape.items());
        let mut run = Run::new(shape, ordinal, claims, records, entered, team.now());
        run.failures = failures;
        Ok((run, journalled))
    }

    /// Collective: a whole loop. `run_pass` runs this rank's part of each pass.
    pub(super) fn run_passes<W: Work>(
        &mut self,
        context: &mut Context,
        shape: Shape,
        manner: Manner,
        own: Result<()>,
        work: &mut W,
        mut run_pass: impl FnMut(&mut Running, &mut W) -> Result<()>,
    ) -> Result<()> {
        let (mut run, journalled) = self.start(context, shape, manner, own, None, work)?;
        let (mut is_restoring, mut deadline) = (false, None);
        loop {
            let running = &mut self.running(context, &mut run);
            if is_restoring {
                running.restore(work)?
            } else {
                run_pass(running, work)?
            }
            let (_, mut tally) = running.settle(work, Call::named(shape.name), Ok(()), ENDS)?;
            if !journalled {
                return self.conclude(context, run, tally, (Stopped::OtherLoop, 0));
            }
            let (team, journal) = (&context.team, context.journal.as_ref());
            let journal = || journal.expect("the manager has it").borrow_mut();
            if let (Ok(vote), false) = (&tally, is_restoring) {
                let failed = vote.sums[3] > 0 && context.options.on_error == OnError::Stop;
                if vote.flags & PAST_DEADLINE != 0 {
                    deadline = Some(run.claims.plan.positions - vote.sums[2]);
                }
                let next = team.broadcast(|| match failed || deadline.is_some() {
                    true => Ok(None),
                    false => journal().next_pass(team.now()),
                })?;
                match next {
                    Ok(next) => {
                        is_restoring = next.is_none();
                        let sequel = Some((run, next.unwrap_or_default()));
                        run = self.start(context, shape, manner, Ok(()), sequel, work)?.0;
                        continue;
                    }
                    Err(error) => tally = Err(error),
                }
            }
            let ended = team.broadcast(|| {
                let counts = journal().loop_counts();
                journal().end_loop(team.now()).map(|()| counts)
            })?;
            let (restored, unplanned) = ended.clone().unwrap_or_default();
            run.progress.0.iter_mut().for_each(|progress| progress.set_restored(restored));
            run.progress.1 = (run.progress.1 + restored).min(shape.items());
            let flags = if deadline.is_some() { PAST_DEADLINE } else { 0 };
            let tally = tally.and_then(|vote| ended.map(|_| Vote { flags, ..vote }));
            let left = (Stopped::JournalledLoop, unplanned + deadline.unwrap_or(0));
            return self.conclude(context, run, tally, left);
        }
    }
}

impl Running<'_> {
    fn restore(&mut self, work: &mut impl Work) -> Result<()> {
        let mut bytes = Vec::new();
        while let Some(journal) = &mut self.context.journal {
            match journal.get_mut().next_restored(&mut bytes) {
                Ok(Some(items)) => work.restore(items, &bytes, self.delivery),
                Ok(None) => break,
                Err(error) => {
                    self.fail(error);
                    break;
                }
            }
            self.wait_while(work, |running| running.delivery.is_backed_up())?;
        }
        Ok(())
    }
}
