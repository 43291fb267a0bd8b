//! The queries that ask about a whole query: how often it occurs, in how many documents, and where.

use std::collections::HashSet;
use std::ops::Range;

use super::probe::{self, Goal, Probe, ROUND};
use super::queries::Spelled;
use super::{Queries, Searcher, Stop, routing};
use crate::machine::pager::Pager;
use crate::machine::parallel;
use crate::{Label, Result};

/// Searches, one for a query in a shard, that repay starting a thread.
const CHUNK_SEARCHES: usize = 1 << 10;
/// With fewer shards, searching them all is as quick as asking a router.
const SHARDS_TO_ROUTE: usize = 4;

/// The suffixes of one shard that start with a query.
pub(super) struct Found {
    query: usize,
    pub shard: usize,
    pub ranks: Range<usize>,
    /// The query's length in units.
    pub units: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Occurrence<'a> {
    pub document: usize,
    /// In tokens.
    pub offset: usize,
    pub label: Label<'a>,
}

impl Searcher {
    /// Each query's occurrences, overlapping ones included. The empty query has none.
    pub fn count(&self, queries: Queries<'_>, stop: Stop) -> Result<Vec<usize>> {
        self.answer(queries, stop, |found, _, _| {
            let own = |f: &Found| self.shards[f.shard].suffixes.count_own(f.ranks.clone());
            Ok(found.iter().map(own).sum())
        })
    }

    /// The distinct documents that hold each query, counted up to `limit`.
    pub fn count_documents(
        &self,
        queries: Queries<'_>,
        limit: usize,
        stop: Stop,
    ) -> Result<Vec<usize>> {
        self.answer(queries, stop, |found, _, pager| {
            let (mut total, mut last) = (0, None);
            for found in found {
                let first = self.first_documents[found.shard];
                // A split document may have been counted in an earlier shard.
                let counted = last.and_then(|last: usize| last.checked_sub(first));
                let documents = self.documents_of(found, counted, limit - total, pager)?;
                total += documents.0;
                last = last.max(documents.1.map(|document| first + document));
            }
            Ok(total)
        })
    }

    /// How many documents but `counted` the suffixes lie in, up to `limit`, and the last of them.
    fn documents_of(
        &self,
        found: &Found,
        counted: Option<usize>,
        limit: usize,
        pager: &mut Pager,
    ) -> Result<(usize, Option<usize>)> {
        let shard = &self.shards[found.shard];
        let in_shard = shard.text.summary.documents;
        let limit = limit.min(in_shard.saturating_sub(counted.iter().len()));
        let mut seen = DocumentSet::new(in_shard, limit.min(found.ranks.len()));
        let (mut count, mut last) = (0, None);
        let document_at =
            shard.text.document_finder(found.ranks.len().min(limit.saturating_mul(64)));
        for (rank, step) in shard.suffixes.own(found.ranks.clone()).zip(1usize..) {
            if count == limit {
                break;
            }
            let document = document_at(shard.suffixes.positions.get(rank));
            count += usize::from(Some(document) != counted && seen.insert(document));
            last = last.max(Some(document));
            if step % (1 << 16) == 0 {
                pager.end_round()?;
            }
        }
        Ok((count, last))
    }

    /// Up to `limit` places of each query, by document and offset.
    pub fn locate(
        &self,
        queries: Queries<'_>,
        limit: usize,
        stop: Stop,
    ) -> Result<Vec<Vec<Occurrence<'_>>>> {
        self.answer(queries, stop, |found, _, pager| {
            let mut occurrences = Vec::new();
            for found in found {
                let shard = &self.shards[found.shard];
                let ranks = shard.suffixes.own(found.ranks.clone()).take(limit - occurrences.len());
                let mut positions: Vec<_> =
                    ranks.map(|rank| shard.suffixes.positions.get(rank)).collect();
                positions.sort_unstable();
                for (position, step) in positions.into_iter().zip(1usize..) {
                    let document = shard.text.document_at(position);
                    occurrences.push(Occurrence {
                        document: self.first_documents[found.shard] + document,
                        offset: shard.text.offset_in(document, position),
                        label: shard.text.label(document),
                    });
                    if step % (1 << 16) == 0 {
                        pager.end_round()?;
                    }
                }
            }
            Ok(occurrences)
        })
    }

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
            let found = self.find(&spelled, &mut pager)?;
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

    fn find(&self, spelled: &Spelled, pager: &mut Pager) -> Result<Vec<Found>> {
        let mut found = Vec::new();
        for query in (0..spelled.len()).filter(|&query| !spelled.range(query).is_empty()) {
            let units = &spelled.units[spelled.range(query)];
            let sought = |shard| Found { query, shard, ranks: 0..0, units: units.len() };
            match self.router_for(units.len()).filter(|_| self.shards.len() >= SHARDS_TO_ROUTE) {
                Some(router) => found
                    .extend(routing::shards_holding(router, units, pager)?.into_iter().map(sought)),
                None => found.extend((0..self.shards.len()).map(sought)),
            }
        }
        let probe = |Found { query, shard, units, .. }: &Found, goal| {
            let query = &spelled.units[spelled.range(*query).start..];
            Probe::new(&self.shards[*shard], query, *units, goal)
        };
        if let [only] = found.as_mut_slice() {
            // A lone search waits on memory, so both its ends wait together.
            let mut ends = [Goal::First, Goal::PastLast].map(|goal| probe(only, goal));
            probe::run(&mut ends, pager)?;
            only.ranks = ends[0].rank()..ends[1].rank();
        } else {
            found.chunks_mut(ROUND).try_for_each(|round| find_ranks(round, probe, pager))?;
        }
        found.retain(|found| !found.ranks.is_empty());
        Ok(found)
    }
}

/// Most shards lack a phrase, so the end of its suffixes is sought only where it has a start.
fn find_ranks<'a>(
    round: &mut [Found],
    probe: impl Fn(&Found, Goal) -> Probe<'a>,
    pager: &mut Pager,
) -> Result<()> {
    let mut probes: Vec<_> = round.iter().map(|found| probe(found, Goal::First)).collect();
    probe::run(&mut probes, pager)?;
    let mut present = Vec::with_capacity(round.len());
    for (found, first) in round.iter_mut().zip(probes.drain(..)) {
        if first.matched == found.units {
            found.ranks.start = first.rank();
            present.push(found);
        }
    }
    probes.extend(present.iter().map(|found| probe(found, Goal::PastLast)));
    probe::run(&mut probes, pager)?;
    present.into_iter().zip(probes).for_each(|(found, last)| found.ranks.end = last.rank());
    Ok(())
}

/// Documents of one shard, in whichever form is smaller for the number expected.
enum DocumentSet {
    Few(HashSet<usize>),
    Many(Vec<u64>),
}

impl DocumentSet {
    fn new(documents: usize, expected: usize) -> Self {
        match expected < documents / 2048 {
            true => Self::Few(HashSet::with_capacity(expected)),
            false => Self::Many(vec![0; documents / 64 + 1]),
        }
    }

    /// Whether the document is new.
    fn insert(&mut self, document: usize) -> bool {
        match self {
            Self::Few(set) => set.insert(document),
            Self::Many(bits) => {
                let (word, bit) = (&mut bits[document / 64], 1 << (document % 64));
                std::mem::replace(word, *word | bit) & bit == 0
            }
        }
    }
}
