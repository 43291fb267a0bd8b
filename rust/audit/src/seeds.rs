//! Seeds: the short exact matches from which near copies are followed.
//!
//! Both functions take one generation's matches, ordered by start and by end, as positions in its
//! batch.

use std::ops::Range;

use crate::stripped::{Stripped, TokenBytes};

/// A match with fewer stripped bytes is mostly layout, and says nothing about its source.
const FEWEST_BYTES: usize = 8;

/// The numbers of the matches worth looking up: the one with most text in each `spacing` tokens.
pub fn best_seeds(batch: &Stripped, matches: &[Range<usize>], spacing: usize) -> Vec<usize> {
    let size = |number: usize| batch.bytes_of(matches[number].clone()).len();
    let middle = |number: usize| matches[number].start.midpoint(matches[number].end);
    let (mut chosen, mut group_start) = (Vec::new(), 0);
    for number in (0..matches.len()).filter(|&number| size(number) >= FEWEST_BYTES) {
        // Periodic text has a long match at every token. Wider groups keep their total size linear.
        let width = spacing.max(matches[number].len() / 2);
        match chosen.last_mut() {
            Some(best) if middle(number) < group_start + width => {
                if size(number) > size(*best) {
                    *best = number;
                }
            }
            _ => {
                chosen.push(number);
                group_start = middle(number);
            }
        }
    }
    chosen
}

/// Stretches of a generation whose own layout may be why they have no good seed.
///
/// These have a line break or odd spacing every few tokens, and no match of twice `seed_length`.
pub fn broken_stretches(
    vocabulary: &TokenBytes,
    tokens: &[u32],
    generation: Range<usize>,
    matches: &[Range<usize>],
    seed_length: usize,
) -> Vec<Range<usize>> {
    let good = 2 * seed_length;
    let words = |range: Range<usize>| range.filter(|&at| !vocabulary.is_break(tokens[at]));
    let mut stretches = Vec::new();
    let mut search = |gap: Range<usize>| {
        let breaks = Vec::from_iter(gap.clone().filter(|&at| vocabulary.is_break(tokens[at])));
        for close in breaks.chunk_by(|a, b| b - a <= good) {
            let start = close[0].saturating_sub(seed_length).max(gap.start);
            let stretch = start..(close[close.len() - 1] + 1 + seed_length).min(gap.end);
            if words(stretch.clone()).nth(2 * good).is_some() {
                stretches.push(stretch);
            }
        }
    };
    let mut done = generation.start;
    for seed in matches {
        if seed.len() >= 4 * good || words(seed.clone()).nth(good - 2).is_some() {
            search(done..seed.start);
            done = seed.end;
        }
    }
    search(done..generation.end);
    stretches
}
