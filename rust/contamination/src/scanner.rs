//! Searching batches of documents, which arrive as token ids.

use std::borrow::Cow;
use std::sync::Arc;

use foldhash::HashSet;
use memindex_core::parallel;

use crate::items::Items;
use crate::rules::SeenNgrams;

/// An item that a document holds.
pub struct Hit {
    /// Counted from the first of the batch.
    pub document: usize,
    pub item: u32,
    pub answered: bool,
    /// The share of the question's letters that the copy has.
    pub overlap: f32,
    /// The copy of the question, as the document has it.
    pub excerpt: String,
}

/// What occurs in some document, where it does not matter in which.
#[derive(Default)]
pub struct Seen {
    pub ngrams: SeenNgrams,
    /// The items whose whole question occurs, even if that is too little to count as a hit.
    pub questions: HashSet<u32>,
}

/// Searches consecutive documents.
pub struct Scanner {
    items: Arc<Items>,
    /// The bytes of each token. With none, the ids are bytes.
    tokens: Option<Arc<Vec<Vec<u8>>>>,
    /// The end of an unfinished document, which is searched again with its next piece.
    held: Vec<u8>,
    pub seen: Seen,
}

impl Scanner {
    pub fn new(items: Arc<Items>, tokens: Option<Arc<Vec<Vec<u8>>>>) -> Self {
        Self { items, tokens, held: Vec::new(), seen: Seen::default() }
    }

    /// If `unfinished`, the last document goes on as the first of the next call.
    pub fn scan(&mut self, documents: &[&[u32]], unfinished: bool, threads: usize) -> Vec<Hit> {
        let held = std::mem::take(&mut self.held);
        let results = parallel::map(threads, documents.iter().enumerate(), |(number, ids)| {
            let mut bytes = if number == 0 { held.clone() } else { Vec::new() };
            self.spell(ids, &mut bytes);
            let goes_on = unfinished && number + 1 == documents.len();
            let (end, rest) = if goes_on { self.cut(&bytes) } else { (bytes.len(), Vec::new()) };
            // The strict check is much the faster of the two.
            let text = str::from_utf8(&bytes[..end]);
            let text = text.map_or_else(|_| String::from_utf8_lossy(&bytes[..end]), Cow::from);
            let mut seen = Seen::default();
            self.items.rules.search(&text, &mut seen.ngrams);
            Ok((self.items.search(number, &text, &mut seen), seen, rest))
        });
        let mut hits = Vec::new();
        for (found, seen, rest) in results.expect("no work fails") {
            hits.extend(found);
            self.seen.questions.extend(seen.questions);
            self.seen.ngrams.iter_mut().zip(seen.ngrams).for_each(|(all, new)| all.extend(new));
            self.held = rest;
        }
        hits
    }

    fn spell(&self, ids: &[u32], bytes: &mut Vec<u8>) {
        let Some(tokens) = &self.tokens else {
            return bytes.extend(ids.iter().map(|&id| id as u8));
        };
        for &id in ids {
            bytes.extend_from_slice(tokens.get(id as usize).map_or(b" ", |token| token));
        }
    }

    /// Where to stop in an unfinished document, and what to keep. Neither divides a word, if it can.
    fn cut(&self, bytes: &[u8]) -> (usize, Vec<u8>) {
        let window = self.items.window();
        let word_start = |end: usize| {
            let least = end.saturating_sub(window);
            let space = bytes[least..end].iter().rposition(u8::is_ascii_whitespace);
            space.map_or(if least == 0 { 0 } else { end }, |space| least + space)
        };
        let end = word_start(bytes.len());
        (end, bytes[word_start(end.saturating_sub(window))..].to_vec())
    }
}
