//! What loops and tasks both work with.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use crate::deadline::Deadline;
use crate::error::{Result, Status};
use crate::observe::Recorder;
use crate::options::Options;
use crate::resume::{Recovery, Stopped};
use crate::transport::{Link, Team};

/// The text that a callback has left for the failure that it is about to return.
pub type Note = Rc<Cell<Option<String>>>;

pub struct Context {
    pub team: Team,
    pub options: Options,
    pub deadline: Deadline,
    /// On the manager only.
    pub journal: Option<RefCell<Recovery>>,
    pub recorder: Recorder,
    pub note: Note,
}

impl Context {
    /// On the manager: if the deadline is why some work failed, adds what the journal has to say.
    pub fn explain(&self, mut outcome: Result<()>, work: Stopped) -> Result<()> {
        if let Err(error) = &mut outcome
            && error.status == Status::Deadline
        {
            self.deadline.was_seen(&self.options);
            if let Some(journal) = &self.journal {
                error.message += &journal.borrow().remark_on_deadline(work);
            }
        }
        outcome
    }

    /// Starts a stretch of time that the report accounts for.
    pub fn enter(&self) -> u64 {
        self.team.take_idle_time();
        if self.options.records() { self.team.now() } else { 0 }
    }

    pub fn leave(&mut self, entered: u64) {
        if self.options.records() {
            self.recorder.add_inside(self.team.now() - entered);
            self.recorder.add_idle(self.team.take_idle_time());
        }
    }
}
