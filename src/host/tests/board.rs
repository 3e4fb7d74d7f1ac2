use loom::thread;

use super::watched::{Watched, check};
use crate::host::{Board, PACKET};
use crate::transport::{Memory, Region};

/// A seat, with the packets that it has posted and read.
struct Seat<M> {
    board: Board<M>,
    seat: u8,
    posted: Vec<Vec<u8>>,
    seen: Vec<Vec<u8>>,
}

impl<M: Memory> Seat<M> {
    fn all<const N: usize>(memory: M, slots: usize, reads: [bool; N]) -> [Self; N] {
        std::array::from_fn(|seat| {
            let mut board = Board::new(memory.clone(), seat, N, slots);
            board.subscribe(reads[seat]);
            Seat { board, seat: seat as u8, posted: Vec::new(), seen: Vec::new() }
        })
    }

    /// A packet starts with its author, and is longer than that author's last.
    fn post(&mut self) -> bool {
        let rest = vec![self.posted.len() as u8; self.posted.len() + 1];
        let posted = self.board.post(|packet| {
            packet.append(&[self.seat]);
            packet.append(&rest);
        });
        self.posted.extend(posted.then(|| [vec![self.seat], rest].concat()));
        posted
    }

    fn read(&mut self) -> bool {
        self.board.read(|packet, is_own| {
            let mut bytes = Vec::new();
            packet.copy_to(&mut bytes);
            assert_eq!(is_own, bytes.first() == Some(&self.seat));
            self.seen.push(bytes);
        })
    }
}

/// Seats that both post and read see all packets in one order, and each author's in its own.
fn seats_post_and_read<const SLOTS: usize>(memory: Watched) {
    let [first, second, mut absent] =
        Seat::all(memory.within(Board::room(3, SLOTS)), SLOTS, [true, true, false]);
    let work = |mut seat: Seat<Watched>| {
        _ = (seat.post(), seat.read(), seat.post());
        seat
    };
    let second = thread::spawn(move || work(second));
    let mut seats = [work(first), second.join().unwrap()];
    seats.iter_mut().for_each(|seat| while seat.read() {});
    assert!(seats[0].seen.len() >= SLOTS);
    assert_eq!(seats[0].seen, seats[1].seen);
    for seat in &seats {
        assert!(seat.seen.iter().filter(|packet| packet[0] == seat.seat).eq(&seat.posted));
    }
    assert!(absent.post() && !absent.read());
}

/// The author does not read, so only the readers' cursors order its writes after their reads.
fn a_slot_waits_for_every_reader(memory: Watched) {
    let [mut author, first, second] =
        Seat::all(memory.within(Board::room(3, 1)), 1, [false, true, true]);
    assert!(author.post());
    let readers = [first, second].map(|mut seat| {
        thread::spawn(move || {
            seat.read();
            seat
        })
    });
    author.post();
    for mut reader in readers.map(|reader| reader.join().unwrap()) {
        reader.read();
        assert_eq!(reader.seen, author.posted);
    }
}

#[test]
fn every_reader_sees_each_packet_once_and_whole() {
    check(&[a_slot_waits_for_every_reader, seats_post_and_read::<1>, seats_post_and_read::<2>]);
}

#[test]
fn a_seat_holds_the_board_up_only_while_it_subscribes() {
    let memory = Region::private(Board::room(2, 2)).unwrap();
    let [mut author, mut reader] = Seat::all(memory, 2, [false, false]);
    assert!((0..5).all(|_| author.post()));
    reader.board.subscribe(true);
    assert!(!reader.read());
    assert_eq!([(); 3].map(|()| author.post()), [true, true, false]);
    while reader.read() {}
    assert_eq!(reader.seen, author.posted[5..]);
    reader.board.subscribe(false);
    assert!((0..5).all(|_| author.post()));
}

#[test]
fn full_packets_do_not_overlap() {
    let mut board = Board::new(Region::private(Board::room(1, 2)).unwrap(), 0, 1, 2);
    assert!([1, 2].iter().all(|&byte| board.post(|packet| packet.append(&[byte; PACKET]))));
    for byte in [1, 2] {
        let mut bytes = Vec::new();
        assert!(board.read(|packet, _| packet.copy_to(&mut bytes)));
        assert_eq!(bytes, [byte; PACKET]);
    }
}
