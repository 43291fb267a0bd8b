//! The documents of one shard that may still match a search.

use std::ops::Range;

use crate::Text;

/// A smaller block would make the bits of a large shard too many for the processor's cache.
const SMALLEST_BLOCK: usize = 128;

/// A bit for each document, up to the last that is in the set.
#[derive(Clone, Default)]
pub struct Candidates(Vec<u64>);

impl Candidates {
    pub fn of(documents: Range<usize>) -> Self {
        let mut set =
            Self(vec![0; if documents.is_empty() { 0 } else { documents.end.div_ceil(64) }]);
        fill(&mut set.0, documents, true);
        set
    }

    pub fn len(&self) -> usize {
        self.0.iter().filter(|&&word| word != 0).map(|word| word.count_ones() as usize).sum()
    }

    #[inline(always)]
    pub fn contains(&self, document: usize) -> bool {
        is_set(&self.0, document)
    }

    pub fn insert(&mut self, document: usize) {
        if document / 64 >= self.0.len() {
            self.0.resize(document / 64 + 1, 0);
        }
        self.0[document / 64] |= 1 << (document % 64);
    }

    pub fn subtract(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(word, other)| *word &= !other);
    }

    pub fn iter(&self) -> impl Iterator<Item = usize> {
        self.0.iter().enumerate().filter(|(_, word)| **word != 0).flat_map(|(number, &word)| {
            let rest = std::iter::successors(Some(word), |w| Some(w & (w - 1)).filter(|&w| w != 0));
            rest.map(move |word| number * 64 + word.trailing_zeros() as usize)
        })
    }
}

/// A bit for each block of a shard's units, which is clear where no candidate is left to settle.
/// It passes over most occurrences of a frequent term without finding their documents.
pub struct OpenBlocks {
    bits: Vec<u64>,
    shift: u32,
}

impl OpenBlocks {
    /// The more `positions` are to be asked about, the finer the blocks.
    pub fn new(text: &Text, open: impl Iterator<Item = usize>, positions: usize) -> Self {
        let shift = (text.unit_count() / positions.max(1) / 16).max(SMALLEST_BLOCK).ilog2();
        let mut bits = vec![0; (text.unit_count() >> shift) / 64 + 1];
        for units in open.map(|document| text.unit_range(document)) {
            fill(&mut bits, units.start >> shift..units.end.div_ceil(1 << shift), true);
        }
        Self { bits, shift }
    }

    #[inline(always)]
    pub fn is_open(&self, position: usize) -> bool {
        is_set(&self.bits, position >> self.shift)
    }

    /// The blocks at the two ends stay open, since they hold other documents too.
    pub fn settle(&mut self, units: Range<usize>) {
        fill(&mut self.bits, units.start.div_ceil(1 << self.shift)..units.end >> self.shift, false);
    }
}

#[inline(always)]
fn is_set(words: &[u64], bit: usize) -> bool {
    words.get(bit / 64).is_some_and(|word| word >> (bit % 64) & 1 == 1)
}

fn fill(words: &mut [u64], mut bits: Range<usize>, value: bool) {
    while !bits.is_empty() {
        let count = bits.len().min(64 - bits.start % 64);
        let (word, mask) =
            (&mut words[bits.start / 64], u64::MAX >> (64 - count) << (bits.start % 64));
        *word = if value { *word | mask } else { *word & !mask };
        bits.start += count;
    }
}
