//! The steps that the scheduler takes grow in proportion to the tasks and their claims.

use std::collections::VecDeque;

use crate::dice::Dice;
use crate::schedule::{Claim, Constraints, Decision, Scheduler, TaskKey};

const UNLIMITED: u64 = i64::MAX as u64;

#[derive(Clone, Copy, Debug)]
enum EndingOrder {
    OldestFirst,
    NewestFirst,
    AtRandom,
}

struct Load {
    scheduler: Scheduler<usize>,
    keys: Vec<TaskKey>,
    active: VecDeque<usize>,
    claims: usize,
}

impl Load {
    fn new() -> Self {
        Self { scheduler: Scheduler::new(), keys: Vec::new(), active: VecDeque::new(), claims: 0 }
    }

    fn serializer(&mut self, places: u64) -> u32 {
        self.scheduler.add_serializer(places);
        self.scheduler.serializer_count() as u32 - 1
    }

    fn mutexes(&mut self, count: usize) -> Vec<u32> {
        (0..count).map(|_| self.serializer(1)).collect()
    }

    fn add(&mut self, exclusive: &[u32], shared: &[u32]) {
        let claims = exclusive.iter().map(|&index| Claim::new(index, true));
        let claims = claims.chain(shared.iter().map(|&index| Claim::new(index, false)));
        let mut constraints = Constraints { claims: claims.collect(), ..Constraints::default() };
        constraints.claims.sort();
        self.claims += constraints.claims.len();
        self.keys.push(self.scheduler.add(self.keys.len(), constraints));
        self.settle();
    }

    fn settle(&mut self) {
        while let Some(Decision::Active(task)) = self.scheduler.next_decision() {
            self.active.push_back(task);
        }
    }

    fn end(&mut self, place: usize) {
        let task = self.active.swap_remove_front(place).unwrap();
        self.scheduler.complete(self.keys[task], true);
        self.settle();
    }

    fn steps_for_each_claim(mut self, ending: EndingOrder) -> f64 {
        let mut dice = Dice::new(7);
        while let count @ 1.. = self.active.len() {
            self.end(match ending {
                EndingOrder::OldestFirst => 0,
                EndingOrder::NewestFirst => count - 1,
                EndingOrder::AtRandom => dice.below(count),
            });
        }
        assert!(self.scheduler.tasks.is_empty() && self.scheduler.queues.is_empty());
        self.scheduler.steps.get() as f64 / self.claims as f64
    }
}

/// `fill` adds tasks in proportion to its number.
#[track_caller]
fn assert_linear(fill: impl Fn(&mut Load, usize)) {
    for ending in [EndingOrder::OldestFirst, EndingOrder::NewestFirst, EndingOrder::AtRandom] {
        let [small, large] = [600, 6000].map(|count| {
            let mut load = Load::new();
            fill(&mut load, count);
            load.steps_for_each_claim(ending)
        });
        assert!(large < 1.5 * small, "{ending:?}: {small} steps for each claim became {large}");
    }
}

#[test]
fn neighbours_in_a_ring_and_one_of_their_own() {
    for size in [3, 5] {
        assert_linear(|load, count| {
            let (own, ring) = (load.mutexes(count), load.mutexes(size));
            (0..count).for_each(|i| load.add(&[ring[i % size], ring[(i + 1) % size], own[i]], &[]));
        });
    }
}

#[test]
fn common_ones_that_others_take_singly_and_one_of_their_own() {
    for (size, own_first) in [(2, false), (2, true), (12, true)] {
        assert_linear(|load, count| {
            let mut all = load.mutexes(count + size);
            if own_first {
                all.reverse();
            }
            let (common, own) = all.split_at(size);
            for (i, &own) in own.iter().enumerate() {
                load.add(&[common, &[own]].concat(), &[]);
                load.add(&[common[i % size]], &[]);
            }
        });
    }
}

#[test]
fn their_own_is_taken_at_first_or_has_a_few_users() {
    for users in [1, 4] {
        assert_linear(|load, count| {
            let (files, disks) = (load.mutexes(count / users), load.mutexes(2));
            files.iter().for_each(|&file| load.add(&[file], &[]));
            for i in 0..count {
                load.add(&[disks[0], disks[1], files[i % files.len()]], &[]);
                load.add(&[disks[i % 2]], &[]);
            }
        });
    }
}

#[test]
fn semaphores_and_read_write_locks_and_one_of_their_own() {
    for places in [2, UNLIMITED] {
        assert_linear(|load, count| {
            let (own, common) = (load.mutexes(count), [(); 2].map(|()| load.serializer(places)));
            for i in 0..count {
                load.add(&[own[i]], &common);
                load.add(&[common[i % 2]], &[]);
            }
        });
    }
}

#[test]
fn two_that_are_freed_by_turns_while_all_wait_for_both() {
    assert_linear(|load, count| {
        let (own, common) = (load.mutexes(count), load.mutexes(2));
        load.add(&[common[0]], &[]);
        own.iter().for_each(|&own| load.add(&[common[0], common[1], own], &[]));
        for round in 1..=count {
            load.add(&[common[round % 2]], &[]);
            assert_eq!(load.active.len(), 2);
            load.end(0);
        }
    });
}

#[test]
fn one_task_that_waits_for_very_many() {
    for exclusive in [false, true] {
        assert_linear(|load, count| {
            let all = load.mutexes(count);
            all.iter().for_each(|&one| load.add(&[one], &[]));
            if exclusive { load.add(&all, &[]) } else { load.add(&[], &all) }
        });
    }
}
