//! The index: sharded suffix arrays over token ids, how they are stored, and how they are searched.

#[cfg(not(all(unix, target_endian = "little", target_pointer_width = "64")))]
compile_error!("memindex maps its files as they are, which takes a 64-bit little-endian Unix");

mod error;
mod machine;
mod router;
mod search;
mod shard;
mod storage;
mod units;

pub use error::{Error, Result};
pub use machine::memory::reserve;
pub use machine::parallel;
pub use router::keys::write_keys;
pub use router::router_windows;
pub use router::table::router_is_current;
pub use router::verify::verify_router;
pub use router::writer::write_router;
pub use search::{Occurrence, Queries, Searcher, Span, Stop, maximal_spans};
pub use shard::SHARD_SUFFIXES;
pub use shard::suffixes::{rederive_shard, shard_memory};
pub use shard::text::{Label, Summary, Text, combine_content_hashes};
pub use shard::verify::verify_shard;
pub use shard::writer::ShardWriter;
pub use units::{FIRST_WIDE_ID, MAX_ID};

/// The newest format that this release reads, and the one that it writes.
pub const FORMAT_VERSION: u64 = 1;
