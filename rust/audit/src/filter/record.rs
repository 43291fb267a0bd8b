//! How often each distinct stretch occurs, and its first places.

use foldhash::HashMap;

/// The two halves of a stretch's hash, its length and its occurrences.
pub type StretchRow = [u64; 4];
/// The row of a stretch, a document that has it, and its offset there.
pub type PlaceRow = [u64; 3];

/// A place is kept if it is among a stretch's first `places`, or if it is the first in one of its
/// first `documents`.
#[derive(Clone, Copy)]
pub struct Limits {
    pub places: usize,
    pub documents: usize,
}

/// What has been kept of a stretch, also in rows that were taken since.
#[derive(Default)]
struct Kept {
    places: usize,
    documents: usize,
    row: Option<usize>,
    last_document: Option<u64>,
}

const MOST_REMEMBERED: usize = 1 << 18;

pub struct Record {
    limits: Limits,
    kept: HashMap<[u64; 2], Kept>,
    stretches: Vec<StretchRow>,
    places: Vec<PlaceRow>,
}

impl Record {
    pub fn new(limits: Limits) -> Self {
        Self { limits, kept: HashMap::default(), stretches: Vec::new(), places: Vec::new() }
    }

    /// Counts some occurrences of a stretch, and keeps those of its `places` that are within the
    /// limits. Places must come in corpus order. Returns how many it had kept before.
    pub(super) fn add(
        &mut self,
        [low, high, length, occurrences]: StretchRow,
        places: impl IntoIterator<Item = (u64, u64)>,
    ) -> usize {
        let kept = self.kept.entry([low, high]).or_default();
        let row = *kept.row.get_or_insert_with(|| {
            self.stretches.push([low, high, length, 0]);
            self.stretches.len() - 1
        });
        self.stretches[row][3] += occurrences;
        let before = kept.places;
        for (document, offset) in places {
            let is_new = kept.last_document.replace(document) != Some(document);
            if kept.places < self.limits.places || is_new && kept.documents < self.limits.documents
            {
                kept.places += 1;
                kept.documents += usize::from(is_new);
                self.places.push([row as u64, document, offset]);
            }
        }
        before
    }

    /// Adds the rows of another record, which numbers its documents from `first`.
    pub fn extend(&mut self, stretches: &[StretchRow], places: &[PlaceRow], first: u64) {
        let mut places = places.to_vec();
        places.sort_by_key(|place| place[0]);
        let mut rest = &places[..];
        for (row, &stretch) in (0..).zip(stretches) {
            let own;
            (own, rest) = rest.split_at(rest.iter().take_while(|place| place[0] == row).count());
            self.add(stretch, own.iter().map(|&[_, document, offset]| (first + document, offset)));
        }
    }

    pub(super) fn last_document(&self) -> Option<u64> {
        self.places.last().map(|place| place[1])
    }

    /// The bytes of its rows.
    pub fn size(&self) -> usize {
        size_of_val(&self.stretches[..]) + size_of_val(&self.places[..])
    }

    /// The rows so far. The limits still count them, but documents may be numbered anew.
    pub fn take(&mut self) -> (Vec<StretchRow>, Vec<PlaceRow>) {
        if self.kept.len() > MOST_REMEMBERED {
            // The common stretches matter most. Any other is only kept a few more times.
            let mut counts = Vec::from_iter(self.kept.values().map(|kept| kept.places));
            let least = *counts.select_nth_unstable_by(MOST_REMEMBERED / 2, |a, b| b.cmp(a)).1;
            self.kept.retain(|_, kept| kept.places > least);
        }
        self.kept.values_mut().for_each(|kept| (kept.row, kept.last_document) = (None, None));
        (std::mem::take(&mut self.stretches), std::mem::take(&mut self.places))
    }
}
