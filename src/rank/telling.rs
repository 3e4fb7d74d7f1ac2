//! The progress line of tasks: what each rank tells the manager, and what that shows.

use super::step::Rank;
use crate::context::Context;
use crate::observe::{Item, Progress};
use crate::pulse::Pulses;

#[derive(Default)]
pub struct Telling {
    pulses: Pulses,
    /// What the manager has been told of this rank's insertions: how many are done, of how many.
    told: (u64, u64),
    progress: Option<Progress>,
}

impl Telling {
    /// Whether the next task should run alone, so that it can be named if it hangs.
    pub fn can_name(&mut self, context: &Context, now: u64) -> bool {
        self.pulses.can_name(context, now)
    }

    /// `running` is what this rank starts, and `next` how long that is expected to take.
    pub fn tell(
        &mut self,
        context: &Context,
        rank: &mut Rank,
        now: u64,
        running: Option<(i64, usize)>,
        next: Option<u64>,
    ) {
        let (team, (done, restored, total)) = (&context.team, rank.owner().ledger().progress());
        self.pulses.begin(rank.session() | 1 << 63);
        if !team.place().is_manager() {
            self.pulses.count(done - self.told.0, total - self.told.1);
            self.told = (done, total);
        }
        if running.is_none() || self.pulses.is_due(context, now, next) {
            self.pulses.send(team, now, running);
        }
        if team.place().is_manager() {
            self.pulses.collect(team, now, |_, _| ());
            let progress = self.progress.get_or_insert_with(|| Progress::new("tasks", now));
            progress.set_restored(restored);
            let others = self.pulses.counts();
            progress.update_with(now, done + others.0, total + others.1, || {
                self.pulses.oldest(Item::Task, context.options.all_manage)
            });
        }
    }

    /// A `dole_finish` has completed.
    pub fn finish(&mut self, now: u64, restored: u64, done: u64, total: u64) {
        self.told = (0, 0);
        if let Some(mut progress) = self.progress.take() {
            progress.set_restored(restored);
            progress.finish(now, done, total);
        }
    }
}
