//! A rank as the owner of tasks: those that its program inserts, and the parts of its guests. It
//! counts them, decides when each may start, and follows each ending to its consequences. Every rank
//! has one, and no call waits.

mod blocks;
mod guests;
mod insertion;
mod job;
mod ledger;
mod parcel;
mod placer;
mod ranges;
mod results;
mod scene;
mod source;

use std::collections::BTreeSet;
use std::ops::Range;

use bytes::Bytes;

use self::guests::{Address, Errand, Visitors};
use self::insertion::Intake;
pub use self::job::{Inputs, Otherwise, PORTION};
pub use self::ledger::Ledger;
use self::placer::Placer;
use self::results::{Contents, Segment};
pub use self::results::{MOST_WAITING, Yielded};
pub use self::scene::Scene;
pub use self::source::{Keeping, Source};
use crate::balance::{Arrival, Balancer, Batch, Record, Returns, Sort};
use crate::compose::{Effects, Ended, Heritage, Id, Outcome, Reach, Report, Start, is_job};
use crate::error::{Error, Result, fail};
use crate::headroom::Need;
use crate::options::{OnError, Options};
use crate::placement::GroupEnd;
use crate::team::{Recall, Team};
use crate::transport::Place;

/// A smaller result that the engine keeps is copied, so that it does not hold a whole buffer.
const LEAST_SHARED: usize = 8 << 10;
/// Bounds the search for one result among its neighbours.
const LONGEST_SEGMENT: Id = 256;

/// What an owner acts through.
pub struct Reins<'a> {
    pub scene: Scene<'a>,
    pub balancer: &'a mut Balancer,
    pub returns: &'a mut Returns,
}

pub struct Owner {
    rank: u32,
    ledger: Ledger,
    source: Source,
    guests: Visitors,
    placer: Placer,
    /// Tickets that are out and have been cancelled, and what the other ranks have yet to hear.
    cancelled: BTreeSet<u64>,
    unannounced: Recall,
    /// Nothing more may start before the next `dole_finish` ends.
    is_halted: bool,
    /// Whether the end of some insertion's part may release another.
    has_graph: bool,
    /// In `dole_run` and `dole_finish`: how many results the program wants.
    goal: Option<u64>,
}

impl Owner {
    pub fn new(place: &Place, options: &Options) -> Owner {
        let reach = match place.is_manager() {
            true => Reach::Arbiter,
            false if options.all_manage => Reach::Manager,
            false => Reach::AnyRank,
        };
        Owner {
            rank: place.rank as u32,
            ledger: Ledger::default(),
            source: Source::new(place.rank, reach, place.ranks > 1),
            guests: Visitors::default(),
            placer: Placer::default(),
            cancelled: BTreeSet::new(),
            unannounced: Recall { owner: place.rank as u32, ..Recall::default() },
            is_halted: false,
            has_graph: false,
            goal: None,
        }
    }

    #[inline]
    pub fn ledger(&mut self) -> &mut Ledger {
        &mut self.ledger
    }

    #[inline]
    pub fn outstanding(&self) -> u64 {
        self.ledger.outstanding()
    }

    #[inline]
    pub fn source(&mut self) -> &mut Source {
        &mut self.source
    }

    #[inline]
    pub fn intake(&mut self) -> Intake<'_> {
        let Owner { ledger, source, has_graph, is_halted, .. } = self;
        Intake { ledger, source, has_graph, is_halted: *is_halted }
    }

    pub fn set_goal(&mut self, goal: Option<u64>) {
        self.goal = goal;
    }

    #[inline]
    pub fn is_halted(&self) -> bool {
        self.is_halted
    }

    #[inline]
    pub fn has_graph(&self) -> bool {
        self.has_graph
    }

    /// Since the last `dole_finish`.
    #[inline]
    pub fn has_had_guests(&self) -> bool {
        self.guests.has_had_any()
    }

    /// The callbacks and portions that may start or have, and have not reported.
    #[inline]
    pub fn active(&mut self) -> u64 {
        self.ledger.plain_count() + self.source.engine().jobs() as u64
    }

    /// Takes in the letters that have been fetched, and says whether there were any.
    pub fn read_mail(&mut self, team: &Team) -> bool {
        self.guests.read_mail(team) | self.placer.read_mail(team)
    }

    /// Results have come. Says whether any is another rank's work.
    pub fn take(&mut self, reins: &mut Reins, arrival: Arrival) -> bool {
        let records = match arrival {
            Arrival::One(record, payload) => {
                match payload {
                    Ok(payload) => self.take_record(reins, record, payload),
                    Err(error) => self.take_report(
                        reins,
                        record.ticket,
                        record.rank(),
                        Report::Ended(error.into()),
                    ),
                }
                return record.rank() != self.rank as i32;
            }
            Arrival::Records(records) => records,
        };
        let (mut at, mut is_foreign) = (0, false);
        while at < records.len() {
            let (record, payload, next) = Record::at(&records, at);
            is_foreign |= record.rank() != self.rank as i32;
            let id = record.ticket as Id;
            if record.sort() == Sort::Value
                && !is_job(record.ticket)
                && self.source.engine().adopted_in(id..id + 1).is_none()
            {
                at = self.take_values(reins.scene, &records, at);
                continue;
            }
            let is_small = record.sort() == Sort::Value && payload.len() < LEAST_SHARED;
            let payload =
                if is_small { self.source.copy(payload) } else { records.slice_ref(payload) };
            self.take_record(reins, record, payload);
            at = next;
        }
        is_foreign
    }

    /// The fast path: ends a whole run of plain tasks with values. Returns where the run stops.
    fn take_values(&mut self, scene: Scene, records: &Bytes, start: usize) -> usize {
        let (record, ..) = Record::at(records, start);
        let (first, rank) = (record.ticket as Id, record.rank());
        let (alike, kind) = self.ledger.plain(first).expect("a task ends once");
        let limit = alike.end.min(first + LONGEST_SEGMENT);
        let limit = self.source.engine().adopted_in(first..limit).unwrap_or(limit);
        let (mut at, mut id) = (start, first);
        while at < records.len() && id < limit {
            let (record, _, next) = Record::at(records, at);
            if (record.ticket, record.sort(), record.rank()) != (id as u64, Sort::Value, rank) {
                break;
            }
            (at, id) = (next, id + 1);
        }
        self.ledger.stop_plain(first..id);
        self.forget(first as u64..id as u64);
        let contents = Contents::Records(records.slice(start..at));
        self.ledger.end_plain(scene, Segment { ids: first..id, kind, rank, contents });
        at
    }

    fn take_record(&mut self, reins: &mut Reins, record: Record, payload: Bytes) {
        let report = match record.sort() {
            // The engine may keep it for other parts, where the ledger does not see it.
            Sort::Value => Report::Ended(match Need::AcceptedWork.check(0, 0) {
                Ok(()) => Outcome::Value(payload),
                Err(shortage) => Error::from(shortage).into(),
            }),
            Sort::Other => match Otherwise::unpack(&payload) {
                Otherwise::Report(report) => report,
                Otherwise::Stopped { count, late } => {
                    // A computation must not go on as if only this part had been cancelled.
                    late.then(|| reins.scene.context.deadline.announce(reins.scene.team()));
                    self.halt(reins);
                    if !self.placer.groups().is_launched(record.ticket) {
                        return self.end_unstarted(reins, record.ticket..record.ticket + count);
                    }
                    Report::Ended(Outcome::Cancelled)
                }
            },
        };
        if let Report::Declined = report {
            // Some rank lacks this one's definitions, and others are likely to.
            self.source.engine().set_lending(false);
        }
        self.take_report(reins, record.ticket, record.rank(), report);
    }

    /// Drops what was kept for tickets while they were out.
    #[inline]
    fn forget(&mut self, tickets: Range<u64>) {
        while !self.cancelled.is_empty()
            && let Some(&ticket) = self.cancelled.range(tickets.clone()).next()
        {
            self.cancelled.remove(&ticket);
            self.unannounced.ended.push(ticket);
        }
    }

    /// A job or a plain task has ended on `rank`, which is -1 if it never started.
    pub fn take_report(
        &mut self,
        reins: &mut Reins,
        ticket: u64,
        mut rank: i32,
        mut report: Report,
    ) {
        let (scene, definitions) = (reins.scene, reins.scene.definitions);
        if self.placer.groups().is_launched(ticket) {
            match self.placer.groups().reported(
                ticket,
                rank as usize,
                report,
                scene.options().retries,
            ) {
                GroupEnd::NotYet => return,
                GroupEnd::Retry(job) => return self.put_back(reins, vec![job]),
                GroupEnd::Ended(member, last) => (rank, report) = (member as i32, last),
            }
        }
        self.placer.ended(ticket);
        self.guests.forget(ticket);
        reins.balancer.values().ended(ticket);
        let is_cancelled = self.is_halted || self.cancelled.contains(&ticket);
        match &report {
            Report::Spawned { .. } if is_cancelled => report = Report::Ended(Outcome::Cancelled),
            Report::Spawned { children, .. }
                if !children.iter().all(|child| child.plain_callback(definitions).is_some()) =>
            {
                let engine = self.source.engine();
                let heritage = match is_job(ticket) {
                    true => engine.heritage(ticket),
                    false => Heritage::of_insertion(ticket as Id),
                };
                let stamp = heritage.stamp.unwrap_or(definitions.stamp());
                if engine.reach() < Reach::Arbiter
                    && Reach::of_children(definitions, stamp, children) > engine.reach()
                {
                    let start = Start::Report(rank, report);
                    return Visitors::send_errand(
                        scene.team(),
                        definitions,
                        ticket,
                        heritage,
                        &start,
                    );
                }
            }
            _ => {}
        }
        self.forget(ticket..ticket + 1);
        if let Report::Ended(Outcome::Cancelled) = report {
            rank = -1;
        }
        let engine = self.source.engine();
        let unfolds = matches!(report, Report::Spawned { .. } | Report::Declined);
        self.has_graph |= unfolds && !(is_job(ticket) && engine.is_of_free_guest(ticket));
        if is_job(ticket) {
            return engine.complete(definitions, ticket, rank, report);
        }
        let id = ticket as Id;
        let (_, kind) = self.ledger.plain(id).expect("a task ends once");
        self.ledger.stop_plain(id..id + 1);
        match report {
            Report::Ended(outcome) if engine.adopted_in(id..id + 1).is_none() => {
                self.ledger.end_plain(scene, Segment::of(id..id + 1, kind, rank, outcome))
            }
            report => engine.complete_plain(definitions, id, kind, rank, report),
        }
    }

    pub fn end_unstarted(&mut self, reins: &mut Reins, mut tickets: Range<u64>) {
        while !tickets.is_empty() {
            let (first, end) = (tickets.start as Id, tickets.end as Id);
            let watched = if is_job(tickets.start) {
                Some(first)
            } else {
                self.source.engine().adopted_in(first..end)
            };
            if watched == Some(first) {
                self.take_report(reins, tickets.start, -1, Report::Ended(Outcome::Cancelled));
                tickets.start += 1;
                continue;
            }
            let (alike, kind) = self.ledger.plain(first).expect("a task ends once");
            let ids = first..watched.unwrap_or(end).min(alike.end);
            self.forget(tickets.start..ids.end as u64);
            tickets.start = ids.end as u64;
            self.ledger.stop_plain(ids.clone());
            self.ledger.end_plain(reins.scene, Segment::of(ids, kind, -1, Outcome::Cancelled));
        }
    }

    /// Takes back tasks of this owner's that were handed out and have not started.
    pub fn put_back(&mut self, reins: &mut Reins, batches: Vec<Batch>) {
        for batch in batches {
            let tickets = batch.header.tickets();
            self.source.push(batch);
            for ticket in Vec::from_iter(self.cancelled.range(tickets).copied()) {
                self.source.remove(ticket);
                self.end_unstarted(reins, ticket..ticket + 1);
            }
        }
    }

    /// [`Owner::settle`] must follow.
    pub fn cancel(&mut self, reins: &mut Reins, id: Id) -> Result<()> {
        let inserted = self.ledger.next_id();
        if !(0..inserted).contains(&id) {
            fail!(Argument, "{id} is not the id of an insertion; there have been {inserted}");
        }
        reins.scene.journal().inspect(|journal| journal.borrow_mut().cancel(id));
        if self.ledger.plain(id).is_some() {
            self.withdraw(reins, id as u64);
        } else if self.source.engine().owns(id) {
            self.source.engine().cancel(reins.scene.definitions, id);
        }
        Ok(())
    }

    /// Ends a task that has not started if it is within reach, and otherwise tells the other ranks.
    fn withdraw(&mut self, reins: &mut Reins, ticket: u64) {
        if self.source.remove(ticket) || self.placer.remove(ticket) {
            return self.end_unstarted(reins, ticket..ticket + 1);
        }
        if self.is_halted || !self.cancelled.insert(ticket) {
            return;
        }
        reins.balancer.unshelve_all(reins.scene.team());
        reins.balancer.queue().reach(self.rank, ticket);
        let own = reins.balancer.queue().take_where(|header| header.owner == self.rank);
        self.put_back(reins, own);
        match self.cancelled.contains(&ticket) {
            true => self.unannounced.tickets.push(ticket),
            false => self.unannounced.ended.retain(|&other| other != ticket),
        }
    }

    /// Begins to unfold a computation for the owner at an `address`.
    pub fn admit(
        &mut self,
        scene: Scene,
        address: Address,
        heritage: Heritage,
        start: Start,
        is_free: bool,
    ) {
        let root = self.source.engine().admit(scene.definitions, heritage, start, is_free);
        self.guests.add(root, address, heritage.origin);
        self.has_graph |= !is_free;
        if self.is_halted {
            self.source.engine().cancel(scene.definitions, root);
        }
    }

    /// The owner of a guest, if this rank has it, wants it stopped.
    pub fn recall_guest(&mut self, scene: Scene, address: Address) {
        if let Some(root) = self.guests.root_of(address) {
            self.source.engine().cancel(scene.definitions, root);
        }
    }

    fn end_guest(
        &mut self,
        reins: &mut Reins,
        Ended { id, rank, outcome, parts, spawned, .. }: Ended,
    ) {
        let (scene, ((owner, ticket), origin)) = (reins.scene, self.guests.remove(id));
        if scene.journal().is_some() && spawned != Effects::default() {
            self.source.engine().credit(
                origin,
                self.ledger.plain(origin).map(|(_, kind)| kind),
                spawned,
            );
        }
        let report = match (outcome, parts) {
            (Outcome::Value(_), Some(parts)) => Report::Joined(parts.to_vec()),
            (outcome, _) => Report::Ended(outcome),
        };
        self.send_report(reins, (owner, ticket), rank, report);
    }

    /// Tells the owner at an address, which may be this one, how its task has ended.
    pub fn send_report(
        &mut self,
        reins: &mut Reins,
        (owner, ticket): Address,
        rank: i32,
        report: Report,
    ) {
        let (sort, payload) = match report {
            report if owner == self.rank => return self.take_report(reins, ticket, rank, report),
            Report::Ended(Outcome::Value(value)) => (Sort::Value, value),
            Report::Ended(Outcome::Cancelled) if self.is_halted => {
                (Sort::Other, Otherwise::Stopped { count: 1, late: reins.scene.is_late() }.pack())
            }
            report => (Sort::Other, Otherwise::Report(report).pack()),
        };
        reins.returns.put_bytes(
            reins.scene.team(),
            owner as usize,
            Record::new(ticket, sort, rank),
            payload,
        );
    }

    /// Follows every ending to its consequences. `is_recalled` says which guests come too late.
    pub fn settle(&mut self, reins: &mut Reins, is_recalled: impl Fn(Address) -> bool) {
        let (scene, team) = (reins.scene, reins.scene.team());
        self.source.set_stamp(scene.definitions.stamp());
        let goal = self.goal;
        let may_define = scene.options().all_manage && goal != Some(u64::MAX);
        loop {
            if let Some(ended) = self.source.engine().next_ended() {
                match ended.id < 0 {
                    true => self.end_guest(reins, ended),
                    false => self.ledger.end(scene, ended),
                }
            } else if !self.is_halted && self.must_halt(scene) {
                self.halt(reins);
            } else if let Some((ticket, start)) = self.source.engine().next_errand() {
                Visitors::send_errand(
                    team,
                    scene.definitions,
                    ticket,
                    self.source.engine().heritage(ticket),
                    &start,
                );
            } else if let Some(ticket) = self.source.engine().next_recall() {
                self.withdraw(reins, ticket);
            } else if let Some(Errand { address, heritage, start, .. }) =
                self.guests.next_errand(scene.definitions, may_define)
            {
                match start {
                    _ if self.is_halted || is_recalled(address) => {
                        self.send_report(reins, address, -1, Report::Ended(Outcome::Cancelled))
                    }
                    Ok(start) => self.admit(
                        scene,
                        address,
                        Heritage { stamp: None, ..heritage },
                        start,
                        false,
                    ),
                    Err(error) => self.send_report(reins, address, -1, Report::Ended(error.into())),
                }
            } else if let Some(batch) = self.is_halted.then(|| self.source.pop()).flatten() {
                self.end_unstarted(reins, batch.header.tickets());
            } else if !self.intake().obey_journal(scene, goal) {
                break;
            }
        }
        if !self.unannounced.tickets.is_empty() {
            let next = Recall { owner: self.rank, ..Recall::default() };
            team.announce_recall(std::mem::replace(&mut self.unannounced, next));
        }
        if self.source.engine().live() == 0 {
            self.has_graph = false;
            self.source.forget_priorities();
        }
        reins.balancer.free_values(team);
    }

    fn must_halt(&self, scene: Scene) -> bool {
        (self.ledger.has_failure() && scene.options().on_error == OnError::Stop)
            || self.ledger.has_journal_error()
    }

    pub fn halt(&mut self, reins: &mut Reins) {
        if !std::mem::replace(&mut self.is_halted, true) {
            self.source.engine().cancel_all(reins.scene.definitions);
        }
    }

    /// See [`Placer::place`].
    pub fn place(
        &mut self,
        reins: &mut Reins,
        epoch: u64,
        can_run: bool,
        is_willing: bool,
    ) -> bool {
        self.placer.place(
            reins.scene.team(),
            reins.balancer,
            &mut self.source,
            epoch,
            (can_run, is_willing),
        )
    }

    pub fn is_calling_roll(&mut self) -> bool {
        self.placer.groups().is_calling()
    }

    /// Before this rank stops attending: no other may go on waiting for a place in a group.
    #[inline]
    pub fn dismiss_groups(&mut self, team: &Team) {
        self.placer.groups().dismiss(team);
    }

    /// For a rank that has been idle for a while. On the arbiter, ends a deadlock if that is why.
    pub fn look_for_deadlock(&mut self, scene: Scene) -> Option<String> {
        let (engine, ledger, cancelled) = (&*self.source.engine(), &self.ledger, &self.cancelled);
        let is_out = |ticket| {
            !cancelled.contains(&ticket)
                && if is_job(ticket) {
                    engine.is_out(ticket)
                } else {
                    ledger.plain(ticket as Id).is_some()
                }
        };
        self.guests.report_quiet(scene.team(), engine, is_out);
        let quiet = self.guests.count_quiet(is_out);
        if !scene.team().place().is_manager() || self.is_halted || self.active() > quiet as u64 {
            return None;
        }
        let message = self.source.engine().break_deadlock(scene.definitions, quiet)?;
        self.ledger.note_deadlock(&message);
        Some(message)
    }

    /// A `dole_finish` has completed.
    pub fn end_session(&mut self, has_others: bool) {
        self.is_halted = false;
        self.unannounced.ended.clear();
        self.source.engine().set_lending(has_others);
        self.guests.end_session();
        self.ledger.end_session();
    }
}
