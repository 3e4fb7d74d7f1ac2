//! The fate of every insertion: which have not ended, which did not succeed, and their results.

use std::collections::BTreeMap;
use std::ops::Range;

use super::ranges::Ranges;
use super::results::{Contents, Results, Segment, Yielded};
use super::scene::Scene;
use crate::balance::{Record, blame};
use crate::compose::{Earlier, Ended, Id, IdSet, Kind, Outcome};
use crate::error::{Error, Result, Status};
use crate::headroom::Need;

/// What has happened since the last `dole_finish`.
#[derive(Default)]
struct Period {
    first_id: Id,
    /// How many insertions have failed: in all, and in a callback on each rank. And the lowest id,
    /// with its description.
    failed: u64,
    failures: BTreeMap<usize, u64>,
    first_failure: Option<(Id, String)>,
    cancelled: u64,
    cut_short: u64,
    restored: u64,
    deadlock: Option<String>,
    journal_error: Option<Error>,
}

#[derive(Default)]
pub struct Ledger {
    next_id: Id,
    /// How many insertions have not ended, and how many have not been yielded.
    unfinished: u64,
    outstanding: u64,
    /// The plain insertions whose callbacks have not reported, and how many those are.
    running: Ranges<Kind>,
    running_count: u64,
    unsuccessful: IdSet,
    results: Results,
    session: Period,
}

impl Ledger {
    #[inline]
    pub fn next_id(&self) -> Id {
        self.next_id
    }

    #[inline]
    pub fn unfinished(&self) -> u64 {
        self.unfinished
    }

    #[inline]
    pub fn outstanding(&self) -> u64 {
        self.outstanding
    }

    #[inline]
    pub fn results(&self) -> &Results {
        &self.results
    }

    /// Of this session's insertions: how many have run or been restored, been restored, and been made.
    pub fn progress(&self) -> (u64, u64, u64) {
        let total = (self.next_id - self.session.first_id) as u64;
        (total - self.unfinished - self.session.cancelled, self.session.restored, total)
    }

    /// Numbers so many new insertions.
    #[inline]
    pub fn enter(&mut self, count: u64) -> Range<Id> {
        if self.outstanding == 0 {
            self.results.restart(self.next_id);
        }
        self.unfinished += count;
        self.outstanding += count;
        self.next_id += count as Id;
        self.next_id - count as Id..self.next_id
    }

    #[inline]
    pub fn start_plain(&mut self, ids: Range<Id>, kind: Kind) {
        self.running_count += (ids.end - ids.start) as u64;
        self.running.insert(ids, kind);
    }

    /// The running plain insertions of one kind around `id`.
    pub fn plain(&self, id: Id) -> Option<(Range<Id>, Kind)> {
        self.running.get(id)
    }

    pub fn plain_count(&self) -> u64 {
        self.running_count
    }

    /// `ids` must lie within what [`Ledger::plain`] gives.
    pub fn stop_plain(&mut self, ids: Range<Id>) {
        self.running_count -= (ids.end - ids.start) as u64;
        self.running.remove(ids);
    }

    /// What a rule needs to know of an insertion that the engine does not hold.
    pub fn earlier(&mut self, id: Id) -> Earlier {
        if let Some((_, kind)) = self.running.get(id) {
            return Earlier::Running(kind);
        }
        let value = self.results.find(id);
        match self.unsuccessful.contains(id) {
            true => Earlier::Unsuccessful { yielded: value.is_none() },
            false => Earlier::Succeeded(value),
        }
    }

    /// Plain insertions have ended. A journal sees them first, and decides when they count.
    pub fn end_plain(&mut self, scene: Scene, segment: Segment) {
        let Some(journal) = scene.journal() else { return self.count(scene, segment) };
        let (Segment { ids, kind, rank, contents }, mut at, now) = (segment, 0, scene.team().now());
        for id in ids {
            let outcome = match &contents {
                Contents::Outcome(outcome) => outcome.clone(),
                Contents::Records(records) => {
                    let value;
                    (_, value, at) = Record::at(records, at);
                    Outcome::Value(records.slice_ref(value))
                }
            };
            journal.borrow_mut().ended(
                Ended { id, kind, rank, outcome, parts: None, spawned: Default::default() },
                now,
            );
        }
    }

    /// The same for one of the engine's.
    pub fn end(&mut self, scene: Scene, ended: Ended) {
        match scene.journal() {
            Some(journal) => journal.borrow_mut().ended(ended, scene.team().now()),
            None => self.count(
                scene,
                Segment::of(ended.id..ended.id + 1, ended.kind, ended.rank, ended.outcome),
            ),
        }
    }

    /// The journal has let an insertion end.
    pub fn release(&mut self, scene: Scene, Ended { id, kind, rank, outcome, .. }: Ended) {
        self.session.restored +=
            u64::from(rank < 0 && matches!(outcome, Outcome::Value(_) | Outcome::Dropped));
        self.count(scene, Segment::of(id..id + 1, kind, rank, outcome));
    }

    fn count(&mut self, scene: Scene, mut segment: Segment) {
        let is_kept = matches!(segment.contents, Contents::Outcome(Outcome::Cancelled))
            || Need::AcceptedWork.check(0, 0).is_ok();
        if !is_kept {
            segment = Segment::unkept(segment.ids, segment.kind);
        }
        let (id, count) = (segment.ids.start, (segment.ids.end - segment.ids.start) as u64);
        self.unfinished -= count;
        let session = &mut self.session;
        match &segment.contents {
            Contents::Records(_) | Contents::Outcome(Outcome::Value(_)) => {}
            Contents::Outcome(outcome) => {
                self.unsuccessful.insert(segment.ids.clone());
                if matches!(outcome, Outcome::Cancelled) {
                    session.cancelled += count;
                    session.cut_short += if scene.is_late() { count } else { 0 };
                }
                if let Outcome::Failed(failure) = outcome {
                    session.failed += count;
                    if let Ok(rank) = usize::try_from(segment.rank) {
                        *session.failures.entry(rank).or_default() += count;
                    }
                    if session.first_failure.as_ref().is_none_or(|(first, _)| id < *first) {
                        let (name, code, rank) =
                            (scene.definitions.name(segment.kind), failure.code, segment.rank);
                        let colon = if failure.message.is_empty() { "" } else { ": " };
                        let text = format!(
                            "task {id} of kind '{name}', with code {code} on rank {rank}{colon}{}",
                            failure.message
                        );
                        session.first_failure = Some((id, text));
                    }
                }
            }
        }
        match is_kept {
            true => self.results.push(scene.options().order, segment),
            false => self.results.push_unkept(scene.options().order, segment.ids, segment.kind),
        }
    }

    #[inline]
    pub fn next_result(&mut self) -> Option<Yielded<'_>> {
        let result = self.results.next()?;
        self.outstanding -= 1;
        Some(result)
    }

    #[inline]
    pub fn has_failure(&self) -> bool {
        self.session.first_failure.is_some()
    }

    #[inline]
    pub fn has_journal_error(&self) -> bool {
        self.session.journal_error.is_some()
    }

    pub fn note_journal(&mut self, written: Result<()>) {
        written.unwrap_or_else(|error| _ = self.session.journal_error.get_or_insert(error));
    }

    pub fn note_deadlock(&mut self, message: &str) {
        self.session.deadlock.get_or_insert_with(|| message.into());
    }

    /// What `dole_run` reports.
    pub fn interruption(&self, scene: Scene) -> Result<()> {
        self.session.journal_error.clone().map_or(Ok(()), Err)?;
        let cause = scene.context.deadline.cause(scene.options());
        match self.session.cut_short {
            0 => Ok(()),
            count => {
                Err(Status::Deadline.because(format!("{cause}; {count} insertions were cancelled")))
            }
        }
    }

    /// What `dole_finish` reports.
    pub fn verdict(&self, scene: Scene) -> Result<()> {
        self.interruption(scene)?;
        let Period { failed, failures, first_failure, deadlock, .. } = &self.session;
        if let Some(message) = deadlock {
            return Err(Status::Deadlock.because(message));
        }
        first_failure.as_ref().map_or(Ok(()), |(_, first)| {
            let blame = blame(scene.team().roster(), failures, scene.options().retries);
            Err(Status::Task
                .because(format!("{failed} of the insertions failed{blame}; the first is {first}")))
        })
    }

    /// A `dole_finish` has completed.
    pub fn end_session(&mut self) {
        self.session = Period { first_id: self.next_id, ..Period::default() };
    }
}
