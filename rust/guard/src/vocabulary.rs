//! What each token of a model spells.

use std::collections::HashMap;

use crate::symbol::{
    CharacterKind, Decoder, NUMBER_PUNCTUATION, Symbol, is_continuation, last_word, spell, symbols,
};

/// A special token is given as no bytes, since decoders drop it. So is an id past the end.
pub struct ModelVocabulary {
    /// The tokens end to end, and where each starts. Small tables stay in the cache.
    text: Vec<u8>,
    starts: Vec<u32>,
    /// The entries that are one word, with or without space before it: folded and sorted.
    words: Vec<String>,
    /// Tokens by their first visible character, with all gaps under a space.
    by_first: HashMap<char, Vec<u32>>,
    /// Tokens that begin inside a character.
    continuations: Vec<u32>,
    /// How many letters, digits and signs each token holds, at least.
    visible_counts: Vec<u8>,
}

impl ModelVocabulary {
    pub fn new(tokens: Vec<Box<[u8]>>) -> ModelVocabulary {
        let (mut words, mut continuations, mut visible_counts) =
            (Vec::new(), Vec::new(), Vec::new());
        let mut by_first: HashMap<char, Vec<u32>> = HashMap::new();
        let mut folded = Vec::new();
        for (id, token) in (0..).zip(&tokens) {
            let mut decoder = Decoder::default();
            folded.clear();
            for &byte in token {
                decoder.push(byte, |symbol| folded.push(symbol));
            }
            if let Some(&first) = folded.iter().find(|s| s.kind != CharacterKind::Invisible) {
                by_first.entry(bucket(first)).or_default().push(id);
            }
            if token.first().copied().is_some_and(is_continuation) {
                continuations.push(id);
            }
            let word = last_word(&folded);
            let lead = &folded[..folded.len() - word.len()];
            if !word.is_empty()
                && !decoder.is_mid_character()
                && lead.iter().all(|symbol| symbol.kind == CharacterKind::Gap)
            {
                words.push(spell(word));
            }
            let is_visible = |s: &&Symbol| {
                !matches!(
                    s.kind,
                    CharacterKind::Mark | CharacterKind::Gap | CharacterKind::Invisible
                ) && !NUMBER_PUNCTUATION.contains(&s.character)
            };
            visible_counts.push(folded.iter().filter(is_visible).count().min(255) as u8);
        }
        words.sort_unstable();
        words.dedup();
        let mut starts = vec![0];
        tokens.iter().for_each(|token| starts.push(starts[starts.len() - 1] + token.len() as u32));
        ModelVocabulary {
            text: tokens.concat(),
            starts,
            words,
            by_first,
            continuations,
            visible_counts,
        }
    }

    pub fn bytes(&self, id: u32) -> &[u8] {
        let place = self.starts.get(id as usize..id as usize + 2);
        place.map_or(&[], |place| &self.text[place[0] as usize..place[1] as usize])
    }

    /// The text of `ids`, as UTF-8 that may be broken.
    pub fn spell(&self, ids: &[u32]) -> Vec<u8> {
        let mut text = Vec::with_capacity(5 * ids.len());
        ids.iter().for_each(|&id| text.extend_from_slice(self.bytes(id)));
        text
    }

    /// The length of that text.
    pub(crate) fn size(&self, ids: &[u32]) -> usize {
        ids.iter().map(|&id| self.bytes(id).len()).sum()
    }

    /// Whether some entry is this word, in any case or form.
    pub fn has_word(&self, word: &str) -> bool {
        self.has_folded_word(&spell(&symbols(word)))
    }

    pub(crate) fn has_folded_word(&self, word: &str) -> bool {
        self.words.binary_search_by(|entry| entry.as_str().cmp(word)).is_ok()
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = u32> {
        0..self.starts.len() as u32 - 1
    }

    pub(crate) fn words_from(&self, prefix: &str) -> impl Iterator<Item = &String> {
        let first = self.words.partition_point(|word| word.as_str() < prefix);
        self.words[first..].iter().take_while(move |word| word.starts_with(prefix))
    }

    /// At least the tokens whose first visible symbol is this one.
    pub(crate) fn starting_with(&self, symbol: Symbol) -> &[u32] {
        self.by_first.get(&bucket(symbol)).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn continuations(&self) -> &[u32] {
        &self.continuations
    }

    /// The shortest end of `ids` that is sure to hold more than `count` letters, digits and signs.
    pub(crate) fn tail<'a>(&self, ids: &'a [u32], count: usize) -> &'a [u32] {
        let mut seen = 0;
        let start = ids.iter().rposition(|&id| {
            seen += self.visible_counts.get(id as usize).map_or(0, |&count| count as usize);
            seen > count
        });
        &ids[start.unwrap_or(0)..]
    }
}

fn bucket(symbol: Symbol) -> char {
    if symbol.kind == CharacterKind::Gap { ' ' } else { symbol.character }
}
