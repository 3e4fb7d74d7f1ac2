//! How long each of the program's callbacks has been taking on this rank.

use crate::balance::{Header, Pace};

#[derive(Default)]
pub struct Paces {
    by_callback: Vec<Pace>,
    all: Pace,
}

impl Paces {
    #[inline]
    pub fn of(&self, header: &Header) -> Option<u64> {
        self.by_callback.get(header.callback as usize)?.each()
    }

    #[inline]
    pub fn usual(&self) -> Option<u64> {
        self.all.each()
    }

    #[inline]
    pub fn observe(&mut self, header: &Header, count: u64, took: u64) {
        let callback = header.callback as usize;
        if self.by_callback.len() <= callback {
            self.by_callback.resize(callback + 1, Pace::default());
        }
        self.by_callback[callback].observe(count, took);
        self.all.observe(count, took);
    }
}
