//! Where the records of earlier jobs are, and which of them belong together.
//!
//! Series that samples have shown to agree form a *family*, which goes by its newest series.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::reader::Location;
use super::subject::{Ending, Identity, LoopForm, LoopName, Series, Subject};
use crate::error::Result;

/// Some items of a loop, with their gathered bytes and then their joined value.
#[derive(Clone, Debug)]
pub struct Piece {
    pub items: Range<u64>,
    pub location: Location,
}

/// What one family holds of one loop.
pub struct RecordedLoop {
    pub name: LoopName,
    pub family: Series,
    /// By first item, the longest first. They may overlap, but unless the loop joins its items
    /// none lies within another.
    pub pieces: Vec<Piece>,
}

#[derive(Clone, Copy, Debug)]
pub struct RecordedEnding {
    pub ending: Ending,
    pub location: Location,
}

#[derive(Default)]
pub struct Index {
    /// Newest family first.
    loops: HashMap<LoopForm, Vec<RecordedLoop>>,
    /// Positions in those lists.
    named: HashMap<(LoopForm, LoopName), SmallVec<[usize; 2]>>,
    /// Newest first.
    endings: FxHashMap<Identity, SmallVec<[RecordedEnding; 1]>>,
    /// For each series that is not its family's newest, that one.
    families: FxHashMap<Series, Series>,
    endings_of_family: FxHashMap<Series, u64>,
    superseded: FxHashSet<Series>,
    has_unscoped: bool,
}

impl Index {
    pub fn family(&self, series: Series) -> Series {
        self.families.get(&series).copied().unwrap_or(series)
    }

    /// Whether a later job found that this family's results were no longer the program's.
    pub fn is_superseded(&self, family: Series) -> bool {
        self.superseded.contains(&family)
    }

    pub fn loops_of(&self, form: &LoopForm) -> &[RecordedLoop] {
        self.loops.get(form).map_or(&[], Vec::as_slice)
    }

    /// Where in [`Index::loops_of`] the families of one loop are.
    pub fn positions_of(&self, form: &LoopForm, name: LoopName) -> &[usize] {
        self.named.get(&(*form, name)).map_or(&[], SmallVec::as_slice)
    }

    pub fn endings_of(&self, identity: Identity) -> &[RecordedEnding] {
        self.endings.get(&identity).map_or(&[], SmallVec::as_slice)
    }

    /// Whether any ending is of version 1.
    pub fn has_unscoped(&self) -> bool {
        self.has_unscoped
    }

    /// How many tasks have a record.
    pub fn tasks(&self) -> usize {
        self.endings.len()
    }

    pub fn endings_in(&self, family: Series) -> u64 {
        self.endings_of_family.get(&family).copied().unwrap_or(0)
    }
}

/// The greatest numbers in use, which new records count on from.
#[derive(Clone, Copy, Default)]
pub struct Latest {
    pub series: u64,
    pub turn: u64,
}

#[derive(Default)]
pub struct IndexBuilder {
    pub latest: Latest,
    /// With its generation and executable.
    pub program: Option<(u64, u128, Location)>,
    pieces: HashMap<(LoopForm, LoopName, Series), Vec<Piece>>,
    endings: FxHashMap<Identity, SmallVec<[RecordedEnding; 1]>>,
    has_unscoped: bool,
    /// Leads from a series towards its family's newest.
    newer: HashMap<Series, Series>,
    differences: Vec<(Series, Series)>,
}

impl IndexBuilder {
    pub fn add(&mut self, subject: Subject, location: Location) -> Result<()> {
        match subject {
            Subject::Piece { series, name, form, items } => {
                self.latest.series = self.latest.series.max(series.0);
                self.pieces.try_reserve(1)?;
                let pieces = self.pieces.entry((form, name, series)).or_default();
                pieces.try_reserve(1)?;
                pieces.push(Piece { items, location });
            }
            Subject::Ending(identity, mut ending) => {
                self.latest.series = self.latest.series.max(ending.series.0);
                // Version 1 has no turns, but wrote endings in the order in which they came.
                if ending.turn == 0 {
                    self.has_unscoped = true;
                    ending.turn = self.latest.turn.saturating_add(1);
                }
                self.latest.turn = self.latest.turn.max(ending.turn);
                self.endings.try_reserve(1)?;
                self.endings.entry(identity).or_default().push(RecordedEnding { ending, location });
            }
            Subject::Verdict { newer, older, agrees: true } => {
                let [one, other] = [newer, older].map(|series| self.family(series));
                if one != other {
                    self.newer.insert(one.min(other), one.max(other));
                }
            }
            Subject::Verdict { newer, older, .. } => self.differences.push((newer, older)),
            Subject::Program { generation, executable } => {
                if self.program.is_none_or(|(latest, ..)| generation > latest) {
                    self.program = Some((generation, executable, location));
                }
            }
            Subject::Synced(_) => {}
        }
        Ok(())
    }

    fn family(&mut self, series: Series) -> Series {
        let path: SmallVec<[Series; 4]> =
            std::iter::successors(Some(series), |older| self.newer.get(older).copied()).collect();
        let (&newest, older) = path.split_last().expect("it starts with the series");
        self.newer.extend(older.iter().map(|&series| (series, newest)));
        newest
    }

    pub fn finish(mut self) -> Result<Index> {
        let mut index = Index { has_unscoped: self.has_unscoped, ..Index::default() };
        for series in Vec::from_iter(self.newer.keys().copied()) {
            index.families.insert(series, self.family(series));
        }
        let retracted: HashSet<Series> = self
            .differences
            .iter()
            .filter(|(newer, older)| newer == older)
            .map(|pair| pair.0)
            .collect();
        self.pieces.retain(|(.., series), _| !retracted.contains(series));
        for (newer, older) in self.differences {
            if newer > index.family(older) {
                index.superseded.insert(index.family(older));
            }
        }
        for endings in self.endings.values_mut() {
            endings.sort_by_key(|recorded| Reverse(recorded.ending.turn));
            for recorded in endings {
                let family = index.family(recorded.ending.series);
                *index.endings_of_family.entry(family).or_default() += 1;
            }
        }
        index.endings = self.endings;

        let mut merged = HashMap::<_, Vec<Piece>>::new();
        for ((form, name, series), pieces) in self.pieces {
            let all = merged.entry((form, name, index.family(series))).or_default();
            all.try_reserve(pieces.len())?;
            all.extend(pieces.into_iter().filter(|piece| !piece.items.is_empty()));
        }
        for ((form, name, family), mut pieces) in merged {
            pieces.sort_unstable_by_key(|piece| (piece.items.start, Reverse(piece.items.end)));
            pieces.dedup_by(|later, earlier| match form.joined {
                0 => later.items.end <= earlier.items.end,
                _ => later.items == earlier.items,
            });
            index.loops.entry(form).or_default().push(RecordedLoop { name, family, pieces });
        }
        for (form, loops) in &mut index.loops {
            loops.sort_unstable_by_key(|recorded| Reverse((recorded.family, recorded.name.0)));
            for (position, recorded) in loops.iter().enumerate() {
                index.named.entry((*form, recorded.name)).or_default().push(position);
            }
        }
        Ok(index)
    }
}
