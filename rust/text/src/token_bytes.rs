//! The bytes that each id adds to the middle of a text.

use crate::definition::Definition;

/// The bytes of each id. They may be part of a character, and an unused id has none.
pub struct TokenBytes {
    bytes: Vec<u8>,
    /// Start and end within `bytes`.
    places: Vec<(u32, u32)>,
}

impl TokenBytes {
    /// Each id is one byte.
    pub(crate) fn of_bytes() -> Self {
        Self {
            bytes: Vec::from_iter(0..=u8::MAX),
            places: Vec::from_iter((0..256).map(|at| (at, at + 1))),
        }
    }

    /// For the ids below `size` in a `tokenizer.json`.
    pub(crate) fn new(definition: &Definition<'_>, size: usize) -> Self {
        let mut token_bytes = Self { bytes: Vec::new(), places: vec![(0, 0); size] };
        let notation = Notation::new(definition);
        for (token, id) in &definition.model.vocab.tokens {
            token_bytes.set(*id, |out| notation.spell(token, out));
        }
        let joins_words = notation.whole_words || !notation.continues_word.is_empty();
        let space = if joins_words { " " } else { "" };
        for (token, id) in definition.added() {
            token_bytes.set(id, |out| out.extend(space.bytes().chain(token.bytes())));
        }
        token_bytes
    }

    fn set(&mut self, id: u32, spell: impl FnOnce(&mut Vec<u8>)) {
        if let Some(place) = self.places.get_mut(id as usize) {
            let start = self.bytes.len();
            spell(&mut self.bytes);
            *place = (start as u32, self.bytes.len() as u32);
        }
    }

    /// The bytes of one id; none if it is past the vocabulary.
    pub fn of(&self, id: u32) -> &[u8] {
        let (start, end) = self.places.get(id as usize).copied().unwrap_or_default();
        &self.bytes[start as usize..end as usize]
    }

    pub(crate) fn length(&self, id: u32) -> usize {
        self.places.get(id as usize).map_or(0, |(start, end)| (end - start) as usize)
    }

    /// The bytes of every id, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        (0..self.places.len() as u32).map(|id| self.of(id))
    }
}

/// How a vocabulary writes bytes and the spaces between words.
struct Notation<'a> {
    /// For GPT-2's notation, the byte that each code point stands for.
    byte_level: Option<Vec<Option<u8>>>,
    /// Whether `<0x41>` is a byte.
    byte_fallback: bool,
    /// Marks a token that does not start a word, as BERT's `##`.
    continues_word: &'a str,
    /// Marks a token that ends a word, as CLIP's `</w>`.
    ends_word: &'a str,
    whole_words: bool,
}

impl<'a> Notation<'a> {
    fn new(definition: &'a Definition<'_>) -> Self {
        Self {
            byte_level: definition.is_byte_level().then(byte_alphabet),
            byte_fallback: definition.model.options["byte_fallback"] == true,
            continues_word: definition.option("continuing_subword_prefix"),
            ends_word: definition.option("end_of_word_suffix"),
            whole_words: definition.option("type") == "WordLevel",
        }
    }

    fn spell(&self, token: &str, out: &mut Vec<u8>) {
        if let Some(byte) = self.fallback_byte(token) {
            return out.push(byte);
        }
        let rest = token.strip_prefix(self.continues_word);
        if rest.is_none() || self.whole_words {
            out.push(b' ');
        }
        let token = rest.unwrap_or(token);
        let stem = token.strip_suffix(self.ends_word).unwrap_or(token);
        for character in stem.chars() {
            let byte = match &self.byte_level {
                Some(alphabet) => alphabet.get(character as usize).copied().flatten(),
                None => (character == '▁').then_some(b' '),
            };
            match byte {
                Some(byte) => out.push(byte),
                None => out.extend(character.encode_utf8(&mut [0; 4]).bytes()),
            }
        }
        if stem.len() < token.len() {
            out.push(b' ');
        }
    }

    fn fallback_byte(&self, token: &str) -> Option<u8> {
        let digits = token.strip_prefix("<0x")?.strip_suffix('>')?;
        u8::from_str_radix(digits, 16).ok().filter(|_| self.byte_fallback)
    }
}

/// A printable byte is written as its Latin-1 character, and the others in order from U+0100.
fn byte_alphabet() -> Vec<Option<u8>> {
    let printable = |byte: &u8| matches!(byte, b'!'..=b'~' | 0xa1..=0xac | 0xae..);
    let kept = (0..=u8::MAX).map(|byte| Some(byte).filter(printable));
    let moved = (0..=u8::MAX).filter(|byte| !printable(byte)).map(Some);
    kept.chain(moved).collect()
}
