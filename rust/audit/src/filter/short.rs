//! Generations that are so short that the audit looks for their whole text.

use std::cell::LazyCell;
use std::ops::Range;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use aho_corasick::{AhoCorasick, AhoCorasickKind, BuildError};

use super::edges::tokens_in;
use crate::stripped::TokenBytes;

/// A table of every transition is several times faster, and takes up to 1 KiB for each byte.
const MOST_BYTES_IN_A_TABLE: usize = 1 << 16;

// What `seen` records of a text.
const ANYWHERE: u8 = 1;
const IN_WHOLE_TOKENS: u8 = 2;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Text {
    /// Without the whitespace around it, of which it had `before` and `after` bytes.
    trimmed: Vec<u8>,
    before: usize,
    after: usize,
    /// It is long enough to be a span, so its occurrences are counted.
    is_counted: bool,
}

impl Text {
    fn new(bytes: Vec<u8>, is_counted: bool) -> Self {
        let (start, both) = match str::from_utf8(&bytes).map(|t| (t.trim_start(), t.trim())) {
            Ok((start, both)) if !both.is_empty() => (start.len(), both.len()),
            _ => (bytes.len(), bytes.len()),
        };
        let before = bytes.len() - start;
        Self { trimmed: bytes[before..][..both].to_vec(), before, after: start - both, is_counted }
    }
}

pub struct ShortTexts {
    texts: Vec<Text>,
    automaton: AhoCorasick,
}

impl ShortTexts {
    pub fn new<'a>(
        vocabulary: &TokenBytes,
        forms: impl Iterator<Item = &'a [u32]>,
        min_length: usize,
    ) -> Result<Self, BuildError> {
        let text = |form: &[u32]| Text::new(vocabulary.spelled(form), form.len() >= min_length);
        let mut texts = Vec::from_iter(forms.map(text).filter(|text| !text.trimmed.is_empty()));
        texts.sort_unstable();
        texts.dedup();
        let kind = match texts.iter().map(|text| text.trimmed.len()).sum() {
            ..=MOST_BYTES_IN_A_TABLE => AhoCorasickKind::DFA,
            _ => AhoCorasickKind::ContiguousNFA,
        };
        let patterns = texts.iter().map(|text| &text.trimmed);
        Ok(Self { automaton: AhoCorasick::builder().kind(Some(kind)).build(patterns)?, texts })
    }

    pub fn len(&self) -> usize {
        self.texts.len()
    }

    /// A text that is not counted is kept where it is first seen, and where it first fills whole
    /// tokens, since the audit also looks for its ids.
    pub fn find(
        &self,
        vocabulary: &TokenBytes,
        tokens: &[u32],
        seen: &[AtomicU8],
        found: &mut Vec<Range<usize>>,
    ) {
        if self.texts.is_empty() {
            return;
        }
        let starts = LazyCell::new(|| vocabulary.starts(tokens));
        for hit in self.automaton.find_overlapping_iter(&vocabulary.spelled(tokens)) {
            let (text, seen) = (&self.texts[hit.pattern()], &seen[hit.pattern()]);
            if seen.load(Relaxed) == ANYWHERE | IN_WHOLE_TOKENS {
                continue;
            }
            let bytes = hit.start().saturating_sub(text.before)..hit.end() + text.after;
            let stretch = tokens_in(&starts, bytes.clone());
            let is_whole = bytes == (starts[stretch.start]..starts[stretch.end]);
            let now = if is_whole { ANYWHERE | IN_WHOLE_TOKENS } else { ANYWHERE };
            if now > seen.load(Relaxed) {
                found.push(stretch);
                seen.fetch_max(if text.is_counted { 0 } else { now }, Relaxed);
            }
        }
    }
}
