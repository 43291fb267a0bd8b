//! The n-gram model with no bound on n. A token's *context* is the longest run just before it that
//! the corpus has followed by some token.
//!
//! The match lengths give the longest run that ends at each token and occurs at all. That is the
//! context, unless it occurs only at the ends of documents. Then a shorter one is found by bisection.
//!
//! Searching for every run would take quadratic time where runs are long. So along a copy, the
//! suffixes of one run are narrowed by a token to give those of the next. And where the query is
//! periodic, a run that equals the one a period earlier takes its counts.

use std::ops::Range;

use super::following::NOTHING;
use super::phrases::Found;
use super::probe::{self, Goal, Probe, ROUND};
use super::queries::Spelled;
use super::repeats::shortest_period;
use super::{Queries, Searcher, Stop};
use crate::Result;
use crate::bisection::bisect;
use crate::machine::compare::STEP;
use crate::machine::pager::Pager;
use crate::machine::parallel;
use crate::shard::Shard;
use crate::units::{self, UNKNOWN};

/// Tokens whose scores repay starting a thread.
const CHUNK_TOKENS: usize = 1 << 11;
/// Searches, one for a run in a shard, whose results are held at once.
const SEARCHES_AT_ONCE: usize = 1 << 12;
/// Runs of up to this many tokens are all searched for, since searches can wait on memory together.
const SHORT_RUN: usize = 6;
/// A run of this many tokens is tested for a period.
const LONG_RUN: usize = 64;
/// Tokens to follow along a copy between two chances to stop.
const TOKENS_BETWEEN_STOPS: usize = 1 << 10;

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
        let periods = self.periods(&longest);
        let counts = self.count_along(&longest, &periods)?;
        let mut contexts = Vec::with_capacity(lengths.len());
        for query in ranges(chunk).filter(|query| !query.is_empty()) {
            contexts.push((0, self.of_nothing().followed));
            let earlier = query.start..query.end - 1;
            contexts.extend(earlier.map(|token| (longest[token].len(), counts[token].followed)));
        }
        // The run that ends with a token shows that its part before that token is followed.
        let period_before =
            |n: usize| n.checked_sub(1).filter(|_| contexts[n].0 > 0).map_or(0, |n| periods[n]);
        let dead_ends = (0..contexts.len()).filter(|&n| contexts[n].1 == 0);
        let (dead_ends, repeated): (Vec<_>, Vec<_>) =
            dead_ends.partition(|&n| period_before(n) == 0);
        let bounds =
            dead_ends.iter().map(|&n| (n, longest[n].len().saturating_sub(1)..contexts[n].0));
        for (context, &token) in self.back_off(bounds.collect())?.into_iter().zip(&dead_ends) {
            contexts[token] = context;
        }
        repeated.into_iter().for_each(|n| contexts[n] = contexts[n - periods[n - 1]]);
        let score = |(token, (context_length, context_count))| {
            let (run, counts): (&Range<usize>, Counts) = (&longest[token], counts[token]);
            let count = if run.len() == context_length + 1 { counts.all } else { 0 };
            Score { context_length, context_count, count }
        };
        Ok(contexts.into_iter().enumerate().map(score).collect())
    }

    /// For each of the runs that end with consecutive tokens: how far back an equal one is known to
    /// be, or 0.
    fn periods(&self, runs: &[Range<usize>]) -> Vec<usize> {
        let units_of =
            |run: Range<usize>| &self.units[self.positions[run.start]..self.positions[run.end]];
        // The tokens from `first` up to the current one have this period.
        let mut periodic: Option<(usize, usize)> = None;
        let period_at = |(n, run): (usize, &Range<usize>)| {
            let goes_on = |period| units_of(n..n + 1) == units_of(n - period..n - period + 1);
            periodic = periodic.filter(|&(_, period)| run.len() >= LONG_RUN && goes_on(period));
            // A run that begins anew is about to be searched for, which costs as much as this.
            if periodic.is_none() && run.len() >= LONG_RUN && run.start != runs[n - 1].start {
                let (units, starts) = (units_of(run.clone()), &self.positions[run.clone()]);
                let in_tokens = |period| starts.partition_point(|&at| at < starts[0] + period);
                periodic =
                    shortest_period(units, units.len() / 2).map(|p| (run.start, in_tokens(p)));
            }
            let is_repeated = |&(first, period): &(usize, usize)| {
                runs[n - period].start >= first && runs[n - period].len() == run.len()
            };
            periodic.filter(is_repeated).map_or(0, |(_, period)| period)
        };
        runs.iter().enumerate().map(period_at).collect()
    }

    /// As `count`, for the runs that end with consecutive tokens.
    fn count_along(&mut self, runs: &[Range<usize>], periods: &[usize]) -> Result<Vec<Counts>> {
        let extends = |n: usize| {
            runs[n].len() > SHORT_RUN
                && runs[n].start == runs[n - 1].start
                && periods[n - 1..=n] == [0, 0]
        };
        let asked = Vec::from_iter((0..runs.len()).filter(|&n| periods[n] == 0 && !extends(n)));
        let mut counts = vec![Counts::default(); runs.len()];
        let sought = Vec::from_iter(asked.iter().map(|&n| runs[n].clone()));
        let found = self.count(&sought, |counter, number, found| {
            let next = asked[number] + 1;
            let longer = (next..runs.len()).take_while(|&n| extends(n)).count();
            counter.follow(found, next, &mut counts[next..next + longer])
        })?;
        asked.into_iter().zip(found).for_each(|(n, found)| counts[n] = found);
        (0..runs.len()).for_each(|n| counts[n] = counts[n - periods[n]]);
        Ok(counts)
    }

    /// Lengthen a run by each token from `first` on, and add its occurrences in one shard to `counts`.
    fn follow(&mut self, found: &Found, first: usize, counts: &mut [Counts]) -> Result<()> {
        let shard = &self.searcher.shards[found.shard];
        let (mut ranks, mut len) = (found.ranks.clone(), found.units);
        for (token, counts) in (first..).zip(counts) {
            let id = units::token_at(&self.units, self.positions[token]).unwrap_or(NOTHING);
            let next = |rank| token_after(shard, rank, len);
            if next(ranks.start) != id {
                ranks.start = bisect(ranks.clone(), |rank| next(rank) < id);
            }
            if !ranks.is_empty() && next(ranks.end - 1) != id {
                ranks.end = bisect(ranks.clone(), |rank| next(rank) <= id);
            }
            if ranks.is_empty() {
                break;
            }
            len += self.positions[token + 1] - self.positions[token];
            let is_followed = |rank| token_after(shard, rank, len) != NOTHING;
            let end = if is_followed(ranks.end - 1) {
                ranks.end
            } else {
                bisect(ranks.clone(), is_followed)
            };
            counts.all += shard.suffixes.count_own(ranks.clone());
            counts.followed += shard.suffixes.count_own(ranks.start..end);
            if token % TOKENS_BETWEEN_STOPS == 0 {
                self.pager.end_round()?;
            }
        }
        Ok(())
    }

    /// For each end and range of lengths: the longest run with that end that is followed by a token,
    /// as its length and how often it is. The least length of each range must be such a run.
    fn back_off(&mut self, mut bounds: Vec<(usize, Range<usize>)>) -> Result<Vec<(usize, usize)>> {
        let least = Vec::from_iter(bounds.iter().map(|(end, lengths)| end - lengths.start..*end));
        let mut followed = Vec::from_iter(
            self.count(&least, |_, _, _| Ok(()))?.iter().map(|counts| counts.followed),
        );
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
            let counts = self.count(&tried, |_, _, _| Ok(()))?;
            for ((n, run), counts) in open.into_iter().zip(&tried).zip(counts) {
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

    /// `visit` gets each run's number with its suffixes, for each shard that has any.
    fn count(
        &mut self,
        all: &[Range<usize>],
        mut visit: impl FnMut(&mut Self, usize, &Found) -> Result<()>,
    ) -> Result<Vec<Counts>> {
        let (shards, nothing) = (&self.searcher.shards, self.of_nothing());
        let initial = |run: &Range<usize>| if run.is_empty() { nothing } else { Counts::default() };
        let mut counts = Vec::from_iter(all.iter().map(initial));
        let size = SEARCHES_AT_ONCE.div_ceil(shards.len().max(1));
        for (first, part) in (0..).step_by(size).zip(all.chunks(size)) {
            let range = |n: usize| self.positions[part[n].start]..self.positions[part[n].end];
            let found = self.searcher.find(&self.units, part.len(), range, &mut self.pager)?;
            // Occurrences that end their document sort last.
            let ending = found.iter().filter(|found| {
                token_after(&shards[found.shard], found.ranks.end - 1, found.units) == NOTHING
            });
            let mut ends = vec![0; part.len()];
            for round in Vec::from_iter(ending).chunks(ROUND) {
                // Only the end of a document sorts after an unknown token.
                let bounded = |found: &&Found| {
                    [&self.units[range(found.query)], &[UNKNOWN; 1 + STEP]].concat()
                };
                let bounds = Vec::from_iter(round.iter().map(bounded));
                let mut probes = Vec::from_iter(round.iter().zip(&bounds).map(|(found, bound)| {
                    Probe::new(&shards[found.shard], bound, found.units + 1, Goal::First)
                }));
                probe::run(&mut probes, &mut self.pager)?;
                for (found, probe) in round.iter().zip(probes) {
                    let ranks =
                        probe.rank().clamp(found.ranks.start, found.ranks.end)..found.ranks.end;
                    ends[found.query] += shards[found.shard].suffixes.count_own(ranks);
                }
            }
            for found in &found {
                let number = first + found.query;
                counts[number].all += shards[found.shard].suffixes.count_own(found.ranks.clone());
                visit(self, number, found)?;
            }
            for (counts, ends) in counts[first..].iter_mut().zip(ends) {
                counts.followed = counts.all.saturating_sub(ends);
            }
        }
        Ok(counts)
    }
}

/// The token that comes `units` into a suffix.
#[inline(always)]
fn token_after(shard: &Shard, rank: usize, units: usize) -> u32 {
    shard.text.token_at(shard.suffixes.positions.get(rank) + units).unwrap_or(NOTHING)
}
