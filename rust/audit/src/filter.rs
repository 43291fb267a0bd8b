//! Which stretches of a corpus an audit of some generations could find a copy in.
//!
//! Keeping too much only costs space, since the audit searches what is kept. But a stretch ends
//! where its copy does, so that a licence gives the same stretch in every document that holds it.

mod bloom;
mod collector;
mod edges;
mod exact;
mod near;
mod record;
mod short;

use std::ops::Range;
use std::sync::atomic::AtomicU8;

use crate::stripped::TokenBytes;
pub use collector::Collector;
use edges::Edges;
use exact::Runs;
use near::Seeds;
pub use record::{Limits, Record};
use short::ShortTexts;

pub struct CopyFilter {
    runs: Runs,
    seeds: Option<Seeds>,
    edges: Edges,
    short: ShortTexts,
    min_length: usize,
}

impl CopyFilter {
    /// `forms` are whole generations, and `openings` are other spellings of how some of them start.
    /// A form of fewer than `short_below` tokens is also sought whole.
    pub fn new(
        vocabulary: &TokenBytes,
        (forms, openings): (&[&[u32]], &[&[u32]]),
        (min_length, short_below): (usize, usize),
        near: bool,
        threads: usize,
    ) -> Result<Self, aho_corasick::BuildError> {
        let short = forms.iter().copied().filter(|form| form.len() < short_below);
        let long = Vec::from_iter(forms.iter().copied().filter(|form| form.len() >= min_length));
        Ok(Self {
            runs: Runs::new(&[forms, openings].concat(), min_length, threads),
            seeds: near.then(|| Seeds::new(vocabulary, &long, min_length)),
            edges: Edges::new(vocabulary, forms, min_length),
            short: ShortTexts::new(vocabulary, short, min_length)?,
            min_length,
        })
    }

    /// Ordered ranges of a document's tokens, of which no two overlap.
    ///
    /// `seen` has a byte for each short text, at first 0. It records those of which one occurrence
    /// is enough.
    fn stretches(
        &self,
        vocabulary: &TokenBytes,
        tokens: &[u32],
        seen: &[AtomicU8],
    ) -> Vec<Range<usize>> {
        let mut found = Vec::new();
        self.runs.find(tokens, &mut found);
        if let Some(seeds) = &self.seeds {
            seeds.find(vocabulary, tokens, &mut found);
        }
        self.edges.widen(vocabulary, tokens, &mut found);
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
