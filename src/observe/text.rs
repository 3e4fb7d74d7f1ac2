//! Numbers and users' words, as people read them.

use std::borrow::Cow;

/// A user's name on one line, with whatever could steer a terminal written as an escape.
pub fn printable(name: &str) -> String {
    let mut text = String::new();
    for character in shortened(name, 200).chars() {
        match character {
            '"' | '\'' | '\\' => text.push(character),
            _ => text.extend(character.escape_debug()),
        }
    }
    text
}

pub fn shortened(text: &str, most_characters: usize) -> Cow<'_, str> {
    match text.char_indices().nth(most_characters) {
        Some((cut, _)) => format!("{}...", &text[..cut]).into(),
        None => text.into(),
    }
}

pub fn counted(count: u64, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

pub fn percent(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}

pub fn seconds(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / 1e9
}

pub fn duration(nanoseconds: u64) -> String {
    let in_units = |unit: f64, name| format!("{} {name}", three_digits(nanoseconds as f64 / unit));
    match nanoseconds {
        0..1_000 => format!("{nanoseconds} ns"),
        1_000..1_000_000 => in_units(1e3, "us"),
        1_000_000..1_000_000_000 => in_units(1e6, "ms"),
        1_000_000_000..600_000_000_000 => in_units(1e9, "s"),
        _ => clock(nanoseconds / 1_000_000_000),
    }
}

/// As `[days-]hh:mm:ss`, the way batch systems and the `deadline` option write it.
pub fn clock(seconds: u64) -> String {
    let time = format!("{:02}:{:02}:{:02}", seconds / 3600 % 24, seconds / 60 % 60, seconds % 60);
    match seconds / 86_400 {
        0 => time,
        days => format!("{days}-{time}"),
    }
}

pub fn rate(per_second: f64) -> String {
    let (scale, unit) = match per_second {
        1e9.. => (1e-9, "G/s"),
        1e6.. => (1e-6, "M/s"),
        1e3.. => (1e-3, "k/s"),
        0.1.. => (1.0, "/s"),
        _ => (3600.0, "/h"),
    };
    format!("{}{unit}", three_digits(per_second * scale))
}

fn three_digits(number: f64) -> String {
    let decimals = usize::from(number < 99.95) + usize::from(number < 9.995);
    format!("{number:.decimals$}")
}
