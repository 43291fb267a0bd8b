//! The queries, answered in NumPy columns.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::PathBuf;

use memindex_core::{self as core, Label, Queries, Score, Span, Stop};
use numpy::PyArray1;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyString, PyTuple, PyType};

use crate::batch::Batch;
use crate::cancellation::{Cancellation, stoppable};
use crate::errors::{ArgumentError, OrRaise};
use crate::ids::{Ints, from_ints, to_ints};
use crate::manifest::Manifest;
use crate::strings::{Sought, Strings};

/// Making rows takes the GIL, which other threads get a turn at this often.
const ROWS_BETWEEN_PAUSES: usize = 4096;

type Tokens<'py> = Bound<'py, PyArray1<u32>>;
type Columns<'py> = (Ints<'py>, Ints<'py>, Ints<'py>);
/// Source, row, id and metadata.
type LabelRow<'a> = (Cow<'a, str>, u64, Option<Cow<'a, str>>, Option<&'a [u8]>);

pub fn label_row(label: Label<'_>) -> LabelRow<'_> {
    let text = String::from_utf8_lossy;
    let metadata = Some(label.metadata).filter(|json| !json.is_empty());
    (text(label.source), label.row, label.id.map(text), metadata)
}

fn column<'py, T>(py: Python<'py>, rows: &[T], field: fn(&T) -> usize) -> Ints<'py> {
    to_ints(py, rows.iter().map(field).collect())
}

fn span_columns<'py>(py: Python<'py>, spans: &[Span]) -> Columns<'py> {
    (
        column(py, spans, |s| s.query),
        column(py, spans, |s| s.start),
        column(py, spans, |s| s.length),
    )
}

/// `memindex.index.operations.search.Search`. The core's `Search` explains the fields.
#[derive(FromPyObject)]
struct Search<'py> {
    ids: Bound<'py, Batch>,
    strings: Option<Bound<'py, Strings>>,
    clause_sizes: Vec<usize>,
    within: Option<usize>,
    source: Option<String>,
    id: Option<String>,
    start: usize,
    stop: usize,
    places: usize,
    by_source: bool,
}

/// The fields of the core's `Matching`.
type Matching = (usize, Vec<usize>, Vec<(usize, usize, usize)>, BTreeMap<String, usize>, bool);

#[pyclass(frozen, module = "memindex._core")]
struct Searcher(core::Index);

impl Searcher {
    /// Answer a batch without the GIL.
    fn run<R: Send>(
        &self,
        py: Python<'_>,
        batch: &Batch,
        cancel: Option<&Cancellation>,
        ask: impl FnOnce(&core::Searcher, Queries<'_>, Stop) -> core::Result<R> + Send,
    ) -> PyResult<R> {
        batch.search(py, cancel, |queries, stop| self.0.query(|index| ask(index, queries, stop)))
    }

    /// As `run`, for a query that also takes strings.
    fn find<R: Send>(
        &self,
        py: Python<'_>,
        batch: Sought<'_>,
        cancel: Option<&Cancellation>,
        ask: impl FnOnce(&core::Searcher, core::Sought<'_>, Stop) -> core::Result<R> + Send,
    ) -> PyResult<R> {
        batch.search(py, cancel, |queries, stop| self.0.query(|index| ask(index, queries, stop)))
    }
}

#[pymethods]
impl Searcher {
    #[staticmethod]
    #[pyo3(signature = (folder, threads, subset=None, manifest=None))]
    fn open(
        py: Python<'_>,
        folder: PathBuf,
        threads: usize,
        subset: Option<(usize, usize)>,
        manifest: Option<&Manifest>,
    ) -> PyResult<Self> {
        let options = core::Options { threads, group: subset.unwrap_or((0, 1)) };
        let opened = py.detach(|| match manifest {
            Some(manifest) => core::Index::open_at(&folder, &manifest.0, options),
            None => core::Index::open(&folder, options),
        });
        opened.map(Self).or_raise()
    }

    #[getter]
    fn manifest(&self) -> Manifest {
        Manifest(self.0.manifest().clone())
    }

    #[getter]
    fn tokenizer(&self) -> Option<&[u8]> {
        self.0.tokenizer()
    }

    #[getter]
    fn shards(&self) -> Vec<usize> {
        self.0.shards().collect()
    }

    #[pyo3(signature = (batch, min_length, cancel=None))]
    fn longest_match<'py>(
        &self,
        py: Python<'py>,
        batch: &Batch,
        min_length: usize,
        cancel: Option<&Cancellation>,
    ) -> PyResult<(Ints<'py>, Ints<'py>)> {
        let spans = self.run(py, batch, cancel, |index, queries, stop| {
            index.longest_match(queries, min_length, stop)
        })?;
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
            self.run(py, batch, cancel, |index, queries, stop| index.match_lengths(queries, stop))?,
        ))
    }

    #[pyo3(signature = (batch, min_length, cancel=None))]
    fn scan<'py>(
        &self,
        py: Python<'py>,
        batch: &Batch,
        min_length: usize,
        cancel: Option<&Cancellation>,
    ) -> PyResult<Columns<'py>> {
        Ok(span_columns(
            py,
            &self.run(py, batch, cancel, |index, queries, stop| {
                index.scan(queries, min_length, stop)
            })?,
        ))
    }

    #[pyo3(signature = (batch, cancel=None))]
    fn count<'py>(
        &self,
        py: Python<'py>,
        batch: Sought<'py>,
        cancel: Option<&Cancellation>,
    ) -> PyResult<Ints<'py>> {
        Ok(to_ints(
            py,
            self.find(py, batch, cancel, |index, queries, stop| index.count(queries, stop))?,
        ))
    }

    #[pyo3(signature = (batch, limit, cancel=None))]
    fn count_documents<'py>(
        &self,
        py: Python<'py>,
        batch: Sought<'py>,
        limit: usize,
        cancel: Option<&Cancellation>,
    ) -> PyResult<Ints<'py>> {
        Ok(to_ints(
            py,
            self.find(py, batch, cancel, |index, queries, stop| {
                index.count_documents(queries, limit, stop)
            })?,
        ))
    }

    /// `row_type` is a named tuple of document, offset, source, row and id.
    #[pyo3(signature = (batch, limit, row_type, cancel=None))]
    fn locate<'py>(
        &self,
        batch: Sought<'py>,
        limit: usize,
        row_type: &Bound<'py, PyType>,
        cancel: Option<&Cancellation>,
    ) -> PyResult<Vec<Bound<'py, PyList>>> {
        let py = row_type.py();
        // The labels lie in the index's files, so the rows are made within the query.
        let rows = self.0.query(|index| {
            let found =
                batch.search(py, cancel, |queries, stop| index.locate(queries, limit, stop));
            Ok(found.and_then(|found| occurrence_rows(found, row_type)))
        });
        rows.or_raise()?
    }

    #[pyo3(signature = (batch, limit, cancel=None))]
    fn places<'py>(
        &self,
        py: Python<'py>,
        batch: Sought<'py>,
        limit: usize,
        cancel: Option<&Cancellation>,
    ) -> PyResult<Columns<'py>> {
        let found = self
            .find(py, batch, cancel, |index, queries, stop| index.places(queries, limit, stop))?;
        let query =
            found.iter().enumerate().flat_map(|(n, all)| all.iter().map(move |_| n)).collect();
        let (document, offset) = found.into_iter().flatten().unzip();
        Ok((to_ints(py, query), to_ints(py, document), to_ints(py, offset)))
    }

    #[pyo3(signature = (batch, cancel=None))]
    fn next_tokens<'py>(
        &self,
        py: Python<'py>,
        batch: &Batch,
        cancel: Option<&Cancellation>,
    ) -> PyResult<(Tokens<'py>, Ints<'py>, Ints<'py>)> {
        let answers =
            self.run(py, batch, cancel, |index, queries, stop| index.next_tokens(queries, stop))?;
        let ends = answers.iter().scan(0, |end, answer| {
            *end += answer.len();
            Some(*end)
        });
        let offsets = [0].into_iter().chain(ends).collect();
        let (ids, counts) = answers.into_iter().flatten().unzip();
        Ok((PyArray1::from_vec(py, ids), to_ints(py, counts), to_ints(py, offsets)))
    }

    #[pyo3(signature = (batch, cancel=None))]
    fn infinigram<'py>(
        &self,
        py: Python<'py>,
        batch: &Batch,
        cancel: Option<&Cancellation>,
    ) -> PyResult<Columns<'py>> {
        let scores =
            self.run(py, batch, cancel, |index, queries, stop| index.infinigram(queries, stop))?;
        let column = |field: fn(&Score) -> usize| column(py, &scores, field);
        Ok((column(|s| s.context_length), column(|s| s.context_count), column(|s| s.count)))
    }

    #[pyo3(signature = (batch, cancel=None))]
    fn context_lengths<'py>(
        &self,
        py: Python<'py>,
        batch: &Batch,
        cancel: Option<&Cancellation>,
    ) -> PyResult<Ints<'py>> {
        let lengths = self
            .run(py, batch, cancel, |index, queries, stop| index.context_lengths(queries, stop))?;
        Ok(to_ints(py, lengths))
    }

    #[pyo3(signature = (search, limit, cancel=None))]
    fn search(
        &self,
        py: Python<'_>,
        search: Search<'_>,
        limit: usize,
        cancel: Option<&Cancellation>,
    ) -> PyResult<Matching> {
        let Search { ref clause_sizes, within, start, stop, places, by_source, .. } = search;
        let strings = search.strings.as_ref().map(|strings| strings.get().for_core());
        let (source, id, among) = (search.source.as_deref(), search.id.as_deref(), start..stop);
        let found = self.run(py, search.ids.get(), cancel, |index, ids, stop| {
            let search = core::Search {
                ids,
                strings,
                clause_sizes,
                within,
                source,
                id,
                among,
                limit,
                places,
                by_source,
            };
            index.search(&search, stop)
        })?;
        Ok((found.total, found.documents, found.places, found.sources, found.unknown_source))
    }

    fn document<'py>(&self, py: Python<'py>, number: usize) -> PyResult<Bound<'py, PyTuple>> {
        let row = self.0.query(|index| {
            let (length, label) = index.document(number)?;
            Ok((length, label_row(label)).into_pyobject(py))
        });
        row.or_raise()?
    }

    fn document_tokens<'py>(
        &self,
        py: Python<'py>,
        number: usize,
        start: usize,
        stop: usize,
    ) -> PyResult<Tokens<'py>> {
        let tokens = py.detach(|| self.0.query(|index| index.document_tokens(number, start..stop)));
        Ok(PyArray1::from_vec(py, tokens.or_raise()?))
    }

    #[pyo3(signature = (documents, starts, stops, cancel=None))]
    fn read<'py>(
        &self,
        documents: &Bound<'py, PyAny>,
        starts: &Bound<'py, PyAny>,
        stops: &Bound<'py, PyAny>,
        cancel: Option<&Cancellation>,
    ) -> PyResult<Batch> {
        let (py, documents) = (documents.py(), from_ints("documents", documents)?);
        let (starts, stops) = (from_ints("starts", starts)?, from_ints("stops", stops)?);
        if starts.len() != documents.len() || stops.len() != documents.len() {
            return Err(ArgumentError::new_err("documents, starts and stops differ in length"));
        }
        let (mut tokens, mut offsets) = (Vec::new(), vec![0]);
        stoppable(py, cancel, |cancelled| {
            self.0.query(|index| {
                for ((document, start), stop) in documents.into_iter().zip(starts).zip(stops) {
                    if offsets.len() % 64 == 0 && cancelled() {
                        return Err(core::Error::Cancelled);
                    }
                    index.append_tokens(document, start..stop, &mut tokens)?;
                    offsets.push(tokens.len());
                }
                Ok(())
            })
        })?;
        Ok(Batch::owning(tokens, offsets))
    }
}

/// A list of `row_type` for each query.
fn occurrence_rows<'py>(
    found: Vec<Vec<core::Occurrence<'_>>>,
    row_type: &Bound<'py, PyType>,
) -> PyResult<Vec<Bound<'py, PyList>>> {
    let py = row_type.py();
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

#[pyfunction]
fn maximal_spans<'py>(
    query: &Bound<'py, PyAny>,
    start: &Bound<'py, PyAny>,
    length: &Bound<'py, PyAny>,
) -> PyResult<Columns<'py>> {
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
