//! Brings results to their owners. A rank writes them in its lane. An owner reads its mates' lanes,
//! and any rank ships to another host all that its own has for it, so no callback holds them up.

use std::collections::VecDeque;

use bytes::{Bytes, BytesMut};

use super::batch::LARGE;
use super::dock::{self, Dock};
use super::policy::Policy;
use super::record::{RECORD, Record};
use super::{Sizes, Work};
use crate::error::Result;
use crate::headroom::Need;
use crate::host::{ALIGN, Lane, Seats};
use crate::team::Team;
use crate::transport::{LINE, Place, Region, Tag, huge_block};

/// Results are copied from the lanes into buffers of one of these sizes.
const ARENA: usize = 64 << 10;
const LARGEST_ARENA: usize = 8 << 20;
/// More unfinished letters than this wait here, where short ones are joined.
const IN_FLIGHT: usize = 8;
/// Records also wait behind this many bytes. An MPI may buffer all that is sent, in the memory that
/// their owner keeps free for receiving them.
const BYTES_IN_FLIGHT: usize = 1 << 20;

pub enum Arrival {
    /// Records with their payloads, end to end.
    Records(Bytes),
    One(Record, Result<Bytes>),
}

impl Arrival {
    pub fn bytes(&self) -> usize {
        match self {
            Arrival::Records(bytes) | Arrival::One(_, Ok(bytes)) => bytes.len(),
            Arrival::One(_, Err(_)) => 0,
        }
    }
}

enum Shipment {
    Records(Vec<u8>),
    One(Record, Bytes),
}

pub struct Returns {
    lane: Lane,
    lanes: Region,
    capacity: usize,
    tag: Tag,
    /// With their owners.
    waiting: VecDeque<(usize, Shipment)>,
    /// The bytes that wait here or in MPI, when last counted.
    held: usize,
    /// This rank's own that did not go through its lane.
    own: VecDeque<Arrival>,
    /// The last few large ones that it has sent.
    lent: VecDeque<Bytes>,
    arena: BytesMut,
    dock: Dock,
}

fn lane_room(capacity: usize) -> usize {
    Lane::room(capacity).next_multiple_of(LINE)
}

impl Returns {
    pub(super) fn room(sizes: &Sizes, seats: usize) -> usize {
        seats * lane_room(sizes.lane(seats))
    }

    pub fn new(region: &mut Region, sizes: Sizes, place: &Place) -> Returns {
        let (lanes, capacity) =
            (region.carve(Returns::room(&sizes, place.seats)), sizes.lane(place.seats));
        Returns {
            lane: Lane::new(
                lanes.part(place.seat * lane_room(capacity), lane_room(capacity)),
                capacity,
            ),
            lanes,
            capacity,
            tag: if sizes.work == Work::Tasks { Tag::TaskReturns } else { Tag::ItemReturns },
            waiting: VecDeque::new(),
            held: 0,
            own: VecDeque::new(),
            lent: VecDeque::new(),
            arena: BytesMut::new(),
            dock: Dock::default(),
        }
    }

    fn lane_of(&self, seat: usize) -> Lane {
        let room = lane_room(self.capacity);
        Lane::new(self.lanes.part(seat * room, room), self.capacity)
    }

    /// Sends a result on its way, and may take `payload`'s buffer. False if that took more than a
    /// write to the lane.
    #[inline(always)]
    pub fn put(
        &mut self,
        team: &Team,
        owner: usize,
        record: Record,
        payload: &mut Vec<u8>,
    ) -> bool {
        let is_quick = payload.len() < LARGE
            && self.lane.can_carry(payload.len())
            && self.lane.addressee() == Some(owner)
            && self.lane.write(&record.sized(payload.len()), payload);
        if !is_quick {
            self.put_slowly(team, owner, record, payload);
        }
        is_quick
    }

    #[cold]
    fn put_slowly(&mut self, team: &Team, owner: usize, record: Record, payload: &mut Vec<u8>) {
        let (size, place) = (payload.len(), team.place());
        // Only a mate reads a large result from the lane without a further copy.
        let is_for_mate = owner != place.rank && team.roster().host_of(owner) == place.host;
        let fits = self.lane.can_carry(size) && (size < LARGE || is_for_mate);
        let write = |lane: &mut Lane| {
            (lane.addressee() == Some(owner) || lane.readdress(owner))
                && lane.write(&record.sized(size), payload)
        };
        if fits && (write(&mut self.lane) || (self.empty_lane(team) && write(&mut self.lane))) {
            return;
        }
        let result = Bytes::from(std::mem::replace(payload, self.spare_buffer()));
        if owner != place.rank && (LARGE..LARGEST_ARENA).contains(&size) {
            self.lent.push_back(result.clone());
        }
        self.send(team, owner, Shipment::One(record, result));
    }

    /// That of a result which has left. Page faults in a new one would cost more than filling it.
    fn spare_buffer(&mut self) -> Vec<u8> {
        let mut spare = Bytes::new();
        while self.lent.front().is_some_and(Bytes::is_unique) || self.lent.len() > IN_FLIGHT {
            spare = self.lent.pop_front().filter(Bytes::is_unique).unwrap_or(spare);
        }
        spare.clear();
        spare.into()
    }

    /// When no more results are to come for a while.
    pub fn free_buffers(&mut self) {
        self.lent.clear();
    }

    /// The same for a result that is already in a buffer of its own.
    pub fn put_bytes(&mut self, team: &Team, owner: usize, record: Record, payload: Bytes) {
        match payload.len() < LARGE {
            true => _ = self.put(team, owner, record, &mut payload.into()),
            false => self.send(team, owner, Shipment::One(record, payload)),
        }
    }

    fn empty_lane(&mut self, team: &Team) -> bool {
        let (Some(owner), mut records) = (self.lane.addressee(), Vec::new()) else { return false };
        let read = self.lane.read(owner, &mut records, Vec::reserve);
        if read {
            self.send(team, owner, Shipment::Records(records));
        }
        read
    }

    fn send(&mut self, team: &Team, owner: usize, shipment: Shipment) {
        if owner == team.place().rank {
            return self.own.push_back(match shipment {
                Shipment::Records(records) => Arrival::Records(records.into()),
                Shipment::One(record, payload) => Arrival::One(record, Ok(payload)),
            });
        }
        match (&shipment, self.waiting.back_mut()) {
            (Shipment::Records(records), Some((to, Shipment::Records(last))))
                if *to == owner && last.len() < ARENA =>
            {
                last.extend_from_slice(records)
            }
            _ => self.waiting.push_back((owner, shipment)),
        }
        self.send_waiting(team);
    }

    /// Says whether the records could be put in their owner's dock.
    fn dock(&self, team: &Team, owner: usize, records: &[u8]) -> bool {
        let (roster, window) = (team.roster(), team.link().window());
        self.tag == Tag::TaskReturns
            && roster.leader(roster.host_of(owner)) == owner
            && window.is_some_and(|window| dock::deliver(window, owner, records))
    }

    fn send_waiting(&mut self, team: &Team) {
        let mut unsent = team.link().unsent(&|_, tag| tag == self.tag);
        while unsent.letters < IN_FLIGHT
            && (unsent.bytes < BYTES_IN_FLIGHT
                || matches!(self.waiting.front(), Some((_, Shipment::One(..)))))
            && let Some((owner, shipment)) = self.waiting.pop_front()
        {
            let (record, body) = match shipment {
                Shipment::Records(records) => (None, records.into()),
                Shipment::One(record, payload) => (Some(record), payload),
            };
            team.mail().stream(owner, self.tag, &record, &[body]);
            unsent = team.link().unsent(&|_, tag| tag == self.tag);
        }
        let length = |(_, shipment): &(usize, Shipment)| match shipment {
            Shipment::Records(records) => records.len(),
            Shipment::One(_, payload) => payload.len() + RECORD + ALIGN,
        };
        self.held = unsent.bytes + self.waiting.iter().map(length).sum::<usize>();
    }

    /// The bytes of results that their owners have yet to take from this rank.
    #[inline]
    pub fn held(&self) -> usize {
        self.held
    }

    /// Sends to other hosts what this one has for them, if that is due by the time that this rank
    /// is `back`. Says whether anything left.
    pub fn ship(&mut self, team: &Team, seats: &Seats, now: u64, back: u64) -> bool {
        let (place, before) = (team.place(), self.waiting.len());
        if self.held > 0 {
            self.send_waiting(team);
        }
        let mut shipped = self.waiting.len() < before;
        let interval = Policy::shipping_interval(place.hosts);
        // Mates are likely to look sooner than this rank, unless all callbacks are very long.
        let next_look = now.saturating_add(back.saturating_sub(now) / place.seats as u64);
        let due = seats.shipped_at() + interval;
        if place.hosts == 1 || next_look < due {
            return shipped;
        }
        let mut loads: Vec<(usize, Vec<u8>)> = Vec::new();
        for lane in (0..place.seats).map(|seat| self.lane_of(seat)) {
            let remote =
                lane.addressee().filter(|&owner| team.roster().host_of(owner) != place.host);
            let Some(owner) = remote.filter(|_| lane.unread() > 0) else { continue };
            let at = loads.iter().position(|(other, _)| *other == owner).unwrap_or_else(|| {
                loads.push((owner, Vec::new()));
                loads.len() - 1
            });
            lane.read(owner, &mut loads[at].1, Vec::reserve);
        }
        for (owner, records) in loads.into_iter().filter(|(_, records)| !records.is_empty()) {
            seats.set_shipped_at(now);
            // A put keeps both ends for several round trips, so what leaves early goes by letter.
            if now < due || !self.dock(team, owner, &records) {
                self.send(team, owner, Shipment::Records(records));
            }
            shipped = true;
        }
        shipped
    }

    /// Shows `take` this rank's own results that are on its host. If it has `kept` many bytes of
    /// them already, the buffers are large.
    pub fn collect_nearby(
        &mut self,
        place: &Place,
        kept: usize,
        mut take: impl FnMut(Arrival),
    ) -> bool {
        let mut any = !self.own.is_empty();
        self.own.drain(..).for_each(&mut take);
        let reserve = |arena: &mut BytesMut, length| {
            if arena.capacity() < length && !arena.try_reclaim(length) {
                let is_many =
                    kept > LARGEST_ARENA / 8 && Need::NewWork.check(LARGEST_ARENA, 0).is_ok();
                let block = is_many.then(|| huge_block(LARGEST_ARENA.max(length)).ok()).flatten();
                *arena = block.unwrap_or_else(|| BytesMut::with_capacity(ARENA.max(length)));
            }
        };
        for seat in 0..place.seats {
            let lane = self.lane_of(seat);
            if lane.addressee() == Some(place.rank)
                && lane.read(place.rank, &mut self.arena, reserve)
            {
                take(Arrival::Records(self.arena.split().freeze()));
                any = true;
            }
        }
        any
    }

    /// The next of this rank's own results that has come by MPI.
    pub fn receive(&mut self, team: &Team) -> Option<Arrival> {
        let place = team.place();
        let window =
            team.link().window().filter(|_| self.tag == Tag::TaskReturns && place.is_leader());
        if let Some(records) = window.and_then(|window| self.dock.collect(window, place.rank)) {
            return Some(Arrival::Records(records));
        }
        let letter = team.mail().read_stream(self.tag, None)?;
        Some(match letter.message {
            Some(record) => Arrival::One(record, letter.body),
            None => Arrival::Records(team.insist_on(letter.body).ok()?),
        })
    }
}
