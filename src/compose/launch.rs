//! Puts insertions and spawned children under their rules, and reserves their turns.

use std::cmp::Reverse;
use std::rc::Rc;

use bytes::Bytes;

use super::definitions::Form;
use super::engine::RULE_BYTES;
use super::frame::{
    CONSUMED, Dependent, Destination, Fork, Frame, FrameKey, FrameState, Goal, Inherited,
    Invocation, Promise,
};
use super::rules::{INPUT, NOT_WITH, Nameable, Rules, named_tasks};
use super::shape::Reserved;
use super::unfold::Chore;
use super::value::{Arguments, Gather, Value};
use super::{Child, Definitions, Earlier, Effects, Engine, Kind, Outcome};
use crate::error::{Result, fail};
use crate::headroom::Need;
use crate::schedule::{Constraints, Line, Turn};

/// What a part inherits, and where its outcome goes.
pub type Berth = (Inherited, Destination);

/// How a task is tied to others.
#[derive(Default)]
pub struct Links {
    pub constraints: Constraints,
    promised: Vec<Promise>,
    /// Whether a later task may name it.
    named: bool,
    /// Whether a predecessor has already ended without success.
    doomed: bool,
}

impl Links {
    pub fn named() -> Self {
        Self { named: true, ..Self::default() }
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
}

/// What a child's later siblings want of it.
#[derive(Clone, Copy, Default)]
struct Sibling {
    named: bool,
    consumed: bool,
    gate: Option<FrameKey>,
}

impl Engine {
    /// Returns the gate, if the run needs one.
    pub(super) fn launch(
        &mut self,
        definitions: &Definitions,
        mut kind: Kind,
        input: Bytes,
        Rules { mut holds, placement }: Rules,
        mut links: Links,
        (mut context, destination): Berth,
    ) -> Option<FrameKey> {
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
            let mut lines = shape.gate_lines(&holds);
            lines.extend(holds.in_order.iter().copied().chain(shape.ordered()).map(Line::Start));
            lines.sort_unstable();
            lines.dedup();
            let turn = |line| Turn { line, number: self.scheduler.reserve(line, 1).start };
            links.constraints.turns = lines.into_iter().map(turn).collect();
        }
        links.constraints.claims = holds.claims;
        let turns = Reserved::new(&mut self.scheduler, shape);
        let run = Invocation { kind, arguments: Arguments { input, inputs: None }, turns };
        let Constraints { after, not_with, claims, turns } = &links.constraints;
        let free = after.is_empty() && not_with.is_empty() && claims.is_empty() && turns.is_empty();
        if free && !links.named {
            self.work.push(Chore::Begin(run, (context, destination)));
            return None;
        }
        Some(self.add_gate(definitions, run, links, (context, destination)))
    }

    pub(super) fn add_gate(
        &mut self,
        definitions: &Definitions,
        run: Invocation,
        Links { constraints, promised, named, doomed }: Links,
        (mut context, destination): Berth,
    ) -> FrameKey {
        for &places in &definitions.places()[self.scheduler.serializer_count()..] {
            self.scheduler.add_serializer(places);
        }
        context.holds_serializer |= !constraints.claims.is_empty();
        let awaited = named || !constraints.claims.is_empty() || !constraints.not_with.is_empty();
        let output = if awaited { Dependent::End } else { Dependent::None };
        let gate = self.frames.add(FrameState::Running, context, destination);
        let task = self.scheduler.add(gate, constraints);
        self.frames[gate].state =
            FrameState::Closed { task, run, promised: promised.into(), output };
        if doomed {
            self.work.push(Chore::Cancel(vec![gate]));
        }
        gate
    }

    /// Starts a callback's children in its place, or returns its outcome if none can start.
    pub(super) fn spawn(
        &mut self,
        definitions: &Definitions,
        result: Option<Bytes>,
        children: Vec<Child>,
        (mut context, destination): Berth,
    ) -> Option<Outcome<Value>> {
        if children.is_empty() {
            return Some(Outcome::Value(Value::Whole(result.unwrap_or_default())));
        }
        if self.frames.is_stopped(destination) {
            return Some(Outcome::Cancelled);
        }
        let count = children.len();
        let rules: usize = children.iter().map(|child| child.rules.len()).sum();
        let gates = count.min(2 * rules + 1);
        // The stack of work, and the heap of offers, may each end at twice the size they need.
        let bytes = count * 3 * size_of::<Chore>() + rules * RULE_BYTES;
        let room = self.make_room(definitions, Need::NewWork, 1 + count + gates, gates, bytes);
        let mut siblings = match room.and_then(|()| survey(definitions, &children)) {
            Ok(siblings) => siblings,
            Err(error) => return Some(error.into()),
        };
        context.order.fork = Reverse(self.completions);
        let mut outputs = u32::from(result.is_some());
        let mut fork = None;
        if result.is_some() || children.len() > 1 {
            let mut values = Gather::new(context.feeds_step);
            if let Some(Err(error)) = result.map(|own| values.put(0, Value::Whole(own))) {
                return Some(error.into());
            }
            let count = count as u64;
            let goal = Goal::All { values, incomplete: false };
            let state = Fork { begun: count, live: count, ..Fork::new(None, count, goal) };
            fork = Some(self.frames.add(FrameState::Fork(Box::new(state)), context, destination));
            context.feeds_step = false;
        }
        let first_work = self.work.len();
        for (number, Child { kind, input, rules: raw }) in children.into_iter().enumerate() {
            let effects = Effects::of(definitions, kind, &raw);
            if effects != Effects::default() {
                let all = self.spawned.entry(context.root).or_default();
                *all = *all | effects;
            }
            let sibling = siblings.get(number).copied().unwrap_or_default();
            let mut links = Links { named: sibling.named, ..Links::default() };
            for rule in named_tasks(&raw) {
                let gate = siblings[rule.value as usize].gate.expect("it is named");
                links.add_live(rule.type_, &mut self.frames[gate]);
            }
            let destination = match fork {
                None => destination,
                Some(fork) if sibling.consumed => Destination::Part(fork, CONSUMED),
                Some(fork) => {
                    outputs += 1;
                    Destination::Part(fork, outputs - 1)
                }
            };
            context.order.branch = self.next_branch();
            let rules = Rules::parse(definitions, &raw, Nameable::Siblings(number));
            let rules = rules.expect("the survey checked them");
            let gate = self.launch(definitions, kind, input, rules, links, (context, destination));
            if sibling.named {
                siblings[number].gate = gate;
            }
        }
        // The stack's top goes first, and that must be the eldest child.
        self.work[first_work..].reverse();
        None
    }
}

/// Checks children against the manager's definitions. The list is empty if none names another.
fn survey(definitions: &Definitions, children: &[Child]) -> Result<Vec<Sibling>> {
    if children.len() >= CONSUMED as usize - 1 {
        fail!(Argument, "a task is limited to {} children", CONSUMED - 2);
    }
    let mut siblings = Vec::new();
    for (number, child) in children.iter().enumerate() {
        if let Err(error) = definitions.check_spawn(child.kind, &child.rules, number) {
            let message = format!("the manager cannot start child {number}: {}", error.message);
            return Err(error.status.because(message));
        }
        for rule in named_tasks(&child.rules) {
            siblings.resize(children.len(), Sibling::default());
            let sibling = &mut siblings[rule.value as usize];
            sibling.named = true;
            sibling.consumed |= rule.type_ == INPUT;
        }
    }
    Ok(siblings)
}
