use super::task_model::{Manager, number, value};
use super::*;
use crate::compose::{AFTER, INPUT, JobFailure, NOT_WITH, Outcome};
use crate::dice::{Dice, for_each_seed};
use crate::error::Status;

const EXCLUSIVE: i32 = 5;
const IN_ORDER: i32 = 6;
const ON_RANK: i32 = 8;

/// Inserts a seeded graph, and returns the tasks that take turns.
fn insert_graph(manager: &mut Manager, seed: u64) -> Vec<Id> {
    let (dice, mut in_order) = (&mut Dice::new(!seed), Vec::new());
    let serializer = manager.definitions.serializer(1).unwrap();
    for id in 0..1 + dice.below(80) {
        let named = (0..dice.below(3).min(id))
            .map(|_| (dice.pick(&[AFTER, INPUT, INPUT, NOT_WITH]), dice.below(id) as i64));
        let mut rules = Vec::from_iter(named);
        let mut kind = manager.kinds[0];
        match dice.below(12) {
            0 => rules.push((ON_RANK, 0)),
            1 | 2 => {
                rules.push((IN_ORDER, serializer));
                in_order.push(id as Id);
                kind = manager.kinds[1];
            }
            _ => {}
        }
        manager.insert(kind, dice.below(30) as u64, &rules);
    }
    in_order
}

#[test]
fn every_job_that_finishes_equals_an_unbroken_run_whatever_came_before() {
    for_each_seed(0..200, |seed| {
        let (dice, mut site, mut parameter) = (&mut Dice::new(seed), Site::new(), 0);
        for job in 0..6 {
            parameter = if dice.one_in(3) { dice.below(3) as u64 } else { parameter };
            // No check can see what an exclusive task does with a parameter, so it has none.
            let body = |callback, input, inputs| match input {
                0 => Outcome::Failed(Box::new(JobFailure {
                    status: Status::Task,
                    code: 1,
                    message: String::new(),
                })),
                _ => value(mix(input + if callback == 0 { 100 * parameter } else { 0 }, inputs)),
            };
            let mut unbroken = Manager::new(&Site::new(), 2, Fate::Finishes, &body);
            insert_graph(&mut unbroken, seed);
            let mut manager = Manager::new(&site, 1 + dice.below(5), Fate::any(dice, 50), &body);
            manager.jitter = job;
            let in_order = insert_graph(&mut manager, seed);
            let cancelled = dice.one_in(8).then(|| {
                manager.run(1) && {
                    manager.cancel(*in_order.last().unwrap_or(&0));
                    true
                }
            });
            if let (Some(outcomes), None) = (manager.finish(), cancelled) {
                assert_eq!(Some(outcomes), unbroken.finish());
            }
            assert!(manager.end(&mut site).iter().filter(|id| in_order.contains(id)).is_sorted());
        }
    });
}

/// Keeps eight points in hand, each chosen from all the results taken so far.
fn search(site: &mut Site, fate: Fate, jitter: u64, takes_all: bool) -> Vec<u64> {
    let mut manager = Manager::new(site, 4, fate, &|_, input, _| value(mix(input, 1)));
    let (mut path, mut made) = (vec![0], 0);
    manager.jitter = jitter;
    while path.len() <= 100 && !manager.is_halted {
        while made < (path.len() + 7).min(100) {
            made += 1;
            manager.insert(manager.kinds[0], mix(path[path.len() - 1], made as u64), &[]);
        }
        if !manager.run(if takes_all { 1 + made % 3 } else { 1 }) {
            break;
        }
        for ended in std::iter::from_fn(|| manager.take()).take(if takes_all { 8 } else { 1 }) {
            let Outcome::Value(bytes) = ended.outcome else { continue };
            path.push(mix(path[path.len() - 1], number(&bytes)));
        }
    }
    manager.end(site);
    path
}

#[test]
fn a_search_retraces_its_path_over_any_number_of_jobs() {
    for_each_seed(0..40, |seed| {
        let (dice, mut site, takes_all) = (&mut Dice::new(seed), Site::new(), seed % 2 == 0);
        let mut path = Vec::new();
        for (jitter, fate) in (0..).zip([
            Fate::Kill(20 + dice.below(20)),
            Fate::Kill(15 + dice.below(20)),
            Fate::Finishes,
        ]) {
            let longer = search(&mut site, fate, jitter, takes_all);
            assert!(longer.starts_with(&path) && longer.len() > path.len());
            path = longer;
        }
        assert_eq!(search(&mut site, Fate::Finishes, 9, takes_all), path);
        assert_eq!((site.tally.restored, site.tally.checked), (100, 3));
    });
}

/// Runs a chain of 200, each of which takes the last as input, and returns those that started.
fn chain(site: &mut Site, body: &dyn Fn(u32, u64, u64) -> Outcome) -> (Outcome, Vec<Id>) {
    let mut manager = Manager::new(site, 4, Fate::Finishes, body);
    for id in 0..200 {
        manager.insert(manager.kinds[0], id as u64, &[(INPUT, id - 1)][..id.min(1) as usize]);
    }
    (manager.finish().unwrap()[&199].clone(), manager.end(site))
}

#[test]
fn a_sample_reaches_the_far_end_of_a_graph() {
    let mut site = Site::new();
    let (total, _) = chain(&mut site, &|_, input, last| value(last + input));
    let (restored, mut sample) = chain(&mut site, &|_, input, last| value(last + input));
    sample.sort();
    assert!(restored == total && sample.iter().map(|id| id * 6 / 200).eq(0..6), "{sample:?}");
    let (edited, _) = chain(&mut site, &|_, input, last| value(last + input + input / 150));
    assert_eq!((edited, site.tally.set_aside), (value(199 * 100 + 50), 200));
    assert!(site.said.contains(r#"set aside recorded results of kind "first""#), "{}", site.said);
}

#[test]
fn side_effects_are_never_repeated_as_a_check_and_a_rank_is_always_set_up() {
    let mut site = Site::new();
    let body =
        |_, input, _| if input == 0 { Outcome::Value(Default::default()) } else { value(input) };
    for expected in [&[0, 1, 2, 3, 4, 5][..], &[4, 5]] {
        let mut manager = Manager::new(&site, 2, Fate::Finishes, &body);
        let (kind, file) = (manager.kinds[0], manager.definitions.serializer(1).unwrap());
        let within = |manager: &mut Manager, (type_, value)| {
            let part =
                manager.definitions.constrain(kind, &[crate::compose::RawRule { type_, value }]);
            manager.definitions.then(&[part.unwrap()]).unwrap()
        };
        let [writes, loads] =
            [(IN_ORDER, file), (ON_RANK, 1)].map(|rule| within(&mut manager, rule));
        let insertions = [
            (kind, 0, None),
            (kind, 1, Some((EXCLUSIVE, file))),
            (kind, 2, Some((EXCLUSIVE - 1, file))),
            (writes, 3, None),
            (kind, 4, Some((ON_RANK, 1))),
            (loads, 5, None),
        ];
        for (kind, input, rule) in insertions {
            manager.insert(kind, input, rule.as_slice());
        }
        assert_eq!(manager.finish().unwrap().len(), 6);
        let mut started = manager.end(&mut site);
        started.sort();
        assert_eq!(started, expected);
    }
}

/// The job that found the change was killed before it came to the task that writes the result.
#[test]
fn a_record_stands_only_on_the_inputs_that_it_was_made_from() {
    let mut site = Site::new();
    for (parameter, fate) in [(1, Fate::Finishes), (2, Fate::Kill(1)), (2, Fate::Finishes)] {
        let body = |callback, _, inputs| value(if callback == 0 { parameter } else { 10 * inputs });
        let mut manager = Manager::new(&site, 1, fate, &body);
        let file = manager.definitions.serializer(1).unwrap();
        let source = manager.insert(manager.kinds[0], 0, &[]);
        manager.insert(manager.kinds[1], 0, &[(INPUT, source), (EXCLUSIVE, file)]);
        let written = manager.finish().map(|outcomes| outcomes[&1].clone());
        assert_eq!(written, (fate == Fate::Finishes).then(|| value(10 * parameter)));
        manager.end(&mut site);
    }
}

/// The second converts a file that the first writes, so no check can see that it is stale.
#[test]
fn what_comes_after_an_edited_task_runs_again_even_after_a_kill_between_them() {
    let body = |callback, input, _| match callback {
        0 => value(input),
        _ => Outcome::Value(Default::default()),
    };
    let job = |site: &mut Site, input, fate| {
        let mut manager = Manager::new(site, 1, fate, &body);
        let writes = manager.insert(manager.kinds[0], input, &[]);
        manager.insert(manager.kinds[1], 0, &[(AFTER, writes)]);
        manager.finish();
        manager.end(site).contains(&1)
    };
    let site = &mut Site::new();
    assert_eq!(
        [1, 1, 2, 2].map(|input| job(site, input, Fate::Finishes)),
        [true, false, true, false]
    );
    job(site, 3, Fate::Kill(1));
    assert_eq!([3, 3].map(|input| job(site, input, Fate::Finishes)), [true, false]);
}

/// A rank stops the rest before its failure reaches the manager.
#[test]
fn a_check_that_fails_after_a_stop_is_not_hidden_by_one_that_agreed() {
    let (mut site, calls) = (Site::new(), std::cell::Cell::new(0));
    let body = |_, input, _| match calls.replace(calls.get() + 1) {
        101 => Status::Task.because("").into(),
        _ => value(input + 1),
    };
    for job in 0..2 {
        let mut manager = Manager::new(&site, 3, Fate::Finishes, &body);
        (0..100).for_each(|input| _ = manager.insert(manager.kinds[0], input, &[]));
        manager.halts_on_failure = true;
        manager.run(usize::MAX);
        let failed = std::iter::from_fn(|| manager.take())
            .filter(|ended| matches!(ended.outcome, Outcome::Failed(_)));
        assert_eq!(failed.count(), job);
        manager.end(&mut site);
    }
}

#[test]
fn a_resume_reads_little_more_than_the_program_has_taken() {
    let mut site = Site::new();
    for mode in [Resume::Strict, Resume::Strict, Resume::Trusted] {
        site.mode = mode;
        let mut manager = Manager::new(&site, 2, Fate::Finishes, &|_, input, _| value(input + 1));
        manager.room = 8 * 20;
        (0..500).for_each(|input| _ = manager.insert(manager.kinds[0], input, &[]));
        for taken in 0..500 {
            assert!(manager.run(1) && manager.take().is_some());
            assert!(manager.restored() <= taken + 50, "{} after {taken}", manager.restored());
        }
        manager.end(&mut site);
    }
    assert_eq!(site.tally.restored, 500);
}

#[test]
fn each_session_of_a_kind_has_its_own_check() {
    let mut site = Site::new();
    for parameter in [1, 2] {
        let body = |_, input, _| value(if input < 50 { input + 1 } else { input * parameter });
        let mut manager = Manager::new(&site, 3, Fate::Finishes, &body);
        for inputs in [0..50, 50..100] {
            inputs.clone().for_each(|input| _ = manager.insert(manager.kinds[0], input, &[]));
            assert_eq!(manager.finish().unwrap()[&(inputs.start as Id)], body(0, inputs.start, 0));
        }
        manager.end(&mut site);
    }
    assert_eq!((site.tally.restored, site.tally.set_aside), (50, 50));
}

#[test]
fn within_three_jobs_all_but_a_deadly_task_is_recorded_and_it_is_named() {
    for (poison, ranks) in (0..40).flat_map(|poison| [(poison, 1), (poison, 4)]) {
        let mut site = Site::new();
        for job in 0..4 {
            let fate = if job < 3 { Fate::Poison(poison) } else { Fate::Finishes };
            let mut manager = Manager::new(&site, ranks, fate, &|_, input, _| value(input + 1));
            (0..40).for_each(|input| _ = manager.insert(manager.kinds[0], input, &[]));
            assert_eq!(manager.finish().is_some(), job == 3);
            manager.end(&mut site);
            let name = format!(r#"starting now: task {poison} of kind "first", which"#);
            assert!(job != 2 || site.said.contains(&name), "{poison} on {ranks}: {}", site.said);
        }
        assert_eq!(site.tally.restored, 39, "{poison} on {ranks}");
    }
}
