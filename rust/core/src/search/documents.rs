//! Reads a document by its number, across the shards that hold its pieces.

use std::ops::Range;

use super::Searcher;
use crate::{Error, Label, Result, Text};

const SHORT_RANGE: usize = 1 << 16;

impl Searcher {
    /// A document's length in tokens, and its label.
    pub fn document(&self, number: usize) -> Result<(usize, Label<'_>)> {
        let mut pieces = self.texts(number)?;
        let length = pieces.clone().map(|(text, within)| text.token_range(within).len()).sum();
        let (text, within) = pieces.next().expect("a document has a piece");
        Ok((length, text.label(within)))
    }

    /// A range of a document's tokens, cut short at its end.
    pub fn document_tokens(&self, number: usize, range: Range<usize>) -> Result<Vec<u32>> {
        let mut tokens = Vec::new();
        self.append_tokens(number, range, &mut tokens).map(|()| tokens)
    }

    /// As `document_tokens`, but add them to `tokens`.
    pub fn append_tokens(
        &self,
        number: usize,
        range: Range<usize>,
        tokens: &mut Vec<u32>,
    ) -> Result<()> {
        let mut before = 0;
        for (text, within) in self.texts(number)? {
            let piece = text.token_range(within);
            let [start, end] =
                [range.start, range.end].map(|at| at.saturating_sub(before).min(piece.len()));
            // `read_tokens` lets the disk read ahead, which matters more for a long range.
            match text.narrow_units(within).filter(|_| end.saturating_sub(start) <= SHORT_RANGE) {
                Some(units) => {
                    let units = text.units.get(units.start + start..units.start + end);
                    tokens.extend(units.unwrap_or_default().iter().map(|&unit| u32::from(unit)));
                }
                None => text.read_tokens(piece.start + start..piece.start + end, tokens),
            }
            before += piece.len();
        }
        Ok(())
    }

    fn texts(&self, number: usize) -> Result<impl Iterator<Item = (&Text, usize)> + Clone> {
        Ok(self.pieces(number)?.map(|(shard, within)| (&self.shards[shard].text, within)))
    }

    /// False if no other shard holds a piece of this document of a shard.
    #[inline(always)]
    pub(super) fn may_be_split(&self, shard: usize, document: usize) -> bool {
        let summary = &self.shards[shard].text.summary;
        (document == 0 && summary.continues_at > 0)
            || (document + 1 == summary.documents && shard + 1 < self.shards.len())
    }

    /// Each shard that holds a piece of the document, with the document's number there.
    pub(super) fn pieces(
        &self,
        number: usize,
    ) -> Result<impl Iterator<Item = (usize, usize)> + Clone> {
        let piece = move |shard: usize| (shard, number - self.first_documents[shard]);
        let documents = |shard: usize| self.shards[shard].text.summary.documents;
        let holds = move |&shard: &usize| piece(shard).1 < documents(shard);
        let end = self.first_documents.partition_point(|&first| first <= number);
        let filled = (0..end).rev().filter(|&shard| documents(shard) > 0);
        match filled.take_while(holds).last() {
            Some(start) => Ok((start..end).filter(holds).map(piece)),
            None => Err(Error::Argument(format!("document {number} is not in these shards"))),
        }
    }
}
