//! Queries, checked and packed end to end.

use memindex_core::{Queries, Stop};
use numpy::ndarray::ArrayView1;
use numpy::{PyArray1, PyArrayMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::cancellation::{Cancellation, stoppable};
use crate::errors::{ArgumentTypeError, OrRaise};
use crate::ids::{self, Ints, from_ints, to_ints};

#[pyclass(frozen, module = "memindex._core")]
pub struct Batch {
    tokens: Tokens,
    offsets: Vec<usize>,
}

enum Tokens {
    Own(Vec<u32>),
    /// Copying an array would be a tenth of a scan's time, and on one thread.
    Shared(Py<PyArray1<u32>>),
}

impl Batch {
    pub fn owning(tokens: Vec<u32>, offsets: Vec<usize>) -> Self {
        Self { tokens: Tokens::Own(tokens), offsets }
    }

    /// Run `work` on the queries without the GIL, until it ends or is stopped.
    pub fn search<R: Send>(
        &self,
        py: Python<'_>,
        cancel: Option<&Cancellation>,
        work: impl FnOnce(Queries<'_>, Stop) -> memindex_core::Result<R> + Send,
    ) -> PyResult<R> {
        self.with_queries(py, |queries| stoppable(py, cancel, |stop| work(queries, stop)))
    }

    fn with_queries<R>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(Queries<'_>) -> PyResult<R>,
    ) -> PyResult<R> {
        let on = |tokens: &[u32]| work(Queries::new(tokens, &self.offsets).or_raise()?);
        match &self.tokens {
            Tokens::Own(tokens) => on(tokens),
            Tokens::Shared(array) => on(array.bind(py).try_readonly()?.as_slice()?),
        }
    }

    fn of_array(array: &Bound<'_, PyUntypedArray>, offsets: Vec<usize>) -> PyResult<Self> {
        let mut tokens = Vec::new();
        ids::extend_from_array(&mut tokens, array).map_err(|refusal| {
            let query = offsets.partition_point(|&start| start <= tokens.len()).saturating_sub(1);
            refusal.raise(&format!("query {query}"))
        })?;
        Ok(Self::owning(tokens, offsets))
    }
}

#[pymethods]
impl Batch {
    #[new]
    fn new(queries: &Bound<'_, PyAny>) -> PyResult<Self> {
        if let Some(array) = ids::as_array(queries)?
            && let &[rows, columns] = array.shape()
        {
            return Self::of_array(&array, (0..=rows).map(|row| row * columns).collect());
        }
        let each =
            queries.try_iter().map_err(|_| ArgumentTypeError::new_err("expected many queries"))?;
        let (mut tokens, mut offsets) = (Vec::new(), vec![0]);
        for (number, query) in each.enumerate() {
            ids::extend(&mut tokens, &query?)
                .map_err(|refusal| refusal.raise(&format!("query {number}")))?;
            offsets.push(tokens.len());
        }
        Ok(Self::owning(tokens, offsets))
    }

    #[staticmethod]
    fn of_one(query: &Bound<'_, PyAny>) -> PyResult<Self> {
        let mut tokens = Vec::new();
        ids::extend(&mut tokens, query).map_err(|refusal| refusal.raise("query 0"))?;
        let offsets = vec![0, tokens.len()];
        Ok(Self::owning(tokens, offsets))
    }

    #[staticmethod]
    fn from_arrays(
        tokens: &Bound<'_, PyUntypedArray>,
        offsets: &Bound<'_, PyAny>,
    ) -> PyResult<Self> {
        let offsets = from_ints("offsets", offsets)?;
        let batch = match tokens.cast::<PyArray1<u32>>() {
            Ok(array) if array.try_readonly()?.as_slice().is_ok() => {
                Self { tokens: Tokens::Shared(array.clone().unbind()), offsets }
            }
            _ => Self::of_array(tokens, offsets)?,
        };
        batch.with_queries(tokens.py(), |_| Ok(()))?;
        Ok(batch)
    }

    fn __len__(&self) -> usize {
        self.offsets.len() - 1
    }

    #[getter]
    fn size(&self) -> usize {
        self.offsets[self.offsets.len() - 1]
    }

    #[getter]
    #[allow(unsafe_code)]
    fn tokens(this: Bound<'_, Self>) -> Bound<'_, PyArray1<u32>> {
        let view = match &this.get().tokens {
            Tokens::Own(tokens) => ArrayView1::from(tokens),
            Tokens::Shared(array) => return array.bind(this.py()).clone(),
        };
        // SAFETY: the array keeps the batch alive, and a frozen batch never moves its tokens.
        let array = unsafe { PyArray1::borrow_from_array(&view, this.clone().into_any()) };
        array.readwrite().make_nonwriteable();
        array
    }

    #[getter]
    fn offsets<'py>(&self, py: Python<'py>) -> Ints<'py> {
        to_ints(py, self.offsets.clone())
    }
}
