//! A manager with a journal, whose callbacks run on virtual time. Rules go to the real scheduler.

use std::collections::{HashMap, VecDeque};

use bytes::Bytes;

use super::*;
use crate::compose::{Earlier, Engine, Job, Kind, Outcome, Pick, RawRule, Report};

pub struct Manager<'a> {
    pub definitions: Definitions,
    pub kinds: [Kind; 2],
    /// What a callback gives for its input and the sum of its `INPUT`s.
    body: &'a dyn Fn(u32, u64, u64) -> Outcome,
    job: Recovery,
    engine: Engine,
    fate: Fate,
    /// With when each ends.
    running: Vec<(u64, Job)>,
    results: VecDeque<Ended>,
    next_id: Id,
    unfinished: u64,
    pub now: u64,
    /// Varies the lengths of callbacks, and so the order in which they end.
    pub jitter: u64,
    /// For results that wait, in bytes.
    pub room: usize,
    pub started: Vec<Id>,
    pub halts_on_failure: bool,
    pub is_halted: bool,
    pub is_killed: bool,
}

pub fn value(number: u64) -> Outcome {
    Outcome::Value(number.to_le_bytes().to_vec().into())
}

pub fn number(bytes: &[u8]) -> u64 {
    bytes.try_into().map_or(0, u64::from_le_bytes)
}

impl<'a> Manager<'a> {
    pub fn new(
        site: &Site,
        ranks: usize,
        fate: Fate,
        body: &'a dyn Fn(u32, u64, u64) -> Outcome,
    ) -> Self {
        let mut definitions = Definitions::new(ranks);
        let kinds = ["first", "second"].map(|name| definitions.register(name).unwrap());
        let (running, results, started) = Default::default();
        let (job, engine) = (site.open(ranks), Engine::new(crate::compose::Reach::Arbiter));
        Manager {
            definitions,
            kinds,
            body,
            job,
            engine,
            fate,
            running,
            results,
            next_id: 0,
            unfinished: 0,
            now: 0,
            jitter: 0,
            room: usize::MAX,
            started,
            halts_on_failure: false,
            is_halted: false,
            is_killed: false,
        }
    }

    pub fn insert(&mut self, kind: Kind, input: u64, rules: &[(i32, i64)]) -> Id {
        let rules = Vec::from_iter(rules.iter().map(|&(type_, value)| RawRule { type_, value }));
        let (id, input) = (self.next_id, Bytes::from(input.to_le_bytes().to_vec()));
        self.job
            .insert(&self.definitions, NewInsertion { id, kind, input, rules: &rules })
            .unwrap();
        (self.next_id, self.unfinished) = (id + 1, self.unfinished + 1);
        self.settle(None);
        id
    }

    pub fn cancel(&mut self, id: Id) {
        self.job.cancel(id);
        self.engine.cancel(&self.definitions, id);
        self.settle(None);
    }

    fn settle(&mut self, goal: Option<usize>) {
        loop {
            while let Some(ended) = self.engine.next_ended() {
                self.job.ended(ended, self.now);
            }
            let wants_results = goal.is_some_and(|goal| self.results.len() < goal);
            let demand = Demand {
                now: self.now,
                is_running: goal.is_some(),
                wants_results,
                room: self.room.saturating_sub(8 * self.results.len()),
                is_halted: self.is_halted,
            };
            match self.job.next_action(demand) {
                None => return,
                Some(Action::Yield(ended)) => {
                    self.unfinished -= 1;
                    self.results.push_back(ended);
                }
                Some(Action::Start(Beginning { id, kind, input, rules, earlier })) => {
                    let earlier = &mut |id| -> Earlier { earlier[&id].clone() };
                    self.engine
                        .insert(&self.definitions, id, kind, input, &rules, earlier)
                        .unwrap();
                    if self.is_halted {
                        self.engine.cancel(&self.definitions, id);
                    }
                }
            }
        }
    }

    /// As `dole_run`. False if the job has been killed.
    pub fn run(&mut self, goal: usize) -> bool {
        loop {
            self.settle(Some(goal));
            self.job.flush(self.now).unwrap();
            if self.is_killed || self.unfinished == 0 || self.results.len() >= goal {
                return !self.is_killed;
            }
            if self.fate == Fate::Deadline(self.started.len()) && !self.is_halted {
                self.is_halted = true;
                self.engine.cancel_all(&self.definitions);
            } else if self.running.len() < self.job.store.ranks as usize
                && let Some(job) = self
                    .engine
                    .next_job(Pick::Pinned)
                    .or_else(|| self.engine.next_job(Pick::Unpinned))
            {
                self.is_killed =
                    [Fate::Kill(self.started.len()), Fate::Poison(job.heritage.origin as u64)]
                        .contains(&self.fate);
                self.started.push(job.heritage.origin);
                self.running.push((
                    self.now + 500 * MS + mix(job.heritage.origin as u64, self.jitter) % (400 * MS),
                    job,
                ));
            } else {
                self.running.sort_by_key(|(end, _)| std::cmp::Reverse(*end));
                let (end, job) = self.running.pop().expect("nothing runs, and the program waits");
                let inputs =
                    job.inputs.iter().fold(0, |sum: u64, input| sum.wrapping_add(number(input)));
                let outcome = (self.body)(job.callback, number(&job.input), inputs);
                if self.halts_on_failure && matches!(outcome, Outcome::Failed(_)) {
                    self.is_halted = true;
                    self.settle(Some(goal));
                }
                self.engine.complete(&self.definitions, job.ticket, 0, Report::Ended(outcome));
                self.now = end;
            }
        }
    }

    pub fn restored(&self) -> u64 {
        self.job.tally().restored
    }

    pub fn take(&mut self) -> Option<Ended> {
        self.results.pop_front().inspect(|ended| self.job.taken(ended.id))
    }

    /// As `dole_finish`. Every outcome, unless the job was cut short.
    pub fn finish(&mut self) -> Option<HashMap<Id, Outcome>> {
        self.run(usize::MAX).then(|| self.job.end_session())?;
        let outcomes = std::iter::from_fn(|| self.take()).map(|ended| (ended.id, ended.outcome));
        Some(outcomes.collect()).filter(|_| !self.is_halted)
    }

    pub fn end(self, site: &mut Site) -> Vec<Id> {
        site.end(self.job, self.is_killed);
        self.started
    }
}
