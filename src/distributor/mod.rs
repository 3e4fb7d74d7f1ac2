//! A distributor: owns the options, the team, the loops and the tasks.

mod observations;
mod opening;

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use xxhash_rust::xxh3::xxh3_128;

use self::opening::{CREATE, agree_on_options, check_outputs};
use crate::collective::{Argument, Call, DESTROY, STAND_IN};
use crate::compose::{Definitions, Kind};
use crate::context::{ASKED_TO_STOP, Context, Note};
use crate::deadline::Deadline;
use crate::error::{Error, Result, Status, fail};
use crate::loops::Loops;
use crate::observe::{FileNumber, Recorder};
use crate::options::{Environment, Options};
use crate::rank::Tasks;
use crate::resume::{Numbering, Recovery};
use crate::team::{self, Team, Vote};
use crate::time::SECOND;
use crate::transport::{Comm, Connection, SignalGuard, connect};

/// How long a rank that is unwinding waits for the others to do so too.
const GRACE: u64 = 2 * SECOND;

/// `DOLE_OPTIONS` speaks of the whole job. So its signal, if that came too late to stop any of one
/// distributor's work, stops the next.
static UNHEEDED_SIGNAL: AtomicBool = AtomicBool::new(false);

pub struct Distributor {
    pub context: Context,
    pub definitions: Definitions,
    pub loops: Loops,
    pub tasks: Tasks,
    /// That of rank 0, at creation.
    environment: Environment,
    /// With a journal.
    numbering: Option<Numbering>,
    file_number: FileNumber,
    /// Those of the registered kinds.
    names: Vec<String>,
    signal: Option<SignalGuard>,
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
        let own = team::greet(&team).and(journal.as_ref().map(drop).map_err(Clone::clone));
        if let Err(error) = Call::named(CREATE).agree(&team, own, Vote::default()) {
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

    /// Starts the collective `name`, which an open iterator loop makes an error.
    #[inline]
    pub fn enter(&mut self, name: &'static str) -> Result<()> {
        self.enter_loop_end()?;
        self.loops.refuse_if_open(&mut self.context, name)
    }

    #[inline]
    pub fn enter_loop_end(&mut self) -> Result<()> {
        self.tasks.dismiss_groups(&self.context.team);
        self.context.team.check_whole()
    }

    /// Whether this rank inserts tasks.
    #[inline]
    pub fn is_manager(&self) -> bool {
        self.context.options.all_manage || self.context.team.place().is_manager()
    }

    #[inline]
    pub fn require_manager(&mut self, name: &str) -> Result<()> {
        if !self.is_manager() {
            let place = self.context.team.place();
            let (rank, manager) = (place.rank, place.manager);
            fail!(
                State,
                "{name} was called on rank {rank}, but only the manager, rank {manager}, may; test dole_is_manager first"
            );
        }
        self.tasks.check_whole(&self.context.team)
    }

    /// Collective.
    pub fn set_options(&mut self, text: Result<&str>) -> Result<()> {
        const NAME: &str = "dole_set_options";
        self.enter(NAME)?;
        let Context { team, options, .. } = &self.context;
        let names_deadline = text.as_ref().is_ok_and(|text| Options::names_deadline(text));
        let next = text.and_then(|text| options.with(text, &self.environment, team.place().ranks));
        let listing = next.as_ref().unwrap_or(options).listing();
        let arguments: Vec<_> = listing.iter().map(|option| Argument::Text(option)).collect();
        let own = next.as_ref().map_err(Error::clone).and_then(|next| {
            options.check_change(next, self.tasks.outstanding() > 0)?;
            check_outputs(next, team.place())
        });
        let vote = Vote { sums: [names_deadline.into(), 0, 0], ..Vote::default() };
        let (tally, next) =
            (self.context.agree(Call { name: NAME, arguments: &arguments }, own, vote)?, next?);
        if next.deadline != options.deadline
            || (tally.sums[0] > 0 && tally.flags & ASKED_TO_STOP != 0)
        {
            self.context.deadline.renew();
        }
        self.adopt(next);
        Ok(())
    }

    fn adopt(&mut self, options: Options) {
        self.signal =
            options.stop_on.map(|signal| SignalGuard::new(signal, self.context.deadline.flag()));
        self.context.recorder.set_tracing(options.trace.is_some());
        self.context.options = options;
    }

    /// Collective. Ranks must agree without a journal too, so that adding one breaks no program.
    pub fn set_key(&mut self, key: Result<&[u8]>) -> Result<()> {
        const NAME: &str = "dole_set_key";
        self.enter(NAME)?;
        let bytes = key.as_deref().unwrap_or_default();
        let hash = xxh3_128(bytes);
        let argument = format!("a key of {} bytes with hash {hash:x}", bytes.len());
        let call = Call { name: NAME, arguments: &[Argument::Text(&argument)] };
        call.agree(&self.context.team, key.clone().map(drop), Vote::default())?;
        let scope = self.numbering.as_mut().map(|numbering| numbering.key(hash));
        if let Some((journal, scope)) = self.context.journal.as_mut().zip(scope) {
            journal.get_mut().begin_scope(scope);
        }
        Ok(())
    }

    /// Collective.
    pub fn register(&mut self, name: Result<String>) -> Result<Kind> {
        const NAME: &str = "dole_register";
        self.enter(NAME)?;
        let argument = format!("name={:?}", name.as_deref().unwrap_or_default());
        let call = Call { name: NAME, arguments: &[Argument::Text(&argument)] };
        call.agree(&self.context.team, name.clone().map(drop), Vote::default())?;
        let name = name?;
        let kind = self.definitions.register(&name)?;
        self.names.push(name);
        Ok(kind)
    }

    /// Collective.
    pub fn reset_best(&mut self, value: f64) -> Result<()> {
        const NAME: &str = "dole_best_reset";
        self.enter(NAME)?;
        let argument = format!("value={value:?}");
        let own = if value.is_nan() {
            Err(Status::Argument.because("`value` is NaN; pass a number or INFINITY"))
        } else {
            Ok(())
        };
        let (call, team) =
            (Call { name: NAME, arguments: &[Argument::Text(&argument)] }, &self.context.team);
        team.reset_best(value, || call.agree(team, own, Vote::default()).map(drop))
    }

    /// Collective: fails whichever call the other ranks make.
    pub fn refuse(&mut self, error: Error) -> Result<()> {
        self.enter_loop_end()?;
        match self.loops.is_open() {
            true => self.loops.end(&mut self.context, STAND_IN, 0, Err(error), None),
            false => Call::named(STAND_IN)
                .agree(&self.context.team, Err(error), Vote::default())
                .map(drop),
        }
    }

    /// Collective. If it succeeds, [`Distributor::destroy`] must follow.
    pub fn agree_to_destroy(&mut self) -> Result<()> {
        // A rank whose `dole_destroy` has just failed may never make another call.
        if self.context.team.may_be_short() && self.enter_loop_end().is_ok() {
            return vote_to_destroy(&self.context.team, self.context.team.now() + GRACE)
                .unwrap_or(Ok(()));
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
        while let Some(Err(_)) = vote_to_destroy(&self.context.team, until) {}
    }

    /// Collective, unless the team is broken.
    pub fn destroy(mut self) -> Result<()> {
        let team = &self.context.team;
        let written = team.check_whole().and_then(|()| {
            observations::write(&self.context, &self.names, &self.environment, &self.file_number)
        });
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
}

/// One round of `dole_destroy`, unless that takes `until` a time; then this rank departs.
fn vote_to_destroy(team: &Team, until: u64) -> Option<Result<()>> {
    let call = Call::named(DESTROY);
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
