//! Memory that the ranks of a host share.

use std::any::Any;
use std::ptr;
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::BufMut;

use crate::error::{Result, fail};

/// Words this far apart never share a cache line, on x86, Arm or POWER.
pub const LINE: usize = 128;

/// Shared memory, addressed by byte offset. A trait, so that `loom` can check what is kept there.
///
/// An offset is used either as an atomic word or for plain bytes, and plain bytes are handed from
/// rank to rank by a release and an acquire on some word. `docs/protocol.md` says which.
pub trait Memory: Clone {
    fn load(&self, at: usize, order: Ordering) -> u64;
    fn store(&self, at: usize, value: u64, order: Ordering);
    fn add(&self, at: usize, value: u64, order: Ordering) -> u64;
    fn max(&self, at: usize, value: u64, order: Ordering) -> u64;
    /// Stores `new` if the word holds `old`, and says whether it did. `order` is for success.
    fn swap_if(&self, at: usize, old: u64, new: u64, order: Ordering) -> bool;
    fn write(&self, at: usize, bytes: &[u8]);
    fn read_into(&self, at: usize, into: &mut [u8]);
    /// Appends `length` bytes to `into`, where room for them has been reserved.
    fn read(&self, at: usize, length: usize, into: &mut impl BufMut);
}

/// A stretch of a host's memory, zero at first.
#[derive(Clone)]
pub struct Region {
    base: *mut u8,
    length: usize,
    /// Keeps private memory alive. Shared memory lives until its team is freed.
    _owner: Option<Rc<dyn Any>>,
}

impl Region {
    /// Memory for a host of one rank.
    pub fn private(length: usize) -> Result<Region> {
        // Zeroed by the system, so that only the pages which are used take memory.
        let Ok(mut words) = bytemuck::try_zeroed_vec::<u64>((length + LINE).div_ceil(8)) else {
            fail!(Memory, "cannot allocate {length} bytes; free some memory, or lower task_slots");
        };
        let start = words.as_mut_ptr().cast::<u8>();
        let base = start.wrapping_add(start.align_offset(LINE));
        Ok(Region { base, length, _owner: Some(Rc::new(words)) })
    }

    /// # Safety
    /// `base` is aligned to a word, and `length` bytes there outlive every use of the region.
    pub(super) unsafe fn shared(base: *mut u8, length: usize) -> Region {
        Region { base, length, _owner: None }
    }

    /// Splits off the first `length` bytes, and the rest of their last cache line.
    pub fn carve(&mut self, length: usize) -> Region {
        let taken = length.next_multiple_of(LINE);
        let part = self.part(0, taken);
        self.base = self.base.wrapping_add(taken);
        self.length -= taken;
        part
    }

    #[inline]
    pub fn part(&self, at: usize, length: usize) -> Region {
        Region { base: self.address(at, length), length, _owner: self._owner.clone() }
    }

    #[inline]
    fn address(&self, at: usize, length: usize) -> *mut u8 {
        assert!(at <= self.length && length <= self.length - at, "outside the shared region");
        self.base.wrapping_add(at)
    }

    #[inline]
    fn word(&self, at: usize) -> &AtomicU64 {
        assert!(at.is_multiple_of(8));
        // SAFETY: in bounds and aligned, and every rank uses this word atomically only.
        unsafe { AtomicU64::from_ptr(self.address(at, 8).cast()) }
    }
}

impl Memory for Region {
    #[inline]
    fn load(&self, at: usize, order: Ordering) -> u64 {
        self.word(at).load(order)
    }

    #[inline]
    fn store(&self, at: usize, value: u64, order: Ordering) {
        self.word(at).store(value, order);
    }

    #[inline]
    fn add(&self, at: usize, value: u64, order: Ordering) -> u64 {
        self.word(at).fetch_add(value, order)
    }

    #[inline]
    fn max(&self, at: usize, value: u64, order: Ordering) -> u64 {
        self.word(at).fetch_max(value, order)
    }

    #[inline]
    fn swap_if(&self, at: usize, old: u64, new: u64, order: Ordering) -> bool {
        self.word(at).compare_exchange(old, new, order, Ordering::Relaxed).is_ok()
    }

    #[inline]
    fn write(&self, at: usize, bytes: &[u8]) {
        // SAFETY: in bounds, and no reference to plain bytes of a region exists to overlap `bytes`.
        unsafe {
            ptr::copy_nonoverlapping(bytes.as_ptr(), self.address(at, bytes.len()), bytes.len())
        }
    }

    #[inline]
    fn read_into(&self, at: usize, into: &mut [u8]) {
        let from = self.address(at, into.len());
        // SAFETY: in bounds, and no reference to plain bytes of a region exists to overlap `into`.
        unsafe { ptr::copy_nonoverlapping(from, into.as_mut_ptr(), into.len()) }
    }

    #[inline]
    fn read(&self, at: usize, length: usize, into: &mut impl BufMut) {
        if length == 0 {
            return;
        }
        let (from, room) = (self.address(at, length), &mut into.chunk_mut()[..length]);
        // SAFETY: both sides are in bounds, and the copy fills all that is then advanced over.
        unsafe {
            ptr::copy_nonoverlapping(from, room.as_mut_ptr(), length);
            into.advance_mut(length);
        }
    }
}
