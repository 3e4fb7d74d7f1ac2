//! The best value of a search.

use std::ffi::c_int;

use super::guard::{status, value_or};
use super::handles::entry;
use super::types::dole_distributor;
use crate::error::Result;
use crate::team::Team;
use crate::transport::require_running_mpi;

/// Only news between hosts needs MPI.
#[inline]
fn team<'a>(d: *const dole_distributor) -> Result<&'a Team> {
    let team = &*entry(d)?.team;
    if team.place().hosts > 1 {
        require_running_mpi(true)?;
    }
    Ok(team)
}

/// Collective. Makes `value`, which must be the same on every rank, the best value, and forgets all
/// offers made before.
#[unsafe(no_mangle)]
pub extern "C" fn dole_best_reset(d: *mut dole_distributor, value: f64) -> c_int {
    status(|| entry(d)?.with_mpi("dole_best_reset", |core| core.distributor.reset_best(value)))
}

/// Local, in callbacks too. Tells all ranks of `value`, if it is lower than the best. NaN is ignored.
/// It never waits, and may use MPI.
#[unsafe(no_mangle)]
pub extern "C" fn dole_best_offer(d: *mut dole_distributor, value: f64) {
    value_or((), || team(d).map(|team| team.offer(value)));
}

/// Local, in callbacks too. The lowest offer that this rank has heard of; at first, infinity. All
/// ranks have the same after a loop or dole_finish. It never waits, and may use MPI.
#[unsafe(no_mangle)]
pub extern "C" fn dole_best(d: *mut dole_distributor) -> f64 {
    value_or(f64::INFINITY, || team(d).map(Team::best))
}
