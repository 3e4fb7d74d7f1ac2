//! Whose items a rank has run, which shows what balancing moved and what it gained.

use std::collections::BTreeMap;

use bytemuck::{Pod, Zeroable};

/// A rank keeps this many pairs of a call and an owner, and then only every other call.
const MOST_COSTS: usize = 4096;

/// What one rank ran for one owner: in one call, or with [`ALL_CALLS`] in all.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Service {
    call: u32,
    owner: u32,
    items: u64,
    busy: u64,
}

const ALL_CALLS: u32 = u32::MAX;

#[derive(Default)]
pub struct Services {
    /// Items and time, by call and owner.
    table: BTreeMap<(u32, u32), (u64, u64)>,
    owners: usize,
    /// Only calls whose number has this many zeros at its end are kept.
    thinning: u32,
}

impl Services {
    pub fn add(&mut self, call: u32, owner: usize, items: u64, busy: u64) {
        let is_kept = call.trailing_zeros() >= self.thinning;
        self.owners += usize::from(!self.table.contains_key(&(ALL_CALLS, owner as u32)));
        for call in [ALL_CALLS].into_iter().chain(is_kept.then_some(call)) {
            let (all_items, all_busy) = self.table.entry((call, owner as u32)).or_default();
            (*all_items, *all_busy) =
                (all_items.saturating_add(items), all_busy.saturating_add(busy));
        }
        while self.table.len() > MOST_COSTS + 2 * self.owners && self.thinning < u32::BITS {
            self.thinning += 1;
            self.table.retain(|&(call, _), _| {
                call == ALL_CALLS || call.trailing_zeros() >= self.thinning
            });
        }
    }

    pub fn thinning(&self) -> u32 {
        self.thinning
    }

    pub fn rows(&self) -> Vec<Service> {
        let row = |(&(call, owner), &(items, busy))| Service { call, owner, items, busy };
        self.table.iter().map(row).collect()
    }
}

/// What became of the items that ranks own.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Movement {
    pub items: u64,
    pub moved: u64,
    /// The busiest rank's time over the mean, call by call: had each run its own items, and as
    /// they were run.
    pub before: f64,
    pub after: f64,
}

impl Movement {
    /// From each rank's rows, and the greatest thinning of any. `None` if there are none.
    pub fn of(ranks: &[Vec<Service>], thinning: u32) -> Option<Movement> {
        let (mut items, mut moved, mut total) = (0_u64, 0_u64, 0.0);
        let (mut owned, mut run) = (BTreeMap::new(), BTreeMap::new());
        for (rank, row) in
            (0..).zip(ranks).flat_map(|(rank, rows)| rows.iter().map(move |row| (rank, row)))
        {
            if row.call == ALL_CALLS {
                items = items.saturating_add(row.items);
                moved = moved.saturating_add(if row.owner == rank { 0 } else { row.items });
            } else if row.call.trailing_zeros() >= thinning {
                total += row.busy as f64;
                *owned.entry((row.call, row.owner)).or_insert(0.0) += row.busy as f64;
                *run.entry((row.call, rank)).or_insert(0.0) += row.busy as f64;
            }
        }
        let imbalance = |times: BTreeMap<(u32, u32), f64>| {
            let mut longest = BTreeMap::new();
            for ((call, _), time) in times {
                longest.entry(call).and_modify(|most| *most = time.max(*most)).or_insert(time);
            }
            if total > 0.0 {
                longest.values().sum::<f64>() * ranks.len() as f64 / total
            } else {
                1.0
            }
        };
        (items > 0).then(|| Movement {
            items,
            moved,
            before: imbalance(owned),
            after: imbalance(run),
        })
    }
}
