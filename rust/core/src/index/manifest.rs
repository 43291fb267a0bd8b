//! The one file of an index that changes. It names the others, and replacing it commits a change.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::folder::{self, MANIFEST, sha256};
use super::format1;
use crate::shard::text::combine_content_hashes;
use crate::storage::files::write_atomically;
use crate::{DerivedEntry, Error, FORMAT_VERSION, Result, ShardEntry};

const MAGIC: &str = "memindex";

/// One state of an index.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    /// Documents are numbered through the shards, in this order.
    pub shards: Vec<ShardEntry>,
    pub derived: Vec<DerivedEntry>,
    pub tokenizer: Option<TokenizerEntry>,
    /// Small files that the builder keeps, by kind. Queries never read them.
    pub records: BTreeMap<String, String>,
    /// Whether some documents are training windows, which cut and join the real ones.
    pub packed: bool,
    /// What the inputs held that the index does not.
    pub lost: Vec<Loss>,
    /// Settings that the builder must remember. Their type is the builder's own.
    pub upkeep: Map<String, Value>,
    /// The stems of the files that the commit of this state was about to delete. It may have been
    /// interrupted, and they may hold erased text: see [`folder::begin_writing`].
    #[serde(default)]
    pub superseded: Vec<String>,
    /// The format that it was read from. It is always written in the newest.
    #[serde(skip)]
    pub stored_format: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TokenizerEntry {
    /// A name from [`folder::store`].
    pub file: String,
    pub name: String,
    pub fingerprint: String,
    /// Whether text is folded (its case and spacing made uniform) before it is tokenized.
    pub fold: bool,
}

/// An input file that was left out, or the rows of one that were left out for one reason.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Loss {
    pub source: String,
    /// A fixed word, such as `unreadable`.
    pub reason: String,
    /// The first few row numbers. Empty for a whole file.
    pub rows: Vec<u64>,
    /// How many rows.
    pub count: u64,
    /// For people to read.
    pub detail: String,
}

/// The file. Its checksum is of the bytes of `index`, exactly as they stand in it.
#[derive(Serialize, Deserialize)]
struct Envelope<'a> {
    magic: String,
    format: u64,
    sha256: Option<String>,
    #[serde(borrow)]
    index: Option<&'a RawValue>,
}

impl Manifest {
    /// The folder's latest commit, in any format up to [`FORMAT_VERSION`].
    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(MANIFEST);
        let bytes = fs::read(&path).map_err(|error| match error.kind() {
            ErrorKind::NotFound if folder::has_lost_manifest(folder) => Error::damaged(
                &path,
                "it is missing, but the folder holds the shards of an index: restore it from a copy",
            ),
            ErrorKind::NotFound | ErrorKind::NotADirectory => Error::NoIndex { folder: folder.into() },
            _ => Error::io(&path)(error),
        })?;
        let damaged = |cause: &dyn std::fmt::Display| {
            Error::damaged(&path, format!("not a sound memindex manifest: {cause}"))
        };
        let stored: Envelope = serde_json::from_slice(&bytes).map_err(|error| damaged(&error))?;
        if stored.magic != MAGIC {
            return Err(damaged(&"its magic is wrong"));
        }
        if stored.format > FORMAT_VERSION {
            return Err(Error::NewerFormat { path: folder.into(), found: stored.format });
        }
        let index = stored.index.ok_or_else(|| damaged(&"it lists no index"))?;
        let parsed = match stored.format {
            1 => format1::parse(index),
            FORMAT_VERSION => serde_json::from_str(index.get()).map(|m| (m, sha256(index.get()))),
            _ => return Err(damaged(&"its format is unknown")),
        };
        let (manifest, checksum) = parsed.map_err(|error| damaged(&error))?;
        if stored.sha256 != Some(checksum) {
            return Err(damaged(&"its checksum is wrong"));
        }
        Ok(Self { stored_format: Some(stored.format), ..manifest })
    }

    /// Make this the folder's state. If the shards have changed, use [`commit`](Self::commit).
    pub fn write(&self, folder: &Path) -> Result<()> {
        let index = RawValue::from_string(to_json(self)).expect("this is JSON");
        let sha256 = Some(sha256(index.get()));
        let stored =
            Envelope { magic: MAGIC.into(), format: FORMAT_VERSION, sha256, index: Some(&index) };
        write_atomically(&folder.join(MANIFEST), to_json(&stored).as_bytes())
    }

    pub fn tokens(&self) -> usize {
        self.shards.iter().map(|shard| shard.summary.tokens).sum()
    }

    pub fn documents(&self) -> usize {
        self.shards.iter().map(ShardEntry::new_documents).sum()
    }

    /// Whether every shard has page checksums. If not, damage can give a wrong answer.
    pub fn is_checked(&self) -> bool {
        self.shards.iter().all(|shard| shard.checked)
    }

    /// The size of the files that queries search.
    pub fn bytes(&self) -> u64 {
        let derived = self.derived.iter().map(|entry| entry.bytes);
        self.shards.iter().map(|shard| shard.bytes).chain(derived).sum()
    }

    /// Identifies the documents' tokens and the tokenizer, however whole documents are sharded.
    pub fn fingerprint(&self) -> String {
        let content = combine_content_hashes(self.shards.iter().map(|shard| shard.summary));
        let tokenizer = to_json(&self.tokenizer.as_ref().map(|entry| &entry.fingerprint));
        // Clients keep fingerprints, so this text must never change.
        sha256(format!("[\"{content:032x}\", {tokenizer}]"))[..32].into()
    }

    /// The longest query that is answered exactly, if a document is split: see [`crate::OVERLAP`].
    pub fn max_query_tokens(&self) -> Option<usize> {
        self.shards.iter().map(|shard| shard.summary.overlap).filter(|&tokens| tokens > 0).min()
    }

    /// The number of each shard's first document.
    pub fn first_documents(&self) -> Vec<usize> {
        let firsts = self.shards.iter().scan(0, |end, shard| {
            *end += shard.new_documents();
            Some(end.saturating_sub(shard.summary.documents))
        });
        firsts.collect()
    }

    /// Divide the shards into `count` consecutive groups of about equal size. Some may be empty.
    ///
    /// The pieces of a split document stay in one group, so counts of documents add up across groups.
    pub fn groups(&self, count: usize) -> Vec<Range<usize>> {
        let total = self.tokens().max(1) as u128;
        let (mut before, mut owner) = (0, 0);
        let owners = self.shards.iter().map(|ShardEntry { summary, .. }| {
            if summary.continues_at == 0 {
                let middle = (before + summary.tokens / 2) as u128;
                owner = ((middle * count as u128 / total) as usize).min(count.saturating_sub(1));
            }
            before += summary.tokens;
            owner
        });
        let owners: Vec<_> = owners.collect();
        let start = |group| owners.partition_point(|&owner| owner < group);
        (0..count).map(|group| start(group)..start(group + 1)).collect()
    }

    /// The stored tokenizer, checked against its checksum.
    pub fn read_tokenizer(&self, folder: &Path) -> Result<Option<Vec<u8>>> {
        self.tokenizer.as_ref().map(|entry| folder::load(folder, &entry.file)).transpose()
    }

    /// The start of the paths of each shard's files.
    pub(super) fn stems(&self, folder: &Path) -> Vec<PathBuf> {
        self.shards.iter().map(|shard| folder.join(&shard.name)).collect()
    }
}

fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).expect("every key is a string")
}
