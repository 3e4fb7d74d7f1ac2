//! When a busy rank next looks at the link.

use super::policy::Policy;

#[derive(Default)]
pub struct Lookout {
    due: u64,
}

impl Lookout {
    #[inline]
    pub fn is_due(&self, now: u64) -> bool {
        now >= self.due
    }

    /// The next step looks, whenever that is.
    #[inline]
    pub fn hasten(&mut self) {
        self.due = 0;
    }

    /// A look has lasted until `now`, and has `wasted` so much time if it found nothing. Counted
    /// from its start, a slow look would make the next one due after a single item.
    #[inline]
    pub fn note_look(&mut self, now: u64, wasted: u64, is_awaited: bool) {
        self.due = now + Policy::between_looks(wasted, is_awaited);
    }
}
