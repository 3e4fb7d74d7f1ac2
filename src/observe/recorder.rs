//! What one rank notes about its time, and how that travels to the manager.

use std::borrow::Cow;

use bytemuck::{Pod, Zeroable};

use super::ownership::{Service, Services};
use super::text::shortened;
use super::timeline::{Label, MOST_MESSAGES, Span, Timeline};

pub const SLOWEST_KEPT: usize = 5;
const LONGEST_MESSAGE: usize = 1000;

/// Totals over callbacks.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Effort {
    pub calls: u64,
    /// Tasks, or loop indices.
    pub items: u64,
    pub failures: u64,
    pub busy: u64,
}

impl Effort {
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

/// What a rank's reductions cost beyond their bodies.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Reductions {
    /// Those of every block's value.
    pub all_bytes: u64,
    /// The rest is of the reduction that had the most.
    most_bytes: u64,
    pub ordinal: u64,
    pub indices: u64,
    pub grain: u64,
    pub size: u64,
}

/// Rows of work that come before those of the registered callbacks: loops, and owned items.
pub const FIRST_KIND_ROW: usize = 2;

/// One rank's measurements, in memory that does not grow with the length of the run.
pub struct Recorder {
    times: Times,
    work: Vec<Effort>,
    reductions: Reductions,
    services: Services,
    retired: Vec<u64>,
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
            reductions: Reductions::default(),
            services: Services::default(),
            retired: Vec::new(),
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
        self.add(label, Span::new(label, item, count, start, end), failure);
    }

    /// The same where every rank has items of its own. `item` is an index or id of the `owner`'s.
    #[allow(clippy::too_many_arguments)]
    pub fn span_of(
        &mut self,
        owner: usize,
        label: Label,
        item: i64,
        count: u64,
        start: u64,
        end: u64,
        failure: Option<&str>,
    ) {
        let span = Span::new(label, item, count, start, end).owned_by(owner);
        // Tasks run side by side whatever their kind, so they count as one call.
        let call = if let Label::Balance(ordinal) = label { ordinal } else { 1 << 31 };
        self.services.add(call, owner, count, span.busy);
        self.add(label, span, failure);
    }

    /// Notes a call of `dole_reduce`, on one rank only.
    pub fn reduction(&mut self, ordinal: u64, indices: u64, grain: u64, size: usize) {
        let (size, all) = (size as u64, &mut self.reductions);
        let bytes = indices.div_ceil(grain.max(1)).saturating_mul(size);
        all.all_bytes = all.all_bytes.saturating_add(bytes);
        if bytes > all.most_bytes {
            *all = Reductions { most_bytes: bytes, ordinal, indices, grain, size, ..*all };
        }
    }

    /// Notes that a rank is given no more work, since what failed there succeeded elsewhere.
    pub fn retired(&mut self, rank: usize) {
        if !self.retired.contains(&(rank as u64)) {
            self.retired.push(rank as u64);
        }
    }

    fn add(&mut self, label: Label, mut span: Span, failure: Option<&str>) {
        span.failures = failure.is_some().into();

        let row = match label {
            Label::Loop(_) => 0,
            Label::Balance(_) => 1,
            Label::Kind(index) => FIRST_KIND_ROW + index as usize,
        };
        if row >= self.work.len() {
            self.work.resize(row + 1, Effort::default());
        }
        let failures = span.failures.into();
        self.work[row].add(&Effort { calls: 1, items: span.items, failures, busy: span.busy });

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
        let (services, thinning) = (self.services.rows(), self.services.thinning());
        let tables = [
            bytemuck::bytes_of(&self.times),
            bytemuck::bytes_of(&self.reductions),
            bytemuck::bytes_of(&thinning),
            bytemuck::cast_slice(&services),
            bytemuck::cast_slice(&self.retired),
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
    pub reductions: Reductions,
    pub thinning: u32,
    services: &'a [u8],
    retired: &'a [u8],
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
        let [times, reductions, thinning, services, retired, work, slowest, timeline] =
            [(); 8].map(|()| sections.next().unwrap_or(&[]));
        Self {
            times: rows(times).next().unwrap_or_default(),
            reductions: rows(reductions).next().unwrap_or_default(),
            thinning: rows(thinning).next().unwrap_or_default(),
            services,
            retired,
            work,
            slowest,
            timeline,
            messages: sections.collect(),
        }
    }

    pub fn services(&self) -> Vec<Service> {
        rows(self.services).collect()
    }

    pub fn retired(&self) -> impl Iterator<Item = u64> {
        rows(self.retired)
    }

    /// The work of all loops, of all owned items, and then of each registered callback.
    pub fn work(&self) -> impl Iterator<Item = Effort> {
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
