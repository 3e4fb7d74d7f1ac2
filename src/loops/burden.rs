//! How many results a rank may hold before it waits for their readers.
//!
//! It earns room as it computes. A reader in a long callback then holds up only ranks that make
//! results faster than a slow network would take them.

use super::stride::Stride;
use crate::balance::Policy;

pub const LEAST_HELD: usize = 3 << 19;
const MOST_HELD: usize = 256 << 20;
/// In nanoseconds.
const TIME_PER_BYTE: u64 = 32;

#[derive(Default)]
pub struct Burden {
    /// How long the rank had been busy when it began to earn room.
    light_at: u64,
}

impl Burden {
    #[inline]
    pub fn is_heavy(&mut self, held: usize, stride: &Stride) -> bool {
        // Short items earn no room, or a rank that loses its core for a while would.
        if stride.each() < Some(Policy::BURST) {
            self.light_at = stride.busy();
        } else if held <= LEAST_HELD {
            // A reduction lets go of many values at once, so some room is earned beforehand.
            let beforehand = LEAST_HELD as u64 * TIME_PER_BYTE;
            self.light_at = self.light_at.max(stride.busy().saturating_sub(beforehand));
        }
        let earned = (stride.busy() - self.light_at) / TIME_PER_BYTE;
        held > MOST_HELD.min(LEAST_HELD + earned as usize)
    }
}
