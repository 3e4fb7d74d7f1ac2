//! What a callback may do with its task.

use std::ffi::{c_char, c_int, c_void};

use mpi::ffi::{MPI_Comm, RSMPI_Fint as MPI_Fint};

use super::arguments::{self, address, give};
use super::guard::{status, value_or};
use super::handles;
use super::types::{dole_id, dole_kind, dole_rule, dole_task};
use crate::error::fail;
use crate::transport::Comm;

/// Inside a task. Copies its result; a later call replaces it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dole_task_set_result(
    task: *mut dole_task,
    bytes: *const c_void,
    size: usize,
) -> c_int {
    // SAFETY: the header's condition.
    status(|| handles::task(task)?.set_result(unsafe { arguments::bytes("bytes", bytes, size)? }))
}

/// Inside a task. Gives the text that its result carries if it fails.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dole_task_set_message(
    task: *mut dole_task,
    message: *const c_char,
) -> c_int {
    status(|| {
        // SAFETY: the header's condition.
        handles::task(task)?.set_message(unsafe { arguments::text("message", message)? });
        Ok(())
    })
}

/// Inside a task. Whether it has been cancelled, the run has stopped on an error, or the deadline
/// has passed. If it fails after hearing true it counts as cancelled, and is not retried; if it
/// returns 0 its value stands. This call uses MPI.
#[unsafe(no_mangle)]
pub extern "C" fn dole_task_cancelled(task: *const dole_task) -> bool {
    value_or(false, || Ok(handles::task(task)?.cancelled()))
}

/// Inside a task. How many results of other tasks it can read.
#[unsafe(no_mangle)]
pub extern "C" fn dole_task_input_count(task: *const dole_task) -> usize {
    value_or(0, || Ok(handles::task(task)?.inputs.others.len()))
}

/// Inside a task. The n-th of them: in the order of its INPUT rules, or of the parts before it.
/// Either output may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dole_task_input(
    task: *const dole_task,
    n: usize,
    bytes: *mut *const c_void,
    size: *mut usize,
) -> c_int {
    status(|| {
        let inputs = &handles::task(task)?.inputs.others;
        let Some(input) = inputs.get(n) else {
            fail!(
                Argument,
                "the task has no input {n}; dole_task_input_count gives {}",
                inputs.len()
            );
        };
        // SAFETY: the header's condition.
        unsafe {
            give(bytes, address(input));
            give(size, input.len());
        }
        Ok(())
    })
}

/// Inside a task. The communicator of its ranks, which Dole owns: of one rank, unless it has a
/// RANKS rule. MPI_COMM_NULL for a bad handle.
#[unsafe(no_mangle)]
pub extern "C" fn dole_task_comm(task: *const dole_task) -> MPI_Comm {
    value_or(Comm::null(), || handles::task_comm(task))
}

/// Inside a task. The Fortran handle of dole_task_comm.
#[unsafe(no_mangle)]
pub extern "C" fn dole_task_comm_fortran(task: *const dole_task) -> MPI_Fint {
    // SAFETY: the communicator is null or live.
    unsafe { Comm::to_fortran(dole_task_comm(task)) }
}

/// Inside a task. Adds a child, which starts if the callback returns 0. Children's ids count from
/// 0, and their rules name siblings. The parent ends when they have, with its own result, if it set
/// one, followed by those of the children that no sibling takes as input. `id` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dole_task_spawn(
    task: *mut dole_task,
    kind: dole_kind,
    input: *const c_void,
    size: usize,
    rules: *const dole_rule,
    rule_count: usize,
    id: *mut dole_id,
) -> c_int {
    // SAFETY: the header's condition.
    status(|| unsafe {
        let task = handles::task(task)?;
        give(
            id,
            task.spawn(
                kind,
                arguments::bytes("input", input, size)?,
                arguments::rules(rules, rule_count)?,
            )?,
        );
        Ok(())
    })
}

/// Inside a task. If the callback returns 0, the item ends here as DOLE_DROPPED, and its dependants
/// are cancelled.
#[unsafe(no_mangle)]
pub extern "C" fn dole_task_drop(task: *mut dole_task) -> c_int {
    status(|| handles::task(task).map(|task| task.drop_item()))
}

/// Inside a task. Its place in the nearest bulk, or -1.
#[unsafe(no_mangle)]
pub extern "C" fn dole_task_index(task: *const dole_task) -> i64 {
    value_or(-1, || Ok(handles::task(task)?.inputs.index))
}

/// Inside a task. In the handler of dole_upon_error, the code that it handles; otherwise 0.
#[unsafe(no_mangle)]
pub extern "C" fn dole_task_error(task: *const dole_task) -> c_int {
    value_or(0, || Ok(handles::task(task)?.inputs.error))
}
