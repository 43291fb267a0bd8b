//! The per-token loops of `memindex check`, on one generation at a time.
//!
//! Nothing here touches an index. The tests are in Python, beside the naive twins.

mod align;
mod counting;
mod echo;
mod filter;
mod hashing;
mod near;
mod ngrams;
mod seeds;
mod sensitive;
mod sightings;
mod spans;
mod stripped;

pub use align::{EDIT_COST, IN_STEP, MAX_GAP, chain};
pub use counting::counting_share;
pub use echo::Prompt;
pub use filter::{Collector, CopyFilter, Limits, Record};
pub use near::{Alignment, Anchor, Rules, align};
pub use ngrams::{Generation, NgramCounter, NgramTotals};
pub use seeds::{best_seeds, broken_stretches};
pub use sensitive::{Sensitive, find_sensitive};
pub use spans::{SpanLabel, Verdict, label_spans, without_echo};
pub use stripped::{Stripped, TokenBytes, is_layout};
