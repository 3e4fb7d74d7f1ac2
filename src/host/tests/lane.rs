use loom::thread;

use super::watched::{Watched, check};
use crate::host::{ALIGN, Lane};

/// Two records fit. The third wraps around in the middle of its payload.
const PAYLOAD: usize = 24;
const LENGTH: usize = ALIGN + PAYLOAD.next_multiple_of(ALIGN);
const CAPACITY: usize = 2 * LENGTH + 2 * ALIGN;

/// The lane starts out addressed to rank 0.
fn lanes<const N: usize>(memory: Watched) -> [Lane<Watched>; N] {
    let lane = || Lane::new(memory.within(Lane::room(CAPACITY)), CAPACITY);
    assert!(lane().readdress(0));
    std::array::from_fn(|_| lane())
}

fn payload(number: u8) -> [u8; PAYLOAD] {
    std::array::from_fn(|n| number * 32 + n as u8)
}

fn write(lane: &mut Lane<Watched>, number: u8) -> bool {
    lane.write(&[number; ALIGN], &payload(number))
}

/// The numbers of the records that wait for `rank`.
fn read(lane: &Lane<Watched>, rank: usize) -> Vec<u8> {
    assert!(lane.unread() <= CAPACITY);
    let mut bytes = Vec::new();
    assert_eq!(lane.read(rank, &mut bytes, Vec::reserve), !bytes.is_empty());
    assert!(bytes.len().is_multiple_of(LENGTH));
    let number = |record: &[u8]| {
        assert_eq!(record[..ALIGN], [record[0]; ALIGN]);
        assert_eq!(record[ALIGN..][..PAYLOAD], payload(record[0]));
        record[0]
    };
    bytes.chunks(LENGTH).map(number).collect()
}

fn bytes_are_reused_once_read(memory: Watched) {
    let [mut writer, reader, late] = lanes(memory);
    let reader = thread::spawn(move || [read(&reader, 0), read(&reader, 0)].concat());
    let written = (0..4).take_while(|&number| write(&mut writer, number)).count() as u8;
    let seen = [reader.join().unwrap(), read(&late, 0)].concat();
    assert!(written >= 2);
    assert_eq!(seen, Vec::from_iter(0..written));
    assert!(write(&mut writer, written), "the lane is never free again");
    assert_eq!(read(&late, 0), [written]);
}

fn readers_take_turns(memory: Watched) {
    let [mut writer, first, second] = lanes(memory);
    assert!(write(&mut writer, 0));
    let readers = [first, second].map(|lane| thread::spawn(move || read(&lane, 0)));
    assert!(write(&mut writer, 1));
    let mut seen = readers.map(|reader| reader.join().unwrap()).concat();
    seen.extend(read(&writer, 0));
    seen.sort_unstable();
    assert_eq!(seen, [0, 1]);
}

/// As in `Returns`, a writer empties its own lane to use it for another rank.
fn records_reach_only_their_addressee(memory: Watched) {
    let [mut writer, mate] = lanes(memory);
    assert!(write(&mut writer, 0) && !writer.readdress(1));
    let mate = thread::spawn(move || [read(&mate, 0), read(&mate, 1)]);
    let emptied = read(&writer, 0);
    let turned = writer.readdress(1);
    assert!(!turned || write(&mut writer, 1));
    let [old, new] = mate.join().unwrap();
    assert_eq!([emptied, old, read(&writer, 0)].concat(), [0]);
    assert_eq!([new, read(&writer, 1)].concat(), Vec::from_iter(turned.then_some(1)));
}

#[test]
fn each_record_is_read_once_whole_and_in_order() {
    check(&[records_reach_only_their_addressee, bytes_are_reused_once_read, readers_take_turns]);
}
