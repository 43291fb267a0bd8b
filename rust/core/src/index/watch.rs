//! Decides after each query whether the files that it read can be trusted.
//!
//! A file goes bad in three ways: a page fails its checksum, a read faults, or something writes to
//! the file after its pages were checked. The first two raise a flag in memory. Finding the third
//! takes a `stat` of every file, which costs more than a small query. So after the first few
//! queries the kernel is asked to report writes, and `stat` only runs now and then, for those that
//! it does not report: from another machine, or through a mapping.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::Instant;

use crate::machine::faults::{ALARMS, install_handler};
use crate::machine::writes::Writes;
use crate::storage::container::Container;
use crate::{Error, Result};

/// A process that has asked for reports takes 10 ms longer to exit, so a short one does not ask.
const STATS_BEFORE_REPORTS: usize = 8;
/// Reports are fetched at most this often, in nanoseconds. It is about the time that another
/// program needs to open a file and write to it.
const REPORT_INTERVAL: u64 = 15_000;
/// The pause after a `stat` of all files, as a multiple of the time that it took.
const STAT_PAUSE_FACTOR: u64 = 50;
/// With reports, that pause is at least this many nanoseconds.
const MIN_STAT_PAUSE: u64 = 100_000_000;

pub(super) struct Watch {
    folder: PathBuf,
    /// The path and the problem of a file that was changed or lost. Every later query fails too.
    damage: OnceLock<(PathBuf, String)>,
    alarms_seen: AtomicUsize,
    stats: AtomicUsize,
    reports: OnceLock<Option<Writes>>,
    opened: Instant,
    /// In nanoseconds since `opened`.
    next_report: AtomicU64,
    next_stat: AtomicU64,
}

impl Watch {
    pub fn new(folder: &Path) -> Self {
        Self {
            folder: folder.into(),
            damage: OnceLock::new(),
            alarms_seen: AtomicUsize::new(0),
            stats: AtomicUsize::new(0),
            reports: OnceLock::new(),
            opened: Instant::now(),
            next_report: AtomicU64::new(0),
            next_stat: AtomicU64::new(0),
        }
    }

    /// Call `read`, and then fail if what it read from `files` may be wrong.
    pub fn guard<'a, R>(
        &self,
        mut files: impl Iterator<Item = &'a Container> + Clone,
        read: impl FnOnce() -> R,
    ) -> Result<R> {
        let before = ALARMS.load(SeqCst);
        let result = read();
        self.confirm_files(files.clone())?;
        if ALARMS.load(SeqCst) != before {
            files.try_for_each(|file| file.confirm_pages(before))?;
        }
        Ok(result)
    }

    fn confirm_files<'a>(&self, files: impl Iterator<Item = &'a Container> + Clone) -> Result<()> {
        let alarms = ALARMS.load(SeqCst);
        if self.damage.get().is_none() {
            let mut found = self.look_for_writes(files.clone());
            if found.is_ok() && alarms != self.alarms_seen.load(Relaxed) {
                found = files.clone().try_for_each(Container::confirm_readable);
            }
            match found {
                Err(Error::Damaged { path, problem }) => drop(self.damage.set((path, problem))),
                other => other?,
            }
            // Stored after the damage, so that a thread that skips the files sees that.
            if alarms != self.alarms_seen.load(SeqCst) {
                self.alarms_seen.store(alarms, SeqCst);
            }
        }
        self.damage.get().map_or(Ok(()), |(path, problem)| Err(Error::damaged(path, problem)))
    }

    fn look_for_writes<'a>(
        &self,
        mut files: impl Iterator<Item = &'a Container> + Clone,
    ) -> Result<()> {
        let clock = || self.opened.elapsed().as_nanos() as u64;
        let now = clock();
        if now >= self.next_stat.load(Relaxed) {
            install_handler();
            // Reports start before a `stat`, so that no write falls between the two.
            if self.stats.fetch_add(1, Relaxed) == STATS_BEFORE_REPORTS {
                let _ = self.reports.set(Writes::watch(files.clone().map(Container::path)));
            }
            let (reports, start) = (self.reports.get(), clock());
            files.clone().try_for_each(Container::confirm_unchanged)?;
            if let Some(reports) = reports {
                let least = if reports.is_some() { MIN_STAT_PAUSE } else { 0 };
                self.next_stat
                    .store(start + least.max((clock() - start) * STAT_PAUSE_FACTOR), Relaxed);
            }
        }
        if now >= self.next_report.load(Relaxed)
            && let Some(Some(reports)) = self.reports.get()
        {
            if reports.any() {
                // This names the file, unless the writer has put its old time back.
                files.try_for_each(Container::confirm_unchanged)?;
                return Err(Error::damaged(&self.folder, "a file was changed while it was open"));
            }
            self.next_report.store(now + REPORT_INTERVAL, Relaxed);
        }
        Ok(())
    }
}
