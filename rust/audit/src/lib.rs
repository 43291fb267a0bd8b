//! The per-token loops of `memindex check`, on one generation at a time.
//!
//! Nothing here touches an index. The tests are in Python, beside the naive twins.

mod align;
mod counting;
mod echo;
mod hashing;
mod ngrams;
mod sensitive;
mod sightings;
mod spans;

pub use align::{Block, MAX_GAP, extend};
pub use counting::counting_share;
pub use echo::Prompt;
pub use ngrams::{NgramCounter, NgramTotals};
pub use sensitive::{Sensitive, find_sensitive};
pub use spans::{Label, Verdict, covered, label_spans};
