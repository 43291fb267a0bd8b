//! `memindex._core.contamination`: finding the items of benchmarks in documents.

use std::sync::Arc;

use memindex_contamination::{Item, Seen};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

type Given = (u32, String, String, Vec<String>, Vec<String>);
type Hit = (usize, u32, bool, f32, String);

#[pyclass(frozen, module = "memindex._core.contamination")]
struct Items {
    items: Arc<memindex_contamination::Items>,
    tokens: Option<Arc<Vec<Vec<u8>>>>,
}

#[pymethods]
impl Items {
    #[new]
    fn new(
        py: Python<'_>,
        items: Vec<Given>,
        tokens: Option<Vec<Bound<'_, PyBytes>>>,
        threads: usize,
    ) -> Self {
        let items = Vec::from_iter(items.into_iter().map(
            |(benchmark, question, passage, choices, answers)| Item {
                benchmark,
                question,
                passage,
                choices,
                answers,
            },
        ));
        let tokens =
            tokens.map(|all| Arc::new(all.iter().map(|t| t.as_bytes().to_vec()).collect()));
        Self {
            items: Arc::new(py.detach(|| memindex_contamination::Items::new(&items, threads))),
            tokens,
        }
    }

    #[getter]
    fn too_short(&self) -> Vec<bool> {
        self.items.too_short().to_vec()
    }

    fn ngram_counts(
        &self,
        py: Python<'_>,
        seen: [Vec<u32>; 2],
    ) -> Vec<(usize, usize, usize, usize)> {
        let seen = Seen { ngrams: seen.map(FromIterator::from_iter), ..Seen::default() };
        let counts = py.detach(|| self.items.ngram_counts(&seen));
        counts.into_iter().map(|[long, short]| (long.0, long.1, short.0, short.1)).collect()
    }

    fn scanner(&self) -> Scanner {
        Scanner(memindex_contamination::Scanner::new(self.items.clone(), self.tokens.clone()))
    }
}

#[pyclass(module = "memindex._core.contamination")]
struct Scanner(memindex_contamination::Scanner);

#[pymethods]
impl Scanner {
    fn scan(
        &mut self,
        py: Python<'_>,
        tokens: PyReadonlyArray1<'_, u32>,
        offsets: PyReadonlyArray1<'_, i64>,
        unfinished: bool,
        threads: usize,
    ) -> PyResult<Vec<Hit>> {
        let (tokens, bounds) = (tokens.as_slice()?, offsets.as_slice()?.windows(2));
        let documents = Vec::from_iter(bounds.map(|at| &tokens[at[0] as usize..at[1] as usize]));
        let hits = py.detach(|| self.0.scan(&documents, unfinished, threads)).into_iter();
        Ok(hits
            .map(|hit| (hit.document, hit.item, hit.answered, hit.overlap, hit.excerpt))
            .collect())
    }

    fn take_seen(&mut self) -> [Vec<u32>; 3] {
        let Seen { ngrams: [long, short], questions } = std::mem::take(&mut self.0.seen);
        [long, short, questions].map(Vec::from_iter)
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Items>()?;
    module.add_class::<Scanner>()
}
