//! The queries of gRPC requests.

use memindex_service::Request;
use pyo3::prelude::*;

use crate::batch::Batch;
use crate::errors::OrRaise;

/// Reading a smaller request takes less time than winning back the GIL might.
const LARGE_BYTES: usize = 64 << 10;

/// The batch, the texts, whether the queries were packed, and the rest of the request.
type Parts<'a> = (Batch, Vec<(usize, &'a str)>, bool, Vec<u8>);

fn parts<'a>(
    py: Python<'_>,
    message: &'a [u8],
    read: impl FnOnce(&'a [u8]) -> memindex_core::Result<Request<'a>> + Send,
) -> PyResult<Parts<'a>> {
    let read = || read(message);
    let request = if message.len() > LARGE_BYTES { py.detach(read) } else { read() };
    let Request { tokens, offsets, texts, is_packed, rest } = request.or_raise()?;
    Ok((Batch::owning(tokens, offsets), texts, is_packed, rest))
}

#[pyfunction]
fn read_queries<'a>(py: Python<'_>, message: &'a [u8], most: usize) -> PyResult<Parts<'a>> {
    parts(py, message, |message| Request::of_queries(message, most))
}

#[pyfunction]
fn read_generation<'a>(py: Python<'_>, message: &'a [u8]) -> PyResult<Parts<'a>> {
    parts(py, message, Request::of_generation)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(read_queries, module)?)?;
    module.add_function(wrap_pyfunction!(read_generation, module)?)
}
