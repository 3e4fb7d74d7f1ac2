//! The C interface: checks arguments, catches panics, and calls one thing below.
//!
//! The comments on exported items become `include/dole.h`. Every exported function has the same
//! condition for safety, which the header states once: a pointer is null, or points to what its
//! comment says.
#![allow(unsafe_code, non_camel_case_types, clippy::missing_safety_doc)]

mod types;

mod distributors;

mod loops;

mod outputs;

mod owned;

mod best;

mod tasks;

mod definitions;

mod running_task;

mod arguments;
mod guard;
mod handles;
#[cfg(test)]
mod header;
