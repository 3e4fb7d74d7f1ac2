//! The link of real ranks.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use bytes::Bytes;

use super::clock::{self, Clock, HostClock};
use super::comm::{Comm, RawComm};
use super::communicators::Communicators;
use super::finalize::Live;
use super::link::{Connection, Group, Letter, Link, Tag, Unsent, Window};
use super::memory::Region;
use super::post::Post;
use super::probe;
use super::roster::Roster;
use super::window::{self, Handle, Rma};
use crate::error::{Error, Result};
use crate::headroom::{self, Need};
use crate::options::Options;

struct MpiLink {
    post: RefCell<Post>,
    rma: Option<Rma>,
    communicators: RefCell<Communicators>,
    fault: OnceCell<Error>,
    comm: Comm,
    /// If there are several hosts.
    letters: Option<Live>,
    shared: Option<Handle>,
    /// Outlives the shared window. MPICH names a window after its communicator, and would give
    /// the name to a second window, even one of the program's, and mix up their messages.
    host: Comm,
    born: u64,
}

/// Collective. `room` is the shared memory that a host of so many ranks needs.
pub fn connect(comm: Comm, options: &Options, room: impl Fn(usize) -> usize) -> Result<Connection> {
    let (host, on_machine) = match split_into_hosts(&comm, options, &room) {
        Ok(split) => split,
        Err(error) => return comm.free().and(Err(error)),
    };
    headroom::note_senders(comm.size - 1);
    if let Err(error) =
        comm.all_succeed(Need::NewWork.check(room(host.size), 0).map_err(Into::into))
    {
        return host.free().and(comm.free()).and(Err(error));
    }
    // The ranks of a host compare times, so they count from one moment.
    let mut facts = [clock::now(), comm.rank as u64];
    host.broadcast_words(0, &mut facts)?;
    let [born, leader] = facts;
    let roster = Rc::new(Roster::new(&comm.gather(leader)?, options.manager));
    // Intel MPI's next window is broken if only some hosts have made a shared one.
    let (shared, region) = match roster.hosts() < comm.size {
        false => (None, Region::private(room(1))),
        true => match Handle::share(&host, room(host.size)) {
            Ok((handle, region)) => (Some(handle), region),
            Err(error) => (None, Err(error)),
        },
    };
    // This also orders the leader's zeroing before every use.
    let ready = comm.all_succeed(region).and_then(|region| {
        shared.as_ref().map_or(Ok(()), Handle::free_at_finalize)?;
        Ok((region, probe::choose(&comm, &roster.place(comm.rank), options.transport, on_machine)?))
    });
    let (region, (rma, description)) = match ready {
        Ok(ready) => ready,
        Err(error) => {
            // A window that only some ranks made cannot be freed, and is left.
            if host.first_where(shared.is_none())?.is_none() {
                shared.map_or(Ok(()), Handle::free)?;
            }
            return host.free().and(comm.free()).and(Err(error));
        }
    };
    let letters = (roster.hosts() > 1).then_some(Live::Letters(comm.raw, comm.size));
    letters.map_or(Ok(()), Live::close_at_finalize)?;
    let (rank, post) = (comm.rank, RefCell::new(Post::new(comm.raw, comm.rank)));
    let (communicators, fault) = Default::default();
    let link =
        Box::new(MpiLink { post, rma, communicators, fault, comm, letters, shared, host, born });
    Ok(Connection { link, description, rank, roster, region })
}

/// Collective: this rank's host, and how many ranks and hosts its machine has.
fn split_into_hosts(
    comm: &Comm,
    options: &Options,
    room: impl Fn(usize) -> usize,
) -> Result<(Comm, (usize, usize))> {
    let manager_first = if comm.rank == options.manager { 0 } else { comm.rank + 1 };
    let machine = comm.all_succeed(comm.split_by_host(manager_first))?;
    let ranks = machine.size;
    let mut seats = options.ranks_per_host.map_or(ranks, |seats| seats.min(ranks));
    let needed = room(seats) * ranks.div_ceil(seats);
    // With too little shared memory each rank is a host of its own: slower, but whole.
    if ranks > 1 && machine.first_where(!window::shared_memory_has_room(needed))?.is_some() {
        seats = 1;
    }
    if seats == ranks {
        return Ok((machine, (ranks, 1)));
    }
    let host = machine.split(machine.rank / seats);
    machine.free()?;
    Ok((host?, (ranks, ranks.div_ceil(seats))))
}

impl MpiLink {
    fn note<T: Default>(&self, outcome: Result<T>) -> T {
        outcome.unwrap_or_else(|error| {
            self.fault.get_or_init(|| error);
            T::default()
        })
    }
}

impl Clock for MpiLink {
    fn now(&self) -> u64 {
        clock::now().saturating_sub(self.born)
    }

    fn tick(&self) -> u64 {
        HostClock.tick()
    }

    fn sleep(&self, nanoseconds: u64) {
        HostClock.sleep(nanoseconds);
    }
}

impl Link for MpiLink {
    fn send(&self, to: usize, tag: Tag, message: &[u8], body: &[Bytes]) {
        self.note(self.post.borrow_mut().send(to, tag, message, body, self.now()));
    }

    fn receive(&self, tag: Tag, from: Option<usize>) -> Option<Letter> {
        self.note(self.post.borrow_mut().receive(tag, from, self))
    }

    fn unsent(&self, matters: &dyn Fn(usize, Tag) -> bool) -> Unsent {
        self.note(self.post.borrow_mut().unsent(matters))
    }

    fn fault(&self) -> Option<&Error> {
        self.fault.get().or_else(|| self.rma.as_ref()?.fault())
    }

    fn window(&self) -> Option<&dyn Window> {
        self.rma.as_ref().map(|rma| rma as _)
    }

    fn join(&self, group: &Group, able: Result<()>) -> Result<Option<RawComm>> {
        self.communicators.borrow_mut().join(&self.comm, group, able).map(Some)
    }

    fn part(&self) {
        self.note(self.communicators.borrow_mut().part());
    }

    fn free(self: Box<Self>) -> Result<()> {
        // SAFETY: the communicator is freed only below.
        self.letters.map_or(Ok(()), |letters| unsafe { letters.close() })?;
        self.communicators.into_inner().free()?;
        self.rma.map_or(Ok(()), Rma::free)?;
        self.shared.map_or(Ok(()), Handle::free)?;
        self.host.free().and(self.comm.free())
    }
}
