//! Creating a distributor.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::{Distributor, UNHEEDED_SIGNAL};
use crate::collective::{Call, differing_arguments};
use crate::compose::Definitions;
use crate::context::{Context, Note};
use crate::deadline::Deadline;
use crate::error::Result;
use crate::loops::Loops;
use crate::observe::{self, FileNumber, Recorder};
use crate::options::{Environment, Options, ReportTo};
use crate::rank::Tasks;
use crate::resume::{Numbering, Recovery};
use crate::team::{self, Team, Vote};
use crate::transport::{Comm, Connection, Place, clock, connect, decode, encode};

const NAME: &str = "dole_create";

/// A file that cannot be written should not be found out at the end of a long job.
pub fn check_outputs(options: &Options, place: &Place) -> Result<()> {
    let report = if let ReportTo::Json(path) = &options.report { Some(path) } else { None };
    let paths = report.into_iter().chain(&options.trace).filter(|_| place.is_manager());
    paths.into_iter().try_for_each(|path| observe::check_writable(path))
}

/// Collective: the options, if every rank has the same, and rank 0's environment.
fn agree_on_options(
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
    comm.all_succeed(
        difference.map_or(Ok(()), |(theirs, ours)| {
            Err(differing_arguments(NAME, theirs, comm.rank, ours))
        }),
    )?;
    Ok((options, environment))
}

impl Distributor {
    /// Collective. `text` is the options, or what this rank found wrong with its arguments.
    /// `is_nested` if this rank is in a callback, or the body of a loop. Setting `stop` stops its work.
    pub fn create(
        comm: Comm,
        text: Result<&str>,
        is_nested: bool,
        stop: Arc<AtomicBool>,
    ) -> Result<Distributor> {
        let (options, environment) = match agree_on_options(&comm, text, is_nested) {
            Ok(agreed) => agreed,
            Err(error) => return comm.free().and(Err(error)),
        };
        let connection = connect(comm, &options, |seats| Distributor::room(&options, seats))?;
        Distributor::open(connection, options, environment, stop)
    }

    /// The shared memory that a host of so many ranks needs.
    pub fn room(options: &Options, seats: usize) -> usize {
        Team::room(seats) + Loops::room(options, seats) + Tasks::room(options, seats)
    }

    /// Collective, on any link.
    pub fn open(
        connection: Connection,
        options: Options,
        environment: Environment,
        stop: Arc<AtomicBool>,
    ) -> Result<Distributor> {
        let (team, mut region) = Team::new(connection);
        let place = team.place();
        let folder = options.journal.as_deref().filter(|_| place.is_manager());
        let journal = check_outputs(&options, place).and_then(|()| {
            folder.map(|folder| Recovery::open(folder, options.resume, place.ranks)).transpose()
        });
        let (loops, tasks) =
            (Loops::new(&mut region, &options, place), Tasks::new(&mut region, &options, place));
        let own = journal.as_ref().map(drop).map_err(Clone::clone);
        if let Err(error) = Call::named(NAME).agree(&team, own, Vote::default()) {
            return team::drain(&team).and_then(|()| team.free()).and(Err(error));
        }
        let journal = journal?;
        let numbered = match options.journal {
            Some(_) => team::broadcast(&team, || journal.as_ref().map(Recovery::numbered))?,
            None => None,
        };
        let (numbering, file_number) = (numbered.map(Numbering::begin), FileNumber::next());
        let mut recorder = Recorder::new();
        recorder.share_trace_among(place.ranks);
        if environment.sets("stop_on") && UNHEEDED_SIGNAL.swap(false, Relaxed) {
            stop.store(true, Relaxed);
        }
        let definitions = Definitions::new(place.ranks);
        let context = Context {
            team: Rc::new(team),
            options: Options::default(),
            deadline: Deadline::new(stop),
            journal: journal.map(RefCell::new),
            recorder,
            note: Note::default(),
        };
        let mut distributor = Distributor {
            context,
            definitions,
            loops,
            tasks,
            environment,
            numbering,
            file_number,
            names: Vec::new(),
            signal: None,
        };
        distributor.adopt(options);
        Ok(distributor)
    }
}
