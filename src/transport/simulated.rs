//! A link within one process, on virtual time, for tests.
//!
//! Letters take seeded, very uneven times, so they pass one another unless they share a sender, a
//! receiver and a tag. Other ranks act between any two operations on the window. Hosts' clocks differ.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};

use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::clock::MILLISECOND;
use super::link::{Letter, Link, Tag, WINDOW_BYTES, WINDOW_WORDS, Window, decode, encode};
use crate::dice::Dice;
use crate::error::Result;

struct Posted {
    due: u64,
    message: Vec<u8>,
    body: Bytes,
}

pub struct Network {
    pub now: Cell<u64>,
    pub dice: RefCell<Dice>,
    /// By receiver, tag and sender.
    streams: RefCell<BTreeMap<(usize, Tag, usize), VecDeque<Posted>>>,
    /// A body this long is being sent until it has been received. The standard allows that of all.
    least_long: usize,
    has_window: bool,
    words: RefCell<Vec<u64>>,
    bytes: RefCell<Vec<u8>>,
}

impl Network {
    pub fn new(seed: u64, has_window: bool) -> Self {
        let mut dice = Dice::new(seed);
        Self {
            now: Cell::new(0),
            least_long: dice.pick(&[0, 1, 1000, 1000]),
            dice: RefCell::new(dice),
            streams: RefCell::default(),
            has_window,
            words: RefCell::new(vec![0; WINDOW_WORDS]),
            bytes: RefCell::new(vec![0; if has_window { WINDOW_BYTES } else { 0 }]),
        }
    }

    /// From a microsecond to two milliseconds, with each doubling as likely as any other.
    pub fn delay(&self) -> u64 {
        let dice = &mut self.dice.borrow_mut();
        let scale = 1000 << dice.below(11);
        (scale + dice.below(scale)) as u64
    }
}

/// One rank's end of the network.
pub struct SimulatedLink<'a> {
    pub network: &'a Network,
    pub rank: usize,
    /// How far its host's clock is ahead of the network's.
    pub lead: u64,
    /// Lets other ranks act for so many nanoseconds.
    pub meanwhile: &'a dyn Fn(u64),
}

impl SimulatedLink<'_> {
    fn travel(&self) {
        if self.network.dice.borrow_mut().one_in(4) {
            (self.meanwhile)(self.network.delay() / 64);
        }
    }
}

impl Link for SimulatedLink<'_> {
    fn now(&self) -> u64 {
        self.network.now.get() + self.lead
    }

    fn tick(&self) -> u64 {
        self.now() / MILLISECOND
    }

    fn send<T: Serialize>(&self, to: usize, tag: Tag, message: &T, body: &[Bytes]) {
        let due = if to == self.rank { 0 } else { self.network.now.get() + self.network.delay() };
        let posted = Posted { due, message: encode(message), body: body.concat().into() };
        self.network
            .streams
            .borrow_mut()
            .entry((to, tag, self.rank))
            .or_default()
            .push_back(posted);
    }

    fn receive<T: DeserializeOwned>(&self, tag: Tag) -> Option<Letter<T>> {
        let (now, mut streams) = (self.network.now.get(), self.network.streams.borrow_mut());
        let (&(.., from), stream) = streams
            .range_mut((self.rank, tag, 0)..=(self.rank, tag, usize::MAX))
            .filter(|(_, stream)| stream.front().is_some_and(|posted| posted.due <= now))
            .min_by_key(|(_, stream)| stream[0].due)?;
        let Posted { message, body, .. } = stream.pop_front()?;
        Some(Letter { from, message: decode(&message), body: Ok(body) })
    }

    fn is_sending(&self, tag: Tag) -> bool {
        self.network.streams.borrow().iter().any(|(&(to, other, from), stream)| {
            (other, from) == (tag, self.rank)
                && to != from
                && stream.iter().any(|posted| posted.body.len() >= self.network.least_long)
        })
    }

    fn insist_on(&self, body: Result<Bytes>) -> Option<Bytes> {
        body.ok()
    }

    fn is_broken(&self) -> bool {
        false
    }

    fn window(&self) -> Option<&dyn Window> {
        self.network.has_window.then_some(self)
    }
}

impl Window for SimulatedLink<'_> {
    fn add(&self, word: usize, value: u64) -> u64 {
        self.travel();
        let word = &mut self.network.words.borrow_mut()[word];
        std::mem::replace(word, word.wrapping_add(value))
    }

    fn load(&self, first_word: usize, into: &mut [u64]) {
        self.travel();
        into.copy_from_slice(&self.network.words.borrow()[first_word..][..into.len()]);
    }

    fn put(&self, at: usize, bytes: &[u8]) {
        self.travel();
        self.network.bytes.borrow_mut()[at..][..bytes.len()].copy_from_slice(bytes);
    }

    fn get(&self, at: usize, into: &mut [u8]) {
        self.travel();
        into.copy_from_slice(&self.network.bytes.borrow()[at..][..into.len()]);
    }
}
