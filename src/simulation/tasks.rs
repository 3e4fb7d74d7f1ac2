//! Plain tasks: each runs once, its result reaches its owner, and each run ends.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::{Lengths, Player, Setup, Shared, number_in};
use crate::compose::{INPUT, Kind, Outcome, RawRule};
use crate::dice::{Dice, for_each_seed};
use crate::rank::Task;
use crate::time::{MICROSECOND, MILLISECOND, SECOND};

/// A task's input starts with its number.
fn insert_numbers(
    player: &mut Player,
    kind: Kind,
    numbers: std::ops::Range<u64>,
    size: usize,
    at_once: bool,
) {
    let input = |number: u64| [&number.to_ne_bytes()[..], &vec![number as u8; size]].concat();
    match at_once {
        true => {
            _ = player
                .insert(
                    kind,
                    &Vec::from_iter(numbers.clone().flat_map(input)),
                    numbers.count() as u64,
                    &[],
                )
                .unwrap()
        }
        false => {
            numbers.for_each(|number| _ = player.insert(kind, &input(number), 1, &[]).unwrap())
        }
    }
}

#[test]
fn each_task_runs_once_unless_it_is_cancelled_and_each_result_arrives() {
    for_each_seed(0..600, |seed| {
        let dice = &mut Dice::new(seed);
        let options = dice.pick(&["", "order=insertion", "manager=all"]);
        let (setup, lengths) = (Setup::random(dice, options), Lengths::random(dice));
        let runs: Shared<BTreeMap<u64, u32>> = Rc::default();
        let log = runs.clone();
        let results = setup.run(move |player| {
            let (dice, process) =
                (&mut Dice::new(seed ^ (player.rank() as u64) << 32), player.process.clone());
            let mut callback = |_, task: &mut Task| {
                *log.borrow_mut().entry(number_in(task.inputs.own)).or_default() += 1;
                process.work(lengths.of(number_in(task.inputs.own)));
                task.set_result(task.inputs.own).map_or(1, |()| 0)
            };
            let (kind, first) = (player.register("echo"), (player.rank() as u64) << 32);
            let (mut next, mut results, mut cancelled) = (first, Vec::new(), Vec::new());
            for _ in 0..2 {
                for _ in 0..if player.d.is_manager() { dice.below(4) } else { 0 } {
                    let (count, size) =
                        dice.pick(&[(1, 0), (7, 8), (150, 0), (12, 5000), (3, 1_500_000)]);
                    insert_numbers(player, kind, next..next + count, size, dice.one_in(2));
                    next += count;
                    match dice.below(4) {
                        0 => player.run(1 + dice.below(5) as u64, &mut callback).unwrap(),
                        1 => cancelled.extend(
                            (0..3)
                                .map(|_| dice.below((next - first) as usize) as i64)
                                .inspect(|&id| player.cancel(id)),
                        ),
                        2 => process.work(lengths.of(next)),
                        _ => results.extend(player.take_results()),
                    }
                }
                process.work(dice.pick(&[0, MILLISECOND, 50 * MILLISECOND]));
                player.finish(&mut callback).unwrap();
            }
            results.extend(player.take_results());
            results.sort_by_key(|result| result.0);
            assert!(results.iter().map(|result| result.0).eq(0..(next - first) as i64));
            let value = |(id, _, outcome): (i64, _, Outcome)| match outcome {
                Outcome::Value(value) => {
                    Some(number_in(&value)).inspect(|&number| assert_eq!(number, first + id as u64))
                }
                other => {
                    assert!(other == Outcome::Cancelled && cancelled.contains(&id));
                    None
                }
            };
            Vec::from_iter(results.into_iter().filter_map(value))
        });
        assert!(runs.borrow().keys().eq(results.iter().flatten()));
        assert!(runs.borrow().values().all(|&times| times == 1));
    });
}

#[test]
fn what_fails_on_a_broken_rank_succeeds_elsewhere() {
    for_each_seed(0..300, |seed| {
        let dice = &mut Dice::new(seed);
        let setup = Setup::random(dice, "retries=1");
        let broken = dice.below(setup.ranks());
        if setup.ranks() > 2 {
            let failures = setup.run(move |player| {
                let (kind, process, mut failures) =
                    (player.register("try"), player.process.clone(), 0);
                if player.d.is_manager() {
                    insert_numbers(player, kind, 0..300, 0, true);
                }
                let finished = player.finish(|_, _| {
                    failures += i32::from(process.rank() == broken);
                    if process.rank() == broken { 1 } else { (process.work(MILLISECOND), 0).1 }
                });
                finished.map(|()| failures).unwrap()
            });
            assert!(failures[broken] <= 40, "it drew {}", failures[broken]);
        }
    });
}

/// Each lasts until all have started, or for a second. That seldom fails: only if two hosts answer
/// one request, and the second gift comes during the first one's callback.
#[test]
fn long_tasks_after_many_short_ones_go_to_a_rank_each() {
    let (mut runs, mut misplaced) = (0, 0);
    for_each_seed(0..400, |seed| {
        let setup = Setup::random(&mut Dice::new(seed), "manager_works=no");
        let (workers, started) = (setup.ranks() as u64 - 1, Shared::<u64>::default());
        if workers <= 8 {
            let ends = setup.run(move |player| {
                let (kind, process) = (player.register("meet"), player.process.clone());
                let mut gave_up = false;
                if player.d.is_manager() {
                    insert_numbers(player, kind, 0..1000 + workers, 0, seed % 2 == 0);
                }
                let finished = player.finish(|_, task| {
                    let is_long = number_in(task.inputs.own) >= 1000;
                    *started.borrow_mut() += u64::from(is_long);
                    let give_up = process.time() + SECOND;
                    while is_long && *started.borrow() < workers && process.time() < give_up {
                        process.work(10 * MILLISECOND);
                    }
                    gave_up |= process.time() >= give_up;
                    0
                });
                finished.map(|()| gave_up).unwrap()
            });
            (runs, misplaced) = (runs + 1, misplaced + u32::from(ends.contains(&true)));
        }
    });
    assert!(misplaced <= runs / 50, "{misplaced} of {runs}");
}

/// They end only if all run at once. Ranks come late, and letters cross.
#[test]
fn as_many_tasks_as_ranks_go_to_a_rank_each() {
    for_each_seed(0..600, |seed| {
        let dice = &mut Dice::new(seed);
        let hosts = dice.pick(&[&[1; 4][..], &[2; 2], &[2; 4], &[3, 1, 2]]);
        let mut setup = Setup::of(hosts, dice.one_in(2), "");
        (setup.job.seed, setup.job.costs.jitter) = (seed, dice.pick(&[1, 30, 300]) * MICROSECOND);
        setup.job.time_limit = SECOND / 2;
        let (ranks, started) = (setup.ranks() as u64, Shared::<u64>::default());
        setup.run(move |player| {
            let (kind, process) = (player.register("meet"), player.process.clone());
            process.work(1 << Dice::new(seed << 8 | player.rank() as u64).below(22));
            if player.d.is_manager() {
                insert_numbers(player, kind, 0..ranks, 0, seed % 2 == 0);
            }
            let finished = player.finish(|_, _| {
                *started.borrow_mut() += 1;
                while *started.borrow() < ranks {
                    process.work(10 * MILLISECOND);
                }
                0
            });
            finished.unwrap();
        });
    });
}

#[test]
fn a_slow_task_holds_nothing_that_does_not_fit_in_its_ring() {
    for manager_has_mate in [false, true] {
        let hosts = [1 + usize::from(manager_has_mate), 2];
        let options = "task_slots=8, task_bytes=64, result_bytes=64, manager_works=no";
        let ends = Setup::of(&hosts, false, options).run(|player| {
            let ([slow, quick], process, mut last) =
                (["slow", "quick"].map(|name| player.register(name)), player.process.clone(), 0);
            if player.d.is_manager() {
                player.insert(slow, &[], 1, &[]).unwrap();
                insert_numbers(player, quick, 0..2000, 0, true);
            }
            let finished = player.finish(|callback, _| {
                match callback {
                    0 => process.work(10 * SECOND),
                    _ => last = process.time(),
                }
                0
            });
            finished.map(|()| last).unwrap()
        });
        assert!(ends.iter().all(|&end| end < SECOND), "{hosts:?}: {ends:?}");
    }
}

#[test]
fn a_few_long_tasks_take_no_longer_than_they_must() {
    for (hosts, has_window) in
        [(&[1; 8][..], false), (&[1; 8], true), (&[2; 4], false), (&[8], false)]
    {
        let ways = [(1, true), (2, true), (1, false), (2, false)];
        for ((each, at_once), (options, owner)) in
            ways.into_iter().flat_map(|way| [(way, ("", 0)), (way, ("manager=all", 7))])
        {
            let times = Setup::of(hosts, has_window, options).run(move |player| {
                let (kind, process) = (player.register("long"), player.process.clone());
                for _ in 0..3 {
                    if player.rank() == owner {
                        insert_numbers(player, kind, 0..8 * each, 0, at_once);
                    }
                    player.finish(|_, _| (process.work(SECOND), 0).1).unwrap();
                }
                process.time()
            });
            assert!(
                times[0] < 3 * each * SECOND + SECOND / 2,
                "{hosts:?} {has_window} {each} {at_once} {options}: {times:?}"
            );
        }
    }
}

#[test]
fn the_others_go_on_while_any_one_rank_is_in_a_long_callback() {
    for (hosts, least) in [(&[1; 8][..], 0.8), (&[2; 4], 0.95), (&[8], 0.95)] {
        for (slow, size, at_once) in
            [(0, 8, true), (0, 1000, false), (0, 100_000, false), (4, 8, true), (5, 100_000, false)]
        {
            let ends = Setup::of(hosts, false, "").run(move |player| {
                let (kind, process, mut ends) =
                    (player.register("nap"), player.process.clone(), Vec::new());
                if player.d.is_manager() {
                    insert_numbers(player, kind, 0..800, size, at_once);
                }
                let finished = player.finish(|_, task| {
                    process.work(if ends.is_empty() && process.rank() == slow {
                        2 * SECOND
                    } else {
                        10 * MILLISECOND
                    });
                    ends.push(process.time());
                    task.set_result(task.inputs.own).map_or(1, |()| 0)
                });
                finished.map(|()| ends).unwrap()
            });
            let until = ends[slow].first().map_or(u64::MAX, |&end| end);
            let in_time = ends.iter().flatten().filter(|&&end| end < until).count();
            assert!(in_time as f64 >= least * 800.0, "{hosts:?} {slow} {size}: {in_time}");
        }
    }
}

#[test]
fn a_value_that_many_tasks_read_crosses_to_each_host_once() {
    const TABLE: usize = 4 << 20;
    for hosts in [&[1; 4][..], &[4; 3]] {
        let sent = Setup::of(hosts, false, "").run(|player| {
            let ([make, read], process) =
                (["make", "read"].map(|name| player.register(name)), player.process.clone());
            if player.d.is_manager() {
                let rules =
                    [RawRule { type_: INPUT, value: player.insert(make, &[], 1, &[]).unwrap() }];
                (0..60).for_each(|_| _ = player.insert(read, &[], 1, &rules).unwrap());
            }
            let finished = player.finish(|callback, task| match callback {
                0 => task.set_result(&vec![7; TABLE]).map_or(1, |()| 0),
                _ => {
                    (process.work(5 * MILLISECOND), i32::from(task.inputs.others[0].len() != TABLE))
                        .1
                }
            });
            finished.map(|()| process.bytes_between_hosts()).unwrap()
        });
        assert!(
            sent[0] < (hosts.len() * TABLE + TABLE / 2) as u64,
            "{hosts:?}: {}",
            sent[0] / TABLE as u64
        );
    }
}

/// A rank that asks ahead for its host must not sit out the last round, when no gift is to come.
#[test]
fn equal_long_tasks_that_divide_evenly_take_no_extra_round() {
    for each in 4..20 {
        let times = Setup::of(&[4, 4], false, "").run(move |player| {
            let (kind, process) = (player.register("long"), player.process.clone());
            if player.rank() == 0 {
                insert_numbers(player, kind, 0..8 * each, 0, true);
            }
            player.finish(|_, _| (process.work(SECOND), 0).1).unwrap();
            process.time()
        });
        assert!(times[0] < each * SECOND + SECOND / 2, "{each}: {times:?}");
    }
}

#[test]
fn a_manager_does_not_fall_behind_with_results() {
    for has_window in [false, true] {
        let times = Setup::of(&[8; 64], has_window, "").run(|player| {
            let (kind, process, mut last) = (player.register("copy"), player.process.clone(), 0);
            if player.d.is_manager() {
                insert_numbers(player, kind, 0..512 * 100, 0, true);
            }
            let finished = player.finish(|_, task| {
                process.work(MILLISECOND);
                last = process.time();
                task.set_result(&[0; 240]).map_or(1, |()| 0)
            });
            finished.map(|()| (last, process.time())).unwrap()
        });
        let last = times.iter().map(|&(last, _)| last).max().expect("there are ranks");
        assert!(times[0].1 < last + 3 * MILLISECOND, "{} after {last}", times[0].1);
    }
}
