//! What is recorded is found again, in the family that it belongs to.

use super::*;

#[test]
fn version_2_is_read_and_written_as_it_always_was() {
    let folder = tempdir().unwrap();
    write_records(&mut open(folder.path()).unwrap(), &sample());
    assert_eq!(fs::read(folder.path().join(FIRST_FILE)).unwrap(), VERSION_2);
    assert_eq!(read_records(folder_with(VERSION_2).path()).unwrap(), sample());
}

#[test]
fn version_1_is_read_whole() {
    let records = read_records(folder_with(VERSION_1).path()).unwrap();
    let reduction = LoopForm { begin: 0, end: 75, grain: 10, gathered: 0, joined: 8 };
    let pieces = [
        piece(Series(0), 0, MAP, 0..3, &[1, 2, 3, 4, 5, 6]),
        piece(Series(0), 0, MAP, 18..20, b"end\n"),
        piece(Series(0), 1, reduction, 4..8, &1.5_f64.to_le_bytes()),
    ];
    assert_eq!(records[..3], pieces);
    let endings = records[3..].iter().map(|(subject, bytes)| match subject {
        Subject::Ending(_, ending) => (!ending.dropped).then_some(&bytes[..]),
        other => panic!("{other:?}"),
    });
    assert!(endings.eq([Some(&b"first"[..]), None, Some(b""), Some(&[0; 9])]));
}

fn index_of(records: &[JournalRecord]) -> Arc<Index> {
    let folder = tempdir().unwrap();
    write_records(&mut open(folder.path()).unwrap(), records);
    open(folder.path()).unwrap().index()
}

#[test]
fn series_that_agree_are_one_family_and_one_that_differs_is_superseded() {
    let verdict = |newer, older, agrees| {
        (Subject::Verdict { newer: Series(newer), older: Series(older), agrees }, Vec::new())
    };
    let mut records =
        Vec::from_iter((1..=4).map(|n| piece(Series(n), NAME, MAP, n..n + 1, &[0; 2])));
    // An input is edited and then put back, and a last job continues.
    records.extend([
        verdict(2, 1, false),
        verdict(3, 2, false),
        verdict(3, 1, true),
        verdict(4, 3, true),
    ]);
    let index = index_of(&records);
    let families = index.loops_of(&MAP).iter().map(|each| (each.family.0, each.pieces.len()));
    assert!(families.eq([(4, 3), (2, 1)]));
    assert!(index.is_superseded(Series(2)) && !index.is_superseded(Series(4)));
    assert_eq!(index.positions_of(&MAP, LoopName(NAME)), [0, 1]);
    assert!(index.positions_of(&LoopForm { end: 18, ..MAP }, LoopName(NAME)).is_empty());
}

#[test]
fn the_widest_range_is_ordinary() {
    let form = LoopForm { begin: i64::MIN, end: i64::MAX, grain: 1, gathered: 1, joined: 0 };
    let index = index_of(&[piece(Series(1), NAME, form, u64::MAX - 2..u64::MAX, &[8, 9])]);
    assert_eq!(index.loops_of(&form)[0].pieces[0].items, u64::MAX - 2..u64::MAX);
}

fn sized(size: usize) -> JournalRecord {
    let form = LoopForm { gathered: size as u64, ..MAP };
    let mut bytes = Vec::from_iter(0..251).repeat(size.div_ceil(251));
    bytes.truncate(size);
    (Subject::Piece { series: Series(1), name: LoopName(0), form, items: 0..1 }, bytes)
}

fn check_results_of_sizes(sizes: &[usize]) {
    let folder = tempdir().unwrap();
    let mut journal = open(folder.path()).unwrap();
    sizes.iter().for_each(|&size| write_records(&mut journal, &[sized(size)]));
    drop(journal);
    let (records, pattern) = (read_records(folder.path()).unwrap(), sized(251 << 12).1);
    assert!(records.iter().map(|(_, bytes)| bytes.len()).eq(sizes.iter().copied()));
    let mut parts = records.iter().flat_map(|(_, bytes)| bytes.chunks(pattern.len()));
    assert!(parts.all(|part| pattern.starts_with(part)));
}

#[test]
fn results_around_the_size_of_each_buffer_come_back_whole() {
    check_results_of_sizes(&[0, 39, 40, 41, 8111, 8112, 8113, (4 << 20) - 1, 4 << 20, 1, 9 << 20]);
}

#[test]
#[ignore = "needs 5 GB of memory and of disk"]
fn a_result_past_4_gib_comes_back_whole() {
    check_results_of_sizes(&[3, (1 << 32) + 5, 4]);
}

#[test]
fn records_are_written_twice_a_second_and_when_the_buffer_is_large() {
    let folder = tempdir().unwrap();
    let length = || folder.path().join(FIRST_FILE).metadata().unwrap().len();
    let mut journal = open(folder.path()).unwrap();
    let mut lengths = Vec::new();
    for millisecond in 0..3000 {
        journal.record(&sized(0).0, &[]);
        journal.flush_if_due(millisecond * 1_000_000).unwrap();
        lengths.push(length());
    }
    lengths.dedup();
    assert_eq!(lengths, [1, 501, 1001, 1501, 2001, 2501].map(|records| 66 + 101 * records));
    (0..5).for_each(|_| journal.record(&sized(1 << 20).0, &sized(1 << 20).1));
    assert!(length() > 4 << 20);
}
