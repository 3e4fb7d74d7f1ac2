//! Aligns every allocation, so that any buffer can hold what callbacks are given, and asks for huge
//! pages for the largest, where page faults would cost more than copying into them.

use std::alloc::{GlobalAlloc, Layout, System};

pub const ALIGNMENT: usize = 16;

pub const HUGE_PAGE: usize = 2 << 20;

struct Aligned;

#[global_allocator]
static ALLOCATOR: Aligned = Aligned;

#[inline]
fn aligned(layout: Layout) -> Option<Layout> {
    layout.align_to(ALIGNMENT).ok()
}

// SAFETY: every call goes to the system's allocator, with the same layout for the same block.
unsafe impl GlobalAlloc for Aligned {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the size is the caller's, which is not zero.
        let block =
            aligned(layout).map_or(std::ptr::null_mut(), |layout| unsafe { System.alloc(layout) });
        if layout.size() >= 2 * HUGE_PAGE && !block.is_null() {
            let lead = block.align_offset(HUGE_PAGE);
            let length = (layout.size() - lead) / HUGE_PAGE * HUGE_PAGE;
            // SAFETY: the pages are inside the block, and the advice changes no byte.
            unsafe { libc::madvise(block.add(lead).cast(), length, libc::MADV_HUGEPAGE) };
        }
        block
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as in `alloc`.
        aligned(layout)
            .map_or(std::ptr::null_mut(), |layout| unsafe { System.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block was allocated with this aligned layout, so that exists.
        unsafe { System.dealloc(block, aligned(layout).unwrap_unchecked()) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        if Layout::from_size_align(size, ALIGNMENT).is_err() {
            return std::ptr::null_mut();
        }
        // SAFETY: as in `dealloc`, and the new size has just been checked.
        unsafe { System.realloc(block, aligned(layout).unwrap_unchecked(), size) }
    }
}
