//! What a scheduler must do, stated by rescanning every task. It shares no code with the real one.

use crate::schedule::contention::PATIENCE;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    Shared,
    Exclusive,
    InOrder,
}

#[derive(Clone, Debug, Default)]
pub struct ModelRules {
    pub after: Vec<usize>,
    pub not_with: Vec<usize>,
    /// Sorted by serializer, each at most once.
    pub uses: Vec<(usize, Use)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ModelStage {
    Pending,
    Active,
    Succeeded,
    Unsuccessful,
}

pub type ModelVerdict = Result<(), String>;

struct ModelTask {
    rules: ModelRules,
    stage: ModelStage,
    /// The event at which only conflicts were left to hold it back.
    ready_at: Option<usize>,
    /// How often one of its serializers has been released since then.
    releases_seen: usize,
}

pub struct Reference {
    places: Vec<u64>,
    tasks: Vec<ModelTask>,
    events: usize,
}

impl Reference {
    pub fn new(places: &[u64]) -> Self {
        Self { places: places.to_vec(), tasks: Vec::new(), events: 0 }
    }

    pub fn stage(&self, task: usize) -> ModelStage {
        self.tasks[task].stage
    }

    pub fn all(&self, stage: ModelStage) -> impl Iterator<Item = usize> {
        (0..self.tasks.len()).filter(move |&task| self.stage(task) == stage)
    }

    pub fn add(&mut self, rules: ModelRules) {
        self.tasks.push(ModelTask {
            rules,
            stage: ModelStage::Pending,
            ready_at: None,
            releases_seen: 0,
        });
        self.note_ready();
    }

    pub fn complete(&mut self, task: usize, succeeded: bool) {
        if self.stage(task) == ModelStage::Active {
            for (serializer, _) in self.tasks[task].rules.uses.clone() {
                for other in 0..self.tasks.len() {
                    let waits = self.tasks[other].ready_at.is_some()
                        && self.use_of(other, serializer).is_some();
                    self.tasks[other].releases_seen += usize::from(waits);
                }
            }
        }
        self.tasks[task].stage =
            if succeeded { ModelStage::Succeeded } else { ModelStage::Unsuccessful };
        self.note_ready();
    }

    pub fn activate(&mut self, task: usize) -> ModelVerdict {
        if self.stage(task) != ModelStage::Pending || self.tasks[task].ready_at.is_none() {
            return Err(format!("not sound: {task} started before a predecessor, or out of turn"));
        }
        if self.conflicts(task) {
            return Err(format!("not sound: {task} overlaps a task that it conflicts with"));
        }
        // With one serializer and no rivals, only the queue can have held the other back.
        let overtaken = self.all(ModelStage::Pending).find(|&other| {
            let [(serializer, _)] = self.tasks[other].rules.uses[..] else { return false };
            let Some(how) = self.use_of(task, serializer) else { return false };
            self.tasks[other].ready_at.is_some_and(|at| Some(at) < self.tasks[task].ready_at)
                && !(0..self.tasks.len()).any(|rival| self.are_rivals(other, rival))
                && (how == Use::Shared || !self.is_behind_writer(other))
        });
        if let Some(other) = overtaken {
            return Err(format!("not fair: {task} overtook {other}"));
        }
        self.tasks[task].stage = ModelStage::Active;
        self.note_ready();
        Ok(())
    }

    pub fn check_cancelled(&self, task: usize) -> ModelVerdict {
        match self.is_doomed(task) {
            true => Ok(()),
            false => Err(format!("not complete: {task} was cancelled for no reason")),
        }
    }

    /// Call when the scheduler has no more to say.
    pub fn check_settled(&self) -> ModelVerdict {
        if self.all(ModelStage::Active).next().is_none()
            && let Some(task) = self.all(ModelStage::Pending).next()
        {
            return Err(format!("not complete: nothing is active, and {task} is pending"));
        }
        for task in self.all(ModelStage::Pending) {
            if self.is_doomed(task) {
                return Err(format!("not complete: {task} awaits a task that did not succeed"));
            }
            let ready = self.tasks[task].ready_at.is_some();
            if ready && !self.conflicts(task) && !self.is_behind_writer(task) {
                return Err(format!("not greedy: {task} could be active"));
            }
        }
        Ok(())
    }

    fn note_ready(&mut self) {
        self.events += 1;
        for task in 0..self.tasks.len() {
            if self.tasks[task].ready_at.is_none() && self.is_ready(task) {
                self.tasks[task].ready_at = Some(self.events);
            }
        }
    }

    fn is_ready(&self, task: usize) -> bool {
        let ModelRules { after, uses, .. } = &self.tasks[task].rules;
        let has_turn = |serializer| {
            let mut earlier = self.all(ModelStage::Pending).take_while(|&other| other < task);
            earlier.all(|other| self.use_of(other, serializer) != Some(Use::InOrder))
        };
        after.iter().all(|&earlier| self.stage(earlier) == ModelStage::Succeeded)
            && uses.iter().all(|&(serializer, how)| how != Use::InOrder || has_turn(serializer))
    }

    fn is_doomed(&self, task: usize) -> bool {
        self.tasks[task]
            .rules
            .after
            .iter()
            .any(|&other| self.stage(other) == ModelStage::Unsuccessful)
    }

    fn conflicts(&self, task: usize) -> bool {
        self.all(ModelStage::Active).any(|other| self.are_rivals(task, other))
            || self.tasks[task].rules.uses.iter().any(|&(serializer, how)| {
                let holders = self.holders(serializer);
                let all_share = how == Use::Shared && holders.iter().all(|&h| h == Use::Shared);
                holders.len() as u64 >= if all_share { self.places[serializer] } else { 1 }
            })
    }

    /// Only a writer that has been passed over many times may keep a free serializer idle.
    fn is_behind_writer(&self, task: usize) -> bool {
        let shared = self.tasks[task].rules.uses.iter().filter(|(_, how)| *how == Use::Shared);
        shared.into_iter().any(|&(serializer, _)| {
            self.all(ModelStage::Pending).any(|writer| {
                let ModelTask { ready_at, releases_seen, .. } = self.tasks[writer];
                self.use_of(writer, serializer).is_some_and(|how| how != Use::Shared)
                    && ready_at.is_some_and(|at| Some(at) <= self.tasks[task].ready_at)
                    && (!self.holders(serializer).is_empty() || releases_seen >= PATIENCE.into())
            })
        })
    }

    fn holders(&self, serializer: usize) -> Vec<Use> {
        self.all(ModelStage::Active).filter_map(|task| self.use_of(task, serializer)).collect()
    }

    fn use_of(&self, task: usize, serializer: usize) -> Option<Use> {
        self.tasks[task].rules.uses.iter().find(|named| named.0 == serializer).map(|named| named.1)
    }

    fn are_rivals(&self, a: usize, b: usize) -> bool {
        self.tasks[a.max(b)].rules.not_with.contains(&a.min(b))
    }
}
