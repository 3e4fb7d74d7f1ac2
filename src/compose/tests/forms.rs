//! What the interpreter cannot see: order, timing, recalls, ranks and messages.

use super::rig::{Rig, failure, spawned, value};
use crate::compose::rules::{AFTER, EXCLUSIVE, PRIORITY, SHARED};
use crate::compose::{Outcome, Report};
use crate::error::Status;

#[test]
fn jobs_are_offered_by_priority_and_then_by_insertion() {
    let (mut rig, [a]) = Rig::new(["a"]);
    let urgent = rig.under(a, &[(PRIORITY, 9)]);
    for (kind, priority) in [(a, 0), (a, i64::MIN), (a, 5), (a, 0), (urgent, -3), (a, 5)] {
        rig.insert(kind, &[(PRIORITY, priority)]);
    }
    assert_eq!(rig.running(), "a4 a2 a5 a0 a3 a1");
}

#[test]
fn priority_does_not_jump_a_queue() {
    let (mut rig, [a]) = Rig::new(["a"]);
    let mutex = rig.serializer(1);
    for priority in 0..3 {
        rig.insert(a, &[(SHARED, mutex), (PRIORITY, priority)]);
    }
    assert_eq!(rig.succeed("a0"), "a1");
}

#[test]
fn the_first_error_recalls_the_rest_and_is_reported_when_they_have_ended() {
    let (mut rig, [a, b]) = Rig::new(["a", "b"]);
    let steps = rig.definitions.then(&[a, b]).unwrap();
    let all = rig.definitions.bulk(steps, 3).unwrap();
    rig.insert(all, &[]);
    rig.report("a0.1", 3, Report::Ended(failure(7)));
    assert_eq!(std::iter::from_fn(|| rig.engine.next_recall()).count(), 2);
    assert_eq!(rig.succeed("a0.2"), "a0.0");
    assert!(rig.ended().is_empty());
    rig.end("a0.0", failure(8));
    let [ended] = &rig.ended()[..] else { panic!() };
    assert_eq!((&ended.outcome, ended.rank), (&failure(7), 3));
}

#[test]
fn the_first_value_wins_and_holds_its_serializer_until_the_losers_have_ended() {
    let (mut rig, [a, b, c]) = Rig::new(["a", "b", "c"]);
    let (race, mutex) = (rig.definitions.when_any(&[a, b, c]).unwrap(), rig.serializer(1));
    rig.insert(race, &[(SHARED, mutex)]);
    rig.insert(a, &[(SHARED, mutex)]);
    rig.end("a0", failure(1));
    assert_eq!(rig.engine.next_recall(), None);
    assert_eq!(rig.succeed("c0"), "b0");
    assert_eq!(rig.engine.next_recall(), Some(rig.running[0].ticket));
    assert_eq!(rig.succeed("b0"), "a1");
    assert_eq!(rig.outcomes(), [value("c0")]);
}

#[test]
fn after_a_cancellation_nothing_starts_and_a_last_value_stands() {
    let (mut rig, [a, b]) = Rig::new(["a", "b"]);
    let steps = rig.definitions.then(&[a, b]).unwrap();
    let guarded = rig.definitions.upon_error(a, b).unwrap();
    for kind in [steps, steps, guarded, a] {
        rig.insert(kind, &[]);
    }
    rig.insert(a, &[(AFTER, 1)]);
    rig.succeed("a1");
    rig.engine.cancel_all(&rig.definitions);
    assert_eq!(rig.ended().iter().map(|e| (e.id, e.rank)).collect::<Vec<_>>(), [(4, -1)]);
    rig.succeed("a0 b1");
    rig.end("a2", failure(1));
    rig.report("a3", 0, spawned(None, &[(b, &[])]));
    assert_eq!(rig.running(), "");
    let stop = || Outcome::Cancelled;
    assert_eq!(rig.outcomes(), [stop(), value("b1"), stop(), stop()]);
}

#[test]
fn children_go_before_their_uncles_and_in_the_order_of_their_birth() {
    let (mut rig, [a, b, c, d]) = Rig::new(["a", "b", "c", "d"]);
    rig.insert(a, &[]);
    let mut order = Vec::new();
    rig.run(|_, job| {
        order.push(job.callback);
        match job.callback {
            0 => spawned(None, &[(b, &[]), (b, &[]), (d, &[])]),
            1 => spawned(None, &[(c, &[]), (d, &[])]),
            _ => Report::Ended(value("")),
        }
    });
    assert_eq!(order, [0, 1, 2, 3, 1, 2, 3, 3]);
}

#[test]
fn a_child_that_the_manager_has_not_defined_fails_its_parent() {
    let (mut rig, [a]) = Rig::new(["a"]);
    rig.insert(a, &[]);
    rig.report("a0", 0, spawned(None, &[(a, &[]), (2_000_000_000, &[])]));
    assert_eq!(rig.running(), "");
    let [Outcome::Failed(why)] = &rig.outcomes()[..] else { panic!() };
    assert_eq!(why.status, Status::Argument);
    assert!(why.message.contains("child 1: kind 2000000000 is not defined"), "{}", why.message);
}

#[test]
fn a_deadlock_is_named_and_cancelled_and_the_serializers_are_free_again() {
    let (mut rig, [a, b]) = Rig::new(["a", "b\n%s"]);
    let [x, y] = [(); 2].map(|()| rig.serializer(1));
    for (outer, inner) in [(x, y), (y, x)] {
        let second = rig.under(b, &[(EXCLUSIVE, inner)]);
        let steps = rig.definitions.then(&[a, second]).unwrap();
        rig.insert(steps, &[(EXCLUSIVE, outer)]);
    }
    (0..20).for_each(|_| _ = rig.insert(a, &[(SHARED, x)]));
    assert_eq!(rig.engine.break_deadlock(&rig.definitions, 0), None);
    assert_eq!(rig.succeed("a0 a1"), "");
    let message = rig.engine.break_deadlock(&rig.definitions, 0).unwrap();
    let (part, whole) = (r#""b\n%s""#, r#"("then(a, constrain(b\n%s))")"#);
    let start = format!(
        "deadlock: {part} in task 0 {whole} waits for serializer {y}, held by task 1 {whole}; \
         {part} in task 1 {whole} waits for serializer {x}, held by task 0 {whole}; "
    );
    assert!(message.starts_with(&start) && message.contains("16 more"), "{message}");
    assert_eq!(rig.outcomes(), vec![Outcome::Cancelled; 22]);
    rig.insert(a, &[(EXCLUSIVE, x), (EXCLUSIVE, y)]);
    assert_eq!(rig.running(), "a22");
}

#[test]
fn a_writer_that_insists_does_not_deadlock_the_computation_it_waits_for() {
    let (mut rig, [a, b, w]) = Rig::new(["a", "b", "w"]);
    let locks = [(); 2].map(|()| rig.serializer(i64::MAX));
    let inner = rig.under(b, &[(SHARED, locks[1])]);
    let steps = rig.definitions.then(&[a, inner]).unwrap();
    rig.insert(a, &[(SHARED, locks[0])]);
    rig.insert(w, &[(EXCLUSIVE, locks[0]), (EXCLUSIVE, locks[1])]);
    let mut reader = 0;
    for round in 1..=8 {
        let next = rig.insert(if round == 8 { steps } else { a }, &[(SHARED, locks[round % 2])]);
        rig.succeed(&format!("a{}", std::mem::replace(&mut reader, next)));
    }
    rig.insert(a, &[(SHARED, locks[1])]);
    assert_eq!(rig.running(), "a9");
    assert_eq!(rig.succeed("a9"), "b9 a10");
    assert_eq!(rig.succeed("b9 a10"), "w1");
}
