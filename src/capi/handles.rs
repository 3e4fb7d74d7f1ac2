//! What a `dole_distributor *` and a `dole_task *` stand for.
//!
//! Neither is an address. Each is a slot of a table and a serial number that is never used again,
//! so a stale handle, or a pointer of another sort, is refused and not followed.

use std::cell::{Cell, RefCell};
use std::ffi::{CString, c_void};
use std::ptr;
use std::rc::Rc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};
use std::sync::{Arc, OnceLock};

use super::guard::caught;
use super::outputs::LoopOutput;
use super::types::{dole_distributor, dole_result, dole_task, dole_task_fn};
use crate::context::Note;
use crate::distributor::Distributor;
use crate::error::{Error, Result, Status, fail};
use crate::rank::Task;
use crate::team::Team;
use crate::transport::{OwnRank, RawComm, require_running_mpi};

const SLOTS: usize = 4096;
/// Above every address of a program's, so that none passes for a handle.
const DISTRIBUTOR: usize = 1 << 62;
const TASK: usize = 1 << 63;

struct Slot {
    /// Zero if the slot is free.
    handle: AtomicUsize,
    entry: AtomicPtr<Entry>,
    /// Whether its distributor is in a call, or has a loop open.
    is_busy: AtomicBool,
    /// Never freed, so that any thread or signal handler may set it at any time.
    stop: OnceLock<Arc<AtomicBool>>,
}

static TABLE: [Slot; SLOTS] = [const {
    Slot {
        handle: AtomicUsize::new(0),
        entry: AtomicPtr::new(ptr::null_mut()),
        is_busy: AtomicBool::new(false),
        stop: OnceLock::new(),
    }
}; SLOTS];
static SERIAL: AtomicUsize = AtomicUsize::new(0);

/// What a call that may run callbacks needs for itself.
pub struct Core {
    pub distributor: Distributor,
    pub callbacks: Vec<(dole_task_fn, *mut c_void)>,
    /// The last result that was yielded, and its message.
    pub result: Option<dole_result>,
    pub message: CString,
    /// Those of the next loop in place.
    pub outputs: Vec<LoopOutput>,
}

/// A distributor, and what its callbacks may ask of it while the core is in use.
pub struct Entry {
    core: RefCell<Core>,
    pub is_manager: bool,
    pub note: Note,
    pub team: Rc<Team>,
    own_rank: OwnRank,
    outstanding: Cell<u64>,
    /// The handle of the running task, or of the last; and the task, while it runs.
    task_handle: Cell<usize>,
    task: Cell<*mut c_void>,
}

/// A slot that is held for a distributor about to be made.
pub struct Reservation(usize);

impl Reservation {
    pub fn new() -> Result<Reservation> {
        let serial = DISTRIBUTOR | (SERIAL.fetch_add(1, Relaxed) * SLOTS);
        let take = |&index: &usize| {
            TABLE[index].handle.compare_exchange(0, serial | index, Acquire, Relaxed).is_ok()
        };
        match (0..SLOTS).find(take) {
            Some(index) => Ok(Reservation(serial | index)),
            None => {
                fail!(State, "{SLOTS} distributors are alive, which is the limit; destroy some")
            }
        }
    }

    /// What [`ask_to_stop`] will set.
    pub fn stop_flag(&self) -> Arc<AtomicBool> {
        let flag = TABLE[self.0 % SLOTS].stop.get_or_init(Arc::default);
        flag.store(false, Relaxed);
        flag.clone()
    }

    pub fn fill(self, distributor: Distributor, own_rank: OwnRank) -> *mut dole_distributor {
        let handle = std::mem::ManuallyDrop::new(self).0;
        let entry = Entry {
            is_manager: distributor.is_manager(),
            team: distributor.context.team.clone(),
            note: distributor.context.note.clone(),
            own_rank,
            core: RefCell::new(Core {
                distributor,
                callbacks: Vec::new(),
                result: None,
                message: CString::default(),
                outputs: Vec::new(),
            }),
            outstanding: Cell::new(0),
            // Tasks of distributors that have had this slot count from elsewhere.
            task_handle: Cell::new(TASK | (handle / SLOTS) << 40 | (handle % SLOTS)),
            task: Cell::new(ptr::null_mut()),
        };
        TABLE[handle % SLOTS].entry.store(Box::into_raw(Box::new(entry)), Release);
        ptr::without_provenance_mut(handle)
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        TABLE[self.0 % SLOTS].is_busy.store(false, Relaxed);
        TABLE[self.0 % SLOTS].handle.store(0, Release);
    }
}

#[inline]
fn entry_in<'a>(slot: &Slot) -> Option<&'a Entry> {
    // SAFETY: the pointer is null or from `fill`. One thread at a time calls a distributor, and
    // `remove` frees none whose core is in use, so the entry outlives the call that asks.
    unsafe { slot.entry.load(Acquire).as_ref() }
}

#[inline]
pub fn entry<'a>(handle: *const dole_distributor) -> Result<&'a Entry> {
    let slot = &TABLE[handle.addr() % SLOTS];
    let entry = (slot.handle.load(Relaxed) == handle.addr()).then(|| entry_in(slot)).flatten();
    entry.ok_or_else(|| not_live(handle))
}

#[cold]
fn not_live(handle: *const dole_distributor) -> Error {
    Status::Argument.because(match handle.is_null() {
        true => "the distributor is NULL; make one with dole_create",
        false => "the handle is not a live distributor: it was destroyed, or is something else; make one with dole_create",
    })
}

/// Takes no lock, and allocates nothing. A handle that is not live is ignored.
pub fn ask_to_stop(handle: *const dole_distributor) {
    let slot = &TABLE[handle.addr() % SLOTS];
    if let Some(flag) =
        slot.stop.get().filter(|_| !handle.is_null() && slot.handle.load(Relaxed) == handle.addr())
    {
        flag.store(true, Relaxed);
    }
}

/// Whether the program is in a callback or the body of a loop, perhaps on a thread that it started.
pub fn is_in_a_callback() -> bool {
    TABLE.iter().any(|slot| slot.is_busy.load(Relaxed))
}

/// Takes a distributor out of the table. The caller has just used its core, and no longer does.
pub fn remove(handle: *mut dole_distributor) -> Distributor {
    let slot = Reservation(handle.addr());
    // SAFETY: the pointer is from `fill`, and the swap leaves no other way to it.
    let entry =
        unsafe { Box::from_raw(TABLE[slot.0 % SLOTS].entry.swap(ptr::null_mut(), Acquire)) };
    entry.core.into_inner().distributor
}

impl Entry {
    /// Runs `call`, the body of the function `name`, which does not use MPI.
    #[inline]
    pub fn local<T>(&self, name: &str, call: impl FnOnce(&mut Core) -> Result<T>) -> Result<T> {
        let Ok(mut core) = self.core.try_borrow_mut() else {
            fail!(
                State,
                "{name} was called from inside one of this distributor's callbacks; call it outside (a task adds work with dole_task_spawn)"
            );
        };
        self.outstanding.set(core.distributor.tasks.outstanding());
        let is_busy = &TABLE[self.task_handle.get() % SLOTS].is_busy;
        is_busy.store(true, Relaxed);
        let outcome = call(&mut core);
        is_busy.store(core.distributor.loops.is_open(), Relaxed);
        outcome
    }

    /// The same for a function that does.
    #[inline]
    pub fn with_mpi<T>(&self, name: &str, call: impl FnOnce(&mut Core) -> Result<T>) -> Result<T> {
        self.local(name, |core| {
            require_running_mpi(true)?;
            // After a panic the other ranks must not wait for this one.
            caught(|| Ok(call(core)))
                .inspect_err(|_| core.distributor.context.team.announce_departure())?
        })
    }

    pub fn outstanding(&self) -> u64 {
        self.core
            .try_borrow()
            .map_or(self.outstanding.get(), |core| core.distributor.tasks.outstanding())
    }

    /// Whether a loop's callback is running, or an iterator loop is open.
    pub fn is_in_a_loop(&self) -> bool {
        self.core
            .try_borrow()
            .map_or(self.task.get().is_null(), |core| core.distributor.loops.is_open())
    }

    /// Gives `task` a handle for the length of `callback`.
    #[inline]
    pub fn lend<T>(&self, task: &mut Task, callback: impl FnOnce(*mut dole_task) -> T) -> T {
        self.task_handle.set(TASK | self.task_handle.get().wrapping_add(SLOTS));
        self.task.set(ptr::from_mut(task).cast());
        let returned = callback(ptr::without_provenance_mut(self.task_handle.get()));
        self.task.set(ptr::null_mut());
        returned
    }
}

#[inline]
pub fn task<'a>(handle: *const dole_task) -> Result<&'a mut Task<'a>> {
    let entry =
        (handle.addr() & TASK != 0).then(|| entry_in(&TABLE[handle.addr() % SLOTS])).flatten();
    let lent = entry
        .filter(|entry| entry.task_handle.get() == handle.addr())
        .map(|entry| entry.task.get());
    // SAFETY: the pointer is null or from `lend`, which is not using the task while its callback
    // runs. Each call from C takes one reference, and drops it before it returns.
    let task = unsafe { lent.unwrap_or(ptr::null_mut()).cast::<Task>().as_mut() };
    task.ok_or_else(|| {
        let what = if handle.is_null() { "NULL" } else { "not that of a running task" };
        Status::Argument.because(format!(
            "the task handle is {what}; use the one given to a callback, and only during it"
        ))
    })
}

/// The communicator of a running task's ranks.
pub fn task_comm(handle: *const dole_task) -> Result<RawComm> {
    let group = task(handle)?.comm;
    let entry = entry_in(&TABLE[handle.addr() % SLOTS]).expect("a running task has a distributor");
    Ok(group.unwrap_or_else(|| entry.own_rank.raw()))
}
