//! Active tasks that the manager has not handed out, best first.

use std::collections::{BTreeMap, HashMap, VecDeque};

use bytes::{Bytes, BytesMut};

use super::batch::{BESIDE, Batch, Header, Parts, is_job};

/// Small inputs are gathered in buffers of this size.
const GATHERED: usize = 64 << 10;
pub const LARGEST_GATHERED: usize = GATHERED / 8;

pub struct Queue {
    /// Plain tasks, by first id.
    plain: BTreeMap<u64, Batch>,
    /// The latest plain tasks, which the next insertion may join.
    open: Header,
    open_payloads: BytesMut,
    /// The few jobs that have been drawn from the engine.
    jobs: VecDeque<Batch>,
    /// Payloads too large for a ring, until their tasks have ended.
    pub beside: HashMap<u64, Parts>,
    largest_payload: usize,
    /// How many tasks there are.
    pub length: u64,
}

impl Queue {
    pub fn new(largest_payload: usize) -> Queue {
        Queue {
            plain: BTreeMap::new(),
            open: Header::default(),
            open_payloads: BytesMut::new(),
            jobs: VecDeque::new(),
            beside: HashMap::new(),
            largest_payload,
            length: 0,
        }
    }

    /// Adds one plain task with an input of at most [`LARGEST_GATHERED`] bytes.
    #[inline]
    pub fn append(&mut self, header: Header, input: &[u8]) {
        let open = &self.open;
        let joins = (open.first + open.count, open.callback, open.size)
            == (header.first, header.callback, header.size);
        let has_room = self.open_payloads.capacity() - self.open_payloads.len() >= input.len();
        if !(joins && has_room && open.count > 0) {
            self.seal();
            self.open = header.part(0, 0);
            if !has_room {
                self.open_payloads.reserve(GATHERED);
            }
        }
        self.open_payloads.extend_from_slice(input);
        self.open.count += 1;
        self.length += 1;
    }

    fn seal(&mut self) {
        if self.open.count > 0 {
            let batch =
                Batch::new(std::mem::take(&mut self.open), self.open_payloads.split().freeze());
            self.plain.insert(batch.header.first, batch);
        }
    }

    /// Adds new tasks, or puts back some that were taken.
    pub fn push(&mut self, batch: Batch) {
        self.length += batch.header.count;
        if is_job(batch.header.first) {
            let at = self
                .jobs
                .partition_point(|job| job.header.precedence() <= batch.header.precedence());
            self.jobs.insert(at, batch);
        } else {
            self.plain.insert(batch.header.first, batch);
        }
    }

    /// The best tasks.
    pub fn head(&self) -> Option<Header> {
        let plain = self
            .plain
            .values()
            .next()
            .map(|batch| batch.header)
            .or(Some(self.open).filter(|open| open.count > 0));
        plain
            .into_iter()
            .chain(self.jobs.front().map(|job| job.header))
            .min_by_key(Header::precedence)
    }

    /// The best tasks, as they will go into a ring.
    pub fn head_for_ring(&self) -> Option<Header> {
        let head = self.head()?;
        Some(if head.stride() > self.largest_payload {
            Header { count: 1, flags: head.flags | BESIDE, ..head }
        } else {
            head
        })
    }

    /// Takes up to `most` of the tasks of [`Queue::head`], with their payloads.
    pub fn pop(&mut self, most: u64) -> Option<Batch> {
        let head = self.head()?;
        let mut batch = if is_job(head.first) {
            self.jobs.pop_front()?
        } else {
            if self.plain.is_empty() {
                self.seal();
            }
            self.plain.pop_first()?.1
        };
        if most < batch.header.count {
            let front = batch.split_off_front(most);
            self.plain.insert(batch.header.first, std::mem::replace(&mut batch, front));
        }
        self.length -= batch.header.count;
        Some(batch)
    }

    /// Takes up to `most` of the tasks of [`Queue::head_for_ring`].
    pub fn pop_for_ring(&mut self, most: u64) -> Option<Batch> {
        let head = self.head_for_ring()?;
        let mut batch = self.pop(most.min(head.count))?;
        if head.flags != batch.header.flags {
            batch.header.flags = head.flags;
            self.beside
                .insert(head.first, std::mem::replace(&mut batch.parts, [Bytes::new()].into()));
        }
        Some(batch)
    }

    /// Takes out one task, if it is here.
    pub fn remove(&mut self, ticket: u64) -> bool {
        if is_job(ticket) {
            let Some(at) = self.jobs.iter().position(|job| job.header.first == ticket) else {
                return false;
            };
            self.jobs.remove(at);
        } else {
            self.seal();
            let holder = self.plain.range(..=ticket).next_back();
            let Some((&first, _)) =
                holder.filter(|(_, batch)| batch.header.tickets().contains(&ticket))
            else {
                return false;
            };
            let mut rest = self.plain.remove(&first).expect("just seen");
            if first < ticket {
                self.plain.insert(first, rest.split_off_front(ticket - first));
            }
            if rest.header.count > 1 {
                rest.split_off_front(1);
                self.plain.insert(ticket + 1, rest);
            }
        }
        self.length -= 1;
        true
    }
}
