//! The tree of a running computation. A frame is a part that has begun and not ended.

use std::cell::OnceCell;
use std::ops::{Index, IndexMut};
use std::rc::Rc;

use bytes::Bytes;
use slotmap::SlotMap;

use super::fork::Fork;
use super::ids::IdMap;
use super::invocation::Invocation;
use super::rules::Placement;
use super::shape::Reserved;
use super::value::Arguments;
use super::{Id, JobOrder, Kind, Portion};
use crate::error::Result;
use crate::headroom::growth;
use crate::schedule::TaskKey;

slotmap::new_key_type! {
    pub struct FrameKey;
}

/// What a part inherits from those around it.
#[derive(Clone, Copy)]
pub struct Inherited {
    pub root: Id,
    /// The insertion that it all began with, which is the root unless that is a guest.
    pub origin: Id,
    pub priority: i64,
    pub order: JobOrder,
    pub index: i64,
    pub on_rank: Option<u32>,
    pub ranks: u32,
    pub error: i32,
    /// Of the callback before it, or -1.
    pub last_rank: i32,
    pub holds_serializer: bool,
    /// Whether its value is the input of a next step.
    pub feeds_step: bool,
}

impl Inherited {
    pub fn of_insertion(root: Id) -> Self {
        Self {
            root,
            origin: root,
            priority: 0,
            order: JobOrder::default(),
            index: -1,
            on_rank: None,
            ranks: 1,
            error: 0,
            last_rank: -1,
            holds_serializer: false,
            feeds_step: false,
        }
    }

    pub fn place(&mut self, placement: &Placement) {
        self.priority = placement.priority.unwrap_or(self.priority);
        self.on_rank = placement.on_rank.or(self.on_rank);
        self.ranks = placement.ranks.unwrap_or(self.ranks);
    }
}

/// Where an outcome goes.
#[derive(Clone, Copy)]
pub enum Destination {
    /// It is the result of an insertion of this kind.
    Result(Kind),
    /// To a frame, as its part of this number.
    Part(FrameKey, u32),
}

/// What a part inherits, and where its outcome goes.
pub type Berth = (Inherited, Destination);

/// A value for `INPUT` rules, set when its task succeeds.
pub type Promise = Rc<OnceCell<Bytes>>;

pub enum FrameState {
    /// A gate that the scheduler has not yet opened.
    Closed {
        task: TaskKey,
        run: Invocation,
        promised: Box<[Promise]>,
        output: Dependent,
    },
    /// A gate whose body is running. An adopted plain task is one with no body here.
    Open {
        task: TaskKey,
        output: Dependent,
    },
    /// A callback, or else a portion, that has not been handed out.
    Offered {
        callback: u32,
        portion: Option<Box<Portion>>,
        arguments: Arguments,
    },
    Running,
    /// A portion that is out, and may come back.
    Lent(Box<Portion>, Arguments),
    /// A `then`, before its last step.
    Sequence {
        kind: Kind,
        next: usize,
        turns: Reserved,
    },
    /// An `upon_error`, in its body.
    Guard {
        handler: Invocation,
    },
    Fork(Fork),
}

/// What depends on the end of a gate.
pub enum Dependent {
    /// Nothing: the gate only delays a start, and goes once it opens.
    None,
    /// Serializers, or other tasks, await it.
    End,
    Value(Promise),
}

pub struct Frame {
    pub state: FrameState,
    pub context: Inherited,
    pub destination: Destination,
    /// Whether it has been cancelled: nothing more begins within it.
    pub stopped: bool,
    first_child: Option<FrameKey>,
    previous: Option<FrameKey>,
    next: Option<FrameKey>,
}

#[derive(Default)]
pub struct Frames {
    all: SlotMap<FrameKey, Frame>,
    /// The gate of each live insertion and guest.
    roots: IdMap<FrameKey>,
}

impl Frames {
    #[inline(always)]
    pub fn add(
        &mut self,
        state: FrameState,
        context: Inherited,
        destination: Destination,
    ) -> FrameKey {
        let key = self.all.insert_with_key(|_| Frame {
            state,
            context,
            destination,
            stopped: false,
            first_child: None,
            previous: None,
            next: None,
        });
        match destination {
            Destination::Result(_) => _ = self.roots.insert(context.root, key),
            Destination::Part(parent, _) => {
                if let Some(next) = self[parent].first_child.replace(key) {
                    self[key].next = Some(next);
                    self[next].previous = Some(key);
                }
            }
        }
        key
    }

    /// The bytes that [`Frames::make_room`] would allocate.
    pub fn growth(&self, count: usize) -> usize {
        growth::<Frame>(self.all.capacity(), self.all.len() + count)
    }

    pub fn make_room(&mut self, count: usize) -> Result<()> {
        Ok(self.all.try_reserve(count)?)
    }

    pub fn make_room_for_roots(&mut self, count: usize) -> Result<()> {
        Ok(self.roots.try_reserve(count)?)
    }

    pub fn shrink_roots(&mut self) {
        self.roots.shrink_to_fit();
    }

    #[inline]
    pub fn roots(&self) -> usize {
        self.roots.len()
    }

    #[inline]
    pub fn gate_of(&self, root: Id) -> Option<FrameKey> {
        self.roots.get(&root).copied()
    }

    /// Those of all roots, by id.
    pub fn gates(&self) -> Vec<FrameKey> {
        let mut gates = Vec::from_iter(self.roots.values().copied());
        gates.sort_by_cached_key(|&gate| self[gate].context.root);
        gates
    }

    /// Removes a frame that has no children.
    #[inline(always)]
    pub fn remove(&mut self, key: FrameKey) -> Frame {
        let frame = self.all.remove(key).expect("a frame ends once");
        if let Some(next) = frame.next {
            self[next].previous = frame.previous;
        }
        match (frame.previous, frame.destination) {
            (Some(previous), _) => self[previous].next = frame.next,
            (None, Destination::Part(parent, _)) => self[parent].first_child = frame.next,
            (None, Destination::Result(_)) => _ = self.roots.remove(&frame.context.root),
        }
        frame
    }

    pub fn children(&self, key: FrameKey) -> impl Iterator<Item = FrameKey> {
        std::iter::successors(self[key].first_child, |&child| self[child].next)
    }

    /// Whether a part that would report here has been cancelled.
    pub fn is_stopped(&self, destination: Destination) -> bool {
        matches!(destination, Destination::Part(parent, _) if self[parent].stopped)
    }

    pub fn get(&self, key: FrameKey) -> Option<&Frame> {
        self.all.get(key)
    }

    pub fn iter(&self) -> impl Iterator<Item = (FrameKey, &Frame)> {
        self.all.iter()
    }

    pub fn len(&self) -> usize {
        self.all.len()
    }
}

impl Index<FrameKey> for Frames {
    type Output = Frame;

    fn index(&self, key: FrameKey) -> &Frame {
        &self.all[key]
    }
}

impl IndexMut<FrameKey> for Frames {
    fn index_mut(&mut self, key: FrameKey) -> &mut Frame {
        &mut self.all[key]
    }
}
