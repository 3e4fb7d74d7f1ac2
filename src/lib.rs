//! Dole balances work across the ranks of an MPI program. Its interface is `include/dole.h`; no
//! Rust item is public. `docs/architecture.md` describes the modules.

#[allow(dead_code, unused_imports)]
mod compose;
mod error;
#[allow(dead_code, unused_imports)]
mod journal;
#[allow(dead_code, unused_imports)]
mod observe;
#[allow(dead_code, unused_imports)]
mod schedule;
