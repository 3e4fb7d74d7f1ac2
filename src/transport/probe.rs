//! Chooses the link between hosts.

use super::clock::{Clock, HostClock};
use super::comm::Comm;
use super::flavor;
use super::link::{WINDOW_WORDS, Window};
use super::roster::Place;
use super::window::Rma;
use crate::error::{Result, fail};
use crate::options::Transport;
use crate::time::MILLISECOND;

const PROBE_WORD: usize = WINDOW_WORDS - 1;
/// More round trips than the manager could serve in the one call with which it looks.
const CLAIMS: u64 = 16;
/// For each try. On a busy host the claimer may not get to run in time, so one failure proves little.
const MANAGER_AWAY: [u64; 3] = [3 * MILLISECOND, 8 * MILLISECOND, 20 * MILLISECOND];
const PATTERN: [u8; 8] = *b"dole-rma";

/// Collective: the window if the link is RMA, and the link's name with the reason for it.
/// This rank's machine has `ranks` of `comm`, which form so many `hosts`.
pub fn choose(
    comm: &Comm,
    place: &Place,
    wanted: Transport,
    (ranks, hosts): (usize, usize),
) -> Result<(Option<Rma>, String)> {
    let messages = |why: &str| Ok((None, format!("messages: {why}")));
    if place.hosts == 1 {
        return Ok((None, "shared memory: all ranks are on one host".into()));
    }
    if wanted == Transport::Messages {
        return messages("the transport option says so");
    }
    let (forced, one_machine) = (wanted == Transport::Rma, ranks == comm.size);
    // Open MPI 5 would find this out on one rank, and leave the others waiting for it.
    if comm.first_where(!Rma::fits_shared_memory(ranks, hosts))?.is_some() {
        if forced {
            fail!(
                Memory,
                "transport=rma needs more shared memory for its window; enlarge /dev/shm, or use \
                 transport=auto"
            );
        }
        return messages("there is too little shared memory for a window");
    }
    if !forced
        && !one_machine
        && comm.first_where(flavor::is_open_mpi_before_5() && !comm.spans_the_job())?.is_some()
    {
        return messages("Open MPI 4 can abort when sibling communicators make windows");
    }
    // A window that only some ranks made cannot be freed, and is left.
    let rma = match comm.all_succeed(Rma::open(comm, place.is_leader(), one_machine)) {
        Ok(rma) => rma,
        Err(error) if forced => fail!(
            Mpi,
            "transport=rma needs a window between hosts, but {}; use transport=auto, or with \
             Open MPI 4 over TCP run with --mca osc sm,pt2pt",
            error.message
        ),
        Err(_) => return messages("this MPI can make no window between these hosts"),
    };
    rma.free_at_finalize()?;
    let objection = if !offsets_agree(comm, place, &rma)? {
        "this MPI's window does not return what was put in it"
    } else if forced {
        return Ok((Some(rma), "rma: the transport option says so".into()));
    } else if claims_pass_the_manager(comm, place, &rma)? {
        return Ok((Some(rma), "rma: claims complete while the manager computes".into()));
    } else {
        "one-sided claims would wait for the manager"
    };
    rma.free()?;
    if forced {
        fail!(Mpi, "transport=rma cannot be used: {objection}; use transport=auto");
    }
    messages(objection)
}

fn offsets_agree(comm: &Comm, place: &Place, rma: &Rma) -> Result<bool> {
    if place.is_manager() {
        rma.put(place.manager, 0, &PATTERN);
    }
    comm.first_where(false)?;
    let mut seen = PATTERN;
    if [0, place.hosts - 1].contains(&place.host) && place.is_leader() {
        rma.get(place.manager, 0, &mut seen);
    }
    Ok(comm.first_where(seen != PATTERN || rma.fault().is_some())?.is_none())
}

/// The manager stays out of MPI for a while, and then counts the claims that got through.
fn claims_pass_the_manager(comm: &Comm, place: &Place, rma: &Rma) -> Result<bool> {
    let claims = place.is_leader() && place.host == place.hosts - 1;
    let claim = |count| rma.add(place.manager, PROBE_WORD, count);
    if claims {
        // A first operation may set up a connection.
        claim(0);
    }
    for (tries, away) in (1..).zip(MANAGER_AWAY) {
        comm.first_where(false)?;
        let mut stalled = false;
        if place.is_manager() {
            HostClock.sleep(away);
            stalled = claim(0) < tries * CLAIMS;
        } else if claims {
            HostClock.sleep(away / 3);
            (0..CLAIMS).for_each(|_| _ = claim(1));
        }
        if comm.first_where(stalled)?.is_none() {
            return Ok(true);
        }
    }
    Ok(false)
}
