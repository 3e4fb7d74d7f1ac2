//! Maps and sets of ids.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasherDefault, Hasher};
use std::ops::Range;

use super::Id;

/// Ids are looked up several times for each edge of a graph.
pub type IdMap<V> = HashMap<Id, V, BuildHasherDefault<IdHasher>>;

/// Scatters runs of 16 ids, and keeps each run together: rules mostly name recent tasks, whose
/// entries are then in the cache.
#[derive(Default)]
pub struct IdHasher(u64);

impl Hasher for IdHasher {
    fn write(&mut self, bytes: &[u8]) {
        self.0 = u64::from_ne_bytes(bytes.try_into().expect("an id has eight bytes"));
    }

    fn finish(&self) -> u64 {
        let run = (self.0 >> 4).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        // The low bits choose the slot, and the high ones tell neighbours apart.
        (run >> 32 << 4) | (self.0 & 15) | (self.0 << 57)
    }
}

const WORDS: usize = 64;
const BLOCK: Id = 64 * WORDS as Id;

/// A set that only grows, such as the insertions that did not succeed: a rule may name any of them
/// at any time. Whatever their pattern it takes about a bit an id at most, and a run takes nothing.
#[derive(Default)]
pub struct IdSet {
    /// From the start of each long run to its end.
    runs: BTreeMap<Id, Id>,
    /// The other ids, by the number of their block.
    blocks: BTreeMap<Id, Box<[u64; WORDS]>>,
}

impl IdSet {
    pub fn contains(&self, id: Id) -> bool {
        let (block, word, bit) = locate(id);
        self.blocks.get(&block).is_some_and(|words| words[word] & bit != 0)
            || self.runs.range(..=id).next_back().is_some_and(|(_, &end)| id < end)
    }

    /// None of `ids` may be in the set.
    pub fn insert(&mut self, ids: Range<Id>) {
        if ids.end - ids.start >= BLOCK {
            return self.insert_run(ids);
        }
        for (block, word, bit) in ids.map(locate) {
            let words = self.blocks.entry(block).or_insert_with(|| Box::new([0; WORDS]));
            words[word] |= bit;
            if words[word] == u64::MAX && **words == [u64::MAX; WORDS] {
                self.blocks.remove(&block);
                self.insert_run(block * BLOCK..(block + 1) * BLOCK);
            }
        }
    }

    fn insert_run(&mut self, ids: Range<Id>) {
        let end = self.runs.remove(&ids.end).unwrap_or(ids.end);
        match self.runs.range_mut(..ids.start).next_back() {
            Some((_, before)) if *before == ids.start => *before = end,
            _ => _ = self.runs.insert(ids.start, end),
        }
    }
}

fn locate(id: Id) -> (Id, usize, u64) {
    (id / BLOCK, (id % BLOCK / 64) as usize, 1 << (id % 64))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_set_holds_what_was_inserted_in_any_order() {
        let lengths = [1, 3, 64, BLOCK - 1, 1, BLOCK, 2, 3 * BLOCK + 5, BLOCK - 1, BLOCK - 1, 7];
        let mut end = 0;
        let pieces = lengths.map(|length| (end..end + length, end += length).0);
        for chosen in (0..1 << pieces.len()).step_by(23) {
            let mut set = IdSet::default();
            let is_in = |piece: usize| chosen >> piece & 1 == 1;
            let order = (0..pieces.len()).map(|step| step * 4 % pieces.len());
            order.filter(|&piece| is_in(piece)).for_each(|piece| set.insert(pieces[piece].clone()));
            for (piece, ids) in pieces.iter().enumerate() {
                assert!(ids.clone().all(|id| set.contains(id) == is_in(piece)));
            }
        }
    }

    #[test]
    fn scattered_ids_take_a_bit_each_and_runs_nothing() {
        let mut set = IdSet::default();
        (0..100 * BLOCK).step_by(2).for_each(|id| set.insert(id..id + 1));
        assert_eq!((set.blocks.len(), set.runs.len()), (100, 0));
        (1..100 * BLOCK).step_by(2).for_each(|id| set.insert(id..id + 1));
        set.insert(100 * BLOCK..1 << 50);
        assert_eq!((set.blocks.len(), set.runs.len()), (0, 1));
    }
}
