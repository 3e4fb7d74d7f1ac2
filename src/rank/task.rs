//! A task as its callback sees it.

use bytes::Bytes;

use crate::balance::LARGE;
use crate::compose::{Child, Definitions, Id, JobFailure, Kind, Outcome, RawRule, Report};
use crate::error::{Error, Result, Status, try_allocate, try_copy};
use crate::headroom::Need;
use crate::owner::Inputs;
use crate::transport::RawComm;

/// What a callback leaves behind. It is reused, so that a task allocates nothing.
#[derive(Default)]
pub struct Output {
    result: Vec<u8>,
    has_result: bool,
    dropped: bool,
    heard_cancelled: bool,
    /// Whether any of the fields below is in use.
    unusual: bool,
    message: String,
    children: Vec<Child>,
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

    #[inline]
    pub fn result(&mut self) -> &mut Vec<u8> {
        &mut self.result
    }

    /// How a callback that returned `code` has ended; none if with the value in `result`.
    pub fn report(&mut self, code: i32) -> Option<Report> {
        let failed =
            |status, message| Outcome::Failed(Box::new(JobFailure { status, code, message }));
        Some(Report::Ended(if code != 0 && self.heard_cancelled {
            Outcome::Cancelled
        } else if let Some(Error { status, message }) = self.lost.take() {
            failed(status, message)
        } else if code != 0 {
            failed(Status::Task, std::mem::take(&mut self.message))
        } else if self.dropped {
            Outcome::Dropped
        } else if self.children.is_empty() {
            return None;
        } else {
            let result = self.has_result.then(|| self.take_result());
            return Some(Report::Spawned { result, children: std::mem::take(&mut self.children) });
        }))
    }

    /// A small result is copied, so that the buffer stays for the next.
    pub fn take_result(&mut self) -> Bytes {
        match self.result.len() < LARGE {
            true => Bytes::copy_from_slice(&self.result),
            false => std::mem::take(&mut self.result).into(),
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
        Need::NewWork.check(input.len() + size_of_val(rules), siblings)?;
        let copy = if self.leads { try_copy(input)? } else { Vec::new() };
        self.output.children.try_reserve(1)?;
        let input = copy.into_boxed_slice().into();
        self.output.children.push(Child { kind, input, rules: rules.to_vec() });
        self.output.unusual = true;
        Ok(siblings as Id)
    }
}
