//! Unicode properties of characters, and their boundaries in UTF-8.

use regex_syntax::hir::{Class, HirKind};
use unicode_normalization::char::canonical_combining_class;
use unicode_normalization::{IsNormalized, is_nfc_quick};

/// One bit a code point.
pub(crate) struct CharacterSet(Box<[u64]>);

impl CharacterSet {
    /// The characters of a regular expression class, such as `\p{Age=8.0}`.
    pub(crate) fn new(class: &str) -> Self {
        let parsed = regex_syntax::parse(class).expect("a valid class");
        let HirKind::Class(Class::Unicode(class)) = parsed.kind() else {
            unreachable!("{class} is a class of several characters");
        };
        let mut words = vec![0; char::MAX as usize / 64 + 1];
        for range in class.iter() {
            for point in range.start() as usize..=range.end() as usize {
                words[point / 64] |= 1 << (point % 64);
            }
        }
        Self(words.into())
    }

    pub(crate) fn contains(&self, character: char) -> bool {
        self.0[character as usize / 64] >> (character as usize % 64) & 1 == 1
    }
}

/// Whether composition may join `character` to what stands before it, or move it.
pub(crate) fn attaches(character: char) -> bool {
    character >= '\u{300}'
        && (canonical_combining_class(character) != 0
            || is_nfc_quick([character].into_iter()) == IsNormalized::Maybe)
}

/// The last character boundary of `text` at or before `position`.
pub(crate) fn floor(text: &str, position: usize) -> usize {
    let mut boundaries = (0..=position.min(text.len())).rev();
    boundaries.find(|&at| text.is_char_boundary(at)).unwrap_or(0)
}
