//! Random programs: kinds of every form, and insertions of them under random rules.

use bytes::Bytes;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::compose::rules::{
    AFTER, EXCLUSIVE, IN_ORDER, INPUT, NOT_WITH, ON_RANK, PRIORITY, RANKS, SHARED,
};
use crate::compose::{Child, Definitions, JobFailure, Kind, Outcome, RawRule, Report};
use crate::dice::Dice;
use crate::error::Status;

/// Parts are indices of earlier nodes.
#[derive(Clone, Debug)]
pub enum ModelNode {
    /// Gives a value that depends on all it was told; for one in `moody` it fails, and as often
    /// drops.
    Leaf {
        moody: u64,
    },
    Spawner {
        has_result: bool,
        children: Vec<Launch>,
    },
    Then(Vec<usize>),
    WhenAll(Vec<usize>),
    WhenAny(Vec<usize>),
    Bulk(usize, i64),
    UponError(usize, usize),
    Constrain(usize, Vec<RawRule>),
}

/// An insertion or a child.
#[derive(Clone, Debug)]
pub struct Launch {
    pub node: usize,
    pub rules: Vec<RawRule>,
}

/// All that a callback can see.
#[derive(Clone, Debug, Default)]
pub struct ModelCall {
    pub input: Bytes,
    pub inputs: Vec<Bytes>,
    pub index: i64,
    pub error: i32,
    /// `PRIORITY`, `ON_RANK` and `RANKS`. Only looked at under [`Style::sees_placement`].
    pub placement: (i64, Option<u32>, u32),
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Style {
    pub ranks: usize,
    pub sees_placement: bool,
    /// Whether serializers nest in any order.
    pub may_deadlock: bool,
}

/// Unless it may deadlock, a program nests these in this order, and takes only the first two in
/// order, and those never in a child.
const PLACES: [i64; 5] = [1, 2, 1, 2, i64::MAX];
const ORDERED: usize = 2;

#[derive(Debug)]
pub struct ModelProgram {
    pub style: Style,
    pub nodes: Vec<ModelNode>,
    /// Their ids count from 0.
    pub insertions: Vec<Launch>,
    pub kinds: Vec<Kind>,
    /// The node of each registered callback.
    pub callbacks: Vec<usize>,
    serializers: Vec<i64>,
}

impl ModelProgram {
    /// The same seed and style give the same program and definitions.
    pub fn new(seed: u64, style: Style) -> (Self, Definitions) {
        let mut definitions = Definitions::new(style.ranks);
        let mut program = Self {
            style,
            nodes: Vec::new(),
            insertions: Vec::new(),
            kinds: Vec::new(),
            callbacks: Vec::new(),
            serializers: PLACES.map(|places| definitions.serializer(places).unwrap()).into(),
        };
        let dice = &mut Dice::new(seed);
        for id in 0..1 + dice.below(10) {
            let insertion = match program.insertions.last() {
                Some(previous) if dice.one_in(4) => previous.clone(),
                _ => {
                    let depth = dice.below(5);
                    program.launch(dice, id, depth, 0)
                }
            };
            program.insertions.push(insertion);
        }
        for node in 0..program.nodes.len() {
            let kind = program.define(node, &mut definitions).unwrap();
            program.kinds.push(kind);
        }
        (program, definitions)
    }

    /// The input of an insertion or a child.
    pub fn input(number: usize, of_parent: &[u8]) -> Bytes {
        [&[number as u8], of_parent].concat().into()
    }

    pub fn call(&self, node: usize, call: &ModelCall) -> Report {
        let ModelCall { input, inputs, index, error, placement } = call;
        let placement = self.style.sees_placement.then_some(placement);
        let seen = format!("{input:?} {inputs:?} {index} {error} {placement:?}");
        let hash = xxh3_64_with_seed(seen.as_bytes(), node as u64);
        let value = Bytes::copy_from_slice(&hash.to_be_bytes()[..(hash >> 8) as usize % 6]);
        match &self.nodes[node] {
            ModelNode::Leaf { moody } => Report::Ended(match hash % moody {
                0 => Outcome::Failed(Box::new(JobFailure {
                    status: Status::Task,
                    code: 1 + (hash >> 48) as i32,
                    message: format!("node {node}"),
                })),
                1 => Outcome::Dropped,
                _ => Outcome::Value(value),
            }),
            ModelNode::Spawner { has_result, children } => {
                let child = |(number, Launch { node, rules }): (usize, &Launch)| Child {
                    kind: self.kinds[*node],
                    input: Self::input(number, &value),
                    rules: rules.clone(),
                };
                let children = children.iter().enumerate().map(child).collect();
                Report::Spawned { result: has_result.then_some(value), children }
            }
            _ => panic!("node {node} is not a callback"),
        }
    }

    fn define(&mut self, node: usize, into: &mut Definitions) -> crate::error::Result<Kind> {
        let kinds = |parts: &[usize]| parts.iter().map(|&p| self.kinds[p]).collect::<Vec<_>>();
        match &self.nodes[node] {
            ModelNode::Leaf { .. } | ModelNode::Spawner { .. } => {
                self.callbacks.push(node);
                into.register(&format!("node {node}"))
            }
            ModelNode::Then(steps) => into.then(&kinds(steps)),
            ModelNode::WhenAll(parts) => into.when_all(&kinds(parts)),
            ModelNode::WhenAny(parts) => into.when_any(&kinds(parts)),
            ModelNode::Bulk(part, count) => into.bulk(self.kinds[*part], *count),
            ModelNode::UponError(body, then) => {
                into.upon_error(self.kinds[*body], self.kinds[*then])
            }
            ModelNode::Constrain(body, rules) => into.constrain(self.kinds[*body], rules),
        }
    }

    /// `free` is the first serializer that it may take.
    fn node(&mut self, dice: &mut Dice, depth: usize, free: usize) -> usize {
        let count = 1 + dice.below(3);
        let mut parts = |dice: &mut Dice, count| -> Vec<usize> {
            (0..count).map(|_| self.node(dice, depth - 1, free)).collect()
        };
        let node = match if depth == 0 { 0 } else { dice.below(12) } {
            0 => ModelNode::Leaf { moody: [3, 12, 100, 1000][dice.below(4)] },
            1 | 2 => ModelNode::Then(parts(dice, count)),
            3 | 4 => ModelNode::WhenAll(parts(dice, count)),
            5 => ModelNode::WhenAny(parts(dice, count)),
            6 => ModelNode::Bulk(parts(dice, 1)[0], dice.below(4) as i64),
            7 => ModelNode::UponError(parts(dice, 1)[0], parts(dice, 1)[0]),
            8 | 9 => {
                let Launch { node, rules } = self.launch(dice, 0, depth - 1, free);
                ModelNode::Constrain(node, rules)
            }
            _ => {
                let free = free.max(ORDERED);
                let children = (0..count).map(|n| self.launch(dice, n, depth - 1, free)).collect();
                ModelNode::Spawner { has_result: dice.one_in(2), children }
            }
        };
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    fn launch(&mut self, dice: &mut Dice, earlier: usize, depth: usize, mut free: usize) -> Launch {
        let mut rules = Vec::new();
        let mut add = |type_, value| rules.push(RawRule { type_, value });
        while earlier > 0 && dice.one_in(2) {
            add([AFTER, INPUT, INPUT, NOT_WITH][dice.below(4)], dice.below(earlier) as i64);
        }
        while dice.below(5) < 2 && (free < PLACES.len() || self.style.may_deadlock) {
            let lowest = if self.style.may_deadlock { 0 } else { free };
            let which = lowest + dice.below(PLACES.len() - lowest).min(dice.below(PLACES.len()));
            let how = match self.style.may_deadlock {
                true => [SHARED, EXCLUSIVE, IN_ORDER][dice.below(3)],
                false if which < ORDERED => IN_ORDER,
                false => [SHARED, EXCLUSIVE][dice.below(2)],
            };
            add(how, self.serializers[which]);
            free = which + 1;
        }
        let ranks = self.style.ranks;
        for (type_, least, choices) in [(PRIORITY, -1, 4), (ON_RANK, 0, ranks), (RANKS, 1, ranks)] {
            if dice.one_in(8) {
                add(type_, least + dice.below(choices) as i64);
            }
        }
        Launch { node: self.node(dice, depth, free), rules }
    }
}
