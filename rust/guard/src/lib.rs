//! The per-token and per-vocabulary loops of the decoding guard.
//!
//! Text becomes folded symbols (`symbol`), which a `scanner` walks through a `trie` of terms.
//! [`TermBans`] asks that scanner about every token of a [`Vocabulary`], and [`TermFilter`] asks it
//! about a stream, so the two cannot disagree. [`windows`] cuts the index queries that detect a copy.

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
pub use vocabulary::Vocabulary;
