use std::rc::Rc;

use loom::thread;

use super::watched::{Watched, check};
use crate::host::Seats;
use crate::transport::Region;

/// Runs `act` for two seats at once.
fn race<T: 'static>(
    memory: Watched,
    act: fn(&Seats<Watched>, usize) -> T,
) -> (Rc<Seats<Watched>>, [T; 2]) {
    let seats = Rc::new(Seats::new(memory.within(Seats::room(2))));
    let ranks = [0, 1].map(|seat| {
        let seats = Rc::clone(&seats);
        thread::spawn(move || act(&seats, seat))
    });
    (seats, ranks.map(|rank| rank.join().unwrap()))
}

/// Both rest, and both try to wake both.
fn seats_rest_and_wake(memory: Watched) {
    let (seats, [first, second]) = race(memory, |seats, seat| {
        seats.rest(seat);
        let woke = [seats.wake(0), seats.wake(1)];
        assert!(seats.idle() <= 2);
        woke
    });
    assert!(first[0] != second[0] && first[1] != second[1]);
    assert_eq!(seats.idle(), 0);
}

/// loom never reorders two adds, so the count cannot pass below zero here. The epoch stands in for
/// it: a waker that sees the one would see the other.
fn a_waker_sees_what_came_before_the_rest(memory: Watched) {
    let (seats, [_, woke]) = race(memory, |seats, seat| {
        if seat == 0 {
            seats.set_epoch(0, 7);
            seats.rest(0);
        }
        let woke = seat == 1 && seats.wake(0);
        assert!(!woke || seats.has_arrived(0, 7));
        woke
    });
    assert_eq!(seats.idle(), u64::from(!woke));
}

#[test]
fn an_idle_seat_is_counted_and_woken_once() {
    check(&[a_waker_sees_what_came_before_the_rest, seats_rest_and_wake]);
}

/// The epoch stands in for a gift in the ring.
fn an_asker_sees_what_the_last_one_published(memory: Watched) {
    let seats = Seats::new(memory.within(Seats::room(2)));
    assert!(seats.become_asker(0));
    race(memory, |seats, seat| {
        if seat == 0 {
            seats.set_epoch(0, 7);
            seats.stop_asking();
        } else if seats.become_asker(1) {
            assert!(seats.has_arrived(0, 7));
        }
    });
}

#[test]
fn one_seat_asks_at_a_time() {
    check(&[an_asker_sees_what_the_last_one_published, |memory| {
        let (seats, [first, second]) = race(memory, Seats::become_asker);
        assert_ne!(first, second);
        seats.stop_asking();
        assert!(seats.become_asker(1));
    }]);
}

#[test]
fn one_seat_serves_a_request() {
    check(&[|memory| {
        let (seats, [first, second]) = race(memory, |seats, _| seats.begin_serving(3, 7));
        assert_ne!(first, second);
        assert!(seats.begin_serving(4, 7) && seats.begin_serving(3, 8));
    }]);
}

#[test]
fn one_seat_takes_a_push() {
    check(&[|memory| {
        let (seats, [first, second]) = race(memory, |seats, _| seats.take_push(1));
        assert_ne!(first, second);
        assert!(seats.take_push(2) && !seats.take_push(1));
    }]);
}

#[test]
fn demand_in_an_old_epoch_does_not_hide_that_in_a_new_one() {
    check(&[|memory| {
        let (seats, _) = race(memory, |seats, seat| seats.note_demand(2 - seat as u64));
        assert!(seats.has_demand(2) && !seats.has_demand(3));
    }]);
}

#[test]
fn resting_twice_counts_once() {
    let seats = Seats::new(Region::private(Seats::room(2)).unwrap());
    [1, 1].into_iter().for_each(|seat| seats.rest(seat));
    assert_eq!(seats.idle(), 1);
    assert_eq!([0, 1, 1].map(|seat| seats.wake(seat)), [false, true, false]);
}
