//! An engine whose jobs a test ends by hand. Callbacks are known by their names.

use bytes::Bytes;

use crate::compose::{
    Child, Definitions, Earlier, Ended, Engine, Id, Job, JobFailure, Kind, Outcome, Pick, RawRule,
    Report,
};
use crate::error::{Result, Status};

pub struct Rig {
    pub definitions: Definitions,
    pub engine: Engine,
    pub running: Vec<Job>,
    pub next_id: Id,
}

pub fn rules(list: &[(i32, i64)]) -> Vec<RawRule> {
    list.iter().map(|&(type_, value)| RawRule { type_, value }).collect()
}

pub fn value(text: &str) -> Outcome {
    Outcome::Value(Bytes::copy_from_slice(text.as_bytes()))
}

pub fn failure(code: i32) -> Outcome {
    Outcome::Failed(Box::new(JobFailure { status: Status::Task, code, message: String::new() }))
}

pub fn spawned(result: Option<&'static str>, children: &[(Kind, &[(i32, i64)])]) -> Report {
    let child = |&(kind, list): &(Kind, _)| Child { kind, input: Bytes::new(), rules: rules(list) };
    Report::Spawned {
        result: result.map(Bytes::from),
        children: children.iter().map(child).collect(),
    }
}

impl Rig {
    pub fn new<const N: usize>(names: [&str; N]) -> (Self, [Kind; N]) {
        let mut definitions = Definitions::new(4);
        let kinds = names.map(|name| definitions.register(name).unwrap());
        (
            Self {
                definitions,
                engine: Engine::new(crate::compose::Reach::Arbiter),
                running: Vec::new(),
                next_id: 0,
            },
            kinds,
        )
    }

    pub fn serializer(&mut self, places: i64) -> i64 {
        self.definitions.serializer(places).unwrap()
    }

    pub fn under(&mut self, body: Kind, list: &[(i32, i64)]) -> Kind {
        self.definitions.constrain(body, &rules(list)).unwrap()
    }

    /// Tasks that have ended count as succeeded and yielded.
    pub fn try_insert(&mut self, kind: Kind, list: &[(i32, i64)]) -> Result<Id> {
        let (id, earlier) = (self.next_id, &mut |_| Earlier::Succeeded(None));
        self.engine.insert(&self.definitions, id, kind, Bytes::new(), &rules(list), earlier)?;
        self.next_id += 1;
        Ok(id)
    }

    pub fn insert(&mut self, kind: Kind, list: &[(i32, i64)]) -> Id {
        self.try_insert(kind, list).unwrap()
    }

    /// Hands out all that is active, and lists what is running: "read0 write1" for callbacks of
    /// tasks 0 and 1, or "read0.2" within a bulk.
    pub fn running(&mut self) -> String {
        self.running.extend(std::iter::from_fn(|| self.engine.next_job(Pick::Unpinned)));
        self.running.iter().map(|job| self.label(job)).collect::<Vec<_>>().join(" ")
    }

    pub fn report(&mut self, label: &str, rank: i32, report: Report) {
        let all = self.running();
        let found = self.running.iter().position(|job| self.label(job) == label);
        let job = self.running.remove(found.unwrap_or_else(|| panic!("{label} is not in {all}")));
        self.engine.complete(&self.definitions, job.ticket, rank, report);
    }

    pub fn end(&mut self, label: &str, outcome: Outcome) {
        self.report(label, 0, Report::Ended(outcome));
    }

    /// Each gives its label as its value. Returns what is running afterwards.
    pub fn succeed(&mut self, labels: &str) -> String {
        labels.split(' ').for_each(|label| self.end(label, value(label)));
        self.running()
    }

    /// Runs jobs one at a time, as one rank would, until none is left.
    pub fn run(&mut self, mut callback: impl FnMut(&Engine, &Job) -> Report) {
        while let Some(job) = self.engine.next_job(Pick::Unpinned) {
            let report = callback(&self.engine, &job);
            self.engine.complete(&self.definitions, job.ticket, 0, report);
        }
    }

    pub fn ended(&mut self) -> Vec<Ended> {
        std::iter::from_fn(|| self.engine.next_ended()).collect()
    }

    pub fn outcomes(&mut self) -> Vec<Outcome> {
        self.ended().into_iter().map(|ended| ended.outcome).collect()
    }

    fn label(&self, job: &Job) -> String {
        let name = self.definitions.name(self.definitions.registered(job.callback));
        let index =
            if job.heritage.index < 0 { String::new() } else { format!(".{}", job.heritage.index) };
        format!("{name}{}{index}", job.heritage.origin)
    }
}
