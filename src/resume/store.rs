//! The journal as loops and tasks both use it: with the mode, the scope, the counts and the lines
//! that say what is happening.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use super::numbering::{Numbered, Scope};
use super::program;
use super::sample::Credit;
use super::suspects::{Suspects, Watch};
use crate::error::Result;
use crate::journal::{Folder, Index, Journal, Program, Series, Subject, Survey};
use crate::observe::Resumed;
use crate::options;

/// After so many lines about work that was set aside, a process says no more.
const MOST_LINES: u64 = 8;

/// What the manager's process carries from one distributor on a folder to the next.
#[derive(Default)]
struct Carried {
    survey: Option<Survey>,
    credit: Credit,
    checked: u64,
    recorded: u64,
    said_restoring: bool,
    said_set_aside: u64,
}

static CARRIED: Mutex<BTreeMap<PathBuf, Carried>> = Mutex::new(BTreeMap::new());

pub struct Store {
    pub journal: Journal,
    pub index: Arc<Index>,
    pub suspects: Suspects,
    scope: Scope,
    scope_hash: u128,
    pub ranks: u64,
    pub tally: Resumed,
    pub credit: Credit,
    numbered: Numbered,
    mode: options::Resume,
    carried: Carried,
    #[cfg(test)]
    pub said: String,
}

impl Store {
    /// `running` is the program, or why it cannot be told.
    pub fn open(
        folder: Folder,
        mode: options::Resume,
        ranks: usize,
        running: Result<Program>,
    ) -> Result<Store> {
        let numbered = Numbered::next(folder.path());
        let carried = CARRIED.lock().unwrap_or_else(PoisonError::into_inner).remove(folder.path());
        let mut carried = carried.unwrap_or_default();
        let survey = Survey::of(&folder, carried.survey.take())?;
        let running = match (mode, survey.program()) {
            (options::Resume::Strict, Some(recorded)) => running
                .and_then(|is| program::check_same(recorded, &is, folder.path()).map(|()| is))?,
            (options::Resume::Strict, None) => running?,
            _ => running.unwrap_or(Program { executable: 0, arguments: Vec::new() }),
        };
        let mut journal = Journal::open(folder, survey, running)?;
        Ok(Store {
            index: journal.index(),
            suspects: Suspects::decode(journal.note().text()),
            journal,
            scope: numbered.scope(),
            scope_hash: numbered.scope().hash(),
            ranks: ranks as u64,
            tally: Resumed::default(),
            credit: carried.credit,
            numbered,
            mode,
            carried,
            #[cfg(test)]
            said: String::new(),
        })
    }

    pub fn numbered(&self) -> &Numbered {
        &self.numbered
    }

    pub fn begin_scope(&mut self, scope: Scope) {
        (self.scope, self.scope_hash) = (scope, scope.hash());
    }

    pub fn scope_hash(&self) -> u128 {
        self.scope_hash
    }

    pub fn trusts(&self) -> bool {
        self.mode == options::Resume::Trusted
    }

    /// Version 1 names no distributor, so without checks it can serve only the first. A key says
    /// that work depends on something that no sample may show, so it serves none.
    pub fn admits_version_1(&self) -> bool {
        matches!(self.scope, Scope::Distributor(number) if number == 0 || !self.trusts())
    }

    /// Tells the next job what to suspect if this one is killed now.
    pub fn note(&mut self, watch: &Watch, now: u64) {
        self.suspects.update(watch, now);
        self.journal.note().replace(self.suspects.encode());
    }

    pub fn count_restored(&mut self, what: &str, count: u64, was_checked: bool) {
        self.tally.restored += count;
        if count > 0 && !std::mem::replace(&mut self.carried.said_restoring, true) {
            let how = match was_checked {
                true => "a sample that was run again gave the same results",
                false if self.trusts() => "resume=trusted, so nothing is checked",
                false => "they cannot be run again as a check",
            };
            let folder = self.numbered.folder();
            self.say(&format!("restoring work from {folder:?}, first results of {what}: {how}"));
        }
    }

    pub fn say_set_aside(&mut self, what: &str, reason: &str) {
        self.carried.said_set_aside += 1;
        let last = match self.carried.said_set_aside {
            ..MOST_LINES => "",
            MOST_LINES => ". No more such lines follow; the report counts all",
            _ => return,
        };
        self.say(&format!("set aside recorded results of {what}, to run afresh: {reason}{last}"));
    }

    pub fn say(&mut self, text: &str) {
        let line = format!("dole: journal: {text}\n");
        #[cfg(test)]
        self.said.push_str(&line);
        // A log that cannot be written is no reason to stop the work.
        if !cfg!(test) {
            _ = std::io::stderr().write_all(line.as_bytes());
        }
    }

    /// How many items this attempt has rerun as checks, and how many new ones it has recorded.
    pub fn effort(&self) -> (u64, u64) {
        (self.carried.checked + self.tally.checked, self.carried.recorded + self.tally.recorded)
    }

    /// After a distributor that its deadline stopped, the next starts as a new job would.
    pub fn close(mut self, was_stopped: bool) {
        let survey = self.journal.close();
        if !was_stopped {
            let ((checked, recorded), credit) = (self.effort(), self.credit);
            let carried = Carried { survey, credit, checked, recorded, ..self.carried };
            let mut all = CARRIED.lock().unwrap_or_else(PoisonError::into_inner);
            all.insert(self.numbered.folder().into(), carried);
        }
    }
}

/// Why work is set aside when its sample differs.
pub const NOT_THE_SAME: &str = "gave other bytes when run again. An input has changed, or the \
                                callback is not repeatable (then pass resume=trusted)";

/// The series that this job adds to one loop or kind. It has one of its own, since it records
/// before it knows which older ones agree with it.
#[derive(Default)]
pub struct NewSeries {
    series: Option<Series>,
    /// Not yet written: a job that records nothing writes nothing.
    verdicts: Vec<(Series, bool)>,
}

impl NewSeries {
    /// For a record that is about to be written.
    pub fn series(&mut self, journal: &mut Journal) -> Series {
        let newer = *self.series.get_or_insert_with(|| journal.new_series());
        for (older, agrees) in self.verdicts.drain(..) {
            journal.record(&Subject::Verdict { newer, older, agrees }, &[]);
        }
        newer
    }

    pub fn begun(&self) -> Option<Series> {
        self.series
    }

    pub fn judge(&mut self, journal: &mut Journal, family: Series, agrees: bool) {
        self.verdicts.push((family, agrees));
        if self.series.is_some() {
            self.series(journal);
        }
    }
}
