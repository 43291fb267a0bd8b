//! The n-gram model with no bound on n. A token's *context* is the longest run just before it that
//! the corpus has followed by some token.
//!
//! The match lengths give the longest run that ends at each token and occurs at all. That is the
//! context, unless it occurs only at the ends of documents. Then a shorter one is found by bisection.
//!
//! The contexts along a copy share their start, and each is no more frequent than the one before. So
//! where two of them are equally frequent, all between are too, and those need no search.

use std::ops::Range;

use super::following::{NOTHING, runs};
use super::probe::ROUND;
use super::queries::Spelled;
use super::{Queries, Searcher, Stop};
use crate::machine::pager::Pager;
use crate::machine::parallel;
use crate::{Result, units};

/// Tokens whose scores repay starting a thread.
const CHUNK_TOKENS: usize = 1 << 11;
/// Searches, one for a run in a shard, whose results are held at once.
const SEARCHES_AT_ONCE: usize = 1 << 12;

/// What the corpus says of one token of a query.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Score {
    pub context_length: usize,
    /// How often the context is followed by any token.
    pub context_count: usize,
    /// How often by this one.
    pub count: usize,
}

/// The occurrences of a run of tokens.
#[derive(Clone, Copy, Default, PartialEq)]
struct Counts {
    all: usize,
    followed: usize,
}

/// Counts runs of the tokens of a chunk of queries. Tokens are numbered through the whole chunk.
struct Counter<'a> {
    searcher: &'a Searcher,
    units: Vec<u16>,
    /// Where each token starts among the units, and their end.
    positions: Vec<usize>,
    pager: Pager<'a>,
}

impl Searcher {
    /// The score of every token of the batch.
    pub fn infinigram(&self, queries: Queries<'_>, stop: Stop) -> Result<Vec<Score>> {
        let lengths = self.match_lengths(queries, stop)?;
        let mut rest = lengths.as_slice();
        let chunks = queries.chunks(CHUNK_TOKENS, CHUNK_TOKENS).into_iter().map(|chunk| {
            (chunk, rest.split_off(..chunk.tokens()).expect("the chunks divide the batch"))
        });
        let parts = parallel::map(self.threads, chunks, |(chunk, lengths)| {
            Counter::new(self, chunk, stop).scores(chunk, lengths)
        })?;
        Ok(parts.concat())
    }

    /// For each query, the length of the context of a token that came after it.
    pub fn context_lengths(&self, queries: Queries<'_>, stop: Stop) -> Result<Vec<usize>> {
        self.admit(queries)?;
        let chunks = queries.chunks(1 << 20, 4 * ROUND).into_iter();
        let parts = parallel::map(self.threads, chunks, |chunk| {
            let bounds = ranges(chunk).map(|query| (query.end, 0..query.len() + 1));
            let found = Counter::new(self, chunk, stop).back_off(bounds.collect())?;
            Ok(Vec::from_iter(found.into_iter().map(|(length, _)| length)))
        })?;
        Ok(parts.concat())
    }
}

/// The tokens of each query.
fn ranges(chunk: Queries<'_>) -> impl Iterator<Item = Range<usize>> {
    chunk.iter().scan(0, |end, query| Some(std::mem::replace(end, *end + query.len())..*end))
}

impl<'a> Counter<'a> {
    fn new(searcher: &'a Searcher, chunk: Queries<'_>, stop: Stop<'a>) -> Self {
        let spelled = Spelled::new(chunk);
        let positions =
            (0..=spelled.total_units()).filter(|&at| !units::is_trail(spelled.units[at]));
        let (positions, pager) = (positions.collect(), searcher.pager(stop));
        Self { searcher, units: spelled.units, positions, pager }
    }

    fn scores(&mut self, chunk: Queries<'_>, lengths: &[usize]) -> Result<Vec<Score>> {
        // The longest run that ends with each token, which may be empty. Match ends never move left.
        let mut start = 0;
        let longest = Vec::from_iter((1..=lengths.len()).map(|end| {
            while start < end && start + lengths[start] < end {
                start += 1;
            }
            start..end
        }));
        let counts = self.count_along(&longest)?;
        let mut contexts = Vec::with_capacity(lengths.len());
        for query in ranges(chunk).filter(|query| !query.is_empty()) {
            contexts.push((0, self.of_nothing().followed));
            let earlier = query.start..query.end - 1;
            contexts.extend(earlier.map(|token| (longest[token].len(), counts[token].followed)));
        }
        // The run that ends with a token shows that its part before that token is followed.
        let dead_ends = Vec::from_iter((0..contexts.len()).filter(|&n| contexts[n].1 == 0));
        let bounds =
            dead_ends.iter().map(|&n| (n, longest[n].len().saturating_sub(1)..contexts[n].0));
        for (context, &token) in self.back_off(bounds.collect())?.into_iter().zip(&dead_ends) {
            contexts[token] = context;
        }
        let score = |(token, (context_length, context_count))| {
            let (run, counts): (&Range<usize>, Counts) = (&longest[token], counts[token]);
            let count = if run.len() == context_length + 1 { counts.all } else { 0 };
            Score { context_length, context_count, count }
        };
        Ok(contexts.into_iter().enumerate().map(score).collect())
    }

    /// As `count`, for runs of which each that shares its start with the last is a token longer.
    fn count_along(&mut self, runs: &[Range<usize>]) -> Result<Vec<Counts>> {
        let mut counts = vec![Counts::default(); runs.len()];
        let (mut asked, mut gaps, mut first) = (Vec::new(), Vec::new(), 0);
        for copy in runs.chunk_by(|a, b| a.start == b.start) {
            let last = first + copy.len() - 1;
            asked.push(first);
            asked.extend((last > first).then_some(last));
            gaps.push((first, last));
            first = last + 1;
        }
        while !asked.is_empty() {
            let found = self.count(&Vec::from_iter(asked.iter().map(|&n| runs[n].clone())))?;
            asked.drain(..).zip(found).for_each(|(n, found)| counts[n] = found);
            for (low, high) in std::mem::take(&mut gaps).into_iter().filter(|gap| gap.1 > gap.0 + 1)
            {
                if let followed = counts[low].followed
                    && followed == counts[high].all
                {
                    counts[low + 1..high].fill(Counts { all: followed, followed });
                } else {
                    let middle = low.midpoint(high);
                    asked.push(middle);
                    gaps.extend([(low, middle), (middle, high)]);
                }
            }
        }
        Ok(counts)
    }

    /// For each end and range of lengths: the longest run with that end that is followed by a token,
    /// as its length and how often it is. The least length of each range must be such a run.
    fn back_off(&mut self, mut bounds: Vec<(usize, Range<usize>)>) -> Result<Vec<(usize, usize)>> {
        let least = Vec::from_iter(bounds.iter().map(|(end, lengths)| end - lengths.start..*end));
        let mut followed = Vec::from_iter(self.count(&least)?.iter().map(|counts| counts.followed));
        loop {
            let open = Vec::from_iter((0..bounds.len()).filter(|&n| bounds[n].1.len() > 1));
            if open.is_empty() {
                return Ok(bounds.iter().map(|(_, lengths)| lengths.start).zip(followed).collect());
            }
            // Most contexts are short, so the length at most doubles.
            let tried = Vec::from_iter(open.iter().map(|&n| {
                let (end, Range { start: low, end: high }) = bounds[n];
                end - low.midpoint(high).min(2 * low + 4)..end
            }));
            for ((n, run), counts) in open.into_iter().zip(&tried).zip(self.count(&tried)?) {
                match counts.followed {
                    0 => bounds[n].1.end = run.len(),
                    count => (bounds[n].1.start, followed[n]) = (run.len(), count),
                }
            }
        }
    }

    /// Every token follows the empty run.
    fn of_nothing(&self) -> Counts {
        let all = self.searcher.shards.iter().map(|shard| shard.text.summary.tokens).sum();
        Counts { all, followed: all }
    }

    fn count(&mut self, all: &[Range<usize>]) -> Result<Vec<Counts>> {
        let (shards, nothing) = (&self.searcher.shards, self.of_nothing());
        let initial = |run: &Range<usize>| if run.is_empty() { nothing } else { Counts::default() };
        let mut counts = Vec::from_iter(all.iter().map(initial));
        let size = SEARCHES_AT_ONCE.div_ceil(shards.len().max(1));
        for (part, counts) in all.chunks(size).zip(counts.chunks_mut(size)) {
            let range = |n: usize| self.positions[part[n].start]..self.positions[part[n].end];
            for found in self.searcher.find(&self.units, part.len(), range, &mut self.pager)? {
                let (shard, ranks) = (&shards[found.shard], found.ranks);
                let all = shard.suffixes.count_own(ranks.clone());
                // Occurrences that end their document sort last.
                let last = shard.suffixes.positions.get(ranks.end - 1);
                let mut at_ends = 0;
                if shard.text.token_at(last + found.units).is_none() {
                    let is_end = |_, high| high == NOTHING;
                    let ends = runs(shard, ranks, found.units, is_end, &mut self.pager)?.pop();
                    at_ends = ends.map_or(0, |(_, ranks)| shard.suffixes.count_own(ranks));
                }
                counts[found.query].all += all;
                counts[found.query].followed += all - at_ends;
            }
        }
        Ok(counts)
    }
}
