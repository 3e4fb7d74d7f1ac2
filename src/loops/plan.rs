//! Cuts a loop into the units that ranks claim.
//!
//! An *item* is an index, or a block of a reduction, counted from zero. Items that a journal has
//! restored are left out, and the rest are numbered densely as *positions*. A *unit* is a run of
//! positions: a chunk of a named schedule, or the smallest chunk of the automatic one.

use std::ops::Range;

use crate::options::Schedule;

#[derive(Clone, Debug)]
pub struct Plan {
    pub schedule: Schedule,
    pub workers: u64,
    pub positions: u64,
    pub units: u64,
    width: u64,
    /// For a guided schedule, a unit and its first position. Claims rise, so it seldom restarts.
    guided: (u64, u64),
    /// Each run of items to do, after its first position. Empty if nothing was restored.
    gaps: Vec<(u64, Range<u64>)>,
}

impl Plan {
    pub fn new(items: u64, schedule: Schedule, chunk: Option<u64>, workers: u64) -> Plan {
        let width = match (schedule, chunk) {
            (Schedule::Static, None) => 0,
            (_, chunk) => chunk.unwrap_or(1),
        };
        let plan = Plan {
            schedule,
            workers,
            positions: 0,
            units: 0,
            width,
            guided: (0, 0),
            gaps: Vec::new(),
        };
        plan.sized(items)
    }

    /// The same plan for only these items, which are disjoint, in this order.
    pub fn restricted(mut self, to_do: Vec<Range<u64>>) -> Plan {
        let mut positions = 0;
        for items in to_do {
            let length = items.end - items.start;
            self.gaps.push((positions, items));
            positions += length;
        }
        self.sized(positions)
    }

    fn sized(mut self, positions: u64) -> Plan {
        self.positions = positions;
        self.units = match self.schedule {
            Schedule::Guided => {
                let next = |&start: &u64| Some(self.guided_end(start));
                std::iter::successors(Some(0), next).take_while(|&start| start < positions).count()
                    as u64
            }
            _ if self.width == 0 => self.workers.min(positions),
            _ => positions.div_ceil(self.width),
        };
        self
    }

    fn guided_end(&self, start: u64) -> u64 {
        let left = self.positions - start;
        start + left.div_ceil(self.workers).max(self.width).min(left)
    }

    /// The first position of a unit, or the end.
    #[inline]
    pub fn start_of(&mut self, unit: u64) -> u64 {
        if self.schedule == Schedule::Guided {
            if self.guided.0 > unit {
                self.guided = (0, 0);
            }
            while self.guided.0 < unit {
                self.guided = (self.guided.0 + 1, self.guided_end(self.guided.1));
            }
            self.guided.1
        } else if self.width == 0 {
            unit * (self.positions / self.workers) + unit.min(self.positions % self.workers)
        } else {
            unit.saturating_mul(self.width).min(self.positions)
        }
    }

    /// Under the automatic schedule: how many positions a unit has.
    pub fn width(&self) -> u64 {
        self.width.max(1)
    }

    /// The consecutive items that `positions` starts with.
    #[inline]
    pub fn items_at(&self, positions: Range<u64>) -> Range<u64> {
        if self.gaps.is_empty() {
            return positions;
        }
        let (first, items) =
            &self.gaps[self.gaps.partition_point(|(first, _)| *first <= positions.start) - 1];
        let start = items.start + (positions.start - first);
        start..start + (positions.end - positions.start).min(items.end - start)
    }
}
