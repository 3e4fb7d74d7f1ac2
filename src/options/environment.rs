//! What the job's environment says about the options. Rank 0 reads it for all.

use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::parse::{self, Moment};
use super::{Options, VARIABLE};
use crate::error::{Result, fail};

/// Slurm's variable for when the job will be killed, in seconds since 1970.
pub const JOB_END: &str = "SLURM_JOB_END_TIME";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Environment {
    /// The keys and values of [`VARIABLE`].
    overrides: Vec<(String, String)>,
    /// From the process's first `dole_create` to this one.
    age: Duration,
    /// From this `dole_create` to the end of the job.
    job_left: Option<Duration>,
}

impl Environment {
    /// For a `dole_create` at `now`, in nanoseconds of a steady clock.
    pub fn read(now: u64) -> Result<Environment> {
        static FIRST: OnceLock<u64> = OnceLock::new();
        let age = Duration::from_nanos(now.saturating_sub(*FIRST.get_or_init(|| now)));
        let end = std::env::var(JOB_END).ok().and_then(|end| end.trim().parse().ok());
        let today = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let job_left = end.map(|end| Duration::from_secs(end).saturating_sub(today));
        let overrides = std::env::var_os(VARIABLE).unwrap_or_default();
        let Some(overrides) = overrides.to_str() else {
            fail!(Argument, "in {VARIABLE}: the options must be UTF-8 text");
        };
        Environment::new(overrides, age, job_left)
    }

    pub(super) fn new(overrides: &str, age: Duration, job_left: Option<Duration>) -> Result<Self> {
        let pairs = in_variable(parse::pairs(overrides))?;
        let overrides = pairs.into_iter().map(|(key, value)| (key.into(), value.into())).collect();
        Ok(Environment { overrides, age, job_left })
    }

    /// Whether [`VARIABLE`] names `key`.
    pub fn sets(&self, key: &str) -> bool {
        self.overrides.iter().any(|(named, _)| named == key)
    }

    /// The same, as if [`VARIABLE`] did not name `key`.
    pub fn without(mut self, key: &str) -> Environment {
        self.overrides.retain(|(named, _)| named != key);
        self
    }

    /// Applies the program's `text`, and then the overrides.
    pub(super) fn apply(&self, options: &mut Options, text: &str) -> Result<()> {
        let clock = Moment { spent: Duration::ZERO, job_left: self.job_left };
        for (key, value) in parse::pairs(text)? {
            parse::assign(options, key, value, clock)?;
        }
        in_variable(self.overrides.iter().try_for_each(|(key, value)| {
            if matches!(key.as_str(), "manager" | "order" | "on_error") {
                fail!(Argument, "'{key}' changes what the program sees, so only it may set that");
            }
            // The variable speaks of the whole job.
            parse::assign(options, key, value, Moment { spent: self.age, ..clock })
        }))
    }
}

fn in_variable<T>(outcome: Result<T>) -> Result<T> {
    outcome.map_err(|error| error.status.because(format!("in {VARIABLE}: {}", error.message)))
}
