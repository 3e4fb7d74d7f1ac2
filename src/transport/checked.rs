//! Turns MPI's return codes into errors.

use std::ffi::{CStr, c_int};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use mpi::ffi;

use crate::error::{Result, fail};

pub fn check(call: &str, code: c_int) -> Result<()> {
    if code == ffi::MPI_SUCCESS as c_int {
        return Ok(());
    }
    let mut text = [0u8; ffi::MPI_MAX_ERROR_STRING as usize + 1];
    let mut length = 0;
    // SAFETY: the buffer has the length that the standard asks for.
    unsafe { ffi::MPI_Error_string(code, text.as_mut_ptr().cast(), &mut length) };
    let text = CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy();
    fail!(Mpi, "{call} failed: {}", text.replace('\n', " "))
}

/// Calls an MPI function and checks its code. The caller supplies `unsafe`, and its reason.
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::transport::checked::check(stringify!($function), mpi::ffi::$function($($argument),*))
    };
}
pub(super) use call;

/// Set from inside `MPI_Finalize`, where `MPI_Finalized` still says no to the program's own hooks.
pub static FINALIZING: AtomicBool = AtomicBool::new(false);

/// Whether `MPI_Init` has been called. A program that uses sessions alone has no `MPI_COMM_WORLD`
/// and no `MPI_COMM_SELF`.
pub fn has_world() -> Result<bool> {
    let mut started = 0;
    // SAFETY: the standard allows the call at any time, from any thread.
    unsafe { call!(MPI_Initialized(&mut started))? };
    Ok(started != 0)
}

/// Succeeds between `MPI_Init` and `MPI_Finalize`. MPI is `known_started` for whoever holds a
/// distributor, or a session's communicator.
pub fn require_running_mpi(known_started: bool) -> Result<()> {
    let mut finished = 0;
    // SAFETY: the standard allows the call at any time, from any thread.
    unsafe { call!(MPI_Finalized(&mut finished))? };
    if finished != 0 || FINALIZING.load(Relaxed) {
        fail!(State, "MPI has been finalised; finish with Dole before MPI_Finalize");
    }
    if !known_started && !has_world()? {
        fail!(State, "MPI is not initialised; call MPI_Init before dole_create");
    }
    Ok(())
}

/// Whether a request has completed, in which case MPI has freed it.
///
/// # Safety
/// `request` is live or null, and so is the buffer of its operation.
pub unsafe fn completed(request: &mut ffi::MPI_Request) -> Result<bool> {
    let mut done = 0;
    // SAFETY: as the caller promises.
    unsafe { call!(MPI_Test(request, &mut done, ffi::RSMPI_STATUS_IGNORE))? };
    Ok(done != 0)
}
