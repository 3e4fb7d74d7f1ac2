//! One journalled loop: which items each pass runs, and which come from the journal.
//!
//! The first pass runs a sample of what is recorded, and what is not recorded. If the sample
//! differs, the next runs the rest. Suspects of a kill come last, in waves. No item runs twice.

use std::cmp::Reverse;
use std::ops::Range;

use rangemap::RangeSet;
use serde::{Deserialize, Serialize};

use super::joiner::{Join, Joiner};
use super::pieces::{Candidate, Pieces, span_of};
use super::sample::{self, Digest, Table};
use super::store::{NOT_THE_SAME, NewSeries, Store};
use super::suspects::{self, MOST_NAMED, Suspicion, Watch, length};
use crate::error::{Result, try_copy};
use crate::journal::{LoopForm, LoopName, Piece, Series, Subject};

/// More families of one loop than this are a sweep that should have had keys. The oldest are left.
const MOST_CANDIDATES: usize = 64;
/// So many items, spread over a loop that joins, are recorded apart for later samples.
const WITNESSES: u64 = 16;
/// A smaller value is not worth joining before it is recorded: a record's frame is as large.
const LEAST_JOINED: u64 = 128;
const MOST_UNWRITTEN_BYTES: usize = 64 << 20;

/// What the ranks run before they next meet.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pass {
    /// Disjoint and not empty, in the order in which they should start.
    pub items: Vec<Range<u64>>,
    /// How many of those ranges, from the first, are the sample. In a loop that joins, their values
    /// go to the journal only: the total gets them back, alone or within a restored node.
    pub sampled: usize,
    /// Sorted and disjoint. On their way to the manager, these must not be joined with neighbours.
    pub apart: Vec<Range<u64>>,
}

pub struct LoopRecovery {
    form: LoopForm,
    name: LoopName,
    /// The distributor's count of loops, which messages go by.
    ordinal: u64,
    candidates: Vec<Candidate>,
    /// With what each gave, once it has been rerun.
    sample: Vec<(Range<u64>, Option<Vec<u8>>)>,
    /// Parts of the sample's nodes.
    arriving: Joiner,
    is_judged: bool,
    /// Items that no pass has had, and that are not being restored.
    unplanned: RangeSet<u64>,
    /// Last first: pieces with the part of them to restore, and reruns that were withheld.
    restorable: Vec<(Piece, Range<u64>)>,
    withheld: Vec<(Range<u64>, Vec<u8>)>,
    restored: u64,
    new: NewSeries,
    unwritten: Joiner,
    witnesses: Vec<u64>,
    watch: Watch,
    announced: Option<Suspicion>,
    has_begun: bool,
}

impl LoopRecovery {
    pub fn new(store: &mut Store, form: LoopForm, name: LoopName, ordinal: u64) -> Result<Self> {
        let (index, items) = (store.index.clone(), form.items());
        let recorded = index.loops_of(&form);
        let older = index.positions_of(&form, LoopName(ordinal.into())).iter();
        let positions = index.positions_of(&form, name).iter().take(MOST_CANDIDATES);
        let positions = positions.chain(older.filter(|_| store.admits_version_1()));
        let candidates = positions.map(|&at| Candidate::new(&form, at, &recorded[at])).collect();
        let step = items.div_ceil(WITNESSES).max(1);
        let witnesses = (step / 2..items).step_by(step as usize).filter(|_| form.joined > 0);
        let mut recovery = LoopRecovery {
            form,
            name,
            ordinal,
            candidates,
            sample: Vec::new(),
            arriving: Joiner::default(),
            is_judged: false,
            unplanned: RangeSet::from_iter((items > 0).then_some(0..items)),
            restorable: Vec::new(),
            withheld: Vec::new(),
            restored: 0,
            new: NewSeries::default(),
            unwritten: Joiner::default(),
            witnesses: witnesses.collect(),
            watch: store.suspects.watch(name.0, store.ranks),
            announced: None,
            has_begun: false,
        };
        if !store.trusts() && !recovery.candidates.is_empty() {
            recovery.choose_sample(store)?;
        }
        if recovery.sample.is_empty() {
            recovery.judge(store)?;
        }
        Ok(recovery)
    }

    fn choose_sample(&mut self, store: &mut Store) -> Result<()> {
        let index = store.index.clone();
        let recorded = index.loops_of(&self.form);
        let own = self.candidates.iter().flat_map(|candidate| &recorded[candidate.position].pieces);
        own.for_each(|piece| store.credit.earn(piece.location.size));
        let mut taken = RangeSet::new();
        for items in
            sample::choose(&mut Pieces::new(store, &self.form, &self.candidates, recorded))?
        {
            // Families may have nodes of different sizes.
            if !taken.overlaps(&items) {
                taken.insert(items.clone());
                self.sample.push((items, None));
            }
        }
        self.sample.sort_by_key(|(items, _)| items.start);
        Ok(())
    }

    /// The first is never `None`, though it may be empty.
    pub fn next_pass(&mut self, store: &mut Store, now: u64) -> Result<Option<Pass>> {
        let is_first = !std::mem::replace(&mut self.has_begun, true);
        if !is_first && !self.is_judged {
            self.judge(store)?;
        }
        let mut pass = Pass::default();
        let mut free = self.unplanned.clone();
        if !self.is_judged {
            pass.items.extend(self.sample.iter().map(|(items, _)| items.clone()));
            let recorded = self.candidates.iter().flat_map(|candidate| candidate.covered.iter());
            recorded.for_each(|items| free.remove(items.clone()));
        }
        pass.sampled = pass.items.len();
        pass.apart = pass.items.iter().filter(|_| self.form.joined > 0).cloned().collect();
        self.watch.suspects().iter().for_each(|(items, _)| free.remove(items.clone()));
        pass.items.extend(free);
        if pass.items.is_empty() {
            pass.items = self.next_wave(store, now);
        }
        if pass.items.is_empty() {
            return Ok(is_first.then_some(pass));
        }
        pass.items.iter().for_each(|items| self.unplanned.remove(items.clone()));
        if self.form.joined > 0 {
            // A job that stops early has at least its first item apart.
            let first = pass.items.get(pass.apart.len()).map(|items| items.start);
            self.witnesses.extend(first.filter(|_| self.announced.is_none()));
            let sample = RangeSet::from_iter(pass.apart.iter().cloned());
            let witnesses = self.witnesses.iter().filter(|item| !sample.contains(item));
            pass.apart.extend(witnesses.map(|&item| item..item + 1));
            pass.apart.sort_by_key(|items| items.start);
            pass.apart.dedup();
        }
        self.watch.end();
        self.watch.begin(&pass.items, now);
        self.write(store);
        store.journal.flush()?;
        store.note(&self.watch, now);
        Ok(Some(pass))
    }

    fn next_wave(&mut self, store: &mut Store, now: u64) -> Vec<Range<u64>> {
        let mut left = Vec::new();
        for (suspects, &suspicion) in self.watch.suspects().iter() {
            let both =
                |items: &Range<u64>| items.start.max(suspects.start)..items.end.min(suspects.end);
            left.extend(self.unplanned.overlapping(suspects).map(|items| (suspicion, both(items))));
        }
        let Some(least) = left.iter().map(|(suspicion, _)| *suspicion).min() else {
            return Vec::new();
        };
        let is_last = left.iter().all(|(suspicion, _)| *suspicion == least);
        let mut wave: Vec<_> = left
            .into_iter()
            .filter(|(suspicion, _)| *suspicion == least)
            .map(|(_, items)| items)
            .collect();
        let count = length(&wave);
        if self.announced.replace(least) != Some(least) && is_last {
            let names = wave.iter().cloned().flatten().take(MOST_NAMED);
            let names = Vec::from_iter(names.map(|item| self.describe(&(item..item + 1))));
            let words = suspects::last_words(least, count, &names);
            store.say(&format!("loop {}: {words}", self.ordinal));
        }
        let mut width = self.watch.next_width(least, count, now);
        wave.retain_mut(|items| {
            items.end = items.end.min(items.start.saturating_add(width));
            width -= items.end - items.start;
            !items.is_empty()
        });
        wave
    }

    fn describe(&self, items: &Range<u64>) -> String {
        let offsets = self.form.offsets(items);
        let [first, last] =
            [offsets.start, offsets.end - 1].map(|at| self.form.begin.wrapping_add_unsigned(at));
        if first == last { format!("index {first}") } else { format!("indices {first} to {last}") }
    }

    fn indices(&self, items: &Range<u64>) -> u64 {
        let offsets = self.form.offsets(items);
        offsets.end - offsets.start
    }

    /// See [`super::Recovery::finished`].
    pub fn finished(
        &mut self,
        store: &mut Store,
        items: Range<u64>,
        bytes: &[u8],
        join: &mut Join,
    ) -> Result<()> {
        self.watch.clear(items.clone());
        let (form, mut rest) = (self.form, items.clone());
        for n in 0..if self.is_judged { 0 } else { self.sample.len() } {
            let sampled = self.sample[n].0.clone();
            let both = sampled.start.max(items.start)..sampled.end.min(items.end);
            if both.is_empty() {
                continue;
            }
            let before = rest.start..both.start;
            if !before.is_empty() {
                self.keep(store, before.clone(), &bytes[span_of(&form, &items, &before)], join)?;
            }
            rest.start = both.end;
            store.tally.checked += self.indices(&both);
            let rerun = &bytes[span_of(&form, &items, &both)];
            self.sample[n].1 = if both == sampled {
                Some(try_copy(rerun)?)
            } else {
                self.arriving.insert(&form, both, rerun, join)?;
                self.arriving.take(&sampled)
            };
        }
        if !rest.is_empty() {
            self.keep(store, rest.clone(), &bytes[span_of(&form, &items, &rest)], join)?;
        }
        if !self.is_judged && self.sample.iter().all(|(_, rerun)| rerun.is_some()) {
            self.judge(store)?;
        }
        Ok(())
    }

    /// Records new results, or keeps them until the next write, to be joined meanwhile.
    fn keep(
        &mut self,
        store: &mut Store,
        items: Range<u64>,
        bytes: &[u8],
        join: &mut Join,
    ) -> Result<()> {
        store.tally.recorded += self.indices(&items);
        let waits = self.form.joined >= LEAST_JOINED;
        if !waits || (items.end - items.start == 1 && self.witnesses.contains(&items.start)) {
            self.record(store, items.clone(), bytes);
        }
        if waits {
            self.unwritten.insert(&self.form, items, bytes, join)?;
        }
        if self.unwritten.bytes() > MOST_UNWRITTEN_BYTES {
            self.write(store);
        }
        Ok(())
    }

    fn record(&mut self, store: &mut Store, items: Range<u64>, bytes: &[u8]) {
        let series = self.new.series(&mut store.journal);
        store
            .journal
            .record(&Subject::Piece { series, name: self.name, form: self.form, items }, bytes);
    }

    /// Gives the journal what was waiting to be joined.
    pub fn write(&mut self, store: &mut Store) {
        while let Some((items, bytes)) = self.unwritten.pop() {
            if items.end - items.start > 1 || !self.witnesses.contains(&items.start) {
                self.record(store, items, &bytes);
            }
        }
    }

    /// For each candidate, the first item of the sample that differs, or `Ok` if all that it has
    /// agree and it has any. An item that failed when rerun differs.
    fn compare(
        &self,
        store: &mut Store,
    ) -> Result<Vec<std::result::Result<(), Option<Range<u64>>>>> {
        let index = store.index.clone();
        let mut table =
            Pieces::new(store, &self.form, &self.candidates, index.loops_of(&self.form));
        let reruns =
            Vec::from_iter(self.sample.iter().map(|(_, rerun)| rerun.as_deref().map(Digest::of)));
        let compare = |row| {
            let mut verdict = Err(None);
            for ((items, _), rerun) in self.sample.iter().zip(&reruns) {
                match table.digest(row, items)? {
                    None if rerun.is_some() => {}
                    Some(recorded) if Some(recorded) == *rerun => verdict = Ok(()),
                    _ => return Ok(Err(Some(items.clone()))),
                }
            }
            Ok(verdict)
        };
        (0..self.candidates.len()).map(compare).collect()
    }

    /// Decides which families are used.
    fn judge(&mut self, store: &mut Store) -> Result<()> {
        self.is_judged = true;
        let index = store.index.clone();
        let (recorded, verdicts) = (index.loops_of(&self.form), self.compare(store)?);
        let (mut pieces, mut unused, mut differing) = (Vec::new(), RangeSet::new(), None);
        for (candidate, verdict) in self.candidates.iter().zip(verdicts) {
            let recorded = &recorded[candidate.position];
            let is_version_1 = recorded.name != self.name;
            let family = if is_version_1 {
                index.family(Series::of_version_1(self.name.0))
            } else {
                recorded.family
            };
            let agrees =
                if store.trusts() { !index.is_superseded(family) } else { verdict.is_ok() };
            if verdict != Err(None) || (store.trusts() && agrees) {
                self.new.judge(&mut store.journal, family, agrees);
            }
            if agrees {
                pieces.try_reserve(recorded.pieces.len())?;
                pieces.extend(&recorded.pieces);
            } else if !store.trusts() {
                unused.extend(candidate.covered.iter().cloned());
                differing = differing.or(verdict.err().flatten());
            }
        }
        let covered = self.plan_restoring(pieces)?;
        self.restored = length(covered.iter());
        let what = format!("loop {}", self.ordinal);
        let restored = covered.iter().map(|items| self.indices(items)).sum();
        store.count_restored(&what, restored, !store.trusts());
        for items in covered.iter() {
            self.unplanned.remove(items.clone());
            self.watch.acquit(items.clone());
            unused.remove(items.clone());
        }
        if !unused.is_empty() {
            store.tally.set_aside += unused.iter().map(|items| self.indices(items)).sum::<u64>();
            let reason = differing.map_or("no part of them could be checked".into(), |items| {
                format!("{} {NOT_THE_SAME}", self.describe(&items))
            });
            store.say_set_aside(&what, &reason);
        }
        let whole = std::mem::take(&mut self.sample).into_iter();
        let mut reruns = Vec::from_iter(whole.filter_map(|(items, rerun)| Some((items, rerun?))));
        reruns.extend(std::iter::from_fn(|| self.arriving.pop()));
        for (items, bytes) in reruns.into_iter().filter(|(items, _)| !covered.overlaps(items)) {
            store.tally.recorded += self.indices(&items);
            self.record(store, items.clone(), &bytes);
            if self.form.joined > 0 {
                self.withheld.push((items, bytes));
            }
        }
        Ok(())
    }

    /// Lists what to restore of these pieces, and returns the items that they cover.
    fn plan_restoring(&mut self, mut pieces: Vec<&Piece>) -> Result<RangeSet<u64>> {
        pieces.sort_by_key(|piece| (piece.items.start, Reverse(piece.items.end)));
        self.restorable.try_reserve(pieces.len() + self.sample.len())?;
        let (mut covered, mut end) = (RangeSet::new(), 0);
        for piece in pieces {
            let items = piece.items.start.max(end)..piece.items.end;
            if items.is_empty() {
                continue;
            }
            if self.form.joined == 0 {
                // The sample's results are in place already.
                let parts = self.unplanned.overlapping(&items);
                let within =
                    |part: &Range<u64>| part.start.max(items.start)..part.end.min(items.end);
                self.restorable.extend(parts.map(|part| (piece.clone(), within(part))));
            } else if items == piece.items && !self.splits_a_rerun(&items) {
                self.restorable.push((piece.clone(), items.clone()));
            } else {
                continue;
            }
            end = items.end;
            covered.insert(items);
        }
        self.restorable.reverse();
        Ok(covered)
    }

    /// Whether a node lies within a larger one of the sample, which has one value.
    fn splits_a_rerun(&self, node: &Range<u64>) -> bool {
        let within = |items: &Range<u64>| items.start <= node.start && node.end <= items.end;
        self.sample.iter().any(|(items, _)| items != node && within(items))
    }

    /// See [`super::Recovery::next_restored`].
    pub fn next_restored(
        &mut self,
        store: &mut Store,
        into: &mut Vec<u8>,
    ) -> Result<Option<Range<u64>>> {
        if let Some((items, bytes)) = self.withheld.pop() {
            *into = bytes;
            return Ok(Some(items));
        }
        let Some((piece, items)) = self.restorable.pop() else { return Ok(None) };
        store.journal.read(&piece.location, into)?;
        let span = span_of(&self.form, &piece.items, &items);
        into.truncate(span.end);
        into.drain(..span.start);
        Ok(Some(items))
    }

    pub fn restored(&self) -> u64 {
        self.restored
    }

    pub fn unplanned(&self) -> u64 {
        length(self.unplanned.iter())
    }

    pub fn watch(&self) -> &Watch {
        &self.watch
    }

    /// Returns the series that it has added, if any.
    pub fn end(mut self, store: &mut Store, now: u64) -> Option<Series> {
        self.write(store);
        self.watch.end();
        store.note(&self.watch, now);
        self.new.begun()
    }
}
