//! The router: which shards could hold a window of units, with no false "none".
//!
//! Every window has one minimizer, a k-mer chosen by the window's content alone, and neighbouring
//! windows mostly share theirs. The router is a table from minimizers to the shards that have them.
//!
//! A stock phrase or an indent is in most shards, though the window around it may be in none. So a
//! router may *refine* such a crowded minimizer: it then has an entry for each of its windows too.

mod crowd;
mod gallop;
pub(crate) mod hits;
pub(crate) mod keys;
pub(crate) mod minimizers;
mod sources;
pub(crate) mod table;
pub(crate) mod verify;
pub(crate) mod writer;

const LONG_WINDOW: usize = 50;
const SHORT_WINDOW: usize = 16;

/// The windows of the routers that an index of this many shards should have.
///
/// The short one costs several times the space, and repays it only by sparing many shards a visit.
pub fn router_windows(shards: usize) -> &'static [usize] {
    if shards < 32 { &[LONG_WINDOW] } else { &[LONG_WINDOW, SHORT_WINDOW] }
}

/// A long window's minimizer has too many windows to store. The short router screens those instead.
fn refines(window: usize) -> bool {
    window <= SHORT_WINDOW
}
