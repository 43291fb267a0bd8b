//! `memindex._core.guard`: banned terms, and the windows that detect a copy.

use std::sync::Arc;

use memindex_guard::windows::{self, Windows};
use memindex_guard::{Place, TermBans, Trie};
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::errors::ArgumentError;
use crate::ids::Ints;

type Ids<'py> = Bound<'py, PyArray1<u32>>;
type Columns<'py> = (Ids<'py>, Ints<'py>, Ints<'py>);

#[pyclass(frozen, module = "memindex._core.guard")]
struct ModelVocabulary(Arc<memindex_guard::ModelVocabulary>);

#[pymethods]
impl ModelVocabulary {
    #[new]
    fn new(py: Python<'_>, tokens: Vec<Bound<'_, PyBytes>>) -> Self {
        let tokens = tokens.iter().map(|token| token.as_bytes().into()).collect();
        Self(Arc::new(py.detach(|| memindex_guard::ModelVocabulary::new(tokens))))
    }

    fn has_word(&self, word: &str) -> bool {
        self.0.has_word(word)
    }

    fn spell(&self, ids: PyReadonlyArray1<'_, u32>) -> PyResult<Vec<u8>> {
        Ok(self.0.spell(ids.as_slice()?))
    }
}

#[pyclass(frozen, module = "memindex._core.guard")]
struct TermMatcher {
    trie: Arc<Trie>,
    bans: TermBans,
}

#[pymethods]
impl TermMatcher {
    #[new]
    fn new(
        py: Python<'_>,
        vocabulary: &ModelVocabulary,
        spellings: [Vec<String>; 3],
        exempt_prefixes: Vec<String>,
        allowed: Vec<String>,
    ) -> Self {
        py.detach(|| {
            let placed =
                [Place::Inside, Place::CaseChange, Place::Start].into_iter().zip(spellings);
            let spellings: Vec<_> =
                placed.flat_map(|(place, texts)| std::iter::repeat(place).zip(texts)).collect();
            let trie = Arc::new(Trie::new(&vocabulary.0, &spellings, &exempt_prefixes, &allowed));
            Self { bans: TermBans::new(vocabulary.0.clone(), trie.clone()), trie }
        })
    }

    fn banned<'py>(
        &self,
        context: PyReadonlyArray1<'py, u32>,
        prompt: usize,
    ) -> PyResult<Ids<'py>> {
        let (py, context) = (context.py(), context.as_slice()?);
        Ok(PyArray1::from_vec(py, py.detach(|| self.bans.banned(context, prompt))))
    }

    fn filter(&self, py: Python<'_>, prompt: &str) -> TermFilter {
        TermFilter(py.detach(|| memindex_guard::TermFilter::new(self.trie.clone(), prompt)))
    }
}

#[pyclass(module = "memindex._core.guard")]
struct TermFilter(memindex_guard::TermFilter);

#[pymethods]
impl TermFilter {
    fn feed(&mut self, py: Python<'_>, text: &str) -> Vec<Option<String>> {
        py.detach(|| self.0.feed(text))
    }

    fn finish(&mut self) -> Vec<Option<String>> {
        self.0.finish()
    }
}

/// Ids end to end, and their offsets.
#[derive(FromPyObject)]
struct Ragged<'py>(PyReadonlyArray1<'py, u32>, PyReadonlyArray1<'py, i64>);

impl Ragged<'_> {
    fn rows(&self) -> PyResult<Vec<&[u32]>> {
        let ids = self.0.as_slice()?;
        let rows = self.1.as_slice()?.windows(2).map(|at| ids.get(at[0] as usize..at[1] as usize));
        rows.collect::<Option<_>>()
            .ok_or_else(|| ArgumentError::new_err("offsets are out of range"))
    }
}

fn columns(py: Python<'_>, windows: Windows) -> Columns<'_> {
    let Windows { tokens, lengths, owners } = windows;
    (
        PyArray1::from_vec(py, tokens),
        PyArray1::from_vec(py, lengths),
        PyArray1::from_vec(py, owners),
    )
}

#[pyfunction]
fn new_windows<'py>(
    py: Python<'py>,
    before: Ragged<'py>,
    after: Ragged<'py>,
    counts: Vec<usize>,
    length: usize,
) -> PyResult<Columns<'py>> {
    let before = before.rows()?.into_iter().zip(counts);
    let before = before.flat_map(|(text, count)| std::iter::repeat_n(text, count));
    Ok(columns(py, windows::new_windows(before.zip(after.rows()?), length)))
}

#[pyfunction]
fn settled_ends<'py>(
    py: Python<'py>,
    texts: Ragged<'py>,
    distances: Vec<usize>,
    spacing: &[u8],
) -> PyResult<Columns<'py>> {
    Ok(columns(py, windows::settled_ends(texts.rows()?.into_iter(), &distances, spacing)))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("SPACE_FIRST", windows::SPACE_FIRST)?;
    module.add("SPACE_LAST", windows::SPACE_LAST)?;
    module.add_class::<ModelVocabulary>()?;
    module.add_class::<TermMatcher>()?;
    module.add_class::<TermFilter>()?;
    module.add_function(wrap_pyfunction!(new_windows, module)?)?;
    module.add_function(wrap_pyfunction!(settled_ends, module)?)
}
