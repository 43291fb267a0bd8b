//! Writes a router file: chooses its shape, and merges its sources into blocks.

use std::ops::Range;
use std::path::Path;

use super::keys;
use super::minimizers::Scheme;
use super::refines;
use super::sources::{Sources, hashes_of};
use super::table::{Block, KIND, PLAIN_LAYOUT, REFINED_LAYOUT, Router, Shape};
use crate::Result;
use crate::machine::memory::Mapped;
use crate::shard::text::Text;
use crate::storage::container::ContainerWriter;
use crate::storage::packed::{self, PADDING};

/// A larger router needs longer keys, but stored keys cannot be lengthened. When they are short by
/// more than this many bits, the router is made again from the texts.
const MAX_MISSING_BITS: u32 = 2;

/// Write and sync a router for the shards at `stems`.
///
/// Entries come from `previous` for the shards that it covers, else from key files, else from the
/// text. Nothing is kept of a shard that is not among `stems`. `memory` is in bytes.
pub fn write_router(
    path: &Path,
    window: usize,
    stems: &[impl AsRef<Path> + Sync],
    previous: Option<&Path>,
    threads: usize,
    memory: usize,
) -> Result<()> {
    // Half of the memory is for the threads, and half for the crowded minimizers.
    let threads = threads.min(memory / 2 / keys::THREAD_MEMORY).max(1);
    let scheme = Scheme::for_window(window)?;
    let texts =
        stems.iter().map(|stem| Text::open_unchecked(stem.as_ref())).collect::<Result<Vec<_>>>()?;
    let gather = |previous| -> Result<(Shape, Sources)> {
        let mut sources = Sources::new(previous, stems, &texts, scheme, threads)?;
        if refines(window) {
            sources.refine(&texts, scheme, path, memory / 2)?;
        }
        Ok((sources.ideal_shape(), sources))
    };
    // An earlier router only saves time, so one that is damaged or unlike this one is ignored.
    let previous = previous
        .and_then(|path| Router::open_partial(path, &texts.iter().collect::<Vec<_>>()).ok()?)
        .filter(|old| old.scheme == scheme && old.is_current() && old.file.verify().is_ok());
    let (mut shape, mut sources) = gather(previous)?;
    if let Some(stored_bits) = sources.previous.as_ref().map(|router| router.shape.key_bits()) {
        let lost = shape.key_bits().saturating_sub(stored_bits);
        if lost <= MAX_MISSING_BITS {
            shape.fingerprint_bits -= lost;
        } else {
            (shape, sources) = gather(None)?;
        }
    }

    let mut file = ContainerWriter::create(path, KIND)?;
    let blocks = write_entries(&sources, &mut file, shape, path)?;
    sources.confirm(path)?;
    let _ahead = blocks.read_in_order();
    file.add_section(&blocks)?;
    keys::confirm(&blocks, path)?;
    file.add_section(&texts.iter().map(Text::identity).collect::<Vec<_>>())?;
    let layout = if shape.is_refined { REFINED_LAYOUT } else { PLAIN_LAYOUT };
    let bits = [shape.block_bits, shape.fingerprint_bits, shape.shard_bits].map(u64::from);
    file.finish(&[[layout, scheme.k as u64, scheme.window as u64], bits].concat())?.sync().map(drop)
}

/// Returns the directory of blocks. It grows with the index, so it waits in a scratch file.
fn write_entries(
    sources: &Sources,
    file: &mut ContainerWriter,
    shape: Shape,
    path: &Path,
) -> Result<Mapped<Block>> {
    let mut written = 0;
    file.begin_section(shape.entry_bits());
    let merge = |blocks| merge(sources, shape, blocks);
    let directory = keys::spill(path, |directory| {
        sources.in_parts(shape.block_bits, merge, |(bytes, mut blocks)| {
            blocks.iter_mut().for_each(|block| block.offset += written);
            written += bytes.len() as u64;
            directory.write(bytemuck::cast_slice(&blocks))?;
            file.write(&bytes)
        })
    })?;
    file.write(&[0; PADDING])?;
    file.end_section();
    Ok(directory)
}

/// The packed entries of some blocks, and their directory with offsets into those bytes.
fn merge(sources: &Sources, shape: Shape, blocks: Range<usize>) -> Result<(Vec<u8>, Vec<Block>)> {
    let (hashes, mut entries) = (hashes_of(&blocks, shape.block_bits), Vec::new());
    sources.for_each_entry(&hashes, |hash, is_refined, shard| {
        let key = (hash - hashes.start()) >> (64 - shape.key_bits());
        let value = u64::from(is_refined) << shape.shard_bits | u64::from(shard);
        entries.push(key << shape.value_bits() | value);
    })?;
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
