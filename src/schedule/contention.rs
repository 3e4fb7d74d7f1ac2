//! Where ready tasks wait for serializers.
//!
//! A waiting task sorts its claims, the most wanted first, and joins the queue for those up to the
//! one that refuses it. Whatever refuses the oldest of a queue refuses the rest, so only the oldest
//! is parked at the serializer. If an earlier claim refuses it next, it joins that shorter queue
//! too, and stands there for all behind it. If a later one does, it moves on alone. So a release
//! costs a step for each queue that ends at that serializer, however many tasks wait, and whatever
//! less wanted serializers they also take.
//!
//! A writer is parked at every serializer that refuses it, and keeps later sharers out until that
//! has drained. It then leaves, so the free one is not kept idle. Two streams of sharers could pass
//! it for ever; after [`PATIENCE`] such setbacks it keeps them out of both.

use std::cmp::Reverse;

use super::queues::QueueKey;
use super::{Prompt, Scheduled, Scheduler, Seniority, State, TaskKey};

pub const PATIENCE: u8 = 8;

impl<T: Copy> Scheduler<T> {
    /// Lets sharers pass the writers that insist, and says whether there were any. Call it when
    /// nothing runs: a sharer may be part of the very computation for which such a writer waits.
    pub fn relent(&mut self) -> bool {
        let insisting = std::mem::take(&mut self.insisting);
        for &key in &insisting {
            self.stop_insisting(key);
        }
        !insisting.is_empty()
    }

    pub(super) fn prompt_serializer(&mut self, index: u32) {
        if let Some((arrival, _)) = self.serializers[index as usize].next_admitted() {
            self.prompts.push(Reverse((arrival, Prompt::Serializer(index))));
        }
    }

    /// Unparks the task that a prompt was for, and returns it if its queue waited for just that.
    pub(super) fn unpark_next(&mut self, index: u32, prompted: Seniority) -> Option<TaskKey> {
        let serializer = &mut self.serializers[index as usize];
        // Whatever makes another task the next has prompted again.
        let (_, exclusive) = serializer.next_admitted().filter(|next| next.0 == prompted)?;
        let key = serializer.parked(exclusive).remove(&prompted)?;
        self.prompt_serializer(index);
        let task = &mut self.tasks[key];
        let awaited = task.claims[self.queues.position(task.queue?)];
        if task.state != State::Parked || awaited.serializer() != index {
            return None;
        }
        task.state = State::Prompted;
        task.setbacks = task.setbacks.saturating_add(1);
        Some(key)
    }

    /// Queues a task if a serializer refuses it, and says whether one does.
    pub(super) fn wait_if_refused(&mut self, key: TaskKey) -> bool {
        let Some(mut position) = self.refusal(key) else { return false };
        if self.tasks[key].queue.is_none() {
            self.sort_claims(key);
            position = self.refusal(key).expect("the claims are the same");
        }
        let from = self.tasks[key].queue.filter(|&queue| self.queues.position(queue) <= position);
        let queue = self.move_to(key, from, position);
        let task = &mut self.tasks[key];
        task.queue = Some(queue);
        let is_oldest = self.queues.join(queue, task.arrival, key);
        task.state = if is_oldest { State::Parked } else { State::Following };
        // Once for each pass over the claims, or a task with many would take quadratic time.
        let others = if from.is_none() { &task.claims[position + 1..] } else { &[] };
        let writes = others.iter().filter(|claim| claim.is_exclusive());
        for claim in writes.chain(is_oldest.then(|| &task.claims[position])) {
            let serializer = &mut self.serializers[claim.serializer() as usize];
            if !serializer.admits(claim.is_exclusive(), task.arrival) {
                serializer.parked(claim.is_exclusive()).insert(task.arrival, key);
            }
        }
        if task.setbacks >= PATIENCE && is_oldest {
            self.insist(key);
        }
        true
    }

    /// Takes a task out of all its queues, and unparks it everywhere.
    pub(super) fn stop_waiting(&mut self, key: TaskKey) {
        if self.tasks[key].queue.take().is_none() {
            return;
        }
        if self.insisting.remove(&key) {
            self.stop_insisting(key);
        }
        let Scheduled { arrival, ref claims, .. } = self.tasks[key];
        let (claims, mut deepest) = (claims.clone(), None);
        for &claim in &claims {
            let Some(queue) = self.queues.find(deepest, claim) else { break };
            self.leave(queue, arrival);
            deepest = Some(queue);
        }
        self.queues.prune(deepest);
        for claim in claims {
            let serializer = &mut self.serializers[claim.serializer() as usize];
            serializer.demand -= 1;
            if serializer.parked(claim.is_exclusive()).remove(&arrival).is_some() {
                self.prompt_serializer(claim.serializer());
            }
        }
    }

    /// The position of a claim that is refused. The search goes round from where it last stopped.
    fn refusal(&self, key: TaskKey) -> Option<usize> {
        let Scheduled { arrival, ref claims, queue, .. } = self.tasks[key];
        let last = queue.map_or(0, |queue| self.queues.position(queue));
        (last..claims.len()).chain(0..last).find(|&at| !self.admits(claims[at], arrival))
    }

    fn sort_claims(&mut self, key: TaskKey) {
        let claims = &mut self.tasks[key].claims;
        for claim in claims.iter() {
            self.serializers[claim.serializer() as usize].demand += 1;
        }
        // By magnitude only, so that small changes of demand do not scatter like tasks.
        claims.sort_unstable_by_key(|&claim| {
            (Reverse(self.serializers[claim.serializer() as usize].demand.ilog2()), claim)
        });
    }

    /// The task's queue for its claims up to `position`. It leaves those on the way there.
    fn move_to(&mut self, key: TaskKey, mut from: Option<QueueKey>, position: usize) -> QueueKey {
        loop {
            let next = from.map_or(0, |queue| self.queues.position(queue) + 1);
            match from {
                Some(queue) if next > position => return queue,
                Some(queue) => self.leave(queue, self.tasks[key].arrival),
                None => {}
            }
            from = Some(self.queues.find_or_add(from, self.tasks[key].claims[next]));
        }
    }

    fn leave(&mut self, queue: QueueKey, arrival: Seniority) {
        if let Some(next) = self.queues.leave(queue, arrival)
            && self.tasks[next].state == State::Following
            && self.tasks[next].queue == Some(queue)
        {
            self.prompt_task(next);
        }
    }

    fn insist(&mut self, key: TaskKey) {
        let Scheduled { arrival, ref claims, .. } = self.tasks[key];
        if self.insisting.contains(&key) {
            return;
        }
        for claim in claims.clone().into_iter().filter(|claim| claim.is_exclusive()) {
            self.serializers[claim.serializer() as usize].insisting.insert(arrival);
            self.insisting.insert(key);
            // A sharer that was next may now give way to a later writer.
            self.prompt_serializer(claim.serializer());
        }
        if !self.insisting.contains(&key) {
            // It only shares, so it has nothing to insist on.
            self.tasks[key].setbacks = 0;
        }
    }

    fn stop_insisting(&mut self, key: TaskKey) {
        let task = &mut self.tasks[key];
        task.setbacks = 0;
        let arrival = task.arrival;
        for claim in task.claims.clone() {
            self.serializers[claim.serializer() as usize].insisting.remove(&arrival);
            self.prompt_serializer(claim.serializer());
        }
    }
}
