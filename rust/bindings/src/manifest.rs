//! The manifest, and the files of an index's folder. Records cross the boundary as JSON.

use std::path::PathBuf;

use memindex_core::{self as core, Problem, folder};
use pyo3::prelude::*;
use serde::{Serialize, de::DeserializeOwned};

use crate::errors::{ArgumentError, OrRaise};

/// File, problem, and whether the file can be derived again.
type ProblemRow = (String, String, bool);

pub fn from_json<T: DeserializeOwned>(json: &str) -> PyResult<T> {
    serde_json::from_str(json).map_err(|error| ArgumentError::new_err(error.to_string()))
}

pub fn to_python<'py>(py: Python<'py>, record: &impl Serialize) -> PyResult<Bound<'py, PyAny>> {
    let json = serde_json::to_string(record).expect("every key is a string");
    py.import("json")?.call_method1("loads", (json,))
}

fn rows(problems: Vec<Problem>) -> Vec<ProblemRow> {
    problems.into_iter().map(|found| (found.file, found.problem, found.repairable)).collect()
}

#[pyclass(frozen, module = "memindex._core")]
pub struct Manifest(pub core::Manifest);

#[pymethods]
impl Manifest {
    #[new]
    fn new(json: &str) -> PyResult<Self> {
        from_json(json).map(Self)
    }

    #[staticmethod]
    fn read(py: Python<'_>, folder: PathBuf) -> PyResult<Self> {
        py.detach(|| core::Manifest::read(&folder)).map(Self).or_raise()
    }

    fn fields<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        to_python(py, &self.0)
    }

    #[getter]
    fn format(&self) -> u64 {
        self.0.stored_format.unwrap_or(core::FORMAT_VERSION)
    }

    fn totals<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let totals = serde_json::json!({
            "tokens": self.0.tokens(),
            "documents": self.0.documents(),
            "bytes": self.0.bytes(),
            "fingerprint": self.0.fingerprint(),
            "max_query_tokens": self.0.max_query_tokens(),
            "checked": self.0.is_checked(),
        });
        to_python(py, &totals)
    }

    fn first_documents(&self) -> Vec<usize> {
        self.0.first_documents()
    }

    fn groups(&self, count: usize) -> Vec<(usize, usize)> {
        self.0.groups(count).into_iter().map(|group| (group.start, group.end)).collect()
    }

    fn read_tokenizer(&self, py: Python<'_>, folder: PathBuf) -> PyResult<Option<Vec<u8>>> {
        py.detach(|| self.0.read_tokenizer(&folder)).or_raise()
    }

    fn write(&self, py: Python<'_>, folder: PathBuf) -> PyResult<()> {
        py.detach(|| self.0.write(&folder)).or_raise()
    }

    fn commit(
        &self,
        py: Python<'_>,
        folder: PathBuf,
        threads: usize,
        memory: usize,
    ) -> PyResult<Self> {
        py.detach(|| self.0.clone().commit_within(&folder, threads, memory)).map(Self).or_raise()
    }

    fn leftovers(&self, folder: PathBuf) -> PyResult<Vec<String>> {
        self.0.leftovers(&folder, &[]).or_raise()
    }

    fn sweep(&self, py: Python<'_>, folder: PathBuf, keep: Vec<String>) -> PyResult<()> {
        py.detach(|| self.0.sweep(&folder, &keep)).or_raise()
    }

    #[pyo3(signature = (folder, number, threads=1))]
    fn verify_shard(
        &self,
        py: Python<'_>,
        folder: PathBuf,
        number: usize,
        threads: usize,
    ) -> Vec<ProblemRow> {
        rows(py.detach(|| core::verify_shard(&folder, &self.0.shards[number], threads)))
    }

    fn verify_derived(&self, py: Python<'_>, folder: PathBuf, threads: usize) -> Vec<ProblemRow> {
        rows(py.detach(|| self.0.verify_derived(&folder, threads)))
    }

    fn verify_small_files(&self, py: Python<'_>, folder: PathBuf) -> Vec<ProblemRow> {
        rows(py.detach(|| self.0.verify_small_files(&folder)))
    }

    fn shards_to_repair(
        &self,
        folder: PathBuf,
        damaged: Vec<String>,
    ) -> PyResult<Vec<(usize, usize)>> {
        let shards =
            self.0.shards.iter().enumerate().filter(|(_, shard)| shard.needs_repair(&damaged));
        shards
            .map(|(n, shard)| Ok((n, shard.repair_memory(&folder, &damaged).or_raise()?)))
            .collect()
    }

    fn repair_shard<'py>(
        &self,
        py: Python<'py>,
        folder: PathBuf,
        number: usize,
        damaged: Vec<String>,
    ) -> PyResult<Bound<'py, PyAny>> {
        to_python(py, &py.detach(|| self.0.shards[number].repair(&folder, &damaged)).or_raise()?)
    }

    fn derived_is_current(&self, folder: PathBuf) -> bool {
        self.0.derived_is_current(&folder)
    }
}

#[pyfunction]
fn begin_writing(py: Python<'_>, folder: PathBuf) -> PyResult<()> {
    py.detach(|| folder::begin_writing(&folder)).or_raise()
}

#[pyfunction]
fn fresh_name(kind: &str) -> PyResult<String> {
    folder::fresh_name(kind).or_raise()
}

#[pyfunction]
fn is_index_file(name: PathBuf) -> bool {
    folder::is_index_file(&name.to_string_lossy())
}

#[pyfunction]
fn write_atomically(py: Python<'_>, path: PathBuf, data: &[u8]) -> PyResult<()> {
    py.detach(|| folder::write_atomically(&path, data)).or_raise()
}

#[pyfunction]
fn store(py: Python<'_>, folder: PathBuf, kind: &str, data: &[u8]) -> PyResult<String> {
    py.detach(|| folder::store(&folder, kind, data)).or_raise()
}

#[pyfunction]
fn load(py: Python<'_>, folder: PathBuf, name: &str) -> PyResult<Vec<u8>> {
    py.detach(|| folder::load(&folder, name)).or_raise()
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Manifest>()?;
    module.add_function(wrap_pyfunction!(begin_writing, module)?)?;
    module.add_function(wrap_pyfunction!(fresh_name, module)?)?;
    module.add_function(wrap_pyfunction!(is_index_file, module)?)?;
    module.add_function(wrap_pyfunction!(write_atomically, module)?)?;
    module.add_function(wrap_pyfunction!(store, module)?)?;
    module.add_function(wrap_pyfunction!(load, module)?)
}
