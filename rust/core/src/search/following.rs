//! Which tokens follow a query, found by bisection so that a frequent one costs little more.

use std::ops::Range;

use super::probe::ROUND;
use super::{Queries, Searcher, Stop};
use crate::Result;
use crate::machine::pager::Pager;
use crate::shard::Shard;

/// Follows a query that ends its document. It sorts last, as the separator does.
pub(super) const NOTHING: u32 = u32::MAX;

/// A suffix's rank, and the token that follows the query there.
type Sample = (usize, u32);

impl Searcher {
    /// For each query, the ids that follow it, ascending, with their counts.
    /// Every token of the corpus follows the empty query.
    pub fn next_tokens(&self, queries: Queries<'_>, stop: Stop) -> Result<Vec<Vec<(u32, usize)>>> {
        self.answer(queries, stop, |found, is_empty, pager| {
            let found = found.iter().map(|f| (&self.shards[f.shard], f.ranks.clone(), f.units));
            let everywhere = self.shards.iter().filter(|_| is_empty);
            let everywhere = everywhere.map(|shard| (shard, 0..shard.suffixes.positions.len(), 0));
            let (mut counts, mut merged) = (Vec::new(), 0);
            for (shard, ranks, units) in found.chain(everywhere) {
                let runs = runs(shard, ranks, units, |_, _| true, pager)?.into_iter();
                let runs = runs.map(|(id, ranks)| (id, shard.suffixes.count_own(ranks)));
                counts.extend(runs.filter(|&(id, count)| id != NOTHING && count > 0));
                if counts.len() > 2 * merged {
                    merged = add_up(&mut counts);
                }
            }
            add_up(&mut counts);
            Ok(counts)
        })
    }
}

/// Leave one entry an id, and say how many that is.
fn add_up(counts: &mut Vec<(u32, usize)>) -> usize {
    counts.sort_by_key(|&(id, _)| id);
    counts.dedup_by(|next, kept| {
        kept.1 += if next.0 == kept.0 { next.1 } else { 0 };
        next.0 == kept.0
    });
    counts.len()
}

/// Divide suffixes that share their first `units` units by the token that comes next.
///
/// `is_wanted(low, high)` says whether any id in `low..=high` matters. The others are left out.
pub(super) fn runs(
    shard: &Shard,
    ranks: Range<usize>,
    units: usize,
    is_wanted: impl Fn(u32, u32) -> bool,
    pager: &mut Pager,
) -> Result<Vec<(u32, Range<usize>)>> {
    if ranks.is_empty() {
        return Ok(Vec::new());
    }
    let (text, positions) = (&shard.text, &shard.suffixes.positions);
    let sample = |rank| (rank, text.token_at(positions.get(rank) + units).unwrap_or(NOTHING));
    let middle = |(low, high): &(Sample, Sample)| low.0.midpoint(high.0);
    let (first, last) = (sample(ranks.start), sample(ranks.end - 1));
    let (mut starts, mut waiting, mut round) = (vec![first], Vec::new(), Vec::new());
    let mut divide = |low: Sample, high: Sample, waiting: &mut Vec<_>| match high.0 - low.0 {
        _ if low.1 == high.1 || !is_wanted(low.1, high.1) => {}
        1 => starts.push(high),
        _ => waiting.push((low, high)),
    };
    divide(first, last, &mut waiting);
    while !waiting.is_empty() {
        round.extend(waiting.drain(waiting.len().saturating_sub(ROUND)..));
        round.iter().for_each(|pair| pager.request::<8>(positions.address(middle(pair))));
        for pair in &round {
            pager.request::<2>(text.units.address(positions.get_unchecked(middle(pair)) + units));
        }
        for pair in round.drain(..) {
            let between = sample(middle(&pair));
            divide(pair.0, between, &mut waiting);
            divide(between, pair.1, &mut waiting);
        }
        pager.end_round()?;
    }
    starts.sort_unstable_by_key(|&(rank, _)| rank);
    let ends = starts.iter().skip(1).map(|&(rank, _)| rank).chain([ranks.end]);
    let runs = starts.iter().zip(ends).map(|(&(rank, id), end)| (id, rank..end));
    Ok(runs.filter(|&(id, _)| is_wanted(id, id)).collect())
}
