//! Names the likeliest cause of a low efficiency, and its cure.

use super::summary::Summary;
use super::text::{counted, duration, percent};
use super::timeline::Label;

/// Above this there is too little to gain.
const GOOD_EFFICIENCY: f64 = 0.9;
/// The least share of the run that is worth blaming on one cause.
const NOTABLE_SHARE: f64 = 0.2;
/// Callbacks shorter than this, in nanoseconds, are within reach of the cost of handing them out.
const SHORT_CALLBACK: u64 = 50_000;

pub fn advice(summary: &Summary) -> Option<String> {
    if summary.total.work.calls == 0 || summary.efficiency() >= GOOD_EFFICIENCY {
        return None;
    }
    [too_few, one_dominates, too_short, manager_rests, ranks_wait]
        .into_iter()
        .find_map(|cause| cause(summary))
}

fn too_few(summary: &Summary) -> Option<String> {
    let (items, ranks) = (summary.total.work.items, summary.ranks.len() as u64);
    (items < ranks).then(|| {
        let work = counted(items, "task or index", "tasks or indices");
        format!(
            "there was only {work} for {ranks} ranks; divide the work finer, or use fewer ranks"
        )
    })
}

fn one_dominates(summary: &Summary) -> Option<String> {
    let (_, span) = summary.slowest.first()?;
    let share = span.busy as f64 / summary.elapsed.max(1) as f64;
    let typical = (summary.total.work.busy - span.busy) / (summary.total.work.calls - 1).max(1);
    if summary.ranks.len() == 1 || share < NOTABLE_SHARE || span.busy / 2 < typical {
        return None;
    }
    let (what, cure) = match span.label()? {
        Label::Kind(_) => ("task", "split it, or start it first with a priority"),
        Label::Loop(_) if span.items == 1 => ("index", "split it, or put it first in the range"),
        Label::Loop(_) => ("chunk", "try schedule=dynamic, or a smaller chunk or grain"),
    };
    (span.busy >= SHORT_CALLBACK)
        .then(|| format!("one {what} was {:.0}% of the run; {cure}", share * 100.0))
}

fn too_short(summary: &Summary) -> Option<String> {
    let work = summary.total.work;
    let mean = work.busy / work.calls;
    let (what, cure) = if summary.loops.calls > work.calls / 2 {
        ("chunks", "give each loop more work, or raise chunk")
    } else {
        ("tasks", "give each more work, or use a loop")
    };
    (mean < SHORT_CALLBACK)
        .then(|| format!("{what} are too short, at {} on average; {cure}", duration(mean)))
}

fn manager_rests(summary: &Summary) -> Option<String> {
    let manager = summary.ranks.get(summary.run.manager)?;
    let loss = 1.0 - summary.efficiency();
    (manager.work.calls == 0 && summary.share(summary.elapsed) > loss / 2.0).then(|| {
        let ranks = summary.ranks.len();
        format!("the manager, one rank of {ranks}, ran nothing; try manager_works=yes")
    })
}

fn ranks_wait(summary: &Summary) -> Option<String> {
    let (idle, scheduling) = (summary.total.idle, summary.total.scheduling);
    let share = summary.share(idle.max(scheduling));
    let (what, cure) = if idle >= scheduling {
        ("waiting for work", "offer more tasks at once, loosen their rules, or use fewer ranks")
    } else {
        ("scheduling", "move fewer bytes per task, or give each rank a core of its own")
    };
    (share >= NOTABLE_SHARE)
        .then(|| format!("ranks spent {} of the run {what}; {cure}", percent(share)))
}
