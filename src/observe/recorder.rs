//! What one rank notes about its time, and how that travels to the manager.

use std::borrow::Cow;

use bytemuck::{Pod, Zeroable};

use super::text::shortened;
use super::timeline::{Label, MOST_MESSAGES, Span, Timeline};

pub const SLOWEST_KEPT: usize = 5;
const LONGEST_MESSAGE: usize = 1000;

/// Totals over callbacks.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Work {
    pub calls: u64,
    /// Tasks, or loop indices.
    pub items: u64,
    pub failures: u64,
    pub busy: u64,
}

impl Work {
    pub fn add(&mut self, other: &Self) {
        self.calls += other.calls;
        self.items = self.items.saturating_add(other.items);
        self.failures += other.failures;
        self.busy = self.busy.saturating_add(other.busy);
    }
}

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Times {
    pub inside: u64,
    pub idle: u64,
}

/// One rank's measurements, in memory that does not grow with the length of the run.
pub struct Recorder {
    times: Times,
    /// All loops together, then each registered callback.
    work: Vec<Work>,
    /// Slowest first.
    slowest: Vec<Span>,
    tracing: bool,
    timeline: Timeline,
    messages: Vec<String>,
}

impl Recorder {
    pub fn new() -> Self {
        Self {
            times: Times::default(),
            work: Vec::new(),
            slowest: Vec::new(),
            tracing: false,
            timeline: Timeline::new(),
            messages: Vec::new(),
        }
    }

    pub fn set_tracing(&mut self, tracing: bool) {
        self.tracing = tracing;
    }

    /// Keeps this rank's trace small enough that the manager can gather those of `ranks` ranks.
    pub fn share_trace_among(&mut self, ranks: usize) {
        self.timeline.share_among(ranks);
    }

    /// Notes time in a callback: task `item`, or `count` indices from index `item`.
    pub fn span(
        &mut self,
        label: Label,
        item: i64,
        count: u64,
        start: u64,
        end: u64,
        failure: Option<&str>,
    ) {
        let mut span = Span::new(label, item, count, start, end);
        span.failures = failure.is_some().into();

        let row = match label {
            Label::Loop(_) => 0,
            Label::Kind(index) => index as usize + 1,
        };
        if row >= self.work.len() {
            self.work.resize(row + 1, Work::default());
        }
        let failures = span.failures.into();
        self.work[row].add(&Work { calls: 1, items: count, failures, busy: span.busy });

        if self.slowest.get(SLOWEST_KEPT - 1).is_none_or(|last| span.busy > last.busy) {
            self.slowest.insert(self.slowest.partition_point(|kept| kept.busy >= span.busy), span);
            self.slowest.truncate(SLOWEST_KEPT);
        }

        if self.tracing {
            if let Some(message) = failure.filter(|_| self.messages.len() < MOST_MESSAGES) {
                self.messages.push(shortened(message, LONGEST_MESSAGE).into_owned());
                span.message = self.messages.len() as u32;
            }
            self.timeline.push(span);
        }
    }

    /// Adds time spent waiting for work.
    pub fn add_idle(&mut self, nanoseconds: u64) {
        self.times.idle = self.times.idle.saturating_add(nanoseconds);
    }

    /// Adds time inside loops, runs and finishes. What is neither busy nor idle is scheduling.
    pub fn add_inside(&mut self, nanoseconds: u64) {
        self.times.inside = self.times.inside.saturating_add(nanoseconds);
    }

    /// Sections, each preceded by its size, that [`Recorded::decode`] reads.
    pub fn encode(&self) -> Vec<u8> {
        let tables = [
            bytemuck::bytes_of(&self.times),
            bytemuck::cast_slice(&self.work),
            bytemuck::cast_slice(&self.slowest),
            bytemuck::cast_slice(self.timeline.spans()),
        ];
        let mut bytes = Vec::new();
        for section in tables.into_iter().chain(self.messages.iter().map(String::as_bytes)) {
            bytes.extend(section.len().to_ne_bytes());
            bytes.extend(section);
        }
        bytes
    }
}

/// A view of one rank's encoded recorder. No bytes at all are a rank that recorded nothing.
pub struct Recorded<'a> {
    pub times: Times,
    work: &'a [u8],
    slowest: &'a [u8],
    timeline: &'a [u8],
    messages: Vec<&'a [u8]>,
}

impl<'a> Recorded<'a> {
    pub fn decode(mut bytes: &'a [u8]) -> Self {
        let mut sections = std::iter::from_fn(|| {
            let (size, rest) = bytes.split_first_chunk()?;
            let (section, rest) = rest.split_at_checked(usize::from_ne_bytes(*size))?;
            bytes = rest;
            Some(section)
        });
        let [times, work, slowest, timeline] = [(); 4].map(|()| sections.next().unwrap_or(&[]));
        let times = rows(times).next().unwrap_or_default();
        Self { times, work, slowest, timeline, messages: sections.collect() }
    }

    /// The work of all loops together, then of each registered callback.
    pub fn work(&self) -> impl Iterator<Item = Work> {
        rows(self.work)
    }

    pub fn slowest(&self) -> impl Iterator<Item = Span> {
        rows(self.slowest)
    }

    pub fn timeline(&self) -> impl Iterator<Item = Span> {
        rows(self.timeline)
    }

    pub fn message(&self, span: &Span) -> Option<Cow<'a, str>> {
        let place = span.message.checked_sub(1)?;
        self.messages.get(place as usize).map(|bytes| String::from_utf8_lossy(bytes))
    }
}

fn rows<T: Pod>(bytes: &[u8]) -> impl Iterator<Item = T> {
    bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned)
}
