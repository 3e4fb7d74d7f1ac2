//! `dole_run` and `dole_finish`: the loops that take steps on a real rank, and wait between them.

use std::sync::atomic::Ordering::Relaxed;

use super::call::Bench;
use super::communicators::RankRunner;
use super::letters::Scene;
use super::manager::{Manager, Presence};
use super::pool::{Pool, Word};
use super::task::Task;
use super::worker::Worker;
use super::{Tasks, scene};
use crate::collective::Call;
use crate::compose::Definitions;
use crate::context::Context;
use crate::error::{Result, Status, fail};
use crate::observe::Progress;
use crate::options::ManagerWorks;
use crate::resume::Stopped;
use crate::transport::clock::MILLISECOND;
use crate::transport::{Link, Patience, Tag, Team, Vote};

const HAS_BAD_NEWS: u64 = 2;
/// With this few ranks, the manager's core is worth more than its attention.
const FEW_RANKS: usize = 4;
/// How long a manager that would rather not work waits for a first worker.
const WAIT_FOR_WORKERS: u64 = 20 * MILLISECOND;
/// Before a callback that may take this long, the journal is written.
const LONG_CALLBACK: u64 = 100 * MILLISECOND;
/// A call of `dole_run` leaves no more than this much time's results unwritten.
const JOURNAL_LAG: u64 = 20 * MILLISECOND;

/// When the manager may return.
#[derive(Clone, Copy)]
pub struct Goal {
    pub results: u64,
    /// In nanoseconds from now.
    pub within: Option<u64>,
}

const EVERYTHING: Goal = Goal { results: u64::MAX, within: None };

/// Whether the manager's working would add more than it costs the ranks that wait for it.
fn should_work(scene: &Scene<Team>, manager: &Manager, goal: Goal) -> bool {
    let place = scene.place;
    match scene.options.manager_works {
        _ if place.ranks == 1 => true,
        ManagerWorks::Yes => true,
        ManagerWorks::No => false,
        ManagerWorks::Auto if goal.within.is_some() => false,
        ManagerWorks::Auto => {
            // Unless it has plenty in hand, a program that acts on results must get them at once.
            let has_plenty =
                goal.results == u64::MAX || manager.ledger.unfinished > 2 * place.ranks as u64;
            place.ranks <= FEW_RANKS || (place.pools <= 2 && !manager.has_graph() && has_plenty)
        }
    }
}

fn has_workers(scene: &Scene<Team>, manager: &Manager, pool: &Pool) -> bool {
    pool.get(Word::Present) > 0 || manager.heard_in_round == scene.round
}

fn write_journal(scene: &Scene<Team>, manager: &mut Manager) {
    if let Some(Err(error)) =
        scene.journal.map(|journal| journal.borrow_mut().flush(scene.link.now()))
    {
        manager.ledger.troubles.journal.get_or_insert(error);
    }
}

impl Tasks {
    /// On the manager.
    pub fn run(
        &mut self,
        context: &mut Context,
        definitions: &Definitions,
        goal: Goal,
        callbacks: impl FnMut(u32, &mut Task) -> i32,
    ) -> Result<()> {
        let entered = context.enter();
        let outcome = self.manage(context, definitions, goal, callbacks);
        self.manager().goal = None;
        context.leave(entered);
        self.check_whole(context, definitions)?;
        context.explain(self.manager().ledger.troubles.interruption(), Stopped::Tasks).and(outcome)
    }

    fn manage(
        &mut self,
        context: &mut Context,
        definitions: &Definitions,
        goal: Goal,
        callbacks: impl FnMut(u32, &mut Task) -> i32,
    ) -> Result<()> {
        let Context { team, options, deadline, journal, recorder, .. } = context;
        let scene = &scene(team, options, deadline, journal, definitions, self.session);
        let Tasks { pool, worker, communicators, manager, progress, .. } = self;
        let manager = manager.as_deref_mut().expect("this is the manager");
        let runner = &mut RankRunner { team, kept: communicators, callbacks, joined: None };
        let bench =
            &mut Bench { scene, pool, runner, recorder: options.records().then_some(recorder) };
        team.check_whole()?;

        let began = team.now();
        manager.goal = Some(goal.results);
        manager.was_away(self.left_at.take().map_or(0, |left| began - left));
        let may_stand_in = options.manager_works == ManagerWorks::Auto && goal.within.is_none();
        let (mut patience, mut stands_in, mut has_stepped, mut outcome) =
            (Patience::default(), false, false, Ok(()));
        loop {
            stands_in = may_stand_in
                && (stands_in || patience.waited() > WAIT_FOR_WORKERS)
                && !has_workers(scene, manager, bench.pool);
            let works = stands_in || should_work(scene, manager, goal);
            let mut moved = manager.step(
                scene,
                bench.pool,
                if works { Presence::Working } else { Presence::Attending },
            );
            let (now, ledger) = (team.now(), &manager.ledger);
            if options.progress {
                let total = (ledger.next_id - self.session_began_at) as u64;
                let progress = progress.get_or_insert_with(|| Progress::new("tasks", now, 0));
                progress.set_restored(ledger.restored);
                progress.update(now, total - ledger.unfinished - ledger.troubles.cancelled, total);
            }
            let is_late = has_stepped && goal.within.is_some_and(|time| now - began >= time);
            let is_done =
                ledger.unfinished == 0 || ledger.results.available >= goal.results || is_late;
            // The other members of its group, or the rank that fetches a payload, are waiting.
            if is_done && !manager.owes_work(scene) && !worker.has_work_in_hand() {
                break;
            }
            if works || manager.owes_work(scene) || worker.has_work_in_hand() {
                if worker.pace.each().is_none_or(|each| each >= LONG_CALLBACK) {
                    write_journal(scene, manager);
                }
                if works && !is_done && !worker.has_work_in_hand() {
                    manager.choose_own_task(scene, bench.pool, worker);
                }
                if !manager.is_serving_a_payload(scene) && worker.step(bench, works && !is_done) {
                    manager.was_away(team.now() - now);
                    moved = true;
                }
            }
            has_stepped = true;
            if moved {
                patience.reset();
                team.check_while_busy()?;
                continue;
            }
            if let Some(message) = manager.break_deadlock(scene, bench.pool) {
                outcome = Err(Status::Deadlock.because(message));
                continue;
            }
            if let Some(rank) = team
                .waiting_elsewhere()
                .filter(|_| goal.within.is_none() && patience.waited() > 2 * WAIT_FOR_WORKERS)
            {
                fail!(
                    State,
                    "the tasks that are left need other ranks, but rank {rank} waits in another collective call; the other ranks run tasks only in dole_finish"
                );
            }
            team.pause(&mut patience)?;
        }
        let now = team.now();
        if manager.ledger.unfinished == 0 || now >= self.journal_written_at + JOURNAL_LAG {
            write_journal(scene, manager);
            self.journal_written_at = now;
        }
        self.left_at = (manager.ledger.unfinished > 0).then_some(now);
        outcome
    }

    /// Collective. The manager votes when no task is left, so the tally is the signal to leave.
    pub fn finish(
        &mut self,
        context: &mut Context,
        definitions: &Definitions,
        callbacks: impl FnMut(u32, &mut Task) -> i32,
    ) -> Result<()> {
        let (entered, call) = (context.enter(), Call::named("dole_finish"));
        let mut verdict = Ok(());
        let tally = if self.manager.is_some() {
            // Its errors show again in the vote, or in the verdict.
            _ = self.manage(context, definitions, EVERYTHING, callbacks);
            self.manager().goal = None;
            self.check_whole(context, definitions)?;
            self.release_workers(context, definitions);
            verdict = context.explain(self.manager().ledger.troubles.verdict(), Stopped::Tasks);
            let flags = if verdict.is_err() { HAS_BAD_NEWS } else { 0 };
            call.agree(&context.team, Ok(()), Vote { flags, ..Vote::default() })
        } else {
            self.work(context, definitions, call, callbacks)
                .inspect_err(|_| _ = self.check_whole(context, definitions))
        };
        context.leave(entered);
        let has_bad_news = tally?.flags & HAS_BAD_NEWS != 0;
        self.session += 1;
        if let Some(manager) = &mut self.manager {
            let total = (manager.ledger.next_id
                - std::mem::replace(&mut self.session_began_at, manager.ledger.next_id))
                as u64;
            if let Some(progress) = self.progress.take() {
                let undone = if has_bad_news { manager.ledger.troubles.cancelled } else { 0 };
                progress.finish(context.team.now(), total - undone, total);
            }
            manager.end_session();
            context.journal.iter_mut().for_each(|journal| journal.get_mut().end_session());
        }
        let verdict = if has_bad_news { context.team.broadcast(|| verdict)? } else { Ok(()) };
        if verdict.as_ref().is_err_and(|error| error.status == Status::Deadline) {
            context.deadline.was_seen(&context.options);
        }
        verdict
    }

    fn work(
        &mut self,
        context: &mut Context,
        definitions: &Definitions,
        call: Call,
        callbacks: impl FnMut(u32, &mut Task) -> i32,
    ) -> Result<Vote> {
        let Context { team, options, deadline, journal, recorder, .. } = context;
        let scene = &scene(team, options, deadline, journal, definitions, self.session);
        let runner =
            &mut RankRunner { team, kept: &mut self.communicators, callbacks, joined: None };
        let bench = &mut Bench {
            scene,
            pool: &mut self.pool,
            runner,
            recorder: options.records().then_some(recorder),
        };
        team.check_whole()?;
        team.cast(call.vote(&Ok(()), Vote::default()));
        bench.pool.word(Word::Present).fetch_add(1, Relaxed);
        let mut patience = Patience::default();
        let tally = loop {
            if self.worker.step(bench, true) {
                patience.reset();
                team.check_while_busy()?;
            } else if let Some(tally) = team.tally().filter(|_| !self.worker.is_promised()) {
                break tally;
            } else {
                team.pause(&mut patience)?;
            }
        };
        bench.pool.word(Word::Present).fetch_sub(1, Relaxed);
        self.worker.leave(scene, bench.pool);
        call.judge(team, Ok(()), tally)
    }
}

impl Manager {
    /// Where others are at the ring, the manager may do better than to take its first task.
    pub(super) fn choose_own_task<L: Link>(
        &mut self,
        scene: &Scene<L>,
        pool: &mut Pool,
        worker: &mut Worker,
    ) {
        if pool.get(Word::Present) == 0 || self.owes_work(scene) || self.is_serving_a_payload(scene)
        {
            return;
        }
        if let Some(batch) = self.take_large(scene, pool) {
            worker.hold(batch);
        } else if self.has_graph() && !self.uses_priorities {
            worker.claim_a_short_task(scene, pool);
        }
    }

    /// Whether the manager has been assigned a task that it has not run.
    pub(super) fn owes_work<L: Link>(&self, scene: &Scene<L>) -> bool {
        self.groups.includes_manager || self.pinned.is_busy(scene.place.manager)
    }

    /// A long letter moves only while its sender is in MPI, and this one's receiver is idle.
    pub(super) fn is_serving_a_payload<L: Link>(&self, scene: &Scene<L>) -> bool {
        !self.queue.beside.is_empty() && scene.link.is_sending(Tag::Payload)
    }
}
