//! Makes a shard's other files again from its text, and puts them in place of any old ones.

use std::path::Path;

use super::suffixes::{Suffixes, shard_memory, sort_and_write};
use super::text::Text;
use super::{CHECKSUMS, FENCES, SUFFIXES, Shard, ShardEntry, checksums, fences};
use crate::Result;
use crate::storage::files::{DRAFT, Unsynced, remove_if_present, rename_durably, with_suffix};

impl ShardEntry {
    /// Whether `repair` has work to do, given the names of the files that failed verification.
    pub fn needs_repair(&self, damaged: &[String]) -> bool {
        let is_damaged = |suffix| self.has_damaged(suffix, damaged);
        !is_damaged(super::TEXT)
            && (!self.checked || [SUFFIXES, FENCES, CHECKSUMS].into_iter().any(is_damaged))
    }

    /// The memory that `repair` takes.
    pub fn repair_memory(&self, folder: &Path, damaged: &[String]) -> Result<usize> {
        let units = Text::open_unchecked(&folder.join(&self.name))?.units.len();
        // A sort needs no memory for the units, which are mapped. Checksums are a small part of that.
        Ok(if self.needs_sort(damaged) {
            shard_memory(units) - 2 * units
        } else {
            shard_memory(units / 256)
        })
    }

    /// Sort the shard again if its suffix array or fences are damaged, and write its page checksums.
    ///
    /// Returns its new entry, for the caller to put in the manifest.
    pub fn repair(&self, folder: &Path, damaged: &[String]) -> Result<Self> {
        let stem = &folder.join(&self.name);
        let draft = |suffix| {
            let path = with_suffix(stem, &format!("{suffix}{DRAFT}"));
            remove_if_present(&path).map(|()| path)
        };
        let install = |file: Unsynced, suffix| {
            let draft = file.path().to_owned();
            file.sync().and_then(|_| rename_durably(&draft, &with_suffix(stem, suffix)))
        };
        let text = Text::open_unchecked(stem)?;
        // Computed before the check, so that they are never those of damaged pages.
        let of_text = text.file.page_checksums();
        text.verify()?;
        if self.needs_sort(damaged) {
            let (units, drafts) = (text.units.all(), [draft(SUFFIXES)?, draft(FENCES)?]);
            let stride = fences::usual_stride(units.len());
            let sorted =
                sort_and_write(units, text.summary.overlap, text.identity(), stride, &drafts)?;
            text.confirm()?;
            install(sorted.suffixes, SUFFIXES)?;
            install(sorted.fences, FENCES)?;
        }
        let suffixes = Suffixes::open(stem, &text, None)?;
        let of_suffixes = suffixes.file.page_checksums();
        suffixes.file.verify()?;
        install(checksums::write(&draft(CHECKSUMS)?, [of_text, of_suffixes])?, CHECKSUMS)?;
        let bytes = Shard::open(stem)?.files().map(|file| file.whole().len() as u64).sum();
        Ok(Self { bytes, checked: true, ..self.clone() })
    }

    fn needs_sort(&self, damaged: &[String]) -> bool {
        self.has_damaged(SUFFIXES, damaged) || self.has_damaged(FENCES, damaged)
    }

    fn has_damaged(&self, suffix: &str, damaged: &[String]) -> bool {
        damaged.contains(&format!("{}{suffix}", self.name))
    }
}
