//! A cluster in one thread. The test is the manager's program; while it waits, and while any
//! callback or window operation takes time, the other ranks take their steps in random order.

use std::cell::{Cell, RefCell};

use bytes::Bytes;

use crate::compose::{Definitions, Id, Kind, Outcome, RawRule};
use crate::deadline::Deadline;
use crate::dice::Dice;
use crate::error::Result;
use crate::options::{ManagerWorks, Options};
use crate::tasks::call::Bench;
use crate::tasks::letters::{Group, Scene};
use crate::tasks::manager::{Manager, Presence};
use crate::tasks::pool::{Pool, Word};
use crate::tasks::task::{Runner, Task};
use crate::tasks::worker::Worker;
use crate::transport::simulated::{Network, SimulatedLink};
use crate::transport::{Place, Region, Roster};

/// Past this many steps, a run is taken never to end.
const STEP_LIMIT: u64 = 2_000_000;

/// Where and when a callback runs.
pub struct Visit<'a> {
    pub callback: u32,
    pub rank: usize,
    pub session: u64,
    pub group: &'a [usize],
    /// Takes so many nanoseconds.
    pub work: &'a dyn Fn(u64),
}

pub type Callback<'a> = &'a dyn Fn(Visit, &mut Task) -> i32;

/// A random arrangement of ranks, link and rings.
#[derive(Debug)]
pub struct Layout {
    leader_of: Vec<u64>,
    has_window: bool,
    pub options: Options,
}

impl Layout {
    pub fn new(dice: &mut Dice, options: &str) -> Self {
        let (ranks, seats) = (1 + dice.below(7), dice.pick(&[1, 1, 2, 2, 3, 7]));
        let manager = dice.below(ranks);
        let leader =
            |rank| if rank / seats == manager / seats { manager } else { rank / seats * seats };
        let options = format!(
            "manager={manager}, manager_works={}, order={}, task_slots={}, task_bytes={}, \
             result_bytes={}, {options}",
            dice.pick(&["yes", "no"]),
            dice.pick(&["completion", "insertion"]),
            dice.pick(&[1, 2, 8, 32]),
            dice.pick(&[16, 64, 512]),
            dice.pick(&[16, 64, 512]),
        );
        Self {
            leader_of: (0..ranks).map(|rank| leader(rank) as u64).collect(),
            has_window: ranks > seats && dice.one_in(2),
            options: Options::default().with(&options, &Default::default(), ranks).unwrap(),
        }
    }

    pub fn ranks(&self) -> usize {
        self.leader_of.len()
    }
}

struct Rank {
    pool: Pool,
    worker: Worker,
    deadline: Deadline,
    round: u64,
    is_in_finish: bool,
    wakes_at: u64,
}

pub struct Cluster<'a> {
    pub network: Network,
    options: Options,
    definitions: &'a Definitions,
    callback: Callback<'a>,
    roster: Roster,
    places: Vec<Place>,
    /// How far each pool's clock is ahead.
    leads: Vec<u64>,
    /// A rank is borrowed while it is in a step.
    ranks: Vec<RefCell<Rank>>,
    manager: RefCell<Manager>,
    /// How many calls of `dole_finish` workers have made.
    votes: Cell<u64>,
    /// The session that each round so far belongs to. All but the last have been tallied.
    sessions: RefCell<Vec<u64>>,
    steps: Cell<u64>,
    /// For each rank, the group whose other members it waits for.
    joined: RefCell<Vec<Option<Vec<usize>>>>,
}

struct Member<'a> {
    cluster: &'a Cluster<'a>,
    rank: usize,
    session: u64,
    group: Vec<usize>,
}

impl Runner for Member<'_> {
    fn run(&mut self, callback: u32, task: &mut Task) -> i32 {
        let Member { cluster, rank, session, ref group } = *self;
        let work = &|time| cluster.pass(time);
        (cluster.callback)(Visit { callback, rank, session, group, work }, task)
    }

    /// A member reads no letter until all have come. In one thread only the manager can wait
    /// here, so a worker does its waiting before its next step.
    fn join(&mut self, group: &Group, able: Result<()>) -> Result<()> {
        let Member { cluster, rank, .. } = *self;
        self.group = group.members.clone();
        cluster.join(rank, &self.group);
        while rank == cluster.options.manager && cluster.waits_for_its_group(rank) {
            cluster.count_step();
            cluster.pass(cluster.network.delay());
        }
        able
    }

    fn part(&mut self) {
        self.group.clear();
    }
}

impl<'a> Cluster<'a> {
    pub fn new(
        seed: u64,
        layout: Layout,
        definitions: &'a Definitions,
        callback: Callback<'a>,
    ) -> Self {
        let (count, Layout { leader_of, has_window, options }) = (layout.ranks(), layout);
        let roster = Roster::new(&leader_of, options.manager);
        let memory = |members: &Vec<usize>| Region::private(Pool::room(&options, members.len()));
        let regions: Vec<Region> = roster.members.iter().map(|m| memory(m).unwrap()).collect();
        let place = |rank: usize| {
            let (pool, pools) = (roster.pool_of[rank], roster.members.len());
            let seat = roster.members[pool].iter().position(|&member| member == rank).unwrap();
            let (seats, manager) = (roster.members[pool].len(), options.manager);
            Place { rank, ranks: count, manager, pool, pools, seat, seats, ..Place::default() }
        };
        let places: Vec<Place> = (0..count).map(place).collect();
        let rank = |place: &Place| {
            let pool = Pool::new(&mut regions[place.pool].clone(), &options, place);
            let (worker, deadline) = Default::default();
            Rank { pool, worker, deadline, round: 1, is_in_finish: false, wakes_at: 0 }
        };
        let ranks: Vec<RefCell<Rank>> = places.iter().map(rank).map(RefCell::new).collect();
        let manager = RefCell::new(Manager::new(&ranks[options.manager].borrow().pool));
        let network = Network::new(seed, has_window);
        Self {
            leads: roster.members.iter().map(|_| network.delay()).collect(),
            network,
            options,
            definitions,
            callback,
            roster,
            places,
            ranks,
            manager,
            votes: Cell::new(0),
            sessions: RefCell::new(vec![1]),
            steps: Cell::new(0),
            joined: RefCell::new(vec![None; count]),
        }
    }

    pub fn session(&self) -> u64 {
        self.sessions.borrow()[self.round() as usize - 1]
    }

    fn round(&self) -> u64 {
        self.sessions.borrow().len() as u64
    }

    /// Inserts `count` tasks whose inputs lie end to end.
    pub fn insert(&self, kind: Kind, inputs: &[u8], count: u64, rules: &[RawRule]) {
        let next = self.network.dice.borrow_mut().below(3);
        self.as_manager(|manager, _, bench| {
            let (scene, pool) = (bench.scene, &mut *bench.pool);
            let plain = self.definitions.callback(kind).filter(|_| count == 1 && rules.is_empty());
            if !plain.is_some_and(|callback| manager.insert_plain(callback, kind, inputs)) {
                manager.insert(scene, pool, kind, inputs, count, rules).unwrap();
                manager.settle(scene, pool);
            }
            match next {
                0 => manager.step(scene, pool, Presence::Passing),
                1 => manager.hand_out(scene, pool, Presence::Passing),
                _ => false,
            }
        });
    }

    pub fn cancel(&self, id: Id) {
        self.as_manager(|manager, _, bench| manager.cancel(bench.scene, bench.pool, id).unwrap());
    }

    /// Returns when so many results can be taken, or no task is left.
    pub fn run(&self, results: u64) {
        let works = self.options.manager_works == ManagerWorks::Yes || self.ranks.len() == 1;
        let presence = if works { Presence::Working } else { Presence::Attending };
        let step = |manager: &mut Manager,
                    worker: &mut Worker,
                    bench: &mut Bench<SimulatedLink, Member>| {
            let scene = bench.scene;
            let mut moved = manager.step(scene, bench.pool, presence);
            let is_done =
                manager.ledger.unfinished == 0 || manager.ledger.results.available >= results;
            let owes = manager.owes_work(scene) || worker.has_work_in_hand();
            if is_done && !owes {
                return None;
            }
            if works && !is_done && !worker.has_work_in_hand() {
                manager.choose_own_task(scene, bench.pool, worker);
            }
            let began = self.network.now.get();
            if (works || owes)
                && !manager.is_serving_a_payload(scene)
                && worker.step(bench, works && !is_done)
            {
                manager.was_away(self.network.now.get() - began);
                moved = true;
            }
            Some(moved || manager.break_deadlock(scene, bench.pool).is_some())
        };
        while let Some(moved) =
            self.as_manager(|manager, worker, bench| step(manager, worker, bench))
        {
            self.pass(self.pause(moved));
        }
    }

    /// The manager makes another collective call, so the workers' `dole_finish` fails.
    pub fn refuse(&self) {
        self.vote(self.session());
    }

    pub fn finish(&self) -> Result<()> {
        self.release_workers();
        self.run(u64::MAX);
        self.vote(self.session() + 1);
        let manager = &mut self.manager.borrow_mut();
        let verdict = manager.ledger.troubles.verdict();
        manager.end_session();
        verdict
    }

    /// Acts as if, all through `program`, a rank that is shipping had lost its core in every pool.
    pub fn stall_shipping(&self, program: impl FnOnce()) {
        self.await_workers();
        let pools = || self.roster.members.iter().map(|members| self.ranks[members[0]].borrow());
        pools().for_each(|rank| assert!(rank.pool.take_role(Word::Shipping)));
        program();
        pools().for_each(|rank| rank.pool.leave_role(Word::Shipping));
    }

    /// Until all have voted in this round.
    fn await_workers(&self) {
        while self.votes.get() < self.round() * (self.ranks.len() as u64 - 1) {
            self.count_step();
            self.pass(self.network.delay());
        }
    }

    fn release_workers(&self) {
        self.as_manager(|manager, _, bench| manager.release_workers(bench.scene));
    }

    /// The manager leaves as soon as all have voted. Workers hear of that later, one by one.
    fn vote(&self, next_session: u64) {
        self.release_workers();
        self.await_workers();
        self.sessions.borrow_mut().push(next_session);
        self.ranks[self.options.manager].borrow_mut().round += 1;
    }

    pub fn take_results(&self) -> Vec<(Id, i32, Outcome)> {
        let ledger = &mut self.manager.borrow_mut().ledger;
        let mut results = Vec::new();
        while let Some(result) = ledger.results.next() {
            let value = result.value.map(Bytes::copy_from_slice);
            results.push((
                result.id,
                result.rank,
                value.map_or_else(Outcome::clone, Outcome::Value),
            ));
        }
        ledger.outstanding -= results.len() as u64;
        results
    }

    /// Lets the workers that are not already in a step go on for so long.
    pub fn pass(&self, nanoseconds: u64) {
        let end = self.network.now.get() + nanoseconds;
        loop {
            let free = (0..self.ranks.len())
                .filter(|&rank| rank != self.options.manager && !self.waits_for_its_group(rank));
            let times = free.filter_map(|r| Some((self.ranks[r].try_borrow().ok()?.wakes_at, r)));
            let next = times.min().filter(|&(time, _)| time <= end);
            self.network.now.set(self.network.now.get().max(next.map_or(end, |next| next.0)));
            let Some((_, rank)) = next else { return };
            let pause = self.step_worker(rank);
            self.ranks[rank].borrow_mut().wakes_at = self.network.now.get() + pause;
        }
    }

    fn pause(&self, has_moved: bool) -> u64 {
        self.network.delay() / if has_moved { 500 } else { 4 }
    }

    /// Returns how long the rank then pauses.
    fn step_worker(&self, number: usize) -> u64 {
        let rank = &mut *self.ranks[number].borrow_mut();
        let present = |pool: &Pool, change: u64| {
            pool.set(Word::Present, pool.get(Word::Present).wrapping_add(change));
        };
        if !std::mem::replace(&mut rank.is_in_finish, true) {
            self.votes.set(self.votes.get() + 1);
            present(&rank.pool, 1);
        }
        let has_heard = self.round() > rank.round && self.network.dice.borrow_mut().one_in(4);
        let (moved, leaves) = self.at(number, rank, |worker, bench| {
            let moved = worker.step(bench, true);
            let leaves = !moved && has_heard && !worker.is_promised();
            if leaves {
                present(bench.pool, u64::MAX);
                worker.leave(bench.scene, bench.pool);
            }
            (moved, leaves)
        });
        if !leaves {
            return self.pause(moved);
        }
        let is_awaited = self.joined.borrow().iter().flatten().any(|group| group.contains(&number));
        assert!(!is_awaited, "rank {number} leaves while a group waits for it");
        (rank.is_in_finish, rank.round) = (false, rank.round + 1);
        self.network.delay()
    }

    fn as_manager<T>(
        &self,
        action: impl FnOnce(&mut Manager, &mut Worker, &mut Bench<SimulatedLink, Member>) -> T,
    ) -> T {
        let (number, manager) = (self.options.manager, &mut self.manager.borrow_mut());
        let rank = &mut self.ranks[number].borrow_mut();
        self.at(number, rank, |worker, bench| action(manager, worker, bench))
    }

    fn at<T>(
        &self,
        number: usize,
        Rank { pool, worker, deadline, round, .. }: &mut Rank,
        action: impl FnOnce(&mut Worker, &mut Bench<SimulatedLink, Member>) -> T,
    ) -> T {
        self.count_step();
        let (lead, meanwhile) = (self.leads[self.places[number].pool], &|time| self.pass(time));
        let session = self.sessions.borrow()[*round as usize - 1];
        let scene = &Scene {
            link: &SimulatedLink { network: &self.network, rank: number, lead, meanwhile },
            place: &self.places[number],
            roster: &self.roster,
            options: &self.options,
            deadline,
            definitions: self.definitions,
            journal: None,
            round: *round,
            session,
        };
        let runner = &mut Member { cluster: self, rank: number, session, group: vec![] };
        action(worker, &mut Bench { scene, pool, runner, recorder: None })
    }

    fn count_step(&self) {
        self.steps.set(self.steps.get() + 1);
        assert!(self.steps.get() < STEP_LIMIT, "the run does not end");
    }

    fn join(&self, rank: usize, members: &[usize]) {
        let joined = &mut self.joined.borrow_mut();
        joined[rank] = Some(members.to_vec());
        if members.iter().all(|&member| joined[member] == joined[rank]) {
            members.iter().for_each(|&member| joined[member] = None);
        }
    }

    fn waits_for_its_group(&self, rank: usize) -> bool {
        self.joined.borrow()[rank].is_some()
    }
}
