//! The tasks that a kill left suspect, which wait until nothing else runs.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::compose::Id;
use crate::resume::store::Store;
use crate::resume::suspects::{self, MOST_NAMED, Suspicion, Watch};

pub struct Lineup {
    /// Its items are insertions, counted from the first of the session.
    watch: Watch,
    first: Id,
    waiting: BTreeSet<(Suspicion, Id)>,
    announced: Option<Suspicion>,
    /// Whether any task has started, and the time of the last start of a wave, or end of a task.
    has_begun: bool,
    last_event: u64,
    running: u64,
}

impl Lineup {
    pub fn new(store: &Store, session: u128, first: Id) -> Lineup {
        let mut watch = store.suspects.watch(session, store.ranks);
        // Tasks may be inserted and start between one note and the next.
        watch.add(0..u64::MAX);
        let waiting = BTreeSet::new();
        Lineup {
            watch,
            first,
            waiting,
            announced: None,
            has_begun: false,
            last_event: 0,
            running: 0,
        }
    }

    fn item(&self, id: Id) -> Range<u64> {
        (id - self.first) as u64..(id - self.first) as u64 + 1
    }

    pub fn hold(&mut self, id: Id) {
        self.watch.remove(self.item(id));
    }

    /// Keeps `id` for later if it is a suspect, and says so.
    pub fn detains(&mut self, id: Id) -> bool {
        let suspicion = self.watch.suspicion(self.item(id).start);
        let suspicion = suspicion.filter(|&suspicion| !self.watch.is_past_waves(suspicion));
        self.waiting.extend(suspicion.map(|suspicion| (suspicion, id)));
        suspicion.is_some()
    }

    /// A task, or with `None` a check, is about to start.
    pub fn start(&mut self, store: &mut Store, id: Option<Id>, now: u64) {
        self.running += 1;
        let Some(id) = id else { return };
        self.watch.add(self.item(id));
        if !std::mem::replace(&mut self.has_begun, true) {
            self.watch.begin(&[], now);
            self.last_event = now;
            store.note(&self.watch, now);
        }
    }

    /// What was started has ended: having run to its end, or not.
    pub fn end(&mut self, id: Id, has_run: bool, now: u64) {
        (self.running, self.last_event) = (self.running - 1, now);
        if has_run { self.watch.clear(self.item(id)) } else { self.hold(id) }
    }

    /// It waits for no wave any more.
    pub fn excuse(&mut self, id: Id) {
        if let Some(suspicion) = self.watch.suspicion(self.item(id).start) {
            self.waiting.remove(&(suspicion, id));
        }
    }

    pub fn release_all(&mut self) -> Vec<Id> {
        std::mem::take(&mut self.waiting).into_iter().map(|(_, id)| id).collect()
    }

    /// The suspects to start now. Running tasks may be waiting for the program to cancel them on
    /// a suspect's result, so ranks are not left idle for ever.
    pub fn next_wave(
        &mut self,
        store: &mut Store,
        now: u64,
        name: impl Fn(Id) -> String,
    ) -> Vec<Id> {
        let Some(&(least, _)) = self.waiting.first() else { return Vec::new() };
        let is_stalled = self.running < store.ranks
            && now > self.last_event + self.watch.long_silence(self.last_event);
        if self.running > 0 && !is_stalled {
            return Vec::new();
        }
        let suspects = || self.waiting.range(..=(least, Id::MAX)).map(|&(_, id)| id);
        let count = suspects().count() as u64;
        if count == self.waiting.len() as u64 && self.announced.replace(least) != Some(least) {
            let names = Vec::from_iter(suspects().take(MOST_NAMED).map(name));
            store.say(&suspects::last_words(least, count, &names));
        }
        let width = self.watch.next_width(least, count, now);
        let wave = Vec::from_iter(suspects().take(width as usize));
        for &id in &wave {
            self.waiting.remove(&(least, id));
            self.watch.add(self.item(id));
        }
        self.watch.begin(&[], now);
        (self.has_begun, self.last_event) = (true, now);
        store.note(&self.watch, now);
        wave
    }

    /// `None` until a task has started.
    pub fn watch(&self) -> Option<&Watch> {
        self.has_begun.then_some(&self.watch)
    }

    /// Unless the session was cut short, no suspicion outlasts it.
    pub fn finish(mut self, store: &mut Store, was_halted: bool) {
        self.watch.end();
        if !was_halted {
            self.watch.acquit(0..u64::MAX);
        }
        store.note(&self.watch, self.last_event);
    }
}
