//! Complete, sound and greedy, on random mixes of all rules.

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestError, TestRunner};

use super::{Fault, ModelRules, ModelStage, ModelVerdict, SideBySide, Use};

const PLACES: [u64; 4] = [i64::MAX as u64, 3, 1, 2];

#[derive(Clone, Debug)]
enum RandomStep {
    Add {
        after: Vec<Index>,
        not_with: Vec<Index>,
        uses: Vec<(usize, Use)>,
    },
    /// Any active task, so that some are reported very late.
    Complete {
        which: Index,
        succeeded: bool,
    },
    CancelPending(Index),
}

/// Each step says whether the scheduler is asked for its decisions before the next.
fn scripts() -> impl Strategy<Value = Vec<(RandomStep, bool)>> {
    (1..=PLACES.len(), 0..3usize, 0..3usize, 1..6usize).prop_flat_map(
        |(serializers, most_after, most_rivals, sharers)| {
            let uses = [vec![Use::Shared; sharers], vec![Use::Exclusive, Use::InOrder]].concat();
            let add = (
                vec(any::<Index>(), 0..=most_after),
                vec(any::<Index>(), 0..=most_rivals),
                btree_map(0..serializers, select(uses), 0..=serializers),
            )
                .prop_map(|(after, not_with, uses)| RandomStep::Add {
                    after,
                    not_with,
                    uses: uses.into_iter().collect(),
                });
            let complete = (any::<Index>(), prop::bool::weighted(0.9))
                .prop_map(|(which, succeeded)| RandomStep::Complete { which, succeeded });
            let cancel = any::<Index>().prop_map(RandomStep::CancelPending);
            let step = prop_oneof![10 => add, 7 => complete, 1 => cancel];
            vec((step, prop::bool::weighted(0.8)), 0..120)
        },
    )
}

fn play(script: Vec<(RandomStep, bool)>, fault: Option<Fault>) -> ModelVerdict {
    let mut trial = SideBySide::new(&PLACES, fault);
    let pick = |from: &[usize], which: Index| (!from.is_empty()).then(|| *which.get(from));
    for (step, settle) in script {
        let active = trial.active();
        let pending: Vec<usize> = trial.reference.all(ModelStage::Pending).collect();
        let ending = match step {
            RandomStep::Add { after, not_with, uses } => {
                let live = [active, pending].concat();
                let name = |all: Vec<Index>| all.iter().filter_map(|&i| pick(&live, i)).collect();
                trial.add(ModelRules { after: name(after), not_with: name(not_with), uses });
                None
            }
            RandomStep::Complete { which, succeeded } => pick(&active, which).zip(Some(succeeded)),
            RandomStep::CancelPending(which) => pick(&pending, which).zip(Some(false)),
        };
        if let Some((task, succeeded)) = ending {
            trial.complete(task, succeeded);
        }
        if settle {
            trial.settle()?;
        }
    }
    trial.settle()?;
    while let Some(&youngest) = trial.active().last() {
        trial.complete(youngest, true);
        trial.settle()?;
    }
    let scheduler = &trial.scheduler;
    let forgotten = scheduler.tasks.is_empty()
        && scheduler.prompts.is_empty()
        && scheduler.queues.is_empty()
        && scheduler.serializers.iter().all(|s| s.demand == 0);
    let free = scheduler.serializers.iter().all(|s| s.admits(true, 0) && s.admits(false, u64::MAX));
    if forgotten && free { Ok(()) } else { Err("something is left behind".into()) }
}

/// Searches for a script whose verdict contains `sought`. PROPTEST_CASES makes the search longer.
fn search(fault: Option<Fault>, sought: &str) -> Result<(), TestError<Vec<(RandomStep, bool)>>> {
    let mut config = Config { failure_persistence: None, ..Config::default() };
    config.rng_seed = RngSeed::Fixed(2504);
    config.cases = config.cases.max(3000);
    if fault.is_some() {
        config.max_shrink_iters = 0;
    }
    TestRunner::new(config).run(&scripts(), |script| match play(script, fault) {
        Err(verdict) if verdict.contains(sought) => Err(TestCaseError::fail(verdict)),
        _ => Ok(()),
    })
}

#[test]
fn the_scheduler_is_complete_sound_greedy_and_fair() {
    search(None, "").unwrap_or_else(|found| panic!("{found:?}"));
}

#[test]
fn the_same_scripts_catch_broken_schedulers() {
    for (fault, property) in [
        (Fault::ForgetsSecondPredecessor, "not sound"),
        (Fault::ForgetsRivals, "not sound"),
        (Fault::ForgetsSecondSerializer, "not sound"),
        (Fault::LetsWritersShare, "not sound"),
        (Fault::ServesNewestFirst, "not fair"),
        (Fault::HasOnePlaceTooMany, "not sound"),
        (Fault::IgnoresTurns, "not sound"),
        (Fault::RunsAfterFailure, "not sound"),
        (Fault::HasOnePlaceOnly, "not greedy"),
        (Fault::OrdersRivals, "not greedy"),
        (Fault::OrdersAllWriters, "not greedy"),
        (Fault::KeepsPlacesOfFailures, "not complete"),
        (Fault::SkipsTurnsOfFailures, "not complete"),
    ] {
        let caught = matches!(search(Some(fault), property), Err(TestError::Fail(..)));
        assert!(caught, "no script shows that a scheduler that {fault:?} is {property}");
    }
}
