//! Streams a loop's results to the ranks that want them, in bounded memory.

use super::board::Board;
use super::outbox::{Outbox, Store, unpack};
use super::relay::Relay;
use crate::transport::{Place, Region, Team};

/// A rank that holds this much waits for readers before it computes more.
const MOST_HELD: usize = 4 << 20;

/// Who wants results. Only a round of votes can tell.
#[derive(Clone, Copy, Default)]
pub struct Audience {
    pub ranks: u64,
    pub beyond_the_managers_pool: bool,
}

pub struct Delivery {
    pub outbox: Outbox,
    /// Whether another rank wants this one's results.
    pub publishes: bool,
    /// The bytes that this rank has posted.
    pub posted: u64,
    /// The bytes that it has posted or read.
    seen: u64,
    wants: bool,
    /// False from `subscribe` until `start`. A rank that hears the vote first may post at once,
    /// before this one has anywhere to put what it would read.
    started: bool,
    /// Whether every record passes this rank.
    sees_all: bool,
    /// For this pool's records, and for those of others.
    local: Board,
    inbound: Board,
    relay: Option<Relay>,
}

impl Delivery {
    pub fn room(seats: usize) -> usize {
        2 * Board::room(seats)
    }

    pub fn new(region: &mut Region, place: &Place) -> Delivery {
        Delivery {
            outbox: Outbox::default(),
            publishes: false,
            posted: 0,
            seen: 0,
            wants: false,
            started: false,
            sees_all: false,
            local: Board::new(region, place.seat, place.seats),
            inbound: Board::new(region, place.seat, place.seats),
            relay: None,
        }
    }

    /// Before the vote that tells the [`Audience`].
    pub fn subscribe(&mut self, place: &Place, wants: bool) {
        (self.wants, self.started) = (wants, false);
        self.local.subscribe(wants || (place.pools > 1 && place.is_leader()));
        self.inbound.subscribe(wants && place.pools > 1 && !place.is_leader());
    }

    pub fn start(&mut self, team: &Team, audience: Audience) {
        let (place, downward) = (&team.place, audience.beyond_the_managers_pool);
        let relays = place.pools > 1 && place.is_leader() && audience.ranks > 0;
        self.relay = relays.then(|| Relay::new(team, downward));
        self.sees_all = self.wants || (relays && (downward || place.is_manager()));
        self.publishes = audience.ranks > u64::from(self.wants);
        (self.posted, self.seen, self.started) = (0, 0, true);
    }

    #[inline]
    pub fn is_backed_up(&self) -> bool {
        self.outbox.memory() > MOST_HELD
    }

    /// Whether this rank has its part of the `total` bytes posted, and has passed it on.
    pub fn is_complete(&self, total: u64) -> bool {
        (!self.sees_all || self.seen == total) && self.relay.as_ref().is_none_or(Relay::is_empty)
    }

    /// Moves what can move within the pool; partial packets too if `urgent`.
    pub fn pump(&mut self, store: &mut dyn Store, urgent: bool) -> bool {
        if !self.started {
            return false;
        }
        let mut moved = false;
        while self.outbox.fills_a_packet() || (urgent && !self.outbox.is_empty()) {
            let mut length = 0;
            if !self.local.post(|packet| {
                self.outbox.pack(packet, store.array());
                length = packet.length as u64;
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
                        *seen += packet.length as u64;
                    }
                    if !is_own && *wants {
                        unpack(packet.length, |at, into| packet.read(at, into), store);
                    }
                })
            {
                moved = true;
            }
        }
        moved
    }

    /// Moves what can move between pools.
    pub fn pump_link(&mut self, team: &Team, store: &mut dyn Store, urgent: bool) -> bool {
        let Some(relay) = &mut self.relay else { return false };
        let received = relay.receive(team, &mut self.inbound, |records| {
            self.seen += records.len() as u64;
            if self.wants {
                let read =
                    |at: usize, into: &mut [u8]| into.copy_from_slice(&records[at..][..into.len()]);
                unpack(records.len(), read, store);
            }
        });
        relay.send(team, urgent) | received
    }
}
