//! Turns what routers say of a query's windows into the shards and stretches worth searching.

use std::ops::Range;

use super::ends::Task;
use crate::Result;
use crate::derived::router::hits::Hit;
use crate::derived::router::table::Router;
use crate::machine::pager::Pager;

/// Probing fewer shards in vain costs less than screening does.
const SHARDS_TO_SCREEN: usize = 4;

/// The units that the windows of adjoining hits cover.
pub fn extent(hits: &[Hit], router: &Router) -> Range<usize> {
    let (first, last) = (&hits[0].windows, &hits[hits.len() - 1].windows);
    first.start as usize..last.end as usize - 1 + router.scheme.window
}

/// Drop false hits that would cost a probe in many shards.
///
/// A window can only be in the corpus if all its parts are. `finer` has a shorter window, so it can
/// rule out a part, and with it the window.
pub fn screen(
    hits: Vec<Hit>,
    router: &Router,
    finer: &Router,
    units: &[u16],
    pager: &mut Pager,
) -> Result<Vec<Hit>> {
    let is_crowded = |hit: &Hit| hit.holders.len() >= SHARDS_TO_SCREEN;
    let mut to_check: Vec<(usize, Range<usize>)> = Vec::new();
    for hit in hits.iter().filter(|hit| is_crowded(hit)) {
        let range = extent(std::slice::from_ref(hit), router);
        match to_check.last_mut() {
            Some((_, last)) if range.start < last.end => last.end = range.end,
            _ => to_check.push((hit.owner as usize, range)),
        }
    }
    if to_check.is_empty() {
        return Ok(hits);
    }
    let found = finer.hits(units, to_check.into_iter(), pager)?;
    let possible = found.chunk_by(Hit::adjoins).map(|run| {
        let Range { start, end } = extent(run, finer);
        start as u32..(end + 1).saturating_sub(router.scheme.window) as u32
    });
    let possible: Vec<_> = possible.filter(|windows| !windows.is_empty()).collect();
    let mut kept = Vec::with_capacity(hits.len());
    for hit in hits {
        if !is_crowded(&hit) {
            kept.push(hit);
            continue;
        }
        let Range { start, end } = hit.windows;
        let later = &possible[possible.partition_point(|windows| windows.end <= start)..];
        for Range { start: first, end: last } in later.iter().take_while(|w| w.start < end) {
            kept.push(Hit { windows: start.max(*first)..end.min(*last), ..hit });
        }
    }
    Ok(kept)
}

/// Makes one task for each run of windows that a shard may hold. A match of a window lies in one.
pub struct Tasks<'a> {
    router: &'a Router,
    list: Vec<Task>,
    /// For each shard, where its last task may be in the list.
    latest: Vec<usize>,
}

impl<'a> Tasks<'a> {
    pub fn new(router: &'a Router, shards: usize) -> Self {
        Self { router, list: Vec::new(), latest: vec![usize::MAX; shards] }
    }

    pub fn into_list(self) -> Vec<Task> {
        self.list
    }

    /// As `add`, but give the widest of the tasks to the caller.
    pub fn add_all_but_widest(&mut self, hits: &[Hit]) -> Option<Task> {
        let first = self.list.len();
        self.add(hits);
        let width = |&number: &usize| self.list[number].high - self.list[number].low;
        let widest = (first..self.list.len()).max_by_key(width)?;
        Some(self.list.swap_remove(widest))
    }

    /// Add the tasks of adjoining hits.
    pub fn add(&mut self, hits: &[Hit]) {
        let (router, first) = (self.router, self.list.len());
        for Hit { owner, windows, holders } in hits {
            let ceiling = windows.end - 1 + router.scheme.window as u32;
            for shard in router.shards_in(*holders) {
                let latest = &mut self.latest[shard as usize];
                match self.list.get_mut(*latest).filter(|_| *latest >= first) {
                    Some(run) if run.shard == shard && run.high >= windows.start => {
                        (run.high, run.ceiling) = (windows.end, ceiling);
                    }
                    _ => {
                        *latest = self.list.len();
                        self.list.push(Task::new(shard, *owner, windows.clone(), ceiling));
                    }
                }
            }
        }
    }
}

/// The shards that may hold all of `units`, which are a window or longer, ascending.
pub fn shards_holding(router: &Router, units: &[u16], pager: &mut Pager) -> Result<Vec<usize>> {
    let start = (units.len() - router.scheme.window) / 2;
    let hits = router.hits(units, [(0, start..start + router.scheme.window)].into_iter(), pager)?;
    let shards = hits.iter().flat_map(|hit| router.shards_in(hit.holders));
    let mut shards: Vec<_> = shards.map(|shard| shard as usize).collect();
    shards.sort_unstable();
    shards.dedup();
    Ok(shards)
}
