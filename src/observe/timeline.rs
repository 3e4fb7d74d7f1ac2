//! One rank's callbacks in order of time, in bounded memory.
//!
//! A full timeline grows coarser instead of stopping: neighbours that together last no longer
//! than the resolution become one span, so long callbacks and long gaps stay as they were.

use bytemuck::{Pod, Zeroable};

/// What a callback belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Label {
    /// A loop's ordinal.
    Loop(u32),
    /// That of a call of `dole_balance`.
    Balance(u32),
    /// The index of a registered callback.
    Kind(u32),
}

const KIND: u64 = 1 << 32;
const BALANCE: u64 = 2 << 32;
/// Above these bits of a label is one more than the rank that owns the items, or 0.
const OWNER_SHIFT: u32 = 34;
const MIXED: u64 = u64::MAX;

/// Few enough that spans with messages, which are never merged, cannot fill a timeline.
pub const MOST_MESSAGES: usize = 32;
const LEAST_CAPACITY: usize = 8 * MOST_MESSAGES;
const MOST_CAPACITY: usize = 1 << 16;
/// For all ranks together, since the manager gathers them.
const JOB_CAPACITY: usize = 1 << 20;

/// One callback, or several that were merged.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Span {
    label: u64,
    /// The first index or the task's id, of the first callback.
    pub item: i64,
    pub items: u64,
    pub start: u64,
    pub end: u64,
    pub busy: u64,
    pub calls: u64,
    pub failures: u32,
    /// 0, or the place of this failure's message, from 1.
    pub message: u32,
}

impl Span {
    pub fn new(label: Label, item: i64, items: u64, start: u64, end: u64) -> Self {
        let label = match label {
            Label::Loop(ordinal) => u64::from(ordinal),
            Label::Balance(ordinal) => BALANCE | u64::from(ordinal),
            Label::Kind(index) => KIND | u64::from(index),
        };
        let end = end.max(start);
        Self { label, item, items, start, end, busy: end - start, calls: 1, ..Self::zeroed() }
    }

    pub fn owned_by(self, owner: usize) -> Self {
        Self { label: self.label | (owner as u64 + 1) << OWNER_SHIFT, ..self }
    }

    /// `None` unless every rank has items of its own, and these are all of one.
    pub fn owner(&self) -> Option<u64> {
        (self.label >> OWNER_SHIFT).checked_sub(1).filter(|_| self.label != MIXED)
    }

    /// `None` if callbacks with different labels were merged.
    pub fn label(&self) -> Option<Label> {
        match self.label % (1 << OWNER_SHIFT) {
            _ if self.label == MIXED => None,
            BALANCE.. => Some(Label::Balance(self.label as u32)),
            KIND.. => Some(Label::Kind(self.label as u32)),
            _ => Some(Label::Loop(self.label as u32)),
        }
    }

    /// Takes in the next span, if both fit within `resolution`.
    fn absorb(&mut self, next: &Self, resolution: u64) -> bool {
        if next.end.saturating_sub(self.start) > resolution || self.message + next.message != 0 {
            return false;
        }
        if self.label() != next.label() {
            self.label = MIXED;
        } else if self.label != next.label {
            self.label %= 1 << OWNER_SHIFT;
        }
        self.end = self.end.max(next.end);
        self.items = self.items.saturating_add(next.items);
        self.busy = self.busy.saturating_add(next.busy);
        self.calls += next.calls;
        self.failures = self.failures.saturating_add(next.failures);
        true
    }
}

pub struct Timeline {
    spans: Vec<Span>,
    capacity: usize,
    /// 0 until the timeline has been full.
    resolution: u64,
}

impl Timeline {
    pub fn new() -> Self {
        Self { spans: Vec::new(), capacity: MOST_CAPACITY, resolution: 0 }
    }

    pub fn share_among(&mut self, ranks: usize) {
        self.capacity = (JOB_CAPACITY / ranks.max(1)).clamp(LEAST_CAPACITY, MOST_CAPACITY);
    }

    pub fn spans(&self) -> &[Span] {
        &self.spans
    }

    pub fn push(&mut self, span: Span) {
        if self.spans.len() >= self.capacity {
            self.coarsen();
        }
        let last = self.spans.last_mut().filter(|_| self.resolution > 0);
        if !last.is_some_and(|last| last.absorb(&span, self.resolution)) {
            self.spans.push(span);
        }
    }

    fn coarsen(&mut self) {
        while self.spans.len() > self.capacity / 4 * 3 {
            self.resolution = self.resolution.saturating_mul(2).max(1000);
            self.spans.dedup_by(|next, span| span.absorb(next, self.resolution));
        }
    }
}
