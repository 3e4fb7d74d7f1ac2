//! Says who waits for what, once nothing can run.

use std::collections::BTreeSet;

use super::definitions::FIRST_SERIALIZER;
use super::forest::Forest;
use super::frame::{Destination, FrameKey, FrameState, Frames, Inherited};
use super::{Definitions, Kind};
use crate::schedule::{Obstacle, Scheduler};

/// How many waits, and how many holders of each serializer, a message lists.
const WAITS: usize = 6;
const HOLDERS: usize = 3;

pub struct Deadlock<'a> {
    definitions: &'a Definitions,
    frames: &'a Frames,
    scheduler: &'a Scheduler<FrameKey>,
}

impl<'a> Deadlock<'a> {
    pub fn new(definitions: &'a Definitions, forest: &'a Forest) -> Self {
        Deadlock { definitions, frames: forest.frames(), scheduler: forest.scheduler() }
    }

    pub fn describe(&self) -> String {
        let mut waits = Vec::new();
        for (key, frame) in self.frames.iter() {
            if let FrameState::Closed { task, run, .. } = &frame.state
                && let Some(obstacle) = self.scheduler.obstacle(*task)
            {
                waits.push((key, run.kind, obstacle));
            }
        }
        // A deadlock is made by parts that wait while holding something; the rest queue behind it.
        waits.sort_by_key(|&(key, ..)| {
            let frame = &self.frames[key];
            (matches!(frame.destination, Destination::Result(_)), frame.context.root)
        });
        // The first to wait for each thing tells most, so repeats come last.
        let mut seen = BTreeSet::new();
        let (firsts, repeats): (Vec<_>, Vec<_>) = waits.iter().partition(|wait| match wait.2 {
            Obstacle::Serializer(serializer) => seen.insert((serializer, false)),
            Obstacle::Turn(line) => seen.insert((line.serializer(), true)),
            Obstacle::Rival(_) => true,
        });
        let mut lines: Vec<String> = (firsts.into_iter().chain(repeats).take(WAITS))
            .map(|(key, kind, obstacle)| self.describe_wait(*key, *kind, obstacle))
            .collect();
        if waits.len() > WAITS {
            lines.push(format!("{} more wait", waits.len() - WAITS));
        }
        format!(
            "deadlock: {}. Take nested serializers in one order, or all in one list of rules",
            lines.join("; ")
        )
    }

    fn describe_wait(&self, gate: FrameKey, kind: Kind, obstacle: &Obstacle<FrameKey>) -> String {
        let task = |frame| self.describe_insertion(frame);
        let handle = |serializer: u32| FIRST_SERIALIZER + i64::from(serializer);
        let who = match self.frames[gate].destination {
            Destination::Result(_) => task(gate),
            Destination::Part(..) => format!("{:?} in {}", self.definitions.name(kind), task(gate)),
        };
        match *obstacle {
            Obstacle::Serializer(serializer) => {
                let mut holders = self.scheduler.holders(serializer);
                let mut names: Vec<String> = holders.by_ref().take(HOLDERS).map(task).collect();
                if let others @ 1.. = holders.count() {
                    names.push(format!("{others} more"));
                }
                let names = names.join(" and ");
                format!("{who} waits for serializer {}, held by {names}", handle(serializer))
            }
            Obstacle::Turn(line) => {
                format!("{who} waits for its turn on serializer {}", handle(line.serializer()))
            }
            Obstacle::Rival(rival) => format!("{who} may not overlap {}", task(rival)),
        }
    }

    /// Names the insertion that a frame is part of.
    fn describe_insertion(&self, frame: FrameKey) -> String {
        let Inherited { root, origin, .. } = self.frames[frame].context;
        let gate = self.frames.gate_of(root).expect("it is live");
        let Destination::Result(kind) = self.frames[gate].destination else {
            unreachable!("an insertion's gate gives its result")
        };
        match kind {
            0 => format!("task {origin}"),
            _ => format!("task {origin} ({:?})", self.definitions.name(kind)),
        }
    }
}
