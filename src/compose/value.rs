//! The bytes that pass between the parts of a computation.

use std::collections::VecDeque;
use std::rc::Rc;

use bytes::Bytes;

use super::{JobFailure, Outcome};
use crate::error::{Error, Result};
use crate::headroom::{Need, growth};

/// A concatenation starts with this much room, so that a few numbers do not make it move.
const LEAST_JOINED: usize = 64;

/// What the first callbacks of a computation receive.
#[derive(Clone, Default)]
pub struct Arguments {
    pub input: Bytes,
    pub inputs: Option<Rc<[Bytes]>>,
}

impl From<Bytes> for Arguments {
    fn from(input: Bytes) -> Arguments {
        Arguments { input, inputs: None }
    }
}

pub enum Value {
    Whole(Bytes),
    Joined(Joined),
}

/// A concatenation. It can grow at either end, so that the smaller side is the one copied, and a
/// deep recursion does not copy its results once for each level.
pub struct Joined {
    bytes: VecDeque<u8>,
    /// Kept only if a next step may read them apart.
    parts: Option<Box<Apart>>,
}

/// The parts of a concatenation.
#[derive(Default)]
struct Apart(Vec<Bytes>);

impl Value {
    pub fn empty() -> Self {
        Value::Whole(Bytes::new())
    }

    pub fn joining(parts: Vec<Bytes>) -> Result<Self> {
        let mut joined = Joined::new(true);
        parts.into_iter().try_for_each(|part| joined.push(Value::Whole(part)))?;
        Ok(Value::Joined(joined))
    }

    pub fn into_arguments(self) -> Arguments {
        match self {
            Value::Whole(input) => input.into(),
            Value::Joined(joined) => Arguments {
                input: Vec::from(joined.bytes).into(),
                inputs: joined.parts.map(|parts| parts.0.into()),
            },
        }
    }

    pub fn into_bytes(self) -> Bytes {
        self.into_arguments().input
    }
}

impl Joined {
    #[inline]
    fn new(keep_parts: bool) -> Self {
        Joined { bytes: VecDeque::new(), parts: keep_parts.then(Box::default) }
    }

    #[inline]
    fn push(&mut self, part: Value) -> Result<()> {
        match (part, self.parts.as_deref_mut()) {
            (part, Some(Apart(parts))) => {
                let part = part.into_bytes();
                Need::AcceptedWork
                    .check(growth::<Bytes>(parts.capacity(), parts.len() + 1), parts.len())?;
                parts.try_reserve(1)?;
                parts.push(part.clone());
                self.append(&part)
            }
            (Value::Whole(part), None) => self.append(&part),
            (Value::Joined(mut other), None) if other.bytes.len() > self.bytes.len() => {
                std::mem::swap(&mut self.bytes, &mut other.bytes);
                self.append(other.bytes.make_contiguous())?;
                self.bytes.rotate_right(other.bytes.len());
                Ok(())
            }
            (Value::Joined(other), None) => {
                let (front, back) = other.bytes.as_slices();
                self.append(front).and_then(|()| self.append(back))
            }
        }
    }

    #[inline]
    fn append(&mut self, bytes: &[u8]) -> Result<()> {
        let (length, room) = (self.bytes.len(), self.bytes.capacity());
        if length + bytes.len() > room {
            let wanted = LEAST_JOINED.max(length + bytes.len());
            Need::AcceptedWork.check(growth::<u8>(room, wanted), 0)?;
            self.bytes.try_reserve(wanted - length)?;
        }
        self.bytes.extend(bytes);
        Ok(())
    }
}

/// Joins numbered values in order, as they arrive in any order.
pub struct Gather {
    joined: Joined,
    /// Whether each value is itself parts, of which the whole is made.
    splices: bool,
    next: u64,
    /// Those from `next` on.
    early: VecDeque<Option<Value>>,
}

impl Gather {
    #[inline]
    pub fn new(keep_parts: bool) -> Self {
        Self { joined: Joined::new(keep_parts), splices: false, next: 0, early: VecDeque::new() }
    }

    pub fn splicing(self, splices: bool) -> Self {
        Self { splices: splices && self.joined.parts.is_some(), ..self }
    }

    pub fn put(&mut self, number: u64, value: Value) -> Result<()> {
        let offset = (number - self.next) as usize;
        if offset > 0 {
            if offset >= self.early.len() {
                Need::AcceptedWork.check(growth::<Value>(self.early.capacity(), offset + 1), 0)?;
                self.early.try_reserve(offset + 1 - self.early.len())?;
                self.early.resize_with(offset + 1, || None);
            }
            self.early[offset] = Some(value);
            return Ok(());
        }
        let mut ready = Some(value);
        while let Some(value) = ready {
            match value {
                Value::Joined(part) if self.splices => part
                    .parts
                    .into_iter()
                    .flat_map(|parts| parts.0)
                    .try_for_each(|part| self.joined.push(Value::Whole(part)))?,
                value => self.joined.push(value)?,
            }
            self.next += 1;
            self.early.pop_front();
            ready = self.early.front_mut().and_then(Option::take);
        }
        Ok(())
    }

    #[inline]
    pub fn finish(&mut self) -> Value {
        Value::Joined(std::mem::replace(&mut self.joined, Joined::new(false)))
    }
}

impl<V> Outcome<V> {
    pub(super) fn map<W>(self, convert: impl FnOnce(V) -> W) -> Outcome<W> {
        match self {
            Outcome::Value(value) => Outcome::Value(convert(value)),
            Outcome::Failed(failure) => Outcome::Failed(failure),
            Outcome::Cancelled => Outcome::Cancelled,
            Outcome::Dropped => Outcome::Dropped,
        }
    }
}

impl<V> From<Error> for Outcome<V> {
    fn from(Error { status, message }: Error) -> Self {
        Outcome::Failed(Box::new(JobFailure { status, code: 0, message }))
    }
}
