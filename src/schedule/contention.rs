//! Where ready tasks wait for serializers.
//!
//! Tasks with the same claims form a queue, and only its oldest is parked at the serializers that
//! refuse it. So when two serializers are freed by turns, one task moves between them, however
//! many wait for both.
//!
//! A parked writer keeps later sharers out. It leaves a serializer that has drained while another
//! still refuses it, so the free one is not kept idle. Two streams of sharers could then pass it
//! for ever; after [`PATIENCE`] such setbacks it keeps them out of both.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::{Arrival, Claims, Prompt, Scheduler, State, Task, TaskKey};

pub const PATIENCE: u8 = 8;

#[derive(Default)]
pub struct Queues {
    by_claims: BTreeMap<Claims, BTreeMap<Arrival, TaskKey>>,
    insisting: BTreeSet<TaskKey>,
}

impl<T: Copy> Scheduler<T> {
    /// Lets sharers pass the writers that insist, and says whether there were any. Call it when
    /// nothing runs: a sharer may be part of the very computation for which such a writer waits.
    pub fn relent(&mut self) -> bool {
        let insisting = std::mem::take(&mut self.queues.insisting);
        for &key in &insisting {
            self.withdraw(key, false);
        }
        !insisting.is_empty()
    }

    pub(super) fn prompt_serializer(&mut self, index: u32) {
        if let Some((arrival, _)) = self.serializers[index as usize].next_admitted() {
            self.prompts.push(Reverse((arrival, Prompt::Serializer(index))));
        }
    }

    /// Unparks the task that a prompt was for, and returns it if it is parked nowhere else.
    pub(super) fn unpark_next(&mut self, index: u32, prompted: Arrival) -> Option<TaskKey> {
        let serializer = &mut self.serializers[index as usize];
        // Whatever makes another task the next has prompted again.
        let (_, exclusive) = serializer.next_admitted().filter(|next| next.0 == prompted)?;
        let key = serializer.parked(exclusive).remove(&prompted)?;
        self.prompt_serializer(index);
        let task = &mut self.tasks[key];
        if let State::Parked(count @ 2..) = task.state {
            task.state = State::Parked(count - 1);
            return None;
        }
        task.state = State::Prompted;
        task.setbacks = task.setbacks.saturating_add(1);
        Some(key)
    }

    pub(super) fn join_queue(&mut self, key: TaskKey) {
        let task = &mut self.tasks[key];
        let queue = match self.queues.by_claims.get_mut(&task.claims) {
            Some(queue) => queue,
            None => self.queues.by_claims.entry(task.claims.clone()).or_default(),
        };
        if !std::mem::replace(&mut task.queued, true) {
            queue.insert(task.arrival, key);
        }
        if queue.keys().next() != Some(&task.arrival) {
            task.state = State::Following;
            return;
        }
        let mut parked = 0;
        for claim in &task.claims {
            let serializer = &mut self.serializers[claim.serializer() as usize];
            if !serializer.admits(claim.is_exclusive(), task.arrival) {
                serializer.parked(claim.is_exclusive()).insert(task.arrival, key);
                parked += 1;
            }
        }
        task.state = State::Parked(parked);
        if task.setbacks >= PATIENCE {
            self.insist(key);
        }
    }

    fn insist(&mut self, key: TaskKey) {
        let Task { arrival, ref claims, .. } = self.tasks[key];
        for claim in claims.clone().into_iter().filter(|claim| claim.is_exclusive()) {
            self.serializers[claim.serializer() as usize].insisting.insert(arrival);
            self.queues.insisting.insert(key);
            // A sharer that was next may now give way to a later writer.
            self.prompt_serializer(claim.serializer());
        }
    }

    pub(super) fn leave_queue(&mut self, key: TaskKey) {
        let task = &mut self.tasks[key];
        if !std::mem::take(&mut task.queued) {
            return;
        }
        let parked = matches!(task.state, State::Parked(_));
        let insisted = task.setbacks >= PATIENCE && self.queues.insisting.remove(&key);
        let queue = self.queues.by_claims.get_mut(&task.claims).expect("it is queued");
        queue.remove(&task.arrival);
        match queue.values().next().copied() {
            None => drop(self.queues.by_claims.remove(&task.claims)),
            Some(next) if self.tasks[next].state == State::Following => self.prompt_task(next),
            Some(_) => {}
        }
        if parked || insisted {
            self.withdraw(key, parked);
        }
    }

    /// Stops a task insisting, and unparks it too if asked.
    fn withdraw(&mut self, key: TaskKey, unpark: bool) {
        let task = &mut self.tasks[key];
        task.setbacks = 0;
        let arrival = task.arrival;
        for claim in task.claims.clone() {
            let serializer = &mut self.serializers[claim.serializer() as usize];
            serializer.insisting.remove(&arrival);
            if unpark {
                serializer.parked(claim.is_exclusive()).remove(&arrival);
            }
            self.prompt_serializer(claim.serializer());
        }
    }
}
