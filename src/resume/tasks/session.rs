//! The insertions up to one `dole_finish`: which start, which are restored, and which wait.
//!
//! An insertion is *held*, out of the engine's sight, while it has records that may stand, while
//! it is a suspect, or while its rules name one that is held. A recorded one is decided once its
//! predecessors have ended, since its records stand only on the same inputs, and only if they were
//! made after those of its predecessors.

use std::collections::{BTreeMap, VecDeque};

use bytes::Bytes;
use rustc_hash::FxHashMap;

use super::checks::{self, PlannedCheck, Standing};
use super::group::{Choice, Cohort};
use super::holding::{Event, Waits};
use super::insertion::{Held, Insertion, digest};
use super::lineup::Lineup;
use super::names::Recognised;
use super::replay::Replay;
use super::{Action, Beginning, Demand, Fates, NewInsertion};
use crate::compose::{
    Definitions, Earlier, Effects, Ended, INPUT, Id, NOT_WITH, Outcome, RawRule, named_tasks,
};
use crate::error::Result;
use crate::journal::{Ending, Rerun, Subject};
use crate::resume::store::{NOT_THE_SAME, Store};
use crate::resume::suspects::Watch;

enum Due {
    Start { id: Id, input: Bytes, rules: Box<[RawRule]>, assumed: BTreeMap<Id, Earlier> },
    Yield(Ended),
}

pub struct Session {
    /// Those that have not ended.
    live: BTreeMap<Id, Insertion>,
    groups: Vec<Cohort>,
    /// By scope and fingerprint.
    group_of: FxHashMap<(u128, u128), usize>,
    waits: Waits,
    /// Held insertions that may have nothing left to wait for.
    undecided: VecDeque<Id>,
    needs_checks: bool,
    due: VecDeque<Due>,
    replay: Replay,
    lineup: Lineup,
    is_halted: bool,
    has_pinned: bool,
}

impl Session {
    pub fn new(lineup: Lineup) -> Session {
        Session {
            live: BTreeMap::new(),
            groups: Vec::new(),
            group_of: FxHashMap::default(),
            waits: Waits::default(),
            undecided: VecDeque::new(),
            needs_checks: false,
            due: VecDeque::new(),
            replay: Replay::default(),
            lineup,
            is_halted: false,
            has_pinned: false,
        }
    }

    pub fn insert(
        &mut self,
        definitions: &Definitions,
        NewInsertion { id, kind, input, rules }: NewInsertion,
        effects: Effects,
        Recognised { description, own, inputs, records }: Recognised,
    ) {
        let group = self.group_of.entry((description.scope, definitions.fingerprint(kind)));
        let group = *group.or_insert_with(|| {
            self.groups.push(Cohort::new(format!("kind {:?}", definitions.name(kind))));
            self.groups.len() - 1
        });
        let mut waits = usize::from(effects.takes_turns && self.waits.queue_for_turn(id));
        for RawRule { type_, value: other } in named_tasks(rules) {
            let event =
                if type_ == NOT_WITH || records.is_empty() { Event::Release } else { Event::End };
            if self
                .live
                .get(&other)
                .is_some_and(|other| event == Event::End || other.held.is_some())
            {
                self.waits.add(id, other, event);
                waits += 1;
            }
        }
        let held = Held { input, rules: rules.into(), records, waits, check: None, checked: None };
        self.replay.insert(id, held.turn());
        self.lineup.hold(id);
        self.has_pinned |= effects.is_pinned;
        let held = Some(Box::new(held));
        self.live.insert(
            id,
            Insertion { kind, group, description, own, inputs, effects, is_cancelled: false, held },
        );
        self.undecided.push_back(id);
    }

    pub fn cancel(&mut self, fates: &mut Fates, id: Id) {
        let Some(insertion) = self.live.get_mut(&id) else { return };
        insertion.is_cancelled = true;
        if insertion.held.as_ref().is_some_and(|held| held.check.is_none()) {
            self.lineup.excuse(id);
            let ended = self.conclude(fates, id, -1, Outcome::Cancelled);
            self.due.push_back(Due::Yield(ended));
        }
    }

    pub fn next_action(
        &mut self,
        store: &mut Store,
        fates: &mut Fates,
        demand: Demand,
    ) -> Result<Option<Action>> {
        self.is_halted |= demand.is_halted;
        loop {
            // Deciding reads results from the disk, and there may be more of them than memory.
            let decides =
                demand.wants_results || self.is_halted || self.replay.bytes() < demand.room;
            if let Some(due) = self.due.pop_front() {
                return Ok(Some(self.action(fates, due)));
            } else if let Some(ended) =
                demand.is_running.then(|| self.replay.next(demand.wants_results)).flatten()
            {
                return Ok(Some(Action::Yield(ended)));
            } else if let Some(id) = decides.then(|| self.undecided.pop_front()).flatten() {
                self.decide(store, fates, id, demand.now)?;
            } else if !demand.is_running {
                return Ok(None);
            } else if std::mem::take(&mut self.needs_checks) {
                self.begin_checks(store, fates, demand.now)?;
            } else {
                let wave = self.next_wave(store, demand);
                if wave.is_empty() {
                    return Ok(None);
                }
                wave.into_iter().for_each(|id| self.start(store, id, demand.now));
                store.journal.flush()?;
            }
        }
    }

    fn next_wave(&mut self, store: &mut Store, demand: Demand) -> Vec<Id> {
        let name = |id| format!("task {id} of {}", self.groups[self.live[&id].group].name);
        match demand {
            _ if self.is_halted => self.lineup.release_all(),
            Demand { wants_results: true, now, .. } => self.lineup.next_wave(store, now, name),
            _ => Vec::new(),
        }
    }

    fn action(&self, fates: &Fates, due: Due) -> Action {
        let (id, input, rules, mut earlier) = match due {
            Due::Yield(ended) => return Action::Yield(ended),
            Due::Start { id, input, rules, assumed } => (id, input, rules, assumed),
        };
        let insertion = &self.live[&id];
        let mut sources = insertion.inputs.iter();
        for RawRule { type_, value: other } in named_tasks(&rules) {
            let source = if type_ == INPUT { sources.next() } else { None };
            if fates.unsuccessful.contains(other) {
                earlier.insert(other, Earlier::Unsuccessful { yielded: false });
            } else if let Some(value) = source.and_then(|source| source.value.get()) {
                earlier.insert(other, Earlier::Succeeded(Some(value.clone())));
            } else if !self.live.contains_key(&other) {
                earlier.entry(other).or_insert(Earlier::Succeeded(None));
            }
        }
        Action::Start(Beginning { id, kind: insertion.kind, input, rules, earlier })
    }

    fn decide(&mut self, store: &mut Store, fates: &mut Fates, id: Id, now: u64) -> Result<()> {
        let Some(insertion) = self.live.get(&id) else { return Ok(()) };
        let is_free = |held: &&Held| held.waits == 0 && held.check.is_none();
        let Some(held) = insertion.held.as_deref().filter(is_free) else { return Ok(()) };
        // A check that has failed may have stopped the rest, so no record may hide that.
        let has_failed = held.checked.as_ref().is_some_and(|end| digest(&end.outcome).is_none());
        if !held.records.is_empty()
            && !held.predecessors().any(|id| fates.unsuccessful.contains(id))
        {
            let (basis, group) = (insertion.basis(), &mut self.groups[insertion.group]);
            let after = held.predecessors().map(|id| fates.turn(id)).max().unwrap_or(0);
            let standing = || {
                held.records.iter().filter(|record| record.turn > after && record.rests_on(basis))
            };
            match group.choose(store, standing().copied().filter(|_| !has_failed)) {
                Choice::Restore { record, was_checked } => {
                    // If it cannot be read, the job halts, and the engine cancels it.
                    let outcome = record.outcome(&mut store.journal);
                    let outcome = outcome.inspect_err(|_| self.start(store, id, now))?;
                    store.count_restored(&self.groups[self.live[&id].group].name, 1, was_checked);
                    fates.set_turn(id, record.turn);
                    let ended = self.conclude(fates, id, -1, outcome);
                    self.replay.add_restored(record.turn, record.inserted, ended);
                    return Ok(());
                }
                Choice::AwaitChecks if self.is_halted && !group.is_checking() => {}
                Choice::AwaitChecks => {
                    group.wait(id);
                    self.needs_checks |= !group.is_checking();
                    return Ok(());
                }
                Choice::RunAfresh => {
                    store.tally.set_aside += 1;
                    if !std::mem::replace(&mut group.said_set_aside, true) {
                        let reason = match group.differing.filter(|_| standing().next().is_some()) {
                            Some(differing) => format!("task {differing} {NOT_THE_SAME}"),
                            None => format!("task {id} depends on work that has been run afresh"),
                        };
                        store.say_set_aside(&group.name, &reason);
                    }
                }
            }
        }
        self.run_afresh(store, fates, id, now);
        Ok(())
    }

    fn run_afresh(&mut self, store: &mut Store, fates: &mut Fates, id: Id, now: u64) {
        let held =
            self.live.get_mut(&id).and_then(|insertion| insertion.held.as_mut()).expect("held");
        self.replay.stop_expecting(id, held.turn());
        held.records.clear();
        if let Some(end) = held.checked.take() {
            self.finish(store, fates, id, *end);
        } else if self.is_halted || !self.lineup.detains(id) {
            self.start(store, id, now);
        }
    }

    fn start(&mut self, store: &mut Store, id: Id, now: u64) {
        let held =
            self.live.get_mut(&id).and_then(|insertion| insertion.held.take()).expect("held");
        self.replay.stop_expecting(id, held.turn());
        self.lineup.excuse(id);
        self.lineup.start(store, Some(id), now);
        let Held { input, rules, .. } = *held;
        self.due.push_back(Due::Start { id, input, rules, assumed: BTreeMap::new() });
        self.wake(id, Event::Release);
    }

    fn wake(&mut self, id: Id, event: Event) {
        for waiter in self.waits.happened(id, event) {
            if let Some(held) = self.live.get_mut(&waiter).and_then(|waiter| waiter.held.as_mut()) {
                held.waits -= 1;
                self.undecided.extend((held.waits == 0).then_some(waiter));
            }
        }
    }

    fn begin_checks(&mut self, store: &mut Store, fates: &Fates, now: u64) -> Result<()> {
        let standing = Standing { live: &self.live, fates };
        let planned = match self.is_halted {
            true => Ok(Vec::new()),
            false => checks::plan(store, &standing, &mut self.groups),
        };
        self.is_halted |= planned.is_err();
        for PlannedCheck { id, check, assumed } in planned.iter().flatten() {
            let insertion = self.live.get_mut(id).expect("it was planned");
            let held = insertion.held.as_mut().expect("it was planned");
            held.check = Some(*check);
            self.groups[insertion.group].begin_check();
            self.lineup.start(store, None, now);
            let (input, rules) = (held.input.clone(), held.rules.clone());
            self.due.push_back(Due::Start { id: *id, input, rules, assumed: assumed.clone() });
        }
        self.undecided.extend(self.groups.iter_mut().flat_map(Cohort::take_awaiting));
        planned.map(drop)
    }

    pub fn ended(
        &mut self,
        store: &mut Store,
        fates: &mut Fates,
        end: Ended,
        now: u64,
    ) -> Result<()> {
        let id = end.id;
        let has_run = !matches!(end.outcome, Outcome::Cancelled);
        self.lineup.end(id, has_run, now);
        let insertion = self.live.get_mut(&id).expect("an insertion ends once");
        let Some(held) = &mut insertion.held else {
            self.finish(store, fates, id, end);
            return Ok(());
        };
        let (check, group) = (
            held.check.take().expect("a held task runs as a check"),
            &mut self.groups[insertion.group],
        );
        let (rerun, mut read) = (digest(&end.outcome), Ok(()));
        for record in held.records.iter().filter(|record| has_run && record.rests_on(check.basis)) {
            if group.is_open(record.family) {
                let recorded = record.outcome(&mut store.journal);
                let agrees = recorded.as_ref().is_ok_and(|recorded| digest(recorded) == rerun);
                read = read.and(recorded.map(drop));
                // What a task had when it was told to stop says nothing against the record.
                if agrees || rerun.is_none() || !(self.is_halted || insertion.is_cancelled) {
                    group.testify(id, record.family, agrees);
                }
            }
        }
        store.tally.checked += u64::from(has_run);
        group.end_check(store);
        self.undecided.extend(group.take_awaiting());
        if !has_run || insertion.is_cancelled {
            self.cancel(fates, id);
        } else {
            held.checked = (!check.is_ahead).then(|| Box::new(end));
            self.undecided.push_back(id);
        }
        read
    }

    /// Records a new outcome, and queues it for the program.
    fn finish(&mut self, store: &mut Store, fates: &mut Fates, id: Id, end: Ended) {
        let insertion = &self.live[&id];
        let effects = insertion.effects | end.spawned;
        self.has_pinned |= effects.is_pinned;
        let value = match &end.outcome {
            Outcome::Value(value) => Some(Some(&value[..])),
            Outcome::Dropped => Some(None),
            Outcome::Failed(_) | Outcome::Cancelled => None,
        };
        if let Some(value) = value.filter(|_| !effects.is_pinned) {
            let rerun = match self.is_halted || insertion.is_cancelled {
                _ if effects.is_exclusive => Rerun::Never,
                true => Rerun::Doubtful,
                false => Rerun::Safe,
            };
            let ending = Ending {
                series: self.groups[insertion.group].new.series(&mut store.journal),
                basis: insertion.basis(),
                turn: store.journal.next_turn(),
                inserted: self.replay.awaited_now(),
                rerun,
                dropped: value.is_none(),
            };
            fates.set_turn(id, ending.turn);
            let subject = Subject::Ending(insertion.description.identity(), ending);
            store.journal.record(&subject, value.unwrap_or_default());
            store.tally.recorded += 1;
        }
        // A failure must be seen at once, since it may stop the rest.
        let may_wait = value.is_some();
        let ended = self.conclude(fates, id, end.rank, end.outcome);
        let ready = if may_wait { self.replay.add_new(ended) } else { Some(ended) };
        self.due.extend(ready.map(Due::Yield));
    }

    fn conclude(&mut self, fates: &mut Fates, id: Id, rank: i32, outcome: Outcome) -> Ended {
        let insertion = self.live.remove(&id).expect("an insertion ends once");
        match &outcome {
            Outcome::Value(value) => _ = insertion.own.value.set(value.clone()),
            _ => fates.unsuccessful.insert(id..id + 1),
        }
        if let Some(held) = insertion.held {
            self.replay.stop_expecting(id, held.turn());
            self.wake(id, Event::Release);
        }
        self.wake(id, Event::End);
        Ended { id, kind: insertion.kind, rank, outcome, parts: None, spawned: Effects::default() }
    }

    pub fn watch(&self) -> Option<&Watch> {
        self.lineup.watch()
    }

    pub fn has_pinned(&self) -> bool {
        self.has_pinned
    }

    pub fn end(self, store: &mut Store, is_unfinished: bool) {
        self.lineup.finish(store, is_unfinished || self.is_halted);
    }
}
