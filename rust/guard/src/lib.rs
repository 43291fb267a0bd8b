//! The per-token and per-vocabulary loops of the decoding guard.
//!
//! Text becomes folded symbols (`symbol`), which a `scanner` matches against a `trie` of terms.
//! [`TermBans`] asks that scanner about every token of a [`ModelVocabulary`], and [`TermFilter`]
//! asks it about a stream, so the two cannot disagree. [`windows`] cuts out the runs of tokens that
//! are counted in the index to detect a copy.

mod bans;
mod filter;
mod scanner;
mod symbol;
mod trie;
mod vocabulary;
pub mod windows;

pub use bans::TermBans;
pub use filter::TermFilter;
pub use symbol::Place;
pub use trie::Trie;
pub use vocabulary::ModelVocabulary;
