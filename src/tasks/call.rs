//! Runs one task's callback: whether it may start, its retries, and its place in the trace.

use super::batch::{Header, Inputs, is_job};
use super::inbox::Inbox;
use super::letters::Scene;
use super::pool::Pool;
use super::record::{Ending, LATE, VALUE};
use super::task::{Output, Runner, Task};
use crate::observe::{Label, Recorder};
use crate::options::OnError;
use crate::transport::Link;

/// What a worker's step works with.
pub struct Bench<'a, L, R> {
    pub scene: &'a Scene<'a, L>,
    pub pool: &'a mut Pool,
    pub runner: &'a mut R,
    pub recorder: Option<&'a mut Recorder>,
}

#[inline(always)]
fn is_cancelled<L: Link>(scene: &Scene<L>, pool: &Pool, inbox: &Inbox, ticket: u64) -> bool {
    pool.is_stopped(scene.session) || inbox.is_cancelled(ticket) || scene.is_past_deadline()
}

/// The manager's clock may lag, so it is told when the deadline is why a task did not finish.
#[cold]
fn end_as<L: Link>(scene: &Scene<L>, output: &mut Output, ending: &Ending) -> u32 {
    let sort = output.end_as(ending);
    if matches!(ending, Ending::Cancelled) && scene.is_past_deadline() { LATE } else { sort }
}

impl<L: Link, R: Runner> Bench<'_, L, R> {
    /// Returns the sort of the record whose payload it leaves in `output`. For a group, `leads`
    /// says whether this is member 0; all members must then act alike, so only the manager may
    /// hold the task back or retry it.
    #[inline(always)]
    pub fn call(
        &mut self,
        inbox: &mut Inbox,
        output: &mut Output,
        header: &Header,
        payload: &[impl AsRef<[u8]>],
        leads: Option<bool>,
    ) -> u32 {
        let (scene, ticket) = (self.scene, header.first);
        let inputs = Inputs::of(ticket, payload);
        let mut retries = if leads.is_none() { scene.options.retries } else { 0 };
        // A failure that a retry might have mended counts as cancelled too.
        while leads.is_some() || !is_cancelled(scene, self.pool, inbox, ticket) {
            output.clear();
            let began = self.recorder.as_ref().map(|_| scene.link.now());
            let mut task = Task {
                inputs: &inputs,
                comm: None,
                leads: leads != Some(false),
                output,
                definitions: scene.definitions,
                is_cancelled: &mut || {
                    inbox.read(scene, self.pool);
                    is_cancelled(scene, self.pool, inbox, ticket) || scene.link.is_broken()
                },
            };
            let code = self.runner.run(header.callback, &mut task);
            if began.is_none() && output.is_plain_value(code) {
                return VALUE;
            }
            let ending = output.ending(code);
            let failure = ending.as_ref().and_then(Ending::failure);
            if let (Some(recorder), Some(began)) = (&mut self.recorder, began) {
                let label = Label::Kind(header.callback);
                recorder.span(label, header.root, 1, began, scene.link.now(), failure);
            }
            if failure.is_some() && retries > 0 {
                retries -= 1;
                continue;
            }
            // The manager may be in a callback, and a plain task's failure is final.
            if failure.is_some() && !is_job(ticket) && scene.options.on_error == OnError::Stop {
                self.pool.stop(scene.session);
            }
            return ending.map_or(VALUE, |ending| end_as(scene, output, &ending));
        }
        end_as(scene, output, &Ending::Cancelled)
    }
}
