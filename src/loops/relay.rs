//! Carries results between hosts, along the tree of their leaders.
//!
//! A leader takes in pieces only when it has room to pass them on. Pieces never turn back, and
//! the tree has no cycle, so that waiting cannot deadlock.

use bytes::Bytes;

use super::outbox::{Fragment, PIECE};
use crate::host::{Board, PACKET};
use crate::team::{Team, tree};
use crate::transport::Tag;

const BATCH: usize = 96 << 10;
const IN_FLIGHT: usize = 2;

struct Neighbour {
    leader: usize,
    /// Whether anything beyond it wants results.
    wants: bool,
    unsent: Vec<u8>,
}

#[derive(Default)]
pub struct Relay {
    neighbours: Vec<Neighbour>,
    /// Pieces from other hosts that this one's other ranks have yet to be shown.
    unposted: Bytes,
}

impl Relay {
    /// Without `downward`, only the manager's host wants results.
    pub fn new(team: &Team, downward: bool) -> Relay {
        let (own, roster) = (team.place().host, team.roster());
        let neighbour = |host| Neighbour {
            leader: roster.leader(host),
            wants: downward || host < own,
            unsent: Vec::new(),
        };
        Relay {
            neighbours: tree::parent(own)
                .into_iter()
                .chain(tree::children(roster, own))
                .map(neighbour)
                .collect(),
            unposted: Bytes::new(),
        }
    }

    fn onward(&mut self, from: Option<usize>) -> impl Iterator<Item = &mut Vec<u8>> {
        let onward = self.neighbours.iter_mut().filter(move |n| n.wants && Some(n.leader) != from);
        onward.map(|neighbour| &mut neighbour.unsent)
    }

    pub fn has_room(&mut self) -> bool {
        self.onward(None).all(|unsent| unsent.len() < BATCH)
    }

    /// Queues pieces of this host, which `copy` appends.
    pub fn forward(&mut self, copy: impl Fn(&mut Vec<u8>)) {
        self.onward(None).for_each(copy);
    }

    pub fn is_empty(&self) -> bool {
        self.unposted.is_empty() && self.neighbours.iter().all(|n| n.unsent.is_empty())
    }

    /// Sends full batches, and any batch if `urgent`. Says whether it sent one.
    pub fn send(&mut self, team: &Team, urgent: bool) -> bool {
        let mut sent = false;
        for Neighbour { leader, unsent, .. } in &mut self.neighbours {
            let due = unsent.len() >= if urgent { 1 } else { BATCH };
            let is_theirs = |rank, tag| (rank, tag) == (*leader, Tag::LoopResults);
            if due && team.link().unsent(&is_theirs).letters < IN_FLIGHT {
                team.mail().stream(
                    *leader,
                    Tag::LoopResults,
                    &(),
                    &[std::mem::take(unsent).into()],
                );
                sent = true;
            }
        }
        sent
    }

    /// Takes in what there is room for, shows it to `keep`, and posts it on `inbound`.
    pub fn receive(
        &mut self,
        team: &Team,
        inbound: &mut Board,
        mut keep: impl FnMut(&[u8]),
    ) -> bool {
        let mut moved = self.post(team, inbound);
        for n in 0..self.neighbours.len() {
            // While there is room for anybody's, one look does for all.
            let from = (!self.has_room()).then_some(self.neighbours[n].leader);
            if !self.unposted.is_empty() || self.onward(from).any(|unsent| unsent.len() >= BATCH) {
                continue;
            }
            let letter = match team.mail().read_stream::<()>(Tag::LoopResults, from) {
                Some(letter) => letter,
                None if from.is_some() => continue,
                None => break,
            };
            self.unposted = team.insist_on(letter.body).unwrap_or_default();
            let pieces = self.unposted.clone();
            self.onward(Some(letter.from)).for_each(|unsent| unsent.extend_from_slice(&pieces));
            keep(&pieces);
            self.post(team, inbound);
            moved = true;
        }
        moved
    }

    fn post(&mut self, team: &Team, inbound: &mut Board) -> bool {
        if team.place().seats == 1 {
            self.unposted.clear();
        }
        let before = self.unposted.len();
        while !self.unposted.is_empty() {
            let length = whole_pieces(&self.unposted);
            if !inbound.post(|packet| packet.append(&self.unposted[..length])) {
                break;
            }
            _ = self.unposted.split_to(length);
        }
        self.unposted.len() < before
    }
}

/// The length of the first pieces of `pieces` that fit in a packet.
fn whole_pieces(pieces: &[u8]) -> usize {
    let mut length = 0;
    while let Some(header) = pieces.get(length..length + PIECE) {
        let next =
            length + PIECE + bytemuck::pod_read_unaligned::<Fragment>(header).length as usize;
        if next > PACKET {
            break;
        }
        length = next;
    }
    length
}
