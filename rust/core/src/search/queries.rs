//! A batch of queries, its division among threads, and its spelling in units.

use std::ops::Range;

use crate::machine::compare::STEP;
use crate::units::{self, UNKNOWN, is_trail};
use crate::{Error, Result};

/// Queries end to end: number `i` is `tokens[offsets[i]..offsets[i + 1]]`.
#[derive(Clone, Copy)]
pub struct Queries<'a> {
    tokens: &'a [u32],
    offsets: &'a [usize],
    /// The first query's number in the whole batch.
    pub(super) first: usize,
}

impl<'a> Queries<'a> {
    pub fn new(tokens: &'a [u32], offsets: &'a [usize]) -> Result<Self> {
        if offsets.first() == Some(&0)
            && offsets.last() == Some(&tokens.len())
            && offsets.is_sorted()
        {
            return Ok(Self { tokens, offsets, first: 0 });
        }
        Err(Error::Argument("offsets must rise from 0 to the number of tokens".into()))
    }

    pub(super) fn len(self) -> usize {
        self.offsets.len() - 1
    }

    pub(super) fn tokens(self) -> usize {
        self.offsets[self.len()] - self.offsets[0]
    }

    pub(super) fn iter(self) -> impl Iterator<Item = &'a [u32]> {
        self.offsets.windows(2).map(move |pair| &self.tokens[pair[0]..pair[1]])
    }

    /// Runs of whole queries, each ending once it has `tokens` tokens or `queries` queries.
    pub(super) fn chunks(mut self, tokens: usize, queries: usize) -> Vec<Self> {
        let mut chunks = Vec::new();
        while self.len() > 0 {
            let starts = &self.offsets[..self.len().min(queries)];
            let len = starts.partition_point(|&start| start - starts[0] < tokens);
            chunks.push(Self { offsets: &self.offsets[..=len], ..self });
            self = Self { offsets: &self.offsets[len..], first: self.first + len, ..self };
        }
        chunks
    }
}

/// A chunk of queries as units, end to end. Positions in the search modules index these.
pub(super) struct Spelled {
    /// Padded, so that a comparison may always load a whole step.
    pub units: Vec<u16>,
    starts: Vec<usize>,
}

impl Spelled {
    pub fn new(queries: Queries<'_>) -> Self {
        let mut units = Vec::with_capacity(queries.tokens() + queries.tokens() / 8 + 2 * STEP);
        let mut starts = Vec::with_capacity(queries.len() + 1);
        starts.push(0);
        for query in queries.iter() {
            units::encode(query, &mut units);
            starts.push(units.len());
        }
        units.extend([UNKNOWN; STEP]);
        Self { units, starts }
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn total_units(&self) -> usize {
        self.starts[self.len()]
    }

    pub fn range(&self, query: usize) -> Range<usize> {
        self.starts[query]..self.starts[query + 1]
    }

    /// For each position and the end, how many tokens start before it.
    pub fn tokens_before(&self) -> Vec<u32> {
        let counts = self.units[..=self.total_units()].iter().scan(0, |total, &unit| {
            Some(std::mem::replace(total, *total + u32::from(!is_trail(unit))))
        });
        counts.collect()
    }
}
