//! Streams a loop's results to the ranks that want them, in bounded memory.

use super::outbox::{Keeper, Outbox, unpack};
use super::relay::Relay;
use crate::host::Board;
use crate::team::Team;
use crate::transport::{Place, Region};

/// Enough for every rank to post while a reader is on its way.
fn slots(seats: usize) -> usize {
    seats.next_power_of_two().max(32) * 2
}

/// Who wants results. Only a round of votes can tell.
#[derive(Clone, Copy, Default)]
pub struct Audience {
    pub ranks: u64,
    pub beyond_the_managers_host: bool,
}

pub struct Delivery {
    outbox: Outbox,
    /// Whether another rank wants this one's results.
    publishes: bool,
    /// The bytes that this rank has posted.
    posted: u64,
    /// The bytes that it has posted or read.
    seen: u64,
    wants: bool,
    /// False from `subscribe` until `start`. A rank that hears the vote first may post at once,
    /// before this one has anywhere to put what it would read.
    started: bool,
    is_wanted: bool,
    /// Whether every piece passes this rank.
    sees_all: bool,
    /// For this host's pieces, and for those of others.
    local: Board,
    inbound: Board,
    relay: Option<Relay>,
}

impl Delivery {
    pub fn room(seats: usize) -> usize {
        2 * Board::room(seats, slots(seats))
    }

    pub fn new(region: &mut Region, place: &Place) -> Delivery {
        let &Place { seat, seats, .. } = place;
        let mut board = || {
            Board::new(region.carve(Board::room(seats, slots(seats))), seat, seats, slots(seats))
        };
        Delivery {
            outbox: Outbox::default(),
            publishes: false,
            posted: 0,
            seen: 0,
            wants: false,
            started: false,
            is_wanted: false,
            sees_all: false,
            local: board(),
            inbound: board(),
            relay: None,
        }
    }

    /// Before the vote that tells the [`Audience`].
    pub fn subscribe(&mut self, place: &Place, wants: bool) {
        (self.wants, self.started, self.relay) = (wants, false, None);
        self.local.subscribe(wants || (place.hosts > 1 && place.is_leader()));
        self.inbound.subscribe(wants && place.hosts > 1 && !place.is_leader());
    }

    pub fn start(&mut self, team: &Team, audience: Audience) {
        let (place, downward) = (team.place(), audience.beyond_the_managers_host);
        let relays = place.hosts > 1 && place.is_leader() && audience.ranks > 0;
        self.relay = relays.then(|| Relay::new(team, downward));
        self.sees_all = self.wants || (relays && (downward || place.is_manager()));
        self.is_wanted = audience.ranks > 0;
        self.publishes = audience.ranks > u64::from(self.wants);
        (self.posted, self.seen, self.started) = (0, 0, true);
    }

    #[inline]
    pub fn outbox(&mut self) -> &mut Outbox {
        &mut self.outbox
    }

    #[inline]
    pub fn publishes(&self) -> bool {
        self.publishes
    }

    pub fn posted(&self) -> u64 {
        self.posted
    }

    /// Whether this rank has its part of the `total` bytes posted, and has passed it on.
    pub fn is_complete(&self, total: u64) -> bool {
        (!self.sees_all || self.seen == total) && self.relay.as_ref().is_none_or(Relay::is_empty)
    }

    /// Moves what can move within the host; partial packets too if `urgent`.
    pub fn pump(&mut self, store: &mut dyn Keeper, urgent: bool) -> bool {
        if !self.started || !self.is_wanted {
            return false;
        }
        let mut moved = false;
        while self.outbox.fills_a_packet() || (urgent && !self.outbox.is_empty()) {
            let mut length = 0;
            if !self.local.post(|packet| {
                self.outbox.pack(packet, store.array());
                length = packet.length() as u64;
            }) {
                break;
            }
            self.posted += length;
            self.seen += length;
            moved = true;
        }
        let Delivery { relay, seen, wants, .. } = self;
        for board in [&mut self.local, &mut self.inbound] {
            while relay.as_mut().is_none_or(Relay::has_room)
                && board.read(|packet, is_own| {
                    if let Some(relay) = relay {
                        relay.forward(|unsent| packet.copy_to(unsent));
                    }
                    if !is_own {
                        *seen += packet.length() as u64;
                    }
                    if !is_own && *wants {
                        unpack(packet.length(), |at, into| packet.read(at, into), store);
                    }
                })
            {
                moved = true;
            }
        }
        moved
    }

    /// Moves what can move between hosts.
    pub fn pump_link(&mut self, team: &Team, store: &mut dyn Keeper, urgent: bool) -> bool {
        let Some(relay) = &mut self.relay else { return false };
        let received = relay.receive(team, &mut self.inbound, |pieces| {
            self.seen += pieces.len() as u64;
            if self.wants {
                let read =
                    |at: usize, into: &mut [u8]| into.copy_from_slice(&pieces[at..][..into.len()]);
                unpack(pieces.len(), read, store);
            }
        });
        relay.send(team, urgent) | received
    }
}
