//! What a rank's own items cost at the last call of `dole_balance`, and the order that follows.
//!
//! The cheapest run first, at home. What is left for others then gives them most work for its
//! bytes, and equal numbers of it are about equal amounts of work.

use std::ops::Range;

use crate::balance::Header;

/// Few enough to cost a call nothing.
const STRETCHES: usize = 64;
/// Costs within two to this power of each other count as the same, so that noise cuts few runs.
const ALIKE: u32 = 3;

pub struct CostMap {
    /// The items in each stretch but the last.
    width: u64,
    count: u64,
    times: [u64; STRETCHES],
}

/// What each item of a batch cost at the last call, or zero. Loops have no other use for a stamp.
#[inline]
pub fn last_cost(header: &Header) -> u64 {
    header.stamp
}

impl CostMap {
    pub fn new(count: u64) -> CostMap {
        CostMap { width: count.div_ceil(STRETCHES as u64).max(1), count, times: [0; STRETCHES] }
    }

    #[inline]
    pub fn add(&mut self, Range { mut start, end }: Range<u64>, took: u64) {
        let each = took as f64 / (end - start) as f64;
        while start < end {
            let stretch = start / self.width;
            let next = end.min((stretch + 1) * self.width);
            self.times[stretch as usize] += (each * (next - start) as f64) as u64;
            start = next;
        }
    }

    pub fn total(&self) -> u64 {
        self.times.iter().sum()
    }

    /// An item's cost in each stretch. A front may move, so it is at least half its neighbours'.
    fn expected(&self) -> Vec<u64> {
        let starts = (0..self.count).step_by(self.width as usize);
        let each = |(start, time): (u64, u64)| time / self.width.min(self.count - start);
        let mut costs = Vec::from_iter(starts.zip(self.times).map(each));
        for _ in 0..2 {
            (1..costs.len()).for_each(|n| costs[n] = costs[n].max(costs[n - 1] / 2));
            costs.reverse();
        }
        costs
    }

    /// Cuts `all` of a rank's items into batches, cheapest first. Their number may have changed.
    pub fn order(&self, all: Header) -> Vec<Header> {
        let costs = self.expected();
        let Some(&highest) = costs.iter().max() else { return vec![all] };
        let cheapness = |cost: u64| (highest / cost.max(1)).max(1).ilog2() / ALIKE;
        let item = |stretch: usize| {
            let before = (stretch as u64 * self.width).min(self.count);
            (u128::from(before) * u128::from(all.count) / u128::from(self.count)) as u64
        };
        let (mut batches, mut stretches) = (Vec::new(), 0..0);
        for run in costs.chunk_by(|&one, &other| cheapness(one) == cheapness(other)) {
            stretches = stretches.end..stretches.end + run.len();
            let (start, end) = (item(stretches.start), item(stretches.end));
            let stamp = run.iter().sum::<u64>() / run.len() as u64;
            batches.extend((start < end).then(|| Header { stamp, ..all.part(start, end - start) }));
        }
        batches.sort_by_key(last_cost);
        let mut order = all.order;
        for batch in &mut batches {
            (batch.order, order) = (order, order.wrapping_add_unsigned(batch.count));
        }
        batches
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn order(costs: &CostMap, count: u64) -> Vec<Range<u64>> {
        costs.order(Header { count, ..Header::default() }).iter().map(Header::tickets).collect()
    }

    #[test]
    fn even_items_stay_in_one_batch() {
        let mut costs = CostMap::new(1000);
        (0..1000).for_each(|item| costs.add(item..item + 1, 900 + item % 7 * 50));
        assert_eq!(order(&costs, 1000), vec![0..1000; 1]);
    }

    #[test]
    fn a_front_goes_last_and_its_neighbours_just_before() {
        let mut costs = CostMap::new(6400);
        costs.add(0..6400, 6400);
        costs.add(3000..3400, 400 * 60);
        assert_eq!(order(&costs, 6400), [0..2800, 3600..6400, 2800..3600]);
        assert_eq!(order(&costs, 64), [0..28, 36..64, 28..36]);
    }

    proptest! {
        #[test]
        fn every_item_is_in_one_batch(
            times in prop::collection::vec(0..40u32, 0..200),
            count in 0..300u64,
        ) {
            let mut costs = CostMap::new(times.len() as u64);
            (0..).zip(times).for_each(|(item, power)| costs.add(item..item + 1, 1 << power));
            let mut items = Vec::from_iter(order(&costs, count).into_iter().flatten());
            items.sort_unstable();
            prop_assert_eq!(items, Vec::from_iter(0..count));
        }
    }
}
