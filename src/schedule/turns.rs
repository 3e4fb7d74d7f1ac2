//! Lines of numbered turns. A turn comes once all before it have passed, and passes when its task
//! starts or when it is given up.

use std::collections::BTreeMap;
use std::ops::Range;

use super::TaskKey;

/// What a line puts in order. The numbers are serializers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Line {
    /// The tasks that take this serializer in order.
    Use(u32),
    /// The starts of the computations that contain such tasks.
    Start(u32),
    /// The parts that hold `outer` around such tasks. If a later one took the last place, it would
    /// wait inside for an earlier one that cannot get in.
    Entry { inner: u32, outer: u32 },
}

impl Line {
    /// The serializer whose order this line keeps.
    pub fn serializer(self) -> u32 {
        match self {
            Line::Use(serializer) | Line::Start(serializer) => serializer,
            Line::Entry { inner, .. } => inner,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Turn {
    pub line: Line,
    pub number: u64,
}

#[derive(Default)]
pub struct Lines(BTreeMap<Line, LineState>);

#[derive(Default)]
struct LineState {
    current: u64,
    reserved: u64,
    /// What is known of turns after the current one.
    ahead: BTreeMap<u64, Ahead>,
}

enum Ahead {
    Awaited(TaskKey),
    PassedUntil(u64),
}

impl Lines {
    pub fn reserve(&mut self, line: Line, count: u64) -> Range<u64> {
        let progress = self.0.entry(line).or_default();
        progress.reserved += count;
        progress.reserved - count..progress.reserved
    }

    pub fn has_come(&self, turn: Turn) -> bool {
        self.0[&turn.line].current == turn.number
    }

    /// If the turn has not come, notes that this task awaits it.
    pub fn must_wait(&mut self, turn: Turn, key: TaskKey) -> bool {
        let progress = self.progress(turn.line);
        let waits = progress.current != turn.number;
        if waits {
            progress.ahead.insert(turn.number, Ahead::Awaited(key));
        }
        waits
    }

    /// Returns the task whose turn comes as a result.
    pub fn pass(&mut self, line: Line, turns: Range<u64>) -> Option<TaskKey> {
        if turns.is_empty() {
            return None;
        }
        let progress = self.progress(line);
        if turns.start != progress.current {
            progress.ahead.insert(turns.start, Ahead::PassedUntil(turns.end));
            return None;
        }
        progress.current = turns.end;
        loop {
            match progress.ahead.remove(&progress.current)? {
                Ahead::Awaited(key) => return Some(key),
                Ahead::PassedUntil(end) => progress.current = end,
            }
        }
    }

    fn progress(&mut self, line: Line) -> &mut LineState {
        self.0.get_mut(&line).expect("turns are reserved first")
    }
}
