//! The documents of one shard that may still match a search.

use std::ops::Range;

use crate::Text;

/// So few candidates are quicker to bisect than all the documents.
const FEW: usize = 1024;

/// A bit for each document, up to the last that is in the set.
#[derive(Default)]
pub struct Candidates(Vec<u64>);

impl Candidates {
    pub fn of(documents: Range<usize>) -> Self {
        if documents.is_empty() {
            return Self::default();
        }
        let (first, last) = (documents.start, documents.end - 1);
        let mut words = vec![0; last / 64 + 1];
        words[first / 64..].fill(u64::MAX);
        words[first / 64] &= u64::MAX << (first % 64);
        words[last / 64] &= u64::MAX >> (63 - last % 64);
        Self(words)
    }

    pub fn len(&self) -> usize {
        self.0.iter().filter(|&&word| word != 0).map(|word| word.count_ones() as usize).sum()
    }

    #[inline(always)]
    pub fn contains(&self, document: usize) -> bool {
        self.0.get(document / 64).is_some_and(|word| word >> (document % 64) & 1 == 1)
    }

    pub fn insert(&mut self, document: usize) {
        if document / 64 >= self.0.len() {
            self.0.resize(document / 64 + 1, 0);
        }
        self.0[document / 64] |= 1 << (document % 64);
    }

    pub fn subtract(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(word, other)| *word &= !other);
    }

    pub fn iter(&self) -> impl Iterator<Item = usize> {
        self.0.iter().enumerate().filter(|(_, word)| **word != 0).flat_map(|(number, &word)| {
            let rest = std::iter::successors(Some(word), |w| Some(w & (w - 1)).filter(|&w| w != 0));
            rest.map(move |word| number * 64 + word.trailing_zeros() as usize)
        })
    }
}

/// Says which candidate, if any, holds a position.
pub enum Finder<'a> {
    /// Bisects the units of each candidate.
    Few(Vec<(Range<usize>, usize)>),
    /// Bisects all the documents.
    Many,
    /// Has a table, which repays its making only for very many positions.
    Table(Box<dyn Fn(usize) -> usize + 'a>),
}

impl<'a> Finder<'a> {
    /// Change to the quickest way for this many positions in all.
    pub fn expect(&mut self, positions: usize, text: &'a Text, set: &Candidates, len: usize) {
        if !matches!(self, Self::Table(_)) && positions > 2 * text.summary.documents {
            *self = Self::Table(Box::new(text.document_finder()));
        } else if matches!(self, Self::Many) && len <= FEW.min(positions) {
            *self = Self::Few(set.iter().map(|n| (text.unit_range(n), n)).collect());
        }
    }

    #[inline(always)]
    pub fn find(&self, position: usize, text: &Text, set: &Candidates) -> Option<usize> {
        let document = match self {
            Self::Few(few) => {
                let next = few.get(few.partition_point(|(units, _)| units.end <= position));
                return next.filter(|(units, _)| units.start <= position).map(|&(_, n)| n);
            }
            Self::Many => text.document_at(position),
            Self::Table(document_at) => document_at(position),
        };
        set.contains(document).then_some(document)
    }
}
