//! Ranks that leave, or make another call, keep no other waiting.

use super::loops::{LoopStyle, run_loop};
use super::{Lengths, Setup};
use crate::compose::RawRule;
use crate::compose::tests::RANKS;
use crate::dice::{Dice, for_each_seed};
use crate::error::Status;

#[test]
fn every_rank_hears_of_one_that_abandons_the_distributor() {
    for_each_seed(0..400, |seed| {
        let dice = &mut Dice::new(seed);
        let (setup, lengths) = (Setup::random(dice, ""), Lengths::random(dice));
        let (ranks, leaver, delay) =
            (setup.ranks(), dice.below(setup.ranks()), 1 << dice.below(25));
        let (in_a_loop, group) = (dice.one_in(3), 1 + dice.below(ranks) as i64);
        let statuses = setup.play(move |mut player| {
            let (kind, process) = (player.register("work"), player.process.clone());
            for n in 0..if player.d.is_manager() { 20 } else { 0 } {
                _ = player.insert(kind, &[], 1, &[RawRule { type_: RANKS, value: group }][..n % 2]);
            }
            if player.rank() == leaver {
                process.work(delay);
                player.d.give_up();
                return (None, player.d.destroy().err());
            }
            let outcome = match in_a_loop {
                true => run_loop(&mut player, LoopStyle::Each, 100, 8, |_| 0),
                false => player.finish(|_, _| (process.work(lengths.of(process.time())), 0).1),
            };
            player.d.give_up();
            player.d.destroy().unwrap();
            (None, outcome.err())
        });
        for (rank, error) in statuses.into_iter().enumerate() {
            assert_eq!(error.map(|error| error.status), (rank != leaver).then_some(Status::State));
        }
    });
}

#[test]
fn tasks_and_groups_outlive_a_finish_that_meets_another_call() {
    for_each_seed(0..300, |seed| {
        let dice = &mut Dice::new(seed);
        let (setup, lengths) = (Setup::random(dice, ""), Lengths::random(dice));
        let (ranks, odd, group) =
            (setup.ranks(), dice.below(setup.ranks()), 1 + dice.below(setup.ranks()) as i64);
        let results = setup.run(move |player| {
            let (kind, process) = (player.register("work"), player.process.clone());
            for n in 0..if player.d.is_manager() { 30 } else { 0 } {
                player
                    .insert(
                        kind,
                        &[],
                        1,
                        &[RawRule { type_: RANKS, value: group }][..usize::from(n % 7 == 6)],
                    )
                    .unwrap();
            }
            let callback =
                |_, _: &mut crate::rank::Task| (process.work(lengths.of(process.time())), 0).1;
            let refused = if player.rank() == odd {
                player.d.set_options(Ok(""))
            } else {
                player.finish(callback)
            };
            assert_eq!(
                refused.err().map(|error| error.status),
                (ranks > 1).then_some(Status::State)
            );
            player.finish(callback).unwrap();
            player.take_results().len()
        });
        assert_eq!(results.iter().sum::<usize>(), 30);
    });
}

#[test]
fn workers_can_leave_when_the_manager_has_skipped_its_finish() {
    for_each_seed(0..40, |seed| {
        let setup = Setup::random(&mut Dice::new(seed), "");
        let ranks = setup.ranks();
        let failed = setup.play(|mut player| match player.d.is_manager() {
            true => (None, player.d.agree_to_destroy().is_err()),
            false => {
                let finished = player.finish(|_, _| 0);
                (Some(player), finished.is_err())
            }
        });
        assert_eq!(failed, vec![ranks > 1; ranks]);
    });
}
