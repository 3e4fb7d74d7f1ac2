//! One serializer: who holds its places, and who is parked at it.

use std::collections::{BTreeMap, BTreeSet};

use smallvec::SmallVec;

use super::{Seniority, TaskKey};

/// A request for one place of a serializer, or for all of them. Ordered by serializer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Claim(u32);

pub type Claims = SmallVec<[Claim; 4]>;

impl Claim {
    pub fn new(serializer: u32, exclusive: bool) -> Self {
        Self(serializer << 1 | u32::from(exclusive))
    }

    pub fn serializer(self) -> u32 {
        self.0 >> 1
    }

    pub fn is_exclusive(self) -> bool {
        self.0 & 1 == 1
    }
}

#[derive(Default)]
pub struct Serializer {
    places: u64,
    taken: u64,
    sharers: BTreeMap<Seniority, TaskKey>,
    writers: BTreeMap<Seniority, TaskKey>,
    /// Writers that keep later sharers out even while they are parked elsewhere.
    pub insisting: BTreeSet<Seniority>,
    /// How many waiting tasks claim it.
    pub demand: u32,
}

impl Serializer {
    pub fn new(places: u64) -> Self {
        Self { places, ..Self::default() }
    }

    pub fn admits(&self, exclusive: bool, arrival: Seniority) -> bool {
        if exclusive {
            return self.taken == 0;
        }
        let none_older = |oldest: Option<&Seniority>| oldest.is_none_or(|&writer| writer > arrival);
        self.taken < self.places
            && none_older(self.writers.keys().next())
            && none_older(self.insisting.first())
    }

    pub fn take(&mut self, claim: Claim) {
        self.taken += self.places_for(claim);
    }

    pub fn release(&mut self, claim: Claim) {
        self.taken -= self.places_for(claim);
    }

    pub fn parked(&mut self, exclusive: bool) -> &mut BTreeMap<Seniority, TaskKey> {
        if exclusive { &mut self.writers } else { &mut self.sharers }
    }

    /// The oldest parked task that would now be admitted, and whether it is a writer.
    pub fn next_admitted(&self) -> Option<(Seniority, bool)> {
        let oldest = |parked: &BTreeMap<Seniority, TaskKey>, exclusive| {
            let (&arrival, _) = parked.first_key_value()?;
            self.admits(exclusive, arrival).then_some((arrival, exclusive))
        };
        // A sharer that is admitted is older than every parked writer.
        oldest(&self.sharers, false).or_else(|| oldest(&self.writers, true))
    }

    fn places_for(&self, claim: Claim) -> u64 {
        if claim.is_exclusive() { self.places } else { 1 }
    }
}
