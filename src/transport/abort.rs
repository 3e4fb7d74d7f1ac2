//! Ends the job, for a language in which an unchecked error is fatal.

use std::ffi::c_int;
use std::io::{self, Write};
use std::thread;
use std::time::Duration;

use mpi::ffi;

use super::checked::require_running_mpi;
use super::flavor;

/// MPICH's launcher drops output that it has not yet forwarded when an abort arrives.
const TIME_TO_FORWARD: Duration = Duration::from_secs(1);

/// Every rank that gets here prints: were one chosen, another's abort could kill it first.
/// Returns if there is no world to abort, or its handle is of another MPI.
pub fn abort_job(name: &str, status: c_int, message: &str) {
    let say = |line: String| _ = io::stderr().write_all(line.as_bytes());
    if flavor::check().and_then(|()| require_running_mpi(false)).is_err() {
        return say(format!("{name} failed: {message}\n"));
    }
    let mut rank = 0;
    // SAFETY: MPI is the one that Dole was built with, and is between MPI_Init and MPI_Finalize.
    unsafe {
        ffi::MPI_Comm_rank(ffi::RSMPI_COMM_WORLD, &mut rank);
        say(format!("{name} failed on world rank {rank}: {message}\n"));
        thread::sleep(TIME_TO_FORWARD);
        ffi::MPI_Abort(ffi::RSMPI_COMM_WORLD, status);
    }
}
