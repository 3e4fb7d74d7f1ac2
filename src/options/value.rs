//! Reads an option's value, in the ways that people write one.

use std::path::PathBuf;
use std::time::Duration;

use super::environment::JOB_END;
use super::signal::Signal;
use crate::error::{Result, fail};

const YES: [&str; 8] = ["yes", "y", "true", ".true.", "on", "1", "enable", "enabled"];
const NO: [&str; 9] = ["no", "n", "false", ".false.", "off", "0", "disable", "disabled", "none"];
const DURATIONS: &str = "such as 90s, 30min, 1.5h, 2d, hh:mm:ss or days-hours[:minutes]";

pub struct Setting<'a> {
    key: &'a str,
    text: &'a str,
    lower_case: String,
}

impl<'a> Setting<'a> {
    pub fn new(key: &'a str, text: &'a str) -> Self {
        Setting { key, text, lower_case: text.to_ascii_lowercase() }
    }

    /// Whether it is `word`, or another way to say that.
    pub fn is(&self, word: &str) -> bool {
        match word {
            "yes" => YES.contains(&self.lower_case.as_str()),
            "no" => NO.contains(&self.lower_case.as_str()),
            _ => self.lower_case == word,
        }
    }

    fn refuse<T>(&self, cure: &str) -> Result<T> {
        fail!(Argument, "option '{}' cannot be {:?}; {cure}", self.key, self.text)
    }

    pub fn choice<T: Copy, const N: usize>(&self, choices: [(&str, T); N]) -> Result<T> {
        match choices.iter().find(|(word, _)| self.is(word)) {
            Some(&(_, chosen)) => Ok(chosen),
            None => self.refuse(&suggest(self.text, &choices.map(|(word, _)| word))),
        }
    }

    pub fn count(&self, least: u64, most: u64) -> Result<u64> {
        self.count_within(least, most, "give")
    }

    /// Nothing, if it is `word`.
    pub fn count_or(&self, word: &str, least: u64, most: u64) -> Result<Option<u64>> {
        if self.is(word) {
            return Ok(None);
        }
        self.count_within(least, most, &format!("give {word}, or")).map(Some)
    }

    fn count_within(&self, least: u64, most: u64, give: &str) -> Result<u64> {
        match whole_number(&self.lower_case) {
            Some(number) if (least..=most).contains(&number) => Ok(number),
            _ => self.refuse(&format!("{give} a whole number from {least} to {most}")),
        }
    }

    pub fn bytes(&self, most: u64) -> Result<u64> {
        let bytes = match self.text.ends_with(char::is_alphabetic) {
            // As for Slurm and the shell's tools, K is 1024.
            true => parse_size::Config::new().with_binary().parse_size(self.text).ok(),
            false => whole_number(&self.lower_case),
        };
        match bytes {
            Some(bytes) if bytes <= most => Ok(bytes),
            _ => self.refuse(&format!("give a size such as 512, 64K or 2M, of {most} at most")),
        }
    }

    /// `choices` is what the option takes.
    pub fn path(&self, choices: &str) -> Result<Option<PathBuf>> {
        if self.is("no") {
            return Ok(None);
        }
        // Whoever types one of these does not mean a file of that name.
        if ["yes", "stdout", "stderr", "-"].iter().any(|word| self.is(word)) {
            return self.refuse(&format!("give {choices} (./{} if that is its path)", self.text));
        }
        let starts_a_variable = |c: char| c.is_ascii_uppercase() || c == '{' || c == '(';
        if self.text.starts_with(['"', '\'', '~', '$'])
            || self.text.split('$').skip(1).any(|rest| rest.starts_with(starts_a_variable))
        {
            return self.refuse(
                "no shell reads this path, so write it out, with no quotes, '~' or '$' variables",
            );
        }
        Ok(Some(self.text.into()))
    }

    pub fn signal(&self) -> Result<Option<Signal>> {
        if self.is("no") {
            return Ok(None);
        }
        match Signal::named(self.text).filter(|_| !self.is("yes")) {
            None => self.refuse(&format!(
                "give no, or one signal that a program can catch: {}",
                Signal::ALL.map(Signal::name).join(", ")
            )),
            signal => Ok(signal),
        }
    }

    /// In nanoseconds from a moment when `spent` of it had gone by, and the job had `job_left`.
    pub fn deadline(&self, spent: Duration, job_left: Option<Duration>) -> Result<Option<u64>> {
        // A program that works out the time it has left may get 0, and must then stop.
        if self.is("no") && self.text != "0" || self.is("unlimited") || self.is("infinite") {
            return Ok(None);
        }
        let left = match self.lower_case.strip_prefix("end").map(str::trim_start) {
            None => self.duration(&self.lower_case)?.saturating_sub(spent),
            Some(rest) => {
                let Some(margin) = rest.strip_prefix('-') else {
                    return self.refuse("say how long before the job's end, as in end-10min");
                };
                let margin = self.duration(margin.trim_start())?;
                let Some(job_left) = job_left else {
                    return self.refuse(&format!(
                        "{JOB_END} does not hold the job's end, in seconds since 1970; set it, \
                         as Slurm does from version 23.02, or give a time {DURATIONS}"
                    ));
                };
                job_left.saturating_sub(margin)
            }
        };
        Ok(Some(u64::try_from(left.as_nanos()).unwrap_or(u64::MAX)))
    }

    fn duration(&self, text: &str) -> Result<Duration> {
        match with_units(text).or_else(|| as_on_a_clock(text)) {
            Some(duration) => Ok(duration),
            None if as_on_a_clock(&format!("{text}:0")).is_some() => self.refuse(&format!(
                "it is ambiguous: write {text}:00 for hours and minutes, or 0:{text} for minutes \
                 and seconds"
            )),
            None => self.refuse(&format!("give seconds, or a time {DURATIONS}")),
        }
    }
}

pub fn suggest(typed: &str, known: &[&str]) -> String {
    let typed = typed.to_lowercase();
    let scored = known.iter().map(|word| (strsim::jaro_winkler(&typed, word), word));
    let choices = format!("the choices are {}", known.join(", "));
    match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((score, word)) if score > 0.8 => format!("did you mean '{word}'? ({choices})"),
        _ => choices,
    }
}

/// `1000` or `1e3`. Not `1.000`, which is a thousand in much of the world.
fn whole_number(text: &str) -> Option<u64> {
    if !text.contains('e') {
        return text.parse().ok();
    }
    let number: f64 = text.parse().ok()?;
    (number.fract() == 0.0 && (0.0..u64::MAX as f64).contains(&number)).then_some(number as u64)
}

/// `90`, `1.5h` or `1h 30min`. In lower case, so that `30M` is not thirty months.
fn with_units(text: &str) -> Option<Duration> {
    let (number, unit) = text.split_at(text.trim_end_matches(char::is_alphabetic).len());
    if let Ok(number) = number.trim_end().parse::<f64>() {
        // humantime refuses a fraction of an hour that is no whole number of seconds.
        let unit =
            humantime::parse_duration(&format!("1{}", if unit.is_empty() { "s" } else { unit }));
        let seconds = number * unit.ok()?.as_secs_f64();
        let is_a_time = seconds >= 0.0 && seconds.is_finite();
        return is_a_time.then(|| Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX));
    }
    // It would also read `1 30min` as 130 minutes.
    let (words, digit) = (text.split_whitespace(), |c: char| c.is_ascii_digit());
    if words.clone().zip(words.skip(1)).any(|(a, b)| a.ends_with(digit) && b.starts_with(digit)) {
        return None;
    }
    humantime::parse_duration(text).ok()
}

/// Those of Slurm's forms that can mean only one thing: `hours:minutes:seconds`, and
/// `days-hours[:minutes[:seconds]]`.
fn as_on_a_clock(text: &str) -> Option<Duration> {
    let number = |field: &str| field.parse::<u32>().ok().map(u64::from);
    let (days, clock) = match text.split_once('-') {
        Some((days, clock)) => (Some(number(days)?), clock),
        None => (None, text),
    };
    let mut fields: Vec<u64> = clock.split(':').map(number).collect::<Option<_>>()?;
    if days.is_some() && fields.len() < 3 {
        fields.resize(3, 0);
    }
    let [hours, minutes @ ..60, seconds @ ..60] = fields[..] else { return None };
    Some(Duration::from_secs(((days.unwrap_or(0) * 24 + hours) * 60 + minutes) * 60 + seconds))
}
