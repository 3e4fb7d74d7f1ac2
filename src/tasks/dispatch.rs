//! Who gets which tasks: the manager's own ring, pools that have asked, and the shelf.

use bytes::Bytes;

use super::batch::{self, ALIGN, Batch, HOLDS, Header, LARGE, is_job};
use super::groups::Need;
use super::letters::{Ask, Scene, ToWorker};
use super::manager::{Manager, Presence};
use super::pool::{Pool, Word};
use super::shelf::LARGEST_PAYLOADS;
use crate::compose::Job;
use crate::transport::Link;

/// A grant is cut off once it has this many bytes.
const GRANT_BYTES: usize = 96 << 10;
/// How many more jobs the ring holds when the manager works, to last out its callbacks.
const JOBS_WHILE_WORKING: u64 = 14;

impl Manager {
    /// Says whether anything was handed out.
    pub(super) fn hand_out<L: Link>(
        &mut self,
        scene: &Scene<L>,
        pool: &mut Pool,
        presence: Presence,
    ) -> bool {
        let can_run = presence != Presence::Passing;
        self.uses_priorities &= self.has_graph();
        while let Some(job) = self.engine.next_pinned() {
            self.draw(scene, pool, job);
        }
        self.pinned.send(scene, can_run);
        if presence == Presence::Passing && self.uses_priorities {
            // Nothing may be running yet, so the ring can still be put in order.
            let best = self.head(scene, pool).map_or(i64::MIN, |head| head.priority);
            self.put_back(scene, pool.ring.take_back_where(|header| header.priority < best));
        }
        let mut moved = self.launch_groups(scene, pool, can_run);
        moved |= self.stock_ring(scene, pool, presence);
        if scene.place.pools > 1 {
            moved |= self.answer_asks(scene, pool);
            self.stock_shelf(scene, pool);
        }
        moved
    }

    fn draw<L: Link>(&mut self, scene: &Scene<L>, pool: &mut Pool, job: Job) {
        if job.priority != 0 && !std::mem::replace(&mut self.uses_priorities, true) {
            self.put_back(scene, pool.ring.take_back(u64::MAX));
            self.clear_shelf(scene);
        }
        let (ranks, first) = (job.ranks as usize, job.on_rank.map(|rank| rank as usize));
        let order = job.order;
        let mut batch = Batch::of_job(job, &mut self.tables);
        batch.header.flags |= self.session_flag;
        match first {
            Some(rank) if ranks <= 1 => return self.pinned.push(rank, order, batch),
            _ if ranks > 1 => self.groups.add(batch.header.first, Need { ranks, first }),
            _ => {}
        }
        self.queue.push(batch);
    }

    /// The best tasks, as they will go into a ring.
    fn head<L: Link>(&mut self, scene: &Scene<L>, pool: &mut Pool) -> Option<Header> {
        while let Some((priority, root)) = self.engine.peek() {
            let is_best = self
                .queue
                .head()
                .is_none_or(|head| (std::cmp::Reverse(priority), root) < head.precedence());
            let Some(job) = is_best.then(|| self.engine.next_job()).flatten() else { break };
            self.draw(scene, pool, job);
        }
        self.queue.head_for_ring()
    }

    /// The same, unless a task of several ranks is first in line.
    fn single_head<L: Link>(&mut self, scene: &Scene<L>, pool: &mut Pool) -> Option<Header> {
        self.head(scene, pool).filter(|head| self.groups.need(head.first).is_none())
    }

    /// The next task, if it is large: the manager can run it from where its inputs are.
    pub(super) fn take_large<L: Link>(
        &mut self,
        scene: &Scene<L>,
        pool: &mut Pool,
    ) -> Option<Batch> {
        self.single_head(scene, pool)?;
        self.queue.head().filter(|head| head.stride() >= LARGE)?;
        let batch = self.queue.pop(1)?;
        let is_aligned =
            |part: &Bytes| batch::is_padding(part) || part.as_ptr().addr().is_multiple_of(ALIGN);
        if batch.parts.iter().all(is_aligned) {
            return Some(batch);
        }
        self.queue.push(batch);
        None
    }

    fn launch_groups<L: Link>(
        &mut self,
        scene: &Scene<L>,
        pool: &mut Pool,
        mut can_run: bool,
    ) -> bool {
        let mut any = false;
        can_run &= !self.groups.includes_manager;
        while let Some(need) = self.head(scene, pool).and_then(|head| self.groups.need(head.first))
        {
            self.groups.call_roll(scene);
            let Some(members) = self.groups.choose(scene, need, can_run) else { return any };
            can_run &= !members.contains(&scene.place.manager);
            self.groups.launch(scene, self.queue.pop(1).expect("it is the head"), members);
            any = true;
        }
        self.groups.dismiss(scene);
        any
    }

    /// What a pool may hold unstarted: half its part of what is left, so that batches shrink near
    /// the end and a few long tasks there are not stacked on one rank.
    fn fair_share<L: Link>(&self, scene: &Scene<L>, pool: usize, elsewhere: u64) -> u64 {
        let seats = scene.roster.members[pool].len() as u128;
        (u128::from(self.queue.length + elsewhere) * seats / (2 * scene.place.ranks as u128)) as u64
    }

    fn stock_ring<L: Link>(
        &mut self,
        scene: &Scene<L>,
        pool: &mut Pool,
        presence: Presence,
    ) -> bool {
        let (works, alone) = (presence == Presence::Working, scene.place.ranks == 1);
        let workers = scene.place.seats as u64 - u64::from(!works);
        // Other pools must not wait for tasks that nobody here is about to claim.
        let takers = if scene.place.pools > 1 {
            pool.get(Word::Present) + u64::from(works)
        } else {
            workers
        };
        if takers == 0 {
            return false;
        }
        let (mut stock, mut any) = (None, false);
        if self.queue.length == 0
            && scene.link.window().is_some()
            && pool.ring.stock() < pool.get(Word::Idle) + u64::from(works)
        {
            self.refill_from_shelf(scene);
        }
        while let Some(head) = self.single_head(scene, pool) {
            let mut count = pool.ring.size.batch_length(&head).min(head.count);
            if self.has_graph() || scene.place.pools > 1 {
                let stock = *stock.get_or_insert_with(|| pool.ring.stock());
                let depth = match (self.uses_priorities, is_job(head.first)) {
                    // One at a time, a lone rank runs tasks in exactly their order.
                    (true, _) | (_, true) if alone => 1,
                    (true, _) => takers + u64::from(works),
                    (_, true) => takers + if works { JOBS_WHILE_WORKING } else { takers },
                    _ if scene.place.pools > 1 => self.fair_share(scene, 0, stock).max(takers),
                    _ => u64::MAX,
                };
                // Topping up a deep ring task by task would make every batch short.
                if stock >= depth || (!any && depth > 4 * count && stock > depth / 2) {
                    break;
                }
                count = count.min(depth - stock);
            }
            let Some(start) = pool.ring.room_for(count as usize * head.stride()) else { break };
            pool.ring.publish(start, &self.queue.pop_for_ring(count).expect("it is the head"));
            stock = stock.map(|stock| stock + count);
            any = true;
        }
        any
    }

    fn refill_from_shelf<L: Link>(&mut self, scene: &Scene<L>) {
        let batch = scene.link.window().and_then(|window| self.shelf.take_back(window));
        self.put_back(scene, batch);
    }

    fn answer_asks<L: Link>(&mut self, scene: &Scene<L>, pool: &mut Pool) -> bool {
        let mut any = false;
        // A request lapses with the `dole_finish` in which it was made, and no sooner.
        self.asks.retain(|(_, ask)| ask.round == scene.round);
        for _ in 0..self.asks.len() {
            let (rank, ask) = self.asks.pop_front().expect("counted");
            let batches = self.grant(scene, pool, scene.roster.pool_of[rank], ask);
            // An idle pool's request stands, unless its rank is wanted for something else.
            if batches.is_empty()
                && ask.idle > 0
                && !self.pinned.is_busy(rank)
                && !self.groups.has_called(rank)
            {
                self.asks.push_back((rank, ask));
                continue;
            }
            any |= !batches.is_empty();
            let (headers, body) = batch::pack(batches);
            scene.tell(
                rank,
                &ToWorker::Grant { round: ask.round, absence: self.absence, headers },
                &body,
            );
            self.absence -= self.absence / (8 * scene.place.pools as u64);
        }
        any
    }

    fn grant<L: Link>(
        &mut self,
        scene: &Scene<L>,
        own: &mut Pool,
        pool: usize,
        ask: Ask,
    ) -> Vec<Batch> {
        if ask.idle > 0 && self.head(scene, own).is_none() {
            self.refill_from_shelf(scene);
            if self.queue.length == 0 {
                let spare = own.ring.stock().saturating_sub(own.get(Word::Idle));
                self.put_back(
                    scene,
                    own.ring.take_back(spare.div_ceil(2).max(spare.min(ask.idle))),
                );
            }
        }
        let (mut batches, mut given, mut bytes) = (Vec::new(), 0, 0);
        let mut wanted = None;
        while let Some(head) = self.single_head(scene, own).filter(|_| bytes < GRANT_BYTES) {
            let share = || self.fair_share(scene, pool, self.engine.offered() as u64);
            let ahead = *wanted.get_or_insert_with(|| ask.ahead.min(share()));
            let wanted =
                ask.idle + if head.flags & HOLDS != 0 || self.uses_priorities { 0 } else { ahead };
            if given >= wanted {
                break;
            }
            let fitting = (GRANT_BYTES - bytes).div_ceil(head.stride().max(1)) as u64;
            let batch =
                self.queue.pop_for_ring((wanted - given).min(fitting)).expect("it is the head");
            given += batch.header.count;
            bytes += batch.header.payload_bytes() + size_of::<Header>();
            batches.push(batch);
        }
        batches
    }

    /// The last tasks stay off the shelf: they go to pools that say they are idle.
    fn stock_shelf<L: Link>(&mut self, scene: &Scene<L>, pool: &mut Pool) {
        let Some(window) = scene.link.window() else { return };
        while !self.uses_priorities && self.queue.length > scene.place.ranks as u64 {
            let Some(head) = self.single_head(scene, pool).filter(|head| !is_job(head.first))
            else {
                return;
            };
            let fitting = (LARGEST_PAYLOADS / head.stride().max(1)) as u64;
            let count = self.appetite.min(self.fair_share(scene, 1, 0) / 2).max(1).min(fitting);
            let most = (4 * scene.place.pools).max(16);
            let Some(vacancy) = (count > 0).then(|| self.shelf.vacancy(window, most)).flatten()
            else {
                return;
            };
            let batch = self.queue.pop_for_ring(count).expect("it is the head");
            let refused = self.shelf.publish(window, vacancy, batch);
            self.put_back(scene, refused);
        }
    }

    /// Before the manager votes: no rank may go on waiting for it.
    pub fn release_workers<L: Link>(&mut self, scene: &Scene<L>) {
        self.groups.dismiss(scene);
    }
}
