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

/// Up to `most` consecutive items to run, if there are any. An error breaks the team.
#[inline]
pub fn next(running: &mut Running, work: &mut impl Harvest, most: u64) -> Result<Next> {
    loop {
        match running.drive(work, most)? {
            LoopStep::Run(items) => return Ok(Next::Run(items)),
            LoopStep::Done(Some(tally)) => match end_pass(running, work, tally)? {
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
    running: &mut Running,
    work: &mut H,
    most: u64,
    mut run: impl FnMut(&mut Running, &mut H, Range<u64>),
) -> Result<()> {
    loop {
        match next(running, work, most)? {
            Next::Run(items) => run(running, work, items),
            Next::Dry => unreachable!("a loop with callbacks lingers"),
            Next::Ended(outcome) => return outcome,
        }
    }
}

/// Collective: begins the journal's next pass if there is one, and otherwise ends the loop.
fn end_pass(
    running: &mut Running,
    work: &mut impl Harvest,
    mut tally: Vote,
) -> Result<Option<Result<()>>> {
    let mut left = running.run.census().left(&tally);
    if running.run.terms().has_pulses && running.context.team.place().is_manager() {
        running.wait_while(work, |running| running.gear.pulses.received() < tally.sums[2])?;
    }
    let mut restored = 0;
    if running.run.terms().is_journalled {
        let (team, journal) = (&running.context.team, running.context.journal.as_ref());
        let journal = || journal.expect("the manager has it").borrow_mut();
        let goes_on = tally.flags & STOPPED == 0;
        match team::broadcast(team, || {
            if goes_on { journal().next_pass(team.now()) } else { Ok(None) }
        })? {
            Ok(Some(pass)) => {
                // No rank may be looking for the last pass's work when this one's appears.
                team.agree(Vote::default(), |_| ())?;
                open_pass(running, Some(pass), work);
                return Ok(None);
            }
            Ok(None) => {}
            Err(error) => running.fail(error),
        }
        let unplanned;
        (restored, unplanned) = restore(running, work)?;
        tally = deliver_again(running, work)?;
        left += unplanned;
    } else {
        await_delivery(running, work, &tally)?;
    }
    running
        .gear
        .history
        .remember(running.run.terms().shape, running.run.past(running.context.team.now()));
    let outcome = conclude(running, tally, left, restored)?;
    running.context.team.learn_best(tally.most[0]);
    Ok(Some(outcome))
}

/// On the manager: hands over what the journal has. Returns how many items that is, and how
/// many no pass has had.
fn restore(running: &mut Running, work: &mut impl Harvest) -> Result<(u64, u64)> {
    let mut bytes = Vec::new();
    while let Some(journal) = &mut running.context.journal {
        let (journal, now) = (journal.get_mut(), running.context.team.now());
        match journal.next_restored(&mut bytes) {
            Ok(Some(items)) => work
                .restore(items, &bytes, &mut running.gear.delivery)
                .unwrap_or_else(|error| running.fail(error)),
            ended => {
                let counts = journal.loop_counts();
                ended.and(journal.end_loop(now)).unwrap_or_else(|error| running.fail(error));
                return Ok(counts);
            }
        }
        running.wait_for_readers(work)?;
    }
    Ok((0, 0))
}

/// Collective: delivers what ranks have posted since the pass ended.
pub fn deliver_again(running: &mut Running, work: &mut impl Harvest) -> Result<Vote> {
    running.run.census().reopen();
    let LoopStep::Done(Some(tally)) = running.drive(work, 1)? else {
        unreachable!("nothing is left to run")
    };
    await_delivery(running, work, &tally).map(|()| tally)
}

fn await_delivery(running: &mut Running, work: &mut impl Harvest, tally: &Vote) -> Result<()> {
    let posted @ 1.. = tally.sums[1] else { return Ok(()) };
    running.wait_while(work, |running| !running.gear.delivery.is_complete(posted))?;
    // Leaders must relay until all have their results.
    if running.context.team.place().hosts > 1 {
        running.context.team.cast(Vote::default());
        running.wait_while(work, |running| running.context.team.tally().is_none())?;
    }
    Ok(())
}

/// Collective: fails on every rank if the `tally` shows that one has an error of Dole's own.
pub fn share_fault(running: &mut Running, tally: &Vote) -> Result<()> {
    if tally.flags & HAS_FAULT == 0 {
        return Ok(());
    }
    let own = running.run.account().fault.take().map_or(Ok(()), Err);
    let call = Call::named(running.run.terms().shape.name);
    call.agree(&running.context.team, own, Vote::default()).map(drop)
}

/// Collective: the loop's outcome. Only the manager knows all that is `left`, and `restored`.
fn conclude(
    running: &mut Running,
    tally @ Vote { flags, .. }: Vote,
    left: u64,
    restored: u64,
) -> Result<Result<()>> {
    let (&Terms { shape, items, entered, is_journalled, .. }, is_owned) =
        (running.run.terms(), running.run.terms().owned.is_some());
    running.context.leave(entered);
    let team = &running.context.team;
    if let Some(mut progress) = running.run.progress().take() {
        progress.set_restored(restored);
        progress.finish(team.now(), (running.gear.pulses.counts().0 + restored).min(items), items);
    }
    if let Err(error) = share_fault(running, &tally) {
        return Ok(Err(error));
    }
    let (team, account, mut outcome) = (&running.context.team, running.run.account(), Ok(()));
    if flags & HAS_FAILURES != 0 {
        if let Err(error) = account.failures.agree_on_room(running.context, shape.name, is_owned) {
            return Ok(Err(error));
        }
        let (failures, error) =
            std::mem::take(&mut account.failures).share(running.context, is_owned)?;
        (running.gear.failures, outcome) = (failures, Err(error));
    }
    if flags & PAST_DEADLINE != 0 {
        let noun = match shape.grain {
            _ if is_owned => "items",
            0 => "indices",
            _ => "blocks",
        };
        let cause = running.context.deadline.cause(&running.context.options);
        let error = Status::Deadline
            .because(format!("{cause} with {left} of the loop's {items} {noun} not run"));
        let work = match is_journalled {
            _ if is_owned => Stopped::OwnedItems,
            true => Stopped::JournalledLoop,
            false => Stopped::OtherLoop,
        };
        running.context.deadline.note_stopped_work(team);
        return team::broadcast(team, || running.context.explain(Err(error), work));
    }
    Ok(outcome.and(match flags & LEFT_EARLY {
        0 => Ok(()),
        _ => Err(Status::Cancelled.because("the loop was cancelled: a rank called dole_loop_end before dole_loop_next returned false")),
    }))
}
