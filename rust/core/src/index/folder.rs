//! The one list of an index's files: how they are named, which are in use, and which are left over.
//!
//! Every file but the manifest is named `KIND-DIGITS`, its *stem*, and then perhaps a suffix that
//! starts with a dot. Only such names are ever deleted, so a user's own files in the folder are safe.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use sha2::{Digest, Sha256};

use super::manifest::Manifest;
pub use crate::storage::files::write_atomically;
use crate::storage::files::{DRAFT, create, random_digits, remove_if_present, sync_folder};
use crate::{Error, Result, derived, shard};

pub const MANIFEST: &str = "manifest.json";
/// An empty file that is there from the start of a folder's first build until its commit.
const FIRST_BUILD: &str = "unfinished-0000000000000000";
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
    "unfinished",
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

/// Every writer calls this before it writes, even one that only adds shards beside other writers.
///
/// It deletes what an interrupted commit had still to delete, so that an erasure is completed. In a
/// new folder, it marks the shards that follow as those of a first build.
pub fn begin_writing(folder: &Path) -> Result<()> {
    match Manifest::read(folder) {
        Ok(manifest) => manifest.delete_superseded(folder),
        Err(Error::NoIndex { .. }) => match create(&folder.join(FIRST_BUILD)) {
            Err(Error::Io { source, .. }) if source.kind() == ErrorKind::AlreadyExists => Ok(()),
            created => created.and_then(|_| sync_folder(folder)),
        },
        // The writer meets this error too, and may have been told to replace the index.
        Err(_) => Ok(()),
    }
}

/// Whether the folder has shards, and neither a manifest nor a first build that would explain that.
pub(super) fn has_lost_manifest(folder: &Path) -> bool {
    let is_shard = |name: &String| name.starts_with("shard-") && is_index_file(name);
    // In this order, because a first build may be writing or committing right now.
    list(folder).is_ok_and(|names| names.iter().any(is_shard))
        && !folder.join(FIRST_BUILD).exists()
        && !folder.join(MANIFEST).exists()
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
        names.retain(|name| name != FIRST_BUILD || folder.join(MANIFEST).exists());
        names.sort_unstable();
        Ok(names)
    }

    /// Delete the [`leftovers`](Self::leftovers). Open readers keep their files until they close.
    ///
    /// No other process may be writing to the folder.
    pub fn sweep(&self, folder: &Path, keep: &[String]) -> Result<()> {
        delete(folder, &self.leftovers(folder, keep)?)
    }

    /// The stems of the leftovers that any later writer may delete, even beside other writers.
    pub(super) fn unused_stems(&self, folder: &Path) -> Result<BTreeSet<String>> {
        let leftovers = self.leftovers(folder, &[])?;
        let mut stems: BTreeSet<_> =
            leftovers.iter().map(|name| stem_of(name).to_owned()).collect();
        self.files().for_each(|name| _ = stems.remove(stem_of(&name)));
        // These names are used again, and hold no text.
        stems.retain(|stem| !stem.starts_with("plan-") && stem != stem_of(MANIFEST));
        Ok(stems)
    }

    pub(super) fn delete_superseded(&self, folder: &Path) -> Result<()> {
        let used: HashSet<_> = self.files().collect();
        let superseded: HashSet<_> = self.superseded.iter().map(String::as_str).collect();
        let mut names = list(folder)?;
        names.retain(|name| superseded.contains(stem_of(name)) && !used.contains(name));
        delete(folder, &names)
    }
}

fn list(folder: &Path) -> Result<Vec<String>> {
    let names = fs::read_dir(folder).and_then(|entries| {
        entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into())).collect()
    });
    names.map_err(Error::io(folder))
}

/// The folder is synced, so that a crash does not bring erased text back.
fn delete(folder: &Path, names: &[String]) -> Result<()> {
    names.iter().try_for_each(|name| remove_if_present(&folder.join(name)))?;
    if names.is_empty() { Ok(()) } else { sync_folder(folder) }
}
