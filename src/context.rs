//! What loops and tasks both work with.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use crate::collective::Call;
use crate::deadline::Deadline;
use crate::error::{Result, Status};
use crate::observe::Recorder;
use crate::options::Options;
use crate::resume::{Recovery, Stopped};
use crate::team::{Team, Vote};

/// The text that a callback has left for the failure that it is about to return.
pub type Note = Rc<Cell<Option<String>>>;

/// A flag of any vote: the rank has been asked to stop.
pub const ASKED_TO_STOP: u64 = 1 << 62;

pub struct Context {
    /// Shared with the calls that a callback may make.
    pub team: Rc<Team>,
    pub options: Options,
    pub deadline: Deadline,
    /// On the manager only.
    pub journal: Option<RefCell<Recovery>>,
    pub recorder: Recorder,
    pub note: Note,
}

impl Context {
    /// Whether time is up.
    #[inline]
    pub fn is_late(&self, now: impl FnOnce() -> u64) -> bool {
        self.deadline.has_passed(&self.team, &self.options, now)
    }

    /// Tells the other ranks if this one has been asked to stop.
    #[inline]
    pub fn heed_stop(&self) {
        if self.deadline.is_asked_to_stop() {
            self.deadline.announce(&self.team);
        }
    }

    /// Collective: as [`Call::agree`]. If any rank has been asked to stop, all then know.
    pub fn agree(&self, call: Call, own: Result<()>, mut vote: Vote) -> Result<Vote> {
        vote.flags |= if self.deadline.is_asked_to_stop() { ASKED_TO_STOP } else { 0 };
        let tally = call.agree(&self.team, own, vote)?;
        if tally.flags & ASKED_TO_STOP != 0 {
            self.deadline.announce(&self.team);
        }
        Ok(tally)
    }

    /// On the manager: if the deadline is why some work failed, adds what the journal has to say.
    pub fn explain(&self, mut outcome: Result<()>, work: Stopped) -> Result<()> {
        if let Err(error) = &mut outcome
            && error.status == Status::Deadline
        {
            self.deadline.note_stopped_work(&self.team);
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
