//! Adds up what the ranks recorded.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::ownership::Movement;
use super::recorder::{Effort, FIRST_KIND_ROW, Recorded, Reductions, SLOWEST_KEPT};
use super::timeline::{Label, Span};

/// Everything that a report or a trace is made from.
pub struct Observed<'a> {
    pub kind_names: &'a [String],
    pub manager: usize,
    pub hosts: usize,
    /// The link's name, and why it was chosen.
    pub link: &'a str,
    /// Messages that the manager received.
    pub exchanges: u64,
    /// Each rank's encoded recorder.
    pub ranks: &'a [Vec<u8>],
    pub journal: Option<Resumed>,
}

/// What a journal did, in tasks and indices.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Resumed {
    /// Taken from it, or rerun with the same result.
    pub restored: u64,
    /// Rerun as a sample.
    pub checked: u64,
    /// Recorded, but not used.
    pub set_aside: u64,
    /// Run and recorded.
    pub recorded: u64,
}

impl Observed<'_> {
    pub(super) fn name(&self, label: Option<Label>) -> Cow<'_, str> {
        match label {
            Some(Label::Loop(ordinal)) => format!("loop {ordinal}").into(),
            Some(Label::Balance(ordinal)) => format!("balance {ordinal}").into(),
            Some(Label::Kind(index)) => match self.kind_names.get(index as usize) {
                Some(name) => name.into(),
                None => format!("kind {index}").into(),
            },
            None => "several".into(),
        }
    }
}

/// Where one rank's time went.
#[derive(Clone, Copy, Default)]
pub struct Account {
    pub work: Effort,
    pub scheduling: u64,
    pub idle: u64,
}

impl Account {
    pub fn inside(&self) -> u64 {
        self.work.busy + self.scheduling + self.idle
    }
}

pub struct Summary<'a> {
    pub run: &'a Observed<'a>,
    pub ranks: Vec<Account>,
    pub total: Account,
    /// The longest that any rank spent in loops, runs and finishes.
    pub elapsed: u64,
    pub loops: Effort,
    /// That of `dole_balance`.
    pub owned: Effort,
    pub movement: Option<Movement>,
    pub reductions: Reductions,
    /// The ranks that were given no more work.
    pub retired: BTreeSet<u64>,
    /// The kinds that ran, busiest first.
    pub kinds: Vec<(Label, Effort)>,
    /// With their ranks, slowest first.
    pub slowest: Vec<(usize, Span)>,
}

impl<'a> Summary<'a> {
    pub fn of(run: &'a Observed<'a>) -> Self {
        let mut ranks = Vec::new();
        let mut total = Account::default();
        let mut rows = vec![Effort::default(); FIRST_KIND_ROW];
        let (mut services, mut thinning) = (Vec::new(), 0);
        let (mut reductions, mut retired) = (Reductions::default(), BTreeSet::new());
        let mut slowest = Vec::new();
        for (rank, bytes) in run.ranks.iter().enumerate() {
            let recorded = Recorded::decode(bytes);
            services.push(recorded.services());
            thinning = recorded.thinning.max(thinning);
            reductions =
                std::cmp::max_by_key(reductions, recorded.reductions, |each| each.all_bytes);
            retired.extend(recorded.retired());
            let mut work = Effort::default();
            for (row, part) in recorded.work().enumerate() {
                rows.resize(rows.len().max(row + 1), Effort::default());
                rows[row].add(&part);
                work.add(&part);
            }
            let not_busy = recorded.times.inside.saturating_sub(work.busy);
            let idle = recorded.times.idle.min(not_busy);
            ranks.push(Account { work, scheduling: not_busy - idle, idle });
            total.work.add(&work);
            total.scheduling = total.scheduling.saturating_add(not_busy - idle);
            total.idle = total.idle.saturating_add(idle);
            slowest.extend(recorded.slowest().map(|span| (rank, span)));
        }
        slowest.sort_by_key(|(_, span)| Reverse(span.busy));
        slowest.truncate(SLOWEST_KEPT);
        let kinds = (0..).map(Label::Kind).zip(rows[FIRST_KIND_ROW..].iter().copied());
        let mut kinds: Vec<_> = kinds.filter(|(_, work)| work.calls > 0).collect();
        kinds.sort_by_key(|(_, work)| Reverse(work.busy));
        let elapsed = ranks.iter().map(Account::inside).max().unwrap_or(0);
        let (loops, owned, movement) = (rows[0], rows[1], Movement::of(&services, thinning));
        Self {
            run,
            ranks,
            total,
            elapsed,
            loops,
            owned,
            movement,
            reductions,
            retired,
            kinds,
            slowest,
        }
    }

    /// A time, as a fraction of the time that all ranks had.
    pub fn share(&self, time: u64) -> f64 {
        time as f64 / (self.ranks.len() as f64 * self.elapsed as f64).max(1.0)
    }

    pub fn efficiency(&self) -> f64 {
        self.share(self.total.work.busy)
    }
}
