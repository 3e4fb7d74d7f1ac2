//! Random programs on the engine, with their callbacks ending in random order.

use std::collections::BTreeSet;

use super::program::{Launch, ModelCall, ModelProgram, Style};
use crate::compose::rules::{AFTER, EXCLUSIVE, IN_ORDER, INPUT, NOT_WITH, SHARED};
use crate::compose::{Definitions, Earlier, Engine, Id, Job, Outcome, Pick, Report};
use crate::dice::{Dice, for_each_seed};

struct EngineRun {
    program: ModelProgram,
    definitions: Definitions,
    engine: Engine,
    running: Vec<Job>,
    recalled: BTreeSet<u64>,
    /// Insertions that run without the engine, as plain ones do on the manager.
    plain: Vec<usize>,
    outcomes: Vec<Option<Outcome>>,
    begun: BTreeSet<usize>,
    interrupted: BTreeSet<usize>,
    deadlocks: usize,
}

impl EngineRun {
    fn insert(&mut self) {
        let id = self.outcomes.len();
        let Launch { node, rules } = &self.program.insertions[id];
        let kind = self.program.kinds[*node];
        self.outcomes.push(None);
        if rules.is_empty() && self.definitions.callback(kind).is_some() {
            self.plain.push(id);
            return self.begin(id);
        }
        let mut earlier = |id: Id| match &self.outcomes[id as usize] {
            None => Earlier::Running(self.program.kinds[self.program.insertions[id as usize].node]),
            Some(Outcome::Value(bytes)) => Earlier::Succeeded(Some(bytes.clone())),
            Some(_) => Earlier::Unsuccessful { yielded: false },
        };
        let input = ModelProgram::input(id, &[]);
        self.engine.insert(&self.definitions, id as Id, kind, input, rules, &mut earlier).unwrap();
    }

    fn hand_out(&mut self, pinned: bool) -> bool {
        let promised = self.engine.peek();
        let job = if pinned {
            self.engine.next_job(Pick::Pinned)
        } else {
            self.engine.next_job(Pick::Unpinned)
        };
        let Some(job) = job else { return false };
        assert_eq!(job.heritage.on_rank.is_some(), pinned);
        assert!(pinned || promised == Some((job.heritage.priority, job.heritage.origin)));
        self.begin(job.heritage.origin as usize);
        self.running.push(job);
        true
    }

    /// The whole of an insertion is under its rules, from its first callback to its end.
    fn begin(&mut self, id: usize) {
        assert!(self.outcomes[id].is_none(), "task {id} runs after its end");
        self.begun.insert(id);
        let rules = |id: usize| self.program.insertions[id].rules.iter();
        for rule in rules(id).filter(|rule| [AFTER, INPUT].contains(&rule.type_)) {
            assert!(matches!(self.outcomes[rule.value as usize], Some(Outcome::Value(_))));
        }
        let excludes = |a: usize, b: usize| {
            rules(a).any(|rule| match rule.type_ {
                NOT_WITH => rule.value == b as i64,
                EXCLUSIVE | IN_ORDER => rules(b).any(|other| other.value == rule.value),
                _ => false,
            })
        };
        for &other in self.begun.iter().filter(|&&o| o != id && self.outcomes[o].is_none()) {
            assert!(!excludes(id, other) && !excludes(other, id), "{id} overlaps {other}");
        }
    }

    fn complete(&mut self, dice: &mut Dice) {
        let which = dice.below(self.running.len() + self.plain.len());
        if let Some(which) = which.checked_sub(self.running.len()) {
            let id = self.plain.swap_remove(which);
            return self.complete_plain(id);
        }
        let job = self.running.swap_remove(which);
        let rules = &self.program.insertions[job.heritage.origin as usize].rules;
        let holds = rules.iter().any(|rule| (SHARED..=IN_ORDER).contains(&rule.type_));
        assert!(job.holds_serializer || !holds);
        let placement = (job.heritage.priority, job.heritage.on_rank, job.heritage.ranks);
        let Job { input, heritage: crate::compose::Heritage { index, error, .. }, .. } = job;
        let call = ModelCall { input, inputs: job.inputs.to_vec(), index, error, placement };
        let report = match self.recalled.remove(&job.ticket) && dice.one_in(2) {
            true => Report::Ended(Outcome::Cancelled),
            false => self.program.call(self.program.callbacks[job.callback as usize], &call),
        };
        self.engine.complete(&self.definitions, job.ticket, 0, report);
    }

    fn complete_plain(&mut self, id: usize) {
        let node = self.program.insertions[id].node;
        let input = ModelProgram::input(id, &[]);
        let call = ModelCall { input, index: -1, placement: (0, None, 1), ..ModelCall::default() };
        let adopted = self.engine.adopted_in(id as Id..id as Id + 1).is_some();
        assert!(!self.engine.owns(id as Id));
        match self.program.call(node, &call) {
            Report::Ended(outcome) if !adopted => self.outcomes[id] = Some(outcome),
            report => {
                let kind = self.program.kinds[node];
                self.engine.complete_plain(&self.definitions, id as Id, kind, 0, report);
            }
        }
    }

    fn drain(&mut self) {
        while let Some(ticket) = self.engine.next_recall() {
            assert!(self.running.iter().any(|job| job.ticket == ticket));
            assert!(self.recalled.insert(ticket), "a job is recalled twice");
        }
        while let Some(ended) = self.engine.next_ended() {
            let id = ended.id as usize;
            assert_eq!(ended.kind, self.program.kinds[self.program.insertions[id].node]);
            assert!(
                self.running.iter().all(|job| job.heritage.origin != ended.id),
                "it outlives {id}"
            );
            assert!(self.outcomes[id].replace(ended.outcome).is_none(), "{id} ends twice");
        }
    }

    fn interrupt_all(&mut self) {
        self.interrupted.extend((0..self.outcomes.len()).filter(|&id| self.outcomes[id].is_none()));
    }

    fn step(&mut self, dice: &mut Dice, cancels: bool) {
        let busy = !(self.running.is_empty() && self.plain.is_empty());
        match dice.below(40) {
            0..10 if self.outcomes.len() < self.program.insertions.len() => self.insert(),
            10..20 if busy => self.complete(dice),
            20 if cancels && !self.outcomes.is_empty() => {
                let id = dice.below(self.outcomes.len());
                self.interrupted.insert(id);
                self.engine.cancel(&self.definitions, id as Id);
            }
            21 if cancels && dice.one_in(10) => {
                self.interrupt_all();
                self.engine.cancel_all(&self.definitions);
                assert!(
                    self.engine.next_job(Pick::Unpinned).is_none()
                        && self.engine.next_job(Pick::Pinned).is_none()
                );
            }
            choice => {
                let pinned = choice % 2 == 0;
                if !(self.hand_out(pinned) || self.hand_out(!pinned) || busy)
                    && let Some(message) = self.engine.break_deadlock(&self.definitions, 0)
                {
                    assert!(self.program.style.may_deadlock, "{message}");
                    assert!(
                        message.contains("serializer") && message.contains("node"),
                        "{message}"
                    );
                    assert_eq!(self.engine.live(), 0);
                    self.interrupt_all();
                    self.deadlocks += 1;
                }
            }
        }
        self.drain();
    }
}

/// Returns how many deadlocks there were.
fn run_all(seeds: std::ops::Range<u64>, may_deadlock: bool, cancels: bool) -> usize {
    let (mut inserted, mut judged, mut deadlocks) = (0, 0, 0);
    for_each_seed(seeds, |seed| {
        let style = Style { ranks: 3, sees_placement: true, may_deadlock };
        let (program, definitions) = ModelProgram::new(seed, style);
        let count = program.insertions.len();
        let mut run = EngineRun {
            program,
            definitions,
            engine: Engine::new(crate::compose::Reach::Arbiter),
            running: Vec::new(),
            recalled: BTreeSet::new(),
            plain: Vec::new(),
            outcomes: Vec::new(),
            begun: BTreeSet::new(),
            interrupted: BTreeSet::new(),
            deadlocks: 0,
        };
        let dice = &mut Dice::new(!seed);
        while run.outcomes.iter().flatten().count() < count {
            assert!(dice.rolls < 1_000_000, "the run does not end");
            run.step(dice, cancels);
        }
        assert_eq!(
            (run.engine.live(), run.engine.forest().frames().len(), run.engine.jobs()),
            (0, 0, 0)
        );
        let outcomes: Vec<Outcome> = run.outcomes.into_iter().flatten().collect();
        judged += run.program.judge(&outcomes, |id| run.interrupted.contains(&id));
        inserted += count;
        deadlocks += run.deadlocks;
    });
    assert!(judged * 100 > inserted * 95, "only {judged} of {inserted} could be judged");
    deadlocks
}

#[test]
fn random_programs_give_what_the_interpreter_does() {
    run_all(0..4000, false, false);
}

#[test]
fn cancelling_at_random_moments_ends_each_insertion_once() {
    run_all(4000..6000, false, true);
}

#[test]
fn serializers_nested_in_any_order_end_in_a_result_or_a_named_deadlock() {
    assert!(run_all(6000..8000, true, false) > 100);
}
