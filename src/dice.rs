//! Seeded chance, for tests.

use std::ops::Range;

use xxhash_rust::xxh3::xxh3_64_with_seed;

pub struct Dice {
    seed: u64,
    pub rolls: u64,
}

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self { seed, rolls: 0 }
    }

    pub fn below(&mut self, bound: usize) -> usize {
        self.rolls += 1;
        (xxh3_64_with_seed(&self.rolls.to_le_bytes(), self.seed) % bound as u64) as usize
    }

    pub fn one_in(&mut self, chances: usize) -> bool {
        self.below(chances) == 0
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }
}

/// Runs a test with each seed, and names the one that fails. `DOLE_SEEDS=100..200` overrides them.
pub fn for_each_seed(mut seeds: Range<u64>, mut test: impl FnMut(u64)) {
    if let Ok(text) = std::env::var("DOLE_SEEDS") {
        let (first, end) = text.split_once("..").expect("DOLE_SEEDS is FIRST..END");
        seeds = first.parse().unwrap()..end.parse().unwrap();
    }
    for seed in seeds {
        if std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| test(seed))).is_err() {
            panic!("failed with DOLE_SEEDS={seed}..{}", seed + 1);
        }
    }
}
