//! What a rank remembers of its recent loops. Most loops come again at the next time step.

use super::shape::Shape;
use super::stride::Stride;
use super::tiles::SlowParts;

/// More loops than a time step usually has.
const REMEMBERED: usize = 16;

#[derive(Clone, Copy)]
pub struct Past {
    /// How long the loop took.
    pub took: u64,
    pub stride: Stride,
    /// Whether this rank ran about its own share, and hardly waited.
    pub was_even: bool,
    pub slow: SlowParts,
}

/// Latest first.
pub struct History<T>(Vec<(Shape, T)>);

impl<T> Default for History<T> {
    fn default() -> Self {
        History(Vec::new())
    }
}

impl<T> History<T> {
    #[inline]
    pub fn recall(&self, shape: &Shape) -> Option<&T> {
        self.0.iter().find(|(other, _)| other == shape).map(|(_, past)| past)
    }

    #[inline]
    pub fn remember(&mut self, shape: Shape, past: T) {
        match self.0.iter_mut().find(|(other, _)| *other == shape) {
            Some((_, known)) => *known = past,
            None => {
                self.0.truncate(REMEMBERED - 1);
                self.0.insert(0, (shape, past));
            }
        }
    }
}
