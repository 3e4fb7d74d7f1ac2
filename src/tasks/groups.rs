//! Tasks of several ranks, on the manager.
//!
//! While such a task is the best one waiting, nothing else is handed out, so it cannot starve.
//! Ranks answer a roll call as they fall idle, and a group is formed only of ranks that have
//! answered, so no two groups can wait for each other.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::batch::Batch;
use super::letters::{Group, Scene, ToWorker};
use crate::compose::{Outcome, Report};
use crate::options::ManagerWorks;
use crate::transport::Link;

/// How many communicators a rank keeps. Further groups make one for each task.
const MOST_KEPT: u32 = 64;

#[derive(Clone, Copy)]
pub struct Need {
    pub ranks: usize,
    /// The rank that must be member 0.
    pub first: Option<usize>,
}

struct Launched {
    /// Kept for a retry.
    batch: Batch,
    members: Vec<usize>,
    unreported: usize,
    /// The report that counts so far, with its weight and rank.
    report: Option<(u8, usize, Report)>,
}

pub enum GroupEnd {
    NotYet,
    Retry(Batch),
    Ended(usize, Report),
}

#[derive(Default)]
pub struct Groups {
    /// For each task of several ranks that has not ended: what it needs, and its retries so far.
    needs: HashMap<u64, (Need, u32)>,
    launched: HashMap<u64, Launched>,
    /// The number of the roll call, the ranks that it has gone to, and by pool those that are ready.
    roll_call: u64,
    called: BTreeSet<usize>,
    ready: BTreeMap<usize, BTreeSet<usize>>,
    kept: HashMap<Vec<usize>, u32>,
    kept_by_rank: HashMap<usize, u32>,
    ever_kept: u32,
    /// Whether the manager is a member of a group that has not ended on it.
    pub includes_manager: bool,
}

impl Groups {
    pub fn add(&mut self, ticket: u64, need: Need) {
        self.needs.insert(ticket, (need, 0));
    }

    #[inline]
    pub fn need(&self, ticket: u64) -> Option<Need> {
        if self.needs.is_empty() { None } else { self.needs.get(&ticket).map(|(need, _)| *need) }
    }

    pub fn forget(&mut self, ticket: u64) {
        self.needs.remove(&ticket);
    }

    pub fn has_called(&self, rank: usize) -> bool {
        self.called.contains(&rank)
    }

    pub fn call_roll<L: Link>(&mut self, scene: &Scene<L>) {
        if self.called.is_empty() {
            self.roll_call += 1;
            self.called.extend((0..scene.place.ranks).filter(|&rank| rank != scene.place.manager));
            self.called.iter().for_each(|&rank| self.call(scene, rank));
        }
    }

    fn call<L: Link>(&self, scene: &Scene<L>, rank: usize) {
        scene.tell(rank, &ToWorker::RollCall { number: self.roll_call, round: scene.round }, &[]);
    }

    pub fn dismiss<L: Link>(&mut self, scene: &Scene<L>) {
        self.ready.clear();
        std::mem::take(&mut self.called)
            .into_iter()
            .for_each(|rank| scene.tell(rank, &ToWorker::Dismiss, &[]));
    }

    pub fn answered<L: Link>(&mut self, scene: &Scene<L>, rank: usize, roll_call: u64) {
        if roll_call == self.roll_call && self.has_called(rank) {
            self.ready.entry(scene.roster.pool_of[rank]).or_default().insert(rank);
        }
    }

    /// Members from those that are ready, if there are enough. The manager is ready if it `can_run`.
    pub fn choose<L: Link>(
        &self,
        scene: &Scene<L>,
        need: Need,
        can_run: bool,
    ) -> Option<Vec<usize>> {
        let manager = scene.place.manager;
        let joins = scene.options.manager_works == ManagerWorks::Yes
            || need.ranks == scene.place.ranks
            || need.first == Some(manager);
        let ready_in = |pool: usize| {
            let itself = (pool == 0 && joins && can_run).then_some(manager);
            self.ready.get(&pool).into_iter().flatten().copied().chain(itself)
        };
        let home = need.first.map(|rank| scene.roster.pool_of[rank]);
        if need
            .first
            .zip(home)
            .is_some_and(|(first, pool)| !ready_in(pool).any(|rank| rank == first))
        {
            return None;
        }
        let enough = |ready: &mut dyn Iterator<Item = usize>| {
            let others = ready.filter(|&rank| Some(rank) != need.first);
            let mut members: Vec<usize> =
                need.first.into_iter().chain(others).take(need.ranks).collect();
            members[usize::from(need.first.is_some())..].sort_unstable();
            Some(members).filter(|members| members.len() == need.ranks)
        };
        let can_hold = |&pool: &usize| {
            home.is_none_or(|home| home == pool)
                && scene.roster.members[pool].len() - usize::from(pool == 0 && !joins) >= need.ranks
        };
        let mut holders = (0..scene.place.pools).filter(can_hold).peekable();
        match holders.peek() {
            Some(_) => holders.find_map(|pool| enough(&mut ready_in(pool))),
            None => enough(&mut (0..scene.place.pools).flat_map(ready_in)),
        }
    }

    pub fn launch<L: Link>(&mut self, scene: &Scene<L>, batch: Batch, members: Vec<usize>) {
        let go = ToWorker::Go(
            batch.header,
            Group { kept_as: self.keep(&members), members: members.clone() },
        );
        self.includes_manager |= members.contains(&scene.place.manager);
        for &rank in &members {
            scene.tell(rank, &go, &batch.parts);
            if self
                .ready
                .get_mut(&scene.roster.pool_of[rank])
                .is_some_and(|ready| ready.remove(&rank))
            {
                self.call(scene, rank);
            }
        }
        self.launched.insert(
            batch.header.first,
            Launched { batch, unreported: members.len(), members, report: None },
        );
    }

    fn keep(&mut self, members: &[usize]) -> Option<u32> {
        let has_room = |rank| self.kept_by_rank.get(rank).is_none_or(|&kept| kept < MOST_KEPT);
        if !self.kept.contains_key(members) && members.iter().all(has_room) {
            members.iter().for_each(|&rank| *self.kept_by_rank.entry(rank).or_default() += 1);
            self.kept.insert(members.to_vec(), self.ever_kept);
            self.ever_kept += 1;
        }
        self.kept.get(members).copied()
    }

    pub fn is_launched(&self, ticket: u64) -> bool {
        self.launched.contains_key(&ticket)
    }

    /// Takes one member's report. A failure outweighs a cancellation, and that a value.
    pub fn reported(&mut self, ticket: u64, rank: usize, report: Report, retries: u32) -> GroupEnd {
        let launched = self.launched.get_mut(&ticket).expect("only members report");
        let weight = match report {
            Report::Ended(Outcome::Failed(_)) => 3,
            Report::Ended(Outcome::Cancelled) => 2,
            _ => u8::from(rank == launched.members[0]),
        };
        if launched
            .report
            .as_ref()
            .is_none_or(|&(best, by, _)| weight > best || (weight == best && rank < by))
        {
            launched.report = Some((weight, rank, report));
        }
        launched.unreported -= 1;
        if launched.unreported > 0 {
            return GroupEnd::NotYet;
        }
        let Launched { batch, members, report, .. } =
            self.launched.remove(&ticket).expect("just seen");
        let (weight, rank, report) = report.expect("just stored");
        if weight >= 2 {
            // A callback that gave up may have left messages on the communicator.
            self.kept.remove(&members);
        }
        match self.needs.get_mut(&ticket) {
            Some((_, tried)) if weight == 3 && *tried < retries => {
                *tried += 1;
                GroupEnd::Retry(batch)
            }
            _ => GroupEnd::Ended(rank, report),
        }
    }
}
