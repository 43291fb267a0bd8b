//! The sorted runs that together hold every suffix of the new shard.
//!
//! Most are old suffix arrays as they are. One that has lost documents is filtered into a scratch
//! file. A document that was split is sorted again, since no old shard saw all of it.

use std::cmp::Reverse;
use std::ops::Range;
use std::path::Path;

use super::joining::Source;
use super::order::{GoOn, MAX_EXTENTS, Order};
use super::tournament::MAX_RUNS;
use crate::Result;
use crate::machine::memory::InOrder;
use crate::machine::parallel;
use crate::storage::columns::{Ints, IntsWriter};
use crate::storage::container::Container;
use crate::storage::files::with_suffix;
use crate::storage::scratch;

const FEWEST_TO_SORT: usize = if cfg!(test) { 700 } else { 1 << 20 };

pub struct Run<'a> {
    pub positions: &'a Ints,
    /// Add this to each to get a position in the new shard.
    pub shift: usize,
}

/// The sources whose order is used, as they follow each other. Of too many, the smallest are not.
pub fn worth_keeping(sources: &[Source]) -> Vec<&Source> {
    let mut kept: Vec<_> = sources.iter().filter(|source| !source.extent().is_empty()).collect();
    kept.sort_by_key(|source| Reverse(source.extent().len()));
    kept.truncate(MAX_EXTENTS);
    kept.sort_by_key(|source| source.extent().start);
    kept
}

pub fn all<'a>(sources: &[&'a Source], scratch: &'a [Scratch]) -> Vec<Run<'a>> {
    let whole = sources.iter().filter(|source| source.is_whole()).map(|source| Run {
        positions: &source.shard.suffixes.positions,
        shift: source.extent().start,
    });
    whole.chain(scratch.iter().map(|run| Run { positions: &run.positions, shift: 0 })).collect()
}

/// Write the runs for all suffixes but those of whole sources.
pub fn write_missing(
    sources: &[&Source],
    order: &Order,
    stem: &Path,
    threads: usize,
    go_on: GoOn,
) -> Result<Vec<Scratch>> {
    let path = |number: usize| with_suffix(stem, &format!(".run{number}"));
    let unsorted = gaps(sources, order.len());
    let total: usize = unsorted.iter().map(Range::len).sum();
    // Each source is a run, and each gap may end with a short one. The rest are for full parts.
    let size = total.div_ceil(MAX_RUNS - 2 * MAX_EXTENTS - 1).max(FEWEST_TO_SORT);
    let parts = unsorted.into_iter().flat_map(|gap| {
        gap.clone().step_by(size).map(move |start| start..gap.end.min(start + size))
    });
    let sort = |(number, part)| {
        let positions = go_on().and_then(|()| order.sort(part))?;
        Scratch::write(&path(number), order.len(), |emit| emit(&positions))
    };
    // Together the sorts may take a quarter of a byte for each unit of the text.
    let sorts = threads.min(order.len() / 4 / (12 * size));
    let mut runs = parallel::map(sorts, parts.collect::<Vec<_>>().into_iter().enumerate(), sort)?;
    for source in sources.iter().filter(|source| !source.is_whole()) {
        runs.push(Scratch::write(&path(runs.len()), order.len(), |emit| {
            source.kept_suffixes(threads, |kept| go_on().and_then(|()| emit(kept)))
        })?);
    }
    Ok(runs)
}

/// The ranges of `0..len` that no source covers.
fn gaps(sources: &[&Source], len: usize) -> Vec<Range<usize>> {
    let starts = [0].into_iter().chain(sources.iter().map(|source| source.extent().end));
    let ends = sources.iter().map(|source| source.extent().start).chain([len]);
    starts.zip(ends).map(|(start, end)| start..end).collect()
}

/// A run in a file that has no name any more, so that nothing is left of it afterwards.
pub struct Scratch {
    file: Container,
    positions: Ints,
    _ahead: InOrder,
}

type Emit<'a> = &'a mut dyn FnMut(&[usize]) -> Result<()>;

impl Scratch {
    fn write(path: &Path, units: usize, fill: impl FnOnce(Emit) -> Result<()>) -> Result<Self> {
        let mut len = 0;
        let file = scratch::unnamed(path, |file| {
            let mut column = IntsWriter::begin(file, units as u64)?;
            fill(&mut |positions| {
                len += positions.len();
                column.extend(positions, |position| position as u64)
            })?;
            column.end()
        })?;
        let positions = Ints::open(&file, 0, len)?;
        Ok(Self { _ahead: positions.read_in_order(), file, positions })
    }

    pub fn confirm(&self) -> Result<()> {
        self.file.confirm()
    }
}
