//! Room for the bodies of long letters.
//!
//! A program may keep many, and page faults in fresh memory would cost several times the transfer.
//! So neighbours share a block that is large enough for huge pages.

use bytes::{Bytes, BytesMut};

use super::allocator::{ALIGNMENT, HUGE_PAGE};
use crate::error::{Result, try_allocate_bytes};

/// Also the most by which one body that is kept can multiply its memory.
const BODIES_PER_BLOCK: usize = 8;

/// An empty buffer for at least `size` bytes that starts on a huge page.
pub fn huge_block(size: usize) -> Result<BytesMut> {
    let mut block = try_allocate_bytes(size + HUGE_PAGE)?;
    let mut aligned = block.split_off(block.as_ptr().align_offset(HUGE_PAGE));
    _ = aligned.split_off(size);
    Ok(aligned)
}

/// An empty buffer for `size` bytes, even if that leaves less than the margin free.
pub fn urgent_block(size: usize) -> Result<BytesMut> {
    let mut block = Vec::new();
    block.try_reserve_exact(size)?;
    Ok(Bytes::from(block).into())
}

fn cut(block: &mut BytesMut, size: usize) -> BytesMut {
    let rest = block.split_off(size);
    std::mem::replace(block, rest)
}

#[derive(Default)]
pub struct Arena {
    shared: BytesMut,
    /// It is kept while memory is short. If freed, it might be cut up before the next body came.
    of_margin: BytesMut,
}

impl Arena {
    /// An empty buffer with room for `size` bytes.
    pub fn take(&mut self, size: usize) -> Result<BytesMut> {
        let room = self.take_shared(size).map_or_else(|| try_allocate_bytes(size), Ok)?;
        self.of_margin = BytesMut::new();
        Ok(room)
    }

    fn take_shared(&mut self, size: usize) -> Option<BytesMut> {
        if !(HUGE_PAGE / BODIES_PER_BLOCK..2 * HUGE_PAGE).contains(&size) {
            return None;
        }
        let size = size.next_multiple_of(ALIGNMENT);
        if !self.shared.try_reclaim(size) {
            self.shared = huge_block(BODIES_PER_BLOCK * size).ok()?;
        }
        Some(cut(&mut self.shared, size))
    }

    /// The same out of the margin, for a body that [`Arena::take`] has refused.
    pub fn take_of_margin(&mut self, size: usize) -> Result<BytesMut> {
        let size = size.next_multiple_of(ALIGNMENT);
        if !self.of_margin.try_reclaim(size) {
            self.of_margin = BytesMut::new();
            self.of_margin = urgent_block(size)?;
        }
        Ok(cut(&mut self.of_margin, size))
    }
}
