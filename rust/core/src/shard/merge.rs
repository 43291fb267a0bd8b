//! Merges shards into one, on many threads, with little more than its text in memory.
//!
//! Each old suffix array is a sorted *run*. All runs are cut at the same suffixes, and each slice
//! between two cuts is merged by one thread. Runs are read, and the result is written, in order.
//!
//! A run knows nothing of the documents that will follow its own. So suffixes that are equal up to
//! the ends of their documents stay in the order of their runs. No search looks further than that.

mod joining;
mod order;
mod runs;
mod slices;
mod tournament;

use std::path::Path;

use joining::{Joined, Source};
use order::Order;

use super::suffixes::{self, Sorted, overlap_start};
use super::writer::UnsyncedShard;
use super::{FENCES, SUFFIXES, ShardEntry, fences};
use crate::Result;
use crate::machine::parallel;
use crate::storage::files::with_suffix;

/// The most units that a merge takes. Ranks in its sample of suffixes then fit 32 bits.
pub const MAX_MERGED_UNITS: usize = 1 << 36;

/// A shard to merge, and the numbers within it of any documents to leave out.
pub struct MergeInput {
    pub shard: ShardEntry,
    pub without: Vec<usize>,
}

/// Told often what share of the suffixes is written. An error stops the merge.
pub type Progress<'a> = &'a (dyn Fn(f64) -> Result<()> + Sync);

/// The peak anonymous memory, in bytes, of merging shards that have these sizes in all.
pub fn merge_memory(units: usize, documents: usize, label_bytes: usize, threads: usize) -> usize {
    // The labels are written and dropped before the sample of suffixes and the fences are made.
    let beside_text = (label_bytes + 64 * documents).max(units * 9 / 20);
    2 * units + beside_text + threads * slices::THREAD_BYTES + (16 << 20)
}

/// Write consecutive shards of `folder` as one, called `name`. None if no document is left.
///
/// A document that is split between two of them is joined again.
pub fn merge_shards(
    folder: &Path,
    inputs: &[MergeInput],
    name: &str,
    threads: usize,
    progress: Progress,
) -> Result<Option<UnsyncedShard>> {
    let Joined { writer, sources, overlap } = joining::join(folder, inputs, progress)?;
    if writer.documents() == 0 {
        return Ok(None);
    }
    let (stem, tokens) = (&folder.join(name), writer.tokens());
    let sort = |mut units: Vec<u16>, identity| {
        let (stride, first_copied) =
            (fences::usual_stride(units.len()), overlap_start(&units, overlap));
        let mut fenced = Vec::with_capacity(tokens.div_ceil(stride));
        let path = with_suffix(stem, SUFFIXES);
        let (suffixes, checksums) = suffixes::write(&path, identity, units.len(), |column| {
            let (mut overlap_ranks, mut done) = (Vec::new(), 0usize);
            merge_suffixes(&mut units, &sources, stem, threads, progress, |positions| {
                fenced.extend(positions.iter().skip(done.wrapping_neg() % stride).step_by(stride));
                if overlap > 0 {
                    let ranked = positions.iter().zip(done as u64..);
                    overlap_ranks
                        .extend(ranked.filter(|(at, _)| **at >= first_copied).map(|p| p.1));
                }
                done += positions.len();
                progress(done as f64 / tokens.max(1) as f64)?;
                column.extend(positions, |position| position as u64)
            })?;
            sources.iter().try_for_each(Source::confirm).map(|()| overlap_ranks)
        })?;
        let (path, at) = (with_suffix(stem, FENCES), |rank: usize| fenced[rank / stride]);
        let fences = fences::write(&path, identity, &units, tokens, stride, at)?;
        Ok(Sorted { suffixes, fences, checksums })
    };
    writer.finish_with(stem, overlap, sort).map(Some)
}

/// Give `emit` the positions of all the suffixes of `units` in order, some at a time.
fn merge_suffixes(
    units: &mut Vec<u16>,
    sources: &[Source],
    stem: &Path,
    threads: usize,
    progress: Progress,
    mut emit: impl FnMut(&[usize]) -> Result<()>,
) -> Result<()> {
    // One shard only loses suffixes, so nothing needs comparing.
    if let [source] = sources {
        return source.kept_suffixes(threads, emit);
    }
    let go_on = &|| progress(0.0);
    let sources = runs::worth_keeping(sources);
    let extents: Vec<_> = sources.iter().map(|source| source.extent()).collect();
    let order = Order::new(std::mem::take(units), &extents, threads, go_on)?;
    let scratch = runs::write_missing(&sources, &order, stem, threads, go_on)?;
    let runs = runs::all(&sources, &scratch);
    let merge = |slice| Ok(tournament::merge(&order, &slices::read(&runs, &order, slice)));
    parallel::in_order(threads, slices::cut(&runs, &order), merge, |merged| emit(&merged))?;
    *units = order.into_units();
    scratch.iter().try_for_each(runs::Scratch::confirm)
}

#[cfg(test)]
mod tests;
