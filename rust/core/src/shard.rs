//! A shard: the text of some documents, its suffix array, and fences into that array.

pub(crate) mod fences;
pub(crate) mod suffixes;
pub(crate) mod text;
pub(crate) mod verify;
pub(crate) mod writer;

use std::path::Path;

use fences::Fences;
use suffixes::Suffixes;
use text::Text;

use crate::machine::pager::{PAGE, preload};
use crate::storage::container::with_suffix;
use crate::{Result, Stop};

const TEXT: &str = ".text";
const SUFFIXES: &str = ".suffixes";
const FENCES: &str = ".fences";
/// What follows a shard's stem in the names of its files.
pub const SHARD_SUFFIXES: [&str; 3] = [TEXT, SUFFIXES, FENCES];

const PAGES_A_PROBE: usize = 8;
const FEWEST_PROBES_TO_PRELOAD: usize = 4096;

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
        if probes < FEWEST_PROBES_TO_PRELOAD.max(pages / PAGES_A_PROBE) {
            return Ok(());
        }
        files.into_iter().try_for_each(|file| preload(&file.whole(), stop))
    }
}
