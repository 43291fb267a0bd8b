//! A string as two matchers that read bytes, outwards from one of its characters.

use regex_syntax::hir::{ClassUnicode, ClassUnicodeRange};
use regex_syntax::{is_word_byte, is_word_character};

/// Unicode gives no letter more cases than this. One that has four is θ, with ϑ, Θ and ϴ.
const MOST_CASES: usize = 4;

/// The first `len` bytes of a character, in the order in which they are read.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Utf8 {
    /// The first byte is the lowest, and those past `len` are zero.
    bytes: u32,
    len: u32,
}

impl Utf8 {
    fn of(character: char, backwards: bool) -> Self {
        let mut buffer = [0; 4];
        let len = character.encode_utf8(&mut buffer).len();
        if backwards {
            buffer[..len].reverse();
        }
        Self { bytes: u32::from_le_bytes(buffer), len: len as u32 }
    }

    #[inline(always)]
    fn with(self, byte: u8) -> Self {
        Self { bytes: self.bytes | u32::from(byte) << (8 * self.len), len: self.len + 1 }
    }

    /// The byte after `start`, if this begins with `start` and is longer.
    #[inline(always)]
    fn byte_after(self, start: Self) -> Option<u8> {
        let bits = 8 * start.len;
        (start.len < self.len && self.bytes & ((1 << bits) - 1) == start.bytes)
            .then(|| (self.bytes >> bits) as u8)
    }
}

/// What must lie beyond one end of the string.
#[derive(Clone, Copy, PartialEq)]
pub enum Edge {
    Anything,
    /// The end of the document, or a character that is not part of a word.
    WordEnd,
    /// Any byte, but not the end of the document.
    MoreText,
}

/// How far a `Side` has read.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct State {
    characters: u32,
    /// What has been read of the next character.
    partial: Utf8,
}

/// Matches the part of the string on one side of the anchor, and then what lies beyond it.
pub struct Side {
    /// Each character's allowed forms. Unused places are empty.
    characters: Vec<[Utf8; MOST_CASES]>,
    edge: Edge,
    backwards: bool,
}

impl Side {
    pub fn new(text: &str, backwards: bool, ignore_case: bool, edge: Edge) -> Self {
        let forms = |character| {
            let mut forms = [Utf8::default(); MOST_CASES];
            forms[0] = Utf8::of(character, backwards);
            if ignore_case {
                let mut class = ClassUnicode::new([ClassUnicodeRange::new(character, character)]);
                class.case_fold_simple();
                let cases = class.iter().flat_map(|range| range.start()..=range.end());
                cases.enumerate().for_each(|(n, case)| forms[n] = Utf8::of(case, backwards));
            }
            forms
        };
        let mut characters: Vec<_> = text.chars().map(forms).collect();
        if backwards {
            characters.reverse();
        }
        Self { characters, edge, backwards }
    }

    /// The characters of the string that are still to be read.
    #[inline(always)]
    pub fn remaining(&self, state: State) -> usize {
        self.characters.len().saturating_sub(state.characters as usize)
    }

    /// Whether this side has matched, whatever follows.
    #[inline(always)]
    pub fn is_done(&self, state: State) -> bool {
        state.characters as usize
            >= self.characters.len() + usize::from(self.edge != Edge::Anything)
    }

    /// Read the end of the document, in a state that is not done. None if it comes too soon.
    pub fn read_end(&self, state: State) -> Option<State> {
        let done = State { characters: state.characters + 1, partial: Utf8::default() };
        (self.remaining(state) == 0 && self.edge == Edge::WordEnd).then_some(done)
    }

    /// The bytes that can come next, perhaps with repeats, while characters remain.
    pub fn next_bytes(&self, state: State) -> impl Iterator<Item = u8> {
        let forms = &self.characters[state.characters as usize];
        forms.iter().filter_map(move |form| form.byte_after(state.partial))
    }

    /// Read until this side is done or the bytes run out. None if they do not match.
    #[inline(always)]
    pub fn read(&self, mut state: State, bytes: impl IntoIterator<Item = u8>) -> Option<State> {
        for byte in bytes {
            if self.is_done(state) {
                break;
            }
            let partial = state.partial.with(byte);
            let is_whole = match self.characters.get(state.characters as usize) {
                Some(forms) => {
                    let fits = |form: &&Utf8| form.byte_after(state.partial) == Some(byte);
                    *forms.iter().find(fits)? == partial
                }
                None => self.passes_edge(partial)?,
            };
            state = match is_whole {
                true => State { characters: state.characters + 1, partial: Utf8::default() },
                false => State { partial, ..state },
            };
        }
        Some(state)
    }

    /// Whether these bytes beyond the string are enough to accept it. None if they rule it out.
    #[inline]
    fn passes_edge(&self, beyond: Utf8) -> Option<bool> {
        if self.edge == Edge::MoreText {
            return Some(true);
        }
        if beyond.len == 1 && beyond.bytes < 0x80 {
            return (!is_word_byte(beyond.bytes as u8)).then_some(true);
        }
        let mut buffer = beyond.bytes.to_le_bytes();
        let bytes = &mut buffer[..beyond.len as usize];
        if self.backwards {
            bytes.reverse();
        }
        match str::from_utf8(bytes) {
            Ok(text) => (!text.chars().any(is_word_character)).then_some(true),
            // Bytes that cannot become a character are not part of a word.
            Err(_) if self.backwards => Some(bytes.len() == 4 || !(0x80..0xC0).contains(&bytes[0])),
            Err(error) => Some(error.error_len().is_some()),
        }
    }
}

/// The anchor is the first character of `right`. `left` reads backwards from before it.
pub struct Pattern {
    pub left: Side,
    pub right: Side,
}

/// The edge for whole-word search beside this character. Punctuation ends a word by itself.
pub fn word_edge(character: Option<char>) -> Edge {
    if character.is_some_and(is_word_character) { Edge::WordEnd } else { Edge::Anything }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_character_matches_itself_in_any_case() {
        let all: String = ('\0'..='\u{1F000}').collect();
        let side = Side::new(&all, false, true, Edge::Anything);
        assert!(side.read(State::default(), all.bytes()).is_some_and(|end| side.is_done(end)));
    }
}
