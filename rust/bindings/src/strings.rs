//! Strings as queries, and the vocabulary that they are sought through.

use memindex_core::{self as core, Stop};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::batch::Batch;
use crate::cancellation::{Cancellation, stoppable};
use crate::errors::OrRaise;

#[pyclass(frozen, module = "memindex._core.strings")]
struct Vocabulary(core::Vocabulary);

#[pymethods]
impl Vocabulary {
    #[new]
    #[pyo3(signature = (token_bytes, drops_first_space=false))]
    fn new(
        py: Python<'_>,
        token_bytes: Vec<PyBackedBytes>,
        drops_first_space: bool,
    ) -> PyResult<Self> {
        py.detach(|| core::Vocabulary::new(&token_bytes, drops_first_space)).map(Self).or_raise()
    }
}

#[pyclass(frozen, module = "memindex._core.strings")]
pub struct Strings {
    vocabulary: Py<Vocabulary>,
    #[pyo3(get)]
    texts: Vec<String>,
    #[pyo3(get)]
    words: bool,
    #[pyo3(get)]
    ignore_case: bool,
}

impl Strings {
    pub fn for_core(&self) -> core::Strings<'_> {
        let &Self { ref vocabulary, ref texts, words, ignore_case } = self;
        core::Strings { vocabulary: &vocabulary.get().0, texts, words, ignore_case }
    }
}

#[pymethods]
impl Strings {
    #[new]
    #[pyo3(signature = (vocabulary, texts, words=false, ignore_case=false))]
    fn new(vocabulary: Py<Vocabulary>, texts: Vec<String>, words: bool, ignore_case: bool) -> Self {
        Self { vocabulary, texts, words, ignore_case }
    }

    fn __len__(&self) -> usize {
        self.texts.len()
    }
}

/// The argument of a query that takes token ids or strings.
#[derive(FromPyObject)]
pub enum Sought<'py> {
    Ids(Bound<'py, Batch>),
    Strings(Bound<'py, Strings>),
}

impl Sought<'_> {
    /// Run `work` on the queries without the GIL, until it ends or is stopped.
    pub fn search<R: Send>(
        &self,
        py: Python<'_>,
        cancel: Option<&Cancellation>,
        work: impl FnOnce(core::Sought<'_>, Stop) -> core::Result<R> + Send,
    ) -> PyResult<R> {
        match self {
            Self::Ids(batch) => batch.get().search(py, cancel, |ids, stop| work(ids.into(), stop)),
            Self::Strings(strings) => {
                let strings = strings.get().for_core();
                stoppable(py, cancel, |stop| work(strings.into(), stop))
            }
        }
    }
}

/// A pattern for a whole name, as searches have for the names of input files.
#[pyclass(frozen, module = "memindex._core.strings")]
struct ShellPattern(core::ShellPattern);

#[pymethods]
impl ShellPattern {
    #[new]
    fn new(pattern: &str) -> Self {
        Self(core::ShellPattern::new(pattern))
    }

    fn matches(&self, name: &str) -> bool {
        self.0.matches(name)
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<ShellPattern>()?;
    module.add_class::<Vocabulary>()?;
    module.add_class::<Strings>()
}
