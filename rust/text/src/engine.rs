//! Tokenizing one window of text, by the fastest means that gives the reference's ids.

use std::ops::Range;
use std::sync::LazyLock;

use serde_json::Value;
use tokenizers::{DecodeOptions, EncodeOptions, Token};

use crate::characters::CharacterSet;
use crate::spellings::Spellings;
use crate::{Error, Result};

/// The `tokenizers` 0.2x package, which defines the right ids and is some fifty times slower.
pub trait Reference: Send + Sync {
    /// The ids of `text`, with nothing added.
    fn encode(&self, text: &str) -> Result<Vec<u32>>;
    /// Each id of `text`, with the characters (not bytes) that it came from.
    fn locate(&self, text: &str) -> Result<Vec<(u32, Range<usize>)>>;
    /// The text of `ids`, special tokens included.
    fn decode(&self, ids: &[u32]) -> Result<String>;
}

/// The reference normalizes and classifies by tables as old as Unicode 8, and the fast engine by
/// new ones. They agree on the characters of Unicode 8, but for two that changed category, and on
/// emoji, to which no table gives a part.
static AGREED: LazyLock<CharacterSet> =
    LazyLock::new(|| CharacterSet::new(r"[\p{Age=8.0}\p{Emoji}--[\u{166d}\u{111c9}]]"));

/// A tokenizer model.
pub struct Engine {
    /// `None` where each UTF-8 byte is its own id.
    reference: Option<Box<dyn Reference>>,
    fast: Option<Fast>,
    spellings: Spellings,
}

/// The `tokenizers` 1.x crate, which leaves to the reference what it might get wrong.
struct Fast {
    tokenizer: tokenizers::Tokenizer,
    /// Whether a step depends on Unicode tables that differ from the reference's.
    uses_tables: bool,
}

impl Fast {
    fn new(mut definition: Value) -> Option<Self> {
        let uses_tables =
            !definition["normalizer"].is_null() || !splits_by_pattern(&definition["pre_tokenizer"]);
        tokenizers::canonicalize_value(&mut definition).ok()?;
        let tokenizer = tokenizers::from_json(&definition.to_string()).ok()?;
        Some(Self { tokenizer, uses_tables })
    }

    fn encode(&self, text: &str) -> Option<Vec<Token>> {
        if self.uses_tables && !is_agreed(text) {
            return None;
        }
        let mut tokens = Vec::with_capacity(text.len() / 2);
        let options = EncodeOptions::no_specials();
        // Its regular expression engine gives up on some long runs.
        self.tokenizer.encode_into(text, &options, &mut tokens).ok()?;
        Some(tokens)
    }
}

impl Engine {
    /// Each UTF-8 byte is its own id.
    pub fn bytes() -> Self {
        Self { reference: None, fast: None, spellings: Spellings::of_bytes() }
    }

    /// The engine for the text of a `tokenizer.json` whose ids are below `size`.
    ///
    /// The reference does all the work unless `fast` is set and the crate accepts the definition.
    pub fn new(
        definition: &[u8],
        size: usize,
        fast: bool,
        reference: Box<dyn Reference>,
    ) -> Result<Self> {
        let definition: Value = serde_json::from_slice(definition).map_err(Error::engine)?;
        Ok(Self {
            reference: Some(reference),
            spellings: Spellings::new(&definition, size),
            fast: fast.then_some(definition).and_then(Fast::new),
        })
    }

    /// Whether the `tokenizers` 1.x crate is in use.
    pub fn is_fast(&self) -> bool {
        self.fast.is_some()
    }

    /// The bytes that each id adds to a text.
    pub fn spellings(&self) -> &Spellings {
        &self.spellings
    }

    /// Appends the ids of `text`.
    pub(crate) fn encode_into(&self, text: &str, ids: &mut Vec<u32>) -> Result<()> {
        let tokens = self.fast.as_ref().and_then(|fast| fast.encode(text));
        match (tokens, self.reference()) {
            (Some(tokens), _) => ids.extend(tokens.into_iter().map(u32::from)),
            (None, Some(reference)) => ids.extend(reference.encode(text)?),
            (None, None) => ids.extend(text.bytes().map(u32::from)),
        }
        Ok(())
    }

    pub(crate) fn encode(&self, text: &str) -> Result<Vec<u32>> {
        let mut ids = Vec::new();
        self.encode_into(text, &mut ids)?;
        Ok(ids)
    }

    pub(crate) fn reference(&self) -> Option<&dyn Reference> {
        self.reference.as_deref()
    }

    /// The text of `ids`, special tokens included. An id past the vocabulary is U+FFFD.
    pub fn decode(&self, ids: &[u32]) -> Result<String> {
        let size = self.spellings.iter().len();
        let known = ids.split(|&id| id as usize >= size);
        let parts = known.map(|ids| self.decode_known(ids));
        Ok(parts.collect::<Result<Vec<_>>>()?.join("\u{fffd}"))
    }

    fn decode_known(&self, ids: &[u32]) -> Result<String> {
        let options = DecodeOptions::keep_specials();
        let fast = self.fast.as_ref();
        let text = fast.and_then(|fast| fast.tokenizer.decode(ids, &options).ok());
        match (text, self.reference()) {
            (Some(text), _) => Ok(text),
            (None, Some(reference)) => reference.decode(ids),
            (None, None) => {
                let bytes = Vec::from_iter(ids.iter().map(|&id| id as u8));
                Ok(String::from_utf8_lossy(&bytes).into_owned())
            }
        }
    }
}

/// Whether a pre-tokenizer uses regular expressions alone, on whose classes both engines agree.
fn splits_by_pattern(step: &Value) -> bool {
    match step["pretokenizers"].as_array() {
        Some(steps) => steps.iter().all(splits_by_pattern),
        None => matches!(step["type"].as_str(), None | Some("ByteLevel" | "Split" | "Metaspace")),
    }
}

fn is_agreed(text: &str) -> bool {
    const BLOCK: usize = 64;
    let blocks = text.as_bytes().chunks(BLOCK).enumerate();
    blocks.filter(|(_, block)| !block.is_ascii()).all(|(number, _)| {
        let block = floor(text, number * BLOCK)..floor(text, (number + 1) * BLOCK);
        text[block].chars().all(|character| AGREED.contains(character))
    })
}

/// The last character boundary of `text` at or before `position`.
pub(crate) fn floor(text: &str, position: usize) -> usize {
    let mut boundaries = (0..=position.min(text.len())).rev();
    boundaries.find(|&at| text.is_char_boundary(at)).unwrap_or(0)
}
