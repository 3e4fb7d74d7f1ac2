//! Recognises insertions, and finds their records.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use xxhash_rust::xxh3::xxh3_128;

use super::insertion::{Description, Prior, Provenance, describe};
use crate::compose::{Effects, INPUT, Id, IdMap, RawRule};
use crate::error::Result;
use crate::journal::{Identity, Series};
use crate::resume::hash;
use crate::resume::store::Store;

pub struct Recognised {
    pub description: Description,
    pub own: Rc<Provenance>,
    pub inputs: Box<[Rc<Provenance>]>,
    /// Newest first.
    pub records: SmallVec<[Prior; 1]>,
}

#[derive(Default)]
pub struct Names {
    /// How many insertions there have been of each description, in this scope.
    seen: FxHashMap<u128, u64>,
    /// Of those that the program has not taken.
    sources: IdMap<Rc<Provenance>>,
}

impl Names {
    pub fn make_room(&mut self) -> Result<()> {
        self.seen.try_reserve(1)?;
        Ok(self.sources.try_reserve(1)?)
    }

    pub fn begin_scope(&mut self) {
        self.seen = FxHashMap::default();
    }

    pub fn recognise(
        &mut self,
        store: &Store,
        id: Id,
        (fingerprint, effects): (u128, Effects),
        input: &[u8],
        rules: &[RawRule],
    ) -> Recognised {
        let named = rules.iter().filter(|rule| rule.type_ == INPUT);
        let inputs: Box<[_]> = named.map(|rule| self.sources[&rule.value].clone()).collect();
        let mut text = describe(fingerprint, input, &inputs);
        let (scope, text_hash) = (store.scope_hash(), xxh3_128(&text));
        let seen = self.seen.entry(text_hash).or_insert(0);
        let description = Description { scope, hash: text_hash, repeat: *seen };
        text.extend(seen.to_le_bytes());
        *seen += 1;
        let own =
            Rc::new(Provenance { unscoped: Identity(xxh3_128(&text)), value: Default::default() });
        self.sources.insert(id, own.clone());

        let (index, mut records) = (&store.index, SmallVec::new());
        if !effects.is_pinned {
            for recorded in index.endings_of(description.identity()) {
                records.push(Prior::new(
                    recorded,
                    index.family(recorded.ending.series),
                    true,
                    effects,
                ));
            }
            let may_have = index.has_unscoped() && store.admits_version_1();
            for recorded in if may_have { index.endings_of(own.unscoped) } else { &[] } {
                let series = Series::of_version_1(hash("kind", &[scope, fingerprint]));
                records.push(Prior::new(recorded, index.family(series), false, effects));
            }
        }
        Recognised { description, own, inputs, records }
    }

    pub fn is_outstanding(&self, id: Id) -> bool {
        self.sources.contains_key(&id)
    }

    pub fn outstanding(&self) -> usize {
        self.sources.len()
    }

    pub fn forget(&mut self, id: Id) {
        self.sources.remove(&id);
    }
}
