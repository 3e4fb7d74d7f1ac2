//! A rank runs its guests first, and a guest may go on for ever. This keeps them from starving the
//! rank's other guests of the same insertion, and work that goes before them, here or with the manager.

use super::front::Whence;
use crate::balance::{Balancer, Header, OF_GUEST, Policy};
use crate::compose::Id;
use crate::owner::Source;
use crate::team::{Notice, Team};

/// The manager's word that guests must wait. It lapses, since a manager may go away at any time.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Bar {
    /// The first insertion whose guests it holds up.
    from: Id,
    /// It lasts two to this power nanoseconds.
    length: u32,
}

impl Bar {
    const NONE: Bar = Bar { from: 0, length: 0 };
    /// A notice is a count of changes, so that it only grows, above so many bits of a bar.
    const BITS: u32 = 38;

    /// For work that has `waited`. Guests have no priority.
    fn behind(work: &Header, waited: u64) -> Bar {
        let from = if work.priority > 0 { 0 } else { work.order + 1 };
        Bar { from: from.min(u32::MAX.into()), length: waited.next_power_of_two().ilog2() }
    }

    fn of(notice: u64) -> Bar {
        Bar { from: (notice as u32).into(), length: (notice >> 32) as u32 % 64 }
    }

    fn notice_after(self, last: u64) -> u64 {
        ((last >> Bar::BITS) + 1) << Bar::BITS | u64::from(self.length) << 32 | self.from as u64
    }

    fn announce(self, team: &Team) {
        team.announce(Notice::Overtaken, self.notice_after(team.heard(Notice::Overtaken)));
    }
}

#[derive(Default)]
pub struct Overtaking {
    /// When this rank next looks for starved work, once it has run a guest in this session.
    finding_due: Option<u64>,
    /// Whether stranded jobs are having their turn.
    has_found: bool,
    heard: u64,
    barred_until: Option<u64>,
    /// On the manager: its best work at the last look, and since when that has been so.
    waiting: Option<(Header, u64)>,
    has_run_guest: bool,
    watching_due: u64,
    /// The work for which a bar stands, and until when.
    barring: Option<(Header, u64)>,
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
        self.has_run_guest = true;
        let due = *self.finding_due.get_or_insert(now + Policy::OVERTAKEN);
        if now < due {
            return None;
        }
        team.announce(Notice::LongGuests, session);
        let is_earlier = |header: &Header| header.precedence() < guest.precedence();
        if let Some(own) = source.head_for_one().filter(is_earlier) {
            return Some((own, Whence::Own));
        }
        balancer.unshelve_all(team);
        if let Some(head) = balancer.queue().bring_forward(is_earlier) {
            return Some((head, Whence::Backlog));
        }
        // Of equal work only what has begun gets a turn, so that a search stays deep.
        let is_stranded = |job: &Header| {
            job.has(OF_GUEST) && job.order == guest.order && !source.has_more_of_guest(job)
        };
        let has_turn = now < due + Policy::OVERTAKEN || !self.has_found;
        if let Some(head) = has_turn.then(|| balancer.queue().bring_forward(is_stranded)).flatten()
        {
            self.has_found = true;
            return Some((head, Whence::Backlog));
        }
        (self.finding_due, self.has_found) = (Some(now + Policy::OVERTAKEN), false);
        source.engine().favour_next_guest();
        None
    }

    /// Between callbacks. A bar binds only a rank that has such guests when it hears.
    #[inline]
    pub fn hear(&mut self, team: &Team, source: &mut Source, now: u64) {
        let notice = team.heard(Notice::Overtaken);
        if std::mem::replace(&mut self.heard, notice) != notice {
            let Bar { from, length } = Bar::of(notice);
            source.bar_guests(Some(from));
            self.barred_until = Some(now + (1 << length) - 1);
        }
        if self.barred_until.take_if(|until| now >= *until).is_some() {
            source.bar_guests(None);
        }
    }

    /// For a single manager. If its best task has stayed for a whole interval, bars the guests that
    /// go after it: for as long again as it has waited, or until its insertion has no more here.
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
        balancer.unshelve_all(team);
        let own = source.head_for_one();
        let guest = source.head_of_guest().filter(|_| !std::mem::take(&mut self.has_run_guest));
        let held = balancer.queue().heads().chain(own).chain(guest);
        let best = held.min_by_key(Header::precedence).filter(|best| best.priority >= 0);
        let task = |header: Header| (header.precedence(), header.first);
        let stayed = self.waiting.filter(|&(last, _)| Some(task(last)) == best.map(task));
        self.waiting = stayed.or(best.map(|best| (best, now)));
        let has_served = |&mut (work, until): &mut (Header, u64)| {
            now >= until || best.is_none_or(|best| best.precedence() > work.precedence())
        };
        let has_ended = self.barring.take_if(has_served).is_some();
        match stayed.filter(|&(_, since)| now - since >= Policy::OVERTAKEN) {
            Some((work, since)) if self.barring.is_none() => {
                let bar = Bar::behind(&work, now - since);
                self.barring = Some((work, now + (1 << bar.length)));
                bar.announce(team);
            }
            _ if has_ended => Bar::NONE.announce(team),
            _ => {}
        }
        self.watching_due = now + self.barring.map_or(Policy::OVERTAKEN, |_| Policy::SLOW);
    }

    pub fn end_session(&mut self, source: &mut Source) {
        source.bar_guests(None);
        *self = Overtaking { heard: self.heard, ..Overtaking::default() };
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::SECOND;

    #[test]
    fn notices_grow_and_give_their_bars_back() {
        let work = |priority, order| Header { priority, order, ..Header::default() };
        let cases =
            [(work(0, 1 << 40), 1000 * SECOND), (work(0, 6), SECOND), (work(1, 6), 1 << 26)];
        let bars = cases.map(|(work, waited)| Bar::behind(&work, waited));
        assert_eq!(bars.map(|bar| (bar.from, bar.length)), [((1 << 32) - 1, 40), (7, 30), (0, 26)]);
        let mut last = 0;
        for bar in bars.into_iter().chain([Bar::NONE]) {
            let notice = bar.notice_after(last);
            assert!(notice > last && Bar::of(notice) == bar);
            last = notice;
        }
    }
}
