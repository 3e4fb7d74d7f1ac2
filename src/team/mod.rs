//! The ranks of one distributor acting together: votes, news and gathers, all over one tree, on
//! any link.

mod exchange;
mod mail;
mod news;
pub mod tree;
mod votes;

use std::cell::{Cell, OnceCell};
use std::rc::Rc;

use bytes::Bytes;

pub use self::exchange::{broadcast, drain, gather, greet};
pub use self::mail::{Mail, Topic};
pub use self::news::Recall;
use self::news::{News, Route};
use self::votes::Votes;
use crate::error::{Error, Result, Status};
use crate::host::{Ballot, Bulletin};
pub use crate::host::{Notice, Vote};
use crate::time::{MICROSECOND, MILLISECOND};
use crate::transport::{Connection, Link, Patience, Place, Region, Roster, Tag};

/// Waits shorter than this are over before a call into MPI would be.
const BRIEF: u64 = 5 * MICROSECOND;
/// An idle receiver wakes within this time, and any network moves a byte in the next.
const WAKING: u64 = 2 * MILLISECOND;
const SLOWEST_BYTE: u64 = 10;
/// These keep the clock, and the mail, to about a hundredth of a search's time.
const CALLS_PER_CLOCK: u64 = 16;
const NEWS_INTERVAL: u64 = 100 * MICROSECOND;

pub struct Team {
    place: Place,
    roster: Rc<Roster>,
    /// The link between hosts, and why it was chosen.
    description: String,
    mail: Mail,
    votes: Votes,
    news: News,
    /// Why this rank can no longer take part, if not because of the link.
    broken: OnceCell<Error>,
    /// Whether some rank has tried to leave in the last round, and may not be back.
    may_be_short: Cell<bool>,
    idle: Cell<u64>,
    /// The tick in which a busy rank last fetched its mail.
    fetched_in: Cell<u64>,
    /// The calls for the best value so far, and when one should next fetch the mail.
    news_due: Cell<(u64, u64)>,
    agreed_best: Cell<Option<u64>>,
}

impl Team {
    /// The shared memory that a host of so many ranks needs.
    pub fn room(seats: usize) -> usize {
        Ballot::room(seats) + Bulletin::ROOM
    }

    /// Also gives the rest of the host's memory.
    pub fn new(connection: Connection) -> (Team, Region) {
        let Connection { link, description, rank, roster, mut region } = connection;
        let place = roster.place(rank);
        let team = Team {
            votes: Votes::new(Ballot::new(region.carve(Ballot::room(place.seats)))),
            news: News::new(Bulletin::new(region.carve(Bulletin::ROOM))),
            mail: Mail::new(link),
            place,
            roster,
            description,
            broken: OnceCell::new(),
            may_be_short: Cell::new(false),
            idle: Cell::new(0),
            fetched_in: Cell::new(0),
            news_due: Cell::default(),
            agreed_best: Cell::new(None),
        };
        (team, region)
    }

    /// Collective, once no letter is under way.
    pub fn free(self) -> Result<()> {
        self.mail.into_link().free()
    }

    #[inline]
    pub fn place(&self) -> &Place {
        &self.place
    }

    #[inline]
    pub fn roster(&self) -> &Roster {
        &self.roster
    }

    #[inline]
    pub fn mail(&self) -> &Mail {
        &self.mail
    }

    #[inline]
    pub fn link(&self) -> &dyn Link {
        self.mail.link()
    }

    pub fn description(&self) -> &str {
        &self.description
    }

    /// Nanoseconds since the team was made.
    #[inline]
    pub fn now(&self) -> u64 {
        self.link().now()
    }

    fn route(&self) -> Route<'_> {
        Route { place: &self.place, roster: &self.roster, mail: &self.mail }
    }

    /// Brings in the mail, and passes news on.
    pub fn fetch(&self) {
        self.mail.fetch();
        self.news.read(self.route());
    }

    /// The same, at most once in a few milliseconds, and nearly free otherwise.
    #[inline]
    pub fn fetch_now_and_then(&self) {
        let tick = self.link().tick();
        if self.fetched_in.replace(tick) != tick {
            self.fetch();
        }
    }

    /// Starts a round. The last one must have been tallied.
    pub fn cast(&self, vote: Vote) {
        self.votes.cast(&self.place, vote);
        self.resume_hearing();
        // A rank that never has to wait must still empty its box now and then.
        if self.open_round().is_multiple_of(256) {
            self.fetch();
        }
    }

    /// The first round whose tally this rank has not seen. Letters carry it as their epoch.
    #[inline]
    pub fn open_round(&self) -> u64 {
        self.votes.open_round()
    }

    /// All ranks' votes combined, once they are in.
    pub fn tally(&self) -> Option<Vote> {
        let round = self.open_round();
        let tally = self.votes.tally(&self.place, &self.roster, &self.mail, || self.fetch());
        if self.open_round() != round && self.place.hosts > 1 && self.place.is_leader() {
            // The tally may need this rank inside MPI to reach its children, who wait for it.
            let children = tree::children(&self.roster, self.place.host);
            let is_child = |rank| children.clone().any(|child| self.roster.leader(child) == rank);
            _ = self.finish_sending(&|rank, tag| tag == Tag::Mail && is_child(rank));
        }
        tally
    }

    /// One whole round. `meanwhile` is told how long it has taken.
    pub fn agree(&self, vote: Vote, mut meanwhile: impl FnMut(u64)) -> Result<Vote> {
        self.cast(vote);
        let mut patience = Patience::default();
        loop {
            if let Some(tally) = self.tally() {
                return Ok(tally);
            }
            meanwhile(patience.waited());
            match self.pause(&mut patience) {
                Err(error) if !self.round_outlasts_departure() => return Err(error),
                _ => {}
            }
        }
    }

    /// Every wait goes through here. It keeps MPI progressing, and fails once the team is broken.
    pub fn pause(&self, patience: &mut Patience) -> Result<()> {
        self.idle.set(self.idle.get() + patience.pause(self.link()));
        if patience.waited() > BRIEF {
            self.fetch();
        }
        self.check_whole()
    }

    /// Waits until `poll` gives something.
    pub fn wait_for<T>(&self, mut poll: impl FnMut() -> Option<T>) -> Result<T> {
        let mut patience = Patience::default();
        loop {
            match poll() {
                Some(value) => return Ok(value),
                None => self.pause(&mut patience)?,
            }
        }
    }

    /// Waits for sends whose receivers are sure to read them.
    fn finish_sending(&self, matters: &dyn Fn(usize, Tag) -> bool) -> Result<()> {
        self.wait_for(|| (self.link().unsent(matters).letters == 0).then_some(()))
    }

    /// Whether a letter needs this rank in MPI, and its receiver may yet come for it. One that has
    /// not by now is busy itself, and is not waited for.
    pub fn should_stay(&self, now: u64, tags: &[Tag]) -> bool {
        let unsent = self.link().unsent(&|_, tag| tags.contains(&tag));
        let limit = WAKING + unsent.bytes as u64 * SLOWEST_BYTE;
        unsent.needy_since.is_some_and(|since| now < since + limit)
    }

    /// The time spent waiting since the last call.
    pub fn take_idle_time(&self) -> u64 {
        self.idle.take()
    }

    #[inline]
    pub fn heard(&self, notice: Notice) -> u64 {
        self.news.get(notice)
    }

    /// Tells every host, unless this one has heard as much.
    pub fn announce(&self, notice: Notice, value: u64) {
        self.news.raise(self.route(), notice, value);
    }

    /// Tells every rank, this one included.
    pub fn announce_recall(&self, recall: Recall) {
        self.news.recall(self.route(), recall);
    }

    pub fn next_recall(&self) -> Option<Recall> {
        self.news.next_recall()
    }

    /// Says that this rank waits in a round, and runs no tasks.
    pub fn announce_waiting(&self) {
        if self.waiting_elsewhere().is_none() {
            self.announce(Notice::Waiting, self.open_round() << 32 | self.place.rank as u64);
        }
    }

    /// A rank that has said so of the open round.
    pub fn waiting_elsewhere(&self) -> Option<usize> {
        let word = self.heard(Notice::Waiting);
        ((word >> 32) as u32 == self.open_round() as u32).then_some(word as u32 as usize)
    }

    /// For calls that may come at every node of a search, or once in a long while.
    #[inline]
    fn pass_news_on(&self) {
        if self.place.hosts == 1 {
            return;
        }
        let (calls, due) = self.news_due.get();
        let now = if calls % CALLS_PER_CLOCK == 0 { self.now() } else { 0 };
        self.news_due.set((calls + 1, if now >= due { now + NEWS_INTERVAL } else { due }));
        if now >= due { self.fetch() } else { self.fetch_now_and_then() }
    }

    /// The lowest value that this host has heard of.
    #[inline]
    pub fn best(&self) -> f64 {
        self.pass_news_on();
        news::value_of(self.agreed_best.take().unwrap_or(self.news.best()))
    }

    #[inline]
    pub fn offer(&self, value: f64) {
        self.pass_news_on();
        self.agreed_best.take();
        if !value.is_nan() {
            self.news.offer(self.route(), news::key_of(value));
        }
    }

    /// The best value in the form that a vote's `most` carries.
    pub fn best_for_vote(&self) -> u64 {
        self.news.best()
    }

    /// The next reading gives just this on every rank, whatever a quicker one has offered since.
    pub fn learn_best(&self, from_tally: u64) {
        self.agreed_best.set(Some(from_tally));
        if from_tally > self.news.best() {
            self.news.learn(from_tally);
        }
    }

    /// Before work begins.
    #[inline]
    pub fn resume_hearing(&self) {
        self.agreed_best.take();
    }

    /// Collective: makes `value` the best, if `agree`, which is one round, succeeds.
    pub fn reset_best(&self, value: f64, agree: impl FnOnce() -> Result<()>) -> Result<()> {
        self.news.prepare_reset();
        agree().map(|()| self.news.reset(news::key_of(value)))
    }

    pub fn may_be_short(&self) -> bool {
        self.may_be_short.get()
    }

    pub fn set_may_be_short(&self, may_be_short: bool) {
        self.may_be_short.set(may_be_short);
    }

    /// For a body that the team cannot go on without: if it was lost, the team breaks.
    pub fn insist_on(&self, body: Result<Bytes>) -> Result<Bytes> {
        body.inspect_err(|error| {
            self.broken.get_or_init(|| error.clone());
            self.announce_departure();
        })
    }

    /// Fails if a rank has left, or MPI has failed.
    #[inline]
    pub fn check_whole(&self) -> Result<()> {
        match (self.broken.get().or_else(|| self.link().fault()), self.heard(Notice::Departed)) {
            (None, 0) => Ok(()),
            (fault, departed) => Err(self.why_broken(fault, departed)),
        }
    }

    #[cold]
    fn why_broken(&self, fault: Option<&Error>, departed: u64) -> Error {
        self.announce_departure();
        fault.cloned().unwrap_or_else(|| {
            Status::State.because(format!(
                "rank {} has abandoned this distributor, after an exception or an error of its \
                 own; destroy it on the other ranks",
                !departed as u32
            ))
        })
    }

    /// Tells the others that this rank will take part no more, and which round it left open. The
    /// word is inverted, so that the earliest departure stands.
    pub fn announce_departure(&self) {
        if self.heard(Notice::Departed) == 0 {
            self.announce(Notice::Departed, !(self.open_round() << 32 | self.place.rank as u64));
        }
    }

    /// Whether a rank left only after it had played its part in the open round.
    fn round_outlasts_departure(&self) -> bool {
        let left_open = (!self.heard(Notice::Departed) >> 32) as u32;
        self.broken.get().is_none()
            && self.link().fault().is_none()
            && left_open == (self.open_round() + 1) as u32
    }
}
