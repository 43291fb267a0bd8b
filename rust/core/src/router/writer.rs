//! Merges shards' keys, and what still holds of an earlier router, into a router file.

use std::ops::Range;
use std::path::Path;

use super::keys;
use super::minimizers::Scheme;
use super::table::{Block, KIND, LAYOUT, Router, Shape};
use crate::Result;
use crate::machine::memory::Mapped;
use crate::machine::parallel;
use crate::shard::text::Text;
use crate::storage::container::ContainerWriter;
use crate::storage::packed::{self, PADDING, width_of};

/// A block has between half this many entries and this many, on average.
const BLOCK_ENTRY_BITS: u32 = 9;
/// Bits of a key beyond those that tell entries apart: 1 look-up in 2^10 names a shard in vain.
const SPARE_BITS: u32 = 10;
/// Stored keys cannot be lengthened, so a growing router gives up this many before it is redone.
const SPARE_BITS_TO_LOSE: u32 = 2;
/// Blocks merged at a time, few enough to sort within the cache.
const PART_BLOCKS: usize = 64;

struct Sources {
    previous: Option<Router>,
    /// Shard numbers and their keys, for the shards that `previous` lacks.
    fresh: Vec<(u32, Mapped<u64>)>,
}

/// Write and sync a router for the shards at `stems`.
pub fn write_router(
    path: &Path,
    window: usize,
    stems: &[impl AsRef<Path> + Sync],
    previous: Option<&Path>,
    threads: usize,
) -> Result<()> {
    let scheme = Scheme::for_window(window)?;
    let texts = stems.iter().map(|stem| Text::open(stem.as_ref())).collect::<Result<Vec<_>>>()?;
    let gather = |previous: Option<Router>| -> Result<Sources> {
        let mut covered = vec![false; texts.len()];
        for &shard in previous.iter().flat_map(|router| router.shards.iter().flatten()) {
            covered[shard as usize] = true;
        }
        let lacking: Vec<usize> = (0..texts.len()).filter(|&shard| !covered[shard]).collect();
        let fresh = parallel::map(threads, lacking.into_iter(), |shard| {
            Ok((shard as u32, keys::load(stems[shard].as_ref(), &texts[shard], scheme)?))
        })?;
        Ok(Sources { previous, fresh })
    };
    // An earlier router only saves time, so one that is damaged or unlike this one is ignored.
    let previous = previous
        .and_then(|path| Router::open_partial(path, &texts.iter().collect::<Vec<_>>()).ok()?)
        .filter(|router| router.scheme == scheme && router.file.verify().is_ok());
    let mut sources = gather(previous)?;
    let mut shape = sources.ideal_shape(texts.len());
    if let Some(stored_bits) = sources.previous.as_ref().map(|router| router.shape.key_bits()) {
        let lost = shape.key_bits().saturating_sub(stored_bits);
        if lost <= SPARE_BITS_TO_LOSE {
            shape.fingerprint_bits -= lost;
        } else {
            sources = gather(None)?;
            shape = sources.ideal_shape(texts.len());
        }
    }

    let mut file = ContainerWriter::create(path, KIND)?;
    let blocks = sources.write_entries(&mut file, shape, threads)?;
    file.add_section(&blocks)?;
    file.add_section(&texts.iter().map(Text::identity).collect::<Vec<_>>())?;
    let bits = [shape.block_bits, shape.fingerprint_bits, shape.shard_bits].map(u64::from);
    file.finish(&[[LAYOUT, scheme.k as u64, scheme.window as u64], bits].concat())?.sync()
}

impl Sources {
    fn ideal_shape(&self, shards: usize) -> Shape {
        let kept = self.previous.as_ref().map_or(0, |router| {
            let stored: u64 = router.blocks.iter().map(|block| u64::from(block.entries)).sum();
            let kept_shards = router.shards.iter().flatten().count() as u64;
            stored * kept_shards / router.shards.len().max(1) as u64
        });
        let fresh: usize = self.fresh.iter().map(|(_, keys)| keys.len()).sum();
        Shape {
            block_bits: width_of(kept + fresh as u64).saturating_sub(BLOCK_ENTRY_BITS),
            fingerprint_bits: BLOCK_ENTRY_BITS + SPARE_BITS,
            shard_bits: width_of(shards.saturating_sub(1) as u64),
        }
    }

    fn write_entries(
        &self,
        file: &mut ContainerWriter,
        shape: Shape,
        threads: usize,
    ) -> Result<Vec<Block>> {
        let _ahead: Vec<_> = self.fresh.iter().map(|(_, keys)| keys.read_in_order()).collect();
        let _also = self.previous.as_ref().map(|router| router.entries.read_in_order());
        let total = 1 << shape.block_bits;
        let firsts: Vec<usize> = (0..total).step_by(PART_BLOCKS).collect();
        let (mut directory, mut written) = (Vec::with_capacity(total), 0);
        file.begin_section(shape.entry_bits());
        for wave in firsts.chunks(32 * threads.max(1)) {
            let merge = |&first: &usize| self.merge(shape, first..total.min(first + PART_BLOCKS));
            for (bytes, blocks) in parallel::map(threads, wave.iter(), merge)? {
                let placed = |block: Block| Block { offset: written + block.offset, ..block };
                directory.extend(blocks.into_iter().map(placed));
                file.write(&bytes)?;
                written += bytes.len() as u64;
            }
        }
        file.write(&[0; PADDING])?;
        file.end_section();
        Ok(directory)
    }

    /// The packed entries of some blocks, and their directory with offsets into those bytes.
    fn merge(&self, shape: Shape, blocks: Range<usize>) -> Result<(Vec<u8>, Vec<Block>)> {
        let lowest = (blocks.start as u64).unbounded_shl(64 - shape.block_bits);
        let highest = (blocks.end as u64).unbounded_shl(64 - shape.block_bits).wrapping_sub(1);
        let entry = |hash: u64, shard: u32| {
            (hash - lowest) >> (64 - shape.key_bits()) << shape.shard_bits | u64::from(shard)
        };
        let mut entries = Vec::new();
        if let Some(router) = &self.previous {
            let old = router.shape;
            for number in old.block(lowest)..=old.block(highest) {
                let (bytes, len) = router.block(number)?;
                for stored in (0..len).map(|index| packed::get(bytes, old.entry_bits(), index)) {
                    let key = (number as u64) << old.fingerprint_bits | stored >> old.shard_bits;
                    let hash = key << (64 - old.key_bits());
                    if (lowest..=highest).contains(&hash) {
                        entries.extend(router.shard_of(stored).map(|shard| entry(hash, shard)));
                    }
                }
            }
        }
        for (shard, keys) in &self.fresh {
            let rest = &keys[keys.partition_point(|&hash| hash < lowest)..];
            let within = rest.iter().take_while(|&&hash| hash <= highest);
            entries.extend(within.map(|&hash| entry(hash, *shard)));
        }
        // The stable sort merges the runs that it finds.
        entries.sort();
        entries.dedup();

        let (mut bytes, mut directory, mut rest) = (Vec::new(), Vec::new(), entries.as_slice());
        let width = shape.entry_bits();
        for (number, nth) in blocks.zip(0..) {
            let (own, later) = rest.split_at(rest.partition_point(|entry| entry >> width == nth));
            let (offset, entries) = (bytes.len(), own.len() as u32);
            packed::pack(own.iter().map(|entry| entry & ((1 << width) - 1)), width, &mut bytes);
            let checksum = Block::checksum_of(number, entries, &bytes[offset..]);
            directory.push(Block { offset: offset as u64, entries, checksum });
            rest = later;
        }
        Ok((bytes, directory))
    }
}
