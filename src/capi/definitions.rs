//! Serializers and computations.

use std::ffi::c_int;

use super::arguments::{self, array, give, not_null};
use super::guard::status;
use super::handles::entry;
use super::types::{dole_distributor, dole_kind, dole_rule, dole_serializer};
use crate::compose::Definitions;
use crate::error::Result;

unsafe fn define<T>(
    name: &str,
    d: *mut dole_distributor,
    out: *mut T,
    make: impl FnOnce(&mut Definitions) -> Result<T>,
) -> c_int {
    status(|| {
        entry(d)?.with_mpi(name, |core| {
            not_null("out", out)?;
            let made = make(&mut core.distributor.definitions)?;
            // SAFETY: the header's condition.
            unsafe { give(out, made) };
            Ok(())
        })
    })
}

/// A definition. One place is a mutex, N a semaphore, and DOLE_UNLIMITED a read-write lock.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dole_serializer_create(
    d: *mut dole_distributor,
    places: i64,
    out: *mut dole_serializer,
) -> c_int {
    // SAFETY: the header's condition.
    unsafe { define("dole_serializer_create", d, out, |all| all.serializer(places)) }
}

/// A definition. Each step's input is the result of the one before; an error or a stop skips the
/// rest.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dole_then(
    d: *mut dole_distributor,
    steps: *const dole_kind,
    count: usize,
    out: *mut dole_kind,
) -> c_int {
    // SAFETY: the header's condition.
    unsafe { define("dole_then", d, out, |all| all.then(array("steps", steps, count)?)) }
}

/// A definition. Every part gets the same input. The result is theirs, concatenated in order; a
/// next step can also read them apart with dole_task_input. The first error cancels the others.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dole_when_all(
    d: *mut dole_distributor,
    parts: *const dole_kind,
    count: usize,
    out: *mut dole_kind,
) -> c_int {
    // SAFETY: the header's condition.
    unsafe { define("dole_when_all", d, out, |all| all.when_all(array("parts", parts, count)?)) }
}

/// A definition. The first value wins, once the other parts, which are cancelled, have ended. With
/// no value, the outcome is that of the lowest-numbered part.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dole_when_any(
    d: *mut dole_distributor,
    parts: *const dole_kind,
    count: usize,
    out: *mut dole_kind,
) -> c_int {
    // SAFETY: the header's condition.
    unsafe { define("dole_when_any", d, out, |all| all.when_any(array("parts", parts, count)?)) }
}

/// A definition. dole_when_all of `count` copies of one part, told apart by dole_task_index.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dole_bulk(
    d: *mut dole_distributor,
    part: dole_kind,
    count: i64,
    out: *mut dole_kind,
) -> c_int {
    // SAFETY: the header's condition.
    unsafe { define("dole_bulk", d, out, |all| all.bulk(part, count)) }
}

/// A definition. If `body` ends in an error, `handler` runs with the same input, and its outcome
/// stands.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dole_upon_error(
    d: *mut dole_distributor,
    body: dole_kind,
    handler: dole_kind,
    out: *mut dole_kind,
) -> c_int {
    // SAFETY: the header's condition.
    unsafe { define("dole_upon_error", d, out, |all| all.upon_error(body, handler)) }
}

/// A definition. Every run of `body` is under these rules, from its first task to its last. Rules
/// that name tasks are refused.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dole_constrain(
    d: *mut dole_distributor,
    body: dole_kind,
    rules: *const dole_rule,
    rule_count: usize,
    out: *mut dole_kind,
) -> c_int {
    // SAFETY: the header's condition.
    unsafe {
        define("dole_constrain", d, out, |all| {
            all.constrain(body, arguments::rules(rules, rule_count)?)
        })
    }
}
