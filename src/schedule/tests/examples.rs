//! The behaviours that users are promised, one by one.

use super::Use::{Exclusive, Shared};
use super::{ModelRules, ModelStage, SideBySide, Use};
use crate::schedule::contention::PATIENCE;

const UNLIMITED: u64 = i64::MAX as u64;

impl SideBySide {
    fn start(&mut self, uses: &[(usize, Use)]) -> usize {
        let task = self.add(ModelRules { uses: uses.to_vec(), ..ModelRules::default() });
        self.settle().unwrap();
        task
    }

    fn finish(&mut self, task: usize) {
        self.complete(task, true);
        self.settle().unwrap();
    }
}

#[test]
fn readers_behind_a_writer_start_together_and_do_not_pass_it() {
    let mut trial = SideBySide::new(&[UNLIMITED], None);
    let [first, writer, a, b, second_writer, c] =
        [Shared, Exclusive, Shared, Shared, Exclusive, Shared].map(|how| trial.start(&[(0, how)]));
    for expected in [vec![first], vec![writer], vec![a, b], vec![second_writer], vec![c]] {
        assert_eq!(trial.active(), expected);
        expected.into_iter().for_each(|task| trial.finish(task));
    }
}

#[test]
fn waiting_on_two_serializers_does_not_keep_the_free_one_idle() {
    let mut trial = SideBySide::new(&[UNLIMITED, 1], None);
    let slow = trial.start(&[(1, Shared)]);
    let both = trial.start(&[(0, Exclusive), (1, Exclusive)]);
    for _ in 0..5 * PATIENCE {
        let readers = [(); 2].map(|()| trial.start(&[(0, Shared)]));
        assert_eq!(trial.active(), [slow, readers[0], readers[1]]);
        readers.into_iter().for_each(|task| trial.finish(task));
    }
    trial.finish(slow);
    assert_eq!(trial.active(), [both]);
}

/// Readers of two locks overlap, so that one is always taken. Returns the writer, and the reader
/// that it finally kept out.
fn pass_a_writer_until_it_insists(trial: &mut SideBySide) -> (usize, usize) {
    let mut reader = trial.start(&[(0, Shared)]);
    let writer = trial.start(&[(0, Exclusive), (1, Exclusive)]);
    for round in 1..=usize::from(PATIENCE) + 1 {
        let next = trial.start(&[(round % 2, Shared)]);
        if trial.reference.stage(next) == ModelStage::Pending {
            assert!(round > 1);
            return (writer, next);
        }
        trial.finish(reader);
        reader = next;
    }
    panic!("the writer starves");
}

#[test]
fn two_streams_of_readers_do_not_starve_a_writer() {
    let mut trial = SideBySide::new(&[UNLIMITED; 2], None);
    let (writer, kept_out) = pass_a_writer_until_it_insists(&mut trial);
    trial.finish(trial.active()[0]);
    assert_eq!(trial.active(), [writer]);
    trial.finish(writer);
    assert_eq!(trial.active(), [kept_out]);
}

#[test]
fn a_writer_that_relents_or_is_cancelled_lets_readers_in() {
    for cancelled in [false, true] {
        let mut trial = SideBySide::new(&[UNLIMITED; 2], None);
        let (writer, kept_out) = pass_a_writer_until_it_insists(&mut trial);
        if cancelled {
            trial.complete(writer, false);
        }
        assert_eq!(trial.scheduler.relent(), !cancelled);
        trial.settle().unwrap();
        assert_eq!(trial.reference.stage(kept_out), ModelStage::Active);
    }
}
