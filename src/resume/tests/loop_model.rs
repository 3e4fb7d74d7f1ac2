//! Runs a loop's passes as ranks would: in shares, taking from each other, and joining neighbours.

use std::collections::{BTreeMap, HashSet, VecDeque};

use super::*;

#[derive(Clone, Copy)]
pub struct Loop<'a> {
    pub form: LoopForm,
    /// What an item makes; both its gathered bytes and its value come from this.
    pub body: &'a dyn Fn(u64) -> u64,
    pub item_time: u64,
    /// Whether ranks all take from the front, and not from shares.
    pub is_dynamic: bool,
}

/// Every index's bytes, and the total.
pub type LoopAnswer = (Vec<u8>, Vec<u8>);

pub struct LoopOutcome {
    pub answer: Option<LoopAnswer>,
    /// In order of starting.
    pub started: Vec<u64>,
    pub time: u64,
}

/// Not associative, so any other tree gives other bytes.
fn join(into: &mut [u8], from: &[u8]) -> bool {
    let mixed = mix(xxh3_128(into) as u64, xxh3_128(from) as u64);
    into.iter_mut()
        .zip(mixed.to_le_bytes().into_iter().cycle())
        .for_each(|(byte, new)| *byte = new);
    true
}

/// Gathers and joins what arrives. It fails on anything that arrives twice.
struct ModelOutputs {
    form: LoopForm,
    gathered: Vec<u8>,
    nodes: BTreeMap<(u64, u64), Vec<u8>>,
    arrived: u64,
}

impl ModelOutputs {
    fn accept(&mut self, items: Range<u64>, bytes: &[u8]) {
        let (gathered, value) = bytes.split_at(self.form.gathered_by(&items) as usize);
        assert_eq!(value.len() as u64, self.form.joined);
        let at = self.form.gathered_by(&(0..items.start)) as usize;
        self.gathered[at..][..gathered.len()].copy_from_slice(gathered);
        self.arrived += items.end - items.start;
        self.nodes.insert((items.start, items.end), value.to_vec());
    }

    fn value(&self, first: u64, width: u64) -> Vec<u8> {
        if let Some(value) = self.nodes.get(&(first, first + width)) {
            return value.clone();
        }
        assert!(width > 1, "item {first} never arrived");
        let mut value = self.value(first, width / 2);
        if first + width / 2 < self.form.items() {
            join(&mut value, &self.value(first + width / 2, width / 2));
        }
        value
    }

    fn answer(self) -> LoopAnswer {
        assert_eq!(self.arrived, self.form.items());
        let total = if self.form.joined > 0 {
            self.value(0, self.arrived.next_power_of_two())
        } else {
            Vec::new()
        };
        (self.gathered, total)
    }
}

impl<'a> Loop<'a> {
    pub fn map(items: i64, body: &'a dyn Fn(u64) -> u64) -> Self {
        let form = LoopForm { begin: 0, end: items, grain: 1, gathered: 8, joined: 0 };
        Loop { form, body, item_time: MS, is_dynamic: false }
    }

    fn bytes(&self, item: u64) -> Vec<u8> {
        let size = self.form.gathered_by(&(item..item + 1)) + self.form.joined;
        (self.body)(item).to_le_bytes().into_iter().cycle().take(size as usize).collect()
    }

    fn outputs(&self) -> ModelOutputs {
        let gathered = vec![0xee; self.form.gathered_by(&(0..self.form.items())) as usize];
        ModelOutputs { form: self.form, gathered, nodes: BTreeMap::new(), arrived: 0 }
    }

    pub fn unbroken(&self) -> LoopAnswer {
        let mut outputs = self.outputs();
        (0..self.form.items()).for_each(|item| outputs.accept(item..item + 1, &self.bytes(item)));
        outputs.answer()
    }

    /// A job of this one loop.
    pub fn job(&self, site: &mut Site, ranks: usize, fate: Fate) -> LoopOutcome {
        let mut job = site.open(ranks);
        let outcome = self.run(&mut job, 0, fate);
        site.end(job, outcome.answer.is_none() && !matches!(fate, Fate::Deadline(_)));
        outcome
    }

    /// With no answer, a job that is to be killed has been.
    pub fn run(&self, job: &mut Recovery, ordinal: u64, fate: Fate) -> LoopOutcome {
        let (mut outputs, mut outcome) =
            (self.outputs(), LoopOutcome { answer: None, started: Vec::new(), time: 0 });
        let mut next = Some(job.begin_loop(self.form, 0, ordinal, 0).unwrap());
        while let Some(pass) = next {
            if !self.run_pass(job, &pass, fate, &mut outputs, &mut outcome) {
                if let Fate::Deadline(_) = fate {
                    job.end_loop(outcome.time).unwrap();
                }
                return outcome;
            }
            next = job.next_pass(outcome.time).unwrap();
        }
        let mut bytes = Vec::new();
        while let Some(items) = job.next_restored(&mut bytes).unwrap() {
            outputs.accept(items, &bytes);
        }
        assert_eq!(job.loop_counts().1, 0);
        job.end_loop(outcome.time).unwrap();
        assert_eq!(HashSet::<&u64>::from_iter(&outcome.started).len(), outcome.started.len());
        LoopOutcome { answer: Some(outputs.answer()), ..outcome }
    }

    fn run_pass(
        &self,
        job: &mut Recovery,
        pass: &Pass,
        fate: Fate,
        outputs: &mut ModelOutputs,
        outcome: &mut LoopOutcome,
    ) -> bool {
        let (all, ranks) =
            (Vec::from_iter(pass.items.iter().cloned().flatten()), job.store.ranks as usize);
        let share = if self.is_dynamic { usize::MAX } else { (all.len() / ranks).max(1) };
        let mut shares = vec![VecDeque::new(); ranks];
        (0..).zip(all).for_each(|(n, item)| shares[(n / share).min(ranks - 1)].push_back(item));
        let among = |list: &[Range<u64>], item| list.iter().position(|some| some.contains(&item));
        // What each rank has finished, and keeps for its neighbour.
        let mut kept: Vec<Option<(Range<u64>, Vec<u8>)>> = vec![None; ranks];
        let mut hand_over = |job: &mut Recovery, (items, bytes): (Range<u64>, Vec<u8>)| {
            job.finished(items.clone(), &bytes, &mut join);
            if self.form.joined == 0 || among(&pass.items[..pass.sampled], items.start).is_none() {
                outputs.accept(items, &bytes);
            }
        };
        let mut is_stopped = false;
        while !is_stopped && shares.iter().any(|share| !share.is_empty()) {
            let mut running = Vec::new();
            for rank in 0..ranks {
                let fullest = (0..ranks).max_by_key(|&other| shares[other].len()).unwrap();
                let Some(item) = shares[rank].pop_front().or_else(|| shares[fullest].pop_front())
                else {
                    break;
                };
                is_stopped |= fate == Fate::Deadline(outcome.started.len());
                if fate == Fate::Kill(outcome.started.len()) || fate == Fate::Poison(item) {
                    return false;
                } else if !is_stopped {
                    outcome.started.push(item);
                    running.push((rank, item));
                }
            }
            outcome.time += self.item_time;
            for (rank, item) in running {
                let mut node = (item..item + 1, self.bytes(item));
                let is_sibling = |(earlier, _): &mut (Range<u64>, _)| {
                    *earlier == (item - item % 2..item)
                        && among(&pass.apart, item - 1) == among(&pass.apart, item)
                };
                if let Some((earlier, mut bytes)) = kept[rank].take_if(is_sibling) {
                    let [at, other] =
                        [&bytes, &node.1].map(|bytes| bytes.len() - self.form.joined as usize);
                    join(&mut bytes[at..], &node.1[other..]);
                    bytes.splice(at..at, node.1[..other].iter().copied());
                    node = (earlier.start..item + 1, bytes);
                }
                kept[rank].take().into_iter().for_each(|node| hand_over(job, node));
                match self.item_time < 100 * MS && item % 2 == 0 {
                    true => kept[rank] = Some(node),
                    false => hand_over(job, node),
                }
            }
            if self.item_time < 100 * MS {
                job.tend(outcome.time)
            } else {
                job.flush(outcome.time)
            }
            .unwrap();
        }
        kept.into_iter().flatten().for_each(|node| hand_over(job, node));
        !is_stopped
    }
}
