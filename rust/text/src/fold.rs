//! Folding: one spelling for texts that differ only in case, form, quotes, dashes or layout.
//!
//! These rules are part of the stored format. A query folded by other rules than its corpus would
//! silently miss, so any change needs a new [`VERSION`].

use std::ops::Range;
use std::sync::LazyLock;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::{canonical_combining_class, decompose_compatible};

use crate::characters::{CharacterSet, attaches};

/// The edition of the rules, which a folded index records.
pub const VERSION: u32 = 1;

/// Unicode never changes the case pair or decomposition of a character it has assigned. Leaving
/// later characters alone therefore gives the same result with the tables of any later version.
static FOLDABLE: LazyLock<CharacterSet> = LazyLock::new(|| CharacterSet::new(r"\p{Age=16.0}"));

/// Emits `character` without case or compatibility form, decomposed.
pub fn fold_character(character: char, mut emit: impl FnMut(char)) {
    if character.is_ascii() || !FOLDABLE.contains(character) {
        return emit(character.to_ascii_lowercase());
    }
    decompose_compatible(character, |part| {
        if part.is_ascii() || !(part.is_lowercase() || part.is_uppercase()) {
            return emit(part.to_ascii_lowercase());
        }
        // The trip through upper case joins ß with ss, ς with σ and ı with i.
        let upper = part.to_lowercase().flat_map(char::to_uppercase);
        upper.flat_map(char::to_lowercase).for_each(&mut emit);
    });
}

/// `text` as a folded index sees it.
pub fn fold_text(text: &str) -> String {
    let mut folded = String::with_capacity(text.len());
    Folder::default().push(text, true, |character, _| folded.push(character));
    folded
}

/// What a character means for the whitespace around it.
#[derive(Clone, Copy, Default, PartialEq)]
enum Kind {
    #[default]
    Plain,
    Space,
    Quote,
    Dash,
    /// Of a script without spaces between words, where a line may break anywhere.
    Unspaced,
}

impl Kind {
    #[inline(always)]
    fn of(character: char) -> Self {
        match character {
            '\t'..='\r' | ' ' | '\u{1c}'..='\u{1f}' => Self::Space,
            '"' | '\'' | '`' => Self::Quote,
            '-' => Self::Dash,
            ..='\u{7f}' => Self::Plain,
            '\u{85}' | '\u{1680}' | '\u{2028}' | '\u{2029}' => Self::Space,
            '«' | '»' | 'ʹ'..='ʽ' | '‘'..='‟' | '′' | '‵' | '‹' | '›' | '❛'..='❞' | '⹂' => {
                Self::Quote
            }
            '「'..='』' | '〝'..='〟' => Self::Quote,
            '‐'..='―' | '⁃' | '−' | '⸺' | '⸻' => Self::Dash,
            // Thai, Lao, Myanmar, Khmer; then Chinese and Japanese with their punctuation.
            '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' => {
                Self::Unspaced
            }
            '\u{3001}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{20000}'..='\u{3ffff}' => {
                Self::Unspaced
            }
            _ => Self::Plain,
        }
    }

    /// Whether wrapping or typesetting may put whitespace beside it, which then means nothing.
    fn absorbs_space(self) -> bool {
        matches!(self, Self::Dash | Self::Unspaced)
    }
}

/// Soft hyphens, zero-width characters, direction marks, variation selectors and the BOM.
fn is_invisible(character: char) -> bool {
    matches!(character, '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{180e}' | '\u{200b}'..='\u{200f}'
        | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}'
        | '\u{e0100}'..='\u{e01ef}')
}

/// Folds a text that arrives in pieces, cut anywhere.
#[derive(Default)]
pub(crate) struct Folder {
    /// Bytes of the original seen so far.
    position: usize,
    /// A base character and its marks, held until they can be composed, and where they came from.
    cluster: Vec<char>,
    origin: Range<usize>,
    base: char,
    /// Whitespace that is held until the next character shows whether it counts.
    space: Option<Range<usize>>,
    previous: Kind,
}

impl Folder {
    /// Emits each folded character with the bytes of the original that it came from.
    pub(crate) fn push(
        &mut self,
        text: &str,
        last: bool,
        mut emit: impl FnMut(char, Range<usize>),
    ) {
        let bytes = text.as_bytes();
        for (at, character) in text.char_indices() {
            let origin = self.position + at..self.position + at + character.len_utf8();
            let bare = character.is_ascii() && bytes.get(at + 1).is_some_and(u8::is_ascii);
            if bare || !FOLDABLE.contains(character) {
                if !self.cluster.is_empty() {
                    self.compose(&mut emit);
                }
                self.lay_out(character.to_ascii_lowercase(), origin, &mut emit);
            } else if !is_invisible(character) {
                fold_character(character, |part| self.gather(part, origin.clone(), &mut emit));
            }
        }
        self.position += text.len();
        if last {
            self.compose(&mut emit);
            if let Some(space) = self.space.take() {
                emit(' ', space);
            }
        }
    }

    fn gather(
        &mut self,
        part: char,
        origin: Range<usize>,
        emit: &mut impl FnMut(char, Range<usize>),
    ) {
        if self.cluster.is_empty() || !attaches(part) {
            self.compose(emit);
            (self.origin.start, self.base) = (origin.start, part);
        } else if canonical_combining_class(part) == 0 {
            self.base = part;
        }
        self.origin.end = origin.end;
        // İ is the Turkish capital of i, so its dot is a matter of case.
        if !(part == '\u{307}' && self.base == 'i') {
            self.cluster.push(part);
        }
    }

    /// Decomposed accents and Hangul would cost several tokens a letter.
    fn compose(&mut self, emit: &mut impl FnMut(char, Range<usize>)) {
        match self.cluster[..] {
            [] => return,
            [single] => self.lay_out(single, self.origin.clone(), emit),
            _ => {
                let cluster = std::mem::take(&mut self.cluster);
                for character in cluster.iter().copied().nfc() {
                    self.lay_out(character, self.origin.clone(), emit);
                }
                self.cluster = cluster;
            }
        }
        self.cluster.clear();
    }

    #[inline(always)]
    fn lay_out(
        &mut self,
        character: char,
        origin: Range<usize>,
        emit: &mut impl FnMut(char, Range<usize>),
    ) {
        let kind = Kind::of(character);
        if kind == Kind::Space {
            if !self.previous.absorbs_space() {
                self.space.get_or_insert(origin.clone()).end = origin.end;
            }
            return;
        }
        if let Some(space) = self.space.take().filter(|_| !kind.absorbs_space()) {
            emit(' ', space);
            self.previous = Kind::Space;
        }
        match kind {
            // `` and -- are how plain text spells “ and —.
            Kind::Quote | Kind::Dash if kind == self.previous => {}
            Kind::Quote => emit('\'', origin),
            Kind::Dash => emit('-', origin),
            _ => emit(character, origin),
        }
        self.previous = kind;
    }
}
