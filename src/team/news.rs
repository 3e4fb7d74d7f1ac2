//! What every rank must hear, and how it spreads through the tree from any host.
//!
//! Each letter goes to a host's first and last seats, so that one long callback keeps no news from
//! the rest of its host.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::mail::{Mail, Topic};
use super::tree;
use crate::host::{Bulletin, Notice};
use crate::transport::{Place, Roster};

/// An owner's tickets that should stop, and those cancelled earlier that have now ended.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Recall {
    pub owner: u32,
    pub tickets: Vec<u64>,
    pub ended: Vec<u64>,
}

#[derive(Serialize, Deserialize)]
enum NewsItem {
    Raised(Notice, u64),
    Best { resets: u64, key: u64 },
    Recall(Recall),
}

/// Where news is sent from and through.
#[derive(Clone, Copy)]
pub struct Route<'a> {
    pub place: &'a Place,
    pub roster: &'a Roster,
    pub mail: &'a Mail,
}

pub struct News {
    bulletin: Bulletin,
    recalls: RefCell<VecDeque<Recall>>,
    /// How often the best value has been reset, and to what.
    resets: Cell<u64>,
    first_best: Cell<u64>,
}

/// Lower values have greater keys, and no value has zero.
pub fn key_of(value: f64) -> u64 {
    let bits = value.to_bits();
    if value.is_sign_negative() { bits } else { i64::MAX as u64 - bits }
}

pub fn value_of(key: u64) -> f64 {
    f64::from_bits(if key >> 63 == 1 { key } else { i64::MAX as u64 - key })
}

fn best_after(resets: u64) -> Notice {
    if resets.is_multiple_of(2) { Notice::BestEven } else { Notice::BestOdd }
}

impl News {
    pub fn new(bulletin: Bulletin) -> News {
        let first_best = Cell::new(key_of(f64::INFINITY));
        News { bulletin, recalls: RefCell::default(), resets: Cell::new(0), first_best }
    }

    #[inline]
    pub fn get(&self, notice: Notice) -> u64 {
        self.bulletin.get(notice)
    }

    pub fn raise(&self, route: Route, notice: Notice, value: u64) {
        self.take(route, None, NewsItem::Raised(notice, value));
    }

    pub fn recall(&self, route: Route, recall: Recall) {
        self.take(route, None, NewsItem::Recall(recall));
    }

    pub fn next_recall(&self) -> Option<Recall> {
        self.recalls.borrow_mut().pop_front()
    }

    #[inline]
    pub fn best(&self) -> u64 {
        self.bulletin.get(best_after(self.resets.get())).max(self.first_best.get())
    }

    #[inline]
    pub fn offer(&self, route: Route, key: u64) {
        if key > self.best() {
            self.take(route, None, NewsItem::Best { resets: self.resets.get(), key });
        }
    }

    /// For a key that every host is learning in the same way.
    pub fn learn(&self, key: u64) {
        self.bulletin.raise(best_after(self.resets.get()), key);
    }

    /// Before the vote on a reset. No offer for the word that this clears is heeded until then.
    pub fn prepare_reset(&self) {
        self.bulletin.clear(best_after(self.resets.get() + 1));
    }

    pub fn reset(&self, key: u64) {
        self.resets.set(self.resets.get() + 1);
        self.first_best.set(key);
    }

    /// Takes in the news that has been fetched, and passes it on.
    pub fn read(&self, route: Route) {
        while let Some(letter) = route.mail.next(Topic::News) {
            self.take(route, Some(route.roster.host_of(letter.from)), letter.message);
        }
    }

    /// `from` is the host that sent it, unless this rank made it.
    fn take(&self, route: Route, from: Option<usize>, item: NewsItem) {
        let Route { place, roster, mail } = route;
        let passes_on = match &item {
            &NewsItem::Raised(notice, value) => self.bulletin.raise(notice, value),
            &NewsItem::Best { resets, key } => {
                resets >= self.resets.get() && self.bulletin.raise(best_after(resets), key)
            }
            // It has no word in the bulletin, so each rank needs a letter.
            NewsItem::Recall(recall) => {
                let seats = match from {
                    None => 0..place.seats,
                    Some(host) if host != place.host => 1..place.seats - 1,
                    Some(_) => 0..0,
                };
                let mates = seats.filter(|&seat| seat != place.seat);
                mates.for_each(|seat| {
                    mail.send(roster.rank_at(place.host, seat), Topic::News, &item, &[])
                });
                self.recalls.borrow_mut().push_back(recall.clone());
                from.is_none_or(|host| host != place.host && place.is_leader())
            }
        };
        if !passes_on {
            return;
        }
        let children = tree::children(roster, place.host);
        let from_below = from.map(|host| children.contains(&host));
        let up = tree::upper_family(roster, place.host).filter(|_| from_below != Some(false));
        for host in up.chain(children.filter(|_| from_below != Some(true))) {
            roster.listeners(host).for_each(|rank| mail.send(rank, Topic::News, &item, &[]));
        }
    }
}
