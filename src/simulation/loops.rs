//! Loops of every form: each item runs once, each result arrives, and each loop ends.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::{Lengths, Player, Setup, Shared, number_in, uniform};
use crate::dice::{Dice, for_each_seed};
use crate::error::{Result, Status};
use crate::loops::{self, Buffers, Outputs, OwnItems, Shape};
use crate::time::{MILLISECOND, SECOND};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LoopStyle {
    Each,
    Ranges,
    Reduce,
    InPlace,
    Owned,
    OwnedRanges,
}

const FORMS: [LoopStyle; 6] = [
    LoopStyle::Each,
    LoopStyle::Ranges,
    LoopStyle::Reduce,
    LoopStyle::InPlace,
    LoopStyle::Owned,
    LoopStyle::OwnedRanges,
];

/// Collective: a loop of `count` items. Checks the results if
/// it succeeds.
pub fn run_loop(
    player: &mut Player,
    form: LoopStyle,
    count: u64,
    size: usize,
    mut body: impl FnMut(u64) -> i32,
) -> Result<()> {
    let (rank, ranks) = (player.rank() as u64, player.d.context.team.place().ranks as u64);
    let (loops, context) = (&mut player.d.loops, &mut player.d.context);
    let shape =
        Shape { name: "loop", begin: 0, end: count as i64, grain: 0, size, body: form as usize };
    let result_of = |item: u64, into: &mut [u8]| {
        into[..size].iter_mut().zip(item..).for_each(|(byte, n)| *byte = n as u8)
    };
    let check = |results: &[u8], first: u64| {
        let mut expected = vec![0; size];
        for (result, item) in results.chunks(size.max(1)).zip(first..) {
            result_of(item, &mut expected);
            assert!(result == expected, "item {item} has another's result");
        }
    };
    let mut run = |items: std::ops::Range<i64>, results: &mut [u8]| {
        let mut codes = items.zip(0..).map(|(item, n)| {
            (result_of(item as u64, &mut results[n * size..]), body(item as u64)).1
        });
        codes.find(|&code| code != 0).unwrap_or(0)
    };
    match form {
        LoopStyle::Each | LoopStyle::Ranges => {
            let mut results = vec![0; if rank % 3 == 1 { 0 } else { count as usize * size }];
            let array = (rank % 3 != 1).then_some(&mut results[..]);
            match form {
                LoopStyle::Each => {
                    loops::for_each(loops.gear(), context, shape, Ok(()), array, |item, result| {
                        run(item..item + 1, result)
                    })?
                }
                _ => loops::for_ranges(
                    loops.gear(),
                    context,
                    shape,
                    Ok(()),
                    array,
                    |begin, end, results| run(begin..end, results),
                )?,
            }
            check(&results, 0);
        }
        LoopStyle::Reduce => {
            // The first and the last item, which must join in order.
            let (mut total, mut scratch) = ([0; 16], vec![0; size]);
            let block = |begin: i64, end: i64, value: &mut [u8]| {
                value.copy_from_slice(bytemuck::bytes_of(&[begin, end]));
                run(begin..end, &mut scratch)
            };
            let combine = |into: &mut [u8], from: &[u8]| {
                if into[8..] == from[..8] {
                    into[8..].copy_from_slice(&from[8..])
                } else {
                    into.fill(0xff)
                }
            };
            loops::reduce(
                loops.gear(),
                context,
                Shape { grain: 1, size: 16, ..shape },
                Ok(()),
                &mut total,
                block,
                combine,
            )?;
            assert_eq!(total, bytemuck::cast::<_, [u8; 16]>([0, count]));
        }
        LoopStyle::InPlace => {
            loops.begin(context, Shape { size: 0, ..shape }, Ok(Outputs::default()), false)?;
            let mut code = 0;
            while code == 0
                && let Some(chunk) = loops.next_chunk(context, 0)?
            {
                code = run(chunk.clone(), &mut vec![0; chunk.count() * size]);
            }
            loops.end(context, "end", code, Ok(()), None)?;
        }
        LoopStyle::Owned | LoopStyle::OwnedRanges => {
            // The later ranks own more, and the first few none.
            let start = |rank: u64| count * rank.pow(3) / ranks.pow(3);
            let items = Vec::from_iter(start(rank)..start(rank + 1));
            let mut results = vec![0; items.len() * size];
            let buffers = Buffers::Apart(bytemuck::cast_slice(&items), &mut results);
            let own =
                OwnItems { count: items.len() as u64, input_size: 8, result_size: size, buffers };
            loops::balance(
                loops.gear(),
                context,
                Shape { end: 0, ..shape },
                Ok(own),
                form == LoopStyle::OwnedRanges,
                |count, buffers| {
                    let Buffers::Apart(inputs, results) = buffers else { unreachable!() };
                    run(number_in(inputs) as i64..(number_in(inputs) + count) as i64, results)
                },
            )?;
            check(&results, start(rank));
        }
    }
    Ok(())
}

#[test]
fn each_item_runs_once_and_each_result_arrives() {
    for_each_seed(0..1200, |seed| {
        let dice = &mut Dice::new(seed);
        let options = dice.pick(&[
            "",
            "",
            "",
            "chunk=7",
            "schedule=static",
            "schedule=static, chunk=3",
            "schedule=dynamic",
            "schedule=guided",
        ]);
        let (setup, lengths) = (Setup::random(dice, options), Lengths::random(dice));
        let loops = [(); 2].map(|()| {
            (dice.pick(&FORMS), dice.pick(&[0, 1, 5, 60, 700]), dice.pick(&[0, 3, 8, 2000, 40_000]))
        });
        let runs: Shared<BTreeMap<(usize, u64), u32>> = Rc::default();
        let log = runs.clone();
        // The first loop comes again, and starts from what it measured.
        let loops = [loops[0], loops[1], loops[0]].map(|(form, count, size)| {
            (form, count, if count > 60 { size.min(2000) } else { size })
        });
        setup.run(move |player| {
            for (n, (form, count, size)) in loops.into_iter().enumerate() {
                let process = player.process.clone();
                let body = |item| {
                    *log.borrow_mut().entry((n, item)).or_default() += 1;
                    process.work(lengths.of(item));
                    0
                };
                run_loop(player, form, count, size, body).unwrap();
            }
        });
        assert_eq!(
            runs.borrow().len() as u64,
            loops.iter().map(|(_, count, _)| count).sum::<u64>()
        );
        assert!(runs.borrow().values().all(|&times| times == 1));
    });
}

#[test]
fn a_failure_or_the_deadline_ends_the_loop_alike_on_every_rank() {
    let mut seen = BTreeMap::<_, u32>::new();
    for_each_seed(0..800, |seed| {
        let dice = &mut Dice::new(seed);
        let (on_error, retries) = (dice.pick(&["stop", "continue"]), dice.below(3));
        let mut setup = Setup::random(dice, &format!("on_error={on_error}, retries={retries}"));
        setup.options.deadline = dice.one_in(3).then(|| 1 << (18 + dice.below(10)));
        let (form, lengths, failing, has_deadline) = (
            dice.pick(&FORMS),
            Lengths::random(dice),
            dice.below(400) as u64,
            setup.options.deadline.is_some(),
        );
        let outcomes = setup.run(move |player| {
            let process = player.process.clone();
            let outcome = run_loop(player, form, 300, 8, |item| {
                (process.work(lengths.of(item)), i32::from(item == failing)).1
            });
            player.d.set_options(Ok("deadline=no")).unwrap();
            run_loop(player, form, 50, 8, |_| 0).unwrap();
            outcome
        });
        assert!(outcomes.iter().all(|outcome| *outcome == outcomes[0]));
        let status = outcomes[0].clone().err().map(|error| error.status);
        assert!(
            status == (failing < 300).then_some(Status::Task)
                || (has_deadline && status == Some(Status::Deadline)),
            "{outcomes:?}"
        );
        *seen.entry(status.map(|status| status as i32)).or_default() += 1;
    });
    assert_eq!(seen.len(), 3, "{seen:?}");
}

#[test]
fn what_fails_on_a_broken_rank_succeeds_elsewhere() {
    for_each_seed(0..300, |seed| {
        let dice = &mut Dice::new(seed);
        let setup = Setup::random(dice, "retries=1, manager_works=yes");
        let (broken, form) = (
            dice.below(setup.ranks()),
            dice.pick(&[LoopStyle::Each, LoopStyle::Reduce, LoopStyle::Owned]),
        );
        if setup.ranks() > 1 {
            let failures = setup.run(move |player| {
                let (process, mut failures) = (player.process.clone(), 0);
                run_loop(player, form, 400, 8, |_| {
                    failures += i32::from(process.rank() == broken);
                    if process.rank() == broken { 1 } else { (process.work(MILLISECOND), 0).1 }
                })
                .unwrap();
                failures
            });
            assert!(failures[broken] <= 40, "it drew {}", failures[broken]);
        }
    });
}

/// Ranks stop by turns, each with whatever it then holds.
#[test]
fn a_loop_ends_if_items_fail_at_first_on_any_rank() {
    for_each_seed(0..400, |seed| {
        let dice = &mut Dice::new(seed);
        let schedule = dice.pick(&["auto", "dynamic", "guided"]);
        let setup = Setup::random(dice, &format!("retries=1, schedule={schedule}"));
        let (form, lengths) =
            (dice.pick(&[LoopStyle::Each, LoopStyle::Owned]), Lengths::random(dice));
        let tried = Shared::<BTreeSet<u64>>::default();
        setup.run(move |player| {
            let process = player.process.clone();
            let fail_at_first = |item| {
                process.work(lengths.of(item));
                i32::from(tried.borrow_mut().insert(item) && uniform(seed << 32 | item) < 0.8)
            };
            run_loop(player, form, 100, 8, fail_at_first).unwrap();
        });
    });
}

/// The share of the ranks' time that went into items, in each of `calls` loops of `cost`.
fn efficiencies(
    setup: Setup,
    form: LoopStyle,
    count: u64,
    cost: fn(u64) -> u64,
    calls: usize,
) -> Vec<f64> {
    let ideal = (0..count).map(cost).sum::<u64>() as f64 / setup.ranks() as f64;
    let times = setup.run(move |player| {
        let process = player.process.clone();
        Vec::from_iter((0..calls).map(|_| {
            let began = process.time();
            run_loop(player, form, count, 0, |item| (process.work(cost(item)), 0).1).unwrap();
            process.time() - began
        }))
    });
    times[0].iter().map(|&time| ideal / time as f64).collect()
}

#[test]
fn a_band_of_costly_items_is_shared_between_hosts() {
    let cost = |item| if (9000..9400).contains(&item) { 5 * MILLISECOND } else { 10 };
    for (hosts, has_window) in
        [(&[1; 8][..], false), (&[1; 8], true), (&[2; 4], false), (&[8], false)]
    {
        for form in [
            LoopStyle::Each,
            LoopStyle::Ranges,
            LoopStyle::Reduce,
            LoopStyle::InPlace,
            LoopStyle::Owned,
        ] {
            let found = efficiencies(Setup::of(hosts, has_window, ""), form, 24_000, cost, 3);
            assert!(
                found[0] > 0.4 && found[1] > 0.8 && found[2] > 0.8,
                "{hosts:?} {form:?}: {found:?}"
            );
        }
    }
}

#[test]
fn the_others_go_on_while_any_one_rank_is_in_a_long_callback() {
    for (hosts, least) in [(&[1; 8][..], 0.8), (&[2; 4], 0.95), (&[8], 0.95)] {
        for (slow, form) in [
            (0, LoopStyle::Each),
            (5, LoopStyle::Each),
            (0, LoopStyle::Reduce),
            (2, LoopStyle::InPlace),
        ] {
            let ended = Setup::of(hosts, false, "").run(move |player| {
                let (process, mut in_time, mut is_first) = (player.process.clone(), 0, true);
                run_loop(player, form, 800, 30_000, |_| {
                    process.work(if std::mem::take(&mut is_first) && process.rank() == slow {
                        2 * SECOND
                    } else {
                        10 * MILLISECOND
                    });
                    in_time += u32::from(process.time() < 2 * SECOND);
                    0
                })
                .unwrap();
                in_time
            });
            assert!(
                f64::from(ended.iter().sum::<u32>()) >= least * 800.0,
                "{hosts:?} {slow} {form:?}: {ended:?}"
            );
        }
    }
}

/// Each rank's idle time, in lengths of a costly item, over calls of `dole_balance` in which the
/// `costly` ones move on by a tenth. Items have so many bytes.
fn idleness_at_a_front(hosts: &[usize], costly: u64, size: usize) -> Vec<f64> {
    const OWNED: u64 = 2000;
    let ranks = hosts.iter().sum::<usize>() as u64;
    let times = Setup::of(hosts, false, "").run(move |player| {
        let (process, first) = (player.process.clone(), player.rank() as u64 * OWNED);
        let shape = Shape { name: "front", begin: 0, end: 0, grain: 0, size, body: 0 };
        let cell = |item: u64| item.to_ne_bytes().into_iter().cycle().take(size);
        let mut cells = Vec::from_iter((first..first + OWNED).flat_map(cell));
        Vec::from_iter((0..6).map(|call| {
            let (began, start) =
                (process.time(), OWNED - costly.min(OWNED) / 2 + call * costly / 10);
            let buffers = Buffers::InPlace(&mut cells);
            let own = OwnItems { count: OWNED, input_size: size, result_size: size, buffers };
            let react = |_, buffers: Buffers| {
                let Buffers::InPlace(cell) = buffers else { unreachable!() };
                let is_costly = (start..start + costly).contains(&number_in(cell));
                (
                    process.work(if is_costly {
                        MILLISECOND + number_in(cell) % 64 * 1000
                    } else {
                        10
                    }),
                    0,
                )
                    .1
            };
            let (gear, context) = (player.d.loops.gear(), &mut player.d.context);
            loops::balance(gear, context, shape, Ok(own), false, react).unwrap();
            process.time() - began
        }))
    });
    let length = (MILLISECOND + 31_500) as f64;
    times[0].iter().map(|&time| time as f64 / length - costly as f64 / ranks as f64).collect()
}

/// Counts of items hide that the costly ones were shared, and every giver is mostly in a callback.
#[test]
fn a_front_among_free_items_idles_ranks_for_few_callbacks() {
    for (hosts, costly, size, most) in
        [(&[1; 8][..], 400, 8, 2.6), (&[2; 4], 400, 8, 2.6), (&[16; 4], 3200, 1000, 4.6)]
    {
        let idle = idleness_at_a_front(hosts, costly, size);
        let later = idle[1..].iter().sum::<f64>() / 5.0;
        assert!(later < most, "{hosts:?}: {idle:?}");
    }
}

/// Wherever the band lies in a rank's share, no range takes more of it than of free items.
#[test]
fn ranges_do_not_grow_into_costly_items() {
    for start in (0..3000).step_by(230) {
        let longest = Setup::of(&[1], false, "").run(move |player| {
            let (process, mut longest) = (player.process.clone(), 0);
            let shape = Shape { name: "band", begin: 0, end: 6000, grain: 0, size: 0, body: 0 };
            let (gear, context) = (player.d.loops.gear(), &mut player.d.context);
            let ran = loops::for_ranges(gear, context, shape, Ok(()), None, |begin, end, _| {
                let costly =
                    (begin..end).filter(|item| (start..start + 400).contains(item)).count();
                longest = longest.max(costly);
                (process.work(costly as u64 * MILLISECOND), 0).1
            });
            ran.map(|()| longest).unwrap()
        });
        assert!(longest[0] <= 32, "{longest:?} from {start}");
    }
}
