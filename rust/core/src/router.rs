//! The router: which shards could hold a window of units, with no false "none".
//!
//! Every window has one minimizer, a k-mer chosen by the window's content alone, and neighbouring
//! windows mostly share theirs. The router is a table from minimizers to the shards that have them.

pub(crate) mod keys;
pub(crate) mod minimizers;
pub(crate) mod table;
pub(crate) mod writer;

/// The windows of the routers that an index of this many shards should have.
///
/// The short one costs five times the space, and repays it only by sparing many shards a visit.
pub fn router_windows(shards: usize) -> &'static [usize] {
    if shards < 32 { &[50] } else { &[50, 16] }
}
