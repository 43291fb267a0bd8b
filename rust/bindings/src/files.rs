//! `memindex._core.files`: splitting JSON into records.

use memindex_files::{Excess, Layout, Limits, Sink, lift_ids};
use numpy::PyArray1;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

type IdLists<'py> = Vec<(String, Bound<'py, PyArray1<u32>>)>;
type Records<'py> = Vec<(u64, Bound<'py, PyBytes>, Option<IdLists<'py>>, Option<&'static str>)>;
type Pieces<'py> = Vec<(u64, String, Bound<'py, PyBytes>)>;

struct Found<'a, 'py> {
    py: Python<'py>,
    id_fields: &'a [String],
    records: Records<'py>,
    pieces: Pieces<'py>,
}

impl Sink for Found<'_, '_> {
    fn record(&mut self, row: u64, json: &[u8], excess: Option<Excess>) {
        let (mut ids, mut lists) = (0, None);
        let json = if self.id_fields.is_empty() {
            PyBytes::new(self.py, json)
        } else {
            let lifted = lift_ids(json, self.id_fields);
            for (key, list) in self.id_fields.iter().zip(lifted.lists) {
                let Some(list) = list else { continue };
                ids += list.len();
                let array = PyArray1::from_vec(self.py, list);
                lists.get_or_insert_with(Vec::new).push((key.clone(), array));
            }
            PyBytes::new(self.py, &lifted.outline)
        };
        let limit = excess.and_then(|excess| match excess {
            Excess::Bytes => Some("bytes"),
            // An id in an array takes no object of its own, so it does not count as a value.
            Excess::Values(extra) => (extra > ids).then_some("values"),
            Excess::Depth => Some("depth"),
            Excess::LongBytes => Some("long_bytes"),
        });
        self.records.push((row, json, lists, limit));
    }

    fn piece(&mut self, row: u64, name: &str, escaped: &[u8]) {
        self.pieces.push((row, name.to_owned(), PyBytes::new(self.py, escaped)));
    }
}

#[pyclass(module = "memindex._core.files")]
struct Splitter {
    inner: memindex_files::Splitter,
    id_fields: Vec<String>,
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
        id_fields: Vec<String>,
        limits: (usize, usize, usize, usize, u64),
    ) -> Self {
        let (bytes, values, depth, long_string, long_bytes) = limits;
        let limits = Limits { bytes, values, depth, long_string, long_bytes };
        let plain = if lines { Layout::Lines } else { Layout::Values };
        let layout = member.map_or(plain, Layout::Member);
        Self {
            inner: memindex_files::Splitter::new(layout, limits, first_row),
            id_fields,
            is_cut_short: false,
        }
    }

    fn feed<'py>(&mut self, py: Python<'py>, chunk: &[u8]) -> (Records<'py>, Pieces<'py>) {
        let mut found =
            Found { py, id_fields: &self.id_fields, records: Vec::new(), pieces: Vec::new() };
        if chunk.is_empty() {
            self.is_cut_short = !self.inner.finish(&mut found);
        } else {
            self.inner.feed(chunk, &mut found);
        }
        (found.records, found.pieces)
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Splitter>()
}
