//! A shard: the text of some documents, its suffix array, and fences into that array.

pub(crate) mod fences;
pub(crate) mod suffixes;
pub(crate) mod text;
pub(crate) mod verify;
pub(crate) mod writer;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use fences::Fences;
use suffixes::Suffixes;
use text::{Summary, Text};

use crate::machine::pager::{PAGE, preload};
use crate::storage::files::with_suffix;
use crate::{Result, Stop};

const TEXT: &str = ".text";
const SUFFIXES: &str = ".suffixes";
const FENCES: &str = ".fences";

const PAGES_PER_PROBE: usize = 8;
const MIN_PROBES_TO_PRELOAD: usize = 4096;

/// The files of the shard whose paths start with `stem`.
pub(crate) fn file_paths(stem: &Path) -> impl Iterator<Item = PathBuf> {
    [TEXT, SUFFIXES, FENCES].into_iter().map(|suffix| with_suffix(stem, suffix))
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
}

impl ShardEntry {
    /// The documents that start in this shard.
    pub fn new_documents(&self) -> usize {
        self.summary.documents.saturating_sub(usize::from(self.summary.continues_at > 0))
    }

    /// Whether the files are all there, at full length. It reads only their headers.
    pub fn is_stored(&self, folder: &Path) -> bool {
        Shard::open(&folder.join(&self.name)).is_ok_and(|shard| self.describes(&shard.text).is_ok())
    }

    /// Fails if another shard's files were put under this one's name.
    pub(crate) fn describes(&self, text: &Text) -> Result<()> {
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
}

impl Shard {
    pub fn open(stem: &Path) -> Result<Self> {
        let text = Text::open(stem)?;
        let suffixes = Suffixes::open(&with_suffix(stem, SUFFIXES), &text)?;
        let fences = Fences::open(&with_suffix(stem, FENCES), &text)?;
        Ok(Self { text, suffixes, fences })
    }

    /// Read the shard from end to end, if this many probes would fetch most of it page by page.
    pub fn prepare_for(&self, probes: usize, stop: Stop) -> Result<()> {
        let files = [&self.fences.file, &self.suffixes.file, &self.text.file];
        let pages = files.iter().map(|file| file.whole().len()).sum::<usize>() / PAGE;
        if probes < MIN_PROBES_TO_PRELOAD.max(pages / PAGES_PER_PROBE) {
            return Ok(());
        }
        files.into_iter().try_for_each(|file| preload(&file.whole(), stop))
    }
}
