//! The numbers that name jobs while they are out.

use slotmap::{Key, KeyData};

use super::frame::FrameKey;

const TICKET_BIT: u64 = 1 << 63;

/// A key is a 32-bit version above a 32-bit slot. A live key's version is odd, which leaves a bit
/// to spare; a ticket recurs only after its slot has been reused 2^31 times.
pub fn ticket_of(frame: FrameKey) -> u64 {
    let key = frame.data().as_ffi();
    TICKET_BIT | (key >> 33 << 32) | (key & 0xffff_ffff)
}

#[inline]
pub fn is_job(ticket: u64) -> bool {
    ticket & TICKET_BIT != 0
}

pub fn frame_of(ticket: u64) -> FrameKey {
    KeyData::from_ffi(((ticket >> 32 << 1 | 1) << 32) | (ticket & 0xffff_ffff)).into()
}
