//! The fate of every insertion: which have not ended, which did not succeed, and their results.

use std::ops::Range;

use super::letters::Scene;
use super::ranges::Ranges;
use super::record::{RECORD, Record};
use super::results::{Contents, Results, Segment};
use crate::compose::{Earlier, Ended, Id, IdSet, Kind, Outcome};
use crate::error::{Error, Result, Status};
use crate::transport::Link;

/// What has gone wrong since the last `dole_finish`.
#[derive(Default)]
pub struct Troubles {
    failures: u64,
    /// The lowest failed id, and its description.
    first_failure: Option<(Id, String)>,
    cut_short: u64,
    pub cancelled: u64,
    pub deadlock: Option<String>,
    pub journal: Option<Error>,
}

impl Troubles {
    pub fn has_failure(&self) -> bool {
        self.failures > 0
    }

    /// What `dole_run` reports.
    pub fn interruption(&self) -> Result<()> {
        if let Some(error) = &self.journal {
            return Err(error.clone());
        }
        match self.cut_short {
            0 => Ok(()),
            count => Err(Status::Deadline
                .because(format!("the deadline passed; {count} insertions were cancelled"))),
        }
    }

    /// What `dole_finish` reports.
    pub fn verdict(&self) -> Result<()> {
        self.interruption()?;
        if let Some(message) = &self.deadlock {
            return Err(Status::Deadlock.because(message));
        }
        self.first_failure.as_ref().map_or(Ok(()), |(_, first)| {
            Err(Status::Task.because(format!(
                "{} of the insertions failed; the first is {first}",
                self.failures
            )))
        })
    }
}

#[derive(Default)]
pub struct Ledger {
    pub next_id: Id,
    /// How many insertions have not ended, and how many have not been yielded.
    pub unfinished: u64,
    pub outstanding: u64,
    /// The plain insertions whose callbacks have not reported.
    pub running: Ranges<Kind>,
    unsuccessful: IdSet,
    pub results: Results,
    pub restored: u64,
    pub troubles: Troubles,
}

impl Ledger {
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

    /// Insertions have ended.
    pub fn end<L: Link>(&mut self, scene: &Scene<L>, segment: Segment) {
        let Some(journal) = scene.journal else { return self.end_unrecorded(scene, segment) };
        let (Segment { ids, kind, rank, contents }, mut at, now) = (segment, 0, scene.link.now());
        for id in ids {
            let outcome = match &contents {
                Contents::Outcome(outcome) => outcome.clone(),
                Contents::Records(records) => {
                    let (record, start) = (Record::at(records, at), at + RECORD);
                    at += record.length();
                    Outcome::Value(records.slice(start..start + record.size as usize))
                }
            };
            let ended = Ended { id, kind, rank, outcome, spawned: Default::default() };
            journal.borrow_mut().ended(ended, now);
        }
    }

    pub fn end_unrecorded<L: Link>(&mut self, scene: &Scene<L>, segment: Segment) {
        let (id, count) = (segment.ids.start, (segment.ids.end - segment.ids.start) as u64);
        self.unfinished -= count;
        let troubles = &mut self.troubles;
        match &segment.contents {
            Contents::Records(_) | Contents::Outcome(Outcome::Value(_)) => {}
            Contents::Outcome(outcome) => {
                self.unsuccessful.insert(segment.ids.clone());
                if matches!(outcome, Outcome::Cancelled) {
                    troubles.cancelled += count;
                    troubles.cut_short += if scene.is_past_deadline() { count } else { 0 };
                }
                if let Outcome::Failed(failure) = outcome {
                    troubles.failures += 1;
                    if troubles.first_failure.as_ref().is_none_or(|(first, _)| id < *first) {
                        let (name, code, rank) =
                            (scene.definitions.name(segment.kind), failure.code, segment.rank);
                        let colon = if failure.message.is_empty() { "" } else { ": " };
                        let text = format!(
                            "task {id} of kind '{name}', with code {code} on rank {rank}{colon}{}",
                            failure.message
                        );
                        troubles.first_failure = Some((id, text));
                    }
                }
            }
        }
        self.results.push(scene.options.order, segment);
    }
}
