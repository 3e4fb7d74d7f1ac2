//! What ranks settle before there is a distributor.

use crate::collective::differing_arguments;
use crate::error::Result;
use crate::observe;
use crate::options::{Environment, Options, ReportTo};
use crate::transport::{Comm, Place, clock, decode, encode};

pub const CREATE: &str = "dole_create";

/// A file that cannot be written should not be found out at the end of a long job.
pub fn check_outputs(options: &Options, place: &Place) -> Result<()> {
    let report = if let ReportTo::Json(path) = &options.report { Some(path) } else { None };
    let paths = report.into_iter().chain(&options.trace).filter(|_| place.is_manager());
    paths.into_iter().try_for_each(|path| observe::check_writable(path))
}

/// Collective: the options, if every rank has the same, and rank 0's environment.
pub fn agree_on_options(
    comm: &Comm,
    text: Result<&str>,
    is_nested: bool,
) -> Result<(Options, Environment)> {
    let environment = Environment::read(clock::now());
    // The journal records the result of the callback that this distributor is made in.
    let environment =
        encode(&environment.map(|read| if is_nested { read.without("journal") } else { read }));
    let environment = decode::<Result<Environment>>(&comm.broadcast(0, &environment)?)?;
    let options = comm.all_succeed(
        text.and_then(|text| Options::default().with(text, &environment, comm.size)),
    )?;
    let ours = options.listing();
    let theirs: Vec<String> = decode(&comm.broadcast(0, &encode(&ours))?);
    let difference = theirs.iter().zip(&ours).find(|(theirs, ours)| theirs != ours);
    comm.all_succeed(difference.map_or(Ok(()), |(theirs, ours)| {
        Err(differing_arguments(CREATE, theirs, comm.rank, ours))
    }))?;
    Ok((options, environment))
}
