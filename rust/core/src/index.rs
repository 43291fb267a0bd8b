//! An index as a whole: a folder of immutable files, and the manifest that names them.
//!
//! | Module | Answers |
//! |---|---|
//! | `manifest` | What does one commit hold, and how is that stored? |
//! | `format1` | How is the manifest of an older release read? |
//! | `folder` | Which files belong to an index, and which are left over? |
//! | `commit` | How does a change become the folder's state? |
//! | `verify` | Is every file sound and up to date? |
//! | `watch` | Can what a query has just read be trusted? |

mod commit;
pub mod folder;
mod format1;
pub(crate) mod manifest;
mod verify;
mod watch;

use std::num::NonZero;
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;

pub use commit::estimate_size;
use manifest::Manifest;
use watch::Watch;

use crate::derived::router::Routers;
use crate::{Error, Result, Searcher};

/// How to open an index.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Threads for a batch of queries. By default, one per core.
    pub threads: usize,
    /// `(i, n)` opens only group `i`, counted from 0, of the `n` in [`Manifest::groups`].
    pub group: (usize, usize),
}

impl Default for Options {
    fn default() -> Self {
        Self {
            threads: std::thread::available_parallelism().map_or(1, NonZero::get),
            group: (0, 1),
        }
    }
}

/// An open index. It is a snapshot: later commits to the folder do not change its answers.
pub struct Index {
    manifest: Manifest,
    shards: Range<usize>,
    tokenizer: Option<Vec<u8>>,
    searcher: Searcher,
    watch: Watch,
}

impl Index {
    /// Open the folder's latest commit. This reads the files' headers, and takes no lock.
    pub fn open(folder: &Path, options: Options) -> Result<Self> {
        Self::open_or_later(folder, Manifest::read(folder)?, options)
    }

    /// A commit may delete the files of `manifest` before they are open. Then that one is opened.
    fn open_or_later(folder: &Path, mut manifest: Manifest, options: Options) -> Result<Self> {
        loop {
            let error = match Self::open_at(folder, &manifest, options) {
                Ok(index) => return Ok(index),
                Err(error) => error,
            };
            let latest = Manifest::read(folder)?;
            if latest == manifest {
                return Err(error);
            }
            manifest = latest;
        }
    }

    /// Open the files that `manifest` names, whether or not it is committed.
    pub fn open_at(folder: &Path, manifest: &Manifest, options: Options) -> Result<Self> {
        // The files are watched by their paths, and the working directory may change.
        let folder = &std::path::absolute(folder).map_err(Error::io(folder))?;
        let (group, groups) = options.group;
        let shards = manifest.groups(groups).get(group).cloned().ok_or_else(|| {
            Error::Argument(format!("there is no group {group} of {groups}: groups count from 0"))
        })?;
        let entries = &manifest.shards[shards.clone()];
        let first_documents = manifest.first_documents().into_iter().skip(shards.start);
        let stems = entries.iter().map(|shard| folder.join(&shard.name));
        let routers = manifest.derived.iter().filter(|entry| entry.kind == Routers::KIND);
        let searcher = Searcher::open(
            &stems.zip(first_documents).collect::<Vec<_>>(),
            &routers.map(|entry| folder.join(&entry.file)).collect::<Vec<_>>(),
            options.threads,
            manifest.max_query_tokens(),
        )?;
        entries.iter().zip(&searcher.shards).try_for_each(|(entry, shard)| entry.require(shard))?;
        let tokenizer = manifest.read_tokenizer(folder)?;
        Ok(Self {
            manifest: manifest.clone(),
            shards,
            tokenizer,
            searcher,
            watch: Watch::new(folder),
        })
    }

    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// The numbers of the shards that are open.
    pub fn shards(&self) -> Range<usize> {
        self.shards.clone()
    }

    /// The tokenizer that was stored with the index. This crate does not interpret it.
    pub fn tokenizer(&self) -> Option<&[u8]> {
        self.tokenizer.as_deref()
    }

    /// Run queries, and then confirm that the files that they read were sound.
    ///
    /// If not, it fails with [`Error::Damaged`]. So what `ask` sees is tentative, and what it returns
    /// cannot borrow from the files. Once a file is changed or lost, every later call fails too.
    pub fn query<R>(&self, ask: impl FnOnce(&Searcher) -> Result<R>) -> Result<R> {
        // Wrong bytes may break what a search assumes. Then they are the cause to report.
        let read = || panic::catch_unwind(AssertUnwindSafe(|| ask(&self.searcher)));
        let answer = self.watch.guard(self.searcher.files(), read)?;
        answer.unwrap_or_else(|cause| panic::resume_unwind(cause))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Label, ShardWriter};

    fn commit_one_document(folder: &Path, tokens: &[u32]) -> Result<Manifest> {
        let mut writer = ShardWriter::default();
        writer.begin_document(Label::default())?;
        writer.extend(tokens)?;
        let shard = writer.finish(&folder.join(folder::fresh_name("shard")?), 0)?.sync()?;
        Manifest { shards: vec![shard], ..Manifest::default() }.commit(folder, 1)
    }

    #[test]
    fn a_commit_between_reading_the_manifest_and_its_files_is_followed() -> Result<()> {
        let folder = tempfile::tempdir().unwrap();
        let (folder, options) = (folder.path(), Options::default());
        let earlier = commit_one_document(folder, &[1, 2])?;
        let later = commit_one_document(folder, &[3])?;
        assert!(matches!(Index::open_at(folder, &earlier, options), Err(Error::Damaged { .. })));
        assert_eq!(Index::open_or_later(folder, earlier, options)?.manifest, later);
        Ok(())
    }
}
