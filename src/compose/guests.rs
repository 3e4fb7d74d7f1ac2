//! Computations that cross from one engine to another. To the engine that lends one it is a job,
//! and to the engine that unfolds it a *guest*: a root like an insertion, with a negative id.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::frame::Inherited;
use super::{Id, IdMap, Kind, Portion, RawRule, Report};

/// Guests that any rank could unfold count down from -1, so that the newest goes first. Those that
/// only this one can count up from here.
const FIRST_ERRAND: Id = Id::MIN / 2;

/// What a job passes on to its children.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Heritage {
    /// The insertion that it all began with, and the stamp of that manager's definitions.
    pub origin: Id,
    pub stamp: Option<u64>,
    pub priority: i64,
    pub index: i64,
    pub error: i32,
    pub last_rank: i32,
    pub on_rank: Option<u32>,
    pub ranks: u32,
    pub feeds_step: bool,
}

impl Heritage {
    pub fn of_insertion(id: Id) -> Heritage {
        Heritage::of(&Inherited::of_insertion(id), None)
    }

    fn of(context: &Inherited, stamp: Option<u64>) -> Heritage {
        let &Inherited {
            origin,
            priority,
            index,
            error,
            last_rank,
            on_rank,
            ranks,
            feeds_step,
            ..
        } = context;
        Heritage { origin, stamp, priority, index, error, last_rank, on_rank, ranks, feeds_step }
    }

    pub fn is_placed(&self) -> bool {
        (self.priority, self.on_rank, self.ranks) != (0, None, 1)
    }
}

/// What a guest begins with.
#[derive(Serialize, Deserialize)]
pub enum Start {
    /// The end of a callback that ran on some rank.
    Report(i32, Report),
    Portion(Portion, Bytes, Vec<Bytes>),
    /// An insertion whose predecessors have ended, with its other rules.
    Insertion(Kind, Vec<RawRule>, Bytes, Vec<Bytes>),
}

#[derive(Default)]
pub struct Guests {
    /// That of each that is live.
    stamps: IdMap<Option<u64>>,
    admitted: Id,
}

impl Guests {
    /// Whether it is a guest that any rank could unfold.
    #[inline]
    pub fn is_free(root: Id) -> bool {
        (FIRST_ERRAND / 2..0).contains(&root)
    }

    /// Numbers a new guest, and gives what its parts inherit.
    pub fn admit(&mut self, heritage: Heritage, is_free: bool) -> Inherited {
        self.admitted += 1;
        let root = if is_free { -self.admitted } else { FIRST_ERRAND + self.admitted };
        self.stamps.insert(root, heritage.stamp);
        let Heritage {
            origin, priority, index, error, last_rank, on_rank, ranks, feeds_step, ..
        } = heritage;
        let plain = Inherited::of_insertion(root);
        Inherited { origin, priority, index, error, last_rank, on_rank, ranks, feeds_step, ..plain }
    }

    pub fn roots(&self) -> impl Iterator<Item = Id> {
        self.stamps.keys().copied()
    }

    #[inline]
    pub fn heritage(&self, context: &Inherited) -> Heritage {
        Heritage::of(context, if context.root < 0 { self.stamps[&context.root] } else { None })
    }

    /// Any root has ended.
    pub fn forget(&mut self, root: Id) {
        if root < 0 {
            self.stamps.remove(&root);
        }
    }
}
