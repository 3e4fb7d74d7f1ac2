//! Calls a loop's body, and calls it again while it fails.

use std::ops::Range;

use bytes::Bytes;

use super::census::PAST_DEADLINE;
use super::run::{Running, SpanEnd};
use crate::balance::{Batch, Header};
use crate::context::Context;
use crate::error::Result;

/// Calls `body` for each of `count` items until one fails or they turn slow, and returns how many
/// it has called it for, and the last code. It reads the coarse clock after every `stretch`.
#[inline(always)]
pub fn run_each(
    context: &Context,
    count: usize,
    stretch: usize,
    mut body: impl FnMut(usize) -> i32,
) -> (usize, i32) {
    let link = context.team.link();
    let (tick, mut n) = (if count > stretch { link.tick() } else { 0 }, 0);
    loop {
        let end = count.min(n + stretch);
        while n < end {
            let code = body(n);
            n += 1;
            if code != 0 {
                return (n, code);
            }
        }
        if n == count || link.tick() != tick || context.deadline.is_asked_to_stop() {
            return (n, 0);
        }
    }
}

/// For items that any rank can run as they are.
pub fn no_input() -> Result<Bytes> {
    Ok(Bytes::new())
}

/// Reruns a callback that returned `code` for `items` while it fails and has retries left. The
/// last of those is another rank's, which gets the `input`, if there is one.
#[inline]
pub fn retry(
    running: &mut Running,
    items: Range<u64>,
    code: i32,
    again: impl FnMut() -> i32,
    input: impl FnOnce() -> Result<Bytes>,
) -> SpanEnd {
    if code != 0 || running.run.hand().attempt().is_some() {
        return retry_slowly(running, items, code, again, input);
    }
    running.gear.balancer.note_success();
    SpanEnd::Succeeded
}

#[cold]
fn retry_slowly(
    running: &mut Running,
    items: Range<u64>,
    mut code: i32,
    mut again: impl FnMut() -> i32,
    input: impl FnOnce() -> Result<Bytes>,
) -> SpanEnd {
    let (team, mut retries) = (&running.context.team, running.context.options.retries);
    if let Some(attempt) = running.run.hand().attempt() {
        running.gear.balancer.send_verdict(team, attempt, code == 0);
        retries = 0;
    }
    for left in (0..retries).rev() {
        if code == 0 {
            break;
        }
        running.context.note.take();
        running.context.team.fetch_now_and_then();
        if running.context.is_late(|| running.context.team.now()) {
            running.run.account().flags |= PAST_DEADLINE;
            running.stop();
        }
        if running.is_stopped() {
            return SpanEnd::Unfinished;
        }
        if left == 0 && running.context.team.place().ranks > 1 {
            let (claimed, count) = (*running.run.hand().header(), items.end - items.start);
            let header = Header { first: items.start, count, flags: 0, ..claimed };
            let batch = input().map_or(Batch::lost(header), |input| Batch::new(header, input));
            running.gear.balancer.retry_elsewhere(&running.context.team, batch);
            return SpanEnd::Unfinished;
        }
        code = again();
    }
    if code != 0 {
        return SpanEnd::Failed(code);
    }
    running.gear.balancer.note_success();
    SpanEnd::Succeeded
}
