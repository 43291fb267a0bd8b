//! Writing shards, and reading their documents back.

use std::path::PathBuf;

use memindex_core::{self as core, Label, MAX_ID, Text};
use numpy::{PyArray1, PyArrayMethods, PyUntypedArray};
use pyo3::prelude::*;
use pyo3::pybacked::{PyBackedBytes, PyBackedStr};
use pyo3::types::PySlice;

use crate::errors::{ArgumentError, InputError, OrRaise};
use crate::ids::{self, Ints, Refusal, from_ints, to_ints};
use crate::manifest::{from_json, to_python};
use crate::searcher::label_row;

/// Documents to add, with `offsets` into ids that are given beside them.
struct Documents<'a> {
    offsets: Vec<usize>,
    source: &'a str,
    rows: Vec<usize>,
    ids: Vec<Option<PyBackedStr>>,
    metadata: Vec<Option<PyBackedBytes>>,
    continues: bool,
}

impl Documents<'_> {
    fn refuse(&self, token: usize, problem: &str) -> PyErr {
        let row = self.rows[self.offsets.partition_point(|&start| start <= token) - 1];
        InputError::new_err(format!(
            "{}, row {row}: {problem}; ids run from 0 to {MAX_ID}",
            self.source
        ))
    }

    fn add_to<T: Copy + Into<u32>>(
        &self,
        writer: &mut core::ShardWriter,
        tokens: &[T],
    ) -> PyResult<()> {
        if tokens.len() != self.offsets[self.rows.len()] {
            return Err(ArgumentError::new_err("offsets run past the tokens"));
        }
        if size_of::<T>() > 2 && tokens.iter().fold(0, |most, &id| id.into().max(most)) > MAX_ID {
            let token = tokens.iter().take_while(|&&id| id.into() <= MAX_ID).count();
            return Err(self.refuse(token, "a token id is too large"));
        }
        for (number, pair) in self.offsets.windows(2).enumerate() {
            if number > 0 || !self.continues || writer.documents() == 0 {
                let id = self.ids.get(number).and_then(Option::as_deref).map(str::as_bytes);
                let metadata =
                    self.metadata.get(number).and_then(Option::as_deref).unwrap_or_default();
                let (source, row) = (self.source.as_bytes(), self.rows[number] as u64);
                writer.begin_document(Label { source, row, id, metadata }).or_raise()?;
            }
            writer.extend(&tokens[pair[0]..pair[1]]).or_raise()?;
        }
        Ok(())
    }
}

#[pyclass(module = "memindex._core")]
struct ShardWriter(core::ShardWriter);

#[pymethods]
impl ShardWriter {
    #[new]
    #[pyo3(signature = (capacity=0, continues_at=0))]
    fn new(capacity: usize, continues_at: usize) -> PyResult<Self> {
        core::ShardWriter::new(capacity, continues_at).map(Self).or_raise()
    }

    #[pyo3(signature = (tokens, offsets, source, rows, ids=None, metadata=None, continues=false))]
    #[expect(clippy::too_many_arguments, reason = "the columns of a batch of documents")]
    fn add(
        &mut self,
        tokens: &Bound<'_, PyUntypedArray>,
        offsets: &Bound<'_, PyAny>,
        source: &str,
        rows: &Bound<'_, PyAny>,
        ids: Option<Vec<Option<PyBackedStr>>>,
        metadata: Option<Vec<Option<PyBackedBytes>>>,
        continues: bool,
    ) -> PyResult<()> {
        let (py, mut offsets, rows) =
            (tokens.py(), from_ints("offsets", offsets)?, from_ints("rows", rows)?);
        if offsets.len() != rows.len() + 1 || !offsets.is_sorted() {
            return Err(ArgumentError::new_err("offsets must rise, and be one more than the rows"));
        }
        let (first, last) = (offsets[0], offsets[rows.len()]);
        offsets.iter_mut().for_each(|offset| *offset -= first);
        let (ids, metadata) = (ids.unwrap_or_default(), metadata.unwrap_or_default());
        let documents = Documents { offsets, source, rows, ids, metadata, continues };
        let tokens = tokens.get_item(PySlice::new(py, first as isize, last as isize, 1))?;
        // The usual cases need no copy.
        if let Ok(narrow) = tokens.cast::<PyArray1<u16>>()
            && let Ok(narrow) = narrow.try_readonly()?.as_slice()
        {
            return py.detach(|| documents.add_to(&mut self.0, narrow));
        }
        if let Ok(wide) = tokens.cast::<PyArray1<u32>>()
            && let Ok(wide) = wide.try_readonly()?.as_slice()
        {
            return py.detach(|| documents.add_to(&mut self.0, wide));
        }
        let mut wide = Vec::new();
        ids::extend(&mut wide, &tokens).map_err(|refusal| match refusal {
            Refusal::Negative => documents.refuse(wide.len(), "a token id is negative"),
            other => other.raise(source),
        })?;
        py.detach(|| documents.add_to(&mut self.0, &wide))
    }

    #[getter]
    fn units(&self) -> usize {
        self.0.units()
    }

    #[getter]
    fn tokens(&self) -> usize {
        self.0.tokens()
    }

    #[getter]
    fn documents(&self) -> usize {
        self.0.documents()
    }

    #[getter]
    fn label_bytes(&self) -> usize {
        self.0.label_bytes()
    }

    #[pyo3(signature = (stem, overlap=0))]
    fn finish(this: &Bound<'_, Self>, stem: PathBuf, overlap: usize) -> PyResult<UnsyncedShard> {
        let writer = std::mem::take(&mut this.try_borrow_mut()?.0);
        let shard = this.py().detach(|| writer.finish(&stem, overlap)).or_raise()?;
        Ok(UnsyncedShard(Some(shard)))
    }
}

#[pyclass(module = "memindex._core")]
struct UnsyncedShard(Option<core::UnsyncedShard>);

#[pymethods]
impl UnsyncedShard {
    fn sync<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let shard = self.0.take().ok_or_else(|| ArgumentError::new_err("it was synced before"))?;
        to_python(py, &py.detach(|| shard.sync()).or_raise()?)
    }
}

#[pyclass(frozen, module = "memindex._core")]
struct Shard {
    text: Text,
}

impl Shard {
    /// What was read, unless the file has turned out to be damaged.
    fn confirmed<T>(&self, read: T) -> PyResult<T> {
        self.text.confirm().map(|()| read).or_raise()
    }
}

#[pymethods]
impl Shard {
    #[new]
    fn new(stem: PathBuf) -> PyResult<Self> {
        Ok(Self { text: Text::open(&stem).or_raise()? })
    }

    #[getter]
    fn units(&self) -> usize {
        self.text.unit_count()
    }

    #[getter]
    fn label_bytes(&self) -> usize {
        self.text.label_bytes()
    }

    fn verify(&self, py: Python<'_>) -> PyResult<()> {
        py.detach(|| self.text.verify()).or_raise()
    }

    #[pyo3(signature = (start=0, stop=None))]
    fn offsets<'py>(
        &self,
        py: Python<'py>,
        start: usize,
        stop: Option<usize>,
    ) -> PyResult<Ints<'py>> {
        let stop = stop.unwrap_or(usize::MAX).min(self.text.summary.documents);
        self.confirmed(to_ints(
            py,
            (start..=stop).map(|n| self.text.token_range(n).start).collect(),
        ))
    }

    fn tokens<'py>(
        &self,
        py: Python<'py>,
        start: usize,
        stop: usize,
    ) -> PyResult<Bound<'py, PyArray1<u32>>> {
        let mut tokens = Vec::new();
        py.detach(|| self.text.read_tokens(start..stop, &mut tokens));
        self.confirmed(PyArray1::from_vec(py, tokens))
    }

    #[pyo3(signature = (start, stop, max_bytes=None))]
    fn labels<'py>(
        &self,
        py: Python<'py>,
        start: usize,
        stop: usize,
        max_bytes: Option<usize>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let labels = (start..stop.min(self.text.summary.documents)).map(|n| self.text.label(n));
        let mut bytes = 0;
        let has_room = |label: &Label| {
            let size =
                label.source.len() + label.id.unwrap_or_default().len() + label.metadata.len();
            let before = bytes;
            bytes += size;
            max_bytes.is_none_or(|most| before <= most)
        };
        self.confirmed(
            labels.take_while(has_room).map(label_row).collect::<Vec<_>>().into_pyobject(py)?,
        )
    }
}

#[pyfunction]
fn shard_memory(units: usize) -> usize {
    core::shard_memory(units)
}

#[pyfunction]
fn estimate_size(tokens: usize, documents: usize, shards: usize) -> (u64, u64) {
    let core::Size { disk, scratch } = core::estimate_size(tokens, documents, shards);
    (disk as u64, scratch as u64)
}

#[pyfunction]
fn prepare_shard(
    py: Python<'_>,
    stem: PathBuf,
    shards: usize,
    threads: usize,
    memory: usize,
) -> PyResult<()> {
    py.detach(|| core::prepare_shard(&stem, shards, threads, memory)).or_raise()
}

#[pyfunction]
fn shard_is_stored(folder: PathBuf, json: &str) -> PyResult<bool> {
    Ok(from_json::<core::ShardEntry>(json)?.is_stored(&folder))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<ShardWriter>()?;
    module.add_class::<UnsyncedShard>()?;
    module.add_class::<Shard>()?;
    module.add_function(wrap_pyfunction!(shard_memory, module)?)?;
    module.add_function(wrap_pyfunction!(estimate_size, module)?)?;
    module.add_function(wrap_pyfunction!(prepare_shard, module)?)?;
    module.add_function(wrap_pyfunction!(shard_is_stored, module)?)
}
