//! `dole_loop_begin`, `dole_loop_next` and `dole_loop_end`: loops whose body stays in the program.

use std::ops::Range;

use super::Loops;
use super::close::{ENDS, LEAVES_EARLY};
use super::delivery::Audience;
use super::mapping::{Results, largest_range};
use super::run::{Run, setting};
use super::start::{Manner, Shape};
use crate::collective::{Argument, Call};
use crate::context::Context;
use crate::error::{Result, Status, fail};
use crate::resume::Stopped;

pub struct Iteration {
    run: Run,
    /// The chunk that the program is working on, and the last that it was given.
    current: Option<Range<u64>>,
    last: Range<u64>,
    exhausted: bool,
    /// This rank's chunks, if they may be gathered.
    chunks: Option<Chunks>,
}

/// Ranges, each as its distance from the one before and its length: about two bytes.
#[derive(Default)]
struct Chunks {
    encoded: Vec<u8>,
    encoded_end: u64,
    latest: Range<u64>,
}

impl Chunks {
    fn add(&mut self, items: Range<u64>) {
        if items.start == self.latest.end {
            self.latest.end = items.end;
            return;
        }
        let Range { start, end } = std::mem::replace(&mut self.latest, items);
        let entry = (start.wrapping_sub(self.encoded_end) as i64, end - start);
        postcard::to_io(&entry, &mut self.encoded).expect("a vector can be written to");
        self.encoded_end = end;
    }

    fn iter(&self) -> impl Iterator<Item = Range<u64>> {
        let (mut rest, mut end) = (&self.encoded[..], 0u64);
        let decoded = std::iter::from_fn(move || {
            let ((distance, length), after): ((i64, u64), _) =
                postcard::take_from_bytes(rest).ok()?;
            let start = end.wrapping_add_signed(distance);
            (rest, end) = (after, start + length);
            Some(start..end)
        });
        decoded.chain([self.latest.clone()]).filter(|items| !items.is_empty())
    }
}

/// The array of `dole_loop_end_gather`, and the size of an element.
pub type Gather<'a> = (&'a mut [u8], usize);

fn no_results() -> Results<'static> {
    Results::new(None, 0)
}

impl Loops {
    /// The shape of the iterator loop that is open, if one is.
    pub fn open_shape(&self) -> Option<Shape> {
        self.open.as_ref().map(|open| open.run.shape)
    }

    /// Collective.
    pub fn begin(&mut self, context: &mut Context, shape: Shape, may_gather: bool) -> Result<()> {
        let manner = Manner {
            wants_results: false,
            largest_bite: largest_range(context, &shape),
            lingers: false,
        };
        let (run, _) = self.start(context, shape, manner, Ok(()), None, &mut no_results())?;
        let chunks = may_gather.then(Chunks::default);
        context.note.take();
        self.open = Some(Iteration { run, current: None, last: 0..0, exhausted: false, chunks });
        Ok(())
    }

    #[inline]
    pub fn next_chunk(&mut self, context: &mut Context) -> Result<Option<Range<i64>>> {
        let Some(open) = &mut self.open else {
            fail!(State, "dole_loop_next was called with no loop open; call dole_loop_begin first");
        };
        if open.exhausted {
            return Ok(None);
        }
        let mut running = super::run::Running {
            context,
            stock: &self.stock,
            delivery: &mut self.delivery,
            run: &mut open.run,
        };
        if let Some(items) = open.current.take() {
            running.ran(items, None);
        }
        let Some(items) = running.next_span(&mut no_results(), u64::MAX)? else {
            open.exhausted = true;
            running.tend(&mut no_results());
            open.run.claims.supply.announce_dry(&setting(&context.team, &self.stock));
            return Ok(None);
        };
        if let Some(chunks) = &mut open.chunks {
            chunks.add(items.clone());
        }
        (open.current, open.last) = (Some(items.clone()), items.clone());
        Ok(Some(open.run.shape.index_of(items.start)..open.run.shape.index_of(items.end)))
    }

    /// Collective. `name` is that of the call, and `own` what this rank found wrong with it.
    pub fn end(
        &mut self,
        context: &mut Context,
        name: &'static str,
        code: i32,
        mut own: Result<()>,
        gather: Option<Gather>,
    ) -> Result<()> {
        let arguments =
            [Argument::Number("result_size", gather.as_ref().map_or(0, |(_, size)| *size as i128))];
        let call = Call { name, arguments: &arguments };
        let Some(Iteration { mut run, current, last, exhausted, chunks }) = self.open.take() else {
            let closed = Status::State.because(format!(
                "{name} was called with no loop open; call dole_loop_begin first"
            ));
            return call.agree(&context.team, Err(closed), Default::default()).map(drop);
        };
        if gather.is_some() && chunks.is_none() {
            own =
                Err(Status::State
                    .because("to gather, the loop must start with dole_loop_begin_gather"));
        }
        self.delivery.subscribe(&context.team.place, gather.is_some());
        let running = &mut self.running(context, &mut run);
        let failure = (code != 0).then(|| running.failed(last, code, true));
        if let Some(items) = current {
            running.ran(items, failure.as_deref());
        }
        if !exhausted {
            running.stop();
        }
        let flags = ENDS | if exhausted { 0 } else { LEAVES_EARLY };
        let (flags, mut tally) = running.settle(&mut no_results(), call, own, flags)?;

        let succeeded = flags == ENDS && tally.as_ref().is_ok_and(|vote| vote.sums[3] == 0);
        if let (Some((array, size @ 1..)), Some(chunks), true) = (gather, chunks, succeeded) {
            let team = &running.context.team;
            running.delivery.start(
                team,
                Audience { ranks: team.place.ranks as u64, beyond_the_managers_pool: true },
            );
            let mut results = Results::new(Some(array), size);
            for items in chunks.iter() {
                running.delivery.outbox.add_from_array(items.clone(), results.bytes_of(&items));
                running.wait_while(&mut results, |running| running.delivery.is_backed_up())?;
            }
            tally = running.settle(&mut results, call, Ok(()), ENDS)?.1;
        }
        self.conclude(context, run, tally, (Stopped::OtherLoop, 0))
    }

    /// Collective: fails the call `name`, made while a loop is open. The loop stays open, unless
    /// another rank is ending it.
    pub fn refuse_while_open(&mut self, context: &mut Context, name: &'static str) -> Result<()> {
        let mut open = self.open.take().expect("a loop is open");
        let own = Err(Status::State
            .because(format!("{name} was called while a loop is open; call dole_loop_end first")));
        let (flags, tally) = self.running(context, &mut open.run).settle(
            &mut no_results(),
            Call::named(name),
            own,
            0,
        )?;
        if flags & ENDS == 0 {
            self.open = Some(open);
        }
        tally.map(drop)
    }
}
