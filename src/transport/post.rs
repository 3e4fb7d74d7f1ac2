//! Letters of any size between ranks, with no blocking call.
//!
//! A letter is one MPI message: a small body, the encoded message, and that encoding's length.
//! A large body follows in pieces under a second tag.

use std::collections::VecDeque;
use std::ffi::c_int;
use std::mem::MaybeUninit;

use bytes::{Bytes, BytesMut};
use mpi::ffi;

use super::allocator::ALIGNMENT;
use super::arena::Arena;
use super::checked::{call, completed};
use super::clock::Clock;
use super::comm::{RawComm, byte};
use super::link::{Letter, Tag, Unsent, encode};
use crate::error::{Error, Result, try_allocate};

const LARGEST_INLINE_BODY: usize = 128 << 10;
/// Far below MPI's limit on counts, and little enough to receive and discard when memory is short.
const PIECE: usize = 4 << 20;
/// Parts of a body that are mostly shorter than this are joined.
const LEAST_APART: usize = 256 << 10;
/// Added to a letter's tag for its pieces.
const PIECES: c_int = 64;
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

struct Incoming {
    request: ffi::MPI_Request,
    from: usize,
    tag: Tag,
    /// The first message, until it is opened; then the body so far.
    buffer: BytesMut,
    /// How many bytes the request will append to `buffer`.
    expected: usize,
    opened: Option<Opened>,
    /// When it was announced, if it is short.
    due_since: Option<u64>,
}

struct Opened {
    message: Vec<u8>,
    pieces: VecDeque<usize>,
    no_room: Option<Error>,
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
        let arriving = self.incoming.iter().filter(|letter| matters(letter.from, letter.tag));
        let due =
            arriving.filter(|letter| letter.opened.is_none()).find_map(|letter| letter.due_since);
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
    fn accept(&mut self, tag: Tag, from: Option<usize>, clock: &dyn Clock) -> Result<bool> {
        let (mut found, mut count) = (0, 0);
        let mut status = MaybeUninit::<ffi::MPI_Status>::zeroed();
        // SAFETY: the outputs are live, and all zeros is a valid status.
        let from = unsafe {
            let source = from.map_or(ffi::RSMPI_ANY_SOURCE, |rank| rank as c_int);
            call!(MPI_Iprobe(source, tag as c_int, self.comm, &mut found, status.as_mut_ptr()))?;
            if found == 0 {
                return Ok(false);
            }
            call!(MPI_Get_count(status.as_ptr(), byte(), &mut count))?;
            status.assume_init().MPI_SOURCE as usize
        };
        let buffer = BytesMut::with_capacity(count as usize);
        // SAFETY: a constant.
        let request = unsafe { ffi::RSMPI_REQUEST_NULL };
        let due_since = (tag == Tag::Mail && count as usize <= EAGER).then(|| clock.now());
        let mut letter =
            Incoming { request, from, tag, buffer, expected: 0, opened: None, due_since };
        letter.expect(self.comm, tag as c_int, count as usize)?;
        self.incoming.push(letter);
        Ok(true)
    }

    fn take_whole(&mut self, tag: Tag, from: Option<usize>) -> Result<Option<Letter>> {
        for n in 0..self.incoming.len() {
            let sender = self.incoming[n].from;
            let same_stream = |other: &Incoming| other.tag == tag && other.from == sender;
            let is_next = same_stream(&self.incoming[n])
                && from.is_none_or(|rank| rank == sender)
                && !self.incoming[..n].iter().any(same_stream);
            if is_next && self.incoming[n].advance(self.comm, &mut self.arena)? {
                let Incoming { buffer, opened, .. } = self.incoming.remove(n);
                let opened = opened.expect("a whole letter has been opened");
                let body = opened.no_room.map_or_else(|| Ok(buffer.into()), Err);
                return Ok(Some(Letter { from: sender, message: opened.message, body }));
            }
        }
        Ok(None)
    }
}

impl Incoming {
    fn expect(&mut self, comm: RawComm, wire_tag: c_int, count: usize) -> Result<()> {
        self.buffer.reserve(count);
        self.expected = count;
        let (room, from) =
            (self.buffer.spare_capacity_mut().as_mut_ptr().cast(), self.from as c_int);
        // SAFETY: the room was just reserved, and the buffer is left alone until the request ends.
        unsafe {
            call!(MPI_Irecv(room, count as c_int, byte(), from, wire_tag, comm, &mut self.request))
        }
    }

    /// Receives what it can, and says whether the letter is whole.
    fn advance(&mut self, comm: RawComm, arena: &mut Arena) -> Result<bool> {
        loop {
            // SAFETY: the entry holds the request's buffer, to which MPI has then appended
            // exactly the bytes that were announced.
            unsafe {
                if !completed(&mut self.request)? {
                    return Ok(false);
                }
                self.buffer.set_len(self.buffer.len() + self.expected);
            }
            let opened = self.opened.get_or_insert_with(|| open(&mut self.buffer, self.tag, arena));
            if opened.no_room.is_some() {
                self.buffer.clear();
            }
            let Some(piece) = opened.pieces.pop_front() else { return Ok(true) };
            self.expect(comm, self.tag as c_int + PIECES, piece)?;
        }
    }
}

/// Takes the message off a letter's end, and leaves `buffer` ready for the rest of its body.
fn open(buffer: &mut BytesMut, tag: Tag, arena: &mut Arena) -> Opened {
    let (rest, length) = buffer.split_last_chunk().expect("a letter ends with a length");
    let body = rest.len() - u32::from_le_bytes(*length) as usize;
    let (pieces, message): (VecDeque<usize>, _) =
        postcard::take_from_bytes(&rest[body..]).expect("a letter lists its pieces");
    let message = message.to_vec();
    buffer.truncate(body);
    let no_room = match pieces.is_empty() {
        true => None,
        false => arena.take(pieces.iter().sum()).map(|room| *buffer = room).err(),
    };
    // Discarding one piece takes as much room, and only its reader can tell whose results it holds.
    let no_room = no_room.filter(|_| tag != Tag::TaskReturns || pieces.len() > 1);
    Opened { message, pieces, no_room }
}

impl Drop for Post {
    fn drop(&mut self) {
        // Only a team that was not freed has any, and MPI may still use their buffers.
        self.outgoing.drain(..).for_each(std::mem::forget);
        self.incoming.drain(..).for_each(std::mem::forget);
    }
}
