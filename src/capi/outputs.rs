//! The outputs of a loop in place.

use std::ffi::{c_int, c_void};

use super::arguments::{address, array_bytes, not_null, required, room};
use super::guard::status;
use super::handles::entry;
use super::types::{dole_combine_fn, dole_distributor};
use crate::error::{Result, fail};
use crate::loops::{Outputs, Variable};

/// As the program has described it. How long an array is shows only when its loop begins.
pub enum LoopOutput {
    Gathered { array: *mut c_void, size: usize, count: usize, stride: usize },
    Combined { value: *mut c_void, size: usize, combine: dole_combine_fn, user: *mut c_void },
}

struct Buffer(*mut u8, usize);

impl Variable for Buffer {
    fn bytes(&mut self) -> &mut [u8] {
        if self.1 == 0 {
            return &mut [];
        }
        // SAFETY: not null and not too large. The header has the program keep an output in place
        // until its loop ends, and the slice is not kept past the call that asks for it.
        unsafe { std::slice::from_raw_parts_mut(self.0, self.1) }
    }
}

/// Memory of the program's, which may be null only if it is empty.
pub fn variable(name: &str, start: *mut c_void, length: usize) -> Result<Box<dyn Variable>> {
    if array_bytes(name, 1, length)? > 0 {
        not_null(name, start)?;
    }
    Ok(Box::new(Buffer(start.cast(), length)))
}

/// For a loop of so many `indices`.
pub fn collect(described: Vec<LoopOutput>, indices: u64) -> Result<Outputs> {
    let mut outputs = Outputs::default();
    for output in described {
        match output {
            LoopOutput::Gathered { array, size, count, stride } => {
                let plane = array_bytes("array", indices, size)?;
                if count > 1 && stride < plane {
                    fail!(
                        Argument,
                        "an output's `stride` is {stride} bytes, but the loop's {indices} indices take {plane}; the array is too short for the loop"
                    );
                }
                let before_last = array_bytes("array", count.saturating_sub(1) as u64, stride)?;
                let length = if count == 0 || plane == 0 { 0 } else { before_last + plane };
                outputs.gather(
                    variable("array", array, length)?,
                    if count == 0 { 0 } else { size },
                    count.max(1),
                    stride,
                );
            }
            LoopOutput::Combined { value, size, combine, user } => {
                let combine = required("combine", combine)?;
                // SAFETY: `combine` is the program's, and gets two values of `size` bytes.
                let combine = move |into: &mut [u8], from: &[u8]| unsafe {
                    combine(room(into), address(from), user)
                };
                outputs.combine(variable("value", value, size)?, Box::new(combine))?;
            }
        }
    }
    Ok(outputs)
}

fn describe(
    name: &str,
    d: *mut dole_distributor,
    output: LoopOutput,
    checked: Result<()>,
) -> c_int {
    status(|| {
        entry(d)?.local(name, |core| {
            if core.distributor.loops.is_open() {
                fail!(
                    State,
                    "{name} was called while a loop is open; name outputs before dole_loop_begin"
                );
            }
            checked.map(|()| core.outputs.push(output))
        })
    })
}

/// Local. Names an output of the next dole_loop_begin: an array with an element of `size` bytes for
/// each index, from `begin`. The body fills those of its chunks, and after a dole_loop_end that
/// succeeds every rank has all. Ranks must name the same outputs, which must stay in place until then.
#[unsafe(no_mangle)]
pub extern "C" fn dole_loop_gather(
    d: *mut dole_distributor,
    size: usize,
    array: *mut c_void,
) -> c_int {
    describe(
        "dole_loop_gather",
        d,
        LoopOutput::Gathered { array, size, count: 1, stride: 0 },
        Ok(()),
    )
}

/// Local. As dole_loop_gather, where the index is not the array's slowest dimension. The i-th index
/// has `count` pieces of `size` bytes, of which the k-th is at `array + i * size + k * stride`.
#[unsafe(no_mangle)]
pub extern "C" fn dole_loop_gather_strided(
    d: *mut dole_distributor,
    size: usize,
    count: usize,
    stride: usize,
    array: *mut c_void,
) -> c_int {
    let checked = array_bytes("array", count as u64, size).map(drop);
    describe(
        "dole_loop_gather_strided",
        d,
        LoopOutput::Gathered { array, size, count, stride },
        checked,
    )
}

/// Local. Names an output of the next dole_loop_begin: a value of `size` bytes, which holds the
/// identity at dole_loop_begin. The body accumulates into it, and after a dole_loop_end that
/// succeeds every rank has the total. Each chunk is then one fixed block, and blocks combine in a
/// fixed tree, so the bits depend on the range, the sizes and `chunk`, never on ranks or timing.
#[unsafe(no_mangle)]
pub extern "C" fn dole_loop_combine(
    d: *mut dole_distributor,
    size: usize,
    value: *mut c_void,
    combine: dole_combine_fn,
    user: *mut c_void,
) -> c_int {
    let checked = required("combine", combine).and(variable("value", value, size)).map(drop);
    describe("dole_loop_combine", d, LoopOutput::Combined { value, size, combine, user }, checked)
}
