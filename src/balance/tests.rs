//! The parts that need no other rank: splitting, dealing, and how much to give.

use std::collections::VecDeque;
use std::ops::Range;

use bytes::Bytes;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::deal::deal;
use super::policy::Taker;
use super::{AT_HOME, Batch, Giving, Header, LOST, Policy};
use crate::time::{MICROSECOND, MILLISECOND};

/// Each item's payload is its ticket.
fn payloads(tickets: Range<u64>) -> Bytes {
    tickets.flat_map(u64::to_ne_bytes).collect()
}

fn batch(first: u64, count: u64) -> Batch {
    let header = Header { first, count, size: 8, ..Header::default() };
    Batch::new(header, payloads(header.tickets()))
}

fn tickets<'a>(batches: impl IntoIterator<Item = &'a Batch>) -> Vec<u64> {
    let tickets = |batch: &Batch| {
        assert!(batch.header.count > 0);
        assert_eq!(batch.parts.concat(), payloads(batch.header.tickets()));
        batch.header.tickets()
    };
    batches.into_iter().flat_map(tickets).collect()
}

#[test]
fn a_split_divides_tickets_order_and_payloads() {
    let mut back = batch(10, 5);
    let whole = Header { priority: 3, order: -1, stamp: 4, owner: 5, callback: 6, ..back.header };
    back.header = whole;
    let front = back.split_off_front(2);
    assert_eq!(front.header, Header { count: 2, ..whole });
    assert_eq!(back.header, Header { first: 12, count: 3, order: 1, ..whole });
    assert_eq!(tickets([&front, &back]), [10, 11, 12, 13, 14]);
}

#[test]
fn a_batch_without_its_payloads_splits_too() {
    let header = batch(0, 5).header;
    let at_home = Batch::new(Header { flags: AT_HOME, ..header }, Bytes::new());
    for (mut back, flags, size) in [(at_home, AT_HOME, 8), (Batch::lost(header), LOST, 0)] {
        let front = back.split_off_front(2);
        assert_eq!(front.header, Header { count: 2, flags, size, ..header });
        assert_eq!((back.header.tickets(), back.header.flags), (2..5, flags));
        assert!(front.parts.concat().is_empty());
    }
}

/// Deals items without payloads into equal hands.
fn deal_evenly(hands: u64, each: u64, least: u64) -> Vec<Vec<Batch>> {
    let whole = Batch::new(Header { count: hands * each, ..Header::default() }, Bytes::new());
    deal(&mut VecDeque::from([whole]), &vec![each; hands as usize], least)
}

#[test]
fn a_costly_stretch_at_the_front_is_split_about_evenly() {
    for hands in [2, 3, 16] {
        let dealt = deal_evenly(hands, 100_000, 1);
        for length in (0..17).map(|power| hands << power) {
            for hand in &dealt {
                let within = |batch: &Batch| {
                    length.saturating_sub(batch.header.first).min(batch.header.count)
                };
                let (costly, even) = (hand.iter().map(within).sum::<u64>(), length / hands);
                assert!(2 * costly.abs_diff(even) <= even, "{costly} of {length}, {hands} hands");
            }
        }
    }
}

#[test]
fn pieces_are_few_and_small_at_both_ends() {
    for hand in deal_evenly(4, 1 << 60, 10) {
        let sizes = Vec::from_iter(hand.iter().map(|batch| batch.header.count));
        let (&last, others) = sizes.split_last().unwrap();
        assert!(sizes[0] == 10 && last <= 10 && sizes.len() < 250, "{sizes:?}");
        assert!(others.iter().all(|&size| size >= 10), "{sizes:?}");
    }
}

const SLOW: Policy = Policy {
    each: Some(MILLISECOND),
    giving: Giving::Evenly,
    works: true,
    least: 1,
    freight: None,
};

fn taker(ranks: u64, idle: u64) -> Taker {
    Taker { ranks, idle, most: u64::MAX }
}

#[test]
fn each_way_of_giving_has_its_share() {
    let gifts = |giving| Policy { giving, ..SLOW }.gifts(800, 2, 10, &[taker(2, 1), taker(4, 3)]);
    assert_eq!(gifts(Giving::Evenly), [200, 400]);
    assert_eq!(gifts(Giving::AsSource), [80, 160]);
    assert_eq!(gifts(Giving::Singly), [1, 3]);
}

#[test]
fn idle_ranks_are_served_before_any_share() {
    assert_eq!(SLOW.gifts(5, 1, 64, &[taker(60, 0), taker(3, 3)]), [1, 3]);
}

#[test]
fn a_wish_ahead_of_need_allows_for_the_other_givers() {
    assert_eq!([40, 3].map(|stock| SLOW.gifts(stock, 1, 8, &[taker(1, 0)])[0]), [10, 0]);
}

#[test]
fn wide_ranges_go_in_whole_widths_unless_nobody_would_run_the_rest() {
    let wide = Policy { least: 8, ..SLOW };
    let gift = |policy: Policy, stock| policy.gifts(stock, 1, 64, &[taker(1, 1)])[0];
    assert_eq!([gift(wide, 60), gift(wide, 14)], [24, 0]);
    assert_eq!(gift(Policy { works: false, ..wide }, 14), 7);
    assert_eq!(gift(Policy { giving: Giving::Singly, ..wide }, 14), 1);
}

#[test]
fn only_a_rank_that_works_keeps_the_last_item() {
    assert_eq!(SLOW.gifts(1, 1, 2, &[taker(1, 1)]), [0]);
    assert_eq!(Policy { works: false, ..SLOW }.gifts(1, 1, 2, &[taker(1, 1)]), [1]);
}

#[test]
fn items_that_are_cheaper_to_run_than_to_move_stay_home() {
    let gift = |policy: Policy, stock| policy.gifts(stock, 1, 2, &[taker(1, 1)])[0];
    let light = Policy { each: Some(MICROSECOND), freight: Some(8), ..SLOW };
    let heavy = Policy { freight: Some(1 << 20), ..light };
    assert_eq!([gift(light, 10_000), gift(heavy, 10_000)], [5000, 0]);
    assert_eq!(gift(light, 10), 0, "they are done before they could arrive");
    assert_eq!(gift(Policy { each: None, ..heavy }, 10_000), 1, "one may be slow");
    assert_eq!(gift(Policy { works: false, ..heavy }, 10_000), 5000, "nobody would run them");
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_deal_gives_each_item_once_in_hands_of_the_stated_sizes(
        shares in prop::collection::vec(prop_oneof![0..3u64, 0..200u64], 0..6),
        (spare, length) in (0..20u64, 1..300u64),
        least in prop_oneof![1..50u64, Just(u64::MAX)],
    ) {
        let due: u64 = shares.iter().sum();
        let all = due + spare;
        let firsts = (0..all).step_by(length as usize);
        let mut stock = firsts.map(|first| batch(first, length.min(all - first))).collect();
        let hands = Vec::from_iter(deal(&mut stock, &shares, least).iter().map(tickets));
        prop_assert_eq!(Vec::from_iter(hands.iter().map(|hand| hand.len() as u64)), shares);
        prop_assert!(hands.iter().all(|hand| hand.is_sorted()));
        let mut dealt = hands.concat();
        dealt.sort_unstable();
        prop_assert_eq!(dealt, Vec::from_iter(0..due));
        prop_assert_eq!(tickets(&stock), Vec::from_iter(due..all));
    }

    #[test]
    fn gifts_stay_within_the_stock_and_what_each_can_take(
        giving in 0..3usize,
        (each, freight) in (prop::option::of(0..MILLISECOND), prop::option::of(0..1u64 << 20)),
        (works, least, own) in (any::<bool>(), 1..4u64, 0..9u64),
        stock in prop_oneof![0..20u64, 0..10_000u64, any::<u64>()],
        takers in prop::collection::vec((1..9u64, 0..9u64, prop::option::of(0..9u64)), 1..6),
    ) {
        let giving = [Giving::Evenly, Giving::AsSource, Giving::Singly][giving];
        let takers = Vec::from_iter(takers.into_iter().map(|(ranks, idle, most)| {
            Taker { ranks, idle: idle.min(ranks), most: most.unwrap_or(u64::MAX) }
        }));
        let gifts = Policy { each, giving, works, least, freight }.gifts(stock, own, 50, &takers);
        let kept = if works { least.min(stock) } else { 0 };
        prop_assert_eq!(gifts.len(), takers.len());
        prop_assert!(gifts.iter().sum::<u64>() <= stock - kept);
        let pairs = || gifts.iter().zip(&takers);
        prop_assert!(pairs().all(|(&gift, taker)| gift <= taker.most));
        if least == 1 && pairs().any(|(&gift, taker)| gift < taker.idle.min(taker.most)) {
            prop_assert!(pairs().all(|(&gift, taker)| gift <= taker.idle));
        }
    }
}
