//! Writing, reading back and checking shards and routers.

use std::path::PathBuf;

use memindex_core::{self as core, Label, MAX_ID, Summary, Text};
use numpy::{PyArray1, PyArrayMethods, PyUntypedArray};
use pyo3::prelude::*;
use pyo3::pybacked::{PyBackedBytes, PyBackedStr};
use pyo3::types::{PyDict, PySlice};

use crate::errors::{ArgumentError, InputError, OrRaise};
use crate::ids::{self, Ints, Refusal, from_ints, to_ints};
use crate::searcher::{EMPTY_ID, LabelRow, label_row};

fn summary_dict<'py>(
    py: Python<'py>,
    stem: &std::path::Path,
    summary: Summary,
) -> PyResult<Bound<'py, PyDict>> {
    let size = |suffix| {
        let mut path = stem.as_os_str().to_owned();
        path.push(suffix);
        std::fs::metadata(path).map_or(0, |file| file.len())
    };
    let dict = PyDict::new(py);
    dict.set_item("tokens", summary.tokens)?;
    dict.set_item("documents", summary.documents)?;
    dict.set_item("continues_at", summary.continues_at)?;
    dict.set_item("overlap", summary.overlap)?;
    dict.set_item("content_hash", format!("{:032x}", summary.content_hash))?;
    dict.set_item("bytes", core::SHARD_SUFFIXES.map(size).iter().sum::<u64>())?;
    Ok(dict)
}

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
                let id = match self.ids.get(number).and_then(Option::as_deref) {
                    Some("") => EMPTY_ID,
                    id => id.unwrap_or_default().as_bytes(),
                };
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
    fn finish<'py>(
        this: &Bound<'py, Self>,
        stem: PathBuf,
        overlap: usize,
    ) -> PyResult<Bound<'py, PyDict>> {
        let (py, writer) = (this.py(), std::mem::take(&mut this.try_borrow_mut()?.0));
        summary_dict(py, &stem, py.detach(|| writer.finish(&stem, overlap)).or_raise()?)
    }
}

#[pyclass(frozen, module = "memindex._core")]
struct Shard {
    stem: PathBuf,
    text: Text,
}

#[pymethods]
impl Shard {
    #[new]
    fn new(stem: PathBuf) -> PyResult<Self> {
        Ok(Self { text: Text::open(&stem).or_raise()?, stem })
    }

    #[getter]
    fn summary<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        summary_dict(py, &self.stem, self.text.summary)
    }

    fn verify(&self, py: Python<'_>) -> PyResult<()> {
        py.detach(|| self.text.verify()).or_raise()
    }

    fn offsets<'py>(&self, py: Python<'py>) -> Ints<'py> {
        let starts = (0..=self.text.summary.documents).map(|n| self.text.token_range(n).start);
        to_ints(py, starts.collect())
    }

    fn tokens<'py>(&self, py: Python<'py>, start: usize, stop: usize) -> Bound<'py, PyArray1<u32>> {
        let mut tokens = Vec::new();
        py.detach(|| self.text.read_tokens(start..stop, &mut tokens));
        PyArray1::from_vec(py, tokens)
    }

    fn labels(&self, start: usize, stop: usize) -> Vec<LabelRow<'_>> {
        (start..stop.min(self.text.summary.documents))
            .map(|n| label_row(self.text.label(n)))
            .collect()
    }
}

#[pyfunction]
fn shard_memory(units: usize) -> usize {
    core::shard_memory(units)
}

#[pyfunction]
fn router_windows(shards: usize) -> Vec<usize> {
    core::router_windows(shards).to_vec()
}

#[pyfunction]
fn router_is_current(path: PathBuf) -> bool {
    core::router_is_current(&path)
}

#[pyfunction]
fn write_keys(py: Python<'_>, stem: PathBuf, window: usize) -> PyResult<()> {
    py.detach(|| core::write_keys(&stem, window)).or_raise()
}

#[pyfunction]
fn write_router(
    py: Python<'_>,
    path: PathBuf,
    window: usize,
    stems: Vec<PathBuf>,
    previous: Option<PathBuf>,
    threads: usize,
) -> PyResult<()> {
    py.detach(|| core::write_router(&path, window, &stems, previous.as_deref(), threads)).or_raise()
}

#[pyfunction]
fn verify_shard(py: Python<'_>, stem: PathBuf) -> Vec<(&'static str, String)> {
    let faults = py.detach(|| core::verify_shard(&stem));
    faults.into_iter().map(|(suffix, fault)| (suffix, fault.problem())).collect()
}

#[pyfunction]
fn verify_router(py: Python<'_>, path: PathBuf, stems: Vec<PathBuf>) -> Vec<String> {
    py.detach(|| core::verify_router(&path, &stems))
        .err()
        .iter()
        .map(core::Error::problem)
        .collect()
}

#[pyfunction]
fn rederive_shard(py: Python<'_>, stem: PathBuf) -> PyResult<()> {
    py.detach(|| core::rederive_shard(&stem)).or_raise()
}

#[pyfunction]
fn combine_content_hashes(shards: Vec<(PyBackedStr, u64)>) -> PyResult<String> {
    let parsed =
        shards.iter().map(|(hash, documents)| Ok((u128::from_str_radix(hash, 16)?, *documents)));
    Ok(format!("{:032x}", core::combine_content_hashes(parsed.collect::<PyResult<Vec<_>>>()?)))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<ShardWriter>()?;
    module.add_class::<Shard>()?;
    module.add_function(wrap_pyfunction!(shard_memory, module)?)?;
    module.add_function(wrap_pyfunction!(router_windows, module)?)?;
    module.add_function(wrap_pyfunction!(router_is_current, module)?)?;
    module.add_function(wrap_pyfunction!(write_keys, module)?)?;
    module.add_function(wrap_pyfunction!(write_router, module)?)?;
    module.add_function(wrap_pyfunction!(verify_shard, module)?)?;
    module.add_function(wrap_pyfunction!(verify_router, module)?)?;
    module.add_function(wrap_pyfunction!(rederive_shard, module)?)?;
    module.add_function(wrap_pyfunction!(combine_content_hashes, module)?)
}
