//! Whether a single manager starts a callback, and what it hands out first so that it can.

use super::front;
use super::paces::Paces;
use crate::balance::{Balancer, Outlook, Policy};
use crate::options::ManagerWorks;
use crate::owner::{Owner, Scene};
use crate::time::SECOND;
use crate::transport::{Place, Tag};

/// The parts of an [`Outlook`] that depend on the call.
pub struct Stance {
    pub wants_some: bool,
    pub is_timed: bool,
    pub ignored_for: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Footing {
    /// Others depend on it for work, so it starts none.
    Serving,
    /// They can spare it for the next callback.
    Spared,
    /// It holds no more than any other rank, and so works and gives as they do, until it has more
    /// than so many tasks to hand out.
    Peer(u64),
}

pub fn footing(
    scene: Scene,
    balancer: &mut Balancer,
    owner: &mut Owner,
    paces: &Paces,
    policy: &Policy,
    Stance { wants_some, is_timed, ignored_for }: Stance,
) -> Footing {
    let (team, active) = (scene.team(), owner.active());
    let &Place { ranks, hosts, seats, .. } = team.place();
    let published = if ranks > 2 { balancer.queue().published() } else { 0 };
    let begun = match hosts > 1 {
        true => {
            (balancer.mates_present(team.place()) as u64).saturating_sub(balancer.seats().idle())
        }
        false => 0,
    };
    // Mates that are in long callbacks too cannot give other hosts what is in the ring.
    let for_mates = match hosts > 1 && policy.is_long() {
        true => published
            .min(((seats as u64 - 1) * active.div_ceil(ranks as u64)).saturating_sub(begun)),
        false => published,
    };
    let private = balancer.queue().private() + owner.source().own_count() + published - for_mates;
    // A rank that has nothing is about to ask. What is pushed meanwhile may reach a busy one.
    let all_have_some =
        hosts == 1 || active >= private + for_mates + begun + (ranks - seats) as u64;
    // The last few for each rank cannot be spread well from here, however long they take.
    let reserve = published.saturating_sub(4 * ranks as u64);
    let outlook = Outlook {
        option: scene.options().manager_works,
        ranks,
        hosts,
        wants_some,
        is_timed,
        has_graph: owner.has_graph(),
        active: active.max(private),
        private,
        published_time: reserve.saturating_mul(policy.each.unwrap_or(0))
            / (ranks as u64 - 1).max(1),
        all_have_come: all_have_some && balancer.children_have_come(team),
        some_are_idle: balancer.some_are_idle(),
        ignored_for,
    };
    // A long gift may move only while its sender is in MPI, and a whole host may be waiting for it.
    let is_sending = || {
        let since = || {
            let unsent = team.link().unsent(&|_, tag| tag == Tag::Mail);
            unsent.needy_since.filter(|_| unsent.letters > 0)
        };
        hosts > 1
            && ranks > 2
            && outlook.option == ManagerWorks::Auto
            && since().is_some_and(|since| team.now() < since + SECOND)
    };
    let keep = Policy::own_share(&outlook) + for_mates;
    let has_pushed = hosts > 1
        && Policy::manager_pushes(&outlook)
        && balancer.push(team, policy, keep, owner.source());
    if has_pushed {
        front::publish(balancer, owner.source(), team.place(), policy.each, paces);
    }
    let has_a_share = (has_pushed && owner.source().own_count() == 0)
        || (hosts > 1 && outlook.all_have_come && private <= Policy::own_share(&outlook));
    match (has_pushed || Policy::manager_works(&outlook)) && !is_sending() {
        false => Footing::Serving,
        true if has_a_share && Policy::may_be_peer(&outlook) => {
            Footing::Peer(owner.source().own_count())
        }
        true => Footing::Spared,
    }
}
