//! A loop, as its caller describes it.

use std::ops::Range;

#[derive(Clone, Copy, PartialEq)]
pub struct Shape {
    pub name: &'static str,
    pub begin: i64,
    pub end: i64,
    /// The indices in a block, if the loop joins values; otherwise zero.
    pub grain: u64,
    /// The bytes of one item's result.
    pub size: usize,
    /// Tells this rank's loops of one shape apart: the address of the callback, or zero.
    pub body: usize,
}

impl Shape {
    pub fn indices(&self) -> u64 {
        if self.end > self.begin { self.end.abs_diff(self.begin) } else { 0 }
    }

    pub fn items(&self) -> u64 {
        self.indices().div_ceil(self.grain.max(1))
    }

    /// The first index of an item, or the end.
    #[inline]
    pub fn index_of(&self, item: u64) -> i64 {
        self.begin.saturating_add_unsigned(item.saturating_mul(self.grain.max(1))).min(self.end)
    }

    #[inline]
    pub fn indices_of(&self, items: &Range<u64>) -> Range<i64> {
        self.index_of(items.start)..self.index_of(items.end)
    }
}
