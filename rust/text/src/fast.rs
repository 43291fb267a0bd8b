//! The `tokenizers` 1.x crate, which leaves to the reference what it might get wrong.

use std::sync::LazyLock;

use tokenizers::{DecodeOptions, EncodeOptions};

use crate::characters::{CharacterSet, floor};
use crate::definition::Definition;

/// The reference normalizes and classifies by tables as old as Unicode 8, and the crate by new
/// ones. They agree on the characters of Unicode 8, but for two that changed category, and on
/// emoji, to which no table gives a part.
static AGREED: LazyLock<CharacterSet> =
    LazyLock::new(|| CharacterSet::new(r"[\p{Age=8.0}\p{Emoji}--[\u{166d}\u{111c9}]]"));

pub(crate) struct Fast {
    tokenizer: tokenizers::Tokenizer,
    /// Whether a step depends on Unicode tables that differ from the reference's.
    uses_tables: bool,
    /// For an abridged vocabulary, the true id of each of its own.
    true_ids: Option<Vec<u32>>,
}

impl Fast {
    /// `None` if the crate refuses the definition.
    pub fn new(definition: Definition<'_>) -> Option<Self> {
        // Both agree on the classes of regular expressions.
        let uses_tables = !definition.has_only("normalizer", &["Prepend", "Replace"])
            || !definition.has_only("pre_tokenizer", &["ByteLevel", "Split", "Metaspace"]);
        let mut definition = definition.into_value();
        tokenizers::canonicalize_value(&mut definition).ok()?;
        let tokenizer = tokenizers::from_json(&definition.to_string()).ok()?;
        Some(Self { tokenizer, uses_tables, true_ids: None })
    }

    /// A BPE model with only the ids that `keep` accepts, and the added tokens.
    pub fn abridged(mut definition: Definition<'_>, keep: impl Fn(u32) -> bool) -> Option<Self> {
        let mut true_ids = definition.model.abridge(keep);
        let added = Vec::from_iter(definition.added().map(|(token, id)| (token.to_owned(), id)));
        let fast = Self::new(definition)?;
        // The crate numbers added tokens by itself, from the end of the vocabulary.
        true_ids.resize(true_ids.len() + added.len(), 0);
        for (token, id) in added {
            *true_ids.get_mut(fast.tokenizer.token_to_id(&token)? as usize)? = id;
        }
        Some(Self { true_ids: Some(true_ids), ..fast })
    }

    pub fn is_abridged(&self) -> bool {
        self.true_ids.is_some()
    }

    /// Appends the ids of `text`, or returns false if the reference must.
    pub fn encode_into(&self, text: &str, ids: &mut Vec<u32>) -> bool {
        if self.uses_tables && !is_agreed(text) {
            return false;
        }
        let mut tokens = Vec::with_capacity(text.len() / 2);
        // Its regular expression engine gives up on some long runs.
        if self.tokenizer.encode_into(text, &EncodeOptions::no_specials(), &mut tokens).is_err() {
            return false;
        }
        let found = tokens.into_iter().map(u32::from);
        match &self.true_ids {
            Some(true_ids) => ids.extend(found.map(|id| true_ids[id as usize])),
            None => ids.extend(found),
        }
        true
    }

    /// Not for an abridged vocabulary.
    pub fn decode(&self, ids: &[u32]) -> Option<String> {
        self.tokenizer.decode(ids, &DecodeOptions::keep_specials()).ok()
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
