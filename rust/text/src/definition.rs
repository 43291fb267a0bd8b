//! A stored `tokenizer.json`, parsed without copying its tokens.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value, json};

#[derive(Deserialize)]
pub(crate) struct Definition<'a> {
    #[serde(borrow)]
    pub model: Model<'a>,
    /// The added tokens, and the steps before and after the model.
    #[serde(flatten)]
    pub steps: Value,
}

#[derive(Deserialize)]
pub(crate) struct Model<'a> {
    #[serde(borrow)]
    pub vocab: Vocab<'a>,
    #[serde(borrow)]
    merges: Option<Vec<(Token<'a>, Token<'a>)>>,
    #[serde(flatten)]
    pub options: Value,
}

#[derive(Deserialize)]
struct Token<'a>(#[serde(borrow)] Cow<'a, str>);

/// Tokens with their ids. A Unigram model has scores too, and lists its tokens in order of id.
#[derive(Default)]
pub(crate) struct Vocab<'a> {
    pub tokens: Vec<(Cow<'a, str>, u32)>,
    scores: Vec<f64>,
}

impl Definition<'_> {
    /// The steps of the normalizer, pre-tokenizer or decoder, with sequences flattened.
    pub fn steps_of(&self, part: &str) -> Vec<&Value> {
        flatten(&self.steps[part])
    }

    /// Whether every step of that part is of one of these types.
    pub fn has_only(&self, part: &str, types: &[&str]) -> bool {
        self.steps_of(part).iter().all(|step| types.iter().any(|&name| step["type"] == name))
    }

    /// A string among the model's options; empty if it is unset.
    pub fn option(&self, name: &str) -> &str {
        self.model.options[name].as_str().unwrap_or_default()
    }

    /// Whether tokens are written in GPT-2's notation for bytes.
    pub fn is_byte_level(&self) -> bool {
        let is = |step: &Value| step["type"] == "ByteLevel";
        self.steps_of("normalizer").into_iter().chain(self.steps_of("pre_tokenizer")).any(is)
    }

    /// The added tokens, with their ids.
    pub fn added(&self) -> impl Iterator<Item = (&str, u32)> {
        let tokens = self.steps["added_tokens"].as_array().into_iter().flatten();
        tokens.filter_map(|token| Some((token["content"].as_str()?, token["id"].as_u64()? as u32)))
    }

    pub fn into_value(self) -> Value {
        let Model { vocab: Vocab { tokens, scores }, merges, options: mut model } = self.model;
        let tokens = tokens.into_iter();
        model["vocab"] = if scores.is_empty() {
            Map::from_iter(tokens.map(|(token, id)| (token.into_owned(), id.into()))).into()
        } else {
            tokens.zip(scores).map(|((token, _), score)| json!([token, score])).collect()
        };
        if let Some(merges) = merges {
            model["merges"] = merges.iter().map(|(left, right)| json!([left.0, right.0])).collect();
        }
        let mut definition = self.steps;
        definition["model"] = model;
        definition
    }
}

impl Model<'_> {
    /// Leaves the tokens that `keep` accepts by id, and the merges among them. The tokens are
    /// numbered afresh, and their former ids returned.
    pub fn abridge(&mut self, keep: impl Fn(u32) -> bool) -> Vec<u32> {
        let tokens = &mut self.vocab.tokens;
        tokens.retain(|&(_, id)| keep(id));
        let kept: HashSet<&str> = tokens.iter().map(|(token, _)| token.as_ref()).collect();
        if let Some(merges) = &mut self.merges {
            merges.retain(|(Token(left), Token(right))| {
                let has = |token: &str| kept.contains(token);
                has(left) && has(right) && has(&[left.as_ref(), right].concat())
            });
        }
        tokens.iter_mut().zip(0..).map(|((_, id), new)| std::mem::replace(id, new)).collect()
    }
}

fn flatten(step: &Value) -> Vec<&Value> {
    match ["normalizers", "pretokenizers", "decoders"].iter().find_map(|key| step[key].as_array()) {
        Some(steps) => steps.iter().flat_map(flatten).collect(),
        None if step.is_null() => Vec::new(),
        None => vec![step],
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Vocab<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Vocab::default())
    }
}

impl<'de> Visitor<'de> for Vocab<'de> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a vocabulary")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some((Token(token), id)) = entries.next_entry()? {
            self.tokens.push((token, id));
        }
        Ok(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some((Token(token), score)) = entries.next_element()? {
            self.tokens.push((token, self.scores.len() as u32));
            self.scores.push(score);
        }
        Ok(self)
    }
}
