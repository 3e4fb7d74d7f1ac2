//! Turns errors and panics into a status and a message.

use std::cell::RefCell;
use std::ffi::{CString, c_char, c_int};
use std::panic::{self, AssertUnwindSafe, PanicHookInfo};
use std::sync::Once;

use super::types::DOLE_OK;
use crate::error::{Error, Result, Status};

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
    static LAST_PANIC: RefCell<String> = RefCell::default();
}

pub fn c_string(text: &str) -> CString {
    CString::new(text).unwrap_or_default()
}

pub fn last_error() -> *const c_char {
    LAST_ERROR.try_with(|text| text.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

#[cold]
fn remember(error: Error) -> c_int {
    // Users' words are part of it, and it will be printed.
    let mut line = String::new();
    for character in error.message.chars() {
        match character.is_control() {
            true => line.extend(character.escape_debug()),
            false => line.push(character),
        }
    }
    // A distributor in a C++ static is destroyed after the thread's own storage.
    _ = LAST_ERROR.try_with(|text| text.replace(c_string(&line)));
    error.status as c_int
}

/// From now on a panic prints nothing, and its place is kept for the error's message.
pub fn record_panics() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| panic::set_hook(Box::new(record)));
}

fn record(panic: &PanicHookInfo) {
    if let Some(place) = panic.location() {
        _ = LAST_PANIC
            .try_with(|last| last.replace(format!(" at {}:{}", place.file(), place.line())));
    }
}

/// Runs `call`, and makes an error of a panic.
#[inline]
pub fn caught<T>(call: impl FnOnce() -> Result<T>) -> Result<T> {
    panic::catch_unwind(AssertUnwindSafe(call)).unwrap_or_else(|panic| {
        let text = panic
            .downcast_ref::<String>()
            .map(String::as_str)
            .or(panic.downcast_ref::<&str>().copied());
        let (text, place) =
            (text.unwrap_or_default(), LAST_PANIC.try_with(RefCell::take).unwrap_or_default());
        Err(Status::Internal.because(format!("a fault in Dole{place}, please report it: {text}")))
    })
}

/// For a function that returns a status.
#[inline]
pub fn status(call: impl FnOnce() -> Result<()>) -> c_int {
    caught(call).map_or_else(remember, |()| DOLE_OK)
}

/// For a function that returns something else, and `otherwise` on an error.
#[inline]
pub fn value_or<T>(otherwise: T, call: impl FnOnce() -> Result<T>) -> T {
    caught(call).map_err(remember).unwrap_or(otherwise)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_an_error_that_gives_its_file_and_line() {
        let usual = panic::take_hook();
        record_panics();
        let (error, line) = (caught::<()>(|| panic!("oh {}", 1)).unwrap_err(), line!());
        panic::set_hook(usual);
        let message =
            format!("a fault in Dole at src/capi/guard.rs:{line}, please report it: oh 1");
        assert_eq!(error, Status::Internal.because(message));
    }
}
