//! Ends a loop: delivers what is still on its way, and reaches one verdict.

use super::Loops;
use super::run::{Run, Running, Work};
use crate::collective::Call;
use crate::context::Context;
use crate::error::{Result, Status, fail};
use crate::resume::Stopped;
use crate::transport::{Link, Vote};

/// Flags of the closing vote: the rank means to end the loop; it saw the deadline pass with work
/// in hand; it ended an iterator loop with chunks left.
pub const ENDS: u64 = 2;
pub const PAST_DEADLINE: u64 = 4;
pub const LEAVES_EARLY: u64 = 8;

impl Running<'_> {
    /// Collective: waits until every rank's results and records are where they are wanted.
    /// Returns the flags of the vote as well, which an error would hide.
    pub fn settle(
        &mut self,
        work: &mut impl Work,
        call: Call,
        own: Result<()>,
        flags: u64,
    ) -> Result<(u64, Result<Vote>)> {
        self.tend(work);
        self.wait_while(work, |running| {
            let Run { records, done, .. } = &*running.run;
            !running.delivery.outbox.is_empty()
                || records.as_ref().is_some_and(|records| !records.has_sent(*done))
        })?;
        let run = &self.run;
        let letters = run.records.as_ref().map_or(0, |records| records.sent);
        let vote = Vote {
            flags: flags | if run.past_deadline { PAST_DEADLINE } else { 0 },
            sums: [self.delivery.posted, letters, run.done, (!run.failures.is_empty()).into()],
            ..Vote::default()
        };
        let mut verdict = own.clone().and(self.run.fault.clone());
        let mut tally = self.round(work, call.vote(&verdict, vote))?;
        if tally.flags & ENDS != 0 {
            let [posted, letters, ..] = tally.sums;
            let is_manager = self.context.team.place.is_manager();
            self.wait_while(work, |running| {
                let records = running.run.records.as_ref().filter(|_| is_manager);
                !running.delivery.is_complete(posted)
                    || records.is_some_and(|r| !r.has_received(letters))
            })?;
            let records = self.run.records.take();
            // Leaders must relay until all have their results, and a journal can still fail.
            if records.is_some() || (self.context.team.place.pools > 1 && posted > 0) {
                let written = records.map_or(Ok(()), |records| {
                    let (progress, done, written) = records.end_pass(self.context);
                    self.run.progress = (progress, done);
                    written
                });
                verdict = own.and(self.run.fault.clone()).and(written);
                tally = self.round(work, call.vote(&verdict, vote))?;
            }
        }
        Ok((tally.flags, call.judge(&self.context.team, verdict, tally)))
    }

    fn round(&mut self, work: &mut impl Work, vote: Vote) -> Result<Vote> {
        self.context.team.cast(vote);
        let mut tally = None;
        self.wait_while(work, |running| {
            tally = running.context.team.tally();
            tally.is_none()
        })?;
        Ok(tally.expect("the wait has ended"))
    }
}

impl Loops {
    /// Collective: the loop's outcome, from the `tally` of [`Running::settle`].
    pub(super) fn conclude(
        &mut self,
        context: &mut Context,
        run: Run,
        tally: Result<Vote>,
        (work, unplanned): (Stopped, u64),
    ) -> Result<()> {
        if let (Some(progress), done) = run.progress {
            progress.finish(context.team.now(), done, run.shape.items());
        }
        context.leave(run.entered);
        self.latency = run.claims.supply.latency;
        let Vote { flags, sums: [.., done, failing_ranks], .. } = tally?;
        let mut outcome = Ok(());
        if failing_ranks > 0 {
            let (failures, error) = run.failures.share(&context.team, failing_ranks)?;
            (self.failures, outcome) = (failures, Err(error));
        }
        let left = run.claims.plan.positions.wrapping_sub(done);
        if flags & PAST_DEADLINE != 0 {
            context.deadline.was_seen(&context.options);
            let (all, items) =
                (run.shape.items(), if run.shape.grain > 0 { "blocks" } else { "indices" });
            let left = left + unplanned;
            let message =
                format!("the deadline passed with {left} of the loop's {all} {items} not run");
            return context
                .team
                .broadcast(|| context.explain(Err(Status::Deadline.because(message)), work))?;
        }
        if outcome.is_ok() && flags & LEAVES_EARLY != 0 {
            let message = "the loop was cancelled: a rank called dole_loop_end before dole_loop_next returned false";
            return Err(Status::Cancelled.because(message));
        }
        if outcome.is_ok() && left != 0 {
            let due = run.claims.plan.positions;
            fail!(
                Internal,
                "a loop ran {done} of its {due} items; please report this fault in Dole"
            );
        }
        outcome
    }
}
