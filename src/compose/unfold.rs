//! How each form of computation begins, and what it does when a part ends.

use std::cmp::Reverse;

use super::definitions::Form;
use super::frame::{
    Dependent, Destination, Finish, Fork, FrameKey, FrameState, Goal, Inherited, Invocation,
};
use super::guests::Guests;
use super::launch::{Berth, Links};
use super::value::{Gather, Value};
use super::{Definitions, Ended, Engine, Outcome, Portion};
use crate::headroom::Need;
use crate::schedule::Decision;

pub enum Chore {
    Begin(Invocation, Berth),
    Deliver(Destination, Finish),
    /// Begin a fork's next part, or end the fork.
    Advance(FrameKey),
    /// End closed gates and offered callbacks, the last first.
    Cancel(Vec<FrameKey>),
}

/// Whether an offer is of a guest's search, and in no order with others.
fn is_searched(context: &Inherited) -> bool {
    Guests::is_free(context.root)
        && (context.priority, context.ranks, context.holds_serializer) == (0, 1, false)
}

impl Engine {
    pub(super) fn settle(&mut self, definitions: &Definitions) {
        loop {
            while let Some(work) = self.work.pop() {
                match work {
                    Chore::Begin(run, place) => self.begin(definitions, run, place),
                    Chore::Deliver(destination, end) => self.deliver(definitions, destination, end),
                    Chore::Advance(fork) => self.advance(definitions, fork),
                    Chore::Cancel(mut frames) => {
                        if let Some(frame) = frames.pop() {
                            self.work.push(Chore::Cancel(frames));
                            self.cancel_unstarted(frame);
                        }
                    }
                }
            }
            match self.scheduler.next_decision() {
                Some(Decision::Active(gate)) => self.open(definitions, gate),
                Some(Decision::Cancelled(gate)) => self.cancel_unstarted(gate),
                None if self.callbacks == 0 && self.scheduler.relent() => {}
                None => break,
            }
        }
        self.unpinned.tidy(&self.frames, self.callbacks);
        self.pinned.tidy(&self.frames, self.callbacks);
    }

    /// Cancels these frames and all within them. Nothing ends until all have been marked, so what
    /// one of them frees cannot start another.
    pub(super) fn stop(&mut self, mut frames: Vec<FrameKey>) {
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
        self.work.push(Chore::Cancel(unstarted));
    }

    fn begin(&mut self, definitions: &Definitions, run: Invocation, place: Berth) {
        self.begin_here(definitions, run, place, true);
    }

    pub(super) fn offer(&mut self, state: FrameState, (context, destination): Berth) {
        let frame = self.frames.add(state, context, destination);
        self.callbacks += 1;
        match context.on_rank {
            Some(_) => self.pinned.push(frame, &context),
            None if is_searched(&context) => self.searched.push(frame, &context),
            None => self.unpinned.push(frame, &context),
        }
    }

    pub(super) fn add_fork(&mut self, fork: Fork, (mut context, destination): Berth) -> FrameKey {
        context.order.fork = Reverse(self.completions);
        self.frames.add(
            FrameState::Fork(Box::new(Fork { scheduled: true, ..fork })),
            context,
            destination,
        )
    }

    /// Unless it `may_go` as one job, the outermost form is unfolded in this engine.
    pub(super) fn begin_here(
        &mut self,
        definitions: &Definitions,
        mut run: Invocation,
        place: Berth,
        may_go: bool,
    ) {
        let (mut context, mut destination) = place;
        let refusal = match self.frames.is_stopped(destination) {
            true => Some(Outcome::Cancelled),
            false => {
                self.make_room(definitions, Need::AcceptedWork, 1, 1, 0).err().map(Outcome::from)
            }
        };
        if let Some(outcome) = refusal {
            run.turns.give_up(&mut self.scheduler);
            let end = Finish { outcome, rank: context.last_rank };
            return self.work.push(Chore::Deliver(destination, end));
        }
        // Each pass descends into the first part.
        let (count, goal) = loop {
            let all = || Goal::All { values: Gather::new(context.feeds_step), incomplete: false };
            match &definitions.get(run.kind).form {
                Form::Callback(_) => {
                    let callback = definitions.callback(run.kind).expect("it is registered");
                    let state =
                        FrameState::Offered { callback, portion: None, arguments: run.arguments };
                    return self.offer(state, (context, destination));
                }
                // The rank that runs one step then has the next one's input.
                Form::Then(_) | Form::UponError { .. }
                    if may_go && self.may_lend(definitions, run.kind, &context) =>
                {
                    let portion = Portion { kind: run.kind, copies: None };
                    return self.offer_portion(portion, run.arguments, (context, destination));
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
                    let claims = &constrained.rules.holds.claims;
                    if !claims.is_empty() {
                        let mut links = Links::default();
                        links.constraints.claims = claims.clone();
                        let turns = constrained.lines.iter().map(|&line| run.turns.take_one(line));
                        links.constraints.turns = turns.collect();
                        self.add_gate(definitions, run, links, (context, destination));
                        return;
                    }
                }
                Form::WhenAll(parts) => break (parts.len() as u64, all()),
                Form::WhenAny(parts) => break (parts.len() as u64, Goal::Any { first_part: None }),
                &Form::Bulk { count, .. } => {
                    return self.fork_bulk(definitions, run, 0..count, (context, destination));
                }
            }
        };
        let frame = self.add_fork(Fork::new(Some(run), count, goal), (context, destination));
        self.work.push(Chore::Advance(frame));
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
        if let Some(run) = self.send_errand(run, (context, destination)) {
            self.begin(definitions, run, (context, destination));
        }
    }

    fn cancel_unstarted(&mut self, key: FrameKey) {
        let rank = self.frames[key].context.last_rank;
        self.end(key, Finish { outcome: Outcome::Cancelled, rank });
    }

    /// Tells a frame that one of its parts has ended.
    pub(super) fn deliver(&mut self, definitions: &Definitions, to: Destination, end: Finish) {
        let Destination::Part(key, number) = to else { unreachable!("only a gate ends a result") };
        let frame = &mut self.frames[key];
        let Finish { outcome, rank } = end;
        let mut context = frame.context;
        context.last_rank = rank;
        match (&mut frame.state, outcome) {
            (FrameState::Fork(_), outcome) => self.join(key, number, Finish { outcome, rank }),
            (FrameState::Sequence { kind, next, turns }, Outcome::Value(value)) => {
                let Form::Then(steps) = &definitions.get(*kind).form else { unreachable!() };
                let kind = steps[*next];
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
                context.error = failure.code;
                self.begin(definitions, handler, (context, frame.destination));
            }
            (_, outcome) => self.end(key, Finish { outcome, rank }),
        }
    }

    /// Removes a frame, frees what it held, and passes its outcome on.
    pub(super) fn end(&mut self, key: FrameKey, Finish { mut outcome, rank }: Finish) {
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
                self.callbacks -= 1;
                self.searched.remove(key, &frame.context);
            }
            FrameState::Sequence { turns, .. }
            | FrameState::Guard { handler: Invocation { turns, .. } } => {
                turns.give_up(&mut self.scheduler);
            }
            FrameState::Running | FrameState::Lent(..) | FrameState::Fork(_) => {}
        }
        match frame.destination {
            Destination::Result(kind) => {
                let id = frame.context.root;
                self.roots.remove(&id);
                self.guests.forget(id);
                let mut parts = None;
                let outcome = outcome.map(|value| {
                    let arguments = value.into_arguments();
                    parts = arguments.inputs;
                    arguments.input
                });
                self.ended.push_back(Ended {
                    id,
                    kind,
                    rank,
                    outcome,
                    parts,
                    spawned: Default::default(),
                });
            }
            part => self.work.push(Chore::Deliver(part, Finish { outcome, rank })),
        }
    }
}

impl Invocation {
    /// A run of the next part, with the same arguments and its share of the turns.
    pub(super) fn split_off(&mut self, definitions: &Definitions, kind: super::Kind) -> Invocation {
        let turns = self.turns.take_for(definitions.shape(kind));
        Invocation { kind, arguments: self.arguments.clone(), turns }
    }
}
