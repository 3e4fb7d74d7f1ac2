//! Which items may have been running when a job was killed, and the order that finds a deadly one.
//!
//! No rank reports what it starts. But ranks work upwards from where finished items end, so the
//! manager can tell from what has finished, and how fast, where they are. Suspects run last, in
//! waves as narrow as a bounded time allows: a job that dies in a wave of one has named its killer.

use std::ops::Range;

use crate::time::SECOND;
use rangemap::{RangeMap, RangeSet};
use serde::{Deserialize, Serialize};

/// How far a rank may be ahead of the note: its news waits a while, and so does the note.
const LAG: u64 = SECOND / 2;
/// A note is rewritten no more often than this.
pub const NOTE_INTERVAL: u64 = SECOND / 10;
/// The time that waves may cost at each degree of suspicion: little beside a turn in a queue.
const PATIENCE: u64 = 30 * SECOND;
const MOST_WAVES: u64 = 1024;
/// Items that were running at two kills get this many waves, however long they take.
const LEAST_WAVES: u64 = 8;
/// These bound the size of the note.
const MOST_GAPS: usize = 4096;
const MOST_WORKS: usize = 16;

/// Greater runs later.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Suspicion {
    pub kills: u8,
    /// False if the last kill came before any item had ended, which leaves all of them possible.
    pub is_likely: bool,
}

/// The suspects of each loop, or batch of tasks, that has any. Latest last.
#[derive(Default, Serialize, Deserialize)]
pub struct Suspects(Vec<(u128, Vec<Accused>)>);

type Accused = (Range<u64>, Suspicion);

impl Suspects {
    pub fn decode(text: &[u8]) -> Suspects {
        postcard::from_bytes(text).unwrap_or_default()
    }

    pub fn encode(&self) -> Vec<u8> {
        if self.0.is_empty() { Vec::new() } else { postcard::to_stdvec(self).unwrap_or_default() }
    }

    pub fn watch(&self, work: u128, ranks: u64) -> Watch {
        let listed = self.0.iter().filter(|(known, _)| *known == work).flat_map(|(_, list)| list);
        let earlier = listed.filter(|(items, _)| !items.is_empty()).cloned().collect();
        let (pending, shares) = Default::default();
        Watch { work, ranks, earlier, pending, shares, began: 0, ended: 0, pace: None, waves: None }
    }

    pub fn update(&mut self, watch: &Watch, now: u64) {
        let list = Vec::from_iter(watch.suspects_if_killed(now));
        self.0.retain(|(work, _)| *work != watch.work);
        if !list.is_empty() {
            self.0.drain(..self.0.len().saturating_sub(MOST_WORKS - 1));
            self.0.push((watch.work, list));
        }
    }
}

/// The waves so far at one degree of suspicion.
struct Waves {
    suspicion: Suspicion,
    count: u64,
    cost: u64,
    /// Whether the last took all that were left, for want of time.
    are_over: bool,
}

/// Follows the items of one loop, or the tasks up to one `dole_finish`.
pub struct Watch {
    work: u128,
    ranks: u64,
    /// What earlier kills left suspect, and has not succeeded since.
    earlier: RangeMap<u64, Suspicion>,
    /// Items that are free to start, and have not ended.
    pending: RangeSet<u64>,
    /// Where ranks would start, given equal shares of those.
    shares: Vec<u64>,
    /// When they were let go, and how many have ended since.
    began: u64,
    ended: u64,
    /// The time of an item before that.
    pace: Option<u64>,
    waves: Option<Waves>,
}

impl Watch {
    pub fn suspicion(&self, item: u64) -> Option<Suspicion> {
        self.earlier.get(&item).copied()
    }

    pub fn suspects(&self) -> &RangeMap<u64, Suspicion> {
        &self.earlier
    }

    /// Starts a pass or a wave.
    pub fn begin(&mut self, items: &[Range<u64>], now: u64) {
        self.pace = self.latest_pace(now).or(self.pace);
        (self.began, self.ended) = (now, 0);
        self.pending.extend(items.iter().cloned());
        let share = (length(items) / self.ranks).max(1);
        self.shares.clear();
        let mut skipped = 0;
        for range in items {
            let (count, first) = (range.end - range.start, self.shares.len() as u64);
            let positions = (first..self.ranks).map(|rank| rank * share - skipped);
            self.shares.extend(positions.take_while(|&at| at < count).map(|at| range.start + at));
            skipped += count;
        }
    }

    pub fn add(&mut self, items: Range<u64>) {
        self.pending.insert(items);
    }

    /// These items will not run now, and stay as suspect as they were.
    pub fn remove(&mut self, items: Range<u64>) {
        self.pending.remove(items);
    }

    /// These items have ended without killing the job.
    pub fn clear(&mut self, items: Range<u64>) {
        self.ended += items.end - items.start;
        self.earlier.remove(items.clone());
        self.pending.remove(items);
    }

    /// These items need not run.
    pub fn acquit(&mut self, items: Range<u64>) {
        self.earlier.remove(items);
    }

    /// Nothing runs any more.
    pub fn end(&mut self) {
        self.pending.clear();
    }

    fn latest_pace(&self, now: u64) -> Option<u64> {
        let each_rank = self.ended.div_ceil(self.ranks);
        now.saturating_sub(self.began).checked_div(each_rank).map(|time| time.max(1))
    }

    /// Whether suspects of this degree that turn up from now on may as well start at once.
    pub fn is_past_waves(&self, suspicion: Suspicion) -> bool {
        self.waves.as_ref().is_some_and(|waves| waves.are_over && suspicion <= waves.suspicion)
    }

    /// A time in which some running item would normally have ended.
    pub fn long_silence(&self, last_ending: u64) -> u64 {
        PATIENCE.max(self.latest_pace(last_ending).or(self.pace).unwrap_or(0).saturating_mul(4))
    }

    /// How many of the `left` items under this suspicion the next wave takes.
    pub fn next_width(&mut self, suspicion: Suspicion, left: u64, now: u64) -> u64 {
        let pace = self.latest_pace(now).or(self.pace);
        let mut waves = (self.waves.take().filter(|waves| waves.suspicion == suspicion))
            .unwrap_or(Waves { suspicion, count: 0, cost: 0, are_over: false });
        let least = if suspicion.kills > 1 && suspicion.is_likely { LEAST_WAVES } else { 1 };
        let widest = left.div_ceil(least.saturating_sub(waves.count).max(1));
        let width = match pace {
            // One for each rank costs little, and gives the pace.
            None if waves.count == 0 => widest.min(self.ranks),
            None => widest,
            // At this pace, no rank had got beyond the likely ones.
            Some(pace) if pace > LAG && suspicion.kills == 1 && !suspicion.is_likely => {
                waves.are_over = true;
                left
            }
            Some(pace) => {
                // A wave leaves ranks idle for about the time of one item.
                waves.cost += pace;
                let affordable = PATIENCE.saturating_sub(waves.cost) / pace;
                let more = affordable.min(MOST_WAVES.saturating_sub(waves.count + 1));
                waves.are_over = more == 0 && waves.count + 1 >= least;
                widest.min(left.div_ceil(more + 1))
            }
        };
        waves.count += 1;
        self.waves = Some(waves);
        width
    }

    fn suspects_if_killed(&self, now: u64) -> RangeMap<u64, Suspicion> {
        let mut suspects = self.earlier.clone();
        let mut accuse = |items: Range<u64>, is_likely| {
            suspects.insert(items.clone(), Suspicion { kills: 1, is_likely });
            for (known, earlier) in self.earlier.overlapping(&items) {
                let kills = earlier.kills.saturating_add(1);
                let both = known.start.max(items.start)..known.end.min(items.end);
                suspects.insert(both, Suspicion { kills, is_likely });
            }
        };
        let mut gaps = Vec::from_iter(self.pending.iter().take(MOST_GAPS).cloned());
        let pace = self.latest_pace(now);
        if pace.is_none() {
            gaps.iter().for_each(|gap| accuse(gap.clone(), false));
        }
        // A rank has one item in hand, one whose result is on its way, and those of the lag.
        let depth = 2 + pace.map_or(0, |pace| LAG.div_ceil(pace));
        let front =
            |gap: Range<u64>, depth: u64| gap.start..gap.end.min(gap.start.saturating_add(depth));
        for &start in &self.shares {
            if let Some(gap) = self.pending.get(&start) {
                accuse(front(start..gap.end, depth), true);
            }
        }
        // Several ranks may be in one gap, so long gaps get what short ones cannot hold.
        let mut unplaced = depth.saturating_mul(self.ranks);
        gaps.sort_by_key(|gap| gap.end - gap.start);
        for (placed, gap) in gaps.iter().enumerate() {
            let likely = front(gap.clone(), (unplaced / (gaps.len() - placed) as u64).max(2));
            unplaced = unplaced.saturating_sub(likely.end - likely.start);
            accuse(likely, true);
        }
        suspects
    }
}

pub fn length<'a>(ranges: impl IntoIterator<Item = &'a Range<u64>>) -> u64 {
    ranges.into_iter().map(|range| range.end - range.start).sum()
}

/// What to say as the suspects of some degree begin, if `names` are all that is left to run.
pub fn last_words(suspicion: Suspicion, count: u64, names: &[String]) -> String {
    let more = count - names.len() as u64;
    let more = if more > 0 { format!(" and {more} more") } else { String::new() };
    let when = match suspicion.kills {
        1 => "a job was killed".to_owned(),
        kills => format!("each of {kills} jobs was killed, and may be the cause"),
    };
    format!(
        "left until last, and starting now: {}{more}, which may have been running when {when}",
        names.join(", ")
    )
}

/// How many items [`last_words`] names.
pub const MOST_NAMED: usize = 8;
