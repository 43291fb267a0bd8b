//! Takes a batch through the shards: which routers to ask, and in what order to do the rest.

use std::cmp::Reverse;
use std::ops::Range;

use super::ends::{Ends, Task};
use super::routing::Tasks;
use super::{Queries, Searcher, Stop, routing};
use crate::Result;
use crate::derived::router::hits::Hit;
use crate::derived::router::table::Router;
use crate::machine::parallel;

/// Tokens that a thread takes at a time: few enough for their state to stay in its cache.
const LARGEST_CHUNK: usize = 1 << 16;
/// Tokens whose search repays starting a thread, with a router and without.
const SMALLEST_ROUTED_CHUNK: usize = 1 << 14;
const SMALLEST_CHUNK: usize = 1 << 11;

pub struct Sweep<'a> {
    pub searcher: &'a Searcher,
    pub min_length: usize,
    /// Whether a match stops mattering once a longer one is found.
    pub only_longest: bool,
    pub stop: Stop<'a>,
}

/// A chunk under way, and those of its queries that are not settled.
struct ChunkState {
    ends: Ends,
    open: Vec<usize>,
}

impl Sweep<'_> {
    /// A batch's division among threads.
    pub fn chunks<'q>(&self, queries: Queries<'q>) -> Result<Vec<Queries<'q>>> {
        self.searcher.admit(queries)?;
        let smallest = if self.router().is_some() { SMALLEST_ROUTED_CHUNK } else { SMALLEST_CHUNK };
        let threads = self.searcher.threads;
        let share = if threads > 1 { queries.tokens() / (8 * threads) } else { usize::MAX };
        Ok(queries.chunks(share.clamp(smallest, LARGEST_CHUNK), LARGEST_CHUNK))
    }

    /// Settle every chunk in every shard, and give each to `finish` with what came with it.
    pub fn run<'q, T: Send, R: Send>(
        &self,
        chunks: Vec<(Queries<'q>, T)>,
        finish: impl Fn(&Ends, Queries<'q>, T) -> R + Sync,
    ) -> Result<Vec<R>> {
        let Searcher { shards, threads, .. } = self.searcher;
        if self.router().is_none() && chunks.len() > 1 && shards.len() > 1 {
            let settled = self.shard_by_shard(chunks.iter().map(|(chunk, _)| *chunk).collect())?;
            return parallel::map(*threads, settled.into_iter().zip(chunks), |(done, chunk)| {
                Ok(finish(&done.ends, chunk.0, chunk.1))
            });
        }
        if let (None, [shard]) = (self.router(), shards.as_slice()) {
            let tokens = chunks.iter().map(|(chunk, _)| chunk.tokens()).sum();
            shard.prepare_for(self.expected_probes(tokens), self.stop)?;
        }
        parallel::map(*threads, chunks.into_iter(), |(chunk, extra)| {
            let mut state = self.begin(chunk)?;
            match self.router() {
                Some(router) => self.settle_routed(&mut state, router)?,
                None => self.settle_in(&mut state, 0..shards.len())?,
            }
            Ok(finish(&state.ends, chunk, extra))
        })
    }

    /// Finish each shard for the whole batch, so that an index larger than memory is read once.
    fn shard_by_shard(&self, chunks: Vec<Queries<'_>>) -> Result<Vec<ChunkState>> {
        let Searcher { shards, threads, .. } = self.searcher;
        let mut chunks = parallel::map(*threads, chunks.into_iter(), |chunk| self.begin(chunk))?;
        let open_units = chunks.iter().flat_map(|ChunkState { ends, open }| {
            open.iter().map(|&query| ends.spelled.range(query).len())
        });
        let probes = self.expected_probes(open_units.sum());
        for (number, shard) in shards.iter().enumerate() {
            shard.prepare_for(probes, self.stop)?;
            let settle = |state| self.settle_in(state, number..number + 1);
            parallel::map(*threads, chunks.iter_mut(), settle)?;
        }
        Ok(chunks)
    }

    fn router(&self) -> Option<&Router> {
        self.searcher.router_for(self.min_length)
    }

    /// About how many probes this many tokens need in one shard, with no router.
    fn expected_probes(&self, tokens: usize) -> usize {
        tokens / self.min_length.max(if self.only_longest { 10 } else { 2 })
    }

    /// Start on a chunk. A long match, if a router finds one, spares the search for short ones.
    fn begin(&self, chunk: Queries<'_>) -> Result<ChunkState> {
        let threshold = u32::try_from(self.min_length).unwrap_or(u32::MAX);
        let ends = Ends::new(chunk, threshold, self.only_longest);
        let mut state = ChunkState { ends, open: (0..chunk.len()).collect() };
        if !self.only_longest || self.searcher.shards.len() == 1 {
            return Ok(state);
        }
        for router in self.searcher.routers.iter().filter(|r| r.scheme.window > self.min_length) {
            let window = router.scheme.window as u32;
            state.open.iter().for_each(|&query| state.ends.thresholds[query] = window);
            self.settle_routed(&mut state, router)?;
            let ChunkState { ends, open } = &mut state;
            open.retain(|&query| ends.longest[query] < window);
            open.iter().for_each(|&q| ends.thresholds[q] = threshold.max(ends.longest[q]));
        }
        Ok(state)
    }

    fn settle_routed(
        &self,
        ChunkState { ends, open }: &mut ChunkState,
        router: &Router,
    ) -> Result<()> {
        let (Searcher { shards, routers, .. }, units) = (self.searcher, &ends.spelled.units);
        let pager = &mut self.searcher.pager(self.stop);
        let ranges = open.iter().map(|&query| (query, ends.spelled.range(query)));
        let mut hits = router.hits(units, ranges, pager)?;
        if let Some(finer) = routers.iter().find(|r| r.scheme.window < router.scheme.window) {
            hits = routing::screen(hits, router, finer, units, pager)?;
        }
        let mut runs: Vec<&[Hit]> = hits.chunk_by(Hit::adjoins).collect();
        let mut tasks = Tasks::new(router, shards.len());
        if shards.len() == 1 {
            runs.into_iter().for_each(|run| tasks.add(run));
            return ends.settle(shards, tasks.into_list().into_iter(), pager);
        }
        // What one shard finds often settles the others with no probe. So the widest task of each
        // run is settled first. If only the longest match matters, that is one task for each query.
        let width = |run: &[Hit]| routing::extent(run, router).len();
        let (mut leading, mut narrower) = (Vec::new(), Vec::new());
        for group in runs.chunk_by_mut(|a, b| self.only_longest && a[0].owner == b[0].owner) {
            let (_, widest, others) = group.select_nth_unstable_by_key(0, |r| Reverse(width(r)));
            leading.extend(tasks.add_all_but_widest(widest));
            narrower.extend_from_slice(others);
        }
        ends.settle(shards, leading.into_iter(), pager)?;
        narrower.retain(|run| width(run) >= ends.thresholds[run[0].owner as usize] as usize);
        narrower.into_iter().for_each(|run| tasks.add(run));
        let mut tasks = tasks.into_list();
        tasks.retain(|task| ends.is_open(task));
        // Probes of one shard then share its cached pages.
        tasks.sort_unstable_by_key(|task| task.shard);
        ends.settle(shards, tasks.into_iter(), pager)
    }

    fn settle_in(
        &self,
        ChunkState { ends, open }: &mut ChunkState,
        shards: Range<usize>,
    ) -> Result<()> {
        let ranges: Vec<_> = open.iter().map(|&query| (query, ends.spelled.range(query))).collect();
        let tasks = shards.flat_map(|shard| {
            ranges.iter().map(move |&(query, Range { start, end })| {
                Task::new(shard as u32, query as u32, start as u32..end as u32, end as u32)
            })
        });
        ends.settle(&self.searcher.shards, tasks, &mut self.searcher.pager(self.stop))
    }
}
