//! Tasks of several ranks, on the rank that grants them.
//!
//! While such a task is the best one waiting, nothing else is handed out, so it cannot starve.
//! Ranks answer a roll call as they fall idle, and a group is formed only of ranks that have
//! answered, so no two groups can wait for each other.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use bytes::Bytes;

use super::member::Summons;
use crate::balance::{ALIGN, Batch, Header};
use crate::compose::{Outcome, Report};
use crate::team::{Team, Topic};
use crate::transport::Group;

/// How many communicators a rank keeps. Further groups make one for each task.
const MOST_KEPT: u32 = 64;

#[derive(Clone, Copy)]
pub struct GroupNeed {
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
    /// The retries so far of tasks that have had any.
    tried: HashMap<u64, u32>,
    launched: HashMap<u64, Launched>,
    /// The number of the roll call, the ranks that it has gone to, and by host those that are ready.
    roll_call: u64,
    round: u64,
    place: (i64, i64),
    called: BTreeSet<usize>,
    ready: BTreeMap<usize, BTreeSet<usize>>,
    kept: HashMap<Vec<usize>, u32>,
    kept_by_rank: HashMap<usize, u32>,
    ever_kept: u32,
}

impl Groups {
    #[inline]
    pub fn forget(&mut self, ticket: u64) {
        if !self.tried.is_empty() {
            self.tried.remove(&ticket);
        }
    }

    pub fn is_calling(&self) -> bool {
        !self.called.is_empty()
    }

    fn has_called(&self, rank: usize) -> bool {
        self.called.contains(&rank)
    }

    /// For ranks that work until this `round` has been tallied.
    pub fn call_roll(&mut self, team: &Team, round: u64, task: &Header) {
        self.place = (task.priority, task.order);
        if self.called.is_empty() {
            self.round = round;
            self.roll_call += 1;
            self.called
                .extend((0..team.place().ranks).filter(|&rank| rank != team.place().manager));
            self.called.iter().for_each(|&rank| self.call(team, rank));
        }
    }

    fn call(&self, team: &Team, rank: usize) {
        team.mail().send(
            rank,
            Topic::Calls,
            &Summons::Roll { number: self.roll_call, round: self.round, place: self.place },
            &[],
        );
    }

    #[inline]
    pub fn dismiss(&mut self, team: &Team) {
        if self.called.is_empty() {
            return;
        }
        self.ready.clear();
        std::mem::take(&mut self.called)
            .into_iter()
            .for_each(|rank| team.mail().send(rank, Topic::Calls, &Summons::Dismiss, &[]));
    }

    pub fn answered(&mut self, team: &Team, rank: usize, roll_call: u64) {
        if roll_call == self.roll_call && self.has_called(rank) {
            self.ready.entry(team.roster().host_of(rank)).or_default().insert(rank);
        }
    }

    /// A rank wants to go back to its program. It may, unless it has just been placed.
    pub fn excuse(&mut self, team: &Team, rank: usize) {
        if self.ready.get_mut(&team.roster().host_of(rank)).is_some_and(|ready| ready.remove(&rank))
        {
            team.mail().send(rank, Topic::Calls, &Summons::Dismiss, &[]);
            self.call(team, rank);
        }
    }

    /// Members from those that are ready, if there are enough. The manager is ready if it `can_run`,
    /// and joins if it is needed or `willing`.
    pub fn choose(
        &self,
        team: &Team,
        need: GroupNeed,
        (can_run, willing): (bool, bool),
    ) -> Option<Vec<usize>> {
        let manager = team.place().manager;
        let joins = willing || need.ranks == team.place().ranks || need.first == Some(manager);
        let ready_in = |host: usize| {
            let itself = (host == 0 && joins && can_run).then_some(manager);
            self.ready.get(&host).into_iter().flatten().copied().chain(itself)
        };
        let home = need.first.map(|rank| team.roster().host_of(rank));
        if need
            .first
            .zip(home)
            .is_some_and(|(first, host)| !ready_in(host).any(|rank| rank == first))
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
        let can_hold = |&host: &usize| {
            home.is_none_or(|home| home == host)
                && team.roster().seats(host) - usize::from(host == 0 && !joins) >= need.ranks
        };
        let mut holders = (0..team.place().hosts).filter(can_hold).peekable();
        match holders.peek() {
            Some(_) => holders.find_map(|host| enough(&mut ready_in(host))),
            None => enough(&mut (0..team.place().hosts).flat_map(ready_in)),
        }
    }

    pub fn launch(&mut self, team: &Team, batch: Batch, members: Vec<usize>) {
        let go = Summons::Go(
            batch.header,
            Group { kept_as: self.keep(&members), members: members.clone() },
        );
        let padding = |part: &Bytes| {
            Bytes::from_static(&[0; ALIGN][..part.len().next_multiple_of(ALIGN) - part.len()])
        };
        let body =
            Vec::from_iter(batch.parts.iter().flat_map(|part| [part.clone(), padding(part)]));
        for &rank in &members {
            team.mail().send(rank, Topic::Calls, &go, &body);
            if self
                .ready
                .get_mut(&team.roster().host_of(rank))
                .is_some_and(|ready| ready.remove(&rank))
            {
                self.call(team, rank);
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
        !self.launched.is_empty() && self.launched.contains_key(&ticket)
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
        if weight == 3 && self.tried.get(&ticket).copied().unwrap_or(0) < retries {
            *self.tried.entry(ticket).or_default() += 1;
            return GroupEnd::Retry(batch);
        }
        GroupEnd::Ended(rank, report)
    }
}
