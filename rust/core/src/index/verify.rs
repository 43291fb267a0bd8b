//! Checks the files of an index that belong to no shard. `verify_shard` checks the others.

use std::path::Path;

use super::folder::load;
use super::manifest::Manifest;
use crate::Problem;
use crate::derived::{self, DerivedEntry};

impl Manifest {
    /// Check the derived files against the shards' texts, which must be sound.
    pub fn verify_derived(&self, folder: &Path, threads: usize) -> Vec<Problem> {
        let stems = self.stems(folder);
        let problem = |entry: &DerivedEntry| {
            let path = folder.join(&entry.file);
            let error = entry.structure()?.verify(&path, &stems, threads).err()?;
            Some(Problem::new(&path, error, true))
        };
        self.derived.iter().filter_map(problem).collect()
    }

    /// Check the tokenizer and the records.
    pub fn verify_small_files(&self, folder: &Path) -> Vec<Problem> {
        let problem = |name: &String| {
            Some(Problem::new(&folder.join(name), load(folder, name).err()?, false))
        };
        self.small_files().filter_map(problem).collect()
    }

    /// Whether a commit would write the same kinds and layouts of derived files as these.
    pub fn derived_is_current(&self, folder: &Path) -> bool {
        let is_there = |(structure, variant)| {
            let mut entries = self.derived.iter().filter(|entry| entry.is(structure, variant));
            entries.any(|entry| structure.is_current(&folder.join(&entry.file)))
        };
        let wanted = || derived::wanted(self.shards.len());
        wanted().count() == self.derived.len() && wanted().all(is_there)
    }
}
