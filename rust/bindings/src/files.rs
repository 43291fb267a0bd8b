//! `memindex._core.files`: splitting JSON into records.

use memindex_files::{Excess, Layout, Limits, Sink};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

type Records<'py> = Vec<(u64, Bound<'py, PyBytes>, Option<&'static str>)>;
type Pieces<'py> = Vec<(u64, String, Bound<'py, PyBytes>)>;

struct Found<'py>(Python<'py>, Records<'py>, Pieces<'py>);

impl Sink for Found<'_> {
    fn record(&mut self, row: u64, json: &[u8], excess: Option<Excess>) {
        let limit = excess.map(|excess| match excess {
            Excess::Bytes => "bytes",
            Excess::Values => "values",
            Excess::Depth => "depth",
            Excess::LongBytes => "long_bytes",
        });
        self.1.push((row, PyBytes::new(self.0, json), limit));
    }

    fn piece(&mut self, row: u64, name: &str, escaped: &[u8]) {
        self.2.push((row, name.to_owned(), PyBytes::new(self.0, escaped)));
    }
}

#[pyclass(module = "memindex._core.files")]
struct Splitter {
    inner: memindex_files::Splitter,
    #[pyo3(get)]
    is_cut_short: bool,
}

#[pymethods]
impl Splitter {
    #[new]
    fn new(
        lines: bool,
        member: Option<String>,
        first_row: u64,
        limits: (usize, usize, usize, usize, u64),
    ) -> Self {
        let (bytes, values, depth, long_string, long_bytes) = limits;
        let limits = Limits { bytes, values, depth, long_string, long_bytes };
        let plain = if lines { Layout::Lines } else { Layout::Values };
        let layout = member.map_or(plain, Layout::Member);
        Self {
            inner: memindex_files::Splitter::new(layout, limits, first_row),
            is_cut_short: false,
        }
    }

    fn feed<'py>(&mut self, py: Python<'py>, chunk: &[u8]) -> (Records<'py>, Pieces<'py>) {
        let mut found = Found(py, Vec::new(), Vec::new());
        if chunk.is_empty() {
            self.is_cut_short = !self.inner.finish(&mut found);
        } else {
            self.inner.feed(chunk, &mut found);
        }
        (found.1, found.2)
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Splitter>()
}
