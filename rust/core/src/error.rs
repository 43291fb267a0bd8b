//! Why an operation failed. Messages give the cause, and leave advice to the caller.

use std::io;
use std::path::{Path, PathBuf};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error("no index at {}", folder.display())]
    NoIndex { folder: PathBuf },
    #[error("{}: {problem}", path.display())]
    Damaged { path: PathBuf, problem: String },
    #[error(
        "{}: has format {found}, and this memindex reads up to {}: upgrade memindex",
        path.display(), crate::FORMAT_VERSION
    )]
    NewerFormat { path: PathBuf, found: u64 },
    #[error("not enough memory for {0} bytes")]
    OutOfMemory(usize),
    #[error("{0}")]
    Argument(String),
    #[error("cancelled")]
    Cancelled,
}

impl Error {
    pub(crate) fn damaged(path: &Path, problem: impl Into<String>) -> Self {
        Self::Damaged { path: path.into(), problem: problem.into() }
    }

    pub(crate) fn io(path: &Path) -> impl Fn(io::Error) -> Self {
        move |source| Self::Io { path: path.into(), source }
    }
}

/// A file that fails verification.
#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    pub file: String,
    pub problem: String,
    /// The file can be derived again from the text of the shards.
    pub repairable: bool,
}

impl Problem {
    pub(crate) fn new(path: &Path, error: Error, repairable: bool) -> Self {
        let problem = match error {
            Error::Damaged { path: cause, problem } if cause == path => problem,
            Error::Io { path: cause, source } if cause == path => source.to_string(),
            other => other.to_string(),
        };
        let file = path.file_name().unwrap_or_default().to_string_lossy().into();
        Self { file, problem, repairable }
    }
}
