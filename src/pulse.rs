//! What ranks tell the manager for its journal and its progress line. Each rank sends its own, so
//! that no other rank's long callback can keep finished work from the disk.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::error::Result;
use crate::headroom::{Need, growth};
use crate::observe::{Item, Oldest};
use crate::team::Team;
use crate::time::{MICROSECOND, MILLISECOND};
use crate::transport::Tag;

/// Times the number of ranks: the manager gets about one letter in this long.
const INTERVAL: u64 = 50 * MICROSECOND;
const LONGEST_INTERVAL: u64 = 200 * MILLISECOND;
/// Before a callback that may take this long, everything goes to disk.
pub const LONG_CALLBACK: u64 = 100 * MILLISECOND;
/// What the manager can take in at once, without that showing. Ranks share it, and spend it on
/// naming each item that they start, however short.
const BURST: u64 = 1 << 14;
const BATCH: usize = 256 << 10;
const IN_FLIGHT: usize = 8;

#[derive(Default, Serialize, Deserialize)]
struct Pulse {
    epoch: u64,
    /// Since the sender's last: items finished, and items added.
    done: u64,
    added: u64,
    /// What the sender is starting: an item, and its owner.
    running: Option<(i64, usize)>,
    /// Items, and how many bytes of the body are theirs.
    pieces: Vec<(Range<u64>, usize)>,
}

#[derive(Default)]
pub struct Pulses {
    unsent: Pulse,
    bytes: Vec<u8>,
    is_running: bool,
    /// When the letters that it has sent will have been paid for.
    due: u64,
    sent: u64,
    /// On the manager: the letters received, the sums of their counts, and what each rank is running.
    received: u64,
    counts: (u64, u64),
    running: BTreeMap<usize, (i64, usize, u64)>,
}

fn interval(team: &Team) -> u64 {
    (INTERVAL * team.place().ranks as u64).min(LONGEST_INTERVAL)
}

impl Pulses {
    /// Starts afresh, unless this is the epoch already. Letters of others are ignored.
    pub fn begin(&mut self, epoch: u64) {
        if self.unsent.epoch != epoch {
            *self = Pulses {
                unsent: Pulse { epoch, ..Pulse::default() },
                due: self.due,
                ..Pulses::default()
            };
        }
    }

    #[inline]
    pub fn count(&mut self, done: u64, added: u64) {
        (self.unsent.done, self.unsent.added) =
            (self.unsent.done + done, self.unsent.added + added);
    }

    /// For the journal. `write` appends the items' `size` bytes, which may be `joined` to those before.
    pub fn add(
        &mut self,
        items: Range<u64>,
        (size, joined): (usize, bool),
        write: impl FnOnce(&mut Vec<u8>),
    ) -> Result<()> {
        Need::AcceptedWork
            .check(growth::<u8>(self.bytes.capacity(), self.bytes.len() + size), 0)?;
        self.bytes.try_reserve(size)?;
        write(&mut self.bytes);
        match self.unsent.pieces.last_mut() {
            Some((last, length)) if joined && last.end == items.start => {
                (last.end, *length) = (items.end, *length + size);
            }
            _ => self.unsent.pieces.push((items, size)),
        }
        Ok(())
    }

    /// The memory that waits for the manager.
    #[inline]
    pub fn held(&self) -> usize {
        self.bytes.len() + self.unsent.pieces.len() * size_of::<(Range<u64>, usize)>()
    }

    /// Whether this rank can afford to name the next item that it starts.
    pub fn can_name(&self, context: &Context, now: u64) -> bool {
        let credit = interval(&context.team) * (BURST / context.team.place().ranks as u64);
        context.options.progress && self.due <= now + credit
    }

    /// Whether to send now, before a callback that is expected to take `next`.
    pub fn is_due(&self, context: &Context, now: u64, next: Option<u64>) -> bool {
        next.is_none_or(|next| now + next >= self.due)
            || self.held() >= BATCH
            || self.can_name(context, now)
    }

    /// Whether the manager has been sent all that there is to tell.
    pub fn is_flushed(&self) -> bool {
        (self.unsent.done, self.unsent.added, self.is_running) == (0, 0, false)
            && self.unsent.pieces.is_empty()
    }

    /// Passes on what has been added, and which item is `running` next, unless it must wait.
    pub fn send(&mut self, team: &Team, now: u64, running: Option<(i64, usize)>) {
        if (running.is_none() && self.is_flushed())
            || team.link().unsent(&|_, tag| tag == Tag::Pulses).letters >= IN_FLIGHT
        {
            return;
        }
        let fresh = Pulse { epoch: self.unsent.epoch, ..Pulse::default() };
        let pulse = Pulse { running, ..std::mem::replace(&mut self.unsent, fresh) };
        team.mail().stream(
            team.place().manager,
            Tag::Pulses,
            &pulse,
            &[std::mem::take(&mut self.bytes).into()],
        );
        (self.is_running, self.sent) = (running.is_some(), self.sent + 1);
        self.due = self.due.max(now) + interval(team);
    }

    pub fn sent(&self) -> u64 {
        self.sent
    }

    /// On the manager: shows `keep` the pieces that have come.
    pub fn collect(&mut self, team: &Team, now: u64, mut keep: impl FnMut(Range<u64>, &[u8])) {
        while let Some(letter) = team.mail().read_stream::<Pulse>(Tag::Pulses, None) {
            let Pulse { epoch, done, added, running, pieces } = letter.message;
            let Some(body) =
                team.insist_on(letter.body).ok().filter(|_| epoch == self.unsent.epoch)
            else {
                continue;
            };
            self.received += 1;
            self.counts = (self.counts.0 + done, self.counts.1 + added);
            match running {
                Some((item, owner)) => self.running.insert(letter.from, (item, owner, now)),
                None => self.running.remove(&letter.from),
            };
            let mut bytes = &body[..];
            for (items, length) in pieces {
                keep(items, bytes.split_off(..length).expect("the body holds every piece"));
            }
        }
    }

    pub fn received(&self) -> u64 {
        self.received
    }

    /// On the manager: the items that all ranks have finished, and have added.
    pub fn counts(&self) -> (u64, u64) {
        self.counts
    }

    /// On the manager: what has been running longest.
    pub fn oldest(&self, item: fn(i64) -> Item, names_owner: bool) -> Option<Oldest> {
        let (&rank, &(number, owner, since)) =
            self.running.iter().min_by_key(|(_, (.., since))| since)?;
        Some(Oldest { item: item(number), owner: names_owner.then_some(owner), rank, since })
    }
}
