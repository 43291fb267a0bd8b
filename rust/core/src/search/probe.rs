//! Binary searches of suffix arrays, run in step so that their cache misses and disk reads overlap.

use std::hint::select_unpredictable as select;
use std::ops::Range;

use crate::Result;
use crate::machine::compare::STEP;
use crate::machine::pager::Pager;
use crate::shard::Shard;
use crate::shard::fences::{self, KEY_UNITS, Key, NODE_BYTES};

/// Probes in a round: enough to fill the processor's miss buffers and a disk's queue.
pub const ROUND: usize = 64;
/// Levels of the fences above these are small enough to stay in the cache.
const UNCACHED_LEVELS: usize = 3;
/// Fewer suffixes than this lie in the cache lines that a probe has already asked for.
const NEARBY: usize = 16;

/// A round of no more probes waits on memory alone, so each asks for several steps' text at once.
const FEW_PROBES: usize = 4;
const FORESIGHT: usize = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum Goal {
    /// Any suffix that shares the most units with the query.
    Longest,
    /// The rank of the first suffix that starts with the query, or would.
    First,
    /// The rank after the last such suffix.
    PastLast,
}

pub struct Probe<'a> {
    shard: &'a Shard,
    /// Runs at least `STEP` units past `len`.
    query: &'a [u16],
    len: usize,
    goal: Goal,
    target: Key,
    /// The ranks between the fences, which are themselves included.
    fenced: (usize, usize),
    /// The ranks still in question. A node of the fences comes first, in `low`.
    low: usize,
    high: usize,
    /// Units that the query shares with the suffixes just outside those ranks.
    shared_low: usize,
    shared_high: usize,
    /// Where the suffix to compare next starts.
    next: usize,
    /// The most units that matched, and where.
    pub matched: usize,
    pub position: usize,
}

/// The key to look for among the fences.
#[inline(always)]
fn target(query: &[u16], len: usize, goal: Goal) -> Key {
    let beyond = Key::MAX.unbounded_shr(16 * len.min(KEY_UNITS) as u32);
    match goal {
        Goal::PastLast if len <= KEY_UNITS => (fences::key(query) | beyond) + 1,
        _ => fences::key(query) & !beyond,
    }
}

/// Whether a fence starts with these units, which suggests that they are frequent. It reads no text.
pub fn is_fenced(Shard { fences, .. }: &Shard, units: &[u16]) -> bool {
    if units.len() >= KEY_UNITS {
        return false;
    }
    let targets = [Goal::First, Goal::PastLast].map(|goal| target(units, units.len(), goal));
    let mut node = 0;
    (0..fences.height()).rev().any(|level| {
        let [first, last] = targets.map(|target| fences.step(level, node, target));
        node = first;
        first != last
    })
}

impl<'a> Probe<'a> {
    /// A search for `query[..len]`, where `len` is at least 1.
    #[inline(always)]
    pub fn new(shard: &'a Shard, query: &'a [u16], len: usize, goal: Goal) -> Self {
        Self {
            shard,
            query,
            len,
            goal,
            target: target(query, len, goal),
            fenced: (0, 0),
            low: 0,
            high: 0,
            shared_low: 0,
            shared_high: 0,
            next: 0,
            matched: 0,
            position: 0,
        }
    }

    /// The answer to `First` or `PastLast`.
    pub fn rank(&self) -> usize {
        self.low
    }

    #[inline(always)]
    fn descend(&mut self, level: usize, pager: &Pager) {
        let fences = &self.shard.fences;
        if level < fences.height() {
            self.low = fences.step(level, self.low, self.target);
            if (1..=UNCACHED_LEVELS).contains(&level) {
                pager.request::<NODE_BYTES>(fences.address(level - 1, self.low));
            }
        }
    }

    /// Turn the fence that was found into ranks.
    #[inline(always)]
    fn enter(&mut self, pager: &Pager) {
        let Shard { fences, suffixes, .. } = self.shard;
        let first = self.low;
        let last = if self.len > KEY_UNITS { fences.last_equal(first, self.target) } else { first };
        self.high = ((last + 1).saturating_mul(fences.stride).saturating_add(1))
            .min(suffixes.positions.len());
        self.low = first.saturating_mul(fences.stride).min(self.high);
        self.fenced = (self.low, self.high);
        let around = suffixes.positions.address(self.middle()).wrapping_sub(128);
        pager.request::<257>(around);
    }

    #[inline(always)]
    fn middle(&self) -> usize {
        (self.low + self.high) / 2
    }

    /// Whether the probe lies between two neighbouring fences, even of the largest shards.
    #[inline(always)]
    fn is_narrow(&self) -> bool {
        self.fenced.1 - self.fenced.0 <= 129
    }

    /// Ask for the text of the middle suffix.
    #[inline(always)]
    fn aim(&mut self, pager: &Pager) {
        let Shard { text, suffixes, .. } = self.shard;
        let middle = self.middle();
        // `run` has checked the positions of a narrow probe already.
        if !self.is_narrow() {
            suffixes.positions.check(middle..middle + 1);
        }
        self.next = suffixes.positions.get_unchecked(middle);
        let unseen = self.next + self.shared_low.min(self.shared_high);
        pager.request::<{ 2 * STEP }>(text.units.address(unseen));
        if self.fenced.1 - self.fenced.0 > 65 && self.high - self.low > NEARBY {
            pager.request::<8>(suffixes.positions.address((self.low + middle) / 2));
            pager.request::<8>(suffixes.positions.address((middle + 1 + self.high) / 2));
        }
    }

    /// Ask for the text of every suffix that the next `FORESIGHT` steps could compare.
    fn foresee(&self, pager: &Pager) {
        let Shard { text, suffixes, .. } = self.shard;
        let mut ranges = [(self.low, self.high); 2 << FORESIGHT];
        for node in 1..1 << FORESIGHT {
            let (low, high) = ranges[node];
            let middle = (low + high) / 2;
            (ranges[2 * node], ranges[2 * node + 1]) = ((low, middle), (middle + 1, high));
            pager.request::<{ 2 * STEP }>(
                text.units.address(suffixes.positions.get_unchecked(middle)),
            );
        }
    }

    /// Compare with the middle suffix, and say whether there is more to do.
    #[inline(always)]
    fn halve(&mut self) -> bool {
        let known = self.shared_low.min(self.shared_high);
        let (more, unit) =
            self.shard.text.agree_from(self.next + known, &self.query[known..], self.len - known);
        let (shared, middle) = (known + more, self.middle());
        self.position = select(shared >= self.matched, self.next, self.position);
        self.matched = self.matched.max(shared);
        let whole = shared == self.len;
        let is_lower = unit < self.query[shared];
        let go_up = select(whole, self.goal == Goal::PastLast, is_lower);
        self.low = select(go_up, middle + 1, self.low);
        self.high = select(go_up, self.high, middle);
        self.shared_low = select(go_up, shared, self.shared_low);
        self.shared_high = select(go_up, self.shared_high, shared);
        (self.low < self.high) & !(whole & (self.goal == Goal::Longest))
    }

    /// A search that ends outside its fences was misled by them, and may have missed a match.
    #[inline(always)]
    fn was_misled(&self) -> bool {
        let (first, end) = self.fenced;
        let outside = (self.high == first) & (first > 0)
            | (self.low == end) & (end < self.shard.suffixes.positions.len());
        outside && !(self.goal == Goal::Longest && self.matched == self.len)
    }
}

/// Run up to `ROUND` probes to their ends.
pub fn run(probes: &mut [Probe<'_>], pager: &mut Pager) -> Result<()> {
    let height = probes.iter().map(|probe| probe.shard.fences.height()).max().unwrap_or(0);
    for level in (0..height).rev() {
        probes.iter_mut().for_each(|probe| probe.descend(level, pager));
    }
    probes.iter_mut().for_each(|probe| probe.enter(pager));
    let (mut active, mut count) = ([0u8; ROUND], 0);
    for (number, probe) in probes.iter_mut().enumerate() {
        if probe.is_narrow() {
            probe.shard.suffixes.positions.check(probe.low..probe.high);
        }
        probe.aim(pager);
        active[count] = number as u8;
        count += usize::from(probe.low < probe.high);
    }
    let has_room = probes.len() <= FEW_PROBES && !pager.is_cold();
    for step in 0.. {
        if count == 0 {
            break;
        }
        if has_room && step % FORESIGHT == 0 {
            active[..count].iter().for_each(|&number| probes[usize::from(number)].foresee(pager));
        }
        for slot in 0..std::mem::take(&mut count) {
            let number = active[slot % ROUND];
            active[count % ROUND] = number;
            count += usize::from(probes[usize::from(number)].halve());
        }
        active[..count].iter().for_each(|&number| probes[usize::from(number)].aim(pager));
    }
    if let Some(probe) = probes.iter().find(|probe| probe.was_misled()) {
        return Err(probe.shard.fences.file.damaged("it disagrees with the rest of its shard"));
    }
    pager.end_round()
}

/// The suffixes that start with each of up to `ROUND` queries. `probe` makes a query's probes.
pub fn find_ranks<'a>(
    queries: usize,
    probe: impl Fn(usize, Goal) -> Probe<'a>,
    pager: &mut Pager,
) -> Result<Vec<Range<usize>>> {
    let mut ranks = vec![0..0; queries];
    let mut probes: Vec<_> = (0..queries).map(|query| probe(query, Goal::First)).collect();
    run(&mut probes, pager)?;
    // Most queries do not occur, so the end of the suffixes is sought only where they have a start.
    let present = probes.drain(..).enumerate().filter(|(_, first)| first.matched == first.len);
    let present: Vec<_> = present.map(|(query, first)| (query, first.rank())).collect();
    probes.extend(present.iter().map(|&(query, _)| probe(query, Goal::PastLast)));
    run(&mut probes, pager)?;
    for ((query, start), last) in present.into_iter().zip(probes) {
        ranks[query] = start..last.rank();
    }
    Ok(ranks)
}
