//! `dole_balance`: a loop over the items that each rank owns. A rank runs its own straight from its
//! arrays. Those that others take travel with their inputs, and their results come back.

use std::ops::Range;

use bytes::Bytes;

use super::Gear;
use super::attempts::{no_input, retry, run_each};
use super::census::Share;
use super::close::run_all;
use super::costs::{CostMap, last_cost};
use super::delivery::Audience;
use super::failures::Failure;
use super::harvest::Harvest;
use super::outbox::{Fragment, Keeper};
use super::plan::Plan;
use super::run::{Run, Running, SpanEnd};
use super::shape::Shape;
use super::start::{Body, LONGEST_SPAN, header, stretch, stride};
use super::terms::{Ownership, Terms};
use super::tiles::Tiling;
use crate::balance::{AT_HOME, Arrival, Batch, Header, Record, Returns, Sort, Supply};
use crate::collective::{Argument, Call};
use crate::context::Context;
use crate::error::{Error, Result, try_allocate, try_copy};
use crate::observe::{Label, Progress};
use crate::options::Schedule;
use crate::team::{Team, Vote};
use crate::transport::{Place, decode, encode};

/// Flags of the opening vote. The rank: has no items; had to wait or to help at the last call.
const HAS_NONE: u64 = 1 << 1;
const WAS_UNEVEN: u64 = 1 << 2;
/// The inputs and results of one callback on another rank's items, unless one item needs more.
const SCRATCH: usize = 4 << 20;

type Trailer = [u64; 2];

/// The arrays of some items.
pub enum Buffers<'a> {
    InPlace(&'a mut [u8]),
    Apart(&'a [u8], &'a mut [u8]),
}

/// What a rank passes.
pub struct OwnItems<'a> {
    pub count: u64,
    pub input_size: usize,
    pub result_size: usize,
    pub buffers: Buffers<'a>,
}

impl OwnItems<'_> {
    fn inputs(&self, items: &Range<u64>) -> &[u8] {
        let (Buffers::InPlace(&mut ref all) | Buffers::Apart(&ref all, _)) = self.buffers;
        &all[items.start as usize * self.input_size..items.end as usize * self.input_size]
    }

    #[inline]
    fn part(&mut self, items: Range<usize>) -> Buffers<'_> {
        let results = items.start * self.result_size..items.end * self.result_size;
        match &mut self.buffers {
            Buffers::InPlace(all) => Buffers::InPlace(&mut all[results]),
            Buffers::Apart(inputs, all) => Buffers::Apart(
                &inputs[items.start * self.input_size..items.end * self.input_size],
                &mut all[results],
            ),
        }
    }

    fn results(&mut self, items: Range<usize>) -> &mut [u8] {
        let (Buffers::InPlace(results) | Buffers::Apart(_, results)) = self.part(items);
        results
    }
}

struct Owned<'a> {
    own: OwnItems<'a>,
    costs: CostMap,
    fault: Option<Error>,
}

impl Owned<'_> {
    /// A value is the results; their number, which a size of zero would not tell; and their time.
    fn take(&mut self, record: Record, payload: &[u8], account: &mut Share) {
        let count = match record.sort() {
            Sort::Value => {
                let (results, trailer) = payload.split_at(payload.len() - size_of::<Trailer>());
                let [count, took]: Trailer = bytemuck::pod_read_unaligned(trailer);
                let first = record.ticket;
                self.own.results(first as usize..(first + count) as usize).copy_from_slice(results);
                self.costs.add(first..first + count, took);
                count
            }
            Sort::Other => {
                let (failure, text): (Failure, _) = decode(payload);
                let listed = account.failures.add(failure, record.rank() as usize, text);
                self.fault = self.fault.take().or(listed.err());
                failure.end.abs_diff(failure.begin)
            }
        };
        account.done += count;
        account.returning = account.returning.wrapping_sub(1);
    }
}

impl Keeper for Owned<'_> {
    fn accept(&mut self, _: Fragment, _: &dyn Fn(&mut [u8])) {
        unreachable!("results go to their owners alone");
    }
}

impl Supply for Owned<'_> {
    fn load(&mut self, batch: &mut Batch) {
        let inputs = self.own.inputs(&batch.header.tickets());
        let header = Header { flags: 0, ..batch.header };
        *batch =
            try_copy(inputs).map_or(Batch::lost(header), |copy| Batch::new(header, copy.into()));
    }
}

impl Harvest for Owned<'_> {
    fn collect(&mut self, team: &Team, returns: &mut Returns, account: &mut Share) -> bool {
        let mut take = |arrival| match arrival {
            Arrival::One(record, Ok(payload)) => self.take(record, &payload, account),
            Arrival::One(_, Err(error)) => {
                (self.fault, account.returning) = (Some(error), account.returning.wrapping_sub(1))
            }
            Arrival::Records(records) => Record::each(&records)
                .for_each(|(record, payload)| self.take(record, payload, account)),
        };
        let nearby = returns.collect_nearby(team.place(), 0, &mut take);
        std::iter::from_fn(|| returns.receive(team)).map(take).count() > 0 || nearby
    }

    fn fault(&mut self) -> Option<Error> {
        self.fault.take()
    }
}

/// Runs some items, which are the first of `arrays`. Returns how many it ran, and the last of them
/// with its ending; the others have succeeded.
#[inline]
fn run_items(
    running: &mut Running,
    first: u64,
    arrays: &mut OwnItems,
    stretch: Option<usize>,
    body: &mut impl FnMut(u64, Buffers) -> i32,
) -> (Range<u64>, SpanEnd) {
    let (count, size) = (arrays.count as usize, arrays.input_size);
    // A retry must see the input that the failed attempt may have overwritten.
    let saves =
        matches!(arrays.buffers, Buffers::InPlace(_)) && running.context.options.retries > 0;
    let mut saved = Vec::new();
    let mut call = |arrays: &mut OwnItems, items: Range<usize>| {
        if saves {
            saved.clear();
            saved.extend_from_slice(arrays.results(items.clone()));
        }
        let code = body(items.len() as u64, arrays.part(items.clone()));
        if saves && code != 0 {
            arrays.results(items).copy_from_slice(&saved);
        }
        code
    };
    running.context.note.take();
    let (last, code) = match stretch {
        None => (0..count, call(arrays, 0..count)),
        Some(stretch) => {
            let (ran, code) = run_each(running.context, count, stretch, |n| call(arrays, n..n + 1));
            (ran - 1..ran, code)
        }
    };
    let items = first + last.start as u64..first + last.end as u64;
    let input = match code != 0 && size > 0 && running.context.options.retries > 0 {
        true => try_copy(arrays.inputs(&(last.start as u64..last.end as u64))).map(Bytes::from),
        false => no_input(),
    };
    (items.clone(), retry(running, items, code, || call(arrays, last.clone()), || input))
}

/// Runs items of another rank's, and sends it their results.
fn run_for_owner(
    running: &mut Running,
    own: &OwnItems,
    items: Range<u64>,
    stretch: Option<usize>,
    body: &mut impl FnMut(u64, Buffers) -> i32,
) -> Result<()> {
    let (&OwnItems { input_size, result_size, .. }, count) = (own, items.end - items.start);
    let (&Header { owner, callback: in_place, .. }, payloads) =
        (running.run.hand().header(), running.run.hand().payloads());
    let inputs = &payloads[..count as usize * input_size];
    let mut results = try_allocate(count as usize * result_size + size_of::<Trailer>())?;
    let buffers = if in_place == 1 {
        results.extend_from_slice(inputs);
        Buffers::InPlace(&mut results)
    } else {
        results.resize(count as usize * result_size, 0);
        Buffers::Apart(inputs, &mut results)
    };
    let arrays = &mut OwnItems { count, input_size, result_size, buffers };
    let (last, ending) = run_items(running, items.start, arrays, stretch, body);
    let succeeded =
        (if ending == SpanEnd::Succeeded { last.end } else { last.start } - items.start) as usize;
    let (mut done, mut failure, mut text) = (succeeded as u64, None, None);
    if let SpanEnd::Failed(code) = ending {
        let (_, note) = failure.insert(running.failure(last.clone(), code));
        (done, text) = (last.end - items.start, note.clone().or(Some(format!("code {code}"))));
    }
    let took = running.ran(items.start..last.end, done, text.as_deref());
    let send = |running: &mut Running, sort, payload: &mut Vec<u8>| {
        let team = &running.context.team;
        running.gear.returns.put(
            team,
            owner as usize,
            Record::new(items.start, sort, team.place().rank as i32),
            payload,
        );
        running.run.account().returning = running.run.account().returning.wrapping_add(1);
    };
    if succeeded > 0 {
        results.truncate(succeeded * result_size);
        results.extend_from_slice(bytemuck::bytes_of::<Trailer>(&[succeeded as u64, took]));
        send(running, Sort::Value, &mut results);
    }
    failure.into_iter().for_each(|failure| send(running, Sort::Other, &mut encode(&failure)));
    Ok(())
}

/// Collective: agrees on the arguments, and gives the run and the batches that this rank starts with.
fn open(
    gear: &mut Gear,
    context: &mut Context,
    shape: Shape,
    own: &Result<OwnItems>,
    form: Body,
) -> Result<(Run, Vec<Header>)> {
    let (entered, place) = (context.enter(), *context.team.place());
    let (past, costs) = (gear.history.recall(&shape), gear.costs.recall(&shape));
    let (count, input_size) = own.as_ref().map_or((0, 0), |own| (own.count, own.input_size));
    let was_helped =
        past.zip(costs).is_some_and(|(past, costs)| costs.total() > past.took + past.took / 8);
    let flags = if count == 0 { HAS_NONE } else { 0 }
        | if past.is_some_and(|past| past.was_even) && !was_helped { 0 } else { WAS_UNEVEN };
    let arguments = [
        Argument::Number("input_size", input_size as i128),
        Argument::Number("result_size", shape.size as i128),
    ];
    let (call, checked) = (
        Call { name: shape.name, arguments: &arguments },
        own.as_ref().map(drop).map_err(Error::clone),
    );
    gear.delivery.subscribe(&place, false);
    let Vote { flags, sums: [items, ..], .. } =
        context.agree(call, checked, Vote { flags, sums: [count, 0, 0], ..Vote::default() })?;

    let (team, options, ordinal) = (&context.team, &context.options, gear.started[1]);
    gear.started[1] += 1;
    gear.failures.clear();
    gear.pulses.begin(team.open_round());
    gear.delivery.start(team, Audience::default());
    let (freight, began) = (input_size + shape.size, team.now());
    let limit = if options.retries > 0 { fitting(freight) } else { u64::MAX };
    let mut stride = stride(form, items / place.ranks as u64, limit, past.map(|past| past.took));
    let is_even = flags & WAS_UNEVEN == 0 && options.deadline.is_none();
    past.into_iter().for_each(|past| stride = stride.after(&past.stride, is_even, true));
    let all = Header {
        size: input_size as u64,
        owner: place.rank as u32,
        callback: own.as_ref().is_ok_and(|own| matches!(own.buffers, Buffers::InPlace(_))).into(),
        flags: AT_HOME,
        ..header(0..count)
    };
    // Cutting long ranges would cost threads more than it saves.
    let is_ordered = flags & WAS_UNEVEN != 0 && stride.width() == 1;
    let batches = costs.filter(|_| is_ordered).map_or_else(|| vec![all], |costs| costs.order(all));
    if let Some(cost @ 1..) = batches.first().map(last_cost) {
        stride.foresee(Some(cost));
    }
    let terms = Terms {
        shape,
        label: Label::Balance(ordinal as u32),
        ordinal,
        is_journalled: false,
        has_pulses: options.progress,
        worker: Some(place.rank as u64),
        owned: Some(Ownership {
            freight: freight as u64,
            is_awaited: (flags & HAS_NONE != 0 || was_helped) && count > 1,
        }),
        lingers: true,
        items,
        tiling: Tiling::default(),
        began,
        entered,
    };
    let progress = (options.progress && place.is_manager())
        .then(|| Progress::new(&format!("balance {ordinal}"), began));
    // Tickets are items, of whichever owner.
    Ok((Run::new(terms, Plan::new(u64::MAX, Schedule::Auto, None, 1), stride, progress), batches))
}

/// How many items of so many bytes there is scratch space for.
fn fitting(freight: usize) -> u64 {
    SCRATCH.checked_div(freight).map_or(u64::MAX, |count| count.max(1) as u64)
}

/// Collective. `body` gets one item at a time, or ranges. `shape` has no indices.
pub fn balance(
    gear: &mut Gear,
    context: &mut Context,
    shape: Shape,
    own: Result<OwnItems>,
    takes_ranges: bool,
    mut body: impl FnMut(u64, Buffers) -> i32,
) -> Result<()> {
    let (form, most) =
        if takes_ranges { (Body::Range, u64::MAX) } else { (Body::Index, LONGEST_SPAN) };
    let ((mut run, batches), own) = (open(gear, context, shape, &own, form)?, own?);
    let (&Place { rank, ranks, .. }, items) = (context.team.place(), run.terms().items);
    let stretch = (!takes_ranges).then(|| stretch(context, items / ranks as u64));
    let OwnItems { count, input_size, result_size, .. } = own;
    let mut work = Owned { own, costs: CostMap::new(count), fault: None };
    let running = &mut Running { context, gear, run: &mut run };
    running.begin_pass(None, items, batches.into_iter(), &mut work);
    let outcome = run_all(running, &mut work, most, |running, work, mut items| {
        if running.run.hand().header().owner as usize != rank {
            if running.run.hand().attempt().is_none() {
                items.end =
                    items.end.min(items.start.saturating_add(fitting(input_size + result_size)));
            }
            return run_for_owner(running, &work.own, items, stretch, &mut body)
                .unwrap_or_else(|error| running.fail(error));
        }
        let buffers = work.own.part(items.start as usize..items.end as usize);
        let arrays =
            &mut OwnItems { count: items.end - items.start, input_size, result_size, buffers };
        let (last, ending) = run_items(running, items.start, arrays, stretch, &mut body);
        let ran = items.start..last.end;
        work.costs.add(ran.clone(), running.finished(ran, last, ending));
    });
    gear.costs.remember(shape, work.costs);
    gear.returns.free_buffers();
    outcome
}
