//! The cut words at the two ends of a generation, which the corpus spells in other tokens.
//!
//! The audit looks for the whole text of a generation that is a copy but for its ends. So a stretch
//! grows until it holds any nearby first or last bytes of a generation.

use std::ops::Range;

use foldhash::HashSet;
use xxhash_rust::xxh3::xxh3_64;

use crate::stripped::TokenBytes;

const MOST_BYTES: usize = 32;
/// The tokens beyond a stretch that are looked at.
const REACH: usize = 8;

pub struct Edges {
    heads: HashSet<u64>,
    tails: HashSet<u64>,
    size: usize,
}

impl Edges {
    pub fn new(vocabulary: &TokenBytes, forms: &[&[u32]], min_length: usize) -> Self {
        let size = min_length.min(MOST_BYTES);
        let (mut heads, mut tails) = (HashSet::default(), HashSet::default());
        for form in forms.iter().filter(|form| form.len() > size) {
            let head = vocabulary.spelled(&form[..size + 1]);
            // The first byte may be a space that the tokenizer has added.
            heads.extend(head.windows(size).take(2).map(xxh3_64));
            let tail = vocabulary.spelled(&form[form.len() - size..]);
            tails.extend(tail.windows(size).next_back().map(xxh3_64));
        }
        Self { heads, tails, size }
    }

    pub fn widened(
        &self,
        vocabulary: &TokenBytes,
        tokens: &[u32],
        stretch: Range<usize>,
    ) -> Range<usize> {
        let Self { heads, tails, size } = self;
        let inside = stretch.len().min(*size);
        let (first, last) =
            (stretch.start.saturating_sub(REACH), (stretch.end + REACH).min(tokens.len()));

        let before = &tokens[first..stretch.start + inside];
        let head =
            vocabulary.spelled(before).windows(*size).position(|w| heads.contains(&xxh3_64(w)));
        let start =
            head.map(|byte| first + tokens_in(&vocabulary.starts(before), byte..byte).start);

        let after = &tokens[stretch.end - inside..last];
        let tail =
            vocabulary.spelled(after).windows(*size).rposition(|w| tails.contains(&xxh3_64(w)));
        let stop = tail.map(|byte| {
            stretch.end - inside + tokens_in(&vocabulary.starts(after), byte..byte + size).end
        });
        start.unwrap_or(usize::MAX).min(stretch.start)..stop.unwrap_or(0).max(stretch.end)
    }
}

/// The fewest tokens that hold these bytes, given where each starts and then the end.
pub fn tokens_in(starts: &[usize], bytes: Range<usize>) -> Range<usize> {
    starts.partition_point(|&start| start <= bytes.start) - 1
        ..starts.partition_point(|&start| start < bytes.end).min(starts.len() - 1)
}
