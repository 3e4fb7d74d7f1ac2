//! The computations that this rank unfolds for their owners, and what proves a deadlock among them.
//!
//! Only the arbiter's engine can hold a part back for ever. A guest elsewhere is *quiet* if all that
//! it waits for are guests of the arbiter's, and it tells its owner which. That stays true until one
//! of those ends. So if each of the arbiter's tasks that is out is quiet, for guests that are all
//! still there, nothing can move again.

use std::collections::{HashMap, VecDeque};

use serde::{Deserialize, Serialize};

use super::parcel;
use crate::compose::{Definitions, Engine, Heritage, Id, IdMap, Report, Start};
use crate::error::{Result, fail};
use crate::team::{Team, Topic};

/// An owner, and its ticket.
pub type Address = (u32, u64);

#[derive(Serialize, Deserialize)]
enum Message {
    /// To the arbiter. The body is what the guest starts with.
    Errand {
        ticket: u64,
        heritage: Heritage,
        fingerprint: u128,
    },
    Quiet {
        ticket: u64,
        waits_for: Vec<Address>,
    },
}

pub struct Errand {
    pub address: Address,
    pub heritage: Heritage,
    pub start: Result<Start>,
    fingerprint: u128,
}

struct Guest {
    address: Address,
    origin: Id,
    /// What its owner was last told that it waits for.
    told: Vec<Address>,
}

#[derive(Default)]
pub struct Visitors {
    by_root: IdMap<Guest>,
    roots: HashMap<Address, Id>,
    has_had_any: bool,
    /// On the arbiter: those that have come, in order.
    errands: VecDeque<Errand>,
    /// For this rank's tickets that are out.
    quiet: HashMap<u64, Vec<Address>>,
}

/// Whether this rank's definitions are those that an errand names.
fn check(definitions: &Definitions, errand: &Errand) -> Result<()> {
    match &errand.start {
        Ok(Start::Insertion(kind, rules, ..)) => {
            definitions.check_guest(*kind, rules)?;
            if definitions.fingerprint(*kind) != errand.fingerprint {
                fail!(
                    Argument,
                    "kind {kind} is defined otherwise on rank 0, which grants serializers and groups; make the same definitions there, in the same order"
                );
            }
            Ok(())
        }
        Ok(Start::Report(_, Report::Spawned { children, .. })) => children
            .iter()
            .enumerate()
            .try_for_each(|(n, child)| definitions.check_spawn(child.kind, &child.rules, n)),
        _ => Ok(()),
    }
}

impl Visitors {
    pub fn add(&mut self, root: Id, address: Address, origin: Id) {
        self.by_root.insert(root, Guest { address, origin, told: Vec::new() });
        self.roots.insert(address, root);
        self.has_had_any = true;
    }

    /// Its address, and the insertion that it began with.
    pub fn remove(&mut self, root: Id) -> (Address, Id) {
        let Guest { address, origin, .. } = self.by_root.remove(&root).expect("a guest ends once");
        self.roots.remove(&address);
        (address, origin)
    }

    #[inline]
    pub fn has_had_any(&self) -> bool {
        self.has_had_any
    }

    pub fn root_of(&self, address: Address) -> Option<Id> {
        self.roots.get(&address).copied()
    }

    /// Asks the arbiter to go on with one of this rank's jobs.
    pub fn send_errand(
        team: &Team,
        definitions: &Definitions,
        ticket: u64,
        heritage: Heritage,
        start: &Start,
    ) {
        let fingerprint =
            if let Start::Insertion(kind, ..) = start { definitions.fingerprint(*kind) } else { 0 };
        let message = Message::Errand { ticket, heritage, fingerprint };
        let body = match (parcel::check_room_to_pack(start), start) {
            (Err(error), _) => parcel::pack(0, &Start::Report(-1, Report::Ended(error.into()))),
            (_, Start::Report(_, report)) => parcel::pack(parcel::pieces_of(report), start),
            _ => parcel::pack(0, start),
        };
        team.mail().send(team.place().manager, Topic::Owners, &message, &[body]);
    }

    /// Takes in the letters that have been fetched, and says whether there were any.
    pub fn read_mail(&mut self, team: &Team) -> bool {
        let mut any = false;
        while let Some(letter) = team.mail().next(Topic::Owners) {
            any = true;
            match letter.message {
                Message::Errand { ticket, heritage, fingerprint } => {
                    let (address, start) = (
                        (letter.from as u32, ticket),
                        letter.body.and_then(|body| parcel::unpack(&body)),
                    );
                    self.errands.push_back(Errand { address, heritage, start, fingerprint });
                }
                Message::Quiet { ticket, waits_for } => _ = self.quiet.insert(ticket, waits_for),
            }
        }
        any
    }

    /// One that names what this rank has not defined waits, while it `may_define` more.
    #[inline]
    pub fn next_errand(&mut self, definitions: &Definitions, may_define: bool) -> Option<Errand> {
        let checked = check(definitions, self.errands.front()?);
        let mut errand = (checked.is_ok() || !may_define).then(|| self.errands.pop_front())??;
        errand.start = checked.and(errand.start);
        Some(errand)
    }

    /// One of this rank's tickets has ended.
    #[inline]
    pub fn forget(&mut self, ticket: u64) {
        if !self.quiet.is_empty() {
            self.quiet.remove(&ticket);
        }
    }

    /// For an idle rank: tells the owners of guests that have become quiet. `is_out` says which of
    /// this rank's tickets are out and not cancelled.
    pub fn report_quiet(&mut self, team: &Team, engine: &Engine, is_out: impl Fn(u64) -> bool) {
        let place = team.place();
        if self.roots.is_empty() || (self.quiet.is_empty() && !place.is_manager()) {
            return;
        }
        for (root, jobs) in engine.guests_at_rest() {
            let guest = self.by_root.get_mut(&root).expect("every guest is listed");
            let waits =
                jobs.iter().map(|&ticket| self.quiet.get(&ticket).filter(|_| is_out(ticket)));
            let waits_for = match place.is_manager() {
                true => Some(vec![guest.address]),
                false => waits
                    .collect::<Option<Vec<_>>>()
                    .map(|all| all.into_iter().flatten().copied().collect()),
            };
            if let Some(waits_for) = waits_for.filter(|waits_for| *waits_for != guest.told) {
                guest.told = waits_for.clone();
                let (owner, ticket) = guest.address;
                team.mail().send(
                    owner as usize,
                    Topic::Owners,
                    &Message::Quiet { ticket, waits_for },
                    &[],
                );
            }
        }
    }

    /// On the arbiter: how many of its tickets wait only for its own guests.
    pub fn count_quiet(&self, is_out: impl Fn(u64) -> bool) -> usize {
        let is_true = |waits_for: &Vec<Address>| {
            waits_for.iter().all(|address| self.roots.contains_key(address))
        };
        self.quiet
            .iter()
            .filter(|&(&ticket, waits_for)| is_out(ticket) && is_true(waits_for))
            .count()
    }

    /// A `dole_finish` has completed. Word of quiet may have come after a ticket's end.
    pub fn end_session(&mut self) {
        self.quiet.clear();
        self.has_had_any = false;
    }
}
