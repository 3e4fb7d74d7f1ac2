//! What the tests share: a sample journal, and ways to look at a folder.

mod damage;
mod finding;
mod sharing;

use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;
use std::path::PathBuf;

use tempfile::{TempDir, tempdir};

use super::*;

const FIRST_FILE: &str = "000001.journal";
const NAME: u128 = 0x0123_4567_89ab_cdef_fedc_ba98_7654_3210;
const MAP: LoopForm = LoopForm { begin: -3, end: 17, grain: 1, gathered: 2, joined: 0 };

/// The format's promise: these files are never written again.
const VERSION_1: &[u8] = include_bytes!("../../../tests/fixtures/records-v1/000001.journal");
const VERSION_2: &[u8] = include_bytes!("../../../tests/fixtures/records-v2/000001.journal");

type JournalRecord = (Subject, Vec<u8>);

fn program() -> Program {
    Program { executable: NAME, arguments: b"-n\x0040\0".to_vec() }
}

fn piece(
    series: Series,
    name: u128,
    form: LoopForm,
    items: Range<u64>,
    bytes: &[u8],
) -> JournalRecord {
    (Subject::Piece { series, name: LoopName(name), form, items }, bytes.to_vec())
}

/// What `VERSION_2` holds between its program and its mark: every type of record, with users'
/// bytes that look like an end mark and like a crash's zeros.
fn sample() -> Vec<JournalRecord> {
    let (older, newer) = (Series(1 << 32 | 7), Series(2 << 32 | 9));
    let both = LoopForm { begin: 0, end: 7, grain: 2, gathered: 1, joined: 8 };
    let ending = |n: u64, rerun, bytes: &[u8]| {
        let ending = Ending {
            series: newer,
            basis: 11 + n,
            turn: 1 + n,
            inserted: 4 + n,
            rerun,
            dropped: n == 1,
        };
        (Subject::Ending(Identity(NAME + u128::from(n)), ending), bytes.to_vec())
    };
    vec![
        piece(older, NAME, MAP, 0..3, &[1, 2, 3, 4, 5, 6]),
        piece(older, NAME, MAP, 18..20, b"end\n"),
        piece(older, NAME + 1, both, 2..4, &[&[7, 8, 9][..], &1.5_f64.to_le_bytes()].concat()),
        (Subject::Verdict { newer, older, agrees: true }, Vec::new()),
        (Subject::Verdict { newer, older: Series(5), agrees: false }, Vec::new()),
        ending(0, Rerun::Safe, b"first"),
        ending(1, Rerun::Doubtful, b""),
        ending(2, Rerun::Never, &[0; 9]),
    ]
}

fn open_in(folder: Folder) -> Result<Journal> {
    let survey = Survey::of(&folder, None)?;
    Journal::open(folder, survey, program())
}

fn open(folder: &Path) -> Result<Journal> {
    open_in(Folder::open(folder)?)
}

fn write_records(journal: &mut Journal, records: &[JournalRecord]) {
    records.iter().for_each(|(subject, bytes)| journal.record(subject, bytes));
    journal.flush().unwrap();
}

/// A folder's results and verdicts, each with where it ends, in the order of its files.
fn read_with_ends(folder: &Path) -> Result<Vec<(JournalRecord, u64)>> {
    let (mut records, mut reader) = (Vec::new(), Reader::new(folder));
    for file in Folder::open(folder)?.files()? {
        scan::scan(folder, file, |subject, location| {
            let mut bytes = vec![0xee];
            reader.read(&location, &mut bytes)?;
            if !matches!(subject, Subject::Program { .. } | Subject::Synced(_)) {
                let end = location.offset + u64::from(location.fields) + location.size + 8;
                records.push(((subject, bytes), end));
            }
            Ok(())
        })?;
    }
    Ok(records)
}

fn read_records(folder: &Path) -> Result<Vec<JournalRecord>> {
    Ok(read_with_ends(folder)?.into_iter().map(|(record, _)| record).collect())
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
    let error = open(folder).err().expect("the journal is refused");
    assert_eq!(error.status, Status::Io);
    assert!(error.message.contains(folder.to_str().unwrap()), "{}", error.message);
    error.message
}
