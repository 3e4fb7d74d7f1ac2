//! Aligns every allocation, so that any buffer can hold what callbacks are given, and asks for huge
//! pages for the largest, where page faults would cost more than copying into them. It also
//! keeps [`headroom`] informed.

use std::alloc::{GlobalAlloc, Layout, System};

use crate::headroom;

pub const ALIGNMENT: usize = 16;

pub const HUGE_PAGE: usize = 2 << 20;

struct Aligned;

#[global_allocator]
static ALLOCATOR: Aligned = Aligned;

/// The system's allocator is slower for a block that is smaller than its alignment.
#[inline]
fn aligned(layout: Layout) -> Option<Layout> {
    Layout::from_size_align(layout.size().max(ALIGNMENT), layout.align().max(ALIGNMENT)).ok()
}

/// Runs `allocate`, and once more if it fails and room can be made.
#[inline]
fn noted(size: usize, allocate: impl Fn() -> *mut u8) -> *mut u8 {
    headroom::note_allocation(size);
    let block = allocate();
    if block.is_null() && headroom::give_up_spare(size) { allocate() } else { block }
}

// SAFETY: every call goes to the system's allocator, with the same layout for the same block.
unsafe impl GlobalAlloc for Aligned {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let Some(whole) = aligned(layout) else { return std::ptr::null_mut() };
        // SAFETY: the size is not zero.
        let block = noted(layout.size(), || unsafe { System.alloc(whole) });
        // Those of bytes, and hash tables. Advice would make a growing list costly to move.
        let is_fixed = layout.align() == 1 || layout.align() >= ALIGNMENT;
        if layout.size() >= 2 * HUGE_PAGE && is_fixed && !block.is_null() {
            let lead = block.align_offset(HUGE_PAGE);
            let length = (layout.size() - lead) / HUGE_PAGE * HUGE_PAGE;
            // SAFETY: the pages are inside the block, and the advice changes no byte.
            unsafe { libc::madvise(block.add(lead).cast(), length, libc::MADV_HUGEPAGE) };
        }
        block
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        let Some(whole) = aligned(layout) else { return std::ptr::null_mut() };
        // SAFETY: as in `alloc`.
        noted(layout.size(), || unsafe { System.alloc_zeroed(whole) })
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block was allocated with this aligned layout, so that exists.
        unsafe { System.dealloc(block, aligned(layout).unwrap_unchecked()) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        let size = size.max(ALIGNMENT);
        if Layout::from_size_align(size, ALIGNMENT).is_err() {
            return std::ptr::null_mut();
        }
        // SAFETY: as in `dealloc`, and the new size has just been checked. A failure leaves the block.
        noted(size, || unsafe { System.realloc(block, aligned(layout).unwrap_unchecked(), size) })
    }
}
