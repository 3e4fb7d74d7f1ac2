//! Chooses the held insertions to rerun as checks.
//!
//! A check may run ahead of predecessors that are held too, on their recorded values. That lets a
//! sample reach the far end of a graph.

use std::collections::BTreeMap;

use super::Fates;
use super::group::Cohort;
use super::insertion::{Check, Description, Held, Insertion, Prior, basis, digest};
use crate::compose::{Earlier, Effects, INPUT, Id, IdMap, IdSet, NOT_WITH, Outcome};
use crate::error::Result;
use crate::journal::{Rerun, Series};
use crate::resume::sample::{self, Digest, Table};
use crate::resume::store::Store;

/// One round's share. Any others wait for the next.
const MOST_FAMILIES: usize = 64;
/// How many later repeats of an insertion it is told apart from: the next, then ever further on.
/// A program that restarts from its own files makes a later step's insertions first.
const REPEATS: usize = 8;

pub struct PlannedCheck {
    pub id: Id,
    pub check: Check,
    /// The predecessors that it runs ahead of.
    pub assumed: BTreeMap<Id, Earlier>,
}

/// What has become of a session's insertions.
pub struct Standing<'a> {
    pub live: &'a BTreeMap<Id, Insertion>,
    pub fates: &'a Fates,
}

/// An insertion that could be rerun now.
struct Rerunnable<'a> {
    id: Id,
    description: Description,
    held: &'a Held,
    check: Check,
}

impl Rerunnable<'_> {
    fn records(&self) -> impl Iterator<Item = &Prior> {
        self.held.records.iter().filter(|record| record.rests_on(self.check.basis))
    }
}

/// Held insertions that will have these values if their records stand, with the hash of each value
/// once it has been needed.
type Assumed = IdMap<(Prior, Option<u128>)>;

/// Latest first, so that no check finds a predecessor that it runs ahead of in the engine.
pub fn plan(
    store: &mut Store,
    standing: &Standing,
    groups: &mut [Cohort],
) -> Result<Vec<PlannedCheck>> {
    let (mut assumed, mut named) = (Assumed::default(), IdSet::default());
    let all_held = standing.live.values().filter_map(|insertion| insertion.held.as_deref());
    all_held.flat_map(Held::predecessors).for_each(|id| named.insert(id..id + 1));
    let mut members = BTreeMap::<usize, Vec<Rerunnable>>::new();
    for (&id, insertion) in standing.live {
        let Some(held) = insertion.held.as_deref().filter(|held| held.check.is_none()) else {
            continue;
        };
        if held.records.is_empty() {
            continue;
        }
        let Some(check) = prepare(store, standing, &mut assumed, insertion, held)? else {
            continue;
        };
        let (member, group) = (
            Rerunnable { id, description: insertion.description, held, check },
            &groups[insertion.group],
        );
        if let Some(&record) = member.records().find(|record| !group.differs(record.family))
            && !record.dropped
            && named.contains(id)
        {
            assumed.insert(id, (record, None));
        }
        let is_held = |id| standing.live.get(&id).is_some_and(|other| other.held.is_some());
        let may_clash = held.rules.iter().any(|rule| rule.type_ == NOT_WITH && is_held(rule.value));
        if !group.is_checking() && !may_clash {
            members.entry(insertion.group).or_default().push(member);
        }
    }
    let mut planned = Vec::new();
    for (group, members) in members {
        for n in sample::choose(&mut Endings::new(store, &mut groups[group], &members))? {
            let Rerunnable { id, held, check, .. } = members[n];
            let mut ahead_of = BTreeMap::new();
            for predecessor in held.predecessors() {
                if let Some((record, _)) = assumed.get(&predecessor)
                    && let Outcome::Value(value) = record.outcome(&mut store.journal)?
                {
                    ahead_of.insert(predecessor, Earlier::Succeeded(Some(value)));
                }
            }
            planned.push(PlannedCheck { id, check, assumed: ahead_of });
        }
    }
    planned.sort_by_key(|planned| std::cmp::Reverse(planned.id));
    Ok(planned)
}

/// `None` unless every predecessor has succeeded as it did before, or is assumed to.
fn prepare(
    store: &mut Store,
    standing: &Standing,
    assumed: &mut Assumed,
    insertion: &Insertion,
    held: &Held,
) -> Result<Option<Check>> {
    let Standing { live, fates } = standing;
    let stands = |id| {
        !(live.contains_key(&id) || fates.unsuccessful.contains(id))
            && held.turn() > Some(fates.turn(id))
    };
    if !held.predecessors().all(|id| assumed.contains_key(&id) || stands(id)) {
        return Ok(None);
    }
    let mut values = Vec::new();
    let named = held.rules.iter().filter(|rule| rule.type_ == INPUT);
    for (rule, source) in named.zip(&insertion.inputs) {
        values.extend(match assumed.get_mut(&rule.value) {
            None => source.value.get().map(|value| Digest::of(value).hash),
            Some((_, Some(hash))) => Some(*hash),
            Some((record, unknown)) => {
                *unknown = digest(&record.outcome(&mut store.journal)?).map(|digest| digest.hash);
                *unknown
            }
        });
    }
    let is_ahead = held.predecessors().any(|id| assumed.contains_key(&id));
    Ok(Some(Check { basis: basis(values), is_ahead }))
}

/// One group's records, as a table whose items are positions in `members`.
struct Endings<'a> {
    store: &'a mut Store,
    members: &'a [Rerunnable<'a>],
    /// Each with the members that are best to rerun for it, and how many records it has.
    families: Vec<(Series, Vec<usize>, u64)>,
}

impl<'a> Endings<'a> {
    fn new(store: &'a mut Store, group: &mut Cohort, members: &'a [Rerunnable<'a>]) -> Self {
        let mut best = BTreeMap::<Series, (Rerun, Vec<usize>, u64)>::new();
        for (n, member) in members.iter().enumerate() {
            for record in member.records().filter(|record| group.is_open(record.family)) {
                store.credit.earn(record.size());
                let (rerun, list, held) =
                    best.entry(record.family).or_insert((record.rerun, Vec::new(), 0));
                *held += 1;
                if record.rerun < *rerun {
                    (*rerun, *list) = (record.rerun, Vec::new());
                }
                if record.rerun == *rerun && list.last() != Some(&n) {
                    list.push(n);
                }
            }
        }
        let mut families = Vec::new();
        for (family, (rerun, list, held)) in best.into_iter().rev() {
            if rerun == Rerun::Never {
                group.leave_unchecked(family);
            } else if families.len() < MOST_FAMILIES {
                families.push((family, list, store.index.endings_in(family).max(held)));
            }
        }
        Endings { store, members, families }
    }
}

impl Table for Endings<'_> {
    type Item = usize;

    fn candidates(&self) -> usize {
        self.families.len()
    }

    fn rows(&self) -> usize {
        let has_others = self.store.index.tasks() > self.members.len();
        self.families.len() + if has_others { REPEATS } else { 0 }
    }

    fn count(&self, row: usize) -> u64 {
        self.families[row].1.len() as u64
    }

    fn item(&self, row: usize, n: u64) -> usize {
        self.families[row].1[n as usize]
    }

    fn amount(&self, row: usize) -> u64 {
        self.families[row].2
    }

    fn digest(&mut self, row: usize, &n: &usize) -> Result<Option<Digest>> {
        let member = &self.members[n];
        let record = match self.families.get(row) {
            Some((family, ..)) => member.records().find(|record| record.family == *family).copied(),
            None => {
                let repeat = member.description.repeat + (1 << (row - self.families.len()));
                let later = self
                    .store
                    .index
                    .endings_of(Description { repeat, ..member.description }.identity());
                later
                    .first()
                    .map(|later| Prior::new(later, later.ending.series, true, Effects::default()))
            }
        };
        self.store.credit.spend(0);
        let Some(record) = record else { return Ok(None) };
        self.store.credit.spend_on_record(record.size());
        Ok(digest(&record.outcome(&mut self.store.journal)?))
    }

    fn may_search(&self) -> bool {
        self.store.credit.is_left()
    }
}
