//! Torn tails are dropped; anything else is refused, and left as it was.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::journal::format::{FIRST_LINE, Head, foot};

/// How many of the sample's records lie wholly within the first `length` bytes.
fn whole_records(length: usize) -> usize {
    let ends = sample().into_iter().scan(15, |end, record| {
        *end += match record {
            Record::Piece(.., bytes) => 77 + bytes.len(),
            Record::Result(_, Restored::Value(bytes)) => 37 + bytes.len(),
            Record::Result(_, Restored::Dropped) => 37,
        };
        Some(*end)
    });
    ends.filter(|&end| end <= length).count()
}

#[test]
fn a_journal_cut_at_any_byte_keeps_its_whole_records() {
    for length in 0..=VERSION_1.len() {
        let folder = folder_with(&VERSION_1[..length]);
        let whole = whole_records(length);
        assert_eq!(read_records(folder.path()).unwrap(), sample()[..whole], "cut at {length}");
    }
}

#[test]
fn what_was_lost_with_a_tail_can_be_recorded_again_without_changing_a_byte() {
    for length in (0..=VERSION_1.len()).step_by(7) {
        let folder = folder_with(&VERSION_1[..length]);
        let lost = &sample()[whole_records(length)..];
        write_records(&mut Journal::open(folder.path()).unwrap(), lost);
        assert_eq!(read_records(folder.path()).unwrap(), sample(), "cut at {length}");
        let file = fs::read(folder.path().join(FIRST_FILE)).unwrap();
        assert!(file.starts_with(&VERSION_1[..length]));
    }
}

#[test]
fn zeros_from_any_byte_on_are_a_torn_tail() {
    for length in 0..=VERSION_1.len() {
        let folder = folder_with(&[&VERSION_1[..length], &[0; 20_000]].concat());
        assert_eq!(read_records(folder.path()).unwrap(), sample()[..whole_records(length)]);
    }
}

#[test]
fn stale_bytes_after_the_last_record_are_a_torn_tail() {
    let folder = folder_with(&[VERSION_1, &[0xa5; 300]].concat());
    assert_eq!(read_records(folder.path()).unwrap(), sample());
}

#[test]
fn every_changed_bit_is_refused_and_nothing_is_touched() {
    let folder = folder_with(VERSION_1);
    for bit in 0..VERSION_1.len() * 8 {
        let mut bytes = VERSION_1.to_vec();
        bytes[bit / 8] ^= 1 << (bit % 8);
        let file = fs::File::options().write(true).open(folder.path().join(FIRST_FILE));
        io::Write::write_all(&mut file.unwrap(), &bytes).unwrap();
        let before = contents(folder.path());
        assert!(refusal(folder.path()).contains(FIRST_FILE), "bit {bit}");
        assert_eq!(contents(folder.path()), before);
    }
}

#[test]
fn the_cure_that_the_message_gives_works() {
    let mut bytes = VERSION_1.to_vec();
    bytes[200] ^= 0xff;
    let folder = folder_with(&bytes);
    assert!(refusal(folder.path()).contains("cut it to 179 bytes"));
    fs::write(folder.path().join(FIRST_FILE), &bytes[..179]).unwrap();
    assert_eq!(read_records(folder.path()).unwrap(), sample()[..2]);
}

#[test]
fn a_newer_version_is_named() {
    let folder = folder_with(b"Dole journal 12\nanything");
    assert!(refusal(folder.path()).contains("format version 12, which is newer"));
}

#[test]
fn a_file_in_place_of_the_folder_and_a_folder_in_place_of_a_file_are_refused() {
    let folder = folder_with(VERSION_1);
    assert!(refusal(&folder.path().join(FIRST_FILE)).contains("cannot make the folder"));
    fs::create_dir(folder.path().join("000002.journal")).unwrap();
    assert!(refusal(folder.path()).contains("not a regular file"));
}

#[test]
fn a_file_that_changes_after_it_was_checked_gives_no_wrong_bytes() {
    for changed in [VERSION_1[..20].to_vec(), VERSION_1.iter().map(|byte| byte ^ 1).collect()] {
        let folder = folder_with(VERSION_1);
        let mut journal = Journal::open(folder.path()).unwrap();
        fs::write(folder.path().join(FIRST_FILE), changed).unwrap();
        let piece = &journal.take_pieces(&LOOP)[0];
        let error = journal.read_piece(piece, &mut Vec::new()).unwrap_err();
        assert!(error.message.contains("changed while this job ran"), "{}", error.message);
    }
}

fn awkward_number() -> impl Strategy<Value = u64> {
    prop_oneof![4 => 0..4_u64, 1 => Just(u64::MAX), 1 => Just(1 << 63), 1 => any::<u64>()]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1500,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn spliced_files_give_true_records_or_an_error(
        edits in vec((0..VERSION_1.len(), 0..90_usize, vec(any::<u8>(), 0..30)), 1..4)
    ) {
        let mut bytes = VERSION_1.to_vec();
        for (start, removed, inserted) in edits {
            bytes.splice(start.min(bytes.len())..(start + removed).min(bytes.len()), inserted);
        }
        match read_records(folder_with(&bytes).path()) {
            Ok(records) => prop_assert!(records.iter().all(|record| sample().contains(record))),
            Err(error) => prop_assert_eq!(error.status, Status::Io),
        }
    }

    /// Right checksums over wrong fields reach the checks that random bytes never do.
    #[test]
    fn forged_records_stay_within_their_loop_or_give_an_error(
        tag in prop::sample::select(b"PPPPVDX".to_vec()),
        fields in prop::array::uniform7(awkward_number()),
        size in prop_oneof![0..70_usize, 56..60_usize],
        claimed in prop::option::weighted(0.1, awkward_number()),
    ) {
        let mut body: Vec<u8> = fields.iter().flat_map(|field| field.to_le_bytes()).collect();
        body.resize(size, 1);
        let head = Head { tag, length: claimed.unwrap_or(size as u64) }.encode();
        let folder = folder_with(&[FIRST_LINE, &head, &body, &foot(crc32fast::hash(&body))].concat());
        match Journal::open(folder.path()) {
            Err(error) => prop_assert_eq!(error.status, Status::Io),
            Ok(mut journal) => for key in Vec::from_iter(journal.index.pieces.keys().copied()) {
                for record in read_pieces(&mut journal, key) {
                    let Record::Piece(_, first, count, bytes) = record else { unreachable!() };
                    let values = if key.is_reduction() { 1 } else { count };
                    prop_assert_eq!(bytes.len() as u64, values * key.size);
                    prop_assert!(i128::from(key.begin) + i128::from(first + count) <= key.end.into());
                }
            }
        }
    }
}
