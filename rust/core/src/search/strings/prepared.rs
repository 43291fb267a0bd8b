//! One string, ready to be found in any shard: through the suffix array, or by reading the text.

use std::ops::Range;
use std::sync::OnceLock;

use super::Strings;
use super::pattern::{Edge, Pattern};
use super::walk::{States, Walk, read_around, width};
use crate::machine::pager::Pager;
use crate::shard::Shard;
use crate::units;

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
        let left_edge = if is_dropped { Edge::MoreText } else { Edge::Anything };
        let pattern = strings.pattern(text, strings.anchor(text), left_edge);
        let seeds = strings.seeds(&pattern);
        Self { strings, text, left_edge, pattern, seeds, reader: OnceLock::new() }
    }

    /// To be run with `seeds`.
    pub fn walk<'w>(&'w self, pager: Pager<'w>) -> Walk<'w> {
        Walk::new(self.strings.vocabulary, &self.pattern, pager)
    }

    /// Visit the positions in `range` where the string starts, until `visit` returns false.
    pub fn read(
        &self,
        shard: &Shard,
        range: Range<usize>,
        mut visit: impl FnMut(usize) -> bool,
    ) -> bool {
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
        seeded.filter(starts_at).all(&mut visit)
    }

    fn make_reader(&self) -> Reader {
        let pattern = self.strings.pattern(self.text, 0, self.left_edge);
        let mut seeds = self.strings.seeds(&pattern);
        seeds.sort_unstable_by_key(|&(id, _)| id);
        let (mut spelled, mut first_units) = (Vec::new(), Box::new([0; 1 << 10]));
        units::encode(&Vec::from_iter(seeds.iter().map(|&(id, _)| id)), &mut spelled);
        for unit in spelled.into_iter().filter(|&unit| units::starts_token(unit)) {
            first_units[usize::from(unit / 64)] |= 1 << (unit % 64);
        }
        Reader { pattern, seeds, first_units }
    }
}
