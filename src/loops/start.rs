//! Opens a loop: agrees on its arguments, and decides how it is cut.

use std::ops::Range;

use super::Gear;
use super::delivery::Audience;
use super::harvest::Harvest;
use super::plan::Plan;
use super::run::{Run, Running};
use super::shape::Shape;
use super::stride::Stride;
use super::terms::Terms;
use super::tiles::{COARSE_TILES, SlowParts, Tiling};
use crate::balance::{Header, Policy};
use crate::collective::{Argument, Call};
use crate::context::Context;
use crate::error::Result;
use crate::observe::{Label, Progress};
use crate::options::{ManagerWorks, Schedule};
use crate::resume::{LoopForm, Pass};
use crate::team::{self, Vote};
use crate::time::MICROSECOND;

/// Flags of the opening vote. The rank: wants results, and is not on the manager's host; has not
/// run this loop before; had to wait or to help in it; ran it in long ranges. The
/// others say where it met slow items.
const WANTED_ELSEWHERE: u64 = 1 << 1;
const IS_NEW: u64 = 1 << 2;
const WAS_UNEVEN: u64 = 1 << 3;
const WAS_WIDE: u64 = 1 << 4;

/// The most tiles that a rank's share can have.
const MOST_TILES: u64 = 1 << 14;
/// A hundred times what a tile costs: to run, to read for one rank that gathers, and for each byte of
/// a value that it leaves unjoined; and what a range costs. A loop that took this long can afford one.
const PER_TILE: u64 = 50 * MICROSECOND;
const PER_TILE_READ: u64 = 2 * MICROSECOND;
const PER_JOINED_BYTE: u64 = 100;
const PER_RANGE: u64 = 10 * MICROSECOND;

/// The most indices between two steps. Even if they are free, the step then costs a percent or two.
pub const LONGEST_SPAN: u64 = 8192;

/// What a callback gets.
#[derive(Clone, Copy, PartialEq)]
pub enum Body {
    Index,
    Range,
    Block,
}

/// How this rank takes part in a loop.
#[derive(Clone, Copy)]
pub struct Manner<'a> {
    pub body: Body,
    pub wants_results: bool,
    /// The most items for which it has room at once.
    pub limit: u64,
    pub lingers: bool,
    /// What a journal records of each index and each block, and a hash of their layout.
    pub recorded: (usize, usize, u64),
    /// Whether it is journalled even if no rank wants its results as it runs.
    pub has_outputs: bool,
    pub outputs: &'a str,
}

/// The most items for a callback that cannot be interrupted, of a rank that has so many. However
/// cheap they have been, the next may be costly, so this keeps any one to a small part of the loop.
fn largest_range(each: u64) -> u64 {
    (each >> 14).max((each / 64).min(32))
}

/// How many items may pass between looks at the clock. A look costs a few nanoseconds, so all the
/// looks of a loop come to some tens of microseconds.
pub fn stretch(context: &Context, each: u64) -> usize {
    if context.options.deadline.is_some() { 1 } else { (each >> 13).clamp(1, 128) as usize }
}

/// `took` is how long the loop's last call did.
pub fn stride(body: Body, each: u64, limit: u64, took: Option<u64>) -> Stride {
    let affordable = took.map_or(u64::MAX, |took| {
        (u128::from(each) * u128::from(PER_RANGE) / u128::from(took.max(1))) as u64
    });
    match body {
        // A callback that turns slow holds up only itself, since the rest goes back at the next look.
        Body::Index => {
            let was_brief = took.is_some_and(|took| took < Policy::BURST);
            let cap = if was_brief { each + 1 } else { (each / 64).max((each / 4).min(32)) };
            Stride::new(cap.min(LONGEST_SPAN), limit, false)
        }
        Body::Range => Stride::new(largest_range(each).min(affordable), limit, true)
            .expecting(took.unwrap_or(0) / each.max(1)),
        Body::Block => Stride::new(largest_range(each).min(affordable).min(128), limit, false),
    }
}

/// Whether the manager runs items. Where it alone has the next chunk to give, and no mate to
/// answer for it, each of its callbacks would hold up the rest.
fn manager_works(context: &Context) -> bool {
    let place = context.team.place();
    match context.options.manager_works {
        _ if place.ranks == 1 || context.options.all_manage => true,
        ManagerWorks::Auto
            if matches!(context.options.schedule, Schedule::Dynamic | Schedule::Guided) =>
        {
            place.ranks == 2 || context.team.roster().seats(0) > 1
        }
        choice => choice != ManagerWorks::No,
    }
}

fn plan(context: &Context, shape: &Shape) -> Plan {
    let options = &context.options;
    let schedule = match options.schedule {
        // Dealt in turn, the partial sums of a fast rank would pile up without bound.
        Schedule::Static if shape.grain > 0 && options.chunk.is_some() => Schedule::Dynamic,
        schedule => schedule,
    };
    let chunk = options.chunk.map(|indices| indices.div_ceil(shape.grain.max(1)));
    let workers = context.team.place().ranks as u64 - u64::from(!manager_works(context));
    Plan::new(shape.items(), schedule, chunk, workers)
}

impl Gear {
    /// Collective. `own` is what this rank found wrong with its arguments.
    pub(super) fn start(
        &mut self,
        context: &mut Context,
        shape: Shape,
        manner: Manner,
        own: Result<()>,
        work: &mut impl Harvest,
    ) -> Result<Run> {
        let (entered, place) = (context.enter(), *context.team.place());
        self.delivery.subscribe(&place, manner.wants_results);
        let past = self.history.recall(&shape).copied();
        let flag = |is_set: bool, flag: u64| if is_set { flag } else { 0 };
        let vote = Vote {
            flags: flag(manner.wants_results && place.host != 0, WANTED_ELSEWHERE)
                | past.map_or(IS_NEW, |past| {
                    flag(!past.was_even, WAS_UNEVEN)
                        | flag(past.stride.width() > 1, WAS_WIDE)
                        | past.slow.as_flags()
                }),
            sums: [manner.wants_results.into(), 0, 0],
            most: [past.map_or(0, |past| past.took), 0],
            ..Vote::default()
        };
        let arguments = [
            Argument::Number("begin", shape.begin.into()),
            Argument::Number("end", shape.end.into()),
            Argument::Text(manner.outputs),
            Argument::Number("grain", shape.grain.into()),
            Argument::Number("size", shape.size as i128),
        ];
        let call = Call { name: shape.name, arguments: &arguments };
        let Vote { flags, sums: [wanting, ..], most: [took, _], .. } =
            context.agree(call, own, vote)?;

        let (team, options, ordinal) = (&context.team, &context.options, self.started[0]);
        self.started[0] += 1;
        self.failures.clear();
        self.pulses.begin(team.open_round());
        self.delivery.start(
            team,
            Audience { ranks: wanting, beyond_the_managers_host: flags & WANTED_ELSEWHERE != 0 },
        );

        let (took, (gathered, joined, layout)) =
            ((flags & IS_NEW == 0).then_some(took), manner.recorded);
        // A rank that gathers reads the tiles of all.
        let reading = if gathered > 0 { place.ranks as u64 * PER_TILE_READ } else { 0 };
        let per_tile = PER_TILE + reading + joined as u64 * PER_JOINED_BYTE;
        let most = match took {
            _ if flags & WAS_WIDE != 0 => 1,
            Some(took) => (took / per_tile).min(MOST_TILES),
            // A range may be meant for threads, and a block's value may be large.
            None if manner.body == Body::Index => COARSE_TILES,
            None => 1,
        };
        let mut stride =
            stride(manner.body, shape.items() / place.ranks as u64, manner.limit, took);
        // One range for a whole share would be long to lose to a kill or a deadline.
        let is_even = flags & (WAS_UNEVEN | IS_NEW) == 0
            && options.journal.is_none()
            && options.deadline.is_none();
        past.into_iter()
            .for_each(|past| stride = stride.after(&past.stride, is_even, shape.body != 0));
        let is_journalled = options.journal.is_some()
            && gathered + joined > 0
            && (wanting > 0 || manner.has_outputs);
        let (works, began) = (manager_works(context), team.now());
        let terms = Terms {
            shape,
            label: Label::Loop(ordinal as u32),
            ordinal,
            is_journalled,
            has_pulses: is_journalled || options.progress,
            worker: (works || !place.is_manager())
                .then(|| (place.rank - usize::from(!works && place.rank > place.manager)) as u64),
            owned: None,
            lingers: manner.lingers || place.hosts > 1,
            items: shape.items(),
            tiling: Tiling { most, slow: SlowParts::from_flags(flags) },
            began,
            entered,
        };
        let progress = (options.progress && place.is_manager())
            .then(|| Progress::new(&format!("loop {ordinal}"), began));
        let pass = is_journalled.then(|| {
            let (begin, end, grain) = (shape.begin, shape.end, shape.grain.max(1));
            let form =
                LoopForm { begin, end, grain, gathered: gathered as u64, joined: joined as u64 };
            team::broadcast(team, || {
                let mut journal =
                    context.journal.as_ref().expect("the manager has it").borrow_mut();
                journal
                    .begin_loop(form, layout, ordinal, began)
                    .inspect_err(|_| _ = journal.end_loop(began))
            })?
        });
        let mut run = Run::new(terms, plan(context, &shape), stride, progress);
        open_pass(&mut Running { context, gear: self, run: &mut run }, pass.transpose()?, work);
        Ok(run)
    }
}

/// Starts on the items of a journal's `pass`, or on all.
pub fn open_pass(running: &mut Running, pass: Option<Pass>, work: &mut impl Harvest) {
    let (terms, place) = (running.run.terms(), running.context.team.place());
    let mut plan = plan(running.context, &terms.shape);
    if let Some(pass) = pass {
        work.begin_pass(&pass);
        plan = plan.restricted(pass.items);
    }
    let plan = plan.tiled(terms.tiling);
    let own = match (plan.schedule(), terms.worker) {
        (Schedule::Auto, Some(worker)) => plan.share(worker),
        (Schedule::Dynamic | Schedule::Guided, _) if place.is_manager() => [0..plan.units(), 0..0],
        _ => [0..0, 0..0],
    };
    let due = plan.positions();
    running.begin_pass(Some(plan), due, own.into_iter().map(header), work);
}

/// Of tickets that need no payloads.
pub fn header(tickets: Range<u64>) -> Header {
    let order = i64::MIN.wrapping_add_unsigned(tickets.start);
    Header { first: tickets.start, count: tickets.end - tickets.start, order, ..Header::default() }
}
