//! The ranks of one distributor, with what connects them.

use std::cell::{Cell, OnceCell, RefCell};

use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::agreement::Ballot;
use super::comm::Comm;
use super::link::{Letter, Link, Tag, Window};
use super::memory::{LINE, Region};
use super::notices::Notices;
use super::pool::{self, Place, Roster};
use super::post::Post;
use super::window::{self, Handle, Rma};
use super::{clock, probe};
use crate::error::{Error, Result};
use crate::options::Options;

/// Distinct from the tags of letters, as the standard advises for `MPI_Comm_create_group`.
const GROUP_TAG: i32 = 1000;

pub struct Team {
    pub place: Place,
    pub roster: Roster,
    /// The link between pools, and why it was chosen.
    pub link: String,
    pub(super) ballot: Ballot,
    pub(super) notices: Notices,
    /// Why the team can no longer act together.
    pub(super) broken: OnceCell<Error>,
    pub(super) idle: Cell<u64>,
    pub(super) post: RefCell<Post>,
    pub(super) rma: Option<Rma>,
    comm: Comm,
    shared: Option<Handle>,
    /// Outlives the shared window. MPICH names a window after its communicator, and would give
    /// the name to a second window, even one of the program's, and mix up their messages.
    pool: Comm,
    born: u64,
}

impl Team {
    /// Collective: a team, and the `room` that its user wants in a pool of so many ranks. The
    /// region must not be used once the team is freed.
    pub fn form(
        comm: Comm,
        options: &Options,
        room: impl Fn(usize) -> usize,
    ) -> Result<(Team, Region)> {
        let room = |seats| room(seats) + Ballot::room(seats) + LINE;
        let (pool, on_host) = match split_into_pools(&comm, options, room) {
            Ok(split) => split,
            Err(error) => return comm.free().and(Err(error)),
        };
        // The ranks of a pool compare times, so they count from one moment.
        let mut born = [clock::now()];
        pool.broadcast_words(0, &mut born)?;
        let (place, roster) = pool::locate(&comm, &pool, options.manager)?;
        let (shared, region) = match pool.size {
            1 => (None, Region::private(room(1))),
            seats => match Handle::share(&pool, room(seats)) {
                Ok((handle, region)) => (Some(handle), region),
                Err(error) => (None, Err(error)),
            },
        };
        // This also orders the leader's zeroing before every use.
        let ready = comm.all_succeed(region).and_then(|region| {
            shared.as_ref().map_or(Ok(()), Handle::free_at_finalize)?;
            Ok((region, probe::choose(&comm, &place, options.transport, on_host)?))
        });
        let (mut region, (rma, link)) = match ready {
            Ok(ready) => ready,
            Err(error) => {
                // A window that only some ranks made cannot be freed, and is left.
                if pool.first_where(shared.is_none())?.is_none() {
                    shared.map_or(Ok(()), Handle::free)?;
                }
                return pool.free().and(comm.free()).and(Err(error));
            }
        };
        let team = Team {
            ballot: Ballot::new(region.carve(Ballot::room(place.seats))),
            notices: Notices::new(region.carve(LINE)),
            broken: OnceCell::new(),
            idle: Cell::new(0),
            post: RefCell::new(Post::new(comm.raw, comm.rank)),
            place,
            roster,
            link,
            rma,
            comm,
            shared,
            pool,
            born: born[0],
        };
        Ok((team, region))
    }

    /// Collective, once no letter is under way.
    pub fn free(self) -> Result<()> {
        self.rma.map_or(Ok(()), Rma::free)?;
        self.shared.map_or(Ok(()), Handle::free)?;
        self.pool.free().and(self.comm.free())
    }

    /// Leaves alone. What only all ranks can free stays until `MPI_Finalize`.
    pub fn leave(self) {
        self.announce_departure();
    }

    /// Collective over `members`: a communicator of theirs, in that order.
    pub fn group(&self, members: &[usize]) -> Result<Comm> {
        self.comm.subset(members, GROUP_TAG)
    }

    /// Keeps a fault of MPI's for the next wait to report.
    pub fn note<T: Default>(&self, outcome: Result<T>) -> T {
        outcome.unwrap_or_else(|error| {
            self.broken.get_or_init(|| error);
            T::default()
        })
    }

    pub fn receive_from<T: DeserializeOwned>(&self, from: usize, tag: Tag) -> Option<Letter<T>> {
        self.note(self.post.borrow_mut().receive(tag, Some(from)))
    }

    /// Throws away the letters that have arrived under `tag`.
    pub(super) fn discard(&self, tag: Tag) {
        while self.receive::<()>(tag).is_some() {}
    }

    /// How many sends to a rank are unfinished.
    pub fn sending_to(&self, to: usize, tag: Tag) -> usize {
        self.note(self.post.borrow_mut().unfinished(|rank, other| (rank, other) == (to, tag)))
    }

    /// The time spent waiting since the last call.
    pub fn take_idle_time(&self) -> u64 {
        self.idle.take()
    }

    /// This rank's part of the letters and one-sided operations that reached the manager.
    pub fn exchanges(&self) -> u64 {
        match self.place.is_manager() {
            true => self.post.borrow().received,
            false => self.rma.as_ref().map_or(0, |rma| rma.operations.get()),
        }
    }
}

impl Link for Team {
    #[inline]
    fn now(&self) -> u64 {
        clock::now().saturating_sub(self.born)
    }

    #[inline]
    fn tick(&self) -> u64 {
        clock::tick()
    }

    fn insist_on(&self, body: Result<Bytes>) -> Option<Bytes> {
        self.note(body.map(Some))
    }

    fn is_broken(&self) -> bool {
        self.read_notices();
        self.check_whole().is_err()
    }

    fn send<T: Serialize>(&self, to: usize, tag: Tag, message: &T, body: &[Bytes]) {
        self.note(self.post.borrow_mut().send(to, tag, message, body));
    }

    fn receive<T: DeserializeOwned>(&self, tag: Tag) -> Option<Letter<T>> {
        self.note(self.post.borrow_mut().receive(tag, None))
    }

    fn is_sending(&self, tag: Tag) -> bool {
        self.note(self.post.borrow_mut().unfinished(|_, other| other == tag)) > 0
    }

    fn window(&self) -> Option<&dyn Window> {
        self.rma.as_ref().map(|rma| rma as _)
    }
}

/// Collective: this rank's pool, and how many of the team are on its host.
fn split_into_pools(
    comm: &Comm,
    options: &Options,
    room: impl Fn(usize) -> usize,
) -> Result<(Comm, usize)> {
    let manager_first = if comm.rank == options.manager { 0 } else { comm.rank + 1 };
    let host = comm.all_succeed(comm.split_by_host(manager_first))?;
    let mut seats = options.ranks_per_host.map_or(host.size, |seats| seats.min(host.size));
    let on_host = host.size;
    let needed = room(seats) * host.size.div_ceil(seats);
    // With too little shared memory each rank is a pool of its own: slower, but whole.
    if host.size > 1 && host.first_where(!window::shared_memory_has_room(needed))?.is_some() {
        seats = 1;
    }
    if seats == host.size {
        return Ok((host, on_host));
    }
    let pool = host.split(host.rank / seats);
    host.free()?;
    Ok((pool?, on_host))
}
