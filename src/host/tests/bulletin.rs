use loom::thread;

use super::watched::{Watched, check};
use crate::host::{Bulletin, Notice};
use crate::transport::Region;

fn ranks_raise_one_notice(memory: Watched) {
    let bulletin = Bulletin::new(memory.within(Bulletin::ROOM));
    let ranks = [2, 1, 2].map(|value| {
        let bulletin = bulletin.clone();
        thread::spawn(move || {
            let was_news = bulletin.raise(Notice::Late, value);
            assert!(bulletin.get(Notice::Late) >= value);
            was_news
        })
    });
    let [first, _, second] = ranks.map(|rank| rank.join().unwrap());
    assert_ne!(first, second);
    assert_eq!(bulletin.get(Notice::Late), 2);
}

#[test]
fn a_notice_only_grows_and_is_news_to_one_rank() {
    check(&[ranks_raise_one_notice]);
}

#[test]
fn each_notice_has_a_word_of_its_own() {
    use Notice::*;
    let notices = [
        TasksStopped,
        LoopStopped,
        Late,
        Departed,
        Waiting,
        LongGuests,
        Overtaken,
        BestEven,
        BestOdd,
    ];
    let bulletin = Bulletin::new(Region::private(Bulletin::ROOM).unwrap());
    assert!(notices.iter().zip(1..).all(|(&notice, value)| bulletin.raise(notice, value)));
    bulletin.clear(BestEven);
    assert_eq!(notices.map(|notice| bulletin.get(notice)), [1, 2, 3, 4, 5, 6, 7, 0, 9]);
}
