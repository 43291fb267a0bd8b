//! The file of a shard that cannot be derived again: its units and its documents.

use std::ops::Range;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::TEXT;
use super::checksums::{Checksums, OF_TEXT};
use crate::Result;
use crate::machine::compare::{common_prefix, common_suffix};
use crate::storage::columns::{Ints, StringColumn};
use crate::storage::container::{Container, Kind};
use crate::storage::files::with_suffix;
use crate::storage::pages::Checked;
use crate::units;

pub(super) const KIND: Kind = *b"text    ";
/// Units between stored token counts.
pub(super) const SAMPLE_UNITS: usize = 4096;

/// How an empty id is stored, since no bytes mean no id. It is not UTF-8, so no other id equals it.
pub(super) const EMPTY_ID: &[u8] = b"\xff";

/// Where a document came from. The strings are UTF-8.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Label<'a> {
    pub source: &'a [u8],
    pub row: u64,
    pub id: Option<&'a [u8]>,
    /// JSON, or empty for none.
    pub metadata: &'a [u8],
}

/// What a shard holds. Its text file and the manifest both record this.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    /// Without the overlap.
    pub tokens: usize,
    /// A first document that began in an earlier shard is counted.
    pub documents: usize,
    /// Tokens of the first document that lie in earlier shards.
    pub continues_at: usize,
    /// Tokens at the end that belong to the next shard.
    pub overlap: usize,
    /// Depends on the documents' tokens, and not on their labels.
    #[serde(with = "hexadecimal")]
    pub content_hash: u128,
}

/// Many JSON readers would round a number of 128 bits.
mod hexadecimal {
    use serde::{Deserialize, Deserializer, Serializer, de};

    pub fn serialize<S: Serializer>(hash: &u128, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{hash:032x}"))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u128, D::Error> {
        u128::from_str_radix(&String::deserialize(deserializer)?, 16).map_err(de::Error::custom)
    }
}

/// Documents hash as the digits of a number in this base, so shards' hashes can be joined.
pub(super) const HASH_BASE: u128 = 0x2360_ED05_1FC6_5DA4_4385_DF64_9FCC_F645;

/// The content hash that one shard with the documents of all these would have.
pub(crate) fn combine_content_hashes(shards: impl Iterator<Item = Summary>) -> u128 {
    shards.fold(0, |before, Summary { content_hash: hash, documents, .. }| {
        let (high, low) = ((documents >> 16) as u32, (documents & 0xFFFF) as u32);
        let shift = HASH_BASE.wrapping_pow(1 << 16).wrapping_pow(high);
        before.wrapping_mul(shift).wrapping_mul(HASH_BASE.wrapping_pow(low)).wrapping_add(hash)
    })
}

/// The stored documents of one shard. Call [`confirm`](Self::confirm) after reading them.
pub struct Text {
    pub(crate) file: Container,
    pub(crate) units: Checked<u16>,
    pub summary: Summary,
    pub(super) samples: Ints,
    pub(crate) unit_starts: Ints,
    pub(super) token_starts: Ints,
    source_numbers: Ints,
    rows: Ints,
    sources: StringColumn,
    ids: StringColumn,
    metadata: StringColumn,
}

impl Text {
    pub fn open(stem: &Path) -> Result<Self> {
        Self::open_with(stem, Checksums::open_if_present(stem)?.as_ref())
    }

    /// For a reader that calls `verify`. It needs none of the shard's other files.
    pub(crate) fn open_unchecked(stem: &Path) -> Result<Self> {
        Self::open_with(stem, None)
    }

    pub(super) fn open_with(stem: &Path, checksums: Option<&Checksums>) -> Result<Self> {
        let mut file = Container::open(&with_suffix(stem, TEXT), KIND)?;
        if let Some(checksums) = checksums {
            checksums.apply(OF_TEXT, &mut file)?;
        }
        let [tokens, documents, continues_at, overlap, sources, hash_low, hash_high, ..] =
            file.parameters().map(|parameter| parameter as usize);
        let content_hash = (hash_high as u128) << 64 | hash_low as u128;
        let units = file.checked::<u16>(0)?;
        if tokens.saturating_add(overlap).saturating_add(documents) > units.len() {
            return Err(file.damaged("its header counts more tokens than it holds"));
        }
        Ok(Self {
            summary: Summary { tokens, documents, continues_at, overlap, content_hash },
            samples: Ints::open(&file, 1, units.len().div_ceil(SAMPLE_UNITS))?,
            unit_starts: Ints::open(&file, 2, documents)?,
            token_starts: Ints::open(&file, 3, documents)?,
            source_numbers: Ints::open(&file, 4, documents)?,
            rows: Ints::open(&file, 5, documents)?,
            sources: StringColumn::open(&file, 6, sources)?,
            ids: StringColumn::open(&file, 8, documents)?,
            metadata: StringColumn::open(&file, 10, documents)?,
            units,
            file,
        })
    }

    /// Read the whole file against its checksums.
    pub fn verify(&self) -> Result<()> {
        self.file.verify()
    }

    /// Fails if what has been read so far may be wrong.
    pub fn confirm(&self) -> Result<()> {
        self.file.confirm()
    }

    /// The 16-bit units of its documents, with their separators and the overlap.
    pub fn unit_count(&self) -> usize {
        self.units.len()
    }

    /// The stored size of everything but the units: mostly the labels.
    pub fn label_bytes(&self) -> usize {
        self.file.whole().len() - 2 * self.units.len()
    }

    /// Files derived from the units carry this, so that none is used with another shard's.
    pub(crate) fn identity(&self) -> u64 {
        self.file.section(0).checksum
    }

    pub(super) fn require_identity(&self, derived: &Container, identity: u64) -> Result<()> {
        if identity == self.identity() {
            return Ok(());
        }
        Err(derived.damaged("belongs to another shard"))
    }

    /// With the overlap, whose suffixes are sorted like any others.
    pub(crate) fn stored_tokens(&self) -> usize {
        self.summary.tokens + self.summary.overlap
    }

    pub(crate) fn has_wide_ids(&self) -> bool {
        self.units.len() != self.stored_tokens() + self.summary.documents
    }

    pub fn label(&self, document: usize) -> Label<'_> {
        Label {
            source: self.source(self.source_number(document)),
            row: self.rows.get(document) as u64,
            id: self.id(document),
            metadata: self.metadata.get(document),
        }
    }

    pub(crate) fn id(&self, document: usize) -> Option<&[u8]> {
        match self.ids.get(document) {
            [] => None,
            EMPTY_ID => Some(&[]),
            id => Some(id),
        }
    }

    pub(crate) fn source_number(&self, document: usize) -> usize {
        self.source_numbers.get(document)
    }

    pub(crate) fn source(&self, number: usize) -> &[u8] {
        self.sources.get(number)
    }

    pub(crate) fn sources(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.sources.len()).map(|number| self.source(number))
    }

    /// A document's place among the shard's tokens, without the overlap.
    pub fn token_range(&self, document: usize) -> Range<usize> {
        let Summary { tokens, documents, .. } = self.summary;
        let start = |n| if n < documents { self.token_starts.get(n).min(tokens) } else { tokens };
        start(document)..start(document + 1).max(start(document))
    }

    /// The units of each document, without separators.
    pub(crate) fn documents(&self) -> impl Iterator<Item = &[u16]> {
        self.document_ranges().map(|range| self.units.get(range).unwrap_or_default())
    }

    /// Where those are.
    pub(crate) fn document_ranges(&self) -> impl Iterator<Item = Range<usize>> {
        let ends = self.unit_starts.iter().skip(1).chain([self.units.len()]);
        self.unit_starts.iter().zip(ends).map(|(start, end)| start..end.saturating_sub(1))
    }

    /// The part of each document that lies in a range of the units.
    pub(crate) fn documents_within(&self, range: Range<usize>) -> impl Iterator<Item = &[u16]> {
        let (documents, len) = (self.summary.documents, self.units.len());
        let start = move |n| if n < documents { self.unit_starts.get(n) } else { len };
        (self.document_at(range.start)..documents).map_while(move |n| {
            let part = start(n).max(range.start)..start(n + 1).saturating_sub(1).min(range.end);
            self.units.get(part)
        })
    }

    /// Where each document starts among the units.
    pub(crate) fn document_starts(&self) -> impl Iterator<Item = usize> {
        self.unit_starts.iter()
    }

    #[inline(always)]
    pub(crate) fn unit(&self, position: usize) -> Option<u16> {
        Some(self.units.get(position..position + 1)?[0])
    }

    /// The token that starts at `position`, if one does.
    #[inline(always)]
    pub(crate) fn token_at(&self, position: usize) -> Option<u32> {
        self.units.check(position..position + 2);
        units::token_at(self.units.unchecked(), position)
    }

    /// The tokens from `position` to the end of their document.
    pub(crate) fn tokens_from(&self, mut position: usize) -> impl Iterator<Item = u32> {
        std::iter::from_fn(move || {
            let id = self.token_at(position)?;
            position += 1 + usize::from(id >= units::FIRST_WIDE_ID);
            Some(id)
        })
    }

    /// How many units from `position` on agree with `query`, up to `limit`; and the unit after
    /// those, or 0 at the end of the shard.
    #[inline(always)]
    pub(crate) fn agree_from(&self, position: usize, query: &[u16], limit: usize) -> (usize, u16) {
        let units = self.units.unchecked().get(position..).unwrap_or_default();
        let same = common_prefix(units, query, limit);
        self.units.check(position..position + same + 1);
        (same, units.get(same).copied().unwrap_or(0))
    }

    /// How many units just before `position` agree with the end of `query`.
    #[inline(always)]
    pub(crate) fn agree_before(&self, position: usize, query: &[u16]) -> usize {
        let same = common_suffix(query, self.units.unchecked().get(..position).unwrap_or_default());
        self.units.check(position.saturating_sub(same + 1)..position);
        same
    }

    pub(crate) fn document_at(&self, position: usize) -> usize {
        self.unit_starts.count_below(position + 1).saturating_sub(1)
    }

    /// The offset in tokens of a position, from the start of its document in whichever shard.
    pub(crate) fn offset_in(&self, document: usize, position: usize) -> usize {
        let within = if self.has_wide_ids() {
            let block = position / SAMPLE_UNITS;
            let before = self.units.get(block * SAMPLE_UNITS..position).unwrap_or_default();
            let token = self.samples.get(block) + units::count_tokens(before);
            token.saturating_sub(self.token_starts.get(document))
        } else {
            position.saturating_sub(self.unit_starts.get(document))
        };
        within + if document == 0 { self.summary.continues_at } else { 0 }
    }

    /// The offsets in a document of its piece in this shard, without the overlap.
    pub(crate) fn offsets(&self, document: usize) -> Range<usize> {
        let earlier = if document == 0 { self.summary.continues_at } else { 0 };
        earlier..earlier + self.token_range(document).len()
    }

    /// The reverse of `offset_in`. An offset outside the document's `unit_range` gives its nearer end.
    pub(crate) fn position_of(&self, document: usize, offset: usize) -> usize {
        let units = self.unit_range(document);
        let earlier = if document == 0 { self.summary.continues_at } else { 0 };
        let within = offset.saturating_sub(earlier).min(units.len());
        let position = match self.has_wide_ids() && within > 0 {
            true => self.position_of_token(self.token_starts.get(document) + within),
            false => units.start + within,
        };
        position.min(units.end)
    }

    /// Where one of the shard's tokens starts, or the end of the units if there are fewer.
    fn position_of_token(&self, token: usize) -> usize {
        let block = self.samples.count_below(token + 1).saturating_sub(1);
        let (units, first) = (self.units.unchecked(), block * SAMPLE_UNITS);
        let (mut start, mut skipped) = (first, token.saturating_sub(self.samples.get(block)));
        // A token takes a unit or more, so this never passes the one that is wanted.
        while let Some(passed) = units.get(start..start + skipped).filter(|_| skipped > 16) {
            (start, skipped) = (start + skipped, skipped - units::count_tokens(passed));
        }
        let mut starts = (start..units.len()).filter(|&at| units::starts_token(units[at]));
        let position = starts.nth(skipped).unwrap_or(units.len());
        self.units.check(first..position + 1);
        position
    }

    /// The units of a document, with the overlap and without the separator.
    #[inline(always)]
    pub(crate) fn unit_range(&self, document: usize) -> Range<usize> {
        let is_last = document + 1 == self.summary.documents;
        let next = if is_last { self.units.len() } else { self.unit_starts.get(document + 1) };
        self.unit_starts.get(document)..next.saturating_sub(1).min(self.units.len())
    }

    /// The units of a document, if each is one token and none is overlap. They need no decoding.
    pub(crate) fn narrow_units(&self, document: usize) -> Option<Range<usize>> {
        let units = self.unit_range(document);
        (units.len() == self.token_range(document).len()).then_some(units)
    }

    /// Append the tokens in a range of the shard's, cut short at the overlap.
    pub fn read_tokens(&self, range: Range<usize>, tokens: &mut Vec<u32>) {
        let len = range.end.min(self.summary.tokens).saturating_sub(range.start);
        if len == 0 {
            return;
        }
        let (units, start) = (self.units.unchecked(), self.position_of_token(range.start));
        let _ahead = (len > 1 << 16).then(|| self.units.read_in_order());
        let mut positions = start..units.len();
        let ids = positions.by_ref().filter_map(|position| units::token_at(units, position));
        tokens.reserve(len);
        tokens.extend(ids.take(len));
        self.units.check(start..positions.start + 1);
    }
}
