//! Compares any two suffixes of a text in bounded time, however much they share.
//!
//! The suffixes at some residues modulo `PERIOD` are sorted beforehand. The residues form a
//! *difference cover*: for any two positions, some step below `PERIOD` takes both to a sampled one.
//! So two suffixes are compared up to that step, and then their samples' ranks decide. The method is
//! from Kärkkäinen's blockwise suffix sorting.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use libsais::SuffixArrayConstruction;

use crate::machine::compare::common_prefix;
use crate::machine::memory::{prefetch, reserve};
use crate::machine::parallel;
use crate::units::{FIRST_UNUSED, SEPARATOR, starts_token};
use crate::{Error, Result};

/// A larger one makes the sample smaller, and comparisons of repeated text longer.
const R: usize = 6;
const PERIOD: usize = 24 * R * R + 36 * R + 13;
const SAMPLED: usize = 6 * R + 4;
/// Zeroes after the text, so that no comparison needs to know where it ends.
pub const PADDING: usize = 2 * PERIOD;
/// Cache lines of each suffix that a long comparison asks for at once.
const LINES_AHEAD: usize = 8;
/// How many extents can have a separator of their own.
pub const MAX_EXTENTS: usize = 768;

/// The sampled residues: a Wichmann ruler, as Colbourn and Ling use it.
const COVER: [usize; SAMPLED] = {
    let gaps =
        [(1, R), (R + 1, 1), (2 * R + 1, R), (4 * R + 3, 2 * R + 1), (2 * R + 2, R + 1), (1, R)];
    let (mut cover, mut next, mut kind) = ([0; SAMPLED], 1, 0);
    while kind < gaps.len() {
        let (gap, end) = (gaps[kind].0, next + gaps[kind].1);
        while next < end {
            cover[next] = cover[next - 1] + gap;
            next += 1;
        }
        kind += 1;
    }
    cover
};

pub struct Order {
    /// The text, with its padding.
    units: Vec<u16>,
    /// The rank of each sampled suffix, counted from 1, in the order of their positions.
    ranks: Vec<AtomicU32>,
    /// For each distance modulo `PERIOD`, the places in `COVER` of two residues that far apart.
    pairs: Vec<[u8; 2]>,
}

/// Called often. An error stops the work.
pub type GoOn<'a> = &'a (dyn Fn() -> Result<()> + Sync);

impl Order {
    /// Each of the ascending `extents` gets a separator of its own. So suffixes from two of them
    /// differ by the end of a document at the latest, and the earlier extent's comes first.
    pub fn new(
        mut units: Vec<u16>,
        extents: &[Range<usize>],
        threads: usize,
        go_on: GoOn,
    ) -> Result<Self> {
        for (extent, separator) in extents.iter().zip(FIRST_UNUSED..) {
            units[extent.clone()].iter_mut().for_each(|unit| *unit = separator.min(*unit));
        }
        let len = units.len();
        units.resize(len + PADDING, 0);
        let samples = len / PERIOD * SAMPLED + COVER.partition_point(|&at| at < len % PERIOD);
        let mut ranks = Vec::new();
        reserve(&mut ranks, samples)?;
        ranks.resize_with(samples, AtomicU32::default);
        let mut pairs = vec![[0; 2]; PERIOD];
        for (a, b) in (0..SAMPLED).flat_map(|a| (0..SAMPLED).map(move |b| (a, b))) {
            pairs[(COVER[b] + PERIOD - COVER[a]) % PERIOD] = [a as u8, b as u8];
        }
        let order = Self { units, ranks, pairs };
        order.rank_samples(threads, go_on).map(|()| order)
    }

    /// The text as it was given.
    pub fn into_units(mut self) -> Vec<u16> {
        self.units.truncate(self.len());
        for unit in &mut self.units {
            *unit = if *unit >= FIRST_UNUSED { SEPARATOR } else { *unit };
        }
        self.units
    }

    pub fn len(&self) -> usize {
        self.units.len() - PADDING
    }

    /// With the padding.
    #[inline(always)]
    pub fn units(&self) -> &[u16] {
        &self.units
    }

    #[inline(always)]
    pub fn compare(&self, a: usize, b: usize) -> Ordering {
        const USUALLY_ENOUGH: usize = 16;
        self.compare_units(a, b, USUALLY_ENOUGH)
            .then_with(|| self.compare_alike(a, b, USUALLY_ENOUGH))
    }

    /// The suffixes that start within `part`, in order. It takes 12 bytes for each of its units.
    ///
    /// The sorter sees only the part. So each unit is marked with whether its suffix is above the
    /// one just after the part, and a last symbol stands for that suffix (as in SAscan).
    pub fn sort(&self, part: Range<usize>) -> Result<Vec<usize>> {
        let symbol =
            |at: usize| 3 * i32::from(self.units[at]) + 1 + self.compare(at, part.end) as i32;
        let mut symbols: Vec<_> = (part.start..part.end + 1).map(symbol).collect();
        let sorter = SuffixArrayConstruction::for_text_mut(&mut symbols).in_owned_buffer32();
        let sorted = sorter.single_threaded().run().map_err(|_| Error::OutOfMemory(8 * part.len()));
        let offsets = sorted?.into_vec();
        drop(symbols);
        let positions = offsets.into_iter().map(|offset| part.start + offset as usize);
        Ok(positions.filter(|&at| at < part.end && starts_token(self.units[at])).collect())
    }

    /// Compare suffixes that are known to share `shared` units, which is less than `PERIOD`.
    pub fn compare_alike(&self, a: usize, b: usize, shared: usize) -> Ordering {
        let distance = (b % PERIOD + PERIOD - a % PERIOD) % PERIOD;
        let [slot_a, slot_b] = self.pairs[distance].map(usize::from);
        let step = (COVER[slot_a] + PERIOD - a % PERIOD) % PERIOD;
        let samples = [(a, slot_a), (b, slot_b)].map(|(at, n)| (at + step) / PERIOD * SAMPLED + n);
        samples.iter().for_each(|&sample| prefetch(self.ranks.as_ptr().wrapping_add(sample)));
        for offset in (shared..step).step_by(32).take(LINES_AHEAD) {
            prefetch(self.units.as_ptr().wrapping_add(a + offset + 31));
            prefetch(self.units.as_ptr().wrapping_add(b + offset + 31));
        }
        self.compare_units(a + shared, b + shared, step.saturating_sub(shared))
            .then_with(|| self.rank(samples[0]).cmp(&self.rank(samples[1])))
    }

    #[inline(always)]
    fn compare_units(&self, a: usize, b: usize, limit: usize) -> Ordering {
        let (a, b) = (&self.units[a..], &self.units[b..]);
        let same = common_prefix(a, b, limit);
        if same == limit { Ordering::Equal } else { a[same].cmp(&b[same]) }
    }

    /// A suffix past the end of the text is empty, and comes first.
    fn rank(&self, sample: usize) -> u32 {
        self.ranks.get(sample).map_or(0, |rank| rank.load(Relaxed))
    }

    /// Sort the samples by their first `PERIOD` units. Those that tie are then sorted by the ranks
    /// of the samples one period later, then two, then four, until none do.
    fn rank_samples(&self, threads: usize, go_on: GoOn) -> Result<()> {
        let (mut sorted, ends) = self.samples_by_first_unit();
        let (mut rest, mut start) = (sorted.as_mut_slice(), 0);
        let buckets = ends.into_iter().map(|end| {
            let first = std::mem::replace(&mut start, end);
            (first, rest.split_off_mut(..end - first).unwrap_or_default())
        });
        let by_text = |a, b| self.compare_units(position_of(a), position_of(b), PERIOD);
        let sort = |(first, bucket)| go_on().map(|()| self.refine(first, bucket, by_text));
        let mut ties = parallel::map(threads, buckets, sort)?.concat();
        let mut later = SAMPLED;
        while !ties.is_empty() {
            let later_rank = |sample: u32| self.rank(sample as usize + later);
            for Range { start, end } in std::mem::take(&mut ties) {
                go_on()?;
                let group = &mut sorted[start as usize..end as usize];
                let by_rank = |a, b| later_rank(a).cmp(&later_rank(b));
                ties.extend(self.refine(start as usize, group, by_rank));
            }
            later *= 2;
        }
        Ok(())
    }

    /// The samples, and where those with each first unit end.
    fn samples_by_first_unit(&self) -> (Vec<u32>, Vec<usize>) {
        let samples = 0..self.ranks.len() as u32;
        let first_unit = |sample| usize::from(self.units[position_of(sample)]);
        let mut next = vec![0; 1 << 16];
        samples.clone().for_each(|sample| next[first_unit(sample)] += 1);
        next.iter_mut().fold(0, |total, count| total + std::mem::replace(count, total));
        let mut sorted = vec![0; samples.len()];
        for sample in samples {
            let slot = &mut next[first_unit(sample)];
            sorted[*slot] = sample;
            *slot += 1;
        }
        next.dedup();
        (sorted, next)
    }

    /// Sort a group of samples that `first` others come before, and rank them. Those that still tie
    /// share a rank, and their places are returned.
    fn refine(
        &self,
        first: usize,
        group: &mut [u32],
        compare: impl Fn(u32, u32) -> Ordering,
    ) -> Vec<Range<u32>> {
        group.sort_unstable_by(|&a, &b| compare(a, b));
        // All ties are found before any rank changes, because `compare` may read these ranks.
        let (mut ties, mut end) = (Vec::new(), first as u32);
        for equals in group.chunk_by(|&a, &b| compare(a, b).is_eq()) {
            end += equals.len() as u32;
            ties.extend((equals.len() > 1).then_some(end - equals.len() as u32..end));
        }
        let mut open = ties.iter().peekable();
        for (&sample, place) in group.iter().zip(first as u32..) {
            open.next_if(|tie| tie.end <= place);
            let shared = open.peek().map_or(place, |tie| tie.start.min(place));
            self.ranks[sample as usize].store(shared + 1, Relaxed);
        }
        ties
    }
}

#[inline(always)]
fn position_of(sample: u32) -> usize {
    sample as usize / SAMPLED * PERIOD + COVER[sample as usize % SAMPLED]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_two_suffixes_compare_as_slices_do() {
        let mut rng = fastrand::Rng::with_seed(8);
        for round in 0..30 {
            let word: Vec<_> =
                (0..[1, 2, 7, PERIOD, 1500][round % 5]).map(|_| rng.u16(..2)).collect();
            let mut text: Vec<_> =
                word.iter().copied().cycle().take(rng.usize(1..12_000)).collect();
            for _ in 0..round % 3 {
                let at = rng.usize(..text.len());
                text[at] = rng.choice([0, 1, SEPARATOR]).unwrap();
            }
            text.push(SEPARATOR);
            let order = Order::new(text.clone(), &[], 2, &|| Ok(())).unwrap();
            for _ in 0..3000 {
                let [a, b] = [(); 2].map(|()| rng.usize(..text.len()));
                assert_eq!(order.compare(a, b), text[a..].cmp(&text[b..]), "{round}: {a}, {b}");
            }
        }
    }
}
