//! Stopping terms.
//!
//! Text becomes folded symbols, which a `scanner` matches against a `trie` of the terms' spellings,
//! and `near` against their misspellings. [`TermBans`] asks both about every token of a vocabulary,
//! and [`TermFilter`] asks them about a stream, so the two cannot disagree.

mod bans;
mod filter;
mod near;
mod scanner;
mod trie;

pub use bans::TermBans;
pub(crate) use bans::TermState;
pub use filter::TermFilter;
pub use near::NearSpellings;
pub use trie::{Spellings, Trie};

use std::hash::Hash;
use std::sync::{Mutex, PoisonError};

use foldhash::HashMap;

/// Remembers a bounded number of results.
struct Memo<K, V>(Mutex<HashMap<K, V>>);

impl<K: Hash + Eq, V: Clone> Memo<K, V> {
    const MOST: usize = 1 << 16;

    fn new() -> Self {
        Memo(Mutex::default())
    }

    fn get(&self, key: K, work: impl FnOnce() -> V) -> V {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if known.len() >= Self::MOST {
            known.clear();
        }
        known.entry(key).or_insert_with(work).clone()
    }
}
