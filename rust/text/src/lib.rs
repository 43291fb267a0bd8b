//! Text to token ids, the same way for a corpus and for its queries.
//!
//! Text is optionally [folded](fold), cut into overlapping windows, and given to an [`Engine`]; the
//! windows' ids are joined into those that the whole text would get. [`Encoder::char_ranges`] leads
//! back from ids to the caller's characters. The tests are in Python, where the reference is.

mod abridge;
mod align;
mod behaviour;
mod characters;
mod definition;
mod encoder;
mod engine;
mod fast;
pub mod fold;
mod parallel;
mod seam;
mod token_bytes;

use std::ops::Range;

pub use behaviour::Behaviour;
pub use encoder::{Encoded, Encoder, Stream};
pub use engine::{Engine, Reference};
pub use token_bytes::TokenBytes;

/// Why text could not be tokenized.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// An engine refused a definition or a text.
    #[error("{0}")]
    Engine(String),
    /// The reference failed, with its own error.
    #[error("{0}")]
    Reference(Box<dyn std::error::Error + Send + Sync>),
    /// Too long a stretch, which starts as given, has no place to cut it.
    #[error(
        "a text has over {} MiB in which this tokenizer finds no break, starting {:?}",
        seam::LONGEST_WINDOW >> 20,
        .0
    )]
    Unbroken(String),
    /// Ids could not be laid along a text.
    #[error("these ids are not the ones that the tokenizer gives this text")]
    OtherIds,
    /// A range does not lie within a text of so many tokens.
    #[error("tokens {0:?} are not within the text, which has {1}")]
    Range(Range<usize>, usize),
}

impl Error {
    fn engine(cause: impl ToString) -> Self {
        Self::Engine(cause.to_string())
    }
}

/// The result of tokenizing.
pub type Result<T> = std::result::Result<T, Error>;
