//! The ring and the lane under `loom`, which tries every interleaving and every stale read that a
//! weakly ordered processor allows, and fails on any race for plain bytes.

use std::collections::BTreeMap;
use std::panic::catch_unwind;
use std::rc::Rc;
use std::sync::atomic::Ordering::{self, Acquire, Relaxed, Release};

use bytes::BufMut;
use loom::cell::UnsafeCell;
use loom::sync::atomic::AtomicU64;
use loom::thread;

use crate::tasks::batch::{Batch, Header};
use crate::tasks::lane::Lane;
use crate::tasks::record::{RECORD, Record, VALUE};
use crate::tasks::ring::{Ring, RingSize};
use crate::transport::Memory;

/// Eight bytes, which are used either as a word or as plain bytes.
#[derive(Default)]
struct Cell {
    word: AtomicU64,
    /// Stands for the plain bytes, which the one real thread can keep anywhere.
    watch: UnsafeCell<()>,
}

#[derive(Clone)]
struct Watched {
    cells: Rc<Vec<Cell>>,
    bytes: Rc<std::cell::RefCell<BTreeMap<usize, u8>>>,
    /// An ordering that is treated as relaxed, to show that it is needed.
    ignored: Option<Ordering>,
}

impl Watched {
    fn new(size: usize, ignored: Option<Ordering>) -> Self {
        let cells = Rc::new((0..size.div_ceil(8)).map(|_| Cell::default()).collect());
        Self { cells, bytes: Rc::default(), ignored }
    }

    fn order(&self, order: Ordering) -> Ordering {
        if self.ignored == Some(order) { Relaxed } else { order }
    }
}

impl Memory for Watched {
    fn load(&self, at: usize, order: Ordering) -> u64 {
        self.cells[at / 8].word.load(self.order(order))
    }

    fn store(&self, at: usize, value: u64, order: Ordering) {
        // loom would let an add that read the old value be seen after a plain store, which the
        // memory model forbids. A swap has its place among the adds, and acquires nothing.
        self.cells[at / 8].word.swap(value, self.order(order));
    }

    fn add(&self, at: usize, value: u64, order: Ordering) -> u64 {
        self.cells[at / 8].word.fetch_add(value, self.order(order))
    }

    fn write(&self, at: usize, bytes: &[u8]) {
        (at..at + bytes.len()).step_by(8).for_each(|at| self.cells[at / 8].watch.with_mut(|_| ()));
        self.bytes.borrow_mut().extend((at..).zip(bytes.iter().copied()));
    }

    fn read_into(&self, at: usize, into: &mut [u8]) {
        (at..at + into.len()).step_by(8).for_each(|at| self.cells[at / 8].watch.with(|_| ()));
        let bytes = self.bytes.borrow();
        (at..).zip(into).for_each(|(at, byte)| *byte = bytes.get(&at).copied().unwrap_or(0));
    }

    fn read(&self, at: usize, length: usize, into: &mut impl BufMut) {
        let mut bytes = vec![0; length];
        self.read_into(at, &mut bytes);
        into.put_slice(&bytes);
    }
}

fn model(check: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(2);
    builder.check(check);
}

/// Publishes tasks `first..first + count` if there is room. Each one's payload is its number.
fn try_publish(ring: &Ring<Watched>, first: u64, count: u64) -> bool {
    let payloads: Vec<u8> = (first..first + count).flat_map(u64::to_ne_bytes).collect();
    let header = Header { first, count, size: 8, ..Header::default() };
    let start = ring.room_for(payloads.len());
    start.map(|start| ring.publish(start, &Batch::new(header, payloads.into()))).is_some()
}

fn claim(ring: &mut Ring<Watched>, apart: bool) -> Option<u64> {
    let mut payload = Vec::new();
    let header = ring.claim(apart, &mut payload)?;
    assert_eq!(payload, header.first.to_ne_bytes());
    Some(header.first)
}

/// Two ranks claim while a third refills the slots that they free, and takes tasks back.
fn check_ring(slots: usize, ignored: Option<Ordering>) {
    model(move || {
        let size = RingSize { slots, slot_bytes: 16 };
        let memory = Watched::new(size.room(), ignored);
        let mut ring = Ring::new(memory.clone(), size);
        assert!(try_publish(&ring, 0, 2));
        let claimers = [false, true].map(|apart| {
            let mut ring = Ring::new(memory.clone(), size);
            thread::spawn(move || {
                let mut claimed = Vec::from_iter(claim(&mut ring, apart));
                claimed.extend(apart.then(|| claim(&mut ring, apart)).flatten());
                (ring, claimed)
            })
        });
        let mut published = 2;
        for _ in 0..slots {
            published += u64::from(try_publish(&ring, published, 1));
        }
        let mut seen: Vec<u64> = ring.take_back(1).iter().map(|batch| batch.header.first).collect();
        let [(mut claimer, first), (_, second)] = claimers.map(|thread| thread.join().unwrap());
        seen.extend(first.into_iter().chain(second));
        // Whatever it saw in the race, a claimer must not have passed a task by for good.
        seen.extend(std::iter::from_fn(|| claim(&mut claimer, false)));
        seen.sort_unstable();
        assert_eq!(seen, Vec::from_iter(0..published));
        assert!(try_publish(&ring, published, 2), "the ring is never free again");
    });
}

/// The lane holds two records, so the third and fourth reuse their bytes.
fn check_lane(ignored: Option<Ordering>) {
    const LENGTH: usize = RECORD + 16;
    model(move || {
        let capacity = 2 * LENGTH + 16;
        let memory = Watched::new(Lane::<Watched>::room(capacity), ignored);
        let (mut writer, reader) =
            (Lane::new(memory.clone(), capacity), Lane::new(memory, capacity));
        let writing = thread::spawn(move || {
            let record = |ticket| Record { ticket, size: 16, sort: VALUE };
            (0..4).take_while(|&ticket| writer.write(record(ticket), &[ticket as u8; 16])).count()
        });
        let mut records = Vec::new();
        (0..2).for_each(|_| reader.read(reader.unread(), &mut records));
        let written = writing.join().unwrap();
        reader.read(reader.unread(), &mut records);
        assert!(written >= 2 && records.len() == written * LENGTH);
        for (ticket, bytes) in records.chunks(LENGTH).enumerate() {
            assert_eq!(
                bytemuck::pod_read_unaligned::<Record>(&bytes[..RECORD]).ticket,
                ticket as u64
            );
            assert_eq!(bytes[RECORD..], [ticket as u8; 16]);
        }
    });
}

#[test]
fn each_task_in_a_ring_is_claimed_once_and_whole() {
    check_ring(1, None);
    check_ring(2, None);
}

#[test]
fn a_lane_delivers_whole_records_in_order() {
    check_lane(None);
}

#[test]
fn both_fail_with_weaker_orderings() {
    for ignored in [Acquire, Release] {
        assert!(catch_unwind(|| check_ring(1, Some(ignored))).is_err());
        assert!(catch_unwind(|| check_lane(Some(ignored))).is_err());
    }
}
