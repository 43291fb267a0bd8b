//! The last step of every change: derived files, then the manifest, then deleting what is left over.

use std::fs;
use std::path::Path;

use super::folder::fresh_name;
use super::manifest::Manifest;
use crate::derived::{self, Derived, Size};
use crate::{DerivedEntry, Error, Result};

impl Manifest {
    /// Make these shards the folder's state, and delete every file of the index that was there.
    ///
    /// Derived structures are written anew, reusing what they can of `self.derived`. After a crash
    /// the folder has either the old state or the new. No other process may be writing to it.
    pub fn commit(self, folder: &Path, threads: usize) -> Result<Self> {
        self.commit_within(folder, threads, usize::MAX)
    }

    /// As [`commit`](Self::commit), in `memory` bytes. Some 50 MB are enough for any index.
    pub fn commit_within(mut self, folder: &Path, threads: usize, memory: usize) -> Result<Self> {
        let written = derived::wanted(self.shards.len())
            .map(|(structure, variant)| self.derive(folder, structure, variant, threads, memory));
        let written = written.collect::<Result<_>>()?;
        let earlier = std::mem::replace(&mut self.derived, written);
        let mut superseded = self.unused_stems(folder)?;
        // That does not recognize a structure that only another release has.
        superseded.extend(earlier.into_iter().map(|entry| entry.file));
        self.superseded = superseded.into_iter().collect();
        self.write(folder)?;
        self.delete_superseded(folder)?;
        self.sweep(folder, &[])?;
        Ok(Self { stored_format: Some(crate::FORMAT_VERSION), ..self })
    }

    fn derive(
        &self,
        folder: &Path,
        structure: &dyn Derived,
        variant: usize,
        threads: usize,
        memory: usize,
    ) -> Result<DerivedEntry> {
        let file = fresh_name(structure.kind())?;
        let path = folder.join(&file);
        let previous = self.derived.iter().find(|entry| entry.is(structure, variant));
        let previous = previous.map(|entry| folder.join(&entry.file));
        let written = structure.write(
            variant,
            &path,
            &self.stems(folder),
            previous.as_deref(),
            threads,
            memory,
        );
        // The cause may be a full disk, so the space is given back at once.
        written.inspect_err(|_| drop(fs::remove_file(&path)))?;
        let bytes = fs::metadata(&path).map_err(Error::io(&path))?.len();
        Ok(DerivedEntry { kind: structure.kind().into(), variant, file, bytes })
    }
}

/// Roughly what an index of this many tokens, documents and shards takes.
pub fn estimate_size(tokens: usize, documents: usize, shards: usize) -> Size {
    // Units and fences, as measured with a large vocabulary.
    const TEXT_BYTES_PER_TOKEN: f64 = 2.3;
    const BYTES_PER_DOCUMENT: f64 = 16.0;
    let position_bytes = f64::from((tokens / shards.max(1)).max(1).ilog2() + 1) / 8.0;
    let disk = tokens as f64 * (TEXT_BYTES_PER_TOKEN + position_bytes)
        + documents as f64 * BYTES_PER_DOCUMENT;
    let parts = derived::wanted(shards).map(|(kind, variant)| kind.size(variant, tokens as f64));
    parts.fold(Size { disk, scratch: 0.0 }, |sum, part| Size {
        disk: sum.disk + part.disk,
        scratch: sum.scratch + part.scratch,
    })
}
