//! The shortcut through periodic queries, such as one word repeated for longer than in the corpus.
//!
//! There every start has a long match and an end of its own, so probes would take quadratic time.
//! But if a match and the unit that stops it also stand one period earlier in the query, the match
//! from there has the same length, and needs no probe.

use std::ops::Range;

use crate::machine::compare::{common_prefix, common_suffix};
use crate::units::is_trail;

/// Below this many units of match, or of starts, probing is cheap enough.
const WORTHWHILE: usize = 32;

/// Starts whose matches are those of the starts one period later.
pub struct Repeat {
    pub starts: Range<u32>,
    period: u32,
    /// The query is periodic at least this far.
    limit: u32,
}

impl Repeat {
    /// Those of the `open` starts that need no probe, given a later match that the next unit stops.
    #[inline(always)]
    pub fn before(units: &[u16], open: Range<u32>, matched: Range<u32>) -> Option<Self> {
        if matched.len() < WORTHWHILE || open.len() < WORTHWHILE {
            return None;
        }
        let (start, low) = (matched.start as usize, open.start as usize);
        let longest = (matched.len() / 2).min(open.len() / 4);
        let period = shortest_period(&units[start..=matched.end as usize], longest)?;
        let reach = common_suffix(&units[low..start], &units[low + period..start + period]);
        let period = period as u32;
        let starts = matched.start - reach as u32..open.end.min(matched.start + 1 - period);
        (!starts.is_empty()).then_some(Self { starts, period, limit: matched.end })
    }

    pub fn copy_ends(&self, ends: &mut [u32], units: &[u16]) {
        // Another shard's match may run past the periodic stretch, and is cut to whole tokens.
        let limit = self.limit - u32::from(is_trail(units[self.limit as usize]));
        for start in self.starts.clone().rev() {
            let later = ends[(start + self.period) as usize].min(limit);
            let known = &mut ends[start as usize];
            *known = later.saturating_sub(self.period).max(*known);
        }
    }
}

pub(super) fn shortest_period(units: &[u16], longest: usize) -> Option<usize> {
    let mut period = 1;
    while period <= longest {
        let same = common_prefix(units, &units[period..], units.len());
        if period + same == units.len() {
            return Some(period);
        }
        // By Fine and Wilf, a period up to `same` would have made this one hold too.
        period = period.max(same) + 1;
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shortest_period_is_found() {
        let mut rng = fastrand::Rng::with_seed(7);
        for _ in 0..20_000 {
            let word: Vec<u16> = (0..rng.u8(1..12)).map(|_| u16::from(rng.u8(0..4) == 0)).collect();
            let mut units: Vec<u16> = word.into_iter().cycle().take(rng.usize(1..40)).collect();
            let place = rng.usize(0..units.len());
            units[place] ^= u16::from(rng.bool());
            let longest = units.len() / 2;
            let naive = (1..=longest).find(|&p| units[p..] == units[..units.len() - p]);
            assert_eq!(shortest_period(&units, longest), naive);
        }
    }
}
