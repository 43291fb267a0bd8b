//! The queries, answered in NumPy columns.

use std::borrow::Cow;
use std::path::PathBuf;

use memindex_core::{self as core, Label, Span};
use numpy::PyArray1;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyString, PyTuple, PyType};

use crate::batch::Batch;
use crate::cancellation::Cancellation;
use crate::errors::OrRaise;
use crate::ids::{Ints, from_ints, to_ints};

/// Making rows takes the GIL, which other threads get a turn at this often.
const ROWS_BETWEEN_PAUSES: usize = 4096;

/// How an empty id is stored, since no bytes mean no id. It is not UTF-8, so no other id is this.
pub const EMPTY_ID: &[u8] = b"\xff";

type Tokens<'py> = Bound<'py, PyArray1<u32>>;
type SpanColumns<'py> = (Ints<'py>, Ints<'py>, Ints<'py>);
/// Source, row, id and metadata.
pub type LabelRow<'a> = (Cow<'a, str>, u64, Option<Cow<'a, str>>, Option<&'a [u8]>);

pub fn label_row(label: Label<'_>) -> LabelRow<'_> {
    let present = |bytes| Some(bytes).filter(|bytes: &&[u8]| !bytes.is_empty());
    let text = String::from_utf8_lossy;
    let id = present(label.id).map(|id| if id == EMPTY_ID { "".into() } else { text(id) });
    (text(label.source), label.row, id, present(label.metadata))
}

fn column<'py>(py: Python<'py>, spans: &[Span], field: fn(&Span) -> usize) -> Ints<'py> {
    to_ints(py, spans.iter().map(field).collect())
}

fn span_columns<'py>(py: Python<'py>, spans: &[Span]) -> SpanColumns<'py> {
    (
        column(py, spans, |s| s.query),
        column(py, spans, |s| s.start),
        column(py, spans, |s| s.length),
    )
}

#[pyclass(frozen, module = "memindex._core")]
struct Searcher(core::Searcher);

#[pymethods]
impl Searcher {
    #[new]
    #[pyo3(signature = (shards, routers, threads, max_query_tokens=None))]
    fn new(
        py: Python<'_>,
        shards: Vec<(PathBuf, usize)>,
        routers: Vec<PathBuf>,
        threads: usize,
        max_query_tokens: Option<usize>,
    ) -> PyResult<Self> {
        py.detach(|| core::Searcher::open(&shards, &routers, threads, max_query_tokens))
            .map(Self)
            .or_raise()
    }

    #[pyo3(signature = (batch, min_length, cancel=None))]
    fn longest_match<'py>(
        &self,
        py: Python<'py>,
        batch: &Batch,
        min_length: usize,
        cancel: Option<&Cancellation>,
    ) -> PyResult<(Ints<'py>, Ints<'py>)> {
        let spans = batch
            .search(py, cancel, |queries, stop| self.0.longest_match(queries, min_length, stop))?;
        Ok((column(py, &spans, |s| s.start), column(py, &spans, |s| s.length)))
    }

    #[pyo3(signature = (batch, cancel=None))]
    fn match_lengths<'py>(
        &self,
        py: Python<'py>,
        batch: &Batch,
        cancel: Option<&Cancellation>,
    ) -> PyResult<Ints<'py>> {
        Ok(to_ints(
            py,
            batch.search(py, cancel, |queries, stop| self.0.match_lengths(queries, stop))?,
        ))
    }

    #[pyo3(signature = (batch, min_length, cancel=None))]
    fn scan<'py>(
        &self,
        py: Python<'py>,
        batch: &Batch,
        min_length: usize,
        cancel: Option<&Cancellation>,
    ) -> PyResult<SpanColumns<'py>> {
        Ok(span_columns(
            py,
            &batch.search(py, cancel, |queries, stop| self.0.scan(queries, min_length, stop))?,
        ))
    }

    #[pyo3(signature = (batch, cancel=None))]
    fn count<'py>(
        &self,
        py: Python<'py>,
        batch: &Batch,
        cancel: Option<&Cancellation>,
    ) -> PyResult<Ints<'py>> {
        Ok(to_ints(py, batch.search(py, cancel, |queries, stop| self.0.count(queries, stop))?))
    }

    #[pyo3(signature = (batch, limit, cancel=None))]
    fn count_documents<'py>(
        &self,
        py: Python<'py>,
        batch: &Batch,
        limit: Option<usize>,
        cancel: Option<&Cancellation>,
    ) -> PyResult<Ints<'py>> {
        let limit = limit.unwrap_or(usize::MAX);
        Ok(to_ints(
            py,
            batch
                .search(py, cancel, |queries, stop| self.0.count_documents(queries, limit, stop))?,
        ))
    }

    /// `row_type` is a named tuple of document, offset, source, row and id.
    #[pyo3(signature = (batch, limit, row_type, cancel=None))]
    fn locate<'py>(
        &self,
        batch: &Batch,
        limit: Option<usize>,
        row_type: &Bound<'py, PyType>,
        cancel: Option<&Cancellation>,
    ) -> PyResult<Vec<Bound<'py, PyList>>> {
        let (py, limit) = (row_type.py(), limit.unwrap_or(usize::MAX));
        let found =
            batch.search(py, cancel, |queries, stop| self.0.locate(queries, limit, stop))?;
        // Skips the named tuple's own constructor, which is Python code.
        let new_row = py.get_type::<PyTuple>().getattr(pyo3::intern!(py, "__new__"))?;
        let mut made = 0usize;
        let mut source: (&[u8], _) = (&[], PyString::new(py, ""));
        let lists = found.into_iter().map(|occurrences| {
            let rows = PyList::empty(py);
            for core::Occurrence { document, offset, label } in occurrences {
                made += 1;
                if made.is_multiple_of(ROWS_BETWEEN_PAUSES) {
                    py.detach(|| ());
                }
                let (name, row, id, _) = label_row(label);
                if source.0 != label.source {
                    source = (label.source, PyString::new(py, &name));
                }
                rows.append(new_row.call1((row_type, (document, offset, &source.1, row, id)))?)?;
            }
            Ok(rows)
        });
        lists.collect()
    }

    #[pyo3(signature = (batch, cancel=None))]
    fn next_tokens<'py>(
        &self,
        py: Python<'py>,
        batch: &Batch,
        cancel: Option<&Cancellation>,
    ) -> PyResult<(Tokens<'py>, Ints<'py>, Ints<'py>)> {
        let answers =
            batch.search(py, cancel, |queries, stop| self.0.next_tokens(queries, stop))?;
        let ends = answers.iter().scan(0, |end, answer| {
            *end += answer.len();
            Some(*end)
        });
        let offsets = [0].into_iter().chain(ends).collect();
        let (ids, counts) = answers.into_iter().flatten().unzip();
        Ok((PyArray1::from_vec(py, ids), to_ints(py, counts), to_ints(py, offsets)))
    }

    fn document(&self, number: usize) -> PyResult<(usize, LabelRow<'_>)> {
        self.0.document(number).map(|(length, label)| (length, label_row(label))).or_raise()
    }

    fn document_tokens<'py>(
        &self,
        py: Python<'py>,
        number: usize,
        start: usize,
        stop: usize,
    ) -> PyResult<Tokens<'py>> {
        let tokens = py.detach(|| self.0.document_tokens(number, start..stop)).or_raise()?;
        Ok(PyArray1::from_vec(py, tokens))
    }
}

#[pyfunction]
fn maximal_spans<'py>(
    query: &Bound<'py, PyAny>,
    start: &Bound<'py, PyAny>,
    length: &Bound<'py, PyAny>,
) -> PyResult<SpanColumns<'py>> {
    let py = query.py();
    let rows = from_ints("query", query)?
        .into_iter()
        .zip(from_ints("start", start)?)
        .zip(from_ints("length", length)?);
    let mut spans = rows.map(|((query, start), length)| Span { query, start, length }).collect();
    py.detach(|| core::maximal_spans(&mut spans));
    Ok(span_columns(py, &spans))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Searcher>()?;
    module.add_function(wrap_pyfunction!(maximal_spans, module)?)
}
