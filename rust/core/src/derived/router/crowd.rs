//! The minimizers that many shards have, and the keys of a shard's windows that have one of them.

use std::ops::RangeInclusive;
use std::path::Path;

use super::keys;
use super::minimizers::{Minimizers, Scheme, pieces, window_stretches};
use crate::Result;
use crate::machine::memory::{Mapped, prefetch};
use crate::shard::text::Text;
use crate::storage::files::with_suffix;

/// A minimizer is crowded if one in this many shards has it, within these bounds.
const CROWDED_SHARE: usize = 16;
const CROWDED: RangeInclusive<usize> = 4..=64;
/// Words of the filter, and counters, for each block of the router: as powers of two.
const WORD_BITS: u32 = 1;
const COUNTER_BITS: u32 = 11;
/// Windows whose minimizers are tested together, so that the cache misses overlap.
const PIECE: usize = 1 << 10;

/// The crowded minimizers, as a Bloom filter. A false positive costs only a little space.
pub(super) struct Crowd {
    words: Vec<u64>,
    word_bits: u32,
}

impl Crowd {
    /// For a router of `2^block_bits` blocks, in at most `memory` bytes.
    pub fn new(block_bits: u32, memory: usize) -> Self {
        let word_bits = (block_bits + WORD_BITS).min((memory / 8).max(2).ilog2());
        Self { words: vec![0; 1 << word_bits], word_bits }
    }

    /// A word, and bits in it that do not depend on the choice of the word.
    #[inline(always)]
    fn place(&self, hash: u64) -> (usize, u64) {
        let bits = [0, 6, 12].iter().fold(0, |bits, shift| bits | 1 << (hash >> shift & 63));
        ((hash >> (64 - self.word_bits)) as usize, bits)
    }

    pub fn insert(&mut self, hash: u64) {
        let (word, bits) = self.place(hash);
        self.words[word] |= bits;
    }

    #[inline(always)]
    pub fn contains(&self, hash: u64) -> bool {
        let (word, bits) = self.place(hash);
        self.words[word] & bits == bits
    }

    /// The sorted keys of the windows whose minimizers are crowded, in a scratch file beside `path`.
    pub fn window_keys(
        &self,
        text: &Text,
        scheme: Scheme,
        path: &Path,
        threads: usize,
    ) -> Result<Mapped<u64>> {
        let find = |minimizers: &mut Minimizers, units: &[u16], keys: &mut Vec<u64>| {
            let mut stretches = Vec::new();
            for piece in pieces(units, PIECE, scheme.window) {
                minimizers.for_each(piece, |stretch| {
                    prefetch(&raw const self.words[self.place(stretch.hash).0]);
                    stretches.push(stretch);
                });
                for crowded in stretches.drain(..).filter(|stretch| self.contains(stretch.hash)) {
                    let windows = window_stretches(piece, crowded.windows, scheme.window);
                    keys.extend(windows.map(|stretch| stretch.hash));
                }
            }
        };
        let runs = with_suffix(path, ".runs");
        keys::spill(path, |file| keys::write_sorted(file, &runs, text, scheme, threads, find))
    }
}

/// Counts the shards that have each minimizer of some blocks. Collisions only add to a count.
pub(super) struct ShardCounts {
    counters: Vec<u8>,
    lowest: u64,
    shift: u32,
    crowded: u8,
}

impl ShardCounts {
    /// For `blocks` blocks from the hash `lowest`, in a router of this many shards.
    pub fn new(lowest: u64, blocks: usize, block_bits: u32, shards: usize) -> Self {
        Self {
            counters: vec![0; blocks << COUNTER_BITS],
            lowest,
            shift: 64 - block_bits - COUNTER_BITS,
            crowded: (shards / CROWDED_SHARE).clamp(*CROWDED.start(), *CROWDED.end()) as u8,
        }
    }

    #[inline(always)]
    fn counter(&self, hash: u64) -> usize {
        ((hash - self.lowest) >> self.shift) as usize
    }

    #[inline(always)]
    pub fn count(&mut self, hash: u64) {
        let counter = self.counter(hash);
        self.counters[counter] = self.counters[counter].saturating_add(1);
    }

    #[inline(always)]
    pub fn is_crowded(&self, hash: u64) -> bool {
        self.counters[self.counter(hash)] >= self.crowded
    }
}
