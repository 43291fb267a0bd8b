//! Finds the documents that hold some terms and lack others.
//!
//! A *clause* is a group of terms, of which a document needs any one. The search keeps a set of
//! candidates for each shard, at first all documents, and narrows it by each clause, the rarest
//! first. So its memory is a few bits for each document, however often a term occurs.
//!
//! There are two ways to narrow: visit every occurrence of the clause, or read the candidates' text.
//! `narrowing` takes the cheaper. `term` does both for one term, and `nearness` finds where the
//! clauses come close together. `sources` matches the names of files.

mod candidates;
mod narrowing;
mod nearness;
mod sources;
mod term;

use std::collections::BTreeMap;
use std::ops::Range;

use candidates::Candidates;
use nearness::Nearness;
pub use sources::ShellPattern;
use sources::SourcePattern;
use term::Term;

use super::places::PLACES_BETWEEN_STOPS;
use super::{Queries, Searcher, Stop, Strings};
use crate::machine::parallel;
use crate::{Error, Result, Text};

const MAX_TERMS: usize = 4096;

/// Which documents are wanted, and what to tell about them.
#[derive(Clone)]
pub struct Search<'a> {
    /// The terms. Term `n` is string `n` if there is one and it is not empty, and otherwise these ids.
    pub ids: Queries<'a>,
    pub strings: Option<Strings<'a>>,
    /// How many terms each clause has. The terms after the last clause are excluded.
    pub clause_sizes: &'a [usize],
    /// A term of each clause must start within this many tokens of all the others.
    pub within: Option<usize>,
    /// A name, or a shell pattern, for any run of the folders and the file in a document's source.
    pub source: Option<&'a str>,
    pub id: Option<&'a str>,
    /// Documents with other numbers are left out, also from the total.
    pub among: Range<usize>,
    /// The most documents to list.
    pub limit: usize,
    /// The most places to give for each clause, in each listed document.
    pub places: usize,
    pub by_source: bool,
}

/// The answer to a [`Search`].
#[derive(Debug, Default, PartialEq)]
pub struct Matching {
    pub total: usize,
    /// The first ones, ascending.
    pub documents: Vec<usize>,
    /// Document, offset and term, ascending. With `within`, none is before the first close group.
    pub places: Vec<(usize, usize, usize)>,
    /// How many of all the matching documents come from each source.
    pub sources: BTreeMap<String, usize>,
    /// Whether `Search::source` fits no source at all, which is likely to be a mistake.
    pub unknown_source: bool,
}

impl Searcher {
    pub fn search(&self, search: &Search<'_>, stop: Stop) -> Result<Matching> {
        let source = search.source.map(SourcePattern::new).transpose()?;
        let terms = self.terms(search, stop)?;
        let (mut clauses, mut excluded) = (Vec::new(), terms.as_slice());
        for &size in search.clause_sizes {
            clauses.push(excluded.split_off(..size).filter(|_| size > 0).ok_or_else(|| {
                Error::Argument("each clause needs one or more of the terms".into())
            })?);
        }
        let frequency = |clause: &[Term<'_>]| clause.iter().map(Term::frequency).sum::<usize>();
        clauses.sort_by_cached_key(|clause| frequency(clause));
        let within = search.within.filter(|_| clauses.len() > 1);
        let nearness = Nearness { searcher: self, clauses: &clauses, within: within.unwrap_or(0) };

        let shards = self.shards.iter().zip(&self.first_documents);
        let mut sets = Vec::from_iter(shards.map(|(shard, &first)| {
            let Range { start, end } = search.among;
            let end = end.saturating_sub(first).min(shard.text.summary.documents);
            Candidates::All(start.saturating_sub(first)..end)
        }));
        // Looking beside each place of the rarest clause settles the others, unless it reads far.
        if within.is_none() || nearness.is_wide() {
            for clause in &clauses {
                sets = self.holding(&sets, clause, None, stop)?;
            }
        }
        if within.is_some() {
            sets = self.holding(&sets, clauses[0], Some(&nearness), stop)?;
        }
        if let Some(id) = search.id {
            self.keep(&mut sets, stop, |text| |n| text.id(n) == Some(id.as_bytes()))?;
        }
        if let Some(source) = &source {
            self.keep(&mut sets, stop, |text| source.test_of(text))?;
        }
        if !excluded.is_empty() {
            let unwanted = self.holding(&sets, excluded, None, stop)?;
            for ((set, unwanted), shard) in sets.iter_mut().zip(&unwanted).zip(&self.shards) {
                set.subtract(unwanted, shard.text.summary.documents);
            }
        }

        let mut found = self.summarize(sets, search);
        if search.places > 0 {
            let pager = &mut self.pager(stop);
            for &document in &found.documents {
                let places =
                    nearness.first_places(document, (search.places, within.is_some()), pager)?;
                found.places.extend(places.into_iter().map(|(at, term)| (document, at, term)));
            }
        }
        found.unknown_source = found.total == 0
            && source.is_some_and(|source| {
                !self.shards.iter().any(|shard| shard.text.sources().any(|name| source.fits(name)))
            });
        Ok(found)
    }

    fn terms<'a>(&'a self, search: &Search<'a>, stop: Stop) -> Result<Vec<Term<'a>>> {
        let Search { ids, strings, .. } = *search;
        if ids.len() > MAX_TERMS {
            return Err(Error::Argument(format!("a search takes up to {MAX_TERMS} terms")));
        }
        strings.map_or(Ok(()), |strings| self.admit_strings(strings))?;
        let found = self.answer(ids, stop, |found, _, _| Ok(found.to_vec()))?;
        let terms = ids.iter().zip(found).enumerate().map(|(number, (ids, found))| {
            match strings.and_then(|all| Some((all, all.texts.get(number)?))) {
                Some((strings, text)) if !text.is_empty() => {
                    Term::of_string(self, number, strings, text, stop)
                }
                _ if ids.is_empty() => Err(Error::Argument(format!("term {number} is empty"))),
                _ => Ok(Term::of_ids(self, number, ids, found)),
            }
        });
        terms.collect()
    }

    /// Leave the candidates that pass a test. `test_of` makes the test for one shard's documents.
    fn keep<'s, Test: FnMut(usize) -> bool>(
        &'s self,
        sets: &mut [Candidates],
        stop: Stop,
        test_of: impl Fn(&'s Text) -> Test + Sync,
    ) -> Result<()> {
        parallel::map(self.threads, sets.iter_mut().zip(&self.shards), |(set, shard)| {
            let (mut passes, mut kept) = (test_of(&shard.text), Candidates::default());
            for (document, step) in set.iter().zip(1usize..) {
                if passes(document) {
                    kept.insert(document, shard.text.summary.documents);
                }
                if step % PLACES_BETWEEN_STOPS == 0 && stop() {
                    return Err(Error::Cancelled);
                }
            }
            *set = kept;
            Ok(())
        })?;
        self.join_pieces(sets);
        Ok(())
    }

    fn summarize(&self, sets: Vec<Candidates>, search: &Search<'_>) -> Matching {
        let mut found = Matching::default();
        for ((set, shard), first) in sets.into_iter().zip(&self.shards).zip(&self.first_documents) {
            let text = &shard.text;
            // An earlier shard has counted a document that began there.
            let skipped = usize::from(text.summary.continues_at > 0 && set.contains(0));
            let own = || set.iter().skip(skipped);
            found.total += set.len() - skipped;
            let room = search.limit - found.documents.len();
            found.documents.extend(own().take(room).map(|document| first + document));
            let mut sources = own().map(|document| text.source_number(document)).peekable();
            while search.by_source
                && let Some(source) = sources.next()
            {
                let more = std::iter::from_fn(|| sources.next_if_eq(&source)).count();
                let name = String::from_utf8_lossy(text.source(source)).into();
                *found.sources.entry(name).or_default() += 1 + more;
            }
        }
        found
    }
}
