//! On the RMA link: where a pool leaves records in the manager's window, by put, flush and flag.
//!
//! Each pool has a ring of bytes there, and counters of the bytes written and read. What does not
//! fit goes by letter, so nobody waits for room.

use std::ops::Range;

use bytes::Bytes;

use super::pool::{Pool, Word};
use super::shelf::{SHELF_BYTES, SHELF_WORDS_END};
use crate::transport::{Place, WINDOW_BYTES, Window};

/// Pools past this many use letters only.
const MOST_DOCKS: usize = 1024;
const WRITTEN: usize = SHELF_WORDS_END;
const READ: usize = WRITTEN + MOST_DOCKS;

fn docks(place: &Place) -> usize {
    (place.pools - 1).min(MOST_DOCKS)
}

fn capacity(place: &Place) -> usize {
    (WINDOW_BYTES - SHELF_BYTES) / docks(place)
}

/// Where `length` bytes go after the first `before`: window offsets, and the bytes for each.
fn spans(
    place: &Place,
    dock: usize,
    before: u64,
    length: usize,
) -> impl Iterator<Item = (usize, Range<usize>)> {
    let (base, offset) =
        (SHELF_BYTES + dock * capacity(place), (before % capacity(place) as u64) as usize);
    let before_the_end = length.min(capacity(place) - offset);
    [(base + offset, 0..before_the_end), (base, before_the_end..length)]
        .into_iter()
        .filter(|(_, span)| !span.is_empty())
}

/// For the rank that is shipping. False if there is no room.
pub fn deliver(window: &dyn Window, place: &Place, pool: &Pool, records: &[u8]) -> bool {
    let (dock, written) = (place.pool - 1, pool.get(Word::DockWritten));
    let fits =
        || written - pool.get(Word::DockRead) + records.len() as u64 <= capacity(place) as u64;
    if dock >= MOST_DOCKS || records.len() > capacity(place) {
        return false;
    }
    if !fits() {
        let mut read = [0];
        window.load(READ + dock, &mut read);
        pool.set(Word::DockRead, read[0]);
        if !fits() {
            return false;
        }
    }
    spans(place, dock, written, records.len())
        .for_each(|(at, span)| window.put(at, &records[span]));
    window.add(WRITTEN + dock, records.len() as u64);
    pool.set(Word::DockWritten, written + records.len() as u64);
    true
}

/// The manager's side.
#[derive(Default)]
pub struct Docks {
    written: Vec<u64>,
    read: Vec<u64>,
}

impl Docks {
    /// The records that have arrived, one lot for each pool.
    pub fn collect(&mut self, window: &dyn Window, place: &Place) -> Vec<Bytes> {
        self.written.resize(docks(place), 0);
        self.read.resize(docks(place), 0);
        window.load(WRITTEN, &mut self.written);
        let counters = self.written.iter().zip(&mut self.read).enumerate();
        let arrived = counters.filter(|(_, (written, read))| written != &&**read);
        let fetch = |(dock, (&written, read)): (usize, (&u64, &mut u64))| {
            let mut records = vec![0; (written - *read) as usize];
            spans(place, dock, *read, records.len())
                .for_each(|(at, span)| window.get(at, &mut records[span]));
            window.add(READ + dock, records.len() as u64);
            *read = written;
            records.into()
        };
        arrived.map(fetch).collect()
    }
}
