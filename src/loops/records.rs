//! Brings finished work to the manager's journal and progress line. Each rank sends its own, so
//! that no other rank's long callback can keep it from the disk.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::error::Result;
use crate::observe::Progress;
use crate::resume::Join;
use crate::transport::clock::{MICROSECOND, MILLISECOND};
use crate::transport::{Link, Tag};

/// Times the number of ranks: the manager gets at most one letter in this long.
const JOURNAL_INTERVAL: u64 = 50 * MICROSECOND;
const LONGEST_INTERVAL: u64 = 200 * MILLISECOND;
/// Before a callback that may take this long, everything goes to disk.
const LONG_CALLBACK: u64 = 100 * MILLISECOND;
const BATCH: usize = 256 << 10;
const IN_FLIGHT: usize = 64;

#[derive(Default, Serialize, Deserialize)]
struct Contents {
    /// Items, and how many bytes of the body are theirs.
    pieces: Vec<(Range<u64>, usize)>,
    done: u64,
}

pub struct Records {
    is_journalled: bool,
    /// How many letters this rank has sent.
    pub sent: u64,
    received: u64,
    unsent: Contents,
    bytes: Vec<u8>,
    reported: u64,
    due: u64,
    progress: Option<Progress>,
    done: u64,
    total: u64,
}

impl Records {
    /// None if nothing needs recording.
    pub fn new(
        context: &Context,
        is_journalled: bool,
        progress: Option<Progress>,
        done: u64,
        total: u64,
    ) -> Option<Records> {
        (is_journalled || context.options.progress).then(|| Records {
            is_journalled,
            sent: 0,
            received: 0,
            unsent: Contents::default(),
            bytes: Vec::new(),
            reported: 0,
            due: 0,
            progress,
            done,
            total,
        })
    }

    /// Results of items that follow one another may be `joined` into one piece.
    pub fn add(&mut self, items: Range<u64>, bytes: &[u8], joined: bool) {
        if !self.is_journalled {
            return;
        }
        match self.unsent.pieces.last_mut() {
            Some((last, length)) if joined && last.end == items.start => {
                last.end = items.end;
                *length += bytes.len();
            }
            _ => self.unsent.pieces.push((items, bytes.len())),
        }
        self.bytes.extend_from_slice(bytes);
    }

    pub fn is_backed_up(&self) -> bool {
        self.bytes.len() + self.unsent.pieces.len() * size_of::<(Range<u64>, usize)>() >= BATCH
    }

    /// Whether to send now, before a callback that is expected to take `next`.
    pub fn is_due(&self, now: u64, next: Option<u64>) -> bool {
        next.is_none_or(|next| now + next >= self.due) || self.is_backed_up()
    }

    /// Passes on what has been added, with this rank's count of items `done`. False if it must wait.
    pub fn send(&mut self, context: &mut Context, done: u64, now: u64, join: &mut Join) -> bool {
        let place = &context.team.place;
        if self.has_sent(done) {
            return true;
        }
        if context.team.sending_to(place.manager, Tag::LoopRecords) >= IN_FLIGHT {
            return false;
        }
        let interval =
            if self.is_journalled { JOURNAL_INTERVAL * place.ranks as u64 } else { u64::MAX };
        self.due = now + interval.min(LONGEST_INTERVAL);
        self.unsent.done = done - std::mem::replace(&mut self.reported, done);
        let (contents, bytes) = (std::mem::take(&mut self.unsent), std::mem::take(&mut self.bytes));
        if place.is_manager() {
            self.keep(context, contents, &bytes, join);
        } else {
            context.team.send(place.manager, Tag::LoopRecords, &contents, &[bytes.into()]);
            self.sent += 1;
        }
        true
    }

    fn keep(
        &mut self,
        context: &mut Context,
        contents: Contents,
        mut bytes: &[u8],
        join: &mut Join,
    ) {
        self.done += contents.done;
        let Some(journal) = &mut context.journal else { return };
        for (items, length) in contents.pieces {
            let piece = bytes.split_off(..length).expect("the body holds every piece");
            journal.get_mut().finished(items, piece, join);
        }
    }

    /// On the manager, before a callback that is expected to take `next`.
    pub fn collect(
        &mut self,
        context: &mut Context,
        now: u64,
        next: Option<u64>,
        join: &mut Join,
    ) -> Result<()> {
        while let Some(letter) = context.team.receive(Tag::LoopRecords) {
            self.received += 1;
            self.keep(context, letter.message, &letter.body?, join);
        }
        if let Some(progress) = &mut self.progress {
            progress.update(now, self.done, self.total);
        }
        match &mut context.journal {
            Some(journal) if next.is_none_or(|next| next >= LONG_CALLBACK) => {
                journal.get_mut().flush(now)
            }
            Some(journal) => journal.get_mut().tend(now),
            None => Ok(()),
        }
    }

    pub fn has_sent(&self, done: u64) -> bool {
        done == self.reported && self.unsent.pieces.is_empty()
    }

    pub fn has_received(&self, letters: u64) -> bool {
        self.received == letters
    }

    /// Ends a pass, and gives up what the next goes on with.
    pub fn end_pass(self, context: &mut Context) -> (Option<Progress>, u64, Result<()>) {
        let now = context.team.now();
        let written =
            context.journal.as_mut().map_or(Ok(()), |journal| journal.get_mut().flush(now));
        (self.progress, self.done, written)
    }
}
