//! Reads a document by its number, across the shards that hold its pieces.

use std::ops::Range;

use super::Searcher;
use crate::{Error, Label, Result, Text};

impl Searcher {
    /// A document's length in tokens, and its label.
    pub fn document(&self, number: usize) -> Result<(usize, Label<'_>)> {
        let pieces = self.pieces(number)?;
        let length = pieces.iter().map(|(text, within)| text.token_range(*within).len()).sum();
        let (text, within) = pieces[0];
        Ok((length, text.label(within)))
    }

    /// A range of a document's tokens, cut short at its end.
    pub fn document_tokens(&self, number: usize, range: Range<usize>) -> Result<Vec<u32>> {
        let (mut tokens, mut before) = (Vec::new(), 0);
        for (text, within) in self.pieces(number)? {
            let piece = text.token_range(within);
            let place =
                |offset: usize| piece.start + offset.saturating_sub(before).min(piece.len());
            text.read_tokens(place(range.start)..place(range.end), &mut tokens);
            before += piece.len();
        }
        Ok(tokens)
    }

    /// Each shard that holds a piece of the document, with the document's number there.
    fn pieces(&self, number: usize) -> Result<Vec<(&Text, usize)>> {
        let later = self.first_documents.partition_point(|&first| first <= number);
        let shards = self.shards[..later].iter().zip(&self.first_documents[..later]).rev();
        let mut pieces: Vec<_> = shards
            .map(|(shard, first)| (&shard.text, number - first))
            .filter(|(text, _)| text.summary.documents > 0)
            .take_while(|(text, within)| *within < text.summary.documents)
            .collect();
        pieces.reverse();
        if pieces.is_empty() {
            return Err(Error::Argument(format!("document {number} is not in these shards")));
        }
        Ok(pieces)
    }
}
