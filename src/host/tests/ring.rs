use std::ops::Range;

use loom::thread;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::watched::{Watched, check};
use crate::host::{End, Header, Ring, RingSize};
use crate::transport::{Memory, Region};

fn rings<const N: usize>(memory: Watched, slots: usize, bytes: usize) -> [Ring<Watched>; N] {
    let size = RingSize { slots, bytes };
    std::array::from_fn(|_| Ring::new(memory.within(size.room()), size))
}

/// Each item's payload is its ticket.
fn payloads(tickets: Range<u64>) -> Vec<u8> {
    tickets.flat_map(u64::to_ne_bytes).collect()
}

/// Publishes `count` items from `next` on, and moves `next` past them, if there is room.
fn publish(ring: &mut Ring<impl Memory>, next: &mut u64, count: u64) -> bool {
    let header = Header { first: *next, count, size: 8, ..Header::default() };
    let Some(start) = ring.room_for(header.payload_bytes()) else { return false };
    ring.publish(start, header, &[payloads(header.tickets())]);
    *next += count;
    true
}

/// Claims from the oldest batch.
fn claim(ring: &Ring<impl Memory>, end: End, count: u64) -> Vec<u64> {
    let mut tickets = Vec::new();
    let keep = |header: Header, bytes| {
        assert_eq!(bytes, payloads(header.tickets()));
        tickets.extend(header.tickets());
        false
    };
    ring.claim(|_| (end, count), keep);
    tickets
}

fn claim_own(ring: &mut Ring<impl Memory>, end: End, count: u64) -> Vec<u64> {
    let mut bytes = Vec::new();
    let tickets = ring.claim_own(end, |_| count, &mut bytes).unwrap_or_default().tickets();
    assert_eq!(bytes, payloads(tickets.clone()));
    tickets.collect()
}

/// After the race, a mate finds all that was not `seen`, and the whole ring comes free.
fn settle(mut own: Ring<Watched>, mate: &Ring<Watched>, mut seen: Vec<u64>, published: u64) {
    (0..own.size().slots).for_each(|_| seen.extend(claim(mate, End::Front, u64::MAX)));
    seen.sort_unstable();
    assert_eq!(seen, Vec::from_iter(0..published));
    assert_eq!(own.room_for(own.size().bytes), Some(0), "the ring is never free again");
}

fn mates_claim_from_both_ends(memory: Watched) {
    let ([mut own, front, back, late], mut next) = (rings(memory, 1, 16), 0);
    assert!(publish(&mut own, &mut next, 2));
    let mates = [(front, End::Front), (back, End::Back)]
        .map(|(ring, end)| thread::spawn(move || claim(&ring, end, 1)));
    publish(&mut own, &mut next, 1);
    let seen = mates.into_iter().flat_map(|mate| mate.join().unwrap()).collect();
    settle(own, &late, seen, next);
}

/// The second batch has the same claim word as the first, so a mate may get one for the other.
fn a_slot_is_reused_under_a_mate(memory: Watched) {
    let ([mut own, mate, late], mut next) = (rings(memory, 1, 16), 0);
    assert!(publish(&mut own, &mut next, 2));
    let mate = thread::spawn(move || claim(&mate, End::Back, 1));
    let mut seen = claim_own(&mut own, End::Front, 2);
    publish(&mut own, &mut next, 2);
    seen.extend(claim_own(&mut own, End::Back, 1));
    seen.extend(mate.join().unwrap());
    settle(own, &late, seen, next);
}

/// There are more slots than room for payloads, so the third payload goes where the first was.
fn payloads_wrap_around(memory: Watched) {
    let ([mut own, mate, late], mut next) = (rings(memory, 3, 16), 0);
    assert!(publish(&mut own, &mut next, 1) && publish(&mut own, &mut next, 1));
    let mate = thread::spawn(move || [(); 2].map(|()| claim(&mate, End::Front, 1)).concat());
    (0..2).for_each(|_| _ = publish(&mut own, &mut next, 1));
    settle(own, &late, mate.join().unwrap(), next);
}

/// A mate sees no batch without those before it, and none that was gone when it began to look.
fn contents_are_in_order(memory: Watched) {
    let ([mut own, mate], mut next) = (rings(memory, 3, 24), 0);
    assert!(publish(&mut own, &mut next, 1));
    assert_eq!(claim_own(&mut own, End::Front, 1), [0]);
    let publisher = thread::spawn(move || (0..2).all(|_| publish(&mut own, &mut next, 1)));
    let mate = thread::spawn(move || Vec::from_iter(mate.contents().map(|header| header.first)));
    assert!(publisher.join().unwrap());
    assert!([1, 2].starts_with(&mate.join().unwrap()));
}

#[test]
fn each_item_is_claimed_once_and_whole() {
    check(&[
        contents_are_in_order,
        a_slot_is_reused_under_a_mate,
        payloads_wrap_around,
        mates_claim_from_both_ends,
    ]);
}

fn private_ring(slots: usize, bytes: usize) -> Ring {
    let size = RingSize { slots, bytes };
    Ring::new(Region::private(size.room()).unwrap(), size)
}

#[test]
fn more_items_than_a_claim_word_counts_are_each_claimed_once() {
    for count in [(1 << 31) - 1, 1 << 31, (1 << 32) + 1, (1 << 50) + 12_345, u64::MAX] {
        let (mut ring, mut left) = (private_ring(1, 0), 0..count);
        let start = ring.room_for(0).unwrap();
        ring.publish(start, Header { count, ..Header::default() }, &[[]]);
        for wanted in [1, count / 3, u64::MAX] {
            let keep = |part: Header, _| {
                assert_eq!(part.tickets().end, left.end);
                left.end = part.first;
                true
            };
            ring.claim(|_| (End::Back, wanted.min(count / 4)), keep);
            let part = ring.claim_own(End::Front, |_| wanted, &mut Vec::new()).unwrap();
            assert_eq!(part.first, left.start);
            left.start += part.count;
        }
        assert_eq!((left.start, ring.room_for(0)), (left.end, Some(0)));
    }
}

#[test]
fn the_parts_of_a_payload_are_aligned() {
    let mut ring = private_ring(1, 64);
    let start = ring.room_for(35).unwrap();
    let parts: [&[u8]; 3] = [&[1; 5], &[2; 16], &[3; 3]];
    ring.publish(start, Header { count: 1, size: 35, ..Header::default() }, &parts);
    let mut bytes = Vec::new();
    ring.claim_own(End::Front, |_| 1, &mut bytes).unwrap();
    assert_eq!([&bytes[..5], &bytes[16..32], &bytes[32..]], parts);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// Many more turns of the slots and of the bytes than `loom` can follow.
    #[test]
    fn a_ring_holds_what_a_list_would(
        slots in 1..6usize,
        items in 4..20usize,
        steps in prop::collection::vec((0..7, 1..5u64), 200),
    ) {
        let (mut ring, mut next) = (private_ring(slots, 8 * items), 0);
        let mut list: Vec<Vec<u64>> = Vec::new();
        for (action, count) in steps {
            let (batch, end, claimed) = match action {
                0 => (0, End::Front, claim(&ring, End::Front, count)),
                1 => (0, End::Back, claim(&ring, End::Back, count)),
                2 => (0, End::Front, claim_own(&mut ring, End::Front, count)),
                3 => {
                    let newest = list.len().saturating_sub(1);
                    (newest, End::Front, claim_own(&mut ring, End::Back, count))
                }
                _ => {
                    if publish(&mut ring, &mut next, count) {
                        list.push((next - count..next).collect());
                    }
                    prop_assert!(!list.is_empty(), "an empty ring has no room");
                    continue;
                }
            };
            let due = list.get_mut(batch).map_or(Vec::new(), |batch| {
                let count = batch.len().min(count as usize);
                let from = if end == End::Front { 0 } else { batch.len() - count };
                batch.drain(from..from + count).collect()
            });
            prop_assert_eq!(claimed, due);
            list.retain(|batch| !batch.is_empty());
            let contents = ring.contents().map(|header| Vec::from_iter(header.tickets()));
            prop_assert_eq!(&Vec::from_iter(contents), &list);
        }
    }
}
