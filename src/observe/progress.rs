//! Progress on standard error: a bar on a terminal, and occasional lines in a log.

use std::io::{self, IsTerminal, Write};
use std::sync::{Mutex, PoisonError};

use super::text::{clock, duration, printable, rate, seconds};
use crate::time::SECOND;

const REDRAW_INTERVAL: u64 = SECOND / 5;
/// A log's lines come at doubling intervals, between these two.
const FIRST_LINE_AFTER: u64 = SECOND;
const LONGEST_SILENCE: u64 = 60 * SECOND;
/// Work has stalled once nothing has ended for this long, and for this many of the usual intervals.
const LEAST_STALL: u64 = 2 * SECOND;
const STALL_INTERVALS: u64 = 4;
/// A line that wraps cannot be redrawn, so a terminal's stays within this.
const COLUMNS: usize = 79;
const BAR_WIDTH: usize = 20;

/// Shared by the whole process, as its standard error is.
static ALLOWANCE: Mutex<Allowance> = Mutex::new(Allowance::new());

#[derive(Clone, Copy)]
pub enum Item {
    Index(i64),
    Task(i64),
}

/// The unfinished item that started first, with where and when.
#[derive(Clone, Copy)]
pub struct Oldest {
    pub item: Item,
    /// Where every rank has items of its own.
    pub owner: Option<usize>,
    pub rank: usize,
    pub since: u64,
}

impl Oldest {
    fn describe(self, now: u64) -> String {
        let item = match self.item {
            Item::Index(index) => format!("index {index}"),
            Item::Task(id) => format!("task {id}"),
        };
        let whose = self.owner.map(|owner| format!(" of rank {owner}")).unwrap_or_default();
        format!(
            "{item}{whose} has run {} on rank {}",
            duration(now.saturating_sub(self.since)),
            self.rank
        )
    }
}

/// The progress of one loop, or of the tasks up to a `dole_finish`.
pub struct Progress(Meter);

impl Progress {
    pub fn new(what: &str, now: u64) -> Self {
        Self(Meter::new(what, now, io::stderr().is_terminal()))
    }

    /// How much of what is done came from the journal. Checks take a while, so it may grow.
    pub fn set_restored(&mut self, restored: u64) {
        self.0.set_restored(restored);
    }

    /// Cheap when nothing is due.
    /// `oldest` is asked for only when a line is due and nothing has ended for a while.
    #[inline]
    pub fn update_with(
        &mut self,
        now: u64,
        done: u64,
        total: u64,
        oldest: impl FnOnce() -> Option<Oldest>,
    ) {
        self.0.count(now, done);
        if now >= self.0.due {
            show(|allowance| self.0.update(allowance, now, done, total, oldest));
        }
    }

    pub fn finish(self, now: u64, done: u64, total: u64) {
        show(|allowance| self.0.finish(allowance, now, done, total));
    }
}

fn show(text: impl FnOnce(&mut Allowance) -> Option<String>) {
    if let Some(text) = text(&mut ALLOWANCE.lock().unwrap_or_else(PoisonError::into_inner)) {
        // A log that cannot be written is no reason to stop the work.
        _ = io::stderr().write_all(text.as_bytes());
    }
}

/// Rations lines, so that a program of many short loops does not flood its log.
pub(super) struct Allowance {
    /// Time saved up; a line costs `LINE_COST` of it.
    saved: u64,
    last: u64,
}

impl Allowance {
    const LINE_COST: u64 = 30 * SECOND;
    const MOST_SAVED: u64 = 16 * Self::LINE_COST;

    pub const fn new() -> Self {
        Self { saved: Self::MOST_SAVED, last: 0 }
    }

    fn take_line(&mut self, now: u64) -> bool {
        let earned = now.saturating_sub(std::mem::replace(&mut self.last, now));
        self.saved = self.saved.saturating_add(earned).min(Self::MOST_SAVED);
        self.saved.checked_sub(Self::LINE_COST).map(|left| self.saved = left).is_some()
    }
}

/// Decides what to show, and when.
pub(super) struct Meter {
    what: String,
    start: u64,
    restored: u64,
    terminal: bool,
    due: u64,
    shown: bool,
    /// The count of items done, and when it last changed.
    latest: (u64, u64),
}

impl Meter {
    pub fn new(what: &str, now: u64, terminal: bool) -> Self {
        let due = now.saturating_add(if terminal { REDRAW_INTERVAL } else { FIRST_LINE_AFTER });
        Self {
            what: printable(what),
            start: now,
            restored: 0,
            terminal,
            due,
            shown: false,
            latest: (0, now),
        }
    }

    pub fn set_restored(&mut self, restored: u64) {
        self.restored = restored;
    }

    #[inline]
    fn count(&mut self, now: u64, done: u64) {
        if done != self.latest.0 {
            self.latest = (done, now);
        }
    }

    /// For how long nothing has ended, if that is unusual.
    fn stall(&self, now: u64) -> Option<u64> {
        let (done, changed) = self.latest;
        let usual =
            changed.saturating_sub(self.start).checked_div(done.saturating_sub(self.restored));
        let limit = LEAST_STALL.max(usual.unwrap_or(0).saturating_mul(STALL_INTERVALS));
        Some(now.saturating_sub(changed)).filter(|&silence| silence >= limit)
    }

    pub fn update(
        &mut self,
        allowance: &mut Allowance,
        now: u64,
        done: u64,
        total: u64,
        oldest: impl FnOnce() -> Option<Oldest>,
    ) -> Option<String> {
        self.count(now, done);
        if now < self.due {
            return None;
        }
        let silence = (now - self.start).min(LONGEST_SILENCE);
        self.due = now.saturating_add(if self.terminal { REDRAW_INTERVAL } else { silence });
        if !self.terminal && !allowance.take_line(now) {
            return None;
        }
        self.shown = true;
        let left = match self.per_second(now, done) {
            Some(speed) => clock((total.saturating_sub(done) as f64 / speed).ceil() as u64),
            None => "unknown time".into(),
        };
        let figures = match self.stall(now).filter(|_| done < total) {
            None => format!("{}, {left} left", self.figures(now, done, total)),
            Some(silence) => {
                let silence = format!("nothing has ended for {}", duration(silence));
                let news = match oldest().map(|oldest| oldest.describe(now)) {
                    Some(oldest) if self.terminal => oldest,
                    Some(oldest) => format!("{silence}; {oldest}"),
                    None => silence,
                };
                format!("{done}/{total} ({}%), {news}", scaled(done, total, 100))
            }
        };
        Some(if self.terminal { self.bar(&figures, done, total) } else { self.line(&figures) })
    }

    pub fn finish(
        self,
        allowance: &mut Allowance,
        now: u64,
        done: u64,
        total: u64,
    ) -> Option<String> {
        // What was shown unfinished is shown finished.
        if total == 0 || !(allowance.take_line(now) || self.shown) {
            return None;
        }
        let ending = if done < total { "stopped after" } else { "done in" };
        let time = duration(now.saturating_sub(self.start));
        let figures = format!("{}, {ending} {time}", self.figures(now, done, total));
        Some(if self.terminal {
            self.bar(&figures, done, total) + "\n"
        } else {
            self.line(&figures)
        })
    }

    /// `None` until this job has finished something.
    fn per_second(&self, now: u64, done: u64) -> Option<f64> {
        (done > self.restored && now > self.start)
            .then(|| (done - self.restored) as f64 / seconds(now - self.start))
    }

    fn figures(&self, now: u64, done: u64, total: u64) -> String {
        let mut text = format!("{done}/{total} ({}%)", scaled(done, total, 100));
        if self.restored > 0 {
            text += &format!(", {} restored", self.restored);
        }
        if let Some(speed) = self.per_second(now, done) {
            text += &format!(", {}", rate(speed));
        }
        text
    }

    fn line(&self, figures: &str) -> String {
        format!("dole: {}: {figures}\n", self.what)
    }

    fn bar(&self, figures: &str, done: u64, total: u64) -> String {
        let width = COLUMNS.saturating_sub(self.what.len() + figures.len() + 4).min(BAR_WIDTH);
        let filled = "#".repeat(scaled(done, total, width));
        let line = format!("{} [{filled:-<width$}] {figures}", self.what);
        format!("\r{line:<COLUMNS$.COLUMNS$}")
    }
}

/// Rounded down, so that nothing looks complete before it is.
fn scaled(done: u64, total: u64, whole: usize) -> usize {
    (u128::from(done.min(total)) * whole as u128 / u128::from(total.max(1))) as usize
}
