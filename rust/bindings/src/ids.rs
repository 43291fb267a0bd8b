//! Token ids from whatever Python holds them in. Nothing is ever cast down.

use numpy::{
    Element, PyArrayDescrMethods, PyArrayDyn, PyArrayMethods, PyUntypedArray, PyUntypedArrayMethods,
};
use pyo3::exceptions::PyOverflowError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyByteArray, PyBytes, PyInt, PyList, PySequence, PyString, PyTuple};

use crate::errors::{ArgumentError, ArgumentTypeError, OrRaise};

pub enum Refusal {
    Negative,
    /// The value is not integers: what it is instead.
    Type(String),
    Python(PyErr),
}

impl From<PyErr> for Refusal {
    fn from(error: PyErr) -> Self {
        Self::Python(error)
    }
}

impl Refusal {
    /// `subject` names what was refused.
    pub fn raise(self, subject: &str) -> PyErr {
        match self {
            Self::Negative => ArgumentError::new_err(format!("{subject} has a negative token id")),
            Self::Type(found) => ArgumentTypeError::new_err(format!(
                "{subject} must be text or a sequence of integer token ids, not {found}"
            )),
            Self::Python(error) => error,
        }
    }

    fn of_type(prefix: &str, value: &Bound<'_, PyAny>) -> Self {
        value
            .get_type()
            .name()
            .map_or_else(Self::Python, |name| Self::Type(format!("{prefix}{name}")))
    }
}

/// Append one sequence of ids. Those past 32 bits become `u32::MAX`, which no corpus holds.
/// After `Negative`, `ids` ends just before the culprit.
pub fn extend(ids: &mut Vec<u32>, sequence: &Bound<'_, PyAny>) -> Result<(), Refusal> {
    if let Ok(list) = sequence.cast_exact::<PyList>() {
        ids.reserve(list.len());
        return list.iter().try_for_each(|item| id_of(&item).map(|id| ids.push(id)));
    }
    if let Some(array) = as_array(sequence)? {
        return match array.ndim() {
            1 => extend_from_array(ids, &array),
            dimensions => Err(Refusal::Type(format!("an array of {dimensions} dimensions"))),
        };
    }
    let is_text = sequence.is_instance_of::<PyString>()
        || sequence.is_instance_of::<PyBytes>()
        || sequence.is_instance_of::<PyByteArray>();
    if is_text || !(sequence.is_instance_of::<PyTuple>() || sequence.is_instance_of::<PySequence>())
    {
        return Err(Refusal::of_type("", sequence));
    }
    sequence.try_iter()?.try_for_each(|item| id_of(&item?).map(|id| ids.push(id)))
}

/// The NumPy array of anything that has one.
pub fn as_array<'py>(value: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyUntypedArray>>> {
    let py = value.py();
    if value.is_instance_of::<PyList>() || value.is_instance_of::<PyTuple>() {
        return Ok(None);
    }
    if let Ok(array) = value.cast::<PyUntypedArray>() {
        return Ok(Some(array.clone()));
    }
    if !value.hasattr(intern!(py, "__array__"))? {
        return Ok(None);
    }
    Ok(Some(numpy::get_array_module(py)?.call_method1("asarray", (value,))?.cast_into()?))
}

/// As `extend`, for every element of an array, row by row.
pub fn extend_from_array(
    ids: &mut Vec<u32>,
    array: &Bound<'_, PyUntypedArray>,
) -> Result<(), Refusal> {
    let dtype = array.dtype();
    let copied = match (dtype.kind(), dtype.itemsize()) {
        _ if array.is_empty() => return Ok(()),
        (b'u', 2) => copy::<u16>(ids, array),
        (b'u', 4) => copy::<u32>(ids, array),
        (b'u', 8) => copy::<u64>(ids, array),
        (b'i', 4) => copy::<i32>(ids, array),
        (b'i', 8) => copy::<i64>(ids, array),
        (b'u' | b'i', _) => None,
        (b'O', _) => return extend(ids, &array.call_method0("ravel")?.call_method0("tolist")?),
        _ => return Err(Refusal::Type(format!("an array of {dtype}"))),
    };
    // Rare widths and byte orders, and strided or unaligned arrays, go through NumPy first.
    copied.unwrap_or_else(|| {
        let plain = array.call_method1("astype", (format!("{}8", dtype.kind() as char), "C"))?;
        extend_from_array(ids, &plain.cast_into().map_err(PyErr::from)?)
    })
}

fn copy<T>(ids: &mut Vec<u32>, array: &Bound<'_, PyUntypedArray>) -> Option<Result<(), Refusal>>
where
    T: Element + Copy + Default + PartialOrd + TryInto<u32>,
{
    let array = array.cast::<PyArrayDyn<T>>().ok().filter(|array| array.is_c_contiguous())?;
    let array = array.try_readonly().ok()?;
    let values = array.as_slice().ok()?;
    if let Err(error) = memindex_core::reserve(ids, values.len()).or_raise() {
        return Some(Err(error.into()));
    }
    let is_negative = |value: &T| *value < T::default();
    for block in values.chunks(1 << 12) {
        if block.iter().fold(false, |any, value| any | is_negative(value)) {
            ids.extend(block.iter().take_while(|value| !is_negative(value)).map(|_| 0));
            return Some(Err(Refusal::Negative));
        }
        ids.extend(block.iter().map(|&value| value.try_into().unwrap_or(u32::MAX)));
    }
    Some(Ok(()))
}

#[inline(always)]
fn id_of(item: &Bound<'_, PyAny>) -> Result<u32, Refusal> {
    if !item.is_exact_instance_of::<PyInt>() && item.is_instance_of::<PyBool>() {
        return Err(Refusal::of_type("one holding ", item));
    }
    match item.extract::<i64>() {
        Ok(..0) => Err(Refusal::Negative),
        Ok(id) => Ok(u32::try_from(id).unwrap_or(u32::MAX)),
        Err(error) if error.is_instance_of::<PyOverflowError>(item.py()) => {
            if item.lt(0)? {
                Err(Refusal::Negative)
            } else {
                Ok(u32::MAX)
            }
        }
        Err(_) => Err(Refusal::of_type("one holding ", item)),
    }
}

/// Positions, lengths and counts as the `int64` that Python sees.
pub fn to_ints(py: Python<'_>, values: Vec<usize>) -> Ints<'_> {
    // Copying a few is cheaper than making the object that would own the vector.
    match values.len() {
        ..64 => numpy::PyArray1::from_slice(py, bytemuck::cast_slice(&values)),
        _ => numpy::PyArray1::from_vec(py, bytemuck::cast_vec(values)),
    }
}

pub type Ints<'py> = Bound<'py, numpy::PyArray1<i64>>;

/// The reverse of `to_ints`, for any array of integers.
pub fn from_ints(name: &str, values: &Bound<'_, PyAny>) -> PyResult<Vec<usize>> {
    let values: numpy::PyArrayLike1<'_, i64, numpy::AllowTypeChange> = values.extract()?;
    let checked = values.as_array().into_iter().map(|&value| usize::try_from(value));
    checked
        .collect::<Result<_, _>>()
        .map_err(|_| ArgumentError::new_err(format!("{name} must not be negative")))
}
