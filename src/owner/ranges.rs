//! A map from ids to values that is small when neighbouring ids have the same value.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::compose::Id;

#[derive(Default)]
pub struct Ranges<V> {
    /// From the end of each range, which changes least, to its start and value.
    map: BTreeMap<Id, (Id, V)>,
    /// The highest range, which grows by one id at a time.
    last: Option<(Range<Id>, V)>,
}

impl<V: Copy + PartialEq> Ranges<V> {
    /// The range that holds `id`, and its value.
    pub fn get(&self, id: Id) -> Option<(Range<Id>, V)> {
        let earlier =
            || self.map.range(id + 1..).next().map(|(&end, &(start, value))| (start..end, value));
        self.last
            .clone()
            .filter(|(ids, _)| ids.start <= id)
            .or_else(earlier)
            .filter(|(ids, _)| ids.contains(&id))
    }

    /// None of `ids` may be in the map.
    #[inline]
    pub fn insert(&mut self, ids: Range<Id>, value: V) {
        match &mut self.last {
            Some((last, same)) if last.end == ids.start && *same == value => last.end = ids.end,
            _ => self.insert_apart(ids, value),
        }
    }

    fn insert_apart(&mut self, mut ids: Range<Id>, value: V) {
        for neighbour in [ids.start - 1, ids.end] {
            if let Some((other, _)) = self.get(neighbour).filter(|(_, other)| *other == value) {
                self.remove(other.clone());
                ids = ids.start.min(other.start)..ids.end.max(other.end);
            }
        }
        let highest =
            self.last.as_ref().map(|(last, _)| last.end).or(self.map.keys().next_back().copied());
        let lower = match highest.is_none_or(|end| end <= ids.start) {
            true => self.last.replace((ids, value)),
            false => Some((ids, value)),
        };
        self.map.extend(lower.map(|(ids, value)| (ids.end, (ids.start, value))));
    }

    /// `ids` must lie within one range.
    pub fn remove(&mut self, ids: Range<Id>) {
        let (whole, value) = self.get(ids.start).expect("only ids that are there are removed");
        match &mut self.last {
            Some((last, _)) if *last == whole && ids.end < whole.end => last.start = ids.end,
            Some((last, _)) if *last == whole => self.last = None,
            _ if ids.end < whole.end => _ = self.map.insert(whole.end, (ids.end, value)),
            _ => _ = self.map.remove(&whole.end),
        }
        if whole.start < ids.start {
            self.map.insert(ids.start, (whole.start, value));
        }
    }
}
