//! Reads a router file: sorted entries of a truncated hash and a shard, in checksummed blocks.
//!
//! A hash's top bits choose a block of a few hundred entries, and its next bits are the
//! fingerprint stored there. Hashes are uniform, so a fingerprint tells nearly where its entry is.

use std::collections::HashMap;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytemuck::{Pod, Zeroable};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::keys::for_each_hash;
use super::minimizers::Scheme;
use crate::Result;
use crate::machine::memory::Mapped;
use crate::machine::pager::Pager;
use crate::shard::text::Text;
use crate::storage::container::{Container, Kind};
use crate::storage::packed::{self, MAX_WIDTH};

pub(super) const KIND: Kind = *b"router  ";
pub(super) const LAYOUT: u64 = 2;

#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub block_bits: u32,
    pub fingerprint_bits: u32,
    pub shard_bits: u32,
}

impl Shape {
    pub fn key_bits(self) -> u32 {
        self.block_bits + self.fingerprint_bits
    }

    pub fn entry_bits(self) -> u32 {
        self.fingerprint_bits + self.shard_bits
    }

    #[inline(always)]
    pub fn block(self, hash: u64) -> usize {
        hash.unbounded_shr(64 - self.block_bits) as usize
    }

    #[inline(always)]
    fn fingerprint(self, hash: u64) -> u64 {
        hash << self.block_bits >> (64 - self.fingerprint_bits)
    }
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(super) struct Block {
    pub offset: u64,
    pub entries: u32,
    pub checksum: u32,
}

impl Block {
    pub fn checksum_of(number: usize, entries: u32, bytes: &[u8]) -> u32 {
        xxh3_64_with_seed(bytes, (number as u64) << 32 ^ u64::from(entries)) as u32
    }
}

pub struct Router {
    pub(super) file: Container,
    pub scheme: Scheme,
    pub(super) shape: Shape,
    pub(super) entries: Mapped<u8>,
    pub(super) blocks: Mapped<Block>,
    /// For each shard that the file names, its number among the caller's shards.
    pub(super) shards: Vec<Option<u32>>,
    /// A bit for each block that has passed its checksum.
    checked: Vec<AtomicU64>,
}

impl Router {
    /// None for a layout that this release lacks. Entries of shards not in `texts` are passed over.
    pub(super) fn open_partial(path: &Path, texts: &[&Text]) -> Result<Option<Self>> {
        let file = Container::open(path, KIND)?;
        let [layout, k, window, block_bits, fingerprint_bits, shard_bits, ..] = file.parameters();
        if layout != LAYOUT {
            return Ok(None);
        }
        let [block_bits, fingerprint_bits, shard_bits] =
            [block_bits, fingerprint_bits, shard_bits].map(|bits| bits.min(64) as u32);
        let shape = Shape { block_bits, fingerprint_bits, shard_bits };
        let (blocks, identities) = (file.items::<Block>(1)?, file.items::<u64>(2)?);
        file.verify_section(2)?;
        let fits = (1..=31).contains(&fingerprint_bits)
            && shape.key_bits() < 64
            && shape.entry_bits() <= MAX_WIDTH
            && blocks.len() == 1 << block_bits;
        let scheme = Scheme::new(k as usize, window as usize).filter(|_| fits);
        let scheme = scheme.ok_or_else(|| file.damaged("its parameters are impossible"))?;
        // Shards with equal text have equal entries, so any pairing of them is right.
        let mut unpaired: HashMap<u64, Vec<u32>> = HashMap::new();
        for (number, text) in texts.iter().enumerate().rev() {
            unpaired.entry(text.identity()).or_default().push(number as u32);
        }
        Ok(Some(Self {
            shards: identities.iter().map(|identity| unpaired.get_mut(identity)?.pop()).collect(),
            checked: (0..blocks.len().div_ceil(64)).map(|_| AtomicU64::new(0)).collect(),
            entries: file.items(0)?,
            file,
            scheme,
            shape,
            blocks,
        }))
    }

    /// As `open_partial`, and the file must cover every one of `texts`.
    pub fn open(path: &Path, texts: &[&Text]) -> Result<Option<Self>> {
        match Self::open_partial(path, texts)? {
            Some(router) if router.shards.iter().flatten().count() < texts.len() => {
                Err(router.file.damaged("it was made for other shards"))
            }
            router => Ok(router),
        }
    }

    /// A block's entries, checked: one bad bit here would hide a match.
    #[inline(always)]
    pub(super) fn block(&self, number: usize) -> Result<(&[u8], usize)> {
        if self.checked[number / 64].load(Relaxed) & 1 << (number % 64) == 0 {
            self.check(number)?;
        }
        let block = self.blocks[number];
        Ok((&self.entries[block.offset as usize..], block.entries as usize))
    }

    #[cold]
    fn check(&self, number: usize) -> Result<()> {
        let Block { offset, entries, checksum } = self.blocks[number];
        let len = (entries as usize * self.shape.entry_bits() as usize).div_ceil(8);
        let bytes = self.entries.get(offset as usize..).and_then(|rest| rest.get(..len));
        if bytes.is_none_or(|bytes| Block::checksum_of(number, entries, bytes) != checksum) {
            return Err(self.file.damaged(format!("block {number} fails its checksum")));
        }
        self.checked[number / 64].fetch_or(1 << (number % 64), Relaxed);
        Ok(())
    }

    /// The caller's number for the shard of an entry.
    #[inline(always)]
    pub(super) fn shard_of(&self, entry: u64) -> Option<u32> {
        *self.shards.get((entry & ((1 << self.shape.shard_bits) - 1)) as usize)?
    }

    /// One round: call `visit` with each hash's number and each shard that may hold it, in order.
    pub fn look_up(
        &self,
        hashes: &[u64],
        pager: &mut Pager,
        mut visit: impl FnMut(usize, u32),
    ) -> Result<()> {
        let (shape, width) = (self.shape, self.shape.entry_bits());
        for &hash in hashes {
            pager.request::<1>((&raw const self.blocks[shape.block(hash)]).cast());
        }
        for &hash in hashes {
            let Block { offset, entries, .. } = self.blocks[shape.block(hash)];
            let (start, bytes) = (offset as usize, u64::from(entries) * u64::from(width) / 8);
            if pager.is_cold() {
                pager.request_all(self.entries.get(start..start.saturating_add(bytes as usize)));
            } else {
                let guess = shape.fingerprint(hash).wrapping_mul(bytes) >> shape.fingerprint_bits;
                let around = start.wrapping_add(guess as usize).wrapping_sub(64);
                pager.request::<129>(self.entries.as_ptr().wrapping_add(around));
            }
        }
        for (number, &hash) in hashes.iter().enumerate() {
            let (bytes, len) = self.block(shape.block(hash))?;
            let wanted = shape.fingerprint(hash) as i64;
            let entry = |index: usize| packed::get(bytes, width, index);
            let fingerprint = |index: usize| (entry(index) >> shape.shard_bits) as i64;
            let entries_across = |distance: i64| (distance * len as i64) >> shape.fingerprint_bits;
            // Guess, correct the guess, count without branches, and rarely walk any further.
            let guess = entries_across(wanted);
            let guess = guess + entries_across(wanted - fingerprint(guess as usize));
            let near = (guess - 4).min(len as i64 - 8).max(0) as usize;
            let lower = (near..near + 8).filter(|&index| fingerprint(index) < wanted).count();
            let mut index = (near + lower).min(len);
            while index > 0 && fingerprint(index - 1) >= wanted {
                index -= 1;
            }
            while index < len && fingerprint(index) <= wanted {
                if fingerprint(index) == wanted
                    && let Some(shard) = self.shard_of(entry(index))
                {
                    visit(number, shard);
                }
                index += 1;
            }
        }
        pager.end_round()
    }
}

/// Whether this is the kind of router that this release would write for its window.
pub fn router_is_current(path: &Path) -> bool {
    let is_current = |scheme: Scheme| Scheme::for_window(scheme.window).is_ok_and(|s| s == scheme);
    matches!(Router::open_partial(path, &[]), Ok(Some(router)) if is_current(router.scheme))
}

/// Check a router's checksums, and that it names each of these shards for all of its minimizers.
pub fn verify_router(path: &Path, stems: &[impl AsRef<Path>]) -> Result<()> {
    Container::open(path, KIND)?.verify()?;
    let texts = stems.iter().map(|stem| Text::open(stem.as_ref())).collect::<Result<Vec<_>>>()?;
    let Some(router) = Router::open(path, &texts.iter().collect::<Vec<_>>())? else {
        return Ok(());
    };
    let coldness = Default::default();
    let mut pager = Pager::new(&coldness, &|| false);
    for (text, number) in texts.iter().zip(0..) {
        let mut hashes = Vec::new();
        for_each_hash(text, router.scheme, |hash| hashes.push(hash));
        for round in hashes.chunks(64) {
            let mut found = 0;
            router.look_up(round, &mut pager, |_, shard| found += usize::from(shard == number))?;
            if found != round.len() {
                let lacking = text.file.path().display();
                return Err(router.file.damaged(format!("it lacks entries of {lacking}")));
            }
        }
    }
    Ok(())
}
