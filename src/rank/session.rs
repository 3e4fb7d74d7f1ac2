//! The program's calls for tasks. `dole_run` and `dole_finish` drive the step, and wait between steps.

use super::callback::{Callbacks, Runner};
use super::inserter::{Inserter, NewTasks};
use super::step::{Presence, Rank, Step};
use super::task::Output;
use super::telling::Telling;
use crate::balance::Policy;
use crate::collective::Call;
use crate::compose::{Definitions, Id, Kind, RawRule};
use crate::context::Context;
use crate::error::{Error, Result, Status, fail};
use crate::options::Options;
use crate::owner::{Scene, Yielded};
use crate::pulse::LONG_CALLBACK;
use crate::resume::Stopped;
use crate::team::{self, Team, Vote};
use crate::time::MILLISECOND;
use crate::transport::{Patience, Place, Region, Tag};

const HAS_BAD_NEWS: u64 = 2;
/// A call of `dole_run` leaves no more than this much time's results unwritten.
const JOURNAL_LAG: u64 = 20 * MILLISECOND;
/// Looking for a deadlock takes a pass over an owner's tasks, so a rank first waits this long.
const BEFORE_SUSPECTING: u64 = MILLISECOND;

/// When a manager may return.
#[derive(Clone, Copy)]
pub struct Target {
    pub results: u64,
    /// In nanoseconds from now.
    pub within: Option<u64>,
}

pub struct Tasks {
    rank: Rank,
    inserter: Inserter,
    output: Output,
    buffer: Vec<u8>,
    telling: Telling,
    was_ignored: bool,
    /// How long a timed run may go on for a group that is forming.
    grace: u64,
    journal_written_at: u64,
}

/// One call of `dole_run` or `dole_finish`.
#[derive(Default)]
struct Drive {
    patience: Patience,
    is_idle: bool,
    /// How long the rank had been idle when it last looked for a deadlock.
    suspected_at: u64,
    deadlock: Option<String>,
}

impl Tasks {
    /// The shared memory that a host of so many ranks needs.
    pub fn room(options: &Options, seats: usize) -> usize {
        Rank::room(options, seats)
    }

    pub fn new(region: &mut Region, options: &Options, place: &Place) -> Tasks {
        Tasks {
            rank: Rank::new(region, options, place),
            inserter: Inserter::default(),
            output: Output::default(),
            buffer: Vec::new(),
            telling: Telling::default(),
            was_ignored: false,
            grace: Policy::grace_after(0),
            journal_written_at: 0,
        }
    }

    /// Inserts `count` tasks whose inputs lie end to end, or none, and returns the first id.
    #[inline]
    pub fn insert(
        &mut self,
        scene: Scene,
        kind: Kind,
        inputs: &[u8],
        count: u64,
        rules: &[RawRule],
    ) -> Result<Id> {
        self.inserter.insert(&mut self.rank, scene, NewTasks { kind, inputs, count, rules })
    }

    pub fn cancel(&mut self, scene: Scene, id: Id) -> Result<()> {
        self.rank.enter(scene.team());
        let (owner, mut reins) = self.rank.parts(scene);
        owner.cancel(&mut reins, id)?;
        self.rank.pass(scene, false);
        Ok(())
    }

    #[inline]
    pub fn next_result(&mut self, context: &Context) -> Option<Yielded<'_>> {
        let result = self.rank.owner().ledger().next_result()?;
        context.journal.iter().for_each(|journal| journal.borrow_mut().taken(result.id));
        Some(result)
    }

    #[inline]
    pub fn outstanding(&self) -> u64 {
        self.rank.outstanding()
    }

    /// Must precede every collective.
    #[inline]
    pub fn dismiss_groups(&mut self, team: &Team) {
        self.rank.owner().dismiss_groups(team);
    }

    fn write_journal(&mut self, context: &Context, now: u64) {
        if let Some(journal) = &context.journal {
            self.rank.owner().ledger().note_journal(journal.borrow_mut().flush(now));
            self.journal_written_at = now;
        }
    }

    /// One step, and what it says to do.
    fn drive(
        &mut self,
        context: &mut Context,
        definitions: &Definitions,
        callbacks: &mut impl Callbacks,
        presence: Presence,
        drive: &mut Drive,
    ) -> Result<()> {
        let (scene, now) = (Scene { context, definitions }, context.team.now());
        match self.rank.poll(
            scene,
            presence,
            now,
            std::mem::take(&mut drive.is_idle),
            &mut self.buffer,
        ) {
            Step::Run(claim, origin) => {
                let (header, each) = (claim.header, self.rank.each(Some(&claim.header)));
                if each.is_none_or(|each| each >= LONG_CALLBACK) {
                    self.write_journal(context, now);
                }
                let is_awaited = presence != Presence::Finishing || self.rank.owner().has_graph();
                let mut burst = Policy::absence(is_awaited);
                if context.options.progress {
                    burst = if self.telling.can_name(context, now) { 0 } else { burst };
                    self.telling.tell(
                        context,
                        &mut self.rank,
                        now,
                        Some((header.order, header.owner as usize)),
                        each,
                    );
                }
                let (rank, output, began) = (&mut self.rank, &mut self.output, context.team.now());
                let count = Runner { rank, context, definitions, callbacks, output }.run(
                    claim,
                    origin,
                    &mut self.buffer,
                    burst,
                );
                self.rank.observe(&header, count, context.team.now() - began);
            }
            Step::Again => {}
            Step::Wait => return self.wait(context, definitions, now, drive),
        }
        (drive.patience, drive.suspected_at) = Default::default();
        context.team.check_whole()
    }

    fn wait(
        &mut self,
        context: &mut Context,
        definitions: &Definitions,
        now: u64,
        drive: &mut Drive,
    ) -> Result<()> {
        if context.options.progress {
            self.telling.tell(context, &mut self.rank, now, None, Some(0));
        }
        if self.rank.balancer().is_broken() {
            context.recorder.retired(context.team.place().rank);
        }
        let (waited, is_dry) = (drive.patience.waited(), self.rank.owner().active() == 0);
        if is_dry || waited > drive.suspected_at + drive.suspected_at / 8 + BEFORE_SUSPECTING {
            drive.suspected_at = waited;
            let message = self.rank.owner().look_for_deadlock(Scene { context, definitions });
            drive.deadlock = drive.deadlock.take().or(message);
        }
        drive.is_idle = true;
        if self.rank.owner().has_had_guests() {
            drive.patience.expect(Policy::joining_time(self.rank.each(None)));
        }
        context.team.pause(&mut drive.patience)
    }

    /// Fails if this rank's tasks can make no progress since another waits in a collective call.
    fn check_others(team: &Team, drive: &Drive) -> Result<()> {
        if let Some(rank) =
            team.waiting_elsewhere().filter(|_| drive.patience.waited() > 2 * Policy::TURNING_UP)
        {
            fail!(
                State,
                "the tasks that are left need other ranks, but rank {rank} waits in another collective call; the other ranks run tasks only in dole_finish"
            );
        }
        Ok(())
    }

    /// On a manager.
    pub fn run(
        &mut self,
        context: &mut Context,
        definitions: &Definitions,
        goal: Target,
        mut callbacks: impl Callbacks,
    ) -> Result<()> {
        let (entered, began, mut drive) = (context.enter(), context.team.now(), Drive::default());
        self.rank.begin_working(&context.team, began, self.was_ignored, goal.within.is_some());
        self.rank.owner().set_goal(Some(goal.results.min(u64::MAX - 1)));
        if context.options.all_manage {
            // Or a poll's one step would only take back what the last has left behind.
            self.rank.balancer().unshelve_all(&context.team);
        }
        let (mut has_stepped, mut has_given_up) = (false, false);
        let outcome = loop {
            // Members must be here all at once, which ranks that only poll would never be.
            let is_forming = context.options.all_manage && self.rank.is_forming_group();
            let limit = goal.within.map(|time| time.max(if is_forming { self.grace } else { 0 }));
            let (team, ledger) = (&context.team, self.rank.owner().ledger());
            let is_late = has_stepped && limit.is_some_and(|time| team.now() - began >= time);
            has_given_up |= is_late && is_forming;
            let is_done =
                ledger.unfinished() == 0 || ledger.results().available() >= goal.results || is_late;
            if is_done {
                self.rank.member().excuse(team);
                // A long letter moves only while its sender is in MPI.
                if has_stepped
                    && !self.rank.owes_work()
                    && !team.should_stay(team.now(), &[Tag::Mail])
                {
                    break Ok(());
                }
            }
            let presence = if is_done {
                Presence::Leaving
            } else {
                Presence::Running { is_timed: goal.within.is_some() }
            };
            let checked =
                if goal.within.is_none() { Tasks::check_others(team, &drive) } else { Ok(()) };
            if let Err(error) = checked.and_then(|()| {
                self.drive(context, definitions, &mut callbacks, presence, &mut drive)
            }) {
                break Err(error);
            }
            has_stepped = true;
        };
        let (scene, now) = (Scene { context, definitions }, context.team.now());
        self.grace = Policy::grace_after(if has_given_up { self.grace } else { 0 });
        self.rank.owner().set_goal(None);
        self.rank.leave_work_behind(scene);
        self.was_ignored = self.rank.is_ignored(now);
        if context.options.all_manage {
            self.dismiss_groups(&context.team);
        }
        if context.options.progress {
            self.telling.tell(context, &mut self.rank, now, None, Some(0));
        }
        if self.rank.owner().ledger().unfinished() == 0
            || now >= self.journal_written_at + JOURNAL_LAG
        {
            self.write_journal(context, now);
        }
        let interruption = self.rank.owner().ledger().interruption(scene);
        context.leave(entered);
        self.check_whole(&context.team)?;
        context.explain(interruption, Stopped::Tasks).and(outcome)?;
        drive.deadlock.map_or(Ok(()), |message| Err(Status::Deadlock.because(message)))
    }

    /// Collective. A rank votes once its own insertions have ended, and works for others until the
    /// tally. A second round keeps any rank from beginning the next session before all have left this.
    pub fn finish(
        &mut self,
        context: &mut Context,
        definitions: &Definitions,
        mut callbacks: impl Callbacks,
    ) -> Result<()> {
        let (entered, call) = (context.enter(), Call::named("dole_finish"));
        self.rank.begin_working(
            &context.team,
            context.team.now(),
            std::mem::take(&mut self.was_ignored),
            false,
        );
        let is_idle = self.rank.owner().active() == 0 && context.team.place().hosts > 1;
        self.rank.balancer().arrive(context.team.place(), is_idle);
        self.rank.owner().set_goal(Some(u64::MAX));
        let tally = self.work(context, definitions, call, &mut callbacks);
        self.rank.owner().set_goal(None);
        self.dismiss_groups(&context.team);
        context.leave(entered);
        let (scene, team) = (Scene { context, definitions }, &*context.team);
        let agreed = tally
            .or_else(|error| self.check_whole(team).and(Err(error)))
            .and_then(|tally| call.judge(team, Ok(()), tally));
        if let Err(error) = agreed {
            self.rank.leave(scene, false);
            return Err(error);
        }
        let ledger = self.rank.owner().ledger();
        let (verdict, (done, restored, total)) =
            (context.explain(ledger.verdict(scene), Stopped::Tasks), ledger.progress());
        self.rank.leave(scene, true);
        context.journal.iter().for_each(|journal| journal.borrow_mut().end_session());
        let flags = if verdict.is_err() { HAS_BAD_NEWS } else { 0 };
        let tally = team.agree(
            Vote {
                flags,
                sums: [done, total, 0],
                most: [team.best_for_vote(), 0],
                ..Vote::default()
            },
            |_| (),
        )?;
        team.learn_best(tally.most[0]);
        let [done, total, _] = tally.sums;
        self.telling.finish(
            team.now(),
            restored,
            if tally.flags & HAS_BAD_NEWS == 0 { total } else { done },
            total,
        );
        if tally.flags & HAS_BAD_NEWS == 0 {
            return Ok(());
        }
        let errors = team::gather(team, verdict.err())?;
        let verdict = team::broadcast(team, || {
            Result::<()>::Err(gravest(errors, context.options.all_manage))
        })?;
        if verdict.as_ref().is_err_and(|error| error.status == Status::Deadline) {
            context.deadline.note_stopped_work(team);
        }
        verdict
    }

    fn work(
        &mut self,
        context: &mut Context,
        definitions: &Definitions,
        call: Call,
        callbacks: &mut impl Callbacks,
    ) -> Result<Vote> {
        let (mut drive, mut has_voted) = (Drive::default(), false);
        context.team.check_whole()?;
        loop {
            let team = &context.team;
            // If other ranks are in another call, the vote says so.
            if !has_voted
                && (self.rank.owner().ledger().unfinished() == 0
                    || Tasks::check_others(team, &drive).is_err())
            {
                self.write_journal(context, team.now());
                team.cast(call.vote(&Ok(()), Vote::default()));
                has_voted = true;
            }
            if let Some(tally) = (has_voted && (drive.is_idle || team.place().is_manager()))
                .then(|| team.tally())
                .flatten()
            {
                self.dismiss_groups(team);
                if !self.rank.member().is_promised() {
                    return Ok(tally);
                }
                self.drive(context, definitions, callbacks, Presence::Passing, &mut drive)?;
                continue;
            }
            self.drive(context, definitions, callbacks, Presence::Finishing, &mut drive)?;
        }
    }

    /// Fails if the team is broken, and then only once no other rank counts on this one.
    #[inline]
    pub fn check_whole(&mut self, team: &Team) -> Result<()> {
        team.check_whole().inspect_err(|error| self.withdraw(team, error))
    }

    /// Ranks hear of a break at different times, and joining a group cannot be interrupted. So a rank
    /// that has answered a roll call stays until the manager has placed or dismissed it.
    #[cold]
    fn withdraw(&mut self, team: &Team, reason: &Error) {
        self.dismiss_groups(team);
        let (member, mut patience) = (self.rank.member(), Patience::default());
        // If the link itself has failed, the manager's word may never come.
        if team.link().fault().is_some() {
            return;
        }
        loop {
            team.fetch();
            member.read_mail(team);
            if let Some((_, group)) = member.take_group() {
                _ = team.link().join(&group, Err(reason.clone()));
                team.link().part();
            }
            if !member.is_promised() {
                return;
            }
            _ = team.pause(&mut patience);
        }
    }
}

/// Of the managers' errors, by rank.
fn gravest(errors: Vec<(usize, Error)>, names_rank: bool) -> Error {
    let order = [Status::Io, Status::Deadline, Status::Deadlock, Status::Task];
    let place = |error: &Error| order.iter().position(|&status| status == error.status);
    let (rank, error) =
        errors.into_iter().min_by_key(|(_, error)| place(error)).expect("some rank has one");
    match names_rank {
        true => {
            error.status.because(format!("among the insertions of rank {rank}: {}", error.message))
        }
        false => error,
    }
}
