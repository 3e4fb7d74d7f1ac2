//! Gathers what all ranks have recorded, and writes the report and the trace.

use std::io::Write;
use std::path::Path;

use bytes::Bytes;

use crate::context::Context;
use crate::error::Result;
use crate::observe::{self, FileNumber};
use crate::options::{Environment, ReportTo};
use crate::team;

/// Collective.
pub fn write(
    context: &Context,
    kind_names: &[String],
    environment: &Environment,
    number: &FileNumber,
) -> Result<()> {
    let (team, options) = (&context.team, &context.options);
    if !options.records() {
        return Ok(());
    }
    let mine = Bytes::from(context.recorder.encode());
    let (exchanges, gathered) = (team.mail().arrivals(), team::gather(team, Some(mine))?);
    team::broadcast(team, || {
        let ranks: Vec<Vec<u8>> = gathered.into_iter().map(|(_, record)| record.into()).collect();
        let run = observe::Observed {
            kind_names,
            manager: team.place().manager,
            hosts: team.place().hosts,
            link: team.description(),
            exchanges,
            ranks: &ranks,
            journal: context.journal.as_ref().map(|journal| journal.borrow().tally()),
        };
        // A file that the whole job shares is numbered.
        let to_file = |key, path: &Path, write: fn(&observe::Observed, &Path) -> Result<()>| {
            match environment.sets(key) {
                true => write(&run, &number.claim(path).path),
                false => write(&run, path),
            }
        };
        let reported = match &options.report {
            ReportTo::No => Ok(()),
            // A closed standard error is no reason to fail a job.
            ReportTo::Text => {
                std::io::stderr().write_all(observe::report_text(&run).as_bytes()).or(Ok(()))
            }
            ReportTo::Json(path) => to_file("report", path, observe::write_report),
        };
        reported.and(
            options
                .trace
                .as_ref()
                .map_or(Ok(()), |path| to_file("trace", path, observe::write_trace)),
        )
    })?
}
