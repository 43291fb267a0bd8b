//! The decoding guard: which tokens may not come next.
//!
//! [`Sequences`] takes one step of a batch. It keeps each sequence's state, asks [`terms`] and
//! [`copies`] what to ban, and tells the [`Scores`], which stay wherever the model put them.

pub mod copies;
mod runs;
mod sequences;
mod symbol;
pub mod terms;
mod token_tree;
mod vocabulary;

pub use runs::Runs;
pub use sequences::{Bans, Contexts, Scores, Sequences};
pub use vocabulary::ModelVocabulary;

/// Only the caller's index, tokenizer and scores can fail, each with its own error.
pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Token ids that many sequences may share.
pub type Ids = std::sync::Arc<[u32]>;
