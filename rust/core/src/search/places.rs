//! Places in a shard where a query occurs, and counting the documents that they lie in.

use std::collections::HashSet;
use std::ops::Range;

use super::Searcher;
use super::finder::DocumentFinder;
use crate::Result;
use crate::machine::pager::Pager;
use crate::shard::Shard;

/// Places to visit between two chances to stop.
pub const PLACES_BETWEEN_STOPS: usize = 1 << 16;

/// Occurrences in one shard. Those in its overlap are left to the next shard.
#[derive(Clone)]
pub enum Places {
    /// One starts in the first token of each of these suffixes.
    Ranks(Range<usize>),
    /// One starts in the token at this position.
    Position(usize),
}

impl Places {
    pub fn count(&self, shard: &Shard) -> usize {
        match self {
            Self::Ranks(ranks) => shard.suffixes.count_own(ranks.clone()),
            Self::Position(_) => 1,
        }
    }

    pub fn positions(self, Shard { suffixes, .. }: &Shard) -> impl Iterator<Item = usize> {
        let (ranks, position) = match self {
            Self::Ranks(ranks) => (ranks, None),
            Self::Position(position) => (0..0, Some(position)),
        };
        suffixes.own(ranks).map(suffixes.positions.ascending_reader()).chain(position)
    }
}

/// Counts the distinct documents of places that come shard by shard, in order.
#[derive(Default)]
pub struct DocumentCount<'a> {
    pub total: usize,
    /// The highest document so far. A split document may come again in the next shard.
    last: Option<usize>,
    current: Option<ShardDocuments<'a>>,
}

struct ShardDocuments<'a> {
    shard: usize,
    finder: DocumentFinder<'a>,
    seen: DocumentSet,
    unseen: usize,
    /// The places given so far.
    places: usize,
}

impl<'a> DocumentCount<'a> {
    /// Count on, up to `limit`.
    pub fn add(
        &mut self,
        (searcher, number): (&'a Searcher, usize),
        places: Places,
        limit: usize,
        pager: &mut Pager,
    ) -> Result<()> {
        let (shard, first) = (&searcher.shards[number], searcher.first_documents[number]);
        let documents = shard.text.summary.documents;
        self.current.take_if(|current| current.shard != number);
        let current = self.current.get_or_insert_with(|| {
            let mut seen = DocumentSet::Few(HashSet::new());
            let is_counted = self.last == Some(first) && seen.insert(0);
            let unseen = documents.saturating_sub(is_counted.into());
            ShardDocuments {
                shard: number,
                finder: searcher.finder(number),
                seen,
                unseen,
                places: 0,
            }
        });
        current.places += places.count(shard).min(limit.saturating_mul(64));
        current.seen.expect(current.places.min(limit), documents);
        for (position, step) in places.positions(shard).zip(1usize..) {
            if self.total == limit || current.unseen == 0 {
                break;
            }
            let document = current.finder.document_at(position).0;
            let is_new = usize::from(current.seen.insert(document));
            self.total += is_new;
            current.unseen -= is_new;
            self.last = self.last.max(Some(first + document));
            if step % PLACES_BETWEEN_STOPS == 0 {
                pager.end_round()?;
            }
        }
        Ok(())
    }
}

/// Documents of one shard, in whichever form is smaller for the number expected.
enum DocumentSet {
    Few(HashSet<usize>),
    Many(Vec<u64>),
}

impl DocumentSet {
    /// Prepare to hold `expected` of a shard's `documents`.
    fn expect(&mut self, expected: usize, documents: usize) {
        if let Self::Few(few) = self
            && expected >= documents / 2048
        {
            let few = std::mem::take(few);
            *self = Self::Many(vec![0; documents / 64 + 1]);
            few.into_iter().for_each(|document| _ = self.insert(document));
        }
    }

    /// Whether the document is new.
    #[inline(always)]
    fn insert(&mut self, document: usize) -> bool {
        match self {
            Self::Few(set) => set.insert(document),
            Self::Many(bits) => {
                let (word, bit) = (&mut bits[document / 64], 1 << (document % 64));
                std::mem::replace(word, *word | bit) & bit == 0
            }
        }
    }
}
