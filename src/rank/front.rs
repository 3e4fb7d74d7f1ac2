//! A rank's best tasks are in its queue or still with its owner. This keeps one order over both.

use std::mem::swap;

use super::paces::Paces;
use crate::balance::{Balancer, Batch, FOR_GROUP, Header, JOB, OF_GUEST, Policy, Supply};
use crate::owner::{Keeping, Source};
use crate::transport::Place;

/// Where a rank's next task is.
#[derive(Clone, Copy)]
pub enum Whence {
    OfGuest,
    Own,
    Queued,
    /// First in the backlog, whatever the ring holds.
    Backlog,
}

fn is_kept(source: &Source, header: &Header) -> bool {
    source.keeping() == Keeping::AnyJob && header.has(JOB) && !source.uses_priorities()
}

/// What this rank would run next of its own queue and source.
pub fn peek(balancer: &mut Balancer, source: &mut Source) -> Option<(Header, Whence)> {
    let queued = balancer.queue().peek();
    let own = source.head_for_one();
    let is_urgent = own.into_iter().chain(queued).any(|head| head.priority > 0);
    if let Some(guest) = source.head_of_guest().filter(|_| !is_urgent) {
        return Some((guest, Whence::OfGuest));
    }
    match (own, queued) {
        (Some(own), _) if is_kept(source, &own) => Some((own, Whence::Own)),
        (Some(own), _) if queued.is_none_or(|queued| own.precedence() < queued.precedence()) => {
            Some((own, Whence::Own))
        }
        (_, queued) => queued.map(|queued| (queued, Whence::Queued)),
    }
}

/// Moves this rank's best work to where its mates can claim it. Callbacks take the `usual` time.
pub fn publish(
    balancer: &mut Balancer,
    source: &mut Source,
    place: &Place,
    usual: Option<u64>,
    paces: &Paces,
) -> bool {
    let is_long = usual.is_none_or(|each| each >= 2 * Policy::BURST);
    let idle = balancer.seats().idle();
    let (queue, mut any) = (balancer.queue(), false);
    if let Some(head) = source.head() {
        // What is behind a group, or below a new priority, must wait its turn.
        let must_wait = |other: &Header| {
            other.owner == head.owner
                && other.precedence() > head.precedence()
                && !other.has(OF_GUEST)
        };
        if source.uses_priorities() {
            queue.unpublish(|other| {
                if must_wait(other) && other.priority < head.priority { other.count } else { 0 }
            });
        }
        if source.uses_priorities() || head.has(FOR_GROUP) {
            queue.take_where(must_wait).into_iter().for_each(|batch| source.push(batch));
        }
    }
    let mut kept = None;
    // With priorities, few are published, since better ones may come: one for each mate to take now,
    // and one for while this rank is in a callback.
    let mut room = match source.uses_priorities() {
        true => (2 * (place.seats as u64 - 1)).saturating_sub(queue.published()),
        false => u64::MAX,
    };
    while room > 0 && place.seats > 1 {
        let is_next = |head: &Header| {
            queue.private_head().is_none_or(|next| head.precedence() < next.precedence())
        };
        if source.head_for_one().is_some_and(|head| is_next(&head)) {
            let mut batch = source.pop().expect("just seen");
            if is_kept(source, &batch.header) {
                let length = |job: &Batch| paces.of(&job.header).unwrap_or(u64::MAX);
                match &mut kept {
                    None => {
                        kept = Some(batch);
                        continue;
                    }
                    Some(kept) if length(&batch) < length(kept) / 2 => swap(kept, &mut batch),
                    Some(_) => {}
                }
            }
            queue.push(batch);
        } else if queue.private() == 0
            && source.can_spare_of_guest()
            && (is_long || !queue.has_published_more_than(idle))
        {
            queue.push(source.draw().expect("just counted"));
        }
        let before = queue.private();
        queue.publish(room.min(queue.private_head().map_or(0, |head| head.count)), |_| ());
        if queue.private() == before {
            break;
        }
        (room, any) = (room - (before - queue.private()), true);
    }
    kept.into_iter().for_each(|job| source.push(job));
    any
}
