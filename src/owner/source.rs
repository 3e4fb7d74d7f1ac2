//! An owner's tasks that may start and that it has not handed out, best first: plain ones in
//! batches, and jobs, most of which are still the engine's.

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};

use bytes::{Bytes, BytesMut};

use super::job;
use crate::balance::{Batch, FOR_GROUP, Header, JOB, MAY_ADOPT, OF_GUEST, SINGLY, Supply};
use crate::compose::{Engine, Id, Job, Pick, Reach, is_job};

/// Small inputs are gathered in buffers of this size.
const GATHERED: usize = 64 << 10;
pub const LARGEST_GATHERED: usize = GATHERED / 8;

/// Which job stays for the rank itself, and is not published.
#[derive(Clone, Copy, PartialEq)]
pub enum Keeping {
    Nothing,
    /// The newest of a guest, whose input is here.
    OfGuest,
    /// Also one of those that have just been released, and a short one if there is: nothing more is
    /// released while it runs.
    AnyJob,
}

pub struct Source {
    engine: Engine,
    /// Plain tasks, by first id.
    plain: BTreeMap<u64, Batch>,
    /// The latest plain tasks, which the next insertion may join.
    open: Header,
    open_payloads: BytesMut,
    /// The few jobs that have been drawn from the engine, or have come back.
    jobs: VecDeque<Batch>,
    /// The tasks and the bytes in all three.
    count: u64,
    bytes: usize,
    tables: BytesMut,
    /// What this owner's headers have in common.
    like: Header,
    usual_flags: u64,
    keeping: Keeping,
    /// While all its guests are of this insertion or later ones, their jobs wait.
    bar: Option<Id>,
}

impl Source {
    pub fn new(rank: usize, reach: Reach, has_others: bool) -> Source {
        let mut engine = Engine::new(reach);
        engine.set_lending(has_others);
        let usual_flags = if has_others { MAY_ADOPT } else { 0 };
        Source {
            engine,
            plain: BTreeMap::new(),
            open: Header::default(),
            open_payloads: BytesMut::new(),
            jobs: VecDeque::new(),
            count: 0,
            bytes: 0,
            tables: BytesMut::new(),
            like: Header { owner: rank as u32, flags: usual_flags, ..Header::default() },
            usual_flags,
            keeping: Keeping::Nothing,
            bar: None,
        }
    }

    #[inline]
    pub fn engine(&mut self) -> &mut Engine {
        &mut self.engine
    }

    #[inline]
    pub fn set_stamp(&mut self, stamp: u64) {
        self.like.stamp = stamp;
    }

    /// While priorities are in use, no rank holds a task ahead, or runs children out of their order.
    #[inline]
    pub fn uses_priorities(&self) -> bool {
        self.like.has(SINGLY)
    }

    pub fn forget_priorities(&mut self) {
        self.like.flags = self.usual_flags;
    }

    /// How many it has, besides the jobs of guests' searches.
    #[inline]
    pub fn own_count(&self) -> u64 {
        self.count + self.engine.offered(Pick::Unpinned) as u64
    }

    /// Has no effect unless it holds up all the jobs of guests that there are now.
    pub fn bar_guests(&mut self, bar: Option<Id>) {
        self.bar = bar.filter(|&bar| self.engine.first_searched() >= Some(bar));
    }

    /// How many jobs of guests' searches it has, unless they are barred.
    #[inline]
    pub fn searched(&self) -> usize {
        let is_barred = self.bar.is_some_and(|bar| self.engine.first_searched() >= Some(bar));
        if is_barred { 0 } else { self.engine.offered(Pick::Newest) }
    }

    /// What is known of the newest of those before it is taken.
    #[inline]
    pub fn head_of_guest(&self) -> Option<Header> {
        let order = (self.searched() > 0).then(|| self.engine.first_searched())??;
        Some(Header { count: 1, order, flags: JOB | OF_GUEST | SINGLY, ..self.like })
    }

    #[inline]
    pub fn plain_header(&self, id: Id, count: u64, size: usize, callback: u32) -> Header {
        Header { first: id as u64, count, size: size as u64, order: id, callback, ..self.like }
    }

    /// Adds one plain task with an input of at most [`LARGEST_GATHERED`] bytes.
    #[inline]
    pub fn append(&mut self, id: Id, callback: u32, input: &[u8]) {
        let open = &self.open;
        let joins = (open.first + open.count, open.callback, open.size, open.stamp)
            == (id as u64, callback, input.len() as u64, self.like.stamp);
        let has_room = self.open_payloads.capacity() - self.open_payloads.len() >= input.len();
        if !(joins && has_room && open.count > 0) {
            self.seal();
            self.open = self.plain_header(id, 0, input.len(), callback);
            if !has_room {
                self.open_payloads.reserve(GATHERED);
            }
        }
        self.open_payloads.extend_from_slice(input);
        self.open.count += 1;
        self.count += 1;
    }

    fn seal(&mut self) {
        if self.open.count > 0 {
            let batch =
                Batch::new(std::mem::take(&mut self.open), self.open_payloads.split().freeze());
            self.bytes += batch.bytes();
            self.plain.insert(batch.header.first, batch);
        }
    }

    /// Adds new tasks, or puts back some that were taken.
    pub fn push(&mut self, batch: Batch) {
        (self.count, self.bytes) = (self.count + batch.header.count, self.bytes + batch.bytes());
        if batch.header.has(JOB) {
            let at = self
                .jobs
                .partition_point(|job| job.header.precedence() <= batch.header.precedence());
            self.jobs.insert(at, batch);
        } else {
            self.plain.insert(batch.header.first, batch);
        }
    }

    pub fn pack(&mut self, job: Job) -> Batch {
        if job.heritage.priority != 0 {
            self.like.flags = SINGLY;
        }
        let is_of_guest = self.engine.is_of_free_guest(job.ticket);
        job::pack(&job, job::header_of(&job, self.like, is_of_guest), &mut self.tables)
    }

    #[inline]
    fn first_batch(&self) -> Option<&Header> {
        if self.count == 0 {
            return None;
        }
        let plain = self.plain.first_key_value().map(|(_, batch)| &batch.header);
        let plain = plain.into_iter().chain(Some(&self.open).filter(|open| open.count > 0));
        plain.chain(self.jobs.front().map(|job| &job.header)).min_by_key(|head| head.precedence())
    }

    /// The best tasks, the jobs of guests' searches aside.
    pub fn head(&mut self) -> Option<Header> {
        while let Some((priority, root)) = self.engine.peek() {
            if self
                .first_batch()
                .is_some_and(|first| first.precedence() <= (Reverse(priority), root))
            {
                break;
            }
            let job = self.engine.next_job(Pick::Unpinned).expect("just seen");
            let batch = self.pack(job);
            self.push(batch);
        }
        self.first_batch().copied()
    }

    /// The same, unless they need a group of ranks.
    #[inline]
    pub fn head_for_one(&mut self) -> Option<Header> {
        self.head().filter(|head| !head.has(FOR_GROUP))
    }

    /// Takes the batch of [`Source::head`].
    pub fn pop(&mut self) -> Option<Batch> {
        let head = self.head()?;
        if !head.has(JOB) && head.first == self.open.first {
            self.seal();
        }
        let batch = if head.has(JOB) { self.jobs.pop_front()? } else { self.plain.pop_first()?.1 };
        (self.count, self.bytes) = (self.count - batch.header.count, self.bytes - batch.bytes());
        Some(batch)
    }

    /// The job of several ranks that is first in line, if one is.
    pub fn waiting_group(&mut self) -> Option<&Batch> {
        self.head().filter(|head| head.has(FOR_GROUP)).and(self.jobs.front())
    }

    #[inline]
    pub fn keeping(&self) -> Keeping {
        self.keeping
    }

    #[inline]
    pub fn set_keeping(&mut self, keeping: Keeping) {
        self.keeping = keeping;
    }

    pub fn can_spare_of_guest(&self) -> bool {
        self.searched() > (self.keeping != Keeping::Nothing).into()
    }

    /// Whether a `job` is of a guest of this rank's that has others to run.
    pub fn has_more_of_guest(&self, job: &Header) -> bool {
        job.owner == self.like.owner && self.engine.offers_beside(job.first)
    }

    /// The newest job of a guest's search.
    pub fn pop_of_guest(&mut self) -> Option<Batch> {
        self.engine.next_job(Pick::Newest).map(|job| self.pack(job))
    }

    /// The same, unpacked, if it is another run of a `callback` and nothing else is to be seen to.
    #[inline]
    pub fn search_on(&mut self, callback: u32) -> Option<(Header, Job)> {
        let goes_on = !self.uses_priorities() && self.engine.goes_on_with(callback);
        let job = goes_on.then(|| self.engine.next_job(Pick::Newest))??;
        Some((job::header_of(&job, self.like, true), job))
    }

    /// Takes out one task, if it is here.
    pub fn remove(&mut self, ticket: u64) -> bool {
        let holds = |batch: &&Batch| batch.header.tickets().contains(&ticket);
        let found = if is_job(ticket) {
            self.jobs.iter().position(|job| holds(&job)).and_then(|at| self.jobs.remove(at))
        } else {
            self.seal();
            let first =
                self.plain.range(..=ticket).next_back().map(|(_, batch)| batch).filter(holds);
            first.map(|batch| batch.header.first).and_then(|first| self.plain.remove(&first))
        };
        let Some(mut rest) = found else { return false };
        (self.count, self.bytes) = (self.count - rest.header.count, self.bytes - rest.bytes());
        if rest.header.first < ticket {
            let before = rest.split_off_front(ticket - rest.header.first);
            self.push(before);
        }
        if rest.header.count > 1 {
            rest.split_off_front(1);
            self.push(rest);
        }
        true
    }

    /// A copy of a small value, which would otherwise keep a large buffer alive.
    pub fn copy(&mut self, value: &[u8]) -> Bytes {
        let copy = job::carve(&mut self.tables, value.len());
        copy.extend_from_slice(value);
        copy.split().freeze()
    }
}

/// While a job of several ranks is first in line, nothing behind it is handed out.
impl Supply for Source {
    #[inline]
    fn count(&self) -> u64 {
        let waits = self.first_batch().is_some_and(|first| first.has(FOR_GROUP));
        self.searched() as u64 + if waits { 0 } else { self.own_count() }
    }

    fn peek(&mut self) -> Option<Header> {
        self.head_for_one().or_else(|| self.head_of_guest())
    }

    fn draw(&mut self) -> Option<Batch> {
        match self.head() {
            Some(head) if !head.has(FOR_GROUP) => self.pop(),
            _ if !self.can_spare_of_guest() => None,
            _ => self.engine.next_job(Pick::Oldest).map(|job| self.pack(job)),
        }
    }

    fn bytes(&self) -> Option<usize> {
        let has_jobs =
            !self.jobs.is_empty() || self.engine.offered(Pick::Unpinned) + self.searched() > 0;
        (!has_jobs && !self.uses_priorities()).then_some(self.bytes + self.open_payloads.len())
    }
}
