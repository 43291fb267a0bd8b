//! Tokenizing one window of text, by the fastest means that gives the reference's ids.

use std::ops::Range;
use std::sync::LazyLock;

use tokenizers::{DecodeOptions, EncodeOptions};

use crate::characters::CharacterSet;
use crate::{Error, Result};

/// The `tokenizers` 0.2x package, which defines the right ids and is some fifty times slower.
pub trait Reference: Send + Sync {
    /// The ids of `text`, with nothing added.
    fn encode(&self, text: &str) -> Result<Vec<u32>>;
    /// Each id of `text`, with the characters (not bytes) that it came from.
    fn locate(&self, text: &str) -> Result<Vec<(u32, Range<usize>)>>;
}

/// The reference normalizes and classifies by tables as old as Unicode 8, and the fast engine by
/// new ones. They agree on the characters of Unicode 8, but for two that changed category, and on
/// emoji, to which no table gives a part.
static AGREED: LazyLock<CharacterSet> =
    LazyLock::new(|| CharacterSet::new(r"[\p{Age=8.0}\p{Emoji}--[\u{166d}\u{111c9}]]"));

/// A tokenizer model.
pub enum Engine {
    /// Each UTF-8 byte is its own id.
    Bytes,
    /// The `tokenizers` 1.x crate, which leaves to the reference what it might get wrong.
    Fast {
        /// The compiled definition.
        tokenizer: tokenizers::Tokenizer,
        /// Whether a step depends on Unicode tables that differ from the reference's.
        uses_tables: bool,
        /// Encodes the windows that `tokenizer` may not, or cannot.
        reference: Box<dyn Reference>,
    },
    /// The reference alone.
    Slow(Box<dyn Reference>),
}

impl Engine {
    /// The fast engine for the text of a `tokenizer.json`, if it accepts that definition.
    pub fn fast(definition: &[u8], reference: Box<dyn Reference>) -> Result<Self> {
        let mut value: serde_json::Value =
            serde_json::from_slice(definition).map_err(Error::engine)?;
        let uses_tables =
            !value["normalizer"].is_null() || !splits_by_pattern(&value["pre_tokenizer"]);
        tokenizers::canonicalize_value(&mut value).map_err(Error::engine)?;
        let tokenizer = tokenizers::from_json(&value.to_string()).map_err(Error::engine)?;
        Ok(Self::Fast {
            tokenizer,
            uses_tables,
            reference,
        })
    }

    /// Appends the ids of `text`.
    pub(crate) fn encode_into(&self, text: &str, ids: &mut Vec<u32>) -> Result<()> {
        match self {
            Self::Bytes => ids.extend(text.bytes().map(u32::from)),
            Self::Fast {
                tokenizer,
                uses_tables,
                reference,
            } => {
                let mut tokens = Vec::with_capacity(text.len() / 2);
                let options = EncodeOptions::no_specials();
                // Its regular expression engine gives up on some long runs.
                if (!uses_tables || is_agreed(text))
                    && tokenizer.encode_into(text, &options, &mut tokens).is_ok()
                {
                    ids.extend(tokens.into_iter().map(u32::from));
                } else {
                    ids.extend(reference.encode(text)?);
                }
            }
            Self::Slow(reference) => ids.extend(reference.encode(text)?),
        }
        Ok(())
    }

    pub(crate) fn encode(&self, text: &str) -> Result<Vec<u32>> {
        let mut ids = Vec::new();
        self.encode_into(text, &mut ids)?;
        Ok(ids)
    }

    pub(crate) fn reference(&self) -> Option<&dyn Reference> {
        match self {
            Self::Bytes => None,
            Self::Fast { reference, .. } | Self::Slow(reference) => Some(reference.as_ref()),
        }
    }

    /// The text of `ids`, special tokens included, or `None` if the reference must be asked.
    pub fn decode(&self, ids: &[u32]) -> Option<String> {
        match self {
            Self::Bytes => {
                let bytes: Vec<u8> = ids
                    .iter()
                    .map(|&id| u8::try_from(id).unwrap_or(0xff))
                    .collect();
                Some(String::from_utf8_lossy(&bytes).into_owned())
            }
            Self::Fast { tokenizer, .. } => {
                tokenizer.decode(ids, &DecodeOptions::keep_specials()).ok()
            }
            Self::Slow(_) => None,
        }
    }
}

/// Whether a pre-tokenizer uses regular expressions alone, on whose classes both engines agree.
fn splits_by_pattern(step: &serde_json::Value) -> bool {
    match step["pretokenizers"].as_array() {
        Some(steps) => steps.iter().all(splits_by_pattern),
        None => matches!(
            step["type"].as_str(),
            None | Some("ByteLevel" | "Split" | "Metaspace")
        ),
    }
}

fn is_agreed(text: &str) -> bool {
    const BLOCK: usize = 64;
    let blocks = text.as_bytes().chunks(BLOCK).enumerate();
    blocks
        .filter(|(_, block)| !block.is_ascii())
        .all(|(number, _)| {
            let block = floor(text, number * BLOCK)..floor(text, (number + 1) * BLOCK);
            text[block]
                .chars()
                .all(|character| AGREED.contains(character))
        })
}

/// The last character boundary of `text` at or before `position`.
pub(crate) fn floor(text: &str, position: usize) -> usize {
    let mut boundaries = (0..=position.min(text.len())).rev();
    boundaries
        .find(|&at| text.is_char_boundary(at))
        .unwrap_or(0)
}
