//! A link on virtual time. Every rank of a job runs the product's own code in one thread, each on a
//! stack of its own, and the rank whose clock is earliest goes next.
//!
//! A rank does nothing while it is away in a callback: it reads no letter, and may even keep a long
//! one of its own from leaving.

use std::cell::{Cell, RefCell};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, HashMap};
use std::num::NonZeroUsize;
use std::rc::Rc;

use bytes::Bytes;
use corosensei::stack::{Stack, StackPointer};
use corosensei::{Coroutine, CoroutineResult, Yielder};

use super::clock::Clock;
use super::comm::RawComm;
use super::link::{
    Connection, Group, Letter, Link, Tag, Unsent, WINDOW_BYTES, WINDOW_WORDS, Window,
};
use super::memory::Region;
use super::post::EAGER;
use super::roster::Roster;
use crate::dice::Dice;
use crate::error::{Error, Result};
use crate::time::{MICROSECOND, MILLISECOND};

/// In nanoseconds.
#[derive(Clone, Copy)]
pub struct Costs {
    /// Charged at each reading of the clock, for all that the rank has done since the last.
    pub step: u64,
    /// One turn of an idle rank; and what a sleep takes beyond its length.
    pub spin: u64,
    pub waking: u64,
    /// To send or receive a letter, or to find none.
    pub letter: u64,
    pub probe: u64,
    /// Between hosts.
    pub latency: u64,
    /// For a thousand bytes: to cross the network, and for an owner to book them as tasks' results.
    pub transfer: u64,
    pub booking: u64,
    /// Up to this is added at random to each letter's way, and now and then to any step.
    pub jitter: u64,
    /// Whether a long letter moves only while its sender is in the link.
    pub needs_sender: bool,
    /// How far a rank may run ahead of the others, which saves changes of stack.
    pub slack: u64,
}

pub struct Cluster {
    /// The leader of each rank's host.
    pub leader_of: Vec<u64>,
    pub manager: usize,
    pub has_window: bool,
    pub costs: Costs,
    pub seed: u64,
    /// A job that is still running then has hung.
    pub time_limit: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Passage {
    Announced,
    Wanted,
    Sent,
    Received,
}

/// By the time of arrival, and then in the order of posting.
type Inbox = BTreeMap<(u64, u64), Posted>;
type WordsAndBytes = (Vec<u64>, Vec<u8>);

struct Posted {
    letter: Letter,
    passage: Rc<Cell<Passage>>,
}

struct Sending {
    to: usize,
    tag: Tag,
    bytes: usize,
    since: u64,
    passage: Rc<Cell<Passage>>,
}

/// A group's members that have come and not yet gone on, and the first error among them.
#[derive(Default)]
struct Meeting {
    come: usize,
    gone: usize,
    error: Option<Error>,
}

struct World {
    roster: Rc<Roster>,
    costs: Costs,
    has_window: bool,
    dice: RefCell<Dice>,
    /// When the next other rank is due.
    horizon: Cell<u64>,
    /// By receiver and tag, and then by arrival.
    boxes: RefCell<Vec<[Inbox; Tag::ALL.len()]>>,
    letters: Cell<u64>,
    bytes_between_hosts: Cell<u64>,
    windows: RefCell<HashMap<usize, WordsAndBytes>>,
    /// By members, and how often they have met.
    meetings: RefCell<HashMap<(Vec<usize>, u64), Meeting>>,
}

/// A rank's place in the simulation, for the program that it runs.
pub struct Process {
    world: Rc<World>,
    rank: usize,
    yielder: *const Yielder<(), u64>,
    now: Cell<u64>,
    sending: RefCell<Vec<Sending>>,
    /// When its last letter to each rank arrives, which the next must not pass.
    last_arrivals: RefCell<HashMap<usize, u64>>,
    met: RefCell<HashMap<Vec<usize>, u64>>,
}

struct SimulatedLink(Rc<Process>);

impl Process {
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// At no cost.
    pub fn time(&self) -> u64 {
        self.now.get()
    }

    /// What all ranks have sent so far.
    pub fn bytes_between_hosts(&self) -> u64 {
        self.world.bytes_between_hosts.get()
    }

    /// Spends time outside the link.
    pub fn work(&self, nanoseconds: u64) {
        self.now.set(self.now.get() + nanoseconds);
        if self.now.get() > self.world.horizon.get() && !std::thread::panicking() {
            // SAFETY: the yielder is this rank's, whose code runs only while its coroutine does.
            unsafe { &*self.yielder }.suspend(self.now.get());
        }
    }

    fn jitter(&self) -> u64 {
        let (most, mut dice) = (self.world.costs.jitter, self.world.dice.borrow_mut());
        if most == 0 { 0 } else { dice.below(most as usize) as u64 >> dice.below(8) }
    }

    fn is_near(&self, rank: usize) -> bool {
        self.world.roster.host_of(rank) == self.world.roster.host_of(self.rank)
    }

    /// Lets long letters leave that their receivers have asked for.
    fn progress(&self) {
        for send in
            self.sending.borrow().iter().filter(|send| send.passage.get() == Passage::Wanted)
        {
            send.passage.set(Passage::Sent);
        }
    }

    /// A one-sided operation on so many bytes takes effect half-way through its round trip.
    fn reach<T>(
        &self,
        leader: usize,
        bytes: usize,
        operation: impl FnOnce(&mut Vec<u64>, &mut Vec<u8>) -> T,
    ) -> T {
        let costs = &self.world.costs;
        let way = if self.is_near(leader) { 0 } else { costs.latency } + self.jitter();
        self.work(costs.probe + way + bytes as u64 * costs.transfer / 1000);
        let mut windows = self.world.windows.borrow_mut();
        let (words, plain) =
            windows.entry(leader).or_insert_with(|| (vec![0; WINDOW_WORDS], vec![0; WINDOW_BYTES]));
        let outcome = operation(words, plain);
        drop(windows);
        self.work(way);
        outcome
    }
}

impl Clock for SimulatedLink {
    fn now(&self) -> u64 {
        let is_delayed = self.0.world.costs.jitter > 0 && self.0.world.dice.borrow_mut().one_in(64);
        self.0.work(self.0.world.costs.step + if is_delayed { self.0.jitter() } else { 0 });
        self.0.time()
    }

    fn tick(&self) -> u64 {
        self.0.time() / (4 * MILLISECOND) + 1
    }

    fn sleep(&self, nanoseconds: u64) {
        let costs = &self.0.world.costs;
        self.0.work(costs.spin + if nanoseconds == 0 { 0 } else { nanoseconds + costs.waking });
    }
}

impl Link for SimulatedLink {
    fn send(&self, to: usize, tag: Tag, message: &[u8], body: &[Bytes]) {
        let (process, world) = (&*self.0, &*self.0.world);
        let body = Bytes::from(body.concat());
        let (bytes, is_near) = (body.len() + message.len(), process.is_near(to));
        process.work(world.costs.letter);
        let way = if is_near { 0 } else { world.costs.latency }
            + bytes as u64 * world.costs.transfer / 1000;
        let mut last_arrivals = process.last_arrivals.borrow_mut();
        last_arrivals.retain(|_, arrival| *arrival > process.time());
        let arrival = last_arrivals.entry(to).or_default();
        *arrival = (*arrival)
            .max(process.time() + if to == process.rank { 0 } else { way + process.jitter() });
        let is_long = bytes > EAGER && to != process.rank;
        let passage = Rc::new(Cell::new(if is_long && world.costs.needs_sender {
            Passage::Announced
        } else {
            Passage::Sent
        }));
        if is_long {
            process.sending.borrow_mut().push(Sending {
                to,
                tag,
                bytes,
                since: process.time(),
                passage: passage.clone(),
            });
        }
        world.letters.set(world.letters.get() + 1);
        world
            .bytes_between_hosts
            .set(world.bytes_between_hosts.get() + if is_near { 0 } else { bytes as u64 });
        let letter = Letter { from: process.rank, message: message.to_vec(), body: Ok(body) };
        world.boxes.borrow_mut()[to][tag as usize]
            .insert((*arrival, world.letters.get()), Posted { letter, passage });
    }

    fn receive(&self, tag: Tag, from: Option<usize>) -> Option<Letter> {
        let (process, costs) = (&*self.0, &self.0.world.costs);
        process.work(costs.probe);
        process.progress();
        let mut boxes = process.world.boxes.borrow_mut();
        let (letters, mut held_up) = (&mut boxes[process.rank][tag as usize], Vec::new());
        let (&key, _) = letters.range(..=(process.time(), u64::MAX)).find(
            |(_, Posted { letter, passage })| {
                if from.is_some_and(|rank| rank != letter.from) {
                    return false;
                }
                if passage.get() != Passage::Sent {
                    passage.set(Passage::Wanted);
                    held_up.push(letter.from);
                }
                !held_up.contains(&letter.from)
            },
        )?;
        let Posted { letter, passage } = letters.remove(&key)?;
        drop(boxes);
        passage.set(Passage::Received);
        let booked = if tag == Tag::TaskReturns {
            letter.body.as_ref().map_or(0, Bytes::len).min(64 << 10)
        } else {
            0
        };
        process.work(costs.letter + booked as u64 * costs.booking / 1000);
        Some(letter)
    }

    fn unsent(&self, matters: &dyn Fn(usize, Tag) -> bool) -> Unsent {
        self.0.progress();
        let (mut sending, mut unsent) = (self.0.sending.borrow_mut(), Unsent::default());
        sending.retain(|send| send.passage.get() != Passage::Received);
        for send in sending.iter().filter(|send| matters(send.to, send.tag)) {
            (unsent.letters, unsent.bytes) = (unsent.letters + 1, unsent.bytes + send.bytes);
            unsent.needy_since = unsent.needy_since.or(Some(send.since));
        }
        unsent
    }

    fn fault(&self) -> Option<&Error> {
        None
    }

    fn window(&self) -> Option<&dyn Window> {
        self.0.world.has_window.then_some(self)
    }

    fn join(&self, group: &Group, able: Result<()>) -> Result<Option<RawComm>> {
        let (process, meetings) = (&*self.0, &self.0.world.meetings);
        let count = *process
            .met
            .borrow_mut()
            .entry(group.members.clone())
            .and_modify(|count| *count += 1)
            .or_default();
        let key = (group.members.clone(), count);
        let mut all = meetings.borrow_mut();
        let Meeting { come, error, .. } = all.entry(key.clone()).or_default();
        (*come, *error) = (*come + 1, error.take().or(able.err()));
        drop(all);
        while meetings.borrow()[&key].come < group.members.len() {
            process.progress();
            process.work(20 * MICROSECOND);
        }
        let mut meetings = meetings.borrow_mut();
        let meeting = meetings.get_mut(&key).expect("this member has yet to go");
        let outcome = meeting.error.clone().map_or(Ok(None), Err);
        meeting.gone += 1;
        if meeting.gone == group.members.len() {
            meetings.remove(&key);
        }
        outcome
    }

    fn part(&self) {}

    fn free(self: Box<Self>) -> Result<()> {
        let is_empty = self.0.world.boxes.borrow()[self.0.rank].iter().all(BTreeMap::is_empty);
        assert!(is_empty, "a letter is under way when the link is freed");
        Ok(())
    }
}

impl Window for SimulatedLink {
    fn add(&self, leader: usize, word: usize, value: u64) -> u64 {
        self.0.reach(leader, 8, |words, _| {
            let sum = words[word].wrapping_add(value);
            std::mem::replace(&mut words[word], sum)
        })
    }

    fn put(&self, leader: usize, at: usize, bytes: &[u8]) {
        self.0.reach(leader, bytes.len(), |_, plain| {
            plain[at..][..bytes.len()].copy_from_slice(bytes)
        });
    }

    fn get(&self, leader: usize, at: usize, into: &mut [u8]) {
        self.0
            .reach(leader, into.len(), |_, plain| into.copy_from_slice(&plain[at..][..into.len()]));
        if leader == self.0.rank {
            self.0.work(into.len() as u64 * self.0.world.costs.booking / 1000);
        }
    }
}

/// A stack with no guard page, since a process may map only so many of those.
struct HeapStack(Vec<u128>);

// SAFETY: the bounds are those of memory that the stack owns, aligned to 16. It is several times
// deeper than the product's calls go, none of which recurses.
unsafe impl Stack for HeapStack {
    fn base(&self) -> StackPointer {
        self.limit().saturating_add(self.0.capacity() * size_of::<u128>())
    }

    fn limit(&self) -> StackPointer {
        NonZeroUsize::new(self.0.as_ptr().expose_provenance()).expect("a vector is not null")
    }
}

/// Runs `program` on every rank of a job, and gives what each returned. A host of so many ranks has
/// `room` bytes of memory.
pub fn launch<T: 'static>(
    job: Cluster,
    room: impl Fn(usize) -> usize,
    program: impl Fn(Connection, Rc<Process>) -> T + 'static,
) -> Vec<T> {
    let (ranks, roster) = (job.leader_of.len(), Rc::new(Roster::new(&job.leader_of, job.manager)));
    let regions = Vec::from_iter(
        (0..roster.hosts()).map(|host| Region::private(room(roster.seats(host))).unwrap()),
    );
    let world = Rc::new(World {
        roster,
        costs: job.costs,
        has_window: job.has_window && regions.len() > 1,
        dice: RefCell::new(Dice::new(job.seed)),
        horizon: Cell::new(0),
        boxes: RefCell::new((0..ranks).map(|_| Default::default()).collect()),
        letters: Cell::new(0),
        bytes_between_hosts: Cell::new(0),
        windows: RefCell::default(),
        meetings: RefCell::default(),
    });
    let program = Rc::new(program);
    let start = |rank| {
        let (world, program) = (world.clone(), program.clone());
        let region = regions[world.roster.host_of(rank)].clone();
        Coroutine::with_stack(
            HeapStack(Vec::with_capacity(16 << 10)),
            move |yielder: &Yielder<(), u64>, ()| {
                let (now, sending, last_arrivals, met) = Default::default();
                let roster = world.roster.clone();
                let process =
                    Rc::new(Process { world, rank, yielder, now, sending, last_arrivals, met });
                let link = Box::new(SimulatedLink(process.clone()));
                program(
                    Connection { link, description: "simulated".into(), rank, roster, region },
                    process,
                )
            },
        )
    };
    let mut coroutines = Vec::from_iter((0..ranks).map(start));
    let mut returned = Vec::from_iter((0..ranks).map(|_| None));
    let mut due = BinaryHeap::from_iter((0..ranks).map(|rank| Reverse((0, rank))));
    while let Some(Reverse((time, rank))) = due.pop() {
        assert!(
            time <= job.time_limit,
            "the job hangs: rank {rank} and {} others go on",
            due.len()
        );
        let next =
            due.peek().map_or(job.time_limit, |Reverse((next, _))| job.time_limit.min(*next));
        world.horizon.set(next + job.costs.slack);
        match coroutines[rank].resume(()) {
            CoroutineResult::Yield(time) => due.push(Reverse((time, rank))),
            CoroutineResult::Return(value) => returned[rank] = Some(value),
        }
    }
    returned.into_iter().flatten().collect()
}
