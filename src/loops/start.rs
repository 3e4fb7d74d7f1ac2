//! Opens a loop: checks and agrees on its arguments, and restores what a journal holds.

use std::ops::Range;

use super::Loops;
use super::claims::Claims;
use super::delivery::Audience;
use super::plan::Plan;
use super::records::Records;
use super::run::{Run, Running, Work, setting};
use super::supply::{COUNTER_WORD, Supply};
use crate::collective::{Argument, Call};
use crate::context::Context;
use crate::error::Result;
use crate::journal::{LoopKey, Piece};
use crate::options::{ManagerWorks, Schedule};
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
        work: &mut impl Work,
    ) -> Result<Run> {
        let entered = context.enter();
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

        let ordinal = self.started;
        self.started += 1;
        self.failures.clear();
        let journalled = context.options.journal.is_some() && shape.size > 0 && wanting > 0;
        let Shape { begin, end, grain, size, .. } = shape;
        let key = journalled.then_some(LoopKey { ordinal, begin, end, grain, size: size as u64 });
        let mut pieces = Vec::new();
        if let Some(key) = &key {
            pieces = context
                .journal
                .as_mut()
                .map_or(Vec::new(), |journal| journal.get_mut().take_pieces(key));
            let to_do = team.broadcast(|| gaps_between(&pieces, shape.items()))?;
            claims = prepare(claims.plan.restricted(to_do));
            // No rank may claim until every rank has prepared afresh.
            team.agree(Vote::default(), |_| false)?;
        }
        std::mem::swap(&mut self.stock, &mut self.next_stock);
        claims.supply.begin(team.round(), counter_base);
        let audience =
            Audience { ranks: wanting, beyond_the_managers_pool: flags & WANTED_ELSEWHERE != 0 };
        self.delivery.start(team, audience);

        let restored = shape.items() - claims.plan.positions;
        let records = Records::new(context, key, ordinal, restored, shape.items());
        let mut run = Run::new(shape, ordinal, claims, records, entered, team.now());
        self.running(context, &mut run).restore(&pieces, work)?;
        Ok(run)
    }
}

fn gaps_between(pieces: &[Piece], items: u64) -> Vec<Range<u64>> {
    let starts = [0].into_iter().chain(pieces.iter().map(|piece| piece.first + piece.count));
    let ends = pieces.iter().map(|piece| piece.first).chain([items]);
    starts.zip(ends).map(|(start, end)| start..end).filter(|gap| !gap.is_empty()).collect()
}

impl Running<'_> {
    fn restore(&mut self, pieces: &[Piece], work: &mut impl Work) -> Result<()> {
        let mut bytes = Vec::new();
        for piece in pieces {
            let journal = self.context.journal.as_mut().expect("the pieces came from it");
            if let Err(error) = journal.get_mut().read_piece(piece, &mut bytes) {
                self.fail(error);
                break;
            }
            work.restore(piece.first..piece.first + piece.count, &bytes, self.delivery);
            self.wait_while(work, |running| running.delivery.is_backed_up())?;
        }
        Ok(())
    }
}
