//! Keeps memory free for finishing the work that has been accepted.
//!
//! Rust aborts if an ordinary allocation fails, and MPI does no better. So whatever grows with
//! users' input asks here first, and is refused while there is still room for the small allocations
//! and the doubling tables that nothing checks. Asking costs one comparison until [`STRIDE`] more
//! bytes have been allocated; then a block is allocated, never touched, and freed.

use std::hint::black_box;
use std::iter::repeat_n;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

const STRIDE: usize = 1 << 20;
/// It holds a piece of a letter that has no room of its own, and the small allocations.
const LEAST_MARGIN: usize = 6 << 20;
/// What an MPI may buffer of one sender's results.
const BUFFERED: usize = 1 << 20;
/// What is kept free for that. UCX takes its buffers 8 MB at a time.
const FOR_MPI: (usize, usize) = (8 << 20, 64 << 20);
const GAP: usize = 1 << 20;
/// More than a lane of the default size, which is copied out whole.
const SPARE_BYTES: usize = 3 << 20;

/// Bytes allocated so far; and for each [`Need`], how many that may come to before the next probe.
static ALLOCATED: AtomicU64 = AtomicU64::new(0);
static ALLOWED: [AtomicU64; 2] = [const { AtomicU64::new(0) }; 2];
/// Enough for the largest distributor so far.
static KEPT_FOR_MPI: AtomicUsize = AtomicUsize::new(0);
/// Given up if an allocation fails, as when the program itself has just taken all the room.
static SPARE: Mutex<Vec<u64>> = Mutex::new(Vec::new());

/// So many bytes, the margin included, are not to be had.
#[derive(Debug)]
pub struct Shortage(pub usize);

/// What memory is wanted for. New work is refused first, so that accepted work can finish.
#[derive(Clone, Copy)]
pub enum Need {
    /// An insertion, a child or a definition.
    NewWork,
    /// A result, an input that has travelled, or the next part of a computation.
    AcceptedWork,
}

impl Need {
    /// Whether `bytes` more can be had. `items` is how many tasks the caller keeps in tables, which
    /// may double as those end.
    #[inline]
    pub fn check(self, bytes: usize, items: usize) -> Result<(), Shortage> {
        let total = ALLOCATED.load(Relaxed).saturating_add(bytes as u64);
        if total < ALLOWED[self as usize].load(Relaxed) {
            return Ok(());
        }
        self.probe(bytes, items)
    }

    #[cold]
    fn probe(self, bytes: usize, items: usize) -> Result<(), Shortage> {
        let (margin, each): (usize, usize) = match self {
            Need::NewWork => (16 << 20, 512),
            Need::AcceptedWork => (LEAST_MARGIN, 128),
        };
        if let Ok(mut spare) = SPARE.try_lock() {
            _ = spare.try_reserve_exact(SPARE_BYTES / 8);
        }
        let for_mpi = KEPT_FOR_MPI.load(Relaxed);
        let wanted =
            (margin + for_mpi).saturating_add(bytes).saturating_add(items.saturating_mul(each));
        // MPI's part, and most of what new work needs beyond the least, may lie in the gaps of a
        // well-used heap. Not all of that, or accepted work could be refused first.
        let gaps = (margin.saturating_sub(LEAST_MARGIN + 2 * STRIDE) + for_mpi) / GAP;
        let in_pieces = || [wanted - gaps * GAP].into_iter().chain(repeat_n(GAP, gaps));
        if !can_have([wanted]) && !can_have(in_pieces()) {
            note_allocation(STRIDE);
            return Err(Shortage(wanted));
        }
        // Room for accepted work says nothing of the wider margin that new work needs.
        let allowed = ALLOCATED.load(Relaxed) + STRIDE as u64;
        ALLOWED[self as usize..].iter().for_each(|limit| limit.store(allowed, Relaxed));
        Ok(())
    }
}

/// Whether blocks of these sizes can be had at once.
fn can_have(sizes: impl IntoIterator<Item = usize>) -> bool {
    let mut sizes = sizes.into_iter();
    let Some(size) = sizes.next() else { return true };
    let mut block = Vec::<u64>::new();
    let has_all = block.try_reserve_exact(size / 8).is_ok() && can_have(sizes);
    // Freeing it whole would make glibc keep the program's own large blocks on its heap. A
    // tiny remnant would stay in its cache, and split the heap.
    black_box(&mut block).shrink_to(256);
    has_all
}

/// The bytes by which a table of `T` grows if it must hold `wanted` entries.
#[inline]
pub fn growth<T>(capacity: usize, wanted: usize) -> usize {
    match wanted.checked_sub(capacity) {
        None | Some(0) => 0,
        Some(more) => more.max(capacity).saturating_mul(size_of::<T>()),
    }
}

/// So many ranks may send to this one at once.
pub fn note_senders(count: usize) {
    if count > 0 {
        KEPT_FOR_MPI.fetch_max(count.saturating_mul(BUFFERED).clamp(FOR_MPI.0, FOR_MPI.1), Relaxed);
    }
}

/// The allocator reports every request.
#[inline]
pub fn note_allocation(bytes: usize) {
    // Not one atomic step, which would be slow: a count lost between threads only delays a probe.
    ALLOCATED.store(ALLOCATED.load(Relaxed) + bytes.min(STRIDE) as u64, Relaxed);
}

/// An allocation has failed. Says whether it is worth another try.
#[cold]
pub fn give_up_spare(bytes: usize) -> bool {
    note_allocation(STRIDE);
    bytes <= SPARE_BYTES
        && SPARE.try_lock().is_ok_and(|mut spare| std::mem::take(&mut *spare).capacity() > 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_no_machine_has_is_refused_and_the_next_request_is_not() {
        for need in [Need::NewWork, Need::AcceptedWork] {
            assert!(need.check(usize::MAX, 0).is_err());
            assert!(need.check(STRIDE, usize::MAX).is_err());
            assert!(need.check(STRIDE, 1000).is_ok());
        }
    }

    #[test]
    fn a_table_grows_by_doubling_or_by_what_is_wanted() {
        assert_eq!([100, 101, 350].map(|wanted| growth::<u64>(100, wanted)), [0, 800, 2000]);
    }
}
