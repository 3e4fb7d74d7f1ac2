//! Registered callbacks, serializers and the kinds built from them. Every rank keeps its own.

use std::collections::HashMap;

use xxhash_rust::xxh3::Xxh3Default;

use super::reach::Reach;
use super::rules::{MAX_RULES, Nameable, RawRule, Rules};
use super::shape::KindShape;
use super::{Effects, Kind};
use crate::error::{Result, fail};
use crate::headroom::{Need, growth};
use crate::schedule::Line;

// Far apart, and round in decimal, so that a handle can be recognised in a message.
const FIRST_REGISTERED: Kind = 1_000_000_000;
const FIRST_DEFINED: Kind = 2_000_000_000;
pub const FIRST_SERIALIZER: i64 = 1_000_000_000_000_000;
/// The most of each: registered kinds, defined kinds, serializers, and lines summed over kinds.
const MAX_COUNT: usize = 100_000_000;
/// What the count of defined kinds leaves of a word.
const DIGEST_BITS: u32 = u64::BITS - 1 - MAX_COUNT.ilog2();

pub enum Form {
    Callback(String),
    Then(Box<[Kind]>),
    WhenAll(Box<[Kind]>),
    WhenAny(Box<[Kind]>),
    Bulk { part: Kind, count: u64 },
    UponError { body: Kind, handler: Kind },
    Constrain(Box<Constrained>),
}

pub struct Constrained {
    pub body: Kind,
    pub rules: Rules,
    /// Those in which its gate takes a turn.
    pub lines: Vec<Line>,
}

pub struct Definition {
    pub form: Form,
    pub shape: KindShape,
    pub effects: Effects,
    pub reach: Reach,
    fingerprint: u128,
}

pub struct Definitions {
    ranks: usize,
    registered: Vec<Definition>,
    defined: Vec<Definition>,
    /// For each number of defined kinds, that number and a digest of them.
    stamps: Vec<u64>,
    places: Vec<u64>,
    uses_of_name: HashMap<String, u64>,
    lines: usize,
}

impl Definitions {
    pub fn new(ranks: usize) -> Self {
        Self {
            ranks,
            registered: Vec::new(),
            defined: Vec::new(),
            stamps: vec![0],
            places: Vec::new(),
            uses_of_name: HashMap::new(),
            lines: 0,
        }
    }

    pub fn register(&mut self, name: &str) -> Result<Kind> {
        check_room(self.registered.len(), "registered kinds")?;
        // Two callbacks with one name must not restore each other's results.
        let uses = self.uses_of_name.entry(name.to_owned()).or_default();
        let fingerprint = fingerprint("callback", *uses, [name.as_bytes()]);
        *uses += 1;
        let form = Form::Callback(name.to_owned());
        self.registered.push(Definition {
            form,
            shape: KindShape::callback(),
            effects: Effects::default(),
            reach: Reach::AnyRank,
            fingerprint,
        });
        Ok(self.registered(self.registered.len() as u32 - 1))
    }

    pub fn serializer(&mut self, places: i64) -> Result<i64> {
        if places < 1 {
            fail!(Argument, "a serializer cannot have {places} places; give it at least 1");
        }
        check_room(self.places.len(), "serializers")?;
        Need::NewWork.check(growth::<u64>(self.places.capacity(), self.places.len() + 1), 0)?;
        self.places.try_reserve(1)?;
        self.places.push(places as u64);
        Ok(FIRST_SERIALIZER + self.places.len() as i64 - 1)
    }

    pub fn then(&mut self, steps: &[Kind]) -> Result<Kind> {
        self.combine("then", steps, false, Form::Then)
    }

    pub fn when_all(&mut self, parts: &[Kind]) -> Result<Kind> {
        self.combine("when_all", parts, true, Form::WhenAll)
    }

    pub fn when_any(&mut self, parts: &[Kind]) -> Result<Kind> {
        self.combine("when_any", parts, true, Form::WhenAny)
    }

    pub fn upon_error(&mut self, body: Kind, handler: Kind) -> Result<Kind> {
        self.combine("upon_error", &[body, handler], false, |_| Form::UponError { body, handler })
    }

    pub fn bulk(&mut self, part: Kind, count: i64) -> Result<Kind> {
        self.check_kind(part)?;
        let Ok(count) = u64::try_from(count) else {
            fail!(Argument, "a bulk cannot have {count} parts; give it 0 or more");
        };
        let shape = self.shape(part).repeated(count, self.copies_at_once(part));
        let fingerprint = fingerprint("bulk", count, [self.fingerprint(part).to_le_bytes()]);
        self.define(Definition {
            form: Form::Bulk { part, count },
            shape,
            effects: self.get(part).effects,
            reach: self.get(part).reach,
            fingerprint,
        })
    }

    pub fn constrain(&mut self, body: Kind, raw: &[RawRule]) -> Result<Kind> {
        let rules = self.check_run(body, raw, Nameable::None)?;
        let lines = self.shape(body).gate_lines(&rules.holds);
        let shape = self.shape(body).gated(&lines);
        // Rules say when and where, not what: a run on other ranks restores the same results.
        let fingerprint = self.fingerprint(body);
        let form = Form::Constrain(Box::new(Constrained { body, rules, lines }));
        let (effects, reach) = (Effects::of(self, body, raw), Reach::of(self, body, raw));
        self.define(Definition { form, shape, effects, reach, fingerprint })
    }

    pub fn check_kind(&self, kind: Kind) -> Result<()> {
        match self.find(kind) {
            Some(_) => Ok(()),
            None if kind >= FIRST_DEFINED => fail!(
                Argument,
                "kind {kind} is not defined on this rank; the manager, and each rank whose tasks \
                 name it, must make the same definitions in the same order"
            ),
            None => fail!(
                Argument,
                "{kind} is not a kind; pass one from dole_register, or from a definition such as \
                 dole_then"
            ),
        }
    }

    /// Checks what another rank wants run here.
    pub fn check_guest(&self, kind: Kind, rules: &[RawRule]) -> Result<()> {
        self.check_run(kind, rules, Nameable::None).map(drop)
    }

    /// Checks a child that has this many earlier siblings.
    #[inline]
    pub fn check_spawn(&self, kind: Kind, rules: &[RawRule], siblings: usize) -> Result<()> {
        match (self.callback(kind), rules) {
            (Some(_), []) => Ok(()),
            _ => self.check_run(kind, rules, Nameable::Siblings(siblings)).map(drop),
        }
    }

    /// A registered kind's place in the order of registration.
    #[inline]
    pub fn callback(&self, kind: Kind) -> Option<u32> {
        let index = kind.wrapping_sub(FIRST_REGISTERED) as u32;
        ((index as usize) < self.registered.len()).then_some(index)
    }

    pub fn registered(&self, callback: u32) -> Kind {
        FIRST_REGISTERED + callback as Kind
    }

    /// Stands for all the kinds defined so far, so that another rank can tell if it has the same.
    #[inline]
    pub fn stamp(&self) -> u64 {
        self.stamps[self.defined.len()]
    }

    /// Whether a kind means here what it does on the rank that made the `stamp`.
    pub fn agrees_on(&self, kind: Kind, stamp: u64) -> bool {
        let count = (stamp >> DIGEST_BITS) as usize;
        self.callback(kind).is_some()
            || ((kind.wrapping_sub(FIRST_DEFINED) as u32 as usize) < count
                && self.stamps.get(count) == Some(&stamp))
    }

    /// A hash of names and structure. Journals hold it, so it must never change.
    pub fn fingerprint(&self, kind: Kind) -> u128 {
        self.get(kind).fingerprint
    }

    pub(super) fn check_run(&self, kind: Kind, raw: &[RawRule], tasks: Nameable) -> Result<Rules> {
        self.check_kind(kind)?;
        if raw.len() <= MAX_RULES {
            // The lists of serializers may come to as many bytes as the rules.
            Need::AcceptedWork.check(size_of_val(raw), 0)?;
        }
        let rules = Rules::parse(self, raw, tasks)?;
        self.shape(kind).check_gate(&rules.holds)?;
        Ok(rules)
    }

    /// How many copies of this part a bulk keeps unfolded, however short memory is: enough for
    /// every rank. Copies with turns are all unfolded, since anything may be waiting behind them.
    pub(super) fn copies_at_once(&self, part: Kind) -> u64 {
        if self.shape(part).turns.is_empty() { 2 * self.ranks as u64 } else { u64::MAX }
    }

    pub(super) fn ranks(&self) -> usize {
        self.ranks
    }

    pub(super) fn places(&self) -> &[u64] {
        &self.places
    }

    pub(super) fn serializer_index(&self, handle: i64) -> Option<u32> {
        let index = u32::try_from(handle.checked_sub(FIRST_SERIALIZER)?).ok()?;
        ((index as usize) < self.places.len()).then_some(index)
    }

    pub(super) fn find(&self, kind: Kind) -> Option<&Definition> {
        match self.callback(kind) {
            Some(index) => self.registered.get(index as usize),
            None => self.defined.get(kind.wrapping_sub(FIRST_DEFINED) as u32 as usize),
        }
    }

    pub(super) fn get(&self, kind: Kind) -> &Definition {
        self.find(kind).expect("kinds are checked on entry")
    }

    pub(super) fn shape(&self, kind: Kind) -> &KindShape {
        &self.get(kind).shape
    }

    fn combine(
        &mut self,
        word: &str,
        parts: &[Kind],
        together: bool,
        form: impl FnOnce(Box<[Kind]>) -> Form,
    ) -> Result<Kind> {
        if parts.is_empty() {
            fail!(Argument, "{word} needs at least one kind");
        }
        parts.iter().try_for_each(|&part| self.check_kind(part))?;
        Need::NewWork.check(size_of_val(parts), 0)?;
        let shape = KindShape::of_parts(parts.iter().map(|&part| self.shape(part)), together);
        let prints = parts.iter().map(|&part| self.fingerprint(part).to_le_bytes());
        let fingerprint = fingerprint(word, parts.len() as u64, prints);
        let effects =
            parts.iter().fold(Effects::default(), |all, &part| all | self.get(part).effects);
        let reach = parts.iter().fold(Reach::AnyRank, |all, &part| all.max(self.get(part).reach));
        self.define(Definition { form: form(parts.into()), shape, effects, reach, fingerprint })
    }

    fn define(&mut self, definition: Definition) -> Result<Kind> {
        definition.shape.check()?;
        check_room(self.defined.len(), "defined kinds")?;
        let lines = self.lines + definition.shape.turns.len();
        check_room(lines, "in-order serializers, summed over all defined kinds")?;
        Need::NewWork
            .check(growth::<Definition>(self.defined.capacity(), self.defined.len() + 1), 0)?;
        self.defined.try_reserve(1)?;
        self.stamps.try_reserve(1)?;
        let digest = fingerprint(
            "stamp",
            self.stamp(),
            [&definition.fingerprint.to_le_bytes()[..], &[definition.reach as u8]],
        );
        self.stamps.push(
            (self.stamps.len() as u64) << DIGEST_BITS | digest as u64 >> (u64::BITS - DIGEST_BITS),
        );
        self.defined.push(definition);
        self.lines = lines;
        Ok(FIRST_DEFINED + self.defined.len() as Kind - 1)
    }
}

fn check_room(count: usize, what: &str) -> Result<()> {
    if count >= MAX_COUNT {
        fail!(Argument, "a distributor is limited to {MAX_COUNT} {what}; reuse those that exist");
    }
    Ok(())
}

fn fingerprint(word: &str, number: u64, parts: impl IntoIterator<Item: AsRef<[u8]>>) -> u128 {
    let mut hash = Xxh3Default::new();
    hash.update(word.as_bytes());
    hash.update(&[0]);
    hash.update(&number.to_le_bytes());
    for part in parts {
        hash.update(part.as_ref());
    }
    hash.digest128()
}
