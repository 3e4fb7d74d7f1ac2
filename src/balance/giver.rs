//! The giving side of the protocol: the wishes that stand with one rank, and how it meets them.

use super::Sizes;
use super::batch::{AT_HOME, Batch};
use super::courier::{Purpose, Wish};
use super::means::Means;
use super::policy::Giving;
use super::stock::{Recipient, Stock, Supply};
use super::values::{Name, Readership, reads_large_value};
use crate::team::{Team, tree};

/// Enough to hold all the neighbours.
const MOST_ASKERS: usize = 64;

/// The receiver is known to have some large values.
fn give(
    Means { team, queue, courier, .. }: &mut Means,
    (rank, to, known): (usize, &Recipient, &[Name]),
    hand: Vec<Batch>,
    push: Option<u64>,
    supply: &mut dyn Supply,
) {
    let seats = team.roster().seats(team.roster().host_of(rank));
    let many_wait = 2 * (queue.private() + supply.count()) >= team.place().ranks as u64;
    let looks_ahead = many_wait && seats > 1 && hand.iter().any(reads_large_value);
    if looks_ahead && queue.private() == 0 {
        queue.put_back(Vec::from_iter(supply.draw()));
    }
    let readership =
        Readership { known, seats, next: queue.next_private().filter(|_| looks_ahead) };
    let purpose = Purpose::Gift { for_subtree: to.ranks > seats as u64, push };
    courier.send_work(team, rank, purpose, hand, readership);
}

pub struct Giver {
    sizes: Sizes,
    /// With the rank that asked, oldest first.
    standing: Vec<(usize, Wish)>,
    /// For each host that has asked in this epoch, the rank that did so last.
    askers: Vec<(usize, usize)>,
    /// Those that have not asked since they were pushed to. They may be in a long callback.
    pushed_to: Vec<usize>,
    /// Set from a gift for this rank's whole subtree until its next callback ends.
    has_subtrees_gift: bool,
    /// Spreads the remainders of pushes.
    turn: usize,
    pushes: u64,
}

impl Giver {
    pub fn new(sizes: Sizes) -> Giver {
        Giver {
            sizes,
            standing: Vec::new(),
            askers: Vec::new(),
            pushed_to: Vec::new(),
            has_subtrees_gift: false,
            turn: 0,
            pushes: 0,
        }
    }

    /// A new epoch has begun.
    pub fn lapse(&mut self) {
        self.standing.clear();
        self.askers.clear();
        self.pushed_to.clear();
        self.has_subtrees_gift = false;
    }

    /// The `wish` is none if it has been served already.
    pub fn note_asker(&mut self, team: &Team, rank: usize, wish: Option<Wish>) {
        let host = team.roster().host_of(rank);
        self.withdraw(rank);
        self.askers.retain(|&(other, _)| other != host);
        if wish.as_ref().is_some_and(|wish| wish.idle > 0) {
            self.pushed_to.retain(|&other| other != host);
        }
        if tree::parent(host) == Some(team.place().host) || self.askers.len() < MOST_ASKERS {
            self.askers.push((host, rank));
        }
        self.standing.extend(wish.map(|wish| (rank, wish)));
    }

    fn withdraw(&mut self, rank: usize) -> Option<Wish> {
        let at = self.standing.iter().position(|(other, _)| *other == rank)?;
        Some(self.standing.remove(at).1)
    }

    #[inline]
    pub fn has_wishes(&self) -> bool {
        !self.standing.is_empty()
    }

    /// Whether some wish is that of an idle rank, and not one that asks ahead.
    #[inline]
    pub fn some_are_idle(&self) -> bool {
        self.standing.iter().any(|(_, wish)| wish.idle > 0)
    }

    /// Hosts and ranks that are known to be there.
    pub fn askers(&self) -> &[(usize, usize)] {
        &self.askers
    }

    #[inline]
    pub fn set_subtrees_gift(&mut self, has_one: bool) {
        self.has_subtrees_gift = has_one;
    }

    /// A host alone, or with all below it, and with no limit on jobs.
    fn recipient(&self, team: &Team, host: usize, for_subtree: bool) -> Recipient {
        let (roster, seats) = (team.roster(), team.roster().seats(host));
        let is_child = tree::parent(host) == Some(team.place().host);
        let (hosts, ranks) =
            if for_subtree && is_child { tree::subtree(roster, host) } else { (1, seats) };
        Recipient {
            ranks: ranks as u64,
            idle: 0,
            jobs: u64::MAX,
            parts: seats as u64 / 2,
            bytes: (hosts * self.sizes.gift(seats)) as u64,
        }
    }

    /// Sends idle mates an item each, for when items are too large for the ring.
    pub fn feed_mates(
        Means { team, policy, queue, seats, courier, .. }: Means,
        supply: &mut dyn Supply,
    ) -> bool {
        let (place, mut any) = (team.place(), false);
        for seat in (0..place.seats).filter(|&seat| seat != place.seat) {
            if queue.private() + supply.count() <= u64::from(policy.works) {
                break;
            }
            if queue.private() == 0 {
                queue.put_back(Vec::from_iter(supply.draw()));
            }
            if queue.private() > 0 && seats.wake(seat) {
                let (mut hand, mate) =
                    (queue.take_front(1), team.roster().rank_at(place.host, seat));
                hand.iter_mut()
                    .filter(|item| item.header.has(AT_HOME))
                    .for_each(|item| supply.load(item));
                courier.send_work(team, mate, Purpose::GIFT, hand, Readership::default());
                any = true;
            }
        }
        any
    }

    /// Divides the host's stock among the hosts that have asked, and says whether any got some.
    pub fn grant_wishes(&mut self, mut means: Means, supply: &mut dyn Supply) -> bool {
        let (team, policy, seats) = (means.team, means.policy, means.seats);
        let (place, roster) = (team.place(), team.roster());
        let for_subtree = policy.giving == Giving::AsSource || self.has_subtrees_gift;
        let (mut ranks, mut recipients) = (Vec::new(), Vec::new());
        for (rank, wish) in &self.standing {
            let host = roster.host_of(*rank);
            let passes_down = for_subtree && tree::parent(host) == Some(place.host);
            // The giver of a fresh gift has probably served the same wishes that stand here.
            if !seats.has_fresh_gift(means.courier.epoch()) || !policy.works || passes_down {
                let recipient = self.recipient(team, host, for_subtree);
                recipients.push(Recipient { idle: wish.idle, jobs: wish.appetite, ..recipient });
                ranks.push(*rank);
            }
        }
        let stock = (!ranks.is_empty()).then(|| Stock::survey(means.queue, supply, true));
        let Some(stock) = stock.flatten() else { return false };
        let own = match self.has_subtrees_gift {
            // It keeps the shares of the hosts below that have yet to ask.
            true => (tree::subtree(roster, place.host).1 as u64)
                .saturating_sub(recipients.iter().map(|to| to.ranks).sum()),
            false => (place.seats - usize::from(!policy.works)) as u64,
        };
        let mut shares = stock.shares(policy, own, place.ranks as u64, &recipients);
        let mut served = Vec::new();
        for (&rank, share) in ranks.iter().zip(&mut shares) {
            let is_first = |wish: &Wish| seats.begin_serving(rank, wish.spell);
            let wish = (*share > 0).then(|| self.withdraw(rank)).flatten().filter(is_first);
            *share = if wish.is_some() { *share } else { 0 };
            served.push(wish);
        }
        if served.iter().all(Option::is_none) {
            return false;
        }
        let hands = stock.cut(policy, own, &recipients, &shares);
        // A hand that mates have emptied meanwhile is sent too, so that its host asks afresh.
        for (((rank, wish), hand), to) in ranks.into_iter().zip(served).zip(hands).zip(recipients) {
            if let Some(wish) = wish {
                give(&mut means, (rank, &to, &wish.values), hand, None, supply);
            }
        }
        true
    }

    /// For a source that is about to work: gives the hosts just below all but `keep` of its items,
    /// unasked, if that is a small matter.
    pub fn push(&mut self, mut means: Means, supply: &mut dyn Supply, keep: u64) -> bool {
        let Means { team, policy, ref mut queue, .. } = means;
        let children = tree::children(team.roster(), team.place().host);
        let mut askers = self.askers.clone();
        askers.retain(|(host, _)| children.contains(host) && !self.pushed_to.contains(host));
        askers.sort_unstable();
        // If all have had their shares, the source need not wait for them to finish those.
        let Some(turn) = self.turn.checked_rem(askers.len()) else {
            return !self.pushed_to.is_empty();
        };
        askers.rotate_left(turn);
        let recipients =
            Vec::from_iter(askers.iter().map(|&(host, _)| self.recipient(team, host, true)));
        let room = recipients.iter().map(|to| to.bytes).sum::<u64>() as usize;
        let fits = |bytes| bytes <= room && bytes + queue.private_bytes() <= room;
        if !supply.bytes().is_some_and(fits) {
            return false;
        }
        queue.unpublish(|header| header.count);
        std::iter::from_fn(|| supply.draw()).for_each(|batch| queue.push(batch));
        let mut left = queue.private().saturating_sub(keep);
        let mut among = recipients.iter().map(|to| to.ranks).sum::<u64>();
        let mut shares = vec![queue.private() - left];
        self.turn += (left % askers.len() as u64) as usize;
        for to in &recipients {
            let share = (u128::from(left) * u128::from(to.ranks)).div_ceil(among.into()) as u64;
            shares.push(share);
            (left, among) = (left - share, among - to.ranks);
        }
        let mut hands = queue.deal(&shares, policy.piece());
        queue.put_back(hands.remove(0));
        self.pushes += 1;
        for (((host, _), hand), to) in askers.into_iter().zip(hands).zip(recipients) {
            if !hand.is_empty() {
                self.pushed_to.push(host);
                for rank in team.roster().listeners(host) {
                    give(&mut means, (rank, &to, &[]), hand.clone(), Some(self.pushes), supply);
                }
            }
        }
        true
    }
}
