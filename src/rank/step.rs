//! The step of tasks: do what other ranks may be waiting for, and then say what to run. It never
//! waits, so the same code runs on real ranks and on the simulated link.

use super::arrivals::{self, Haul};
use super::front::{self, Whence};
use super::manager::{self, Footing, Stance};
use super::overtaking::Overtaking;
use super::paces::Paces;
use super::recalls::{self, Recalled};
use crate::balance::{
    Balancer, End, Giving, Header, JOB, LastTry, Lookout, Lot, OF_GUEST, Policy, Returns, Sizes,
    Supply, Work,
};
use crate::compose::Job;
use crate::headroom::Need;
use crate::options::{ManagerWorks, Options};
use crate::owner::{Keeping, MOST_WAITING, Owner, PORTION, Reins, Scene};
use crate::placement::Member;
use crate::team::{Notice, Team};
use crate::time::MICROSECOND;
use crate::transport::{Group, Place, Region, Tag};

/// Ranks share [`MOST_WAITING`] again for results that their owners have yet to take, but each may
/// hold this much.
const LEAST_HELD: usize = 4 << 20;
/// Tasks shorter than this cost more to hand out one by one than to run.
const VERY_SHORT: u64 = 2 * MICROSECOND;
/// So many of them last longer than a burst.
const STREAM: u64 = 1000;

/// What a rank is there for.
#[derive(Clone, Copy, PartialEq)]
pub enum Presence {
    /// It will run nothing, as in an insertion or in `dole_task_cancelled`.
    Passing,
    /// In `dole_run`: it runs only its own tasks and those that are sent to it, as it may leave at any time.
    Running {
        is_timed: bool,
    },
    /// In `dole_run`, and about to leave.
    Leaving,
    Finishing,
}

/// How a task came to this rank.
pub enum Origin {
    Claimed,
    Pinned,
    LastTry(LastTry),
    Group(Group),
}

pub enum Step {
    Run(Lot, Origin),
    Again,
    Wait,
}

/// The rank that all work comes from, if there is one.
fn source(scene: Scene) -> Option<usize> {
    Some(scene.team().place().manager).filter(|_| !scene.options().all_manage)
}

pub struct Rank {
    balancer: Balancer,
    returns: Returns,
    owner: Owner,
    member: Member,
    recalled: Recalled,
    paces: Paces,
    overtaking: Overtaking,
    /// One more than the number of `dole_finish` calls that have completed.
    session: u64,
    /// The round in which the coming `dole_finish` votes.
    epoch: u64,
    lookout: Lookout,
    collected_at: u64,
    /// Whether the last result is one that other tasks may be waiting for.
    is_awaited: bool,
    /// Whether the last step could claim a task. If not, none is kept back for this rank.
    was_claiming: bool,
    /// Whether the last step left results unread.
    is_behind: bool,
    /// That of a single manager, at its last step.
    footing: Footing,
    /// Until its first callback of the session has ended: when it last began to work.
    fresh_since: Option<u64>,
    /// When another rank last showed that it takes this one's work.
    heeded_at: u64,
}

impl Rank {
    pub fn room(options: &Options, seats: usize) -> usize {
        Sizes::new(Work::Tasks, options).room(seats)
    }

    pub fn new(region: &mut Region, options: &Options, place: &Place) -> Rank {
        let sizes = Sizes::new(Work::Tasks, options);
        Rank {
            balancer: Balancer::new(region, sizes, place),
            returns: Returns::new(region, sizes, place),
            owner: Owner::new(place, options),
            member: Member::default(),
            recalled: Recalled::default(),
            paces: Paces::default(),
            overtaking: Overtaking::default(),
            session: 1,
            epoch: 0,
            lookout: Lookout::default(),
            collected_at: 0,
            is_awaited: false,
            was_claiming: true,
            is_behind: false,
            footing: Footing::Serving,
            fresh_since: Some(0),
            heeded_at: 0,
        }
    }

    #[inline]
    pub fn owner(&mut self) -> &mut Owner {
        &mut self.owner
    }

    #[inline]
    pub fn outstanding(&self) -> u64 {
        self.owner.outstanding()
    }

    #[inline]
    pub fn parts<'a>(&'a mut self, scene: Scene<'a>) -> (&'a mut Owner, Reins<'a>) {
        (&mut self.owner, Reins { scene, balancer: &mut self.balancer, returns: &mut self.returns })
    }

    #[inline]
    pub fn balancer(&mut self) -> &mut Balancer {
        &mut self.balancer
    }

    pub fn member(&mut self) -> &mut Member {
        &mut self.member
    }

    pub fn session(&self) -> u64 {
        self.session
    }

    /// At the start of each of the program's calls that take steps.
    #[inline]
    pub fn enter(&mut self, team: &Team) {
        (self.epoch, self.footing) = (team.open_round(), Footing::Serving);
        self.balancer.set_epoch(self.epoch);
    }

    /// The same for those that run tasks. A manager that has been ignored stays so.
    pub fn begin_working(&mut self, team: &Team, now: u64, was_ignored: bool, is_timed: bool) {
        self.enter(team);
        team.resume_hearing();
        self.lookout.hasten();
        // A timed call may end after one step, and what it kept back would never start.
        self.was_claiming = !is_timed;
        self.fresh_since = self.fresh_since.map(|_| now);
        self.heeded_at = if was_ignored { self.heeded_at } else { now };
    }

    pub fn is_ignored(&self, now: u64) -> bool {
        now >= self.heeded_at + Policy::TURNING_UP
    }

    /// How long a callback is expected to take; any, or the one of a `header`.
    #[inline]
    pub fn each(&self, header: Option<&Header>) -> Option<u64> {
        match header {
            Some(header) => self.paces.of(header),
            None => self.paces.usual().or(self.balancer.seats().pace()),
        }
    }

    #[inline]
    pub fn has_very_short_tasks(&self) -> bool {
        self.balancer.seats().pace().is_some_and(|each| each < VERY_SHORT)
    }

    /// So many callbacks like that of `header` have ended.
    #[inline]
    pub fn observe(&mut self, header: &Header, count: u64, took: u64) {
        self.is_awaited = header.has(JOB);
        if header.callback != PORTION {
            self.paces.observe(header, count, took);
            self.balancer.seats().set_pace(self.paces.usual().unwrap_or(0));
            self.balancer.note_callbacks(count, took);
            self.fresh_since = None;
        }
    }

    /// Whether all work of this session has been stopped, as far as this host knows.
    #[inline]
    pub fn is_stopped(&self, scene: Scene) -> bool {
        self.owner.is_halted()
            || scene.team().heard(Notice::TasksStopped) >= self.session
            || scene.is_late()
    }

    #[inline]
    pub fn is_recalled(&self, owner: u32, ticket: u64) -> bool {
        self.recalled.has((owner, ticket))
    }

    pub fn stop(&self, team: &Team) {
        team.announce(Notice::TasksStopped, self.session);
    }

    fn is_peer(&mut self) -> bool {
        matches!(self.footing, Footing::Peer(most) if self.owner.source().own_count() <= most)
            && !self.owner.has_graph()
    }

    fn policy(&mut self, scene: Scene, works: bool) -> Policy {
        // A single manager's mates answer for it, and in its way. So does any host that may turn
        // out to have the only tasks, if they may be long.
        let is_source = match scene.options().all_manage {
            true => {
                self.fresh_since.is_some()
                    && !self.balancer.seats().has_fresh_gift(self.epoch)
                    && self.each(None).is_none_or(|each| each >= Policy::SLOW)
            }
            false => scene.team().place().host == 0 && !self.is_peer(),
        };
        let giving = match self.owner.source().uses_priorities() {
            true => Giving::Singly,
            false if is_source => Giving::AsSource,
            false => Giving::Evenly,
        };
        Policy { each: self.each(None), giving, works, least: 1, freight: None }
    }

    /// Whether the program is so far behind in taking its results that no more should be made.
    fn is_flooded(&mut self) -> bool {
        let bytes = self.owner.ledger().results().bytes();
        bytes > MOST_WAITING || (bytes > LEAST_HELD && Need::NewWork.check(0, 0).is_err())
    }

    /// In a callback: does this rank's duties if they are due.
    pub fn attend(&mut self, scene: Scene) {
        let now = scene.team().now();
        if self.lookout.is_due(now + Policy::LOOK - Policy::BURST) {
            self.lookout.hasten();
            let Rank { owner, balancer, returns, recalled, .. } = self;
            recalled.drop_waiting(owner, &mut Reins { scene, balancer, returns });
            self.tend(scene, Presence::Passing, now, false);
        }
    }

    /// Takes in what has come, and follows it to its consequences. Says whether there was anything.
    fn take_in(&mut self, scene: Scene, now: u64, looks: bool, takes_results: bool) -> bool {
        let team = scene.team();
        if looks {
            team.fetch();
        }
        let mut moved = self.balancer.read_mail(team)
            | self.member.read_mail(team)
            | self.owner.read_mail(team);
        let Rank { owner, balancer, returns, recalled, .. } = self;
        moved |= recalled.hear(scene, owner);
        let mut haul = Haul::default();
        if takes_results && owner.active() > 0 {
            self.collected_at = now;
            haul = arrivals::collect(owner, &mut Reins { scene, balancer, returns }, looks);
        }
        self.is_behind = haul.has_left_some;
        scene
            .journal()
            .inspect(|journal| owner.ledger().note_journal(journal.borrow_mut().tend(now)));
        if haul.is_foreign || self.balancer.some_are_idle() {
            self.heeded_at = now;
        }
        moved | haul.is_any | self.settle(scene)
    }

    /// Also gives up this rank's unstarted work, if all has been stopped. Says whether it had any.
    pub fn settle(&mut self, scene: Scene) -> bool {
        let (team, is_stopped, mut any) = (scene.team(), self.is_stopped(scene), false);
        let Rank { owner, balancer, returns, recalled, .. } = self;
        let reins = &mut Reins { scene, balancer, returns };
        if is_stopped {
            owner.halt(reins);
        }
        owner.settle(reins, |address| recalled.has(address));
        if owner.is_halted() {
            team.announce(Notice::TasksStopped, self.session);
            any = recalls::give_up_all(owner, reins);
            owner.settle(reins, |_| true);
        }
        any
    }

    /// It `keeps` a job if it is about to run one.
    fn publish(&mut self, place: &Place, keeps: bool) -> bool {
        let usual = self.each(None);
        let keeping = match keeps {
            false => Keeping::Nothing,
            true if self.owner.has_graph() && self.balancer.mates_present(place) > 0 => {
                Keeping::AnyJob
            }
            true => Keeping::OfGuest,
        };
        self.owner.source().set_keeping(keeping);
        front::publish(&mut self.balancer, self.owner.source(), place, usual, &self.paces)
    }

    /// Everything but running a task. Says whether there was anything to do.
    fn tend(&mut self, scene: Scene, presence: Presence, now: u64, is_idle: bool) -> bool {
        let team = scene.team();
        let is_flooded =
            matches!(presence, Presence::Passing | Presence::Leaving) && self.is_flooded();
        // Each look at a lane takes its cache lines from the writer, which very short tasks feel.
        let would_disturb = is_idle
            && now < self.collected_at + Policy::BURST
            && self.has_very_short_tasks()
            && self.owner.ledger().plain_count() > STREAM;
        let looks = is_idle || self.is_behind || self.lookout.is_due(now);
        let mut moved = self.take_in(scene, now, looks, !is_flooded && !would_disturb);
        if presence != Presence::Passing {
            self.overtaking.hear(team, self.owner.source(), now);
        }
        moved |= !is_flooded && self.hand_out(scene, presence);
        if source(scene) == Some(team.place().rank) {
            let held = (&mut self.balancer, self.owner.source());
            self.overtaking.watch((team, self.session), held, now);
        }
        if presence == Presence::Passing {
            moved |= self.returns.ship(team, self.balancer.seats(), now, u64::MAX);
        }
        if looks {
            // On one host a look is too brief to be worth timing.
            let end = if team.place().hosts > 1 { team.now() } else { now };
            self.lookout.note_look(end, if moved { 0 } else { end - now }, self.owner.has_graph());
        }
        moved
    }

    /// For a manager in a call that runs nothing. It takes in what has come only if that is `due`.
    pub fn pass(&mut self, scene: Scene, is_due: bool) {
        if is_due {
            self.tend(scene, Presence::Passing, scene.team().now(), true);
        } else {
            self.settle(scene);
            _ = self.is_flooded() || self.hand_out(scene, Presence::Passing);
        }
    }

    fn hand_out(&mut self, scene: Scene, presence: Presence) -> bool {
        let (team, options, mut moved) = (scene.team(), scene.options(), false);
        let can_run = matches!(presence, Presence::Running { .. } | Presence::Finishing)
            && !self.member.is_promised();
        let (epoch, is_willing) =
            (self.epoch, options.manager_works == ManagerWorks::Yes || options.all_manage);
        let (owner, mut reins) = self.parts(scene);
        if owner.place(&mut reins, epoch, can_run, is_willing) {
            team.fetch();
            self.member.read_mail(team);
            moved = true;
        }
        let works = can_run && self.was_claiming;
        moved |= self.publish(team.place(), works);
        // The source of all work keeps none that an idle rank could start.
        let is_source = team.place().is_manager()
            && !options.all_manage
            && !self.is_peer()
            && !front::peek(&mut self.balancer, self.owner.source())
                .is_some_and(|(head, _)| head.has(OF_GUEST));
        let policy = self.policy(scene, works && !is_source);
        moved | self.balancer.serve(team, &policy, self.owner.source())
    }

    /// For a manager that goes back to its program.
    pub fn leave_work_behind(&mut self, scene: Scene) {
        if scene.team().link().window().is_some() && !self.is_flooded() {
            let policy = self.policy(scene, false);
            self.balancer.shelve(scene.team(), &policy, self.owner.source());
        }
    }

    /// Whether this rank has been sent work that others may be waiting for.
    pub fn owes_work(&mut self) -> bool {
        self.member.is_promised() || !self.balancer.pinned().is_empty()
    }

    /// Whether it has called the roll for a task of several ranks, or has been called.
    pub fn is_forming_group(&mut self) -> bool {
        self.member.is_called() || self.owner.is_calling_roll()
    }

    /// Whether this rank takes tasks that others could run.
    fn may_claim(&mut self, scene: Scene, presence: Presence, now: u64) -> bool {
        let (team, options) = (scene.team(), scene.options());
        let may_hold = (MOST_WAITING / team.place().ranks).max(LEAST_HELD);
        if presence == Presence::Leaving
            || !self.balancer.may_take_work()
            || self.returns.held() > may_hold
            || (self.returns.held() > 0 && Need::NewWork.check(0, 0).is_err())
        {
            return false;
        }
        // A manager goes on with what it has begun, or the data of its next step would move.
        let has_begun = presence == Presence::Finishing
            && self.owner.source().searched() == 1
            && self.was_claiming
            && options.manager_works != ManagerWorks::No;
        if options.all_manage || !team.place().is_manager() || has_begun || self.is_peer() {
            return true;
        }
        let (policy, ignored_for) = (self.policy(scene, true), now.saturating_sub(self.heeded_at));
        let stance = Stance {
            wants_some: presence != Presence::Finishing,
            is_timed: presence == Presence::Running { is_timed: true },
            ignored_for,
        };
        let Rank { balancer, owner, paces, .. } = self;
        self.footing = manager::footing(scene, balancer, owner, paces, &policy, stance);
        self.footing != Footing::Serving
    }

    /// The step. A claim's payload may be put in `buffer`.
    pub fn poll(
        &mut self,
        scene: Scene,
        presence: Presence,
        now: u64,
        is_idle: bool,
        buffer: &mut Vec<u8>,
    ) -> Step {
        let (team, options) = (scene.team(), scene.options());
        let wait = if self.tend(scene, presence, now, is_idle) { Step::Again } else { Step::Wait };
        // Results that pile up behind its callbacks would all have to be read after the last.
        if self.is_behind && presence == Presence::Finishing && !self.owes_work() {
            return Step::Again;
        }
        // The other members cannot wait for any letter to leave: the manager may be among them.
        if let Some((job, group)) = self.member.take_group() {
            self.depart(scene, None, now);
            return Step::Run(job.into(), Origin::Group(group));
        }
        if self.member.is_promised() {
            self.returns.ship(team, self.balancer.seats(), now, u64::MAX);
            return wait;
        }
        let is_resting = team.place().is_manager()
            && !options.all_manage
            && options.manager_works == ManagerWorks::No;
        let works = !is_resting
            && matches!(presence, Presence::Finishing | Presence::Running { is_timed: false });
        if let Some((attempt, batch)) = self.balancer.next_last_try(
            team,
            works || team.place().ranks == 1,
            presence == Presence::Finishing,
        ) {
            self.depart(scene, None, now);
            return Step::Run(batch.into(), Origin::LastTry(attempt));
        }
        let pinned = self.balancer.pinned().front().map(|job| job.header);
        let may_claim = pinned.is_none() && self.may_claim(scene, presence, now);
        self.was_claiming = may_claim;
        let next = if may_claim { self.next(team, now) } else { None };
        if next.is_some_and(|(header, _)| self.member.is_called_before(&header, self.epoch)) {
            self.balancer.stop_seeking(team);
            self.member.answer(team, self.epoch);
            return Step::Again;
        }
        let Some(header) = pinned.or(next.map(|(header, _)| header)) else {
            if self.seek(scene, presence, now, may_claim) {
                return Step::Again;
            }
            // The mates that are still at work will have results to send soon.
            let seats = self.balancer.seats();
            let may_wait = !self.is_awaited
                && seats.idle() + 1 < team.place().seats as u64
                && now < seats.shipped_at() + Policy::TRIP;
            let shipped = !may_wait && self.returns.ship(team, seats, now, u64::MAX);
            return if shipped { Step::Again } else { wait };
        };
        let each = self.each(Some(&header).filter(|_| !matches!(next, Some((_, Whence::OfGuest)))));
        let policy = Policy { each, ..self.policy(scene, presence == Presence::Finishing) };
        if presence == Presence::Finishing
            && pinned.is_none()
            && self.awaits_wishes(scene, each, now)
        {
            return wait;
        }
        let asks_ahead = policy.asks_ahead() && !header.has(JOB) && pinned.is_none();
        if asks_ahead && self.balancer.abstains(team, &policy, source(scene), now) {
            return wait;
        }
        if !self.depart(scene, each, now) {
            return wait;
        }
        let claim = match next {
            None => {
                return Step::Run(
                    self.balancer.pinned().pop_front().expect("just seen").into(),
                    Origin::Pinned,
                );
            }
            Some((_, Whence::OfGuest)) => self.owner.source().pop_of_guest().map(Lot::from),
            Some((_, Whence::Own)) => {
                let batch = self.owner.source().pop();
                batch.and_then(|batch| self.balancer.queue().push_and_claim(batch))
            }
            Some((_, Whence::Backlog)) => self.balancer.queue().take_front(1).pop().map(Lot::from),
            Some((_, Whence::Queued)) => self.balancer.queue().claim(|_| 1, buffer),
        };
        if each.is_none() && header.callback != PORTION && !team.place().is_manager() {
            self.publish(team.place(), false);
            self.balancer.return_overflow(team);
        }
        if each.is_none_or(|each| each >= Policy::LOOK) {
            let policy = Policy { each: self.each(None), works: false, ..policy };
            self.balancer.shelve(team, &policy, self.owner.source());
        }
        if asks_ahead && self.owner.source().count() == 0 && !self.member.is_called() {
            self.balancer.ask_ahead(team, &policy, source(scene));
        }
        claim.map_or(Step::Again, |claim| Step::Run(claim, Origin::Claimed))
    }

    /// What this rank would claim now.
    #[inline]
    fn next(&mut self, team: &Team, now: u64) -> Option<(Header, Whence)> {
        let Rank { balancer, owner, overtaking, session, .. } = self;
        match front::peek(balancer, owner.source())? {
            next @ (guest, Whence::OfGuest) => overtaking
                .find_starved((team, *session), (balancer, owner.source()), &guest, now)
                .or(Some(next)),
            next => Some(next),
        }
    }

    /// The fast path of a search: its next job, if that is another run of a `callback`, and mates
    /// lack nothing.
    #[inline]
    pub fn next_of_search(&mut self, place: &Place, callback: u32) -> Option<(Header, Job)> {
        let idle = self.balancer.seats().idle();
        let goes_on = self.balancer.may_take_work()
            && (place.seats == 1 || self.balancer.queue().has_published_more_than(idle));
        goes_on.then(|| self.owner.source().search_on(callback))?
    }

    /// Under `manager=all` this rank may have the only tasks. If those are few, a wish that it
    /// missed by starting one would cost the run a whole length.
    fn awaits_wishes(&mut self, scene: Scene, each: Option<u64>, now: u64) -> bool {
        let &Place { ranks, hosts, .. } = scene.team().place();
        let Some(since) = self.fresh_since else { return false };
        scene.options().all_manage
            && hosts > 1
            && now < since + Policy::awaiting_all(each, self.owner.ledger().unfinished(), ranks)
    }

    /// Before a callback that is expected to take `each`. False if a letter needs this rank first.
    fn depart(&mut self, scene: Scene, each: Option<u64>, now: u64) -> bool {
        let team = scene.team();
        let is_urgent =
            std::mem::take(&mut self.is_awaited) && self.balancer.queue().private() == 0;
        let back = each.filter(|_| !is_urgent).map_or(u64::MAX, |each| now + each);
        self.returns.ship(team, self.balancer.seats(), now, back);
        let tags: &[Tag] = match is_urgent || Policy::sees_results_off(each) {
            true => &[Tag::Mail, Tag::TaskReturns],
            false => &[Tag::Mail],
        };
        let stays = each.is_none_or(|each| each >= Policy::BURST) && team.should_stay(now, tags);
        if !stays {
            self.balancer.stop_seeking(team);
        }
        !stays
    }

    /// For a rank with nothing to run. Says whether it has found something.
    fn seek(&mut self, scene: Scene, presence: Presence, now: u64, may_claim: bool) -> bool {
        let (team, policy) = (scene.team(), self.policy(scene, true));
        self.balancer.note_idle(now, self.owner.source());
        let (paces, rank) = (&self.paces, team.place().rank as u32);
        let wanted = |header: &Header| {
            let each = paces.of(header);
            let count = Policy { each, ..policy }.appetite().min(header.count.div_ceil(2));
            (
                End::Front,
                if presence == Presence::Finishing || header.owner == rank { count } else { 0 },
            )
        };
        if may_claim
            && presence == Presence::Finishing
            && !self.member.is_called()
            && !self.owner.is_halted()
        {
            return self.balancer.seek(
                team,
                &Policy { giving: Giving::Evenly, ..policy },
                source(scene),
                wanted,
            );
        }
        self.balancer.stop_seeking(team);
        let found =
            may_claim && (self.balancer.unshelve(team) || self.balancer.queue().steal(wanted));
        if !found && presence != Presence::Leaving {
            self.member.answer(team, self.epoch);
        }
        found
    }

    /// This rank leaves `dole_finish`. If the call was refused, it may not be back for long.
    pub fn leave(&mut self, scene: Scene, has_completed: bool) {
        let team = scene.team();
        self.balancer.leave(team);
        self.returns.free_buffers();
        if has_completed {
            (self.session, self.fresh_since) = (self.session + 1, Some(0));
            self.recalled = Recalled::default();
            self.overtaking.end_session(self.owner.source());
            self.balancer.values().clear();
            return self.owner.end_session(team.place().ranks > 1);
        }
        self.returns.ship(team, self.balancer.seats(), team.now(), u64::MAX);
        for batch in self.balancer.take_all(team) {
            match batch.header.owner as usize {
                owner if owner == team.place().rank => self.balancer.queue().push(batch),
                owner => self.balancer.give(team, owner, vec![batch]),
            }
        }
    }
}
