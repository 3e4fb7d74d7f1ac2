//! A loop under way on one rank, and its step.

use std::ops::Range;

use bytes::Bytes;

use super::Gear;
use super::burden::{Burden, LEAST_HELD};
use super::census::{Census, Finding, PAST_DEADLINE, Share};
use super::costs::last_cost;
use super::failures::Failure;
use super::hand::Hand;
use super::harvest::Harvest;
use super::history::Past;
use super::plan::Plan;
use super::records::Records;
use super::stride::Stride;
use super::terms::{Ownership, Terms};
use super::tiles::SlowParts;
use crate::balance::{Batch, End, Giving, Header, LOST, Lookout, Policy};
use crate::context::Context;
use crate::error::{Error, Result, Status};
use crate::observe::Progress;
use crate::options::{OnError, Schedule};
use crate::pulse::LONG_CALLBACK;
use crate::team::Vote;
use crate::time::MICROSECOND;
use crate::transport::{Patience, Tag};

/// In a very short loop, a mate finishes sooner than its work could be taken.
const BEFORE_STEALING: u64 = 3 * MICROSECOND;

/// How a span has ended.
#[derive(Clone, Copy, PartialEq)]
pub enum SpanEnd {
    Succeeded,
    Failed(i32),
    /// Its last attempt is yet to be made, by another rank or never.
    Unfinished,
}

pub enum LoopStep {
    Run(Range<u64>),
    Again,
    Wait,
    /// With the last tally, unless the rank has only run dry.
    Done(Option<Vote>),
}

pub struct Run {
    terms: Terms,
    plan: Plan,
    census: Census,
    stride: Stride,
    hand: Hand,
    account: Share,
    progress: Option<Progress>,
    /// The items that this rank has run, and the tickets that it began with.
    ran: u64,
    share: u64,
    /// Set while the rank is in a call that does not belong to the loop.
    is_astray: bool,
    was_slow: bool,
    /// Set from running dry until the next claim.
    is_dry: bool,
    slow: SlowParts,
    /// The clock when last read.
    now: u64,
    lookout: Lookout,
    /// Before this, it starts no long callback, since others are likely to ask for work.
    holds_until: u64,
    /// The highest cost from the last call that it has met.
    foreseen: u64,
    burden: Burden,
}

impl Run {
    pub fn new(terms: Terms, plan: Plan, stride: Stride, progress: Option<Progress>) -> Run {
        let holds_for = if terms.is_awaited() { Policy::awaiting_wishes(stride.each()) } else { 0 };
        Run {
            now: terms.began,
            holds_until: terms.began + holds_for,
            terms,
            plan,
            census: Census::default(),
            stride,
            hand: Hand::default(),
            account: Share::default(),
            progress,
            ran: 0,
            share: 0,
            is_astray: false,
            was_slow: false,
            is_dry: false,
            slow: SlowParts::default(),
            lookout: Lookout::default(),
            foreseen: 0,
            burden: Burden::default(),
        }
    }

    #[inline]
    pub fn terms(&self) -> &Terms {
        &self.terms
    }

    pub fn hand(&self) -> &Hand {
        &self.hand
    }

    pub fn stride(&mut self) -> &mut Stride {
        &mut self.stride
    }

    pub fn account(&mut self) -> &mut Share {
        &mut self.account
    }

    pub fn progress(&mut self) -> &mut Option<Progress> {
        &mut self.progress
    }

    pub fn census(&mut self) -> &mut Census {
        &mut self.census
    }

    /// Whether an item lies near one that has held this rank up, however cheap its last ones were.
    #[inline]
    pub fn is_near_slow(&self, item: u64) -> bool {
        self.slow.has(item, self.terms.items)
    }

    /// What to remember of the loop, which has just ended.
    pub fn past(&self, now: u64) -> Past {
        let (took, own) = (now - self.terms.began, self.share.saturating_mul(self.plan.width()));
        let was_even =
            self.ran.abs_diff(own) <= own / 8 + 1 && self.stride.busy() >= took - took / 8;
        Past { took, stride: self.stride, was_even, slow: self.slow }
    }
}

/// A [`Run`], with what it borrows for the length of one call.
pub struct Running<'a> {
    pub context: &'a mut Context,
    pub gear: &'a mut Gear,
    pub run: &'a mut Run,
}

impl Running<'_> {
    /// Starts a pass of `due` items, of which this rank has `own` to begin with.
    pub fn begin_pass(
        &mut self,
        plan: Option<Plan>,
        due: u64,
        own: impl Iterator<Item = Header>,
        work: &mut impl Harvest,
    ) {
        let (run, team) = (&mut *self.run, &self.context.team);
        plan.into_iter().for_each(|plan| run.plan = plan);
        (run.census, run.account.done, run.hand) = (Census::new(team, due), 0, Hand::default());
        self.gear.balancer.set_epoch(run.census.epoch());
        for header in own.filter(|header| header.count > 0) {
            run.share += header.count;
            self.gear.balancer.queue().push(Batch::new(header, Bytes::new()));
        }
        self.publish(work);
        self.gear.balancer.arrive(self.context.team.place(), false);
    }

    #[inline]
    fn policy(&self) -> Policy {
        let run = &self.run;
        Policy {
            each: run.stride.each(),
            giving: if run.plan.schedule() == Schedule::Auto {
                Giving::Evenly
            } else {
                Giving::Singly
            },
            works: run.terms.worker.is_some()
                && !run.is_astray
                && self.gear.balancer.may_take_work(),
            least: run.stride.width(),
            freight: Some(run.terms.owned.map_or(0, |owned| owned.freight)),
        }
    }

    #[inline]
    pub fn is_stopped(&self) -> bool {
        self.run.census.is_stopped(&self.context.team)
    }

    pub fn stop(&mut self) {
        self.run.census.stop(&self.context.team);
    }

    pub fn fail(&mut self, error: Error) {
        self.run.account.fault.get_or_insert(error);
        self.stop();
    }

    /// Takes steps until there are up to `most` consecutive items to run, or the step says done.
    #[inline]
    pub fn drive(&mut self, work: &mut impl Harvest, most: u64) -> Result<LoopStep> {
        let mut patience = Patience::default();
        loop {
            match self.poll(work, most, patience.waited())? {
                LoopStep::Again => patience.reset(),
                LoopStep::Wait => self.context.team.pause(&mut patience)?,
                step => return Ok(step),
            }
            self.run.now = self.context.team.now();
        }
    }

    /// The step. It never waits.
    #[inline]
    fn poll(&mut self, work: &mut impl Harvest, most: u64, waited: u64) -> Result<LoopStep> {
        if let Some(tally) = self.run.census.last_tally() {
            return Ok(LoopStep::Done(Some(tally)));
        }
        if self.run.terms.owned.is_some() && self.run.hand.is_empty() {
            self.foresee();
        }
        let looks = self.run.lookout.is_due(self.run.now) || waited > BEFORE_STEALING;
        let mut moved = false;
        if looks || self.gear.delivery.outbox().fills_a_packet() {
            moved = self.look(work, looks)?;
            if self.is_burdened() || (looks && self.should_stay()) {
                self.run.lookout.hasten();
                return Ok(if self.tend(work) { LoopStep::Again } else { LoopStep::Wait });
            }
        }
        if self.is_stopped() {
            self.run.hand.clear();
            self.gear.balancer.take_all(&self.context.team);
        } else if self.abstains() {
            return Ok(LoopStep::Wait);
        } else if !self.run.is_astray && (!self.run.hand.is_empty() || self.claim(work)) {
            return Ok(self.start_span(work, most));
        }
        Ok(match self.idle(work, waited) {
            LoopStep::Wait if moved => LoopStep::Again,
            step => step,
        })
    }

    /// A long range may be a rank's whole share, and gifts would cut up those of the others.
    #[inline]
    fn asks_ahead(&self) -> bool {
        self.policy().asks_ahead() && !self.run.stride.needs_neighbours()
    }

    #[inline]
    fn abstains(&mut self) -> bool {
        self.asks_ahead() && self.run.hand.is_empty() && {
            let (policy, team) = (self.policy(), &self.context.team);
            self.gear.balancer.abstains(team, &policy, None, self.run.now)
        }
    }

    /// Looks before the first items that were far slower at the last call than those so far.
    fn foresee(&mut self) {
        let last_cost = self.gear.balancer.queue().peek().map_or(0, |next| last_cost(&next));
        let run = &mut *self.run;
        if last_cost > Policy::BURST.max(2 * run.foreseen) {
            run.stride.foresee(Some(last_cost));
            run.foreseen = last_cost;
            run.lookout.hasten();
            if run.terms.is_awaited() {
                run.holds_until = run.now + Policy::awaiting_wishes(Some(last_cost));
            }
        }
    }

    #[inline]
    fn claim(&mut self, work: &mut impl Harvest) -> bool {
        // This rank's last items say nothing of those that another has left.
        if self.run.is_dry
            && let Some(next) = self.gear.balancer.queue().peek()
        {
            self.run.is_dry = false;
            self.run.stride.foresee(Some(last_cost(&next)).filter(|&cost| cost > 0));
        }
        let (Run { plan, stride, hand, terms, .. }, balancer) =
            (&mut *self.run, &mut self.gear.balancer);
        let is_filled = hand.refill(&self.context.team, balancer, plan, stride, terms.worker);
        if is_filled && balancer.queue().private() > 0 {
            self.publish(work);
        }
        is_filled
    }

    fn publish(&mut self, work: &mut impl Harvest) {
        // Publishing an owned item copies it, which pays only if some rank may come for it.
        let is_wanted = |owned: Ownership| {
            (owned.is_awaited || self.gear.balancer.has_demand()) && self.policy().is_worth_moving()
        };
        if self.run.terms.owned.is_none_or(is_wanted) {
            self.gear.balancer.queue().publish(u64::MAX, |batch| work.load(batch));
        }
    }

    #[inline]
    fn start_span(&mut self, work: &mut impl Harvest, mut most: u64) -> LoopStep {
        let now = self.run.now;
        if self.context.is_late(|| now) {
            self.run.account.flags |= PAST_DEADLINE;
            self.stop();
            return LoopStep::Again;
        }
        if self.run.hand.header().has(LOST) {
            self.fail(
                Status::Memory.because("there is no memory for items from another rank; free some"),
            );
            return LoopStep::Again;
        }
        self.gear.balancer.stop_seeking(&self.context.team);
        if self.asks_ahead() {
            let policy = self.policy();
            self.gear.balancer.ask_ahead(&self.context.team, &policy, None);
        }
        if self.run.terms.has_pulses
            && most < u64::MAX
            && self.gear.pulses.can_name(self.context, now)
        {
            most = 1;
        }
        let items = self.run.hand.next(&self.run.plan, most);
        if self.run.terms.has_pulses
            && self.gear.pulses.is_due(self.context, now, self.run.stride.each())
        {
            let running =
                (self.run.terms.index_of(items.start), self.run.hand.header().owner as usize);
            self.pulse(
                work,
                self.context.options.progress.then_some(running),
                self.run.stride.each(),
            );
            self.run.now = self.context.team.now();
        }
        LoopStep::Run(items)
    }

    /// For a rank with nothing to run.
    fn idle(&mut self, work: &mut impl Harvest, waited: u64) -> LoopStep {
        let moved = self.tend(work);
        self.run.is_dry = true;
        self.gear.balancer.note_idle(self.run.now, work);
        let (policy, schedule) = (self.policy(), self.run.plan.schedule());
        let (team, balancer) = (&self.context.team, &mut self.gear.balancer);
        let seeks =
            policy.works && schedule != Schedule::Static && !self.run.census.is_stopped(team);
        let wanted = |left: &Header| match schedule {
            Schedule::Auto => (End::Back, left.count.div_ceil(2)),
            _ => (End::Front, 1),
        };
        if !self.run.terms.lingers {
            let all_have_come = balancer.mates_present(team.place()) + 1 == team.place().seats;
            return match seeks && balancer.queue().steal(wanted) {
                true => LoopStep::Again,
                false if seeks && !all_have_come => LoopStep::Wait,
                false => LoopStep::Done(None),
            };
        }
        let is_time = waited >= BEFORE_STEALING
            || schedule != Schedule::Auto
            || self.run.stride.busy() >= Policy::LOOK;
        let source = (schedule != Schedule::Auto).then_some(team.place().manager);
        if seeks && is_time && balancer.seek(team, &policy, source, wanted) {
            return LoopStep::Again;
        }
        if !seeks {
            balancer.stop_seeking(team);
        }
        match self.vote() {
            LoopStep::Wait if moved => LoopStep::Again,
            step => step,
        }
    }

    fn vote(&mut self) -> LoopStep {
        let (team, run, gear) = (&self.context.team, &mut *self.run, &mut *self.gear);
        if !run.census.has_voted() {
            if !gear.delivery.outbox().is_empty() || !gear.pulses.is_flushed() {
                return LoopStep::Wait;
            }
            let (posted, pulses) = (gear.delivery.posted(), gear.pulses.sent());
            run.census.cast(team, &run.account, run.is_astray, posted, pulses);
        }
        match run.census.count(team, run.terms.owned.is_some()) {
            Some(Finding::AllAstray) => return LoopStep::Done(None),
            Some(Finding::Over(tally)) => {
                gear.balancer.stop_seeking(team);
                gear.balancer.take_all(team);
                return LoopStep::Done(Some(tally));
            }
            Some(Finding::GoesOn { is_stopped }) if is_stopped || run.is_astray => self.stop(),
            _ => {}
        }
        // If nothing else moves, the votes can wait too.
        LoopStep::Wait
    }

    /// Takes part in the votes from a call that does not belong to the loop. If every rank has gone
    /// astray in the same round, the loop goes on afterwards. Otherwise it is stopped.
    pub fn stray(&mut self, work: &mut impl Harvest) -> Result<bool> {
        let lingers = std::mem::replace(&mut self.run.terms.lingers, true);
        self.run.is_astray = true;
        let step = self.drive(work, 1);
        (self.run.terms.lingers, self.run.is_astray) = (lingers, false);
        Ok(matches!(step?, LoopStep::Done(None)))
    }

    /// From now on this rank runs nothing, and waits for the loop to end.
    pub fn abstain(&mut self) {
        (self.run.terms.lingers, self.run.terms.worker) = (true, None);
    }

    #[inline]
    fn is_burdened(&mut self) -> bool {
        let Gear { delivery, pulses, returns, .. } = &mut *self.gear;
        let held = delivery.outbox().memory() + pulses.held() + returns.held();
        self.run.burden.is_heavy(held, &self.run.stride)
    }

    /// Whether others need this rank for a moment more, before a long callback.
    fn should_stay(&mut self) -> bool {
        let (policy, now) = (self.policy(), self.run.now);
        let tags: &[Tag] = if policy.each.is_none_or(|each| each >= LONG_CALLBACK) {
            &[Tag::Mail, Tag::Pulses]
        } else {
            &[Tag::Mail]
        };
        policy.is_long()
            && self.gear.balancer.queue().peek().is_some()
            && (now < self.run.holds_until || self.context.team.should_stay(now, tags))
    }

    /// The chores between callbacks; those that use the link only if it is `time`.
    fn look(&mut self, work: &mut impl Harvest, is_time: bool) -> Result<bool> {
        let mut moved = self.gear.delivery.pump(work, false);
        if is_time {
            let (policy, now) = (self.policy(), self.run.now);
            let (team, Gear { balancer, delivery, returns, .. }) =
                (&self.context.team, &mut *self.gear);
            let has_mail = team.place().hosts > 1
                || self.context.options.retries > 0
                || self.run.terms.owned.is_some();
            if has_mail {
                team.fetch()
            } else {
                team.fetch_now_and_then()
            }
            self.context.heed_stop();
            moved |= balancer.read_mail(team) | delivery.pump_link(team, work, false);
            if self.run.terms.owned.is_some() {
                // No owner needs its results before the end, so they leave ever less often.
                if now >= balancer.seats().shipped_at() + (now - self.run.terms.began) / 4 {
                    returns.ship(team, balancer.seats(), now, now);
                }
                moved |=
                    balancer.has_demand() && work.collect(team, returns, &mut self.run.account);
            }
            if !self.run.census.is_stopped(team) {
                moved |= balancer.serve(team, &policy, work);
                // Parcels are cut from all over the queue, and would leave no long run in it.
                let may_cut = policy.works && !self.run.stride.needs_neighbours();
                if may_cut && policy.is_long() && policy.is_worth_moving() {
                    balancer.shelve(team, &policy, work);
                }
            }
            if balancer.is_broken() {
                self.context.recorder.retired(team.place().rank);
            }
            self.publish(work);
            self.keep_records(work, policy.each);
            self.context.team.check_whole()?;
        }
        work.fault().into_iter().for_each(|error| self.fail(error));
        let began = std::mem::replace(&mut self.run.now, self.context.team.now());
        if is_time {
            let wasted = if moved { 0 } else { self.run.now - began };
            self.run.lookout.note_look(self.run.now, wasted, false);
        }
        Ok(moved)
    }

    /// Sends on all results that this rank has. Says whether anything moved.
    pub fn tend(&mut self, work: &mut impl Harvest) -> bool {
        match self.run.terms.has_pulses {
            true => self.pulse(work, None, Some(0)),
            false => work.release(&mut self.gear.delivery, None),
        }
        let (team, Gear { balancer, delivery, returns, .. }) =
            (&self.context.team, &mut *self.gear);
        let mut moved = delivery.pump(work, true) | delivery.pump_link(team, work, true);
        if self.run.terms.owned.is_some() {
            moved |= returns.ship(team, balancer.seats(), self.run.now, u64::MAX);
            moved |= work.collect(team, returns, &mut self.run.account);
        }
        work.fault().into_iter().for_each(|error| self.fail(error));
        moved
    }

    /// Tells the manager, before a callback that is expected to take `next`.
    fn pulse(&mut self, work: &mut impl Harvest, running: Option<(i64, usize)>, next: Option<u64>) {
        let Gear { delivery, pulses, .. } = &mut *self.gear;
        work.release(delivery, self.run.terms.is_journalled.then_some(&mut *pulses));
        pulses.send(&self.context.team, self.run.now, running);
        self.keep_records(work, next);
    }

    fn keep_records(&mut self, work: &mut impl Harvest, next: Option<u64>) {
        let Run { terms, progress, now, .. } = &mut *self.run;
        if terms.has_pulses && self.context.team.place().is_manager() {
            let records = Records { terms, pulses: &mut self.gear.pulses, progress };
            records.keep(self.context, work, *now, next).unwrap_or_else(|error| self.fail(error));
        }
    }

    /// Tends until a condition no longer holds.
    pub fn wait_while(
        &mut self,
        work: &mut impl Harvest,
        mut waits: impl FnMut(&mut Self) -> bool,
    ) -> Result<()> {
        let mut patience = Patience::default();
        while waits(self) {
            match self.tend(work) {
                true => patience.reset(),
                false => self.context.team.pause(&mut patience)?,
            }
            self.run.now = self.context.team.now();
        }
        Ok(())
    }

    pub fn wait_for_readers(&mut self, work: &mut impl Harvest) -> Result<()> {
        self.wait_while(work, |running| running.gear.delivery.outbox().memory() > LEAST_HELD)
    }

    /// The failure of a callback for `items`, with its text. It stops the loop if that is the rule.
    #[cold]
    pub fn failure(&mut self, items: Range<u64>, code: i32) -> (Failure, Option<String>) {
        if self.context.options.on_error == OnError::Stop {
            self.stop();
        }
        let failure = Failure {
            begin: self.run.terms.index_of(items.start),
            end: self.run.terms.index_of(items.end),
            code,
        };
        (failure, self.context.note.take())
    }

    /// Returns the failure's text.
    #[cold]
    pub fn note_failure(&mut self, items: Range<u64>, code: i32) -> String {
        let (failure, note) = self.failure(items, code);
        let listed =
            self.run.account.failures.add(failure, self.context.team.place().rank, note.clone());
        listed.unwrap_or_else(|error| self.fail(error));
        note.unwrap_or_else(|| format!("code {code}"))
    }

    /// Accounts for the first `items` of the last span. The `last` of them ended as stated, and any
    /// before those succeeded. Returns their time.
    #[inline]
    pub fn finished(&mut self, items: Range<u64>, last: Range<u64>, ending: SpanEnd) -> u64 {
        let (mut done, mut text) = (items.end - items.start, None);
        match ending {
            SpanEnd::Succeeded => {}
            SpanEnd::Unfinished => done -= last.end - last.start,
            SpanEnd::Failed(code) => text = Some(self.note_failure(last, code)),
        }
        self.run.account.done += done;
        self.ran(items, done, text.as_deref())
    }

    /// Notes and returns the time of the first `items` of the last span, of which so many are `done`.
    #[inline]
    pub fn ran(&mut self, items: Range<u64>, done: u64, failure: Option<&str>) -> u64 {
        let (began, count, now) = (self.run.now, items.end - items.start, self.context.team.now());
        if self.context.options.records() {
            let (first, end, label) = (
                self.run.terms.index_of(items.start),
                self.run.terms.index_of(items.end),
                self.run.terms.label,
            );
            let (recorder, owner) =
                (&mut self.context.recorder, self.run.hand.header().owner as usize);
            match self.run.terms.owned {
                Some(_) => recorder.span_of(owner, label, first, count, began, now, failure),
                None => recorder.span(label, first, end.abs_diff(first), began, now, failure),
            }
        }
        let run = &mut *self.run;
        (run.now, run.ran) = (now, run.ran + count);
        run.stride.observe(count, now - began);
        run.hand.advance(count);
        self.gear.balancer.note_callbacks(count, now - began);
        if run.terms.has_pulses {
            self.gear.pulses.count(done, 0);
        }
        // Items have turned slow, so others may want the rest. Blocks that go back leave a gap in
        // the sum, which costs memory, so one interruption is not enough for them.
        let is_slow = now - began > 2 * Policy::LOOK;
        if now - began > Policy::SLOW && run.terms.owned.is_none() {
            run.slow.add(items.start, run.terms.items);
        }
        let is_sure = std::mem::replace(&mut run.was_slow, is_slow) || run.terms.shape.grain == 0;
        if !run.hand.is_empty() && is_slow && is_sure && run.plan.schedule() == Schedule::Auto {
            self.gear
                .balancer
                .queue()
                .put_back(Vec::from_iter(run.hand.give_back(run.plan.width())));
            run.lookout.hasten();
        }
        now - began
    }

    /// Leaves out of the next span's time what this rank has done since the last.
    pub fn restart_clock(&mut self) {
        self.run.now = self.context.team.now();
    }
}
