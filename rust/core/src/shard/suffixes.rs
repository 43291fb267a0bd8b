//! The suffix array: where each token of a shard starts, in the order of what follows.

use std::ops::Range;
use std::path::{Path, PathBuf};

use bytemuck::Pod;
use libsais::{IsValidOutputFor, OutputElement, SuffixArrayConstruction};

use super::checksums::{Checksums, OF_SUFFIXES};
use super::text::Text;
use super::{SUFFIXES, fences};
use crate::machine::memory::{drain, huge_buffer};
use crate::storage::columns::{Ints, IntsWriter};
use crate::storage::container::{Container, ContainerWriter, Kind, PageChecksums};
use crate::storage::files::{Unsynced, with_suffix};
use crate::units::{count_tokens, starts_token};
use crate::{Error, Result};

const KIND: Kind = *b"suffixes";
/// Room past the array that saves libsais from allocating more.
const SORT_SLACK: usize = 1 << 17;
const MOST_FOR_32_BITS: usize = i32::MAX as usize - SORT_SLACK;

pub struct Suffixes {
    pub file: Container,
    pub positions: Ints,
    /// The ranks, ascending, of the suffixes that start in the overlap. The next shard counts those.
    pub(super) overlap_ranks: Ints,
}

impl Suffixes {
    pub(super) fn open(stem: &Path, text: &Text, checksums: Option<&Checksums>) -> Result<Self> {
        let mut file = Container::open(&with_suffix(stem, SUFFIXES), KIND)?;
        text.require_identity(&file, file.parameters()[0])?;
        if let Some(checksums) = checksums {
            checksums.apply(OF_SUFFIXES, &mut file)?;
        }
        Ok(Self {
            positions: Ints::open(&file, 0, text.stored_tokens())?,
            overlap_ranks: Ints::open(&file, 1, text.summary.overlap)?,
            file,
        })
    }

    /// How many of these suffixes are the shard's own.
    pub fn count_own(&self, ranks: Range<usize>) -> usize {
        let below = |rank| self.overlap_ranks.count_below(rank);
        ranks.len().saturating_sub(below(ranks.end).saturating_sub(below(ranks.start)))
    }

    /// Those of `ranks` that are the shard's own.
    pub fn own(&self, ranks: Range<usize>) -> impl Iterator<Item = usize> {
        let first = self.overlap_ranks.count_below(ranks.start);
        let others = (first..self.overlap_ranks.len()).map(|index| self.overlap_ranks.get(index));
        let mut others = others.peekable();
        ranks.filter(move |rank| others.next_if_eq(rank).is_none())
    }
}

/// The peak anonymous memory, in bytes, of holding, sorting and writing this many units.
pub fn shard_memory(units: usize) -> usize {
    let position_bytes = if units <= MOST_FOR_32_BITS { 4 } else { 8 };
    // A third of a byte per unit covers the fences; the rest is write buffers and huge-page rounding.
    units.saturating_mul(2 + position_bytes).saturating_add(units / 3 + (16 << 20))
}

pub(super) struct Sorted {
    pub suffixes: Unsynced,
    pub fences: Unsynced,
    /// Of the suffix array's file.
    pub checksums: PageChecksums,
}

/// Write the suffix array and the fences of `units`, at `paths` in that order.
pub(super) fn sort_and_write(
    units: &[u16],
    overlap: usize,
    identity: u64,
    fence_stride: usize,
    paths: &[PathBuf; 2],
) -> Result<Sorted> {
    if units.len() <= MOST_FOR_32_BITS {
        sort_and_write_as::<i32>(units, overlap, identity, fence_stride, paths)
    } else {
        sort_and_write_as::<i64>(units, overlap, identity, fence_stride, paths)
    }
}

fn sort_and_write_as<P: OutputElement + IsValidOutputFor<u16> + Pod + Into<i64>>(
    units: &[u16],
    overlap: usize,
    identity: u64,
    fence_stride: usize,
    [suffixes_path, fences_path]: &[PathBuf; 2],
) -> Result<Sorted> {
    let bytes = (units.len() + SORT_SLACK) * size_of::<P>();
    let mut buffer = huge_buffer(bytes)?;
    let sorted: &mut [P] = bytemuck::cast_slice_mut(&mut buffer);
    let sort = SuffixArrayConstruction::for_text(units).in_borrowed_buffer(sorted);
    sort.single_threaded().run().map_err(|_| Error::OutOfMemory(bytes))?;
    let sorted = &sorted[..count_tokens(units)];
    let position = |entry: P| entry.into() as usize;

    let at_rank = |rank| position(sorted[rank]);
    let fences = fences::write(fences_path, identity, units, sorted.len(), fence_stride, at_rank)?;
    let overlap_ranks = overlap_ranks(units, overlap, sorted.iter().map(|&entry| position(entry)));

    let sorted_bytes = size_of_val(sorted);
    let (suffixes, checksums) = write(suffixes_path, identity, units.len(), |column| {
        let store = |part: &[u8]| column.extend(bytemuck::cast_slice(part), |p| position(p) as u64);
        drain(buffer, sorted_bytes, store).map(|()| overlap_ranks)
    })?;
    Ok(Sorted { suffixes, fences, checksums })
}

/// Write the suffix array of a text of so many units. `fill` adds the positions in order, and
/// returns the ranks of those in the overlap.
pub(super) fn write(
    path: &Path,
    identity: u64,
    units: usize,
    fill: impl FnOnce(&mut IntsWriter) -> Result<Vec<u64>>,
) -> Result<(Unsynced, PageChecksums)> {
    let mut file = ContainerWriter::create(path, KIND)?.with_checksums();
    let mut column = IntsWriter::begin(&mut file, units.saturating_sub(1) as u64)?;
    let overlap_ranks = fill(&mut column)?;
    column.end()?;
    Ints::write_all(&mut file, &overlap_ranks)?;
    file.finish_with_checksums(&[identity])
}

/// Where the last `overlap` tokens start.
pub(super) fn overlap_start(units: &[u16], overlap: usize) -> usize {
    let token_starts = (0..units.len()).rev().filter(|&position| starts_token(units[position]));
    token_starts.take(overlap).last().unwrap_or(units.len())
}

pub(super) fn overlap_ranks(
    units: &[u16],
    overlap: usize,
    positions: impl Iterator<Item = usize>,
) -> Vec<u64> {
    if overlap == 0 {
        return Vec::new();
    }
    let first = overlap_start(units, overlap);
    positions.zip(0..).filter(|&(position, _)| position >= first).map(|(_, rank)| rank).collect()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::shard::FENCES;
    use crate::units::SEPARATOR;

    #[test]
    fn both_position_types_write_the_same_files() -> Result<()> {
        let folder = tempfile::tempdir().unwrap();
        let mut rng = fastrand::Rng::with_seed(4);
        let units: Vec<u16> = (0..5000).map(|_| rng.u16(0..4)).chain([SEPARATOR]).collect();
        let [narrow, wide] = ["a", "b"].map(|name| {
            [SUFFIXES, FENCES].map(|suffix| with_suffix(&folder.path().join(name), suffix))
        });
        sort_and_write_as::<i32>(&units, 9, 0, 64, &narrow)?;
        sort_and_write_as::<i64>(&units, 9, 0, 64, &wide)?;
        assert_eq!(narrow.map(|path| fs::read(path).unwrap()), wide.map(|p| fs::read(p).unwrap()));
        Ok(())
    }
}
