//! Reads `key=value, key=value`.

use std::path::PathBuf;

use super::{ManagerWorks, OnError, Options, Order, Report, Resume, Schedule, Transport};
use crate::error::{Result, fail};

pub(super) const KEYS: [&str; 18] = [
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
    "progress",
    "report",
    "trace",
];

const MAX_TEXT_BYTES: usize = 1 << 16;
const MAX_SLOTS: u64 = 1 << 20;
const MAX_INT: u64 = i32::MAX as u64;

/// Splits `text` into known keys and their values.
pub fn pairs(text: &str) -> Result<Vec<(&'static str, &str)>> {
    if text.len() > MAX_TEXT_BYTES {
        fail!(Argument, "the options are {} bytes long; the limit is {MAX_TEXT_BYTES}", text.len());
    }
    text.split(',').map(str::trim).filter(|item| !item.is_empty()).map(pair).collect()
}

fn pair(item: &str) -> Result<(&'static str, &str)> {
    let Some((name, value)) = item.split_once('=') else {
        fail!(
            Argument,
            "option {item:?} has no value; write key=value, with commas between options"
        );
    };
    let (name, value) = (name.trim(), value.trim());
    let Some(key) = KEYS.into_iter().find(|key| key.eq_ignore_ascii_case(name)) else {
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

fn run_on_key(value: &str) -> Option<&'static str> {
    let (before, _) = value.split_once('=')?;
    let (_, word) = before.trim_end().rsplit_once(|c: char| c.is_whitespace() || c == ';')?;
    KEYS.into_iter().find(|key| key.eq_ignore_ascii_case(word))
}

fn suggest(typed: &str, known: &[&str]) -> String {
    let typed = typed.to_lowercase();
    let scored = known.iter().map(|word| (strsim::jaro_winkler(&typed, word), word));
    let choices = format!("the choices are {}", known.join(", "));
    match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((score, word)) if score > 0.8 => format!("did you mean '{word}'? ({choices})"),
        _ => choices,
    }
}

pub fn assign(options: &mut Options, key: &str, text: &str) -> Result<()> {
    let value = Value { key, text };
    match key {
        "manager" => options.manager = value.number(0, MAX_INT)? as usize,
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
            options.ranks_per_host = value.number_or_auto(MAX_INT)?.map(|n| n as usize);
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
        "chunk" => options.chunk = value.number_or_auto(i64::MAX as u64)?,
        "order" => {
            use Order::*;
            options.order = value.choice([("completion", Completion), ("insertion", Insertion)])?;
        }
        "task_slots" => options.task_slots = value.number(1, MAX_SLOTS)? as usize,
        "task_bytes" => options.task_bytes = value.number(0, MAX_INT)? as usize,
        "result_bytes" => options.result_bytes = value.number(0, MAX_INT)? as usize,
        "on_error" => {
            use OnError::*;
            options.on_error = value.choice([("stop", Stop), ("continue", Continue)])?;
        }
        "retries" => options.retries = value.number(0, MAX_INT)? as u32,
        "journal" => options.journal = value.path()?,
        "resume" => {
            use Resume::*;
            options.resume =
                value.choice([("strict", Strict), ("checked", Checked), ("trusted", Trusted)])?;
        }
        "deadline" => options.deadline = value.nanoseconds()?,
        "progress" => options.progress = value.choice([("no", false), ("yes", true)])?,
        "report" if value.is("yes") => options.report = Report::Text,
        "report" => options.report = value.path()?.map_or(Report::No, Report::Json),
        "trace" => options.trace = value.path()?,
        _ => fail!(Internal, "option '{key}' has no reader"),
    }
    Ok(())
}

struct Value<'a> {
    key: &'a str,
    text: &'a str,
}

impl Value<'_> {
    fn is(&self, word: &str) -> bool {
        self.text.eq_ignore_ascii_case(word)
    }

    fn refuse<T>(&self, cure: &str) -> Result<T> {
        fail!(Argument, "option '{}' cannot be {:?}; {cure}", self.key, self.text)
    }

    fn choice<T: Copy, const N: usize>(&self, choices: [(&str, T); N]) -> Result<T> {
        match choices.iter().find(|(word, _)| self.is(word)) {
            Some(&(_, chosen)) => Ok(chosen),
            None => self.refuse(&suggest(self.text, &choices.map(|(word, _)| word))),
        }
    }

    fn number(&self, least: u64, most: u64) -> Result<u64> {
        match self.text.parse() {
            Ok(number) if (least..=most).contains(&number) => Ok(number),
            _ => self.refuse(&format!("give a whole number from {least} to {most}")),
        }
    }

    fn number_or_auto(&self, most: u64) -> Result<Option<u64>> {
        if self.is("auto") { Ok(None) } else { self.number(1, most).map(Some) }
    }

    fn path(&self) -> Result<Option<PathBuf>> {
        if self.is("no") {
            return Ok(None);
        }
        // Whoever types one of these means a switch, not a file of that name.
        if ["yes", "true", "false", "on", "off", "0", "1"].iter().any(|word| self.is(word)) {
            let yes = if self.key == "report" { "yes, " } else { "" };
            return self
                .refuse(&format!("give {yes}no or a path (./{} if you mean that)", self.text));
        }
        if self.text.starts_with(['"', '\'', '~']) {
            return self.refuse("no shell reads this path, so write it without quotes or '~'");
        }
        Ok(Some(self.text.into()))
    }

    fn nanoseconds(&self) -> Result<Option<u64>> {
        if self.is("no") {
            return Ok(None);
        }
        let seconds = self.text.parse().ok().or_else(|| clock_seconds(self.text));
        match seconds {
            Some(seconds) if seconds >= 0.0 && f64::is_finite(seconds) => {
                Ok(Some((seconds * 1e9) as u64))
            }
            _ => self.refuse("give seconds, such as 90 or 1.5, or [days-]hh:mm:ss"),
        }
    }
}

fn clock_seconds(text: &str) -> Option<f64> {
    let (days, clock) = text.split_once('-').unwrap_or(("0", text));
    let fields = [days].into_iter().chain(clock.split(':'));
    let fields: Vec<u32> = fields.map(|field| field.parse().ok()).collect::<Option<_>>()?;
    let [days, hours, minutes @ ..60, seconds @ ..60] = fields[..] else { return None };
    let hours = f64::from(days) * 24.0 + f64::from(hours);
    Some(hours * 3600.0 + f64::from(minutes * 60 + seconds))
}
