//! Runs the scheduler beside the reference, with or without a fault built in.

mod examples;
mod growth;
mod properties;
mod reference;

use super::{Claim, Constraints, Decision, Line, Scheduler, TaskKey, Turn};
use reference::{ModelRules, ModelStage, ModelVerdict, Reference, Use};

/// Ways to break the scheduler, to show that the reference notices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Fault {
    ForgetsSecondPredecessor,
    ForgetsRivals,
    ForgetsSecondSerializer,
    LetsWritersShare,
    HasOnePlaceTooMany,
    IgnoresTurns,
    RunsAfterFailure,
    ServesNewestFirst,
    HasOnePlaceOnly,
    OrdersRivals,
    OrdersAllWriters,
    KeepsPlacesOfFailures,
    SkipsTurnsOfFailures,
}

struct SideBySide {
    scheduler: Scheduler<usize>,
    reference: Reference,
    keys: Vec<TaskKey>,
    fault: Option<Fault>,
}

impl SideBySide {
    fn new(places: &[u64], fault: Option<Fault>) -> Self {
        let mut scheduler = Scheduler::new();
        for &places in places {
            scheduler.add_serializer(match fault {
                Some(Fault::HasOnePlaceTooMany) => places + 1,
                Some(Fault::HasOnePlaceOnly) => 1,
                _ => places,
            });
        }
        Self { scheduler, reference: Reference::new(places), keys: Vec::new(), fault }
    }

    /// The tasks that the rules name must not have completed.
    fn add(&mut self, rules: ModelRules) -> usize {
        let mut seen = rules.clone();
        let mut replace_uses = |from, to| {
            seen.uses.iter_mut().filter(|named| named.1 == from).for_each(|named| named.1 = to);
        };
        match self.fault {
            Some(Fault::LetsWritersShare) => replace_uses(Use::Exclusive, Use::Shared),
            Some(Fault::IgnoresTurns) => replace_uses(Use::InOrder, Use::Exclusive),
            Some(Fault::OrdersAllWriters) => replace_uses(Use::Exclusive, Use::InOrder),
            Some(Fault::ForgetsSecondPredecessor) => seen.after.truncate(1),
            Some(Fault::ForgetsRivals) => seen.not_with.clear(),
            Some(Fault::ForgetsSecondSerializer) => seen.uses.truncate(1),
            Some(Fault::OrdersRivals) => seen.after.append(&mut seen.not_with),
            _ => {}
        }
        let mut constraints = Constraints {
            after: seen.after.iter().map(|&task| self.keys[task]).collect(),
            not_with: seen.not_with.iter().map(|&task| self.keys[task]).collect(),
            ..Constraints::default()
        };
        for (serializer, how) in seen.uses {
            constraints.claims.push(Claim::new(serializer as u32, how != Use::Shared));
            if how == Use::InOrder {
                let line = Line::Use(serializer as u32);
                let number = self.scheduler.reserve(line, 1).start;
                constraints.turns.push(Turn { line, number });
            }
        }
        if self.fault == Some(Fault::ServesNewestFirst) {
            self.scheduler.arrivals = (1000 - self.keys.len() as u64) * 1000;
        }
        self.keys.push(self.scheduler.add(self.keys.len(), constraints));
        self.reference.add(rules);
        self.keys.len() - 1
    }

    fn complete(&mut self, task: usize, succeeded: bool) {
        let key = self.keys[task];
        let inside = &mut self.scheduler.tasks[key];
        match (self.fault, self.reference.stage(task)) {
            (Some(Fault::KeepsPlacesOfFailures), ModelStage::Active) if !succeeded => {
                inside.claims.clear();
            }
            (Some(Fault::SkipsTurnsOfFailures), ModelStage::Pending) => {
                inside.rare.iter_mut().for_each(|rare| rare.turns.clear());
            }
            _ => {}
        }
        self.scheduler.complete(key, succeeded || self.fault == Some(Fault::RunsAfterFailure));
        self.reference.complete(task, succeeded);
    }

    fn settle(&mut self) -> ModelVerdict {
        while let Some(decision) = self.scheduler.next_decision() {
            match decision {
                Decision::Active(task) => self.reference.activate(task)?,
                Decision::Cancelled(task) => {
                    self.reference.check_cancelled(task)?;
                    self.complete(task, false);
                }
            }
        }
        self.reference.check_settled()
    }

    fn active(&self) -> Vec<usize> {
        self.reference.all(ModelStage::Active).collect()
    }
}
