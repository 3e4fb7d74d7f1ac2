//! Gives up work that its owners no longer want, before it starts.

use std::collections::HashSet;

use crate::balance::{Batch, End, Header, Record, Sort};
use crate::compose::{Outcome, Report};
use crate::owner::{Otherwise, Owner, Reins, Scene};

/// The tickets that their owners have cancelled, each after its owner.
#[derive(Default)]
pub struct Recalled(HashSet<(u32, u64)>);

impl Recalled {
    #[inline]
    pub fn has(&self, address: (u32, u64)) -> bool {
        !self.0.is_empty() && self.0.contains(&address)
    }

    /// Takes in the recalls that have come, and says whether there were any.
    #[inline]
    pub fn hear(&mut self, scene: Scene, owner: &mut Owner) -> bool {
        let mut any = false;
        while let Some(recall) = scene.team().next_recall() {
            recall.ended.iter().for_each(|&ticket| _ = self.0.remove(&(recall.owner, ticket)));
            for address in recall.tickets.iter().map(|&ticket| (recall.owner, ticket)) {
                self.0.insert(address);
                owner.recall_guest(scene, address);
            }
            any = true;
        }
        any
    }

    /// Ends the recalled jobs that wait behind this rank's callback. That may itself be waiting to
    /// be cancelled, by an error that goes no further until they have ended.
    pub fn drop_waiting(&self, owner: &mut Owner, reins: &mut Reins) {
        if self.0.is_empty() {
            return;
        }
        let Reins { scene, balancer, .. } = reins;
        let is_recalled =
            |header: &Header| header.count == 1 && self.has((header.owner, header.first));
        balancer.unshelve_all(scene.team());
        balancer.queue().unpublish(|header| is_recalled(header).into());
        let mut dropped = balancer.queue().take_where(is_recalled);
        for job in std::mem::take(balancer.pinned()) {
            match is_recalled(&job.header) {
                true => dropped.push(job),
                false => balancer.pinned().push_back(job),
            }
        }
        for Batch { header, .. } in dropped {
            let cancelled = Report::Ended(Outcome::Cancelled);
            owner.send_report(reins, (header.owner, header.first), -1, cancelled);
        }
    }
}

/// Gives up all unstarted work of this rank's host, and says whether there was any.
pub fn give_up_all(owner: &mut Owner, reins: &mut Reins) -> bool {
    let (scene, team, mut any) = (reins.scene, reins.scene.team(), false);
    reins.balancer.queue().collect(|header| (End::Front, header.count));
    let pinned = std::mem::take(reins.balancer.pinned());
    for Batch { header, .. } in reins.balancer.take_all(team).into_iter().chain(pinned) {
        any = true;
        if header.owner as usize == team.place().rank {
            owner.end_unstarted(reins, header.tickets());
            continue;
        }
        let stopped = Otherwise::Stopped { count: header.count, late: scene.is_late() }.pack();
        reins.returns.put_bytes(
            team,
            header.owner as usize,
            Record::new(header.first, Sort::Other, -1),
            stopped,
        );
    }
    any
}
