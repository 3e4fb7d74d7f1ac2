//! Room for the bodies of long letters.
//!
//! A program may keep many, and page faults in fresh memory would cost several times the transfer.
//! So neighbours share a block that is large enough for huge pages.

use bytes::{Bytes, BytesMut};

use super::allocator::{ALIGNMENT, HUGE_PAGE};
use crate::error::{Result, try_allocate};

/// Also the most by which one body that is kept can multiply its memory.
const BODIES_PER_BLOCK: usize = 8;

#[derive(Default)]
pub struct Arena(BytesMut);

fn allocate(size: usize) -> Result<BytesMut> {
    Ok(Bytes::from(try_allocate(size)?).into())
}

impl Arena {
    /// An empty buffer with room for `size` bytes.
    pub fn take(&mut self, size: usize) -> Result<BytesMut> {
        if !(HUGE_PAGE / BODIES_PER_BLOCK..2 * HUGE_PAGE).contains(&size) {
            return allocate(size);
        }
        let size = size.next_multiple_of(ALIGNMENT);
        if !self.0.try_reclaim(size) {
            let Ok(mut block) = allocate(BODIES_PER_BLOCK * size + HUGE_PAGE) else {
                return allocate(size);
            };
            self.0 = block.split_off(block.as_ptr().align_offset(HUGE_PAGE));
        }
        let rest = self.0.split_off(size);
        Ok(std::mem::replace(&mut self.0, rest))
    }
}
