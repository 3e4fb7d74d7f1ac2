//! Registering, inserting and running tasks, and taking their results.

use std::ffi::{c_char, c_int, c_void};
use std::ptr;

use super::arguments::{self, address, give, not_null, required};
use super::guard::{c_string, status, value_or};
use super::handles::{Core, Entry, entry};
use super::types::{
    DOLE_DROPPED, DOLE_OK, dole_distributor, dole_id, dole_kind, dole_result, dole_rule,
    dole_task_fn,
};
use crate::compose::Outcome;
use crate::distributor::Distributor;
use crate::error::{Result, Status, fail};
use crate::owner::{Scene, Yielded};
use crate::rank::{Target, Task};

/// Calls the program's callback of a task.
fn dispatcher<'a>(
    entry: &'a Entry,
    callbacks: &'a [(dole_task_fn, *mut c_void)],
) -> impl FnMut(u32, &mut Task) -> c_int + 'a {
    move |callback, task| {
        let ((run, user), input) = (callbacks[callback as usize], task.inputs.own);
        entry.lend(task, |task| {
            // SAFETY: `run` is the program's, and the handle and the input outlive the call.
            run.map_or(0, |run| unsafe { run(task, address(input), input.len(), user) })
        })
    }
}

/// Collective. Makes a kind of a callback. `name` is for messages, reports and journals, and must
/// be the same on every rank; `user` is each rank's own.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dole_register(
    d: *mut dole_distributor,
    name: *const c_char,
    run: dole_task_fn,
    user: *mut c_void,
    kind: *mut dole_kind,
) -> c_int {
    // SAFETY: the header's condition.
    status(|| unsafe {
        let name =
            required("run", run).and(not_null("kind", kind)).and(arguments::text("name", name));
        entry(d)?.with_mpi("dole_register", |core| {
            give(kind, core.distributor.register(name)?);
            core.callbacks.push((run, user));
            Ok(())
        })
    })
}

/// Collective. Ranks run tasks until the manager has called it too and no task is left. Returns
/// DOLE_ERR_TASK if an insertion since the last dole_finish ended in an error. The distributor can
/// then be used again.
#[unsafe(no_mangle)]
pub extern "C" fn dole_finish(d: *mut dole_distributor) -> c_int {
    const NAME: &str = "dole_finish";
    status(|| {
        let entry = entry(d)?;
        entry.with_mpi(NAME, |Core { distributor, callbacks, .. }| {
            distributor.enter(NAME)?;
            let Distributor { tasks, context, definitions, .. } = distributor;
            tasks.finish(context, definitions, dispatcher(entry, callbacks))
        })
    })
}

/// What an insertion is given, unchecked.
struct RawInsertion {
    kind: dole_kind,
    inputs: *const c_void,
    size: usize,
    count: i64,
    rules: *const dole_rule,
    rule_count: usize,
}

#[inline(always)]
unsafe fn insert(
    name: &str,
    d: *mut dole_distributor,
    new: RawInsertion,
    id: *mut dole_id,
) -> Result<()> {
    entry(d)?.with_mpi(name, |core| {
        core.distributor.require_manager(name)?;
        let Ok(count) = u64::try_from(new.count) else {
            fail!(Argument, "`count` is {}; pass 0 or more", new.count)
        };
        let Distributor { tasks, context, definitions, .. } = &mut core.distributor;
        // SAFETY: the header's condition.
        unsafe {
            let inputs = arguments::bytes(
                "input",
                new.inputs,
                arguments::array_bytes("input", count, new.size)?,
            )?;
            let rules = arguments::rules(new.rules, new.rule_count)?;
            give(id, tasks.insert(Scene { context, definitions }, new.kind, inputs, count, rules)?);
        }
        Ok(())
    })
}

/// Manager only. Adds a task. It copies the input, and never waits. `id` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dole_insert(
    d: *mut dole_distributor,
    kind: dole_kind,
    input: *const c_void,
    size: usize,
    id: *mut dole_id,
) -> c_int {
    let new =
        RawInsertion { kind, inputs: input, size, count: 1, rules: ptr::null(), rule_count: 0 };
    // SAFETY: the header's condition.
    status(|| unsafe { insert("dole_insert", d, new, id) })
}

/// Manager only. Adds `count` tasks, whose inputs of `size` bytes lie end to end, or on an error
/// none. Their ids follow `*first`, which may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dole_insert_many(
    d: *mut dole_distributor,
    kind: dole_kind,
    inputs: *const c_void,
    size: usize,
    count: i64,
    first: *mut dole_id,
) -> c_int {
    let new = RawInsertion { kind, inputs, size, count, rules: ptr::null(), rule_count: 0 };
    // SAFETY: the header's condition.
    status(|| unsafe { insert("dole_insert_many", d, new, first) })
}

/// Manager only. As dole_insert, under rules. A bad rule is refused, and changes nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dole_insert_with(
    d: *mut dole_distributor,
    kind: dole_kind,
    input: *const c_void,
    size: usize,
    rules: *const dole_rule,
    rule_count: usize,
    id: *mut dole_id,
) -> c_int {
    let new = RawInsertion { kind, inputs: input, size, count: 1, rules, rule_count };
    // SAFETY: the header's condition.
    status(|| unsafe { insert("dole_insert_with", d, new, id) })
}

/// Manager only. Works until `count` results can be taken, `seconds` have passed (INFINITY: no
/// limit; 0 or less: one poll) or no task is left to run. Other ranks take part from dole_finish.
/// A task's failure is in its result, not in this status.
#[unsafe(no_mangle)]
pub extern "C" fn dole_run(d: *mut dole_distributor, count: i64, seconds: f64) -> c_int {
    const NAME: &str = "dole_run";
    status(|| {
        let entry = entry(d)?;
        entry.with_mpi(NAME, |Core { distributor, callbacks, .. }| {
            distributor.require_manager(NAME)?;
            if count < 0 || seconds.is_nan() {
                fail!(Argument, "dole_run was given count {count} and {seconds} seconds; pass a count of 0 or more, and a number or INFINITY");
            }
            let Distributor { tasks, context, definitions, loops, .. } = distributor;
            if loops.is_open() {
                fail!(State, "dole_run was called while a loop is open; call dole_loop_end first");
            }
            let goal = Target { results: count as u64, within: (seconds < f64::INFINITY).then_some((seconds * 1e9) as u64) };
            tasks.run(context, definitions, goal, dispatcher(entry, callbacks))
        })
    })
}

/// Manager only. Stops what has not started of an insertion, and lets dole_task_cancelled say so to
/// what has. An insertion that has ended is left as it is. This does not make dole_finish fail.
#[unsafe(no_mangle)]
pub extern "C" fn dole_cancel(d: *mut dole_distributor, id: dole_id) -> c_int {
    const NAME: &str = "dole_cancel";
    status(|| {
        entry(d)?.with_mpi(NAME, |core| {
            core.distributor.require_manager(NAME)?;
            let Distributor { tasks, context, definitions, .. } = &mut core.distributor;
            tasks.cancel(Scene { context, definitions }, id)
        })
    })
}

/// Local. The next result, valid until the next call of this function; NULL if none is ready, and
/// on ranks other than the manager. Every insertion yields exactly one.
#[unsafe(no_mangle)]
pub extern "C" fn dole_next_result(d: *mut dole_distributor) -> *const dole_result {
    value_or(ptr::null(), || {
        entry(d)?.local("dole_next_result", |core| {
            let Some(Yielded { id, kind, rank, value }) =
                core.distributor.tasks.next_result(&core.distributor.context)
            else {
                return Ok(ptr::null());
            };
            let (status, code, message) = match value {
                Ok(_) | Err(Outcome::Value(_)) => (DOLE_OK, 0, c""),
                Err(Outcome::Dropped) => (DOLE_DROPPED, 0, c""),
                Err(Outcome::Cancelled) => (Status::Cancelled as c_int, 0, c"cancelled"),
                Err(Outcome::Failed(failure)) => {
                    core.message = c_string(&failure.message);
                    (failure.status as c_int, failure.code, core.message.as_c_str())
                }
            };
            let bytes = value.unwrap_or_default();
            let result = dole_result {
                id,
                kind,
                status,
                code,
                rank,
                bytes: address(bytes),
                size: bytes.len(),
                message: message.as_ptr(),
            };
            Ok(ptr::from_ref(core.result.insert(result)))
        })
    })
}

/// Local. How many insertions have not been yielded; 0 on ranks other than the manager.
#[unsafe(no_mangle)]
pub extern "C" fn dole_outstanding(d: *const dole_distributor) -> i64 {
    value_or(0, || Ok(entry(d)?.outstanding() as i64))
}
