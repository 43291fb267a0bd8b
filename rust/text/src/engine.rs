//! Tokenizing one window of text, by the fastest means that gives the reference's ids.

use std::ops::Range;

use crate::abridge::Substrings;
use crate::behaviour::Behaviour;
use crate::definition::Definition;
use crate::fast::Fast;
use crate::token_bytes::TokenBytes;
use crate::{Error, Result};

/// The `tokenizers` 0.2x package, which defines the right ids and is many times slower.
pub trait Reference: Send + Sync {
    /// The ids of `text`, with nothing added.
    fn encode(&self, text: &str) -> Result<Vec<u32>>;
    /// Each id of `text`, with the characters (not bytes) that it came from.
    fn locate(&self, text: &str) -> Result<Vec<(u32, Range<usize>)>>;
    /// The text of `ids`, special tokens included.
    fn decode(&self, ids: &[u32]) -> Result<String>;
}

/// A tokenizer model.
pub struct Engine {
    /// `None` where each UTF-8 byte is its own id.
    reference: Option<Box<dyn Reference>>,
    fast: Option<Fast>,
    token_bytes: TokenBytes,
    /// What it does to text.
    pub behaviour: Behaviour,
}

impl Engine {
    /// Each UTF-8 byte is its own id.
    pub fn bytes() -> Self {
        Self {
            reference: None,
            fast: None,
            token_bytes: TokenBytes::of_bytes(),
            behaviour: Behaviour::of_bytes(),
        }
    }

    /// The engine for the text of a `tokenizer.json` whose ids are below `size`.
    ///
    /// The reference does all the work unless `fast` is set and the crate accepts the definition.
    /// With `only_for`, the engine may be [abridged](Self::is_abridged).
    pub fn new(
        definition: &[u8],
        size: usize,
        fast: bool,
        reference: Box<dyn Reference>,
        only_for: Option<&str>,
    ) -> Result<Self> {
        let definition = str::from_utf8(definition).map_err(Error::engine)?;
        let definition: Definition<'_> = serde_json::from_str(definition).map_err(Error::engine)?;
        let token_bytes = TokenBytes::new(&definition, size);
        let behaviour = Behaviour::new(&definition);
        let is_bpe = definition.option("type") == "BPE";
        let only_for =
            only_for.filter(|_| is_bpe).and_then(|text| Substrings::new(&behaviour, text));
        let fast = match only_for {
            _ if !fast => None,
            Some(text) => Fast::abridged(definition, |id| text.may_hold(token_bytes.of(id))),
            None => Fast::new(definition),
        };
        Ok(Self { reference: Some(reference), fast, token_bytes, behaviour })
    }

    /// Whether it was quick to compile, and encodes only parts of the text that it was made for.
    pub fn is_abridged(&self) -> bool {
        self.fast.as_ref().is_some_and(Fast::is_abridged)
    }

    /// Whether the `tokenizers` 1.x crate is in use.
    pub fn is_fast(&self) -> bool {
        self.fast.is_some()
    }

    /// The bytes that each id adds to a text.
    pub fn token_bytes(&self) -> &TokenBytes {
        &self.token_bytes
    }

    /// Appends the ids of `text`.
    pub(crate) fn encode_into(&self, text: &str, ids: &mut Vec<u32>) -> Result<()> {
        if self.fast.as_ref().is_some_and(|fast| fast.encode_into(text, ids)) {
            return Ok(());
        }
        match self.reference() {
            Some(reference) => ids.extend(reference.encode(text)?),
            None => ids.extend(text.bytes().map(u32::from)),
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
        let size = self.token_bytes.iter().len();
        let known = ids.split(|&id| id as usize >= size);
        let parts = known.map(|ids| self.decode_known(ids));
        Ok(parts.collect::<Result<Vec<_>>>()?.join("\u{fffd}"))
    }

    /// The bytes of `ids`, end to end, with U+FFFD where they are not UTF-8.
    pub fn spell(&self, ids: &[u32]) -> String {
        let bytes = Vec::from_iter(ids.iter().flat_map(|&id| self.token_bytes.of(id)).copied());
        String::from_utf8_lossy(&bytes).into_owned()
    }

    fn decode_known(&self, ids: &[u32]) -> Result<String> {
        let Some(reference) = self.reference().filter(|_| !self.behaviour.decodes_to_token_bytes)
        else {
            return Ok(self.spell(ids));
        };
        let text = self.fast.as_ref().and_then(|fast| fast.decode(ids));
        text.map_or_else(|| reference.decode(ids), Ok)
    }
}
