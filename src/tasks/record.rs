//! How a callback's end travels to the manager: a record, and a payload padded to 16 bytes.

use bytemuck::{Pod, Zeroable};
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::batch::ALIGN;
use crate::compose::{Child, Failure, Kind, Outcome, RawRule, Report};
use crate::error::{Error, Status};
use crate::transport::decode;

/// The payload is the result.
pub const VALUE: u32 = 0;
/// The payload is an encoded [`Ending`].
pub const ENDING: u32 = 1;
/// Between pools: the records that follow are of the rank in `ticket`.
pub const FROM_RANK: u32 = 2;
/// Between pools: `ticket` is how many tasks the pool likes to hold ahead.
pub const APPETITE: u32 = 3;
/// As `ENDING`, of a task that was cancelled with the worker's clock past the deadline.
pub const LATE: u32 = 4;

#[derive(Clone, Copy, Debug, Pod, Zeroable, Serialize, Deserialize)]
#[repr(C)]
pub struct Record {
    pub ticket: u64,
    pub size: u32,
    pub sort: u32,
}

pub const RECORD: usize = size_of::<Record>();

impl Record {
    #[inline]
    pub fn at(bytes: &[u8], at: usize) -> Record {
        bytemuck::pod_read_unaligned(&bytes[at..at + RECORD])
    }

    /// With its payload.
    #[inline]
    pub fn length(&self) -> usize {
        RECORD + (self.size as usize).next_multiple_of(ALIGN)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Spawn {
    pub kind: Kind,
    pub input: Bytes,
    pub rules: Vec<(i32, i64)>,
}

/// Any end but a plain value.
#[derive(Serialize, Deserialize)]
pub enum Ending {
    Failed { status: Status, code: i32, message: String },
    Cancelled,
    Dropped,
    Spawned { result: Option<Bytes>, children: Vec<Spawn> },
}

impl Ending {
    /// The message, if the callback failed.
    pub fn failure(&self) -> Option<&str> {
        if let Ending::Failed { message, .. } = self { Some(message) } else { None }
    }
}

impl From<Error> for Ending {
    fn from(Error { status, message }: Error) -> Ending {
        Ending::Failed { status, code: 0, message }
    }
}

impl From<Ending> for Report {
    fn from(ending: Ending) -> Report {
        Report::Ended(match ending {
            Ending::Failed { status, code, message } => {
                Outcome::Failed(Box::new(Failure { status, code, message }))
            }
            Ending::Cancelled => Outcome::Cancelled,
            Ending::Dropped => Outcome::Dropped,
            Ending::Spawned { result, children } => {
                let child = |Spawn { kind, input, rules }| {
                    let rules = rules.into_iter().map(|(type_, value)| RawRule { type_, value });
                    Child { kind, input, rules: rules.collect() }
                };
                return Report::Spawned {
                    result,
                    children: children.into_iter().map(child).collect(),
                };
            }
        })
    }
}

pub fn report(sort: u32, payload: Bytes) -> Report {
    match sort {
        VALUE => Report::Ended(Outcome::Value(payload)),
        _ => decode::<Ending>(&payload).into(),
    }
}
