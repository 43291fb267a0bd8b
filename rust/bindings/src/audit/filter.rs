//! The filter of `check --corpus`, applied to each document of a batch.

use memindex_audit as audit;
use numpy::IntoPyArray;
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
        threads: usize,
    ) -> PyResult<Self> {
        let forms = forms.iter().map(unpacked).collect::<PyResult<Vec<_>>>()?.concat();
        let openings = openings.iter().map(unpacked).collect::<PyResult<Vec<_>>>()?.concat();
        let spelling = &vocabulary.get().0;
        let new = || audit::CopyFilter::new(spelling, (&forms, &openings), lengths, near, threads);
        let filter = vocabulary.py().detach(new).map_err(|error| {
            ArgumentError::new_err(format!("too many short generations for one pass: {error}"))
        })?;
        Ok(Self(filter, vocabulary.unbind()))
    }
}

fn limits((places, documents): (usize, usize)) -> audit::Limits {
    audit::Limits { places, documents }
}

fn flat<const N: usize>(py: Python<'_>, rows: Vec<[u64; N]>) -> Out<'_, u64> {
    rows.into_flattened().into_pyarray(py)
}

#[pyclass(module = "memindex._core.audit")]
pub struct Collector(audit::Collector, Py<CopyFilter>);

#[pymethods]
impl Collector {
    #[new]
    fn new(filter: Py<CopyFilter>, most: (usize, usize), places_read: usize) -> Self {
        Self(audit::Collector::new(&filter.get().0, limits(most), places_read), filter)
    }

    #[getter]
    fn size(&self) -> usize {
        self.0.size()
    }

    fn add(
        &mut self,
        py: Python<'_>,
        documents: Packed<'_>,
        first: u64,
        unfinished: bool,
        threads: usize,
    ) -> PyResult<Vec<u64>> {
        let (documents, CopyFilter(filter, vocabulary)) = (unpacked(&documents)?, self.1.get());
        let filter = (filter, &vocabulary.get().0);
        Ok(py.detach(|| self.0.add(filter, (&documents, first), unfinished, threads)))
    }

    fn take<'py>(&mut self, py: Python<'py>) -> ([Out<'py, u64>; 3], Out<'py, u32>) {
        let step = self.0.take();
        let tables = [flat(py, step.stretches), flat(py, step.places), flat(py, step.pieces)];
        (tables, step.tokens.into_pyarray(py))
    }
}

#[pyclass(module = "memindex._core.audit")]
pub struct Record(audit::Record);

#[pymethods]
impl Record {
    #[new]
    fn new(most: (usize, usize)) -> Self {
        Self(audit::Record::new(limits(most)))
    }

    fn extend(&mut self, stretches: In<'_, u64>, places: In<'_, u64>, first: u64) -> PyResult<()> {
        let rows = (stretches.as_slice()?.as_chunks().0, places.as_slice()?.as_chunks().0);
        places.py().detach(|| self.0.extend(rows.0, rows.1, first));
        Ok(())
    }

    fn take<'py>(&mut self, py: Python<'py>) -> (Out<'py, u64>, Out<'py, u64>) {
        let (stretches, places) = self.0.take();
        (flat(py, stretches), flat(py, places))
    }
}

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
