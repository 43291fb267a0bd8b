//! What goes into a router: new shards' keys, and the entries that an earlier router has for the others.

use std::ops::{Range, RangeInclusive};
use std::path::Path;

use super::crowd::{Crowd, ShardCounts};
use super::keys;
use super::minimizers::Scheme;
use super::table::{Router, Shape};
use crate::Result;
use crate::bisection::count_below;
use crate::machine::memory::Mapped;
use crate::machine::parallel;
use crate::shard::text::Text;
use crate::storage::files::with_suffix;
use crate::storage::packed::{self, width_of};

/// A block has between half this many entries and this many, on average.
const BLOCK_ENTRY_BITS: u32 = 9;
/// Bits of a key beyond those that tell entries apart: 1 look-up in 2^10 gives a false hit.
const SPARE_BITS: u32 = 10;
/// Blocks merged at a time, few enough to sort within the cache.
const PART_BLOCKS: usize = 64;

/// Sorted keys, and the number of the shard that has them.
type Run = (u32, Mapped<u64>);

pub(super) struct Sources {
    pub previous: Option<Router>,
    /// Of the shards that `previous` lacks.
    minimizers: Vec<Run>,
    /// Of those shards too: every window whose minimizer is in `crowd`.
    windows: Vec<Run>,
    crowd: Option<Crowd>,
    shards: usize,
    threads: usize,
}

impl Sources {
    pub fn new(
        previous: Option<Router>,
        stems: &[impl AsRef<Path> + Sync],
        texts: &[Text],
        scheme: Scheme,
        threads: usize,
    ) -> Result<Self> {
        let mut covered = vec![false; texts.len()];
        for &shard in previous.iter().flat_map(|router| router.shards.iter().flatten()) {
            covered[shard as usize] = true;
        }
        let lacking: Vec<usize> = (0..texts.len()).filter(|&shard| !covered[shard]).collect();
        let minimizers = parallel::map(threads, lacking.into_iter(), |shard| {
            Ok((shard as u32, keys::load(stems[shard].as_ref(), &texts[shard], scheme, threads)?))
        })?;
        let (windows, shards) = (Vec::new(), texts.len());
        Ok(Self { previous, minimizers, windows, crowd: None, shards, threads })
    }

    /// Find the crowded minimizers, and then their windows in the shards that are new.
    pub fn refine(
        &mut self,
        texts: &[Text],
        scheme: Scheme,
        path: &Path,
        memory: usize,
    ) -> Result<()> {
        let block_bits = self.ideal_shape().block_bits;
        let mut crowd = Crowd::new(block_bits, memory);
        let crowded_in = |blocks: Range<usize>| {
            let hashes = hashes_of(&blocks, block_bits);
            let mut counts =
                ShardCounts::new(*hashes.start(), blocks.len(), block_bits, self.shards);
            self.for_each_stored(&hashes, |hash, _, _| counts.count(hash))?;
            let mut fresh = Vec::new();
            for_each_key(&self.minimizers, &hashes, |hash, _| fresh.push(hash));
            fresh.iter().for_each(|&hash| counts.count(hash));
            fresh.retain(|&hash| counts.is_crowded(hash));
            Ok(fresh)
        };
        self.in_parts(block_bits, crowded_in, |crowded| {
            crowded.into_iter().for_each(|hash| crowd.insert(hash));
            Ok(())
        })?;
        let windows = parallel::map(self.threads, self.minimizers.iter(), |&(shard, _)| {
            let scratch = with_suffix(path, &format!(".windows{shard}"));
            Ok((shard, crowd.window_keys(&texts[shard as usize], scheme, &scratch, self.threads)?))
        })?;
        (self.windows, self.crowd) = (windows, Some(crowd));
        Ok(())
    }

    fn fresh(&self) -> impl Iterator<Item = &Mapped<u64>> {
        self.minimizers.iter().chain(&self.windows).map(|(_, keys)| keys)
    }

    /// Fails if a source could not be read while the router at `path` was merged from them.
    pub fn confirm(&self, path: &Path) -> Result<()> {
        self.fresh().try_for_each(|keys| keys::confirm(keys, path))?;
        self.previous.iter().try_for_each(|router| router.file.confirm())
    }

    pub fn ideal_shape(&self) -> Shape {
        let kept = self.previous.as_ref().map_or(0, |router| {
            let stored: usize = router.blocks.iter().map(|block| block.entries as usize).sum();
            stored / router.shards.len().max(1) * router.shards.iter().flatten().count()
        });
        let entries = kept + self.fresh().map(|keys| keys.len()).sum::<usize>();
        Shape {
            block_bits: width_of(entries as u64).saturating_sub(BLOCK_ENTRY_BITS),
            fingerprint_bits: BLOCK_ENTRY_BITS + SPARE_BITS,
            is_refined: self.crowd.is_some(),
            shard_bits: width_of(self.shards.saturating_sub(1) as u64),
        }
    }

    /// One pass: `work` on a few blocks at a time, on all threads, and `take` the results in order.
    pub fn in_parts<R: Send>(
        &self,
        block_bits: u32,
        work: impl Fn(Range<usize>) -> Result<R> + Sync,
        take: impl FnMut(R) -> Result<()>,
    ) -> Result<()> {
        let _ahead: Vec<_> = self.fresh().map(Mapped::read_in_order).collect();
        let _also = self.previous.as_ref().map(|router| router.entries.read_in_order());
        let total = 1usize << block_bits;
        let part = |number| work(number * PART_BLOCKS..total.min((number + 1) * PART_BLOCKS));
        parallel::in_order(self.threads, 0..total.div_ceil(PART_BLOCKS), part, take)
    }

    /// Visit each entry among these hashes: its hash, whether it is refined, and its shard.
    pub fn for_each_entry(
        &self,
        hashes: &RangeInclusive<u64>,
        mut visit: impl FnMut(u64, bool, u32),
    ) -> Result<()> {
        for_each_key(&self.minimizers, hashes, |hash, shard| {
            visit(hash, self.crowd.as_ref().is_some_and(|crowd| crowd.contains(hash)), shard);
        });
        for_each_key(&self.windows, hashes, |hash, shard| visit(hash, false, shard));
        self.for_each_stored(hashes, visit)
    }

    /// Visit the earlier router's entries among these hashes, but for those of shards that are gone.
    fn for_each_stored(
        &self,
        hashes: &RangeInclusive<u64>,
        mut visit: impl FnMut(u64, bool, u32),
    ) -> Result<()> {
        let Some(router) = &self.previous else { return Ok(()) };
        let old = router.shape;
        for number in old.block(*hashes.start())..=old.block(*hashes.end()) {
            let (bytes, len) = router.block(number)?;
            for stored in (0..len).map(|index| packed::get(bytes, old.entry_bits(), index)) {
                let key = (number as u64) << old.fingerprint_bits | stored >> old.value_bits();
                let hash = key << (64 - old.key_bits());
                if let Some(shard) = router.shard_of(stored).filter(|_| hashes.contains(&hash)) {
                    visit(hash, old.is_refined && stored >> old.shard_bits & 1 == 1, shard);
                }
            }
        }
        Ok(())
    }
}

pub(super) fn hashes_of(blocks: &Range<usize>, block_bits: u32) -> RangeInclusive<u64> {
    let first_of = |block: usize| (block as u64).unbounded_shl(64 - block_bits);
    first_of(blocks.start)..=first_of(blocks.end).wrapping_sub(1)
}

fn for_each_key(runs: &[Run], hashes: &RangeInclusive<u64>, mut visit: impl FnMut(u64, u32)) {
    for (shard, keys) in runs {
        let rest = &keys[count_below(keys, *hashes.start())..];
        rest.iter().take_while(|&hash| hash <= hashes.end()).for_each(|&hash| visit(hash, *shard));
    }
}
