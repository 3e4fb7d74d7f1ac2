//! Random computations, against the interpreter of the contract.

use bytes::Bytes;

use super::Setup;
use crate::compose::tests::program::{ModelCall, ModelProgram, Style};
use crate::compose::{Outcome, Report};
use crate::dice::{Dice, for_each_seed};
use crate::error::Status;
use crate::rank::Task;
use crate::transport::simulated::Process;

fn perform(program: &ModelProgram, process: &Process, callback: u32, task: &mut Task) -> i32 {
    let call = ModelCall {
        input: Bytes::copy_from_slice(task.inputs.own),
        inputs: task.inputs.others.iter().map(|input| Bytes::copy_from_slice(input)).collect(),
        index: task.inputs.index,
        error: task.inputs.error,
        ..ModelCall::default()
    };
    process.work(100 << (3 * (callback % 5)));
    match program.call(program.callbacks[callback as usize], &call) {
        _ if callback.is_multiple_of(2) && task.cancelled() => return 1,
        Report::Ended(Outcome::Value(value)) => task.set_result(&value).unwrap(),
        Report::Ended(Outcome::Failed(failure)) => {
            task.set_message(failure.message);
            return failure.code;
        }
        Report::Spawned { result, children } => {
            result.iter().for_each(|result| task.set_result(result).unwrap());
            for child in children {
                task.spawn(child.kind, &child.input, &child.rules).unwrap();
            }
        }
        _ => task.drop_item(),
    }
    0
}

#[test]
fn random_programs_give_what_the_interpreter_does() {
    let (mut inserted, mut judged, mut deadlocks) = (0, 0, 0);
    for_each_seed(0..2000, |seed| {
        let dice = &mut Dice::new(!seed);
        let (stops, may_deadlock, cancels, all_manage) =
            (dice.one_in(6), dice.one_in(6), dice.one_in(4), dice.one_in(4));
        let options = format!(
            "on_error={}{}",
            if stops { "stop" } else { "continue" },
            if all_manage { ", manager=all" } else { "" }
        );
        let mut setup = Setup::random(dice, &options);
        setup.options.deadline = dice.one_in(4).then(|| 1 << (16 + dice.below(10)));
        let has_deadline = setup.options.deadline.is_some();
        let style = Style { ranks: setup.ranks(), may_deadlock, sees_placement: false };
        let ends = setup.run(move |player| {
            let ((program, definitions), process) =
                (ModelProgram::new(seed, style), player.process.clone());
            let (dice, mut cancelled) = (&mut Dice::new(seed + player.rank() as u64), Vec::new());
            let mut callback =
                |callback, task: &mut Task| perform(&program, &process, callback, task);
            player.d.definitions = definitions;
            let inserts = player.d.is_manager() && (!all_manage || player.rank() < 3);
            for (id, insertion) in program.insertions.iter().enumerate().filter(|_| inserts) {
                player
                    .insert(
                        program.kinds[insertion.node],
                        &ModelProgram::input(id, &[]),
                        1,
                        &insertion.rules,
                    )
                    .unwrap();
                match dice.below(6) {
                    // Its errors show again at the end.
                    0 => _ = player.run(1 + dice.below(id + 1) as u64, &mut callback),
                    1 => process.work(1 << dice.below(22)),
                    2 if cancels => {
                        cancelled.push(dice.below(id + 1));
                        player.cancel(cancelled[cancelled.len() - 1] as i64);
                    }
                    _ => {}
                }
            }
            let status = player.finish(&mut callback).err().map(|error| error.status);
            let results = player.take_results();
            assert!(results.iter().map(|result| result.0).eq(0..if inserts {
                program.insertions.len() as i64
            } else {
                0
            }));
            (status, Vec::from_iter(results.into_iter().map(|result| result.2)), cancelled)
        });
        let (status, program) = (ends[0].0, ModelProgram::new(seed, style).0);
        let failed =
            ends.iter().flat_map(|end| &end.1).any(|outcome| matches!(outcome, Outcome::Failed(_)));
        let deadlocked = may_deadlock && status == Some(Status::Deadlock);
        let is_late = has_deadline && status == Some(Status::Deadline);
        assert!(deadlocked || is_late || status == failed.then_some(Status::Task), "{status:?}");
        deadlocks += u32::from(deadlocked);
        for (own_status, outcomes, cancelled) in ends.iter().filter(|end| !end.1.is_empty()) {
            assert_eq!(*own_status, status);
            judged += program.judge(outcomes, |id| {
                deadlocked || is_late || (stops && failed) || cancelled.contains(&id)
            });
            inserted += outcomes.len();
        }
    });
    assert!(judged * 100 >= inserted * 90, "only {judged} of {inserted} could be judged");
    assert!(deadlocks > 0 || inserted < 1000);
}

#[test]
fn a_large_bulk_gives_its_copies_in_order_and_apart() {
    for_each_seed(0..150, |seed| {
        let dice = &mut Dice::new(seed);
        let (count, defined_on_all) = (dice.pick(&[65, 200, 1500]), dice.one_in(2));
        Setup::random(dice, "").run(move |player| {
            let [copy, check] = ["copy", "check"].map(|name| player.register(name));
            if defined_on_all || player.d.is_manager() {
                let bulk = player.d.definitions.bulk(copy, count).unwrap();
                let kind = player.d.definitions.then(&[bulk, check]).unwrap();
                player.d.is_manager().then(|| player.insert(kind, &[], 1, &[]).unwrap());
            }
            let part = |index: i64| vec![index as u8; index as usize % 3];
            let finished = player.finish(|callback, task| match callback {
                0 => task.set_result(&part(task.inputs.index)).map_or(1, |()| 0),
                _ => {
                    let is_joined = task.inputs.own.iter().copied().eq((0..count).flat_map(part));
                    i32::from(
                        !is_joined
                            || !task
                                .inputs
                                .others
                                .iter()
                                .map(|part| part.to_vec())
                                .eq((0..count).map(part)),
                    )
                }
            });
            finished.unwrap();
        });
    });
}

/// An unbroken run gives a value, so the job must be told to run again.
#[test]
fn a_race_that_the_deadline_cuts_short_does_not_fail() {
    let (mut won, mut cut) = (0, 0);
    for_each_seed(0..300, |seed| {
        let dice = &mut Dice::new(!seed);
        let mut setup = Setup::random(dice, "");
        setup.options.deadline = Some(1 << (14 + dice.below(14)));
        let ends = setup.run(|player| {
            let ([fails, step], process) =
                (["fails", "step"].map(|name| player.register(name)), player.process.clone());
            let steps = player.d.definitions.then(&[step; 8]).unwrap();
            let race = player.d.definitions.when_any(&[fails, steps]).unwrap();
            player.d.is_manager().then(|| player.insert(race, &[], 1, &[]).unwrap());
            let finished =
                player.finish(|callback, _| (process.work(10_000), i32::from(callback == 0)).1);
            player
                .take_results()
                .pop()
                .map(|result| (finished.map_err(|error| error.status), result.2))
        });
        match ends.into_iter().flatten().next().unwrap() {
            (Ok(()), Outcome::Value(_)) => won += 1,
            (Err(Status::Deadline), Outcome::Cancelled) => cut += 1,
            other => panic!("{other:?}"),
        }
    });
    assert!(won >= 30 && cut >= 30, "{won} were won, and {cut} cut short");
}
