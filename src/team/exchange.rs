//! The rare collectives that carry more than a vote: explanations, failures and records. They use
//! the tree, with each leader's mates as further children.

use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Team, Topic, Vote, tree};
use crate::error::Result;
use crate::transport::{Tag, decode, encode};

/// In a larger job, connections cost too much memory to make ahead for more than two seats a host.
const ALL_GREET: usize = 64;

/// The rank above this one, and those below it.
fn relatives(team: &Team) -> (Option<usize>, Vec<usize>) {
    let (place, roster) = (team.place(), team.roster());
    if !place.is_leader() {
        return (Some(roster.leader(place.host)), Vec::new());
    }
    let children = tree::children(roster, place.host).map(|host| roster.leader(host));
    let above = tree::parent(place.host).map(|host| roster.leader(host));
    (above, children.chain(roster.members(place.host).skip(1)).collect())
}

fn receive(team: &Team, topic: Topic) -> Result<Bytes> {
    team.insist_on(team.wait_for(|| team.mail().next::<()>(topic))?.body)
}

fn send(team: &Team, ranks: &[usize], topic: Topic, body: &[Bytes]) -> Result<()> {
    ranks.iter().for_each(|&rank| team.mail().send(rank, topic, &(), body));
    team.finish_sending(&|rank, tag| tag == Tag::Mail && ranks.contains(&rank))
}

/// Collective: a letter each way between ranks that are likely to ask each other for work. An MPI
/// may connect two ranks only at their first, in several exchanges that each wait for a callback to
/// end. A round must follow.
pub fn greet(team: &Team) -> Result<()> {
    let (place, roster) = (team.place(), team.roster());
    let greeters = |host| match place.ranks <= ALL_GREET {
        true => Vec::from_iter(roster.members(host)),
        false => Vec::from_iter(roster.listeners(host)),
    };
    if !greeters(place.host).contains(&place.rank) {
        return Ok(());
    }
    let others = Vec::from_iter(tree::neighbours(roster, place.host).flat_map(greeters));
    send(team, &others, Topic::Gather, &[])?;
    others.iter().try_for_each(|_| receive(team, Topic::Gather).map(drop))
}

/// Collective: on the manager, what the ranks that have something pass, by rank. A round or a
/// broadcast must separate two gathers.
pub fn gather<T: Serialize + DeserializeOwned>(
    team: &Team,
    mine: Option<T>,
) -> Result<Vec<(usize, T)>> {
    let (above, below) = relatives(team);
    let mut parts =
        Vec::from_iter(mine.map(|mine| Bytes::from(encode(&(team.place().rank, mine)))));
    for _ in below {
        parts.push(receive(team, Topic::Gather)?);
    }
    if let Some(above) = above {
        return send(team, &[above], Topic::Gather, &parts).map(|()| Vec::new());
    }
    let mut all: Vec<(usize, T)> = Vec::new();
    for mut rest in parts.iter().map(|part| &part[..]) {
        while !rest.is_empty() {
            let (entry, after) = postcard::take_from_bytes(rest).expect("parts lie end to end");
            all.push(entry);
            rest = after;
        }
    }
    all.sort_by_key(|(rank, _)| *rank);
    Ok(all)
}

/// Collective: what `make` gives on the manager.
pub fn broadcast<T: Serialize + DeserializeOwned>(
    team: &Team,
    make: impl FnOnce() -> T,
) -> Result<T> {
    let (above, below) = relatives(team);
    let body = match above {
        None => Bytes::from(encode(&make())),
        Some(_) => receive(team, Topic::Broadcast)?,
    };
    send(team, &below, Topic::Broadcast, std::slice::from_ref(&body))?;
    Ok(decode(&body))
}

/// Collective: discards letters until none is under way, as MPI requires before it frees.
pub fn drain(team: &Team) -> Result<()> {
    let discard = |_| {
        for &tag in Tag::ALL.iter().filter(|&&tag| tag != Tag::Mail) {
            while team.mail().read_stream::<()>(tag, None).is_some() {}
        }
    };
    // News that is read is passed on, so only two like counts in a row prove that all is still.
    let mut last = None;
    loop {
        discard(0);
        team.fetch();
        let sums = [team.mail().balance(), team.mail().arrivals(), 0];
        let tally = team.agree(Vote { sums, ..Vote::default() }, discard)?;
        if tally.sums[0] == 0 && last == Some(tally.sums) {
            return team.finish_sending(&|_, _| true);
        }
        last = Some(tally.sums);
    }
}
