//! One rank's side of the one protocol by which work moves. No call waits.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::batch::Batch;
use super::hunger::Hunger;
use super::policy::{Giving, Policy};
use super::queue::Queue;
use super::retries::{LastTry, Retries};
use super::shelf::{self, Shelf};
use super::values::{Name, Packed, Values};
use super::wishes::{Recipient, Stock, Wish, Wishes};
use super::{Sizes, Work};
use crate::host::{End, Header, Seats};
use crate::team::{Team, Topic, tree};
use crate::transport::{LINE, Letter, Place, Region};

/// The payloads of one gift to a host of one rank. Other hosts get what fits in a ring.
const GIFT_BYTES: usize = 1 << 20;

/// Work behind a rank's queue, which takes the form of batches only when it is wanted.
pub trait Supply {
    fn count(&self) -> u64 {
        0
    }

    /// Roughly the header of what [`Supply::draw`] would give.
    fn peek(&mut self) -> Option<Header> {
        None
    }

    fn draw(&mut self) -> Option<Batch> {
        None
    }

    /// The bytes of all that it has, unless some of that is not to be held ahead.
    fn bytes(&self) -> Option<usize> {
        None
    }

    /// Copies a batch's payloads from their owner's array.
    fn load(&mut self, _: &mut Batch) {}
}

impl Supply for () {}

#[derive(Serialize, Deserialize)]
enum Message {
    Wish(Wish),
    Sated,
    Work { epoch: u64, purpose: Purpose, batches: Vec<Packed> },
    Verdict { attempt: LastTry, succeeded: bool },
    Value(Name),
    Forget(Name),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Purpose {
    /// For the receiver's host, or for all hosts below it too.
    Gift {
        for_subtree: bool,
    },
    /// It must run on the receiver.
    Pinned,
    LastTry(LastTry),
}

pub struct Balancer {
    queue: Queue,
    seats: Seats,
    sizes: Sizes,
    epoch: u64,
    wishes: Wishes,
    hunger: Hunger,
    is_resting: bool,
    is_asking: bool,
    /// Set from a gift until the next callback ends, and whether it was for the subtree. The giver
    /// has probably served the same wishes that stand here.
    fresh_gift: Option<bool>,
    shelf: Shelf,
    values: Values,
    retries: Retries,
    pinned: VecDeque<Batch>,
    /// Spreads pushes and last attempts.
    turn: usize,
}

impl Balancer {
    pub(super) fn room(sizes: &Sizes, seats: usize) -> usize {
        Queue::room(sizes, seats) + Seats::room(seats).next_multiple_of(LINE)
    }

    pub fn new(region: &mut Region, sizes: Sizes, place: &Place) -> Balancer {
        Balancer {
            queue: Queue::new(region.carve(Queue::room(&sizes, place.seats)), sizes, place),
            seats: Seats::new(region.carve(Seats::room(place.seats))),
            sizes,
            epoch: 0,
            wishes: Wishes::default(),
            hunger: Hunger::default(),
            is_resting: false,
            is_asking: false,
            fresh_gift: None,
            shelf: Shelf::new(sizes.work),
            values: Values::default(),
            retries: Retries::default(),
            pinned: VecDeque::new(),
            turn: place.rank,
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
        &mut self.values
    }

    #[inline]
    pub fn may_take_work(&self) -> bool {
        self.retries.may_take_work()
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

    /// Requests of earlier epochs lapse.
    #[inline]
    pub fn set_epoch(&mut self, epoch: u64) {
        if std::mem::replace(&mut self.epoch, epoch) != epoch {
            self.wishes.lapse();
            self.hunger.forget_giver();
            self.retries.reset();
            self.fresh_gift = None;
        }
    }

    /// Tells this rank's mates that it takes work, and has published what it starts with.
    pub fn arrive(&mut self, place: &Place) {
        self.seats.set_epoch(place.seat, self.epoch);
    }

    /// This rank takes no more work.
    pub fn leave(&mut self, team: &Team) {
        self.stop_seeking(team);
        self.seats.set_epoch(team.place().seat, 0);
    }

    pub fn mates_present(&self, place: &Place) -> usize {
        (0..place.seats)
            .filter(|&seat| seat != place.seat && self.seats.epoch(seat) >= self.epoch)
            .count()
    }

    /// Whether the hosts just below this one have all asked for work.
    pub fn children_have_come(&self, team: &Team) -> bool {
        let has_come = |child| self.wishes.askers().iter().any(|&(host, _)| host == child);
        tree::children(team.roster(), team.place().host).all(has_come)
    }

    #[inline]
    pub fn some_are_idle(&self) -> bool {
        !self.wishes.standing().is_empty() || self.seats.idle() > 0
    }

    /// Whether any rank has wanted work of this host in this epoch.
    #[inline]
    pub fn has_demand(&self) -> bool {
        self.seats.has_demand(self.epoch)
    }

    fn send(&self, team: &Team, to: usize, message: &Message, body: &[bytes::Bytes]) {
        let topic = if self.sizes.work == Work::Loops { Topic::LoopWork } else { Topic::TaskWork };
        team.mail().send(to, topic, message, body);
    }

    fn send_work(
        &mut self,
        team: &Team,
        to: usize,
        purpose: Purpose,
        batches: Vec<Batch>,
        has: &[Name],
    ) {
        if let Purpose::Gift { .. } = purpose {
            self.wishes.note_sent(to);
        }
        let is_own_job = |batch: &&Batch| {
            batch.header.has(super::JOB) && batch.header.owner as usize == team.place().rank
        };
        batches.iter().filter(is_own_job).for_each(|job| self.values.lend(job));
        let (batches, body) = self.values.pack(batches, to, has);
        self.send(team, to, &Message::Work { epoch: self.epoch, purpose, batches }, &body);
    }

    /// Takes in the letters that have been fetched, and says whether there were any.
    pub fn read_mail(&mut self, team: &Team) -> bool {
        let topic = if self.sizes.work == Work::Loops { Topic::LoopWork } else { Topic::TaskWork };
        let mut any = false;
        while let Some(Letter { from, message, body }) = team.mail().next(topic) {
            any = true;
            match message {
                Message::Wish(wish) if wish.epoch == self.epoch => {
                    let host = team.roster().host_of(from);
                    self.wishes.add(
                        from,
                        host,
                        tree::parent(host) == Some(team.place().host),
                        wish,
                    );
                    self.seats.note_demand(self.epoch);
                }
                Message::Wish(_) => {}
                Message::Sated => _ = self.wishes.withdraw(from),
                Message::Work { epoch, purpose, batches } => {
                    let (batches, values) = self.values.unpack(batches, body);
                    if let Purpose::Gift { .. } = purpose {
                        self.wishes.note_had(from);
                        self.share_values(team, from, values);
                    }
                    // Only a loop that was stopped leaves work on its way.
                    if epoch == self.epoch || self.sizes.work == Work::Tasks {
                        self.accept(team, from, purpose, batches);
                    }
                }
                Message::Verdict { attempt, succeeded } => {
                    self.retries.note_verdict(attempt, succeeded)
                }
                Message::Value(name) => _ = body.map(|bytes| self.values.keep(name, bytes)),
                Message::Forget(name) => self.forget(team, name),
            }
        }
        any
    }

    fn accept(&mut self, team: &Team, from: usize, purpose: Purpose, batches: Vec<Batch>) {
        for batch in batches {
            match purpose {
                Purpose::Gift { .. } => self.queue.push(batch),
                Purpose::Pinned => self.pinned.push_back(batch),
                Purpose::LastTry(attempt) => self.retries.hold(attempt, batch, team.now()),
            }
        }
        if let Purpose::Gift { for_subtree } = purpose {
            self.fresh_gift = Some(for_subtree);
            self.hunger.note_giver(from);
            self.hunger.strike(from);
            self.stop_seeking(team);
        }
    }

    /// A value that much of this host is about to read crosses to it once, and is copied here.
    fn share_values(&mut self, team: &Team, from: usize, values: Vec<(Name, usize)>) {
        let (place, roster) = (team.place(), team.roster());
        let is_popular = |readers| {
            readers > 1 && 2 * readers >= place.seats && roster.host_of(from) != place.host
        };
        for (name, _) in values.into_iter().filter(|&(_, readers)| is_popular(readers)) {
            for mate in roster.members(place.host).filter(|&rank| rank != place.rank) {
                if let Some(bytes) = self.values.give(name, mate) {
                    self.send(team, mate, &Message::Value(name), &[bytes]);
                }
            }
        }
    }

    fn forget(&mut self, team: &Team, name: Name) {
        for rank in self.values.forget(name) {
            self.send(team, rank, &Message::Forget(name), &[]);
        }
    }

    /// For an owner: frees the large values that no job needs, on every rank.
    #[inline]
    pub fn free_values(&mut self, team: &Team) {
        while let Some(name) = self.values.next_unwanted() {
            self.forget(team, name);
        }
    }

    pub fn pin(&mut self, team: &Team, rank: usize, batch: Batch) {
        match rank == team.place().rank {
            true => self.pinned.push_back(batch),
            false => self.send_work(team, rank, Purpose::Pinned, vec![batch], &[]),
        }
    }

    pub fn give(&mut self, team: &Team, rank: usize, batches: Vec<Batch>) {
        self.send_work(team, rank, Purpose::Gift { for_subtree: false }, batches, &[]);
    }

    fn recipient(
        &self,
        team: &Team,
        host: usize,
        for_subtree: bool,
        idle: u64,
        jobs: u64,
    ) -> Recipient {
        let (roster, seats) = (team.roster(), team.roster().seats(host));
        let is_child = tree::parent(host) == Some(team.place().host);
        let (hosts, ranks) =
            if for_subtree && is_child { tree::subtree(roster, host) } else { (1, seats) };
        let bytes = if seats == 1 { GIFT_BYTES } else { self.sizes.ring(1, seats).bytes };
        Recipient { ranks: ranks as u64, idle, jobs, bytes: (hosts * bytes) as u64 }
    }

    /// Gives to the hosts that have asked, and to idle mates what is too large for the ring.
    #[inline]
    pub fn serve(&mut self, team: &Team, policy: &Policy, supply: &mut dyn Supply) -> bool {
        let fed_mates = self.seats.idle() > 0
            && self.queue.is_blocked()
            && self.feed_mates(team, policy, supply);
        fed_mates | (!self.wishes.standing().is_empty() && self.grant_wishes(team, policy, supply))
    }

    fn feed_mates(&mut self, team: &Team, policy: &Policy, supply: &mut dyn Supply) -> bool {
        let (place, mut any) = (team.place(), false);
        let kept = u64::from(policy.works);
        for seat in (0..place.seats).filter(|&seat| seat != place.seat && policy.is_worth_moving())
        {
            if self.queue.private() + supply.count() <= kept {
                break;
            }
            self.queue.put_back(Vec::from_iter(
                (self.queue.private() == 0).then(|| supply.draw()).flatten(),
            ));
            if self.queue.private() > 0 && self.seats.wake(seat) {
                let mut hand = self.queue.take_front(1);
                hand.iter_mut()
                    .filter(|batch| batch.header.has(super::AT_HOME))
                    .for_each(|batch| supply.load(batch));
                self.give(team, team.roster().rank_at(place.host, seat), hand);
                any = true;
            }
        }
        any
    }

    fn grant_wishes(&mut self, team: &Team, policy: &Policy, supply: &mut dyn Supply) -> bool {
        let (place, roster) = (team.place(), team.roster());
        if self.queue.private() + supply.count() <= 1 {
            self.unshelve(team);
        }
        let for_subtree = policy.giving == Giving::AsSource || self.fresh_gift == Some(true);
        let is_due = |host| {
            self.fresh_gift.is_none()
                || !policy.works
                || (for_subtree && tree::parent(host) == Some(place.host))
        };
        let wishes =
            self.wishes.standing().iter().filter(|(rank, _)| is_due(roster.host_of(*rank)));
        let (ranks, recipients): (Vec<usize>, Vec<Recipient>) = wishes
            .map(|(rank, wish)| {
                (
                    *rank,
                    self.recipient(
                        team,
                        roster.host_of(*rank),
                        for_subtree,
                        wish.idle,
                        wish.appetite,
                    ),
                )
            })
            .unzip();
        let Some(stock) =
            Stock::survey(&mut self.queue, supply, true).filter(|_| !ranks.is_empty())
        else {
            return false;
        };
        let own = match self.fresh_gift {
            Some(true) => {
                tree::subtree(roster, place.host).1 as u64
                    - recipients
                        .iter()
                        .map(|to| to.ranks)
                        .sum::<u64>()
                        .min(tree::subtree(roster, place.host).1 as u64)
            }
            _ => (place.seats - usize::from(!policy.works)) as u64,
        };
        let mut shares = stock.shares(policy, own, place.ranks as u64, &recipients);
        let mut served = Vec::new();
        for (&rank, share) in ranks.iter().zip(&mut shares) {
            let wish = (*share > 0).then(|| self.wishes.withdraw(rank)).flatten();
            let request = |wish: &Wish| wish.spell << 32 | rank as u64;
            let wish =
                wish.filter(|wish| self.seats.begin_serving(roster.host_of(rank), request(wish)));
            *share = if wish.is_some() { *share } else { 0 };
            served.push(wish);
        }
        if shares.iter().all(|&share| share == 0) {
            return false;
        }
        let hands = stock.cut(policy, own, &recipients, &shares);
        // A hand that mates have emptied meanwhile is sent too, so that its host asks afresh.
        for (((rank, wish), hand), to) in ranks.into_iter().zip(served).zip(hands).zip(recipients) {
            let for_subtree = to.ranks > roster.seats(roster.host_of(rank)) as u64;
            wish.into_iter().zip([hand]).for_each(|(wish, hand)| {
                self.send_work(team, rank, Purpose::Gift { for_subtree }, hand, &wish.values)
            });
        }
        true
    }

    /// For a source that is about to work: gives the hosts just below all but `keep` of its private
    /// items, unasked, if that is a small matter.
    pub fn push(
        &mut self,
        team: &Team,
        policy: &Policy,
        keep: u64,
        supply: &mut dyn Supply,
    ) -> bool {
        let children = tree::children(team.roster(), team.place().host);
        let mut to = Vec::from_iter(
            self.wishes.askers().iter().copied().filter(|(host, _)| children.contains(host)),
        );
        to.sort_unstable();
        let turn = self.turn % to.len().max(1);
        to.rotate_left(turn);
        let recipients = Vec::from_iter(
            to.iter().map(|&(host, _)| self.recipient(team, host, true, 0, u64::MAX)),
        );
        let room: u64 = recipients.iter().map(|to| to.bytes).sum();
        let fits = supply.bytes().is_some_and(|bytes| {
            bytes as u64 <= room && (bytes + self.queue.private_bytes()) as u64 <= room
        });
        if !fits || to.is_empty() || self.queue.private() + supply.count() <= keep {
            return false;
        }
        std::iter::from_fn(|| supply.draw()).for_each(|batch| self.queue.push(batch));
        let (mut left, mut among) =
            (self.queue.private() - keep, recipients.iter().map(|to| to.ranks).sum::<u64>());
        self.turn += (left % to.len() as u64) as usize;
        let mut shares = vec![keep];
        for recipient in &recipients {
            shares.push(
                (u128::from(left) * u128::from(recipient.ranks)).div_ceil(among.into()) as u64
            );
            (left, among) = (left - shares[shares.len() - 1], among - recipient.ranks);
        }
        let mut hands = self.queue.deal(&shares, policy.piece());
        self.queue.put_back(hands.remove(0));
        for (((host, rank), hand), to) in
            to.into_iter().zip(hands).zip(recipients).filter(|((_, hand), _)| !hand.is_empty())
        {
            let for_subtree = to.ranks > team.roster().seats(host) as u64;
            self.send_work(team, rank, Purpose::Gift { for_subtree }, hand, &[]);
        }
        true
    }

    /// On the RMA link, for a rank that has no mate to answer for it and is about to be away.
    pub fn shelve(&mut self, team: &Team, policy: &Policy, supply: &mut dyn Supply) {
        let place = team.place();
        let Some(window) = team.link().window().filter(|_| place.seats == 1) else { return };
        if self.queue.private() + supply.count() == 0 || !self.shelf.is_empty(window, place.rank) {
            return;
        }
        let parcel = || Recipient { ranks: 1, idle: 1, jobs: 1, bytes: shelf::PARCEL_BYTES as u64 };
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
        if self.unshelve(team) || self.queue.steal(wanted) {
            return true;
        }
        if !std::mem::replace(&mut self.is_resting, true) {
            self.seats.rest(place.seat);
            self.seats.note_demand(self.epoch);
        }
        if place.hosts > 1 && !self.is_asking && self.seats.become_asker(place.seat) {
            self.is_asking = true;
            self.hunger.begin(team, source, policy.giving == Giving::Singly);
        }
        let now = if self.is_asking { team.now() } else { return false };
        while let Some(rank) = self.hunger.next(now) {
            let window = team
                .link()
                .window()
                .filter(|_| team.roster().seats(team.roster().host_of(rank)) == 1);
            if let Some(parcel) = window.and_then(|window| self.shelf.claim(window, rank)) {
                self.queue.put_back(parcel);
                self.hunger.note_giver(rank);
                return true;
            }
            let idle = self.seats.idle().max(1);
            let wish = Wish {
                epoch: self.epoch,
                spell: self.hunger.spell(),
                idle,
                appetite: (idle * policy.appetite()).max(place.seats as u64),
                gifts_seen: self.wishes.had_from(rank),
                values: self.values.names(),
            };
            self.send(team, rank, &Message::Wish(wish), &[]);
            self.hunger.note_asked(now);
        }
        false
    }

    /// This rank has work, or wants none.
    #[inline]
    pub fn stop_seeking(&mut self, team: &Team) {
        if !self.is_resting {
            return;
        }
        if std::mem::take(&mut self.is_resting) {
            self.seats.wake(team.place().seat);
        }
        for rank in Vec::from_iter(self.hunger.end()) {
            self.send(team, rank, &Message::Sated, &[]);
        }
        if std::mem::take(&mut self.is_asking) {
            self.seats.stop_asking();
        }
    }

    #[inline]
    pub fn callback_ended(&mut self) {
        self.fresh_gift = None;
    }

    /// Has the last attempt at an item made elsewhere.
    pub fn retry_elsewhere(&mut self, team: &Team, batch: Batch) {
        let attempt = self.retries.note_failure(team.place().rank);
        self.retries.hold(attempt, batch, team.now());
    }

    pub fn send_verdict(&mut self, team: &Team, attempt: LastTry, succeeded: bool) {
        match attempt.failed_on == team.place().rank {
            true => self.retries.note_verdict(attempt, false),
            false => {
                self.send(team, attempt.failed_on, &Message::Verdict { attempt, succeeded }, &[])
            }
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
        let mut found = None;
        for (attempt, batch, since) in self.retries.take_waiting() {
            let owner = batch.header.owner as usize;
            let all_come =
                all_come && (self.sizes.work == Work::Loops || owner == team.place().rank);
            match self.route(team, &attempt, owner, (works, all_come), since) {
                Some(rank) if rank != team.place().rank => {
                    self.send_work(
                        team,
                        rank,
                        Purpose::LastTry(attempt.hopped()),
                        vec![batch],
                        &[],
                    );
                }
                Some(_) if found.is_none() => found = Some((attempt, batch)),
                _ => self.retries.hold(attempt, batch, since),
            }
        }
        found
    }

    /// The rank for a last attempt, or none if it is too soon to tell.
    fn route(
        &mut self,
        team: &Team,
        attempt: &LastTry,
        owner: usize,
        (works, all_come): (bool, bool),
        since: u64,
    ) -> Option<usize> {
        let (place, roster, failed) = (team.place(), team.roster(), attempt.failed_on);
        let merit = |rank: usize| {
            u8::from(rank != failed) + u8::from(roster.host_of(rank) != roster.host_of(failed))
        };
        let ideal = u8::from(place.ranks > 1) + u8::from(place.hosts > 1);
        let is_fit = works && !self.retries.is_suspect(attempt);
        if works && (attempt.is_weary() || (is_fit && merit(place.rank) == ideal))
            || place.ranks == 1
        {
            return Some(place.rank);
        }
        let is_here =
            |&(seat, _): &(usize, usize)| all_come || self.seats.epoch(seat) >= self.epoch;
        let mut known = Vec::from_iter(
            roster.members(place.host).enumerate().filter(is_here).map(|(_, rank)| rank),
        );
        known.extend(self.wishes.askers().iter().map(|&(_, rank)| rank).chain([failed]));
        match all_come {
            true => known.extend(
                tree::neighbours(roster, place.host).map(|host| roster.rank_at(host, self.turn)),
            ),
            false => known.push(owner),
        }
        // A manager that has passed it on does not work, and one that has not may know more ranks.
        known.retain(|&rank| {
            rank != place.rank
                && (rank == failed
                    || rank != place.manager
                    || place.rank == failed && !attempt.has_hopped())
        });
        let best = known.iter().map(|&rank| merit(rank)).max();
        let may_learn_more = !all_come && best < Some(ideal);
        if may_learn_more && owner != place.rank && !attempt.has_hopped() {
            return Some(owner);
        }
        if may_learn_more && owner == place.rank && team.now() < since + Policy::TURNING_UP {
            return None;
        }
        if best.is_none() || (works && (merit(place.rank), is_fit) > (best?, false)) {
            return Some(place.rank);
        }
        known.retain(|&rank| Some(merit(rank)) == best);
        self.turn += 1;
        Some(known[self.turn % known.len()])
    }
}
