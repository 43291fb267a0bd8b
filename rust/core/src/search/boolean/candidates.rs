//! The documents of one shard that may still match a search, and the parts of its text that matter.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::Text;

/// A smaller block would make the bits of a large shard too many for the processor's cache.
const SMALLEST_BLOCK: usize = 128;
/// With this many blocks for each position, few positions share a block by chance.
const BLOCKS_PER_POSITION: usize = 32;

pub enum Candidates {
    All(Range<usize>),
    /// A bit for each document, and how many are set.
    Some(Bits, usize),
}

impl Default for Candidates {
    fn default() -> Self {
        Self::All(0..0)
    }
}

impl Candidates {
    pub fn len(&self) -> usize {
        match self {
            Self::All(documents) => documents.len(),
            Self::Some(_, len) => *len,
        }
    }

    #[inline(always)]
    pub fn contains(&self, document: usize) -> bool {
        match self {
            Self::All(documents) => documents.contains(&document),
            Self::Some(bits, _) => bits.get(document),
        }
    }

    /// `documents` is how many the shard has.
    pub fn insert(&mut self, document: usize, documents: usize) {
        let (bits, len) = self.bits(documents);
        *len += usize::from(bits.set(document));
    }

    pub fn subtract(&mut self, other: &Self, documents: usize) {
        for document in other.iter() {
            let (bits, len) = self.bits(documents);
            *len -= usize::from(bits.get(document));
            bits.fill(document..document + 1, false);
        }
    }

    fn bits(&mut self, documents: usize) -> (&Bits, &mut usize) {
        if let Self::All(all) = self {
            let bits = Bits::new(documents);
            bits.fill(all.clone(), true);
            *self = Self::Some(bits, all.len());
        }
        let Self::Some(bits, len) = self else { unreachable!("it was just made so") };
        (bits, len)
    }

    pub fn iter(&self) -> impl Iterator<Item = usize> {
        self.among(0..usize::MAX).take(self.len())
    }

    /// Those in a range such as `Bits::ones` takes.
    pub fn among(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        let (all, bits) = match self {
            Self::All(all) => (all.start.max(range.start)..all.end.min(range.end), None),
            Self::Some(bits, _) => (0..0, Some(bits.ones(range))),
        };
        all.chain(bits.into_iter().flatten())
    }
}

/// A bit for each block of a shard's units, which is clear where an occurrence cannot matter.
/// It passes over most occurrences without finding their documents or reading their text.
pub struct OpenBlocks {
    bits: Bits,
    shift: u32,
}

impl OpenBlocks {
    /// The blocks of the candidates. The more `positions` are to be asked about, the finer they
    /// are, but each has at least `least` units.
    pub fn new(text: &Text, set: &Candidates, positions: usize, least: usize) -> Self {
        let size = text.unit_count() / positions.max(1) / BLOCKS_PER_POSITION;
        let shift = size.max(least).max(SMALLEST_BLOCK).next_power_of_two().ilog2();
        let blocks = Self { bits: Bits::new((text.unit_count() >> shift) + 1), shift };
        match set {
            Candidates::All(all) if !all.is_empty() => {
                blocks.open(text.unit_range(all.start).start..text.unit_range(all.end - 1).end);
            }
            _ => set.iter().for_each(|document| blocks.open(text.unit_range(document))),
        }
        blocks
    }

    /// The same blocks, all closed.
    pub fn closed(&self) -> Self {
        Self { bits: Bits::new(self.bits.0.len() * 64), shift: self.shift }
    }

    pub fn open(&self, units: Range<usize>) {
        self.bits.fill(units.start >> self.shift..units.end.div_ceil(1 << self.shift), true);
    }

    pub fn open_at(&mut self, positions: impl Iterator<Item = usize>) {
        let (words, shift) = (&mut *self.bits.0, self.shift);
        for block in positions.map(|position| position >> shift) {
            if let Some(word) = words.get_mut(block / 64) {
                *word.get_mut() |= 1 << (block % 64);
            }
        }
    }

    /// Open where either is.
    pub fn with(mut self, other: Self) -> Self {
        let words = self.bits.0.iter_mut().zip(other.bits.0);
        words.for_each(|(own, other)| *own.get_mut() |= other.into_inner());
        self
    }

    /// Leave open only the blocks that are open in `other`, or next to one that is.
    pub fn keep_beside(&mut self, other: &Self) {
        let word = |n: usize| other.bits.0.get(n).map_or(0, |word| word.load(Relaxed));
        let (mut before, mut this) = (0, word(0));
        for (n, own) in self.bits.0.iter_mut().enumerate() {
            let after = word(n + 1);
            *own.get_mut() &= this | this << 1 | this >> 1 | before >> 63 | after << 63;
            (before, this) = (this, after);
        }
    }

    /// Those of the positions, which `buffer` must have room for, that lie in open blocks.
    #[inline(always)]
    pub fn filter<'b>(
        &self,
        positions: impl Iterator<Item = usize>,
        buffer: &'b mut [usize],
    ) -> &'b [usize] {
        let (words, shift, mut len) = (&*self.bits.0, self.shift, 0);
        for position in positions {
            buffer[len] = position;
            len += usize::from(is_set(words, position >> shift));
        }
        &buffer[..len]
    }

    /// The blocks at the two ends stay open, since they hold other documents too. So may others, if
    /// two threads write to one word at once. That costs only time.
    pub fn close(&self, units: Range<usize>) {
        self.bits.fill(units.start.div_ceil(1 << self.shift)..units.end >> self.shift, false);
    }
}

/// Bits that threads share.
pub struct Bits(Box<[AtomicU64]>);

impl Bits {
    pub fn new(len: usize) -> Self {
        Self(bytemuck::zeroed_slice_box(len.div_ceil(64)))
    }

    #[inline(always)]
    pub fn get(&self, bit: usize) -> bool {
        is_set(&self.0, bit)
    }

    /// Whether it was clear.
    #[inline(always)]
    pub fn set(&self, bit: usize) -> bool {
        let mask = 1 << (bit % 64);
        self.0.get(bit / 64).is_some_and(|word| word.fetch_or(mask, Relaxed) & mask == 0)
    }

    /// The bits that are set in a range, which starts at a multiple of 64 and ends at one or past all.
    pub fn ones(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        let words = self.0.iter().map(|word| word.load(Relaxed)).enumerate();
        let mut words = words.take(range.end.div_ceil(64)).skip(range.start / 64);
        let (mut number, mut word) = (0, 0u64);
        std::iter::from_fn(move || {
            if word == 0 {
                (number, word) = words.find(|&(_, word)| word != 0)?;
            }
            let bit = word.trailing_zeros() as usize;
            word &= word - 1;
            Some(number * 64 + bit)
        })
    }

    /// It may undo what another thread writes to the same words at the same time.
    #[inline(always)]
    fn fill(&self, bits: Range<usize>, value: bool) {
        let (end, all) = (bits.end.min(self.0.len() * 64), if value { u64::MAX } else { 0 });
        if bits.start >= end {
            return;
        }
        let write = |word: &AtomicU64, mask: u64| {
            word.store(word.load(Relaxed) & !mask | all & mask, Relaxed)
        };
        let (from_start, to_end) =
            (u64::MAX << (bits.start % 64), u64::MAX >> (63 - (end - 1) % 64));
        match &self.0[bits.start / 64..end.div_ceil(64)] {
            [first, between @ .., last] => {
                write(first, from_start);
                between.iter().for_each(|word| word.store(all, Relaxed));
                write(last, to_end);
            }
            only => write(&only[0], from_start & to_end),
        }
    }
}

#[inline(always)]
fn is_set(words: &[AtomicU64], bit: usize) -> bool {
    words.get(bit / 64).map_or(0, |word| word.load(Relaxed)) >> (bit % 64) & 1 == 1
}
