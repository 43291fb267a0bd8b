//! Creating, syncing, renaming and deleting files, in an order that survives a power loss.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use crate::{Error, Result};

/// Ends the name of a file that is renamed once it is complete.
pub const DRAFT: &str = ".tmp";

/// Create a file that must be new. Only those who may enter its folder get any access to it, so
/// that a private file stays private when it is copied elsewhere.
pub fn create(path: &Path) -> Result<File> {
    let folder = fs::metadata(folder_of(path)).map_err(Error::io(path))?;
    let may_enter = folder.mode() & 0o011;
    let mut options = File::options();
    options.write(true).create_new(true).mode(0o600 | may_enter << 2 | may_enter << 1);
    options.open(path).map_err(Error::io(path))
}

/// A complete file that may not be on the disk yet.
pub struct Unsynced {
    path: PathBuf,
    file: File,
}

impl Unsynced {
    pub fn new(path: PathBuf, file: File) -> Self {
        Self { path, file }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Wait for the disk, and return the file's size.
    pub fn sync(self) -> Result<u64> {
        let synced = self.file.sync_all().and_then(|()| self.file.metadata());
        Ok(synced.map_err(Error::io(&self.path))?.len())
    }
}

/// After a crash `path` is whole: either as it was, or with `bytes`.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    let draft = with_suffix(path, &format!(".{}{DRAFT}", random_digits()));
    let mut file = create(&draft)?;
    let written = file.write_all(bytes).and_then(|()| file.sync_all()).map_err(Error::io(path));
    written.and_then(|()| rename_durably(&draft, path)).inspect_err(|_| {
        let _ = fs::remove_file(&draft);
    })
}

/// Rename a synced file. If the rename survives a crash, so does every name made before it.
pub fn rename_durably(draft: &Path, path: &Path) -> Result<()> {
    sync_folder(folder_of(path))?;
    fs::rename(draft, path).map_err(Error::io(path))?;
    sync_folder(folder_of(path))
}

pub fn sync_folder(folder: &Path) -> Result<()> {
    File::open(folder).and_then(|opened| opened.sync_all()).map_err(Error::io(folder))
}

pub fn remove_if_present(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(Error::io(path)(error)),
        _ => Ok(()),
    }
}

/// `path` with `suffix` after its whole name.
pub fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// 16 hexadecimal digits. They come from the system, so a forked child does not repeat them.
pub fn random_digits() -> String {
    format!("{:016x}", getrandom::u64().expect("the system has a source of random numbers"))
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
