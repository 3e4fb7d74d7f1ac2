//! Sends the results of a pool other than the manager's, many at a time.

use super::dock;
use super::intake::appetite;
use super::letters::{Scene, ToManager};
use super::pool::{Pool, Word};
use super::record::{APPETITE, FROM_RANK, Record};
use crate::transport::Link;
use crate::transport::clock::MICROSECOND;

/// How long a result may wait for company, and how much longer for each other rank of the pool.
const LINGER: u64 = 250 * MICROSECOND;
const LINGER_PER_MATE: u64 = 15 * MICROSECOND;
const PLENTY_PER_RANK: u64 = 4;

/// Whether this rank's results should go before it spends `away` in a callback. They may stay if
/// it, or another rank of the pool, is likely to come by soon. One that other tasks await stays
/// only in a pool with plenty in stock, since that shows that no rank is short of work.
pub fn is_due<L: Link>(
    scene: &Scene<L>,
    pool: &mut Pool,
    now: u64,
    away: Option<u64>,
    is_awaited: bool,
) -> bool {
    let seats = scene.place.seats as u64;
    let away = away.filter(|_| !is_awaited || pool.ring.stock() > PLENTY_PER_RANK * seats);
    let lane = &pool.lanes[scene.place.seat];
    let next_visit = away.map(|away| now + away / seats);
    let linger = LINGER + LINGER_PER_MATE * (seats - 1);
    lane.unread() > 0
        && (lane.is_half_full()
            || next_visit.is_none_or(|time| time >= pool.get(Word::LastShipped) + linger))
}

/// Sends what is in every lane. False if another rank is doing so.
pub fn ship<L: Link>(scene: &Scene<L>, pool: &Pool, now: u64) -> bool {
    if !pool.take_role(Word::Shipping) {
        return false;
    }
    let mark = |records: &mut Vec<u8>, sort, ticket| {
        records.extend_from_slice(bytemuck::bytes_of(&Record { ticket, size: 0, sort }));
    };
    let mut records = Vec::new();
    mark(&mut records, APPETITE, appetite(pool, scene.place.seats));
    for lane in &pool.lanes {
        let length = lane.unread();
        if length > 0 {
            records.reserve(length + size_of::<Record>());
            mark(&mut records, FROM_RANK, lane.rank() as u64);
            lane.read(length, &mut records);
        }
    }
    if !scene.link.window().is_some_and(|window| dock::deliver(window, scene.place, pool, &records))
    {
        scene.tell_manager(ToManager::Records, &[records.into()]);
    }
    pool.set(Word::LastShipped, now);
    pool.leave_role(Word::Shipping);
    true
}
