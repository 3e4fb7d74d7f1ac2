//! A rank's letters, sorted by who reads them.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;

use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::transport::{Letter, Link, Tag, decode, encode};

/// Letters of all topics share a tag, so that one look finds any, and keep their order.
#[derive(Clone, Copy, PartialEq)]
pub enum Topic {
    Vote,
    News,
    Gather,
    Broadcast,
    LoopWork,
    TaskWork,
    Calls,
    Answers,
    Owners,
}

const TOPICS: usize = Topic::Owners as usize + 1;

pub struct Mail {
    link: Box<dyn Link>,
    sorted: RefCell<[VecDeque<Letter>; TOPICS]>,
    /// Letters sent less letters received, votes aside. Summed over ranks: those still under way.
    balance: Cell<u64>,
    /// Letters received, votes aside.
    arrivals: Cell<u64>,
}

impl Mail {
    pub fn new(link: Box<dyn Link>) -> Mail {
        Mail { link, sorted: RefCell::default(), balance: Cell::new(0), arrivals: Cell::new(0) }
    }

    #[inline]
    pub fn link(&self) -> &dyn Link {
        &*self.link
    }

    pub fn into_link(self) -> Box<dyn Link> {
        self.link
    }

    pub fn send<T: Serialize>(&self, to: usize, topic: Topic, message: &T, body: &[Bytes]) {
        self.balance.set(self.balance.get().wrapping_add(u64::from(topic != Topic::Vote)));
        self.link.send(to, Tag::Mail, &encode(&(topic as u8, message)), body);
    }

    /// Sorts what has arrived, and frees what has left.
    pub fn fetch(&self) {
        while let Some(letter) = self.link.receive(Tag::Mail, None) {
            let topic = usize::from(letter.message[0]);
            if topic != Topic::Vote as usize {
                self.count_arrival();
            }
            self.sorted.borrow_mut()[topic].push_back(letter);
        }
        self.link.unsent(&|_, _| true);
    }

    /// The next letter of those that have been fetched.
    #[inline]
    pub fn next<T: DeserializeOwned>(&self, topic: Topic) -> Option<Letter<T>> {
        let Letter { from, message, body } =
            self.sorted.borrow_mut()[topic as usize].pop_front()?;
        Some(Letter { from, message: decode(&message[1..]), body })
    }

    /// Sends on a channel that its receiver reads only when it has room.
    pub fn stream<T: Serialize>(&self, to: usize, tag: Tag, message: &T, body: &[Bytes]) {
        self.balance.set(self.balance.get().wrapping_add(1));
        self.link.send(to, tag, &encode(message), body);
    }

    pub fn read_stream<T: DeserializeOwned>(
        &self,
        tag: Tag,
        from: Option<usize>,
    ) -> Option<Letter<T>> {
        let Letter { from, message, body } = self.link.receive(tag, from)?;
        self.count_arrival();
        Some(Letter { from, message: decode(&message), body })
    }

    fn count_arrival(&self) {
        self.balance.set(self.balance.get().wrapping_sub(1));
        self.arrivals.set(self.arrivals.get() + 1);
    }

    pub fn balance(&self) -> u64 {
        self.balance.get()
    }

    pub fn arrivals(&self) -> u64 {
        self.arrivals.get()
    }
}
