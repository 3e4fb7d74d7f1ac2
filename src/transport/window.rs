//! MPI windows: the memory that a host shares, and the leaders' windows between hosts.

use std::cell::OnceCell;
use std::ffi::{CStr, c_int, c_void};
use std::{io, ptr};

use mpi::ffi;

use super::checked::call;
use super::comm::{Comm, byte, word};
use super::finalize::Live;
use super::link::{WINDOW_BYTES, WINDOW_WORDS, Window};
use super::memory::{LINE, Region};
use crate::error::{Error, Result, fail};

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

    /// Collective over `host`: memory for its ranks, which rank 0 has zeroed when it returns. The
    /// region must not be used once the handle is freed.
    pub fn share(host: &Comm, length: usize) -> Result<(Handle, Result<Region>)> {
        let handle =
            Handle::allocate(host, if host.rank == 0 { length + PAGE } else { 0 }, true, &[])?;
        let (mut size, mut unit, mut start) = (0, 0, ptr::null_mut::<u8>());
        // SAFETY: the window and the outputs are live. Rank 0's part has room for `length` bytes
        // after any padding, which is the same on every rank since mappings start on a page.
        let region = unsafe {
            let out = ptr::from_mut(&mut start).cast();
            call!(MPI_Win_shared_query(handle.0, 0, &mut size, &mut unit, out))?;
            let base = start.add(start.align_offset(LINE));
            let zeroed = if host.rank == 0 { zero(base, length) } else { Ok(()) };
            zeroed.map(|()| Region::shared(base, length))
        };
        Ok((handle, region))
    }

    /// To call once every rank of the host is known to have the window.
    pub fn free_at_finalize(&self) -> Result<()> {
        Live::Window(self.0, false).close_at_finalize()
    }

    /// Collective.
    pub fn free(self) -> Result<()> {
        // SAFETY: the window is live, and this consumes its only owner.
        unsafe { Live::Window(self.0, false).close() }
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

/// Whether this process could map `length` more bytes. Free room on its heap would not serve.
fn can_map(length: usize) -> bool {
    // SAFETY: a new mapping at no fixed address, which nothing touches.
    unsafe {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        let start = libc::mmap(ptr::null_mut(), length, libc::PROT_NONE, flags, -1, 0);
        start != libc::MAP_FAILED && libc::munmap(start, length) == 0
    }
}

/// Whether this process, and the file system behind shared memory, have `length` bytes to spare.
pub fn shared_memory_has_room(length: usize) -> bool {
    // MPI maps some more of its own beside a window.
    if !can_map(length + (4 << 20)) {
        return false;
    }
    // SAFETY: all zeros is a valid `statvfs`, and the path ends in a NUL.
    unsafe {
        let mut facts: libc::statvfs = std::mem::zeroed();
        libc::statvfs(c"/dev/shm".as_ptr(), &mut facts) != 0
            || u128::from(facts.f_bavail) * u128::from(facts.f_frsize) > (length + 4 * PAGE) as u128
    }
}

/// The leaders' windows, locked once. Even its leader reaches one through MPI only, and counters
/// see only sums of one element, which is what the standard and network cards make atomic.
pub struct Rma {
    handle: Handle,
    fault: OnceCell<Error>,
}

impl Rma {
    /// Whether a machine has room for the parts of its ranks, which MPI puts in shared memory.
    pub fn fits_shared_memory(ranks: usize, leaders: usize) -> bool {
        ranks == 1 || shared_memory_has_room(leaders * RMA_BYTES + ranks * PAGE)
    }

    /// Collective. `one_machine` lets it use a shared window, which sibling communicators can make
    /// at once on every MPI.
    pub fn open(comm: &Comm, is_leader: bool, one_machine: bool) -> Result<Rma> {
        let hints = [
            (c"same_disp_unit", c"true"),
            // With these, MPICH and Open MPI use the network card's atomics.
            (c"disable_shm_accumulate", c"true"),
            (c"which_accumulate_ops", c"sum,no_op"),
            (c"acc_single_intrinsic", c"true"),
        ];
        let hints = &hints[..if one_machine { 1 } else { hints.len() }];
        // MPI registers all that a rank gives, and some MPIs fail if that is nothing.
        let size = if is_leader { RMA_BYTES } else { PAGE };
        let handle = Handle::allocate(comm, size, one_machine, hints)?;
        // Not MPI_MODE_NOCHECK: with it, Open MPI's pt2pt windows hang in a put of over 8 KB.
        // SAFETY: the window is live.
        unsafe { call!(MPI_Win_lock_all(0, handle.0))? };
        let rma = Rma { handle, fault: OnceCell::new() };
        if is_leader {
            rma.put_at(comm.rank, 0, &[0; PLAIN_BYTES_START]);
        }
        Ok(rma)
    }

    pub fn fault(&self) -> Option<&Error> {
        self.fault.get()
    }

    /// To call once every rank is known to have the window.
    pub fn free_at_finalize(&self) -> Result<()> {
        Live::Window(self.handle.0, true).close_at_finalize()
    }

    /// Collective.
    pub fn free(self) -> Result<()> {
        // SAFETY: `open` took the lock, and this consumes the window's only owner.
        unsafe { Live::Window(self.handle.0, true).close() }
    }

    fn complete(&self, leader: c_int, started: Result<()>) {
        // SAFETY: the window is live and locked.
        let flushed = started.and_then(|()| unsafe { call!(MPI_Win_flush(leader, self.handle.0)) });
        if let Err(error) = flushed {
            self.fault.get_or_init(|| error);
        }
    }

    fn put_at(&self, leader: usize, at: usize, bytes: &[u8]) {
        assert!(at + bytes.len() <= RMA_BYTES);
        let (from, n, leader) = (bytes.as_ptr().cast(), bytes.len() as c_int, leader as c_int);
        // SAFETY: in bounds, and `bytes` outlives the flush.
        self.complete(leader, unsafe {
            call!(MPI_Put(from, n, byte(), leader, at as _, n, byte(), self.handle.0))
        });
    }
}

impl Window for Rma {
    fn add(&self, leader: usize, index: usize, value: u64) -> u64 {
        assert!(index < WINDOW_WORDS);
        let (mut old, leader, at) = (0u64, leader as c_int, (index * 8) as _);
        let (from, to) = (ptr::from_ref(&value).cast(), ptr::from_mut(&mut old).cast());
        // SAFETY: in bounds, and both words outlive the flush.
        self.complete(leader, unsafe {
            call!(MPI_Fetch_and_op(from, to, word(), leader, at, ffi::RSMPI_SUM, self.handle.0))
        });
        old
    }

    fn put(&self, leader: usize, at: usize, bytes: &[u8]) {
        self.put_at(leader, PLAIN_BYTES_START + at, bytes);
    }

    fn get(&self, leader: usize, at: usize, into: &mut [u8]) {
        assert!(at + into.len() <= WINDOW_BYTES);
        let (to, n, at) = (into.as_mut_ptr().cast(), into.len() as c_int, PLAIN_BYTES_START + at);
        let leader = leader as c_int;
        // SAFETY: in bounds, and `into` outlives the flush.
        self.complete(leader, unsafe {
            call!(MPI_Get(to, n, byte(), leader, at as _, n, byte(), self.handle.0))
        });
    }
}
