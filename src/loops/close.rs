//! Goes from pass to pass, and ends a loop: delivers what is on its way, and reaches one verdict.

use std::ops::Range;

use super::census::{HAS_FAILURES, HAS_FAULT, LEFT_EARLY, PAST_DEADLINE, STOPPED};
use super::harvest::Harvest;
use super::run::{LoopStep, Running};
use super::start::open_pass;
use super::terms::Terms;
use crate::collective::Call;
use crate::error::{Result, Status};
use crate::resume::Stopped;
use crate::team::{self, Vote};

/// What a rank does next.
pub enum Next {
    Run(Range<u64>),
    /// It has run dry, and does not wait for the others.
    Dry,
    /// The loop has ended so on every rank.
    Ended(Result<()>),
}

impl Running<'_> {
    /// Up to `most` consecutive items to run, if there are any. An error breaks the team.
    #[inline]
    pub fn next(&mut self, work: &mut impl Harvest, most: u64) -> Result<Next> {
        loop {
            match self.drive(work, most)? {
                LoopStep::Run(items) => return Ok(Next::Run(items)),
                LoopStep::Done(Some(tally)) => match self.end_pass(work, tally)? {
                    Some(outcome) => return Ok(Next::Ended(outcome)),
                    None => continue,
                },
                _ => return Ok(Next::Dry),
            }
        }
    }

    /// Collective: a whole loop, in which `run` runs each span of up to `most` items.
    #[inline]
    pub fn run_all<H: Harvest>(
        &mut self,
        work: &mut H,
        most: u64,
        mut run: impl FnMut(&mut Self, &mut H, Range<u64>),
    ) -> Result<()> {
        loop {
            match self.next(work, most)? {
                Next::Run(items) => run(self, work, items),
                Next::Dry => unreachable!("a loop with callbacks lingers"),
                Next::Ended(outcome) => return outcome,
            }
        }
    }

    /// Collective: begins the journal's next pass if there is one, and otherwise ends the loop.
    fn end_pass(&mut self, work: &mut impl Harvest, mut tally: Vote) -> Result<Option<Result<()>>> {
        let mut left = self.run.census().left(&tally);
        if self.run.terms().has_pulses && self.context.team.place().is_manager() {
            self.wait_while(work, |running| running.gear.pulses.received() < tally.sums[2])?;
        }
        let mut restored = 0;
        if self.run.terms().is_journalled {
            let (team, journal) = (&self.context.team, self.context.journal.as_ref());
            let journal = || journal.expect("the manager has it").borrow_mut();
            let goes_on = tally.flags & STOPPED == 0;
            match team::broadcast(team, || {
                if goes_on { journal().next_pass(team.now()) } else { Ok(None) }
            })? {
                Ok(Some(pass)) => {
                    // No rank may be looking for the last pass's work when this one's appears.
                    team.agree(Vote::default(), |_| ())?;
                    open_pass(self, Some(pass), work);
                    return Ok(None);
                }
                Ok(None) => {}
                Err(error) => self.fail(error),
            }
            let unplanned;
            (restored, unplanned) = self.restore(work)?;
            tally = self.deliver_again(work)?;
            left += unplanned;
        } else {
            self.await_delivery(work, &tally)?;
        }
        self.gear.history.remember(self.run.terms().shape, self.run.past(self.context.team.now()));
        let outcome = self.conclude(tally, left, restored)?;
        self.context.team.learn_best(tally.most[0]);
        Ok(Some(outcome))
    }

    /// On the manager: hands over what the journal has. Returns how many items that is, and how
    /// many no pass has had.
    fn restore(&mut self, work: &mut impl Harvest) -> Result<(u64, u64)> {
        let mut bytes = Vec::new();
        while let Some(journal) = &mut self.context.journal {
            let (journal, now) = (journal.get_mut(), self.context.team.now());
            match journal.next_restored(&mut bytes) {
                Ok(Some(items)) => work
                    .restore(items, &bytes, &mut self.gear.delivery)
                    .unwrap_or_else(|error| self.fail(error)),
                ended => {
                    let counts = journal.loop_counts();
                    ended.and(journal.end_loop(now)).unwrap_or_else(|error| self.fail(error));
                    return Ok(counts);
                }
            }
            self.wait_for_readers(work)?;
        }
        Ok((0, 0))
    }

    /// Collective: delivers what ranks have posted since the pass ended.
    pub fn deliver_again(&mut self, work: &mut impl Harvest) -> Result<Vote> {
        self.run.census().reopen();
        let LoopStep::Done(Some(tally)) = self.drive(work, 1)? else {
            unreachable!("nothing is left to run")
        };
        self.await_delivery(work, &tally).map(|()| tally)
    }

    fn await_delivery(&mut self, work: &mut impl Harvest, tally: &Vote) -> Result<()> {
        let posted @ 1.. = tally.sums[1] else { return Ok(()) };
        self.wait_while(work, |running| !running.gear.delivery.is_complete(posted))?;
        // Leaders must relay until all have their results.
        if self.context.team.place().hosts > 1 {
            self.context.team.cast(Vote::default());
            self.wait_while(work, |running| running.context.team.tally().is_none())?;
        }
        Ok(())
    }

    /// Collective: fails on every rank if the `tally` shows that one has an error of Dole's own.
    pub fn share_fault(&mut self, tally: &Vote) -> Result<()> {
        if tally.flags & HAS_FAULT == 0 {
            return Ok(());
        }
        let own = self.run.account().fault.take().map_or(Ok(()), Err);
        let call = Call::named(self.run.terms().shape.name);
        call.agree(&self.context.team, own, Vote::default()).map(drop)
    }

    /// Collective: the loop's outcome. Only the manager knows all that is `left`, and `restored`.
    fn conclude(
        &mut self,
        tally @ Vote { flags, .. }: Vote,
        left: u64,
        restored: u64,
    ) -> Result<Result<()>> {
        let (&Terms { shape, items, entered, is_journalled, .. }, is_owned) =
            (self.run.terms(), self.run.terms().owned.is_some());
        self.context.leave(entered);
        let team = &self.context.team;
        if let Some(mut progress) = self.run.progress().take() {
            progress.set_restored(restored);
            progress.finish(team.now(), (self.gear.pulses.counts().0 + restored).min(items), items);
        }
        if let Err(error) = self.share_fault(&tally) {
            return Ok(Err(error));
        }
        let (team, account, mut outcome) = (&self.context.team, self.run.account(), Ok(()));
        if flags & HAS_FAILURES != 0 {
            if let Err(error) = account.failures.agree_on_room(self.context, shape.name, is_owned) {
                return Ok(Err(error));
            }
            let (failures, error) =
                std::mem::take(&mut account.failures).share(self.context, is_owned)?;
            (self.gear.failures, outcome) = (failures, Err(error));
        }
        if flags & PAST_DEADLINE != 0 {
            let noun = match shape.grain {
                _ if is_owned => "items",
                0 => "indices",
                _ => "blocks",
            };
            let cause = self.context.deadline.cause(&self.context.options);
            let error = Status::Deadline
                .because(format!("{cause} with {left} of the loop's {items} {noun} not run"));
            let work = match is_journalled {
                _ if is_owned => Stopped::OwnedItems,
                true => Stopped::JournalledLoop,
                false => Stopped::OtherLoop,
            };
            self.context.deadline.note_stopped_work(team);
            return team::broadcast(team, || self.context.explain(Err(error), work));
        }
        Ok(outcome.and(match flags & LEFT_EARLY {
            0 => Ok(()),
            _ => Err(Status::Cancelled.because("the loop was cancelled: a rank called dole_loop_end before dole_loop_next returned false")),
        }))
    }
}
