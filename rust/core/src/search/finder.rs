//! Finds the document at a position, with a table of hints that fills as it is used.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::Searcher;
use crate::Text;

const DOCUMENTS_PER_HINT: usize = 2;
const MOST_HINTS: usize = 1 << 18;

/// For each block of a shard's units: one more than the document at its start, or 0 if not known.
pub type Hints = OnceLock<Box<[AtomicU32]>>;

pub struct DocumentFinder<'a> {
    text: &'a Text,
    hints: &'a [AtomicU32],
    shift: u32,
}

impl Searcher {
    pub(super) fn finder(&self, shard: usize) -> DocumentFinder<'_> {
        let (text, hints) = (&self.shards[shard].text, &self.hints[shard]);
        let blocks = (text.summary.documents / DOCUMENTS_PER_HINT).clamp(1, MOST_HINTS);
        let shift = text.unit_count().div_ceil(blocks).next_power_of_two().ilog2();
        // Not `get_or_init`, whose lock a forked child could inherit held.
        if hints.get().is_none() {
            let _ = hints.set(bytemuck::zeroed_slice_box((text.unit_count() >> shift) + 2));
        }
        DocumentFinder { text, hints: hints.get().expect("it was just set"), shift }
    }
}

impl DocumentFinder<'_> {
    /// The document's number in the shard, and its units.
    #[inline(always)]
    pub fn document_at(&self, position: usize) -> (usize, Range<usize>) {
        let block = position >> self.shift;
        let mut document = self.hint(block);
        let mut rest = self.hint(block + 1).saturating_sub(document) + 1;
        while rest > 1 {
            let half = rest / 2;
            let is_before = self.text.unit_starts.get_unchecked(document + half) <= position;
            document += std::hint::select_unpredictable(is_before, half, 0);
            rest -= half;
        }
        // A hint may come from a damaged page that an earlier query read, so none is trusted.
        let units = self.text.unit_range(document);
        if units.contains(&position) {
            return (document, units);
        }
        let document = self.text.document_at(position);
        (document, self.text.unit_range(document))
    }

    #[inline(always)]
    fn hint(&self, block: usize) -> usize {
        let Some(hint) = self.hints.get(block) else { return 0 };
        hint.load(Relaxed).checked_sub(1).map_or_else(
            || {
                let document = self.text.document_at(block << self.shift);
                hint.store((document + 1) as u32, Relaxed);
                document
            },
            |document| document as usize,
        )
    }
}
