//! What a tokenizer does to text, read from its definition without compiling it.

use serde_json::Value;

use crate::definition::Definition;

/// What a tokenizer does to text on the way in and out.
#[derive(Default)]
pub struct Behaviour {
    /// The text of some ids is just their bytes, end to end.
    pub decodes_to_token_bytes: bool,
    /// Decoding leaves out the space that the first token starts with.
    pub drops_first_space: bool,
    /// The id that stands for text which the vocabulary lacks.
    pub unknown_id: Option<u32>,
    /// It is byte-level, and its pre-tokenizers only cut text into words.
    pub(crate) only_splits: bool,
    /// It has no normalizer.
    keeps_all: bool,
    /// It has none but NFC.
    keeps_composed: bool,
    adds_space: bool,
    /// It is a SentencePiece model that knows every byte, and only writes spaces as `▁`.
    only_marks_spaces: bool,
}

impl Behaviour {
    /// Where each byte is its own id.
    pub(crate) fn of_bytes() -> Self {
        Self { decodes_to_token_bytes: true, only_splits: true, keeps_all: true, ..Self::default() }
    }

    pub(crate) fn new(definition: &Definition<'_>) -> Self {
        let steps = |part| definition.steps_of(part).into_iter();
        let affixes = ["continuing_subword_prefix", "end_of_word_suffix"];
        let decodes_to_token_bytes = definition.is_byte_level()
            && definition.steps["decoder"]["type"] == "ByteLevel"
            && affixes.iter().all(|affix| definition.option(affix).is_empty());
        let splitters = ["ByteLevel", "Split", "Digits", "Punctuation"];
        Self {
            decodes_to_token_bytes,
            drops_first_space: definition.option("type") == "WordLevel"
                || steps("decoder").any(drops_first_space),
            unknown_id: unknown_id(definition),
            only_splits: decodes_to_token_bytes
                && definition.has_only("pre_tokenizer", &splitters)
                && definition.option("unk_token").is_empty(),
            keeps_all: definition.has_only("normalizer", &[]),
            keeps_composed: definition.has_only("normalizer", &["NFC"]),
            adds_space: steps("pre_tokenizer").any(|step| step["add_prefix_space"] == true),
            only_marks_spaces: definition.model.options["byte_fallback"] == true
                && steps("normalizer").chain(steps("pre_tokenizer")).all(only_marks_spaces),
        }
    }

    /// Whether the tokens of `text` hold its very bytes, unless they are fewer than it has.
    pub(crate) fn keeps(&self, text: &str) -> bool {
        self.only_splits && !self.adds_space && self.keeps_normal_form(text.is_ascii())
    }

    /// Whether the normalizer leaves a text alone, given whether the text is known to be in NFC.
    pub(crate) fn keeps_normal_form(&self, is_composed: bool) -> bool {
        self.keeps_all || (self.keeps_composed && is_composed)
    }

    /// True only if `text` is sure to read the same in the middle of a decoded document.
    pub fn stores_unchanged(&self, text: &str) -> bool {
        self.keeps(text) || (self.only_marks_spaces && !text.contains('▁'))
    }
}

fn drops_first_space(decoder: &Value) -> bool {
    match decoder["type"].as_str().unwrap_or_default() {
        "Metaspace" => decoder["prepend_scheme"] != "never",
        "Strip" => decoder["content"] == " " && decoder["start"] != 0,
        name => name == "WordPiece",
    }
}

fn only_marks_spaces(step: &Value) -> bool {
    match step["type"].as_str().unwrap_or_default() {
        "Prepend" | "Metaspace" | "Digits" => true,
        "Replace" => step["pattern"]["String"] == " " && step["content"] == "▁",
        "Split" => step["behavior"] != "Removed",
        _ => false,
    }
}

fn unknown_id(definition: &Definition<'_>) -> Option<u32> {
    let model = &definition.model;
    match model.options["unk_token"].as_str() {
        Some(name) => model.vocab.tokens.iter().find(|entry| entry.0 == name).map(|entry| entry.1),
        None => model.options["unk_id"].as_u64().map(|id| id as u32),
    }
}
