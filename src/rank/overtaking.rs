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

/// The first insertion whose guests must wait, if the manager has said so.
#[inline]
pub fn bar(team: &Team) -> Option<Id> {
    (team.heard(Notice::Overtaken) & HIGHEST_BAR).checked_sub(1).map(|bar| bar as Id)
}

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
    /// When this rank next looks for work that goes before its guests.
    finding_due: u64,
    /// On the manager: the bar that its work called for at the last look, and when the next is due.
    wanted: Option<Id>,
    barring_due: u64,
    is_barring: bool,
}

impl Overtaking {
    /// Now and then, for a rank that is about to run a job of a `guest`: what it should run instead.
    #[inline]
    pub fn find_starved(
        &mut self,
        team: &Team,
        (balancer, source): (&mut Balancer, &mut Source),
        guest: &Header,
        now: u64,
    ) -> Option<(Header, Whence)> {
        if now < self.finding_due {
            return None;
        }
        let is_earlier = |header: &Header| header.precedence() < guest.precedence();
        if let Some(own) = source.head().filter(|head| is_earlier(head) && !head.has(FOR_GROUP)) {
            return Some((own, Whence::Own));
        }
        while balancer.unshelve(team) {}
        if let Some(head) = balancer.queue().bring_forward(is_earlier) {
            return Some((head, Whence::Backlog));
        }
        // Of equal work only what has begun gets a turn, so that a search stays deep.
        self.finding_due = now + Policy::OVERTAKEN;
        source.engine().favour_next_guest();
        let is_stranded = |job: &Header| {
            job.has(OF_GUEST) && job.order == guest.order && !source.has_more_of_guest(job)
        };
        balancer.queue().bring_forward(is_stranded).map(|head| (head, Whence::Backlog))
    }

    /// For a single manager that runs nothing. Bars the guests that go after its best work, if that
    /// has stayed for a whole interval, and until it has left.
    #[inline]
    pub fn watch(
        &mut self,
        team: &Team,
        (balancer, source): (&mut Balancer, &mut Source),
        now: u64,
    ) {
        if now < self.barring_due {
            return;
        }
        while balancer.unshelve(team) {}
        let wanted = bar_for(balancer, source);
        if std::mem::replace(&mut self.wanted, wanted) != wanted {
            self.lift_bar(team);
        } else if wanted.is_some() && !std::mem::replace(&mut self.is_barring, true) {
            announce(team, wanted);
        }
        self.barring_due = now + if self.is_barring { Policy::SLOW } else { Policy::OVERTAKEN };
    }

    /// For a manager that goes back to its program: no guest should wait for work that has left.
    #[inline]
    pub fn review_bar(&mut self, team: &Team, (balancer, source): (&mut Balancer, &mut Source)) {
        if self.is_barring && bar_for(balancer, source) != self.wanted {
            self.lift_bar(team);
        }
    }

    #[inline]
    pub fn lift_bar(&mut self, team: &Team) {
        if std::mem::take(&mut self.is_barring) {
            announce(team, None);
        }
    }
}

#[cold]
fn announce(team: &Team, bar: Option<Id>) {
    let changes = (team.heard(Notice::Overtaken) >> BAR_BITS) + 1;
    let bar = bar.map_or(0, |bar| (bar as u64 + 1).min(HIGHEST_BAR));
    team.announce(Notice::Overtaken, changes << BAR_BITS | bar);
}
