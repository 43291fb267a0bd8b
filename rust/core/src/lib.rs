//! Finds runs of token ids in a corpus that may be far larger than memory.
//!
//! An index is a folder. It holds *shards*, each with some documents and their suffix array, and a
//! *manifest* that lists them. Files are written once and then mapped, so opening reads almost
//! nothing and a query reads only the pages that it needs. Tokenizing text is the caller's job.
//!
//! # Building, opening and querying
//!
//! ```
//! use memindex_core::{Index, Label, Manifest, Options, Queries, ShardWriter, Span, folder};
//!
//! # let temporary = tempfile::tempdir().unwrap();
//! # let path = temporary.path();
//! // Collect documents in memory. `finish` sorts them and writes the shard's files.
//! let mut writer = ShardWriter::default();
//! for (row, tokens) in [(0, [5u32, 6, 7, 8]), (1, [7, 8, 9, 7])] {
//!     writer.begin_document(Label { source: b"example.jsonl", row, ..Label::default() })?;
//!     writer.extend(&tokens)?;
//! }
//! let shard = writer.finish(&path.join(folder::fresh_name("shard")?), 0)?.sync()?;
//!
//! // Readers see nothing until the commit, which here uses one thread.
//! Manifest { shards: vec![shard], ..Manifest::default() }.commit(path, 1)?;
//!
//! let index = Index::open(path, Options::default())?;
//! assert_eq!(index.manifest().documents(), 2);
//!
//! // Queries come in batches, end to end. These two are [7, 8] and [1, 6, 7, 8, 9].
//! let queries = Queries::new(&[7, 8, 1, 6, 7, 8, 9], &[0, 2, 7])?;
//! // A long call asks this now and then whether to stop.
//! let never = &|| false;
//! assert_eq!(index.query(|searcher| searcher.count(queries, never))?, [2, 0]);
//!
//! // The matches of 3 tokens or more. None crosses from one document to the next.
//! let spans = index.query(|searcher| searcher.scan(queries, 3, never))?;
//! let span = |start| Span { query: 1, start, length: 3 };
//! assert_eq!(spans, [span(1), span(2)]);
//! # Ok::<(), memindex_core::Error>(())
//! ```
//!
//! [`Searcher`] lists the other queries. Their answers do not depend on shards or threads.
//!
//! # Changing an index
//!
//! Read its [`Manifest`], write new shards, change the list of shards, and commit. An [`Index`] that
//! is open keeps the state that it opened. Readers need no lock, but the caller must ensure that
//! nobody else writes during a commit.
//!
//! # Damage
//!
//! Each page of a shard is checked against a checksum when a query first reads it. [`Index::query`]
//! fails if one was bad, or if a file was truncated or overwritten since it was opened. To survive a
//! truncation, the crate handles SIGBUS for its own mappings, and passes any other on.
//!
//! # Costs and limits
//!
//! - A shard is sorted on one thread in about 6.3 bytes per token ([`shard_memory`]). Write several
//!   at once to use more cores, and then [`merge_shards`] on all of them, in about 2.5 bytes per
//!   token ([`merge_memory`]). On disk an index takes about 6 bytes per token ([`estimate_size`]).
//! - A search for 50 tokens or more visits only the shards that may hold them. Most others visit
//!   every shard, so few large shards are quicker than many small ones.
//! - Ids run up to [`MAX_ID`]. A larger one in a query matches nothing.
//! - A document that is too long for one shard is split, which limits queries: see [`OVERLAP`].

#[cfg(not(all(unix, target_endian = "little", target_pointer_width = "64")))]
compile_error!("memindex maps its files as they are, which takes a 64-bit little-endian Unix");

mod bisection;
mod derived;
mod error;
mod index;
mod machine;
mod search;
mod shard;
mod storage;
mod units;

#[doc(hidden)] // Tests write routers that no commit would.
pub use derived::router::{verify::verify_router, writer::write_router};
pub use derived::{DerivedEntry, Size, prepare_shard};
pub use error::{Error, Problem, Result};
pub use index::manifest::{Loss, Manifest, TokenizerEntry};
pub use index::{Index, Options, estimate_size, folder};
pub use machine::memory::reserve;
pub use machine::parallel;
pub use search::{
    Matching, Occurrence, Queries, Score, Search, Searcher, ShellPattern, Sought, Span, Stop,
    Strings, Vocabulary, maximal_spans,
};
pub use shard::ShardEntry;
pub use shard::merge::{MAX_MERGED_UNITS, MergeInput, Progress, merge_memory, merge_shards};
pub use shard::suffixes::shard_memory;
pub use shard::text::{Label, Summary, Text};
pub use shard::verify::verify_shard;
pub use shard::writer::{OVERLAP, ShardWriter, UnsyncedShard};
pub use units::{FIRST_WIDE_ID, MAX_ID};

/// The newest format of an index that this release reads, and the one that it writes.
pub const FORMAT_VERSION: u64 = 2;
