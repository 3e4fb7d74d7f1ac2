//! Destroying a distributor, together or alone.

use std::io::Write;
use std::path::Path;

use bytes::Bytes;

use super::Distributor;
use crate::collective::Call;
use crate::error::Result;
use crate::observe;
use crate::options::Report;
use crate::transport::clock::SECOND;
use crate::transport::{Link, Vote};

const NAME: &str = "dole_destroy";
/// How long a rank that is unwinding waits for the others to do so too.
const GRACE: u64 = 2 * SECOND;

impl Distributor {
    /// Collective. If it succeeds, [`Distributor::destroy`] must follow.
    pub fn agree_to_destroy(&mut self) -> Result<()> {
        let agreed = self
            .enter(NAME)
            .and_then(|()| Call::named(NAME).agree(&self.context.team, Ok(()), Vote::default()));
        // A broken team cannot agree, and its ranks leave one by one.
        if self.context.team.check_whole().is_err() { Ok(()) } else { agreed.map(drop) }
    }

    /// Like [`Distributor::agree_to_destroy`], but breaks the team if the others do not follow
    /// soon. Meanwhile it fails each of their other calls, which makes them unwind too.
    pub fn give_up(&mut self) {
        let (call, can_vote) =
            (Call::named(NAME), self.enter_loop_end().is_ok() && self.loops.open_shape().is_none());
        let team = &self.context.team;
        let until = team.now() + GRACE;
        while can_vote && team.now() < until {
            team.cast(call.vote(&Ok(()), Vote::default()));
            let tally =
                team.wait_for(|| team.tally().map(Some).or((team.now() >= until).then_some(None)));
            let Ok(Some(tally)) = tally else { break };
            if call.judge(team, Ok(()), tally).is_ok() {
                return;
            }
        }
        team.announce_departure();
    }

    /// Collective, unless the team is broken.
    pub fn destroy(mut self) -> Result<()> {
        let team = &self.context.team;
        let written = team.check_whole().and_then(|()| self.write_observations());
        let drained = team.check_whole().and_then(|()| team.drain());
        // The journal's lock goes before any rank can return and create another distributor.
        self.close_journal();
        if drained.is_err() {
            self.context.team.leave();
            return Ok(());
        }
        self.tasks.free().and(self.context.team.free()).and(written)
    }

    /// After a distributor that its deadline stopped, the next is another attempt at its work.
    fn close_journal(&mut self) {
        let was_stopped = self.context.deadline.has_stopped_work(&self.context.options);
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
        let mine = (team.exchanges(), Bytes::from(self.context.recorder.encode()));
        let gathered = team.gather(Some(mine), team.place.ranks as u64)?;
        team.broadcast(|| {
            let (exchanges, ranks): (Vec<u64>, Vec<Vec<u8>>) = gathered
                .into_iter()
                .map(|(_, (exchanges, record))| (exchanges, record.into()))
                .unzip();
            let run = observe::Run {
                kind_names: &self.names,
                manager: team.place.manager,
                hosts: team.place.pools,
                link: &team.link,
                exchanges: exchanges.iter().sum(),
                ranks: &ranks,
                journal: self.context.journal.as_ref().map(|journal| journal.borrow().tally()),
            };
            let reported = match &options.report {
                Report::No => Ok(()),
                // A closed standard error is no reason to fail a job.
                Report::Text => {
                    std::io::stderr().write_all(observe::report_text(&run).as_bytes()).or(Ok(()))
                }
                Report::Json(path) => {
                    self.write_to("report", path, |path| observe::write_report(&run, path))
                }
            };
            reported.and(options.trace.as_ref().map_or(Ok(()), |path| {
                self.write_to("trace", path, |path| observe::write_trace(&run, path))
            }))
        })?
    }
}
