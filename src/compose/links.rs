//! How one run is tied to others: what it waits for, what it holds, and its turns.

use std::rc::Rc;

use super::definitions::{Constrained, Form};
use super::frame::{Berth, Dependent, Frame, FrameKey, FrameState, Frames, Inherited, Promise};
use super::invocation::Invocation;
use super::rules::{Holds, INPUT, NOT_WITH, Rules};
use super::shape::{KindShape, Reserved};
use super::{Definitions, Earlier, Kind};
use crate::schedule::{Constraints, Line, Scheduler, Turn};

#[derive(Default)]
pub struct Links {
    constraints: Constraints,
    promised: Vec<Promise>,
    /// Whether a later task may name it.
    named: bool,
    /// Whether a predecessor has already ended without success.
    doomed: bool,
}

impl Links {
    pub fn new(named: bool) -> Self {
        Self { named, ..Self::default() }
    }

    /// Those of a `constrain` inside a computation, whose `turns` were reserved when that began.
    pub fn within(constrained: &Constrained, turns: &mut Reserved) -> Self {
        let mut links = Links::default();
        links.constraints.claims = constrained.rules.holds.claims.clone();
        links.constraints.turns =
            constrained.lines.iter().map(|&line| turns.take_one(line)).collect();
        links
    }

    pub fn add_live(&mut self, rule: i32, gate: &mut Frame) {
        let (FrameState::Closed { task, output, .. } | FrameState::Open { task, output }) =
            &mut gate.state
        else {
            unreachable!("a task that can be named has a gate")
        };
        if rule == NOT_WITH {
            return self.constraints.not_with.push(*task);
        }
        self.constraints.after.push(*task);
        if rule == INPUT {
            let promise = match output {
                Dependent::Value(promise) => promise.clone(),
                _ => Promise::default(),
            };
            if !matches!(output, Dependent::Value(_)) {
                *output = Dependent::Value(promise.clone());
            }
            self.promised.push(promise);
        }
    }

    pub fn add_ended(&mut self, rule: i32, ended: Earlier) {
        match ended {
            Earlier::Succeeded(Some(bytes)) if rule == INPUT => {
                self.promised.push(Rc::new(bytes.into()));
            }
            Earlier::Unsuccessful { .. } if rule != NOT_WITH => self.doomed = true,
            _ => {}
        }
    }

    /// Adds the rules that name no task, and returns the kind that is left to run under them.
    pub fn add_rules(
        &mut self,
        definitions: &Definitions,
        scheduler: &mut Scheduler<FrameKey>,
        (mut kind, Rules { mut holds, placement }): (Kind, Rules),
        context: &mut Inherited,
    ) -> Kind {
        context.place(&placement);
        // An outermost `constrain` acts as rules given with the insertion would: the computation
        // has not started until it holds those serializers.
        while holds.claims.is_empty()
            && let Form::Constrain(outermost) = &definitions.get(kind).form
        {
            kind = outermost.body;
            holds = outermost.rules.holds.clone();
            context.place(&outermost.rules.placement);
        }
        let shape = definitions.shape(kind);
        if !(holds.in_order.is_empty() && shape.turns.is_empty()) {
            self.line_up(scheduler, shape.gate_lines(&holds), &holds, shape);
        }
        self.constraints.claims = holds.claims;
        kind
    }

    /// Takes a turn in these `lines`, and one to start in for each serializer that is taken in order.
    pub fn line_up(
        &mut self,
        scheduler: &mut Scheduler<FrameKey>,
        mut lines: Vec<Line>,
        holds: &Holds,
        shape: &KindShape,
    ) {
        lines.extend(holds.in_order.iter().copied().chain(shape.ordered()).map(Line::Start));
        lines.sort_unstable();
        lines.dedup();
        let turn = |line| Turn { line, number: scheduler.reserve(line, 1).start };
        self.constraints.turns = lines.into_iter().map(turn).collect();
    }

    pub fn need_a_gate(&self) -> bool {
        let Constraints { after, not_with, claims, turns } = &self.constraints;
        self.named
            || !(after.is_empty() && not_with.is_empty() && claims.is_empty() && turns.is_empty())
    }

    pub fn are_doomed(&self) -> bool {
        self.doomed
    }

    /// Makes the closed gate behind which a `run` waits.
    pub fn into_gate(
        self,
        scheduler: &mut Scheduler<FrameKey>,
        frames: &mut Frames,
        run: Invocation,
        (mut context, destination): Berth,
    ) -> FrameKey {
        let Links { constraints, promised, named, .. } = self;
        context.holds_serializer |= !constraints.claims.is_empty();
        let awaited = named || !constraints.claims.is_empty() || !constraints.not_with.is_empty();
        let output = if awaited { Dependent::End } else { Dependent::None };
        let gate = frames.add(FrameState::Running, context, destination);
        let task = scheduler.add(gate, constraints);
        frames[gate].state = FrameState::Closed { task, run, promised: promised.into(), output };
        gate
    }
}
