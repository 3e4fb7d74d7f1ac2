//! A non-blocking all-reduce of one small vote: in shared memory within a host, and by letters up
//! and down the tree between hosts. Every rank casts the same sequence of rounds.

use std::cell::Cell;

use super::mail::{Mail, Topic};
use super::tree;
use crate::host::{Ballot, Vote};
use crate::transport::{Place, Roster};

pub struct Votes {
    ballot: Ballot,
    round: Cell<u64>,
    count: Cell<Count>,
}

#[derive(Clone, Copy, Default)]
struct Count {
    total: Option<Vote>,
    seats: usize,
    children: usize,
    sent_up: bool,
    tally: Option<Vote>,
}

impl Count {
    fn add(&mut self, vote: Vote) {
        self.total = Some(self.total.map_or(vote, |total| total.merge(vote)));
    }
}

impl Votes {
    pub fn new(ballot: Ballot) -> Votes {
        let count = Count { tally: Some(Vote::default()), ..Count::default() };
        Votes { ballot, round: Cell::new(0), count: Cell::new(count) }
    }

    /// The first round whose tally this rank has not seen.
    #[inline]
    pub fn open_round(&self) -> u64 {
        self.round.get() + u64::from(self.count.get().tally.is_some())
    }

    pub fn cast(&self, place: &Place, vote: Vote) {
        self.round.set(self.round.get() + 1);
        self.count.take();
        self.ballot.cast(place.seat, self.round.get(), vote);
    }

    /// `fetch` brings in the mail.
    pub fn tally(
        &self,
        place: &Place,
        roster: &Roster,
        mail: &Mail,
        fetch: impl Fn(),
    ) -> Option<Vote> {
        let mut count = self.count.get();
        if count.tally.is_none() {
            count.tally = self.go_on(&mut count, place, roster, mail, fetch);
            self.count.set(count);
        }
        count.tally
    }

    fn go_on(
        &self,
        count: &mut Count,
        place: &Place,
        roster: &Roster,
        mail: &Mail,
        fetch: impl Fn(),
    ) -> Option<Vote> {
        let round = self.round.get();
        if place.hosts > 1 && !place.is_leader() {
            return self.ballot.tally(round);
        }
        while count.seats < place.seats {
            count.add(self.ballot.vote_of(count.seats, round)?);
            count.seats += 1;
        }
        if place.hosts == 1 {
            return count.total;
        }
        let next = || mail.next::<Vote>(Topic::Vote).map(|letter| letter.message);
        let receive = || {
            next().or_else(|| {
                fetch();
                next()
            })
        };
        let children = tree::children(roster, place.host);
        while count.children < children.len() {
            count.add(receive()?);
            count.children += 1;
        }
        let mut tally = count.total?;
        if let Some(parent) = tree::parent(place.host) {
            if !std::mem::replace(&mut count.sent_up, true) {
                mail.send(roster.leader(parent), Topic::Vote, &tally, &[]);
            }
            tally = receive()?;
        }
        children.for_each(|child| mail.send(roster.leader(child), Topic::Vote, &tally, &[]));
        self.ballot.announce(round, tally);
        Some(tally)
    }
}
