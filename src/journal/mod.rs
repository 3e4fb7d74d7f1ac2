//! Results on disk, so that a job that was stopped can resume. Only the manager holds a journal.
//!
//! `docs/journal.md` specifies the format. No byte that was written is ever changed or removed,
//! which is why neither an error nor a second job can destroy a record.

mod folder;
mod format;
mod reader;
mod scan;
#[cfg(test)]
mod tests;
mod writer;

use std::cmp::Reverse;
use std::collections::HashMap;
use std::io;
use std::path::Path;

use xxhash_rust::xxh3::xxh3_128;

use crate::error::{Error, Result, Status};
use folder::Folder;
use format::Subject;
pub use format::{Identity, LoopKey};
use reader::{Location, Reader};
use writer::Writer;

/// A recorded part of a loop: `count` indices, or blocks of a reduction, from offset `first`.
#[derive(Clone, Debug)]
pub struct Piece {
    pub first: u64,
    pub count: u64,
    location: Location,
    /// How many bytes at the end of the record are this piece's.
    size: u64,
}

/// How a recorded insertion ended.
#[derive(Debug, PartialEq, Eq)]
pub enum Restored {
    Value(Vec<u8>),
    Dropped,
}

/// Where the records of earlier jobs are.
#[derive(Default)]
struct Index {
    pieces: HashMap<LoopKey, Vec<Piece>>,
    /// `None` for an insertion that was dropped.
    results: HashMap<Identity, Option<Location>>,
}

impl Index {
    fn add(&mut self, subject: Subject, location: Location) -> Result<()> {
        let (identity, value) = match subject {
            Subject::Piece { key, first, count } => {
                self.pieces.try_reserve(1)?;
                let pieces = self.pieces.entry(key).or_default();
                pieces.try_reserve(1)?;
                let size = location.length - format::PIECE_FIELDS as u64;
                pieces.push(Piece { first, count, location, size });
                return Ok(());
            }
            Subject::Value(identity) => (identity, Some(location)),
            Subject::Dropped(identity) => (identity, None),
        };
        self.results.try_reserve(1)?;
        self.results.entry(identity).or_insert(value);
        Ok(())
    }
}

/// What earlier jobs recorded in a folder, and this job's additions to it.
pub struct Journal {
    index: Index,
    /// How many insertions there have been of each description.
    seen: HashMap<u128, u64>,
    description: Vec<u8>,
    reader: Reader,
    writer: Writer,
}

impl Journal {
    /// Makes the folder if it is missing, locks it, and checks and indexes every record.
    pub fn open(folder: &Path) -> Result<Self> {
        Self::read(Folder::open(folder)?)
    }

    fn read(folder: Folder) -> Result<Self> {
        let mut index = Index::default();
        let mut whole_lengths = HashMap::new();
        for file in folder.files()? {
            let add = |subject, location| index.add(subject, location);
            whole_lengths.insert(file, scan::scan(folder.path(), file, add)?);
        }
        Ok(Self {
            index,
            seen: HashMap::new(),
            description: Vec::new(),
            reader: Reader::new(folder.path()),
            writer: Writer::new(folder, &whole_lengths)?,
        })
    }

    /// What is recorded of a loop, sorted and disjoint even if two jobs did the same work.
    pub fn take_pieces(&mut self, key: &LoopKey) -> Vec<Piece> {
        let mut pieces = self.index.pieces.remove(key).unwrap_or_default();
        pieces.sort_by_key(|piece| (piece.first, Reverse(piece.count)));
        let mut covered = 0_u64;
        pieces.retain_mut(|piece| {
            let overlap = covered.saturating_sub(piece.first);
            // A reduction's node is one value, which cannot be split.
            if overlap >= piece.count || (overlap > 0 && key.is_reduction()) {
                return false;
            }
            piece.first += overlap;
            piece.count -= overlap;
            piece.size -= overlap * key.size;
            covered = piece.first + piece.count;
            true
        });
        pieces
    }

    /// Replaces the contents of `into` with the piece's bytes.
    pub fn read_piece(&mut self, piece: &Piece, into: &mut Vec<u8>) -> Result<()> {
        self.reader.read_last(piece.size, &piece.location, into)
    }

    pub fn record_piece(&mut self, key: &LoopKey, first: u64, count: u64, bytes: &[u8]) {
        self.writer.record(Subject::Piece { key: *key, first, count }, bytes);
    }

    /// Names the next insertion. Insertions that are alike get different identities, in turn.
    pub fn identify(
        &mut self,
        kind_fingerprint: u128,
        input: &[u8],
        inputs: &[Identity],
    ) -> Identity {
        self.description.clear();
        self.description.extend(kind_fingerprint.to_le_bytes());
        self.description.extend(xxh3_128(input).to_le_bytes());
        self.description.extend(inputs.iter().flat_map(|input| input.0.to_le_bytes()));
        let earlier = self.seen.entry(xxh3_128(&self.description)).or_insert(0);
        self.description.extend(earlier.to_le_bytes());
        *earlier += 1;
        Identity(xxh3_128(&self.description))
    }

    /// The outcome that an earlier job recorded for this insertion, if one did.
    pub fn restore(&mut self, identity: Identity) -> Result<Option<Restored>> {
        let Some(recorded) = self.index.results.get(&identity) else { return Ok(None) };
        let Some(location) = recorded else { return Ok(Some(Restored::Dropped)) };
        let mut bytes = Vec::new();
        let size = location.length - format::RESULT_FIELDS as u64;
        self.reader.read_last(size, location, &mut bytes)?;
        Ok(Some(Restored::Value(bytes)))
    }

    /// Records an insertion's value, or with `None` that it was dropped.
    pub fn record_result(&mut self, identity: Identity, bytes: Option<&[u8]>) {
        match bytes {
            Some(bytes) => self.writer.record(Subject::Value(identity), bytes),
            None => self.writer.record(Subject::Dropped(identity), &[]),
        }
    }

    /// Writes about twice a second. Cheap when nothing is due.
    pub fn flush_if_due(&mut self, now: u64) -> Result<()> {
        self.writer.flush_if_due(now)
    }

    /// Hands every record to the operating system, where it outlives this process.
    ///
    /// Each failure is returned once, here or by `flush_if_due`. Later records are tried afresh.
    pub fn flush(&mut self) -> Result<()> {
        self.writer.flush()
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
