//! The filter of `check --corpus`, applied to each document of a batch.

use memindex_audit as audit;
use numpy::PyReadwriteArray1;
use pyo3::prelude::*;

use super::{In, Out, Packed, TokenBytes, ints, owned_by};
use crate::batch::Batch;
use crate::errors::ArgumentError;

fn unpacked<'a>(packed: &'a Packed<'_>) -> PyResult<Vec<&'a [u32]>> {
    let (tokens, offsets) = (packed.0.as_slice()?, packed.1.as_slice()?);
    Ok((0..offsets.len() - 1).map(|item| &tokens[owned_by(offsets, item)]).collect())
}

#[pyclass(frozen, module = "memindex._core.audit")]
pub struct CopyFilter(audit::CopyFilter, Py<TokenBytes>);

#[pymethods]
impl CopyFilter {
    #[new]
    fn new(
        vocabulary: Bound<'_, TokenBytes>,
        forms: Vec<Packed<'_>>,
        openings: Vec<Packed<'_>>,
        lengths: (usize, usize),
        near: bool,
    ) -> PyResult<Self> {
        let forms = forms.iter().map(unpacked).collect::<PyResult<Vec<_>>>()?.concat();
        let openings = openings.iter().map(unpacked).collect::<PyResult<Vec<_>>>()?.concat();
        let spelling = &vocabulary.get().0;
        let new = || audit::CopyFilter::new(spelling, (&forms, &openings), lengths, near);
        let filter = vocabulary.py().detach(new).map_err(|error| {
            ArgumentError::new_err(format!("too many short generations for one pass: {error}"))
        })?;
        Ok(Self(filter, vocabulary.unbind()))
    }

    #[getter]
    fn short_texts(&self) -> usize {
        self.0.short_texts()
    }

    fn stretches(
        &self,
        py: Python<'_>,
        documents: Packed<'_>,
        mut seen: PyReadwriteArray1<'_, u8>,
        ends: (usize, usize),
        most_listed: usize,
    ) -> PyResult<(Vec<Row>, usize)> {
        let (documents, seen) = (unpacked(&documents)?, seen.as_slice_mut()?);
        let (mut rows, (settled, mut cut)) = (Vec::new(), ends);
        py.detach(|| {
            for (number, tokens) in documents.into_iter().enumerate() {
                let mut found = self.0.stretches(&self.1.get().0, tokens, seen);
                cut = found.iter().find(|own| own.end > cut).map_or(cut, |own| own.start.min(cut));
                found.retain(|own| settled < own.end && own.end <= cut);
                let listed = audit::counted(tokens, found, most_listed).into_iter();
                rows.extend(
                    listed.map(|(own, hash, count)| (number, own.start, own.end, hash, count)),
                );
            }
        });
        Ok((rows, cut))
    }
}

/// The document, start, stop, hash and count of a stretch.
type Row = (usize, usize, usize, u128, usize);

#[pyfunction]
pub fn common_ends<'py>(
    py: Python<'py>,
    these: Packed<'py>,
    those: Packed<'py>,
) -> PyResult<Out<'py, i64>> {
    let common = |(a, b): (&[u32], &[u32])| {
        a.iter().rev().zip(b.iter().rev()).take_while(|(a, b)| a == b).count()
    };
    Ok(ints(py, unpacked(&these)?.into_iter().zip(unpacked(&those)?).map(common)))
}

#[pyfunction]
pub fn read_pieces(
    tokens: In<'_, u32>,
    pieces: [In<'_, i64>; 3],
    starts: In<'_, i64>,
    stops: In<'_, i64>,
    filler: u32,
) -> PyResult<Batch> {
    let (tokens, [firsts, ends, stored]) = (tokens.as_slice()?, &pieces);
    let (firsts, ends, stored) = (firsts.as_slice()?, ends.as_slice()?, stored.as_slice()?);
    let (mut read, mut offsets) = (Vec::new(), vec![0]);
    for (&start, &stop) in starts.as_slice()?.iter().zip(stops.as_slice()?) {
        let base = read.len();
        let from = ends.partition_point(|&end| end <= start);
        for piece in (from..firsts.len()).take_while(|&piece| firsts[piece] < stop) {
            let (first, end) = (firsts[piece].max(start), ends[piece].min(stop));
            read.resize(base + (first - start) as usize, filler);
            let at = (stored[piece] + first - firsts[piece]) as usize;
            read.extend_from_slice(&tokens[at..][..(end - first) as usize]);
        }
        read.resize(base + (stop - start) as usize, filler);
        offsets.push(read.len());
    }
    Ok(Batch::owning(read, offsets))
}
