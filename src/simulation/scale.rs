//! The benchmark at scale. `DOLE_SCALE="WORK LINK RANKS RANKS_PER_HOST"` chooses one point, which
//! it prints; without that, every workload runs on a small job.

use std::rc::Rc;

use super::{Player, Setup, number_in, uniform};
use crate::loops::{self, Buffers, OwnItems, Shape};
use crate::time::{MICROSECOND, MILLISECOND};
use crate::transport::simulated::{Costs, Process};

/// `bench/costs.c` measures a step, a probe and waking. Letters cost what they do on InfiniBand.
pub const COSTS: Costs = Costs {
    step: 130,
    spin: 3 * MICROSECOND,
    waking: 85 * MICROSECOND,
    letter: MICROSECOND,
    probe: 65,
    latency: 2 * MICROSECOND,
    transfer: 100,
    booking: 5 * MICROSECOND,
    jitter: 0,
    needs_sender: false,
    slack: 2 * MICROSECOND,
};

/// Admitting, scheduling and joining a spawned task, which `bench/costs.c` measures too.
const SPAWNED: u64 = 1100;
const ITEMS_PER_RANK: u64 = 200;
const CELL: usize = 400;
const WORKLOADS: [&str; 7] =
    ["loop-100us", "owned-100us", "all-100us", "tree-100us", "tasks-1ms", "loop-1ms", "owned-1ms"];

/// Items take from half to one and a half times their mean, and keep the sum of that.
struct Labour {
    process: Rc<Process>,
    mean: u64,
    busy: u64,
    items: u64,
}

impl Labour {
    fn on(&mut self, item: u64) -> u64 {
        let time = ((0.5 + uniform(item)) * self.mean as f64) as u64;
        self.process.work(time);
        (self.busy, self.items) = (self.busy + time, self.items + 1);
        !item
    }
}

/// Ranks own from half to one and a half times the mean number of items.
fn own_items(rank: u64, ranks: u64) -> std::ops::Range<u64> {
    let start = |rank: u64| match rank % 2 {
        1 if rank < ranks => {
            rank * ITEMS_PER_RANK - ITEMS_PER_RANK / 2
                + (uniform(!rank) * ITEMS_PER_RANK as f64) as u64
        }
        _ => rank * ITEMS_PER_RANK,
    };
    start(rank)..start(rank + 1)
}

fn run_workload(player: &mut Player, work: &str, labour: &mut Labour) {
    let (rank, ranks) = (player.rank() as u64, player.d.context.team.place().ranks as u64);
    let (count, own) = (ITEMS_PER_RANK * ranks, own_items(rank, ranks));
    let shape = Shape { name: "scale", begin: 0, end: count as i64, grain: 0, size: 0, body: 0 };
    let (loops, context, kind) =
        (&mut player.d.loops, &mut player.d.context, player.d.definitions.registered(0));
    match work {
        "loop" => loops::for_each(loops.gear(), context, shape, Ok(()), None, |item, _| {
            (labour.on(item as u64), 0).1
        })
        .unwrap(),
        "owned" => {
            // The cells of the largest jobs would not fit, so their size is cut there.
            let size = if ranks > 1 << 14 { 8 } else { CELL };
            let mut cells = Vec::from_iter(
                own.clone().flat_map(|item| item.to_ne_bytes().into_iter().cycle().take(size)),
            );
            let items = OwnItems {
                count: own.end - own.start,
                input_size: size,
                result_size: size,
                buffers: Buffers::InPlace(&mut cells),
            };
            let react = |_, buffers: Buffers| {
                let Buffers::InPlace(cell) = buffers else { unreachable!() };
                let answer = labour.on(number_in(cell));
                (cell[..8].copy_from_slice(&answer.to_ne_bytes()), 0).1
            };
            loops::balance(
                loops.gear(),
                context,
                Shape { end: 0, size, ..shape },
                Ok(items),
                false,
                react,
            )
            .unwrap();
            assert!(cells.chunks(size).map(number_in).eq(own.map(|item| !item)));
        }
        "all" | "tasks" => {
            let numbers = Vec::from_iter(if work == "all" {
                own
            } else {
                0..if rank == 0 { count } else { 0 }
            });
            if player.d.is_manager() {
                player
                    .insert(kind, bytemuck::cast_slice(&numbers), numbers.len() as u64, &[])
                    .unwrap();
            }
            player
                .finish(|_, task| {
                    task.set_result(&labour.on(number_in(task.inputs.own)).to_ne_bytes())
                        .map_or(1, |()| 0)
                })
                .unwrap();
            assert_eq!(player.d.tasks.outstanding(), numbers.len() as u64);
        }
        "tree" => {
            if rank == 0 {
                player.insert(kind, bytemuck::bytes_of(&[0, count - 1]), 1, &[]).unwrap();
            }
            // A node cuts its descendants at random among at most four children.
            let finished = player.finish(|_, task| {
                let [item, mut left]: [u64; 2] = bytemuck::pod_read_unaligned(task.inputs.own);
                let (answer, mut next) = (labour.on(item), item + 1);
                labour.process.work(SPAWNED);
                for turn in 0..4 {
                    let size = if turn == 3 {
                        left
                    } else {
                        (uniform(!(4 * next + turn)) * left as f64).ceil() as u64
                    };
                    if size > 0 {
                        task.spawn(kind, bytemuck::bytes_of(&[next, size - 1]), &[]).unwrap();
                        (next, left) = (next + size, left - size);
                    }
                }
                task.set_result(&answer.to_ne_bytes()).map_or(1, |()| 0)
            });
            finished.unwrap();
        }
        _ => panic!("the work is one of {WORKLOADS:?}"),
    }
}

fn efficiency(workload: &str, link: &str, ranks: usize, seats: usize) -> f64 {
    let (work, length) = workload.split_once('-').expect("a workload has a length");
    let mean = match length {
        "100us" => 100 * MICROSECOND,
        "1ms" => MILLISECOND,
        _ => panic!("the length is 100us or 1ms"),
    };
    assert!(["letters", "rma"].contains(&link), "the link is letters or rma");
    let hosts = Vec::from_iter((0..ranks).step_by(seats).map(|first| seats.min(ranks - first)));
    let work = work.to_owned();
    let parts = Setup::of(&hosts, link == "rma", if work == "all" { "manager=all" } else { "" })
        .run(move |player| {
            player.register("item");
            let mut labour = Labour { process: player.process.clone(), mean, busy: 0, items: 0 };
            // All start together, as after a barrier.
            let began = 50 * MILLISECOND;
            player
                .process
                .work(began.checked_sub(player.process.time()).expect("creation is quick"));
            run_workload(player, &work, &mut labour);
            (labour.busy, labour.items, player.process.time() - began)
        });
    assert_eq!(parts.iter().map(|part| part.1).sum::<u64>(), ITEMS_PER_RANK * ranks as u64);
    let longest = parts.iter().map(|part| part.2).max().expect("there are ranks");
    parts.iter().map(|part| part.0).sum::<u64>() as f64 / (ranks as u64 * longest) as f64
}

#[test]
fn at_scale() {
    let Ok(point) = std::env::var("DOLE_SCALE") else {
        for (workload, link) in WORKLOADS.into_iter().zip(["letters", "rma"].into_iter().cycle()) {
            let found = efficiency(workload, link, 160, 8);
            assert!(found > 0.7, "{workload} over {link}: {found}");
        }
        return;
    };
    let [workload, link, ranks, seats] = point.split(' ').collect::<Vec<_>>()[..] else {
        panic!("DOLE_SCALE is WORK LINK RANKS RANKS_PER_HOST");
    };
    let found = efficiency(workload, link, ranks.parse().unwrap(), seats.parse().unwrap());
    println!("{workload}\t{link}\t{ranks}\t{found:.4}");
}
