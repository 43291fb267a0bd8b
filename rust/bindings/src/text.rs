//! `memindex._core.text`: tokenizing and folding.

use std::borrow::Cow;
use std::ops::Range;

use memindex_text::{Encoder, Error, fold};
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList, PyString};

use crate::errors::{ArgumentError, ArgumentTypeError};

type Ids<'py> = Bound<'py, PyArray1<u32>>;
type Ints<'py> = Bound<'py, PyArray1<i64>>;

pub(crate) fn raise(error: Error) -> PyErr {
    match error {
        Error::Reference(cause) => match cause.downcast::<PyErr>() {
            Ok(error) => *error,
            Err(cause) => ArgumentError::new_err(cause.to_string()),
        },
        error => ArgumentError::new_err(error.to_string()),
    }
}

/// A `str` as UTF-8, with one U+FFFD for each surrogate so that character positions are kept.
fn repaired<'a>(text: &'a Bound<'_, PyAny>) -> PyResult<Cow<'a, str>> {
    let Ok(text) = text.cast::<PyString>() else {
        let kind = text.get_type().name()?;
        return Err(ArgumentTypeError::new_err(format!("text must be a str, not {kind}")));
    };
    if let Ok(valid) = text.to_str() {
        return Ok(Cow::Borrowed(valid));
    }
    let wide = text.call_method1("encode", ("utf-32-le", "surrogatepass"))?;
    let (points, _) = wide.cast::<PyBytes>()?.as_bytes().as_chunks();
    let character = |&point| char::from_u32(u32::from_le_bytes(point)).unwrap_or('\u{fffd}');
    Ok(Cow::Owned(points.iter().map(character).collect()))
}

fn ints(py: Python<'_>, positions: impl Iterator<Item = usize>) -> Ints<'_> {
    PyArray1::from_iter(py, positions.map(|position| position as i64))
}

/// A `memindex.text.reference.Reference`, which any thread may call.
struct Reference(Py<PyAny>);

impl Reference {
    fn call<T>(
        &self,
        work: impl FnOnce(&Bound<'_, PyAny>) -> PyResult<T>,
    ) -> memindex_text::Result<T> {
        Python::attach(|py| work(self.0.bind(py))).map_err(|error| Error::Reference(error.into()))
    }
}

impl memindex_text::Reference for Reference {
    fn encode(&self, text: &str) -> memindex_text::Result<Vec<u32>> {
        self.call(|reference| reference.call_method1("encode", (text,))?.extract())
    }

    fn locate(&self, text: &str) -> memindex_text::Result<Vec<(u32, Range<usize>)>> {
        let located: Vec<(u32, (usize, usize))> =
            self.call(|reference| reference.call_method1("locate", (text,))?.extract())?;
        Ok(Vec::from_iter(located.into_iter().map(|(id, (start, end))| (id, start..end))))
    }

    fn decode(&self, ids: &[u32]) -> memindex_text::Result<String> {
        self.call(|reference| reference.call_method1("decode", (ids,))?.extract())
    }
}

#[pyclass(frozen, module = "memindex._core.text")]
pub(crate) struct Engine(memindex_text::Engine);

impl Engine {
    pub(crate) fn encoder(&self, fold: bool) -> Encoder<'_> {
        Encoder { engine: &self.0, fold }
    }
}

#[pymethods]
impl Engine {
    /// Keeps the GIL, so that threads which all find no engine do not each build one.
    #[new]
    #[pyo3(signature = (definition, size, fast, reference, only_for=None))]
    fn new(
        definition: &[u8],
        size: usize,
        fast: bool,
        reference: Py<PyAny>,
        only_for: Option<&str>,
    ) -> PyResult<Self> {
        let reference = Box::new(Reference(reference));
        memindex_text::Engine::new(definition, size, fast, reference, only_for)
            .map(Self)
            .map_err(raise)
    }

    #[staticmethod]
    fn of_bytes() -> Self {
        Self(memindex_text::Engine::bytes())
    }

    #[getter]
    fn is_fast(&self) -> bool {
        self.0.is_fast()
    }

    #[getter]
    fn is_abridged(&self) -> bool {
        self.0.is_abridged()
    }

    #[getter]
    fn decodes_to_token_bytes(&self) -> bool {
        self.0.behaviour.decodes_to_token_bytes
    }

    #[getter]
    fn drops_first_space(&self) -> bool {
        self.0.behaviour.drops_first_space
    }

    #[getter]
    fn unknown_id(&self) -> Option<u32> {
        self.0.behaviour.unknown_id
    }

    fn stores_unchanged(&self, text: &Bound<'_, PyAny>) -> PyResult<bool> {
        Ok(self.0.behaviour.stores_unchanged(&repaired(text)?))
    }

    fn token_bytes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        PyList::new(py, self.0.token_bytes().iter())
    }

    fn encode_batch<'py>(
        &self,
        py: Python<'py>,
        texts: Vec<Bound<'py, PyAny>>,
        fold: bool,
        threads: Option<usize>,
    ) -> PyResult<(Ids<'py>, Ints<'py>)> {
        let texts = texts.iter().map(repaired).collect::<PyResult<Vec<_>>>()?;
        let encoded = py.detach(|| self.encoder(fold).encode_batch(&texts, threads));
        let encoded = encoded.map_err(raise)?;
        Ok((PyArray1::from_vec(py, encoded.ids), ints(py, encoded.offsets.into_iter())))
    }

    /// Each text comes with how many of the ranges are its own, and where its ids lie in `ids`.
    /// That is one array because NumPy's borrow check takes quadratic time over many slices.
    fn char_ranges<'py>(
        &self,
        texts: Vec<(Bound<'py, PyAny>, usize, usize, usize)>,
        ids: Option<PyReadonlyArray1<'py, u32>>,
        starts: PyReadonlyArray1<'py, usize>,
        stops: PyReadonlyArray1<'py, usize>,
        fold: bool,
    ) -> PyResult<(Ints<'py>, Ints<'py>)> {
        let (py, ids) = (starts.py(), ids.as_ref().map(|ids| ids.as_slice()).transpose()?);
        let pairs = starts.as_array().into_iter().zip(stops.as_array());
        let mut ranges = pairs.map(|(&start, &stop)| start..stop);
        let mut work = Vec::with_capacity(texts.len());
        for (text, count, first, last) in &texts {
            let own = ids.map(|ids| ids.get(*first..*last).ok_or(Error::OtherIds)).transpose();
            let ranges = Vec::from_iter(ranges.by_ref().take(*count));
            work.push((repaired(text)?, own.map_err(raise)?, ranges));
        }
        let found = py.detach(|| {
            let each = work
                .iter()
                .map(|(text, ids, ranges)| self.encoder(fold).char_ranges(text, *ids, ranges));
            each.collect::<Result<Vec<_>, _>>()
        });
        let found = found.map_err(raise)?.concat();
        Ok((
            ints(py, found.iter().map(|range| range.start)),
            ints(py, found.iter().map(|range| range.end)),
        ))
    }

    fn spell(&self, ids: PyReadonlyArray1<'_, u32>) -> PyResult<String> {
        Ok(self.0.spell(ids.as_slice()?))
    }

    fn decode(&self, py: Python<'_>, ids: PyReadonlyArray1<'_, u32>) -> PyResult<String> {
        let ids = ids.as_array().to_vec();
        py.detach(|| self.0.decode(&ids)).map_err(raise)
    }
}

#[pyclass(module = "memindex._core.text")]
struct StreamEncoder {
    engine: Py<Engine>,
    fold: bool,
    threads: Option<usize>,
    state: memindex_text::Stream,
}

#[pymethods]
impl StreamEncoder {
    #[new]
    fn new(engine: Py<Engine>, fold: bool, threads: Option<usize>) -> Self {
        let state = memindex_text::Stream::default();
        Self { engine, fold, threads, state }
    }

    fn push<'py>(&mut self, piece: &Bound<'py, PyAny>, last: bool) -> PyResult<Ids<'py>> {
        let (py, piece) = (piece.py(), repaired(piece)?);
        let encoder = self.engine.get().encoder(self.fold);
        let ids = py.detach(|| self.state.push(encoder, &piece, last, self.threads));
        Ok(PyArray1::from_vec(py, ids.map_err(raise)?))
    }
}

#[pyfunction]
fn repair<'py>(text: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    Ok(match repaired(text)? {
        Cow::Borrowed(_) => text.clone(),
        Cow::Owned(changed) => PyString::new(text.py(), &changed).into_any(),
    })
}

#[pyfunction]
fn fold_text(text: &Bound<'_, PyAny>) -> PyResult<String> {
    let (py, text) = (text.py(), repaired(text)?);
    Ok(py.detach(|| fold::fold_text(&text)))
}

#[pyfunction]
fn fold_characters(text: &Bound<'_, PyAny>) -> PyResult<String> {
    let mut folded = String::new();
    for character in repaired(text)?.chars() {
        fold::fold_character(character, |part| folded.push(part));
    }
    Ok(folded)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("FOLD_VERSION", fold::VERSION)?;
    module.add_class::<Engine>()?;
    module.add_class::<StreamEncoder>()?;
    module.add_function(wrap_pyfunction!(repair, module)?)?;
    module.add_function(wrap_pyfunction!(fold_text, module)?)?;
    module.add_function(wrap_pyfunction!(fold_characters, module)?)
}
