//! How ranks form pools, and pools a tree.
//!
//! A pool is the ranks that share memory; its first member leads it. The manager leads pool 0,
//! which is the root of the tree.

use std::collections::BTreeMap;

use super::comm::Comm;
use crate::error::Result;

const FAN_OUT: usize = 16;
const NOBODY: u64 = u64::MAX;

/// Where this rank stands. Its size does not grow with the job.
#[derive(Clone, Debug, Default)]
pub struct Place {
    pub rank: usize,
    pub ranks: usize,
    pub manager: usize,
    pub pool: usize,
    pub pools: usize,
    /// This rank's number within its pool.
    pub seat: usize,
    pub seats: usize,
    /// How many ranks the pools before this one have.
    pub ranks_before: usize,
    /// The leaders of the neighbouring pools in the tree.
    pub parent: Option<usize>,
    pub children: Vec<usize>,
}

impl Place {
    pub fn is_manager(&self) -> bool {
        self.rank == self.manager
    }

    pub fn is_leader(&self) -> bool {
        self.seat == 0
    }

    pub fn neighbours(&self) -> impl Iterator<Item = usize> {
        self.parent.into_iter().chain(self.children.iter().copied())
    }
}

/// Who is in which pool. Empty but on the manager.
#[derive(Clone, Debug, Default)]
pub struct Roster {
    /// The ranks of each pool, by seat.
    pub members: Vec<Vec<usize>>,
    pub pool_of: Vec<usize>,
}

impl Roster {
    /// From the leader of each rank's pool.
    pub fn new(leader_of: &[u64], manager: usize) -> Roster {
        let mut pools: BTreeMap<(bool, usize), Vec<usize>> = BTreeMap::new();
        for (rank, &leader) in leader_of.iter().enumerate() {
            let leader = leader as usize;
            let members = pools.entry((leader != manager, leader)).or_default();
            members.insert(if rank == leader { 0 } else { members.len() }, rank);
        }
        let members: Vec<_> = pools.into_values().collect();
        let mut pool_of = vec![0; leader_of.len()];
        for (pool, ranks) in members.iter().enumerate() {
            ranks.iter().for_each(|&rank| pool_of[rank] = pool);
        }
        Roster { members, pool_of }
    }

    /// The leaders of all pools but the manager's.
    pub fn other_leaders(&self) -> impl Iterator<Item = usize> {
        self.members.iter().skip(1).map(|ranks| ranks[0])
    }

    /// What each rank needs to know: pool, pools, ranks before, parent, children.
    fn records(&self) -> Vec<[u64; 4 + FAN_OUT]> {
        let leader = |pool: usize| self.members.get(pool).map_or(NOBODY, |ranks| ranks[0] as u64);
        let mut records = vec![[NOBODY; 4 + FAN_OUT]; self.pool_of.len()];
        let mut before = 0;
        for (pool, ranks) in self.members.iter().enumerate() {
            let parent = pool.checked_sub(1).map_or(NOBODY, |n| leader(n / FAN_OUT));
            let facts = [pool as u64, self.members.len() as u64, before, parent];
            let record = std::array::from_fn(|n| match facts.get(n) {
                Some(&fact) => fact,
                None => leader(pool * FAN_OUT + 1 + n - facts.len()),
            });
            ranks.iter().for_each(|&rank| records[rank] = record);
            before += ranks.len() as u64;
        }
        records
    }
}

/// Collective: finds this rank's place, given the communicator of its `pool`.
pub fn locate(comm: &Comm, pool: &Comm, manager: usize) -> Result<(Place, Roster)> {
    let mut leader = [comm.rank as u64];
    pool.broadcast_words(0, &mut leader)?;
    let roster = Roster::new(&comm.gather(manager, leader[0])?, manager);
    let [index, pools, before, parent, children @ ..] = comm.scatter(manager, &roster.records())?;
    let somebody = |rank: u64| (rank != NOBODY).then_some(rank as usize);
    let place = Place {
        rank: comm.rank,
        ranks: comm.size,
        manager,
        pool: index as usize,
        pools: pools as usize,
        seat: pool.rank,
        seats: pool.size,
        ranks_before: before as usize,
        parent: somebody(parent),
        children: children.into_iter().filter_map(somebody).collect(),
    };
    Ok((place, roster))
}
