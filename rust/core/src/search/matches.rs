//! The queries that ask which parts of a query occur: all lengths, the longest, and spans.

use std::cmp::Reverse;
use std::ops::Range;

use super::ends::{Ends, Task};
use super::{Queries, Searcher, Stop, routing};
use crate::machine::parallel;
use crate::router::table::Router;
use crate::{Error, Result};

/// Tokens that a thread takes at a time: few enough for their state to stay in its cache.
const LARGEST_CHUNK: usize = 1 << 16;
/// Tokens whose search repays starting a thread, with a router and without.
const SMALLEST_ROUTED_CHUNK: usize = 1 << 14;
const SMALLEST_CHUNK: usize = 1 << 11;

/// A match, in tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Span {
    pub query: usize,
    pub start: usize,
    pub length: usize,
}

/// Order pooled spans, and drop each that another of its query contains.
pub fn maximal_spans(spans: &mut Vec<Span>) {
    spans.sort_by_key(|span| (span.query, span.start, Reverse(span.length)));
    let end = |span: &Span| span.start + span.length;
    spans.dedup_by(|next, kept| next.query == kept.query && end(next) <= end(kept));
}

impl Searcher {
    /// For every token of the batch, the length of the longest match that starts there.
    pub fn match_lengths(&self, queries: Queries<'_>, stop: Stop) -> Result<Vec<usize>> {
        let mut lengths = vec![0; queries.tokens()];
        let mut rest = lengths.as_mut_slice();
        let chunks = self.chunks(queries, 1)?.into_iter().map(|chunk| {
            (chunk, rest.split_off_mut(..chunk.tokens()).expect("the chunks divide the batch"))
        });
        self.search(chunks.collect(), 1, false, stop, |ends, chunk, lengths| {
            let mut slots = lengths.iter_mut();
            for query in 0..chunk.len() {
                ends.for_each_length(query, |length| {
                    *slots.next().expect("a slot for each token") = length;
                });
            }
        })?;
        Ok(lengths)
    }

    /// Each query's longest match, the earliest of equals; empty if shorter than `min_length`.
    pub fn longest_match(
        &self,
        queries: Queries<'_>,
        min_length: usize,
        stop: Stop,
    ) -> Result<Vec<Span>> {
        let mut longest: Vec<_> =
            (0..queries.len()).map(|query| Span { query, start: 0, length: 0 }).collect();
        for span in self.spans(queries, min_length, true, stop)?.into_iter().rev() {
            longest[span.query] = span;
        }
        Ok(longest)
    }

    /// The matches of `min_length` or more that no longer match contains, by query and start.
    pub fn scan(&self, queries: Queries<'_>, min_length: usize, stop: Stop) -> Result<Vec<Span>> {
        self.spans(queries, min_length, false, stop)
    }

    fn spans(
        &self,
        queries: Queries<'_>,
        min_length: usize,
        only_longest: bool,
        stop: Stop,
    ) -> Result<Vec<Span>> {
        if min_length == 0 {
            return Err(Error::Argument("min_length must be at least 1".into()));
        }
        let chunks = self.chunks(queries, min_length)?.into_iter().map(|chunk| (chunk, ()));
        let collect = |ends: &Ends, chunk: Queries<'_>, ()| {
            let mut spans = Vec::new();
            for (query, &longest) in ends.longest.iter().enumerate() {
                let least = if only_longest { longest as usize } else { min_length };
                if longest as usize >= min_length {
                    ends.for_each_maximal(query, |start, length| {
                        let span = Span { query: chunk.first + query, start, length };
                        spans.extend((length >= least).then_some(span));
                    });
                }
            }
            spans
        };
        Ok(self.search(chunks.collect(), min_length, only_longest, stop, collect)?.concat())
    }

    fn chunks<'a>(&self, queries: Queries<'a>, min_length: usize) -> Result<Vec<Queries<'a>>> {
        self.admit(queries)?;
        let smallest = match self.router_for(min_length) {
            Some(_) => SMALLEST_ROUTED_CHUNK,
            None => SMALLEST_CHUNK,
        };
        let share =
            if self.threads > 1 { queries.tokens() / (8 * self.threads) } else { usize::MAX };
        Ok(queries.chunks(share.clamp(smallest, LARGEST_CHUNK), LARGEST_CHUNK))
    }

    /// Settle every chunk in every shard, and give each to `finish` with what came with it.
    fn search<'a, T: Send, R: Send>(
        &self,
        chunks: Vec<(Queries<'a>, T)>,
        min_length: usize,
        only_longest: bool,
        stop: Stop,
        finish: impl Fn(&Ends, Queries<'a>, T) -> R + Sync,
    ) -> Result<Vec<R>> {
        let threshold = u32::try_from(min_length).unwrap_or(u32::MAX);
        let last_router = self.router_for(min_length);
        // A long match, if a router finds one, spares the search for short ones in every shard.
        let shortcuts = self.routers.iter().filter(|router| {
            only_longest && self.shards.len() > 1 && router.scheme.window > min_length
        });
        let tokens_a_probe = min_length.max(if only_longest { 10 } else { 2 });
        let begin = |chunk| -> Result<(Ends, Vec<usize>)> {
            let mut ends = Ends::new(chunk, threshold, only_longest);
            let mut open: Vec<usize> = (0..chunk.len()).collect();
            for router in shortcuts.clone() {
                let window = router.scheme.window as u32;
                open.iter().for_each(|&query| ends.thresholds[query] = window);
                self.settle_routed(&mut ends, &open, router, stop)?;
                open.retain(|&query| ends.longest[query] < window);
                open.iter().for_each(|&q| ends.thresholds[q] = threshold.max(ends.longest[q]));
            }
            Ok((ends, open))
        };
        if last_router.is_some() || chunks.len() == 1 || self.shards.len() == 1 {
            if let (None, [shard]) = (last_router, self.shards.as_slice()) {
                let tokens: usize = chunks.iter().map(|(chunk, _)| chunk.tokens()).sum();
                shard.prepare_for(tokens / tokens_a_probe, stop)?;
            }
            return parallel::map(self.threads, chunks.into_iter(), |(chunk, extra)| {
                let (mut ends, open) = begin(chunk)?;
                match last_router {
                    Some(router) => self.settle_routed(&mut ends, &open, router, stop)?,
                    None => self.settle_in(&mut ends, &open, 0..self.shards.len(), stop)?,
                }
                Ok(finish(&ends, chunk, extra))
            });
        }
        // Shard by shard, so that an index larger than memory is read once.
        let mut states = parallel::map(
            self.threads,
            chunks.iter().map(|(chunk, _)| *chunk).collect::<Vec<_>>().into_iter(),
            begin,
        )?;
        let open_units = |(ends, open): &(Ends, Vec<usize>)| -> usize {
            open.iter().map(|&query| ends.spelled.range(query).len()).sum()
        };
        let probes = states.iter().map(open_units).sum::<usize>() / tokens_a_probe;
        for shard in 0..self.shards.len() {
            self.shards[shard].prepare_for(probes, stop)?;
            parallel::map(self.threads, states.iter_mut(), |(ends, open)| {
                self.settle_in(ends, open, shard..shard + 1, stop)
            })?;
        }
        parallel::map(
            self.threads,
            states.into_iter().zip(chunks),
            |((ends, _), (chunk, extra))| Ok(finish(&ends, chunk, extra)),
        )
    }

    fn settle_routed(
        &self,
        ends: &mut Ends,
        open: &[usize],
        router: &Router,
        stop: Stop,
    ) -> Result<()> {
        let (mut pager, queries) = (self.pager(stop), open.iter().copied());
        let tasks = routing::tasks(router, self.shards.len(), &ends.spelled, queries, &mut pager)?;
        ends.settle(&self.shards, tasks.into_iter(), &mut pager)
    }

    fn settle_in(
        &self,
        ends: &mut Ends,
        open: &[usize],
        shards: Range<usize>,
        stop: Stop,
    ) -> Result<()> {
        let ranges: Vec<_> = open.iter().map(|&query| (query, ends.spelled.range(query))).collect();
        let tasks = shards.flat_map(|shard| {
            ranges.iter().map(move |(query, all)| Task::new(shard, *query, all.clone(), all.end))
        });
        ends.settle(&self.shards, tasks, &mut self.pager(stop))
    }
}
