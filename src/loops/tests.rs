//! Seeded tests of the claiming logic on the simulated link, and of the reduction's tree.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use super::claims::{Claim, Claims};
use super::plan::Plan;
use super::stock::Stock;
use super::supply::{COUNTER_WORD, Setting, Supply};
use super::tree::{Node, Tree};
use crate::dice::{Dice, for_each_seed};
use crate::options::Schedule;
use crate::transport::simulated::{Network, SimulatedLink};
use crate::transport::{Place, Region, Roster, Window};

const STEP_LIMIT: u32 = 2_000_000;

fn places(roster: &Roster, manager: usize) -> Vec<Place> {
    let (ranks, pools) = (roster.pool_of.len(), roster.members.len());
    let mut places = Vec::new();
    for (pool, members) in roster.members.iter().enumerate() {
        let (ranks_before, seats) = (places.len(), members.len());
        let common = Place { ranks, manager, pool, pools, seats, ranks_before, ..Place::default() };
        places.extend(members.iter().enumerate().map(|(seat, &rank)| Place {
            rank,
            seat,
            ..common.clone()
        }));
    }
    places
}

fn random_roster(dice: &mut Dice) -> (Roster, usize) {
    let (ranks, hosts) = (1 + dice.below(9), 1 + dice.below(4));
    let manager = dice.below(ranks);
    let leader = |rank: usize| if rank % hosts == manager % hosts { manager } else { rank % hosts };
    (Roster::new(&(0..ranks).map(|rank| leader(rank) as u64).collect::<Vec<_>>(), manager), manager)
}

/// A plan, and the items that it should run.
fn random_plan(dice: &mut Dice, workers: u64) -> (Plan, Vec<Range<u64>>) {
    let schedule = dice.pick(&[
        Schedule::Auto,
        Schedule::Auto,
        Schedule::Static,
        Schedule::Dynamic,
        Schedule::Guided,
    ]);
    let some = dice.below(3000) as u64;
    let items = dice.pick(&[0, 1, some % 12, some, some, (1 << 32) + some, u64::MAX - some % 2]);
    let least = if schedule == Schedule::Dynamic { items / 2000 } else { 0 };
    let chunk = dice
        .pick(&[None, Some(1 + some % 7 + items / 2000), Some(i64::MAX as u64)])
        .or((least > 0).then_some(least));
    let plan = Plan::new(items, schedule, chunk, workers);
    if items < 30 || !dice.one_in(4) {
        return (plan, std::iter::once(0..items).collect());
    }
    let to_do = vec![1..items / 3, items / 2..items / 2 + 1, items - 5..items];
    (plan.restricted(to_do.clone()), to_do)
}

fn joined(mut ranges: Vec<Range<u64>>) -> Vec<Range<u64>> {
    ranges.retain(|range| !range.is_empty());
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|later, earlier| {
        let follows = later.start == earlier.end;
        if follows {
            earlier.end = later.end;
        }
        follows
    });
    ranges
}

#[test]
fn every_item_is_claimed_exactly_once_and_every_loop_ends() {
    for_each_seed(0..20_000, |seed| {
        let dice = &mut Dice::new(seed);
        let (roster, manager) = random_roster(dice);
        let places = places(&roster, manager);
        let network = Network::new(seed, roster.members.len() > 1 && dice.one_in(2));
        let link = |place: &Place| SimulatedLink {
            network: &network,
            rank: place.rank,
            lead: network.delay(),
            meanwhile: &|_| {},
        };
        let links: Vec<_> = places.iter().map(link).collect();
        let stock = |ranks: &Vec<usize>| {
            Stock::new(&mut Region::private(Stock::room(ranks.len())).unwrap(), ranks.len())
        };
        let stocks: Vec<Stock> = roster.members.iter().map(stock).collect();
        let at = |n: usize| Setting {
            link: &links[n],
            place: &places[n],
            roster: &roster,
            stock: &stocks[places[n].pool],
        };

        let workers = (places.len() - usize::from(places.len() > 1 && dice.one_in(3))) as u64;
        let (plan, expected) = random_plan(dice, workers);
        let (largest_bite, lingers) =
            (dice.pick(&[1, 32, 128]).max(plan.units >> 7), dice.one_in(2));
        // The window's counter is never reset, and may wrap.
        let counter_base = dice.pick(&[0, u64::MAX - 3]);
        links[0].add(COUNTER_WORD, counter_base);
        let prepare = |n| {
            let mut claims =
                Claims::new(&at(n), plan.clone(), Supply::default(), largest_bite, lingers);
            claims.supply.begin(1, counter_base);
            (0, false, claims)
        };
        let mut ranks: Vec<(u64, bool, Claims)> = (0..places.len()).map(prepare).collect();

        let (mut ran, mut steps, is_vast) = (Vec::new(), 0, plan.units > 1 << 20);
        while ranks.iter().any(|(_, is_done, _)| !is_done) {
            steps += 1;
            assert!(steps < STEP_LIMIT, "the loop does not end: {plan:?}");
            let (n, (wakes_at, is_done, claims)) =
                ranks.iter_mut().enumerate().min_by_key(|(_, rank)| rank.0).unwrap();
            network.now.set(*wakes_at);
            claims.tend(&at(n));
            let mut took = network.delay() / 4;
            match if *is_done { Claim::Wait } else { claims.next(&at(n)) } {
                Claim::Done => *is_done = true,
                Claim::Wait => {}
                Claim::Units(mut units) => {
                    assert!(workers == places.len() as u64 || n > 0, "a resting manager worked");
                    let is_wanted = at(n).stock.attention().load(Relaxed) > 0 && dice.one_in(2);
                    // Only a loop of single indices gives any back, and a vast one would not end.
                    if is_wanted && !is_vast && units.end - units.start > 1 {
                        claims.give_back(&at(n), units.start + 1..units.end);
                        units.end = units.start + 1;
                    }
                    let mut hand =
                        claims.plan.start_of(units.start)..claims.plan.start_of(units.end);
                    while !hand.is_empty() {
                        let items = claims.plan.items_at(hand.clone());
                        hand.start += items.end - items.start;
                        ran.push(items);
                    }
                    took = if is_vast || !dice.one_in(8) { 100 } else { network.delay() };
                    claims.observe(units.end - units.start, took);
                }
            }
            *wakes_at += took;
        }
        assert_eq!(joined(ran), joined(expected));
    });
}

#[test]
fn guided_chunks_are_what_is_left_over_the_workers() {
    let mut plan = Plan::new(100, Schedule::Guided, Some(5), 4);
    let starts: Vec<u64> = (0..=plan.units).map(|unit| plan.start_of(unit)).collect();
    assert_eq!(starts, [0, 25, 44, 58, 69, 77, 83, 88, 93, 98, 100]);
}

#[test]
fn blocks_combine_in_one_tree_whatever_their_order() {
    fn written_out(blocks: Range<u64>) -> String {
        let length = blocks.end - blocks.start;
        if length == 1 {
            return blocks.start.to_string();
        }
        let middle = blocks.start + length.next_power_of_two() / 2;
        format!("({} {})", written_out(blocks.start..middle), written_out(middle..blocks.end))
    }
    for_each_seed(0..300, |seed| {
        let dice = &mut Dice::new(seed);
        let count = 1 + dice.below(70) as u64;
        // Values have a fixed size, so the text is padded.
        let padded = |text: String| format!("{text:512}").into_bytes();
        let text = |value: &[u8]| String::from_utf8_lossy(value).trim_end().to_string();
        let combine = &mut |into: &mut [u8], from: &[u8]| {
            into.copy_from_slice(&padded(format!("({} {})", text(into), text(from))));
        };
        let (mut trees, mut blocks) =
            ([Tree::default(), Tree::default(), Tree::default()], (0..count).collect::<Vec<_>>());
        while !blocks.is_empty() {
            let first = blocks.swap_remove(dice.below(blocks.len()));
            trees[dice.below(3)]
                .insert(Node { first, count: 1, value: padded(first.to_string()) }, combine);
        }
        let [mut all, one, other] = trees;
        [one, other].iter_mut().flat_map(Tree::drain).for_each(|node| all.insert(node, combine));
        assert_eq!(text(&all.total(combine).unwrap()), written_out(0..count));
    });
}
