//! Merging shards.

use std::path::PathBuf;
use std::sync::{Mutex, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use memindex_core::{self as core, Error, MergeInput, UnsyncedShard};
use pyo3::prelude::*;

use crate::errors::OrRaise;
use crate::manifest::{from_json, to_python};

/// Reporting and looking for a signal take the GIL, so they are done only this often.
const INTERVAL: Duration = Duration::from_millis(100);

#[pyfunction]
#[pyo3(signature = (folder, shards, name, *, threads=1, without=None, progress=None))]
fn merge_shards<'py>(
    py: Python<'py>,
    folder: PathBuf,
    shards: Vec<String>,
    name: &str,
    threads: usize,
    without: Option<Vec<Vec<usize>>>,
    progress: Option<Py<PyAny>>,
) -> PyResult<Bound<'py, PyAny>> {
    let mut without = without.into_iter().flatten();
    let input = |json: &String| {
        Ok(MergeInput { shard: from_json(json)?, without: without.next().unwrap_or_default() })
    };
    let inputs = shards.iter().map(input).collect::<PyResult<Vec<_>>>()?;
    let (caller, reported) = (thread::current().id(), Mutex::new(Instant::now()));
    let raised = OnceLock::new();
    let report = |share: f64| {
        if thread::current().id() == caller
            && let Ok(mut reported) = reported.lock()
            && (share == 1.0 || reported.elapsed() > INTERVAL)
        {
            *reported = Instant::now();
            let outcome = Python::attach(|py| {
                py.check_signals()?;
                progress.iter().try_for_each(|progress| progress.call1(py, (share,)).map(drop))
            });
            outcome.err().map(|error| raised.set(error));
        }
        raised.get().map_or(Ok(()), |_| Err(Error::Cancelled))
    };
    let merged = py.detach(|| {
        let shard = core::merge_shards(&folder, &inputs, name, threads, &report)?;
        shard.map(UnsyncedShard::sync).transpose()
    });
    to_python(py, &raised.into_inner().map_or_else(|| merged.or_raise(), Err)?)
}

#[pyfunction]
fn merge_memory(units: usize, documents: usize, label_bytes: usize, threads: usize) -> usize {
    core::merge_memory(units, documents, label_bytes, threads)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("MAX_MERGED_UNITS", core::MAX_MERGED_UNITS)?;
    module.add_function(wrap_pyfunction!(merge_shards, module)?)?;
    module.add_function(wrap_pyfunction!(merge_memory, module)?)
}
