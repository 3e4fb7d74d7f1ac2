//! Progress on standard error: a bar on a terminal, and occasional lines in a log.

use std::io::{self, IsTerminal, Write};
use std::sync::{Mutex, PoisonError};

use super::text::{clock, duration, printable, rate, seconds};

const SECOND: u64 = 1_000_000_000;
const REDRAW_INTERVAL: u64 = SECOND / 5;
/// A log's lines come at doubling intervals, between these two.
const FIRST_LINE_AFTER: u64 = SECOND;
const LONGEST_SILENCE: u64 = 60 * SECOND;
/// A line that wraps cannot be redrawn, so a terminal's stays within this.
const COLUMNS: usize = 79;
const BAR_WIDTH: usize = 20;

/// Shared by the whole process, as its standard error is.
static ALLOWANCE: Mutex<Allowance> = Mutex::new(Allowance::new());

/// The progress of one loop, or of the tasks up to a `dole_finish`.
pub struct Progress(Meter);

impl Progress {
    /// `restored` is how much of what will be counted as done came from the journal.
    pub fn new(what: &str, now: u64, restored: u64) -> Self {
        Self(Meter::new(what, now, restored, io::stderr().is_terminal()))
    }

    /// Cheap when nothing is due.
    #[inline]
    pub fn update(&mut self, now: u64, done: u64, total: u64) {
        if now >= self.0.due {
            show(|allowance| self.0.update(allowance, now, done, total));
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
}

impl Meter {
    pub fn new(what: &str, now: u64, restored: u64, terminal: bool) -> Self {
        let due = now.saturating_add(if terminal { REDRAW_INTERVAL } else { FIRST_LINE_AFTER });
        Self { what: printable(what), start: now, restored, terminal, due, shown: false }
    }

    pub fn update(
        &mut self,
        allowance: &mut Allowance,
        now: u64,
        done: u64,
        total: u64,
    ) -> Option<String> {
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
        let figures = format!("{}, {left} left", self.figures(now, done, total));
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
