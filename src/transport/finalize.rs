//! Closes what is still alive when the program calls `MPI_Finalize`.
//!
//! The standard asks that epochs be closed by then. MPICH over UCX aborts on a window between hosts
//! that was never freed, and MVAPICH on a shared one. `MPI_Finalize` begins by deleting
//! `MPI_COMM_SELF`'s attributes, while MPI still works, which is the hook used here. Sessions have
//! no such hook.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use mpi::ffi;

use super::checked::{FINALIZING, call, check, has_world};
use super::comm::wait_for;
use crate::error::Result;

// SAFETY: this matches shim.c, and takes no pointers.
unsafe extern "C" {
    safe fn shim_on_finalize(
        hook: extern "C" fn(ffi::MPI_Comm, c_int, *mut c_void, *mut c_void) -> c_int,
    ) -> c_int;
}

#[derive(Clone, Copy, PartialEq)]
pub enum Live {
    /// With whether this process has locked it.
    Window(ffi::MPI_Win, bool),
    /// A communicator over which hosts write to each other, and its size. Its ranks meet before any
    /// goes, since under MVAPICH a send to a process that is finalising never returns.
    Letters(ffi::MPI_Comm, usize),
}

// SAFETY: an MPI handle belongs to the process, not to a thread.
unsafe impl Send for Live {}

/// In order of creation, which is the same on all the ranks that share any two.
static ALIVE: Mutex<Vec<Live>> = Mutex::new(Vec::new());
static HOOKED: AtomicBool = AtomicBool::new(false);

fn alive() -> MutexGuard<'static, Vec<Live>> {
    ALIVE.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Live {
    /// For what every rank has made, since closing it is collective.
    pub fn close_at_finalize(self) -> Result<()> {
        if !has_world()? {
            return Ok(());
        }
        alive().push(self);
        if HOOKED.swap(true, Relaxed) {
            return Ok(());
        }
        check("MPI_Comm_set_attr", shim_on_finalize(close_all))
    }

    /// Collective.
    ///
    /// # Safety
    /// The handle is live. A window is locked as stated, and no copy of it is used afterwards.
    pub unsafe fn close(self) -> Result<()> {
        alive().retain(|&other| other != self);
        // SAFETY: as the caller promises.
        unsafe {
            match self {
                Live::Letters(comm, size) => wait_for(size, |r| call!(MPI_Ibarrier(comm, r))),
                Live::Window(mut window, is_locked) => {
                    if is_locked {
                        call!(MPI_Win_unlock_all(window))?;
                    }
                    call!(MPI_Win_free(&mut window))
                }
            }
        }
    }
}

extern "C" fn close_all(_: ffi::MPI_Comm, _: c_int, _: *mut c_void, _: *mut c_void) -> c_int {
    FINALIZING.store(true, Relaxed);
    let all = std::mem::take(&mut *alive());
    for one in all.into_iter().rev() {
        // SAFETY: only live handles are listed, and every later call of Dole is now refused.
        // An error returned from here would abort a program that has finished its work.
        _ = unsafe { one.close() };
    }
    ffi::MPI_SUCCESS as c_int
}
