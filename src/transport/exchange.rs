//! The rare collectives that carry more than a vote: explanations, failures and records.

use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::agreement::Vote;
use super::link::{Link, Tag, decode, encode};
use super::pool::Place;
use super::team::Team;
use crate::error::Result;

impl Team {
    /// Collective: on the manager, what the `senders` ranks that have something pass, by rank. A
    /// round or a broadcast must separate two gathers.
    pub fn gather<T: Serialize + DeserializeOwned>(
        &self,
        mine: Option<T>,
        senders: u64,
    ) -> Result<Vec<(usize, T)>> {
        if !self.place.is_manager() {
            if let Some(mine) = mine {
                self.send(self.place.manager, Tag::Gather, &(), &[encode(&mine).into()]);
                self.finish_sending(Tag::Gather)?;
            }
            return Ok(Vec::new());
        }
        let mut all: Vec<_> = mine.map(|mine| (self.place.rank, mine)).into_iter().collect();
        while (all.len() as u64) < senders {
            let letter = self.wait_for(|| self.receive::<()>(Tag::Gather))?;
            all.push((letter.from, decode(&self.body_or_break(letter.body)?)));
        }
        all.sort_by_key(|(rank, _)| *rank);
        Ok(all)
    }

    /// Collective: what `make` gives on the manager.
    pub fn broadcast<T: Serialize + DeserializeOwned>(
        &self,
        make: impl FnOnce() -> T,
    ) -> Result<T> {
        const FAN_OUT: usize = 8;
        let Place { rank, ranks, manager, .. } = self.place;
        let body = match rank == manager {
            true => Bytes::from(encode(&make())),
            false => {
                self.body_or_break(self.wait_for(|| self.receive::<()>(Tag::Broadcast))?.body)?
            }
        };
        let first_child = (rank + ranks - manager) % ranks * FAN_OUT + 1;
        for child in (first_child..ranks).take(FAN_OUT) {
            self.send((child + manager) % ranks, Tag::Broadcast, &(), std::slice::from_ref(&body));
        }
        self.finish_sending(Tag::Broadcast)?;
        Ok(decode(&body))
    }

    pub fn finish_sending(&self, tag: Tag) -> Result<()> {
        self.wait_for(|| (!self.is_sending(tag)).then_some(()))
    }

    fn body_or_break(&self, body: Result<Bytes>) -> Result<Bytes> {
        body.inspect_err(|error| self.note(Err(error.clone())))
            .inspect_err(|_| self.announce_departure())
    }

    /// Collective: discards letters until none is under way, as MPI requires before it frees.
    pub fn drain(&self) -> Result<()> {
        use Tag::{LoopClaims, LoopRecords, LoopResults, Notice, Payload, ToManager, ToWorker};
        loop {
            let tags = [Notice, LoopClaims, LoopResults, LoopRecords, ToManager, ToWorker, Payload];
            tags.into_iter().for_each(|tag| self.discard(tag));
            let sums = [self.post.borrow().balance, 0, 0, 0];
            if self.agree(Vote { sums, ..Vote::default() }, |_| false)?.sums[0] == 0 {
                let unfinished = || self.note(self.post.borrow_mut().unfinished(|_, _| true));
                return self.wait_for(|| (unfinished() == 0).then_some(()));
            }
        }
    }
}
