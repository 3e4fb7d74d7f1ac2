//! Results on disk. This module stores and finds records; `resume` decides which to use.
//!
//! `docs/journal-format.md` specifies the format. No byte of a record is ever changed or removed, which is
//! why neither an error nor a second job can destroy one.

mod folder;
mod format;
mod index;
mod note;
mod reader;
mod scan;
mod subject;
#[cfg(test)]
mod tests;
mod writer;

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use crate::error::{Error, Result, Status};
pub use folder::Folder;
pub use index::{Index, Piece, RecordedEnding, RecordedLoop};
use index::{IndexBuilder, Latest};
use note::RunningNote;
pub use reader::Location;
use reader::Reader;
pub use subject::{Ending, Identity, LoopForm, LoopName, Rerun, Series, Subject};
use writer::Writer;

/// The program that a folder's records are of.
#[derive(Clone, Debug, PartialEq)]
pub struct Program {
    /// A hash of its contents.
    pub executable: u128,
    /// Each followed by a zero.
    pub arguments: Vec<u8>,
}

/// What reading a folder found. It spares a process's next distributor reading it all again.
#[derive(Clone)]
pub struct Survey {
    index: Arc<Index>,
    latest: Latest,
    /// With its generation.
    program: Option<(u64, Program)>,
    /// Where the last whole record ends, in each file that may be continued.
    whole_lengths: HashMap<u32, u64>,
    /// Those of the files when the last journal closed.
    stamps: Option<Vec<(u32, u64, SystemTime)>>,
}

impl Survey {
    /// Checks and indexes every record, unless the folder is as the `last` journal left it. Then
    /// the index lacks what that journal added.
    pub fn of(folder: &Folder, last: Option<Survey>) -> Result<Survey> {
        if let Some(last) =
            last.filter(|last| last.stamps.is_some() && last.stamps == folder.stamps())
        {
            return Ok(last);
        }
        let (mut builder, mut whole_lengths) = (IndexBuilder::default(), HashMap::new());
        for file in folder.files()? {
            let add = |subject, location| builder.add(subject, location);
            whole_lengths.extend(scan::scan(folder.path(), file, add)?.map(|end| (file, end)));
        }
        let mut program = None;
        if let Some((generation, executable, location)) = builder.program {
            let mut arguments = Vec::new();
            Reader::new(folder.path()).read(&location, &mut arguments)?;
            program = Some((generation, Program { executable, arguments }));
        }
        let latest = builder.latest;
        let index = Arc::new(builder.finish()?);
        Ok(Survey { index, latest, program, whole_lengths, stamps: None })
    }

    pub fn program(&self) -> Option<&Program> {
        self.program.as_ref().map(|(_, program)| program)
    }
}

/// What earlier jobs recorded in a folder, and this job's additions to it.
pub struct Journal {
    survey: Survey,
    program: Program,
    /// Whether the program's record is on its way to the current file.
    is_signed: bool,
    reader: Reader,
    /// Goes before the writer, which holds the lock.
    note: RunningNote,
    writer: Writer,
}

impl Journal {
    /// The folder becomes that of `program`: at once if it was another's, and otherwise with the
    /// first record, so that a launch which did nothing leaves it free.
    pub fn open(folder: Folder, survey: Survey, program: Program) -> Result<Self> {
        let mut journal = Journal {
            is_signed: survey.program() == Some(&program),
            reader: Reader::new(folder.path()),
            note: RunningNote::open(folder.path()),
            writer: Writer::new(folder, &survey.whole_lengths)?,
            survey,
            program,
        };
        if journal.survey.program.is_some() {
            journal.sign();
        }
        Ok(journal)
    }

    fn sign(&mut self) {
        if !std::mem::replace(&mut self.is_signed, true) {
            let generation =
                self.survey.program.as_ref().map_or(0, |(last, _)| last.saturating_add(1));
            let subject = Subject::Program { generation, executable: self.program.executable };
            self.writer.record(&subject, &self.program.arguments);
            self.survey.program = Some((generation, self.program.clone()));
        }
    }

    pub fn index(&self) -> Arc<Index> {
        self.survey.index.clone()
    }

    /// Replaces the contents of `into` with the user's bytes of a record.
    pub fn read(&mut self, location: &Location, into: &mut Vec<u8>) -> Result<()> {
        self.reader.read(location, into)
    }

    /// Newer than any in the folder. Its low half is random, since jobs that no lock keeps apart
    /// count on from the same number.
    pub fn new_series(&mut self) -> Series {
        let age = (self.survey.latest.series >> 32) + 1;
        self.survey.latest.series = age << 32 | RandomState::new().hash_one(age) >> 32;
        Series(self.survey.latest.series)
    }

    pub fn next_turn(&mut self) -> u64 {
        self.survey.latest.turn = self.survey.latest.turn.saturating_add(1);
        self.survey.latest.turn
    }

    pub fn record(&mut self, subject: &Subject, bytes: &[u8]) {
        self.sign();
        self.writer.record(subject, bytes);
    }

    pub fn note(&mut self) -> &mut RunningNote {
        &mut self.note
    }

    /// Writes about twice a second. Cheap when nothing is due.
    #[inline]
    pub fn flush_if_due(&mut self, now: u64) -> Result<()> {
        self.writer.flush_if_due(now).inspect_err(|_| self.is_signed = false)
    }

    /// Hands every record to the operating system, where it outlives this process.
    ///
    /// Each failure is returned once, here or by `flush_if_due`. Later records are tried afresh.
    pub fn flush(&mut self) -> Result<()> {
        self.writer.flush().inspect_err(|_| self.is_signed = false)
    }

    /// Syncs the journal. The lock goes when it is dropped.
    pub fn close(&mut self) -> Option<Survey> {
        let (file, length) = self.writer.close()?;
        self.survey.whole_lengths.insert(file, length);
        self.survey.stamps = self.writer.folder().stamps();
        Some(self.survey.clone())
    }
}

/// The error for an `action`, such as "write", that the operating system refused.
fn cannot(action: &str, path: &Path, cause: &io::Error) -> Error {
    use io::ErrorKind::*;
    let cure = match cause.kind() {
        StorageFull | QuotaExceeded | FileTooLarge => "make room and run again to resume",
        PermissionDenied | ReadOnlyFilesystem => "allow it, or name another journal folder",
        _ => "mend that, or name another journal folder",
    };
    Status::Io.because(format!("cannot {action} the journal at {path:?}: {cause}; {cure}"))
}

fn damaged(path: &Path, offset: u64, cause: &str) -> Error {
    Status::Io.because(format!(
        "the journal file {path:?} is damaged at byte {offset}: {cause}; nothing was changed. \
         Move the file away, or cut it to {offset} bytes, and the work lost will run again"
    ))
}
