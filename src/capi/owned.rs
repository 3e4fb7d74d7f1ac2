//! Loops over the items that ranks own.

use std::ffi::{c_int, c_void};

use super::arguments::{self, address, required, room};
use super::guard::status;
use super::handles::entry;
use super::types::{dole_distributor, dole_item_fn, dole_items_fn};
use crate::error::{Result, fail};
use crate::loops::{self, Buffers, OwnItems, Shape};

/// What a rank passes, unchecked.
struct Arrays {
    count: i64,
    inputs: *const c_void,
    input_size: usize,
    result_size: usize,
    results: *mut c_void,
}

unsafe fn check<'a>(
    &Arrays { count, inputs, input_size, result_size, results }: &Arrays,
) -> Result<OwnItems<'a>> {
    let Ok(count) = u64::try_from(count) else {
        fail!(Argument, "`count` is {count}; pass 0 or more")
    };
    let read = inputs.addr()
        ..inputs.addr().saturating_add(arguments::array_bytes("inputs", count, input_size)?);
    let written = results.addr()
        ..results.addr().saturating_add(arguments::array_bytes("results", count, result_size)?);
    let in_place = read == written && !read.is_empty();
    if !in_place && read.start.max(written.start) < read.end.min(written.end) {
        fail!(
            Argument,
            "`inputs` and `results` overlap; pass separate arrays, or to work in place the same pointer and size for both"
        );
    }
    // SAFETY: the header's condition, and the arrays are one or do not overlap.
    let buffers = unsafe {
        let results = arguments::required_output("results", results, count, result_size)?;
        match in_place {
            true => Buffers::InPlace(results),
            false => Buffers::Apart(arguments::bytes("inputs", inputs, read.len())?, results),
        }
    };
    Ok(OwnItems { count, input_size, result_size, buffers })
}

/// `body` is the address of the callback that `call` calls, or zero.
unsafe fn balance(
    name: &'static str,
    d: *mut dole_distributor,
    arrays: Arrays,
    (body, takes_ranges): (usize, bool),
    mut call: impl FnMut(i64, *const c_void, *mut c_void) -> c_int,
) -> c_int {
    let shape = Shape { name, begin: 0, end: 0, grain: 0, size: arrays.result_size, body };
    status(|| {
        entry(d)?.with_mpi(name, |core| {
            core.distributor.enter(name)?;
            // SAFETY: the header's condition.
            let own = required("body", (body != 0).then_some(())).and(unsafe { check(&arrays) });
            let body = |count: u64, buffers: Buffers| match buffers {
                Buffers::InPlace(both) => {
                    let both = room(both);
                    call(count as i64, both, both)
                }
                Buffers::Apart(inputs, results) => {
                    call(count as i64, address(inputs), room(results))
                }
            };
            loops::balance(
                core.distributor.loops.gear(),
                &mut core.distributor.context,
                shape,
                own,
                takes_ranges,
                body,
            )
        })
    })
}

/// Collective. Each rank passes its own `count` items, which may be none, and gets result i of its
/// input i. `body` runs once for each, on some rank and with that rank's `user`. The sizes are the
/// same on every rank. With `results == inputs` and equal sizes it works in place; other overlaps
/// are refused. Failures are as for dole_for. It is never journalled.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dole_balance(
    d: *mut dole_distributor,
    count: i64,
    inputs: *const c_void,
    input_size: usize,
    body: dole_item_fn,
    user: *mut c_void,
    result_size: usize,
    results: *mut c_void,
) -> c_int {
    let arrays = Arrays { count, inputs, input_size, result_size, results };
    // SAFETY: the header's condition. `body` is the program's, and gets one input and room for its result.
    unsafe {
        balance(
            "dole_balance",
            d,
            arrays,
            (body.map_or(0, |body| body as usize), false),
            |_, input, result| body.map_or(0, |body| body(input, result, user)),
        )
    }
}

/// Collective. As dole_balance, but `body` gets neighbouring items of one owner at a time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dole_balance_range(
    d: *mut dole_distributor,
    count: i64,
    inputs: *const c_void,
    input_size: usize,
    body: dole_items_fn,
    user: *mut c_void,
    result_size: usize,
    results: *mut c_void,
) -> c_int {
    let arrays = Arrays { count, inputs, input_size, result_size, results };
    // SAFETY: the header's condition. `body` is the program's, and gets inputs and room for their results.
    unsafe {
        balance(
            "dole_balance_range",
            d,
            arrays,
            (body.map_or(0, |body| body as usize), true),
            |count, inputs, results| body.map_or(0, |body| body(count, inputs, results, user)),
        )
    }
}
