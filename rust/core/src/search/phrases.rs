//! Finds the suffixes that start with a whole query of token ids.

use std::ops::Range;

use super::probe::{self, Goal, Probe, ROUND};
use super::queries::Spelled;
use super::{Queries, Searcher, Stop, routing};
use crate::Result;
use crate::machine::pager::Pager;
use crate::machine::parallel;

/// Searches, one for a query in a shard, that repay starting a thread.
const CHUNK_SEARCHES: usize = 1 << 10;
/// With fewer shards, searching them all is as quick as asking a router.
const SHARDS_TO_ROUTE: usize = 4;

/// The suffixes of one shard that start with a query.
#[derive(Clone)]
pub(super) struct Found {
    pub query: usize,
    pub shard: usize,
    pub ranks: Range<usize>,
    /// The query's length in units.
    pub units: usize,
}

impl Searcher {
    /// Find each query in the shards, in order, and let `answer` have that and whether it is empty.
    pub(super) fn answer<R: Send>(
        &self,
        queries: Queries<'_>,
        stop: Stop,
        answer: impl Fn(&[Found], bool, &mut Pager) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        self.admit(queries)?;
        let chunk = |queries: Queries<'_>| -> Result<Vec<R>> {
            let (spelled, mut pager) = (Spelled::new(queries), self.pager(stop));
            let found =
                self.find(&spelled.units, spelled.len(), |n| spelled.range(n), &mut pager)?;
            let mut rest = found.as_slice();
            let answers = (0..spelled.len()).map(|query| {
                let own;
                (own, rest) = rest.split_at(rest.iter().take_while(|f| f.query == query).count());
                answer(own, spelled.range(query).is_empty(), &mut pager)
            });
            answers.collect()
        };
        if queries.len() == 1 {
            return chunk(queries);
        }
        let chunks = queries.chunks(1 << 20, CHUNK_SEARCHES.div_ceil(self.shards.len().max(1)));
        let parts = parallel::map(self.threads, chunks.into_iter(), chunk)?;
        Ok(parts.into_iter().flatten().collect())
    }

    /// Query `n` is `range(n)` of the units, which are padded as those of `Spelled` are.
    pub(super) fn find(
        &self,
        all: &[u16],
        queries: usize,
        range: impl Fn(usize) -> Range<usize>,
        pager: &mut Pager,
    ) -> Result<Vec<Found>> {
        let mut found = Vec::new();
        for query in (0..queries).filter(|&query| !range(query).is_empty()) {
            let units = &all[range(query)];
            let sought = |shard| Found { query, shard, ranks: 0..0, units: units.len() };
            match self.router_for(units.len()).filter(|_| self.shards.len() >= SHARDS_TO_ROUTE) {
                Some(router) => found
                    .extend(routing::shards_holding(router, units, pager)?.into_iter().map(sought)),
                None => found.extend((0..self.shards.len()).map(sought)),
            }
        }
        let probe = |Found { query, shard, units, .. }: &Found, goal| {
            let query = &all[range(*query).start..];
            Probe::new(&self.shards[*shard], query, *units, goal)
        };
        if let [only] = found.as_mut_slice() {
            // A lone search waits on memory, so both its ends wait together.
            let mut ends = [Goal::First, Goal::PastLast].map(|goal| probe(only, goal));
            probe::run(&mut ends, pager)?;
            only.ranks = ends[0].rank()..ends[1].rank();
        } else {
            for round in found.chunks_mut(ROUND) {
                let ranks =
                    probe::find_ranks(round.len(), |n, goal| probe(&round[n], goal), pager)?;
                round.iter_mut().zip(ranks).for_each(|(found, ranks)| found.ranks = ranks);
            }
        }
        found.retain(|found| !found.ranks.is_empty());
        Ok(found)
    }
}
