//! Reads a router file: sorted entries of a truncated hash and a shard, in checksummed blocks.
//!
//! A hash's top bits choose a block of a few hundred entries, and its next bits are the
//! fingerprint stored there. Hashes are uniform, so a fingerprint tells nearly where its entry is.

use std::collections::HashMap;
use std::hint::select_unpredictable as select;
use std::path::Path;

use bytemuck::{Pod, Zeroable};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::minimizers::Scheme;
use super::refines;
use crate::Result;
use crate::bisection::{gallop, gallop_from};
use crate::machine::memory::Mapped;
use crate::machine::pager::Pager;
use crate::shard::text::Text;
use crate::storage::container::{Container, Kind};
use crate::storage::packed::{self, MAX_WIDTH};
use crate::storage::pages::Bits;

/// How many look-ups ahead a warm router asks for what one needs.
const LOOKAHEAD: usize = 12;
/// Look-ups that bisect in step. Each read depends on the last, so one alone leaves the core idle.
const IN_STEP: usize = 8;

pub(super) const KIND: Kind = *b"router  ";
pub(super) const PLAIN_LAYOUT: u64 = 2;
/// Has a bit after each fingerprint, set where the shard has entries for the minimizer's windows.
pub(super) const REFINED_LAYOUT: u64 = 3;

#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub block_bits: u32,
    pub fingerprint_bits: u32,
    pub is_refined: bool,
    pub shard_bits: u32,
}

impl Shape {
    pub fn key_bits(self) -> u32 {
        self.block_bits + self.fingerprint_bits
    }

    pub fn entry_bits(self) -> u32 {
        self.fingerprint_bits + self.value_bits()
    }

    /// The bits of an entry after its fingerprint.
    #[inline(always)]
    pub fn value_bits(self) -> u32 {
        u32::from(self.is_refined) + self.shard_bits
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

/// The entries of one key, which name shards.
#[derive(Clone, Copy)]
pub struct Holders {
    block_offset: usize,
    first: u32,
    end: u32,
}

impl Holders {
    pub fn len(self) -> usize {
        (self.end - self.first) as usize
    }

    pub fn is_empty(self) -> bool {
        self.len() == 0
    }
}

/// The search of a block for the first entry with a fingerprint.
#[derive(Clone, Copy, Default)]
struct Search<'a> {
    bytes: &'a [u8],
    len: usize,
    wanted: i64,
    /// The start of the 15 entries that are bisected.
    near: usize,
    /// How far the bisection has come.
    first: usize,
}

pub struct Router {
    pub file: Container,
    pub scheme: Scheme,
    pub(super) shape: Shape,
    pub(super) entries: Mapped<u8>,
    pub(super) blocks: Mapped<Block>,
    /// For each shard that the file names, its number among the caller's shards.
    pub(super) shards: Vec<Option<u32>>,
    /// A bit for each block that has passed its checksum.
    checked: Bits,
}

impl Router {
    /// None for a layout that this release lacks. Entries of shards not in `texts` are passed over.
    pub(super) fn open_partial(path: &Path, texts: &[&Text]) -> Result<Option<Self>> {
        let file = Container::open(path, KIND)?;
        let [layout, k, window, block_bits, fingerprint_bits, shard_bits, ..] = file.parameters();
        if ![PLAIN_LAYOUT, REFINED_LAYOUT].contains(&layout) {
            return Ok(None);
        }
        let [block_bits, fingerprint_bits, shard_bits] =
            [block_bits, fingerprint_bits, shard_bits].map(|bits| bits.min(64) as u32);
        let is_refined = layout == REFINED_LAYOUT;
        let shape = Shape { block_bits, fingerprint_bits, is_refined, shard_bits };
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
            checked: Bits::new(blocks.len()),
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
        if !self.checked.get(number) {
            self.check(number)?;
        }
        let block = self.blocks[number];
        Ok((self.entries.get(block.offset as usize..).unwrap_or_default(), block.entries as usize))
    }

    #[cold]
    fn check(&self, number: usize) -> Result<()> {
        let Block { offset, entries, checksum } = self.blocks[number];
        let len = (entries as usize * self.shape.entry_bits() as usize).div_ceil(8);
        let bytes = self.entries.get(offset as usize..).and_then(|rest| rest.get(..len));
        if bytes.is_none_or(|bytes| Block::checksum_of(number, entries, bytes) != checksum) {
            return Err(self.file.damaged(format!("block {number} fails its checksum")));
        }
        self.checked.set(number);
        Ok(())
    }

    /// The caller's number for the shard of an entry.
    #[inline(always)]
    pub(super) fn shard_of(&self, entry: u64) -> Option<u32> {
        *self.shards.get((entry & ((1 << self.shape.shard_bits) - 1)) as usize)?
    }

    /// The caller's numbers for those of the shards that it has.
    #[inline(always)]
    pub fn shards_in(&self, holders: Holders) -> impl Iterator<Item = u32> {
        let (bytes, width) = (&self.entries[holders.block_offset..], self.shape.entry_bits());
        let entries = holders.first as usize..holders.end as usize;
        entries.filter_map(move |index| self.shard_of(packed::get(bytes, width, index)))
    }

    /// Whether this is the kind of router that this release would write for its window.
    pub(super) fn is_current(&self) -> bool {
        let window = self.scheme.window;
        Scheme::for_window(window).is_ok_and(|scheme| scheme == self.scheme)
            && self.shape.is_refined == refines(window)
    }

    #[inline(always)]
    fn request_entries(&self, hash: u64, pager: &Pager) {
        let shape = self.shape;
        let Block { offset, entries, .. } = self.blocks[shape.block(hash)];
        let (start, bytes) =
            (offset as usize, u64::from(entries) * u64::from(shape.entry_bits()) / 8);
        if pager.is_cold() {
            pager.request_all(self.entries.get(start..start.saturating_add(bytes as usize)));
        } else {
            let guess = shape.fingerprint(hash).wrapping_mul(bytes) >> shape.fingerprint_bits;
            let around = start.wrapping_add(guess as usize).wrapping_sub(32);
            pager.request::<65>(self.entries.as_ptr().wrapping_add(around));
        }
    }

    /// One round. For each hash that has entries, in order, `visit` gets its number, the shards that
    /// do not refine it, and whether others do.
    #[inline(always)]
    pub(super) fn look_up(
        &self,
        hashes: &[u64],
        pager: &mut Pager,
        mut visit: impl FnMut(usize, Holders, bool),
    ) -> Result<()> {
        let (shape, width) = (self.shape, self.shape.entry_bits());
        let entry = |search: &Search, index: usize| packed::get(search.bytes, width, index);
        let fingerprint = |search: &Search, n| (entry(search, n) >> shape.value_bits()) as i64;
        let request = |step: usize, ahead: usize| {
            if let Some(&hash) = hashes.get(step) {
                pager.request::<1>((&raw const self.blocks[shape.block(hash)]).cast());
            }
            if let Some(&hash) = hashes.get(step.wrapping_sub(ahead)) {
                self.request_entries(hash, pager);
            }
        };
        // A disk wants all requests at once. A processor drops those that come too close together.
        let ahead = if pager.is_cold() { hashes.len() } else { LOOKAHEAD };
        (0..2 * ahead).for_each(|step| request(step, ahead));
        let mut searches = [Search::default(); IN_STEP];
        for (hashes, numbers) in hashes.chunks(IN_STEP).zip((0..).step_by(IN_STEP)) {
            let searches = &mut searches[..hashes.len()];
            // Guess, correct the guess, and bisect without branches. A crowded key upsets the guess.
            for ((search, &hash), number) in searches.iter_mut().zip(hashes).zip(numbers..) {
                request(number + 2 * ahead, ahead);
                let (bytes, len) = self.block(shape.block(hash))?;
                let wanted = shape.fingerprint(hash) as i64;
                *search = Search { bytes, len, wanted, ..Search::default() };
                let across = |distance: i64| (distance * len as i64) >> shape.fingerprint_bits;
                let guess = across(wanted);
                let guess = guess + across(wanted - fingerprint(search, guess as usize));
                search.near = (guess - 8).min(len as i64 - 15).max(0) as usize;
                search.first = search.near;
            }
            for half in [8, 4, 2, 1] {
                for search in searches.iter_mut() {
                    let is_lower = fingerprint(search, search.first + half - 1) < search.wanted;
                    search.first += select(is_lower, half, 0);
                }
            }
            for (search, number) in searches.iter().zip(numbers..) {
                let Search { bytes, len, wanted, near, mut first } = *search;
                if !(1..15).contains(&(first - near)) || len < 15 {
                    first = gallop_from(first, len, |index| fingerprint(search, index) < wanted);
                }
                if first < len && fingerprint(search, first) == wanted {
                    let plain = (wanted as u64) << u32::from(shape.is_refined);
                    let is_plain = |n| entry(search, first + n) >> shape.shard_bits == plain;
                    let end = first + gallop(len - first, is_plain);
                    let block_offset = self.entries.len() - bytes.len();
                    let holders = Holders { block_offset, first: first as u32, end: end as u32 };
                    visit(number, holders, end < len && fingerprint(search, end) == wanted);
                }
            }
        }
        pager.end_round()
    }
}
