//! Insertions: plain ones go straight to the queue, and the rest to the engine.

use bytes::Bytes;

use super::batch::{Batch, Header};
use super::letters::Scene;
use super::manager::{Manager, Presence};
use super::pool::Pool;
use super::queue::LARGEST_GATHERED;
use super::results::{Contents, Segment};
use crate::compose::{Earlier, Ended, Failure, Id, Kind, Outcome, RawRule};
use crate::error::{Result, fail, try_allocate, try_allocate_bytes};
use crate::resume::{Action, Demand, NewInsertion, Start};
use crate::transport::Link;

/// Ids stay below the numbers of serializers, so that one passed as the other is refused.
const MOST_IDS: Id = crate::compose::FIRST_SERIALIZER;

/// Workers start on the first of many inputs while the rest are copied, so many bytes at a time.
const COPIED_AT_ONCE: u64 = 512 << 10;

fn copy_of(bytes: &[u8]) -> Result<Bytes> {
    let mut copy = try_allocate(bytes.len())?;
    copy.extend_from_slice(bytes);
    Ok(copy.into())
}

impl Manager {
    #[inline]
    fn header(&self, id: Id, count: u64, size: usize, callback: u32) -> Header {
        let (first, size, flags) = (id as u64, size as u64, self.session_flag);
        Header { first, count, size, priority: 0, root: id, callback, flags }
    }

    #[inline]
    fn check_count(&self, count: u64) -> Result<()> {
        if count > (MOST_IDS - self.ledger.next_id) as u64 {
            fail!(
                Argument,
                "{count} more insertions would pass the limit of {MOST_IDS} for one distributor"
            );
        }
        Ok(())
    }

    /// The fast path: a registered kind, no rules and no journal. False if it does not apply.
    #[inline]
    pub fn insert_plain(&mut self, callback: u32, kind: Kind, input: &[u8]) -> bool {
        let applies =
            input.len() <= LARGEST_GATHERED && !self.halted && self.ledger.next_id < MOST_IDS;
        if applies {
            let ids = self.ledger.enter(1);
            self.queue.append(self.header(ids.start, 1, input.len(), callback), input);
            self.ledger.running.insert(ids, kind);
        }
        applies
    }

    /// Inserts `count` tasks whose inputs lie end to end, or none. [`Manager::settle`] must follow.
    pub fn insert<L: Link>(
        &mut self,
        scene: &Scene<L>,
        pool: &mut Pool,
        kind: Kind,
        inputs: &[u8],
        count: u64,
        rules: &[RawRule],
    ) -> Result<()> {
        scene.definitions.check_kind(kind)?;
        self.check_count(count)?;
        if count == 0 {
            return Ok(());
        }
        let callback = scene.definitions.callback(kind).filter(|_| rules.is_empty());
        // The engine checks what reaches it, but an insertion may end before that.
        if callback.is_none() && (self.halted || scene.journal.is_some()) {
            let ledger = &mut self.ledger;
            self.engine.check(
                scene.definitions,
                ledger.next_id,
                kind,
                rules,
                &mut |id| match scene
                    .journal
                    .is_some_and(|journal| journal.borrow().is_outstanding(id))
                {
                    true => Earlier::Running(kind),
                    false => ledger.earlier(id),
                },
            )?;
        }
        let size = inputs.len() / count as usize;
        if let Some(callback) = callback.filter(|_| scene.journal.is_none()) {
            let (mut copy, mut inputs, mut left) =
                (try_allocate_bytes(inputs.len())?, inputs, count);
            loop {
                let part = COPIED_AT_ONCE.checked_div(size as u64).unwrap_or(left).clamp(1, left);
                copy.extend_from_slice(inputs.split_off(..part as usize * size).expect("counted"));
                let ids = self.ledger.enter(part);
                let header = self.header(ids.start, part, size, callback);
                self.queue.push(Batch::new(header, copy.split().freeze()));
                self.ledger.running.insert(ids, kind);
                left -= part;
                if left == 0 {
                    return Ok(());
                }
                self.step(scene, pool, Presence::Passing);
            }
        }
        // Each of these needs state of its own. Refuse at once what plainly cannot be held.
        if count > 1 {
            try_allocate((count as usize).saturating_mul(size_of::<Batch>()))?;
        }
        let mut inputs = copy_of(inputs)?;
        (0..count)
            .try_for_each(|_| self.insert_one(scene, kind, callback, inputs.split_to(size), rules))
    }

    fn insert_one<L: Link>(
        &mut self,
        scene: &Scene<L>,
        kind: Kind,
        callback: Option<u32>,
        input: Bytes,
        rules: &[RawRule],
    ) -> Result<()> {
        let id = self.ledger.next_id;
        if let Some(journal) = scene.journal {
            journal
                .borrow_mut()
                .insert(scene.definitions, NewInsertion { id, kind, input, rules })?;
            self.ledger.enter(1);
        } else if self.halted {
            let outcome = Outcome::Cancelled;
            let ids = self.ledger.enter(1);
            self.ledger.end_unrecorded(
                scene,
                Segment { ids, kind, rank: -1, contents: Contents::Outcome(outcome) },
            );
        } else if let Some(callback) = callback {
            if !self.insert_plain(callback, kind, &input) {
                self.queue.push(Batch::new(self.header(id, 1, input.len(), callback), input));
                let ids = self.ledger.enter(1);
                self.ledger.running.insert(ids, kind);
            }
        } else {
            let ledger = &mut self.ledger;
            self.engine
                .insert(scene.definitions, id, kind, input, rules, &mut |id| ledger.earlier(id))?;
            ledger.enter(1);
        }
        Ok(())
    }

    /// Does the next thing that the journal asks for, if there is one.
    pub(super) fn obey_journal<L: Link>(&mut self, scene: &Scene<L>) -> bool {
        let Some(journal) = scene.journal else { return false };
        let (ledger, now) = (&mut self.ledger, scene.link.now());
        let wants_results = self.goal.is_some_and(|goal| ledger.results.available < goal.max(1));
        let demand =
            Demand { now, is_running: self.goal.is_some(), wants_results, is_halted: self.halted };
        let Some(action) = journal.borrow_mut().next_action(demand) else { return false };
        match action {
            Action::Yield(Ended { id, kind, rank, outcome, .. }) => {
                ledger.restored +=
                    u64::from(rank < 0 && matches!(outcome, Outcome::Value(_) | Outcome::Dropped));
                let contents = Contents::Outcome(outcome);
                ledger.end_unrecorded(scene, Segment { ids: id..id + 1, kind, rank, contents });
            }
            Action::Start(start) => {
                let (ids, kind) = (start.id..start.id + 1, start.kind);
                if let Err(outcome) = self.start(scene, start) {
                    let contents = Contents::Outcome(outcome);
                    self.ledger.end(scene, Segment { ids, kind, rank: -1, contents });
                }
            }
        }
        true
    }

    fn start<L: Link>(
        &mut self,
        scene: &Scene<L>,
        start: Start,
    ) -> std::result::Result<(), Outcome> {
        let Start { id, kind, input, rules, earlier } = start;
        if self.halted {
            return Err(Outcome::Cancelled);
        }
        if let Some(callback) = scene.definitions.callback(kind).filter(|_| rules.is_empty()) {
            let header = self.header(id, 1, input.len(), callback);
            match input.len() <= LARGEST_GATHERED {
                true => self.queue.append(header, &input),
                false => self.queue.push(Batch::new(header, input)),
            }
            self.ledger.running.insert(id..id + 1, kind);
            return Ok(());
        }
        let ledger = &mut self.ledger;
        let earlier = &mut |id| earlier.get(&id).cloned().unwrap_or_else(|| ledger.earlier(id));
        self.engine.insert(scene.definitions, id, kind, input, &rules, earlier).map_err(|error| {
            Outcome::Failed(Box::new(Failure {
                status: error.status,
                code: 0,
                message: error.message,
            }))
        })
    }
}
