//! The insertions of one kind up to a `dole_finish`, and what checks have shown of their records.

use rustc_hash::FxHashMap;

use super::insertion::Prior;
use crate::compose::Id;
use crate::journal::{Rerun, Series};
use crate::resume::store::{NewSeries, Store};

#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    Agrees,
    Differs,
    /// None of it that was inserted could be rerun.
    Unchecked,
}

/// What to do with an insertion's records.
pub enum Choice {
    Restore { record: Prior, was_checked: bool },
    AwaitChecks,
    RunAfresh,
}

pub struct Cohort {
    /// For messages.
    pub name: String,
    pub new: NewSeries,
    verdicts: FxHashMap<Series, Verdict>,
    /// Whether all of each family's reruns in this round have agreed.
    evidence: FxHashMap<Series, bool>,
    checks: usize,
    awaiting: Vec<Id>,
    /// The first task whose rerun differed.
    pub differing: Option<Id>,
    pub said_set_aside: bool,
}

impl Cohort {
    pub fn new(name: String) -> Cohort {
        Cohort {
            name,
            new: NewSeries::default(),
            verdicts: FxHashMap::default(),
            evidence: FxHashMap::default(),
            checks: 0,
            awaiting: Vec::new(),
            differing: None,
            said_set_aside: false,
        }
    }

    /// `records` are newest first.
    pub fn choose(&mut self, store: &mut Store, records: impl Iterator<Item = Prior>) -> Choice {
        let mut choice = Choice::RunAfresh;
        for record in records {
            let is_superseded = store.index.is_superseded(record.family);
            if store.trusts() && !self.verdicts.contains_key(&record.family) {
                self.judge(store, record.family, !is_superseded);
            }
            match self.verdicts.get(&record.family) {
                Some(Verdict::Agrees) => {
                    return Choice::Restore { record, was_checked: !store.trusts() };
                }
                Some(Verdict::Differs) => {}
                Some(Verdict::Unchecked) if record.rerun == Rerun::Never => {
                    if !is_superseded && matches!(choice, Choice::RunAfresh) {
                        return Choice::Restore { record, was_checked: false };
                    }
                }
                Some(Verdict::Unchecked) | None => choice = Choice::AwaitChecks,
            }
        }
        choice
    }

    pub fn wait(&mut self, id: Id) {
        self.awaiting.push(id);
    }

    pub fn is_checking(&self) -> bool {
        self.checks > 0
    }

    pub fn is_open(&self, family: Series) -> bool {
        self.verdicts.get(&family).is_none_or(|&verdict| verdict == Verdict::Unchecked)
    }

    pub fn differs(&self, family: Series) -> bool {
        self.verdicts.get(&family) == Some(&Verdict::Differs)
    }

    pub fn leave_unchecked(&mut self, family: Series) {
        self.verdicts.entry(family).or_insert(Verdict::Unchecked);
    }

    pub fn begin_check(&mut self) {
        self.checks += 1;
    }

    pub fn testify(&mut self, id: Id, family: Series, agrees: bool) {
        *self.evidence.entry(family).or_insert(true) &= agrees;
        self.differing = self.differing.or((!agrees).then_some(id));
    }

    pub fn end_check(&mut self, store: &mut Store) {
        self.checks -= 1;
        if self.checks == 0 {
            for (family, agrees) in std::mem::take(&mut self.evidence) {
                self.judge(store, family, agrees);
            }
        }
    }

    fn judge(&mut self, store: &mut Store, family: Series, agrees: bool) {
        self.verdicts.insert(family, if agrees { Verdict::Agrees } else { Verdict::Differs });
        self.new.judge(&mut store.journal, family, agrees);
    }

    /// Those that waited for checks, unless some are still running.
    pub fn take_awaiting(&mut self) -> Vec<Id> {
        if self.is_checking() { Vec::new() } else { std::mem::take(&mut self.awaiting) }
    }
}
