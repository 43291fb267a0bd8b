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

    pub fn widen(&self, vocabulary: &TokenBytes, tokens: &[u32], stretches: &mut [Range<usize>]) {
        let (Self { heads, tails, size }, mut bytes) = (self, Vec::new());
        // Gives the number of bytes before the token at `edge`.
        let spell = |around: Range<usize>, edge: usize, bytes: &mut Vec<u8>| {
            bytes.clear();
            vocabulary.spell(&tokens[around.start..edge], bytes);
            let before = bytes.len();
            vocabulary.spell(&tokens[edge..around.end], bytes);
            before
        };
        for stretch in stretches {
            let inside = stretch.len().min(*size);
            let before = stretch.start.saturating_sub(REACH)..stretch.start + inside;
            let after = stretch.end - inside..(stretch.end + REACH).min(tokens.len());

            let outside = spell(before.clone(), stretch.start, &mut bytes);
            let mut windows = bytes.windows(*size).take(outside);
            if let Some(byte) = windows.position(|own| heads.contains(&xxh3_64(own))) {
                let starts = vocabulary.starts(&tokens[before.clone()]);
                stretch.start = before.start + tokens_in(&starts, byte..byte).start;
            }

            let within = spell(after.clone(), stretch.end, &mut bytes);
            let mut windows = bytes.windows(*size).enumerate().rev().take(bytes.len() - within);
            if let Some((byte, _)) = windows.find(|(_, own)| tails.contains(&xxh3_64(own))) {
                let starts = vocabulary.starts(&tokens[after.clone()]);
                stretch.end = after.start + tokens_in(&starts, byte..byte + size).end;
            }
        }
    }
}

/// The fewest tokens that hold these bytes, given where each starts and then the end.
pub fn tokens_in(starts: &[usize], bytes: Range<usize>) -> Range<usize> {
    starts.partition_point(|&start| start <= bytes.start) - 1
        ..starts.partition_point(|&start| start < bytes.end).min(starts.len() - 1)
}
