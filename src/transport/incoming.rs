//! A letter on its way in: its first message, and then the pieces of its body.

use std::collections::VecDeque;
use std::ffi::c_int;

use bytes::BytesMut;
use mpi::ffi;

use super::arena::{Arena, urgent_block};
use super::checked::{call, completed};
use super::comm::{RawComm, byte};
use super::link::{Letter, Tag};
use crate::error::{Error, Result};

/// Added to a letter's tag for its pieces.
pub const PIECES: c_int = 64;

pub struct Incoming {
    tag: Tag,
    /// The first message, until it is opened; then the body so far.
    receipt: Receipt,
    opened: Option<Opened>,
    /// When it was announced, if it is short.
    due_since: Option<u64>,
}

/// A buffer to which one rank's messages are appended.
struct Receipt {
    from: usize,
    request: ffi::MPI_Request,
    buffer: BytesMut,
    /// How many bytes the request will append.
    expected: usize,
}

struct Opened {
    message: Vec<u8>,
    pieces: VecDeque<usize>,
    room: Room,
}

/// Where the pieces of a body go.
enum Room {
    Own,
    /// Nowhere yet: it waits its turn for the margin.
    Lacking(Error),
    /// Into the margin of free memory. With an error, only to be discarded.
    Margin(Option<Error>),
}

impl Incoming {
    /// Starts to receive a first message of `count` bytes that has been announced.
    pub fn new(
        comm: RawComm,
        (from, tag): (usize, Tag),
        count: usize,
        due_since: Option<u64>,
    ) -> Result<Incoming> {
        // SAFETY: a constant.
        let request = unsafe { ffi::RSMPI_REQUEST_NULL };
        let mut receipt = Receipt { from, request, buffer: urgent_block(count)?, expected: 0 };
        receipt.expect(comm, tag as c_int, count)?;
        Ok(Incoming { tag, receipt, opened: None, due_since })
    }

    pub fn sender(&self) -> usize {
        self.receipt.from
    }

    pub fn tag(&self) -> Tag {
        self.tag
    }

    /// Whether it has this tag, and comes from one rank or from any.
    pub fn is_of(&self, tag: Tag, from: Option<usize>) -> bool {
        self.tag == tag && from.is_none_or(|rank| rank == self.sender())
    }

    pub fn due_since(&self) -> Option<u64> {
        self.due_since.filter(|_| self.opened.is_none())
    }

    pub fn lacks_room(&self) -> bool {
        matches!(self.opened, Some(Opened { room: Room::Lacking(_), .. }))
    }

    pub fn is_in_margin(&self) -> bool {
        matches!(self.opened, Some(Opened { room: Room::Margin(_), .. }))
    }

    /// For a letter that lacks room, when its turn has come. Fails if even the margin is gone.
    pub fn enter_margin(&mut self, arena: &mut Arena) -> Result<()> {
        if let Some(Opened { room, pieces, .. }) = &mut self.opened
            && let Room::Lacking(error) = room
        {
            self.receipt.buffer = arena.take_of_margin(*pieces.iter().max().unwrap_or(&0))?;
            // Discarding one piece takes as much room, and only its reader can tell whose results
            // it holds.
            let is_kept = self.tag == Tag::TaskReturns && pieces.len() == 1;
            *room = Room::Margin((!is_kept).then(|| error.clone()));
        }
        Ok(())
    }

    /// Receives what it can, and says whether the letter is whole.
    pub fn advance(&mut self, comm: RawComm, arena: &mut Arena) -> Result<bool> {
        while self.receipt.has_come()? {
            let buffer = &mut self.receipt.buffer;
            let opened = self.opened.get_or_insert_with(|| open(buffer, arena));
            match opened.room {
                Room::Lacking(_) => break,
                Room::Margin(Some(_)) => buffer.clear(),
                Room::Own | Room::Margin(None) => {}
            }
            let Some(piece) = opened.pieces.pop_front() else { return Ok(true) };
            self.receipt.expect(comm, self.tag as c_int + PIECES, piece)?;
        }
        Ok(false)
    }

    /// Once it is whole.
    pub fn into_letter(self) -> Letter {
        let Opened { message, room, .. } = self.opened.expect("a whole letter has been opened");
        let body = match room {
            Room::Margin(Some(error)) => Err(error),
            _ => Ok(self.receipt.buffer.into()),
        };
        Letter { from: self.receipt.from, message, body }
    }
}

impl Receipt {
    /// The last message must have come.
    fn expect(&mut self, comm: RawComm, wire_tag: c_int, count: usize) -> Result<()> {
        let room = self.buffer.spare_capacity_mut()[..count].as_mut_ptr().cast();
        let (length, from) = (count as c_int, self.from as c_int);
        // SAFETY: there is room for so many bytes, which is left alone until the request ends.
        unsafe { call!(MPI_Irecv(room, length, byte(), from, wire_tag, comm, &mut self.request))? };
        self.expected = count;
        Ok(())
    }

    fn has_come(&mut self) -> Result<bool> {
        // SAFETY: this holds the request's buffer, to which MPI has then appended exactly the bytes
        // that were announced.
        unsafe {
            if !completed(&mut self.request)? {
                return Ok(false);
            }
            self.buffer.set_len(self.buffer.len() + std::mem::take(&mut self.expected));
        }
        Ok(true)
    }
}

/// Takes the message off a letter's end, and leaves `buffer` ready for the rest of its body.
fn open(buffer: &mut BytesMut, arena: &mut Arena) -> Opened {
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
    Opened { message, pieces, room: no_room.map_or(Room::Own, Room::Lacking) }
}
