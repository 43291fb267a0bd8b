//! Queries, checked and packed end to end.

use memindex_core::Queries;
use numpy::ndarray::ArrayView1;
use numpy::{PyArray1, PyArrayMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::errors::{ArgumentTypeError, OrRaise};
use crate::ids::{self, Ints, from_ints, to_ints};

#[pyclass(frozen, module = "memindex._core")]
pub struct Batch {
    pub tokens: Vec<u32>,
    pub offsets: Vec<usize>,
}

impl Batch {
    pub fn queries(&self) -> PyResult<Queries<'_>> {
        Queries::new(&self.tokens, &self.offsets).or_raise()
    }

    fn of_array(array: &Bound<'_, PyUntypedArray>, offsets: Vec<usize>) -> PyResult<Self> {
        let mut tokens = Vec::new();
        ids::extend_from_array(&mut tokens, array).map_err(|refusal| {
            let query = offsets.partition_point(|&start| start <= tokens.len()).saturating_sub(1);
            refusal.raise(&format!("query {query}"))
        })?;
        Ok(Self { tokens, offsets })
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
        Ok(Self { tokens, offsets })
    }

    #[staticmethod]
    fn of_one(query: &Bound<'_, PyAny>) -> PyResult<Self> {
        let mut tokens = Vec::new();
        ids::extend(&mut tokens, query).map_err(|refusal| refusal.raise("query 0"))?;
        Ok(Self { offsets: vec![0, tokens.len()], tokens })
    }

    #[staticmethod]
    fn from_arrays(
        tokens: &Bound<'_, PyUntypedArray>,
        offsets: &Bound<'_, PyAny>,
    ) -> PyResult<Self> {
        let batch = Self::of_array(tokens, from_ints("offsets", offsets)?)?;
        batch.queries()?;
        Ok(batch)
    }

    fn __len__(&self) -> usize {
        self.offsets.len() - 1
    }

    #[getter]
    fn size(&self) -> usize {
        self.tokens.len()
    }

    #[getter]
    #[allow(unsafe_code)]
    fn tokens(this: Bound<'_, Self>) -> Bound<'_, PyArray1<u32>> {
        let view = ArrayView1::from(&this.get().tokens);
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
