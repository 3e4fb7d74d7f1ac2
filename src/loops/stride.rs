//! How many items a rank runs at once. It is pure: times go in, and counts come out.
//!
//! Short ranges balance best, so a range normally lasts until the next look. But with threads, a
//! device or a set-up for each range, long ones are cheaper for each index. Nothing here knows which:
//! it tries a longer range now and then, and keeps it if that clearly pays.

use crate::balance::{Pace, Policy};
use crate::time::MICROSECOND;

/// Enough to show in one try what a handful of threads gain.
const GROWTH: u64 = 8;
/// Below this, a range's time is mostly Dole's own, and the clock's.
const LEAST_TIMED: u64 = 2 * MICROSECOND;
/// A call that has to find its width is slower than the next, but not by this factor.
const FAR_CHEAPER: u64 = 32;
/// After so many long ranges, the dearest of them must cost at most this share of the cheapest
/// short one. Uneven costs seldom do that by chance.
const PROOFS: [f64; 3] = [0.3, 0.55, 0.75];
/// Where costs are too uneven for that, totals decide after this many.
const MOST_PAIRS: u32 = 8;

#[derive(Clone, Copy, Default)]
struct Samples {
    count: u32,
    total: f64,
    extreme: f64,
}

#[derive(Clone, Copy)]
enum Growth {
    Never,
    /// Until it has been busy this long.
    Resting(u64),
    /// It runs `short` and long ranges in turn. Their samples are the times for one item.
    Trying {
        short: u64,
        shorts: Samples,
        longs: Samples,
    },
    /// `size` is being tried. The size before it cost so much for one item.
    Growing {
        size: u64,
        width: u64,
        cost: f64,
    },
    /// Ranges of `size` are as cheap as any, and those shorter than `width` waste much.
    Wide {
        size: u64,
        width: u64,
        cost: f64,
    },
    /// As the last call was wide and even, all is taken at once, if a range of `width` costs the same.
    Checking {
        size: u64,
        width: u64,
        cost: f64,
    },
    Whole {
        size: u64,
        width: u64,
        cost: f64,
    },
}

#[derive(Clone, Copy)]
pub struct Stride {
    pace: Pace,
    /// The most in a usual range, and the most whatever they gain.
    cap: u64,
    limit: u64,
    /// An item that takes no longer than this plays no part in the loop's time.
    negligible: u64,
    busy: u64,
    growth: Growth,
}

impl Stride {
    pub fn new(cap: u64, limit: u64, grows: bool) -> Stride {
        let growth = if grows { Growth::Resting(0) } else { Growth::Never };
        Stride {
            pace: Pace::default(),
            cap: cap.clamp(1, limit),
            limit,
            negligible: 0,
            busy: 0,
            growth,
        }
    }

    /// For a loop whose items took `mean` in its last call. Long ranges of far cheaper ones gain
    /// nothing, and the next may run into the costly ones.
    pub fn expecting(self, mean: u64) -> Stride {
        Stride { negligible: mean / FAR_CHEAPER, ..self }
    }

    /// Goes on from the `last` call of the same loop. If that was even, `is_surely_the_same` says
    /// whether it can have been another loop of the same shape.
    pub fn after(mut self, last: &Stride, was_even: bool, is_surely_the_same: bool) -> Stride {
        use Growth::*;
        self.pace = last.pace;
        if let (
            Resting(_),
            Growing { size, width, cost }
            | Wide { size, width, cost }
            | Whole { size, width, cost },
        ) = (self.growth, last.growth)
        {
            self.growth = match (was_even, is_surely_the_same) {
                (true, true) => Whole { size, width, cost },
                (true, false) => Checking { size, width, cost },
                (false, _) => Growing { size: width, width, cost },
            };
        }
        self
    }

    /// The next items are unlike the last. They are likely to take `each`, if that is known.
    pub fn foresee(&mut self, each: Option<u64>) {
        self.pace = Pace::default();
        each.into_iter().for_each(|each| self.pace.observe(1, each));
    }

    pub fn stop_growing(&mut self) {
        self.growth = Growth::Never;
    }

    #[inline]
    pub fn each(&self) -> Option<u64> {
        self.pace.each()
    }

    pub fn busy(&self) -> u64 {
        self.busy
    }

    /// Whether ranges are long, or may yet prove cheaper so.
    pub fn needs_neighbours(&self) -> bool {
        !matches!(self.growth, Growth::Never | Growth::Resting(1..))
    }

    /// Ranges shorter than this waste much.
    #[inline]
    pub fn width(&self) -> u64 {
        use Growth::*;
        match self.growth {
            Never | Resting(_) | Trying { .. } => 1,
            Growing { width, .. }
            | Wide { width, .. }
            | Checking { width, .. }
            | Whole { width, .. } => width,
        }
    }

    #[inline]
    fn usual(&self) -> u64 {
        self.pace.fit(Policy::LOOK).clamp(1, self.cap)
    }

    /// How many to run of so many neighbours that are `left`.
    #[inline]
    pub fn next(&self, left: u64) -> u64 {
        let count = match self.growth {
            Growth::Never | Growth::Resting(_) => return self.usual(),
            Growth::Trying { short, shorts, longs }
                if longs.count < shorts.count && left >= 3 * GROWTH * short =>
            {
                GROWTH * short
            }
            Growth::Trying { short, .. } => short,
            Growth::Growing { width, .. } | Growth::Wide { width, .. } if left < 2 * width => left,
            // Half stays behind for others to take.
            Growth::Growing { size, width, .. } | Growth::Wide { size, width, .. } => {
                size.min(left / 2 / width * width)
            }
            Growth::Checking { width, .. } => width,
            Growth::Whole { .. } => left,
        };
        count.min(self.limit)
    }

    #[inline]
    pub fn observe(&mut self, count: u64, took: u64) {
        // Items have turned slow, or the rank was interrupted. A longer range could hold them all.
        let is_surprise = self.pace.each().is_some() && self.pace.fit(took) > 4 * count;
        self.busy += took;
        self.pace.observe(count, took);
        let is_slight = took < LEAST_TIMED.max(count.saturating_mul(self.negligible));
        match self.growth {
            Growth::Never => {}
            Growth::Resting(until) if is_slight || is_surprise || self.busy < until => {}
            // Ranges have no cost worth spreading, whatever slower ones have suggested.
            _ if is_slight => self.growth = Growth::Resting(0),
            Growth::Wide { .. } | Growth::Whole { .. } => {}
            _ => self.learn(count, took as f64 / count as f64),
        }
    }

    fn learn(&mut self, count: u64, each: f64) {
        use Growth::*;
        let first = Samples { count: 1, total: each, extreme: each };
        // Each failed try makes the next much later, so that tries take little of a loop.
        let rest = Resting(self.busy * 2 * GROWTH);
        self.growth = match self.growth {
            Resting(_) => Trying { short: count, shorts: first, longs: Samples::default() },
            Trying { short, shorts, longs } if count > short => {
                let longs = Samples {
                    count: longs.count + 1,
                    total: longs.total + each,
                    extreme: longs.extreme.max(each),
                };
                if longs.total > 0.85 * shorts.total {
                    rest
                } else {
                    Trying { short, shorts, longs }
                }
            }
            // There was no room for a long range.
            Trying { shorts, longs, .. } if longs.count < shorts.count => Resting(0),
            Trying { short, shorts, longs } => {
                let is_proven = longs.extreme
                    <= PROOFS[longs.count.min(3) as usize - 1] * shorts.extreme.min(each)
                    || (longs.count == MOST_PAIRS && longs.total <= PROOFS[1] * shorts.total);
                let shorts = Samples {
                    count: shorts.count + 1,
                    total: shorts.total + each,
                    extreme: shorts.extreme.min(each),
                };
                let (width, cost) = (GROWTH * short, longs.total / f64::from(longs.count));
                match longs.count {
                    _ if is_proven => Growing { size: GROWTH * width, width, cost },
                    MOST_PAIRS => rest,
                    _ => Trying { short, shorts, longs },
                }
            }
            // A range that was remembered is now much dearer, so this is other work.
            Growing { size, width, cost } if size == width && each > 2.0 * cost => Resting(0),
            Growing { size, width, cost } if size == width => {
                Growing { size: GROWTH * size, width, cost: cost.min(each) }
            }
            Growing { size, width, cost } if count > width && each <= 0.7 * cost => {
                Growing { size: GROWTH * size, width: count, cost: each }
            }
            // Shorter ranges waste little, but there is still something to gain.
            Growing { size, width, cost } if count > width && each <= 0.9 * cost => {
                Wide { size: GROWTH * size, width, cost }
            }
            Growing { size, width, cost } => Wide { size, width, cost },
            Checking { size, width, cost } if (0.7 * cost..1.3 * cost).contains(&each) => {
                Whole { size, width, cost }
            }
            Checking { .. } => Resting(0),
            Never | Wide { .. } | Whole { .. } => self.growth,
        };
    }
}
