//! The contract of computations, run sequentially. Races make several outcomes right, so it gives
//! them all.

use bytes::Bytes;

use super::program::{Launch, ModelCall, ModelNode, ModelProgram};
use crate::compose::rules::{AFTER, INPUT, ON_RANK, PRIORITY, RANKS};
use crate::compose::{Outcome, RawRule, Report};

/// A value, and the parts that a next step can read apart.
type Possible = Outcome<(Bytes, Vec<Bytes>)>;

/// The interpreter gives up on a kind with more ways to go than this.
const MOST_WAYS: usize = 200;

struct Interpreter<'a> {
    program: &'a ModelProgram,
}

impl ModelProgram {
    /// Panics unless each insertion's outcome is a right one. Returns how many it could judge.
    pub fn judge(&self, outcomes: &[Outcome], interrupted: impl Fn(usize) -> bool) -> usize {
        assert_eq!(outcomes.len(), self.insertions.len());
        let earlier: Vec<Possible> =
            outcomes.iter().map(|outcome| outcome.clone().map(|bytes| (bytes, vec![]))).collect();
        let mut judged = 0;
        for (id, (insertion, outcome)) in self.insertions.iter().zip(outcomes).enumerate() {
            let interpreter = Interpreter { program: self };
            let input = ModelProgram::input(id, &[]);
            let call =
                ModelCall { input, index: -1, placement: (0, None, 1), ..ModelCall::default() };
            let Some(ways) = interpreter.launch(insertion, call, &earlier) else { continue };
            let mut right: Vec<Outcome> = ways.into_iter().map(|way| way.map(|v| v.0)).collect();
            // An interruption may cancel the whole, but never change its answer.
            right.extend(interrupted(id).then_some(Outcome::Cancelled));
            assert!(right.contains(outcome), "task {id} gave {outcome:?}, not one of {right:?}");
            judged += 1;
        }
        judged
    }
}

impl Interpreter<'_> {
    fn launch(
        &self,
        what: &Launch,
        mut call: ModelCall,
        earlier: &[Possible],
    ) -> Option<Vec<Possible>> {
        call.inputs.clear();
        for rule in what.rules.iter().filter(|rule| [AFTER, INPUT].contains(&rule.type_)) {
            match &earlier[rule.value as usize] {
                Outcome::Value((bytes, _)) if rule.type_ == INPUT => {
                    call.inputs.push(bytes.clone())
                }
                Outcome::Value(_) => {}
                _ => return Some(vec![Outcome::Cancelled]),
            }
        }
        self.run(what.node, &placed(call, &what.rules))
    }

    fn run(&self, node: usize, call: &ModelCall) -> Option<Vec<Possible>> {
        let ways = match &self.program.nodes[node] {
            ModelNode::Leaf { .. } | ModelNode::Spawner { .. } => self.callback(node, call)?,
            ModelNode::Then(steps) => {
                let mut ways = self.run(steps[0], call)?;
                for &step in &steps[1..] {
                    ways = branch(ways, |way| match way {
                        Outcome::Value((input, inputs)) => {
                            self.run(step, &ModelCall { input, inputs, ..call.clone() })
                        }
                        other => Some(vec![other]),
                    })?;
                }
                ways
            }
            ModelNode::WhenAll(parts) => {
                let worlds = worlds(parts.len(), |n, _| self.run(parts[n], call))?;
                branch(worlds, |world| Some(when_all(&world, &world)))?
            }
            ModelNode::Bulk(part, count) => {
                let copy = |n| self.run(*part, &ModelCall { index: n as i64, ..call.clone() });
                let worlds = worlds(*count as usize, |n, _| copy(n))?;
                branch(worlds, |world| Some(when_all(&world, &world)))?
            }
            ModelNode::WhenAny(parts) => {
                branch(worlds(parts.len(), |n, _| self.run(parts[n], call))?, |world| {
                    let values = world.iter().filter(|way| matches!(way, Outcome::Value(_)));
                    let values: Vec<Possible> = values.cloned().collect();
                    Some(if values.is_empty() { vec![world[0].clone()] } else { values })
                })?
            }
            ModelNode::UponError(body, handler) => {
                branch(self.run(*body, call)?, |way| match way {
                    Outcome::Failed(why) => {
                        self.run(*handler, &ModelCall { error: why.code, ..call.clone() })
                    }
                    other => Some(vec![other]),
                })?
            }
            ModelNode::Constrain(body, rules) => self.run(*body, &placed(call.clone(), rules))?,
        };
        Some(ways)
    }

    fn callback(&self, node: usize, call: &ModelCall) -> Option<Vec<Possible>> {
        let (result, spawned) = match self.program.call(node, call) {
            Report::Joined(_) | Report::Declined => unreachable!("only engines say so"),
            Report::Ended(outcome) => return Some(vec![outcome.map(|bytes| (bytes, vec![]))]),
            Report::Spawned { result, children } => (result, children),
        };
        let ModelNode::Spawner { children, .. } = &self.program.nodes[node] else { unreachable!() };
        let worlds = worlds(children.len(), |n, siblings| {
            let call = ModelCall { input: spawned[n].input.clone(), ..call.clone() };
            self.launch(&children[n], call, siblings)
        })?;
        branch(worlds, |world| {
            if result.is_none() && world.len() == 1 {
                return Some(world);
            }
            let is_taken = |n: usize| {
                let takes = RawRule { type_: INPUT, value: n as i64 };
                children.iter().any(|sibling| sibling.rules.contains(&takes))
            };
            let own = result.iter().map(|bytes| Outcome::Value((bytes.clone(), vec![])));
            let others = (0..world.len()).filter(|&n| !is_taken(n)).map(|n| world[n].clone());
            Some(when_all(&world, &own.chain(others).collect::<Vec<_>>()))
        })
    }
}

/// Any of `all` can fail the whole. Its value is made of `outputs`.
fn when_all(all: &[Possible], outputs: &[Possible]) -> Vec<Possible> {
    let errors: Vec<_> = all.iter().filter(|w| matches!(w, Outcome::Failed(_))).cloned().collect();
    if !errors.is_empty() {
        return errors;
    }
    if all.contains(&Outcome::Cancelled) {
        return vec![Outcome::Cancelled];
    }
    let bytes_of = |way: &Possible| match way {
        Outcome::Value((bytes, _)) => bytes.clone(),
        _ => Bytes::new(),
    };
    let parts: Vec<Bytes> = outputs.iter().map(bytes_of).collect();
    vec![Outcome::Value((parts.concat().into(), parts))]
}

/// Every combination of the outcomes of `count` parts, each of which may depend on those before.
fn worlds(
    count: usize,
    part: impl Fn(usize, &[Possible]) -> Option<Vec<Possible>>,
) -> Option<Vec<Vec<Possible>>> {
    (0..count).try_fold(vec![vec![]], |worlds, n| {
        branch(worlds, |world: Vec<Possible>| {
            Some(part(n, &world)?.into_iter().map(|way| [&world[..], &[way]].concat()).collect())
        })
    })
}

fn branch<A, B: PartialEq>(ways: Vec<A>, next: impl Fn(A) -> Option<Vec<B>>) -> Option<Vec<B>> {
    let mut all = Vec::new();
    for way in ways {
        for further in next(way)? {
            if !all.contains(&further) {
                all.push(further);
            }
        }
        if all.len() > MOST_WAYS {
            return None;
        }
    }
    Some(all)
}

fn placed(mut call: ModelCall, rules: &[RawRule]) -> ModelCall {
    for rule in rules {
        match rule.type_ {
            PRIORITY => call.placement.0 = rule.value,
            ON_RANK => call.placement.1 = Some(rule.value as u32),
            RANKS => call.placement.2 = rule.value as u32,
            _ => {}
        }
    }
    call
}
