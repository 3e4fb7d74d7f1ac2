//! Runs what a rank has claimed: whether it may start, its retries, and where its ending goes.

use bytes::Bytes;

use super::step::{Origin, Rank};
use super::task::{Output, Task};
use crate::balance::{
    ALIGN, Header, JOB, LARGE, LOST, Lot, MAY_ADOPT, OF_GUEST, Parts, Policy, Record, Sort,
};
use crate::compose::{Definitions, Outcome, Reach, Report, Start};
use crate::context::Context;
use crate::error::{Result, Status, try_copy};
use crate::observe::Label;
use crate::options::OnError;
use crate::owner::{Inputs, PORTION, Scene};
use crate::transport::RawComm;

/// The program's callbacks, by their numbers.
pub trait Callbacks: FnMut(u32, &mut Task) -> i32 {}

impl<F: FnMut(u32, &mut Task) -> i32> Callbacks for F {}

/// What running tasks works with.
pub struct Runner<'a, F> {
    pub rank: &'a mut Rank,
    pub context: &'a mut Context,
    pub definitions: &'a Definitions,
    pub callbacks: F,
    pub output: &'a mut Output,
}

/// Of a task of several ranks.
#[derive(Clone, Copy)]
struct Membership {
    comm: Option<RawComm>,
    leads: bool,
}

/// Callbacks are given aligned bytes, and a piece of a larger buffer may not be.
#[inline]
fn align(parts: &mut [Bytes]) -> Result<()> {
    for part in parts
        .iter_mut()
        .filter(|part| !part.is_empty() && !part.as_ptr().addr().is_multiple_of(ALIGN))
    {
        *part = try_copy(part)?.into();
    }
    Ok(())
}

fn failure_of(report: &Option<Report>) -> Option<&str> {
    match report {
        Some(Report::Ended(Outcome::Failed(failure))) => Some(&failure.message),
        _ => None,
    }
}

impl<F: Callbacks> Runner<'_, F> {
    /// Runs a claim, and after a short plain task more of the same, for up to the time of a `burst`.
    /// Returns how many tasks it ran.
    pub fn run(
        &mut self,
        Lot { header, mut parts }: Lot,
        origin: Origin,
        buffer: &mut Vec<u8>,
        burst: u64,
    ) -> u64 {
        let tick = self.context.team.link().tick();
        let mut able = parts.as_deref_mut().map_or(Ok(()), align);
        if header.has(LOST) {
            able = Err(Status::Memory.because(
                "there is no memory for the task's input; free some, or use smaller inputs",
            ));
        }
        let mut membership = None;
        if let Origin::Group(group) = &origin {
            let joined = self.context.team.link().join(group, able);
            let leads = group.members[0] == self.context.team.place().rank;
            (membership, able) =
                (joined.as_ref().ok().map(|&comm| Membership { comm, leads }), joined.map(drop));
        }
        let is_quick = match (able, &parts) {
            (Err(error), _) => self.report(&header, Some(Report::Ended(error.into())), None),
            (_, _) if header.callback == PORTION => self
                .unfold(&header, parts.unwrap_or_else(|| [std::mem::take(buffer).into()].into())),
            (_, Some(parts)) => {
                self.run_one(&header, &Inputs::of(&header, parts), &origin, membership)
            }
            (_, None) => {
                self.run_one(&header, &Inputs::of(&header, &[&buffer]), &origin, membership)
            }
        };
        if let Origin::Group(_) = origin {
            self.context.team.link().part();
        }
        let is_short = matches!(origin, Origin::Claimed)
            && (header.size as usize) < LARGE
            && self.context.team.link().tick() == tick;
        1 + match is_short {
            true if is_quick => self.run_more(header, buffer, burst),
            true if header.has(OF_GUEST) => self.search_on(&header, burst, tick),
            _ => 0,
        }
    }

    /// The same for the jobs of a search, until the clock is past its `tick`.
    #[inline(never)]
    fn search_on(&mut self, like: &Header, burst: u64, tick: u64) -> u64 {
        let burst = Policy::search_absence(burst, self.context.team.place().hosts);
        let most = self.rank.each(Some(like)).map_or(0, |each| burst / each.max(1));
        let mut count = 0;
        while count + 1 < most
            && self.context.team.link().tick() == tick
            && let Some((header, mut job)) =
                self.rank.next_of_search(self.context.team.place(), like.callback)
        {
            match align(std::slice::from_mut(&mut job.input)) {
                Ok(()) => self.run_one(&header, &Inputs::of_unpacked(&job), &Origin::Claimed, None),
                Err(error) => self.report(&header, Some(Report::Ended(error.into())), None),
            };
            count += 1;
        }
        count
    }

    #[inline(never)]
    fn run_more(&mut self, mut header: Header, buffer: &mut Vec<u8>, burst: u64) -> u64 {
        let most = self.rank.each(Some(&header)).map_or(0, |each| burst / each.max(1));
        // Only the clock shows that tasks have turned slow. Where mates can take what this rank has
        // left, it can look less often.
        let (tick, mask) = (
            self.context.team.link().tick(),
            if self.context.team.place().seats > 1 { 3 } else { 0 },
        );
        let mut count = 0;
        while count + 1 < most
            && let Some(ticket) = self.rank.balancer().queue().claim_like(&header, buffer)
        {
            (header.first, header.order, count) = (ticket, ticket as i64, count + 1);
            // Loading the length that has just been stored would stall the processor.
            let input = &buffer[..header.size as usize];
            if !self.run_one(&header, &Inputs::of_plain(input), &Origin::Claimed, None)
                || (count & mask == 0 && self.context.team.link().tick() != tick)
            {
                break;
            }
        }
        count
    }

    /// Says whether it was a plain task whose value went straight to the lane. All members of a group
    /// must act alike, so only its owner may hold such a task back or retry it.
    #[inline(always)]
    fn run_one(
        &mut self,
        header: &Header,
        inputs: &Inputs,
        origin: &Origin,
        membership: Option<Membership>,
    ) -> bool {
        let scene = Scene { context: self.context, definitions: self.definitions };
        if membership.is_none()
            && (self.rank.is_stopped(scene) || self.rank.is_recalled(header.owner, header.first))
        {
            return self.report(header, Some(Report::Ended(Outcome::Cancelled)), None);
        }
        match self.call(header, inputs, membership) {
            None if matches!(origin, Origin::Claimed) => {
                self.rank.balancer().note_success();
                self.report(header, None, None)
            }
            report => self.go_on(header, inputs, origin, report),
        }
    }

    /// One attempt. None if it has ended with a plain value.
    #[inline(always)]
    fn call(
        &mut self,
        header: &Header,
        inputs: &Inputs,
        membership: Option<Membership>,
    ) -> Option<Report> {
        let (scene, rank) =
            (Scene { context: self.context, definitions: self.definitions }, &mut *self.rank);
        self.output.clear();
        let began = scene.options().records().then(|| scene.team().now());
        let mut task = Task {
            inputs,
            comm: membership.and_then(|member| member.comm),
            leads: membership.is_none_or(|member| member.leads),
            output: self.output,
            definitions: self.definitions,
            is_cancelled: &mut || {
                rank.attend(scene);
                rank.is_stopped(scene)
                    || rank.is_recalled(header.owner, header.first)
                    || scene.team().check_whole().is_err()
            },
        };
        let code = (self.callbacks)(header.callback, &mut task);
        if began.is_none() && self.output.is_plain_value(code) {
            return None;
        }
        let report = self.output.report(code);
        if let Some(began) = began {
            let (label, now, failure) =
                (Label::Kind(header.callback), self.context.team.now(), failure_of(&report));
            match self.context.options.all_manage {
                true => self.context.recorder.span_of(
                    header.owner as usize,
                    label,
                    header.order,
                    1,
                    began,
                    now,
                    failure,
                ),
                false => self.context.recorder.span(label, header.order, 1, began, now, failure),
            }
        }
        report
    }

    /// After a first attempt that did not simply succeed.
    #[inline(never)]
    fn go_on(
        &mut self,
        header: &Header,
        inputs: &Inputs,
        origin: &Origin,
        mut report: Option<Report>,
    ) -> bool {
        let retries = if matches!(origin, Origin::Claimed | Origin::Pinned) {
            self.context.options.retries
        } else {
            0
        };
        for left in (0..retries).rev() {
            if failure_of(&report).is_none() {
                break;
            }
            let scene = Scene { context: self.context, definitions: self.definitions };
            self.rank.attend(scene);
            // A failure that a retry might have mended counts as cancelled.
            if self.rank.is_stopped(scene) || self.rank.is_recalled(header.owner, header.first) {
                report = Some(Report::Ended(Outcome::Cancelled));
            } else if left == 0
                && matches!(origin, Origin::Claimed)
                && scene.team().place().ranks > 1
                && let Ok(copy) = inputs.to_batch(header)
            {
                self.rank.balancer().retry_elsewhere(scene.team(), copy);
                return false;
            } else {
                report = self.call(header, inputs, None);
            }
        }
        let (team, has_failed) = (&self.context.team, failure_of(&report).is_some());
        if let &Origin::LastTry(attempt) = origin {
            self.rank.balancer().send_verdict(team, attempt, !has_failed);
        }
        if !has_failed {
            self.rank.balancer().note_success();
        } else if !header.has(JOB) && self.context.options.on_error == OnError::Stop {
            // Its owner may be in a callback, and a plain task's failure is final.
            self.rank.stop(team);
        }
        self.report(header, report, Some(inputs))
    }

    /// Passes on how a task ended: as the `report` says, or with the value in the output.
    #[inline(always)]
    fn report(&mut self, header: &Header, report: Option<Report>, inputs: Option<&Inputs>) -> bool {
        let (scene, own_rank) = (
            Scene { context: self.context, definitions: self.definitions },
            self.context.team.place().rank,
        );
        if report.is_none() && !(header.has(JOB) && header.owner as usize == own_rank) {
            let (_, reins) = self.rank.parts(scene);
            let record = Record::new(header.first, Sort::Value, own_rank as i32);
            return reins.returns.put(
                scene.team(),
                header.owner as usize,
                record,
                self.output.result(),
            ) && !header.has(JOB);
        }
        let report =
            report.unwrap_or_else(|| Report::Ended(Outcome::Value(self.output.take_result())));
        self.report_otherwise(header, report, inputs);
        false
    }

    fn report_otherwise(&mut self, header: &Header, report: Report, inputs: Option<&Inputs>) {
        let (scene, own_rank) = (
            Scene { context: self.context, definitions: self.definitions },
            self.context.team.place().rank,
        );
        let (address, is_own) = ((header.owner, header.first), header.owner as usize == own_rank);
        let (is_stopped, is_recalled) =
            (self.rank.is_stopped(scene), self.rank.is_recalled(header.owner, header.first));
        let (owner, mut reins) = self.rank.parts(scene);
        if is_stopped {
            owner.halt(&mut reins);
        }
        if let (Report::Spawned { result, children }, Some(inputs)) = (&report, inputs) {
            // A tail call goes back to the guest that it is part of, so that a loop of them stays flat.
            let stays_in_guest =
                header.has(OF_GUEST) && (is_own || (result.is_none() && children.len() == 1));
            if header.has(MAY_ADOPT)
                && !(stays_in_guest || is_stopped || is_recalled)
                && Reach::of_children(self.definitions, header.stamp, children) == Reach::AnyRank
            {
                return owner.admit(
                    scene,
                    address,
                    inputs.heritage(header),
                    Start::Report(own_rank as i32, report),
                    true,
                );
            }
        }
        owner.send_report(&mut reins, address, own_rank as i32, report);
    }

    /// Takes a portion as a guest, or sends it back for its owner to unfold.
    fn unfold(&mut self, header: &Header, parts: Parts) -> bool {
        let (scene, inputs) = (
            Scene { context: self.context, definitions: self.definitions },
            Inputs::of(header, &parts),
        );
        let (portion, input, others) = inputs.portion(&parts);
        let is_own_guests =
            header.has(OF_GUEST) && header.owner as usize == scene.team().place().rank;
        let report =
            if self.rank.is_stopped(scene) || self.rank.is_recalled(header.owner, header.first) {
                Report::Ended(Outcome::Cancelled)
            } else if is_own_guests || !self.definitions.agrees_on(portion.kind, header.stamp) {
                Report::Declined
            } else {
                let start = Start::Portion(portion, input, others);
                self.rank.owner().admit(
                    scene,
                    (header.owner, header.first),
                    inputs.heritage(header),
                    start,
                    true,
                );
                return false;
            };
        self.report(header, Some(report), None)
    }
}
