//! MPI windows: the memory that a pool shares, and the manager's window between pools.

use std::cell::{Cell, OnceCell};
use std::ffi::{CStr, c_int, c_void};
use std::{io, ptr};

use mpi::ffi;

use super::checked::call;
use super::comm::{Comm, byte, word};
use super::finalize::Live;
use super::link::{WINDOW_BYTES, WINDOW_WORDS, Window};
use super::memory::{LINE, Region};
use crate::error::{Error, Result, fail};

// SAFETY: these match shim.c, and take no pointers.
unsafe extern "C" {
    safe fn shim_no_op() -> ffi::MPI_Op;
    safe fn shim_lock_shared() -> c_int;
}

/// The largest page in common use. Some MPIs mishandle windows of other sizes.
const PAGE: usize = 64 << 10;
const PLAIN_BYTES_START: usize = WINDOW_WORDS * 8;
const RMA_BYTES: usize = PLAIN_BYTES_START + WINDOW_BYTES;

/// Freeing a window is collective, so dropping does not.
pub struct Handle(ffi::MPI_Win);

impl Handle {
    /// Collective. With `shared`, the ranks are of one host.
    fn allocate(
        comm: &Comm,
        size: usize,
        shared: bool,
        hints: &[(&CStr, &CStr)],
    ) -> Result<Handle> {
        let mut base: *mut c_void = ptr::null_mut();
        let (base, size) = (ptr::from_mut(&mut base).cast(), size.next_multiple_of(PAGE) as _);
        // SAFETY: the communicator, the outputs and the strings are live; the rest is made here.
        unsafe {
            let (mut info, mut window) = (ffi::RSMPI_INFO_NULL, ffi::RSMPI_WIN_NULL);
            call!(MPI_Info_create(&mut info))?;
            for (key, value) in hints {
                call!(MPI_Info_set(info, key.as_ptr(), value.as_ptr()))?;
            }
            let made = match shared {
                true => call!(MPI_Win_allocate_shared(size, 1, info, comm.raw, base, &mut window)),
                false => call!(MPI_Win_allocate(size, 1, info, comm.raw, base, &mut window)),
            };
            call!(MPI_Info_free(&mut info))?;
            made?;
            call!(MPI_Win_set_errhandler(window, ffi::RSMPI_ERRORS_RETURN))?;
            Ok(Handle(window))
        }
    }

    /// Collective over `pool`: memory for its ranks, which rank 0 has zeroed when it returns. The
    /// region must not be used once the handle is freed.
    pub fn share(pool: &Comm, length: usize) -> Result<(Handle, Result<Region>)> {
        let handle =
            Handle::allocate(pool, if pool.rank == 0 { length + PAGE } else { 0 }, true, &[])?;
        let (mut size, mut unit, mut start) = (0, 0, ptr::null_mut::<u8>());
        // SAFETY: the window and the outputs are live. Rank 0's part has room for `length` bytes
        // after any padding, which is the same on every rank since mappings start on a page.
        let region = unsafe {
            let out = ptr::from_mut(&mut start).cast();
            call!(MPI_Win_shared_query(handle.0, 0, &mut size, &mut unit, out))?;
            let base = start.add(start.align_offset(LINE));
            let zeroed = if pool.rank == 0 { zero(base, length) } else { Ok(()) };
            zeroed.map(|()| Region::shared(base, length))
        };
        Ok((handle, region))
    }

    /// To call once every rank of the pool is known to have the window.
    pub fn free_at_finalize(&self) -> Result<()> {
        Live(self.0, None).free_at_finalize()
    }

    /// Collective.
    pub fn free(self) -> Result<()> {
        // SAFETY: the window is live, and this consumes its only owner.
        unsafe { Live(self.0, None).free() }
    }
}

/// Asks for the pages before it touches them, since a touch that finds none raises `SIGBUS`.
///
/// # Safety
/// `length` bytes at `base` are mapped, and nothing else uses them.
unsafe fn zero(base: *mut u8, length: usize) -> Result<()> {
    // SAFETY: as the caller promises. The advice changes no byte.
    unsafe {
        let lead = base.addr() % libc::sysconf(libc::_SC_PAGESIZE) as usize;
        let code =
            libc::madvise(base.wrapping_sub(lead).cast(), lead + length, libc::MADV_POPULATE_WRITE);
        // Kernels before 5.14 do not know this advice, and say EINVAL.
        if code != 0 && io::Error::last_os_error().raw_os_error() != Some(libc::EINVAL) {
            fail!(
                Memory,
                "no room for {length} bytes of shared memory; enlarge /dev/shm, or set ranks_per_host=1"
            );
        }
        ptr::write_bytes(base, 0, length);
    }
    Ok(())
}

/// Whether the file system behind shared memory has `length` bytes to spare.
pub fn shared_memory_has_room(length: usize) -> bool {
    // SAFETY: all zeros is a valid `statvfs`, and the path ends in a NUL.
    unsafe {
        let mut facts: libc::statvfs = std::mem::zeroed();
        libc::statvfs(c"/dev/shm".as_ptr(), &mut facts) != 0
            || u128::from(facts.f_bavail) * u128::from(facts.f_frsize) > (length + 4 * PAGE) as u128
    }
}

/// The manager's window, locked once. Even the manager reaches it through MPI only, and counters
/// see only sums and reads, which is what the standard makes atomic.
pub struct Rma {
    handle: Handle,
    manager: c_int,
    pub operations: Cell<u64>,
    pub fault: OnceCell<Error>,
}

impl Rma {
    /// Whether a host has room for the parts of so many ranks, which MPI puts in shared memory.
    pub fn fits_shared_memory(ranks: usize) -> bool {
        ranks == 1 || shared_memory_has_room(ranks * RMA_BYTES.next_multiple_of(PAGE))
    }

    /// Collective. `one_host` lets it use a shared window, which sibling communicators can make
    /// at once on every MPI.
    pub fn open(comm: &Comm, manager: usize, one_host: bool) -> Result<Rma> {
        let hints = [
            (c"same_size", c"true"),
            (c"same_disp_unit", c"true"),
            // With these, MPICH uses the network card's atomics.
            (c"disable_shm_accumulate", c"true"),
            (c"which_accumulate_ops", c"sum,no_op"),
        ];
        let hints = &hints[..if one_host { 2 } else { hints.len() }];
        let handle = Handle::allocate(comm, RMA_BYTES, one_host, hints)?;
        // Not MPI_MODE_NOCHECK: with it, Open MPI's pt2pt windows hang in a put of over 8 KB.
        // SAFETY: the window is live.
        unsafe { call!(MPI_Win_lock(shim_lock_shared(), manager as c_int, 0, handle.0))? };
        let rma = Rma {
            handle,
            manager: manager as c_int,
            operations: Cell::new(0),
            fault: OnceCell::new(),
        };
        if comm.rank == manager {
            rma.put_at(0, &[0; PLAIN_BYTES_START]);
        }
        Ok(rma)
    }

    /// To call once every rank is known to have the window.
    pub fn free_at_finalize(&self) -> Result<()> {
        Live(self.handle.0, Some(self.manager)).free_at_finalize()
    }

    /// Collective.
    pub fn free(self) -> Result<()> {
        // SAFETY: `open` took the lock, and this consumes the window's only owner.
        unsafe { Live(self.handle.0, Some(self.manager)).free() }
    }

    fn complete(&self, started: Result<()>) {
        self.operations.set(self.operations.get() + 1);
        // SAFETY: the window is live and locked.
        let flushed =
            started.and_then(|()| unsafe { call!(MPI_Win_flush(self.manager, self.handle.0)) });
        if let Err(error) = flushed {
            self.fault.get_or_init(|| error);
        }
    }

    fn put_at(&self, at: usize, bytes: &[u8]) {
        assert!(at + bytes.len() <= RMA_BYTES);
        let (from, n) = (bytes.as_ptr().cast(), bytes.len() as c_int);
        // SAFETY: in bounds, and `bytes` outlives the flush.
        self.complete(unsafe {
            call!(MPI_Put(from, n, byte(), self.manager, at as _, n, byte(), self.handle.0))
        });
    }
}

impl Window for Rma {
    fn add(&self, index: usize, value: u64) -> u64 {
        assert!(index < WINDOW_WORDS);
        let mut old = 0u64;
        let (from, to, at) =
            (ptr::from_ref(&value).cast(), ptr::from_mut(&mut old).cast(), index * 8);
        // SAFETY: in bounds, and both words outlive the flush.
        self.complete(unsafe {
            call!(MPI_Fetch_and_op(
                from,
                to,
                word(),
                self.manager,
                at as _,
                ffi::RSMPI_SUM,
                self.handle.0
            ))
        });
        old
    }

    fn load(&self, first_word: usize, into: &mut [u64]) {
        assert!(first_word + into.len() <= WINDOW_WORDS);
        let (to, n, at) = (into.as_mut_ptr().cast(), into.len() as c_int, (first_word * 8) as _);
        let (rank, window) = (self.manager, self.handle.0);
        // SAFETY: in bounds, `into` outlives the flush, and MPI_NO_OP ignores the origin.
        self.complete(unsafe {
            call!(MPI_Get_accumulate(
                ptr::null(),
                0,
                word(),
                to,
                n,
                word(),
                rank,
                at,
                n,
                word(),
                shim_no_op(),
                window
            ))
        });
    }

    fn put(&self, at: usize, bytes: &[u8]) {
        self.put_at(PLAIN_BYTES_START + at, bytes);
    }

    fn get(&self, at: usize, into: &mut [u8]) {
        assert!(at + into.len() <= WINDOW_BYTES);
        let (to, n, at) = (into.as_mut_ptr().cast(), into.len() as c_int, PLAIN_BYTES_START + at);
        // SAFETY: in bounds, and `into` outlives the flush.
        self.complete(unsafe {
            call!(MPI_Get(to, n, byte(), self.manager, at as _, n, byte(), self.handle.0))
        });
    }
}
