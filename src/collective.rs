//! Makes every rank end a collective call with the same status and message.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::error::{Error, Result, Status};
use crate::team::{self, Team, Vote};
use crate::time::MILLISECOND;

/// The flag of a vote by a rank that has an error. Callers may use the higher bits.
const OBJECTS: u64 = 1;

/// The flag of a vote to destroy the distributor.
const DESTROYS: u64 = 1 << 61;

pub const DESTROY: &str = "dole_destroy";
/// The name of the call that stands in for whichever the other ranks make.
pub const STAND_IN: &str = "dole_refuse";

/// After this long in a call, a rank tells the others that it is running no tasks.
const ANNOUNCE_AFTER: u64 = 100 * MILLISECOND;

#[derive(Clone, Copy)]
pub enum Argument<'a> {
    Number(&'static str, i128),
    /// Already in the form `name=value`.
    Text(&'a str),
}

/// What must be the same on every rank.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub name: &'static str,
    pub arguments: &'a [Argument<'a>],
}

/// One rank's side of a disagreement.
#[derive(Serialize, Deserialize)]
pub struct Side {
    name: String,
    arguments: Vec<String>,
    error: Option<Error>,
}

impl Call<'_> {
    pub fn named(name: &'static str) -> Call<'static> {
        Call { name, arguments: &[] }
    }

    /// `extra` carries the caller's flags and sums.
    pub fn vote(&self, own: &Result<()>, extra: Vote) -> Vote {
        let seed = xxh3_64_with_seed(self.name.as_bytes(), 0);
        let digest = self.arguments.iter().fold(seed, |digest, argument| match argument {
            Argument::Number(_, number) => xxh3_64_with_seed(&number.to_le_bytes(), digest),
            Argument::Text(text) => xxh3_64_with_seed(text.as_bytes(), digest),
        });
        let flags = if own.is_err() { OBJECTS } else { 0 }
            | if self.name == DESTROY { DESTROYS } else { 0 };
        Vote { digest, flags: extra.flags | flags, ..extra }
    }

    /// Collective if the `tally` of [`Call::vote`] is not unanimous: finds out why.
    pub fn judge(&self, team: &Team, own: Result<()>, tally: Vote) -> Result<Vote> {
        team.set_may_be_short(tally.flags & (Vote::DIFFERS | DESTROYS) == Vote::DIFFERS | DESTROYS);
        if tally.flags & (Vote::DIFFERS | OBJECTS) == 0 {
            return Ok(tally);
        }
        let arguments = self.arguments.iter().map(|argument| match argument {
            Argument::Number(name, number) => format!("{name}={number}"),
            Argument::Text(text) => text.to_string(),
        });
        let mine =
            Side { name: self.name.into(), arguments: arguments.collect(), error: own.err() };
        let accounts = team::gather(team, Some(mine))?;
        Err(team::broadcast(team, || explain(&accounts))?)
    }

    /// Collective: succeeds if every rank makes this call, and has no error of its `own`.
    pub fn agree(&self, team: &Team, own: Result<()>, extra: Vote) -> Result<Vote> {
        team.check_whole()?;
        let tally = team.agree(self.vote(&own, extra), |waited| announce_if_slow(team, waited))?;
        self.judge(team, own, tally)
    }
}

fn announce_if_slow(team: &Team, waited: u64) {
    if waited > ANNOUNCE_AFTER {
        team.announce_waiting();
    }
}

fn explain(accounts: &[(usize, Side)]) -> Error {
    let (_, first) = &accounts[0];
    let objection = |(rank, account): &(usize, Side)| {
        let error = account.error.clone()?;
        let shared = accounts.iter().all(|(_, other)| other.error == account.error);
        Some(if shared { error } else { error.on_rank(*rank) })
    };
    if let Some(error) = accounts.iter().filter(|(_, a)| a.name == STAND_IN).find_map(objection) {
        return error;
    }
    if let Some((rank, other)) = accounts.iter().find(|(_, other)| other.name != first.name) {
        return Status::State.because(format!(
            "rank 0 called {} but rank {rank} called {}; every rank must make the same collective \
             calls in the same order",
            first.name, other.name
        ));
    }
    let difference = |(rank, other): &(usize, Side)| {
        let (ours, theirs) = first.arguments.iter().zip(&other.arguments).find(|(a, b)| a != b)?;
        Some(differing_arguments(&first.name, ours, *rank, theirs))
    };
    let found =
        accounts.iter().find_map(objection).or_else(|| accounts.iter().find_map(difference));
    found.unwrap_or_else(|| Status::Internal.because("ranks disagree for no known reason"))
}

pub fn differing_arguments(call: &str, on_first: &str, rank: usize, on_that: &str) -> Error {
    Status::Argument.because(format!(
        "ranks disagree: {call} has {on_first} on rank 0 but {on_that} on rank {rank}; pass the \
         same on every rank"
    ))
}
