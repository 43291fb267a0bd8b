//! A shard: the text of some documents, its suffix array, fences into that array, and checksums.

mod checksums;
pub(crate) mod fences;
pub(crate) mod merge;
mod repair;
mod sorted;
pub(crate) mod suffixes;
pub(crate) mod text;
pub(crate) mod verify;
pub(crate) mod writer;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use checksums::Checksums;
use fences::Fences;
use suffixes::Suffixes;
use text::{Summary, Text};

use crate::machine::pager::{PAGE, preload};
use crate::storage::container::Container;
use crate::storage::files::with_suffix;
use crate::{Error, Result, Stop};

const TEXT: &str = ".text";
const SUFFIXES: &str = ".suffixes";
const FENCES: &str = ".fences";
const CHECKSUMS: &str = ".checksums";

const PAGES_PER_PROBE: usize = 8;
const MIN_PROBES_TO_PRELOAD: usize = 4096;

/// The files of the shard whose paths start with `stem`.
pub(crate) fn file_paths(stem: &Path) -> impl Iterator<Item = PathBuf> {
    [TEXT, SUFFIXES, FENCES, CHECKSUMS].into_iter().map(|suffix| with_suffix(stem, suffix))
}

/// A shard, as the manifest lists it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ShardEntry {
    /// The start of the names of its files.
    pub name: String,
    #[serde(flatten)]
    pub summary: Summary,
    /// The size of its files.
    pub bytes: u64,
    /// Whether it has page checksums. A shard of format 1 has none until it is repaired.
    #[serde(default)]
    pub checked: bool,
}

impl ShardEntry {
    /// The documents that start in this shard.
    pub fn new_documents(&self) -> usize {
        self.summary.documents.saturating_sub(usize::from(self.summary.continues_at > 0))
    }

    /// Whether the files are all there, at full length. It reads only their headers.
    pub fn is_stored(&self, folder: &Path) -> bool {
        Shard::open(&folder.join(&self.name)).is_ok_and(|shard| self.require(&shard).is_ok())
    }

    /// Fails unless `shard` is this one, with all its files.
    pub(crate) fn require(&self, shard: &Shard) -> Result<()> {
        self.describes(&shard.text)?;
        if self.checked && shard.checksums.is_none() {
            let path = shard.text.file.path().with_file_name(format!("{}{CHECKSUMS}", self.name));
            return Err(Error::damaged(&path, "it is missing"));
        }
        Ok(())
    }

    /// Fails if another shard's files were put under this one's name.
    fn describes(&self, text: &Text) -> Result<()> {
        if text.summary == self.summary {
            return Ok(());
        }
        Err(text.file.damaged("it is not the shard that the manifest describes"))
    }
}

pub(crate) struct Shard {
    pub text: Text,
    pub suffixes: Suffixes,
    pub fences: Fences,
    checksums: Option<Checksums>,
}

impl Shard {
    pub fn open(stem: &Path) -> Result<Self> {
        let checksums = Checksums::open_if_present(stem)?;
        let text = Text::open_with(stem, checksums.as_ref())?;
        let suffixes = Suffixes::open(stem, &text, checksums.as_ref())?;
        let fences = Fences::open(&with_suffix(stem, FENCES), &text)?;
        Ok(Self { text, suffixes, fences, checksums })
    }

    pub fn files(&self) -> impl Iterator<Item = &Container> + Clone {
        let checksums = self.checksums.iter().map(|checksums| &checksums.file);
        [&self.fences.file, &self.suffixes.file, &self.text.file].into_iter().chain(checksums)
    }

    /// Read the shard from end to end, if this many probes would fetch most of it page by page.
    pub fn prepare_for(&self, probes: usize, stop: Stop) -> Result<()> {
        let pages = self.files().map(|file| file.whole().len()).sum::<usize>() / PAGE;
        if probes < MIN_PROBES_TO_PRELOAD.max(pages / PAGES_PER_PROBE) {
            return Ok(());
        }
        self.files().try_for_each(|file| preload(&file.whole(), stop))
    }
}
