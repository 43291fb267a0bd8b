//! Collects documents and writes them as a shard.

use std::num::NonZero;
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::xxh3_128;

use super::suffixes::Sorted;
use super::text::{self, EMPTY_ID, HASH_BASE, Label, SAMPLE_UNITS, Summary};
use super::{
    CHECKSUMS, FENCES, SUFFIXES, ShardEntry, TEXT, checksums, fences, file_paths, suffixes,
};
use crate::machine::memory::reserve;
use crate::storage::columns::{Ints, StringColumnBuilder};
use crate::storage::container::{ContainerWriter, PageChecksums};
use crate::storage::files::{Unsynced, with_suffix};
use crate::units::{self, MAX_ID, SEPARATOR};
use crate::{Error, Result};

/// How many tokens of a split document to repeat at the end of a shard, from the start of the next.
///
/// A match that starts in one shard can then be completed there. So an index with a split document
/// refuses queries that are longer than its shortest overlap.
pub const OVERLAP: usize = 1 << 20;

/// Collects documents in memory. [`finish`](Self::finish) sorts and writes them.
#[derive(Default)]
pub struct ShardWriter {
    /// Always ends with the last document's separator.
    units: Vec<u16>,
    tokens: usize,
    continues_at: usize,
    fence_stride: Option<NonZero<usize>>,
    unit_starts: Vec<u64>,
    token_starts: Vec<u64>,
    source_numbers: Vec<u64>,
    rows: Vec<u64>,
    sources: StringColumnBuilder,
    ids: StringColumnBuilder,
    metadata: StringColumnBuilder,
}

impl ShardWriter {
    /// `continues_at` tokens of the first document lie in earlier shards.
    pub fn new(capacity_units: usize, continues_at: usize) -> Result<Self> {
        let mut writer = Self { continues_at, ..Self::default() };
        reserve(&mut writer.units, capacity_units)?;
        Ok(writer)
    }

    /// Choose the number of suffixes between fences. A larger one saves space and slows searches.
    pub fn set_fence_stride(&mut self, stride: NonZero<usize>) {
        self.fence_stride = Some(stride);
    }

    pub fn units(&self) -> usize {
        self.units.len()
    }

    pub fn tokens(&self) -> usize {
        self.tokens
    }

    pub fn documents(&self) -> usize {
        self.rows.len()
    }

    /// The memory that is held besides the units.
    pub fn label_bytes(&self) -> usize {
        let strings = self.sources.memory() + self.ids.memory() + self.metadata.memory();
        4 * size_of_val(self.rows.as_slice()) + strings
    }

    /// Begin a document, empty until `extend` adds to it.
    pub fn begin_document(&mut self, label: Label<'_>) -> Result<()> {
        reserve(&mut self.units, 1)?;
        if self.sources.last() != Some(label.source) {
            self.sources.push(label.source);
        }
        self.unit_starts.push(self.units.len() as u64);
        self.token_starts.push(self.tokens as u64);
        self.source_numbers.push(self.sources.len() as u64 - 1);
        self.rows.push(label.row);
        self.ids.push(if label.id == Some(&[]) { EMPTY_ID } else { label.id.unwrap_or_default() });
        self.metadata.push(label.metadata);
        self.units.push(SEPARATOR);
        Ok(())
    }

    /// Add tokens to the last document.
    pub fn extend<T: Copy + Into<u32>>(&mut self, ids: &[T]) -> Result<()> {
        if self.documents() == 0 {
            return Err(Error::Argument("tokens were added before any document".into()));
        }
        for block in ids.chunks(1 << 14) {
            let most = block.iter().fold(0, |most: u32, &id| most.max(id.into()));
            if most > MAX_ID {
                return Err(Error::Argument(format!("id {most} is above the largest, {MAX_ID}")));
            }
            reserve(&mut self.units, block.len() << u32::from(most >= units::FIRST_WIDE_ID))?;
            self.units.pop();
            units::encode(block, &mut self.units);
            self.units.push(SEPARATOR);
            self.tokens += block.len();
        }
        Ok(())
    }

    /// Add units of another shard to the last document.
    pub(super) fn extend_units(&mut self, units: &[u16]) -> Result<()> {
        reserve(&mut self.units, units.len())?;
        self.units.pop();
        self.units.extend_from_slice(units);
        self.units.push(SEPARATOR);
        self.tokens += units::count_tokens(units);
        Ok(())
    }

    /// Sort on this thread, and write the shard's files. Their paths start with `stem`, and are new.
    ///
    /// The last `overlap` tokens are a copy of the next shard's first: see [`OVERLAP`].
    pub fn finish(self, stem: &Path, overlap: usize) -> Result<UnsyncedShard> {
        let stride = self.fence_stride.map_or(fences::usual_stride(self.units()), NonZero::get);
        let paths = [SUFFIXES, FENCES].map(|suffix| with_suffix(stem, suffix));
        self.finish_with(stem, overlap, |units, identity| {
            suffixes::sort_and_write(&units, overlap, identity, stride, &paths)
        })
    }

    /// As `finish`, where `sort` takes the units and the identity, and writes suffixes and fences.
    pub(super) fn finish_with(
        self,
        stem: &Path,
        overlap: usize,
        sort: impl FnOnce(Vec<u16>, u64) -> Result<Sorted>,
    ) -> Result<UnsyncedShard> {
        let last_document = self.token_starts.last().map_or(0, |&at| self.tokens - at as usize);
        if overlap > 0 && overlap >= last_document {
            return Err(Error::Argument("an overlap must follow a part of its document".into()));
        }
        let summary = Summary {
            tokens: self.tokens - overlap,
            documents: self.documents(),
            continues_at: self.continues_at,
            overlap,
            content_hash: self.content_hash(),
        };
        // Created before the clean-up below applies, which must never delete another shard.
        let text = ContainerWriter::create(&with_suffix(stem, TEXT), text::KIND)?.with_checksums();
        let files = self.write(text, stem, &summary, sort).inspect_err(|_| {
            file_paths(stem).for_each(|path| drop(std::fs::remove_file(path)));
        })?;
        Ok(UnsyncedShard { stem: stem.into(), summary, files })
    }

    fn write(
        mut self,
        text: ContainerWriter,
        stem: &Path,
        summary: &Summary,
        sort: impl FnOnce(Vec<u16>, u64) -> Result<Sorted>,
    ) -> Result<Vec<Unsynced>> {
        // The text goes first, so that the disk writes it during the sort.
        let (text, of_text, identity) = self.write_text(text, summary)?;
        let units = std::mem::take(&mut self.units);
        drop(self);
        let sorted = sort(units, identity)?;
        let checksums =
            checksums::write(&with_suffix(stem, CHECKSUMS), [of_text, sorted.checksums])?;
        Ok(vec![text, sorted.suffixes, sorted.fences, checksums])
    }

    fn content_hash(&self) -> u128 {
        let ends = self.unit_starts.iter().skip(1).copied().chain([self.units.len() as u64]);
        self.unit_starts.iter().zip(ends).fold(0, |hash, (&start, end)| {
            let document = bytemuck::cast_slice(&self.units[start as usize..end as usize]);
            hash.wrapping_mul(HASH_BASE).wrapping_add(xxh3_128(document))
        })
    }

    /// Returns the file, its checksums and the shard's identity.
    fn write_text(
        &self,
        mut file: ContainerWriter,
        summary: &Summary,
    ) -> Result<(Unsynced, PageChecksums, u64)> {
        let identity = file.add_section(&self.units)?;
        let samples: Vec<u64> = token_samples(&self.units).map(|count| count as u64).collect();
        let per_document =
            [&self.unit_starts, &self.token_starts, &self.source_numbers, &self.rows];
        for column in [&samples].into_iter().chain(per_document) {
            Ints::write_all(&mut file, column)?;
        }
        for column in [&self.sources, &self.ids, &self.metadata] {
            column.write(&mut file)?;
        }
        let (file, checksums) = file.finish_with_checksums(&[
            summary.tokens as u64,
            summary.documents as u64,
            summary.continues_at as u64,
            summary.overlap as u64,
            self.sources.len() as u64,
            summary.content_hash as u64,
            (summary.content_hash >> 64) as u64,
        ])?;
        Ok((file, checksums, identity))
    }
}

/// A shard that is written, but may not be on the disk yet.
///
/// Syncing is a step of its own, so that another thread can wait for the disk during the next sort.
pub struct UnsyncedShard {
    stem: PathBuf,
    summary: Summary,
    files: Vec<Unsynced>,
}

impl UnsyncedShard {
    /// Wait for the disk. Only this gives the entry that a manifest needs to name the shard.
    pub fn sync(mut self) -> Result<ShardEntry> {
        let bytes = self.files.drain(..).map(Unsynced::sync).sum::<Result<_>>()?;
        Ok(self.entry(bytes))
    }

    pub(super) fn entry(self, bytes: u64) -> ShardEntry {
        let name = self.stem.file_name().unwrap_or_default().to_string_lossy().into();
        ShardEntry { name, summary: self.summary, bytes, checked: true }
    }
}

/// How many tokens start before each block of `SAMPLE_UNITS`.
pub(super) fn token_samples(units: &[u16]) -> impl Iterator<Item = usize> {
    units
        .chunks(SAMPLE_UNITS)
        .scan(0, |total, block| Some(std::mem::replace(total, *total + units::count_tokens(block))))
}
