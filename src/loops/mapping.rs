//! `dole_for` and `dole_for_range`: loops whose results fill an array.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use super::Loops;
use super::delivery::Delivery;
use super::outbox::{Record, Store};
use super::run::{Running, Work};
use super::start::{Manner, Shape};
use super::stock::STOPPED;
use crate::context::Context;
use crate::error::{Result, try_allocate};
use crate::options::{OnError, Schedule};

/// The most indices that `dole_for` runs between readings of the clock.
const LONGEST_SPAN: u64 = 128;
/// What a rank with no array computes into at a time, unless one callback needs more.
const SCRATCH: usize = 256 << 10;

/// A rank's results: its own array, or scratch space if it passed none.
pub struct Results<'a> {
    array: Option<&'a mut [u8]>,
    scratch: Vec<u8>,
    size: usize,
}

impl<'a> Results<'a> {
    pub fn new(array: Option<&'a mut [u8]>, size: usize) -> Results<'a> {
        Results { array: array.filter(|_| size > 0), scratch: Vec::new(), size }
    }

    #[inline]
    pub fn bytes_of(&self, items: &Range<u64>) -> Range<usize> {
        items.start as usize * self.size..items.end as usize * self.size
    }

    #[inline]
    fn room(&mut self, items: &Range<u64>) -> Result<&mut [u8]> {
        if self.array.is_some() {
            let bytes = self.bytes_of(items);
            return Ok(&mut self.array()[bytes]);
        }
        let length = (items.end - items.start) as usize * self.size;
        if self.scratch.len() < length {
            self.scratch = try_allocate(length)?;
            self.scratch.resize(length, 0);
        }
        Ok(&mut self.scratch[..length])
    }

    /// Passes on the results of `items`, which were computed at the start of the last room.
    #[inline]
    fn publish(&mut self, items: Range<u64>, running: &mut Running) {
        if items.is_empty() {
            return;
        }
        let span = self.bytes_of(&items);
        let bytes = self
            .array
            .as_deref()
            .map_or_else(|| &self.scratch[..span.len()], |all| &all[span.clone()]);
        if let Some(records) = &mut running.run.records {
            records.add(items.clone(), bytes, true);
        }
        self.queue(items, bytes, running.delivery);
    }

    #[inline]
    fn queue(&self, items: Range<u64>, bytes: &[u8], delivery: &mut Delivery) {
        match (delivery.publishes, &self.array) {
            (false, _) => {}
            (true, Some(_)) => delivery.outbox.add_from_array(items.clone(), self.bytes_of(&items)),
            (true, None) => delivery.outbox.add_copy(items, bytes),
        }
    }

    fn manner(&self, largest_bite: u64) -> Manner {
        let fitting = if self.array.is_none() && self.size > 0 {
            (SCRATCH / self.size) as u64
        } else {
            u64::MAX
        };
        Manner {
            wants_results: self.array.is_some(),
            largest_bite: largest_bite.min(fitting).max(1),
            lingers: true,
        }
    }
}

impl Store for Results<'_> {
    #[inline]
    fn array(&mut self) -> &mut [u8] {
        self.array.as_deref_mut().unwrap_or_default()
    }

    fn accept(&mut self, record: Record, fill: &dyn Fn(&mut [u8])) {
        let at = record.first as usize * self.size + record.offset as usize;
        fill(&mut self.array()[at..][..record.length as usize]);
    }
}

impl Work for Results<'_> {
    fn restore(&mut self, items: Range<u64>, bytes: &[u8], delivery: &mut Delivery) {
        let span = self.bytes_of(&items);
        if let Some(array) = &mut self.array {
            array[span].copy_from_slice(bytes);
        }
        self.queue(items, bytes, delivery);
    }
}

/// The most indices to give a callback that cannot be interrupted. However cheap they have been,
/// the next may be costly, so this keeps any one callback to a small part of the loop.
pub fn largest_range(context: &Context, shape: &Shape) -> u64 {
    let each = shape.indices() / context.team.place.ranks as u64;
    (each >> 14).max((each / 64).min(32)).max(1)
}

impl Running<'_> {
    /// Reruns a callback that returned `code` while it fails and has retries left.
    #[cold]
    pub fn retry(&mut self, mut code: i32, mut again: impl FnMut() -> i32) -> i32 {
        for _ in 0..self.context.options.retries {
            if code != 0 {
                self.context.note.take();
                code = again();
            }
        }
        code
    }

    pub fn stops_on_error(&self) -> bool {
        self.context.options.on_error == OnError::Stop
    }

    /// The room for a span, or none after a fault, which stops the loop.
    #[inline]
    fn room<'r>(&mut self, results: &'r mut Results, items: &Range<u64>) -> Option<&'r mut [u8]> {
        self.context.note.take();
        results.room(items).map_err(|error| self.fail(error)).ok()
    }
}

impl Loops {
    /// Collective: runs `body` on each index, and its part of the results.
    pub fn for_each(
        &mut self,
        context: &mut Context,
        shape: Shape,
        own: Result<()>,
        array: Option<&mut [u8]>,
        mut body: impl FnMut(i64, &mut [u8]) -> i32,
    ) -> Result<()> {
        let mut results = Results::new(array, shape.size);
        let own = own.and_then(|()| results.room(&(0..shape.items().min(1))).map(drop));
        let manner =
            results.manner(if context.options.deadline.is_some() { 1 } else { LONGEST_SPAN });
        self.run_passes(context, shape, manner, own, &mut results, |running, results| {
            // An idle rank ends a span early, so that it can have the rest.
            let heeded =
                if running.run.claims.plan.schedule == Schedule::Auto { u64::MAX } else { STOPPED };
            let attention = running.stock.attention();
            while let Some(items) = running.next_span(results, manner.largest_bite)? {
                let Some(room) = running.room(results, &items) else { break };
                let (first, count) =
                    (shape.index_of(items.start), (items.end - items.start) as usize);
                let (mut n, mut code) = (0, 0);
                while n < count {
                    code = body(first + n as i64, &mut room[n * shape.size..]);
                    n += 1;
                    if code != 0 || attention.load(Relaxed) & heeded != 0 {
                        break;
                    }
                }
                if code != 0 {
                    code = running.retry(code, || {
                        body(first + n as i64 - 1, &mut room[(n - 1) * shape.size..])
                    });
                }
                let end = items.start + n as u64;
                let failure = (code != 0)
                    .then(|| running.failed(end - 1..end, code, running.stops_on_error()));
                results.publish(items.start..end - u64::from(code != 0), running);
                running.ran(items.start..end, failure.as_deref());
            }
            Ok(())
        })
    }

    /// Collective: runs `body` on ranges of indices, and their part of the results.
    pub fn for_ranges(
        &mut self,
        context: &mut Context,
        shape: Shape,
        own: Result<()>,
        array: Option<&mut [u8]>,
        mut body: impl FnMut(i64, i64, &mut [u8]) -> i32,
    ) -> Result<()> {
        let mut results = Results::new(array, shape.size);
        let own = own.and_then(|()| results.room(&(0..shape.items().min(1))).map(drop));
        let manner = results.manner(largest_range(context, &shape));
        self.run_passes(context, shape, manner, own, &mut results, |running, results| {
            while let Some(items) = running.next_span(results, u64::MAX)? {
                let Some(room) = running.room(results, &items) else { break };
                let mut call =
                    || body(shape.index_of(items.start), shape.index_of(items.end), room);
                let code = match call() {
                    0 => 0,
                    code => running.retry(code, call),
                };
                let failure = (code != 0)
                    .then(|| running.failed(items.clone(), code, running.stops_on_error()));
                if code == 0 {
                    results.publish(items.clone(), running);
                }
                running.ran(items, failure.as_deref());
            }
            Ok(())
        })
    }
}
