//! Where in a document the clauses occur, and where they come close together.

use std::ops::Range;

use super::term::Term;
use crate::machine::pager::Pager;
use crate::search::Searcher;
use crate::{Result, Text};

/// A document is read in blocks that double, since the answer is often near its start.
const FIRST_BLOCK: usize = 512;
const LARGEST_BLOCK: usize = 1 << 16;
/// Past this many tokens, reading around each place would read the same text too many times.
const WIDE: usize = 512;

pub struct Nearness<'a> {
    pub searcher: &'a Searcher,
    pub clauses: &'a [&'a [Term<'a>]],
    pub within: usize,
}

impl Nearness<'_> {
    pub fn is_wide(&self) -> bool {
        self.within > WIDE
    }

    /// Whether the other clauses come close to a place of the first, in a document with these units.
    #[inline]
    pub fn is_met_at(
        &self,
        (number, document): (usize, usize),
        units: &Range<usize>,
        position: usize,
        pager: &mut Pager,
    ) -> Result<bool> {
        let shard = &self.searcher.shards[number];
        if !self.searcher.may_be_split(number, document) {
            let mut are_within = |reach: usize| -> Result<bool> {
                let around = units.start.max(position.saturating_sub(reach))
                    ..units.end.min(position + reach + 1);
                'clauses: for clause in &self.clauses[1..] {
                    for term in clause.iter().filter(|term| term.may_be_in(number)) {
                        if !term.read(shard, around.clone(), pager, |_, _| Ok(false))? {
                            continue 'clauses;
                        }
                    }
                    return Ok(false);
                }
                Ok(true)
            };
            // Distances in units settle most places, so that tokens need not be counted.
            let (most, is_pair) = (most_units(&shard.text, self.within), self.clauses.len() == 2);
            if !are_within(most)? {
                return Ok(false);
            }
            if is_pair && (most <= self.within || are_within(self.within)?) {
                return Ok(true);
            }
        }
        let offset = shard.text.offset_in(document, position);
        self.is_met(self.searcher.first_documents[number] + document, offset..offset + 1, pager)
    }

    /// Whether the clauses come close together in the tokens `offsets`, or within reach of those.
    pub fn is_met(
        &self,
        document: usize,
        offsets: Range<usize>,
        pager: &mut Pager,
    ) -> Result<bool> {
        let within = self.within;
        let around = offsets.start.saturating_sub(within)..offsets.end.saturating_add(within);
        Ok(self.first_group(document, around, pager)?.is_some())
    }

    /// The offset and term of the first `most` places of each clause. If the clauses `are_close`,
    /// these begin with the first close group.
    pub fn first_places(
        &self,
        document: usize,
        (most, are_close): (usize, bool),
        pager: &mut Pager,
    ) -> Result<Vec<(usize, usize)>> {
        let start = match are_close {
            true => self.first_group(document, 0..usize::MAX, pager)?.unwrap_or(0),
            false => 0,
        };
        let mut places = Vec::new();
        for clause in self.clauses {
            let enough = places.len().saturating_add(most);
            self.visit(document, start..usize::MAX, &[clause], pager, |offset, term, _| {
                places.push((offset, term));
                places.len() < enough
            })?;
        }
        places.sort_unstable();
        Ok(places)
    }

    /// Where the first stretch of `within` tokens begins in which every clause has a start.
    fn first_group(
        &self,
        document: usize,
        offsets: Range<usize>,
        pager: &mut Pager,
    ) -> Result<Option<usize>> {
        let (mut latest, mut found) = (vec![None; self.clauses.len()], None);
        self.visit(document, offsets, self.clauses, pager, |offset, _, clause| {
            latest[clause] = Some(offset);
            let start = offset.saturating_sub(self.within);
            found = latest.iter().all(|&at| at >= Some(start)).then_some(start);
            found.is_none()
        })?;
        Ok(found)
    }

    /// Give `visit` the offset, term and clause of each place in order, until it returns false.
    fn visit(
        &self,
        document: usize,
        mut offsets: Range<usize>,
        clauses: &[&[Term<'_>]],
        pager: &mut Pager,
        mut visit: impl FnMut(usize, usize, usize) -> bool,
    ) -> Result<()> {
        let (shards, pieces) = (&self.searcher.shards, self.searcher.pieces(document)?);
        let length = pieces.clone().last().map_or(0, |(n, own)| shards[n].text.offsets(own).end);
        offsets.end = offsets.end.min(length);
        let (mut size, mut places) = (FIRST_BLOCK, Vec::new());
        while !offsets.is_empty() {
            let block = offsets.start..offsets.end.min(offsets.start + size);
            for (clause, terms) in clauses.iter().enumerate() {
                for term in *terms {
                    for piece in pieces.clone() {
                        let add = |offset| places.push((offset, term.number, clause));
                        term.offsets_in(piece, block.clone(), pager, add)?;
                    }
                }
            }
            // A token may hold a string twice, and two shards share an overlap.
            places.sort_unstable();
            places.dedup();
            if !places.drain(..).all(|(offset, term, clause)| visit(offset, term, clause)) {
                break;
            }
            (offsets.start, size) = (block.end, LARGEST_BLOCK.min(2 * size));
            if !offsets.is_empty() {
                pager.end_round()?;
            }
        }
        Ok(())
    }
}

/// The most units that so many tokens of a shard can take.
pub fn most_units(text: &Text, tokens: usize) -> usize {
    tokens.min(text.unit_count()) * (1 + usize::from(text.has_wide_ids()))
}
