//! Which stretches of a corpus an audit of some generations could find a copy in.
//!
//! Keeping too much only costs space, since the audit searches what is kept. But a stretch ends
//! where its copy does, so that a licence gives the same stretch in every document that holds it.

mod bloom;
mod edges;
mod exact;
mod near;
mod short;

use std::ops::Range;

use crate::stripped::TokenBytes;
use edges::Edges;
use exact::Runs;
use near::Seeds;
use short::ShortTexts;

pub struct CopyFilter {
    runs: Runs,
    seeds: Option<Seeds>,
    edges: Edges,
    short: ShortTexts,
}

impl CopyFilter {
    /// `forms` are whole generations, and `openings` are other spellings of how some of them start.
    /// A form of fewer than `short_below` tokens is also sought whole.
    pub fn new(
        vocabulary: &TokenBytes,
        (forms, openings): (&[&[u32]], &[&[u32]]),
        (min_length, short_below): (usize, usize),
        near: bool,
    ) -> Result<Self, aho_corasick::BuildError> {
        let short = forms.iter().copied().filter(|form| form.len() < short_below);
        let long = Vec::from_iter(forms.iter().copied().filter(|form| form.len() >= min_length));
        Ok(Self {
            runs: Runs::new(&[forms, openings].concat(), min_length),
            seeds: near.then(|| Seeds::new(vocabulary, &long, min_length)),
            edges: Edges::new(vocabulary, forms, min_length),
            short: ShortTexts::new(vocabulary, short, min_length)?,
        })
    }

    /// The length of `seen` in `stretches`.
    pub fn short_texts(&self) -> usize {
        self.short.len()
    }

    /// Ordered ranges of a document's tokens, of which no two overlap.
    ///
    /// `seen` starts as zeros. It records the texts of which one occurrence is enough.
    pub fn stretches(
        &self,
        vocabulary: &TokenBytes,
        tokens: &[u32],
        seen: &mut [u8],
    ) -> Vec<Range<usize>> {
        let mut found = Vec::new();
        self.runs.find(tokens, &mut found);
        if let Some(seeds) = &self.seeds {
            seeds.find(vocabulary, tokens, &mut found);
        }
        for stretch in &mut found {
            *stretch = self.edges.widened(vocabulary, tokens, stretch.clone());
        }
        self.short.find(vocabulary, tokens, seen, &mut found);
        found.sort_unstable_by_key(|stretch| stretch.start);
        found.dedup_by(|next, earlier| {
            let overlaps = next.start < earlier.end;
            if overlaps {
                earlier.end = earlier.end.max(next.end);
            }
            overlaps
        });
        found
    }
}

/// Stretches, each with the hash of its tokens and a count. Of equal ones only the first `most` are
/// listed, and the last of those counts the rest. Code can have a long indent on every line.
pub fn counted(
    tokens: &[u32],
    stretches: Vec<Range<usize>>,
    most: usize,
) -> Vec<(Range<usize>, u128, usize)> {
    let (mut rows, mut listed) = (Vec::new(), foldhash::HashMap::default());
    for stretch in stretches {
        let hash = xxhash_rust::xxh3::xxh3_128(bytemuck::cast_slice(&tokens[stretch.clone()]));
        let (times, last_row) = listed.entry(hash).or_insert((0, 0));
        if *times < most {
            (*times, *last_row) = (*times + 1, rows.len());
            rows.push((stretch, hash, 0));
        }
        rows[*last_row].2 += 1;
    }
    rows
}
