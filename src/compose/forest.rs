//! The computations that are running on one rank, as trees of frames: how each form begins, and
//! what it does when a part ends. [`Forest::settle`] must follow every change.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::ops::Range;

use bytes::Bytes;

use super::brood::Brood;
use super::definitions::Form;
use super::fork::{Advance, Branch, BranchSpan, Fork};
use super::frame::{Berth, Dependent, Destination, Frame, FrameKey, FrameState, Frames, Inherited};
use super::guests::Start;
use super::ids::IdMap;
use super::invocation::{Finish, Invocation};
use super::links::Links;
use super::offers::{Offers, Pick};
use super::rules::{Nameable, RawRule, Rules, named_tasks};
use super::shape::Reserved;
use super::value::{Arguments, Value};
use super::{Child, Definitions, Effects, Ended, Id, Kind, Outcome, Portion, Reach, Report};
use crate::error::Result;
use crate::headroom::Need;
use crate::schedule::{Decision, Scheduler};

/// At most what a rule, or a turn in a line, takes in the scheduler's lists and queues.
pub const RULE_BYTES: usize = 128;
/// A bulk unfolds this many copies beyond those that the ranks need, so that short ones can be
/// handed out in batches...
const SPARE_COPIES: u64 = 4096;
/// ...unless there are this many frames already.
const CROWDED: usize = 1 << 17;

enum Chore {
    Begin(Invocation, Berth),
    Deliver(Destination, Finish),
    /// Begin a fork's next part, or end the fork.
    Advance(FrameKey),
    /// End closed gates and offered callbacks, the last first.
    Cancel(Vec<FrameKey>),
}

pub struct Forest {
    scheduler: Scheduler<FrameKey>,
    frames: Frames,
    chores: Vec<Chore>,
    offers: Offers,
    /// Those that are offered or out.
    jobs: usize,
    /// Whether it offers portions.
    lends: bool,
    /// The rules of insertions that will go to the arbiter once their gates open.
    errand_rules: IdMap<Vec<RawRule>>,
    errands: VecDeque<(FrameKey, Start)>,
    recalls: VecDeque<FrameKey>,
    ended: VecDeque<Ended>,
    /// What the children of each live root have done, if anything, and of those in `ended`.
    spawned: IdMap<Effects>,
    /// Counts completions, to date forks by.
    completions: u64,
    /// Counts the parts of all forks.
    branches: u64,
}

impl Forest {
    pub fn new() -> Forest {
        Forest {
            scheduler: Scheduler::new(),
            frames: Frames::default(),
            chores: Vec::new(),
            offers: Offers::default(),
            jobs: 0,
            lends: false,
            errand_rules: IdMap::default(),
            errands: VecDeque::new(),
            recalls: VecDeque::new(),
            ended: VecDeque::new(),
            spawned: IdMap::default(),
            completions: 0,
            branches: 0,
        }
    }

    #[inline]
    pub fn frames(&self) -> &Frames {
        &self.frames
    }

    pub fn scheduler(&self) -> &Scheduler<FrameKey> {
        &self.scheduler
    }

    #[inline]
    pub fn offers(&self) -> &Offers {
        &self.offers
    }

    #[inline]
    pub fn jobs(&self) -> usize {
        self.jobs
    }

    pub fn set_lending(&mut self, lends: bool) {
        self.lends = lends;
    }

    /// Grows the big tables for so many more frames and gates, if that leaves room for `bytes`.
    pub fn make_room(
        &mut self,
        definitions: &Definitions,
        need: Need,
        frames: usize,
        gates: usize,
        bytes: usize,
    ) -> Result<()> {
        let serializers =
            if gates > 0 { definitions.places().len() } else { self.scheduler.serializer_count() };
        let tables = self.frames.growth(frames) + self.scheduler.growth(gates, serializers);
        need.check(tables + bytes, self.frames.len())?;
        self.frames.make_room(frames)?;
        self.scheduler.make_room(gates, serializers)
    }

    pub fn make_room_for_roots(&mut self, count: usize) -> Result<()> {
        self.frames.make_room_for_roots(count)
    }

    /// Gives a plain task or a guest, which started elsewhere, an open gate.
    pub fn add_root(&mut self, context: Inherited, kind: Kind) -> FrameKey {
        let gate = self.frames.add(FrameState::Running, context, Destination::Result(kind));
        let task = self.scheduler.add_active(gate);
        self.frames[gate].state = FrameState::Open { task, output: Dependent::End };
        gate
    }

    /// Adds to `links` a rule that names the task behind a `gate`.
    pub fn link(&mut self, links: &mut Links, rule: i32, gate: FrameKey) {
        links.add_live(rule, &mut self.frames[gate]);
    }

    /// Returns the gate, if the run needs one.
    pub fn launch(
        &mut self,
        definitions: &Definitions,
        (kind, input, rules): (Kind, Bytes, Rules),
        mut links: Links,
        (mut context, destination): Berth,
    ) -> Option<FrameKey> {
        let kind = links.add_rules(definitions, &mut self.scheduler, (kind, rules), &mut context);
        let turns = Reserved::new(&mut self.scheduler, definitions.shape(kind));
        let run = Invocation { kind, arguments: input.into(), turns };
        if links.need_a_gate() {
            return Some(self.add_gate(definitions, run, links, (context, destination)));
        }
        self.chores.push(Chore::Begin(run, (context, destination)));
        None
    }

    /// The same for an insertion that only the arbiter can run. Its gate waits for its predecessors,
    /// and for earlier insertions that take turns where it does.
    pub fn launch_errand(
        &mut self,
        definitions: &Definitions,
        (kind, input, rules): (Kind, Bytes, Rules),
        raw: &[RawRule],
        mut links: Links,
        place: Berth,
    ) {
        links.line_up(&mut self.scheduler, Vec::new(), &rules.holds, definitions.shape(kind));
        let others = raw.iter().copied().filter(|&rule| named_tasks(&[rule]).next().is_none());
        self.errand_rules.insert(place.0.root, others.collect());
        self.add_gate(definitions, Invocation::new(kind, input.into()), links, place);
    }

    /// Begins a portion here.
    pub fn unfold(
        &mut self,
        definitions: &Definitions,
        portion: Portion,
        arguments: Arguments,
        place: Berth,
    ) {
        let run = Invocation::new(portion.kind, arguments);
        match portion.copies {
            Some(copies) => self.fork_bulk(definitions, run, copies, place),
            None => self.begin_here(definitions, run, place, false),
        }
    }

    pub fn favour_next_guest(&mut self) {
        self.offers.favour_next_guest();
    }

    /// The frame of the offer that [`Forest::hand_out`] would give.
    #[inline]
    pub fn peek(&mut self, pick: Pick) -> Option<FrameKey> {
        self.offers.peek(pick, &self.frames)
    }

    /// An offered frame, with its callback or its portion, and its arguments.
    #[inline(always)]
    pub fn hand_out(&mut self, pick: Pick) -> Option<(FrameKey, u32, Option<Portion>, Arguments)> {
        let key = self.offers.take(pick, &self.frames)?;
        let state = &mut self.frames[key].state;
        let FrameState::Offered { callback, portion, arguments } =
            std::mem::replace(state, FrameState::Running)
        else {
            unreachable!("a callback is offered once")
        };
        if let Some(portion) = &portion {
            *state = FrameState::Lent(portion.clone(), arguments.clone());
        }
        Some((key, callback, portion.map(|portion| *portion), arguments))
    }

    /// A frame that was handed out has ended.
    #[inline]
    pub fn complete(
        &mut self,
        definitions: &Definitions,
        key: FrameKey,
        rank: i32,
        report: Report,
    ) {
        let Frame { state, context, destination, .. } = self.frames.remove(key);
        self.jobs -= 1;
        if let (FrameState::Lent(portion, arguments), Report::Declined) = (state, &report) {
            // Its parts go before its siblings, which so stay whole for other ranks to take.
            self.completions += 1;
            return self.unfold(definitions, *portion, arguments, (context, destination));
        }
        self.take_report(definitions, (context, destination), rank, report);
    }

    pub fn take_report(
        &mut self,
        definitions: &Definitions,
        (mut context, destination): Berth,
        rank: i32,
        report: Report,
    ) {
        self.completions += 1;
        if rank >= 0 {
            context.last_rank = rank;
        }
        let outcome = match report {
            Report::Ended(outcome) => outcome.map(Value::Whole),
            Report::Joined(parts) => {
                Value::joining(parts).map_or_else(Outcome::from, Outcome::Value)
            }
            Report::Declined => unreachable!("only a portion is declined"),
            Report::Spawned { result, children } if children.is_empty() => {
                Outcome::Value(Value::Whole(result.unwrap_or_default()))
            }
            Report::Spawned { .. } if self.frames.is_stopped(destination) => Outcome::Cancelled,
            Report::Spawned { result, children } => {
                match self.spawn(definitions, result, children, (context, destination)) {
                    Ok(()) => return,
                    Err(error) => error.into(),
                }
            }
        };
        self.deliver(definitions, destination, Finish { outcome, rank: context.last_rank });
    }

    /// Notes what the children of a root have done.
    pub fn credit(&mut self, root: Id, effects: Effects) {
        let all = self.spawned.entry(root).or_default();
        *all = *all | effects;
    }

    /// Cancels these frames and all within them. Nothing ends until all have been marked, so what
    /// one of them frees cannot start another.
    pub fn stop(&mut self, mut frames: Vec<FrameKey>) {
        let mut unstarted = Vec::new();
        while let Some(key) = frames.pop() {
            let frame = &mut self.frames[key];
            if std::mem::replace(&mut frame.stopped, true) {
                continue;
            }
            match frame.state {
                FrameState::Closed { .. } | FrameState::Offered { .. } => unstarted.push(key),
                FrameState::Running | FrameState::Lent(..) => self.recalls.push_back(key),
                _ => frames.extend(self.frames.children(key)),
            }
        }
        self.chores.push(Chore::Cancel(unstarted));
    }

    /// Cancels every root, and settles.
    pub fn stop_all(&mut self, definitions: &Definitions) {
        self.stop(self.frames.gates());
        self.settle(definitions);
        // Or the next call would search all the room that these took.
        self.frames.shrink_roots();
    }

    /// See [`Scheduler::relent`].
    pub fn relent(&mut self) -> bool {
        self.scheduler.relent()
    }

    /// Decides everything that can be.
    pub fn settle(&mut self, definitions: &Definitions) {
        loop {
            while let Some(chore) = self.chores.pop() {
                match chore {
                    Chore::Begin(run, place) => self.begin(definitions, run, place),
                    Chore::Deliver(destination, end) => self.deliver(definitions, destination, end),
                    Chore::Advance(fork) => self.advance(definitions, fork),
                    Chore::Cancel(mut frames) => {
                        if let Some(frame) = frames.pop() {
                            self.chores.push(Chore::Cancel(frames));
                            self.cancel_unstarted(frame);
                        }
                    }
                }
            }
            match self.scheduler.next_decision() {
                Some(Decision::Active(gate)) => self.open(definitions, gate),
                Some(Decision::Cancelled(gate)) => self.cancel_unstarted(gate),
                None if self.jobs == 0 && self.scheduler.relent() => {}
                None => break,
            }
        }
        self.offers.tidy(&self.frames, self.jobs);
    }

    /// Whether one of the three calls below would give something.
    #[inline]
    pub fn has_output(&self) -> bool {
        self.ended.len() + self.errands.len() + self.recalls.len() > 0
    }

    #[inline]
    pub fn next_ended(&mut self) -> Option<Ended> {
        let mut ended = self.ended.pop_front()?;
        if !self.spawned.is_empty() {
            ended.spawned = self.spawned.remove(&ended.id).unwrap_or_default();
        }
        Some(ended)
    }

    #[inline]
    pub fn next_errand(&mut self) -> Option<(FrameKey, Start)> {
        self.errands.pop_front()
    }

    /// A frame that is out, and should stop.
    #[inline]
    pub fn next_recall(&mut self) -> Option<FrameKey> {
        std::iter::from_fn(|| self.recalls.pop_front()).find(|&key| self.frames.get(key).is_some())
    }

    /// Starts a callback's children in its place, or none of them.
    fn spawn(
        &mut self,
        definitions: &Definitions,
        result: Option<Bytes>,
        children: Vec<Child>,
        (mut context, destination): Berth,
    ) -> Result<()> {
        let count = children.len();
        let rules: usize = children.iter().map(|child| child.rules.len()).sum();
        let gates = count.min(2 * rules + 1);
        // The stack of chores, and the heap of offers, may each end at twice the size they need.
        let bytes = count * 3 * size_of::<Chore>() + rules * RULE_BYTES;
        self.make_room(definitions, Need::NewWork, 1 + count + gates, gates, bytes)?;
        let mut brood = Brood::survey(definitions, &children, result.is_some())?;
        context.order.fork = Reverse(self.completions);
        let mut fork = None;
        if result.is_some() || count > 1 {
            let state = FrameState::Fork(Fork::of_children(result, count, context.feeds_step)?);
            fork = Some(self.frames.add(state, context, destination));
            context.feeds_step = false;
        }
        let first_chore = self.chores.len();
        for (child, spawned) in children.into_iter().enumerate() {
            let plain = spawned.plain_callback(definitions);
            let Child { kind, input, rules: raw } = spawned;
            let part = |fork| Destination::Part(fork, brood.next_part(child));
            context.order.branch = self.next_branch();
            let place = (context, fork.map_or(destination, part));
            // The children of a search are plain, and their number is its cost.
            if let Some(callback) = plain
                && !brood.is_named(child)
            {
                self.offer(callback, None, input.into(), place);
                continue;
            }
            let effects = Effects::of(definitions, kind, &raw);
            if effects != Effects::default() {
                self.credit(context.root, effects);
            }
            let links = brood.links(child, &raw, &mut self.frames);
            let rules = Rules::parse(definitions, &raw, Nameable::Siblings(child));
            let run = (kind, input, rules.expect("the survey checked them"));
            brood.set_gate(child, self.launch(definitions, run, links, place));
        }
        // The stack's top goes first, and that must be the eldest child.
        self.chores[first_chore..].reverse();
        Ok(())
    }

    fn next_branch(&mut self) -> u64 {
        self.branches += 1;
        self.branches
    }

    fn add_gate(
        &mut self,
        definitions: &Definitions,
        run: Invocation,
        links: Links,
        place: Berth,
    ) -> FrameKey {
        for &places in &definitions.places()[self.scheduler.serializer_count()..] {
            self.scheduler.add_serializer(places);
        }
        let is_doomed = links.are_doomed();
        let gate = links.into_gate(&mut self.scheduler, &mut self.frames, run, place);
        if is_doomed {
            self.chores.push(Chore::Cancel(vec![gate]));
        }
        gate
    }

    fn open(&mut self, definitions: &Definitions, gate: FrameKey) {
        let frame = &mut self.frames[gate];
        let FrameState::Closed { task, mut run, promised, output } =
            std::mem::replace(&mut frame.state, FrameState::Running)
        else {
            unreachable!("a gate opens once")
        };
        if !promised.is_empty() {
            let values = promised.iter().map(|value| value.get().expect("it succeeded").clone());
            run.arguments.inputs = Some(values.collect());
        }
        let context = frame.context;
        let destination = if let Dependent::None = output {
            self.scheduler.complete(task, true);
            self.frames.remove(gate).destination
        } else {
            frame.state = FrameState::Open { task, output };
            Destination::Part(gate, 0)
        };
        let Some(rules) = self.take_errand_rules(context.root) else {
            return self.begin(definitions, run, (context, destination));
        };
        let Arguments { input, inputs } = run.arguments;
        let start = Start::Insertion(run.kind, rules, input, inputs.unwrap_or_default().to_vec());
        self.jobs += 1;
        self.errands.push_back((self.frames.add(FrameState::Running, context, destination), start));
    }

    #[inline]
    fn take_errand_rules(&mut self, root: Id) -> Option<Vec<RawRule>> {
        (!self.errand_rules.is_empty()).then(|| self.errand_rules.remove(&root))?
    }

    #[inline(always)]
    fn offer(
        &mut self,
        callback: u32,
        portion: Option<Portion>,
        arguments: Arguments,
        (context, destination): Berth,
    ) {
        let state = FrameState::Offered { callback, portion: portion.map(Box::new), arguments };
        self.offers.push(self.frames.add(state, context, destination), &context);
        self.jobs += 1;
    }

    /// Whether a kind goes out as one job, for the rank that takes it to unfold.
    fn may_lend(&self, definitions: &Definitions, kind: Kind, context: &Inherited) -> bool {
        self.lends
            && definitions.get(kind).reach == Reach::AnyRank
            && (context.priority, context.on_rank, context.ranks) == (0, None, 1)
    }

    fn begin(&mut self, definitions: &Definitions, run: Invocation, place: Berth) {
        self.begin_here(definitions, run, place, true);
    }

    /// Unless it `may_go` as one job, the outermost form is unfolded here.
    fn begin_here(
        &mut self,
        definitions: &Definitions,
        mut run: Invocation,
        (mut context, mut destination): Berth,
        may_go: bool,
    ) {
        let refusal = match self.frames.is_stopped(destination) {
            true => Some(Outcome::Cancelled),
            false => {
                self.make_room(definitions, Need::AcceptedWork, 1, 1, 0).err().map(Outcome::from)
            }
        };
        if let Some(outcome) = refusal {
            run.turns.give_up(&mut self.scheduler);
            let end = Finish { outcome, rank: context.last_rank };
            return self.chores.push(Chore::Deliver(destination, end));
        }
        // Each pass descends into the first part.
        let fork = loop {
            match &definitions.get(run.kind).form {
                Form::Callback(_) => {
                    let callback = definitions.callback(run.kind).expect("it is registered");
                    return self.offer(callback, None, run.arguments, (context, destination));
                }
                // The rank that runs one step then has the next one's input.
                Form::Then(_) | Form::UponError { .. }
                    if may_go && self.may_lend(definitions, run.kind, &context) =>
                {
                    let portion = Portion { kind: run.kind, copies: None };
                    return self.offer(0, Some(portion), run.arguments, (context, destination));
                }
                Form::Then(steps) if steps.len() == 1 => run.kind = steps[0],
                Form::Then(steps) => {
                    let first = run.turns.take_for(definitions.shape(steps[0]));
                    let state = FrameState::Sequence { kind: run.kind, next: 1, turns: run.turns };
                    destination =
                        Destination::Part(self.frames.add(state, context, destination), 0);
                    context.feeds_step = true;
                    run = Invocation { kind: steps[0], arguments: run.arguments, turns: first };
                }
                &Form::UponError { body, handler } => {
                    let body = run.split_off(definitions, body);
                    let state = FrameState::Guard { handler: Invocation { kind: handler, ..run } };
                    destination =
                        Destination::Part(self.frames.add(state, context, destination), 0);
                    run = body;
                }
                Form::Constrain(constrained) => {
                    run.kind = constrained.body;
                    context.place(&constrained.rules.placement);
                    if !constrained.rules.holds.claims.is_empty() {
                        let links = Links::within(constrained, &mut run.turns);
                        self.add_gate(definitions, run, links, (context, destination));
                        return;
                    }
                }
                Form::WhenAll(parts) => break Fork::of_all(run, parts.len(), context.feeds_step),
                Form::WhenAny(parts) => break Fork::of_any(run, parts.len()),
                &Form::Bulk { count, .. } => {
                    return self.fork_bulk(definitions, run, 0..count, (context, destination));
                }
            }
        };
        self.add_fork(fork, (context, destination));
    }

    fn fork_bulk(
        &mut self,
        definitions: &Definitions,
        run: Invocation,
        copies: Range<u64>,
        place @ (context, _): Berth,
    ) {
        let may_lend = self.may_lend(definitions, run.kind, &context);
        let fork = Fork::of_copies(definitions, run, copies, may_lend, context.feeds_step);
        self.add_fork(fork, place);
    }

    fn add_fork(&mut self, fork: Fork, (mut context, destination): Berth) {
        context.order.fork = Reverse(self.completions);
        let key = self.frames.add(FrameState::Fork(fork), context, destination);
        // A portion may come back after what it is part of has been cancelled.
        self.frames[key].stopped = self.frames.is_stopped(destination);
        self.chores.push(Chore::Advance(key));
    }

    /// Begins one more part if it should, and otherwise ends the fork if no part is live.
    fn advance(&mut self, definitions: &Definitions, key: FrameKey) {
        let spare = if self.frames.len() < CROWDED { SPARE_COPIES } else { 0 };
        let Frame { state, context, stopped, .. } = &mut self.frames[key];
        let FrameState::Fork(fork) = state else { unreachable!("only forks advance") };
        match fork.advance(definitions, *stopped, spare) {
            Advance::Begin(branch) => self.begin_branch(key, branch),
            Advance::Wait => {}
            Advance::End => {
                let (finish, turns) = fork.conclude(context.last_rank, *stopped);
                turns.into_iter().for_each(|turns| turns.give_up(&mut self.scheduler));
                self.end(key, finish);
            }
        }
    }

    fn begin_branch(&mut self, fork: FrameKey, Branch { number, run, span, keeps_parts }: Branch) {
        let (mut context, destination) =
            (self.frames[fork].context, Destination::Part(fork, number));
        context.feeds_step &= keeps_parts;
        context.order.branch = self.next_branch();
        self.chores.push(Chore::Advance(fork));
        match span {
            BranchSpan::Whole => {}
            BranchSpan::Copy(index) => context.index = index as i64,
            BranchSpan::Copies(copies) => {
                let portion = Portion { kind: run.kind, copies: Some(copies) };
                return self.offer(0, Some(portion), run.arguments, (context, destination));
            }
        }
        self.chores.push(Chore::Begin(run, (context, destination)));
    }

    fn cancel_unstarted(&mut self, key: FrameKey) {
        let rank = self.frames[key].context.last_rank;
        self.end(key, Finish { outcome: Outcome::Cancelled, rank });
    }

    /// Tells a frame that one of its parts has ended.
    fn deliver(&mut self, definitions: &Definitions, mut to: Destination, mut end: Finish) {
        let key = loop {
            let Destination::Part(key, number) = to else {
                unreachable!("only a gate ends a result")
            };
            let frame = &mut self.frames[key];
            let FrameState::Fork(fork) = &mut frame.state else { break key };
            if end.rank >= 0 {
                frame.context.last_rank = end.rank;
            }
            let (is_due, decides) = (fork.count_end(), fork.record(number, end));
            if decides || !(is_due && fork.is_of_children()) {
                if is_due {
                    self.chores.push(Chore::Advance(key));
                }
                if decides {
                    self.stop(vec![key]);
                }
                return;
            }
            // The last child ends its parent at once, which saves a search two chores.
            end = fork.conclude(frame.context.last_rank, frame.stopped).0;
            to = self.frames.remove(key).destination;
        };
        let (frame, Finish { outcome, rank }) = (&mut self.frames[key], end);
        match (&mut frame.state, outcome) {
            (FrameState::Sequence { kind, next, turns }, Outcome::Value(value)) => {
                let Form::Then(steps) = &definitions.get(*kind).form else { unreachable!() };
                let (kind, mut context) =
                    (steps[*next], Inherited { last_rank: rank, ..frame.context });
                let turns = turns.take_for(definitions.shape(kind));
                *next += 1;
                let destination = if *next < steps.len() {
                    context.feeds_step = true;
                    to
                } else {
                    self.frames.remove(key).destination
                };
                let run = Invocation { kind, arguments: value.into_arguments(), turns };
                self.begin(definitions, run, (context, destination));
            }
            (FrameState::Guard { .. }, Outcome::Failed(failure)) => {
                let frame = self.frames.remove(key);
                let FrameState::Guard { handler } = frame.state else { unreachable!() };
                let context = Inherited { error: failure.code, last_rank: rank, ..frame.context };
                self.begin(definitions, handler, (context, frame.destination));
            }
            (_, outcome) => self.end(key, Finish { outcome, rank }),
        }
    }

    /// Removes a frame, frees what it held, and passes its outcome on.
    fn end(&mut self, key: FrameKey, Finish { mut outcome, rank }: Finish) {
        let frame = self.frames.remove(key);
        match frame.state {
            FrameState::Closed { task, run, .. } => {
                self.scheduler.complete(task, false);
                run.turns.give_up(&mut self.scheduler);
            }
            FrameState::Open { task, output } => {
                self.scheduler.complete(task, matches!(outcome, Outcome::Value(_)));
                if let Dependent::Value(promise) = output {
                    let keep = |value: Value| promise.get_or_init(|| value.into_bytes()).clone();
                    outcome = outcome.map(keep).map(Value::Whole);
                }
            }
            FrameState::Offered { .. } => {
                self.jobs -= 1;
                self.offers.withdraw(key, &frame.context);
            }
            FrameState::Sequence { turns, .. }
            | FrameState::Guard { handler: Invocation { turns, .. } } => {
                turns.give_up(&mut self.scheduler);
            }
            FrameState::Running | FrameState::Lent(..) | FrameState::Fork(_) => {}
        }
        let Destination::Result(kind) = frame.destination else {
            return self.chores.push(Chore::Deliver(frame.destination, Finish { outcome, rank }));
        };
        let (id, mut parts) = (frame.context.root, None);
        self.take_errand_rules(id);
        let outcome = outcome.map(|value| {
            let arguments = value.into_arguments();
            parts = arguments.inputs;
            arguments.input
        });
        self.ended.push_back(Ended { id, kind, rank, outcome, parts, spawned: Effects::default() });
    }
}
