//! Creating, configuring and destroying distributors.

use std::ffi::{c_char, c_int, c_void};
use std::ptr;

use mpi::ffi::{MPI_Comm, RSMPI_Fint as MPI_Fint};

use super::arguments;
use super::guard::{self, status, value_or};
use super::handles::{self, Reservation, entry};
use super::types::dole_distributor;
use crate::distributor::Distributor;
use crate::error::{Result, Status};
use crate::transport::{Comm, OwnRank, abort_job, flavor, require_running_mpi};

/// `comm` is asked for only once it is known to mean something to this MPI.
unsafe fn create(
    comm: impl FnOnce() -> Result<MPI_Comm>,
    options: *const c_char,
    out: *mut *mut dole_distributor,
) -> Result<()> {
    guard::record_panics();
    // SAFETY: the header's condition, and MPI is checked to be the right one and running.
    unsafe {
        arguments::give(out, ptr::null_mut());
        flavor::check()?;
        let comm = Comm::duplicate(comm()?)?;
        let slot = arguments::not_null("out", out).and_then(|()| Reservation::new());
        let slot = slot.and_then(|slot| Ok((slot, OwnRank::of(&comm)?)));
        let text = slot.as_ref().map_err(Clone::clone).and_then(|_| arguments::options(options));
        let stop = slot.as_ref().map_or(Default::default(), |(slot, _)| slot.stop_flag());
        let distributor = Distributor::create(comm, text, handles::is_in_a_callback(), stop)?;
        let (slot, own_rank) = slot?;
        arguments::give(out, slot.fill(distributor, own_rank));
    }
    Ok(())
}

/// Collective over `comm`, an intracommunicator, which Dole duplicates. `options` is NULL or
/// "key=value, key=value". On an error `*out` is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dole_create(
    comm: MPI_Comm,
    options: *const c_char,
    out: *mut *mut dole_distributor,
) -> c_int {
    // SAFETY: the header's condition.
    status(|| unsafe { create(|| Comm::from_c(comm), options, out) })
}

/// Collective. As dole_create, for a communicator's Fortran handle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dole_create_fortran(
    comm: MPI_Fint,
    options: *const c_char,
    out: *mut *mut dole_distributor,
) -> c_int {
    // SAFETY: the header's condition.
    status(|| unsafe { create(|| Comm::from_fortran(comm), options, out) })
}

/// Collective. Changes the options that it names, and leaves the rest.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dole_set_options(
    d: *mut dole_distributor,
    options: *const c_char,
) -> c_int {
    // SAFETY: the header's condition.
    let text = unsafe { arguments::options(options) };
    status(|| entry(d)?.with_mpi("dole_set_options", |core| core.distributor.set_options(text)))
}

/// Collective. From here on, a journal knows work by these bytes, such as a step number, and by its
/// order since this call. They must be the same on every rank. Without a journal it does nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dole_set_key(
    d: *mut dole_distributor,
    bytes: *const c_void,
    size: usize,
) -> c_int {
    // SAFETY: the header's condition.
    let key = unsafe { arguments::bytes("bytes", bytes, size) };
    status(|| entry(d)?.with_mpi("dole_set_key", |core| core.distributor.set_key(key)))
}

/// Ends the distributor in `*d` once `agree` has succeeded, or if MPI has been finalised.
unsafe fn destroy(
    name: &str,
    d: *mut *mut dole_distributor,
    agree: impl FnOnce(&mut Distributor) -> Result<()>,
) -> Result<bool> {
    // SAFETY: the header's condition.
    let Some(d) = unsafe { d.as_mut() }.filter(|d| !d.is_null()) else { return Ok(true) };
    let is_running = require_running_mpi(true).is_ok();
    match is_running {
        true => entry(*d)?.with_mpi(name, |core| agree(&mut core.distributor))?,
        false => entry(*d)?.local(name, |_| Ok(()))?,
    }
    let distributor = handles::remove(std::mem::replace(d, ptr::null_mut()));
    if is_running {
        distributor.destroy()?;
    }
    Ok(is_running)
}

/// Collective. Writes the report and the trace, discards what was never run, and sets `*d` to
/// NULL; NULL is fine. If other ranks make another call it fails, and `*d` lives on. After
/// MPI_Finalize it frees what it can, and returns DOLE_ERR_STATE.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dole_destroy(d: *mut *mut dole_distributor) -> c_int {
    // SAFETY: the header's condition.
    status(|| match unsafe { destroy("dole_destroy", d, Distributor::agree_to_destroy)? } {
        true => Ok(()),
        false => require_running_mpi(true),
    })
}

/// Local. For a rank that must leave alone, as when an exception unwinds it. Sets `*d` to NULL.
/// It waits at most 2 seconds for the other ranks to destroy or abandon the distributor too;
/// otherwise its MPI objects stay until MPI_Finalize. The others' calls fail with DOLE_ERR_STATE,
/// but their dole_destroy succeeds. Harmless after MPI_Finalize.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dole_abandon(d: *mut *mut dole_distributor) -> c_int {
    let give_up = |distributor: &mut Distributor| {
        distributor.give_up();
        Ok(())
    };
    // SAFETY: the header's condition.
    status(|| unsafe { destroy("dole_abandon", d, give_up) }.map(drop))
}

/// Collective. Stands in for whichever collective the other ranks call, which then changes nothing
/// and returns `status` and `message` on every rank. For a layer above Dole that finds an error on
/// one rank. In an open iterator loop it stands in for dole_loop_end, and ends the loop.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dole_refuse(
    d: *mut dole_distributor,
    status: c_int,
    message: *const c_char,
) -> c_int {
    // SAFETY: the header's condition.
    let message = unsafe { arguments::text("message", message) };
    let error = match (Status::from_number(status), message) {
        (Some(status), Ok(message)) => status.because(message),
        (None, _) => Status::Argument
            .because(format!("dole_refuse was given status {status}; pass a DOLE_ERR_ constant")),
        (_, Err(error)) => error,
    };
    guard::status(|| {
        entry(d)?.with_mpi("dole_refuse", |core| {
            core.outputs.clear();
            core.distributor.refuse(error)
        })
    })
}

/// Local. For the Fortran module, in which an error without `stat` is fatal. Prints that the call
/// `name` failed, and aborts all ranks. It returns only if MPI_COMM_WORLD cannot be used.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dole_abort_fortran(
    name: *const c_char,
    status: c_int,
    message: *const c_char,
) {
    // SAFETY: the header's condition.
    let texts = unsafe { [arguments::text("name", name), arguments::text("message", message)] };
    let [name, message] = texts.map(Result::unwrap_or_default);
    value_or((), || {
        abort_job(&name, status, &message);
        Ok(())
    })
}

/// Local, and safe in a signal handler, a callback or any thread. Acts on all ranks as if the
/// deadline had just passed, until dole_set_options names a deadline.
#[unsafe(no_mangle)]
pub extern "C" fn dole_stop(d: *mut dole_distributor) {
    handles::ask_to_stop(d);
}

/// Local. Whether this rank inserts tasks and takes results, as all do under manager=all.
#[unsafe(no_mangle)]
pub extern "C" fn dole_is_manager(d: *const dole_distributor) -> bool {
    value_or(false, || Ok(entry(d)?.is_manager))
}

/// Local. The message of the last call that failed on this thread, until the next one fails.
/// Never NULL.
#[unsafe(no_mangle)]
pub extern "C" fn dole_last_error() -> *const c_char {
    guard::last_error()
}
