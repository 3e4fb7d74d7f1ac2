//! Index loops.

use std::ffi::{c_char, c_int, c_void};
use std::ops::Range;

use super::arguments::{self, give, not_null, required, room};
use super::guard::{status, value_or};
use super::handles::entry;
use super::outputs;
use super::types::{dole_combine_fn, dole_distributor, dole_index_fn, dole_range_fn};
use crate::context::Context;
use crate::error::{Result, Status, fail};
use crate::loops::{self, Gear, Shape, default_grain};

/// Starts the collective of `shape`.
fn collective(
    d: *mut dole_distributor,
    shape: Shape,
    call: impl FnOnce(&mut Gear, &mut Context) -> Result<()>,
) -> c_int {
    status(|| {
        entry(d)?.with_mpi(shape.name, |core| {
            core.distributor.enter(shape.name)?;
            call(core.distributor.loops.gear(), &mut core.distributor.context)
        })
    })
}

/// Splits arguments into what was wrong, which the other ranks must hear, and something to go on with.
fn or_default<T: Default>(checked: Result<T>) -> (Result<()>, T) {
    checked.map_or_else(|error| (Err(error), T::default()), |value| (Ok(()), value))
}

/// Collective. Calls `body` once for each index of [begin, end), on some rank. `results` is filled
/// in index order on every rank that passes one; the others pass NULL. `result_size` may be 0.
/// After DOLE_ERR_TASK it holds the results that succeeded, and the rest is unspecified.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dole_for(
    d: *mut dole_distributor,
    begin: i64,
    end: i64,
    body: dole_index_fn,
    user: *mut c_void,
    result_size: usize,
    results: *mut c_void,
) -> c_int {
    let shape = Shape {
        name: "dole_for",
        begin,
        end,
        grain: 0,
        size: result_size,
        body: body.map_or(0, |body| body as usize),
    };
    collective(d, shape, |gear, context| {
        // SAFETY: the header's condition.
        let array = unsafe { arguments::output("results", results, shape.indices(), result_size) };
        let (own, array) = or_default(required("body", body).and(array));
        loops::for_each(gear, context, shape, own, array, move |index, result| {
            // SAFETY: `body` is the program's, and gets room for one result.
            body.map_or(0, |body| unsafe { body(index, room(result), user) })
        })
    })
}

/// Collective. As dole_for, but `body` gets a range of indices at a time. Under a named schedule
/// that is one whole chunk.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dole_for_range(
    d: *mut dole_distributor,
    begin: i64,
    end: i64,
    body: dole_range_fn,
    user: *mut c_void,
    result_size: usize,
    results: *mut c_void,
) -> c_int {
    let shape = Shape {
        name: "dole_for_range",
        begin,
        end,
        grain: 0,
        size: result_size,
        body: body.map_or(0, |body| body as usize),
    };
    collective(d, shape, |gear, context| {
        // SAFETY: the header's condition.
        let array = unsafe { arguments::output("results", results, shape.indices(), result_size) };
        let (own, array) = or_default(required("body", body).and(array));
        loops::for_ranges(gear, context, shape, own, array, range_body(body, user))
    })
}

fn range_body(body: dole_range_fn, user: *mut c_void) -> impl FnMut(i64, i64, &mut [u8]) -> c_int {
    move |begin, end, results| {
        // SAFETY: `body` is the program's, and gets room for the results of its range.
        body.map_or(0, |body| unsafe { body(begin, end, room(results), user) })
    }
}

/// Collective. `value` holds the identity going in, and the total on every rank coming out. `body`
/// accumulates one block of `grain` indices, counted from `begin`, into a copy of the identity;
/// `grain` 0 makes at most 16,384 blocks. Blocks combine in a fixed tree, in index order, so the
/// bits depend on range and grain, never on ranks or timing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dole_reduce(
    d: *mut dole_distributor,
    begin: i64,
    end: i64,
    grain: i64,
    body: dole_range_fn,
    combine: dole_combine_fn,
    user: *mut c_void,
    size: usize,
    value: *mut c_void,
) -> c_int {
    let mut shape = Shape {
        name: "dole_reduce",
        begin,
        end,
        grain: grain.unsigned_abs(),
        size,
        body: body.map_or(0, |body| body as usize),
    };
    if grain == 0 {
        shape.grain = default_grain(shape.indices());
    }
    collective(d, shape, |gear, context| {
        // SAFETY: the header's condition.
        let value = unsafe { arguments::required_output("value", value, 1, size) };
        let grain = if grain < 0 {
            Err(Status::Argument.because(format!("`grain` is {grain}; pass 0 or more")))
        } else {
            Ok(())
        };
        let (own, value) = or_default(
            required("body", body).and(required("combine", combine)).and(grain).and(value),
        );
        let combine = |into: &mut [u8], from: &[u8]| {
            // SAFETY: `combine` is the program's, and gets two values of `size` bytes.
            combine.map_or((), |combine| unsafe {
                combine(room(into), arguments::address(from), user)
            })
        };
        loops::reduce(gear, context, shape, own, value, range_body(body, user), combine)
    })
}

/// Collective. Opens a loop whose body stays in the program: call dole_loop_next until it says
/// false, and then dole_loop_end. It has the outputs that have been named since the last.
#[unsafe(no_mangle)]
pub extern "C" fn dole_loop_begin(d: *mut dole_distributor, begin: i64, end: i64) -> c_int {
    open("dole_loop_begin", d, begin..end, false)
}

fn open(
    name: &'static str,
    d: *mut dole_distributor,
    indices: Range<i64>,
    may_gather: bool,
) -> c_int {
    let shape = Shape { name, begin: indices.start, end: indices.end, grain: 0, size: 0, body: 0 };
    status(|| {
        entry(d)?.with_mpi(name, |core| {
            let outputs = outputs::collect(std::mem::take(&mut core.outputs), shape.indices());
            core.distributor.enter(name)?;
            core.distributor.loops.begin(&mut core.distributor.context, shape, outputs, may_gather)
        })
    })
}

/// Collective. As dole_loop_begin, but the loop may also end with dole_loop_end_gather. For that
/// each rank remembers its chunks, in a few bytes each.
#[unsafe(no_mangle)]
pub extern "C" fn dole_loop_begin_gather(d: *mut dole_distributor, begin: i64, end: i64) -> c_int {
    open("dole_loop_begin_gather", d, begin..end, true)
}

/// Not collective. Gives the next chunk, which is then this rank's to compute. False when there is
/// none, when the loop has been stopped, or on an error. With several hosts or with outputs, it is
/// false only once every rank has run dry or called dole_loop_end.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dole_loop_next(
    d: *mut dole_distributor,
    chunk_begin: *mut i64,
    chunk_end: *mut i64,
) -> bool {
    thread_local!(static THIS_THREAD: u8 = const { 0 });
    let thread = THIS_THREAD.with(|own| std::ptr::from_ref(own).addr());
    value_or(false, || {
        entry(d)?.with_mpi("dole_loop_next", |core| {
            not_null("chunk_begin", chunk_begin).and(not_null("chunk_end", chunk_end))?;
            let Some(chunk) =
                core.distributor.loops.next_chunk(&mut core.distributor.context, thread)?
            else {
                return Ok(false);
            };
            // SAFETY: the header's condition.
            unsafe {
                give(chunk_begin, chunk.start);
                give(chunk_end, chunk.end);
            }
            Ok(true)
        })
    })
}

/// Collective. A non-zero `code` on any rank stops the loop everywhere, with DOLE_ERR_TASK. Ending
/// before dole_loop_next has said false stops it with DOLE_ERR_CANCELLED.
#[unsafe(no_mangle)]
pub extern "C" fn dole_loop_end(d: *mut dole_distributor, code: c_int) -> c_int {
    const NAME: &str = "dole_loop_end";
    status(|| {
        entry(d)?.with_mpi(NAME, |core| {
            core.distributor.enter_loop_end()?;
            core.distributor.loops.end(&mut core.distributor.context, NAME, code, Ok(()), None)
        })
    })
}

/// Collective. As dole_loop_end, after dole_loop_begin_gather. `results` has an element for each
/// index from `begin`. It holds those of this rank's chunks going in, and all of them coming out if
/// the loop succeeded.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dole_loop_end_gather(
    d: *mut dole_distributor,
    code: c_int,
    result_size: usize,
    results: *mut c_void,
) -> c_int {
    const NAME: &str = "dole_loop_end_gather";
    status(|| {
        entry(d)?.with_mpi(NAME, |core| {
            core.distributor.enter_loop_end()?;
            let indices = core.distributor.loops.open_indices();
            let array = arguments::array_bytes("results", indices, result_size)
                .and_then(|length| outputs::variable("results", results, length));
            let (own, gather) = (
                array.as_ref().map(drop).map_err(Clone::clone),
                array.ok().map(|array| (array, result_size)),
            );
            core.distributor.loops.end(&mut core.distributor.context, NAME, code, own, gather)
        })
    })
}

/// Inside a loop's callback, or before dole_loop_end. Gives the text for the failure that is about
/// to be reported; that of the lowest failed index becomes part of the message on every rank. From
/// a combine callback it fails the reduction.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dole_loop_set_message(
    d: *mut dole_distributor,
    message: *const c_char,
) -> c_int {
    status(|| {
        let entry = entry(d)?;
        // SAFETY: the header's condition.
        let message = unsafe { arguments::text("message", message)? };
        if !entry.is_in_a_loop() {
            fail!(
                State,
                "dole_loop_set_message was called outside a loop; call it in a loop's callback, or before dole_loop_end"
            );
        }
        entry.note.set(Some(message));
        Ok(())
    })
}

/// Local. The n-th failed range of the last loop, in index order, the same on every rank; after
/// dole_balance, of this rank's own items. False past the last. Any output may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dole_loop_failure(
    d: *const dole_distributor,
    n: usize,
    begin: *mut i64,
    end: *mut i64,
    code: *mut c_int,
) -> bool {
    value_or(false, || {
        entry(d)?.local("dole_loop_failure", |core| {
            let Some(failure) = core.distributor.loops.failures().get(n) else { return Ok(false) };
            // SAFETY: the header's condition.
            unsafe {
                give(begin, failure.begin);
                give(end, failure.end);
                give(code, failure.code);
            }
            Ok(true)
        })
    })
}
