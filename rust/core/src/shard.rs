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

use crate::Result;
use crate::storage::container::with_suffix;

const TEXT: &str = ".text";
const SUFFIXES: &str = ".suffixes";
const FENCES: &str = ".fences";
/// What follows a shard's stem in the names of its files.
pub const SHARD_SUFFIXES: [&str; 3] = [TEXT, SUFFIXES, FENCES];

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
}
