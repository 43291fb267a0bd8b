//! The queries that ask about a whole query: how often it occurs, in how many documents, and where.

use super::places::{DocumentCount, PLACES_BETWEEN_STOPS, Places};
use super::{Queries, Search, Searcher, Stop, Strings};
use crate::machine::pager::Pager;
use crate::{Label, Result, Text};

/// The documents of a query with more places are left to a search, which need not visit them all.
const MOST_VISITED: usize = 1 << 16;

/// A batch of token ids or of strings.
#[derive(Clone, Copy)]
pub enum Sought<'a> {
    Ids(Queries<'a>),
    Strings(Strings<'a>),
}

impl<'a> From<Queries<'a>> for Sought<'a> {
    fn from(queries: Queries<'a>) -> Self {
        Self::Ids(queries)
    }
}

impl<'a> From<Strings<'a>> for Sought<'a> {
    fn from(strings: Strings<'a>) -> Self {
        Self::Strings(strings)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Occurrence<'a> {
    pub document: usize,
    /// In tokens. A string's is that of the token in which it starts.
    pub offset: usize,
    pub label: Label<'a>,
}

impl Searcher {
    /// Each query's occurrences, overlapping ones included. The empty query has none.
    pub fn count<'q>(&self, queries: impl Into<Sought<'q>>, stop: Stop) -> Result<Vec<usize>> {
        match queries.into() {
            Sought::Ids(queries) => self.answer(queries, stop, |found, _, _| {
                let shard = |number: usize| &self.shards[number].suffixes;
                Ok(found.iter().map(|f| shard(f.shard).count_own(f.ranks.clone())).sum())
            }),
            Sought::Strings(strings) => self.answer_strings(strings, |text, threads| {
                self.count_string(strings, text, threads, stop)
            }),
        }
    }

    /// The distinct documents that hold each query, counted up to `limit`.
    pub fn count_documents<'s, 'q>(
        &'s self,
        queries: impl Into<Sought<'q>>,
        limit: usize,
        stop: Stop,
    ) -> Result<Vec<usize>> {
        let queries = queries.into();
        let last = self.shards.iter().zip(&self.first_documents).next_back();
        let documents = last.map_or(0, |(shard, first)| first + shard.text.summary.documents);
        // A limit usually ends the visit early, whereas a search looks at every document.
        let most = if limit < documents { usize::MAX } else { MOST_VISITED.max(documents / 64) };
        let add = |(count, visited): &mut (DocumentCount<'s>, usize),
                   shard: usize,
                   places: Places,
                   pager: &mut Pager| {
            *visited += places.count(&self.shards[shard]);
            if *visited <= most {
                count.add((self, shard), places, limit, pager)?;
            }
            Ok(count.total < limit && *visited <= most)
        };
        let finish = |(count, visited): (DocumentCount, usize), _: &mut Pager| {
            Ok((count.total, visited > most))
        };
        let counts = self.fold_places(queries, stop, add, finish)?.into_iter().enumerate();
        counts
            .map(|(n, (count, unfinished))| match unfinished {
                true => self.holders(queries, n, stop),
                false => Ok(count),
            })
            .collect()
    }

    /// How many documents hold query `number`, by a search for that one term.
    fn holders(&self, queries: Sought<'_>, number: usize, stop: Stop) -> Result<usize> {
        let (ids, strings) = match queries {
            Sought::Ids(queries) => (queries.iter().nth(number).unwrap_or_default(), None),
            Sought::Strings(all) => {
                (&[][..], Some(Strings { texts: &all.texts[number..=number], ..all }))
            }
        };
        let offsets = [0, ids.len()];
        let search = Search {
            ids: Queries::new(ids, &offsets)?,
            strings,
            clause_sizes: &[1],
            within: None,
            source: None,
            id: None,
            among: 0..usize::MAX,
            limit: 0,
            places: 0,
            by_source: false,
        };
        Ok(self.search(&search, stop)?.total)
    }

    /// Up to `limit` places of each query, by document and offset.
    pub fn locate<'q>(
        &self,
        queries: impl Into<Sought<'q>>,
        limit: usize,
        stop: Stop,
    ) -> Result<Vec<Vec<Occurrence<'_>>>> {
        self.map_places(queries.into(), limit, stop, |document, offset, text, within| Occurrence {
            document,
            offset,
            label: text.label(within),
        })
    }

    /// As `locate`, but only the document and the offset, so that no label is read.
    pub fn places<'q>(
        &self,
        queries: impl Into<Sought<'q>>,
        limit: usize,
        stop: Stop,
    ) -> Result<Vec<Vec<(usize, usize)>>> {
        self.map_places(queries.into(), limit, stop, |document, offset, _, _| (document, offset))
    }

    /// `row` gets each place's document and offset, its shard's text, and the document's number there.
    fn map_places<'s, R: Send>(
        &'s self,
        queries: Sought<'_>,
        limit: usize,
        stop: Stop,
        row: impl Fn(usize, usize, &'s Text, usize) -> R + Sync,
    ) -> Result<Vec<Vec<R>>> {
        let add = |found: &mut Vec<_>, shard: usize, places: Places, _: &mut Pager| {
            let positions = places.positions(&self.shards[shard]).take(limit - found.len());
            found.extend(positions.map(|position| (shard, position)));
            Ok(found.len() < limit)
        };
        self.fold_places(queries, stop, add, |mut found, pager| {
            found.sort_unstable();
            let mut occurrences = Vec::with_capacity(found.len());
            for ((shard, position), step) in found.into_iter().zip(1usize..) {
                let text = &self.shards[shard].text;
                let within = text.document_at(position);
                let document = self.first_documents[shard] + within;
                occurrences.push(row(document, text.offset_in(within, position), text, within));
                if step % PLACES_BETWEEN_STOPS == 0 {
                    pager.end_round()?;
                }
            }
            Ok(occurrences)
        })
    }

    /// For each query, `add` its places shard by shard for as long as that returns true, and then
    /// `finish` what they were added to.
    fn fold_places<T: Default, R: Default + Send>(
        &self,
        queries: Sought<'_>,
        stop: Stop,
        add: impl Fn(&mut T, usize, Places, &mut Pager) -> Result<bool> + Sync,
        finish: impl Fn(T, &mut Pager) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        match queries {
            Sought::Ids(queries) => self.answer(queries, stop, |found, _, pager| {
                let mut sum = T::default();
                for found in found {
                    if !add(&mut sum, found.shard, Places::Ranks(found.ranks.clone()), pager)? {
                        break;
                    }
                }
                finish(sum, pager)
            }),
            Sought::Strings(strings) => self.answer_strings(strings, |text, _| {
                let mut sum = T::default();
                self.find_string(strings, text, stop, |shard, places, pager| {
                    add(&mut sum, shard, places, pager)
                })?;
                finish(sum, &mut self.pager(stop))
            }),
        }
    }
}
