//! Looks up every window of some stretches of units.

use std::ops::Range;

use super::minimizers::{Minimizers, Stretch, window_stretches};
use super::table::{Holders, Router};
use crate::Result;
use crate::machine::pager::Pager;

/// Look-ups in a round.
const ROUND: usize = 512;

/// Consecutive windows, by their starts, and shards that may hold them.
#[derive(Clone)]
pub struct Hit {
    /// The caller's number for the units that they lie in.
    pub owner: u32,
    pub windows: Range<u32>,
    pub holders: Holders,
}

impl Hit {
    /// Whether no window lies between this hit and the next.
    pub fn adjoins(&self, next: &Self) -> bool {
        next.windows.start <= self.windows.end && next.owner == self.owner
    }
}

/// Windows that are yet to be looked up, each with its owner and the key that they share.
#[derive(Default)]
struct Lookups {
    keys: Vec<u64>,
    places: Vec<(u32, Range<u32>)>,
}

impl Lookups {
    #[inline(always)]
    fn push(&mut self, owner: u32, offset: usize, Stretch { windows, hash }: Stretch) {
        self.keys.push(hash);
        self.places.push((owner, (offset + windows.start) as u32..(offset + windows.end) as u32));
    }

    fn clear(&mut self) {
        self.keys.clear();
        self.places.clear();
    }
}

impl Router {
    /// The hits in ranges of `units`, which ascend and come with their owners' numbers.
    ///
    /// Hits ascend too, and two that overlap are for the same windows.
    pub fn hits(
        &self,
        units: &[u16],
        ranges: impl Iterator<Item = (usize, Range<usize>)>,
        pager: &mut Pager,
    ) -> Result<Vec<Hit>> {
        let (mut hits, mut lookups) = (Vec::new(), Lookups::default());
        let mut minimizers = Minimizers::new(self.scheme);
        for (owner, range) in ranges {
            let start = range.start;
            minimizers
                .for_each(&units[range], |stretch| lookups.push(owner as u32, start, stretch));
            if lookups.keys.len() >= ROUND {
                self.add_hits(units, &lookups, &mut hits, pager)?;
                lookups.clear();
            }
        }
        self.add_hits(units, &lookups, &mut hits, pager)?;
        Ok(hits)
    }

    fn add_hits(
        &self,
        units: &[u16],
        minimizers: &Lookups,
        hits: &mut Vec<Hit>,
        pager: &mut Pager,
    ) -> Result<()> {
        let (first, mut windows) = (hits.len(), Lookups::default());
        self.for_each_found(minimizers, pager, |hit, is_refined| {
            if !is_refined {
                return hits.push(hit);
            }
            let before = windows.keys.len();
            let starts = hit.windows.start as usize..hit.windows.end as usize;
            window_stretches(units, starts, self.scheme.window)
                .for_each(|stretch| windows.push(hit.owner, 0, stretch));
            // Shards that had the minimizer before it was crowded have no entries for its windows.
            if !hit.holders.is_empty() {
                let places = windows.places[before..].iter().cloned();
                hits.extend(places.map(|(_, windows)| Hit { windows, ..hit }));
            }
        })?;
        if !windows.keys.is_empty() {
            self.for_each_found(&windows, pager, |hit, _| {
                hits.extend(Some(hit).filter(|hit| !hit.holders.is_empty()));
            })?;
            // The stable sort merges the two runs.
            hits[first..].sort_by_key(|hit| hit.windows.start);
        }
        Ok(())
    }

    #[inline(always)]
    fn for_each_found(
        &self,
        lookups: &Lookups,
        pager: &mut Pager,
        mut visit: impl FnMut(Hit, bool),
    ) -> Result<()> {
        for (keys, places) in lookups.keys.chunks(2 * ROUND).zip(lookups.places.chunks(2 * ROUND)) {
            self.look_up(keys, pager, |number, holders, is_refined| {
                let (owner, windows) = places[number].clone();
                visit(Hit { owner, windows, holders }, is_refined);
            })?;
        }
        Ok(())
    }
}
