//! Which ranks share a host.
//!
//! A host's first rank leads it, and the manager leads host 0.

use std::ops::Range;

/// Where one rank stands.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub rank: usize,
    pub ranks: usize,
    pub manager: usize,
    pub host: usize,
    pub hosts: usize,
    /// This rank's number within its host.
    pub seat: usize,
    pub seats: usize,
}

impl Place {
    pub fn is_manager(&self) -> bool {
        self.rank == self.manager
    }

    pub fn is_leader(&self) -> bool {
        self.seat == 0
    }
}

/// Every rank has one, of eight bytes for each rank of the job.
#[derive(Debug)]
pub struct Roster {
    host_of: Vec<u32>,
    /// By host and then by seat, and where each host starts in that list.
    ranks: Vec<u32>,
    starts: Vec<u32>,
}

impl Roster {
    /// From the leader of each rank's host.
    pub fn new(leader_of: &[u64], manager: usize) -> Roster {
        let leader = |rank: u32| leader_of[rank as usize] as u32;
        let mut ranks: Vec<u32> = (0..leader_of.len() as u32).collect();
        ranks.sort_by_key(|&rank| {
            (leader(rank) != manager as u32, leader(rank), leader(rank) != rank)
        });
        let (mut host_of, mut starts) = (vec![0; ranks.len()], vec![0]);
        for (host, members) in ranks.chunk_by(|&a, &b| leader(a) == leader(b)).enumerate() {
            members.iter().for_each(|&rank| host_of[rank as usize] = host as u32);
            starts.push(starts[host] + members.len() as u32);
        }
        Roster { host_of, ranks, starts }
    }

    pub fn place(&self, rank: usize) -> Place {
        let host = self.host_of(rank);
        Place {
            rank,
            ranks: self.ranks.len(),
            manager: self.leader(0),
            host,
            hosts: self.hosts(),
            seat: self.members(host).position(|other| other == rank).expect("it is on its host"),
            seats: self.seats(host),
        }
    }

    pub fn hosts(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline]
    pub fn host_of(&self, rank: usize) -> usize {
        self.host_of[rank] as usize
    }

    pub fn seats(&self, host: usize) -> usize {
        self.ranks_in(host..host + 1)
    }

    pub fn ranks_in(&self, hosts: Range<usize>) -> usize {
        (self.starts[hosts.end] - self.starts[hosts.start]) as usize
    }

    /// Seats past the last wrap around.
    pub fn rank_at(&self, host: usize, seat: usize) -> usize {
        self.ranks[self.starts[host] as usize + seat % self.seats(host)] as usize
    }

    pub fn leader(&self, host: usize) -> usize {
        self.rank_at(host, 0)
    }

    /// A host's first and last seats. One long callback cannot keep a letter from both.
    pub fn listeners(&self, host: usize) -> impl Iterator<Item = usize> + use<> {
        let last = Some(self.seats(host) - 1).filter(|&seat| seat > 0);
        [self.leader(host)].into_iter().chain(last.map(|seat| self.rank_at(host, seat)))
    }

    /// By seat.
    pub fn members(&self, host: usize) -> impl Iterator<Item = usize> {
        let seats = self.starts[host] as usize..self.starts[host + 1] as usize;
        self.ranks[seats].iter().map(|&rank| rank as usize)
    }
}
