//! Destroying a distributor, together or alone.

use std::io::Write;
use std::path::Path;
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;

use super::{Distributor, UNHEEDED_SIGNAL};
use crate::collective::{Call, DESTROY};
use crate::error::Result;
use crate::observe;
use crate::options::ReportTo;
use crate::team::{self, Vote};
use crate::time::SECOND;

/// How long a rank that is unwinding waits for the others to do so too.
const GRACE: u64 = 2 * SECOND;

impl Distributor {
    /// Collective. If it succeeds, [`Distributor::destroy`] must follow.
    pub fn agree_to_destroy(&mut self) -> Result<()> {
        // A rank whose `dole_destroy` has just failed may never make another call.
        if self.context.team.may_be_short() && self.enter_loop_end().is_ok() {
            return self.vote_to_destroy(self.context.team.now() + GRACE).unwrap_or(Ok(()));
        }
        let agreed = self
            .enter(DESTROY)
            .and_then(|()| Call::named(DESTROY).agree(&self.context.team, Ok(()), Vote::default()));
        // A broken team cannot agree, and its ranks leave one by one.
        if self.context.team.check_whole().is_err() { Ok(()) } else { agreed.map(drop) }
    }

    /// Like [`Distributor::agree_to_destroy`], but breaks the team if the others do not follow
    /// soon. Meanwhile it fails each of their other calls, which makes them unwind too.
    pub fn give_up(&mut self) {
        let until = self.context.team.now() + GRACE;
        if self.enter_loop_end().is_err() || self.loops.is_open() {
            return self.context.team.announce_departure();
        }
        while let Some(Err(_)) = self.vote_to_destroy(until) {}
    }

    /// One round, unless that takes `until` a time; then this rank departs.
    fn vote_to_destroy(&self, until: u64) -> Option<Result<()>> {
        let (call, team) = (Call::named(DESTROY), &self.context.team);
        let tally = (team.now() < until).then(|| {
            team.cast(call.vote(&Ok(()), Vote::default()));
            team.wait_for(|| team.tally().map(Some).or((team.now() >= until).then_some(None)))
                .ok()
                .flatten()
        });
        let verdict = tally.flatten().map(|tally| call.judge(team, Ok(()), tally).map(drop));
        if verdict.is_none() {
            team.announce_departure();
        }
        verdict
    }

    /// Collective, unless the team is broken.
    pub fn destroy(mut self) -> Result<()> {
        let team = &self.context.team;
        let written = team.check_whole().and_then(|()| self.write_observations());
        let drained = team.check_whole().and_then(|()| team::drain(team));
        // The journal's lock goes before any rank can return and create another distributor.
        self.close_journal();
        let deadline = &self.context.deadline;
        if self.signal.take().is_some()
            && deadline.is_asked_to_stop()
            && !deadline.has_stopped_work()
        {
            UNHEEDED_SIGNAL.fetch_or(self.environment.sets("stop_on"), Relaxed);
        }
        if drained.is_err() {
            self.context.team.announce_departure();
            return Ok(());
        }
        Rc::into_inner(self.context.team).expect("the handle is gone").free().and(written)
    }

    /// After a distributor that its deadline stopped, the next is another attempt at its work.
    fn close_journal(&mut self) {
        let was_stopped = self.context.deadline.has_stopped_work();
        if let Some(journal) = self.context.journal.take() {
            journal.into_inner().close(was_stopped);
        }
        if let Some(numbering) = self.numbering.take().filter(|_| was_stopped) {
            numbering.undo();
        }
    }

    /// Writes to the file that the option `key` names. One that the whole job shares is numbered.
    fn write_to(
        &self,
        key: &str,
        path: &Path,
        write: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<()> {
        if self.environment.sets(key) {
            write(&self.file_number.claim(path).path)
        } else {
            write(path)
        }
    }

    /// Collective: the report and the trace.
    fn write_observations(&self) -> Result<()> {
        let (team, options) = (&self.context.team, &self.context.options);
        if !options.records() {
            return Ok(());
        }
        let mine = Bytes::from(self.context.recorder.encode());
        let (exchanges, gathered) = (team.mail().arrivals(), team::gather(team, Some(mine))?);
        team::broadcast(team, || {
            let ranks: Vec<Vec<u8>> =
                gathered.into_iter().map(|(_, record)| record.into()).collect();
            let run = observe::Observed {
                kind_names: &self.names,
                manager: team.place().manager,
                hosts: team.place().hosts,
                link: team.description(),
                exchanges,
                ranks: &ranks,
                journal: self.context.journal.as_ref().map(|journal| journal.borrow().tally()),
            };
            let reported = match &options.report {
                ReportTo::No => Ok(()),
                // A closed standard error is no reason to fail a job.
                ReportTo::Text => {
                    std::io::stderr().write_all(observe::report_text(&run).as_bytes()).or(Ok(()))
                }
                ReportTo::Json(path) => {
                    self.write_to("report", path, |path| observe::write_report(&run, path))
                }
            };
            reported.and(options.trace.as_ref().map_or(Ok(()), |path| {
                self.write_to("trace", path, |path| observe::write_trace(&run, path))
            }))
        })?
    }
}
