use std::io;
use std::path::{Path, PathBuf};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error("{}: {problem}; run `memindex verify`", path.display())]
    Damaged { path: PathBuf, problem: String },
    #[error(
        "{}: has format {found}, and this memindex reads up to {}: upgrade memindex",
        path.display(), crate::FORMAT_VERSION
    )]
    NewerFormat { path: PathBuf, found: u64 },
    #[error(
        "not enough memory for {0} bytes: lower --memory or --shard-tokens, or send fewer queries"
    )]
    OutOfMemory(usize),
    #[error("{0}")]
    Argument(String),
    #[error("cancelled")]
    Cancelled,
}

impl Error {
    /// The message without its advice to verify, for a report of doing so.
    pub fn problem(&self) -> String {
        match self {
            Self::Damaged { path, problem } => format!("{}: {problem}", path.display()),
            other => other.to_string(),
        }
    }

    pub(crate) fn damaged(path: &Path, problem: impl Into<String>) -> Self {
        Self::Damaged { path: path.into(), problem: problem.into() }
    }

    pub(crate) fn io(path: &Path) -> impl Fn(io::Error) -> Self {
        move |source| Self::Io { path: path.into(), source }
    }
}
