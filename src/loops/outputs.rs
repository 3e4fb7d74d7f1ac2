//! The program's own variables that a loop in place fills: arrays to gather, and values to combine.

use std::ops::Range;

use xxhash_rust::xxh3::xxh3_64;

use super::delivery::Delivery;
use super::harvest::Harvest;
use super::outbox::{Fragment, Keeper};
use super::reduction::{DEFAULT_BLOCKS, Joinable};
use super::shape::Shape;
use crate::balance::{ALIGN, Supply};
use crate::error::{Result, try_allocate};

/// The values of all blocks come to about this, which a rank copies and joins in a few hundredths of
/// a second. Both are part of every sum's bits, so they can never change.
const JOINED_BYTES: u64 = 64 << 20;
const LEAST_BLOCKS: u64 = 16;

/// Memory that the program writes to between Dole's calls.
pub trait Variable {
    fn bytes(&mut self) -> &mut [u8];
}

/// Each index has `count` pieces of `size` bytes, `stride` apart.
struct Gathered {
    array: Box<dyn Variable>,
    size: usize,
    count: usize,
    stride: usize,
}

type OwnedCombine = Box<dyn FnMut(&mut [u8], &[u8])>;

struct Combined {
    value: Box<dyn Variable>,
    /// Where it lies in a block's value.
    within: Range<usize>,
    combine: OwnedCombine,
}

/// Ranges, each as its distance from the one before and its length: about two bytes.
#[derive(Default)]
struct Chunks {
    encoded: Vec<u8>,
    encoded_end: u64,
    latest: Range<u64>,
}

impl Chunks {
    fn add(&mut self, rows: Range<u64>) {
        if rows.start == self.latest.end {
            self.latest.end = rows.end;
            return;
        }
        let Range { start, end } = std::mem::replace(&mut self.latest, rows);
        let entry = (start.wrapping_sub(self.encoded_end) as i64, end - start);
        postcard::to_io(&entry, &mut self.encoded).expect("a vector can be written to");
        self.encoded_end = end;
    }

    fn into_iter(self) -> impl Iterator<Item = Range<u64>> {
        let (mut at, mut end) = (0, 0u64);
        let decoded = std::iter::from_fn(move || {
            let ((distance, length), after): ((i64, u64), _) =
                postcard::take_from_bytes(&self.encoded[at..]).ok()?;
            let start = end.wrapping_add_signed(distance);
            (at, end) = (self.encoded.len() - after.len(), start + length);
            Some(start..end)
        });
        decoded.chain([self.latest]).filter(|rows| !rows.is_empty())
    }
}

/// A *row* is one index's bytes of every array in turn, and rows count from the loop's first index.
#[derive(Default)]
pub struct Outputs {
    gathered: Vec<Gathered>,
    combined: Vec<Combined>,
    identity: Vec<u8>,
    /// The rows that this rank has filled.
    chunks: Chunks,
    /// The indices in an item, and in the loop.
    grain: u64,
    rows: u64,
}

impl Outputs {
    pub fn gather(&mut self, array: Box<dyn Variable>, size: usize, count: usize, stride: usize) {
        self.gathered.push(Gathered { array, size, count, stride });
    }

    /// `value` holds the identity.
    pub fn combine(&mut self, mut value: Box<dyn Variable>, combine: OwnedCombine) -> Result<()> {
        let start = self.identity.len().next_multiple_of(ALIGN);
        let within = start..start + value.bytes().len();
        let mut identity = try_allocate(within.end)?;
        identity.extend_from_slice(&self.identity);
        identity.resize(start, 0);
        identity.extend_from_slice(value.bytes());
        self.identity = identity;
        self.combined.push(Combined { value, within, combine });
        Ok(())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.gathered.is_empty() && self.combined.is_empty()
    }

    pub(super) fn row_bytes(&self) -> usize {
        self.gathered.iter().map(|output| output.size * output.count).sum()
    }

    pub(super) fn value_bytes(&self) -> usize {
        self.identity.len()
    }

    /// What ranks must agree on, and a hash of it.
    pub(super) fn describe(&self) -> (String, u64) {
        let gathered =
            Vec::from_iter(self.gathered.iter().map(|output| output.size * output.count));
        let combined = Vec::from_iter(self.combined.iter().map(|output| output.within.len()));
        let text = format!(
            "outputs that gather {gathered:?} bytes for each index and combine {combined:?} bytes"
        );
        (text, xxh3_64(&crate::transport::encode(&(gathered, combined))))
    }

    /// Cuts a loop into blocks, if values are combined. They depend on nothing but its arguments.
    pub(super) fn cut(&mut self, shape: &mut Shape, chunk: Option<u64>) {
        if let Some(blocks) = JOINED_BYTES.checked_div(self.value_bytes() as u64) {
            shape.grain = chunk.unwrap_or(
                shape.indices().div_ceil(blocks.clamp(LEAST_BLOCKS, DEFAULT_BLOCKS)).max(1),
            );
        }
        (self.grain, self.rows) = (shape.grain.max(1), shape.indices());
    }

    fn rows_of(&self, items: Range<u64>) -> Range<u64> {
        items.start * self.grain..items.end.saturating_mul(self.grain).min(self.rows)
    }

    pub(super) fn note_filled(&mut self, items: Range<u64>) {
        self.chunks.add(self.rows_of(items));
    }

    /// Moves the combined values into `part`, and puts the identity back.
    pub(super) fn take_part(&mut self, part: &mut Vec<u8>) {
        for Combined { value, within, .. } in &mut self.combined {
            part.resize(within.start, 0);
            part.extend_from_slice(value.bytes());
            value.bytes().copy_from_slice(&self.identity[within.clone()]);
        }
    }

    pub(super) fn set_total(&mut self, total: &[u8]) {
        for Combined { value, within, .. } in &mut self.combined {
            value.bytes().copy_from_slice(&total[within.clone()]);
        }
    }

    /// The one array, if its rows lie end to end.
    fn plain_array(&mut self) -> Option<&mut [u8]> {
        let [Gathered { array, count: 1, .. }] = &mut self.gathered[..] else { return None };
        Some(array.bytes())
    }

    /// Shows `visit` the program's bytes for a stretch of the rows, piece by piece.
    fn visit(&mut self, bytes: Range<usize>, mut visit: impl FnMut(&mut [u8])) {
        if let Some(array) = self.plain_array() {
            return visit(&mut array[bytes]);
        }
        let row_bytes = self.row_bytes();
        let mut arrays = Vec::from_iter(
            self.gathered
                .iter_mut()
                .map(|out| (out.array.bytes(), out.size, out.count, out.stride)),
        );
        for row in bytes.start / row_bytes.max(1)..bytes.end.div_ceil(row_bytes.max(1)) {
            let mut at = row * row_bytes;
            for (array, size, count, stride) in arrays.iter_mut().filter(|(_, size, ..)| *size > 0)
            {
                let (from, to) = (
                    bytes.start.saturating_sub(at),
                    bytes.end.saturating_sub(at).min(*size * *count),
                );
                for piece in from / *size..to.div_ceil(*size) {
                    let (start, home) = (piece * *size, row * *size + piece * *stride);
                    visit(
                        &mut array[home..]
                            [from.saturating_sub(start).min(*size)..(to - start).min(*size)],
                    );
                }
                at += *size * *count;
            }
        }
    }

    fn bytes_of(&self, rows: &Range<u64>) -> Range<usize> {
        rows.start as usize * self.row_bytes()..rows.end as usize * self.row_bytes()
    }

    fn write(&mut self, at: usize, mut bytes: &[u8]) {
        self.visit(at..at + bytes.len(), |piece| {
            piece.copy_from_slice(bytes.split_off(..piece.len()).expect("counted"))
        });
    }

    /// The rows that this rank has filled, in runs that take little memory to copy.
    pub(super) fn take_filled(&mut self) -> impl Iterator<Item = Range<u64>> + use<> {
        let most = ((64 << 10) / self.row_bytes().max(1)).max(1);
        let runs = move |rows: Range<u64>| {
            rows.clone().step_by(most).map(move |start| start..rows.end.min(start + most as u64))
        };
        std::mem::take(&mut self.chunks).into_iter().flat_map(runs)
    }

    pub(super) fn post(&mut self, rows: Range<u64>, delivery: &mut Delivery) -> Result<()> {
        let bytes = self.bytes_of(&rows);
        if self.plain_array().is_some() {
            delivery.outbox().add_from_array(rows, bytes);
            return Ok(());
        }
        let mut copy = try_allocate(bytes.len())?;
        self.visit(bytes, |piece| copy.extend_from_slice(piece));
        delivery.outbox().add_whole(rows, copy);
        Ok(())
    }
}

impl Joinable for Outputs {
    fn combine(&mut self, into: &mut [u8], from: &[u8]) {
        for Combined { within, combine, .. } in &mut self.combined {
            combine(&mut into[within.clone()], &from[within.clone()]);
        }
    }

    fn save(&mut self, items: Range<u64>, into: &mut Vec<u8>) {
        self.visit(self.bytes_of(&self.rows_of(items)), |piece| into.extend_from_slice(piece));
    }

    fn saved_bytes(&self, items: Range<u64>) -> usize {
        self.bytes_of(&self.rows_of(items)).len()
    }

    fn restore(&mut self, items: Range<u64>, saved: &[u8]) {
        self.write(self.bytes_of(&self.rows_of(items.clone())).start, saved);
        self.note_filled(items);
    }
}

/// For the gathering, after the loop.
impl Keeper for Outputs {
    fn array(&mut self) -> &mut [u8] {
        self.plain_array().unwrap_or_default()
    }

    fn accept(&mut self, piece: Fragment, fill: &dyn Fn(&mut [u8])) {
        let at = piece.first as usize * self.row_bytes() + piece.offset as usize;
        if let Some(array) = self.plain_array() {
            return fill(&mut array[at..][..piece.length as usize]);
        }
        let mut bytes = vec![0; piece.length as usize];
        fill(&mut bytes);
        self.write(at, &bytes);
    }
}

impl Supply for Outputs {}

impl Harvest for Outputs {}
