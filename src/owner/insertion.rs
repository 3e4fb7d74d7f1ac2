//! What the program asks of an owner. Plain insertions go straight to the source, and the rest to
//! the engine; with a journal, all go to that first.

use bytes::Bytes;

use super::ledger::Ledger;
use super::results::{MOST_WAITING, Segment};
use super::scene::Scene;
use super::source::{LARGEST_GATHERED, Source};
use crate::balance::Batch;
use crate::compose::{Earlier, FIRST_SERIALIZER, Id, Kind, Outcome, RawRule, Reach, named_tasks};
use crate::error::{Result, fail, try_copy};
use crate::headroom::Need;
use crate::resume::{Action, Beginning, Demand, NewInsertion};

/// Ids stay below the numbers of serializers, so that one passed as the other is refused.
const MOST_IDS: Id = FIRST_SERIALIZER;
/// At most what the engine and the journal keep, and keep free, for one insertion. Many that are made
/// at once must not be refused half-way.
const TRACKED_BYTES: usize = 2048;

/// The parts of an owner that insertions change.
pub struct Intake<'a> {
    pub(super) ledger: &'a mut Ledger,
    pub(super) source: &'a mut Source,
    pub(super) has_graph: &'a mut bool,
    pub(super) is_halted: bool,
}

impl Intake<'_> {
    /// The fast path: a registered kind, no rules and no journal. False if it does not apply.
    #[inline]
    pub fn insert_plain(&mut self, scene: Scene, callback: u32, kind: Kind, input: &[u8]) -> bool {
        let applies = input.len() <= LARGEST_GATHERED
            && self.ledger.next_id() < MOST_IDS
            && Need::NewWork.check(input.len(), 0).is_ok();
        if applies {
            let ids = self.ledger.enter(1);
            self.source.set_stamp(scene.definitions.stamp());
            self.source.append(ids.start, callback, input);
            self.ledger.start_plain(ids, kind);
        }
        applies
    }

    /// Makes every refusal of `count` insertions that can be made before the first.
    pub fn check_insertion(
        &mut self,
        scene: Scene,
        kind: Kind,
        bytes: usize,
        count: u64,
        rules: &[RawRule],
    ) -> Result<()> {
        scene.definitions.check_kind(kind)?;
        let next = self.ledger.next_id();
        if count > (MOST_IDS - next) as u64 {
            fail!(
                Argument,
                "{count} more insertions would pass the limit of {MOST_IDS} for one distributor"
            );
        }
        let is_plain = scene.definitions.callback(kind).is_some() && rules.is_empty();
        // The engine checks what reaches it, but an insertion may end before that.
        if !is_plain && (self.is_halted || scene.journal().is_some()) {
            let is_held =
                |id| scene.journal().is_some_and(|journal| journal.borrow().is_outstanding(id));
            let earlier = &mut |id| {
                if is_held(id) { Earlier::Running(kind) } else { self.ledger.earlier(id) }
            };
            self.source.engine().check(scene.definitions, next, kind, rules, earlier)?;
        }
        let (each, live) = match is_plain && scene.journal().is_none() {
            true => (0, 0),
            false => (TRACKED_BYTES, if count > 1 { self.ledger.outstanding() } else { 0 }),
        };
        let bytes = bytes.saturating_add((count as usize).saturating_mul(each));
        Ok(Need::NewWork.check(bytes, live as usize)?)
    }

    /// Inserts `count` plain tasks whose inputs lie end to end, with no journal.
    pub fn insert_batch(
        &mut self,
        scene: Scene,
        callback: u32,
        kind: Kind,
        inputs: Bytes,
        count: u64,
    ) {
        let ids = self.ledger.enter(count);
        self.source.set_stamp(scene.definitions.stamp());
        let header =
            self.source.plain_header(ids.start, count, inputs.len() / count as usize, callback);
        self.source.push(Batch::new(header, inputs));
        self.ledger.start_plain(ids, kind);
    }

    /// Inserts any others. The owner must settle afterwards.
    pub fn insert_each(
        &mut self,
        scene: Scene,
        kind: Kind,
        inputs: &[u8],
        count: u64,
        rules: &[RawRule],
    ) -> Result<()> {
        let (mut copy, size) = (Bytes::from(try_copy(inputs)?), inputs.len() / count as usize);
        for _ in 0..count {
            let (id, input) = (self.ledger.next_id(), copy.split_to(size));
            match scene.journal() {
                Some(journal) => journal
                    .borrow_mut()
                    .insert(scene.definitions, NewInsertion { id, kind, input, rules })?,
                None if self.is_halted => {
                    let ids = self.ledger.enter(1);
                    self.ledger.end_plain(scene, Segment::of(ids, kind, -1, Outcome::Cancelled));
                    continue;
                }
                None => self.start(scene, id, kind, input, rules, |_| None)?,
            }
            self.ledger.enter(1);
        }
        Ok(())
    }

    /// `earlier` knows of predecessors before the ledger does.
    fn start(
        &mut self,
        scene: Scene,
        id: Id,
        kind: Kind,
        input: Bytes,
        rules: &[RawRule],
        earlier: impl Fn(Id) -> Option<Earlier>,
    ) -> Result<()> {
        let definitions = scene.definitions;
        if let Some(callback) = definitions.callback(kind).filter(|_| rules.is_empty()) {
            match input.len() <= LARGEST_GATHERED {
                true => self.source.append(id, callback, &input),
                false => self.source.push(Batch::new(
                    self.source.plain_header(id, 1, input.len(), callback),
                    input,
                )),
            }
            self.ledger.start_plain(id..id + 1, kind);
            return Ok(());
        }
        let earlier = &mut |id| earlier(id).unwrap_or_else(|| self.ledger.earlier(id));
        self.source.engine().insert(definitions, id, kind, input, rules, earlier)?;
        *self.has_graph |= named_tasks(rules).next().is_some()
            || Reach::of(definitions, kind, rules) > Reach::AnyRank;
        Ok(())
    }

    /// Does the next thing that the journal asks for, if there is one. The program waits for
    /// a `goal` of so many results.
    pub(super) fn obey_journal(&mut self, scene: Scene, goal: Option<u64>) -> bool {
        let Some(journal) = scene.journal() else { return false };
        let demand = Demand {
            now: scene.team().now(),
            is_running: goal.is_some(),
            wants_results: goal.is_some_and(|goal| self.ledger.results().available() < goal.max(1)),
            room: MOST_WAITING.saturating_sub(self.ledger.results().bytes()),
            is_halted: self.is_halted,
        };
        let Some(action) = journal.borrow_mut().next_action(demand) else { return false };
        match action {
            Action::Yield(ended) => self.ledger.release(scene, ended),
            Action::Start(Beginning { id, kind, input, rules, earlier }) => {
                let started = match self.is_halted {
                    true => Err(Outcome::Cancelled),
                    false => self
                        .start(scene, id, kind, input, &rules, |id| earlier.get(&id).cloned())
                        .map_err(Outcome::from),
                };
                started.unwrap_or_else(|outcome| {
                    self.ledger.end_plain(scene, Segment::of(id..id + 1, kind, -1, outcome))
                });
            }
        }
        true
    }
}
