//! What the tests share: a sample journal, and ways to look at a folder.

mod damage;
mod resuming;
mod sharing;

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use tempfile::{TempDir, tempdir};

use super::*;

const LOOP: LoopKey = LoopKey { ordinal: 0, begin: -3, end: 17, grain: 0, size: 2 };
const REDUCTION: LoopKey = LoopKey { ordinal: 1, begin: 0, end: 75, grain: 10, size: 8 };
const KIND: u128 = 0x0123_4567_89ab_cdef_fedc_ba98_7654_3210;
const FIRST_FILE: &str = "000001.journal";

/// The format's promise: this file is never written again.
const VERSION_1: &[u8] = include_bytes!("../../../tests/fixtures/records-v1/000001.journal");

#[derive(Debug, PartialEq)]
enum Record {
    Piece(LoopKey, u64, u64, Vec<u8>),
    Result(usize, Restored),
}

/// Every type of record, with users' bytes that look like an end mark and like a crash's zeros.
fn sample() -> Vec<Record> {
    vec![
        Record::Piece(LOOP, 0, 3, vec![1, 2, 3, 4, 5, 6]),
        Record::Piece(LOOP, 18, 2, b"end\n".to_vec()),
        Record::Piece(REDUCTION, 4, 4, 1.5_f64.to_le_bytes().to_vec()),
        Record::Result(0, Restored::Value(b"first".to_vec())),
        Record::Result(1, Restored::Dropped),
        Record::Result(2, Restored::Value(Vec::new())),
        Record::Result(3, Restored::Value(vec![0; 9])),
    ]
}

fn sample_identities(journal: &mut Journal) -> [Identity; 4] {
    let [first, twin, other] =
        [b"same", b"same", b"else"].map(|input| journal.identify(KIND, input, &[]));
    [first, twin, other, journal.identify(KIND, b"", &[first, other])]
}

fn write_records(journal: &mut Journal, records: &[Record]) {
    let identities = sample_identities(journal);
    for record in records {
        match record {
            Record::Piece(key, first, count, bytes) => {
                journal.record_piece(key, *first, *count, bytes)
            }
            Record::Result(n, Restored::Value(bytes)) => {
                journal.record_result(identities[*n], Some(bytes))
            }
            Record::Result(n, Restored::Dropped) => journal.record_result(identities[*n], None),
        }
    }
    journal.flush().unwrap();
}

fn read_pieces(journal: &mut Journal, key: LoopKey) -> Vec<Record> {
    let pieces = journal.take_pieces(&key);
    let read = |piece: Piece| {
        let mut bytes = vec![0xee];
        journal.read_piece(&piece, &mut bytes).unwrap();
        Record::Piece(key, piece.first, piece.count, bytes)
    };
    pieces.into_iter().map(read).collect()
}

/// What a folder holds of the sample, in the sample's order.
fn read_records(folder: &Path) -> Result<Vec<Record>> {
    let mut journal = Journal::open(folder)?;
    let mut records = read_pieces(&mut journal, LOOP);
    records.extend(read_pieces(&mut journal, REDUCTION));
    for (n, identity) in sample_identities(&mut journal).into_iter().enumerate() {
        records.extend(journal.restore(identity)?.map(|outcome| Record::Result(n, outcome)));
    }
    Ok(records)
}

/// A folder with these bytes as its one file, which its writer closed.
fn folder_with(bytes: &[u8]) -> TempDir {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join(FIRST_FILE), bytes).unwrap();
    fs::write(folder.path().join("000001.idle"), []).unwrap();
    fs::write(folder.path().join("lock"), []).unwrap();
    folder
}

fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.map(|path| (path.clone(), fs::read(path).unwrap())).collect()
}

fn refusal(folder: &Path) -> String {
    let error = Journal::open(folder).err().expect("the journal is refused");
    assert_eq!(error.status, Status::Io);
    assert!(error.message.contains(folder.to_str().unwrap()), "{}", error.message);
    error.message
}
