//! The report, as text and as JSON.

use std::fmt::{self, Display, Formatter};

use serde_json::{Value, json};

use super::advice::advice;
use super::ownership::Movement;
use super::recorder::Effort;
use super::summary::{Account, Resumed, Summary};
use super::text::{counted, duration, percent, printable, seconds};
use super::timeline::{Label, Span};

/// Longer tables are summarised in the text. The JSON has every row.
const MOST_RANKS: usize = 16;
const MOST_KINDS: usize = 8;

pub struct Text<'a>(pub &'a Summary<'a>);

impl Display for Text<'_> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let Summary { run, ranks, total, elapsed, .. } = self.0;
        writeln!(
            out,
            "Dole report: {} on {}, {}",
            counted(ranks.len() as u64, "rank", "ranks"),
            counted(run.hosts as u64, "host", "hosts"),
            duration(*elapsed)
        )?;
        let [busy, scheduling, idle] = times(total).map(|time| percent(self.0.share(time)));
        writeln!(out, "  efficiency  {busy} (scheduling {scheduling}, idle {idle})")?;
        writeln!(out, "  link        {}", printable(run.link))?;
        let exchanges = counted(run.exchanges, "exchange", "exchanges");
        writeln!(out, "  manager     rank {}, {exchanges}", run.manager)?;
        if let Some(Resumed { restored, checked, set_aside, recorded }) = run.journal {
            writeln!(
                out,
                "  journal     {restored} restored, {set_aside} set aside, {checked} rerun as checks, {recorded} recorded"
            )?;
        }
        self.write_work(out)?;
        if let Some(Movement { items, moved, before, after }) = self.0.movement {
            let share = percent(moved as f64 / items as f64);
            writeln!(
                out,
                "  moved       {moved} of {} ({share}); imbalance {before:.2} before, {after:.2} after",
                counted(items, "item", "items")
            )?;
        }
        let retired = self.0.retired.iter().map(|rank| {
            format!("rank {rank} was given no more work: what failed there succeeded elsewhere")
        });
        write_list(out, "retired", retired.collect())?;
        self.write_slowest(out)?;
        if let Some(advice) = advice(self.0) {
            writeln!(out, "  advice      {advice}")?;
        }
        self.write_ranks(out)
    }
}

impl Text<'_> {
    fn write_work(&self, out: &mut Formatter) -> fmt::Result {
        let Summary { run, loops, owned, kinds, .. } = self.0;
        let mut lines = Vec::new();
        if loops.calls > 0 {
            lines.push(format!("loops: {}", describe(loops, "index", "indices")));
        }
        if owned.calls > 0 {
            lines.push(format!("balance: {}", describe(owned, "item", "items")));
        }
        for (label, work) in kinds.iter().take(MOST_KINDS) {
            let name = printable(&run.name(Some(*label)));
            lines.push(format!("{name}: {}", describe(work, "task", "tasks")));
        }
        if kinds.len() > MOST_KINDS {
            lines.push(counted((kinds.len() - MOST_KINDS) as u64, "more kind", "more kinds"));
        }
        write_list(out, "work", lines)
    }

    fn write_slowest(&self, out: &mut Formatter) -> fmt::Result {
        let lines = self.0.slowest.iter().map(|(rank, span)| {
            let Span { item, items, .. } = span;
            let which = match span.label() {
                Some(Label::Kind(_)) => format!("task {item}"),
                Some(Label::Balance(_)) if *items == 1 => format!("item {item}"),
                Some(Label::Balance(_)) => format!("{items} items from {item}"),
                _ if *items == 1 => format!("index {item}"),
                _ => format!("{items} indices from {item}"),
            };
            let name = printable(&self.0.run.name(span.label()));
            let whose = span.owner().map(|owner| format!(" of rank {owner}")).unwrap_or_default();
            format!("{}: {name}, {which}{whose}, on rank {rank}", duration(span.busy))
        });
        write_list(out, "slowest", lines.collect())
    }

    fn write_ranks(&self, out: &mut Formatter) -> fmt::Result {
        let mut row = |rank: &str, [busy, scheduling, idle]: [String; 3]| {
            writeln!(out, "  {rank:<8}{busy:>12}{scheduling:>12}{idle:>12}")
        };
        row("rank", ["busy", "scheduling", "idle"].map(String::from))?;
        let ranks = &self.0.ranks;
        if ranks.len() <= MOST_RANKS {
            let mut rows = ranks.iter().map(times).enumerate();
            return rows.try_for_each(|(rank, times)| row(&rank.to_string(), times.map(duration)));
        }
        let columns = [0, 1, 2].map(|column| {
            let mut sorted: Vec<_> = ranks.iter().map(|rank| times(rank)[column]).collect();
            sorted.sort_unstable();
            sorted
        });
        for (name, place) in [("least", 0), ("median", ranks.len() / 2), ("most", ranks.len() - 1)]
        {
            row(name, columns.each_ref().map(|sorted| duration(sorted[place])))?;
        }
        let manager = ranks.get(self.0.run.manager);
        manager.map_or(Ok(()), |manager| row("manager", times(manager).map(duration)))
    }
}

fn times(account: &Account) -> [u64; 3] {
    [account.work.busy, account.scheduling, account.idle]
}

fn describe(work: &Effort, one: &str, many: &str) -> String {
    let mean = duration(work.busy / work.items.max(1));
    let failed = if work.failures > 0 { format!(", {} failed", work.failures) } else { "".into() };
    format!("{}, {mean} on average{failed}", counted(work.items, one, many))
}

fn write_list(out: &mut Formatter, mut heading: &str, lines: Vec<String>) -> fmt::Result {
    lines.iter().try_for_each(|line| writeln!(out, "  {:<12}{line}", std::mem::take(&mut heading)))
}

pub fn json(summary: &Summary) -> Value {
    let Summary { run, total, .. } = summary;
    let ranks = summary.ranks.iter().enumerate().map(|(rank, account)| {
        let mut row = account_json(account);
        row["rank"] = rank.into();
        row
    });
    let kinds = summary.kinds.iter().map(|(label, work)| {
        let mut row = work_json(work);
        row["name"] = run.name(Some(*label)).into();
        row
    });
    let slowest = summary.slowest.iter().map(|(rank, span)| {
        let name = run.name(span.label());
        let mut row = json!({"name": name, "rank": rank, "seconds": seconds(span.busy)});
        if let Some(Label::Kind(_)) = span.label() {
            row["id"] = span.item.into();
        } else {
            row["first"] = span.item.into();
            row["items"] = span.items.into();
        }
        if let Some(owner) = span.owner() {
            row["owner"] = owner.into();
        }
        row
    });
    json!({
        "version": 1,
        "seconds": seconds(summary.elapsed),
        "efficiency": summary.efficiency(),
        "hosts": run.hosts,
        "manager": run.manager,
        "link": run.link,
        "exchanges": run.exchanges,
        "journal": run.journal.map(|Resumed { restored, checked, set_aside, recorded }| {
            json!({"restored": restored, "set_aside": set_aside, "checked": checked, "recorded": recorded})
        }),
        "advice": advice(summary),
        "total": account_json(total),
        "ranks": Value::from_iter(ranks),
        "loops": work_json(&summary.loops),
        "balance": work_json(&summary.owned),
        "movement": summary.movement.map(|Movement { items, moved, before, after }| {
            json!({"items": items, "moved": moved, "imbalance_before": before, "imbalance_after": after})
        }),
        "retired": summary.retired,
        "kinds": Value::from_iter(kinds),
        "slowest": Value::from_iter(slowest),
    })
}

fn work_json(work: &Effort) -> Value {
    json!({"items": work.items, "failures": work.failures, "busy": seconds(work.busy)})
}

fn account_json(account: &Account) -> Value {
    let mut row = work_json(&account.work);
    row["scheduling"] = seconds(account.scheduling).into();
    row["idle"] = seconds(account.idle).into();
    row
}
