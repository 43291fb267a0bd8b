//! Characters as a term sees them: folded, and classed by their part in a word.

use memindex_text::fold::fold_character;
use unicode_normalization::char::is_combining_mark;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CharacterKind {
    /// Small, or of a script without case.
    Letter,
    Capital,
    Digit,
    /// Belongs to the character before it.
    Mark,
    /// May stand between the words of a term.
    Gap,
    /// Cannot be seen, or may be dropped: it neither breaks a term nor hides the start of one.
    Invisible,
    /// Punctuation, and scripts without spaces, where a word may start anywhere.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Symbol {
    pub kind: CharacterKind,
    pub character: char,
}

pub const INVISIBLE: Symbol =
    Symbol { kind: CharacterKind::Invisible, character: char::REPLACEMENT_CHARACTER };

/// May stand between the digits of a long number, as gaps may.
pub const NUMBER_PUNCTUATION: [char; 4] = ['(', ')', '.', '/'];

/// What the text so far ends in.
#[derive(Clone, Copy, Debug, Default, Hash, PartialEq, Eq)]
pub enum Ending {
    #[default]
    Neither,
    Letter,
    Capital,
    Digit,
}

/// Where in a word a symbol stands. A term that may start at one may start at the later ones too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    Inside,
    /// A capital after a small letter, as in "myParis".
    CaseChange,
    Start,
}

impl Ending {
    pub fn then(self, kind: CharacterKind) -> Ending {
        match kind {
            CharacterKind::Letter => Ending::Letter,
            CharacterKind::Capital => Ending::Capital,
            CharacterKind::Digit => Ending::Digit,
            CharacterKind::Mark => self,
            _ => Ending::Neither,
        }
    }

    /// Where a following symbol of this kind would stand.
    pub fn place_of(self, kind: CharacterKind) -> Place {
        match (self, kind) {
            (Ending::Letter, CharacterKind::Capital) => Place::CaseChange,
            (
                Ending::Letter | Ending::Capital,
                CharacterKind::Letter | CharacterKind::Capital | CharacterKind::Mark,
            )
            | (Ending::Digit, CharacterKind::Digit | CharacterKind::Mark) => Place::Inside,
            _ => Place::Start,
        }
    }
}

impl Symbol {
    fn new(folded: char, letter: CharacterKind) -> Symbol {
        let character = match folded {
            '‘' | '’' | 'ʼ' => '\'',
            other => other,
        };
        let kind = match character {
            'a'..='z' => letter,
            '-' | '_' | '*' | '‐'..='―' | '−' => CharacterKind::Gap,
            c if c.is_whitespace() => CharacterKind::Gap,
            c if is_invisible(c) => CharacterKind::Invisible,
            c if is_combining_mark(c) => CharacterKind::Mark,
            c if is_unspaced(c) => CharacterKind::Other,
            c if c.is_numeric() => CharacterKind::Digit,
            c if c.is_alphabetic() => letter,
            _ => CharacterKind::Other,
        };
        Symbol { kind, character }
    }
}

/// Controls, Unicode's default ignorable code points, and what stands for broken UTF-8.
fn is_invisible(c: char) -> bool {
    c.is_control()
        || matches!(c as u32,
            0xAD | 0x34F | 0x61C | 0x115F..=0x1160 | 0x17B4..=0x17B5 | 0x180B..=0x180F
            | 0x200B..=0x200F | 0x202A..=0x202E | 0x2060..=0x206F | 0xFE00..=0xFE0F | 0xFEFF
            | 0xFFF0..=0xFFF8 | 0xFFFD | 0x1BCA0..=0x1BCA3 | 0x1D173..=0x1D17A | 0xE0000..=0xE0FFF)
}

/// Thai, Lao, Tibetan, Myanmar, Khmer, kana and Han.
fn is_unspaced(c: char) -> bool {
    matches!(c as u32,
        0xE00..=0x109F | 0x1780..=0x17FF | 0x3000..=0x312F | 0x31F0..=0x9FFF | 0xF900..=0xFAFF
        | 0x20000..=0x3FFFF)
}

pub fn fold(character: char, mut each: impl FnMut(Symbol)) {
    let letter =
        if character.is_uppercase() { CharacterKind::Capital } else { CharacterKind::Letter };
    let mut each = |folded| each(Symbol::new(folded, letter));
    match character {
        c if c.is_ascii() => each(c.to_ascii_lowercase()),
        // Full case folding would leave its dot behind as a mark.
        'İ' => each('i'),
        c => fold_character(c, each),
    }
}

pub fn symbols(text: &str) -> Vec<Symbol> {
    let mut all = Vec::with_capacity(text.len());
    text.chars().for_each(|c| fold(c, |symbol| all.push(symbol)));
    all
}

/// The word that ends these symbols; empty if they end in something else.
pub fn last_word(symbols: &[Symbol]) -> &[Symbol] {
    let (mut ending, mut start) = (Ending::Neither, 0);
    for (position, symbol) in symbols.iter().enumerate() {
        if ending.place_of(symbol.kind) == Place::Start {
            start = position;
        }
        ending = ending.then(symbol.kind);
    }
    if ending == Ending::Neither { &[] } else { &symbols[start..] }
}

pub fn spell(symbols: &[Symbol]) -> String {
    symbols.iter().map(|symbol| symbol.character).collect()
}

/// Decodes UTF-8 that is cut anywhere, as the tokens of a byte-level vocabulary cut it.
#[derive(Clone, Copy, Default, Hash, PartialEq, Eq)]
pub struct Decoder {
    bytes: [u8; 4],
    held: usize,
}

impl Decoder {
    pub fn is_mid_character(&self) -> bool {
        self.held > 0
    }

    pub fn push(&mut self, byte: u8, mut each: impl FnMut(Symbol)) {
        if self.held > 0 && !is_continuation(byte) {
            self.held = 0;
            each(INVISIBLE);
        }
        if byte.is_ascii() {
            return fold(byte.into(), each);
        }
        self.bytes[self.held] = byte;
        let bytes = &self.bytes[..=self.held];
        self.held = 0;
        match str::from_utf8(bytes) {
            Ok(text) => text.chars().for_each(|c| fold(c, &mut each)),
            Err(error) if error.error_len().is_none() => self.held = bytes.len(),
            Err(_) => each(INVISIBLE),
        }
    }
}

pub fn is_continuation(byte: u8) -> bool {
    byte & 0xC0 == 0x80
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decoding_by_bytes_agrees_with_lossy_decoding() {
        let alphabet = [b'a', 0x80, 0xA9, 0xC3, 0xE0, 0xE2, 0xED, 0xF0, 0x9F, 0xFF];
        for number in 0..alphabet.len().pow(4) {
            let digit = |place| alphabet[number / alphabet.len().pow(place) % alphabet.len()];
            let bytes: Vec<u8> = (0..4).map(digit).chain([b'.']).collect();
            let (mut decoder, mut found) = (Decoder::default(), Vec::new());
            for &byte in &bytes {
                decoder.push(byte, |symbol| found.push(symbol));
            }
            let mut expected = symbols(&String::from_utf8_lossy(&bytes));
            for all in [&mut found, &mut expected] {
                all.dedup_by(|a, b| (*a, *b) == (INVISIBLE, INVISIBLE));
            }
            assert_eq!(found, expected, "{bytes:x?}");
        }
    }

    #[test]
    fn a_word_ends_where_letters_meet_digits() {
        let last = |text| spell(last_word(&symbols(text)));
        assert_eq!(last("GPT4"), "4");
        assert_eq!(last("4 Café"), "cafe\u{301}");
        assert_eq!(last("C++"), "");
        assert_eq!(last("東京"), "");
    }
}
