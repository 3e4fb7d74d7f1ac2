//! A task as its callback sees it.

use bytes::Bytes;

use super::batch::Inputs;
use super::letters::Group;
use super::record::{ENDING, Ending, Spawn};
use crate::compose::{Definitions, Id, Kind, RawRule};
use crate::error::{Error, Result, Status, try_allocate};
use crate::transport::{RawComm, encode};

/// Runs callbacks.
pub trait Runner {
    fn run(&mut self, callback: u32, task: &mut Task) -> i32;

    /// Collective over the group: makes it the one that callbacks run in, if all are `able`.
    fn join(&mut self, group: &Group, able: Result<()>) -> Result<()>;

    /// Collective over the group that was joined.
    fn part(&mut self);
}

/// What a callback leaves behind. It is reused, so that a task allocates nothing.
#[derive(Default)]
pub struct Output {
    pub result: Vec<u8>,
    has_result: bool,
    dropped: bool,
    heard_cancelled: bool,
    /// Whether any of the fields below is in use.
    unusual: bool,
    message: String,
    children: Vec<Spawn>,
    /// A result that could not be kept must not pass for an empty one.
    lost: Option<Error>,
}

impl Output {
    #[inline]
    pub fn clear(&mut self) {
        self.result.clear();
        (self.has_result, self.dropped, self.heard_cancelled) = (false, false, false);
        if self.unusual {
            *self = Output { result: std::mem::take(&mut self.result), ..Output::default() };
        }
    }

    #[inline]
    pub fn is_plain_value(&self, code: i32) -> bool {
        code == 0 && !self.unusual && !self.dropped
    }

    /// Puts an ending in the result's place, and returns the sort of its record.
    #[cold]
    pub fn end_as(&mut self, ending: &Ending) -> u32 {
        self.result = encode(ending);
        ENDING
    }

    /// How a callback that returned `code` has ended; none if with the value in `result`.
    pub fn ending(&mut self, code: i32) -> Option<Ending> {
        if code != 0 && self.heard_cancelled {
            Some(Ending::Cancelled)
        } else if let Some(Error { status, message }) = self.lost.take() {
            Some(Ending::Failed { status, code, message })
        } else if code != 0 {
            Some(Ending::Failed {
                status: Status::Task,
                code,
                message: std::mem::take(&mut self.message),
            })
        } else if self.dropped {
            Some(Ending::Dropped)
        } else if self.children.is_empty() {
            None
        } else {
            let result = self.has_result.then(|| std::mem::take(&mut self.result).into());
            Some(Ending::Spawned { result, children: std::mem::take(&mut self.children) })
        }
    }
}

pub struct Task<'a> {
    pub inputs: &'a Inputs<'a>,
    /// That of its group, if it has one.
    pub comm: Option<RawComm>,
    /// False on the members of a group after the first, whose output is ignored.
    pub(super) leads: bool,
    pub(super) output: &'a mut Output,
    pub(super) definitions: &'a Definitions,
    pub(super) is_cancelled: &'a mut dyn FnMut() -> bool,
}

impl Task<'_> {
    #[inline]
    pub fn set_result(&mut self, bytes: &[u8]) -> Result<()> {
        if !self.leads {
            return Ok(());
        }
        let output = &mut *self.output;
        if output.result.capacity() < bytes.len() {
            output.result = try_allocate(bytes.len()).inspect_err(|error| {
                (output.unusual, output.lost) = (true, Some(error.clone()));
            })?;
        }
        if output.unusual {
            output.lost = None;
        }
        output.result.clear();
        output.result.extend_from_slice(bytes);
        output.has_result = true;
        Ok(())
    }

    pub fn set_message(&mut self, message: String) {
        (self.output.unusual, self.output.message) = (true, message);
    }

    pub fn cancelled(&mut self) -> bool {
        self.output.heard_cancelled = self.output.heard_cancelled || (self.is_cancelled)();
        self.output.heard_cancelled
    }

    pub fn drop_item(&mut self) {
        self.output.dropped = self.leads;
    }

    pub fn spawn(&mut self, kind: Kind, input: &[u8], rules: &[RawRule]) -> Result<Id> {
        let siblings = self.output.children.len();
        self.definitions.check_spawn(kind, rules, siblings)?;
        let mut copy = Vec::new();
        if self.leads {
            copy = try_allocate(input.len())?;
            copy.extend_from_slice(input);
        }
        self.output.children.try_reserve(1)?;
        let rules = rules.iter().map(|rule| (rule.type_, rule.value)).collect();
        self.output.children.push(Spawn { kind, input: Bytes::from(copy), rules });
        self.output.unusual = true;
        Ok(siblings as Id)
    }
}
