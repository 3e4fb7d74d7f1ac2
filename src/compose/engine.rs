//! An owner's view of everything with rules or parts: insertions and guests go in, jobs and results
//! come out. Each call leaves the engine settled, with everything decided that can be.

use std::collections::BTreeSet;
use std::ops::Range;
use std::rc::Rc;

use bytes::Bytes;

use super::deadlock::Deadlock;
use super::forest::{Forest, RULE_BYTES};
use super::frame::{Destination, FrameKey, FrameState, Inherited};
use super::guests::{Guests, Heritage, Start};
use super::ids::IdMap;
use super::links::Links;
use super::offers::Pick;
use super::rules::{INPUT, Nameable, RawRule, Rules, named_tasks};
use super::ticket::{frame_of, ticket_of};
use super::value::Arguments;
use super::{Definitions, Earlier, Effects, Ended, Id, Job, Kind, Reach, Report};
use crate::error::{Result, fail};
use crate::headroom::Need;

pub struct Engine {
    forest: Forest,
    /// Plain tasks that rules have named, and whose callbacks have not ended.
    adopted: BTreeSet<Id>,
    guests: Guests,
    /// What this engine may unfold.
    reach: Reach,
    no_inputs: Rc<[Bytes]>,
}

impl Engine {
    pub fn new(reach: Reach) -> Self {
        Self {
            forest: Forest::new(),
            adopted: BTreeSet::new(),
            guests: Guests::default(),
            reach,
            no_inputs: Rc::default(),
        }
    }

    #[cfg(test)]
    pub(super) fn forest(&self) -> &Forest {
        &self.forest
    }

    pub fn reach(&self) -> Reach {
        self.reach
    }

    /// Whether it offers portions.
    pub fn set_lending(&mut self, lends: bool) {
        self.forest.set_lending(lends);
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
        self.forest.make_room(definitions, Need::NewWork, self.live() + 1 + gates, gates, bytes)?;
        self.forest.make_room_for_roots(gates)?;
        let mut links = Links::new(true);
        for RawRule { type_, value: other } in named_tasks(raw) {
            let gate = match self.gate_of(other) {
                Some(gate) => gate,
                None => match earlier(other) {
                    Earlier::Running(kind) => self.adopt(other, kind),
                    ended => {
                        links.add_ended(type_, ended);
                        continue;
                    }
                },
            };
            self.forest.link(&mut links, type_, gate);
        }
        let (run, place) =
            ((kind, input, rules), (Inherited::of_insertion(id), Destination::Result(kind)));
        match Reach::of(definitions, kind, raw) > self.reach {
            true => self.forest.launch_errand(definitions, run, raw, links, place),
            false => _ = self.forest.launch(definitions, run, links, place),
        }
        self.forest.settle(definitions);
        Ok(())
    }

    /// Begins a guest, and returns its id. Unless it `is_free`, it could not be unfolded elsewhere.
    pub fn admit(
        &mut self,
        definitions: &Definitions,
        heritage: Heritage,
        start: Start,
        is_free: bool,
    ) -> Id {
        let (context, forest) = (self.guests.admit(heritage, is_free), &mut self.forest);
        match start {
            Start::Report(rank, report) => {
                let place = (context, Destination::Part(forest.add_root(context, 0), 0));
                forest.take_report(definitions, place, rank, report);
            }
            Start::Portion(portion, input, inputs) => {
                let inputs = (!inputs.is_empty()).then(|| inputs.into());
                let place = (context, Destination::Part(forest.add_root(context, 0), 0));
                forest.unfold(definitions, portion, Arguments { input, inputs }, place);
            }
            Start::Insertion(kind, raw, input, inputs) => {
                let mut links = Links::new(true);
                for value in inputs {
                    links.add_ended(INPUT, Earlier::Succeeded(Some(value)));
                }
                let rules = Rules::parse(definitions, &raw, Nameable::None);
                let run = (kind, input, rules.expect("the owner has checked them"));
                forest.launch(definitions, run, links, (context, Destination::Result(kind)));
            }
        }
        forest.settle(definitions);
        context.root
    }

    /// The priority and insertion of the best job that may run on any rank.
    #[inline]
    pub fn peek(&mut self) -> Option<(i64, Id)> {
        let key = self.forest.peek(Pick::Unpinned)?;
        let context = &self.forest.frames()[key].context;
        Some((context.priority, context.origin))
    }

    /// The earliest insertion that a job of a search is part of.
    #[inline]
    pub fn first_searched(&self) -> Option<Id> {
        self.forest.offers().first_searched()
    }

    /// Gives the next of that insertion's guests its turn to have the newest jobs.
    pub fn favour_next_guest(&mut self) {
        self.forest.favour_next_guest();
    }

    /// About how many jobs it could give in a row.
    #[inline]
    pub fn offered(&self, pick: Pick) -> usize {
        self.forest.offers().count(pick).min(self.jobs())
    }

    #[inline(always)]
    pub fn next_job(&mut self, pick: Pick) -> Option<Job> {
        let (key, callback, portion, Arguments { input, inputs }) = self.forest.hand_out(pick)?;
        let context = &self.forest.frames()[key].context;
        Some(Job {
            ticket: ticket_of(key),
            callback,
            input,
            inputs: inputs.unwrap_or_else(|| self.no_inputs.clone()),
            portion,
            heritage: self.guests.heritage(context),
            order: context.order,
            holds_serializer: context.holds_serializer,
        })
    }

    /// Whether the newest job of a search is a run of this `callback` with one input, and the engine
    /// has nothing else to be seen to.
    #[inline]
    pub fn goes_on_with(&mut self, callback: u32) -> bool {
        let has_others = self.offered(Pick::Unpinned) + self.offered(Pick::Pinned) > 0;
        let newest = self.forest.peek(Pick::Newest).map(|key| &self.forest.frames()[key].state);
        !(has_others || self.forest.has_output())
            && matches!(newest, Some(FrameState::Offered { callback: next, portion: None, arguments })
                if *next == callback && arguments.inputs.is_none())
    }

    /// Call once for each job, recalled or not. `rank` is -1 if the callback never ran.
    pub fn complete(&mut self, definitions: &Definitions, ticket: u64, rank: i32, report: Report) {
        self.forest.complete(definitions, frame_of(ticket), rank, report);
        self.forest.settle(definitions);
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
        let context = Inherited::of_insertion(id);
        self.adopted.remove(&id);
        let gate = self.gate_of(id).unwrap_or_else(|| self.forest.add_root(context, kind));
        self.forest.take_report(definitions, (context, Destination::Part(gate, 0)), rank, report);
        self.forest.settle(definitions);
    }

    /// Whether cancelling this insertion is the engine's business alone.
    pub fn owns(&self, id: Id) -> bool {
        self.gate_of(id).is_some() && !self.adopted.contains(&id)
    }

    pub fn cancel(&mut self, definitions: &Definitions, id: Id) {
        if let Some(gate) = self.gate_of(id) {
            self.forest.stop(vec![gate]);
            self.forest.settle(definitions);
        }
    }

    /// Cancels what is live now, and nothing that is inserted later.
    pub fn cancel_all(&mut self, definitions: &Definitions) {
        self.forest.stop_all(definitions);
    }

    /// The ticket of a job that has been handed out, and should stop.
    #[inline]
    pub fn next_recall(&mut self) -> Option<u64> {
        self.forest.next_recall().map(ticket_of)
    }

    /// The ticket of a job that only the arbiter can begin, in the order in which it must.
    #[inline]
    pub fn next_errand(&mut self) -> Option<(u64, Start)> {
        self.forest.next_errand().map(|(key, start)| (ticket_of(key), start))
    }

    #[inline]
    pub fn next_ended(&mut self) -> Option<Ended> {
        self.forest.next_ended().inspect(|ended| self.guests.forget(ended.id))
    }

    /// How many insertions and guests have not ended, adopted ones included.
    #[inline]
    pub fn live(&self) -> usize {
        self.forest.frames().roots()
    }

    /// How many jobs are offered or out.
    #[inline]
    pub fn jobs(&self) -> usize {
        self.forest.jobs()
    }

    /// Notes what the children of an insertion, of this kind if it is plain, have done in a guest.
    pub fn credit(&mut self, id: Id, plain: Option<Kind>, effects: Effects) {
        if let Some(kind) = plain.filter(|_| self.gate_of(id).is_none()) {
            self.adopt(id, kind);
        }
        self.forest.credit(id, effects);
    }

    /// What the children of a job that is out would inherit.
    pub fn heritage(&self, ticket: u64) -> Heritage {
        self.guests.heritage(&self.forest.frames()[frame_of(ticket)].context)
    }

    pub fn is_out(&self, ticket: u64) -> bool {
        self.forest.frames().get(frame_of(ticket)).is_some()
    }

    /// Whether a job that is out is part of a guest that any rank could unfold.
    #[inline]
    pub fn is_of_free_guest(&self, ticket: u64) -> bool {
        Guests::is_free(self.forest.frames()[frame_of(ticket)].context.root)
    }

    /// Whether the search that a job which is out is part of has others on offer.
    pub fn offers_beside(&self, ticket: u64) -> bool {
        self.forest.offers().has_of_root(&self.forest.frames()[frame_of(ticket)].context)
    }

    /// For each guest that has nothing offered: the tickets of its jobs that are out.
    pub fn guests_at_rest(&self) -> IdMap<Vec<u64>> {
        let mut jobs = IdMap::from_iter(self.guests.roots().map(|root| (root, Vec::new())));
        for (key, frame) in self.forest.frames().iter() {
            match (&frame.state, jobs.get_mut(&frame.context.root)) {
                (FrameState::Offered { .. }, _) => _ = jobs.remove(&frame.context.root),
                (FrameState::Running | FrameState::Lent(..), Some(out)) => out.push(ticket_of(key)),
                _ => {}
            }
        }
        jobs
    }

    /// If something is pending and no callback can ever release it, cancels it and says what it was.
    /// So many jobs and plain tasks that are out are known to be `waiting` for this engine's guests.
    pub fn break_deadlock(&mut self, definitions: &Definitions, waiting: usize) -> Option<String> {
        if self.live() == 0 || self.jobs() + self.adopted.len() > waiting {
            return None;
        }
        if self.forest.relent() {
            self.forest.settle(definitions);
            return None;
        }
        let message = Deadlock::new(definitions, &self.forest).describe();
        self.cancel_all(definitions);
        Some(message)
    }

    fn gate_of(&self, root: Id) -> Option<FrameKey> {
        self.forest.frames().gate_of(root)
    }

    fn adopt(&mut self, id: Id, kind: Kind) -> FrameKey {
        self.adopted.insert(id);
        self.forest.add_root(Inherited::of_insertion(id), kind)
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
                && self.gate_of(value).is_none()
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
}
