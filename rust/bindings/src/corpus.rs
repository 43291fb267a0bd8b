//! `memindex._core.corpus`: the one per-token loop that the corpus readers need.

use numpy::PyArray1;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;

/// Shorter lines are parsed in less time than it takes to get the GIL back.
const WORTH_DETACHING: usize = 1 << 18;

type Lists<'py> = Vec<Option<Bound<'py, PyArray1<u32>>>>;

#[pyfunction]
fn lift_ids<'py>(
    py: Python<'py>,
    line: &[u8],
    keys: Vec<PyBackedBytes>,
) -> (Bound<'py, PyBytes>, Lists<'py>) {
    let keys: Vec<&[u8]> = keys.iter().map(AsRef::as_ref).collect();
    let lift = || memindex_corpus::lift_ids(line, &keys);
    let lifted = if line.len() < WORTH_DETACHING { lift() } else { py.detach(lift) };
    let lists = lifted.lists.into_iter();
    (
        PyBytes::new(py, &lifted.outline),
        lists.map(|ids| ids.map(|ids| PyArray1::from_vec(py, ids))).collect(),
    )
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(lift_ids, module)?)
}
