//! The recorded loops of one form, as a table to sample.

use std::collections::HashMap;
use std::ops::Range;

use rangemap::RangeSet;

use super::sample::{Digest, Table};
use super::store::Store;
use super::suspects::length;
use crate::error::Result;
use crate::journal::{LoopForm, Piece, RecordedLoop};

/// Searches go back and forth between a few pieces, which may be large.
const MOST_CACHED_BYTES: usize = 64 << 20;

/// A family that may hold results of this very loop.
pub struct Candidate {
    /// Among the recorded loops of the form.
    pub position: usize,
    pub covered: RangeSet<u64>,
    /// Runs of the smallest parts that it has apart, each after how many parts come before it.
    runs: Vec<(u64, Range<u64>)>,
    /// The items in such a part.
    width: u64,
    parts: u64,
}

impl Candidate {
    pub fn new(form: &LoopForm, position: usize, recorded: &RecordedLoop) -> Candidate {
        let pieces = || recorded.pieces.iter().map(|piece| piece.items.clone());
        let covered = RangeSet::from_iter(pieces());
        let count = |items: &Range<u64>| items.end - items.start;
        let (width, runs): (u64, Vec<_>) = if form.joined == 0 {
            (1, covered.iter().cloned().collect())
        } else {
            let nodes = pieces().map(|items| count(&items)).filter(|count| count.is_power_of_two());
            let width = nodes.min().unwrap_or(1);
            (width, pieces().filter(|items| count(items) == width).collect())
        };
        let mut parts = 0;
        let number = |run: Range<u64>| {
            parts += count(&run) / width;
            (parts - count(&run) / width, run)
        };
        Candidate { position, covered, runs: runs.into_iter().map(number).collect(), width, parts }
    }
}

pub struct Pieces<'a> {
    store: &'a mut Store,
    form: &'a LoopForm,
    candidates: &'a [Candidate],
    /// The rows after the candidates are these, but for the candidates among them.
    recorded: &'a [RecordedLoop],
    /// By position and first item.
    cached: HashMap<(usize, Range<u64>), Vec<u8>>,
    cached_bytes: usize,
}

impl<'a> Pieces<'a> {
    pub fn new(
        store: &'a mut Store,
        form: &'a LoopForm,
        candidates: &'a [Candidate],
        recorded: &'a [RecordedLoop],
    ) -> Self {
        Pieces { store, form, candidates, recorded, cached: HashMap::new(), cached_bytes: 0 }
    }

    fn position(&self, row: usize) -> Option<usize> {
        match row.checked_sub(self.candidates.len()) {
            None => Some(self.candidates[row].position),
            Some(at) => self.candidates.iter().all(|other| other.position != at).then_some(at),
        }
    }

    /// The piece that holds `items`, apart from any others.
    fn find(&self, position: usize, items: &Range<u64>) -> Option<&'a Piece> {
        let pieces = &self.recorded[position].pieces;
        let before = &pieces[..pieces.partition_point(|piece| piece.items.start <= items.start)];
        if self.form.joined == 0 {
            return before.last().filter(|piece| items.end <= piece.items.end);
        }
        let mut nested = before.iter().rev().take_while(|piece| piece.items.start == items.start);
        nested.find(|piece| piece.items == *items)
    }
}

/// Where in the bytes of the `whole` piece those of `part` are.
pub fn span_of(form: &LoopForm, whole: &Range<u64>, part: &Range<u64>) -> Range<usize> {
    let start = form.gathered_by(&(whole.start..part.start));
    start as usize..(start + form.gathered_by(part) + form.joined) as usize
}

impl Table for Pieces<'_> {
    type Item = Range<u64>;

    fn candidates(&self) -> usize {
        self.candidates.len()
    }

    fn rows(&self) -> usize {
        self.candidates.len() + self.recorded.len()
    }

    fn count(&self, row: usize) -> u64 {
        self.candidates[row].parts
    }

    fn item(&self, row: usize, n: u64) -> Range<u64> {
        let Candidate { runs, width, .. } = &self.candidates[row];
        let (before, run) = &runs[runs.partition_point(|(before, _)| *before <= n) - 1];
        let first = run.start + (n - before) * width;
        first..first + width
    }

    fn amount(&self, row: usize) -> u64 {
        length(self.candidates[row].covered.iter()) / self.candidates[row].width
    }

    fn digest(&mut self, row: usize, items: &Range<u64>) -> Result<Option<Digest>> {
        let found = self.position(row).and_then(|at| Some((at, self.find(at, items)?)));
        let Some((position, piece)) = found else {
            self.store.credit.spend(0);
            return Ok(None);
        };
        let key = (position, piece.items.clone());
        if !self.cached.contains_key(&key) {
            if self.cached_bytes > MOST_CACHED_BYTES {
                self.cached.clear();
                self.cached_bytes = 0;
            }
            let mut bytes = Vec::new();
            self.store.journal.read(&piece.location, &mut bytes)?;
            self.store.credit.spend_on_record(piece.location.size);
            self.cached_bytes += bytes.capacity() + size_of_val(&key);
            self.cached.insert(key.clone(), bytes);
        }
        let bytes = &self.cached[&key][span_of(self.form, &piece.items, items)];
        self.store.credit.spend(bytes.len() as u64);
        Ok(Some(Digest::of(bytes)))
    }

    fn may_search(&self) -> bool {
        self.store.credit.is_left()
    }
}
