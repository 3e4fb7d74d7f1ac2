//! Sizes at which recursion would overflow the stack, and quadratic work would never end.

use bytes::Bytes;

use super::rig::{Rig, failure, spawned, value};
use crate::compose::rules::{AFTER, EXCLUSIVE, IN_ORDER, INPUT, NOT_WITH, PRIORITY, SHARED};
use crate::compose::{Child, Outcome, Pick, Report};

const MANY: i64 = 200_000;

#[test]
fn a_failure_cancels_a_chain_of_a_million() {
    let (mut rig, [a]) = Rig::new(["a"]);
    rig.insert(a, &[]);
    (1..1_000_000).for_each(|id| _ = rig.insert(a, &[(AFTER, id - 1)]));
    rig.end("a0", failure(1));
    let outcomes = rig.outcomes();
    assert_eq!((outcomes.len(), &outcomes[0]), (1_000_000, &failure(1)));
    assert!(outcomes[1..].iter().all(|outcome| *outcome == Outcome::Cancelled));
}

#[test]
fn long_queues_run_in_order_under_every_rule() {
    let (mut rig, [a]) = Rig::new(["a"]);
    let [x, y] = [(); 2].map(|()| rig.serializer(1));
    type RulesOf<'a> = &'a dyn Fn(i64, i64) -> Vec<(i32, i64)>;
    let lists: [RulesOf; 5] = [
        &|_, id| vec![(INPUT, id - 1)],
        &|_, _| vec![(SHARED, x)],
        &|_, _| vec![(IN_ORDER, x)],
        &|_, _| vec![(EXCLUSIVE, x), (SHARED, y)],
        &|first, _| vec![(NOT_WITH, first)],
    ];
    for list in lists {
        let first = rig.insert(a, &[]);
        (first + 1..first + MANY).for_each(|id| _ = rig.insert(a, &list(first, id)));
        rig.run(|_, _| Report::Ended(value("")));
        assert!(rig.ended().iter().map(|ended| ended.id).eq(first..first + MANY));
    }
}

#[test]
fn depth_costs_no_stack_to_run_cancel_or_drop() {
    let (mut rig, [a]) = Rig::new(["a"]);
    let lock = rig.serializer(i64::MAX);
    let deep = (0..MANY).fold(a, |inner, level| match level % 6 {
        0 => rig.definitions.then(&[inner, a]).unwrap(),
        1 => rig.definitions.when_all(&[inner]).unwrap(),
        2 => rig.definitions.when_any(&[inner]).unwrap(),
        3 => rig.definitions.bulk(inner, 1).unwrap(),
        4 => rig.definitions.upon_error(inner, a).unwrap(),
        _ => rig.under(inner, &[(SHARED, lock)]),
    });
    rig.insert(deep, &[]);
    rig.insert(deep, &[]);
    rig.engine.cancel(&rig.definitions, 0);
    rig.run(|_, _| Report::Ended(value("x")));
    assert_eq!(rig.outcomes(), [Outcome::Cancelled, value("x")]);
    rig.insert(deep, &[]);
}

#[test]
fn a_loop_of_tail_calls_keeps_a_few_frames() {
    let (mut rig, [step, decide]) = Rig::new(["step", "decide"]);
    let file = rig.serializer(1);
    let step = rig.under(step, &[(IN_ORDER, file)]);
    let handled = rig.definitions.upon_error(step, decide).unwrap();
    let round = rig.definitions.then(&[step, handled]).unwrap();
    let round = rig.under(round, &[(PRIORITY, 1)]);
    rig.insert(round, &[]);
    let mut calls = 0;
    rig.run(|engine, job| {
        assert!(engine.forest().frames().len() <= 4);
        calls += 1;
        match job.callback {
            0 => Report::Ended(if calls % 3 == 1 { value("") } else { failure(1) }),
            _ if calls < 3 * MANY => spawned(None, &[(round, &[(PRIORITY, 2)])]),
            _ => Report::Ended(value("done")),
        }
    });
    assert_eq!((calls, rig.outcomes()), (3 * MANY, vec![value("done")]));
}

#[test]
fn the_losers_of_a_loop_of_races_are_forgotten() {
    let (mut rig, [winner, loser, decide]) = Rig::new(["winner", "loser", "decide"]);
    let loser = rig.under(loser, &[(PRIORITY, -1)]);
    let race = rig.definitions.when_any(&[loser, winner]).unwrap();
    let round = rig.definitions.then(&[race, decide]).unwrap();
    rig.insert(round, &[]);
    let mut calls = 0;
    rig.run(|engine, job| {
        assert!(engine.forest().offers().count(Pick::Unpinned) < 100);
        calls += 1;
        match job.callback {
            2 if calls < 2000 => spawned(None, &[(round, &[])]),
            _ => Report::Ended(value("")),
        }
    });
    assert_eq!(calls, 2000);
}

#[test]
fn a_deep_recursion_joins_its_results_without_copying_them_at_each_level() {
    let (mut rig, [down, leaf]) = Rig::new(["down", "leaf"]);
    rig.insert(down, &[]);
    let mut depth = 0;
    rig.run(|_, job| {
        depth += i64::from(job.callback == 0);
        match job.callback == 0 && depth <= MANY {
            true => spawned(Some("before, "), &[(down, &[]), (leaf, &[])]),
            false => Report::Ended(value("after.")),
        }
    });
    let expected = "before, ".repeat(MANY as usize) + &"after.".repeat(MANY as usize + 1);
    assert!(rig.outcomes() == [value(&expected)]);
}

#[test]
fn a_recursive_search_keeps_frames_for_one_path_only() {
    let (mut rig, [search]) = Rig::new(["search"]);
    rig.insert(search, &[]);
    let mut calls = 0;
    rig.run(|engine, job| {
        assert!(engine.forest().frames().len() <= 2 + 4 * 8);
        calls += 1;
        let input = Bytes::from(vec![0; job.input.len() + 1]);
        let count = if job.input.len() < 8 { 4 } else { 0 };
        let children = vec![Child { kind: search, input, rules: vec![] }; count];
        Report::Spawned { result: None, children }
    });
    assert_eq!(calls, (4_i32.pow(9) - 1) / 3);
}

#[test]
fn a_bulk_is_unfolded_as_it_runs() {
    let (mut rig, [a]) = Rig::new(["a"]);
    let large = rig.definitions.bulk(a, MANY).unwrap();
    let huge = rig.definitions.bulk(a, 1 << 32).unwrap();
    rig.insert(large, &[]);
    rig.insert(huge, &[]);
    rig.run(|engine, job| {
        assert!(engine.forest().frames().len() < 10_000);
        Report::Ended(match (job.heritage.origin, job.heritage.index) {
            (1, MANY) => failure(1),
            (_, index) => Outcome::Value(index.to_le_bytes().to_vec().into()),
        })
    });
    let expected = (0..MANY).flat_map(i64::to_le_bytes).collect();
    assert!(rig.outcomes() == [Outcome::Value(expected), failure(1)]);
}

#[test]
fn many_bulks_unfold_only_enough_for_the_ranks() {
    let (mut rig, [a]) = Rig::new(["a"]);
    let row = rig.definitions.bulk(a, 10_000).unwrap();
    let table = rig.definitions.bulk(row, 10_000).unwrap();
    (0..100).for_each(|_| _ = rig.insert(table, &[]));
    assert!(rig.engine.forest().frames().len() < 200_000);
    let of_last = std::iter::from_fn(|| rig.engine.next_job(Pick::Unpinned))
        .filter(|job| job.heritage.origin == 99);
    assert!(of_last.count() >= rig.definitions.ranks());
}
