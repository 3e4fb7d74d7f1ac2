//! Tasks as opaque bytes: the rings, the worker's step and the manager's step.
//! `docs/protocol.md` has the layout, the orderings, and why a run ends.

mod batch;
mod call;
mod communicators;
mod dispatch;
mod dock;
mod endings;
mod groups;
mod inbox;
mod insertion;
mod intake;
mod lane;
mod ledger;
mod letters;
mod manager;
mod pinned;
mod pool;
mod queue;
mod ranges;
mod record;
mod results;
mod ring;
mod session;
mod shelf;
mod shipping;
mod task;
#[cfg(test)]
mod tests;
mod withdrawal;
mod worker;

use std::cell::RefCell;

pub use results::Yielded;
pub use session::Goal;
pub use task::Task;

use crate::compose::{Definitions, Id, Kind, RawRule};
use crate::context::Context;
use crate::deadline::Deadline;
use crate::error::Result;
use crate::observe::Progress;
use crate::options::Options;
use crate::resume::Recovery;
use crate::transport::{Link, Place, Region, Team};
use communicators::Communicators;
use letters::Scene;
use manager::{Manager, Presence};
use pool::Pool;
use worker::Worker;

/// A stream of insertions takes a full step this often: oftener in a graph, where workers get
/// nothing new until the manager has seen what ended.
const INSERTIONS_PER_STEP: Id = 256;
const INSERTIONS_PER_GRAPH_STEP: Id = 16;

pub struct Tasks {
    pool: Pool,
    worker: Worker,
    communicators: Communicators,
    session: u64,
    /// The rest is the manager's.
    manager: Option<Box<Manager>>,
    progress: Option<Progress>,
    /// The first id of this session.
    session_began_at: Id,
    /// When it last returned to the program with tasks unfinished.
    left_at: Option<u64>,
    journal_written_at: u64,
    last_tick: u64,
}

fn scene<'a>(
    team: &'a Team,
    options: &'a Options,
    deadline: &'a Deadline,
    journal: &'a Option<RefCell<Recovery>>,
    definitions: &'a Definitions,
    session: u64,
) -> Scene<'a, Team> {
    Scene {
        link: team,
        place: &team.place,
        roster: &team.roster,
        options,
        deadline,
        definitions,
        journal: journal.as_ref(),
        round: team.round() + 1,
        session,
    }
}

impl Tasks {
    /// The shared memory that a pool of so many ranks needs.
    pub fn room(options: &Options, seats: usize) -> usize {
        Pool::room(options, seats)
    }

    pub fn new(region: &mut Region, options: &Options, place: &Place) -> Tasks {
        let pool = Pool::new(region, options, place);
        Tasks {
            manager: place.is_manager().then(|| Box::new(Manager::new(&pool))),
            pool,
            worker: Worker::default(),
            communicators: Communicators::default(),
            session: 1,
            progress: None,
            session_began_at: 0,
            left_at: None,
            journal_written_at: 0,
            last_tick: 0,
        }
    }

    /// Collective.
    pub fn free(self) -> Result<()> {
        self.communicators.free()
    }

    #[inline]
    fn manager(&mut self) -> &mut Manager {
        self.manager.as_mut().expect("this is the manager")
    }

    /// Runs `action` on the manager; elsewhere, nothing.
    #[inline]
    fn on_manager<T>(
        &mut self,
        context: &Context,
        definitions: &Definitions,
        action: impl FnOnce(&mut Manager, &Scene<Team>, &mut Pool) -> T,
    ) -> Option<T> {
        let Context { team, options, deadline, journal, .. } = context;
        let scene = scene(team, options, deadline, journal, definitions, self.session);
        Some(action(self.manager.as_mut()?, &scene, &mut self.pool))
    }

    /// On the manager: inserts `count` tasks whose inputs lie end to end, and returns the first id.
    #[inline]
    pub fn insert(
        &mut self,
        context: &Context,
        definitions: &Definitions,
        kind: Kind,
        inputs: &[u8],
        count: u64,
        rules: &[RawRule],
    ) -> Result<Id> {
        let tick = context.team.tick();
        let is_after_a_while = std::mem::replace(&mut self.last_tick, tick) != tick;
        let inserted = self.on_manager(context, definitions, |manager, scene, pool| {
            let id = manager.ledger.next_id;
            let plain = definitions
                .callback(kind)
                .filter(|_| count == 1 && rules.is_empty() && scene.journal.is_none());
            let was_quick =
                plain.is_some_and(|callback| manager.insert_plain(callback, kind, inputs));
            if !was_quick {
                manager.insert(scene, pool, kind, inputs, count, rules)?;
                manager.settle(scene, pool);
            }
            let is_due = id % INSERTIONS_PER_STEP == 0
                || (id % INSERTIONS_PER_GRAPH_STEP == 0 && manager.has_graph());
            if is_after_a_while || count > 1 || is_due {
                manager.step(scene, pool, Presence::Passing);
            } else if !(was_quick && pool.has_very_short_tasks()) {
                // Workers start while the program goes on, but very short tasks go in batches.
                manager.hand_out(scene, pool, Presence::Passing);
            }
            Ok(id)
        });
        inserted.expect("this is the manager")
    }

    /// On the manager.
    pub fn cancel(&mut self, context: &Context, definitions: &Definitions, id: Id) -> Result<()> {
        self.on_manager(context, definitions, |manager, scene, pool| {
            manager.cancel(scene, pool, id)
        })
        .expect("this is the manager")
    }

    /// Must precede every collective.
    pub fn release_workers(&mut self, context: &Context, definitions: &Definitions) {
        self.on_manager(context, definitions, |manager, scene, _| manager.release_workers(scene));
    }

    #[inline]
    pub fn next_result(&mut self, context: &Context) -> Option<Yielded<'_>> {
        let ledger = &mut self.manager.as_mut()?.ledger;
        let result = ledger.results.next()?;
        ledger.outstanding -= 1;
        if let Some(journal) = &context.journal {
            journal.borrow_mut().taken(result.id);
        }
        Some(result)
    }

    #[inline]
    pub fn outstanding(&self) -> u64 {
        self.manager.as_ref().map_or(0, |manager| manager.ledger.outstanding)
    }
}
