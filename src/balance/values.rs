//! Packs batches into letters, so that a large input of many jobs reaches a rank only once.
//!
//! The jobs' owner names each large value, and says when no job that reads it is out any more. Until
//! then every rank that has been sent the value keeps it, and is sent only its name.

use std::collections::HashMap;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::batch::{Batch, JOB, Parts};
use crate::error::Result;
use crate::host::{ALIGN, Header};

/// Sending less than this again costs about as much as the letter that frees it.
const LEAST_NAMED: usize = 256 << 10;
/// How many values the owner lets others keep for jobs that it has yet to hand out.
const MOST_UNREAD: usize = 8;
static PADDING: [u8; ALIGN] = [0; ALIGN];

/// The owner's rank, and a number.
pub type Name = (u32, u64);

/// What a sender knows of the large values that a letter's jobs read.
#[derive(Default)]
pub struct Readership<'a> {
    /// Those that the receiver has.
    pub known: &'a [Name],
    /// The ranks of the receiver's host, if that is another; and the next of many jobs that wait.
    pub seats: usize,
    pub next: Option<&'a Batch>,
}

impl Readership<'_> {
    /// Whether much of the receiver's host is about to read a `value` that comes with some `jobs`.
    fn is_wide(&self, value: &Bytes, jobs: &[Batch]) -> bool {
        let reads = |job: &&Batch| job.parts.iter().any(|part| is_same(part, value));
        let readers = jobs.iter().filter(reads).count();
        self.seats > 1
            && ((readers > 1 && 2 * readers >= self.seats) || self.next.filter(reads).is_some())
    }
}

fn is_same(one: &Bytes, other: &Bytes) -> bool {
    std::ptr::eq(&one[..], &other[..])
}

/// Whether a batch has a value that is worth naming.
pub fn reads_large_value(batch: &Batch) -> bool {
    batch.header.has(JOB) && batch.parts.iter().any(|part| part.len() >= LEAST_NAMED)
}

#[derive(Serialize, Deserialize)]
enum Part {
    Enclosed {
        size: usize,
        name: Option<Name>,
        /// The receiver copies it to its mates, so that it crosses to their host only once.
        is_shared: bool,
    },
    Known(Name),
}

/// A batch, less the bytes that are in the letter's body.
#[derive(Serialize, Deserialize)]
pub struct Packed(Header, Vec<Part>);

struct Cached {
    name: Name,
    bytes: Bytes,
    /// The ranks that have it from this one.
    given_to: Vec<usize>,
    /// On its owner: how many jobs that read it are out.
    readers: Option<usize>,
}

#[derive(Default)]
pub struct Values {
    /// Oldest first.
    values: Vec<Cached>,
    named: u64,
    read_by: HashMap<u64, Vec<Name>>,
}

impl Values {
    fn find(&mut self, bytes: &Bytes) -> Option<&mut Cached> {
        let mut values = self.values.iter_mut().filter(|_| bytes.len() >= LEAST_NAMED);
        values.find(|value| is_same(&value.bytes, bytes))
    }

    fn get(&mut self, name: Name) -> Option<&mut Cached> {
        self.values.iter_mut().find(|value| value.name == name)
    }

    /// For the owner of a job that is about to go out.
    pub fn lend(&mut self, job: &Batch) {
        self.ended(job.header.first);
        for part in job.parts.iter().filter(|part| part.len() >= LEAST_NAMED) {
            if self.find(part).is_none() {
                self.named += 1;
                let name = (job.header.owner, self.named);
                self.values.push(Cached {
                    name,
                    bytes: part.clone(),
                    given_to: Vec::new(),
                    readers: Some(0),
                });
            }
            // A value of another owner's is kept for the job whose guest this is.
            if let Some(Cached { name, readers: Some(readers), .. }) = self.find(part) {
                let name = *name;
                *readers += 1;
                self.read_by.entry(job.header.first).or_default().push(name);
            }
        }
    }

    /// For the owner of a job that has ended.
    #[inline]
    pub fn ended(&mut self, ticket: u64) {
        if self.read_by.is_empty() {
            return;
        }
        for name in self.read_by.remove(&ticket).unwrap_or_default() {
            self.get(name).into_iter().flat_map(|value| &mut value.readers).for_each(|n| *n -= 1);
        }
    }

    /// For the owner: a value that nothing will read, or the oldest of too many that might be read.
    #[inline]
    pub fn next_unwanted(&self) -> Option<Name> {
        let unread = || self.values.iter().filter(|value| value.readers == Some(0));
        let is_unwanted = |value: &&Cached| value.given_to.is_empty() || value.bytes.is_unique();
        let oldest = || unread().next().filter(|_| unread().count() > MOST_UNREAD);
        unread().find(is_unwanted).or_else(oldest).map(|value| value.name)
    }

    /// Returns the ranks that must be told too.
    pub fn forget(&mut self, name: Name) -> Vec<usize> {
        let at = self.values.iter().position(|value| value.name == name);
        at.map_or(Vec::new(), |at| self.values.remove(at).given_to)
    }

    /// On every rank, when no job is out.
    pub fn clear(&mut self) {
        self.values.clear();
    }

    pub fn names(&self) -> Vec<Name> {
        self.values.iter().map(|value| value.name).collect()
    }

    pub fn keep(&mut self, name: Name, bytes: Bytes) -> Bytes {
        if self.get(name).is_none() {
            self.values.push(Cached { name, bytes, given_to: Vec::new(), readers: None });
        }
        self.get(name).expect("just kept").bytes.clone()
    }

    /// The bytes of a value, if `rank` has not had them from here.
    pub fn give(&mut self, name: Name, rank: usize) -> Option<Bytes> {
        let value = self.get(name).filter(|value| !value.given_to.contains(&rank))?;
        value.given_to.push(rank);
        Some(value.bytes.clone())
    }

    /// The message and body of a letter for a `rank`.
    pub fn pack(
        &mut self,
        batches: &[Batch],
        rank: usize,
        readership: Readership,
    ) -> (Vec<Packed>, Vec<Bytes>) {
        let (mut body, mut length) = (Vec::new(), 0usize);
        let mut pack = |is_job: bool, bytes: &Bytes| {
            let name = self.find(bytes).filter(|_| is_job).map(|value| value.name);
            if let Some(name) = name
                .filter(|&name| readership.known.contains(&name) || self.give(name, rank).is_none())
            {
                return Part::Known(name);
            }
            let (size, padding) = (bytes.len(), length.next_multiple_of(ALIGN) - length);
            length += padding + size;
            body.extend(
                [Bytes::from_static(&PADDING[..padding]), bytes.clone()]
                    .into_iter()
                    .filter(|b| !b.is_empty()),
            );
            let is_shared = name.is_some() && readership.is_wide(bytes, batches);
            Part::Enclosed { size, name, is_shared }
        };
        let packed = batches.iter().map(|Batch { header, parts }| {
            Packed(*header, parts.iter().map(|part| pack(header.has(JOB), part)).collect())
        });
        (packed.collect(), body)
    }

    /// Also gives the values that this rank should copy to its mates.
    pub fn unpack(&mut self, packed: Vec<Packed>, body: Result<Bytes>) -> (Vec<Batch>, Vec<Name>) {
        let (mut at, mut shared) = (0usize, Vec::new());
        let mut unpack = |part| match part {
            Part::Known(name) => Some(self.get(name)?.bytes.clone()),
            Part::Enclosed { size, name, is_shared } => {
                let start = at.next_multiple_of(ALIGN);
                at = start + size;
                let bytes = body.as_ref().ok()?.slice(start..at);
                shared.extend(name.filter(|_| is_shared));
                Some(name.map_or(bytes.clone(), |name| self.keep(name, bytes)))
            }
        };
        let batches = packed.into_iter().map(|Packed(header, parts)| {
            let parts: Vec<_> = parts.into_iter().map(&mut unpack).collect();
            parts
                .into_iter()
                .collect::<Option<Parts>>()
                .map_or(Batch::lost(header), |parts| Batch { header, parts })
        });
        (batches.collect(), shared)
    }
}
