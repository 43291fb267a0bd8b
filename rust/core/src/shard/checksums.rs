//! The file that holds the page checksums of a shard's text and suffix array.
//!
//! It needs none of its own: a damaged checksum fails like a damaged page. Fences need none
//! either, because a search notices when they mislead it.

use std::path::Path;

use super::CHECKSUMS;
use crate::Result;
use crate::storage::container::{Container, ContainerWriter, Kind, PageChecksums};
use crate::storage::files::{Unsynced, with_suffix};

const KIND: Kind = *b"checksum";

/// The section for each file that is covered.
pub(super) const OF_TEXT: usize = 0;
pub(super) const OF_SUFFIXES: usize = 1;

pub(crate) struct Checksums {
    pub file: Container,
}

impl Checksums {
    /// None for a shard that has none, as in an index of format 1.
    pub(super) fn open_if_present(stem: &Path) -> Result<Option<Self>> {
        with_suffix(stem, CHECKSUMS).exists().then(|| Self::open(stem)).transpose()
    }

    pub(super) fn open(stem: &Path) -> Result<Self> {
        Ok(Self { file: Container::open(&with_suffix(stem, CHECKSUMS), KIND)? })
    }

    /// From now on, check the pages of `covered` as they are read.
    pub(super) fn apply(&self, section: usize, covered: &mut Container) -> Result<()> {
        if self.file.parameters()[section] != covered.header_checksum() {
            let other = covered.path().file_name().unwrap_or_default().display();
            return Err(self.file.damaged(format!("it or {other} belongs to another shard")));
        }
        covered.check_pages_with(self.file.items(section)?);
        Ok(())
    }

    /// Check every byte of this file against the text and the suffix array, which are sound.
    pub(super) fn verify(&self, covered: [&Container; 2]) -> Result<()> {
        for (section, covered) in covered.into_iter().enumerate() {
            let PageChecksums { header, pages } = covered.page_checksums();
            if self.file.parameters()[section] != header
                || *self.file.items::<u32>(section)? != pages
            {
                return Err(self.file.damaged("its checksums are not those of its shard"));
            }
        }
        Ok(())
    }
}

/// Write the checksums of the text and of the suffix array, in that order.
pub(super) fn write(path: &Path, covered: [PageChecksums; 2]) -> Result<Unsynced> {
    let mut file = ContainerWriter::create(path, KIND)?;
    for PageChecksums { pages, .. } in &covered {
        file.add_section(pages)?;
    }
    file.finish(&covered.map(|file| file.header))
}
