//! What is recorded comes back, to the work that it belongs to and to no other.

use std::collections::HashSet;

use super::*;

#[test]
fn version_1_is_read_and_written_as_it_always_was() {
    let folder = tempdir().unwrap();
    write_records(&mut Journal::open(folder.path()).unwrap(), &sample());
    assert_eq!(fs::read(folder.path().join(FIRST_FILE)).unwrap(), VERSION_1);
    assert_eq!(read_records(folder_with(VERSION_1).path()).unwrap(), sample());
}

#[test]
fn a_loop_that_differs_in_any_way_has_no_pieces() {
    let folder = folder_with(VERSION_1);
    let mut journal = Journal::open(folder.path()).unwrap();
    for other in [
        LoopKey { ordinal: 2, ..LOOP },
        LoopKey { begin: -2, ..LOOP },
        LoopKey { end: 18, ..LOOP },
        LoopKey { grain: 1, ..LOOP },
        LoopKey { size: 4, ..LOOP },
    ] {
        assert!(journal.take_pieces(&other).is_empty());
    }
    assert_eq!(journal.take_pieces(&LOOP).len(), 2);
}

#[test]
fn identities_depend_on_kind_input_inputs_and_turn_but_not_on_other_insertions() {
    let [mut one, mut other] = [(); 2].map(|()| Journal::open(tempdir().unwrap().path()).unwrap());
    let [a, b] = [b"a", b"b"].map(|input| one.identify(KIND, input, &[]));
    let all = [
        a,
        b,
        one.identify(KIND, b"a", &[]),
        one.identify(KIND + 1, b"a", &[]),
        one.identify(KIND, b"a", &[a, b]),
        one.identify(KIND, b"a", &[b, a]),
        one.identify(KIND, b"", &[a]),
        one.identify(KIND, &a.0.to_le_bytes(), &[]),
    ];
    assert_eq!(HashSet::from(all).len(), all.len());
    assert_eq!([b"b", b"a", b"a"].map(|input| other.identify(KIND, input, &[])), [b, a, all[2]]);
}

fn restored_from(recorded: &[Record], key: LoopKey) -> Vec<Record> {
    let folder = tempdir().unwrap();
    write_records(&mut Journal::open(folder.path()).unwrap(), recorded);
    read_pieces(&mut Journal::open(folder.path()).unwrap(), key)
}

#[test]
fn overlapping_pieces_of_a_loop_are_trimmed() {
    let piece = |(first, end): (u8, u8)| {
        Record::Piece(LOOP, first.into(), (end - first).into(), (2 * first..2 * end).collect())
    };
    let recorded = [(15, 20), (3, 9), (0, 2), (0, 5), (4, 6), (3, 9), (9, 9), (8, 11)].map(piece);
    assert_eq!(restored_from(&recorded, LOOP), [(0, 5), (5, 9), (9, 11), (15, 20)].map(piece));
}

#[test]
fn of_nested_nodes_of_a_reduction_the_largest_is_kept() {
    let node = |(first, count)| Record::Piece(REDUCTION, first, count, vec![count as u8; 8]);
    let recorded = [(0, 1), (2, 2), (0, 4), (3, 2), (7, 1), (6, 2), (5, 1), (5, 1)].map(node);
    assert_eq!(restored_from(&recorded, REDUCTION), [(0, 4), (5, 1), (6, 2)].map(node));
}

#[test]
fn the_widest_range_is_ordinary() {
    let key = LoopKey { ordinal: u64::MAX, begin: i64::MIN, end: i64::MAX, grain: 0, size: 1 };
    let recorded = [Record::Piece(key, u64::MAX - 2, 2, vec![8, 9])];
    assert_eq!(restored_from(&recorded, key), recorded);
}

#[test]
fn many_pieces_come_back_in_order_however_they_were_written() {
    const COUNT: u64 = 200_000;
    let key = LoopKey { ordinal: 0, begin: 0, end: COUNT as i64, grain: 0, size: 8 };
    let piece = |index: u64| Record::Piece(key, index, 1, index.to_le_bytes().to_vec());
    let recorded = Vec::from_iter((0..COUNT).map(|turn| piece(turn * 7919 % COUNT)));
    assert!(restored_from(&recorded, key).into_iter().eq((0..COUNT).map(piece)));
}

fn check_results_of_sizes(sizes: &[usize]) {
    let value = |size: usize| {
        let mut bytes = Vec::from_iter(0..251).repeat(size.div_ceil(251));
        bytes.truncate(size);
        bytes
    };
    let folder = tempdir().unwrap();
    let mut journal = Journal::open(folder.path()).unwrap();
    for &size in sizes {
        journal.record_result(Identity(size as u128), Some(&value(size)));
    }
    drop(journal);
    let mut journal = Journal::open(folder.path()).unwrap();
    for &size in sizes {
        let Ok(Some(Restored::Value(bytes))) = journal.restore(Identity(size as u128)) else {
            panic!("the result of {size} bytes is lost");
        };
        let pattern = value(251 << 12);
        assert_eq!(bytes.len(), size);
        assert!(bytes.chunks(pattern.len()).all(|part| pattern.starts_with(part)), "{size} bytes");
    }
}

#[test]
fn results_around_the_size_of_each_buffer_come_back_whole() {
    check_results_of_sizes(&[0, 39, 40, 41, 8175, 8176, 8177, (4 << 20) - 1, 4 << 20, 1, 9 << 20]);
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
    let mut journal = Journal::open(folder.path()).unwrap();
    let mut lengths = Vec::new();
    for millisecond in 0..3000 {
        journal.record_result(Identity(millisecond.into()), None);
        journal.flush_if_due(millisecond * 1_000_000).unwrap();
        lengths.push(length());
    }
    lengths.dedup();
    assert_eq!(lengths, [1, 501, 1001, 1501, 2001, 2501].map(|records| 15 + 37 * records));
    (0..5).for_each(|n| journal.record_result(Identity(n), Some(&vec![1; 1 << 20])));
    assert!(length() > 4 << 20);
}
