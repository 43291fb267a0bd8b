//! `memindex._core.guard`: banned terms and copies, while a model decodes or in a stream.

use std::ops::Range;
use std::sync::Arc;

use memindex_guard::copies::{self, Corpus, Found, Lookup, Rules};
use memindex_guard::terms::{self, NearSpellings, Spellings, TermBans, Trie};
use memindex_guard::{Bans, Contexts, Result, Runs, Scores};
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::batch::Batch;
use crate::errors::ArgumentError;
use crate::ids::{Ints, from_ints};
use crate::text::{self, Engine};

fn raise(error: Box<dyn std::error::Error + Send + Sync>) -> PyErr {
    let error = error.downcast::<memindex_text::Error>().map(|error| text::raise(*error));
    let error = error.or_else(|error| error.downcast::<PyErr>().map(|error| *error));
    error.unwrap_or_else(|error| ArgumentError::new_err(error.to_string()))
}

fn ints(py: Python<'_>, numbers: impl IntoIterator<Item = impl TryInto<i64>>) -> Ints<'_> {
    PyArray1::from_iter(py, numbers.into_iter().map(|number| number.try_into().unwrap_or(-1)))
}

/// From ids end to end, and their offsets.
fn runs(pair: &Bound<'_, PyAny>) -> PyResult<Runs> {
    let (ids, offsets): (PyReadonlyArray1<'_, u32>, Bound<'_, PyAny>) = pair.extract()?;
    let (ids, offsets) = (ids.as_slice()?.to_vec(), from_ints("offsets", &offsets)?);
    if !offsets.is_sorted() || offsets.last() != Some(&ids.len()) {
        return Err(ArgumentError::new_err("offsets are out of range"));
    }
    Ok(Runs { ids, offsets })
}

#[pyclass(frozen, module = "memindex._core.guard")]
struct ModelVocabulary(Arc<memindex_guard::ModelVocabulary>);

#[pymethods]
impl ModelVocabulary {
    #[new]
    fn new(py: Python<'_>, tokens: Vec<Bound<'_, PyBytes>>) -> Self {
        let tokens = tokens.iter().map(|token| token.as_bytes().into()).collect();
        Self(Arc::new(py.detach(|| memindex_guard::ModelVocabulary::new(tokens))))
    }

    fn spell(&self, ids: Vec<u32>) -> String {
        String::from_utf8_lossy(&self.0.spell(&ids)).into()
    }

    fn has_word(&self, word: &str) -> bool {
        self.0.has_word(word)
    }
}

#[pyclass(frozen, module = "memindex._core.guard")]
struct TermMatcher(Arc<TermBans>);

#[pymethods]
impl TermMatcher {
    #[new]
    fn new(
        py: Python<'_>,
        vocabulary: &ModelVocabulary,
        spellings: ([Vec<String>; 3], Vec<String>, Vec<String>),
        near: Vec<(String, u8)>,
        exempt_prefixes: Vec<String>,
        allowed: Vec<String>,
    ) -> Self {
        py.detach(|| {
            let near = NearSpellings::new(vocabulary.0.clone(), &near, &allowed);
            let (by_place, names, numbers) = spellings;
            let spellings = Spellings { by_place, names, numbers, exempt_prefixes, allowed };
            let trie = Trie::new(&vocabulary.0, &spellings);
            Self(Arc::new(TermBans::new(vocabulary.0.clone(), trie, near)))
        })
    }

    fn whole_tokens(&self, py: Python<'_>) -> Vec<u32> {
        py.detach(|| self.0.whole_tokens().to_vec())
    }

    fn filter(&self, py: Python<'_>, prompt: &str) -> TermFilter {
        TermFilter(py.detach(|| terms::TermFilter::new(self.0.clone(), prompt)))
    }
}

#[pyclass(module = "memindex._core.guard")]
struct TermFilter(terms::TermFilter);

#[pymethods]
impl TermFilter {
    fn feed(&mut self, py: Python<'_>, text: &str) -> Vec<Option<String>> {
        py.detach(|| self.0.feed(text))
    }

    fn finish(&mut self) -> Vec<Option<String>> {
        self.0.finish()
    }
}

/// A `memindex.guard.corpus.Corpus`.
struct PyCorpus(Py<PyAny>);

impl PyCorpus {
    fn ask<T>(
        &self,
        method: &str,
        runs: Runs,
        read: impl FnOnce(Bound<'_, PyAny>) -> PyResult<T>,
    ) -> Result<T> {
        let batch = Batch::owning(runs.ids, runs.offsets);
        Ok(Python::attach(|py| read(self.0.bind(py).call_method1(method, (batch,))?))?)
    }
}

impl Corpus for PyCorpus {
    fn count(&self, runs: Runs) -> Result<Vec<usize>> {
        self.ask("count", runs, |counts| from_ints("counts", &counts))
    }

    fn next_tokens(&self, stems: Runs) -> Result<Runs> {
        self.ask("next_tokens", stems, |following| runs(&following))
    }

    fn matches(&self, runs: Runs) -> Result<Vec<(usize, Range<usize>)>> {
        let table = self.ask("matches", runs, |table| from_ints("matches", &table))?;
        let row = |&[run, start, length]: &[usize; 3]| (run, start..start + length);
        Ok(table.as_chunks().0.iter().map(row).collect())
    }

    fn surroundings(&self, seeds: Runs) -> Result<(Vec<Found>, Runs)> {
        self.ask("surroundings", seeds, |found| {
            let table = from_ints("places", &found.get_item(0)?)?;
            let row = |&[seed, document, first, offset]: &[usize; 4]| Found {
                seed,
                start: (document, first),
                anchor: offset - first,
            };
            Ok((table.as_chunks().0.iter().map(row).collect(), runs(&found.get_item(1)?)?))
        })
    }
}

#[pyclass(frozen, module = "memindex._core.guard")]
struct CopyMatcher {
    copies: Arc<copies::Copies>,
    corpus: PyCorpus,
    engine: Py<Engine>,
    fold: bool,
}

impl CopyMatcher {
    fn lookup(&self) -> Lookup<'_> {
        Lookup { corpus: &self.corpus, encoder: self.engine.get().encoder(self.fold) }
    }
}

#[pymethods]
impl CopyMatcher {
    #[new]
    fn new(
        py: Python<'_>,
        vocabulary: &ModelVocabulary,
        corpus: Py<PyAny>,
        engine: Py<Engine>,
        fold: bool,
        rules: (usize, usize, usize, usize, bool),
    ) -> PyResult<Self> {
        let (max_copy, near_window, min_count, candidates, shares_ids) = rules;
        let rules = Rules { max_copy, near_window, min_count, candidates, shares_ids };
        let encoder = engine.get().encoder(fold);
        let copies = py.detach(|| copies::Copies::new(vocabulary.0.clone(), encoder, rules));
        Ok(Self {
            copies: Arc::new(copies.map_err(raise)?),
            corpus: PyCorpus(corpus),
            engine,
            fold,
        })
    }

    fn filter(this: Py<Self>, prompt: &str) -> CopyFilter {
        CopyFilter(copies::CopyFilter::new(this.get().copies.clone(), prompt), this)
    }
}

#[pyclass(module = "memindex._core.guard")]
struct CopyFilter(copies::CopyFilter, Py<CopyMatcher>);

#[pymethods]
impl CopyFilter {
    fn write(&mut self, word: &str) -> PyResult<bool> {
        self.0.write(word, &self.1.get().lookup()).map_err(raise)
    }

    fn would_copy(&self, text: &str) -> PyResult<bool> {
        self.0.would_copy(text, &self.1.get().lookup()).map_err(raise)
    }

    fn show(&mut self, text: &str) {
        self.0.show(text);
    }
}

/// A `memindex.guard.scores.Scores`.
struct PyScores {
    scores: Py<PyAny>,
    width: usize,
    is_ranked: bool,
}

impl Scores for PyScores {
    fn width(&self) -> usize {
        self.width
    }

    fn is_ranked(&self) -> bool {
        self.is_ranked
    }

    fn best(&self, rows: &[usize], count: usize) -> Result<Runs> {
        Ok(Python::attach(|py| {
            runs(&self.scores.bind(py).call_method1("best", (ints(py, rows.to_vec()), count))?)
        })?)
    }

    fn ban(&self, bans: Bans) -> Result<()> {
        Ok(Python::attach(|py| {
            let places = |pairs: Vec<(usize, u32)>| {
                let ids = pairs.iter().map(|pair| pair.1 as usize);
                ints(py, pairs.iter().map(|pair| pair.0).chain(ids))
            };
            let shared = bans.shared.into_iter().map(|(rows, ids)| (ints(py, rows), ints(py, ids)));
            let bans = (
                places(bans.pairs),
                Vec::from_iter(shared),
                ints(py, bans.rows),
                places(bans.spared),
            );
            self.scores.call_method1(py, "ban", bans).map(drop)
        })?)
    }
}

#[pyclass(frozen, module = "memindex._core.guard")]
struct Sequences(memindex_guard::Sequences, Option<Py<CopyMatcher>>);

#[pymethods]
impl Sequences {
    #[new]
    fn new(
        vocabulary: &ModelVocabulary,
        terms: Option<&TermMatcher>,
        copies: Option<Py<CopyMatcher>>,
    ) -> Self {
        let terms = terms.map(|terms| terms.0.clone());
        let own = copies.as_ref().map(|copies| copies.get().copies.clone());
        Self(memindex_guard::Sequences::new(vocabulary.0.clone(), terms, own), copies)
    }

    #[getter]
    fn reach(&self) -> usize {
        self.0.reach()
    }

    fn step(
        &self,
        ends: &Bound<'_, PyAny>,
        lengths: &Bound<'_, PyAny>,
        prompt_lengths: Option<&Bound<'_, PyAny>>,
        longer: Py<PyAny>,
        scores: Bound<'_, PyAny>,
    ) -> PyResult<()> {
        let (py, ends, lengths) = (ends.py(), runs(ends)?, from_ints("lengths", lengths)?);
        let prompts = prompt_lengths.map(|given| from_ints("prompt_lengths", given)).transpose()?;
        let fit = |parts: &[usize]| {
            parts.len() == lengths.len()
                && parts.iter().zip(&lengths).all(|(part, all)| part <= all)
        };
        if !fit(&Vec::from_iter(ends.iter().map(<[u32]>::len))) {
            return Err(ArgumentError::new_err("each context needs its length"));
        }
        if !prompts.as_deref().is_none_or(fit) {
            return Err(ArgumentError::new_err(
                "prompt_lengths must have one number for each context, which is at most its length",
            ));
        }
        let (width, is_ranked) =
            (scores.getattr("width")?.extract()?, scores.getattr("is_ranked")?.extract()?);
        let scores = PyScores { scores: scores.unbind(), width, is_ranked };
        let step = || {
            let longer = &|count: usize, rows: &[usize]| {
                Ok(Python::attach(|py| runs(&longer.bind(py).call1((count, rows.to_vec()))?))?)
            };
            let contexts = Contexts {
                ends: &ends,
                lengths: &lengths,
                prompt_lengths: prompts.as_deref(),
                longer,
            };
            let lookup = self.1.as_ref().map(|copies| copies.get().lookup());
            self.0.step(&contexts, &scores, lookup.as_ref())
        };
        py.detach(step).map_err(raise)
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<ModelVocabulary>()?;
    module.add_class::<TermMatcher>()?;
    module.add_class::<TermFilter>()?;
    module.add_class::<CopyMatcher>()?;
    module.add_class::<CopyFilter>()?;
    module.add_class::<Sequences>()
}
