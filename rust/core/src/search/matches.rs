//! The queries that ask which parts of a query occur: all lengths, the longest, and spans.

use std::cmp::Reverse;

use super::ends::Ends;
use super::sweep::Sweep;
use super::{Queries, Searcher, Stop};
use crate::{Error, Result};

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
        let sweep = Sweep { searcher: self, min_length: 1, only_longest: false, stop };
        let chunks = sweep.chunks(queries)?.into_iter().map(|chunk| {
            (chunk, rest.split_off_mut(..chunk.tokens()).expect("the chunks divide the batch"))
        });
        sweep.run(chunks.collect(), |ends, chunk, lengths| {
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
        let sweep = Sweep { searcher: self, min_length, only_longest, stop };
        let chunks = sweep.chunks(queries)?.into_iter().map(|chunk| (chunk, ()));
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
        Ok(sweep.run(chunks.collect(), collect)?.concat())
    }
}
