//! Torn tails are dropped; anything else is refused, and left as it was.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::journal::format::{Head, Version, foot};

/// The length of the mark that ends `VERSION_2`.
const MARK: usize = 29;

/// The records that lie wholly within the first so many bytes of a file.
fn whole_records(file: &[u8]) -> impl Fn(usize) -> Vec<JournalRecord> + use<> {
    let all = read_with_ends(folder_with(file).path()).unwrap();
    move |length| {
        all.iter()
            .filter(|(_, end)| *end <= length as u64)
            .map(|(record, _)| record.clone())
            .collect()
    }
}

#[test]
fn a_journal_cut_at_any_byte_keeps_its_whole_records_with_or_without_zeros_after() {
    for file in [VERSION_1, VERSION_2] {
        let within = whole_records(file);
        for (length, zeros) in (0..=file.len()).flat_map(|length| [(length, 0), (length, 20_000)]) {
            let folder = folder_with(&[&file[..length], &vec![0; zeros]].concat());
            assert_eq!(read_records(folder.path()).unwrap(), within(length), "cut at {length}");
        }
    }
}

#[test]
fn what_was_lost_with_a_tail_can_be_recorded_again_without_changing_a_byte() {
    let within = whole_records(VERSION_2);
    for length in (0..=VERSION_2.len()).step_by(7) {
        let folder = folder_with(&VERSION_2[..length]);
        write_records(&mut open(folder.path()).unwrap(), &sample()[within(length).len()..]);
        assert_eq!(read_records(folder.path()).unwrap(), sample(), "cut at {length}");
        let file = fs::read(folder.path().join(FIRST_FILE)).unwrap();
        assert!(file.starts_with(&VERSION_2[..length]));
    }
}

#[test]
fn a_hole_is_a_torn_tail_after_the_last_sync_and_damage_before_it() {
    let (within, unsynced) = (whole_records(VERSION_2), VERSION_2.len() - MARK);
    for start in (0..unsynced).filter(|&start| VERSION_2[start] != 0) {
        let mut bytes = VERSION_2.to_vec();
        bytes[start..unsynced.min((start + 1 + start % 90).max(32))].fill(0);
        assert!(refusal(folder_with(&bytes).path()).contains("is damaged"), "hole at {start}");
        let folder = folder_with(&bytes[..unsynced]);
        assert_eq!(read_records(folder.path()).unwrap(), within(start), "hole at {start}");
        write_records(&mut open(folder.path()).unwrap(), &sample()[..1]);
        assert_eq!(fs::read(folder.path().join(FIRST_FILE)).unwrap(), bytes[..unsynced]);
    }
}

#[test]
fn a_copy_of_a_mark_in_a_result_is_no_mark() {
    let folder = tempdir().unwrap();
    let form = LoopForm { end: 1000, gathered: 1, ..MAP };
    let copy = piece(Series(1), NAME, form, 0..VERSION_2.len() as u64, VERSION_2);
    let mut journal = open(folder.path()).unwrap();
    write_records(&mut journal, &[copy]);
    let mut bytes = fs::read(folder.path().join(FIRST_FILE)).unwrap();
    bytes[20..40].fill(0);
    assert_eq!(read_records(folder_with(&bytes).path()), Ok(Vec::new()));
}

#[test]
fn stale_bytes_after_the_last_record_are_a_torn_tail() {
    for file in [VERSION_1, VERSION_2] {
        let folder = folder_with(&[file, &[0xa5; 300]].concat());
        assert_eq!(read_records(folder.path()).unwrap(), whole_records(file)(file.len()));
    }
}

#[test]
fn every_changed_bit_is_refused_and_nothing_is_touched() {
    for (file, synced) in [(VERSION_1, VERSION_1.len()), (VERSION_2, VERSION_2.len() - MARK)] {
        let folder = folder_with(file);
        for bit in 0..synced * 8 {
            let mut bytes = file.to_vec();
            bytes[bit / 8] ^= 1 << (bit % 8);
            let file = fs::File::options().write(true).open(folder.path().join(FIRST_FILE));
            io::Write::write_all(&mut file.unwrap(), &bytes).unwrap();
            let before = contents(folder.path());
            assert!(refusal(folder.path()).contains(FIRST_FILE), "bit {bit}");
            assert_eq!(contents(folder.path()), before);
        }
    }
}

#[test]
fn the_cure_that_the_message_gives_works() {
    let mut bytes = VERSION_1.to_vec();
    bytes[200] ^= 0xff;
    let folder = folder_with(&bytes);
    assert!(refusal(folder.path()).contains("cut it to 179 bytes"));
    fs::write(folder.path().join(FIRST_FILE), &bytes[..179]).unwrap();
    assert_eq!(read_records(folder.path()).unwrap().len(), 2);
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
        let mut journal = open(folder.path()).unwrap();
        fs::write(folder.path().join(FIRST_FILE), changed).unwrap();
        let piece = journal.index().loops_of(&MAP)[0].pieces[0].clone();
        let error = journal.read(&piece.location, &mut Vec::new()).unwrap_err();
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
        edits in vec((0..VERSION_2.len(), 0..90_usize, vec(any::<u8>(), 0..30)), 1..4)
    ) {
        let mut bytes = VERSION_2.to_vec();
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
        version in prop::sample::select(vec![Version::One, Version::Two]),
        tag in prop::sample::select(b"PPPPPPVDAGSZ".to_vec()),
        fields in prop::array::uniform10(awkward_number()),
        size in prop_oneof![0..90_usize, 56..60_usize, 80..84_usize],
        claimed in prop::option::weighted(0.1, awkward_number()),
    ) {
        let mut body: Vec<u8> = fields.iter().flat_map(|field| field.to_le_bytes()).collect();
        body.resize(size, 1);
        let head = Head { tag, length: claimed.unwrap_or(size as u64) }.encode();
        let folder = folder_with(&[version.first_line(), &head, &body, &foot(crc32fast::hash(&body))].concat());
        match open(folder.path()).map(drop) {
            Err(error) => prop_assert_eq!(error.status, Status::Io),
            Ok(()) => for (subject, bytes) in read_records(folder.path()).unwrap() {
                let Subject::Piece { form, items, .. } = subject else { continue };
                prop_assert_eq!(bytes.len() as u64, form.gathered_by(&items) + form.joined);
                prop_assert!(items.end <= form.items());
            }
        }
    }
}
