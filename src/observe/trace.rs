//! Chrome trace JSON: one process, a thread per rank, and an event per line.

use std::fmt::{self, Display, Formatter};
use std::io::{self, Write};

use super::recorder::Recorded;
use super::summary::Observed;
use super::timeline::{Label, Span};

pub fn write(run: &Observed, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, r#"{{"displayTimeUnit":"ms","traceEvents":["#)?;
    write!(out, r#"{{"ph":"M","pid":0,"tid":0,"name":"process_name","args":{{"name":"Dole"}}}}"#)?;
    for (rank, bytes) in run.ranks.iter().enumerate() {
        let role = if rank == run.manager { " (manager)" } else { "" };
        start_event(out, 'M', rank)?;
        write!(out, r#""name":"thread_name","args":{{"name":"rank {rank}{role}"}}}}"#)?;
        start_event(out, 'M', rank)?;
        write!(out, r#""name":"thread_sort_index","args":{{"sort_index":{rank}}}}}"#)?;
        let recorded = Recorded::decode(bytes);
        for span in recorded.timeline() {
            start_event(out, 'X', rank)?;
            write_span(out, &span, &run.name(span.label()), recorded.message(&span).as_deref())?;
        }
    }
    writeln!(out, "\n]}}")
}

fn start_event(out: &mut impl Write, phase: char, rank: usize) -> io::Result<()> {
    write!(out, ",\n{{\"ph\":\"{phase}\",\"pid\":0,\"tid\":{rank},")
}

fn write_span(
    out: &mut impl Write,
    span: &Span,
    name: &str,
    message: Option<&str>,
) -> io::Result<()> {
    let Span { item, items, calls, failures, .. } = *span;
    let (start, length) = (Microseconds(span.start), Microseconds(span.end - span.start));
    write!(out, r#""ts":{start},"dur":{length},"name":"#)?;
    serde_json::to_writer(&mut *out, name)?;
    match span.label() {
        Some(Label::Kind(_)) if calls == 1 => write!(out, r#","cat":"task","args":{{"id":{item}"#),
        Some(Label::Balance(_)) if calls == 1 => {
            write!(out, r#","cat":"balance","args":{{"first":{item},"items":{items}"#)
        }
        _ if calls == 1 => write!(out, r#","cat":"loop","args":{{"first":{item},"items":{items}"#),
        _ => {
            let busy = Microseconds(span.busy);
            write!(out, r#","cat":"merged","args":{{"items":{items},"busy_us":{busy}"#)
        }
    }?;
    if let Some(owner) = span.owner() {
        write!(out, r#","owner":{owner}"#)?;
    }
    if failures > 0 {
        write!(out, r#","failures":{failures}"#)?;
    }
    if let Some(message) = message {
        write!(out, r#","message":"#)?;
        serde_json::to_writer(&mut *out, message)?;
    }
    write!(out, "}}}}")
}

/// Nanoseconds, written exactly: rounding could make neighbours overlap, which viewers reject.
struct Microseconds(u64);

impl Display for Microseconds {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write!(out, "{}.{:03}", self.0 / 1000, self.0 % 1000)
    }
}
