//! Every decision of how much and how often. It is pure, and each constant has its reason.

use crate::options::ManagerWorks;
use crate::time::{MICROSECOND, MILLISECOND, SECOND};

/// A look at the link costs a microsecond or two, so this keeps looks near 1% of the time.
const LOOK: u64 = 100 * MICROSECOND;
/// Over TCP it costs several, so there looks are further apart, up to a few round trips.
const LOOK_SHARE: u64 = 400;
const LONGEST_LOOK: u64 = 8 * TRIP;
/// A step costs some hundreds of nanoseconds, so this does the same for steps.
const BURST: u64 = 20 * MICROSECOND;
/// About a round trip between busy hosts. Less work than this is done before it could be moved.
const TRIP: u64 = 100 * MICROSECOND;
/// Waiting for the end of a callback this long costs more than asking early, or spreading it finely.
const SLOW: u64 = 5 * TRIP;
/// What it costs to move an item, and each of its bytes there or back: a few copies.
const MOVE_ITEM: u64 = 50;
const MOVE_BYTE: u64 = 1;
/// A receiver spends some microseconds on a letter, and should spend most of its time otherwise.
const PER_SENDER: u64 = 20 * MICROSECOND;
/// A put and its flush keep the sender for several round trips, which should be a few percent.
const SHIPPING: u64 = MILLISECOND;
/// Longer than a busy machine takes to wake a rank, and shorter than a person notices.
const TURNING_UP: u64 = 20 * MILLISECOND;
/// Guests keep ranks from earlier work for about this long. Stopping them may idle all for a trip.
const OVERTAKEN: u64 = 50 * MILLISECOND;
/// Ranks reach a collective call this far apart, and all must come. Standing in for them gains one
/// core meanwhile, but may then keep them all waiting for the length of a callback.
const STRAGGLING: u64 = SECOND;
/// Asking again idles a host for a round trip or two, which should be a small part of a gift's time.
const WORTH_HALVING: u64 = 10 * TRIP;
/// A search's last results pass through some tens of ranks, each of which may be in a callback.
const JOINING: u64 = 100 * TRIP;
/// Waiting for a letter's receiver may take a millisecond or two, which is a few percent of this.
const LONG_ABSENCE: u64 = 40 * MILLISECOND;
/// With more for each rank, one that is misplaced costs only a few percent.
const FEW_TASKS: u64 = 16;
/// With this few ranks, the manager's core is worth more than releasing successors promptly.
const FEW_RANKS: usize = 4;
/// With more, its core is worth less than taking in all the others' results promptly.
const SMALL_JOB: usize = 32;

/// How a rank answers those who ask it for work.
#[derive(Clone, Copy, PartialEq)]
pub enum Giving {
    /// It and they end up with equal amounts for each rank.
    Evenly,
    /// It is the source of all work, and will be there to ask again: half of their fair share,
    /// from the front, so that the last long items go out singly.
    AsSource,
    /// One item for each idle rank, from the front.
    Singly,
}

/// One that wants work.
#[derive(Clone, Copy)]
pub struct Taker {
    /// The ranks that it speaks for, and how many of them are known to be idle. If none is, it
    /// asks ahead.
    pub ranks: u64,
    pub idle: u64,
    /// The most items that it can be given.
    pub most: u64,
}

/// What the manager knows when it could start a callback.
pub struct Outlook {
    pub option: ManagerWorks,
    pub ranks: usize,
    pub hosts: usize,
    /// Its program waits for some results, not for all; and for a limited time.
    pub wants_some: bool,
    pub is_timed: bool,
    /// Whether endings release further work.
    pub has_graph: bool,
    /// The callbacks that may run or are running; and those that only it can hand out.
    pub active: u64,
    pub private: u64,
    /// How long its mates can go on with what it has published.
    pub published_time: u64,
    /// Whether every host that it feeds has come and got work, and whether some rank is idle.
    pub all_have_come: bool,
    pub some_are_idle: bool,
    /// How long it is since any rank took work of its own or returned a result.
    pub ignored_for: u64,
}

/// The policy for items of one sort.
#[derive(Clone, Copy)]
pub struct Policy {
    /// How long an item takes, if that is known.
    pub each: Option<u64>,
    pub giving: Giving,
    /// Whether this rank runs items itself.
    pub works: bool,
    /// Smaller pieces than this are slower to run.
    pub least: u64,
    /// If the items can as well stay where they are: the bytes that moving one moves.
    pub freight: Option<u64>,
}

impl Policy {
    pub const LOOK: u64 = LOOK;
    pub const BURST: u64 = BURST;
    pub const TRIP: u64 = TRIP;
    pub const TURNING_UP: u64 = TURNING_UP;
    pub const OVERTAKEN: u64 = OVERTAKEN;
    pub const SLOW: u64 = SLOW;
    /// A rank with no mates asks so many ahead of need. They may all answer before it is back.
    pub const ASKED_AHEAD: u64 = 3;

    fn fit(&self, time: u64) -> u64 {
        self.each.map_or(1, |each| (time / each.max(1)).max(1))
    }

    /// How long a rank with short tasks goes without a look. It `is_awaited` if other ranks, or its
    /// program, get nothing new meanwhile.
    #[inline]
    pub fn absence(is_awaited: bool) -> u64 {
        if is_awaited { BURST } else { LOOK }
    }

    /// The same for the jobs of a search. On one host its burst ends as soon as mates lack work,
    /// and nothing else that a look would find is urgent.
    #[inline]
    pub fn search_absence(absence: u64, hosts: usize) -> u64 {
        if hosts == 1 && absence == LOOK { LONGEST_LOOK } else { absence }
    }

    /// The same after a look that has `wasted` so much time.
    #[inline]
    pub fn between_looks(wasted: u64, is_awaited: bool) -> u64 {
        if is_awaited { BURST } else { (wasted * LOOK_SHARE).clamp(LOOK, LONGEST_LOOK) }
    }

    /// How long a rank that others will ask for work puts off a callback. Their wishes come within
    /// a few round trips, and one that is missed waits for a whole callback.
    pub fn awaiting_wishes(each: Option<u64>) -> u64 {
        each.map_or(WORTH_HALVING, |each| WORTH_HALVING.min(each / 4))
    }

    /// The same for one of many managers, at the start, if it has about enough `tasks` for all
    /// `ranks`. They may have none of their own, and reach the call a little later.
    pub fn awaiting_all(each: Option<u64>, tasks: u64, ranks: usize) -> u64 {
        let is_few = (ranks as u64 / 2 + 1..=FEW_TASKS * ranks as u64).contains(&tasks);
        match each {
            _ if !is_few => 0,
            None => TURNING_UP / 4,
            Some(each) => (TURNING_UP / 4).min(each / 8),
        }
    }

    /// How many tasks a rank takes at once from a mate, or asks for if they are jobs.
    pub fn appetite(&self) -> u64 {
        self.fit(2 * TRIP)
    }

    /// Whether a rank that has been `busy` with a gift may pass some of it on. Its giver may have
    /// misjudged free items, which would then go from host to host in ever smaller pieces.
    #[inline]
    pub fn has_tried_gift(each: u64, busy: u64) -> bool {
        each >= BURST || busy >= SLOW
    }

    /// Whether a gift to a host of several ranks suggests that there is more where it came from.
    pub fn is_large_gift(items: u64, seats: usize) -> bool {
        seats > 1 && items >= 4 * seats as u64
    }

    /// The same for a rank with no mates, by how long it has been `busy` since. After a small gift
    /// its share may still be on the way, and all would wait for its next callback.
    pub fn has_run_several(&self, busy: u64) -> bool {
        self.each.is_some_and(|each| busy >= 2 * each)
    }

    /// The smallest piece that is worth dealing.
    pub fn piece(&self) -> u64 {
        self.fit(BURST).max(self.least)
    }

    /// Whether a callback may keep its rank away for longer than others should wait.
    pub fn is_long(&self) -> bool {
        self.each.is_none_or(|each| each >= 2 * TRIP)
    }

    /// Whether this rank asks for work before its host has run dry.
    #[inline]
    pub fn asks_ahead(&self) -> bool {
        self.each >= Some(SLOW) && self.works && self.giving != Giving::Singly
    }

    /// How long it then leaves its host's last items to its mates. If no gift comes, that delays one.
    pub fn abstention(&self) -> u64 {
        self.each.map_or(0, |each| each.min(WORTH_HALVING).max(each / 8))
    }

    /// Whether an item takes longer to run than to move. One that has not been timed may.
    pub fn is_worth_moving(&self) -> bool {
        self.freight.zip(self.each).is_none_or(|(bytes, each)| each > MOVE_ITEM + bytes * MOVE_BYTE)
    }

    /// Whether a rank waits for a long letter of results to leave before it starts a callback.
    /// Otherwise the letter goes on after that.
    pub fn sees_results_off(each: Option<u64>) -> bool {
        each.is_none_or(|each| each >= LONG_ABSENCE)
    }

    /// How long a rank that has had guests waits without sleeping. A search's results, and then the
    /// votes, pass through many such ranks in turn. If callbacks are short, waking each would take much of its time.
    pub fn joining_time(each: Option<u64>) -> u64 {
        if each.is_some_and(|each| each < 4 * TRIP) { JOINING } else { 0 }
    }

    /// How often a host of a job sends results to one rank.
    pub fn shipping_interval(senders: usize) -> u64 {
        (senders as u64 * PER_SENDER).max(SHIPPING)
    }

    /// How many of a host's `stock` of items each taker gets. The host speaks for `own` ranks, and
    /// the job has `all`.
    pub fn gifts(&self, stock: u64, own: u64, all: u64, takers: &[Taker]) -> Vec<u64> {
        let is_optional = self.freight.is_some() && self.works && self.giving == Giving::Evenly;
        let is_soon_done =
            self.each.is_some_and(|each| each.saturating_mul(stock / own.max(1)) < TRIP);
        if is_optional && (is_soon_done || !self.is_worth_moving()) {
            return vec![0; takers.len()];
        }
        let mut left = stock.saturating_sub(if self.works { self.least } else { 0 });
        let mut grant = |count: u64| {
            let count = count.min(left);
            left -= count;
            count
        };
        let at_once: Vec<u64> =
            takers.iter().map(|taker| grant(taker.idle.min(taker.most))).collect();
        let asking = takers.iter().map(|taker| taker.ranks).sum();
        // A giver that runs what it keeps need not part with pieces that are slow to run.
        let unit = if self.works && self.giving == Giving::Evenly { self.least } else { 1 };
        let whole = |(taker, at_once): (&Taker, u64)| {
            let share = self.share(stock, (own, asking, all), taker);
            let count = at_once + grant(share.min(taker.most).saturating_sub(at_once));
            count - count % unit.min(taker.most).max(1)
        };
        takers.iter().zip(at_once).map(whole).collect()
    }

    /// What one taker is due, if all takers speak for so many `asking` ranks.
    fn share(&self, stock: u64, (own, asking, all): (u64, u64, u64), taker: &Taker) -> u64 {
        let is_last_rounds = self.freight.is_none()
            && self.each >= Some(SLOW)
            && (own..=2 * all).contains(&stock)
            && all <= SMALL_JOB as u64;
        let among = match self.giving {
            // Until one has been timed, heavy items go only where they start at once.
            Giving::Evenly if self.each.is_none() && self.freight > Some(0) => return 0,
            // The first to ask must not get the last long tasks of those that are about to.
            Giving::Evenly if is_last_rounds && taker.idle > 0 => return taker.ranks,
            Giving::Evenly => own + asking,
            Giving::AsSource if (4..self.fit(WORTH_HALVING)).contains(&(stock / all)) => all,
            Giving::AsSource => 2 * all,
            Giving::Singly => return 0,
        };
        let other_givers = if taker.idle == 0 { Policy::ASKED_AHEAD - 1 } else { 0 };
        let among = among + other_givers * own.max(1);
        (u128::from(stock) * u128::from(taker.ranks) / u128::from(among)) as u64
    }

    /// How long a poll waits for a group to form, if the last has waited so long `in_vain`.
    pub fn grace_after(in_vain: u64) -> u64 {
        (2 * in_vain).clamp(10 * TRIP, STRAGGLING)
    }

    /// Whether the manager starts a callback. While it is in one, the others have only what it has
    /// left them, and no callback is sure to be short.
    pub fn manager_works(outlook: &Outlook) -> bool {
        let &Outlook { ranks, active, private, .. } = outlook;
        match outlook.option {
            _ if ranks == 1 => return true,
            ManagerWorks::No => return false,
            ManagerWorks::Auto if outlook.is_timed => return false,
            _ => {}
        }
        let others_have_work = match outlook.wants_some {
            true => active >= ranks as u64 && outlook.all_have_come && !outlook.some_are_idle,
            false => private <= 1 || outlook.all_have_come,
        };
        let patience = if outlook.wants_some || ranks == 2 { TURNING_UP } else { STRAGGLING };
        if !others_have_work {
            return outlook.ignored_for >= patience
                || (outlook.option == ManagerWorks::Yes && !outlook.wants_some);
        }
        // With one other rank, working can idle no more cores than resting does.
        let leaves_enough =
            ranks == 2 || private <= Policy::own_share(outlook) || outlook.published_time >= SECOND;
        outlook.option == ManagerWorks::Yes
            || (leaves_enough && (ranks <= FEW_RANKS || !outlook.has_graph))
            // Ranks that have not come are not kept waiting.
            || (outlook.ignored_for >= patience && active - private < ranks as u64 - 1)
    }

    /// Whether it could work without a break, if it held only its own share.
    pub fn may_be_peer(&Outlook { ranks, active, wants_some, .. }: &Outlook) -> bool {
        !wants_some && (ranks <= SMALL_JOB || active <= ranks as u64)
    }

    /// What the manager may keep to itself while it works. On one host, its ring soon holds the rest.
    pub fn own_share(outlook: &Outlook) -> u64 {
        if outlook.hosts == 1 { 1 } else { outlook.active.div_ceil(outlook.ranks as u64) }
    }

    /// Whether it would work, if only the others held their shares.
    pub fn manager_pushes(outlook: &Outlook) -> bool {
        let private = Policy::own_share(outlook);
        !outlook.wants_some
            && outlook.all_have_come
            && outlook.private > private
            && outlook.published_time < SECOND
            && Policy::manager_works(&Outlook { private, ..*outlook })
    }
}
