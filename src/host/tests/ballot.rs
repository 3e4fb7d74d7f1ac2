use loom::thread;

use super::watched::{Watched, check};
use crate::host::{Ballot, Vote};

/// The third round reuses the lines of the first.
const ROUNDS: u64 = 3;

/// Its first and last words tell the round, so that a mix of two rounds shows.
fn vote(seat: usize, round: u64) -> Vote {
    Vote { digest: round, flags: 1 << seat, sums: [0; 3], most: [0, 2 * round + seat as u64] }
}

fn tally(round: u64) -> Vote {
    Vote { digest: round, flags: 0b11, sums: [0; 3], most: [0, 2 * round + 1] }
}

fn wait_for(read: impl Fn() -> Option<Vote>) -> Vote {
    loop {
        match read() {
            Some(vote) => return vote,
            None => thread::yield_now(),
        }
    }
}

fn count(ballot: &Ballot<Watched>, round: u64) -> Vote {
    wait_for(|| ballot.vote_of(0, round)).merge(wait_for(|| ballot.vote_of(1, round)))
}

/// Two seats vote in each round, and then `learn` the tally.
fn hold_rounds(memory: Watched, learn: fn(&Ballot<Watched>, usize, u64) -> Vote) {
    let take_part = move |memory: Watched, seat| {
        let ballot = Ballot::new(memory.within(Ballot::room(2)));
        for round in 1..=ROUNDS {
            ballot.cast(seat, round, vote(seat, round));
            assert_eq!(learn(&ballot, seat, round), tally(round));
        }
    };
    let shared = memory.clone();
    let mate = thread::spawn(move || take_part(shared, 1));
    take_part(memory, 0);
    mate.join().unwrap();
}

#[test]
fn each_seat_of_a_lone_host_counts_all_votes() {
    check(&[|memory| hold_rounds(memory, |ballot, _, round| count(ballot, round))]);
}

#[test]
fn a_leader_announces_all_votes() {
    check(&[|memory| {
        hold_rounds(memory, |ballot, seat, round| {
            if seat == 0 {
                ballot.announce(round, count(ballot, round));
            }
            wait_for(|| ballot.tally(round))
        })
    }]);
}

#[test]
fn votes_merge_alike_in_any_order() {
    let a = Vote { digest: 7, flags: 1, sums: [1, u64::MAX, 0], most: [5, 0] };
    let b = Vote { digest: 7, flags: 4, sums: [2, 3, 9], most: [4, 6] };
    let both = Vote { digest: 7, flags: 5, sums: [3, 2, 9], most: [5, 6] };
    assert_eq!([a.merge(b), b.merge(a)], [both; 2]);
    let odd = Vote { digest: 3, ..Vote::default() };
    let differing = Vote { flags: 5 | Vote::DIFFERS, ..both };
    assert_eq!([both.merge(odd), odd.merge(a).merge(b)], [differing; 2]);
}
