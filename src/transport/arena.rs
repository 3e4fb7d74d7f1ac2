//! Room for the bodies of long letters.
//!
//! A program may keep many, and page faults in fresh memory would cost several times the transfer.
//! So neighbours share a block that is large enough for huge pages.

use bytes::BytesMut;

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

#[derive(Default)]
pub struct Arena(BytesMut);

impl Arena {
    /// An empty buffer with room for `size` bytes.
    pub fn take(&mut self, size: usize) -> Result<BytesMut> {
        if !(HUGE_PAGE / BODIES_PER_BLOCK..2 * HUGE_PAGE).contains(&size) {
            return try_allocate_bytes(size);
        }
        let size = size.next_multiple_of(ALIGNMENT);
        if !self.0.try_reclaim(size) {
            let Ok(block) = huge_block(BODIES_PER_BLOCK * size) else {
                return try_allocate_bytes(size);
            };
            self.0 = block;
        }
        let rest = self.0.split_off(size);
        Ok(std::mem::replace(&mut self.0, rest))
    }
}
