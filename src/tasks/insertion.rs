//! Insertions: plain ones go straight to the queue, and the rest to the engine.

use bytes::Bytes;

use super::batch::{Batch, Header};
use super::letters::Scene;
use super::manager::{Manager, Presence};
use super::pool::Pool;
use super::queue::LARGEST_GATHERED;
use super::results::{Contents, Segment};
use crate::compose::{INPUT, Id, Kind, Outcome, RawRule};
use crate::error::{Result, fail, try_allocate, try_allocate_bytes};
use crate::journal::Restored;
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
            self.engine.check(scene.definitions, ledger.next_id, kind, rules, &mut |id| {
                ledger.earlier(id)
            })?;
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
        if let Some(outcome) =
            self.restore(scene, kind, &input, rules).or(self.halted.then_some(Outcome::Cancelled))
        {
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

    /// Gives the next insertion its identity, and returns its recorded outcome if it has one.
    fn restore<L: Link>(
        &mut self,
        scene: &Scene<L>,
        kind: Kind,
        input: &[u8],
        rules: &[RawRule],
    ) -> Option<Outcome> {
        let (mut journal, ledger) = (scene.journal?.borrow_mut(), &mut self.ledger);
        let inputs: Vec<_> = rules
            .iter()
            .filter(|rule| rule.type_ == INPUT)
            .map(|rule| ledger.identities[&rule.value])
            .collect();
        let identity = journal.identify(scene.definitions.fingerprint(kind), input, &inputs);
        ledger.identities.insert(ledger.next_id, identity);
        let restored = journal.restore(identity).unwrap_or_else(|error| {
            ledger.troubles.journal.get_or_insert(error);
            None
        })?;
        ledger.restored += 1;
        Some(match restored {
            Restored::Value(value) => Outcome::Value(value.into()),
            Restored::Dropped => Outcome::Dropped,
        })
    }
}
