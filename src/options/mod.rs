//! The options of a distributor, and which of them may change when.

mod environment;
mod parse;
mod signal;
#[cfg(test)]
mod tests;
mod value;

use std::path::PathBuf;

use serde::Serialize;

pub use self::environment::Environment;
pub use self::signal::Signal;
use crate::error::{Result, fail};

/// The environment variable that overrides the program's options.
const VARIABLE: &str = "DOLE_OPTIONS";

/// The most bytes that either ring may hold.
const MAX_RING_BYTES: usize = 1 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ManagerWorks {
    Auto,
    Yes,
    No,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Transport {
    Auto,
    Rma,
    Messages,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Schedule {
    Auto,
    Static,
    Dynamic,
    Guided,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Order {
    Completion,
    Insertion,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum OnError {
    Stop,
    Continue,
}

/// What is checked before a journal's records are used.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Resume {
    /// The program is the same, and a sample gives the same results.
    Strict,
    /// A sample gives the same results.
    Checked,
    Trusted,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ReportTo {
    No,
    Text,
    Json(PathBuf),
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Options {
    /// Rank 0 if all manage.
    pub manager: usize,
    /// `manager=all`.
    #[serde(skip)]
    pub all_manage: bool,
    pub manager_works: ManagerWorks,
    pub transport: Transport,
    pub ranks_per_host: Option<usize>,
    pub schedule: Schedule,
    pub chunk: Option<u64>,
    pub order: Order,
    pub task_slots: usize,
    pub task_bytes: usize,
    pub result_bytes: usize,
    pub on_error: OnError,
    pub retries: u32,
    pub journal: Option<PathBuf>,
    pub resume: Resume,
    /// In nanoseconds since this distributor's `dole_create`, however it was given.
    pub deadline: Option<u64>,
    pub stop_on: Option<Signal>,
    pub progress: bool,
    pub report: ReportTo,
    pub trace: Option<PathBuf>,
}

impl Default for Options {
    fn default() -> Self {
        Options {
            manager: 0,
            all_manage: false,
            manager_works: ManagerWorks::Auto,
            transport: Transport::Auto,
            ranks_per_host: None,
            schedule: Schedule::Auto,
            chunk: None,
            order: Order::Completion,
            task_slots: 256,
            task_bytes: 8192,
            result_bytes: 8192,
            on_error: OnError::Stop,
            retries: 0,
            journal: None,
            resume: Resume::Strict,
            deadline: None,
            stop_on: None,
            progress: false,
            report: ReportTo::No,
            trace: None,
        }
    }
}

impl Options {
    /// Whether a valid `text` gives a deadline, or says that there is none.
    pub fn names_deadline(text: &str) -> bool {
        let odd = Options { deadline: Some(u64::MAX), ..Options::default() };
        odd.with(text, &Environment::default(), usize::MAX)
            .ok()
            .is_none_or(|read| read.deadline != odd.deadline)
    }

    /// These options with the program's `text` applied, and then the environment's overrides.
    pub fn with(&self, text: &str, environment: &Environment, ranks: usize) -> Result<Options> {
        let mut options = self.clone();
        environment.apply(&mut options, text)?;
        options.check_limits(ranks)?;
        Ok(options)
    }

    fn check_limits(&self, ranks: usize) -> Result<()> {
        if self.manager >= ranks {
            let (manager, last) = (self.manager, ranks - 1);
            fail!(Argument, "manager={manager} is not a rank of the communicator; use 0 to {last}");
        }
        if self.all_manage && self.journal.is_some() {
            fail!(
                Argument,
                "manager=all cannot have a journal; leave 'journal' out, of {VARIABLE} too, or \
                 insert on one rank"
            );
        }
        for (key, bytes) in [("task_bytes", self.task_bytes), ("result_bytes", self.result_bytes)] {
            if self.task_slots.saturating_mul(bytes) > MAX_RING_BYTES {
                fail!(
                    Argument,
                    "task_slots={} times {key}={bytes} is over the limit of 1 GiB; use a smaller \
                     ring, which limits no payload",
                    self.task_slots
                );
            }
        }
        Ok(())
    }

    /// Refuses a change to `next` that only a new distributor could make.
    pub fn check_change(&self, next: &Options, results_outstanding: bool) -> Result<()> {
        let fixed = [
            ("manager", (self.manager, self.all_manage) != (next.manager, next.all_manage)),
            ("transport", self.transport != next.transport),
            ("ranks_per_host", self.ranks_per_host != next.ranks_per_host),
            ("journal", self.journal != next.journal),
            ("resume", self.resume != next.resume),
            ("task_slots", self.task_slots != next.task_slots),
            ("task_bytes", self.task_bytes != next.task_bytes),
            ("result_bytes", self.result_bytes != next.result_bytes),
        ];
        if let Some((key, _)) = fixed.iter().find(|(_, changed)| *changed) {
            fail!(State, "option '{key}' is fixed at creation; pass it to dole_create");
        }
        if results_outstanding && self.order != next.order {
            fail!(
                State,
                "option 'order' cannot change while results are outstanding; take them first"
            );
        }
        Ok(())
    }

    /// Every option with its value, for comparing ranks and naming where they differ.
    pub fn listing(&self) -> Vec<String> {
        let mut fields = serde_json::json!(self);
        if self.all_manage {
            fields["manager"] = "all".into();
        }
        let fields = fields.as_object().into_iter().flatten();
        fields.map(|(key, value)| format!("option {key}={value}")).collect()
    }

    /// Whether each rank must record what it runs.
    pub fn records(&self) -> bool {
        self.report != ReportTo::No || self.trace.is_some()
    }
}
