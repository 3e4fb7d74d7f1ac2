//! Spreads each worker's block of tickets over a loop, so that a costly stretch of any length has
//! several owners from the start.
//!
//! The loop is cut into *rows*, with a tile in each for every worker. Tiles cost time, so only rows
//! near the slow items of the last call are cut finer.

/// A loop's share has up to so many tiles, besides those of its finer rows.
pub const COARSE_TILES: u64 = 512;
/// They are the middle bits of a vote's flags.
const PARTS: u64 = 48;
const FIRST_PART: u64 = 1 << 8;

/// Which of some equal parts of a loop had slow items.
#[derive(Clone, Copy, Debug, Default)]
pub struct SlowParts(u64);

impl SlowParts {
    fn bit(item: u64, items: u64) -> u64 {
        let part = u128::from(item) * u128::from(PARTS) / u128::from(items);
        FIRST_PART << part
    }

    pub fn add(&mut self, item: u64, items: u64) {
        self.0 |= SlowParts::bit(item, items);
    }

    #[inline]
    pub fn has(self, item: u64, items: u64) -> bool {
        self.0 != 0 && self.0 & SlowParts::bit(item, items) != 0
    }

    pub fn as_flags(self) -> u64 {
        self.0
    }

    /// Those of all ranks; and their neighbours, since costs may move.
    pub fn from_flags(flags: u64) -> SlowParts {
        let parts = flags & ((FIRST_PART << PARTS) - FIRST_PART);
        SlowParts(parts | parts << 1 | parts >> 1)
    }
}

/// How many tiles a worker's share would have if all of its rows were fine; and which are.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tiling {
    pub most: u64,
    pub slow: SlowParts,
}

/// By default, tickets are units.
#[derive(Clone, Debug, Default)]
pub struct Tiles {
    workers: u64,
    rows: u64,
    /// The units in a tile of each sort. Both are powers of two.
    coarse: u64,
    fine: u64,
    slow: SlowParts,
}

impl Tiles {
    pub fn new(units: u64, workers: u64, Tiling { most, slow }: Tiling) -> Tiles {
        // Claims from a very long batch are not exact, and could cross the edge of a tile.
        if most <= 1 || workers == 1 || units >= 1 << 31 {
            return Tiles::default();
        }
        let tile = |tiles: u64| (units / workers / tiles).next_power_of_two();
        let coarse = tile(most.min(COARSE_TILES));
        Tiles { workers, rows: units / workers / coarse, coarse, fine: tile(most), slow }
    }

    /// The tickets of each worker. Those that follow the last worker's are units.
    #[inline]
    pub fn block(&self) -> u64 {
        self.coarse * self.rows
    }

    /// A ticket's worker and row, and the length of its tile.
    #[inline]
    fn locate(&self, ticket: u64) -> Option<(u64, u64, u64)> {
        (ticket < self.block() * self.workers).then(|| {
            let number = ticket >> self.coarse.ilog2();
            let row = number % self.rows;
            let is_fine = self.fine < self.coarse && self.slow.has(row, self.rows);
            (number / self.rows, row, if is_fine { self.fine } else { self.coarse })
        })
    }

    /// How many tickets from this one stand for consecutive units.
    #[inline]
    pub fn run_from(&self, ticket: u64) -> u64 {
        self.locate(ticket).map_or(u64::MAX, |(.., tile)| tile - (ticket & (tile - 1)))
    }

    #[inline]
    pub fn unit_of(&self, ticket: u64) -> u64 {
        let Some((worker, row, tile)) = self.locate(ticket) else { return ticket };
        // Each worker has each place for a while, so that costs with a period find no one rank. A
        // costly stretch that no such shift cuts is split exactly.
        let place = (worker + row / (self.rows / self.workers).max(1)) % self.workers;
        let (in_row, in_tile) = (ticket & (self.coarse - 1), ticket & (tile - 1));
        (row * self.coarse + in_row - in_tile) * self.workers + place * tile + in_tile
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn the_slow_items_of_the_last_call_are_split_exactly_and_the_rest_in_long_runs() {
        let (units, band, mut slow) = (40_000, 11_003..11_403, SlowParts::default());
        band.clone().for_each(|item| slow.add(item, units));
        let slow = SlowParts::from_flags(slow.as_flags() | 0xff);
        let tiles = Tiles::new(units, 8, Tiling { most: 1 << 14, slow });
        for worker in 0..8 {
            let tickets = worker * tiles.block()..(worker + 1) * tiles.block();
            let costly = tickets.clone().filter(|&ticket| band.contains(&tiles.unit_of(ticket)));
            assert_eq!(costly.count(), 50);
            assert!(tickets.filter(|&ticket| tiles.run_from(ticket) == 1).count() < 800);
        }
    }

    proptest! {
        #[test]
        fn every_unit_has_one_ticket(
            units in 0..20_000u64,
            workers in 1..7u64,
            most in 0..5000u64,
            flags: u64,
        ) {
            let slow = SlowParts::from_flags(flags & flags << 7 & flags >> 9);
            let tiles = Tiles::new(units, workers, Tiling { most, slow });
            let mut all = Vec::from_iter((0..units).map(|ticket| tiles.unit_of(ticket)));
            for (ticket, pair) in (0..).zip(all.windows(2)) {
                prop_assert!(tiles.run_from(ticket) == 1 || pair[1] == pair[0] + 1);
            }
            all.sort_unstable();
            prop_assert!(all.into_iter().eq(0..units));
        }
    }
}
