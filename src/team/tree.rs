//! The one tree over the hosts, with the manager's at the root.
//!
//! A host and its children are a *family*, whose members write to each other directly. So one
//! silent host holds up news only for those below it.

use std::ops::Range;

use crate::transport::Roster;

const FAN_OUT: usize = 16;

pub fn parent(host: usize) -> Option<usize> {
    host.checked_sub(1).map(|n| n / FAN_OUT)
}

pub fn children(roster: &Roster, host: usize) -> Range<usize> {
    next_level(roster, host..host + 1)
}

/// The family in which a host is a child: its parent and its siblings.
pub fn upper_family(roster: &Roster, host: usize) -> impl Iterator<Item = usize> + use<> {
    let siblings = parent(host).map_or(0..0, |parent| children(roster, parent));
    parent(host).into_iter().chain(siblings.filter(move |&other| other != host))
}

/// The members of both of a host's families.
pub fn neighbours(roster: &Roster, host: usize) -> impl Iterator<Item = usize> + use<> {
    upper_family(roster, host).chain(children(roster, host))
}

/// How many hosts and ranks there are at and below a host.
pub fn subtree(roster: &Roster, host: usize) -> (usize, usize) {
    std::iter::successors(Some(host..host + 1), |level| Some(next_level(roster, level.clone())))
        .take_while(|level| !level.is_empty())
        .fold((0, 0), |(hosts, ranks), level| (hosts + level.len(), ranks + roster.ranks_in(level)))
}

fn next_level(roster: &Roster, hosts: Range<usize>) -> Range<usize> {
    let first_child = |host: usize| (host * FAN_OUT + 1).min(roster.hosts());
    first_child(hosts.start)..first_child(hosts.end)
}
