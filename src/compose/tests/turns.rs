//! `IN_ORDER` within computations.

use super::rig::{Rig, failure, spawned};
use crate::compose::rules::{AFTER, IN_ORDER, SHARED};
use crate::compose::{Outcome, Report};
use crate::dice::Dice;

#[test]
fn turns_are_reserved_depth_first_at_insertion() {
    let (mut rig, [work, x, y]) = Rig::new(["work", "x", "y"]);
    let file = rig.serializer(5);
    let [x, y] = [x, y].map(|kind| rig.under(kind, &[(IN_ORDER, file)]));
    let steps = rig.definitions.then(&[work, x, y]).unwrap();
    let twice = rig.definitions.bulk(steps, 2).unwrap();
    rig.insert(twice, &[]);
    rig.insert(y, &[]);
    assert_eq!(rig.succeed("work0.1"), "work0.0");
    for pair in ["work0.0", "x0.0", "y0.0", "x0.1", "y0.1", "y1"].windows(2) {
        assert_eq!(rig.succeed(pair[0]), pair[1]);
    }
}

#[test]
fn a_turn_is_given_up_by_an_error_a_drop_a_cancellation_or_an_unused_handler() {
    let (mut rig, [work, write]) = Rig::new(["work", "write"]);
    let file = rig.serializer(1);
    let write = rig.under(write, &[(IN_ORDER, file)]);
    let item = rig.definitions.then(&[work, write]).unwrap();
    let guarded = rig.definitions.upon_error(work, write).unwrap();
    for kind in [item, item, item, guarded, item] {
        rig.insert(kind, &[]);
    }
    rig.succeed("work4 work2 work3");
    rig.engine.cancel(&rig.definitions, 2);
    rig.end("work0", failure(1));
    assert_eq!(rig.running(), "work1");
    rig.end("work1", Outcome::Dropped);
    assert_eq!(rig.running(), "write4");
}

#[test]
fn a_child_takes_its_turn_when_it_is_spawned() {
    let (mut rig, [parent, x, y]) = Rig::new(["parent", "x", "y"]);
    let turn = [(IN_ORDER, rig.serializer(1))];
    rig.insert(parent, &[]);
    rig.insert(x, &turn);
    rig.report("parent0", 0, spawned(None, &[(x, &turn), (y, &turn)]));
    rig.insert(x, &turn);
    for pair in ["x1", "x0", "y0", "x2"].windows(2) {
        assert_eq!(rig.succeed(pair[0]), pair[1]);
    }
}

#[test]
fn a_computation_with_a_turn_starts_after_those_with_earlier_turns() {
    let (mut rig, [slow, work, write]) = Rig::new(["slow", "work", "write"]);
    let (file, other) = (rig.serializer(1), rig.serializer(1));
    let write = rig.under(write, &[(IN_ORDER, file)]);
    let item = rig.definitions.then(&[work, write]).unwrap();
    let held_back = rig.under(item, &[(SHARED, other)]);
    rig.insert(slow, &[]);
    rig.insert(slow, &[(SHARED, other)]);
    rig.insert(item, &[(AFTER, 0)]);
    rig.insert(held_back, &[]);
    rig.insert(item, &[]);
    assert_eq!(rig.running(), "slow0 slow1");
    assert_eq!(rig.succeed("slow0"), "slow1 work2");
    assert_eq!(rig.succeed("slow1"), "work2 work3 work4");
}

/// The bound lies inside the item, so that later items reach it first.
#[test]
fn a_bounded_pipeline_writes_in_order_and_never_deadlocks() {
    for seed in 0..300 {
        let dice = &mut Dice::new(seed);
        let (mut rig, [fetch, work, write]) = Rig::new(["fetch", "work", "write"]);
        let places = 1 + dice.below(3);
        let (bound, file) = (rig.serializer(places as i64), rig.serializer(1));
        let write = rig.under(write, &[(IN_ORDER, file)]);
        let stages = rig.definitions.then(&[work, write]).unwrap();
        let bounded = rig.under(stages, &[(SHARED, bound)]);
        let item = rig.definitions.then(&[fetch, bounded]).unwrap();
        let batch = rig.definitions.bulk(item, 3).unwrap();
        (0..4).for_each(|_| _ = rig.insert(batch, &[]));
        let (mut written, mut dropped) = (Vec::new(), 0);
        while !rig.running().is_empty() {
            assert!(rig.running.iter().filter(|job| job.callback > 0).count() <= places);
            let job = rig.running.swap_remove(dice.below(rig.running.len()));
            let drops = job.callback < 2 && dice.one_in(8);
            dropped += usize::from(drops);
            written
                .extend((job.callback == 2).then_some((job.heritage.origin, job.heritage.index)));
            let outcome = if drops { Outcome::Dropped } else { Outcome::Value(job.input) };
            rig.engine.complete(&rig.definitions, job.ticket, 0, Report::Ended(outcome));
        }
        assert!(written.is_sorted() && written.len() + dropped == 12, "seed {seed}: {written:?}");
        assert_eq!(rig.ended().len(), 4);
    }
}
