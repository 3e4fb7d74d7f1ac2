//! Memory that `loom` watches, and in which any one operation can be weakened.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::panic::{Location, catch_unwind};
use std::rc::Rc;
use std::sync::atomic::Ordering::{self, Relaxed, Release};
use std::sync::{Arc, Mutex};

use bytes::BufMut;
use loom::cell::UnsafeCell;
use loom::sync::atomic::AtomicU64;

use crate::transport::Memory;

/// A few ranks at work on one structure, in memory that starts as zeros.
pub type Model = fn(Watched);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Weakness {
    /// It neither acquires nor releases.
    Unordered,
    /// It reads and writes in two steps.
    Torn,
}

/// A weakness of the operation at one place in the source.
type Flaw = (&'static Location<'static>, Weakness);

/// The models must hold, and some model must fail with each flaw that their operations could have.
pub fn check(models: &[Model]) {
    let flaws = BTreeSet::from_iter(models.iter().flat_map(|&model| explore(model, None)));
    assert!(!flaws.is_empty(), "the models use nothing that could be weakened");
    let is_missed = |flaw: &Flaw| {
        models.iter().all(|&model| catch_unwind(|| explore(model, Some(*flaw))).is_ok())
    };
    let missed = flaws.into_iter().filter(is_missed);
    let missed = Vec::from_iter(missed.map(|(place, weakness)| format!("{place}: {weakness:?}")));
    assert!(missed.is_empty(), "no model fails with {missed:#?}");
}

/// Returns the flaws that the model could have met.
fn explore(model: Model, flaw: Option<Flaw>) -> BTreeSet<Flaw> {
    let possible = Arc::new(Mutex::new(BTreeSet::new()));
    let (mut builder, noted) = (loom::model::Builder::new(), Arc::clone(&possible));
    builder.preemption_bound = Some(2);
    builder.check(move || {
        let (words, plain, bytes) = Default::default();
        let contents = Cells { words, plain, bytes, flaw, possible: Arc::clone(&noted) };
        model(Watched { contents: Rc::new(contents), room: usize::MAX });
    });
    possible.lock().unwrap().clone()
}

/// One `T` for each eight bytes in use. All are made at the start, since making one is a write.
struct Pool<T> {
    items: Vec<T>,
    given: RefCell<BTreeMap<usize, usize>>,
}

impl<T: Default> Default for Pool<T> {
    fn default() -> Self {
        Pool { items: (0..48).map(|_| T::default()).collect(), given: RefCell::default() }
    }
}

impl<T> Pool<T> {
    fn get(&self, at: usize) -> &T {
        let mut given = self.given.borrow_mut();
        let next = given.len();
        self.items.get(*given.entry(at / 8).or_insert(next)).expect("the model is too large")
    }

    fn has(&self, at: usize) -> bool {
        self.given.borrow().contains_key(&(at / 8))
    }
}

#[derive(Default)]
struct Word {
    atomic: AtomicU64,
    latest: Cell<u64>,
}

struct Cells {
    words: Pool<Word>,
    /// These stand for the plain bytes, which the one real thread can keep anywhere.
    plain: Pool<UnsafeCell<()>>,
    bytes: RefCell<BTreeMap<usize, u8>>,
    flaw: Option<Flaw>,
    possible: Arc<Mutex<BTreeSet<Flaw>>>,
}

#[derive(Clone)]
pub struct Watched {
    contents: Rc<Cells>,
    room: usize,
}

impl Watched {
    /// The same memory, where any use past `room` bytes fails.
    pub fn within(&self, room: usize) -> Watched {
        Watched { room, ..self.clone() }
    }

    fn word(&self, at: usize) -> &Word {
        assert!(at.is_multiple_of(8) && at + 8 <= self.room && !self.contents.plain.has(at));
        self.contents.words.get(at)
    }

    fn plain(&self, at: usize, length: usize) -> impl Iterator<Item = &UnsafeCell<()>> {
        assert!(at + length <= self.room);
        (at..at + length).filter(move |&byte| byte == at || byte.is_multiple_of(8)).map(|byte| {
            assert!(!self.contents.words.has(byte), "a word is used as plain bytes");
            self.contents.plain.get(byte)
        })
    }

    #[track_caller]
    fn suffers(&self, weakness: Weakness) -> bool {
        let flaw = (Location::caller(), weakness);
        self.contents.possible.lock().unwrap().insert(flaw);
        self.contents.flaw == Some(flaw)
    }

    #[track_caller]
    fn order(&self, order: Ordering) -> Ordering {
        if order != Relaxed && self.suffers(Weakness::Unordered) { Relaxed } else { order }
    }

    /// Runs `whole`, or if that is to be torn, stores what `new` makes of the word. Either way,
    /// returns what the word held.
    #[track_caller]
    fn update(
        &self,
        at: usize,
        order: Ordering,
        whole: impl FnOnce(&AtomicU64, Ordering) -> u64,
        new: impl FnOnce(u64) -> Option<u64>,
    ) -> u64 {
        let (word, order) = (self.word(at), self.order(order));
        let is_torn = self.suffers(Weakness::Torn);
        let old = match is_torn {
            true => word.atomic.load(if order == Release { Relaxed } else { order }),
            false => whole(&word.atomic, order),
        };
        if let Some(new) = new(old) {
            if is_torn {
                word.atomic.swap(new, order);
            }
            word.latest.set(new);
        }
        old
    }
}

impl Memory for Watched {
    #[track_caller]
    fn load(&self, at: usize, order: Ordering) -> u64 {
        self.word(at).atomic.load(self.order(order))
    }

    #[track_caller]
    fn store(&self, at: usize, value: u64, order: Ordering) {
        let word = self.word(at);
        // Most words of a header never change, and each store would double the cases to try.
        if order == Relaxed && word.latest.get() == value {
            return;
        }
        // loom would let an add that read the old value be seen after a plain store, which the
        // memory model forbids. A swap has its place among the adds, and acquires nothing.
        word.atomic.swap(value, self.order(order));
        word.latest.set(value);
    }

    #[track_caller]
    fn add(&self, at: usize, value: u64, order: Ordering) -> u64 {
        let whole = |word: &AtomicU64, order| word.fetch_add(value, order);
        self.update(at, order, whole, |old| Some(old.wrapping_add(value)))
    }

    #[track_caller]
    fn max(&self, at: usize, value: u64, order: Ordering) -> u64 {
        let whole = |word: &AtomicU64, order| word.fetch_max(value, order);
        self.update(at, order, whole, |old| Some(old.max(value)))
    }

    #[track_caller]
    fn swap_if(&self, at: usize, old: u64, new: u64, order: Ordering) -> bool {
        let whole = |word: &AtomicU64, order| {
            word.compare_exchange(old, new, order, Relaxed).unwrap_or_else(|found| found)
        };
        self.update(at, order, whole, |found| (found == old).then_some(new)) == old
    }

    fn write(&self, at: usize, bytes: &[u8]) {
        self.plain(at, bytes.len()).for_each(|cell| cell.with_mut(|_| ()));
        self.contents.bytes.borrow_mut().extend((at..).zip(bytes.iter().copied()));
    }

    fn read_into(&self, at: usize, into: &mut [u8]) {
        self.plain(at, into.len()).for_each(|cell| cell.with(|_| ()));
        let bytes = self.contents.bytes.borrow();
        (at..).zip(into).for_each(|(at, byte)| *byte = bytes.get(&at).copied().unwrap_or(0));
    }

    fn read(&self, at: usize, length: usize, into: &mut impl BufMut) {
        let mut bytes = vec![0; length];
        self.read_into(at, &mut bytes);
        into.put_slice(&bytes);
    }
}

/// A run that failed must leave nothing behind that would fail the next.
#[test]
#[should_panic(expected = "no model fails with")]
fn an_ordering_that_no_model_needs_is_reported() {
    check(&[|memory| {
        let shared = memory.clone();
        let writer = loom::thread::spawn(move || {
            shared.write(8, &[1]);
            shared.store(0, 1, Release);
        });
        if memory.load(0, Ordering::Acquire) == 1 {
            memory.read_into(8, &mut [0]);
        }
        writer.join().unwrap();
        memory.store(0, 2, Release);
    }]);
}
