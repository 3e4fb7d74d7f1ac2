//! Every pointer from C becomes a Rust value here, and the reverse.
//!
//! The condition for each unsafe function is the header's: the pointer is null, or points to what
//! it should for as long as the call lasts.

use std::ffi::{CStr, c_char, c_void};
use std::slice;

use super::types::dole_rule;
use crate::compose::RawRule;
use crate::error::{Result, Status, fail};

/// Fails if a pointer or callback is null.
#[inline]
pub fn required<T>(name: &str, value: Option<T>) -> Result<T> {
    value.ok_or_else(|| Status::Argument.because(format!("`{name}` is NULL; pass a valid pointer")))
}

/// The bytes of `count` elements of `size`, if an array can be that large.
#[inline]
pub fn array_bytes(name: &str, count: u64, size: usize) -> Result<usize> {
    match isize::try_from(u128::from(count) * size as u128) {
        Ok(bytes) => Ok(bytes as usize),
        Err(_) => fail!(
            Argument,
            "the size of `{name}` overflows: {count} times {size} bytes; check both numbers"
        ),
    }
}

/// An input array, which may be null if it is empty.
#[inline]
pub unsafe fn array<'a, T>(name: &str, start: *const T, count: usize) -> Result<&'a [T]> {
    if array_bytes(name, count as u64, size_of::<T>())? == 0 {
        return Ok(&[]);
    }
    required(name, (!start.is_null()).then_some(()))?;
    // SAFETY: not null and not too large; the rest is the caller's promise.
    Ok(unsafe { slice::from_raw_parts(start, count) })
}

#[inline]
pub unsafe fn bytes<'a>(name: &str, start: *const c_void, size: usize) -> Result<&'a [u8]> {
    // SAFETY: the caller's promise.
    unsafe { array(name, start.cast(), size) }
}

pub unsafe fn rules<'a>(start: *const dole_rule, count: usize) -> Result<&'a [RawRule]> {
    // SAFETY: the caller's promise, and the two types have the same C layout.
    unsafe { array("rules", start.cast(), count) }
}

/// An output array; none if it is null.
pub unsafe fn output<'a>(
    name: &str,
    start: *mut c_void,
    count: u64,
    size: usize,
) -> Result<Option<&'a mut [u8]>> {
    let length = array_bytes(name, count, size)?;
    // SAFETY: not null and not too large; the rest is the caller's promise.
    Ok((!start.is_null()).then(|| unsafe { slice::from_raw_parts_mut(start.cast(), length) }))
}

/// An output array that may be null only if it is empty.
pub unsafe fn required_output<'a>(
    name: &str,
    start: *mut c_void,
    count: u64,
    size: usize,
) -> Result<&'a mut [u8]> {
    // SAFETY: the caller's promise.
    let output = unsafe { output(name, start, count, size)? };
    required(name, output.or((count == 0 || size == 0).then_some(&mut [])))
}

/// Writes to an output that the caller may have left null.
#[inline]
pub unsafe fn give<T>(output: *mut T, value: T) {
    if !output.is_null() {
        // SAFETY: not null; the rest is the caller's promise.
        unsafe { output.write(value) }
    }
}

pub fn not_null<T>(name: &str, pointer: *const T) -> Result<()> {
    required(name, (!pointer.is_null()).then_some(()))
}

unsafe fn c_text<'a>(text: *const c_char) -> Option<&'a CStr> {
    // SAFETY: not null; the rest is the caller's promise.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) })
}

/// A name or a message.
pub unsafe fn text(name: &str, text: *const c_char) -> Result<String> {
    // SAFETY: the caller's promise.
    Ok(required(name, unsafe { c_text(text) })?.to_string_lossy().into_owned())
}

/// Options hold paths, so their bytes must not be guessed at.
pub unsafe fn options<'a>(text: *const c_char) -> Result<&'a str> {
    // SAFETY: the caller's promise.
    let text = unsafe { c_text(text) }.unwrap_or_default();
    text.to_str().map_err(|error| {
        Status::Argument.because(format!("the options must be UTF-8 text: {error}"))
    })
}

/// Bytes for C: never null, and aligned even when there are none.
#[inline]
pub fn address(bytes: &[u8]) -> *const c_void {
    static NOTHING: u128 = 0;
    if bytes.is_empty() { std::ptr::from_ref(&NOTHING).cast() } else { bytes.as_ptr().cast() }
}

/// Room for C to write in: null when there is none.
#[inline]
pub fn room(bytes: &mut [u8]) -> *mut c_void {
    if bytes.is_empty() { std::ptr::null_mut() } else { bytes.as_mut_ptr().cast() }
}
