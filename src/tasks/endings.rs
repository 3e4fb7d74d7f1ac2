//! What the manager does when tasks end, or must not start.

use std::ops::Range;

use super::batch::{Batch, EVEN_SESSION, is_job};
use super::groups::GroupEnd;
use super::letters::{Scene, ToWorker};
use super::manager::Manager;
use super::pool::Pool;
use super::results::{Contents, Segment};
use crate::compose::{Ended, Id, Outcome, Report};
use crate::error::{Result, fail};
use crate::options::OnError;
use crate::transport::Link;

impl Manager {
    /// Drops what was kept for tasks while they were out.
    pub(super) fn forget(&mut self, tickets: Range<u64>) {
        if !(self.cancelled.is_empty() && self.queue.beside.is_empty()) {
            for ticket in tickets {
                self.cancelled.remove(&ticket);
                self.queue.beside.remove(&ticket);
            }
        }
    }

    /// A callback has ended on `rank`, or was taken back before it reached one.
    pub(super) fn take_report<L: Link>(
        &mut self,
        scene: &Scene<L>,
        ticket: u64,
        mut rank: Option<usize>,
        mut report: Report,
    ) {
        let is_cancelled = self.halted || self.cancelled.contains(&ticket);
        if let Some(member) = rank.filter(|_| self.groups.is_launched(ticket)) {
            self.groups.includes_manager &= member != scene.place.manager;

            match self.groups.reported(ticket, member, report, scene.options.retries) {
                GroupEnd::NotYet => return,
                GroupEnd::Retry(batch) => return self.put_back(scene, [batch]),
                GroupEnd::Ended(member, last) => (rank, report) = (Some(member), last),
            }
        }
        self.forget(ticket..ticket + 1);
        if let Some(rank) = rank.filter(|_| is_job(ticket)) {
            self.pinned.ended(rank, ticket);
        }
        let by_a_worker = rank.is_some();
        let ran = !matches!(report, Report::Ended(Outcome::Cancelled));
        let rank = rank.filter(|_| ran).map_or(-1, |rank| rank as i32);
        if is_job(ticket) {
            self.groups.forget(ticket);
            // A worker saw a stop or the deadline first. The computation must not go on as if
            // only this part had been cancelled.
            if !ran
                && by_a_worker
                && !is_cancelled
                && !std::mem::replace(&mut self.halt_is_due, true)
            {
                self.engine.cancel_all(scene.definitions);
            }
            return self.engine.complete(scene.definitions, ticket, rank, report);
        }
        let id = ticket as Id;
        let (_, kind) = self.ledger.running.get(id).expect("a task ends once");
        self.ledger.running.remove(id..id + 1);
        match report {
            Report::Ended(outcome) if self.engine.adopted_in(id..id + 1).is_none() => {
                self.ledger.end(
                    scene,
                    Segment { ids: id..id + 1, kind, rank, contents: Contents::Outcome(outcome) },
                );
            }
            report => {
                self.engine.complete_plain(scene.definitions, id, kind, rank, report);
                if is_cancelled && self.engine.owns(id) {
                    self.engine.cancel(scene.definitions, id);
                }
            }
        }
    }

    fn end_unstarted<L: Link>(&mut self, scene: &Scene<L>, mut tickets: Range<u64>) {
        while !tickets.is_empty() {
            let (first, end) = (tickets.start as Id, tickets.end as Id);
            let watched = if is_job(tickets.start) {
                Some(first)
            } else {
                self.engine.adopted_in(first..end)
            };
            if watched == Some(first) {
                self.take_report(scene, tickets.start, None, Report::Ended(Outcome::Cancelled));
                tickets.start += 1;
                continue;
            }
            let (alike, kind) = self.ledger.running.get(first).expect("a task ends once");
            let ids = first..watched.unwrap_or(end).min(alike.end);
            self.forget(tickets.start..ids.end as u64);
            tickets.start = ids.end as u64;
            self.ledger.running.remove(ids.clone());
            self.ledger.end(
                scene,
                Segment { ids, kind, rank: -1, contents: Contents::Outcome(Outcome::Cancelled) },
            );
        }
    }

    /// Returns tasks to the queue that were handed out and have not started.
    pub(super) fn put_back<L: Link>(
        &mut self,
        scene: &Scene<L>,
        batches: impl IntoIterator<Item = Batch>,
    ) {
        for batch in batches {
            let tickets = batch.header.tickets();
            self.queue.push(batch);
            for ticket in self.cancelled.range(tickets).copied().collect::<Vec<_>>() {
                self.queue.remove(ticket);
                self.end_unstarted(scene, ticket..ticket + 1);
            }
        }
    }

    pub(super) fn clear_shelf<L: Link>(&mut self, scene: &Scene<L>) {
        while let Some(batch) = scene.link.window().and_then(|window| self.shelf.take_back(window))
        {
            self.put_back(scene, [batch]);
        }
    }

    /// Ends a task that has not started if it is within reach, and otherwise tells the workers.
    fn withdraw<L: Link>(&mut self, scene: &Scene<L>, pool: &mut Pool, ticket: u64) {
        if self.queue.remove(ticket) || self.pinned.remove(ticket) {
            return self.end_unstarted(scene, ticket..ticket + 1);
        }
        if self.halted || !self.cancelled.insert(ticket) {
            return;
        }
        self.put_back(
            scene,
            pool.ring.take_back_where(|header| header.tickets().contains(&ticket)),
        );
        if self.cancelled.contains(&ticket) {
            self.clear_shelf(scene);
        }
        self.has_news_of_cancelling |= self.cancelled.contains(&ticket);
    }

    pub fn cancel<L: Link>(&mut self, scene: &Scene<L>, pool: &mut Pool, id: Id) -> Result<()> {
        if !(0..self.ledger.next_id).contains(&id) {
            fail!(
                Argument,
                "{id} is not the id of an insertion; there have been {}",
                self.ledger.next_id
            );
        }
        scene.journal.inspect(|journal| journal.borrow_mut().cancel(id));
        if self.ledger.running.get(id).is_some() {
            self.withdraw(scene, pool, id as u64);
        } else if self.engine.owns(id) {
            self.engine.cancel(scene.definitions, id);
        }
        self.settle(scene, pool);
        Ok(())
    }

    /// Follows every ending to its consequences.
    pub(super) fn settle<L: Link>(&mut self, scene: &Scene<L>, pool: &mut Pool) {
        loop {
            while let Some(ended) = self.engine.next_ended() {
                if let Some(journal) = scene.journal {
                    journal.borrow_mut().ended(ended, scene.link.now());
                    continue;
                }
                let Ended { id, kind, rank, outcome, .. } = ended;
                self.ledger.end(
                    scene,
                    Segment { ids: id..id + 1, kind, rank, contents: Contents::Outcome(outcome) },
                );
            }
            if !self.halted && self.must_halt(scene) {
                self.halt(scene, pool);
            } else if let Some(ticket) = self.engine.next_recall() {
                self.withdraw(scene, pool, ticket);
            } else if let Some(batch) = self.halted.then(|| self.queue.pop(u64::MAX)).flatten() {
                self.end_unstarted(scene, batch.header.tickets());
            } else if !self.obey_journal(scene) {
                break;
            }
        }
        if std::mem::take(&mut self.has_news_of_cancelling) {
            scene.tell_all(&ToWorker::Cancelled(self.cancelled.iter().copied().collect()));
        }
    }

    fn must_halt<L: Link>(&self, scene: &Scene<L>) -> bool {
        let troubles = &self.ledger.troubles;
        (troubles.has_failure() && scene.options.on_error == OnError::Stop)
            || self.halt_is_due
            || troubles.journal.is_some()
            || scene.is_past_deadline()
    }

    fn halt<L: Link>(&mut self, scene: &Scene<L>, pool: &mut Pool) {
        self.halted = true;
        pool.stop(scene.session);
        if scene.place.pools > 1 {
            scene.tell_all(&ToWorker::Stop { session: scene.session });
        }
        self.put_back(scene, pool.ring.take_back(u64::MAX));
        self.clear_shelf(scene);
        self.engine.cancel_all(scene.definitions);
    }

    /// A `dole_finish` has completed.
    pub fn end_session(&mut self) {
        (self.halted, self.halt_is_due, self.absence) = (false, false, 0);
        self.session_flag ^= EVEN_SESSION;
        (self.ledger.troubles, self.ledger.restored) = Default::default();
    }
}
