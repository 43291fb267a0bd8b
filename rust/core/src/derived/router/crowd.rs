//! The minimizers that many shards have, and the keys of a shard's windows that have one of them.

use std::ops::RangeInclusive;
use std::path::Path;

use super::minimizers::{Minimizers, Scheme, pieces, window_stretches};
use crate::Result;
use crate::machine::memory::{Mapped, prefetch};
use crate::shard::text::Text;
use crate::storage::container::{Container, ContainerWriter, Kind};
use crate::storage::files::remove_if_present;

const KIND: Kind = *b"windows ";
/// A minimizer is crowded if one in this many shards has it, within these bounds.
const CROWDED_SHARE: usize = 16;
const CROWDED: RangeInclusive<usize> = 4..=64;
/// Words of the filter, and counters, for each block of the router: as powers of two.
const WORD_BITS: u32 = 1;
const COUNTER_BITS: u32 = 11;
/// A shard's keys are sorted in this many runs at most, to bound the memory.
const RUNS: usize = 8;
/// Windows whose minimizers are tested together, so that the cache misses overlap.
const PIECE: usize = 1 << 10;

/// The crowded minimizers, as a Bloom filter. A false positive costs only a little space.
pub(super) struct Crowd {
    words: Vec<u64>,
    word_bits: u32,
}

impl Crowd {
    pub fn new(block_bits: u32) -> Self {
        let word_bits = block_bits + WORD_BITS;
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

    /// The keys of the windows whose minimizers are crowded, in sorted runs in an unlinked file.
    pub fn window_keys(
        &self,
        text: &Text,
        scheme: Scheme,
        scratch: &Path,
    ) -> Result<Vec<Mapped<u64>>> {
        // Keys of damaged text would hide matches even after the text was restored.
        text.verify()?;
        remove_if_present(scratch)?;
        let mut file = ContainerWriter::create(scratch, KIND)?.scratch();
        let (mut keys, mut runs) = (Vec::new(), 0);
        let mut end_run = |keys: &mut Vec<u64>| {
            keys.sort_unstable();
            keys.dedup();
            runs += 1;
            file.add_section(keys).map(|_| keys.clear())
        };
        let _ahead = text.units.read_in_order();
        let (mut minimizers, mut stretches) = (Minimizers::new(scheme), Vec::new());
        let pieces = text.documents().flat_map(|document| pieces(document, PIECE, scheme.window));
        for piece in pieces {
            minimizers.for_each(piece, |stretch| {
                prefetch(&raw const self.words[self.place(stretch.hash).0]);
                stretches.push(stretch);
            });
            for crowded in stretches.drain(..).filter(|stretch| self.contains(stretch.hash)) {
                let windows = window_stretches(piece, crowded.windows, scheme.window);
                keys.extend(windows.map(|stretch| stretch.hash));
            }
            if keys.len() > text.units.len() / RUNS {
                end_run(&mut keys)?;
            }
        }
        text.confirm()?;
        end_run(&mut keys)?;
        file.finish(&[])?;
        let file = Container::open(scratch, KIND)?;
        remove_if_present(scratch)?;
        (0..runs).map(|run| file.items(run)).collect()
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
