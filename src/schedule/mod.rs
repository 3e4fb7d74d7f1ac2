//! Decides when a task may start: pending, then active, then completed. No MPI and no clock.
//!
//! A task is *ready* once its predecessors have succeeded and its turns have come, and is then
//! given a [`Seniority`] number. Ready tasks are examined in that order, and take all their
//! serializers at once or none. The oldest ready task is never held back by another waiting one,
//! so only active tasks can delay it: that is why one task's constraints cannot deadlock.
//!
//! Nothing is rescanned. A pending task is recorded at whatever holds it back, and is examined
//! again only when that changes.

mod contention;
mod queues;
mod serializer;
#[cfg(test)]
mod tests;
mod turns;

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap, VecDeque};
use std::ops::Range;

use slotmap::SlotMap;
use smallvec::SmallVec;

use crate::error::Result;
use crate::headroom::growth;
use queues::{QueueKey, Queues};
use serializer::Serializer;
pub use serializer::{Claim, Claims};
use turns::Lines;
pub use turns::{Line, Turn};

slotmap::new_key_type! {
    /// Names a task from [`Scheduler::add`] until [`Scheduler::complete`].
    pub struct TaskKey;
}

/// Counts tasks in the order in which they became ready.
type Seniority = u64;

/// What must hold before a task starts. The tasks that it names have not completed.
#[derive(Clone, Default)]
pub struct Constraints {
    pub after: SmallVec<[TaskKey; 4]>,
    pub not_with: Vec<TaskKey>,
    /// Sorted, with each serializer at most once.
    pub claims: Claims,
    pub turns: Vec<Turn>,
}

/// What the scheduler has decided of a task. Either way, it then awaits [`Scheduler::complete`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decision<T> {
    Active(T),
    /// A predecessor did not succeed.
    Cancelled(T),
}

/// Why a ready task, or one without its turn, is still pending.
pub enum Obstacle<T> {
    Serializer(u32),
    Turn(Line),
    Rival(T),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// Awaits this many predecessors and turns.
    Unready(u32),
    /// About to be examined.
    Prompted,
    /// Behind an older task in its queue.
    Following,
    /// Recorded at the serializer for which its queue waits.
    Parked,
    /// Awaits the end of tasks that it may not overlap.
    Rivalled,
    Active,
    Cancelled,
}

struct Scheduled<T> {
    owner: T,
    state: State,
    arrival: Seniority,
    /// The shortest of the queues that it is in.
    queue: Option<QueueKey>,
    /// How often it has waited for some serializers, only to find others taken.
    setbacks: u8,
    active_rivals: u32,
    claims: Claims,
    successors: SmallVec<[TaskKey; 2]>,
    rare: Option<Box<Rare>>,
}

/// Kept apart, so that tasks without them stay small.
#[derive(Default)]
struct Rare {
    rivals: Vec<TaskKey>,
    turns: Vec<Turn>,
}

/// Something that may let a task start.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Prompt {
    Task(TaskKey),
    Serializer(u32),
}

/// Each task carries a `T`, by which its owner knows it.
pub struct Scheduler<T> {
    tasks: SlotMap<TaskKey, Scheduled<T>>,
    serializers: Vec<Serializer>,
    queues: Queues,
    /// The writers that keep later sharers out of all their serializers.
    insisting: BTreeSet<TaskKey>,
    lines: Lines,
    prompts: BinaryHeap<Reverse<(Seniority, Prompt)>>,
    cancelled: VecDeque<TaskKey>,
    arrivals: Seniority,
    /// Counts the prompts and claims that have been looked at.
    #[cfg(test)]
    steps: std::cell::Cell<usize>,
}

impl<T: Copy> Scheduler<T> {
    pub fn new() -> Self {
        Self {
            tasks: SlotMap::with_key(),
            serializers: Vec::new(),
            queues: Queues::default(),
            insisting: BTreeSet::new(),
            lines: Lines::default(),
            prompts: BinaryHeap::new(),
            cancelled: VecDeque::new(),
            arrivals: 0,
            #[cfg(test)]
            steps: 0.into(),
        }
    }

    /// Serializers are numbered from 0, in the order of these calls.
    pub fn add_serializer(&mut self, places: u64) {
        self.serializers.push(Serializer::new(places));
    }

    pub fn serializer_count(&self) -> usize {
        self.serializers.len()
    }

    /// Reserves the next turns of a line. Each must be given to a task, or given up.
    pub fn reserve(&mut self, line: Line, count: u64) -> Range<u64> {
        self.lines.reserve(line, count)
    }

    pub fn give_up(&mut self, line: Line, turns: Range<u64>) {
        if let Some(next) = self.lines.pass(line, turns) {
            self.satisfy(next);
        }
    }

    /// The bytes that [`Scheduler::make_room`] would allocate.
    pub fn growth(&self, tasks: usize, serializers: usize) -> usize {
        growth::<Scheduled<T>>(self.tasks.capacity(), self.tasks.len() + tasks)
            + growth::<Serializer>(self.serializers.capacity(), serializers)
    }

    /// For so many more tasks, and so many serializers in all.
    pub fn make_room(&mut self, tasks: usize, serializers: usize) -> Result<()> {
        self.serializers.try_reserve(serializers - self.serializers.len())?;
        Ok(self.tasks.try_reserve(tasks)?)
    }

    pub fn add(&mut self, owner: T, constraints: Constraints) -> TaskKey {
        let Constraints { after, not_with, claims, turns } = constraints;
        let key = self.add_active(owner);
        // One more than it awaits, so that `satisfy` below can find it ready.
        let mut awaited = 1 + after.len() as u32;
        for &earlier in &after {
            self.tasks[earlier].successors.push(key);
        }
        for &turn in &turns {
            awaited += u32::from(self.lines.must_wait(turn, key));
        }
        let mut active_rivals = 0;
        for &rival in &not_with {
            let rival = &mut self.tasks[rival];
            rival.rare.get_or_insert_default().rivals.push(key);
            active_rivals += u32::from(rival.state == State::Active);
        }
        let task = &mut self.tasks[key];
        task.state = State::Unready(awaited);
        task.active_rivals = active_rivals;
        task.claims = claims;
        if !(not_with.is_empty() && turns.is_empty()) {
            task.rare = Some(Box::new(Rare { rivals: not_with, turns }));
        }
        self.satisfy(key);
        key
    }

    /// Adds a task that has started already, so that others can name it.
    pub fn add_active(&mut self, owner: T) -> TaskKey {
        self.tasks.insert(Scheduled {
            owner,
            state: State::Active,
            arrival: 0,
            queue: None,
            setbacks: 0,
            active_rivals: 0,
            claims: Claims::new(),
            successors: SmallVec::new(),
            rare: None,
        })
    }

    /// Forgets a task, whether active or pending, and frees what it held.
    pub fn complete(&mut self, key: TaskKey, succeeded: bool) {
        if self.tasks[key].state == State::Active {
            self.release(key);
        } else {
            self.stop_waiting(key);
            self.pass_turns(key);
        }
        let task = self.tasks.remove(key).expect("a task completes once");
        for &successor in &task.successors {
            if succeeded {
                self.satisfy(successor);
            } else if let Some(task) = self.tasks.get_mut(successor)
                && task.state != State::Cancelled
            {
                task.state = State::Cancelled;
                self.cancelled.push_back(successor);
            }
        }
    }

    /// Call this until it returns `None` after any change.
    pub fn next_decision(&mut self) -> Option<Decision<T>> {
        while let Some(key) = self.cancelled.pop_front() {
            if let Some(task) = self.tasks.get(key) {
                return Some(Decision::Cancelled(task.owner));
            }
        }
        while let Some(Reverse((arrival, prompt))) = self.prompts.pop() {
            #[cfg(test)]
            self.steps.update(|steps| steps + 1);
            let candidate = match prompt {
                Prompt::Task(key) => self.tasks.contains_key(key).then_some(key),
                Prompt::Serializer(index) => self.unpark_next(index, arrival),
            };
            if let Some(key) = candidate
                && self.examine(key)
            {
                return Some(Decision::Active(self.tasks[key].owner));
            }
        }
        None
    }

    /// What holds a pending task back, unless it is a predecessor.
    pub fn obstacle(&self, key: TaskKey) -> Option<Obstacle<T>> {
        let task = &self.tasks[key];
        let rare = task.rare.as_deref();
        match task.state {
            State::Unready(_) => {
                let turn = rare?.turns.iter().find(|&&turn| !self.lines.has_come(turn))?;
                Some(Obstacle::Turn(turn.line))
            }
            State::Following | State::Parked => {
                let claim = task.claims.iter().find(|&&claim| !self.admits(claim, task.arrival))?;
                Some(Obstacle::Serializer(claim.serializer()))
            }
            State::Rivalled => {
                let mut rivals = rare?.rivals.iter().filter_map(|&rival| self.tasks.get(rival));
                Some(Obstacle::Rival(rivals.find(|rival| rival.state == State::Active)?.owner))
            }
            State::Prompted | State::Active | State::Cancelled => None,
        }
    }

    /// The active tasks that hold a serializer, found by a search of all tasks.
    pub fn holders(&self, serializer: u32) -> impl Iterator<Item = T> {
        let holds = move |task: &&Scheduled<T>| {
            task.state == State::Active && task.claims.iter().any(|c| c.serializer() == serializer)
        };
        self.tasks.values().filter(holds).map(|task| task.owner)
    }

    /// One predecessor has succeeded, or one turn has come.
    fn satisfy(&mut self, key: TaskKey) {
        let Some(task) = self.tasks.get_mut(key) else { return };
        match task.state {
            State::Unready(1) => {
                task.arrival = self.arrivals;
                self.arrivals += 1;
                self.prompt_task(key);
            }
            State::Unready(awaited) => task.state = State::Unready(awaited - 1),
            _ => {}
        }
    }

    fn prompt_task(&mut self, key: TaskKey) {
        let task = &mut self.tasks[key];
        task.state = State::Prompted;
        self.prompts.push(Reverse((task.arrival, Prompt::Task(key))));
    }

    /// Makes a ready task active if it can be, and otherwise records it at what holds it back.
    fn examine(&mut self, key: TaskKey) -> bool {
        if self.tasks[key].active_rivals > 0 {
            self.stop_waiting(key);
            self.tasks[key].state = State::Rivalled;
            return false;
        }
        if self.wait_if_refused(key) {
            return false;
        }
        for &claim in &self.tasks[key].claims {
            self.serializers[claim.serializer() as usize].take(claim);
        }
        self.stop_waiting(key);
        self.tasks[key].state = State::Active;
        self.pass_turns(key);
        self.tell_rivals(key, 1);
        true
    }

    fn admits(&self, claim: Claim, arrival: Seniority) -> bool {
        #[cfg(test)]
        self.steps.update(|steps| steps + 1);
        self.serializers[claim.serializer() as usize].admits(claim.is_exclusive(), arrival)
    }

    fn release(&mut self, key: TaskKey) {
        for claim in std::mem::take(&mut self.tasks[key].claims) {
            self.serializers[claim.serializer() as usize].release(claim);
            self.prompt_serializer(claim.serializer());
        }
        self.tell_rivals(key, -1);
    }

    fn pass_turns(&mut self, key: TaskKey) {
        let Some(rare) = &mut self.tasks[key].rare else { return };
        for turn in std::mem::take(&mut rare.turns) {
            self.give_up(turn.line, turn.number..turn.number + 1);
        }
    }

    fn tell_rivals(&mut self, key: TaskKey, change: i32) {
        let Some(rare) = self.tasks[key].rare.take() else { return };
        for &rival in &rare.rivals {
            let Some(task) = self.tasks.get_mut(rival) else { continue };
            task.active_rivals = task.active_rivals.wrapping_add_signed(change);
            if task.active_rivals == 0 && task.state == State::Rivalled {
                self.prompt_task(rival);
            }
        }
        self.tasks[key].rare = Some(rare);
    }
}
