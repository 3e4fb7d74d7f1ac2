//! Each task runs once, in its own session, with its whole input, and every run ends. Inputs and
//! results are patterns, so a slot that is reused too early shows.

use std::cell::RefCell;

use super::cluster::{Cluster, Layout, Visit};
use crate::compose::tests::{AFTER, ON_RANK, PRIORITY, RANKS};
use crate::compose::{Definitions, Outcome, RawRule};
use crate::dice::{Dice, for_each_seed};
use crate::error::Status;
use crate::options::{OnError, Order};
use crate::tasks::Task;

/// Nanoseconds, for each registered kind.
const LENGTHS: [u64; 4] = [50, 3_000, 100_000, 2_000_000];
const SIZES: [usize; 10] = [8, 8, 8, 15, 16, 17, 64, 250, 1500, 20_000];

#[derive(Clone, Default)]
struct Plan {
    session: u64,
    input_size: usize,
    result_size: usize,
    /// How many of its tries fail.
    failures: u32,
    after: Option<usize>,
    on_rank: Option<usize>,
    ranks: usize,
    is_cancelled: bool,
    /// For each try, the rank of member 0; and the calls on all members.
    tries: Vec<usize>,
    calls: usize,
    outcome: Option<Outcome>,
}

fn pattern(id: usize, size: usize) -> Vec<u8> {
    let rest = (0..).map(|at: usize| (at * 31 + (at >> 8) + id * 7) as u8);
    id.to_le_bytes().into_iter().chain(rest).take(size).collect()
}

fn perform(plans: &RefCell<Vec<Plan>>, visit: Visit, task: &mut Task) -> i32 {
    let id = usize::from_le_bytes(task.inputs.own[..8].try_into().unwrap());
    let leads = visit.group.first().is_none_or(|&first| first == visit.rank);
    (visit.work)(LENGTHS[visit.callback as usize]);
    let plans = &mut plans.borrow_mut();
    let plan = &mut plans[id];
    assert!(task.inputs.own == pattern(id, plan.input_size), "task {id} has a wrong input");
    assert_eq!(visit.session, plan.session, "task {id} runs in another session");
    assert_eq!(visit.group.len().max(1), plan.ranks);
    assert!(plan.outcome.is_none(), "task {id} runs after its end");
    plan.calls += 1;
    if !leads {
        return 0;
    }
    assert!(plan.on_rank.is_none_or(|rank| rank == visit.rank));
    plan.tries.push(visit.rank);
    task.set_result(&pattern(!id & 0xffff, plan.result_size)).unwrap();
    i32::from(plan.tries.len() as u32 <= plan.failures)
}

struct Run<'a> {
    cluster: &'a Cluster<'a>,
    definitions: &'a Definitions,
    plans: &'a RefCell<Vec<Plan>>,
    dice: Dice,
    ranks: usize,
    has_rules: bool,
    has_failures: bool,
    in_order: bool,
    yielded: usize,
}

impl Run<'_> {
    fn insert(&mut self) {
        let (dice, first) = (&mut self.dice, self.plans.borrow().len());
        let (callback, input_size) = (dice.below(LENGTHS.len()), dice.pick(&SIZES));
        let session = self.cluster.session();
        let mut plan = Plan { session, input_size, ranks: 1, ..Plan::default() };
        let mut rules = Vec::new();
        let mut add = |type_, value: usize| {
            rules.push(RawRule { type_, value: value as i64 });
            value
        };
        if self.has_rules {
            plan.after = (first > 0 && dice.one_in(4)).then(|| add(AFTER, dice.below(first)));
            plan.on_rank = dice.one_in(6).then(|| add(ON_RANK, dice.below(self.ranks)));
            plan.ranks = if dice.one_in(6) { add(RANKS, 1 + dice.below(self.ranks)) } else { 1 };
            dice.one_in(8).then(|| add(PRIORITY, dice.below(3)));
        }
        let is_cheap = rules.is_empty() && callback < 2 && input_size < 100;
        let count = 1 + dice.below(if is_cheap { 120 } else { 6 });
        let (result_size, ids) = (dice.pick(&SIZES) - 8, first..first + count);
        for _ in ids.clone() {
            let failures = if self.has_failures && dice.one_in(30) { dice.below(4) } else { 0 };
            let result_size =
                if count < 8 || dice.one_in(20) { result_size } else { dice.below(20) };
            let plan = Plan { result_size, failures: failures as u32, ..plan.clone() };
            self.plans.borrow_mut().push(plan);
        }
        let kind = self.definitions.registered(callback as u32);
        let inputs: Vec<Vec<u8>> = ids.map(|id| pattern(id, input_size)).collect();
        if rules.is_empty() && dice.one_in(2) {
            self.cluster.insert(kind, &inputs.concat(), count as u64, &[]);
        } else {
            inputs.iter().for_each(|input| self.cluster.insert(kind, input, 1, &rules));
        }
    }

    fn take_results(&mut self) {
        for (id, rank, outcome) in self.cluster.take_results() {
            assert!(!self.in_order || id as usize == self.yielded);
            self.yielded += 1;
            let plan = &mut self.plans.borrow_mut()[id as usize];
            if outcome != Outcome::Cancelled {
                assert_eq!(Some(&(rank as usize)), plan.tries.last(), "the rank of task {id}");
            }
            assert!(plan.outcome.replace(outcome).is_none(), "task {id} has two results");
        }
    }
}

/// Returns whether a task of the session failed.
fn check_session(plans: &[Plan], session: u64, retries: u32, stops: bool, is_late: bool) -> bool {
    let of_session = || plans.iter().enumerate().filter(|(_, plan)| plan.session == session);
    let failed = of_session().any(|(_, plan)| matches!(plan.outcome, Some(Outcome::Failed(_))));
    for (id, plan) in of_session() {
        let tries = plan.tries.len() as u32;
        let may_run =
            plan.after.is_none_or(|id| matches!(plans[id].outcome, Some(Outcome::Value(_))));
        assert_eq!(plan.calls, plan.tries.len() * plan.ranks, "the members of task {id}");
        assert!(may_run || tries == 0, "task {id} ran, though its predecessor did not succeed");
        match plan.outcome.as_ref().unwrap_or_else(|| panic!("task {id} has no result")) {
            Outcome::Value(value) => {
                assert_eq!(tries, plan.failures + 1, "the tries of task {id}");
                assert!(*value == pattern(!id & 0xffff, plan.result_size), "the result of {id}");
            }
            Outcome::Failed(_) => assert!(tries == retries + 1 && tries <= plan.failures),
            _ => {
                let is_halted = is_late || (stops && failed);
                assert!(plan.is_cancelled || !may_run || is_halted, "{id} is cancelled");
                assert!(tries <= plan.failures, "the value of task {id} was lost");
            }
        }
    }
    failed
}

fn simulate(seed: u64, has_rules: bool) {
    let mut dice = Dice::new(!seed);
    let (retries, on_error) = (dice.below(3) as u32, dice.pick(&["stop", "continue"]));
    let mut layout = Layout::new(&mut dice, &format!("retries={retries}, on_error={on_error}"));
    layout.options.deadline = dice.one_in(4).then(|| 1 << (17 + dice.below(10)));
    let has_deadline = layout.options.deadline.is_some();
    let (ranks, stops) = (layout.ranks(), layout.options.on_error == OnError::Stop);
    let mut definitions = Definitions::new(ranks);
    LENGTHS.iter().for_each(|length| _ = definitions.register(&length.to_string()));
    let (plans, in_order) = (&RefCell::default(), layout.options.order == Order::Insertion);
    let callback = &|visit: Visit, task: &mut Task| perform(plans, visit, task);
    let (definitions, has_failures, cancels) = (&definitions, dice.one_in(2), dice.one_in(2));
    let cluster = &Cluster::new(seed, layout, definitions, callback);
    let mut run = Run {
        cluster,
        definitions,
        plans,
        dice,
        ranks,
        has_rules,
        has_failures,
        in_order,
        yielded: 0,
    };
    let refuses = run.dice.one_in(3);
    for session in 1..=3 {
        for _ in 0..run.dice.below(20) {
            let inserted = plans.borrow().len();
            match run.dice.below(10) {
                0 => cluster.run(1 + run.dice.below(20) as u64),
                1 => cluster.pass(cluster.network.delay()),
                2 => run.take_results(),
                3 | 4 if cancels && inserted > 0 => {
                    let id = inserted - 1 - run.dice.below(inserted.min(12));
                    plans.borrow_mut()[id].is_cancelled = true;
                    cluster.cancel(id as i64);
                }
                5 if refuses => cluster.refuse(),
                6 if refuses => cluster.stall_shipping(|| {
                    for _ in 0..4 {
                        run.insert();
                        cluster.pass(10 * cluster.network.delay());
                    }
                    cluster.refuse();
                    cluster.pass(10 * cluster.network.delay());
                }),
                _ => run.insert(),
            }
        }
        let status = cluster.finish().err().map(|error| error.status);
        run.take_results();
        let is_late = has_deadline && status == Some(Status::Deadline);
        let failed = check_session(&plans.borrow(), session, retries, stops, is_late);
        assert!(is_late || status == failed.then_some(Status::Task), "{status:?}");
    }
}

#[test]
fn plain_tasks_run_once_and_every_run_ends() {
    for_each_seed(0..1000, |seed| simulate(seed, false));
}

#[test]
fn so_do_tasks_with_predecessors_priorities_ranks_and_groups() {
    for_each_seed(1000..2000, |seed| simulate(seed, true));
}
