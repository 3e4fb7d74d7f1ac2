//! Divides work among several ranks without knowing where its cost lies.
//!
//! Costs come in neighbourhoods, and the one that is known is at the front. So the pieces are small
//! there and grow, which splits a costly stretch of any length about evenly. They shrink again
//! toward the back, so that no rank ends with a long run that the others cannot help with.

use std::collections::VecDeque;

use super::batch::Batch;

/// Moves the first `count` items of `stock` to the end of `into`.
pub fn move_front(stock: &mut VecDeque<Batch>, mut count: u64, into: &mut Vec<Batch>) {
    while let Some(front) = stock.front_mut().filter(|_| count > 0) {
        let piece = match count < front.header.count {
            true => front.split_off_front(count),
            false => stock.pop_front().expect("just seen"),
        };
        count -= piece.header.count;
        into.push(piece);
    }
}

/// Deals the first items of `stock` into hands of these sizes, in pieces of at least `least`.
pub fn deal(stock: &mut VecDeque<Batch>, shares: &[u64], least: u64) -> Vec<Vec<Batch>> {
    let mut hands: Vec<(u64, Vec<Batch>)> = shares.iter().map(|&due| (due, Vec::new())).collect();
    let total: u64 = shares.iter().sum();
    let mut left = total;
    while left > 0 {
        let round =
            ((total - left) / 2).min(left / 3).max(least.saturating_mul(shares.len() as u64));
        let before = u128::from(left);
        for (due, hand) in &mut hands {
            let piece =
                ((u128::from(*due) * u128::from(round)).div_ceil(before)).min((*due).into()) as u64;
            move_front(stock, piece, hand);
            (*due, left) = (*due - piece, left - piece);
        }
    }
    hands.into_iter().map(|(_, hand)| hand).collect()
}
