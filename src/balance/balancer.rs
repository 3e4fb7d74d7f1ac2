//! One rank's side of the one protocol by which work moves. No call waits.

use std::collections::VecDeque;

use super::batch::Batch;
use super::courier::{Courier, LastTry, Purpose, Tidings};
use super::giver::Giver;
use super::means::Means;
use super::policy::{Giving, Policy};
use super::queue::Queue;
use super::retries::{Prospects, Retries};
use super::seeker::Seeker;
use super::shelf::{self, Shelf};
use super::stock::{Recipient, Stock, Supply};
use super::values::{Readership, Values};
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
    seeker: Seeker,
    busy_since_gift: u64,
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
            seeker: Seeker::default(),
            busy_since_gift: 0,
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
            self.seeker.lapse();
            self.retries.reset();
        }
    }

    /// Tells this rank's mates that it takes work, and has published what it starts with.
    pub fn arrive(&mut self, place: &Place, is_idle: bool) {
        if is_idle {
            self.seeker.rest(place, &self.seats, self.courier.epoch());
        }
        self.seats.set_epoch(place.seat, self.courier.epoch());
    }

    /// This rank takes no more work.
    pub fn leave(&mut self, team: &Team) {
        self.stop_seeking(team);
        self.seats.set_epoch(team.place().seat, 0);
    }

    pub fn mates_present(&self, place: &Place) -> usize {
        self.seats.mates_present(place, self.courier.epoch())
    }

    /// Whether the hosts just below this one have all asked for work.
    pub fn children_have_come(&self, team: &Team) -> bool {
        let has_come = |child| self.giver.askers().iter().any(|&(host, _)| host == child);
        tree::children(team.roster(), team.place().host).all(has_come)
    }

    #[inline]
    pub fn some_are_idle(&self) -> bool {
        self.giver.some_are_idle() || self.seats.idle() > 0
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
            Purpose::Gift { for_subtree, push } => {
                if push.is_none_or(|number| self.seats.take_push(number)) {
                    let count: u64 = batches.iter().map(|batch| batch.header.count).sum();
                    if Policy::is_large_gift(count, team.place().seats) && push.is_none() {
                        self.seats.set_large_gift(self.courier.epoch());
                    }
                    batches.into_iter().for_each(|batch| self.queue.push(batch));
                    self.giver.set_subtrees_gift(for_subtree);
                    self.seats.set_fresh_gift(self.courier.epoch());
                    self.busy_since_gift = 0;
                }
                self.seeker.note_gift(team, &self.seats, &self.courier, from);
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
            false => self.send(team, rank, Purpose::Pinned, vec![batch]),
        }
    }

    pub fn give(&mut self, team: &Team, rank: usize, batches: Vec<Batch>) {
        self.send(team, rank, Purpose::GIFT, batches);
    }

    fn send(&mut self, team: &Team, rank: usize, purpose: Purpose, batches: Vec<Batch>) {
        self.courier.send_work(team, rank, purpose, batches, Readership::default());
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

    fn sides<'a>(
        &'a mut self,
        team: &'a Team,
        policy: &'a Policy,
    ) -> (&'a mut Giver, &'a mut Seeker, Means<'a>) {
        let Balancer { giver, seeker, queue, seats, shelf, courier, .. } = self;
        (giver, seeker, Means { team, policy, queue, seats, shelf, courier })
    }

    /// Gives to the hosts that have asked, and to idle mates what is too large for the ring.
    #[inline]
    pub fn serve(&mut self, team: &Team, policy: &Policy, supply: &mut dyn Supply) -> bool {
        let fed_mates = self.seats.idle() > 0
            && self.queue.is_blocked()
            && policy.is_worth_moving()
            && Giver::feed_mates(self.sides(team, policy).2, supply);
        if !self.giver.has_wishes() {
            return fed_mates;
        }
        // The first parts of a race must not lie there while later ones, which may never end, leave.
        if self.shelf.may_hold_own_jobs() {
            self.unshelve_all(team);
        } else if self.queue.private() + supply.count() <= 1 {
            self.unshelve(team);
        }
        let (giver, _, means) = self.sides(team, policy);
        giver.grant_wishes(means, supply) | fed_mates
    }

    /// See [`Giver::push`].
    pub fn push(
        &mut self,
        team: &Team,
        policy: &Policy,
        keep: u64,
        supply: &mut dyn Supply,
    ) -> bool {
        let (giver, _, means) = self.sides(team, policy);
        giver.push(means, supply, keep)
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

    /// Takes back all its parcels, in their order.
    pub fn unshelve_all(&mut self, team: &Team) {
        if let Some(window) = team.link().window().filter(|_| self.shelf.is_stocked()) {
            let parcels = std::iter::from_fn(|| self.shelf.take_back(window, team.place().rank));
            self.queue.put_back(parcels.flatten().collect());
        }
    }

    /// Takes all of this rank's unstarted work but what is pinned to it.
    pub fn take_all(&mut self, team: &Team) -> Vec<Batch> {
        self.unshelve_all(team);
        let mut all = self.queue.take_all();
        all.extend(self.retries.take_waiting().into_iter().map(|(_, batch, _)| batch));
        all
    }

    /// See [`Seeker::seek`].
    pub fn seek(
        &mut self,
        team: &Team,
        policy: &Policy,
        source: Option<usize>,
        wanted: impl Fn(&Header) -> (End, u64),
    ) -> bool {
        self.unshelve(team) || {
            let (_, seeker, means) = self.sides(team, policy);
            seeker.seek(means, source, wanted)
        }
    }

    /// Before a claim. See [`Seeker::abstains`].
    pub fn abstains(
        &mut self,
        team: &Team,
        policy: &Policy,
        source: Option<usize>,
        now: u64,
    ) -> bool {
        let (_, seeker, means) = self.sides(team, policy);
        seeker.abstains(means, source, now)
    }

    /// After a claim. Where there are shelves or mates, a rank need not wait for a busy giver.
    pub fn ask_ahead(&mut self, team: &Team, policy: &Policy, source: Option<usize>) {
        let &Place { seats, hosts, .. } = team.place();
        let is_alone = seats == 1 && hosts > 1 && team.link().window().is_none();
        if is_alone && self.queue.private() == 0 && policy.has_run_several(self.busy_since_gift) {
            self.seeker.ask_ahead(team, &self.courier, source);
        }
    }

    /// This rank has work, or wants none.
    #[inline]
    pub fn stop_seeking(&mut self, team: &Team) {
        self.seeker.stop(team, &self.seats, &self.courier);
    }

    /// So many callbacks have ended, which `took` so long together.
    #[inline]
    pub fn note_callbacks(&mut self, count: u64, took: u64) {
        self.giver.set_subtrees_gift(false);
        self.busy_since_gift += took;
        if Policy::has_tried_gift(took / count.max(1), self.busy_since_gift) {
            self.seats.set_fresh_gift(0);
        }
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
            let mates = (0..place.seats)
                .filter(|&seat| all_come || self.seats.has_arrived(seat, self.courier.epoch()));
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
                    self.send(team, rank, purpose, vec![batch]);
                }
                Some(_) if found.is_none() => found = Some((attempt, batch)),
                _ => self.retries.hold(attempt, batch, since),
            }
        }
        found
    }
}
