//! Runs of `min_length` tokens or more that a generation may have.
//!
//! A Bloom filter holds every n-gram of the generations, for an n of about half that length. A
//! match has `min_length - n + 1` such n-grams in a row, so only one start in that many needs a
//! lookup. With 50 and 25, that is one in 26. A false positive does not make a whole run.

use std::ops::Range;

use xxhash_rust::xxh3::xxh3_64;

use super::bloom::Bloom;

const LONGEST_NGRAM: usize = 32;

pub struct Runs {
    ngrams: Bloom,
    n: usize,
    in_a_row: usize,
}

fn hash(ngram: &[u32]) -> u64 {
    xxh3_64(bytemuck::cast_slice(ngram))
}

impl Runs {
    pub fn new(forms: &[&[u32]], min_length: usize) -> Self {
        let n = min_length.div_ceil(2).min(LONGEST_NGRAM);
        let mut ngrams = Bloom::with_room_for(forms.iter().map(|form| form.len()).sum());
        for form in forms {
            ngrams.insert(&Vec::from_iter(form.windows(n).map(hash)));
        }
        Self { ngrams, n, in_a_row: min_length - n + 1 }
    }

    pub fn find(&self, tokens: &[u32], found: &mut Vec<Range<usize>>) {
        let Self { ngrams, n, in_a_row } = self;
        let hashes = Vec::from_iter(tokens.windows(*n).step_by(*in_a_row).map(hash));
        let mut rows = Vec::new();
        ngrams.select(&hashes, &mut rows);
        let is_held = |start: &usize| ngrams.may_hold(hash(&tokens[*start..start + n]));
        let mut stop = 0;
        for at in rows.into_iter().map(|row| row * in_a_row) {
            if at >= stop {
                let start = at - (0..at).rev().take_while(is_held).count();
                stop = at + (at..=tokens.len() - n).take_while(is_held).count();
                if stop - start >= *in_a_row {
                    found.push(start..stop - 1 + n);
                }
            }
        }
    }
}
