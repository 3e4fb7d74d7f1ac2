//! Random computations on the simulated link, against the interpreter of the contract.

use bytes::Bytes;

use super::cluster::{Cluster, Layout, Visit};
use crate::compose::tests::program::{Call, Program, Style};
use crate::compose::{Definitions, Outcome, Report};
use crate::dice::{Dice, for_each_seed};
use crate::error::Status;
use crate::tasks::Task;

fn perform(program: &Program, visit: Visit, task: &mut Task) -> i32 {
    let call = Call {
        input: Bytes::copy_from_slice(task.inputs.own),
        inputs: task.inputs.others.iter().map(|input| Bytes::copy_from_slice(input)).collect(),
        index: task.inputs.index,
        error: task.inputs.error,
        ..Call::default()
    };
    (visit.work)(100 << (3 * (visit.callback % 5)));
    match program.call(program.callbacks[visit.callback as usize], &call) {
        _ if visit.callback.is_multiple_of(2) && task.cancelled() => return 1,
        Report::Ended(Outcome::Value(value)) => task.set_result(&value).unwrap(),
        Report::Ended(Outcome::Failed(failure)) => {
            task.set_message(failure.message);
            return failure.code;
        }
        Report::Ended(_) => task.drop_item(),
        Report::Spawned { result, children } => {
            result.iter().for_each(|result| task.set_result(result).unwrap());
            for child in children {
                task.spawn(child.kind, &child.input, &child.rules).unwrap();
            }
        }
    }
    0
}

#[test]
fn random_programs_give_what_the_interpreter_does() {
    let (mut inserted, mut judged) = (0, 0);
    for_each_seed(0..1500, |seed| {
        let dice = &mut Dice::new(!seed);
        let (stops, may_deadlock, cancels) = (dice.one_in(6), dice.one_in(6), dice.one_in(4));
        let mut layout =
            Layout::new(dice, if stops { "on_error=stop" } else { "on_error=continue" });
        layout.options.deadline = dice.one_in(4).then(|| 1 << (14 + dice.below(12)));
        let has_deadline = layout.options.deadline.is_some();
        let style = Style { ranks: layout.ranks(), may_deadlock, sees_placement: false };
        let (program, definitions) = Program::new(seed, style);
        let callback = &|visit: Visit, task: &mut Task| perform(&program, visit, task);
        let cluster = Cluster::new(seed, layout, &definitions, callback);
        let mut cancelled = Vec::new();
        for (id, insertion) in program.insertions.iter().enumerate() {
            let input = Program::input(id, &[]);
            cluster.insert(program.kinds[insertion.node], &input, 1, &insertion.rules);
            match dice.below(6) {
                0 => cluster.run(1 + dice.below(id + 1) as u64),
                1 => cluster.pass(cluster.network.delay()),
                2 if cancels => {
                    cancelled.push(dice.below(id + 1));
                    cluster.cancel(cancelled[cancelled.len() - 1] as i64);
                }
                _ => {}
            }
        }
        let status = cluster.finish().err().map(|error| error.status);
        let mut results = cluster.take_results();
        results.sort_by_key(|result| result.0);
        assert!(results.iter().map(|result| result.0).eq(0..program.insertions.len() as i64));
        let outcomes: Vec<Outcome> = results.into_iter().map(|result| result.2).collect();
        let failed = outcomes.iter().any(|outcome| matches!(outcome, Outcome::Failed(_)));
        let deadlocked = may_deadlock && status == Some(Status::Deadlock);
        let is_late = has_deadline && status == Some(Status::Deadline);
        assert!(deadlocked || is_late || status == failed.then_some(Status::Task), "{status:?}");
        let all_interrupted = deadlocked || is_late || (stops && failed);
        judged += program.judge(&outcomes, |id| all_interrupted || cancelled.contains(&id));
        inserted += outcomes.len();
    });
    assert!(judged * 100 >= inserted * 90, "only {judged} of {inserted} could be judged");
}

/// An unbroken run gives a value, so the job must be told to run again.
#[test]
fn a_race_that_the_deadline_cuts_short_does_not_fail() {
    let (mut won, mut cut) = (0, 0);
    for_each_seed(0..300, |seed| {
        let dice = &mut Dice::new(!seed);
        let mut layout = Layout::new(dice, "");
        layout.options.deadline = Some(1 << (10 + dice.below(20)));
        let mut definitions = Definitions::new(layout.ranks());
        let [fails, step] = ["fails", "step"].map(|name| definitions.register(name).unwrap());
        let steps = definitions.then(&[step; 8]).unwrap();
        let race = definitions.when_any(&[fails, steps]).unwrap();
        let callback = &|visit: Visit, _: &mut Task| {
            (visit.work)(10_000);
            i32::from(visit.callback == 0)
        };
        let cluster = Cluster::new(seed, layout, &definitions, callback);
        cluster.insert(race, &[], 1, &[]);
        match (cluster.finish().map_err(|error| error.status), &cluster.take_results()[0].2) {
            (Ok(()), Outcome::Value(_)) => won += 1,
            (Err(Status::Deadline), Outcome::Cancelled) => cut += 1,
            other => panic!("{other:?}"),
        }
    });
    assert!(won >= 30 && cut >= 30, "{won} were won, and {cut} cut short");
}
