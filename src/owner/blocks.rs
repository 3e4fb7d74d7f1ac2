//! A queue that grows a block at a time. One that doubled could need, all at once, far more than
//! the memory that is kept free for accepted work.

use std::collections::VecDeque;
use std::ops::{Index, Range};

const BLOCK: usize = 512;

/// Items are numbered from zero as they come.
pub struct Blocks<T> {
    blocks: VecDeque<VecDeque<T>>,
    numbers: Range<u64>,
}

impl<T> Default for Blocks<T> {
    fn default() -> Self {
        Blocks { blocks: VecDeque::new(), numbers: 0..0 }
    }
}

impl<T> Blocks<T> {
    /// Those of the items that it holds.
    pub fn numbers(&self) -> Range<u64> {
        self.numbers.clone()
    }

    #[inline]
    pub fn push_back(&mut self, item: T) {
        if self.blocks.back().is_none_or(|last| last.len() == BLOCK) {
            self.blocks.push_back(VecDeque::with_capacity(BLOCK));
        }
        self.blocks.back_mut().expect("just seen").push_back(item);
        self.numbers.end += 1;
    }

    #[inline]
    pub fn front(&self) -> Option<&T> {
        self.blocks.front()?.front()
    }

    #[inline]
    pub fn pop_front(&mut self) -> Option<T> {
        let item = self.blocks.front_mut()?.pop_front()?;
        if self.blocks.len() > 1 && self.blocks[0].is_empty() {
            self.blocks.pop_front();
        }
        self.numbers.start += 1;
        Some(item)
    }
}

impl<T> Index<u64> for Blocks<T> {
    type Output = T;

    fn index(&self, number: u64) -> &T {
        let at = (number - self.numbers.start) as usize;
        // All but the first and the last are full.
        match at.checked_sub(self.blocks[0].len()) {
            None => &self.blocks[0][at],
            Some(after) => &self.blocks[1 + after / BLOCK][after % BLOCK],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_keep_their_order_and_their_numbers_across_blocks() {
        let mut queue = Blocks::default();
        for (pushes, pops) in [(3, 3), (700, 1), (2000, 1500), (1, 1200), (600, 0)] {
            (0..pushes).for_each(|_| queue.push_back(queue.numbers().end));
            for _ in 0..pops {
                let first = queue.numbers().start;
                assert_eq!(queue.front(), Some(&first));
                assert_eq!(queue.pop_front(), Some(first));
            }
            assert!(queue.numbers().all(|number| queue[number] == number));
        }
        assert_eq!(queue.numbers(), 2704..3304);
    }
}
