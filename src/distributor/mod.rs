//! A distributor: owns the options, the team, the loops and the tasks.

mod closing;
mod opening;

use std::sync::atomic::AtomicBool;

use xxhash_rust::xxh3::xxh3_128;

use crate::collective::{Argument, Call, STAND_IN};
use crate::compose::{Definitions, Kind};
use crate::context::{ASKED_TO_STOP, Context};
use crate::error::{Error, Result, Status, fail};
use crate::loops::Loops;
use crate::observe::FileNumber;
use crate::options::{Environment, Options};
use crate::rank::Tasks;
use crate::resume::Numbering;
use crate::team::Vote;
use crate::transport::SignalGuard;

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
    /// Starts the collective `name`, which an open iterator loop makes an error.
    #[inline]
    pub fn enter(&mut self, name: &'static str) -> Result<()> {
        self.enter_loop_end()?;
        match self.loops.is_open() {
            true => self.loops.refuse_while_open(&mut self.context, name),
            false => Ok(()),
        }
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
            opening::check_outputs(next, team.place())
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
}
