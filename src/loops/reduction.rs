//! Loops that join values. Each rank combines its neighbouring blocks, and the manager the rest.

use std::collections::BTreeMap;
use std::ops::Range;

use bytes::Bytes;

use super::Gear;
use super::attempts::{no_input, retry};
use super::close::run_all;
use super::delivery::Delivery;
use super::harvest::Harvest;
use super::joins::{Joins, Node};
use super::outbox::{Fragment, Keeper};
use super::run::{Running, SpanEnd};
use super::shape::Shape;
use super::start::{Body, Manner};
use crate::balance::Supply;
use crate::context::{Context, Note};
use crate::error::{Error, Result, Status, try_allocate};
use crate::pulse::Pulses;
use crate::resume::Pass;
use crate::team::{self, Team};

/// Part of every default reduction's bits, so it can never change.
pub const DEFAULT_BLOCKS: u64 = 1 << 14;
/// More than one run of neighbouring blocks can leave.
const MOST_OWN_NODES: usize = 128;
const MOST_OWN_BYTES: usize = 1 << 20;

pub fn default_grain(indices: u64) -> u64 {
    indices.div_ceil(DEFAULT_BLOCKS).max(1)
}

/// The program's side of a loop that joins.
pub trait Joinable {
    /// `into` is the earlier of the two.
    fn combine(&mut self, into: &mut [u8], from: &[u8]);

    /// Appends what else the journal records of some items.
    fn save(&mut self, _items: Range<u64>, _into: &mut Vec<u8>) {}

    fn saved_bytes(&self, _items: Range<u64>) -> usize {
        0
    }

    fn restore(&mut self, _items: Range<u64>, _saved: &[u8]) {}
}

impl<F: FnMut(&mut [u8], &[u8])> Joinable for F {
    fn combine(&mut self, into: &mut [u8], from: &[u8]) {
        self(into, from);
    }
}

/// Calls the program's combine, and keeps its complaint.
struct Combiner<J> {
    program: J,
    note: Note,
    complaint: Option<Error>,
}

impl<J: Joinable> Combiner<J> {
    fn combine(&mut self, into: &mut [u8], from: &[u8]) {
        let before = self.note.take();
        self.program.combine(into, from);
        if let Some(text) = self.note.replace(before) {
            self.complaint.get_or_insert_with(|| {
                Status::Task.because(format!("the reduction's combine failed: {text}"))
            });
        }
    }
}

pub struct Sums<J> {
    size: usize,
    combiner: Combiner<J>,
    /// What this rank has computed and not handed over.
    own: Joins,
    /// On the manager: all that has been handed over, and values that have partly arrived.
    all: Option<Joins>,
    arriving: BTreeMap<u64, Vec<u8>>,
    /// Blocks that go to the journal alone; and those that the total gets only from there.
    apart: Vec<Range<u64>>,
    withheld: Vec<Range<u64>>,
}

impl<J: Joinable> Sums<J> {
    pub fn new(context: &Context, size: usize, program: J) -> Self {
        Sums {
            size,
            combiner: Combiner { program, note: context.note.clone(), complaint: None },
            own: Joins::default(),
            all: context.team.place().is_manager().then(Joins::default),
            arriving: BTreeMap::new(),
            apart: Vec::new(),
            withheld: Vec::new(),
        }
    }

    pub fn program(&mut self) -> &mut J {
        &mut self.combiner.program
    }

    /// A rank holds at least a block's value and the one it is combined with.
    pub fn check_room(&self) -> Result<()> {
        try_allocate(self.size.saturating_mul(2)).map(drop)
    }

    /// An empty buffer for a block's value.
    pub fn buffer(&mut self) -> Result<Vec<u8>> {
        let mut buffer = self.own.buffer();
        buffer.clear();
        if buffer.capacity() < self.size { try_allocate(self.size) } else { Ok(buffer) }
    }

    /// None once the loop has a fault, which a lack of room is.
    fn buffer_or_fault(&mut self) -> Option<Vec<u8>> {
        if self.combiner.complaint.is_some() {
            return None;
        }
        try_allocate(self.size).map_err(|error| self.combiner.complaint = Some(error)).ok()
    }

    fn hand_over(&mut self, node: Node, delivery: &mut Delivery) {
        match &mut self.all {
            Some(all) => all.insert(node, &mut |into, from| self.combiner.combine(into, from)),
            None if self.size == 0 => {}
            None => delivery.outbox().add_whole(node.first..node.first + node.count, node.value),
        }
    }

    fn record(&mut self, node: &Node, pulses: &mut Pulses) {
        let items = node.first..node.first + node.count;
        let size = self.combiner.program.saved_bytes(items.clone()) + node.value.len();
        let added = pulses.add(items.clone(), (size, false), |into| {
            self.combiner.program.save(items, into);
            into.extend_from_slice(&node.value);
        });
        self.combiner.complaint = self.combiner.complaint.take().or(added.err());
    }

    /// Takes the value of a block that has succeeded.
    pub fn add(&mut self, block: u64, value: Vec<u8>, running: &mut Running) {
        let node = Node { first: block, count: 1, value };
        let is_among = |list: &[Range<u64>]| list.iter().any(|some| some.contains(&block));
        let (is_apart, is_withheld) = (is_among(&self.apart), is_among(&self.withheld));
        if is_apart {
            self.record(&node, &mut running.gear.pulses);
            if !is_withheld {
                self.hand_over(node, &mut running.gear.delivery);
            }
            return;
        }
        self.own.insert(node, &mut |into, from| self.combiner.combine(into, from));
        if self.own.len() > MOST_OWN_NODES.min(MOST_OWN_BYTES / self.size.max(1)).max(8) {
            let pulses = running.run.terms().is_journalled.then_some(&mut running.gear.pulses);
            self.release(&mut running.gear.delivery, pulses);
        }
        self.fault().into_iter().for_each(|error| running.fail(error));
    }

    /// Collective, after a loop that has succeeded: the total, if there was a block.
    pub fn total(&mut self, team: &Team) -> Result<Option<Bytes>> {
        // Its spare buffers make room for the total's copies.
        self.own = Joins::default();
        team::broadcast(team, || {
            self.combiner.complaint.clone().map_or(Ok(()), Err)?;
            let combine = &mut |into: &mut [u8], from: &[u8]| self.combiner.combine(into, from);
            let total = self.all.take().and_then(|mut all| all.total(combine));
            self.combiner.complaint.clone().map_or(Ok(total.map(Bytes::from)), Err)
        })?
    }
}

impl<J: Joinable> Keeper for Sums<J> {
    fn accept(
        &mut self,
        Fragment { first, count, offset, length }: Fragment,
        fill: &dyn Fn(&mut [u8]),
    ) {
        let begun = self.arriving.remove(&first);
        let Some(mut value) = begun.or_else(|| self.buffer_or_fault()) else { return };
        value.resize(self.size, 0);
        fill(&mut value[offset as usize..][..length as usize]);
        match &mut self.all {
            Some(all) if offset + length == self.size as u64 => all
                .insert(Node { first, count, value }, &mut |into, from| {
                    self.combiner.combine(into, from)
                }),
            _ => _ = self.arriving.insert(first, value),
        }
    }
}

impl<J> Supply for Sums<J> {}

impl<J: Joinable> Harvest for Sums<J> {
    fn begin_pass(&mut self, pass: &Pass) {
        (self.apart, self.withheld) = (pass.apart.clone(), pass.items[..pass.sampled].to_vec());
    }

    fn release(&mut self, delivery: &mut Delivery, mut pulses: Option<&mut Pulses>) {
        for node in self.own.drain() {
            // What was combined wrongly must not reach the journal.
            if let (Some(pulses), None) = (&mut pulses, &self.combiner.complaint) {
                self.record(&node, pulses);
            }
            self.hand_over(node, delivery);
        }
    }

    fn restore(&mut self, items: Range<u64>, bytes: &[u8], delivery: &mut Delivery) -> Result<()> {
        let (saved, value) = bytes.split_at(bytes.len() - self.size);
        self.combiner.program.restore(items.clone(), saved);
        if self.size > 0
            && let Some(mut copy) = self.buffer_or_fault()
        {
            copy.extend_from_slice(value);
            self.hand_over(
                Node { first: items.start, count: items.end - items.start, value: copy },
                delivery,
            );
        }
        Ok(())
    }

    fn join(&mut self, into: &mut [u8], from: &[u8]) -> bool {
        self.combiner.combine(into, from);
        self.combiner.complaint.is_none()
    }

    fn fault(&mut self) -> Option<Error> {
        self.combiner.complaint.clone()
    }
}

/// Collective. `value` holds the identity going in, and the total coming out.
pub fn reduce(
    gear: &mut Gear,
    context: &mut Context,
    shape: Shape,
    own: Result<()>,
    value: &mut [u8],
    mut body: impl FnMut(i64, i64, &mut [u8]) -> i32,
    combine: impl FnMut(&mut [u8], &[u8]),
) -> Result<()> {
    let (mut sums, is_manager) =
        (Sums::new(context, shape.size, combine), context.team.place().is_manager());
    let manner = Manner {
        body: Body::Block,
        wants_results: is_manager,
        limit: u64::MAX,
        lingers: true,
        recorded: (0, shape.size, 0),
        has_outputs: false,
        outputs: "",
    };
    let run =
        &mut gear.start(context, shape, manner, own.and_then(|()| sums.check_room()), &mut sums)?;
    if is_manager {
        context.recorder.reduction(run.terms().ordinal, shape.indices(), shape.grain, shape.size);
    }
    run_all(&mut Running { context, gear, run }, &mut sums, 1, |running, sums, items| {
        let Ok(mut block) = sums.buffer().map_err(|error| running.fail(error)) else {
            return;
        };
        running.context.note.take();
        let mut call = || {
            block.clear();
            block.extend_from_slice(value);
            body(shape.index_of(items.start), shape.index_of(items.end), &mut block)
        };
        let ending = retry(running, items.clone(), call(), call, no_input);
        running.finished(items.clone(), items.clone(), ending);
        match ending {
            SpanEnd::Succeeded => sums.add(items.start, block, running),
            // The identity closes the gap, which would keep its neighbours from combining.
            SpanEnd::Failed(_) => sums
                .restore(items, value, &mut running.gear.delivery)
                .unwrap_or_else(|error| running.fail(error)),
            SpanEnd::Unfinished => {}
        }
        if running.context.options.records() {
            running.restart_clock();
        }
    })?;
    sums.total(&context.team)?.into_iter().for_each(|total| value.copy_from_slice(&total));
    Ok(())
}
