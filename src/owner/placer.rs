//! Sends out an owner's tasks that are for certain ranks: pinned ones, and those of several.

use super::job;
use super::source::Source;
use crate::balance::Balancer;
use crate::compose::Pick;
use crate::placement::{Answer, Groups, Pinned};
use crate::team::{Team, Topic};

#[derive(Default)]
pub struct Placer {
    pinned: Pinned,
    groups: Groups,
}

impl Placer {
    #[inline]
    pub fn groups(&mut self) -> &mut Groups {
        &mut self.groups
    }

    /// Takes in the letters that have been fetched, and says whether there were any.
    pub fn read_mail(&mut self, team: &Team) -> bool {
        let mut any = false;
        while let Some(letter) = team.mail().next(Topic::Answers) {
            any = true;
            match letter.message {
                Answer::Ready(number) => self.groups.answered(team, letter.from, number),
                Answer::Excuse => self.groups.excuse(team, letter.from),
            }
        }
        any
    }

    /// Takes out a pinned task, if it has not been sent.
    pub fn remove(&mut self, ticket: u64) -> bool {
        self.pinned.remove(ticket)
    }

    #[inline]
    pub fn ended(&mut self, ticket: u64) {
        self.pinned.ended(ticket);
        self.groups.forget(ticket);
    }

    /// Says whether a group was formed. This rank takes part if it `can_run` tasks now.
    pub fn place(
        &mut self,
        team: &Team,
        balancer: &mut Balancer,
        source: &mut Source,
        epoch: u64,
        (mut can_run, is_willing): (bool, bool),
    ) -> bool {
        while let Some(job) = source.engine().next_job(Pick::Pinned) {
            let (order, heritage) = (job.order, job.heritage);
            let job = source.pack(job);
            match heritage.on_rank.filter(|_| heritage.ranks == 1) {
                Some(rank) => self.pinned.push(rank as usize, order, job),
                None => source.push(job),
            }
        }
        self.pinned.send(team, balancer, can_run);
        let mut any = false;
        while let Some((header, need)) =
            source.waiting_group().map(|job| (job.header, job::need(job)))
        {
            self.groups.call_roll(team, epoch, &header);
            let Some(members) = self.groups.choose(team, need, (can_run, is_willing)) else {
                return any;
            };
            can_run &= !members.contains(&team.place().rank);
            self.groups.launch(team, source.pop().expect("it is first"), members);
            any = true;
        }
        self.groups.dismiss(team);
        any
    }
}
