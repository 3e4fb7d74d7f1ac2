//! A rank runs its guests first, and a guest may go on for ever. This keeps them from starving work
//! that goes before them, on the same rank or with a manager that does not run it itself, and from
//! starving the rank's other guests of the same insertion.

use super::front::Whence;
use crate::balance::{Balancer, FOR_GROUP, Header, OF_GUEST, Policy};
use crate::compose::Id;
use crate::owner::Source;
use crate::team::{Notice, Team};

/// The notice is a count of changes, so that it only grows, above a bar of so many bits.
const BAR_BITS: u32 = 36;
const HIGHEST_BAR: u64 = (1 << BAR_BITS) - 1;

/// The first insertion whose guests go after all that the manager holds. They have no priority.
fn bar_for(balancer: &mut Balancer, source: &mut Source) -> Option<Id> {
    let own = source.head().filter(|head| !head.has(FOR_GROUP));
    let held = balancer.queue().heads().chain(own).chain(source.head_of_guest());
    match held.min_by_key(Header::precedence)? {
        Header { priority: ..0, .. } => None,
        Header { priority: 0, order, .. } => Some(order + 1),
        Header { priority: 1.., .. } => Some(0),
    }
}

#[derive(Default)]
pub struct Overtaking {
    /// When this rank next looks for starved work, once it has run a guest in this session.
    finding_due: Option<u64>,
    heard: u64,
    /// On the manager: the bar that its work called for at the last look, and since when.
    wanted: Option<Id>,
    since: u64,
    watching_due: u64,
    announced_at: Option<u64>,
}

impl Overtaking {
    /// Now and then, for a rank that is about to run a job of a `guest`: what it should run instead.
    #[inline]
    pub fn find_starved(
        &mut self,
        (team, session): (&Team, u64),
        (balancer, source): (&mut Balancer, &mut Source),
        guest: &Header,
        now: u64,
    ) -> Option<(Header, Whence)> {
        if now < *self.finding_due.get_or_insert(now + Policy::OVERTAKEN) {
            return None;
        }
        team.announce(Notice::LongGuests, session);
        let is_earlier = |header: &Header| header.precedence() < guest.precedence();
        if let Some(own) = source.head().filter(|head| is_earlier(head) && !head.has(FOR_GROUP)) {
            return Some((own, Whence::Own));
        }
        while balancer.unshelve(team) {}
        if let Some(head) = balancer.queue().bring_forward(is_earlier) {
            return Some((head, Whence::Backlog));
        }
        // Of equal work only what has begun gets a turn, so that a search stays deep.
        self.finding_due = Some(now + Policy::OVERTAKEN);
        source.engine().favour_next_guest();
        let is_stranded = |job: &Header| {
            job.has(OF_GUEST) && job.order == guest.order && !source.has_more_of_guest(job)
        };
        balancer.queue().bring_forward(is_stranded).map(|head| (head, Whence::Backlog))
    }

    /// A bar binds only a rank that has such guests when it hears. It may be old news for later ones.
    #[inline]
    pub fn hear(&mut self, team: &Team, source: &mut Source) {
        let notice = team.heard(Notice::Overtaken);
        if std::mem::replace(&mut self.heard, notice) != notice {
            source.bar_guests((notice & HIGHEST_BAR).checked_sub(1).map(|bar| bar as Id));
        }
    }

    /// For a single manager that runs nothing. Bars the guests that go after its best work, if that
    /// has stayed for a whole interval. It says so again, ever more seldom, until the work has left.
    #[inline]
    pub fn watch(
        &mut self,
        (team, session): (&Team, u64),
        (balancer, source): (&mut Balancer, &mut Source),
        now: u64,
    ) {
        if now < self.watching_due || team.heard(Notice::LongGuests) < session {
            return;
        }
        while balancer.unshelve(team) {}
        let wanted = bar_for(balancer, source);
        if std::mem::replace(&mut self.wanted, wanted) != wanted {
            self.since = now;
            self.lift_bar(team);
        } else if wanted.is_some() && self.announced_at.is_none_or(|at| now - at >= at - self.since)
        {
            self.announced_at = Some(now);
            announce(team, wanted);
        }
        self.watching_due = now + self.announced_at.map_or(Policy::OVERTAKEN, |_| Policy::SLOW);
    }

    #[inline]
    pub fn lift_bar(&mut self, team: &Team) {
        if self.announced_at.take().is_some() {
            announce(team, None);
        }
    }

    pub fn end_session(&mut self, team: &Team) {
        self.lift_bar(team);
        self.finding_due = None;
    }
}

#[cold]
fn announce(team: &Team, bar: Option<Id>) {
    let changes = (team.heard(Notice::Overtaken) >> BAR_BITS) + 1;
    let bar = bar.map_or(0, |bar| (bar as u64 + 1).min(HIGHEST_BAR));
    team.announce(Notice::Overtaken, changes << BAR_BITS | bar);
}
