//! The part of a vocabulary that one short text can use.
//!
//! Compiling a whole vocabulary takes longer than all else in a one-off query. But byte-level BPE
//! only ever forms tokens that are substrings of its text, so the others can be left out.

use std::collections::HashSet;

use unicode_normalization::{IsNormalized, is_nfc_quick};

use crate::behaviour::Behaviour;

const GRAM: usize = 4;

/// The substrings of a text, up to `GRAM` bytes long.
pub(crate) struct Substrings<'a>(HashSet<&'a [u8]>);

impl<'a> Substrings<'a> {
    /// `None` unless the model sees `text` as it is, and decodes without its vocabulary.
    pub fn new(behaviour: &Behaviour, text: &'a str) -> Option<Self> {
        let composed = is_nfc_quick(text.chars()) == IsNormalized::Yes;
        let suits = behaviour.only_splits && behaviour.keeps_normal_form(composed);
        let grams = (2..=GRAM).flat_map(|size| text.as_bytes().windows(size));
        suits.then(|| Self(grams.collect()))
    }

    /// False only if the text cannot yield this token. A space may be put before the text.
    pub fn may_hold(&self, spelling: &[u8]) -> bool {
        let word = spelling.strip_prefix(b" ").unwrap_or(spelling);
        word.len() < 2 || word.windows(GRAM.min(word.len())).all(|gram| self.0.contains(gram))
    }
}
