//! `dole_reduce`. Each rank combines its neighbouring blocks, and the manager the rest.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::ops::Range;

use super::Loops;
use super::delivery::Delivery;
use super::outbox::{Record, Store};
use super::records::Records;
use super::run::Work;
use super::start::{Manner, Shape};
use super::tree::{Combine, Node, Tree};
use crate::context::Context;
use crate::error::{Error, Result, Status, try_allocate};
use crate::resume::Pass;

/// Part of every default reduction's bits, so it can never change.
const DEFAULT_BLOCKS: u64 = 1 << 14;
/// More than one run of neighbouring blocks can leave.
const MOST_OWN_NODES: usize = 128;
const MOST_OWN_BYTES: usize = 1 << 20;

pub fn default_grain(indices: u64) -> u64 {
    indices.div_ceil(DEFAULT_BLOCKS).max(1)
}

struct Sums<'a> {
    size: usize,
    combine: &'a mut Combine<'a>,
    /// What this rank has computed and not handed over.
    own: Tree,
    /// On the manager: all that has been handed over, and values that have partly arrived.
    all: Option<Tree>,
    arriving: BTreeMap<u64, Vec<u8>>,
    /// Blocks that go to the journal alone, and whether the total gets them only from there.
    apart: Vec<Range<u64>>,
    withheld: Vec<Range<u64>>,
    complaint: &'a OnceCell<Error>,
}

impl Sums<'_> {
    fn hand_over(&mut self, node: Node, delivery: &mut Delivery) {
        match &mut self.all {
            Some(all) => all.insert(node, self.combine),
            None => delivery.outbox.add_whole(node.first..node.first + node.count, node.value),
        }
    }
}

impl Store for Sums<'_> {
    fn accept(&mut self, record: Record, fill: &dyn Fn(&mut [u8])) {
        let Record { first, count, offset, length } = record;
        let mut value = self.arriving.remove(&first).unwrap_or_else(|| vec![0; self.size]);
        fill(&mut value[offset as usize..][..length as usize]);
        match &mut self.all {
            Some(all) if offset + length == self.size as u64 => {
                all.insert(Node { first, count, value }, self.combine)
            }
            _ => _ = self.arriving.insert(first, value),
        }
    }
}

impl Work for Sums<'_> {
    fn begin_pass(&mut self, pass: &Pass) {
        (self.apart, self.withheld) = (pass.apart.clone(), pass.items[..pass.sampled].to_vec());
    }

    fn join(&mut self, into: &mut [u8], from: &[u8]) -> bool {
        (self.combine)(into, from);
        self.complaint.get().is_none()
    }

    fn release(&mut self, delivery: &mut Delivery, mut records: Option<&mut Records>) {
        for node in self.own.drain() {
            if let Some(records) = &mut records {
                records.add(node.first..node.first + node.count, &node.value, false);
            }
            self.hand_over(node, delivery);
        }
    }

    fn restore(&mut self, items: Range<u64>, bytes: &[u8], delivery: &mut Delivery) {
        self.hand_over(
            Node { first: items.start, count: items.end - items.start, value: bytes.to_vec() },
            delivery,
        );
    }
}

impl Loops {
    /// Collective. `value` holds the identity going in, and the total coming out.
    pub fn reduce(
        &mut self,
        context: &mut Context,
        shape: Shape,
        own: Result<()>,
        value: &mut [u8],
        mut body: impl FnMut(i64, i64, &mut [u8]) -> i32,
        mut combine: impl FnMut(&mut [u8], &[u8]),
    ) -> Result<()> {
        let is_manager = context.team.place.is_manager();
        let (note, complaint) = (context.note.clone(), OnceCell::new());
        let combine = &mut |into: &mut [u8], from: &[u8]| {
            note.take();
            combine(into, from);
            if let Some(text) = note.take() {
                complaint.get_or_init(|| {
                    Status::Task.because(format!("the reduction's combine failed: {text}"))
                });
            }
        };
        let all = is_manager.then(Tree::default);
        let mut sums = Sums {
            size: shape.size,
            combine,
            own: Tree::default(),
            all,
            arriving: BTreeMap::new(),
            apart: Vec::new(),
            withheld: Vec::new(),
            complaint: &complaint,
        };
        // A rank holds at least a block's value and the one it is combined with.
        let own = own.and_then(|()| try_allocate(shape.size.saturating_mul(2)).map(drop));
        let manner = Manner { wants_results: is_manager, largest_bite: 128, lingers: true };
        let most_nodes = MOST_OWN_NODES.min(MOST_OWN_BYTES / shape.size.max(1)).max(8);

        self.run_passes(context, shape, manner, own, &mut sums, |running, sums| {
            while let Some(items) = running.next_span(sums, 1)? {
                let mut block = sums.own.buffer();
                let mut call = || {
                    block.clear();
                    block.extend_from_slice(value);
                    body(shape.index_of(items.start), shape.index_of(items.end), &mut block)
                };
                let code = match call() {
                    0 => 0,
                    code => running.retry(code, call),
                };
                let failure = (code != 0)
                    .then(|| running.failed(items.clone(), code, running.stops_on_error()));
                let is_among =
                    |list: &[Range<u64>]| list.iter().any(|some| some.contains(&items.start));
                match code {
                    0 if is_among(&sums.apart) => {
                        running
                            .run
                            .records
                            .iter_mut()
                            .for_each(|records| records.add(items.clone(), &block, false));
                        if !is_among(&sums.withheld) {
                            sums.restore(items.clone(), &block, running.delivery);
                        }
                    }
                    0 => sums
                        .own
                        .insert(Node { first: items.start, count: 1, value: block }, sums.combine),
                    // The identity closes the gap, which would keep its neighbours from combining.
                    _ => sums.restore(items.clone(), value, running.delivery),
                }
                if let Some(error) = complaint.get() {
                    // What was combined wrongly must not reach the journal.
                    sums.own = Tree::default();
                    running.fail(error.clone());
                }
                if sums.own.len() > most_nodes {
                    sums.release(running.delivery, running.run.records.as_mut());
                }
                running.ran(items, failure.as_deref());
            }
            Ok(())
        })?;

        let total: Result<Option<Vec<u8>>> = context.team.broadcast(|| {
            let total = sums.all.take().and_then(|mut all| all.total(sums.combine));
            complaint.get().cloned().map_or(Ok(total), Err)
        })?;
        if let Some(total) = total? {
            value.copy_from_slice(&total);
        }
        Ok(())
    }
}
