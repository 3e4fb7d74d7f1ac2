//! Cuts a loop into the units that ranks claim.
//!
//! An *item* is an index, or a block of a reduction, counted from zero. Items that a journal has
//! restored are left out, and the rest are numbered densely as *positions*. A *unit* is a run of
//! positions: a chunk of a named schedule, or the smallest chunk of the automatic one.
//! Ranks queue *tickets*. Each stands for a unit, so that a rank's block of tickets can be spread
//! over the loop in tiles.

use std::ops::Range;

use super::tiles::{Tiles, Tiling};
use crate::options::Schedule;

#[derive(Clone, Debug)]
pub struct Plan {
    schedule: Schedule,
    workers: u64,
    positions: u64,
    units: u64,
    width: u64,
    tiles: Tiles,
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
            tiles: Tiles::default(),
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

    pub fn tiled(mut self, tiling: Tiling) -> Plan {
        if self.schedule == Schedule::Auto {
            self.tiles = Tiles::new(self.units, self.workers, tiling);
        }
        self
    }

    #[inline]
    pub fn schedule(&self) -> Schedule {
        self.schedule
    }

    pub fn positions(&self) -> u64 {
        self.positions
    }

    pub fn units(&self) -> u64 {
        self.units
    }

    /// Under the automatic schedule: the tickets that a worker starts with.
    pub fn share(&self, worker: u64) -> [Range<u64>; 2] {
        let block = self.tiles.block();
        let (tiled, rest) = (block * self.workers, self.units - block * self.workers);
        let start =
            |worker: u64| tiled + worker * (rest / self.workers) + worker.min(rest % self.workers);
        [worker * block..(worker + 1) * block, start(worker)..start(worker + 1)]
    }

    /// Under the static schedule: a worker's n-th unit.
    pub fn dealt(&self, worker: u64, n: u64) -> Option<u64> {
        n.checked_mul(self.workers)?.checked_add(worker).filter(|&unit| unit < self.units)
    }

    /// How many tickets from this one stand for consecutive units.
    #[inline]
    pub fn run_from(&self, ticket: u64) -> u64 {
        self.tiles.run_from(ticket)
    }

    /// The positions of tickets that stand for consecutive units.
    #[inline]
    pub fn positions_of(&mut self, tickets: Range<u64>) -> Range<u64> {
        let first = self.tiles.unit_of(tickets.start);
        self.start_of(first)..self.start_of(first + (tickets.end - tickets.start))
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
    fn start_of(&mut self, unit: u64) -> u64 {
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
