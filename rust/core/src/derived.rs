//! Structures that span all shards and can be made again from their texts.
//!
//! To add one, implement [`Derived`] and name it in [`ALL`]. Every commit then writes it, `verify`
//! checks and repairs it, estimates count it, and its old files are deleted. A release that does
//! not know a structure ignores it, so adding one needs no new format version.

pub(crate) mod router;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::Result;

pub(crate) static ALL: &[&dyn Derived] = &[&router::Routers];

pub(crate) trait Derived: Sync {
    /// Its name in the manifest, and the start of the names of its files.
    fn kind(&self) -> &'static str;

    /// An index of this many shards should have one file for each of these numbers.
    fn variants(&self, shards: usize) -> &'static [usize];

    /// An estimate, for an index of this many tokens.
    fn size(&self, variant: usize, tokens: f64) -> Size;

    /// Do one shard's part of `write` early, into scratch files whose paths start with `stem`.
    fn prepare(&self, variant: usize, stem: &Path, threads: usize, memory: usize) -> Result<()>;

    /// Write and sync a file for these shards. It may reuse `previous`, which was made for others,
    /// but must keep nothing of a shard that is gone: that shard may have been erased.
    ///
    /// It holds at most `memory` bytes, however large the index is.
    fn write(
        &self,
        variant: usize,
        path: &Path,
        stems: &[PathBuf],
        previous: Option<&Path>,
        threads: usize,
        memory: usize,
    ) -> Result<()>;

    /// Check every byte of a file, and that it is right for these shards.
    fn verify(&self, path: &Path, stems: &[PathBuf], threads: usize) -> Result<()>;

    /// Whether the file has the layout that this release would write.
    fn is_current(&self, path: &Path) -> bool;
}

/// One file of a derived structure, as the manifest lists it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DerivedEntry {
    pub kind: String,
    /// Tells files of one kind apart. For a router it is the window.
    pub variant: usize,
    pub file: String,
    pub bytes: u64,
}

impl DerivedEntry {
    /// None for a structure that only another release has.
    pub(crate) fn structure(&self) -> Option<&'static dyn Derived> {
        ALL.iter().copied().find(|structure| structure.kind() == self.kind)
    }

    pub(crate) fn is(&self, structure: &dyn Derived, variant: usize) -> bool {
        self.kind == structure.kind() && self.variant == variant
    }
}

/// Estimated bytes.
#[derive(Clone, Copy, Debug)]
pub struct Size {
    pub disk: f64,
    /// On the disk too, but only until the commit.
    pub scratch: f64,
}

/// The structures and variants that an index of this many shards should have.
pub(crate) fn wanted(shards: usize) -> impl Iterator<Item = (&'static dyn Derived, usize)> {
    ALL.iter().flat_map(move |&kind| kind.variants(shards).iter().map(move |&n| (kind, n)))
}

/// Do a new shard's part of the next commit now, while its text is in memory. This is optional.
///
/// `shards` is how many the index is expected to have. It needs only the shard's text file.
pub fn prepare_shard(stem: &Path, shards: usize, threads: usize, memory: usize) -> Result<()> {
    wanted(shards.max(1))
        .try_for_each(|(kind, variant)| kind.prepare(variant, stem, threads, memory))
}
