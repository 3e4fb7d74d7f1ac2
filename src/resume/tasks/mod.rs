//! Journalled tasks. Every insertion and every ending passes through here, and comes out as an
//! [`Action`] for the engine.

mod checks;
mod group;
mod holding;
mod insertion;
mod lineup;
mod names;
mod replay;
mod session;

use std::collections::BTreeMap;

use bytes::Bytes;

use super::hash;
use super::store::Store;
use super::suspects::Watch;
use crate::compose::{Definitions, Earlier, Effects, Ended, Id, IdSet, Kind, RawRule};
use crate::error::Result;
use crate::headroom::Need;
use lineup::Lineup;
use names::Names;
use session::Session;

/// An insertion whose rules have been checked.
pub struct NewInsertion<'a> {
    pub id: Id,
    pub kind: Kind,
    pub input: Bytes,
    pub rules: &'a [RawRule],
}

/// What the manager is doing.
#[derive(Clone, Copy)]
pub struct Demand {
    pub now: u64,
    /// It is in `dole_run` or `dole_finish`.
    pub is_running: bool,
    /// There, it has fewer results ready than the program asked for, or none.
    pub wants_results: bool,
    /// The bytes of results that may yet be made ready, unless it wants some.
    pub room: usize,
    /// Nothing more may start.
    pub is_halted: bool,
}

pub enum Action {
    /// Run this as any insertion, or cancel it if halted, and report its end. Ids come in any
    /// order, and one may come again after it has ended.
    Start(Beginning),
    /// This insertion has ended: make its result ready for the program.
    Yield(Ended),
}

pub struct Beginning {
    pub id: Id,
    pub kind: Kind,
    pub input: Bytes,
    pub rules: Box<[RawRule]>,
    /// What to take as the fate of each id that the rules name. Any other is running.
    pub earlier: BTreeMap<Id, Earlier>,
}

/// What rules may ask of any insertion that has ended.
#[derive(Default)]
struct Fates {
    unsuccessful: IdSet,
    /// The turn of each one's record, or zero, from this id on.
    turns: Vec<u64>,
    first: Id,
}

impl Fates {
    fn turn(&self, id: Id) -> u64 {
        usize::try_from(id - self.first)
            .ok()
            .and_then(|at| self.turns.get(at))
            .map_or(0, |&turn| turn)
    }

    fn set_turn(&mut self, id: Id, turn: u64) {
        self.turns[(id - self.first) as usize] = turn;
    }
}

#[derive(Default)]
pub struct TaskRecovery {
    names: Names,
    fates: Fates,
    /// From the first insertion until `dole_finish`.
    session: Option<Session>,
    /// How many there have been in this scope.
    sessions: u64,
}

impl TaskRecovery {
    pub fn begin_scope(&mut self) {
        self.names.begin_scope();
        self.sessions = 0;
        if self.session.is_none() {
            self.fates.turns = Vec::new();
        }
    }

    pub fn insert(
        &mut self,
        store: &mut Store,
        definitions: &Definitions,
        new: NewInsertion,
    ) -> Result<()> {
        Need::NewWork.check(2 * size_of_val(new.rules), self.names.outstanding())?;
        self.names.make_room()?;
        self.fates.turns.try_reserve(1)?;
        if self.fates.turns.is_empty() {
            self.fates.first = new.id;
        }
        self.fates.turns.push(0);
        let effects = Effects::of(definitions, new.kind, new.rules);
        let kind = (definitions.fingerprint(new.kind), effects);
        let recognised = self.names.recognise(store, new.id, kind, &new.input, new.rules);
        let session = self.session.get_or_insert_with(|| {
            self.sessions += 1;
            let name = hash("tasks", &[store.scope_hash(), self.sessions.into()]);
            Session::new(Lineup::new(store, name, new.id))
        });
        session.insert(definitions, new, effects, recognised);
        Ok(())
    }

    pub fn is_outstanding(&self, id: Id) -> bool {
        self.names.is_outstanding(id)
    }

    pub fn cancel(&mut self, id: Id) {
        self.session.iter_mut().for_each(|session| session.cancel(&mut self.fates, id));
    }

    pub fn ended(&mut self, store: &mut Store, end: Ended, now: u64) -> Result<()> {
        let session = self.session.as_mut().expect("what has started is in a session");
        session.ended(store, &mut self.fates, end, now)
    }

    pub fn next_action(&mut self, store: &mut Store, demand: Demand) -> Result<Option<Action>> {
        let Some(session) = &mut self.session else { return Ok(None) };
        session.next_action(store, &mut self.fates, demand)
    }

    pub fn taken(&mut self, id: Id) {
        self.names.forget(id);
    }

    pub fn watch(&self) -> Option<&Watch> {
        self.session.as_ref()?.watch()
    }

    pub fn has_pinned(&self) -> bool {
        self.session.as_ref().is_some_and(Session::has_pinned)
    }

    pub fn end_session(&mut self, store: &mut Store, is_unfinished: bool) {
        self.session.take().into_iter().for_each(|session| session.end(store, is_unfinished));
    }
}
