//! `memindex._core.corpus`: the one per-token loop that the corpus readers need.

use numpy::PyArray1;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::{IntoPyDict, PyBytes, PyDict};

#[pyfunction]
fn lift_ids<'py>(
    py: Python<'py>,
    lines: &[u8],
    keys: Vec<PyBackedStr>,
) -> PyResult<Vec<(Bound<'py, PyBytes>, Bound<'py, PyDict>)>> {
    let names = Vec::from_iter(keys.iter().map(|key| key.as_bytes()));
    let lifted = py.detach(|| memindex_corpus::lift_ids(lines, &names));
    let convert = |line: memindex_corpus::Lifted| {
        let lists = keys.iter().zip(line.lists);
        let lists = lists.filter_map(|(key, ids)| Some((key, PyArray1::from_vec(py, ids?))));
        Ok((PyBytes::new(py, &line.outline), lists.into_py_dict(py)?))
    };
    lifted.into_iter().map(convert).collect()
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(lift_ids, module)?)
}
