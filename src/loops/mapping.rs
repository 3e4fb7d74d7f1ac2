//! `dole_for` and `dole_for_range`: loops whose results fill an array.

use std::ops::Range;

use super::Gear;
use super::attempts::{no_input, retry, run_each};
use super::close::run_all;
use super::delivery::Delivery;
use super::harvest::Harvest;
use super::outbox::{Fragment, Keeper};
use super::run::{Run, Running, SpanEnd};
use super::shape::Shape;
use super::start::{Body, LONGEST_SPAN, Manner, stretch};
use crate::balance::Supply;
use crate::context::Context;
use crate::error::{Result, try_allocate};

/// What a rank with no array computes into at a time, unless one callback needs more.
const SCRATCH: usize = 1 << 20;

/// A rank's results: its own array, or scratch space if it passed none.
struct MapResults<'a> {
    array: Option<&'a mut [u8]>,
    scratch: Vec<u8>,
    size: usize,
}

impl<'a> MapResults<'a> {
    fn new(array: Option<&'a mut [u8]>, size: usize) -> MapResults<'a> {
        MapResults { array: array.filter(|_| size > 0), scratch: Vec::new(), size }
    }

    #[inline]
    fn bytes_of(&self, items: &Range<u64>) -> Range<usize> {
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
        if items.is_empty() || self.size == 0 {
            return;
        }
        let span = self.bytes_of(&items);
        let bytes = self
            .array
            .as_deref()
            .map_or_else(|| &self.scratch[..span.len()], |all| &all[span.clone()]);
        let mut outcome = self.queue(items.clone(), bytes, &mut running.gear.delivery);
        if running.run.terms().is_journalled {
            let write = |into: &mut Vec<u8>| into.extend_from_slice(bytes);
            outcome = outcome.and(running.gear.pulses.add(items, (bytes.len(), true), write));
        }
        outcome.unwrap_or_else(|error| running.fail(error));
    }

    #[inline]
    fn queue(&self, items: Range<u64>, bytes: &[u8], delivery: &mut Delivery) -> Result<()> {
        match (delivery.publishes(), &self.array) {
            (false, _) => {}
            (true, Some(_)) => {
                delivery.outbox().add_from_array(items.clone(), self.bytes_of(&items))
            }
            (true, None) => delivery.outbox().add_copy(items, bytes)?,
        }
        Ok(())
    }

    /// The most items that there is room for at once.
    fn limit(&self) -> u64 {
        let fitting = SCRATCH.checked_div(self.size).filter(|_| self.array.is_none());
        fitting.map_or(u64::MAX, |fitting| fitting.max(1) as u64)
    }

    /// Collective: opens the loop, if there is room for one item.
    fn start(
        &mut self,
        gear: &mut Gear,
        context: &mut Context,
        shape: Shape,
        body: Body,
        own: Result<()>,
    ) -> Result<Run> {
        let own = own.and_then(|()| self.room(&(0..shape.items().min(1))).map(drop));
        let manner = Manner {
            body,
            wants_results: self.array.is_some(),
            limit: self.limit(),
            lingers: true,
            recorded: (self.size, 0, 0),
            has_outputs: false,
            outputs: "",
        };
        gear.start(context, shape, manner, own, self)
    }
}

impl Keeper for MapResults<'_> {
    #[inline]
    fn array(&mut self) -> &mut [u8] {
        self.array.as_deref_mut().unwrap_or_default()
    }

    fn accept(&mut self, piece: Fragment, fill: &dyn Fn(&mut [u8])) {
        let at = piece.first as usize * self.size + piece.offset as usize;
        fill(&mut self.array()[at..][..piece.length as usize]);
    }
}

impl Supply for MapResults<'_> {}

impl Harvest for MapResults<'_> {
    fn restore(&mut self, items: Range<u64>, bytes: &[u8], delivery: &mut Delivery) -> Result<()> {
        let span = self.bytes_of(&items);
        if let Some(array) = &mut self.array {
            array[span].copy_from_slice(bytes);
        }
        self.queue(items, bytes, delivery)
    }
}

/// The room for a span, or none after a fault, which stops the loop.
#[inline]
fn room<'r>(
    running: &mut Running,
    results: &'r mut MapResults,
    items: &Range<u64>,
) -> Option<&'r mut [u8]> {
    running.context.note.take();
    results.room(items).map_err(|error| running.fail(error)).ok()
}

/// Collective: runs `body` on each index, and its part of the results.
pub fn for_each(
    gear: &mut Gear,
    context: &mut Context,
    shape: Shape,
    own: Result<()>,
    array: Option<&mut [u8]>,
    mut body: impl FnMut(i64, &mut [u8]) -> i32,
) -> Result<()> {
    let mut results = MapResults::new(array, shape.size);
    let run = &mut results.start(gear, context, shape, Body::Index, own)?;
    let stretch = stretch(context, shape.items() / context.team.place().ranks as u64);
    let most = results.limit().min(LONGEST_SPAN);
    run_all(&mut Running { context, gear, run }, &mut results, most, |running, results, items| {
        let Some(room) = room(running, results, &items) else { return };
        let first = shape.index_of(items.start);
        let mut call = |n: usize| body(first + n as i64, &mut room[n * shape.size..]);
        let (count, code) = run_each(
            running.context,
            (items.end - items.start) as usize,
            if running.run.is_near_slow(items.start) { 1 } else { stretch },
            &mut call,
        );
        let end = items.start + count as u64;
        let ending = retry(running, end - 1..end, code, || call(count - 1), no_input);
        results.publish(items.start..end - u64::from(ending != SpanEnd::Succeeded), running);
        running.finished(items.start..end, end - 1..end, ending);
    })
}

/// Collective: runs `body` on ranges of indices, and their part of the results.
pub fn for_ranges(
    gear: &mut Gear,
    context: &mut Context,
    shape: Shape,
    own: Result<()>,
    array: Option<&mut [u8]>,
    mut body: impl FnMut(i64, i64, &mut [u8]) -> i32,
) -> Result<()> {
    let mut results = MapResults::new(array, shape.size);
    let run = &mut results.start(gear, context, shape, Body::Range, own)?;
    run_all(
        &mut Running { context, gear, run },
        &mut results,
        u64::MAX,
        |running, results, items| {
            let Some(room) = room(running, results, &items) else { return };
            let mut call = || body(shape.index_of(items.start), shape.index_of(items.end), room);
            let ending = retry(running, items.clone(), call(), call, no_input);
            if ending == SpanEnd::Succeeded {
                results.publish(items.clone(), running);
            }
            running.finished(items.clone(), items, ending);
        },
    )
}
