//! What one thread keeps of the stretches in consecutive documents.

use std::ops::Range;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use memindex_core::parallel;
use xxhash_rust::xxh3::xxh3_128;

use super::CopyFilter;
use super::record::{Limits, PlaceRow, Record, StretchRow};
use crate::stripped::TokenBytes;

/// Tokens that are kept on each side of a stretch: for the report, and for the near search.
const SHOWN_CONTEXT: usize = 64;
const NEAR_CONTEXT: usize = 128;
/// The tokens of a long document, besides two of the shortest spans, that two looks at it share.
const OVERLAP: usize = 4096;
const LONG_RUN: usize = 24;
const GROUPS_PER_THREAD: usize = 4;

/// The document, start and stop of some text that is kept.
pub type PieceRow = [u64; 3];

/// What a collector has kept since the step before.
pub struct Step {
    pub stretches: Vec<StretchRow>,
    pub places: Vec<PlaceRow>,
    /// In order, and without overlap.
    pub pieces: Vec<PieceRow>,
    /// Those of the pieces, end to end.
    pub tokens: Vec<u32>,
}

/// A document, or the latest part of a long one.
#[derive(Clone, Copy)]
struct Text<'a> {
    number: u64,
    /// Where `tokens` start in the document.
    offset: usize,
    tokens: &'a [u32],
}

/// The end of an unfinished document, which is searched again with its next piece.
#[derive(Default)]
struct Held {
    offset: usize,
    tokens: Vec<u32>,
    /// The stretches that end at this offset or earlier have been recorded.
    settled: usize,
}

pub struct Collector {
    record: Record,
    /// The places of a stretch that the near search may read.
    places_read: usize,
    pieces: Vec<PieceRow>,
    tokens: Vec<u32>,
    /// As `CopyFilter::stretches` takes it.
    seen: Vec<AtomicU8>,
    held: Held,
}

impl Collector {
    pub fn new(filter: &CopyFilter, limits: Limits, places_read: usize) -> Self {
        Self {
            record: Record::new(limits),
            places_read,
            pieces: Vec::new(),
            tokens: Vec::new(),
            seen: (0..filter.short.len()).map(|_| AtomicU8::new(0)).collect(),
            held: Held::default(),
        }
    }

    /// Takes documents that are numbered from `first`. A long one comes alone, in pieces, of which
    /// all but the last are `unfinished`. Returns those of which a place has been kept.
    pub fn add(
        &mut self,
        (filter, vocabulary): (&CopyFilter, &TokenBytes),
        (documents, first): (&[&[u32]], u64),
        unfinished: bool,
        threads: usize,
    ) -> Vec<u64> {
        let mut texts =
            Vec::from_iter(documents.iter().zip(first..).map(|(tokens, number)| Text {
                number,
                offset: 0,
                tokens,
            }));
        let mut held = std::mem::take(&mut self.held);
        let found = if unfinished || !held.tokens.is_empty() {
            held.tokens.extend_from_slice(documents[0]);
            texts[0] = Text { number: first, offset: held.offset, tokens: &held.tokens };
            vec![self.settle((filter, vocabulary), &held, unfinished)]
        } else {
            let size = documents.len().div_ceil(GROUPS_PER_THREAD * threads).max(1);
            let find = |tokens: &&[u32]| filter.stretches(vocabulary, tokens, &self.seen);
            let groups = parallel::map(threads, documents.chunks(size), |group| {
                Ok(Vec::from_iter(group.iter().map(find)))
            });
            groups.expect("no work fails").into_iter().flatten().collect()
        };
        let mut placed = Vec::new();
        for (text, stretches) in texts.into_iter().zip(found) {
            stretches.into_iter().for_each(|stretch| self.keep(filter, text, stretch));
            placed.extend(self.record.last_document().filter(|&last| last == text.number));
        }
        placed
    }

    /// The new stretches of a long document that its later pieces cannot change.
    fn settle(
        &mut self,
        (filter, vocabulary): (&CopyFilter, &TokenBytes),
        held: &Held,
        unfinished: bool,
    ) -> Vec<Range<usize>> {
        // A short text that is seen now may lie in the part that is not recorded yet.
        let seen = Vec::from_iter(self.seen.iter().map(|seen| AtomicU8::new(seen.load(Relaxed))));
        let mut found = filter.stretches(vocabulary, &held.tokens, &seen);
        if unfinished {
            let overlap = filter.min_length.saturating_mul(2).saturating_add(OVERLAP);
            let cut = held.tokens.len().saturating_sub(overlap);
            let cut = found.iter().find(|own| own.end > cut).map_or(cut, |own| own.start.min(cut));
            found.retain(|own| own.end <= cut);
            let start = cut.saturating_sub(overlap);
            self.held = Held {
                offset: held.offset + start,
                tokens: held.tokens[start..].to_vec(),
                settled: held.settled.max(held.offset + cut),
            };
        }
        found.retain(|own| held.offset + own.end > held.settled);
        found
    }

    fn keep(&mut self, filter: &CopyFilter, text: Text<'_>, stretch: Range<usize>) {
        let own = &text.tokens[stretch.clone()];
        let hash = xxh3_128(bytemuck::cast_slice(own));
        let row = [hash as u64, (hash >> 64) as u64, own.len() as u64, 1];
        let earlier = self.record.add(row, [(text.number, (text.offset + stretch.start) as u64)]);
        // The report shows the first place. Only the near search reads the others.
        let is_near = filter.seeds.is_some();
        if earlier >= if is_near { self.places_read } else { 1 } {
            return;
        }
        // Aligned columns make very many stretches that are mostly one token. They are noise.
        let repeats = own.iter().filter(|&&token| token == own[own.len() / 2]).count();
        let is_run = repeats >= LONG_RUN && own.len() - repeats < filter.min_length / 2;
        let context = match (is_run, is_near) {
            (true, _) if earlier > 0 => return,
            (true, _) => 0,
            (false, true) => NEAR_CONTEXT,
            (false, false) => SHOWN_CONTEXT,
        };
        let last = self.pieces.last().filter(|piece| piece[0] == text.number);
        let kept_until = last.map_or(0, |piece| (piece[2] as usize).saturating_sub(text.offset));
        let start = stretch.start.saturating_sub(context).max(kept_until);
        let stop = (stretch.end + context).min(text.tokens.len());
        if start < stop {
            let [start_there, stop_there] = [start, stop].map(|at| (text.offset + at) as u64);
            self.pieces.push([text.number, start_there, stop_there]);
            self.tokens.extend_from_slice(&text.tokens[start..stop]);
        }
    }

    /// The bytes that `take` would give.
    pub fn size(&self) -> usize {
        self.record.size() + size_of_val(&self.pieces[..]) + size_of_val(&self.tokens[..])
    }

    /// Ends a step, between two documents.
    pub fn take(&mut self) -> Step {
        let (stretches, places) = self.record.take();
        let (pieces, tokens) = (std::mem::take(&mut self.pieces), std::mem::take(&mut self.tokens));
        Step { stretches, places, pieces, tokens }
    }
}
