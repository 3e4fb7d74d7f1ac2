//! Computations that cross from one engine to another. To the engine that lends one it is a job,
//! and to the engine that unfolds it a *guest*: a root like an insertion, with a negative id.

use std::ops::Range;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::definitions::Form;
use super::frame::{Destination, Fork, FrameKey, FrameState, Goal, Inherited, Invocation};
use super::jobs::{frame_of, ticket_of};
use super::launch::{Berth, Links};
use super::rules::{INPUT, Nameable, Rules, named_tasks};
use super::unfold::Chore;
use super::value::{Arguments, Gather};
use super::{Definitions, Earlier, Engine, Id, IdMap, Job, Kind, Portion, RawRule, Reach, Report};
use crate::schedule::{Line, Turn};

/// A bulk of more copies than this is lent in portions, each of which may be cut again.
const COPIES_UNFOLDED: u64 = 64;
/// Into so many, or two for each rank at the first cut.
const PORTIONS: u64 = 16;
/// Guests that any rank could unfold count down from -1, so that the newest goes first. Those that
/// only this one can count up from here.
const FIRST_ERRAND: Id = Id::MIN / 2;

/// What a job passes on to its children.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Heritage {
    /// The insertion that it all began with, and the stamp of that manager's definitions.
    pub origin: Id,
    pub stamp: Option<u64>,
    pub priority: i64,
    pub index: i64,
    pub error: i32,
    pub last_rank: i32,
    pub on_rank: Option<u32>,
    pub ranks: u32,
    pub feeds_step: bool,
}

impl Heritage {
    pub fn of_insertion(id: Id) -> Heritage {
        Heritage::of(&Inherited::of_insertion(id), (id, None))
    }

    fn of(context: &Inherited, (origin, stamp): (Id, Option<u64>)) -> Heritage {
        let &Inherited { priority, index, error, last_rank, on_rank, ranks, feeds_step, .. } =
            context;
        Heritage { origin, stamp, priority, index, error, last_rank, on_rank, ranks, feeds_step }
    }

    pub fn is_placed(&self) -> bool {
        (self.priority, self.on_rank, self.ranks) != (0, None, 1)
    }
}

/// What a guest begins with.
#[derive(Serialize, Deserialize)]
pub enum Start {
    /// The end of a callback that ran on some rank.
    Report(i32, Report),
    Portion(Portion, Bytes, Vec<Bytes>),
    /// An insertion whose predecessors have ended, with its other rules.
    Insertion(Kind, Vec<RawRule>, Bytes, Vec<Bytes>),
}

#[derive(Default)]
pub struct Guests {
    /// The origin and stamp of each that is live.
    origins: IdMap<(Id, Option<u64>)>,
    admitted: Id,
    /// The rules of insertions that will go to the arbiter once their gates open.
    errand_rules: IdMap<Vec<RawRule>>,
}

impl Guests {
    /// Whether it is a guest that any rank could unfold.
    pub fn is_free(root: Id) -> bool {
        (FIRST_ERRAND / 2..0).contains(&root)
    }

    pub fn origin(&self, root: Id) -> (Id, Option<u64>) {
        if root < 0 { self.origins[&root] } else { (root, None) }
    }

    pub fn heritage(&self, context: &Inherited) -> Heritage {
        Heritage::of(context, self.origin(context.root))
    }

    pub fn forget(&mut self, root: Id) {
        if root < 0 {
            self.origins.remove(&root);
        } else if !self.errand_rules.is_empty() {
            self.errand_rules.remove(&root);
        }
    }
}

impl Engine {
    /// Begins a guest, and returns its id. Unless it `is_free`, it could not be unfolded elsewhere.
    pub fn admit(
        &mut self,
        definitions: &Definitions,
        heritage: Heritage,
        start: Start,
        is_free: bool,
    ) -> Id {
        self.guests.admitted += 1;
        let root =
            if is_free { -self.guests.admitted } else { FIRST_ERRAND + self.guests.admitted };
        self.guests.origins.insert(root, (heritage.origin, heritage.stamp));
        let Heritage { priority, index, error, last_rank, on_rank, ranks, feeds_step, .. } =
            heritage;
        let context = Inherited {
            priority,
            index,
            error,
            last_rank,
            on_rank,
            ranks,
            feeds_step,
            ..Inherited::of_insertion(root)
        };
        match start {
            Start::Report(rank, report) => {
                let gate = self.add_root(context, 0);
                self.take_report(definitions, context, Destination::Part(gate, 0), rank, report);
            }
            Start::Portion(portion, input, inputs) => {
                let arguments =
                    Arguments { input, inputs: (!inputs.is_empty()).then(|| inputs.into()) };
                let gate = self.add_root(context, 0);
                self.unfold(definitions, portion, arguments, (context, Destination::Part(gate, 0)));
            }
            Start::Insertion(kind, raw, input, inputs) => {
                let mut links = Links::named();
                inputs
                    .into_iter()
                    .for_each(|value| links.add_ended(INPUT, Earlier::Succeeded(Some(value))));
                let rules = Rules::parse(definitions, &raw, Nameable::None)
                    .expect("the owner has checked them");
                let gate = self.launch(
                    definitions,
                    kind,
                    input,
                    rules,
                    links,
                    (context, Destination::Result(kind)),
                );
                self.roots.insert(root, gate.expect("it is named, so it has a gate"));
            }
        }
        self.settle(definitions);
        root
    }

    /// What the children of a job that is out would inherit.
    pub fn heritage(&self, ticket: u64) -> Heritage {
        self.guests.heritage(&self.frames[frame_of(ticket)].context)
    }

    pub fn is_out(&self, ticket: u64) -> bool {
        self.frames.get(frame_of(ticket)).is_some()
    }

    /// Whether a job that is out is part of a guest that any rank could unfold.
    pub fn is_of_free_guest(&self, ticket: u64) -> bool {
        Guests::is_free(self.frames[frame_of(ticket)].context.root)
    }

    /// For each guest that has nothing offered: the tickets of its jobs that are out.
    pub fn guests_at_rest(&self) -> IdMap<Vec<u64>> {
        let mut jobs: IdMap<Vec<u64>> =
            self.guests.origins.keys().map(|&root| (root, Vec::new())).collect();
        for (key, frame) in self.frames.iter() {
            match frame.state {
                FrameState::Offered { .. } => _ = jobs.remove(&frame.context.root),
                FrameState::Running | FrameState::Lent(..) => jobs
                    .get_mut(&frame.context.root)
                    .into_iter()
                    .for_each(|out| out.push(ticket_of(key))),
                _ => {}
            }
        }
        jobs
    }

    /// Whether a kind goes out as one job, for the rank that takes it to unfold.
    pub(super) fn may_lend(
        &self,
        definitions: &Definitions,
        kind: Kind,
        context: &Inherited,
    ) -> bool {
        self.lends
            && definitions.get(kind).reach == Reach::AnyRank
            && (context.priority, context.on_rank, context.ranks) == (0, None, 1)
    }

    pub(super) fn offer_portion(
        &mut self,
        portion: Portion,
        arguments: Arguments,
        (context, destination): Berth,
    ) {
        self.offer(
            FrameState::Offered { callback: 0, portion: Some(Box::new(portion)), arguments },
            (context, destination),
        );
    }

    pub(super) fn unfold(
        &mut self,
        definitions: &Definitions,
        portion: Portion,
        arguments: Arguments,
        place: Berth,
    ) {
        let run = Invocation { kind: portion.kind, arguments, turns: Default::default() };
        match portion.copies {
            Some(copies) => self.fork_bulk(definitions, run, copies, place),
            None => self.begin_here(definitions, run, place, false),
        }
    }

    /// Begins some copies of a bulk: each as a part, or in portions.
    pub(super) fn fork_bulk(
        &mut self,
        definitions: &Definitions,
        run: Invocation,
        copies: Range<u64>,
        (context, destination): Berth,
    ) {
        let Form::Bulk { count: all, .. } = definitions.get(run.kind).form else {
            unreachable!("only a bulk has copies")
        };
        let count = copies.end - copies.start;
        let portions =
            if count == all { PORTIONS.max(2 * definitions.ranks() as u64) } else { PORTIONS };
        let is_cut = count > COPIES_UNFOLDED && self.may_lend(definitions, run.kind, &context);
        let each = if is_cut { count.div_ceil(portions) } else { 1 };
        let goal = Goal::All {
            values: Gather::new(context.feeds_step).splicing(each > 1),
            incomplete: false,
        };
        let fork = Fork { copies, each, ..Fork::new(Some(run), count.div_ceil(each), goal) };
        let stopped = self.frames.is_stopped(destination);
        let frame = self.add_fork(fork, (context, destination));
        self.frames[frame].stopped = stopped;
        self.work.push(Chore::Advance(frame));
    }

    /// For an insertion that needs the arbiter, on another manager: a gate that waits for its
    /// predecessors, and for earlier insertions that take turns where it does.
    pub(super) fn launch_errand(
        &mut self,
        definitions: &Definitions,
        run: Invocation,
        (raw, rules): (&[RawRule], Rules),
        mut links: Links,
        place: Berth,
    ) -> FrameKey {
        let mut lines = Vec::from_iter(
            rules.holds.in_order.iter().copied().chain(definitions.shape(run.kind).ordered()),
        );
        lines.sort_unstable();
        lines.dedup();
        let turn = |line| Turn { line, number: self.scheduler.reserve(line, 1).start };
        links.constraints.turns = lines.into_iter().map(Line::Start).map(turn).collect();
        let others = raw.iter().copied().filter(|&rule| named_tasks(&[rule]).next().is_none());
        self.guests.errand_rules.insert(place.0.root, others.collect());
        self.add_gate(definitions, run, links, place)
    }

    /// Gives `run` back, unless its gate was one of those.
    pub(super) fn send_errand(
        &mut self,
        run: Invocation,
        (context, destination): Berth,
    ) -> Option<Invocation> {
        let rules = (!self.guests.errand_rules.is_empty())
            .then(|| self.guests.errand_rules.remove(&context.root));
        let Some(rules) = rules.flatten() else { return Some(run) };
        let ticket = ticket_of(self.frames.add(FrameState::Running, context, destination));
        let inputs = run.arguments.inputs.map_or(Vec::new(), |inputs| inputs.to_vec());
        self.callbacks += 1;
        self.errands
            .push_back((ticket, Start::Insertion(run.kind, rules, run.arguments.input, inputs)));
        None
    }

    /// The ticket of a job that only the arbiter can begin, in the order in which it must.
    pub fn next_errand(&mut self) -> Option<(u64, Start)> {
        self.errands.pop_front()
    }

    /// Hands out the oldest job of a guest that any rank could unfold, which has the most beneath it.
    pub fn oldest_of_guest(&mut self) -> Option<Job> {
        self.searched.take_oldest().map(|frame| self.hand_out(frame))
    }

    /// Hands out the newest of them, which goes depth first.
    pub fn next_of_guest(&mut self) -> Option<Job> {
        self.searched.take_newest().map(|frame| self.hand_out(frame))
    }

    /// Whether that is a run of this `callback`, and the engine has nothing else to be seen to.
    pub fn goes_on_with(&self, callback: u32) -> bool {
        let is_like = |frame| matches!(self.frames[frame].state, FrameState::Offered { callback: next, portion: None, .. } if next == callback);
        self.offered()
            + self.pinned.len()
            + self.ended.len()
            + self.errands.len()
            + self.recalls.len()
            == 0
            && self.searched.newest().is_some_and(is_like)
    }

    /// About how many of those there are.
    #[inline]
    pub fn offered_by_guests(&self) -> usize {
        self.searched.len()
    }
}
