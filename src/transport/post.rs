//! Letters of any size between ranks, with no blocking call.
//!
//! A letter is one MPI message: a small body, the encoded message, and that encoding's length.
//! A large body follows in pieces under a second tag.
//!
//! Even a letter that is to be discarded must be received somewhere. So while memory is short, long
//! letters come one at a time, into the margin that [`Need`] keeps free.

use std::collections::VecDeque;
use std::ffi::c_int;
use std::mem::MaybeUninit;

use bytes::Bytes;
use mpi::ffi;

use super::allocator::ALIGNMENT;
use super::arena::Arena;
use super::checked::{call, completed};
use super::clock::Clock;
use super::comm::{RawComm, byte};
use super::incoming::{Incoming, PIECES};
use super::link::{Letter, Tag, Unsent, encode};
use crate::error::{Result, try_allocate};
use crate::headroom::Need;

const LARGEST_INLINE_BODY: usize = 128 << 10;
/// Far below MPI's limit on counts, and little enough to receive and discard when memory is short.
const PIECE: usize = 4 << 20;
/// Parts of a body that are mostly shorter than this are joined.
const LEAST_APART: usize = 256 << 10;
/// MPIs send a message up to about this size at once, without waiting for its receiver.
pub(super) const EAGER: usize = 4000;
/// Of a stream's short letters, one in so many waits for the receiver.
const SHORT_LETTERS_PER_WAIT: u32 = 16;

struct Outgoing {
    request: ffi::MPI_Request,
    to: usize,
    tag: Tag,
    bytes: Bytes,
    /// When it began, if it moves only while this rank is in MPI.
    needy_since: Option<u64>,
}

pub struct Post {
    comm: RawComm,
    outgoing: Vec<Outgoing>,
    incoming: Vec<Incoming>,
    arena: Arena,
    /// Letters from this rank to itself, which need no MPI.
    rank: usize,
    own: VecDeque<(Tag, Vec<u8>, Result<Bytes>)>,
    short_letters: [u32; Tag::ALL.len()],
}

impl Post {
    /// `comm` must stay live while the post is used.
    pub(super) fn new(comm: RawComm, rank: usize) -> Post {
        Post {
            comm,
            rank,
            own: VecDeque::new(),
            outgoing: Vec::new(),
            incoming: Vec::new(),
            arena: Arena::default(),
            short_letters: Default::default(),
        }
    }

    pub fn send(
        &mut self,
        to: usize,
        tag: Tag,
        message: &[u8],
        body: &[Bytes],
        now: u64,
    ) -> Result<()> {
        let size: usize = body.iter().map(Bytes::len).sum();
        let join = || {
            let mut joined = try_allocate(size)?;
            body.iter().for_each(|part| joined.extend_from_slice(part));
            Ok(Bytes::from(joined))
        };
        if to == self.rank {
            let joined = match body {
                [whole] if whole.as_ptr().addr().is_multiple_of(ALIGNMENT) => Ok(whole.clone()),
                _ => join(),
            };
            self.own.push_back((tag, message.to_vec(), joined));
            return Ok(());
        }
        // Each piece may wait for a callback at either end, which costs far more than a copy.
        let is_scattered = size > LARGEST_INLINE_BODY && size < (body.len() - 1) * LEAST_APART;
        let joined = is_scattered.then(join).and_then(Result::ok);
        let body = joined.as_ref().map_or(body, std::slice::from_ref);
        let (inline, beside) =
            body.split_at(if size <= LARGEST_INLINE_BODY { body.len() } else { 0 });
        let pieces =
            beside.iter().flat_map(|part| part.chunks(PIECE).map(|piece| part.slice_ref(piece)));
        let pieces: Vec<Bytes> = pieces.collect();
        let mut head = encode(&pieces.iter().map(Bytes::len).collect::<Vec<_>>());
        head.extend_from_slice(message);

        let mut first = Vec::with_capacity(size.min(LARGEST_INLINE_BODY) + head.len() + 4);
        inline.iter().for_each(|part| first.extend_from_slice(part));
        first.extend_from_slice(&head);
        first.extend_from_slice(&(head.len() as u32).to_le_bytes());
        self.start_send((to, tag), 0, first.into(), now)?;
        pieces.into_iter().try_for_each(|piece| self.start_send((to, tag), PIECES, piece, now))
    }

    fn start_send(
        &mut self,
        (to, tag): (usize, Tag),
        offset: c_int,
        bytes: Bytes,
        now: u64,
    ) -> Result<()> {
        let (data, count, rank) = (bytes.as_ptr().cast(), bytes.len() as c_int, to as c_int);
        let (wire_tag, is_short) = (tag as c_int + offset, bytes.len() <= EAGER);
        let short_letters = &mut self.short_letters[tag as usize];
        *short_letters = (*short_letters + u32::from(is_short)) % SHORT_LETTERS_PER_WAIT;
        // Only waiting for the receiver keeps a stream from piling up inside MPI.
        let waits = tag != Tag::Mail && (!is_short || *short_letters == 0);
        // SAFETY: `bytes` is kept, unchanged, until the request completes.
        unsafe {
            let mut request = ffi::RSMPI_REQUEST_NULL;
            if waits {
                call!(MPI_Issend(data, count, byte(), rank, wire_tag, self.comm, &mut request))?;
            } else {
                call!(MPI_Isend(data, count, byte(), rank, wire_tag, self.comm, &mut request))?;
            }
            if completed(&mut request) != Ok(true) {
                let needy_since = (!(waits && is_short)).then_some(now);
                self.outgoing.push(Outgoing { request, to, tag, bytes, needy_since });
            }
        }
        Ok(())
    }

    /// Counts the unfinished sends that `matters` picks by rank and tag, and forgets finished ones.
    pub fn unsent(&mut self, matters: &dyn Fn(usize, Tag) -> bool) -> Result<Unsent> {
        let (mut unsent, mut outcome, mut stuck) = (Unsent::default(), Ok(()), None);
        self.outgoing.retain_mut(|send| {
            if !matters(send.to, send.tag) {
                return true;
            }
            // A test is not free, and a letter seldom passes an earlier one.
            if stuck != Some((send.to, send.tag)) {
                // SAFETY: the entry holds the request's buffer.
                match unsafe { completed(&mut send.request) } {
                    Ok(true) => return false,
                    Ok(false) => stuck = Some((send.to, send.tag)),
                    Err(error) => outcome = Err(error),
                }
            }
            unsent.letters += 1;
            unsent.bytes += send.bytes.len();
            unsent.needy_since = unsent.needy_since.or(send.needy_since);
            true
        });
        let mut arriving =
            self.incoming.iter().filter(|letter| matters(letter.sender(), letter.tag()));
        let due = arriving.find_map(Incoming::due_since);
        unsent.needy_since = unsent.needy_since.or(due);
        outcome.map(|()| unsent)
    }

    /// The next whole letter under `tag`, from one rank or from any.
    pub fn receive(
        &mut self,
        tag: Tag,
        from: Option<usize>,
        clock: &dyn Clock,
    ) -> Result<Option<Letter>> {
        let own = self.own.iter().position(|(other, ..)| *other == tag && from.is_none());
        if let Some((_, message, body)) = own.and_then(|at| self.own.remove(at)) {
            return Ok(Some(Letter { from: self.rank, message, body }));
        }
        loop {
            if let Some(letter) = self.take_whole(tag, from)? {
                return Ok(Some(letter));
            }
            // One probe may only bring a message in from the network, for the next to see.
            if !self.accept(tag, from, clock)? && !self.accept(tag, from, clock)? {
                return Ok(None);
            }
        }
    }

    /// Starts to receive a letter that has been announced. The sender of a long one may be in a
    /// callback, so even this must not block.
    fn accept(&mut self, tag: Tag, wanted: Option<usize>, clock: &dyn Clock) -> Result<bool> {
        let (mut found, mut count) = (0, 0);
        let mut status = MaybeUninit::<ffi::MPI_Status>::zeroed();
        // SAFETY: the outputs are live, and all zeros is a valid status.
        let from = unsafe {
            let source = wanted.map_or(ffi::RSMPI_ANY_SOURCE, |rank| rank as c_int);
            call!(MPI_Iprobe(source, tag as c_int, self.comm, &mut found, status.as_mut_ptr()))?;
            if found == 0 {
                return Ok(false);
            }
            call!(MPI_Get_count(status.as_ptr(), byte(), &mut count))?;
            status.assume_init().MPI_SOURCE as usize
        };
        let is_short = count as usize <= EAGER;
        if !is_short
            && self.incoming.iter().any(|letter| letter.is_of(tag, wanted))
            && Need::AcceptedWork.check(count as usize, 0).is_err()
        {
            return Ok(false);
        }
        let due_since = (tag == Tag::Mail && is_short).then(|| clock.now());
        self.incoming.push(Incoming::new(self.comm, (from, tag), count as usize, due_since)?);
        Ok(true)
    }

    fn take_whole(&mut self, tag: Tag, from: Option<usize>) -> Result<Option<Letter>> {
        let Post { comm, incoming, arena, .. } = self;
        for n in 0..incoming.len() {
            let same_stream = |other: &Incoming| other.is_of(tag, Some(incoming[n].sender()));
            if !incoming[n].is_of(tag, from) || incoming[..n].iter().any(same_stream) {
                continue;
            }
            let mut is_whole = incoming[n].advance(*comm, arena)?;
            // It waits only for a letter that this same call moves on.
            let has_turn = |other: &Incoming| other.is_of(tag, from) && other.is_in_margin();
            if incoming[n].lacks_room() && !incoming.iter().any(has_turn) {
                incoming[n].enter_margin(arena)?;
                is_whole = incoming[n].advance(*comm, arena)?;
            }
            if is_whole {
                return Ok(Some(incoming.remove(n).into_letter()));
            }
        }
        Ok(None)
    }
}

impl Drop for Post {
    fn drop(&mut self) {
        // Only a team that was not freed has any, and MPI may still use their buffers.
        self.outgoing.drain(..).for_each(std::mem::forget);
        self.incoming.drain(..).for_each(std::mem::forget);
    }
}
