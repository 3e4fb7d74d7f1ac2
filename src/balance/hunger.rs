//! Whom a host with nothing to do asks for work, and when.
//!
//! No request is refused: it stands until it is served or withdrawn. So the asker never waits for
//! one rank. It asks more of them as time passes, and falls silent once its neighbours all know.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::policy::Policy;
use crate::team::{Team, tree};

/// Before the neighbours, so many hosts anywhere in the job. A whole family may have nothing.
const LEAST_RANDOM: usize = 3;
const MOST_RANDOM: usize = 16;
/// A host with nothing to give is silent, so the first few are asked within one round trip.
const FIRST_WAVE: u64 = Policy::TRIP / 3;
/// Two seats of each neighbour are enough for any one silent rank. Others are asked while the
/// plan is shorter than this, for the sake of work that only its holder can give.
const LEAST_SEATS: usize = 2;
const FULL_PLAN: usize = 64;
/// The first of a plan, among them the last giver and the parent.
const LIKELIEST: usize = 8;

#[derive(Default)]
pub struct Hunger {
    /// The ranks to ask in this spell, and how many have been.
    plan: Vec<usize>,
    asked: usize,
    began: u64,
    next_wave: u64,
    /// Numbers the spells.
    spell: u64,
    last_giver: Option<usize>,
}

impl Hunger {
    pub fn spell(&self) -> u64 {
        self.spell
    }

    pub fn is_over(&self) -> bool {
        self.plan.is_empty()
    }

    /// `source` is asked first, unless another rank has given work since; and alone, if it is
    /// the `only` one whose host has any.
    pub fn begin(&mut self, team: &Team, source: Option<usize>, only: bool) {
        let (place, roster) = (team.place(), team.roster());
        (self.spell, self.asked, self.next_wave) = (self.spell + 1, 0, 0);
        self.began = team.now();
        let mut rolls = (0u64..)
            .map(|n| xxh3_64_with_seed(&(self.spell << 8 | n).to_le_bytes(), place.rank as u64));
        let mut below =
            |bound: usize| (rolls.next().expect("they never end") % bound as u64) as usize;
        let parent = source.and(tree::parent(place.host)).map(|host| roster.leader(host));
        let mut plan = Vec::new();
        if only {
            plan.extend(
                source
                    .iter()
                    .flat_map(|&rank| roster.members(roster.host_of(rank)).take(LEAST_SEATS)),
            );
        } else {
            plan.extend(self.last_giver.into_iter().chain(parent));
            plan.extend((0..(place.hosts / 4).clamp(LEAST_RANDOM, MOST_RANDOM)).map(|_| {
                roster.rank_at(
                    (place.host + 1 + below(place.hosts - 1)) % place.hosts,
                    below(place.ranks),
                )
            }));
            let mut neighbours = Vec::from_iter(tree::neighbours(roster, place.host));
            let (turn, first_seat) = (below(neighbours.len()), below(place.ranks));
            neighbours.rotate_left(turn);
            for seat in 0..(FULL_PLAN / neighbours.len()).max(LEAST_SEATS) {
                let seated = neighbours.iter().filter(|&&host| seat < roster.seats(host));
                plan.extend(seated.map(|&host| roster.rank_at(host, first_seat + seat)));
                plan.extend(source.filter(|_| seat == 0));
            }
        }
        self.plan.clear();
        for rank in plan {
            if roster.host_of(rank) != place.host && !self.plan.contains(&rank) {
                self.plan.push(rank);
            }
        }
    }

    /// Cuts the plan down to its first ranks, which the caller asks now.
    pub fn ask_at_once(&mut self, count: usize) -> &[usize] {
        self.plan.truncate(count);
        self.asked = self.plan.len();
        &self.plan
    }

    /// The next rank to ask, if it is time. Each wave is twice as large, and twice as late.
    pub fn next(&self, now: u64) -> Option<usize> {
        self.plan.get(self.asked).copied().filter(|_| now >= self.next_wave)
    }

    /// Once all have been asked, and ever more seldom: those whose shelves are worth another look. A
    /// rank may have stocked its own and left before the request came.
    pub fn again(&mut self, now: u64) -> &[usize] {
        // Any sooner, and its answer may be on the way as well.
        if self.asked < self.plan.len() || now < self.next_wave.max(self.began + Policy::TURNING_UP)
        {
            return &[];
        }
        self.next_wave = now + (now - self.began);
        &self.plan[..self.plan.len().min(LIKELIEST)]
    }

    pub fn note_asked(&mut self, now: u64) {
        self.asked += 1;
        if (self.asked + 1).is_power_of_two() {
            self.next_wave = now + FIRST_WAVE * (self.asked as u64).div_ceil(2);
        }
    }

    /// Returns the one before.
    pub fn note_giver(&mut self, rank: usize) -> Option<usize> {
        self.last_giver.replace(rank)
    }

    pub fn forget_giver(&mut self) {
        self.last_giver = None;
    }

    /// A rank that has served its request needs no word that it is withdrawn.
    pub fn strike(&mut self, rank: usize) {
        if let Some(at) = self.plan[..self.asked].iter().position(|&other| other == rank) {
            self.plan.remove(at);
            self.asked -= 1;
        }
    }

    /// Ends the spell, and gives the ranks with which a request stands.
    pub fn end(&mut self) -> impl Iterator<Item = usize> {
        self.plan.truncate(std::mem::take(&mut self.asked));
        self.plan.drain(..)
    }
}
