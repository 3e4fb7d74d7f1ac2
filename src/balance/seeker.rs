//! The taking side of the protocol: one rank's search for work, on its host and beyond.

use super::courier::{Courier, Wish};
use super::hunger::Hunger;
use super::means::Means;
use super::policy::{Giving, Policy};
use crate::host::{End, Header, Seats};
use crate::team::Team;
use crate::transport::Place;

#[derive(Clone, Copy, Default, PartialEq)]
enum Role {
    #[default]
    None,
    /// It asks other hosts on its mates' behalf, and until a time starts nothing of theirs.
    Asker { abstains_until: u64 },
}

#[derive(Default)]
pub struct Seeker {
    hunger: Hunger,
    is_resting: bool,
    role: Role,
}

impl Seeker {
    /// A new epoch has begun.
    pub fn lapse(&mut self) {
        self.hunger.forget_giver();
    }

    /// It stays the asker until it has published the gift, or a mate would ask for more.
    pub fn note_gift(&mut self, team: &Team, seats: &Seats, courier: &Courier, from: usize) {
        self.hunger.note_giver(from);
        self.hunger.strike(from);
        if let Role::Asker { abstains_until } = &mut self.role {
            *abstains_until = 0;
        }
        self.wake(team, seats, courier);
    }

    /// For a rank with an empty queue: takes from a mate, as much as `wanted` says, or else asks
    /// other hosts, a `source` first. Says whether the queue has something now.
    pub fn seek(
        &mut self,
        mut means: Means,
        source: Option<usize>,
        wanted: impl Fn(&Header) -> (End, u64),
    ) -> bool {
        let (team, seats, place) = (means.team, means.seats, means.team.place());
        let mut found = means.queue.steal(&wanted);
        // A mate that has woken this rank has sent it work.
        let may_ask = || place.hosts > 1 && (!self.is_resting || seats.is_idle(place.seat));
        if !found && self.role == Role::None && may_ask() && seats.become_asker(place.seat) {
            // The last asker may have published its gift since that look.
            (self.role, found) = (Role::Asker { abstains_until: 0 }, means.queue.steal(&wanted));
        }
        if found {
            // A manager counts the tasks of its host by its mates that are not idle.
            self.wake(team, seats, means.courier);
            return true;
        }
        if !self.is_resting && place.seats == 1 {
            // Those that it has asked ahead must hear that it is idle now.
            self.withdraw_wishes(team, means.courier);
        }
        self.rest(place, seats, means.courier.epoch());
        self.role != Role::None && self.ask(&mut means, source)
    }

    /// Where a host that lives on gifts has too little left for all its ranks, one of them asks for
    /// more while the others still work. True while that is this one, and it should claim nothing.
    pub fn abstains(&mut self, mut means: Means, source: Option<usize>, now: u64) -> bool {
        let (seats, place) = (means.seats, means.team.place());
        if self.role == Role::None
            && seats.has_large_gift(means.courier.epoch())
            && !means.queue.host_has(place.seats as u64)
            && seats.become_asker(place.seat)
        {
            seats.set_large_gift(0);
            self.role = Role::Asker { abstains_until: now + means.policy.abstention() };
        }
        matches!(self.role, Role::Asker { abstains_until } if now < abstains_until)
            && seats.idle() == 0
            && !self.ask(&mut means, source)
    }

    /// A rank with no mates does the same by leaving a few wishes before its last callback.
    pub fn ask_ahead(&mut self, team: &Team, courier: &Courier, source: Option<usize>) {
        self.hunger.begin(team, source, false);
        let wish = Wish { spell: self.hunger.spell(), idle: 0, appetite: 0, values: Vec::new() };
        for &rank in self.hunger.ask_at_once(Policy::ASKED_AHEAD as usize) {
            courier.send_wish(team, rank, wish.clone());
        }
    }

    /// Asks the ranks whose turn has come, and says whether one had a parcel on its shelf.
    fn ask(&mut self, means: &mut Means, source: Option<usize>) -> bool {
        let (team, seats, policy) = (means.team, means.seats, means.policy);
        let (place, now) = (team.place(), team.now());
        if self.hunger.is_over() {
            self.hunger.begin(team, source, policy.giving == Giving::Singly);
        }
        while let Some(rank) = self.hunger.next(now) {
            if self.claim_from_shelf(means, rank) {
                return true;
            }
            // A mate that has yet to come will be idle too.
            let absent = place.seats - 1 - seats.mates_present(place, means.courier.epoch());
            let idle = (seats.idle() + absent as u64).max(1);
            let wish = Wish {
                spell: self.hunger.spell(),
                idle,
                appetite: (idle * policy.appetite()).max(place.seats as u64),
                values: means.courier.values().names(),
            };
            means.courier.send_wish(team, rank, wish);
            self.hunger.note_asked(now);
        }
        self.hunger.again(now).to_vec().into_iter().any(|rank| self.claim_from_shelf(means, rank))
    }

    fn claim_from_shelf(&mut self, means: &mut Means, rank: usize) -> bool {
        let team = means.team;
        let has_shelf = team.roster().seats(team.roster().host_of(rank)) == 1;
        let window = team.link().window().filter(|_| has_shelf);
        let Some(parcel) = window.and_then(|window| means.shelf.claim(window, rank)) else {
            return false;
        };
        means.queue.put_back(parcel);
        // A manager must learn that this host has come.
        if self.hunger.note_giver(rank).is_none() {
            means.courier.withdraw_wish(team, rank);
        }
        true
    }

    pub fn rest(&mut self, place: &Place, seats: &Seats, epoch: u64) {
        if !std::mem::replace(&mut self.is_resting, true) {
            seats.note_demand(epoch);
            seats.rest(place.seat);
        }
    }

    #[inline]
    fn wake(&mut self, team: &Team, seats: &Seats, courier: &Courier) {
        if std::mem::take(&mut self.is_resting) {
            seats.wake(team.place().seat);
        }
        self.withdraw_wishes(team, courier);
    }

    #[inline]
    fn withdraw_wishes(&mut self, team: &Team, courier: &Courier) {
        if !self.hunger.is_over() {
            self.hunger.end().for_each(|rank| courier.withdraw_wish(team, rank));
        }
    }

    /// This rank has work, or wants none.
    #[inline]
    pub fn stop(&mut self, team: &Team, seats: &Seats, courier: &Courier) {
        self.wake(team, seats, courier);
        if std::mem::take(&mut self.role) != Role::None {
            seats.stop_asking();
        }
    }
}
