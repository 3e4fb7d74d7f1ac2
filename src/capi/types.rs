//! The constants and types of `dole.h`.
#![allow(dead_code, reason = "most constants are for C alone")]

use std::ffi::{c_char, c_int, c_void};

use crate::compose::RawRule;

/// Success.
pub const DOLE_OK: c_int = 0;
/// A bad argument or option; nothing changed.
pub const DOLE_ERR_ARGUMENT: c_int = 1;
/// A call out of order or on the wrong rank; nothing changed.
pub const DOLE_ERR_STATE: c_int = 2;
/// A callback failed; the distributor is still usable.
pub const DOLE_ERR_TASK: c_int = 3;
/// Stopped before it finished, or a predecessor did not succeed.
pub const DOLE_ERR_CANCELLED: c_int = 4;
/// Time ran out with work left. Outranks DOLE_ERR_DEADLOCK.
pub const DOLE_ERR_DEADLINE: c_int = 5;
/// Rules nested in computations wait on each other. Outranks DOLE_ERR_TASK.
pub const DOLE_ERR_DEADLOCK: c_int = 6;
/// Memory could not be allocated.
pub const DOLE_ERR_MEMORY: c_int = 7;
/// A journal, report or trace could not be read or written.
pub const DOLE_ERR_IO: c_int = 8;
/// MPI failed, or is not the one that Dole was built with.
pub const DOLE_ERR_MPI: c_int = 9;
/// A fault in Dole. Only destroy the distributor afterwards.
pub const DOLE_ERR_INTERNAL: c_int = 10;
/// Of a result only: filtered out by dole_task_drop, which is no error.
pub const DOLE_DROPPED: c_int = -1;

/// Value: an earlier task. Start once it has succeeded; be cancelled if it does not.
pub const DOLE_RULE_AFTER: i32 = 1;
/// Value: an earlier task. As AFTER, and read its result with dole_task_input.
pub const DOLE_RULE_INPUT: i32 = 2;
/// Value: an earlier task. Never overlap it; either may go first.
pub const DOLE_RULE_NOT_WITH: i32 = 3;
/// Value: a serializer. Take one of its places: first ready, first served.
pub const DOLE_RULE_SHARED: i32 = 4;
/// Value: a serializer. Take all of its places; later sharers queue behind.
pub const DOLE_RULE_EXCLUSIVE: i32 = 5;
/// Value: a serializer. Take all of its places, in order of insertion.
pub const DOLE_RULE_IN_ORDER: i32 = 6;
/// Value: a number. Be offered before active tasks of lower number (default 0).
pub const DOLE_RULE_PRIORITY: i32 = 7;
/// Value: a rank. Run there.
pub const DOLE_RULE_ON_RANK: i32 = 8;
/// Value: a count. Run on that many ranks at once, joined by dole_task_comm.
pub const DOLE_RULE_RANKS: i32 = 9;
/// Places of a serializer that SHARED never runs out of: a read-write lock.
pub const DOLE_UNLIMITED: i64 = i64::MAX;

/// Hands out work to the ranks of one communicator.
pub struct dole_distributor;
/// The running task; valid during its callback.
pub struct dole_task;

/// An insertion: 0, 1, 2, ... in order, never restarting.
pub type dole_id = i64;
/// What a task runs: a registered callback, or a computation. 0 is never valid.
pub type dole_kind = i32;
/// A number of places that tasks take while they run.
pub type dole_serializer = i64;

/// Computes one index. `result` is its element, or NULL if results have no size.
pub type dole_index_fn =
    Option<unsafe extern "C" fn(index: i64, result: *mut c_void, user: *mut c_void) -> c_int>;
/// Computes [begin, end). `results` is the element of `begin`, or a reduction's partial value.
pub type dole_range_fn = Option<
    unsafe extern "C" fn(begin: i64, end: i64, results: *mut c_void, user: *mut c_void) -> c_int,
>;
/// Computes one owned item. Working in place, the two pointers are equal.
pub type dole_item_fn = Option<
    unsafe extern "C" fn(input: *const c_void, result: *mut c_void, user: *mut c_void) -> c_int,
>;
/// Computes `count` neighbouring items of one owner, whose inputs and results lie end to end.
pub type dole_items_fn = Option<
    unsafe extern "C" fn(
        count: i64,
        inputs: *const c_void,
        results: *mut c_void,
        user: *mut c_void,
    ) -> c_int,
>;
/// Combines two partial values; `into` covers the earlier indices.
pub type dole_combine_fn =
    Option<unsafe extern "C" fn(into: *mut c_void, from: *const c_void, user: *mut c_void)>;
/// Runs one task.
pub type dole_task_fn = Option<
    unsafe extern "C" fn(
        task: *mut dole_task,
        input: *const c_void,
        size: usize,
        user: *mut c_void,
    ) -> c_int,
>;

/// How an insertion ended. The library owns it, so later releases may append fields.
#[repr(C)]
pub struct dole_result {
    pub id: dole_id,
    pub kind: dole_kind,
    /// DOLE_OK, DOLE_DROPPED, DOLE_ERR_TASK, DOLE_ERR_CANCELLED, DOLE_ERR_MEMORY; or
    /// DOLE_ERR_ARGUMENT, if it named a definition that rank 0 lacks.
    pub status: i32,
    /// What a failed callback returned.
    pub code: i32,
    /// Where it ran; -1 if it was cancelled or came from a journal.
    pub rank: i32,
    pub bytes: *const c_void,
    pub size: usize,
    /// Never NULL.
    pub message: *const c_char,
}

/// A DOLE_RULE_ constant and its value.
#[repr(C)]
pub struct dole_rule {
    pub r#type: i32,
    pub value: i64,
}

const _: () = assert!(size_of::<dole_rule>() == size_of::<RawRule>());
