//! A run of a kind that is yet to begin, and how one has ended.

use super::shape::Reserved;
use super::value::{Arguments, Value};
use super::{Definitions, Kind, Outcome};

pub struct Invocation {
    pub kind: Kind,
    pub arguments: Arguments,
    pub turns: Reserved,
}

impl Invocation {
    /// One that takes no turns here.
    pub fn new(kind: Kind, arguments: Arguments) -> Invocation {
        Invocation { kind, arguments, turns: Reserved::default() }
    }

    /// A run of the next part, with the same arguments and its share of the turns.
    pub fn split_off(&mut self, definitions: &Definitions, kind: Kind) -> Invocation {
        let turns = self.turns.take_for(definitions.shape(kind));
        Invocation { kind, arguments: self.arguments.clone(), turns }
    }
}

pub struct Finish {
    pub outcome: Outcome<Value>,
    pub rank: i32,
}
