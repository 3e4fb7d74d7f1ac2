//! The worker's step: take a task, run it, pass on how it ended. It never waits, so the same code
//! runs on real ranks and on the simulated link.

use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;

use super::batch::{BESIDE, Batch, Header, LARGE, is_job};
use super::call::Bench;
use super::inbox::{Assignment, Inbox};
use super::intake::give_back;
use super::letters::{Group, Scene, ToManager};
use super::pool::{Pool, VERY_SHORT, Word};
use super::record::Record;
use super::shipping;
use super::task::{Output, Runner};
use crate::pace::Pace;
use crate::transport::clock::MICROSECOND;
use crate::transport::{Link, Tag};

/// Short tasks run in bursts of about this long, with no chores between them.
const BURST: u64 = 20 * MICROSECOND;
const LETTER_INTERVAL: u64 = 100 * MICROSECOND;

/// The task that a rank has claimed and not started.
enum Hand {
    /// Its payload is in the worker's buffer.
    Claimed(Header),
    /// It has asked the manager for the payload.
    Fetching(Header),
    Assigned(Assignment),
    /// On the manager: it never left the queue's buffers.
    Own(Batch),
}

#[derive(Default)]
pub struct Worker {
    pub inbox: Inbox,
    hand: Option<Hand>,
    payload: Vec<u8>,
    output: Output,
    /// A record, with its payload in `output`, for which the lane has had no room yet.
    unwritten: Option<Record>,
    /// For each callback, and for all.
    paces: Vec<Pace>,
    pub pace: Pace,
    /// Whether other tasks may be waiting for the last result.
    last_was_job: bool,
    is_idle: bool,
    next_letters: u64,
    /// The last session in which it came upon a task of the next.
    outlived: u64,
}

impl Worker {
    /// Does what can be done now, and says whether there was anything. A rank that does not
    /// `claim` runs only what is assigned to it.
    pub fn step<L: Link, R: Runner>(&mut self, bench: &mut Bench<L, R>, claims: bool) -> bool {
        let (scene, now) = (bench.scene, bench.scene.link.now());
        let is_remote = scene.place.pool != 0;
        let mut moved = false;
        if self.is_idle
            || self.hand.is_some()
            || !self.inbox.assignments.is_empty()
            || now >= self.next_letters
        {
            self.next_letters = now + LETTER_INTERVAL;
            moved |= self.inbox.read(scene, bench.pool);
        }
        if let Some(Hand::Fetching(header)) = self.hand
            && let Some(letter) = scene.link.receive::<()>(Tag::Payload)
        {
            self.hand =
                Some(Hand::Assigned(Assignment { header, payload: letter.body, group: None }));
            moved = true;
        }
        if let Some(record) = self.unwritten.take() {
            moved |= self.write(scene, bench.pool, record);
        }
        if self.unwritten.is_none() && self.hand.is_none() {
            self.hand = self.take(scene, bench.pool, claims);
        }
        self.set_idle(
            bench.pool,
            self.hand.is_none() && self.unwritten.is_none(),
            scene.place.is_manager(),
        );
        if is_remote && self.outlived != scene.session {
            // A rank with mates asks only between tasks, since it then has to wait for the answer.
            let may_ask = !self.inbox.is_called() && (self.is_idle || scene.place.seats == 1);
            moved |= self.inbox.intake.tend(scene, bench.pool, may_ask);
        }

        let header = match &self.hand {
            Some(
                Hand::Claimed(header)
                | Hand::Assigned(Assignment { header, .. })
                | Hand::Own(Batch { header, .. }),
            ) => Some(*header),
            Some(Hand::Fetching(_)) | None => None,
        };
        let away = header.and_then(|header| self.paces.get(header.callback as usize)?.each());
        if is_remote && shipping::is_due(scene, bench.pool, now, away, self.last_was_job) {
            if !shipping::ship(scene, bench.pool, now) {
                return moved;
            }
            moved = true;
        }
        let Some(header) = header else { return moved };
        // A long letter moves only while its sender is in MPI. A group cannot wait for that: the
        // manager may be in it already, and reads nothing until this rank joins.
        if away.is_none_or(|away| away >= BURST)
            && !scene.place.is_manager()
            && !self.holds_a_group()
            && scene.link.is_sending(Tag::ToManager)
        {
            return moved;
        }
        self.run_hand(bench, header);
        if is_remote
            && scene.place.seats > 1
            && !self.inbox.is_called()
            && self.inbox.assignments.is_empty()
        {
            self.inbox.intake.tend(scene, bench.pool, true);
        }
        true
    }

    fn take<L: Link>(&mut self, scene: &Scene<L>, pool: &mut Pool, claims: bool) -> Option<Hand> {
        let waits = self.inbox.has_answered() || self.inbox.intake.must_wait(scene.place.seats);
        if waits && !self.inbox.has_a_group_to_join() {
            return None;
        }
        if let Some(next) = self.inbox.assignments.front() {
            let is_due = next.header.is_of_session(scene.session);
            return is_due
                .then(|| self.inbox.assignments.pop_front())
                .flatten()
                .map(Hand::Assigned);
        }
        let claims = claims && self.outlived != scene.session;
        let hand = claims.then(|| self.claim(scene, pool)).flatten();
        if hand.is_none() {
            self.inbox.answer_roll_call(scene);
        }
        hand
    }

    fn claim<L: Link>(&mut self, scene: &Scene<L>, pool: &mut Pool) -> Option<Hand> {
        self.payload.clear();
        let header = pool.ring.claim(self.keeps_apart(), &mut self.payload)?;
        self.accept(scene, header)
    }

    fn keeps_apart(&self) -> bool {
        self.pace.fit(VERY_SHORT) > 0
    }

    /// For the manager, with an empty hand.
    pub fn hold(&mut self, batch: Batch) {
        self.hand = Some(Hand::Own(batch));
    }

    /// For the manager, with an empty hand. It releases nothing while it is in a callback, so it
    /// leaves the kinds that take longest to others.
    pub fn claim_a_short_task<L: Link>(&mut self, scene: &Scene<L>, pool: &mut Pool) {
        let time = |header: &Header| self.paces.get(header.callback as usize)?.each();
        self.payload.clear();
        let header = pool.ring.claim_cheapest(
            |header| time(header).unwrap_or(0).max(BURST).ilog2(),
            &mut self.payload,
        );
        self.hand = header.and_then(|header| self.accept(scene, header));
    }

    #[inline]
    fn accept<L: Link>(&mut self, scene: &Scene<L>, header: Header) -> Option<Hand> {
        if !header.is_of_session(scene.session) {
            self.outlived = scene.session;
            give_back(scene, vec![Batch::new(header, std::mem::take(&mut self.payload).into())]);
            return None;
        }
        if header.flags & BESIDE == 0 {
            return Some(Hand::Claimed(header));
        }
        scene.tell_manager(ToManager::Fetch(header.first), &[]);
        Some(Hand::Fetching(header))
    }

    fn set_idle(&mut self, pool: &Pool, is_idle: bool, is_manager: bool) {
        if std::mem::replace(&mut self.is_idle, is_idle) != is_idle && !is_manager {
            pool.word(Word::Idle).fetch_add(if is_idle { 1 } else { u64::MAX }, Relaxed);
        }
    }

    /// Whether the rank holds a task that it has yet to run or to report.
    pub fn has_work_in_hand(&self) -> bool {
        self.hand.is_some() || self.unwritten.is_some() || self.inbox.has_a_group_to_join()
    }

    fn holds_a_group(&self) -> bool {
        matches!(self.hand, Some(Hand::Assigned(Assignment { group: Some(_), .. })))
    }

    /// Whether the other members of a group may be counting on this rank.
    pub fn is_promised(&self) -> bool {
        self.inbox.has_answered() || self.inbox.has_a_group_to_join() || self.holds_a_group()
    }

    /// For a rank that will run nothing more: the group that waits for it, if there is one.
    pub fn take_group(&mut self) -> Option<Group> {
        match &mut self.hand {
            Some(Hand::Assigned(Assignment { group: group @ Some(_), .. })) => group.take(),
            _ => self.inbox.assignments.front_mut()?.group.take(),
        }
    }

    /// The rank is leaving `dole_finish`.
    pub fn leave<L: Link>(&mut self, scene: &Scene<L>, pool: &mut Pool) {
        self.set_idle(pool, false, false);
        if scene.place.pool != 0 {
            self.inbox.intake.leave(scene, pool);
        }
    }

    fn run_hand<L: Link, R: Runner>(&mut self, bench: &mut Bench<L, R>, header: Header) {
        let (scene, callback) = (bench.scene, header.callback as usize);
        if self.paces.len() <= callback {
            self.paces.resize(callback + 1, Pace::default());
        }
        let began = scene.link.now();
        let count = match self.hand.take().expect("the header is the hand's") {
            Hand::Claimed(_) => self.run_burst(bench, header),
            Hand::Fetching(_) => unreachable!("it cannot run without its payload"),
            Hand::Assigned(assignment) => self.run_assignment(bench, assignment),
            Hand::Own(batch) => {
                let sort =
                    bench.call(&mut self.inbox, &mut self.output, &header, &batch.parts, None);
                self.report(scene, bench.pool, header.first, sort);
                1
            }
        };
        let took = scene.link.now() - began;
        self.paces[callback].observe(count, took);
        self.pace.observe(count, took);
        self.last_was_job = is_job(header.first);
        // The line is read by every rank, so it is written only when that matters.
        let (shared, own) = (bench.pool.get(Word::TaskTime), self.pace.each().unwrap_or(0).max(1));
        if shared.abs_diff(own) > own / 2 {
            bench.pool.set(Word::TaskTime, own);
        }
    }

    /// Runs the claimed task, and more of its kind if they are short. Returns how many.
    #[inline(never)]
    fn run_burst<L: Link, R: Runner>(
        &mut self,
        bench: &mut Bench<L, R>,
        mut header: Header,
    ) -> u64 {
        let (scene, callback) = (bench.scene, header.callback);
        // The manager must see a job's end at once, to release what waits for it.
        let most = if is_job(header.first) { 1 } else { self.paces[callback as usize].fit(BURST) };
        let (tick, apart, flags) = (scene.link.tick(), self.keeps_apart(), header.flags);
        // Only the clock shows that tasks have turned slow. The manager's mates can look less
        // often, since it takes their results and fills their ring.
        let has_duties = scene.place.pool != 0 || scene.place.is_manager();
        let (mut payload, mut count) = (std::mem::take(&mut self.payload), 0u64);
        let unlike = loop {
            let sort = bench.call(&mut self.inbox, &mut self.output, &header, &[&payload], None);
            count += 1;
            if !self.report(scene, bench.pool, header.first, sort)
                || count >= most
                || ((has_duties || count.is_multiple_of(4)) && scene.link.tick() != tick)
            {
                break None;
            }
            payload.clear();
            match bench.pool.ring.claim(apart, &mut payload) {
                Some(next)
                    if (next.callback, next.flags) == (callback, flags) && !is_job(next.first) =>
                {
                    header = next
                }
                other => break other,
            }
        };
        self.payload = payload;
        self.hand = unlike.and_then(|header| self.accept(scene, header));
        count
    }

    fn run_assignment<L: Link, R: Runner>(
        &mut self,
        bench: &mut Bench<L, R>,
        assignment: Assignment,
    ) -> u64 {
        let Assignment { header, mut payload, group } = assignment;
        if let Some(group) = &group {
            payload = bench.runner.join(group, payload.clone().map(drop)).and(payload);
        }
        let leads = group.as_ref().map(|group| group.members[0] == bench.scene.place.rank);
        let sort = match payload {
            Ok(payload) => {
                bench.call(&mut self.inbox, &mut self.output, &header, &[payload], leads)
            }
            Err(error) => self.output.end_as(&error.into()),
        };
        if group.is_some() {
            bench.runner.part();
        }
        self.report(bench.scene, bench.pool, header.first, sort);
        1
    }

    /// Passes on how a task ended. False if the lane has no room for that yet.
    #[inline(always)]
    fn report<L: Link>(
        &mut self,
        scene: &Scene<L>,
        pool: &mut Pool,
        ticket: u64,
        sort: u32,
    ) -> bool {
        let size = self.output.result.len();
        // A letter to oneself copies nothing.
        if pool.lanes[scene.place.seat].can_carry(size)
            && !(size >= LARGE && scene.place.is_manager())
        {
            return self.write(scene, pool, Record { ticket, size: size as u32, sort });
        }
        let payload = Bytes::from(std::mem::take(&mut self.output.result));
        scene.tell_manager(ToManager::Record { ticket, sort }, &[payload]);
        true
    }

    #[inline(always)]
    fn write<L: Link>(&mut self, scene: &Scene<L>, pool: &mut Pool, record: Record) -> bool {
        let written = pool.lanes[scene.place.seat].write(record, &self.output.result);
        if !written {
            self.unwritten = Some(record);
        }
        written
    }
}
