//! Tasks as they travel: a run of like tasks with consecutive tickets, and their inputs.
//!
//! A plain task's ticket is its id, and its payload its input. A job's payload starts with a table
//! of words, and holds each of its inputs at a multiple of 16.

use std::cmp::Reverse;
use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use bytes::{Buf, BufMut, Bytes, BytesMut};
use serde::{Deserialize, Serialize};
use smallvec::{SmallVec, smallvec};

use crate::compose::{Id, Job};

/// The payload is too large for a ring: whoever claims the task asks the manager for it.
pub const BESIDE: u32 = 1;
/// The task holds a serializer, so it is not claimed ahead.
pub const HOLDS: u32 = 2;
/// The task is of an even session. The manager may begin the next session while a rank is still
/// leaving the last, and that rank's program has yet to prepare for the new tasks.
pub const EVEN_SESSION: u32 = 4;

pub const ALIGN: usize = 16;
/// From this size, copying a payload costs more than any other part of handling a task.
pub const LARGE: usize = 16 << 10;
/// A job's inputs up to this size are copied into one buffer with its table.
const SMALL: usize = 1024;

#[derive(Clone, Copy, Debug, Default, Pod, Zeroable, Serialize, Deserialize)]
#[repr(C)]
pub struct Header {
    pub first: u64,
    pub count: u64,
    /// The bytes of each task's payload.
    pub size: u64,
    pub priority: i64,
    /// The insertion that the first task belongs to.
    pub root: Id,
    pub callback: u32,
    pub flags: u32,
}

/// Makes room for `size` bytes at an aligned place in `buffer`. Small payloads that share one
/// allocation are cheaper to make, to clone and to drop, and one that is kept holds little more.
pub fn carve(buffer: &mut BytesMut, size: usize) -> &mut BytesMut {
    const SHARED_BY_A_FEW: usize = 512;
    let padding = buffer.as_ptr().align_offset(ALIGN);
    if buffer.capacity() < padding + size {
        *buffer = BytesMut::with_capacity(size.max(SHARED_BY_A_FEW));
    } else {
        buffer.put_bytes(0, padding);
        buffer.advance(padding);
    }
    buffer
}

static PADDING: [u8; ALIGN] = [0; ALIGN];

pub fn is_padding(part: &[u8]) -> bool {
    part.is_empty() || part.as_ptr() == PADDING.as_ptr()
}

pub fn is_job(ticket: u64) -> bool {
    ticket >> 63 == 1
}

impl Header {
    pub fn tickets(&self) -> Range<u64> {
        self.first..self.first + self.count
    }

    #[inline]
    pub fn is_of_session(&self, session: u64) -> bool {
        (self.flags & EVEN_SESSION != 0) == session.is_multiple_of(2)
    }

    /// The bytes of payload that travel with each task.
    #[inline]
    pub fn stride(&self) -> usize {
        if self.flags & BESIDE == 0 { self.size as usize } else { 0 }
    }

    pub fn payload_bytes(&self) -> usize {
        self.count as usize * self.stride()
    }

    /// Lower goes first.
    pub fn precedence(&self) -> (Reverse<i64>, Id) {
        (Reverse(self.priority), self.root)
    }

    /// The header of `count` of these tasks, after the first `skip`.
    #[inline]
    pub fn part(&self, skip: u64, count: u64) -> Header {
        Header { first: self.first + skip, count, root: self.root + skip as Id, ..*self }
    }
}

pub type Parts = SmallVec<[Bytes; 1]>;

#[derive(Clone, Debug)]
pub struct Batch {
    pub header: Header,
    /// The payloads, end to end. Only a batch of one task has several parts.
    pub parts: Parts,
}

impl Batch {
    pub fn new(header: Header, payloads: Bytes) -> Batch {
        Batch { header, parts: smallvec![payloads] }
    }

    /// Takes off the first `count` tasks, which must leave some.
    pub fn split_off_front(&mut self, count: u64) -> Batch {
        let front = self.header.part(0, count);
        self.header = self.header.part(count, self.header.count - count);
        Batch::new(front, self.parts[0].split_to(front.payload_bytes()))
    }

    /// Its table, with the small inputs, is cut from `tables`.
    pub fn of_job(job: Job, tables: &mut BytesMut) -> Batch {
        let inputs = || [&job.input].into_iter().chain(&*job.inputs);
        let table = [job.index as u64, job.error as u64, job.inputs.len() as u64];
        let most = 64 + inputs().map(|input| input.len().min(SMALL) + 24).sum::<usize>();
        let head = carve(tables, most);
        for word in table.into_iter().chain(inputs().map(|input| input.len() as u64)) {
            head.extend_from_slice(&word.to_ne_bytes());
        }
        let (mut size, mut rest) = (head.len(), Parts::new());
        for input in inputs() {
            let padding = &PADDING[..size.next_multiple_of(ALIGN) - size];
            size += padding.len() + input.len();
            if rest.is_empty() && input.len() <= SMALL {
                head.extend_from_slice(padding);
                head.extend_from_slice(input);
            } else {
                rest.extend([Bytes::from_static(padding), input.clone()]);
            }
        }
        rest.insert(0, head.split().freeze());
        let header = Header {
            first: job.ticket,
            count: 1,
            size: size as u64,
            priority: job.priority,
            root: job.root,
            callback: job.callback,
            flags: if job.holds_serializer { HOLDS } else { 0 },
        };
        Batch { header, parts: rest }
    }
}

/// What a callback may know of its task.
pub struct Inputs<'a> {
    pub index: i64,
    pub error: i32,
    pub own: &'a [u8],
    pub others: Vec<&'a [u8]>,
}

impl<'a> Inputs<'a> {
    /// No input may straddle two of the payload's `parts`.
    #[inline(always)]
    pub fn of(ticket: u64, parts: &'a [impl AsRef<[u8]>]) -> Inputs<'a> {
        match is_job(ticket) {
            true => Inputs::of_job(parts),
            false => Inputs { index: -1, error: 0, own: parts[0].as_ref(), others: Vec::new() },
        }
    }

    fn of_job(parts: &'a [impl AsRef<[u8]>]) -> Inputs<'a> {
        let payload = parts[0].as_ref();
        let word = |n: usize| bytemuck::pod_read_unaligned::<u64>(&payload[n * 8..][..8]);
        let count = word(2) as usize + 1;
        let mut end = (3 + count) * 8;
        let (mut parts, mut before) = (parts, 0);
        let mut inputs = (0..count).map(|n| {
            let start = end.next_multiple_of(ALIGN);
            end = start + word(3 + n) as usize;
            while end > before + parts[0].as_ref().len() {
                before += parts[0].as_ref().len();
                parts = &parts[1..];
            }
            &parts[0].as_ref()[start - before..end - before]
        });
        let own = inputs.next().expect("every task has an input");
        Inputs { index: word(0) as i64, error: word(1) as i32, own, others: inputs.collect() }
    }
}

/// Batches as a letter's message and body.
pub fn pack(batches: Vec<Batch>) -> (Vec<Header>, Vec<Bytes>) {
    (
        batches.iter().map(|batch| batch.header).collect(),
        batches.into_iter().flat_map(|batch| batch.parts).collect(),
    )
}

pub fn unpack(headers: Vec<Header>, mut body: Bytes) -> impl Iterator<Item = Batch> {
    headers.into_iter().map(move |header| Batch::new(header, body.split_to(header.payload_bytes())))
}
