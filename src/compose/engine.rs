//! The manager's view of everything with rules or parts: insertions go in, jobs and results come
//! out. Each call leaves the engine settled, with everything decided that can be.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;
use std::rc::Rc;

use bytes::Bytes;

use super::frame::{
    Dependent, Destination, Finish, FrameKey, FrameState, Frames, Inherited, Invocation,
};
use super::guests::{Guests, Start};
use super::ids::IdMap;
use super::jobs::{Offers, Search, frame_of, ticket_of};
use super::launch::Links;
use super::rules::{INPUT, Nameable, RawRule, Rules, named_tasks};
use super::unfold::Chore;
use super::value::{Arguments, Value};
use super::{Definitions, Earlier, Effects, Ended, Id, Job, Kind, Outcome, Reach, Report};
use crate::error::{Result, fail};
use crate::headroom::Need;
use crate::schedule::Scheduler;

/// At most what a rule, or a turn in a line, takes in the scheduler's lists and queues.
pub(super) const RULE_BYTES: usize = 128;

pub struct Engine {
    pub(super) scheduler: Scheduler<FrameKey>,
    pub(super) frames: Frames,
    /// The gate of each live insertion.
    pub(super) roots: IdMap<FrameKey>,
    /// Plain tasks that rules have named, and whose callbacks have not ended.
    adopted: BTreeSet<Id>,
    pub(super) work: Vec<Chore>,
    pub(super) unpinned: Offers,
    pub(super) pinned: Offers,
    pub(super) searched: Search,
    pub(super) guests: Guests,
    pub(super) errands: VecDeque<(u64, Start)>,
    /// What this engine may unfold, and whether it offers portions.
    reach: Reach,
    pub(super) lends: bool,
    /// Callbacks that are offered or running.
    pub(super) callbacks: usize,
    pub(super) recalls: VecDeque<FrameKey>,
    pub(super) ended: VecDeque<Ended>,
    /// What the children of each live insertion have done, if anything, and of those in `ended`.
    pub(super) spawned: IdMap<Effects>,
    /// Counts completions, to date forks by.
    pub(super) completions: u64,
    /// Counts the parts of all forks.
    pub(super) branches: u64,
    no_inputs: Rc<[Bytes]>,
}

impl Engine {
    pub fn new(reach: Reach) -> Self {
        Self {
            searched: Search::default(),
            guests: Guests::default(),
            errands: VecDeque::new(),
            reach,
            lends: false,
            scheduler: Scheduler::new(),
            frames: Frames::default(),
            roots: IdMap::default(),
            adopted: BTreeSet::new(),
            work: Vec::new(),
            unpinned: Offers::default(),
            pinned: Offers::default(),
            callbacks: 0,
            recalls: VecDeque::new(),
            ended: VecDeque::new(),
            spawned: IdMap::default(),
            completions: 0,
            branches: 0,
            no_inputs: Rc::default(),
        }
    }

    pub fn reach(&self) -> Reach {
        self.reach
    }

    pub fn set_lending(&mut self, lends: bool) {
        self.lends = lends;
    }

    /// Makes every refusal that [`Engine::insert`] would, and changes nothing.
    pub fn check(
        &self,
        definitions: &Definitions,
        id: Id,
        kind: Kind,
        rules: &[RawRule],
        earlier: &mut dyn FnMut(Id) -> Earlier,
    ) -> Result<()> {
        self.checked_rules(definitions, id, kind, rules, earlier).map(drop)
    }

    /// `earlier` is asked about the named ids that are not live here, so [`Engine::next_ended`]
    /// must have been drained.
    pub fn insert(
        &mut self,
        definitions: &Definitions,
        id: Id,
        kind: Kind,
        input: Bytes,
        raw: &[RawRule],
        earlier: &mut dyn FnMut(Id) -> Earlier,
    ) -> Result<()> {
        let rules = self.checked_rules(definitions, id, kind, raw, earlier)?;
        // Each insertion that waits will need a frame for its callback, and each rule may adopt.
        let gates = 1 + named_tasks(raw).count();
        let bytes = (raw.len() + definitions.shape(kind).turns.len()) * RULE_BYTES;
        self.make_room(definitions, Need::NewWork, self.roots.len() + 1 + gates, gates, bytes)?;
        self.roots.try_reserve(gates)?;
        let mut links = Links::named();
        for rule in named_tasks(raw) {
            let gate = match self.roots.get(&rule.value) {
                Some(&gate) => gate,
                None => match earlier(rule.value) {
                    Earlier::Running(kind) => {
                        self.adopted.insert(rule.value);
                        self.add_root(Inherited::of_insertion(rule.value), kind)
                    }
                    ended => {
                        links.add_ended(rule.type_, ended);
                        continue;
                    }
                },
            };
            links.add_live(rule.type_, &mut self.frames[gate]);
        }
        let place = (Inherited::of_insertion(id), Destination::Result(kind));
        let gate = if Reach::of(definitions, kind, raw) > self.reach {
            let run = Invocation {
                kind,
                arguments: Arguments { input, inputs: None },
                turns: Default::default(),
            };
            Some(self.launch_errand(definitions, run, (raw, rules), links, place))
        } else {
            self.launch(definitions, kind, input, rules, links, place)
        };
        self.roots.insert(id, gate.expect("an insertion can be named, so it has a gate"));
        self.settle(definitions);
        Ok(())
    }

    /// The priority and insertion of the job that [`Engine::next_job`] would give.
    pub fn peek(&mut self) -> Option<(i64, Id)> {
        let context = &self.frames[self.unpinned.best(&self.frames)?].context;
        Some((context.priority, self.guests.origin(context.root).0))
    }

    /// About how many jobs it could give in a row.
    pub fn offered(&self) -> usize {
        self.unpinned.len().min(self.callbacks)
    }

    /// Hands out the best active callback that may run on any rank.
    pub fn next_job(&mut self) -> Option<Job> {
        self.unpinned.take_best(&self.frames).map(|frame| self.hand_out(frame))
    }

    /// Hands out the best active callback that must run on one rank.
    pub fn next_pinned(&mut self) -> Option<Job> {
        self.pinned.take_best(&self.frames).map(|frame| self.hand_out(frame))
    }

    /// Call once for each job, recalled or not. `rank` is -1 if the callback never ran.
    pub fn complete(&mut self, definitions: &Definitions, ticket: u64, rank: i32, report: Report) {
        let frame = self.frames.remove(frame_of(ticket));
        self.callbacks -= 1;
        if let (FrameState::Lent(portion, arguments), Report::Declined) = (frame.state, &report) {
            // Its parts go before its siblings, which so stay whole for other ranks to take.
            self.completions += 1;
            self.unfold(definitions, *portion, arguments, (frame.context, frame.destination));
            return self.settle(definitions);
        }
        self.take_report(definitions, frame.context, frame.destination, rank, report);
    }

    /// The lowest plain task in this range whose end [`Engine::complete_plain`] must be told of.
    #[inline]
    pub fn adopted_in(&self, ids: Range<Id>) -> Option<Id> {
        if self.adopted.is_empty() || ids.is_empty() {
            return None;
        }
        self.adopted.range(ids).next().copied()
    }

    /// Reports the callback of a plain task that was adopted, or that spawned.
    pub fn complete_plain(
        &mut self,
        definitions: &Definitions,
        id: Id,
        kind: Kind,
        rank: i32,
        report: Report,
    ) {
        let gate = if self.adopted.remove(&id) {
            self.roots[&id]
        } else {
            self.add_root(Inherited::of_insertion(id), kind)
        };
        let destination = Destination::Part(gate, 0);
        self.take_report(definitions, Inherited::of_insertion(id), destination, rank, report);
    }

    /// Whether cancelling this insertion is the engine's business alone.
    pub fn owns(&self, id: Id) -> bool {
        self.roots.contains_key(&id) && !self.adopted.contains(&id)
    }

    pub fn cancel(&mut self, definitions: &Definitions, id: Id) {
        if let Some(&gate) = self.roots.get(&id) {
            self.stop(vec![gate]);
            self.settle(definitions);
        }
    }

    /// Cancels what is live now, and nothing that is inserted later.
    pub fn cancel_all(&mut self, definitions: &Definitions) {
        let mut gates: Vec<FrameKey> = self.roots.values().copied().collect();
        gates.sort_by_cached_key(|&gate| self.frames[gate].context.root);
        self.stop(gates);
        self.settle(definitions);
        // Or the next call would search all the room that these took.
        self.roots.shrink_to_fit();
    }

    /// The ticket of a job that has been handed out, and should stop.
    pub fn next_recall(&mut self) -> Option<u64> {
        std::iter::from_fn(|| self.recalls.pop_front())
            .find(|&frame| self.frames.get(frame).is_some())
            .map(ticket_of)
    }

    pub fn next_ended(&mut self) -> Option<Ended> {
        let mut ended = self.ended.pop_front()?;
        if !self.spawned.is_empty() {
            ended.spawned = self.spawned.remove(&ended.id).unwrap_or_default();
        }
        Some(ended)
    }

    /// How many insertions have not ended, adopted ones included.
    pub fn live(&self) -> usize {
        self.roots.len()
    }

    /// How many jobs are offered or out.
    #[inline]
    pub fn jobs(&self) -> usize {
        self.callbacks
    }

    /// Notes what the children of an insertion, of this kind if it is plain, have done in a guest.
    pub fn credit(&mut self, id: Id, plain: Option<Kind>, effects: Effects) {
        if let Some(kind) = plain.filter(|_| !self.roots.contains_key(&id)) {
            self.adopted.insert(id);
            self.add_root(Inherited::of_insertion(id), kind);
        }
        let all = self.spawned.entry(id).or_default();
        *all = *all | effects;
    }

    /// If something is pending and no callback can ever release it, cancels it and says what it was.
    /// So many jobs and plain tasks that are out are known to be `waiting` for this engine's guests.
    pub fn break_deadlock(&mut self, definitions: &Definitions, waiting: usize) -> Option<String> {
        if self.roots.is_empty() || self.callbacks + self.adopted.len() > waiting {
            return None;
        }
        if self.scheduler.relent() {
            self.settle(definitions);
            return None;
        }
        let message = self.describe_deadlock(definitions);
        self.cancel_all(definitions);
        Some(message)
    }

    /// Grows the big tables for so many more frames and gates, if that leaves room for `bytes`.
    pub(super) fn make_room(
        &mut self,
        definitions: &Definitions,
        need: Need,
        frames: usize,
        gates: usize,
        bytes: usize,
    ) -> Result<()> {
        let serializers =
            if gates > 0 { definitions.places().len() } else { self.scheduler.serializer_count() };
        let tables = self.frames.growth(frames) + self.scheduler.growth(gates, serializers);
        need.check(tables + bytes, self.frames.len())?;
        self.frames.make_room(frames)?;
        self.scheduler.make_room(gates, serializers)
    }

    fn checked_rules(
        &self,
        definitions: &Definitions,
        id: Id,
        kind: Kind,
        raw: &[RawRule],
        earlier: &mut dyn FnMut(Id) -> Earlier,
    ) -> Result<Rules> {
        let rules = definitions.check_run(kind, raw, Nameable::Insertions(id))?;
        for (position, &RawRule { type_, value }) in raw.iter().enumerate() {
            if type_ == INPUT
                && !self.roots.contains_key(&value)
                && let Earlier::Succeeded(None) | Earlier::Unsuccessful { yielded: true } =
                    earlier(value)
            {
                fail!(
                    State,
                    "rule {position} (INPUT {value}): that task's result has been yielded; insert \
                     its dependants before taking it, or pass its bytes as input"
                );
            }
        }
        Ok(rules)
    }

    /// Gives a plain task or a guest, which started without this engine, an open gate.
    pub(super) fn add_root(&mut self, context: Inherited, kind: Kind) -> FrameKey {
        let gate = self.frames.add(FrameState::Running, context, Destination::Result(kind));
        let task = self.scheduler.add_active(gate);
        self.frames[gate].state = FrameState::Open { task, output: Dependent::End };
        self.roots.insert(context.root, gate);
        gate
    }

    pub(super) fn hand_out(&mut self, key: FrameKey) -> Job {
        let frame = &mut self.frames[key];
        let FrameState::Offered { callback, portion, arguments } =
            std::mem::replace(&mut frame.state, FrameState::Running)
        else {
            unreachable!("a callback is offered once")
        };
        if let Some(portion) = &portion {
            frame.state = FrameState::Lent(portion.clone(), arguments.clone());
        }
        let Inherited { order, holds_serializer, .. } = frame.context;
        Job {
            ticket: ticket_of(key),
            callback,
            input: arguments.input,
            inputs: arguments.inputs.unwrap_or_else(|| self.no_inputs.clone()),
            portion: portion.map(|portion| *portion),
            heritage: self.guests.heritage(&frame.context),
            order,
            holds_serializer,
        }
    }

    pub(super) fn take_report(
        &mut self,
        definitions: &Definitions,
        mut context: Inherited,
        destination: Destination,
        rank: i32,
        report: Report,
    ) {
        self.completions += 1;
        if rank >= 0 {
            context.last_rank = rank;
        }
        let outcome = match report {
            Report::Ended(outcome) => Some(outcome.map(Value::Whole)),
            Report::Joined(parts) => {
                Some(Value::joining(parts).map_or_else(Outcome::from, Outcome::Value))
            }
            Report::Declined => unreachable!("only a portion is declined"),
            Report::Spawned { result, children } => {
                self.spawn(definitions, result, children, (context, destination))
            }
        };
        if let Some(outcome) = outcome {
            self.deliver(definitions, destination, Finish { outcome, rank: context.last_rank });
        }
        self.settle(definitions);
    }
}
