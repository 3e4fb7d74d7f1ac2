//! How a result travels to its owner: a record, and a payload padded to 16 bytes.

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

use crate::host::ALIGN;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sort {
    /// The payload is the result.
    Value,
    /// The payload says, in the owner's terms, what happened instead.
    Other,
}

#[derive(Clone, Copy, Debug, Pod, Zeroable, Serialize, Deserialize)]
#[repr(C)]
pub struct Record {
    pub ticket: u64,
    size: u32,
    /// One more than the rank that ran it, above one bit for the sort.
    source: u32,
}

pub const RECORD: usize = size_of::<Record>();

impl Record {
    /// `rank` is -1 if no callback ran.
    #[inline]
    pub fn new(ticket: u64, sort: Sort, rank: i32) -> Record {
        Record { ticket, size: 0, source: ((rank + 1) as u32) << 1 | sort as u32 }
    }

    #[inline]
    pub(super) fn sized(self, size: usize) -> [u8; RECORD] {
        bytemuck::cast(Record { size: size as u32, ..self })
    }

    /// The record at `at` among others, its payload, and where the next one starts.
    #[inline]
    pub fn at(records: &[u8], at: usize) -> (Record, &[u8], usize) {
        let record: Record = bytemuck::pod_read_unaligned(&records[at..at + RECORD]);
        let (start, size) = (at + RECORD, record.size as usize);
        (record, &records[start..start + size], start + size.next_multiple_of(ALIGN))
    }

    pub fn each(records: &[u8]) -> impl Iterator<Item = (Record, &[u8])> {
        let mut at = 0;
        std::iter::from_fn(move || {
            let (record, payload, next) = (at < records.len()).then(|| Record::at(records, at))?;
            at = next;
            Some((record, payload))
        })
    }

    #[inline]
    pub fn sort(&self) -> Sort {
        if self.source & 1 == 0 { Sort::Value } else { Sort::Other }
    }

    #[inline]
    pub fn rank(&self) -> i32 {
        (self.source >> 1) as i32 - 1
    }
}
