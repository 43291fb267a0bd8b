//! `memindex._core.audit`: applies the audit crate to each generation of a batch.

use std::ops::Range;

use memindex_audit as audit;
use numpy::{PyArray1, PyReadonlyArray1 as In, PyReadwriteArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyString;

type Out<'py, T> = Bound<'py, PyArray1<T>>;

fn ints<'py>(py: Python<'py>, values: impl IntoIterator<Item = usize>) -> Out<'py, i64> {
    PyArray1::from_iter(py, values.into_iter().map(|value| value as i64))
}

fn owned_by(offsets: &[i64], item: usize) -> Range<usize> {
    offsets[item] as usize..offsets[item + 1] as usize
}

/// The generation, start and length of each span, ordered by generation and then start.
#[derive(FromPyObject)]
struct Spans<'py>(In<'py, i64>, In<'py, i64>, In<'py, i64>);

/// A generation that has spans.
struct Hit {
    number: usize,
    /// Its place among the batch's tokens.
    tokens: Range<usize>,
    first_row: usize,
    spans: Vec<Range<usize>>,
}

impl Spans<'_> {
    fn hits(&self, offsets: &In<'_, i64>) -> PyResult<Vec<Hit>> {
        let (start, length) = (self.1.as_slice()?, self.2.as_slice()?);
        let (offsets, mut hits, mut row) = (offsets.as_slice()?, Vec::new(), 0);
        for same in self.0.as_slice()?.chunk_by(|a, b| a == b) {
            let span = |row: usize| start[row] as usize..(start[row] + length[row]) as usize;
            hits.push(Hit {
                number: same[0] as usize,
                tokens: owned_by(offsets, same[0] as usize),
                first_row: row,
                spans: (row..row + same.len()).map(span).collect(),
            });
            row += same.len();
        }
        Ok(hits)
    }
}

impl Hit {
    fn with<T: Copy>(&self, column: &[T]) -> impl Iterator<Item = (Range<usize>, T)> {
        let values = column[self.first_row..].iter().copied();
        self.spans.iter().cloned().zip(values)
    }
}

#[pyfunction]
fn label_spans<'py>(
    py: Python<'py>,
    generations: (In<'py, u32>, In<'py, i64>),
    spans: Spans<'py>,
    prompts: (In<'py, u32>, In<'py, i64>, In<'py, i64>),
    min_length: usize,
    mut echo: PyReadwriteArray1<'py, bool>,
) -> PyResult<[Out<'py, i64>; 4]> {
    let (tokens, hits) = (generations.0.as_slice()?, spans.hits(&generations.1)?);
    let (prompts, starts, stops) =
        (prompts.0.as_slice()?, prompts.1.as_slice()?, prompts.2.as_slice()?);
    let echo = echo.as_slice_mut()?;
    let mut verdicts = Vec::new();
    py.detach(|| {
        let mut known = audit::Prompt::new(min_length);
        for (number, hit) in hits.into_iter().enumerate() {
            let (tokens, echo) = (&tokens[hit.tokens.clone()], &mut echo[hit.tokens]);
            if number > 0 && starts[number] != starts[number - 1] {
                known = audit::Prompt::new(min_length);
            }
            let prompt = &prompts[starts[number] as usize..stops[number] as usize];
            known.mark_echo(prompt, tokens, echo);
            for mut verdict in audit::label_spans(tokens, echo, &hit.spans, min_length) {
                verdict.first += hit.first_row;
                verdicts.push(verdict);
            }
        }
    });
    Ok([
        ints(py, verdicts.iter().map(|v| v.first)),
        PyArray1::from_iter(py, verdicts.iter().map(|v| v.hash as i64)),
        ints(py, verdicts.iter().map(|v| v.label as usize)),
        ints(py, verdicts.iter().map(|v| v.echo_tokens)),
    ])
}

#[pyfunction]
fn covered<'py>(
    py: Python<'py>,
    offsets: In<'py, i64>,
    spans: Spans<'py>,
    kept: In<'py, bool>,
    echo: In<'py, bool>,
) -> PyResult<[Out<'py, i64>; 2]> {
    let (kept, echo) = (kept.as_slice()?, echo.as_slice()?);
    let mut raw = vec![0; offsets.as_slice()?.len() - 1];
    let mut filtered = raw.clone();
    for hit in spans.hits(&offsets)? {
        raw[hit.number] = audit::covered(hit.spans.iter().cloned(), None);
        let kept = hit.with(kept).filter_map(|(s, kept)| kept.then_some(s));
        filtered[hit.number] = audit::covered(kept, Some(&echo[hit.tokens.clone()]));
    }
    Ok([ints(py, raw), ints(py, filtered)])
}

#[pyfunction]
fn inspect_texts<'py>(
    py: Python<'py>,
    texts: Vec<Bound<'py, PyString>>,
) -> (Out<'py, f64>, Out<'py, u8>) {
    let texts = Vec::from_iter(texts.iter().map(|text| text.to_string_lossy()));
    let inspect = |text: &str| {
        let kinds = audit::find_sensitive(text).into_iter().map(|(_, kind)| 1 << kind as u8);
        (audit::counting_share(text), kinds.fold(0, |all, kind| all | kind))
    };
    let (shares, kinds) = py.detach(|| texts.iter().map(|text| inspect(text)).unzip());
    (PyArray1::from_vec(py, shares), PyArray1::from_vec(py, kinds))
}

#[pyfunction]
fn find_sensitive(text: &str) -> Vec<(usize, usize, u8)> {
    let mut found = audit::find_sensitive(text);
    found.sort_by_key(|(range, _)| range.start);
    let (mut bytes, mut characters) = (0, 0);
    let in_characters = |(range, kind): (Range<usize>, audit::Sensitive)| {
        characters += text[bytes..range.start].chars().count();
        bytes = range.start;
        let end = characters + text[range].chars().count();
        (characters, end, kind as u8)
    };
    found.into_iter().map(in_characters).collect()
}

#[pyfunction]
fn extend(
    copy: In<'_, u32>,
    source: In<'_, u32>,
    in_copy: usize,
    in_source: usize,
) -> PyResult<Vec<(usize, usize, usize)>> {
    let blocks = audit::extend(copy.as_slice()?, source.as_slice()?, in_copy, in_source);
    let row = |b: audit::Block| (b.in_copy, b.in_source, b.length);
    Ok(blocks.into_iter().map(row).collect())
}

#[pyclass(module = "memindex._core.audit")]
struct NgramCounter(Option<audit::NgramCounter>);

fn finished() -> PyErr {
    PyValueError::new_err("this counter has finished")
}

#[pymethods]
impl NgramCounter {
    #[new]
    fn new(size: usize, capacity: usize) -> Self {
        Self(Some(audit::NgramCounter::new(size, capacity)))
    }

    fn add(
        &mut self,
        generations: (In<'_, u32>, In<'_, i64>),
        spans: Spans<'_>,
        kept: In<'_, bool>,
        echo: In<'_, bool>,
        groups: In<'_, i64>,
        tokens_before: u64,
    ) -> PyResult<()> {
        let counter = self.0.as_mut().ok_or_else(finished)?;
        let (tokens, hits) = (generations.0.as_slice()?, spans.hits(&generations.1)?);
        let (kept, echo, numbers) = (kept.as_slice()?, echo.as_slice()?, groups.as_slice()?);
        let add = |hit: Hit| {
            counter.add(
                &tokens[hit.tokens.clone()],
                &echo[hit.tokens.clone()],
                &hit.with(kept).collect::<Vec<_>>(),
                tokens_before + hit.tokens.end as u64,
                numbers[hit.number] as usize,
            )
        };
        Ok(groups.py().detach(|| hits.into_iter().try_for_each(add))?)
    }

    fn finish<'py>(
        &mut self,
        py: Python<'py>,
        groups: usize,
        checkpoints: Vec<u64>,
    ) -> PyResult<[Out<'py, i64>; 2]> {
        let counter = self.0.take().ok_or_else(finished)?;
        let totals = py.detach(|| counter.finish(groups, &checkpoints))?;
        let flat =
            [totals.frequencies.as_flattened().as_flattened(), totals.first_seen.as_flattened()];
        Ok(flat.map(|counts| ints(py, counts.iter().map(|&count| count as usize))))
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("MAX_GAP", audit::MAX_GAP)?;
    module.add_class::<NgramCounter>()?;
    module.add_function(wrap_pyfunction!(covered, module)?)?;
    module.add_function(wrap_pyfunction!(extend, module)?)?;
    module.add_function(wrap_pyfunction!(find_sensitive, module)?)?;
    module.add_function(wrap_pyfunction!(inspect_texts, module)?)?;
    module.add_function(wrap_pyfunction!(label_spans, module)?)
}
