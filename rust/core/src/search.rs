//! Queries over a set of shards.
//!
//! `matches`, `occurrences`, `following`, `infinigram`, `boolean` and `documents` are the queries.
//! They rest on `probe`, which finds one run of units in one shard.
//!
//! To match parts of a query, `ends` chooses the few probes that settle every start, `routing` the
//! shards worth probing, and `sweep` the order of it all. A whole query is found by `phrases` if it
//! is token ids, and by `strings` if it is text.

mod boolean;
mod documents;
mod ends;
mod finder;
mod following;
mod infinigram;
mod matches;
mod occurrences;
mod phrases;
mod places;
mod probe;
mod queries;
mod repeats;
mod routing;
mod strings;
mod sweep;

use std::path::{Path, PathBuf};

pub use boolean::{Matching, Search, ShellPattern};
pub use infinigram::Score;
pub use matches::{Span, maximal_spans};
pub use occurrences::{Occurrence, Sought};
pub use queries::Queries;
pub use strings::{Strings, Vocabulary};

use crate::derived::router::table::Router;
use crate::machine::pager::{Coldness, Pager};
use crate::shard::Shard;
use crate::storage::container::Container;
use crate::{Error, Result};

/// Asked between rounds of work, from any thread. True ends the call with `Error::Cancelled`.
pub type Stop<'a> = &'a (dyn Fn() -> bool + Sync);

/// Positions within a query are 32-bit, and a token is up to two units.
const MAX_QUERY_TOKENS: usize = 1 << 30;

/// The queries of an open index. [`crate::Index::query`] lends one.
pub struct Searcher {
    pub(crate) shards: Vec<Shard>,
    first_documents: Vec<usize>,
    hints: Vec<finder::Hints>,
    /// Longest window first.
    routers: Vec<Router>,
    threads: usize,
    max_query_tokens: usize,
    coldness: Coldness,
}

impl Searcher {
    /// Open shards, each given with the number of its first document, in the order of those.
    /// Only tests call this: without [`crate::Index`], nothing reports damage.
    #[doc(hidden)]
    pub fn open(
        shards: &[(PathBuf, usize)],
        routers: &[impl AsRef<Path>],
        threads: usize,
        max_query_tokens: Option<usize>,
    ) -> Result<Self> {
        let first_documents = shards.iter().map(|&(_, first)| first).collect();
        let shards =
            shards.iter().map(|(stem, _)| Shard::open(stem)).collect::<Result<Vec<_>>>()?;
        let texts: Vec<_> = shards.iter().map(|shard| &shard.text).collect();
        let routers =
            routers.iter().filter_map(|path| Router::open(path.as_ref(), &texts).transpose());
        let mut routers = routers.collect::<Result<Vec<_>>>()?;
        routers.sort_by_key(|router| std::cmp::Reverse(router.scheme.window));
        Ok(Self {
            hints: shards.iter().map(|_| finder::Hints::new()).collect(),
            shards,
            first_documents,
            routers,
            threads: threads.clamp(1, 1 << 12),
            max_query_tokens: max_query_tokens.unwrap_or(usize::MAX).min(MAX_QUERY_TOKENS),
            coldness: Coldness::default(),
        })
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = &Container> + Clone {
        let routers = self.routers.iter().map(|router| &router.file);
        self.shards.iter().flat_map(Shard::files).chain(routers)
    }

    fn pager<'a>(&'a self, stop: Stop<'a>) -> Pager<'a> {
        Pager::new(&self.coldness, stop)
    }

    /// The most selective router that misses no match of this many units.
    fn router_for(&self, length: usize) -> Option<&Router> {
        self.routers.iter().find(|router| router.scheme.window <= length)
    }

    fn admit(&self, queries: Queries<'_>) -> Result<()> {
        let most = self.max_query_tokens;
        if queries.tokens() <= most {
            return Ok(());
        }
        match queries.iter().enumerate().find(|(_, query)| query.len() > most) {
            None => Ok(()),
            Some((number, query)) => Err(Error::Argument(format!(
                "query {number} has {} tokens, and this index takes up to {most}: send it in \
                 overlapping parts",
                query.len()
            ))),
        }
    }
}
