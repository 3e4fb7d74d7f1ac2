//! The manager's state, and its step: collect what has ended, and hand out what may start. It
//! never waits, so the same code runs on real ranks and on the simulated link.

use std::collections::{BTreeSet, VecDeque};

use bytes::{Bytes, BytesMut};

use super::batch::{self, is_job};
use super::dock::Docks;
use super::groups::Groups;
use super::ledger::Ledger;
use super::letters::{Ask, Scene, ToManager};
use super::pinned::Pinned;
use super::pool::{Pool, Word};
use super::queue::Queue;
use super::record::{self, APPETITE, Ending, FROM_RANK, LATE, RECORD, Record, VALUE};
use super::results::{Contents, Segment};
use super::shelf::Shelf;
use crate::compose::{Engine, Id};
use crate::transport::clock::MICROSECOND;
use crate::transport::{Link, Tag};

/// Results are copied from the lanes into buffers of at least this size.
const ARENA: usize = 64 << 10;
/// A smaller result that the engine keeps is copied, so that it does not hold a whole buffer.
const LEAST_SHARED: usize = ARENA / 8;
/// A backlog of plain results gets larger buffers, up to this.
const LARGEST_ARENA: usize = 8 << 20;
/// Looking at the rings takes their cache lines from the workers, which very short tasks feel. So
/// the manager stays away this long, or until a good part of what is out may have ended.
const LOOK_INTERVAL: u64 = 20 * MICROSECOND;
const LETTER_INTERVAL: u64 = 20 * MICROSECOND;

/// Whether the manager will run tasks before it returns to its program.
#[derive(Clone, Copy, PartialEq)]
pub enum Presence {
    /// It is only passing, as in an insertion.
    Passing,
    /// It runs what only it can.
    Attending,
    Working,
}

pub struct Manager {
    pub ledger: Ledger,
    pub(super) engine: Engine,
    pub(super) queue: Queue,
    pub(super) pinned: Pinned,
    pub(super) groups: Groups,
    pub(super) shelf: Shelf,
    /// Requests from pools that have not been answered, with the rank that asked.
    pub(super) asks: VecDeque<(usize, Ask)>,
    /// How many tasks a pool last said it likes to hold.
    pub(super) appetite: u64,
    /// The longest that the manager has lately been out of reach.
    pub(super) absence: u64,
    pub(super) uses_priorities: bool,
    /// Tickets that are out and have been cancelled, and whether the workers have yet to hear.
    pub(super) cancelled: BTreeSet<u64>,
    pub(super) has_news_of_cancelling: bool,
    /// Nothing more may start before the next `dole_finish` ends.
    pub(super) halted: bool,
    pub(super) halt_is_due: bool,
    /// In `dole_run` and `dole_finish`: how many results the program wants.
    pub(super) goal: Option<u64>,
    /// The last round in which another pool asked for work.
    pub heard_in_round: u64,
    /// What every header of this session has in its flags.
    pub(super) session_flag: u32,
    pub(super) tables: BytesMut,
    small_results: BytesMut,
    docks: Docks,
    arena: BytesMut,
    next_letters: u64,
    next_look: u64,
}

impl Manager {
    pub fn new(pool: &Pool) -> Manager {
        Manager {
            ledger: Ledger::default(),
            engine: Engine::new(),
            queue: Queue::new(pool.ring.size.largest_payload()),
            pinned: Pinned::default(),
            groups: Groups::default(),
            shelf: Shelf::default(),
            asks: VecDeque::new(),
            appetite: 0,
            absence: 0,
            uses_priorities: false,
            cancelled: BTreeSet::new(),
            has_news_of_cancelling: false,
            halted: false,
            halt_is_due: false,
            goal: None,
            heard_in_round: 0,
            session_flag: 0,
            tables: BytesMut::new(),
            small_results: BytesMut::new(),
            docks: Docks::default(),
            arena: BytesMut::new(),
            next_letters: 0,
            next_look: 0,
        }
    }

    /// Does what can be done now, and says whether there was anything.
    pub fn step<L: Link>(&mut self, scene: &Scene<L>, pool: &mut Pool, presence: Presence) -> bool {
        let now = scene.link.now();
        if presence == Presence::Attending && pool.has_very_short_tasks() && !self.has_graph() {
            if now < self.next_look {
                return false;
            }
            let out = self.ledger.unfinished - self.queue.length;
            let lasts = out * pool.get(Word::TaskTime) / scene.place.ranks as u64;
            self.next_look = now + LOOK_INTERVAL.min(lasts / 2);
        }
        let mut moved = self.collect_lanes(scene, pool);
        if !moved || now >= self.next_letters {
            self.next_letters = now + LETTER_INTERVAL;
            moved |= self.read_letters(scene);
        }
        if let Some(Err(error)) = scene.journal.map(|journal| journal.borrow_mut().tend(now)) {
            self.ledger.troubles.journal.get_or_insert(error);
        }
        self.settle(scene, pool);
        moved | self.hand_out(scene, pool, presence)
    }

    /// Ends a deadlock, if that is why nothing moves.
    pub fn break_deadlock<L: Link>(&mut self, scene: &Scene<L>, pool: &mut Pool) -> Option<String> {
        let message = self
            .ledger
            .running
            .is_empty()
            .then(|| self.engine.break_deadlock(scene.definitions))??;
        self.ledger.troubles.deadlock.get_or_insert_with(|| message.clone());
        self.settle(scene, pool);
        Some(message)
    }

    pub fn was_away(&mut self, nanoseconds: u64) {
        self.absence = self.absence.max(nanoseconds);
    }

    /// Whether any insertion needs the manager for more than its result.
    pub fn has_graph(&self) -> bool {
        self.engine.live() > 0
    }

    fn collect_lanes<L: Link>(&mut self, scene: &Scene<L>, pool: &Pool) -> bool {
        let mut any = false;
        for lane in &pool.lanes {
            let length = lane.unread();
            if length == 0 {
                continue;
            }
            if self.arena.capacity() < length && !self.arena.try_reclaim(length) {
                let backlog =
                    if self.has_graph() { 0 } else { self.ledger.results.available as usize };
                self.arena = BytesMut::with_capacity(
                    length.max((backlog * 8 * RECORD).clamp(ARENA, LARGEST_ARENA)),
                );
            }
            lane.read(length, &mut self.arena);
            let records = self.arena.split().freeze();
            self.take_records(scene, lane.rank(), records);
            any = true;
        }
        any
    }

    fn read_letters<L: Link>(&mut self, scene: &Scene<L>) -> bool {
        let mut any = false;
        for records in scene
            .link
            .window()
            .map(|window| self.docks.collect(window, scene.place))
            .unwrap_or_default()
        {
            self.take_records(scene, 0, records);
            any = true;
        }
        while let Some(letter) = scene.link.receive(Tag::ToManager) {
            any = true;
            let rank = letter.from;
            match letter.message {
                ToManager::Ask(ask) => {
                    self.heard_in_round = self.heard_in_round.max(ask.round);
                    self.asks.push_back((rank, ask));
                }
                ToManager::Records => self.take_records(
                    scene,
                    rank,
                    scene.link.insist_on(letter.body).unwrap_or_default(),
                ),
                ToManager::Record { ticket, sort } => match letter.body {
                    Ok(payload) => self.take_record(scene, ticket, rank, sort, payload),
                    Err(error) => {
                        self.take_report(scene, ticket, Some(rank), Ending::from(error).into())
                    }
                },
                ToManager::GiveBack(headers) => {
                    if let Some(body) = scene.link.insist_on(letter.body) {
                        self.put_back(scene, batch::unpack(headers, body));
                    }
                }
                ToManager::Fetch(ticket) => {
                    scene.link.send(rank, Tag::Payload, &(), &self.queue.beside[&ticket])
                }
                ToManager::Ready(roll_call) => self.groups.answered(scene, rank, roll_call),
            }
        }
        any
    }

    fn take_records<L: Link>(&mut self, scene: &Scene<L>, mut rank: usize, records: Bytes) {
        let mut at = 0;
        while at < records.len() {
            let record = Record::at(&records, at);
            match record.sort {
                FROM_RANK => rank = record.ticket as usize,
                APPETITE => self.appetite = record.ticket,
                VALUE if self.is_unwatched(record.ticket) => {
                    at = self.take_values(scene, rank, &records, at);
                    continue;
                }
                sort => {
                    let payload = &records[at + RECORD..][..record.size as usize];
                    let payload = match sort == VALUE && payload.len() < LEAST_SHARED {
                        true => {
                            let copy = batch::carve(&mut self.small_results, payload.len());
                            copy.extend_from_slice(payload);
                            copy.split().freeze()
                        }
                        false => records.slice_ref(payload),
                    };
                    self.take_record(scene, record.ticket, rank, sort, payload);
                }
            }
            at += record.length();
        }
    }

    #[inline]
    fn take_record<L: Link>(
        &mut self,
        scene: &Scene<L>,
        ticket: u64,
        rank: usize,
        sort: u32,
        payload: Bytes,
    ) {
        if sort == LATE {
            scene.deadline.was_seen(scene.options);
        }
        self.take_report(scene, ticket, Some(rank), record::report(sort, payload));
    }

    /// Whether this is a plain task that no rule names.
    fn is_unwatched(&self, ticket: u64) -> bool {
        !is_job(ticket) && self.engine.adopted_in(ticket as Id..ticket as Id + 1).is_none()
    }

    /// The fast path: ends a whole run of plain tasks with values. Returns where the run stops.
    fn take_values<L: Link>(
        &mut self,
        scene: &Scene<L>,
        rank: usize,
        records: &Bytes,
        start: usize,
    ) -> usize {
        // Bounds the search for one result among its neighbours.
        const LONGEST_SEGMENT: Id = 256;
        let first = Record::at(records, start).ticket as Id;
        let (alike, kind) = self.ledger.running.get(first).expect("a task ends once");
        let limit = alike.end.min(first + LONGEST_SEGMENT);
        let limit = self.engine.adopted_in(first..limit).unwrap_or(limit);
        let (mut at, mut id) = (start, first);
        while at < records.len() && id < limit {
            let record = Record::at(records, at);
            if record.ticket != id as u64 || record.sort != VALUE {
                break;
            }
            (at, id) = (at + record.length(), id + 1);
        }
        self.ledger.running.remove(first..id);
        self.forget(first as u64..id as u64);
        let contents = Contents::Records(records.slice(start..at));
        self.ledger.end(scene, Segment { ids: first..id, kind, rank: rank as i32, contents });
        at
    }
}
