//! Reads `key=value, key=value`.

use std::time::Duration;

use super::value::{Setting, suggest};
use super::{ManagerWorks, OnError, Options, Order, ReportTo, Resume, Schedule, Transport};
use crate::error::{Result, fail};

pub const KEYS: [&str; 19] = [
    "manager",
    "manager_works",
    "transport",
    "ranks_per_host",
    "schedule",
    "chunk",
    "order",
    "task_slots",
    "task_bytes",
    "result_bytes",
    "on_error",
    "retries",
    "journal",
    "resume",
    "deadline",
    "stop_on",
    "progress",
    "report",
    "trace",
];

const MAX_TEXT_BYTES: usize = 1 << 16;
const MAX_SLOTS: u64 = 1 << 20;
const MAX_INT: u64 = i32::MAX as u64;
/// Some editors start a file with this.
const BYTE_ORDER_MARK: char = '\u{feff}';

/// Where a `dole_create` stands in time.
#[derive(Clone, Copy, Default)]
pub struct Moment {
    /// How much of a deadline had gone by before it.
    pub spent: Duration,
    pub job_left: Option<Duration>,
}

/// Splits `text` into known keys and their values.
pub fn pairs(text: &str) -> Result<Vec<(&'static str, &str)>> {
    if text.len() > MAX_TEXT_BYTES {
        fail!(Argument, "the options are {} bytes long; the limit is {MAX_TEXT_BYTES}", text.len());
    }
    let items = text.trim_start_matches(BYTE_ORDER_MARK).split([',', ';', '\n', '\r']);
    items.map(str::trim).filter(|item| !item.is_empty()).map(pair).collect()
}

fn pair(item: &str) -> Result<(&'static str, &str)> {
    let Some((name, value)) = item.split_once('=') else {
        fail!(
            Argument,
            "option {item:?} has no value; write key=value, with commas between options"
        );
    };
    let (name, value) = (name.trim(), value.trim());
    let plain = plain_key(name);
    let Some(key) = KEYS.into_iter().find(|&key| key == plain) else {
        fail!(Argument, "unknown option {name:?}; {}", suggest(name, &KEYS));
    };
    if value.is_empty() {
        fail!(Argument, "option '{key}' has no value after its '='");
    }
    // A path would swallow the next option without a word.
    if let Some(next) = run_on_key(value) {
        fail!(Argument, "{key}={value:?} runs on into option '{next}'; put a comma between them");
    }
    Ok((key, value))
}

/// Keeps the length of `typed`.
fn plain_key(typed: &str) -> String {
    typed.to_ascii_lowercase().replace('-', "_")
}

/// The option whose `key=` is inside `value`. At the end of a longer word it counts only with a
/// value of its own, so `outprogress=yes` has lost a comma, and `border=3` is a folder's name.
fn run_on_key(value: &str) -> Option<&'static str> {
    let plain = plain_key(value);
    let mut pieces = plain.split('=').zip(value.split('=').skip(1));
    pieces.find_map(|(before, after)| {
        KEYS.into_iter().find(|key| {
            before.trim_end().strip_suffix(key).is_some_and(|start| {
                !start.ends_with(char::is_alphabetic)
                    || assign(&mut Options::default(), key, after.trim(), Moment::default()).is_ok()
            })
        })
    })
}

pub fn assign(options: &mut Options, key: &str, text: &str, clock: Moment) -> Result<()> {
    let value = Setting::new(key, text);
    match key {
        "manager" => {
            options.all_manage = value.is("all");
            options.manager = value.count_or("all", 0, MAX_INT)?.unwrap_or(0) as usize;
        }
        "manager_works" => {
            use ManagerWorks::*;
            options.manager_works = value.choice([("auto", Auto), ("yes", Yes), ("no", No)])?;
        }
        "transport" => {
            use Transport::*;
            options.transport =
                value.choice([("auto", Auto), ("rma", Rma), ("messages", Messages)])?;
        }
        "ranks_per_host" => {
            options.ranks_per_host = value.count_or("auto", 1, MAX_INT)?.map(|n| n as usize);
        }
        "schedule" => {
            use Schedule::*;
            options.schedule = value.choice([
                ("auto", Auto),
                ("static", Static),
                ("dynamic", Dynamic),
                ("guided", Guided),
            ])?;
        }
        "chunk" => options.chunk = value.count_or("auto", 1, i64::MAX as u64)?,
        "order" => {
            use Order::*;
            options.order = value.choice([("completion", Completion), ("insertion", Insertion)])?;
        }
        "task_slots" => options.task_slots = value.count(1, MAX_SLOTS)? as usize,
        "task_bytes" => options.task_bytes = value.bytes(MAX_INT)? as usize,
        "result_bytes" => options.result_bytes = value.bytes(MAX_INT)? as usize,
        "on_error" => {
            use OnError::*;
            options.on_error = value.choice([("stop", Stop), ("continue", Continue)])?;
        }
        "retries" if value.is("no") => options.retries = 0,
        "retries" => options.retries = value.count(0, MAX_INT)? as u32,
        "journal" => options.journal = value.path("no or a folder")?,
        "resume" => {
            use Resume::*;
            options.resume =
                value.choice([("strict", Strict), ("checked", Checked), ("trusted", Trusted)])?;
        }
        "deadline" => options.deadline = value.deadline(clock.spent, clock.job_left)?,
        "stop_on" => options.stop_on = value.signal()?,
        "progress" => options.progress = value.choice([("no", false), ("yes", true)])?,
        "report" if value.is("yes") => options.report = ReportTo::Text,
        "report" => {
            options.report = value.path("yes, no or a file")?.map_or(ReportTo::No, ReportTo::Json);
        }
        "trace" => options.trace = value.path("no or a file")?,
        _ => fail!(Internal, "option '{key}' has no reader"),
    }
    Ok(())
}
