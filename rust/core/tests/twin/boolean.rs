//! Searches for documents against their definition, given where each term is.

use std::collections::BTreeSet;

use fastrand::Rng;
use memindex_core::{Matching, Queries, Search, Searcher, Strings};

use crate::NEVER;

/// `places` has the document and offset of each occurrence of each term.
pub fn check_search(
    rng: &mut Rng,
    searcher: &Searcher,
    documents: usize,
    (ids, texts): (&[Vec<u32>], Option<Strings<'_>>),
    places: &[Vec<(usize, usize)>],
) {
    let is_given =
        |&n: &usize| texts.map_or_else(|| !ids[n].is_empty(), |all| !all.texts[n].is_empty());
    let usable = Vec::from_iter((0..places.len()).filter(is_given));
    for _ in 0..if usable.is_empty() { 0 } else { 6 } {
        let clause_sizes = &Vec::from_iter((0..rng.usize(0..4)).map(|_| rng.usize(1..3)));
        let required: usize = clause_sizes.iter().sum();
        let count = required + usize::from(rng.u8(..4) == 0);
        let terms = Vec::from_iter((0..count).map(|_| *rng.choice(&usable).unwrap()));
        let within = rng.choice([None, None, Some(0), Some(3), Some(40), Some(700)]).unwrap();
        let (among, limit, most) =
            (rng.usize(..2)..rng.usize(5..20), rng.usize(..9), rng.usize(..4));

        let mut expected = Matching::default();
        for document in among.clone().filter(|&document| document < documents) {
            let of_terms = |numbers: std::ops::Range<usize>| -> BTreeSet<(usize, usize)> {
                let own = |n: usize| places[terms[n]].iter().filter(|place| place.0 == document);
                numbers.flat_map(|n| own(n).map(move |place| (place.1, n))).collect()
            };
            let bounds = clause_sizes.iter().scan(0, |end, size| {
                *end += size;
                Some(*end - size..*end)
            });
            let clauses = Vec::from_iter(bounds.map(of_terms));
            let start = match within.filter(|_| clauses.len() > 1) {
                None => clauses.iter().all(|clause| !clause.is_empty()).then_some(0),
                Some(within) => {
                    let starts = clauses.iter().flatten().map(|at| at.0.saturating_sub(within));
                    let is_close = |&start: &usize| {
                        let stretch = (start, 0)..(start + within + 1, 0);
                        clauses.iter().all(|all| all.range(stretch.clone()).next().is_some())
                    };
                    starts.filter(is_close).min()
                }
            };
            let Some(start) = start.filter(|_| of_terms(required..count).is_empty()) else {
                continue;
            };
            expected.total += 1;
            *expected.sources.entry(String::new()).or_default() += 1;
            if expected.total <= limit {
                expected.documents.push(document);
                let first = clauses.iter().flat_map(|all| all.range((start, 0)..).take(most));
                expected.places.extend(first.map(|&(offset, term)| (document, offset, term)));
            }
        }
        expected.places.sort_unstable();

        let chosen = Vec::from_iter(terms.iter().map(|&n| ids.get(n).cloned().unwrap_or_default()));
        let (tokens, offsets) = crate::flatten(&chosen);
        let own = Vec::from_iter(
            texts.iter().flat_map(|all| terms.iter().map(|&n| all.texts[n].clone())),
        );
        let search = Search {
            ids: Queries::new(&tokens, &offsets).unwrap(),
            strings: texts.map(|all| Strings { texts: &own, ..all }),
            clause_sizes,
            within,
            source: None,
            id: None,
            among,
            limit,
            places: most,
            by_source: true,
        };
        assert_eq!(searcher.search(&search, NEVER).unwrap(), expected, "{own:?} {within:?}");
    }
}
