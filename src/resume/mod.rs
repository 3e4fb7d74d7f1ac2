//! Decides what a job takes from its journal, and what it runs. No MPI and no clock.
//!
//! The manager has a [`Recovery`], which loops and tasks ask what to run and tell what has ended.
//! A record is used only by the work that made it, and only after a sample has come out the same.
//! `docs/journal.md` has the rules.

mod joiner;
mod loops;
mod numbering;
mod pieces;
mod program;
mod sample;
mod store;
mod suspects;
mod tasks;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::path::Path;

use smallvec::SmallVec;
use xxhash_rust::xxh3::xxh3_128;

use crate::compose::{Definitions, Ended, Id};
use crate::error::{Error, Result};
pub use crate::journal::LoopForm;
use crate::journal::{Folder, LoopName, Series, Subject};
use crate::observe::Resumed;
use crate::options::Resume;
pub use joiner::Join;
use loops::LoopRecovery;
pub use loops::Pass;
pub use numbering::{Numbered, Numbering, Scope};
use store::Store;
use suspects::NOTE_INTERVAL;
use tasks::TaskRecovery;
pub use tasks::{Action, Beginning, Demand, NewInsertion};

/// Joined values wait this long for their neighbours before they go to the journal.
const JOIN_INTERVAL: u64 = 500_000_000;

/// Journals hold these hashes, so this must never change.
fn hash(word: &str, numbers: &[u128]) -> u128 {
    let mut text = SmallVec::<[u8; 64]>::from_slice(word.as_bytes());
    text.push(0);
    numbers.iter().for_each(|number| text.extend_from_slice(&number.to_le_bytes()));
    xxh3_128(&text)
}

/// The work that a deadline has stopped.
#[derive(Clone, Copy)]
pub enum Stopped {
    JournalledLoop,
    /// One that has no results, or in place names no outputs.
    OtherLoop,
    OwnedItems,
    Tasks,
}

/// The journal at work. Hooks that return no `Result` leave errors for the next
/// [`Recovery::tend`] or [`Recovery::flush`].
pub struct Recovery {
    store: Store,
    open_loop: Option<LoopRecovery>,
    /// How many journalled loops there have been in this scope.
    loops: u64,
    /// What the last of them has recorded.
    last_series: Option<Series>,
    tasks: TaskRecovery,
    failure: Option<Error>,
    next_note: u64,
    next_join: u64,
}

impl Recovery {
    /// Makes the folder if it is missing, locks it, and checks and indexes every record.
    pub fn open(folder: &Path, mode: Resume, ranks: usize) -> Result<Recovery> {
        Store::open(Folder::open(folder)?, mode, ranks, program::running()).map(Recovery::new)
    }

    fn new(store: Store) -> Recovery {
        let tasks = TaskRecovery::default();
        Recovery {
            store,
            open_loop: None,
            loops: 0,
            last_series: None,
            tasks,
            failure: None,
            next_note: 0,
            next_join: 0,
        }
    }

    /// For every rank's [`Numbering`].
    pub fn numbered(&self) -> Numbered {
        self.store.numbered().clone()
    }

    pub fn begin_scope(&mut self, scope: Scope) {
        self.store.begin_scope(scope);
        self.loops = 0;
        self.tasks.begin_scope();
    }

    pub fn tally(&self) -> Resumed {
        self.store.tally
    }

    fn keep<T>(&mut self, outcome: Result<T>) -> Option<T> {
        outcome.map_err(|error| self.failure.get_or_insert(error)).ok()
    }

    /// Writes what is due. Cheap, so call it between callbacks.
    #[inline]
    pub fn tend(&mut self, now: u64) -> Result<()> {
        if now >= self.next_join {
            self.next_join = now + JOIN_INTERVAL;
            return self.flush(now);
        }
        self.note_if_due(now);
        self.store.journal.flush_if_due(now).and(self.failure.take().map_or(Ok(()), Err))
    }

    /// Writes everything: before a callback that may be long, or a return to the program.
    pub fn flush(&mut self, now: u64) -> Result<()> {
        self.open_loop.iter_mut().for_each(|open| open.write(&mut self.store));
        self.note_if_due(now);
        // A manager that is only ever between long callbacks must still sync.
        let written = self.store.journal.flush_if_due(now).and(self.store.journal.flush());
        written.and(self.failure.take().map_or(Ok(()), Err))
    }

    fn note_if_due(&mut self, now: u64) {
        if now >= self.next_note {
            self.next_note = now + NOTE_INTERVAL;
            let watches = self.open_loop.iter().map(LoopRecovery::watch).chain(self.tasks.watch());
            watches.for_each(|watch| self.store.note(watch, now));
        }
    }

    /// What to add to the message of `DOLE_ERR_DEADLINE`. Often nothing.
    pub fn remark_on_deadline(&self, stopped: Stopped) -> String {
        let mut remark = String::from(match stopped {
            Stopped::OtherLoop => {
                ". The journal cannot resume this loop, so the next job starts it again: give it \
                 results, or in place name its outputs with dole_loop_gather or dole_loop_combine"
            }
            Stopped::OwnedItems => {
                ". The journal cannot resume dole_balance, so the next job starts it again: restart \
                 from the program's own files"
            }
            Stopped::Tasks if self.tasks.has_pinned() => {
                ". The journal never restores insertions with ON_RANK, so the next job runs those \
                 again: keep that rule to tasks that set a rank up"
            }
            Stopped::JournalledLoop | Stopped::Tasks => "",
        });
        let (checked, recorded) = self.store.effort();
        if checked > recorded {
            remark += &format!(
                ". Checks of the journal took most of this job, which ran {checked} items again \
                 and recorded {recorded}: give jobs more time, restart from the program's own \
                 files with dole_set_key, or pass resume=trusted"
            );
        }
        remark
    }

    /// `was_stopped` if the next distributor is another attempt, as for [`Numbering::undo`].
    pub fn close(mut self, was_stopped: bool) {
        self.open_loop.take().and_then(|open| open.end(&mut self.store, 0));
        self.tasks.end_session(&mut self.store, true);
        self.store.close(was_stopped);
    }

    // Loops.

    /// Returns the first pass, which may be empty. `layout` stands for whatever else gives a
    /// piece's bytes their meaning, and `ordinal` counts all of the distributor's loops from 0.
    pub fn begin_loop(
        &mut self,
        form: LoopForm,
        layout: u64,
        ordinal: u64,
        now: u64,
    ) -> Result<Pass> {
        let name = hash("loop", &[self.store.scope_hash(), self.loops.into(), layout.into()]);
        self.loops += 1;
        self.open_loop = Some(LoopRecovery::new(&mut self.store, form, LoopName(name), ordinal)?);
        Ok(self.next_pass(now)?.unwrap_or_default())
    }

    /// Once all of the last pass has finished or failed, and unless the loop has been stopped.
    pub fn next_pass(&mut self, now: u64) -> Result<Option<Pass>> {
        let Some(open) = &mut self.open_loop else { return Ok(None) };
        open.next_pass(&mut self.store, now)
    }

    /// Items have succeeded. `bytes` are those of each index in turn, and then the value of the
    /// tree's node that they form, if the loop joins.
    pub fn finished(&mut self, items: Range<u64>, bytes: &[u8], join: &mut Join) {
        let Some(open) = &mut self.open_loop else { return };
        let kept = open.finished(&mut self.store, items, bytes, join);
        self.keep(kept);
    }

    /// Items to treat as if they had just finished, with their bytes in `into`. Any time will do,
    /// but all must have been taken after the last pass, and after a `next_pass` that is `None`.
    pub fn next_restored(&mut self, into: &mut Vec<u8>) -> Result<Option<Range<u64>>> {
        let Some(open) = &mut self.open_loop else { return Ok(None) };
        open.next_restored(&mut self.store, into)
    }

    /// How many of the loop's items are restored, and how many others no pass has had.
    pub fn loop_counts(&self) -> (u64, u64) {
        self.open_loop.as_ref().map_or((0, 0), |open| (open.restored(), open.unplanned()))
    }

    /// However the loop ended.
    pub fn end_loop(&mut self, now: u64) -> Result<()> {
        self.last_series = self.open_loop.take().and_then(|open| open.end(&mut self.store, now));
        self.flush(now)
    }

    /// The program has since found a failure in the last loop: no job may use what that recorded.
    pub fn retract_loop(&mut self) -> Result<()> {
        let Some(series) = self.last_series.take() else { return Ok(()) };
        let verdict = Subject::Verdict { newer: series, older: series, agrees: false };
        self.store.journal.record(&verdict, &[]);
        self.store.journal.flush()
    }

    // Tasks. After each of the hooks that change something, take every action.

    /// On an error nothing has changed.
    pub fn insert(&mut self, definitions: &Definitions, new: NewInsertion) -> Result<()> {
        self.tasks.insert(&mut self.store, definitions, new)
    }

    /// Whether the program has yet to take this result. For checking rules, it counts as running.
    pub fn is_outstanding(&self, id: Id) -> bool {
        self.tasks.is_outstanding(id)
    }

    /// Ends an insertion that has not been started. Any other is the engine's to cancel.
    pub fn cancel(&mut self, id: Id) {
        self.tasks.cancel(id);
    }

    /// What an [`Action::Start`] started has ended.
    pub fn ended(&mut self, end: Ended, now: u64) {
        let read = self.tasks.ended(&mut self.store, end, now);
        self.keep(read);
    }

    /// Every ending that the engine knows of must have been reported first.
    pub fn next_action(&mut self, mut demand: Demand) -> Option<Action> {
        loop {
            demand.is_halted |= self.failure.is_some();
            let action = self.tasks.next_action(&mut self.store, demand);
            if let Some(action) = self.keep(action) {
                return action;
            }
        }
    }

    /// The program has taken this result.
    pub fn taken(&mut self, id: Id) {
        self.tasks.taken(id);
    }

    /// A `dole_finish` has completed.
    pub fn end_session(&mut self) {
        self.tasks.end_session(&mut self.store, false);
    }
}
