//! Communicators, and the few MPI collectives that set a team up.

use std::ffi::c_int;
use std::ptr;

use mpi::ffi;

use super::checked::{call, completed, has_world, require_running_mpi};
use super::clock::HostClock;
use super::link::{decode, encode};
use super::wait::Patience;
use crate::error::{Error, Result, fail};

pub type RawComm = ffi::MPI_Comm;

// SAFETY: these match shim.c, and take no pointers.
unsafe extern "C" {
    safe fn shim_comm_self() -> RawComm;
    safe fn shim_may_be_of_a_session(comm: RawComm) -> bool;
    safe fn shim_fortran_may_be_of_a_session(handle: ffi::RSMPI_Fint) -> bool;
    safe fn shim_world_size() -> c_int;
}

/// A communicator of Dole's own, whose errors are returned. Freeing one is collective, so
/// dropping does not.
pub struct Comm {
    pub(super) raw: RawComm,
    pub rank: usize,
    pub size: usize,
}

impl Comm {
    pub fn null() -> RawComm {
        // SAFETY: a constant.
        unsafe { ffi::RSMPI_COMM_NULL }
    }

    /// `theirs`, if MPI is running for it.
    pub fn from_c(theirs: RawComm) -> Result<RawComm> {
        require_running_mpi(shim_may_be_of_a_session(theirs)).map(|()| theirs)
    }

    /// The same for a Fortran handle.
    pub fn from_fortran(handle: ffi::RSMPI_Fint) -> Result<RawComm> {
        require_running_mpi(shim_fortran_may_be_of_a_session(handle))?;
        // SAFETY: MPI is running, and converts any number.
        Ok(unsafe { ffi::RSMPI_Comm_f2c(handle) })
    }

    /// # Safety
    /// `raw` is null or live.
    pub unsafe fn to_fortran(raw: RawComm) -> ffi::RSMPI_Fint {
        // SAFETY: as the caller promises, and MPI is running. No handle means anything otherwise.
        Comm::from_c(raw).map_or(0, |raw| unsafe { ffi::RSMPI_Comm_c2f(raw) })
    }

    /// Collective.
    ///
    /// # Safety
    /// MPI is running, and `theirs` is null or a live communicator.
    pub unsafe fn duplicate(theirs: RawComm) -> Result<Comm> {
        // SAFETY: all zeros is a valid integer or pointer, whichever the handle is.
        if theirs == Comm::null() || theirs == unsafe { std::mem::zeroed() } {
            fail!(Argument, "the communicator is MPI_COMM_NULL; only its members call dole_create");
        }
        let (mut inter, mut ranks, mut ours) = (0, 0, Comm::null());
        // SAFETY: `theirs` is live, and gets its error handler back whatever happens.
        unsafe {
            call!(MPI_Comm_test_inter(theirs, &mut inter))?;
            if inter != 0 {
                fail!(
                    Argument,
                    "the communicator is an intercommunicator; pass an intracommunicator"
                );
            }
            call!(MPI_Comm_size(theirs, &mut ranks))?;
            let mut handler = ffi::RSMPI_ERRORS_RETURN;
            call!(MPI_Comm_get_errhandler(theirs, &mut handler))?;
            call!(MPI_Comm_set_errhandler(theirs, ffi::RSMPI_ERRORS_RETURN))?;
            // Early ranks sleep in the barrier, where they would spin in the duplication.
            let made = wait_for(ranks as usize, |request| call!(MPI_Ibarrier(theirs, request)))
                .and_then(|()| call!(MPI_Comm_dup(theirs, &mut ours)));
            call!(MPI_Comm_set_errhandler(theirs, handler))?;
            call!(MPI_Errhandler_free(&mut handler))?;
            made?;
        }
        Comm::adopt(ours)
    }

    fn adopt(raw: RawComm) -> Result<Comm> {
        let (mut rank, mut size) = (0, 0);
        // SAFETY: every caller has just made `raw`.
        unsafe {
            call!(MPI_Comm_rank(raw, &mut rank))?;
            call!(MPI_Comm_size(raw, &mut size))?;
        }
        Ok(Comm { raw, rank: rank as usize, size: size as usize })
    }

    pub fn raw(&self) -> RawComm {
        self.raw
    }

    /// Whether no other communicator can be in use beside this one.
    pub(super) fn spans_the_job(&self) -> bool {
        self.size == shim_world_size() as usize
    }

    /// Collective: the ranks that share memory with this one, in order of `key`.
    pub(super) fn split_by_host(&self, key: usize) -> Result<Comm> {
        let mut host = Comm::null();
        // SAFETY: `raw` is live, and the rest are constants.
        unsafe {
            let (shared, info) = (ffi::RSMPI_COMM_TYPE_SHARED, ffi::RSMPI_INFO_NULL);
            call!(MPI_Comm_split_type(self.raw, shared, key as c_int, info, &mut host))?;
        }
        Comm::adopt(host)
    }

    /// Collective: the ranks of the same `colour`, in their order here.
    pub(super) fn split(&self, colour: usize) -> Result<Comm> {
        let mut part = Comm::null();
        // SAFETY: `raw` is live.
        unsafe { call!(MPI_Comm_split(self.raw, colour as c_int, self.rank as c_int, &mut part))? };
        Comm::adopt(part)
    }

    /// Collective over `members`: a communicator for a task, which treats errors as MPI does by
    /// default, since its user may not look at return codes.
    pub(super) fn subset(&self, members: &[usize], tag: c_int) -> Result<Comm> {
        let members: Vec<c_int> = members.iter().map(|&rank| rank as c_int).collect();
        let mut made = Comm::null();
        // SAFETY: `raw` is live, the list has the stated length, and both groups are made here.
        unsafe {
            let (mut all, mut some) = (ffi::RSMPI_GROUP_NULL, ffi::RSMPI_GROUP_NULL);
            call!(MPI_Comm_group(self.raw, &mut all))?;
            call!(MPI_Group_incl(all, members.len() as c_int, members.as_ptr(), &mut some))?;
            let created = call!(MPI_Comm_create_group(self.raw, some, tag, &mut made));
            call!(MPI_Group_free(&mut some))?;
            call!(MPI_Group_free(&mut all))?;
            created?;
            call!(MPI_Comm_set_errhandler(made, ffi::RSMPI_ERRORS_ARE_FATAL))?;
        }
        Comm::adopt(made)
    }

    /// Collective.
    pub fn free(mut self) -> Result<()> {
        // SAFETY: `raw` is live, and this consumes its only owner.
        unsafe { call!(MPI_Comm_free(&mut self.raw)) }
    }

    /// Collective: the `words` of `root`, on every rank.
    pub(super) fn broadcast_words(&self, root: usize, words: &mut [u64]) -> Result<()> {
        let (buffer, count) = (words.as_mut_ptr().cast(), words.len() as c_int);
        // SAFETY: `words` outlives the wait.
        unsafe {
            wait_for(self.size, |r| {
                call!(MPI_Ibcast(buffer, count, word(), root as c_int, self.raw, r))
            })
        }
    }

    /// Collective: the `text` of `root`, on every rank.
    pub fn broadcast(&self, root: usize, text: &[u8]) -> Result<Vec<u8>> {
        let mut length = [text.len() as u64];
        self.broadcast_words(root, &mut length)?;
        let length = length[0] as usize;
        let mut words = vec![0u64; length.div_ceil(8)];
        if self.rank == root {
            bytemuck::cast_slice_mut(&mut words)[..length].copy_from_slice(text);
        }
        if length > 0 {
            self.broadcast_words(root, &mut words)?;
        }
        Ok(bytemuck::cast_slice(&words)[..length].to_vec())
    }

    /// Collective: the lowest rank that passes true. No rank returns before all have called.
    pub fn first_where(&self, condition: bool) -> Result<Option<usize>> {
        let mine = [if condition { self.rank } else { self.size } as u64];
        let mut least = [0u64];
        let (from, to) = (mine.as_ptr().cast(), least.as_mut_ptr().cast());
        // SAFETY: both buffers outlive the wait.
        unsafe {
            wait_for(self.size, |r| {
                call!(MPI_Ireduce(from, to, 1, word(), ffi::RSMPI_MIN, 0, self.raw, r))
            })?;
        }
        self.broadcast_words(0, &mut least)?;
        Ok(Some(least[0] as usize).filter(|&rank| rank < self.size))
    }

    /// Collective: `outcome`, unless it is an error on some rank; then the lowest such rank's.
    pub fn all_succeed<T>(&self, outcome: Result<T>) -> Result<T> {
        let Some(rank) = self.first_where(outcome.is_err())? else { return outcome };
        let own = outcome.err();
        let first: Option<Error> = decode(&self.broadcast(rank, &encode(&own))?);
        let is_shared = self.first_where(own != first)?.is_none();
        let error = first.expect("that rank has an error");
        Err(if is_shared { error } else { error.on_rank(rank) })
    }

    /// Collective: every rank's `value`.
    pub(super) fn gather(&self, value: u64) -> Result<Vec<u64>> {
        let mut all = vec![0u64; self.size];
        let (from, to) = (ptr::from_ref(&value).cast(), all.as_mut_ptr().cast());
        // SAFETY: both buffers outlive the wait, and the root's has a word for each rank.
        unsafe {
            wait_for(self.size, |r| {
                call!(MPI_Igather(from, 1, word(), to, 1, word(), 0, self.raw, r))
            })?;
        }
        self.broadcast_words(0, &mut all)?;
        Ok(all)
    }
}

/// A communicator of this rank alone: `MPI_COMM_SELF`, or a stand-in where the program has none.
pub struct OwnRank(Option<Comm>);

impl OwnRank {
    pub fn of(comm: &Comm) -> Result<OwnRank> {
        Ok(OwnRank(if has_world()? { None } else { Some(comm.subset(&[comm.rank], 0)?) }))
    }

    pub fn raw(&self) -> RawComm {
        self.0.as_ref().map_or(shim_comm_self(), Comm::raw)
    }
}

/// No other rank takes part in freeing it.
impl Drop for OwnRank {
    fn drop(&mut self) {
        if let Some(comm) = self.0.take().filter(|_| require_running_mpi(true).is_ok()) {
            _ = comm.free();
        }
    }
}

pub(super) fn word() -> ffi::MPI_Datatype {
    // SAFETY: a constant.
    unsafe { ffi::RSMPI_UINT64_T }
}

pub(super) fn byte() -> ffi::MPI_Datatype {
    // SAFETY: a constant.
    unsafe { ffi::RSMPI_UINT8_T }
}

/// Starts a non-blocking collective of so many `ranks`, and waits for it without holding a core.
///
/// # Safety
/// The buffers of the operation outlive this call.
pub(super) unsafe fn wait_for(
    ranks: usize,
    start: impl FnOnce(&mut ffi::MPI_Request) -> Result<()>,
) -> Result<()> {
    let mut patience = Patience::default();
    // SAFETY: `start` makes the request, and the caller keeps its buffers.
    unsafe {
        let mut request = ffi::RSMPI_REQUEST_NULL;
        start(&mut request)?;
        // A lone rank has nobody to wait for, and SMPI's MPI_Test would never say so.
        if ranks == 1 {
            return call!(MPI_Wait(&mut request, ffi::RSMPI_STATUS_IGNORE));
        }
        while !completed(&mut request)? {
            patience.pause(&HostClock);
        }
    }
    Ok(())
}
