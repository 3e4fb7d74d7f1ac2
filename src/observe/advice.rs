//! Names the likeliest cause of a low efficiency, and a cure that suits the sort of work.

use super::summary::Summary;
use super::text::{counted, duration, percent};
use super::timeline::Label;

/// Above this there is too little to gain.
const GOOD_EFFICIENCY: f64 = 0.9;
/// The least share of the run that is worth blaming on one cause.
const NOTABLE_SHARE: f64 = 0.2;
/// Callbacks shorter than this, in nanoseconds, are within reach of the cost of handing them out.
const SHORT_CALLBACK: u64 = 50_000;
/// A block's value is filled with the identity and then combined, at best at the speed of memory.
const VALUE_BYTES_PER_NANOSECOND: u64 = 8;
/// With values this large, they are the likeliest cause of time spent scheduling.
const LARGE_VALUE: u64 = 16 << 10;
/// Enough blocks to balance within a few percent.
const BLOCKS_PER_RANK: u64 = 32;

/// The sort of work that took the most time.
#[derive(Clone, Copy)]
enum Dominant {
    Loops,
    Owned,
    Tasks,
}

fn main_sort(summary: &Summary) -> Dominant {
    let Summary { total, loops, owned, .. } = summary;
    let tasks =
        (total.work.busy - loops.busy - owned.busy, total.work.calls - loops.calls - owned.calls);
    let sorts = [
        (tasks, Dominant::Tasks),
        ((owned.busy, owned.calls), Dominant::Owned),
        ((loops.busy, loops.calls), Dominant::Loops),
    ];
    sorts.into_iter().max_by_key(|(amount, _)| *amount).map_or(Dominant::Tasks, |(_, sort)| sort)
}

pub fn advice(summary: &Summary) -> Option<String> {
    if summary.total.work.calls == 0 {
        return None;
    }
    // Handling large values can pass for useful work, so efficiency does not show it.
    grain_too_fine(summary).or_else(|| {
        let causes = [too_few, one_dominates, too_short, manager_rests, ranks_wait].into_iter();
        causes.filter(|_| summary.efficiency() < GOOD_EFFICIENCY).find_map(|cause| cause(summary))
    })
}

fn grain_too_fine(summary: &Summary) -> Option<String> {
    let reductions = summary.reductions;
    let better = reductions.indices.div_ceil(BLOCKS_PER_RANK * summary.ranks.len() as u64);
    let least = reductions.all_bytes / VALUE_BYTES_PER_NANOSECOND;
    let measured = if reductions.size >= LARGE_VALUE { summary.total.scheduling } else { 0 };
    let is_costly = summary.share(least.max(measured)) >= NOTABLE_SHARE / 2.0;
    (is_costly && better / 2 >= reductions.grain.max(1)).then(|| {
        format!(
            "the reduction in loop {} combines {} values of {} bytes; try a grain of {better} \
             instead of {}, though that may change its last bits",
            reductions.ordinal,
            reductions.indices.div_ceil(reductions.grain.max(1)),
            reductions.size,
            reductions.grain
        )
    })
}

fn too_few(summary: &Summary) -> Option<String> {
    let (items, ranks) = (summary.total.work.items, summary.ranks.len() as u64);
    let work = match main_sort(summary) {
        Dominant::Loops => counted(items, "index", "indices"),
        Dominant::Owned => counted(items, "item", "items"),
        Dominant::Tasks => counted(items, "task", "tasks"),
    };
    (items < ranks).then(|| {
        format!("only {work} ran on {ranks} ranks; divide the work finer, or use fewer ranks")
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
        Label::Balance(_) if span.items == 1 => {
            ("item", "split it, or put it first in its rank's array")
        }
        Label::Balance(_) => ("range of items", "try a callback that takes one item"),
    };
    (span.busy >= SHORT_CALLBACK)
        .then(|| format!("one {what} was {:.0}% of the run; {cure}", share * 100.0))
}

fn too_short(summary: &Summary) -> Option<String> {
    let work = summary.total.work;
    let mean = work.busy / work.calls;
    let (what, cure) = match main_sort(summary) {
        Dominant::Loops => ("chunks", "give each loop more work, or raise chunk"),
        Dominant::Owned => {
            ("ranges of items", "balance more work in each call, or use a plain loop")
        }
        Dominant::Tasks => ("tasks", "give each more work, or use a loop"),
    };
    (mean < SHORT_CALLBACK)
        .then(|| format!("{what} are too short, at {} on average; {cure}", duration(mean)))
}

fn manager_rests(summary: &Summary) -> Option<String> {
    let manager = summary.ranks.get(summary.run.manager).filter(|_| summary.movement.is_none())?;
    let loss = 1.0 - summary.efficiency();
    (manager.work.calls == 0 && summary.share(summary.elapsed) > loss / 2.0).then(|| {
        let ranks = summary.ranks.len();
        format!("the manager, one rank of {ranks}, ran nothing; try manager_works=yes")
    })
}

fn ranks_wait(summary: &Summary) -> Option<String> {
    let (idle, scheduling) = (summary.total.idle, summary.total.scheduling);
    let share = summary.share(idle.max(scheduling));
    let what = if idle >= scheduling { "waiting for work" } else { "scheduling" };
    let cure = match (main_sort(summary), idle >= scheduling) {
        (Dominant::Loops, true) => {
            "give each loop more indices, enter it at the same time on all ranks, or use fewer ranks"
        }
        (Dominant::Owned, true) => {
            "balance more items in each call, enter it at the same time on all ranks, or use fewer ranks"
        }
        (Dominant::Tasks, true) => {
            "offer more tasks at once, loosen their rules, or use fewer ranks"
        }
        (Dominant::Loops, false) => {
            "ask for results on fewer ranks, make them smaller, or give each rank a core of its own"
        }
        (Dominant::Owned, false) => {
            "make inputs and results smaller, or give each rank a core of its own"
        }
        (Dominant::Tasks, false) => {
            "move fewer bytes per task, or give each rank a core of its own"
        }
    };
    (share >= NOTABLE_SHARE)
        .then(|| format!("ranks spent {} of the run {what}; {cure}", percent(share)))
}
