//! A map from ids, which are looked up several times for each edge of a graph.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

use super::Id;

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
