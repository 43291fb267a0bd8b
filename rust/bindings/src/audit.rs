//! `memindex._core.audit`: applies the audit crate to each generation of a batch.

mod filter;

use std::ops::Range;

use memindex_audit as audit;
use numpy::{PyArray1, PyArrayMethods, PyReadonlyArray1 as In, PyReadwriteArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString};

use crate::batch::Batch;

type Out<'py, T> = Bound<'py, PyArray1<T>>;

fn ints<'py>(py: Python<'py>, values: impl IntoIterator<Item = usize>) -> Out<'py, i64> {
    PyArray1::from_iter(py, values.into_iter().map(|value| value as i64))
}

fn owned_by(offsets: &[i64], item: usize) -> Range<usize> {
    offsets[item] as usize..offsets[item + 1] as usize
}

/// Rows of numbers, as one array for each column.
fn columns<'py, const N: usize>(py: Python<'py>, rows: &[[usize; N]]) -> [Out<'py, i64>; N] {
    std::array::from_fn(|column| ints(py, rows.iter().map(|row| row[column])))
}

fn naturals(column: &In<'_, i64>) -> Vec<usize> {
    column.as_array().iter().map(|&value| value as usize).collect()
}

/// Tokens, and the offsets that divide them among generations.
type Packed<'py> = (In<'py, u32>, In<'py, i64>);

#[pyclass(frozen, module = "memindex._core.audit")]
struct TokenBytes(audit::TokenBytes);

#[pymethods]
impl TokenBytes {
    #[new]
    fn new(token_bytes: Vec<Bound<'_, PyBytes>>) -> Self {
        Self(audit::TokenBytes::new(&Vec::from_iter(token_bytes.iter().map(|b| b.as_bytes()))))
    }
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
    fn hits(&self, offsets: &[i64]) -> PyResult<Vec<Hit>> {
        let (start, length) = (self.1.as_slice()?, self.2.as_slice()?);
        let (mut hits, mut row) = (Vec::new(), 0);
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
    /// The spans as positions among the batch's tokens.
    fn in_batch(&self) -> Vec<Range<usize>> {
        let base = self.tokens.start;
        self.spans.iter().map(|span| base + span.start..base + span.end).collect()
    }
}

#[pyfunction]
fn mark_echo<'py>(
    vocabulary: &TokenBytes,
    generations: Packed<'py>,
    numbers: In<'py, i64>,
    prompts: (In<'py, u32>, In<'py, i64>, In<'py, i64>),
    min_length: usize,
    continue_prompts: bool,
    mut echo: PyReadwriteArray1<'py, bool>,
) -> PyResult<Out<'py, bool>> {
    let (py, numbers) = (numbers.py(), naturals(&numbers));
    let (tokens, offsets) = (generations.0.as_slice()?, generations.1.as_slice()?);
    let (prompts, starts, stops) =
        (prompts.0.as_slice()?, naturals(&prompts.1), naturals(&prompts.2));
    let echo = echo.as_slice_mut()?;
    let mut prompt = audit::Prompt::new(&vocabulary.0, min_length);
    let mark = |row: usize| {
        if row > 0 && (starts[row] != starts[row - 1] || stops[row] < stops[row - 1]) {
            prompt.clear();
        }
        let own = owned_by(offsets, numbers[row]);
        echo[own.clone()].fill(false);
        prompt.grow(&prompts[starts[row]..stops[row]]);
        prompt.mark_echo(&tokens[own.clone()], continue_prompts, &mut echo[own.clone()]);
        echo[own].contains(&true)
    };
    Ok(PyArray1::from_vec(py, py.detach(|| (0..numbers.len()).map(mark).collect())))
}

#[pyfunction]
fn label_spans<'py>(
    py: Python<'py>,
    generations: Packed<'py>,
    spans: Spans<'py>,
    min_length: usize,
    echo: In<'py, bool>,
) -> PyResult<[Out<'py, i64>; 4]> {
    let (tokens, echo) = (generations.0.as_slice()?, echo.as_slice()?);
    let hits = spans.hits(generations.1.as_slice()?)?;
    let label = |hit: Hit| {
        let (tokens, echo) = (&tokens[hit.tokens.clone()], &echo[hit.tokens]);
        let verdicts = audit::label_spans(tokens, echo, &hit.spans, min_length).into_iter();
        verdicts.map(move |v| {
            [hit.first_row + v.first, v.hash as usize, v.label as usize, v.echo_tokens]
        })
    };
    Ok(columns(py, &py.detach(|| Vec::from_iter(hits.into_iter().flat_map(label)))))
}

#[pyfunction]
fn without_echo<'py>(
    py: Python<'py>,
    offsets: In<'py, i64>,
    spans: Spans<'py>,
    echo: In<'py, bool>,
) -> PyResult<[Out<'py, i64>; 3]> {
    let (echo, mut rows) = (echo.as_slice()?, Vec::new());
    for hit in spans.hits(offsets.as_slice()?)? {
        let parts = audit::without_echo(&hit.spans, &echo[hit.tokens]);
        rows.extend(parts.into_iter().map(|part| [hit.number, part.start, part.len()]));
    }
    Ok(columns(py, &rows))
}

#[pyfunction]
fn gather(tokens: In<'_, u32>, starts: In<'_, i64>, stops: In<'_, i64>) -> PyResult<Batch> {
    let (tokens, mut gathered, mut offsets) = (tokens.as_slice()?, Vec::new(), vec![0]);
    for (start, stop) in naturals(&starts).into_iter().zip(naturals(&stops)) {
        gathered.extend_from_slice(&tokens[start..stop]);
        offsets.push(gathered.len());
    }
    Ok(Batch::owning(gathered, offsets))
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

/// A batch of generations without its layout.
#[pyclass(frozen, module = "memindex._core.audit")]
struct Aligner {
    vocabulary: Py<TokenBytes>,
    tokens: Py<PyArray1<u32>>,
    offsets: Vec<i64>,
    stripped: audit::Stripped,
}

impl Aligner {
    /// The stripped bytes of a generation before a position among the batch's tokens.
    fn bytes_within(&self, generation: usize, position: usize) -> usize {
        self.stripped.bytes_of(self.offsets[generation] as usize..position).len()
    }
}

#[pymethods]
impl Aligner {
    #[new]
    fn new(vocabulary: Py<TokenBytes>, generations: Packed<'_>) -> PyResult<Self> {
        let (mut stripped, tokens) = (audit::Stripped::default(), generations.0.as_slice()?);
        generations.0.py().detach(|| stripped.extend(&vocabulary.get().0, tokens));
        let (tokens, offsets) = ((*generations.0).clone().unbind(), generations.1.to_vec()?);
        Ok(Self { vocabulary, tokens, offsets, stripped })
    }

    #[getter]
    fn size(&self) -> usize {
        self.stripped.bytes.len()
    }

    fn bytes_before<'py>(&self, generation: In<'py, i64>, token: In<'py, i64>) -> Out<'py, i64> {
        let places = naturals(&generation).into_iter().zip(naturals(&token));
        let before =
            |(n, token): (usize, usize)| self.bytes_within(n, self.offsets[n] as usize + token);
        ints(generation.py(), places.map(before))
    }

    fn best_seeds<'py>(
        &self,
        py: Python<'py>,
        matches: Spans<'py>,
        spacing: usize,
    ) -> PyResult<[Out<'py, i64>; 2]> {
        let (hits, mut rows) = (matches.hits(&self.offsets)?, Vec::new());
        py.detach(|| {
            for hit in hits {
                let matches = hit.in_batch();
                let size = |row: usize| self.stripped.bytes_of(matches[row].clone()).len();
                let best = audit::best_seeds(&self.stripped, &matches, spacing);
                rows.extend(best.into_iter().map(|row| [hit.first_row + row, size(row)]));
            }
        });
        Ok(columns(py, &rows))
    }

    fn unwrapped<'py>(
        &self,
        py: Python<'py>,
        matches: Spans<'py>,
        seed_length: usize,
    ) -> PyResult<(Vec<String>, [Out<'py, i64>; 2])> {
        let (vocabulary, tokens) = (&self.vocabulary.get().0, self.tokens.bind(py).readonly());
        let tokens = tokens.as_slice()?;
        let mut hits = matches.hits(&self.offsets)?.into_iter().peekable();
        let (mut texts, mut rows) = (Vec::new(), Vec::new());
        py.detach(|| {
            for number in 0..self.offsets.len() - 1 {
                let own = owned_by(&self.offsets, number);
                let hit = hits.next_if(|hit| hit.number == number);
                let matches = hit.map(|hit| hit.in_batch()).unwrap_or_default();
                for stretch in
                    audit::broken_stretches(vocabulary, tokens, own, &matches, seed_length)
                {
                    let (text, omitted) = vocabulary.unwrapped(&tokens[stretch.clone()]);
                    texts.push(text);
                    rows.push([number, self.bytes_within(number, stretch.start) + omitted]);
                }
            }
        });
        Ok((texts, columns(py, &rows)))
    }

    fn align<'py>(
        &self,
        py: Python<'py>,
        anchors: [In<'py, i64>; 3],
        sources: Packed<'py>,
        rules: (usize, f64, bool),
        mut taken: Option<PyReadwriteArray1<'py, bool>>,
    ) -> PyResult<[Out<'py, i64>; 8]> {
        let [generations, bytes, source_tokens] = anchors.each_ref().map(naturals);
        let (tokens, offsets) = (sources.0.as_slice()?, sources.1.as_slice()?);
        let (min_length, min_similarity, first_look) = rules;
        let rules = audit::Rules { min_length, min_similarity, first_look };
        let mut taken = taken.as_mut().map(|taken| taken.as_slice_mut()).transpose()?;
        let mut source = audit::Stripped::default();
        let align = |row: usize| {
            let generation = owned_by(&self.offsets, generations[row]);
            let (base, byte) =
                (generation.start, self.stripped.starts[generation.start] + bytes[row]);
            if taken.as_ref().is_some_and(|taken| taken.get(byte) == Some(&true)) {
                return [0; 8];
            }
            source.replace(&self.vocabulary.get().0, &tokens[owned_by(offsets, row)]);
            let anchor = audit::Anchor { generation, byte, source_token: source_tokens[row] };
            let Some(found) = audit::align(&self.stripped, &source, &anchor, &rules) else {
                return [0; 8];
            };
            if let Some(taken) = taken.as_mut().filter(|_| found.is_copy) {
                taken[self.stripped.bytes_of(found.copy.clone())].fill(true);
            }
            let audit::Alignment { copy, source, matched_tokens, bytes, edits, is_copy } = found;
            let (start, stop) = (copy.start - base, copy.end - base);
            [start, stop, source.start, source.end, matched_tokens, bytes, edits, is_copy.into()]
        };
        Ok(columns(py, &py.detach(|| Vec::from_iter((0..generations.len()).map(align)))))
    }
}

#[pyclass(module = "memindex._core.audit")]
struct NgramCounter(Option<audit::NgramCounter>, Py<TokenBytes>);

fn finished() -> PyErr {
    PyValueError::new_err("this counter has finished")
}

#[pymethods]
impl NgramCounter {
    #[new]
    fn new(vocabulary: Py<TokenBytes>, size: usize, capacity: usize) -> Self {
        Self(Some(audit::NgramCounter::new(size, capacity)), vocabulary)
    }

    fn add(
        &mut self,
        generations: Packed<'_>,
        spans: Spans<'_>,
        kept: In<'_, bool>,
        echo: In<'_, bool>,
        groups: In<'_, i64>,
        tokens_before: u64,
    ) -> PyResult<()> {
        let counter = self.0.as_mut().ok_or_else(finished)?;
        let (tokens, hits) = (generations.0.as_slice()?, spans.hits(generations.1.as_slice()?)?);
        let (kept, echo, numbers) = (kept.as_slice()?, echo.as_slice()?, groups.as_slice()?);
        let add = |hit: Hit| {
            let kept = kept[hit.first_row..].iter().copied();
            let generation = audit::Generation {
                tokens: &tokens[hit.tokens.clone()],
                echo: &echo[hit.tokens.clone()],
                spans: &Vec::from_iter(hit.spans.into_iter().zip(kept)),
                position: tokens_before + hit.tokens.end as u64,
                group: numbers[hit.number] as usize,
            };
            counter.add(&self.1.get().0, generation)
        };
        Ok(groups.py().detach(|| hits.into_iter().try_for_each(add))?)
    }

    fn finish<'py>(
        &mut self,
        py: Python<'py>,
        checkpoints: Vec<Vec<u64>>,
    ) -> PyResult<([Out<'py, i64>; 2], u64)> {
        let counter = self.0.take().ok_or_else(finished)?;
        let totals = py.detach(|| counter.finish(&checkpoints))?;
        let first_seen = totals.first_seen.concat();
        let flat = [totals.frequencies.as_flattened().as_flattened(), first_seen.as_flattened()];
        Ok((flat.map(|counts| ints(py, counts.iter().map(|&count| count as usize))), totals.bytes))
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Aligner>()?;
    module.add_class::<filter::Collector>()?;
    module.add_class::<filter::CopyFilter>()?;
    module.add_class::<filter::Record>()?;
    module.add_class::<NgramCounter>()?;
    module.add_class::<TokenBytes>()?;
    module.add_function(wrap_pyfunction!(filter::common_ends, module)?)?;
    module.add_function(wrap_pyfunction!(filter::read_pieces, module)?)?;
    module.add_function(wrap_pyfunction!(find_sensitive, module)?)?;
    module.add_function(wrap_pyfunction!(gather, module)?)?;
    module.add_function(wrap_pyfunction!(inspect_texts, module)?)?;
    module.add_function(wrap_pyfunction!(label_spans, module)?)?;
    module.add_function(wrap_pyfunction!(mark_echo, module)?)?;
    module.add_function(wrap_pyfunction!(without_echo, module)?)
}
