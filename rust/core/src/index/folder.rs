//! The one list of an index's files: how they are named, which are in use, and which are left over.
//!
//! Every file but the manifest is named `KIND-DIGITS`, its *stem*, and then perhaps a suffix that
//! starts with a dot. Only such names are ever deleted, so a user's own files in the folder are safe.

use std::collections::HashSet;
use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use sha2::{Digest, Sha256};

use super::manifest::Manifest;
use crate::storage::files::{
    DRAFT, random_digits, remove_if_present, sync_folder, write_atomically,
};
use crate::{Error, Result, derived, shard};

pub const MANIFEST: &str = "manifest.json";
const DIGITS: usize = 16;

/// With the kinds in [`derived::ALL`], these are all the kinds of file that an index's folder has.
const KINDS: &[&str] = &[
    "shard",
    "tokenizer",
    // The builder's records.
    "inputs",
    "account",
    "tombstones",
    // The builder's unfinished work, which no manifest names.
    "plan",
    "journal",
];

fn is_kind(kind: &str) -> bool {
    KINDS.contains(&kind) || derived::ALL.iter().any(|structure| structure.kind() == kind)
}

/// A file of a kind that is not listed would never be deleted, and could keep erased text.
fn name(kind: &str, digits: &str) -> Result<String> {
    if !is_kind(kind) {
        return Err(Error::Argument(format!("an index has no files of the kind {kind:?}")));
    }
    Ok(format!("{kind}-{}", &digits[..DIGITS]))
}

/// A stem that was never used, so that no writer, however late, can touch another's file.
pub fn fresh_name(kind: &str) -> Result<String> {
    name(kind, &random_digits())
}

/// Write and sync a small file, and return its name, which holds its checksum.
pub fn store(folder: &Path, kind: &str, bytes: &[u8]) -> Result<String> {
    let name = name(kind, &sha256(bytes))?;
    write_atomically(&folder.join(&name), bytes)?;
    Ok(name)
}

/// Read and check what [`store`] wrote.
pub fn load(folder: &Path, name: &str) -> Result<Vec<u8>> {
    let path = folder.join(name);
    match fs::read(&path) {
        Ok(bytes) if name.ends_with(&sha256(&bytes)[..DIGITS]) => Ok(bytes),
        Ok(_) => Err(Error::damaged(&path, "it fails its checksum")),
        Err(error) if error.kind() == ErrorKind::NotFound => {
            Err(Error::damaged(&path, "it is missing"))
        }
        Err(error) => Err(Error::io(&path)(error)),
    }
}

pub(super) fn sha256(bytes: impl AsRef<[u8]>) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

fn stem_of(name: &str) -> &str {
    name.split('.').next().unwrap_or(name)
}

/// Whether a writer of an index could have made a file of this name. Not so the manifest itself.
pub fn is_index_file(name: &str) -> bool {
    let is_digit = |digit| matches!(digit, '0'..='9' | 'a'..='f');
    let is_stem = |(kind, digits): (&str, &str)| {
        is_kind(kind) && digits.len() == DIGITS && digits.chars().all(is_digit)
    };
    stem_of(name).split_once('-').is_some_and(is_stem)
        || name.starts_with(MANIFEST) && name.ends_with(DRAFT)
}

impl Manifest {
    /// The names of the files that make up the index, besides the manifest.
    pub fn files(&self) -> impl Iterator<Item = String> {
        let shards = self.shards.iter().flat_map(|entry| shard::file_paths(entry.name.as_ref()));
        let derived = self.derived.iter().map(|entry| &entry.file);
        let others = derived.chain(self.small_files()).cloned();
        shards.map(|path| path.to_string_lossy().into()).chain(others)
    }

    /// Those that [`store`] wrote.
    pub(super) fn small_files(&self) -> impl Iterator<Item = &String> {
        self.records.values().chain(self.tokenizer.iter().map(|entry| &entry.file))
    }

    /// What writers have left in the folder that is no part of this index, sorted.
    ///
    /// Complete files that have the stem of a name in `keep` are not counted.
    pub fn leftovers(&self, folder: &Path, keep: &[String]) -> Result<Vec<String>> {
        let used: HashSet<_> = self.files().collect();
        let kept: HashSet<_> = keep.iter().map(|name| stem_of(name)).collect();
        let mut names = list(folder)?;
        names.retain(|name| is_index_file(name) && !used.contains(name));
        names.retain(|name| name.ends_with(DRAFT) || !kept.contains(stem_of(name)));
        names.sort_unstable();
        Ok(names)
    }

    /// Delete the [`leftovers`](Self::leftovers). Open readers keep their files until they close.
    ///
    /// No other process may be writing to the folder.
    pub fn sweep(&self, folder: &Path, keep: &[String]) -> Result<()> {
        delete(folder, &self.leftovers(folder, keep)?)
    }
}

pub(super) fn list(folder: &Path) -> Result<Vec<String>> {
    let names = fs::read_dir(folder).and_then(|entries| {
        entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into())).collect()
    });
    names.map_err(Error::io(folder))
}

/// The folder is synced, so that a crash does not bring erased text back.
pub(super) fn delete(folder: &Path, names: &[String]) -> Result<()> {
    names.iter().try_for_each(|name| remove_if_present(&folder.join(name)))?;
    if names.is_empty() { Ok(()) } else { sync_folder(folder) }
}
