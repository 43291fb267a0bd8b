//! One string, ready to be found in any shard: through the suffix array, or by reading the text.

use std::ops::Range;
use std::sync::OnceLock;

use super::Strings;
use super::pattern::{Edge, Pattern, State};
use super::walk::{Match, States, Walk, read_around, width};
use crate::machine::pager::Pager;
use crate::machine::parallel;
use crate::search::places::Places;
use crate::search::probe::ROUND;
use crate::shard::Shard;
use crate::{Result, units};

/// Seeds whose search repays starting a thread.
const PART_SEEDS: usize = 256;
/// Occurrences whose visit repays it.
pub const PART_OCCURRENCES: usize = 1 << 15;

pub struct Prepared<'a> {
    strings: Strings<'a>,
    text: &'a str,
    left_edge: Edge,
    pattern: Pattern,
    pub seeds: Vec<(u32, States)>,
    reader: OnceLock<Reader>,
}

/// Its anchor is the string's first character, so an occurrence starts in one of its seeds.
struct Reader {
    pattern: Pattern,
    /// By id.
    seeds: Vec<(u32, States)>,
    /// A bit for each unit with which a seed begins.
    first_units: Box<[u64; 1 << 10]>,
}

impl<'a> Prepared<'a> {
    pub fn new(strings: Strings<'a>, text: &'a str) -> Self {
        let is_dropped = strings.starts_with_dropped_space(text);
        Self::with_edge(strings, text, if is_dropped { Edge::MoreText } else { Edge::Anything })
    }

    pub(super) fn with_edge(strings: Strings<'a>, text: &'a str, left_edge: Edge) -> Self {
        let pattern = strings.pattern(text, strings.anchor(text), left_edge);
        let seeds = strings.seeds(&pattern);
        Self { strings, text, left_edge, pattern, seeds, reader: OnceLock::new() }
    }

    /// To be run with `seeds`.
    pub fn walk<'w>(&'w self, pager: Pager<'w>) -> Walk<'w> {
        Walk::new(self.strings.vocabulary, &self.pattern, pager)
    }

    /// Divide the search among threads. `work` gets a walk, a shard's number and a range of seeds.
    pub fn in_parts<'w, R: Send>(
        &'w self,
        (shards, threads): (usize, usize),
        pager: impl Fn() -> Pager<'w> + Sync,
        work: impl Fn(&mut Walk<'w>, usize, Range<usize>) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let shards_at_once = (PART_SEEDS / self.seeds.len().max(1)).max(1);
        let parts = divided(0..shards, shards_at_once).flat_map(|shards| {
            divided(0..self.seeds.len(), PART_SEEDS).map(move |seeds| (shards.clone(), seeds))
        });
        let done = parallel::map(threads, Vec::from_iter(parts).into_iter(), |(shards, seeds)| {
            let mut walk = self.walk(pager());
            shards.map(|shard| work(&mut walk, shard, seeds.clone())).collect::<Result<Vec<_>>>()
        })?;
        Ok(done.into_iter().flatten().collect())
    }

    /// The most tokens that the string can start before a match of it.
    pub fn lead(&self) -> usize {
        size_of::<char>() * self.pattern.left.remaining(State::default())
    }

    pub fn is_whole(&self, found: &Match) -> bool {
        self.pattern.is_done(found.states)
    }

    /// Where the string starts, if it is around this position of a match and is the shard's own.
    #[inline(always)]
    pub fn confirm(&self, shard: &Shard, found: &Match, position: usize) -> Option<usize> {
        let known = position..position + found.units;
        read_around(self.strings.vocabulary, &self.pattern, shard, known, found.states)
    }

    /// Visit the occurrences of a match, until `visit` returns false.
    pub fn places(
        &self,
        shard: &Shard,
        found: Match,
        pager: &mut Pager,
        mut visit: impl FnMut(Places, &mut Pager) -> Result<bool>,
    ) -> Result<bool> {
        if self.is_whole(&found) {
            return visit(Places::Ranks(found.ranks), pager);
        }
        for round in divided(found.ranks.clone(), ROUND) {
            for position in shard.suffixes.positions.range(round.clone()) {
                pager.request::<8>(shard.text.units.address(position.wrapping_sub(2)));
            }
            for position in shard.suffixes.positions.range(round) {
                if let Some(start) = self.confirm(shard, &found, position)
                    && !visit(Places::Position(start), pager)?
                {
                    return Ok(false);
                }
            }
            pager.end_round()?;
        }
        Ok(true)
    }

    /// Visit the positions in `range` where the string starts, until `visit` returns false.
    pub fn read(
        &self,
        shard: &Shard,
        range: Range<usize>,
        mut visit: impl FnMut(usize) -> Result<bool>,
    ) -> Result<bool> {
        let Reader { pattern, seeds, first_units } = self.reader.get_or_init(|| self.make_reader());
        let is_seed = |unit: u16| first_units[usize::from(unit / 64)] >> (unit % 64) & 1 == 1;
        let starts_at = |&position: &usize| {
            let Some(id) = shard.text.token_at(position) else { return false };
            let later = seeds[seeds.partition_point(|seed| seed.0 < id)..].iter();
            later.take_while(|seed| seed.0 == id).any(|&(_, states)| {
                let known = position..position + width(id);
                read_around(self.strings.vocabulary, pattern, shard, known, states).is_some()
            })
        };
        let units = shard.text.units.get(range.clone()).unwrap_or_default().iter().zip(range);
        let seeded = units.filter(|&(&unit, _)| is_seed(unit)).map(|(_, position)| position);
        for position in seeded.filter(starts_at) {
            if !visit(position)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn make_reader(&self) -> Reader {
        let pattern = self.strings.pattern(self.text, 0, self.left_edge);
        let seeds = self.strings.seeds(&pattern);
        let (mut spelled, mut first_units) = (Vec::new(), Box::new([0; 1 << 10]));
        units::encode(&Vec::from_iter(seeds.iter().map(|&(id, _)| id)), &mut spelled);
        for unit in spelled.into_iter().filter(|&unit| units::starts_token(unit)) {
            first_units[usize::from(unit / 64)] |= 1 << (unit % 64);
        }
        Reader { pattern, seeds, first_units }
    }
}

/// Consecutive parts of `size`, and perhaps a smaller one.
pub fn divided(range: Range<usize>, size: usize) -> impl ExactSizeIterator<Item = Range<usize>> {
    range.clone().step_by(size).map(move |start| start..range.end.min(start + size))
}
