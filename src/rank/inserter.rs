//! Brings the program's insertions to their owner, and lets other ranks start on them meanwhile.

use super::step::Rank;
use crate::compose::{Id, Kind, RawRule};
use crate::error::{Result, try_allocate_bytes};
use crate::owner::Scene;
use crate::transport::huge_block;

/// A stream of insertions takes a full step this often: oftener in a graph, where other ranks get
/// nothing new until the manager has seen what ended.
const INSERTIONS_PER_STEP: Id = 256;
const INSERTIONS_PER_GRAPH_STEP: Id = 16;
/// Other ranks start on the first of many inputs while the rest are copied, so many bytes at a time.
const COPIED_AT_ONCE: usize = 512 << 10;
/// Many inputs are kept in blocks of this size, so that results can reuse those that are done with.
const BLOCK: usize = 8 << 20;

/// So many like tasks, whose inputs lie end to end.
#[derive(Clone, Copy)]
pub struct NewTasks<'a> {
    pub kind: Kind,
    pub inputs: &'a [u8],
    pub count: u64,
    pub rules: &'a [RawRule],
}

#[derive(Default)]
pub struct Inserter {
    /// The tick of the clock at the last insertion.
    last_tick: u64,
}

impl Inserter {
    /// Inserts all of the tasks or none, and returns the first id.
    #[inline]
    pub fn insert(&mut self, rank: &mut Rank, scene: Scene, new: NewTasks) -> Result<Id> {
        let NewTasks { kind, inputs, count, rules } = new;
        let (owner, team) = (rank.owner(), scene.team());
        let id = owner.ledger().next_id();
        let is_plain = rules.is_empty() && scene.journal().is_none();
        let plain = scene.definitions.callback(kind).filter(|_| is_plain);
        let was_quick = count == 1
            && plain
                .is_some_and(|callback| owner.intake().insert_plain(scene, callback, kind, inputs));
        // Very short tasks go in batches.
        let may_wait = was_quick
            && id % INSERTIONS_PER_STEP != 0
            && rank.has_very_short_tasks()
            && !rank.is_stopped(scene);
        if may_wait && self.last_tick == team.link().tick() {
            return Ok(id);
        }
        rank.enter(team);
        if !was_quick {
            insert_slowly(rank, scene, plain, new)?;
        }
        let per_step =
            if rank.owner().has_graph() { INSERTIONS_PER_GRAPH_STEP } else { INSERTIONS_PER_STEP };
        let tick = team.link().tick();
        let has_ticked = std::mem::replace(&mut self.last_tick, tick) != tick;
        pass(rank, scene, has_ticked || count > 1 || id % per_step == 0);
        Ok(id)
    }
}

/// `plain` is their callback, if they have no rules and no journal.
fn insert_slowly(rank: &mut Rank, scene: Scene, plain: Option<u32>, new: NewTasks) -> Result<()> {
    let NewTasks { kind, mut inputs, count, rules } = new;
    rank.settle(scene);
    rank.owner().intake().check_insertion(scene, kind, inputs.len(), count, rules)?;
    let Some(size) = inputs.len().checked_div(count as usize) else { return Ok(()) };
    let Some(callback) = plain else {
        return rank.owner().intake().insert_each(scene, kind, inputs, count, rules);
    };
    let fitting = |bytes: usize| bytes.checked_div(size).map_or(count, |n| n.max(1) as u64);
    let (per_block, per_part) = (fitting(BLOCK), fitting(COPIED_AT_ONCE));
    let room = if count > per_block { huge_block } else { try_allocate_bytes };
    let allocate = |n| room(n as usize * size).map(|copy| (n, copy));
    let blocks: Result<Vec<_>> = pieces(count, per_block).map(allocate).collect();
    for (count, mut copy) in blocks? {
        for part in pieces(count, per_part) {
            copy.extend_from_slice(inputs.split_off(..part as usize * size).expect("counted"));
            rank.owner().intake().insert_batch(scene, callback, kind, copy.split().freeze(), part);
            if !inputs.is_empty() {
                pass(rank, scene, true);
            }
        }
    }
    Ok(())
}

/// Lets other ranks start while the program goes on. Unless it is `due`, it takes nothing in.
fn pass(rank: &mut Rank, scene: Scene, is_due: bool) {
    rank.pass(scene, is_due);
    if is_due {
        rank.leave_work_behind(scene);
    }
}

/// Cuts a `count` into pieces of the `most`, and a remainder.
fn pieces(count: u64, most: u64) -> impl Iterator<Item = u64> {
    (0..count.div_ceil(most)).map(move |n| most.min(count - n * most))
}
