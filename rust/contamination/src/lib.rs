//! Finds the items of benchmarks in a stream of documents.
//!
//! Items and documents are both reduced to their *letters* (`letters.rs`), so that case, spacing,
//! punctuation and markup play no part. A table holds short runs of each item's letters, its
//! *seeds*. Where a document has some, the item is aligned with it (`text.rs`), and `items.rs`
//! judges whether enough is there. The published n-gram rules (`rules.rs`) are applied in the same
//! pass, to the document as it is. The tests and the naive twins are in Python.

mod items;
mod letters;
mod rivals;
mod rules;
mod scanner;
mod sharing;
mod table;
mod text;

pub use items::{Item, Items};
pub use scanner::{Hit, Scanner, Seen};
