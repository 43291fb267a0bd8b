//! Finds the longest match from every start of a query, with far fewer probes than starts.
//!
//! Write `end(i)` for where the longest match from position `i` ends. A match without its first
//! token is still a match, so `end(i) <= end(i + 1)`. One probe therefore tells of other starts
//! too: if `end(i) = e`, then earlier starts end at or before `e`, and later ones at or after it.
//!
//! # The invariant
//!
//! A [`Task`] is a range of starts `low..high` that are not settled in one shard. For each start
//! `i` in it, `floor <= end(i) <= ceiling`. A probe of start `i` gives `e`, and splits the task:
//! the starts before `i` get the ceiling `e`, and those after it the floor `e`.
//!
//! A start needs no probe of its own if:
//!
//! - the occurrence that a later probe found also agrees with the query back to this start;
//! - its floor has reached its ceiling, so its end is known;
//! - another shard already has a match from it to the ceiling; or
//! - it is nearer to the ceiling than the shortest match that the caller wants.
//!
//! # An example
//!
//! The corpus has `a b c d` and `c d e f g`, and the query is `a b c d e f g x`.
//!
//! ```text
//! start   0 1 2 3 4 5 6 7
//! query   a b c d e f g x
//! end     4 4 7 7 7 7 7 7
//! ```
//!
//! 1. The first task is `0..8`, with floor 0 and ceiling 8. A probe of start 4 finds `e f g`, so
//!    `end(4) = 7`. The corpus has `c d` just before that occurrence, which settles starts 2 and 3.
//! 2. Left are `0..2` with ceiling 7, and `5..8` with floor 7.
//! 3. A probe of start 1 finds `b c d`, so `end(1) = 4`. Before it is `a`, which settles start 0.
//! 4. A probe of start 7 finds nothing, so `end(7) = 7`. That is now the ceiling of `5..7`, and as
//!    it is their floor too, they are settled.
//!
//! Three probes settled eight starts. A verbatim copy of any length takes one or two.

use std::ops::Range;

use super::probe::{self, Goal, Probe, ROUND};
use super::queries::{Queries, Spelled};
use super::repeats::Repeat;
use crate::Result;
use crate::machine::pager::Pager;
use crate::shard::Shard;
use crate::units::{is_lead, is_trail};

/// A match this long suggests a copy, whose start is found sooner by bisection than by steps.
const LONG_MATCH: u32 = 16;

/// The starts `low..high` of a query, whose ends in one shard all lie in `floor..=ceiling`.
#[derive(Clone, Copy)]
pub struct Task {
    pub shard: u32,
    pub query: u32,
    pub low: u32,
    pub high: u32,
    pub ceiling: u32,
    floor: u32,
    /// Probe the middle start, and not the last.
    bisect: bool,
}

impl Task {
    pub fn new(shard: u32, query: u32, starts: Range<u32>, ceiling: u32) -> Self {
        Self { shard, query, low: starts.start, high: starts.end, ceiling, floor: 0, bisect: true }
    }
}

/// What is known so far about a chunk of queries.
pub struct Ends {
    pub spelled: Spelled,
    /// For each start, the end of some match. Where the longest match reaches the threshold, its
    /// end is the greatest entry up to its start.
    ends: Vec<u32>,
    /// Empty when every token is one unit.
    tokens_before: Vec<u32>,
    /// For each query, the tokens that a match needs to matter.
    pub thresholds: Vec<u32>,
    /// For each query, the tokens in its longest match so far.
    pub longest: Vec<u32>,
    /// Whether a match stops mattering once a longer one is found.
    only_longest: bool,
}

impl Ends {
    pub fn new(queries: Queries<'_>, threshold: u32, only_longest: bool) -> Self {
        let spelled = Spelled::new(queries);
        let has_wide_ids = spelled.total_units() > queries.tokens();
        Self {
            ends: vec![0; spelled.total_units()],
            tokens_before: if has_wide_ids { spelled.tokens_before() } else { Vec::new() },
            thresholds: vec![threshold; queries.len()],
            longest: vec![0; queries.len()],
            only_longest,
            spelled,
        }
    }

    #[inline(always)]
    fn token_number(&self, position: u32) -> u32 {
        self.tokens_before.get(position as usize).copied().unwrap_or(position)
    }

    /// Visit each token of a query with the length, in tokens, of the match known to start there.
    #[inline(always)]
    pub fn for_each_length(&self, query: usize, mut visit: impl FnMut(usize)) {
        let range = self.spelled.range(query);
        let starts = range.start as u32..range.end as u32;
        let ends = self.ends[range].iter().scan(0, |reach, &end| {
            *reach = end.max(*reach);
            Some(*reach)
        });
        for (start, end) in starts.zip(ends) {
            if !is_trail(self.spelled.units[start as usize]) {
                visit(self.token_number(end).saturating_sub(self.token_number(start)) as usize);
            }
        }
    }

    /// Visit the start and length, in tokens, of each known match that no earlier one contains.
    pub fn for_each_maximal(&self, query: usize, mut visit: impl FnMut(usize, usize)) {
        let Range { start: first, end: last } = self.spelled.range(query);
        let (mut next, mut reach) = (first, 0);
        while let Some(skipped) = self.ends[next..last].iter().position(|&end| end > reach) {
            let start = next + skipped;
            next = start + 1;
            if !is_trail(self.spelled.units[start]) {
                reach = self.ends[start];
                let [first, start, end] =
                    [first as u32, start as u32, reach].map(|at| self.token_number(at) as usize);
                visit(start - first, end.saturating_sub(start));
            }
        }
    }

    /// Settle every start of these tasks.
    pub fn settle(
        &mut self,
        shards: &[Shard],
        mut tasks: impl Iterator<Item = Task>,
        pager: &mut Pager,
    ) -> Result<()> {
        // Probes borrow the units while the rest of `self` changes.
        let units = std::mem::take(&mut self.spelled.units);
        let (mut waiting, mut repeats) = (Vec::with_capacity(2 * ROUND), Vec::new());
        let (mut running, mut probes) = (Vec::with_capacity(ROUND), Vec::with_capacity(ROUND));
        loop {
            while running.len() < ROUND
                && let Some(mut task) = waiting.pop().or_else(|| tasks.next())
            {
                self.drop_settled(&mut task, &units);
                if task.low < task.high {
                    running.push((task, 0));
                }
            }
            if running.is_empty() {
                break;
            }
            // A round with room to spare splits its tasks, so that the next is fuller.
            let has_room = running.len() < ROUND / 2;
            for (task, start) in &mut running {
                let is_wide = (task.high - task.low) / 2 > self.thresholds[task.query as usize];
                task.bisect = (task.bisect | has_room) & is_wide;
                *start = if task.bisect { task.low.midpoint(task.high) } else { task.high - 1 };
                *start += u32::from(is_trail(units[*start as usize]));
                let (query, len) = (&units[*start as usize..], (task.ceiling - *start) as usize);
                probes.push(Probe::new(&shards[task.shard as usize], query, len, Goal::Longest));
            }
            probe::run(&mut probes, pager)?;
            for ((task, start), probe) in running.drain(..).zip(probes.drain(..)) {
                let text = &shards[task.shard as usize].text;
                let mismatch = start + probe.matched as u32;
                let ends_on_lead = probe.matched > 0 && is_lead(units[mismatch as usize - 1]);
                let end = mismatch - u32::from(ends_on_lead);
                // The occurrence that was found settles earlier starts for as far as it agrees.
                let first = start
                    - text.agree_before(probe.position, &units[task.low as usize..start as usize])
                        as u32;
                self.record(task.query, first..start + 1, end);

                let long = LONG_MATCH.max(self.thresholds[task.query as usize]);
                let bisect = !task.bisect && end - start >= long;
                if start + 1 < task.high {
                    waiting.push(Task { low: start + 1, floor: end, bisect, ..task });
                }
                let mut earlier = Task { high: first, ceiling: end, bisect, ..task };
                if mismatch < task.ceiling
                    && let Some(repeat) = Repeat::before(&units, task.low..first, start..mismatch)
                {
                    waiting.push(Task { low: repeat.starts.end, ..earlier });
                    earlier.high = repeat.starts.start;
                    repeats.push(repeat);
                }
                waiting.push(earlier);
            }
        }
        // A repeat may copy from starts that a later one fills.
        repeats.iter().rev().for_each(|repeat| repeat.copy_ends(&mut self.ends, &units));
        self.spelled.units = units;
        Ok(())
    }

    /// Whether a task could still find a match that matters.
    #[inline(always)]
    pub fn is_open(&self, task: &Task) -> bool {
        task.low < task.high
            && task.ceiling - task.low >= self.thresholds[task.query as usize]
            && self.ends[task.low as usize] < task.ceiling
    }

    /// Shrink a task from the right, to a last start that a probe could teach something about.
    #[inline(always)]
    fn drop_settled(&mut self, task: &mut Task, units: &[u16]) {
        let threshold = self.thresholds[task.query as usize];
        task.high = task.high.min((task.ceiling + 1).saturating_sub(threshold));
        if !self.is_open(task) {
            task.high = task.low;
        } else if task.floor >= task.ceiling {
            self.record(task.query, task.low..task.high, task.ceiling);
            task.high = task.low;
        }
        while task.low < task.high && {
            let last = task.high as usize - 1;
            self.ends[last] >= task.ceiling || is_trail(units[last])
        } {
            task.high -= 1;
        }
    }

    #[inline(always)]
    fn record(&mut self, query: u32, starts: Range<u32>, end: u32) {
        let query = query as usize;
        let tokens = self.token_number(end) - self.token_number(starts.start);
        self.longest[query] = self.longest[query].max(tokens);
        if self.only_longest {
            self.thresholds[query] = self.thresholds[query].max(tokens);
        }
        if tokens >= self.thresholds[query] {
            for known in &mut self.ends[starts.start as usize..starts.end as usize] {
                *known = end.max(*known);
            }
        }
    }
}
