//! Results that have not been yielded.

use std::collections::BTreeMap;
use std::ops::Range;

use bytes::Bytes;
use rangemap::RangeMap;

use super::blocks::Blocks;
use crate::balance::Record;
use crate::compose::{Id, Kind, Outcome};
use crate::error::{Error, Status};
use crate::options::Order;

/// Results that wait for the program, on its manager, before no more work is started for it.
pub const MOST_WAITING: usize = 128 << 20;

pub enum Contents {
    /// A record with a value for each id, as they came.
    Records(Bytes),
    /// The same for every id.
    Outcome(Outcome),
}

/// The results of consecutive ids.
pub struct Segment {
    pub ids: Range<Id>,
    pub kind: Kind,
    pub rank: i32,
    pub contents: Contents,
}

/// One result, until the next is taken.
pub struct Yielded<'a> {
    pub id: Id,
    pub kind: Kind,
    pub rank: i32,
    pub value: std::result::Result<&'a [u8], &'a Outcome>,
}

#[derive(Default)]
pub struct Results {
    /// The segment that is being yielded, and the offset of its next record.
    current: Option<(Segment, usize)>,
    /// Those that follow it, in the order of yielding.
    ready: Blocks<Segment>,
    /// How many results the two hold.
    available: u64,
    /// Those of every segment that has not been begun.
    bytes: usize,
    /// Under `order=insertion`: segments that wait for earlier ones, and the id they wait for.
    early: BTreeMap<Id, Segment>,
    awaited: Id,
    /// Ids whose results there was no room to keep, by kind. Neighbours merge, so they take none.
    /// Those that may be yielded, and those that wait for earlier ones.
    unkept: RangeMap<Id, Kind>,
    unkept_early: RangeMap<Id, Kind>,
    /// Finds a ready segment by its first id. Only rules need that, so it is built on demand.
    index: BTreeMap<Id, u64>,
    indexed: u64,
}

impl Segment {
    pub fn of(ids: Range<Id>, kind: Kind, rank: i32, outcome: Outcome) -> Segment {
        Segment { ids, kind, rank, contents: Contents::Outcome(outcome) }
    }

    pub fn unkept(ids: Range<Id>, kind: Kind) -> Segment {
        Segment::of(ids, kind, -1, no_room().into())
    }

    fn bytes(&self) -> usize {
        size_of::<Segment>()
            + match &self.contents {
                Contents::Records(bytes) | Contents::Outcome(Outcome::Value(bytes)) => bytes.len(),
                Contents::Outcome(_) => 0,
            }
    }
}

fn no_room() -> Error {
    Status::Memory
        .because("there was no memory to keep its result; take results as they come, with dole_run")
}

impl Results {
    #[inline]
    pub fn available(&self) -> u64 {
        self.available
    }

    /// The memory that results take until they are yielded.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// With nothing outstanding: the next id is the first that `order=insertion` would wait for.
    pub fn restart(&mut self, next_id: Id) {
        self.awaited = next_id;
    }

    /// Adds results that are yielded as [`Segment::unkept`].
    pub fn push_unkept(&mut self, order: Order, ids: Range<Id>, kind: Kind) {
        if order == Order::Insertion {
            self.unkept_early.insert(ids, kind);
            return self.release_early();
        }
        self.available += (ids.end - ids.start) as u64;
        self.unkept.insert(ids, kind);
    }

    pub fn push(&mut self, order: Order, segment: Segment) {
        self.bytes += segment.bytes();
        if order == Order::Insertion && segment.ids.start != self.awaited {
            self.early.insert(segment.ids.start, segment);
            return;
        }
        self.release(segment);
        if order == Order::Insertion {
            self.release_early();
        }
    }

    fn release(&mut self, segment: Segment) {
        self.available += (segment.ids.end - segment.ids.start) as u64;
        self.awaited = segment.ids.end;
        self.ready.push_back(segment);
    }

    fn release_early(&mut self) {
        loop {
            if let Some(segment) = self.early.remove(&self.awaited) {
                self.release(segment);
            } else if let Some((ids, &kind)) = self.unkept_early.get_key_value(&self.awaited) {
                let ids = ids.clone();
                self.unkept_early.remove(ids.clone());
                (self.available, self.awaited) =
                    (self.available + (ids.end - ids.start) as u64, ids.end);
                self.unkept.insert(ids, kind);
            } else {
                return;
            }
        }
    }

    #[inline]
    pub fn next(&mut self) -> Option<Yielded<'_>> {
        if self.current.as_ref().is_none_or(|(segment, _)| segment.ids.is_empty()) {
            self.advance();
        }
        let (Segment { ids, kind, rank, contents }, offset) = self.current.as_mut()?;
        self.available -= 1;
        let value = match &*contents {
            Contents::Records(records) => {
                let value;
                (_, value, *offset) = Record::at(records, *offset);
                Ok(value)
            }
            Contents::Outcome(Outcome::Value(value)) => Ok(&value[..]),
            Contents::Outcome(other) => Err(other),
        };
        Some(Yielded { id: ids.next()?, kind: *kind, rank: *rank, value })
    }

    fn advance(&mut self) {
        // The lower id goes first, which keeps `order=insertion`.
        if let Some((ids, &kind)) = self.unkept.first_range_value()
            && self.ready.front().is_none_or(|next| ids.start < next.ids.start)
        {
            let ids = ids.clone();
            self.unkept.remove(ids.clone());
            self.current = Some((Segment::unkept(ids, kind), 0));
            return;
        }
        self.current = self.ready.pop_front().map(|segment| (segment, 0));
        if let Some((segment, _)) = &self.current {
            self.index.remove(&segment.ids.start);
            self.bytes -= segment.bytes();
        }
    }

    /// The value of an id that has ended (empty if it has none), unless it has been yielded.
    pub fn find(&mut self, id: Id) -> Option<Bytes> {
        if self.unkept.contains_key(&id) || self.unkept_early.contains_key(&id) {
            return Some(Bytes::new());
        }
        let Range { start, end } = self.ready.numbers();
        for number in self.indexed.max(start)..end {
            self.index.insert(self.ready[number].ids.start, number);
        }
        self.indexed = end;
        let ready = self.index.range(..=id).next_back().map(|(_, &number)| &self.ready[number]);
        let early = self.early.range(..=id).next_back().map(|(_, segment)| segment);
        let current = self.current.as_ref().map(|(segment, offset)| (segment, *offset));
        let mut candidates =
            ready.into_iter().chain(early).map(|segment| (segment, 0)).chain(current);
        let (segment, mut offset) = candidates.find(|(segment, _)| segment.ids.contains(&id))?;
        Some(match &segment.contents {
            Contents::Records(records) => {
                (segment.ids.start..id).for_each(|_| offset = Record::at(records, offset).2);
                records.slice_ref(Record::at(records, offset).1)
            }
            Contents::Outcome(Outcome::Value(value)) => value.clone(),
            Contents::Outcome(_) => Bytes::new(),
        })
    }
}
