//! Whole programs on the simulated link. They call a [`Distributor`] as the C interface does, so
//! they run the same steps and the same driver as real ranks.

mod computations;
mod leaving;
mod loops;
mod scale;
mod tasks;

use std::cell::RefCell;
use std::rc::Rc;

use bytes::Bytes;

use crate::compose::{Id, Kind, Outcome, RawRule};
use crate::dice::Dice;
use crate::distributor::Distributor;
use crate::error::Result;
use crate::options::{Environment, Options};
use crate::owner::Scene;
use crate::rank::{Target, Task};
use crate::time::{MICROSECOND, SECOND};
use crate::transport::simulated::{self, Cluster, Costs, Process};

/// What ranks write to, for the test to judge afterwards.
type Shared<T> = Rc<RefCell<T>>;

/// One rank's side of a program.
struct Player {
    d: Distributor,
    process: Rc<Process>,
}

struct Setup {
    job: Cluster,
    options: Options,
}

impl Setup {
    /// Hosts of these sizes, on a quick and even network.
    fn of(hosts: &[usize], has_window: bool, options: &str) -> Setup {
        let mut leader_of = Vec::new();
        hosts.iter().for_each(|&seats| leader_of.extend(vec![leader_of.len() as u64; seats]));
        let options =
            Options::default().with(options, &Environment::default(), leader_of.len()).unwrap();
        let manager = options.manager;
        let led = leader_of[manager];
        leader_of
            .iter_mut()
            .filter(|leader| **leader == led)
            .for_each(|leader| *leader = manager as u64);
        let job = Cluster {
            leader_of,
            manager,
            has_window,
            costs: scale::COSTS,
            seed: 0,
            time_limit: 100 * SECOND,
        };
        Setup { job, options }
    }

    /// Any layout, link, network and size of rings.
    fn random(dice: &mut Dice, options: &str) -> Setup {
        let count = dice.pick(&[1, 1, 2, 2, 3, 3, 4, 5, 19]);
        let most = if count > 5 { 2 } else { dice.pick(&[1, 2, 4]) };
        let hosts = Vec::from_iter((0..count).map(|_| 1 + dice.below(most)));
        let manager = dice.below(hosts.iter().sum());
        let works = dice.pick(&["auto", "auto", "auto", "yes", "no"]);
        let rings = dice.pick(&[
            "",
            "",
            "task_slots=4, task_bytes=64, result_bytes=64",
            "task_slots=1, task_bytes=1, result_bytes=1",
        ]);
        let mut setup = Setup::of(
            &hosts,
            dice.one_in(2),
            &format!("manager={manager}, manager_works={works}, {options}, {rings}")
                .replace(", ,", ","),
        );
        setup.job.seed = dice.below(usize::MAX) as u64;
        setup.job.costs = Costs {
            spin: 10 * MICROSECOND,
            jitter: dice.pick(&[1, 20, 1000]) * MICROSECOND,
            needs_sender: dice.one_in(2),
            slack: 0,
            ..scale::COSTS
        };
        setup
    }

    fn ranks(&self) -> usize {
        self.job.leader_of.len()
    }

    /// Creates a distributor on every rank. The program returns it, unless it has left.
    fn play<T: 'static>(self, program: impl Fn(Player) -> (Option<Player>, T) + 'static) -> Vec<T> {
        let (Setup { job, options }, room) =
            (self, |options: &Options, seats| Distributor::room(options, seats));
        let sizes = options.clone();
        simulated::launch(
            job,
            |seats| room(&sizes, seats),
            move |connection, process| {
                let d = Distributor::open(
                    connection,
                    options.clone(),
                    Environment::default(),
                    Default::default(),
                )
                .unwrap();
                let (player, returned) = program(Player { d, process });
                if let Some(Player { mut d, .. }) = player {
                    d.agree_to_destroy().and_then(|()| d.destroy()).unwrap();
                }
                returned
            },
        )
    }

    /// The same for a program that every rank stays in.
    fn run<T: 'static>(self, program: impl Fn(&mut Player) -> T + 'static) -> Vec<T> {
        self.play(move |mut player| {
            let returned = program(&mut player);
            (Some(player), returned)
        })
    }
}

impl Player {
    fn rank(&self) -> usize {
        self.process.rank()
    }

    fn register(&mut self, name: &str) -> Kind {
        self.d.register(Ok(name.into())).unwrap()
    }

    fn insert(&mut self, kind: Kind, inputs: &[u8], count: u64, rules: &[RawRule]) -> Result<Id> {
        self.d.require_manager("insert")?;
        let Distributor { tasks, context, definitions, .. } = &mut self.d;
        tasks.insert(Scene { context, definitions }, kind, inputs, count, rules)
    }

    fn cancel(&mut self, id: Id) {
        let Distributor { tasks, context, definitions, .. } = &mut self.d;
        tasks.cancel(Scene { context, definitions }, id).unwrap();
    }

    fn run(&mut self, results: u64, callbacks: impl FnMut(u32, &mut Task) -> i32) -> Result<()> {
        let Distributor { tasks, context, definitions, .. } = &mut self.d;
        tasks.run(context, definitions, Target { results, within: None }, callbacks)
    }

    fn finish(&mut self, callbacks: impl FnMut(u32, &mut Task) -> i32) -> Result<()> {
        self.d.enter("dole_finish")?;
        let Distributor { tasks, context, definitions, .. } = &mut self.d;
        tasks.finish(context, definitions, callbacks)
    }

    /// By id: the rank and the outcome of each result that can be taken.
    fn take_results(&mut self) -> Vec<(Id, i32, Outcome)> {
        let Distributor { tasks, context, .. } = &mut self.d;
        let mut results = Vec::new();
        while let Some(result) = tasks.next_result(context) {
            let outcome = result
                .value
                .map_or_else(Outcome::clone, |value| Outcome::Value(Bytes::copy_from_slice(value)));
            results.push((result.id, result.rank, outcome));
        }
        results.sort_by_key(|result| result.0);
        results
    }
}

/// A number in 0..1 that depends on `n` alone.
fn uniform(n: u64) -> f64 {
    (xxhash_rust::xxh3::xxh3_64(&n.to_le_bytes()) >> 11) as f64 / (1u64 << 53) as f64
}

fn number_in(bytes: &[u8]) -> u64 {
    u64::from_ne_bytes(*bytes.first_chunk().expect("it starts with a number"))
}

/// How long items take: none, some or a few of them long, which makes their ranks silent.
#[derive(Clone, Copy)]
struct Lengths {
    usual: u64,
    long_share: f64,
    seed: u64,
}

impl Lengths {
    fn random(dice: &mut Dice) -> Lengths {
        Lengths {
            usual: dice.pick(&[0, 300, 30_000, 500_000]),
            long_share: dice.pick(&[0.0, 0.01, 0.1]),
            seed: dice.rolls << 32,
        }
    }

    fn of(&self, item: u64) -> u64 {
        if uniform(self.seed ^ item) < self.long_share { 20_000_000 } else { self.usual }
    }
}
