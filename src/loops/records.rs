//! On the manager: turns what ranks tell of a loop into its journal and its progress line.

use super::harvest::Harvest;
use super::terms::Terms;
use crate::context::Context;
use crate::error::Result;
use crate::observe::{Item, Progress};
use crate::pulse::{LONG_CALLBACK, Pulses};

pub struct Records<'a> {
    pub terms: &'a Terms,
    pub pulses: &'a mut Pulses,
    pub progress: &'a mut Option<Progress>,
}

impl Records<'_> {
    /// Before a callback that is expected to take `next`.
    pub fn keep(
        self,
        context: &mut Context,
        work: &mut impl Harvest,
        now: u64,
        next: Option<u64>,
    ) -> Result<()> {
        let (Records { terms, pulses, progress }, team) = (self, &context.team);
        let mut journal = context.journal.as_mut().map(|journal| journal.get_mut());
        pulses.collect(team, now, |items, bytes| {
            let journal = journal.as_mut().expect("only a journalled loop sends pieces");
            journal.finished(items, bytes, &mut |into, from| work.join(into, from));
        });
        if let Some(progress) = progress {
            let restored = journal.as_ref().map_or(0, |journal| journal.loop_counts().0);
            progress.set_restored(restored);
            let done = (pulses.counts().0 + restored).min(terms.items);
            progress.update_with(now, done, terms.items, || {
                pulses.oldest(Item::Index, terms.owned.is_some())
            });
        }
        journal.map_or(Ok(()), |journal| match next.is_none_or(|next| next >= LONG_CALLBACK) {
            true => journal.flush(now),
            false => journal.tend(now),
        })
    }
}
