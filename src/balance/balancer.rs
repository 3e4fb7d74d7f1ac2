//! One rank's side of the one protocol by which work moves. No call waits.

use std::collections::VecDeque;

use super::batch::Batch;
use super::courier::{Courier, LastTry, Purpose, Tidings, Wish};
use super::giver::{Giver, Means};
use super::hunger::Hunger;
use super::policy::{Giving, Policy};
use super::queue::Queue;
use super::retries::{Prospects, Retries};
use super::shelf::{self, Shelf};
use super::stock::{Recipient, Stock, Supply};
use super::values::Values;
use super::{Sizes, Work};
use crate::host::{End, Header, Seats};
use crate::team::{Team, tree};
use crate::transport::{LINE, Place, Region};

pub struct Balancer {
    work: Work,
    queue: Queue,
    seats: Seats,
    shelf: Shelf,
    courier: Courier,
    giver: Giver,
    hunger: Hunger,
    is_resting: bool,
    /// Whether it asks other hosts on its mates' behalf.
    is_asker: bool,
    retries: Retries,
    pinned: VecDeque<Batch>,
}

impl Balancer {
    pub(super) fn room(sizes: &Sizes, seats: usize) -> usize {
        Queue::room(sizes, seats) + Seats::room(seats).next_multiple_of(LINE)
    }

    pub fn new(region: &mut Region, sizes: Sizes, place: &Place) -> Balancer {
        Balancer {
            work: sizes.work,
            queue: Queue::new(region.carve(Queue::room(&sizes, place.seats)), sizes, place),
            seats: Seats::new(region.carve(Seats::room(place.seats))),
            shelf: Shelf::new(sizes.work),
            courier: Courier::new(sizes.work),
            giver: Giver::new(sizes),
            hunger: Hunger::default(),
            is_resting: false,
            is_asker: false,
            retries: Retries::default(),
            pinned: VecDeque::new(),
        }
    }

    #[inline]
    pub fn queue(&mut self) -> &mut Queue {
        &mut self.queue
    }

    #[inline]
    pub fn seats(&self) -> &Seats {
        &self.seats
    }

    #[inline]
    pub fn values(&mut self) -> &mut Values {
        self.courier.values()
    }

    #[inline]
    pub fn may_take_work(&self) -> bool {
        self.retries.may_take_work()
    }

    /// For a rank that runs nothing now, so that its failures cannot strand its work for ever.
    pub fn note_idle(&mut self, now: u64, supply: &dyn Supply) {
        let (queue, shelf) = (&mut self.queue, &self.shelf);
        self.retries
            .note_idle(now, || queue.peek().is_some() || supply.count() > 0 || shelf.is_stocked());
    }

    /// Whether this rank's failures succeed elsewhere.
    pub fn is_broken(&self) -> bool {
        self.retries.is_broken()
    }

    #[inline]
    pub fn note_success(&mut self) {
        self.retries.note_success();
    }

    /// The work that must run on this rank.
    pub fn pinned(&mut self) -> &mut VecDeque<Batch> {
        &mut self.pinned
    }

    /// Wishes of earlier epochs lapse.
    #[inline]
    pub fn set_epoch(&mut self, epoch: u64) {
        if self.courier.set_epoch(epoch) {
            self.giver.lapse();
            self.hunger.forget_giver();
            self.retries.reset();
        }
    }

    /// Tells this rank's mates that it takes work, and has published what it starts with.
    pub fn arrive(&mut self, place: &Place, is_idle: bool) {
        if is_idle {
            self.rest(place);
        }
        self.seats.set_epoch(place.seat, self.courier.epoch());
    }

    /// This rank takes no more work.
    pub fn leave(&mut self, team: &Team) {
        self.stop_seeking(team);
        self.seats.set_epoch(team.place().seat, 0);
    }

    fn has_arrived(&self, seat: usize) -> bool {
        self.seats.epoch(seat) >= self.courier.epoch()
    }

    pub fn mates_present(&self, place: &Place) -> usize {
        (0..place.seats).filter(|&seat| seat != place.seat && self.has_arrived(seat)).count()
    }

    /// Whether the hosts just below this one have all asked for work.
    pub fn children_have_come(&self, team: &Team) -> bool {
        let has_come = |child| self.giver.askers().iter().any(|&(host, _)| host == child);
        tree::children(team.roster(), team.place().host).all(has_come)
    }

    #[inline]
    pub fn some_are_idle(&self) -> bool {
        self.giver.has_wishes() || self.seats.idle() > 0
    }

    /// Whether any rank has wanted work of this host in this epoch.
    #[inline]
    pub fn has_demand(&self) -> bool {
        self.seats.has_demand(self.courier.epoch())
    }

    /// Takes in the letters that have been fetched, and says whether there were any.
    #[inline]
    pub fn read_mail(&mut self, team: &Team) -> bool {
        let mut any = false;
        while let Some((from, tidings)) = self.courier.next(team) {
            any = true;
            match tidings {
                Tidings::Wish { wish, is_crossed } => {
                    self.giver.note_asker(team, from, Some(wish).filter(|_| !is_crossed));
                    self.seats.note_demand(self.courier.epoch());
                }
                Tidings::Sated => self.giver.note_asker(team, from, None),
                Tidings::Work(purpose, batches) => self.accept(team, from, purpose, batches),
                Tidings::Verdict(attempt, succeeded) => {
                    self.retries.note_verdict(attempt, succeeded)
                }
                Tidings::Nothing => {}
            }
        }
        any
    }

    fn accept(&mut self, team: &Team, from: usize, purpose: Purpose, batches: Vec<Batch>) {
        match purpose {
            Purpose::Pinned => self.pinned.extend(batches),
            Purpose::LastTry(attempt) => {
                batches.into_iter().for_each(|batch| self.retries.hold(attempt, batch, team.now()))
            }
            // It stays the asker until it has published the gift, or a mate would ask for more.
            Purpose::Gift { for_subtree, push } => {
                if push.is_none_or(|number| self.seats.take_push(number)) {
                    batches.into_iter().for_each(|batch| self.queue.push(batch));
                    self.giver.set_subtrees_gift(for_subtree);
                    self.seats.set_fresh_gift(self.courier.epoch());
                }
                self.hunger.note_giver(from);
                self.hunger.strike(from);
                self.stop_resting(team);
            }
        }
    }

    /// For an owner: frees the large values that no job needs, on every rank.
    #[inline]
    pub fn free_values(&mut self, team: &Team) {
        self.courier.free_values(team);
    }

    pub fn pin(&mut self, team: &Team, rank: usize, batch: Batch) {
        match rank == team.place().rank {
            true => self.pinned.push_back(batch),
            false => self.courier.send_work(team, rank, Purpose::Pinned, vec![batch], &[]),
        }
    }

    pub fn give(&mut self, team: &Team, rank: usize, batches: Vec<Batch>) {
        self.courier.send_work(team, rank, Purpose::GIFT, batches, &[]);
    }

    /// Before a callback of unknown length: gives other owners back what did not fit in the ring,
    /// since this rank's mates could not reach it.
    pub fn return_overflow(&mut self, team: &Team) {
        let place = team.place();
        for batch in
            self.queue.take_where(|header| place.seats > 1 && header.owner as usize != place.rank)
        {
            self.give(team, batch.header.owner as usize, vec![batch]);
        }
    }

    fn giver<'a>(
        &'a mut self,
        team: &'a Team,
        policy: &'a Policy,
        supply: &'a mut dyn Supply,
    ) -> (&'a mut Giver, Means<'a>) {
        let Balancer { giver, queue, seats, courier, .. } = self;
        (giver, Means { team, policy, queue, supply, seats, courier })
    }

    /// Gives to the hosts that have asked, and to idle mates what is too large for the ring.
    #[inline]
    pub fn serve(&mut self, team: &Team, policy: &Policy, supply: &mut dyn Supply) -> bool {
        let fed_mates = self.seats.idle() > 0
            && self.queue.is_blocked()
            && policy.is_worth_moving()
            && Giver::feed_mates(self.giver(team, policy, supply).1);
        if !self.giver.has_wishes() {
            return fed_mates;
        }
        if self.queue.private() + supply.count() <= 1 {
            self.unshelve(team);
        }
        let (giver, means) = self.giver(team, policy, supply);
        giver.grant_wishes(means) | fed_mates
    }

    /// See [`Giver::push`].
    pub fn push(
        &mut self,
        team: &Team,
        policy: &Policy,
        keep: u64,
        supply: &mut dyn Supply,
    ) -> bool {
        let (giver, means) = self.giver(team, policy, supply);
        giver.push(means, keep)
    }

    /// On the RMA link, for a rank that has no mate to answer for it and is about to be away.
    pub fn shelve(&mut self, team: &Team, policy: &Policy, supply: &mut dyn Supply) {
        let place = team.place();
        let Some(window) = team.link().window().filter(|_| place.seats == 1) else { return };
        if self.queue.private() + supply.count() == 0 || !self.shelf.is_empty(window, place.rank) {
            return;
        }
        let parcel = || Recipient {
            ranks: 1,
            idle: 1,
            jobs: 1,
            parts: 0,
            bytes: shelf::PARCEL_BYTES as u64,
        };
        let most = if policy.giving == Giving::Evenly { 3 } else { shelf::SLOTS };
        let recipients =
            Vec::from_iter(std::iter::repeat_with(parcel).take(most.min(place.hosts - 1)));
        let Some(stock) = Stock::survey(&mut self.queue, supply, false).filter(Stock::is_light)
        else {
            return;
        };
        let shares = stock.shares(policy, 1, place.ranks as u64, &recipients);
        for hand in
            stock.cut(policy, 1, &recipients, &shares).into_iter().filter(|hand| !hand.is_empty())
        {
            self.queue.put_back(self.shelf.publish(window, place.rank, hand).unwrap_or_default());
        }
    }

    /// Takes back one parcel from the shelf, and says whether there was one.
    pub fn unshelve(&mut self, team: &Team) -> bool {
        let window = team.link().window().filter(|_| self.shelf.is_stocked());
        let parcel = window.and_then(|window| self.shelf.take_back(window, team.place().rank));
        parcel.map(|batches| self.queue.put_back(batches)).is_some()
    }

    /// Takes all of this rank's unstarted work but what is pinned to it.
    pub fn take_all(&mut self, team: &Team) -> Vec<Batch> {
        while self.unshelve(team) {}
        let mut all = self.queue.take_all();
        all.extend(self.retries.take_waiting().into_iter().map(|(_, batch, _)| batch));
        all
    }

    /// For a rank with an empty queue: takes from a mate, as much as `wanted` says, or else asks
    /// other hosts, a `source` first. Says whether the queue has something now.
    pub fn seek(
        &mut self,
        team: &Team,
        policy: &Policy,
        source: Option<usize>,
        wanted: impl Fn(&Header) -> (End, u64),
    ) -> bool {
        let place = team.place();
        let mut found = self.unshelve(team) || self.queue.steal(&wanted);
        // A mate that has woken this rank has sent it work.
        let may_ask = || place.hosts > 1 && (!self.is_resting || self.seats.is_idle(place.seat));
        if !found && !self.is_asker && may_ask() && self.seats.become_asker(place.seat) {
            // The last asker may have published its gift since that look.
            (self.is_asker, found) = (true, self.queue.steal(&wanted));
        }
        if found {
            // A manager counts the tasks of its host by its mates that are not idle.
            self.stop_resting(team);
            return true;
        }
        self.rest(place);
        self.is_asker && self.ask(team, policy, source)
    }

    /// Asks the ranks whose turn has come, and says whether one had a parcel on its shelf.
    fn ask(&mut self, team: &Team, policy: &Policy, source: Option<usize>) -> bool {
        let (place, now) = (team.place(), team.now());
        if self.hunger.is_over() {
            self.hunger.begin(team, source, policy.giving == Giving::Singly);
        }
        while let Some(rank) = self.hunger.next(now) {
            if self.claim_from_shelf(team, rank) {
                return true;
            }
            // A mate that has yet to come will be idle too.
            let absent = place.seats - 1 - self.mates_present(place);
            let idle = (self.seats.idle() + absent as u64).max(1);
            let wish = Wish {
                spell: self.hunger.spell(),
                idle,
                appetite: (idle * policy.appetite()).max(place.seats as u64),
                values: self.values().names(),
            };
            self.courier.send_wish(team, rank, wish);
            self.hunger.note_asked(now);
        }
        self.hunger.again(now).to_vec().into_iter().any(|rank| self.claim_from_shelf(team, rank))
    }

    fn claim_from_shelf(&mut self, team: &Team, rank: usize) -> bool {
        let has_shelf = team.roster().seats(team.roster().host_of(rank)) == 1;
        let window = team.link().window().filter(|_| has_shelf);
        let Some(parcel) = window.and_then(|window| self.shelf.claim(window, rank)) else {
            return false;
        };
        self.queue.put_back(parcel);
        // A manager must learn that this host has come.
        if self.hunger.note_giver(rank).is_none() {
            self.courier.withdraw_wish(team, rank);
        }
        true
    }

    fn rest(&mut self, place: &Place) {
        if !std::mem::replace(&mut self.is_resting, true) {
            self.seats.note_demand(self.courier.epoch());
            self.seats.rest(place.seat);
        }
    }

    #[inline]
    fn stop_resting(&mut self, team: &Team) {
        if std::mem::take(&mut self.is_resting) {
            self.seats.wake(team.place().seat);
            self.hunger.end().for_each(|rank| self.courier.withdraw_wish(team, rank));
        }
    }

    /// This rank has work, or wants none.
    #[inline]
    pub fn stop_seeking(&mut self, team: &Team) {
        self.stop_resting(team);
        if std::mem::take(&mut self.is_asker) {
            self.seats.stop_asking();
        }
    }

    #[inline]
    pub fn callback_ended(&mut self) {
        self.giver.set_subtrees_gift(false);
        self.seats.set_fresh_gift(0);
    }

    /// Has the last attempt at an item made elsewhere.
    pub fn retry_elsewhere(&mut self, team: &Team, batch: Batch) {
        let attempt = self.retries.note_failure(team.place().rank);
        self.retries.hold(attempt, batch, team.now());
    }

    pub fn send_verdict(&mut self, team: &Team, attempt: LastTry, succeeded: bool) {
        match attempt.failed_on == team.place().rank {
            true => self.retries.note_verdict(attempt, false),
            false => self.courier.send_verdict(team, attempt, succeeded),
        }
    }

    /// Passes last attempts on, and returns one that should run here. If `all_come`, every rank is
    /// sure to read its mail; otherwise only those that have been heard from, and the item's owner.
    #[inline]
    pub fn next_last_try(
        &mut self,
        team: &Team,
        works: bool,
        all_come: bool,
    ) -> Option<(LastTry, Batch)> {
        if self.retries.is_empty() {
            return None;
        }
        let (place, mut found) = (team.place(), None);
        for (attempt, batch, since) in self.retries.take_waiting() {
            let owner = batch.header.owner as usize;
            let all_come = all_come && (self.work == Work::Loops || owner == place.rank);
            let mates = (0..place.seats).filter(|&seat| all_come || self.has_arrived(seat));
            let mut present =
                Vec::from_iter(mates.map(|seat| team.roster().rank_at(place.host, seat)));
            present.extend(self.giver.askers().iter().map(|&(_, rank)| rank));
            let prospects = Prospects { works, all_come, owner, present };
            match self.retries.route(team, &attempt, since, prospects) {
                Some(rank) if rank != place.rank => {
                    let purpose = Purpose::LastTry(LastTry {
                        hops: attempt.hops.saturating_add(1),
                        ..attempt
                    });
                    self.courier.send_work(team, rank, purpose, vec![batch], &[]);
                }
                Some(_) if found.is_none() => found = Some((attempt, batch)),
                _ => self.retries.hold(attempt, batch, since),
            }
        }
        found
    }
}
