//! What a record is about, and the fields that say so. Released encodings never change.

use std::ops::Range;

use bytes::{Buf, BufMut};
use smallvec::SmallVec;

use super::format::{FOOT, HEAD, Head, Version, foot};

/// The most bytes of fields that a body starts with.
pub const MOST_FIELDS: usize = 80;

/// How a loop is cut into items, and what an item makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LoopForm {
    pub begin: i64,
    pub end: i64,
    /// The indices in an item, at least 1. The last item may have fewer.
    pub grain: u64,
    /// The bytes that each index makes.
    pub gathered: u64,
    /// The bytes of the value that items are joined into, or 0.
    pub joined: u64,
}

impl LoopForm {
    fn indices(&self) -> u64 {
        if self.begin < self.end { self.end.abs_diff(self.begin) } else { 0 }
    }

    pub fn items(&self) -> u64 {
        self.indices().div_ceil(self.grain)
    }

    /// The indices of `items`, counted from `begin`.
    pub fn offsets(&self, items: &Range<u64>) -> Range<u64> {
        let offset = |item: u64| item.saturating_mul(self.grain).min(self.indices());
        offset(items.start)..offset(items.end)
    }

    /// The gathered bytes of `items`. A piece is those, and then one joined value.
    pub fn gathered_by(&self, items: &Range<u64>) -> u64 {
        let offsets = self.offsets(items);
        (offsets.end - offsets.start).saturating_mul(self.gathered)
    }

    fn admits(&self, items: &Range<u64>, size: u64) -> bool {
        self.grain > 0
            && items.end <= self.items()
            && self.gathered_by(items).checked_add(self.joined) == Some(size)
    }
}

/// Which loop of a program a piece is of. In version 1, its ordinal; since then, a hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LoopName(pub u128);

/// What an insertion is recognised by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Identity(pub u128);

/// The results that one distributor made for one loop, or for one kind up to a `dole_finish`.
/// Newer series are greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Series(pub(super) u64);

impl Series {
    /// Stands for what version 1 recorded of the work with this hash, which is older than all else.
    pub fn of_version_1(work: u128) -> Series {
        Series(u64::from(work as u32))
    }
}

/// Whether an insertion can be rerun to check its record. Greater is less so.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rerun {
    Safe = 0,
    /// It was told to stop, so its value may be only what it had by then.
    Doubtful = 1,
    Never = 2,
}

/// How an insertion ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ending {
    pub series: Series,
    /// A hash of the values of its `INPUT`s.
    pub basis: u64,
    /// Its place among all endings of the folder.
    pub turn: u64,
    /// How many insertions the program had made since the last `dole_finish`.
    pub inserted: u64,
    pub rerun: Rerun,
    pub dropped: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Subject {
    Piece {
        series: Series,
        name: LoopName,
        form: LoopForm,
        items: Range<u64>,
    },
    Ending(Identity, Ending),
    /// What a sample showed of an older series, when a newer one was made.
    Verdict {
        newer: Series,
        older: Series,
        agrees: bool,
    },
    /// The user's bytes are its arguments. The greatest generation has the folder.
    Program {
        generation: u64,
        executable: u128,
    },
    /// It lies at this offset, and all before it had reached the disk when it was written.
    Synced(u64),
}

impl Subject {
    /// What goes before and after `bytes` to make a record of version 2.
    pub fn wrap(&self, bytes: &[u8]) -> (SmallVec<[u8; 128]>, [u8; FOOT]) {
        let mut front = [0; HEAD + MOST_FIELDS];
        let mut rest = &mut front[HEAD..];
        let tag = self.put_fields(&mut rest);
        let fields = MOST_FIELDS - rest.len();
        let length = (fields + bytes.len()) as u64;
        front[..HEAD].copy_from_slice(&Head { tag, length }.encode());
        let mut checksum = crc32fast::Hasher::new();
        checksum.update(&front[HEAD..][..fields]);
        checksum.update(bytes);
        (front[..HEAD + fields].into(), foot(checksum.finalize()))
    }

    fn put_fields(&self, out: &mut impl BufMut) -> u8 {
        let mut put = |words: &[u64]| words.iter().for_each(|&word| out.put_u64_le(word));
        let halves = |number: u128| [number as u64, (number >> 64) as u64];
        match self {
            Self::Piece { series, name, form, items } => {
                put(&[series.0]);
                put(&halves(name.0));
                put(&[form.begin as u64, form.end as u64, form.grain, form.gathered, form.joined]);
                put(&[items.start, items.end - items.start]);
                b'P'
            }
            Self::Ending(identity, ending) => {
                put(&[ending.series.0]);
                put(&halves(identity.0));
                put(&[ending.basis, ending.turn, ending.inserted]);
                out.put_u8(ending.rerun as u8);
                if ending.dropped { b'D' } else { b'V' }
            }
            Self::Verdict { newer, older, agrees } => {
                put(&[newer.0, older.0]);
                if *agrees { b'A' } else { b'X' }
            }
            Self::Program { generation, executable } => {
                put(&[*generation]);
                put(&halves(*executable));
                b'G'
            }
            Self::Synced(offset) => {
                put(&[*offset]);
                b'S'
            }
        }
    }

    /// Reads the fields at the `start` of a body, and says how many bytes follow them. `None` if
    /// Dole cannot have written them.
    pub fn decode(version: Version, head: Head, start: &[u8; MOST_FIELDS]) -> Option<(Self, u64)> {
        let mut rest = &start[..];
        let subject = match version {
            Version::One => Self::take_version_1(head.tag, &mut rest)?,
            Version::Two => Self::take_version_2(head.tag, &mut rest)?,
        };
        let size = head.length.checked_sub((MOST_FIELDS - rest.len()) as u64)?;
        let fits = match &subject {
            Self::Piece { form, items, .. } => form.admits(items, size),
            Self::Ending(_, ending) => !ending.dropped || size == 0,
            Self::Program { .. } => true,
            Self::Verdict { .. } | Self::Synced(_) => size == 0,
        };
        fits.then_some((subject, size))
    }

    fn take_version_1(tag: u8, fields: &mut &[u8]) -> Option<Self> {
        let series = Series(0);
        if let b'V' | b'D' = tag {
            let (rerun, dropped) = (Rerun::Safe, tag == b'D');
            let ending = Ending { series, basis: 0, turn: 0, inserted: u64::MAX, rerun, dropped };
            return Some(Self::Ending(Identity(fields.get_u128_le()), ending));
        }
        let [ordinal, begin, end, grain, size] = [(); 5].map(|()| fields.get_u64_le());
        let (gathered, joined) = if grain == 0 { (size, 0) } else { (0, size) };
        let form = LoopForm {
            begin: begin as i64,
            end: end as i64,
            grain: grain.max(1),
            gathered,
            joined,
        };
        let (name, items) = (LoopName(ordinal.into()), take_items(fields)?);
        (tag == b'P').then_some(Self::Piece { series, name, form, items })
    }

    fn take_version_2(tag: u8, fields: &mut &[u8]) -> Option<Self> {
        let first = fields.get_u64_le();
        let series = Series(first);
        Some(match tag {
            b'P' => {
                let name = LoopName(fields.get_u128_le());
                let [begin, end] = [(); 2].map(|()| fields.get_i64_le());
                let [grain, gathered, joined] = [(); 3].map(|()| fields.get_u64_le());
                let form = LoopForm { begin, end, grain, gathered, joined };
                Self::Piece { series, name, form, items: take_items(fields)? }
            }
            b'V' | b'D' => {
                let identity = Identity(fields.get_u128_le());
                let [basis, turn, inserted] = [(); 3].map(|()| fields.get_u64_le());
                let reruns = [Rerun::Safe, Rerun::Doubtful, Rerun::Never];
                let (rerun, dropped) = (*reruns.get(usize::from(fields.get_u8()))?, tag == b'D');
                Self::Ending(identity, Ending { series, basis, turn, inserted, rerun, dropped })
            }
            b'A' | b'X' => {
                let older = Series(fields.get_u64_le());
                Self::Verdict { newer: series, older, agrees: tag == b'A' }
            }
            b'G' => Self::Program { generation: first, executable: fields.get_u128_le() },
            b'S' => Self::Synced(first),
            _ => return None,
        })
    }
}

fn take_items(fields: &mut &[u8]) -> Option<Range<u64>> {
    let [first, count] = [(); 2].map(|()| fields.get_u64_le());
    Some(first..first.checked_add(count)?)
}
