//! Files that only spare memory or time. They are never synced, and can be made again.

use std::fs;
use std::path::Path;

use super::container::{Container, ContainerWriter, Kind};
use super::files::{DRAFT, remove_if_present, with_suffix};
use crate::Result;

/// Replace any file at `path` with the sections that `fill` writes, and open it.
pub fn write(
    path: &Path,
    kind: Kind,
    parameters: &[u64],
    fill: impl FnOnce(&mut ContainerWriter) -> Result<()>,
) -> Result<Container> {
    remove_if_present(path)?;
    let mut file = ContainerWriter::create(path, kind)?.scratch();
    let written = fill(&mut file).and_then(|()| file.finish(parameters));
    written.inspect_err(|_| drop(fs::remove_file(path)))?;
    Container::open(path, kind)
}

/// As `write`, for a file beside `path` that is deleted as soon as it is mapped.
pub fn unnamed(
    path: &Path,
    fill: impl FnOnce(&mut ContainerWriter) -> Result<()>,
) -> Result<Container> {
    let path = with_suffix(path, DRAFT);
    let file = write(&path, *b"scratch ", &[], fill)?;
    remove_if_present(&path).map(|()| file)
}
