//! The items that a rank has claimed and not run.

use std::ops::Range;

use bytes::{Buf, Bytes};

use super::plan::Plan;
use super::stride::Stride;
use crate::balance::{AT_HOME, Balancer, Batch, Header, LastTry};
use crate::options::Schedule;
use crate::team::Team;

#[derive(Default)]
pub struct Hand {
    /// The tickets that were claimed, and the position that the first stands for.
    claimed: Header,
    first: u64,
    positions: Range<u64>,
    /// Those of the positions that are left, if they came with the tickets.
    payloads: Bytes,
    /// Its tickets are items, whatever the plan.
    attempt: Option<LastTry>,
    /// The spans that this rank has been dealt under the static schedule.
    dealt: u64,
}

impl Hand {
    /// Claims from this rank's own queue, and says whether there was anything. `worker` is the
    /// rank's number among those that run items.
    #[inline]
    pub fn refill(
        &mut self,
        team: &Team,
        balancer: &mut Balancer,
        plan: &mut Plan,
        stride: &mut Stride,
        worker: Option<u64>,
    ) -> bool {
        if let Some((attempt, batch)) = balancer.next_last_try(team, worker.is_some(), true) {
            self.fill_with_last_try(attempt, batch);
            return true;
        }
        let Some(worker) = worker else { return false };
        if plan.schedule() == Schedule::Static {
            let Some(first) = plan.dealt(worker, self.dealt) else { return false };
            self.dealt += 1;
            self.fill(plan, Header { first, count: 1, ..Header::default() }, None);
            return true;
        }
        let wanted = |left: &Header| match plan.schedule() {
            Schedule::Auto => {
                let neighbours = left.count.min(plan.run_from(left.first));
                (stride.next(neighbours.saturating_mul(plan.width())) / plan.width())
                    .clamp(1, neighbours)
            }
            _ => 1,
        };
        let mut payloads = Vec::new();
        let claim = balancer
            .may_take_work()
            .then(|| balancer.queue().claim(wanted, &mut payloads))
            .flatten();
        let Some(claim) = claim else { return false };
        let payloads = (claim.header.size > 0)
            .then(|| claim.parts.map_or(payloads.into(), |mut parts| parts.swap_remove(0)));
        self.fill(plan, claim.header, payloads);
        // A claim from a very long batch is not exact.
        if plan.schedule() != Schedule::Auto && claim.header.count > 1 {
            self.fill(plan, claim.header.part(0, 1), None);
            balancer.queue().put_back(vec![Batch::new(
                claim.header.part(1, claim.header.count - 1),
                Bytes::new(),
            )]);
        }
        true
    }

    #[inline]
    fn fill(&mut self, plan: &mut Plan, claimed: Header, payloads: Option<Bytes>) {
        self.positions = plan.positions_of(claimed.tickets());
        (self.claimed, self.first, self.attempt) = (claimed, self.positions.start, None);
        self.payloads = payloads.unwrap_or_default();
    }

    fn fill_with_last_try(&mut self, attempt: LastTry, Batch { header, mut parts }: Batch) {
        let payloads = parts.pop().unwrap_or_default();
        *self = Hand {
            claimed: header,
            first: header.first,
            positions: header.tickets(),
            payloads,
            attempt: Some(attempt),
            dealt: self.dealt,
        };
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.positions.is_empty()
    }

    pub fn clear(&mut self) {
        self.positions = 0..0;
    }

    pub fn header(&self) -> &Header {
        &self.claimed
    }

    #[inline]
    pub fn attempt(&self) -> Option<LastTry> {
        self.attempt
    }

    pub fn payloads(&self) -> Bytes {
        self.payloads.clone()
    }

    /// Up to `most` consecutive items that come next.
    #[inline]
    pub fn next(&self, plan: &Plan, most: u64) -> Range<u64> {
        let Range { start, end } = self.positions;
        match self.attempt {
            Some(_) => start..end,
            None => plan.items_at(start..start + most.min(end - start)),
        }
    }

    #[inline]
    pub fn advance(&mut self, count: u64) {
        self.positions.start += count;
        if !self.payloads.is_empty() {
            self.payloads.advance((count * self.claimed.size) as usize);
        }
    }

    /// Gives up the tickets that have not been begun, each of which stands for `width` positions.
    pub fn give_back(&mut self, width: u64) -> Option<Batch> {
        let begun = (self.positions.start - self.first).div_ceil(width);
        let left @ 1.. = self.claimed.count - begun else { return None };
        self.positions.end = self.first + begun * width;
        let header = self.claimed.part(begun, left);
        self.claimed.count = begun;
        let payloads =
            if header.has(AT_HOME) { Bytes::new() } else { std::mem::take(&mut self.payloads) };
        Some(Batch::new(header, payloads))
    }
}
