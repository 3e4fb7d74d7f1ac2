//! A loop under way on one rank: hands out spans of items, and does the chores between them.

use std::ops::Range;

use super::claims::{Claim, Claims};
use super::delivery::Delivery;
use super::failures::{Failure, Failures};
use super::outbox::Store;
use super::records::Records;
use super::start::Shape;
use super::stock::Stock;
use super::supply::Setting;
use crate::context::Context;
use crate::error::{Error, Result};
use crate::observe::{Label, Progress};
use crate::options::Schedule;
use crate::resume::Pass;
use crate::transport::clock::MICROSECOND;
use crate::transport::{Link, Patience, Team};

/// A look at the link costs a microsecond or two.
const CHORE_INTERVAL: u64 = 100 * MICROSECOND;

/// What one sort of loop does with results.
pub trait Work: Store {
    /// Hands over any results that it has kept back.
    fn release(&mut self, _: &mut Delivery, _: Option<&mut Records>) {}

    /// Prepares for a pass.
    fn begin_pass(&mut self, _: &Pass) {}

    /// Joins two values for the journal, and says whether it could.
    fn join(&mut self, _: &mut [u8], _: &[u8]) -> bool {
        true
    }

    /// On the manager: takes results from the journal.
    fn restore(&mut self, items: Range<u64>, bytes: &[u8], delivery: &mut Delivery);
}

pub struct Run {
    pub shape: Shape,
    pub claims: Claims,
    pub records: Option<Records>,
    pub failures: Failures,
    /// An error that is not a callback's.
    pub fault: Result<()>,
    /// How many items this rank has run.
    pub done: u64,
    pub past_deadline: bool,
    pub entered: u64,
    pub ordinal: u64,
    /// On the manager, once a pass has settled: its progress line, and the items done.
    pub progress: (Option<Progress>, u64),
    /// The units of the current bite, when it began, and its positions that have not been run.
    bite: Range<u64>,
    bite_began: u64,
    hand: Range<u64>,
    /// The clock when last read.
    now: u64,
    next_chores: u64,
}

impl Run {
    pub fn new(
        shape: Shape,
        ordinal: u64,
        claims: Claims,
        records: Option<Records>,
        entered: u64,
        now: u64,
    ) -> Run {
        Run {
            shape,
            claims,
            records,
            failures: Failures::default(),
            fault: Ok(()),
            done: 0,
            past_deadline: false,
            entered,
            ordinal,
            progress: (None, 0),
            bite: 0..0,
            bite_began: now,
            hand: 0..0,
            now,
            next_chores: 0,
        }
    }
}

/// A [`Run`], with what it borrows for the length of one call.
pub struct Running<'a> {
    pub context: &'a mut Context,
    pub stock: &'a Stock,
    pub delivery: &'a mut Delivery,
    pub run: &'a mut Run,
}

#[inline]
pub fn setting<'a>(team: &'a Team, stock: &'a Stock) -> Setting<'a, Team> {
    Setting { link: team, place: &team.place, roster: &team.roster, stock }
}

impl Running<'_> {
    /// Up to `most` consecutive items to run, or none if this rank's part is over.
    #[inline]
    pub fn next_span(&mut self, work: &mut impl Work, most: u64) -> Result<Option<Range<u64>>> {
        if self.run.now >= self.run.next_chores
            || self.run.records.is_some()
            || self.delivery.outbox.fills_a_packet()
        {
            self.pause_for_chores(work)?;
        }
        if self.stock.is_stopped() || (self.run.hand.is_empty() && !self.take_bite(work)?) {
            return Ok(None);
        }
        if self.context.deadline.has_passed(&self.context.options, || self.run.now) {
            self.run.past_deadline = true;
            self.stop();
            return Ok(None);
        }
        let Range { start, end } = self.run.hand;
        Ok(Some(self.run.claims.plan.items_at(start..start + most.min(end - start))))
    }

    #[inline]
    fn take_bite(&mut self, work: &mut impl Work) -> Result<bool> {
        let mut patience = Patience::default();
        loop {
            match self.run.claims.next(&setting(&self.context.team, self.stock)) {
                Claim::Units(units) => {
                    let run = &mut *self.run;
                    run.hand =
                        run.claims.plan.start_of(units.start)..run.claims.plan.start_of(units.end);
                    (run.bite, run.bite_began) = (units, run.now);
                    return Ok(true);
                }
                Claim::Done => return Ok(false),
                Claim::Wait => self.wait_once(work, &mut patience)?,
            }
        }
    }

    /// Accounts for the first `items` of the last span, which have been run.
    #[inline]
    pub fn ran(&mut self, items: Range<u64>, failure: Option<&str>) {
        let run = &mut *self.run;
        let (began, count) = (run.now, items.end - items.start);
        run.now = self.context.team.now();
        run.done += count;
        run.hand.start += count;
        if self.context.options.records() {
            let (first, end) = (run.shape.index_of(items.start), run.shape.index_of(items.end));
            let label = Label::Loop(run.ordinal as u32);
            self.context.recorder.span(label, first, end.abs_diff(first), began, run.now, failure);
        }
        if !run.hand.is_empty()
            && run.claims.plan.schedule == Schedule::Auto
            && self.stock.idle_ranks() > 0
        {
            let width = run.claims.plan.width();
            let unstarted = run.hand.start.div_ceil(width);
            if unstarted < run.bite.end {
                run.claims
                    .give_back(&setting(&self.context.team, self.stock), unstarted..run.bite.end);
                (run.bite.end, run.hand.end) = (unstarted, unstarted * width);
            }
        }
        if run.hand.is_empty() {
            run.claims.observe(run.bite.end - run.bite.start, run.now - run.bite_began);
        }
    }

    /// Records that the callback for `items` has failed for good, and returns its text.
    #[cold]
    pub fn failed(&mut self, items: Range<u64>, code: i32, stops: bool) -> String {
        let (begin, end) =
            (self.run.shape.index_of(items.start), self.run.shape.index_of(items.end));
        let text = self.context.note.take();
        self.run.failures.add(Failure { begin, end, code }, text.clone());
        if stops {
            self.stop();
        }
        text.unwrap_or_else(|| format!("code {code}"))
    }

    pub fn fail(&mut self, error: Error) {
        if self.run.fault.is_ok() {
            self.run.fault = Err(error);
        }
        self.stop();
    }

    pub fn stop(&mut self) {
        self.run.claims.supply.stop(&setting(&self.context.team, self.stock));
    }

    fn pause_for_chores(&mut self, work: &mut impl Work) -> Result<()> {
        let (now, next) = (self.run.now, self.run.claims.unit_time());
        let due = now >= self.run.next_chores;
        let sends = self.run.records.as_ref().is_some_and(|records| records.is_due(now, next));
        if !(due || sends || self.delivery.outbox.fills_a_packet()) {
            return Ok(());
        }
        if sends {
            work.release(self.delivery, self.run.records.as_mut());
            self.send_records(work);
        }
        self.delivery.pump(work, false);
        if due {
            self.run.next_chores = now + CHORE_INTERVAL;
            self.tend_link(work, false, next);
            self.context.team.check_while_busy()?;
        }
        self.wait_while(work, |running| {
            running.delivery.is_backed_up()
                || running.run.records.as_ref().is_some_and(Records::is_backed_up)
        })?;
        let before = std::mem::replace(&mut self.run.now, self.context.team.now());
        self.run.bite_began += self.run.now - before;
        Ok(())
    }

    /// False if some must wait.
    pub fn send_records(&mut self, work: &mut impl Work) -> bool {
        let Run { records, done, now, .. } = &mut *self.run;
        records.as_mut().is_none_or(|records| {
            records.send(self.context, *done, *now, &mut |into, from| work.join(into, from))
        })
    }

    /// `next` is how long this rank expects to be away afterwards.
    fn tend_link(&mut self, work: &mut impl Work, urgent: bool, next: Option<u64>) -> bool {
        let team = &self.context.team;
        let moved = self.run.claims.tend(&setting(team, self.stock))
            | self.delivery.pump_link(team, work, urgent);
        if let Some(records) = self.run.records.as_mut().filter(|_| team.place.is_manager())
            && let Err(error) =
                records.collect(self.context, self.run.now, next, &mut |into, from| {
                    work.join(into, from)
                })
        {
            self.fail(error);
        }
        moved
    }

    /// All the chores of a rank with nothing to run. Says whether any found something to do.
    pub fn tend(&mut self, work: &mut impl Work) -> bool {
        if self.run.records.is_some() {
            self.run.now = self.context.team.now();
        }
        work.release(self.delivery, self.run.records.as_mut());
        self.send_records(work);
        self.delivery.pump(work, true) | self.tend_link(work, true, Some(0))
    }

    fn wait_once(&mut self, work: &mut impl Work, patience: &mut Patience) -> Result<()> {
        match self.tend(work) {
            true => patience.reset(),
            false => self.context.team.pause(patience)?,
        }
        self.run.now = self.context.team.now();
        Ok(())
    }

    pub fn wait_while(
        &mut self,
        work: &mut impl Work,
        mut waits: impl FnMut(&mut Self) -> bool,
    ) -> Result<()> {
        let mut patience = Patience::default();
        while waits(self) {
            self.wait_once(work, &mut patience)?;
        }
        Ok(())
    }
}
