use super::loop_model::Loop;
use super::*;
use crate::dice::{Dice, for_each_seed};

const FORMS: [(u64, u64, u64); 5] = [(1, 8, 0), (3, 8, 0), (3, 0, 8), (1, 0, 200), (4, 3, 200)];

#[test]
fn every_job_that_finishes_equals_an_unbroken_run_whatever_came_before() {
    for_each_seed(0..150, |seed| {
        let (dice, mut site) = (&mut Dice::new(seed), Site::new());
        let ((grain, gathered, joined), end) = (dice.pick(&FORMS), dice.below(400) as i64 - 4);
        let form = LoopForm { begin: -5, end, grain, gathered, joined };
        let (mut parameter, item_time) = (0, dice.pick(&[MS, 30 * MS, 700 * MS]));
        for _ in 0..6 {
            parameter = if dice.one_in(3) { dice.below(3) as u64 } else { parameter };
            let work = Loop {
                form,
                body: &|item| mix(item, parameter),
                item_time,
                is_dynamic: dice.one_in(2),
            };
            let (ranks, fate) = (1 + dice.below(6), Fate::any(dice, form.items() as usize));
            let Some(answer) = work.job(&mut site, ranks, fate).answer else {
                assert!(fate != Fate::Finishes);
                continue;
            };
            assert_eq!(answer, work.unbroken());
            let again = work.job(&mut site, 1 + dice.below(6), Fate::Finishes);
            assert_eq!(again.answer, Some(answer));
            assert_eq!((site.tally.restored, site.tally.recorded), (end.abs_diff(-5), 0));
        }
    });
}

#[test]
fn a_sample_is_small_and_spread_and_starts_first() {
    for (items, size) in [(1, 1), (40, 1), (100, 3), (100_000, 8)] {
        let (mut site, work) = (Site::new(), Loop::map(items, &|item| item + 1));
        work.job(&mut site, 4, Fate::Finishes);
        let sample = work.job(&mut site, 1, Fate::Finishes).started;
        assert!(sample.iter().map(|item| item * size / items as u64).eq(0..size), "{sample:?}");
        assert!(site.said.contains("restoring") && site.said.lines().count() == 1, "{}", site.said);
    }
    let (mut site, work) = (Site::new(), Loop { is_dynamic: true, ..Loop::map(100, &|item| item) });
    work.job(&mut site, 4, Fate::Deadline(60));
    let resumed = work.job(&mut site, 4, Fate::Finishes);
    assert_eq!((&resumed.started[..4], resumed.time), (&[30, 60, 61, 62][..], 11 * MS));
}

#[test]
fn a_sample_finds_the_one_result_that_is_not_like_the_rest() {
    for background in [0, 300] {
        let mut site = Site::new();
        for parameter in [1, 2] {
            let body = |item| if item == 7777 { parameter } else { background };
            let work = Loop::map(20_000, &body);
            assert_eq!(work.job(&mut site, 2, Fate::Finishes).answer, Some(work.unbroken()));
        }
        assert_eq!((site.tally.set_aside, site.tally.restored), (20_000, 0));
        assert!(
            site.said.contains("set aside") && site.said.contains("index 7777 gave other"),
            "{}",
            site.said
        );
    }
}

/// Each step changes one cell, and the program restarts from a file of its own.
#[test]
fn steps_that_differ_in_one_index_are_told_apart() {
    let steps = |site: &mut Site, steps: Range<u64>| {
        let mut job = site.open(2);
        for (ordinal, step) in (0..).zip(steps) {
            let body = |item| mix(item, u64::from(item % 10 == 0 && item <= 10 * step));
            let work = Loop::map(500, &body);
            assert_eq!(
                work.run(&mut job, ordinal, Fate::Finishes).answer,
                Some(work.unbroken()),
                "{step}"
            );
        }
        site.end(job, false);
    };
    for restart in [1, 7, 19] {
        let mut site = Site::new();
        steps(&mut site, 0..20);
        steps(&mut site, restart..20);
    }
}

#[test]
fn a_key_finds_a_step_after_a_restart_and_keeps_out_what_no_sample_would_see() {
    let mut site = Site::new();
    for (first, restored) in [(0, 0), (3, 200)] {
        let mut job = site.open(2);
        for step in first..first + 5 {
            job.begin_scope(Scope::Key(step.into(), 0));
            let body = |item| item + u64::from(item == step);
            let work = Loop::map(100, &body);
            assert_eq!(
                work.run(&mut job, step - first, Fate::Finishes).answer,
                Some(work.unbroken())
            );
        }
        site.end(job, false);
        assert_eq!((site.tally.restored, site.tally.set_aside), (restored, 0));
    }
}

#[test]
fn what_was_set_aside_is_kept_and_is_never_trusted_beside_its_successor() {
    let mut site = Site::new();
    let (old, new) = (Loop::map(100, &|item| item), Loop::map(100, &|item| 1000 + item));
    old.job(&mut site, 2, Fate::Deadline(70));
    new.job(&mut site, 2, Fate::Deadline(50));
    site.mode = Resume::Trusted;
    let trusted = new.job(&mut site, 2, Fate::Finishes);
    assert_eq!((trusted.answer, trusted.started.len()), (Some(new.unbroken()), 50));
    site.mode = Resume::Strict;
    assert_eq!(old.job(&mut site, 2, Fate::Finishes).answer, Some(old.unbroken()));
    assert_eq!(site.tally.restored, 70);
}

#[test]
fn large_values_are_recorded_joined_with_enough_apart_for_a_sample() {
    let form = LoopForm { begin: 0, end: 2000, grain: 1, gathered: 0, joined: 14_000 };
    let (mut site, work) = (Site::new(), Loop { form, ..Loop::map(0, &|item| item + 1) });
    work.job(&mut site, 4, Fate::Finishes);
    assert!(site.bytes() < 2000 * 14_000 / 25, "{} bytes", site.bytes());
    let resumed = work.job(&mut site, 4, Fate::Finishes);
    assert_eq!((resumed.answer, resumed.started.len()), (Some(work.unbroken()), 8));
}

#[test]
fn within_three_jobs_all_but_a_deadly_item_is_recorded_and_it_is_named() {
    for (items, ranks, item_time) in
        [(40, 4, 700 * MS), (40, 1, 700 * MS), (300, 8, 50 * MS), (900, 3, MS)]
    {
        for (poison, is_dynamic) in
            (0..items).step_by(items as usize / 13).flat_map(|n| [(n, false), (n, true)])
        {
            let (mut site, work) = (
                Site::new(),
                Loop { item_time, is_dynamic, ..Loop::map(items as i64, &|item| item) },
            );
            (0..3).for_each(|_| {
                assert!(work.job(&mut site, ranks, Fate::Poison(poison)).answer.is_none())
            });
            let case = format!("item {poison} of {items}, dynamic {is_dynamic}: {}", site.said);
            assert!(site.said.contains(&format!("starting now: index {poison}, which")), "{case}");
            assert_eq!(work.job(&mut site, ranks, Fate::Finishes).answer, Some(work.unbroken()));
            assert_eq!(site.tally.restored, items - 1, "{case}");
            assert!(!site.folder.path().join("running").exists());
        }
    }
}

#[test]
fn an_ordinary_kill_costs_long_items_little_and_a_deadly_one_is_found_all_the_same() {
    const HOUR: u64 = 3_600_000 * MS;
    let (mut site, work) = (Site::new(), Loop { item_time: HOUR, ..Loop::map(6400, &|item| item) });
    work.job(&mut site, 64, Fate::Kill(3200));
    assert!(work.job(&mut site, 64, Fate::Finishes).time <= 52 * HOUR);
    let mut site = Site::new();
    (0..6).for_each(|_| _ = work.job(&mut site, 64, Fate::Poison(1234)));
    assert!(site.said.contains("starting now: index 1234, which"), "{}", site.said);
}

#[test]
fn a_deadline_says_when_checks_took_the_job() {
    let (mut site, work) = (Site::new(), Loop::map(1, &|_| 1));
    for is_resumed in [false, true] {
        let mut job = site.open(1);
        (0..5).for_each(|ordinal| _ = work.run(&mut job, ordinal, Fate::Finishes));
        assert_eq!(
            job.remark_on_deadline(Stopped::JournalledLoop).contains("resume=trusted"),
            is_resumed
        );
        site.end(job, false);
    }
}
