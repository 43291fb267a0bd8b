//! Reads the manifest of format 1, which release 0.2.0 wrote from Python.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Result, Value};

use super::folder::sha256;
use super::manifest::{Loss, Manifest, TokenizerEntry};
use crate::derived::router::Routers;
use crate::{DerivedEntry, ShardEntry};

#[derive(Deserialize)]
struct Format1 {
    shards: Vec<ShardEntry>,
    routers: Vec<RouterEntry>,
    tokenizer: Option<TokenizerEntry>,
    packed: bool,
    lost: Vec<String>,
    upkeep: Upkeep,
}

#[derive(Deserialize)]
struct RouterEntry {
    file: String,
    window: usize,
    bytes: u64,
}

#[derive(Deserialize)]
struct Upkeep {
    #[serde(default)]
    files: BTreeMap<String, String>,
    #[serde(flatten)]
    settings: Map<String, Value>,
}

/// The manifest, and the checksum that its file should state.
pub fn parse(index: &RawValue) -> Result<(Manifest, String)> {
    let checksum = sha256(rewrite(index, &escape_as_python)?);
    let old: Format1 = serde_json::from_str(&rewrite(index, &replace_lone_surrogates)?)?;
    let router = |RouterEntry { file, window, bytes }| DerivedEntry {
        kind: Routers::KIND.into(),
        variant: window,
        file,
        bytes,
    };
    // A loss was only a sentence.
    let loss = |detail| Loss { reason: "unrecorded".into(), detail, ..Loss::default() };
    let manifest = Manifest {
        shards: old.shards,
        derived: old.routers.into_iter().map(router).collect(),
        tokenizer: old.tokenizer,
        records: old.upkeep.files,
        packed: old.packed,
        lost: old.lost.into_iter().map(loss).collect(),
        upkeep: old.upkeep.settings,
        ..Manifest::default()
    };
    Ok((manifest, checksum))
}

/// JSON as Python's `json.dumps(sort_keys=True)` lays it out, with `string` applied to each string.
fn rewrite(json: &RawValue, string: &impl Fn(&str) -> Result<String>) -> Result<String> {
    let text = json.get();
    Ok(match text.as_bytes()[0] {
        b'{' => {
            let members: BTreeMap<String, &RawValue> = serde_json::from_str(text)?;
            let member = |(key, value)| Ok(format!("\"{key}\": {}", rewrite(value, string)?));
            format!(
                "{{{}}}",
                members.into_iter().map(member).collect::<Result<Vec<_>>>()?.join(", ")
            )
        }
        b'[' => {
            let items: Vec<&RawValue> = serde_json::from_str(text)?;
            let items = items.into_iter().map(|item| rewrite(item, string));
            format!("[{}]", items.collect::<Result<Vec<_>>>()?.join(", "))
        }
        b'"' => string(text)?,
        _ => text.into(),
    })
}

/// Python escapes all but ASCII. The file has those escapes already, unless a tool reformatted it.
fn escape_as_python(literal: &str) -> Result<String> {
    let escape = |unit| match u8::try_from(unit) {
        Ok(byte @ ..0x7F) => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    Ok(literal.encode_utf16().map(escape).collect())
}

/// Python holds a file name that is not UTF-8 with lone surrogates, which a Rust string cannot.
fn replace_lone_surrogates(literal: &str) -> Result<String> {
    let bytes: serde_bytes::ByteBuf = serde_json::from_str(literal)?;
    serde_json::to_string(&String::from_utf8_lossy(&bytes))
}
