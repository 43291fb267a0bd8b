//! The exceptions of `memindex.errors`, and which one each error of the core becomes.

use memindex_core::Error as Fault;
use pyo3::{PyErr, PyResult, import_exception};

import_exception!(memindex.errors, Error);
import_exception!(memindex.errors, ArgumentError);
import_exception!(memindex.errors, ArgumentTypeError);
import_exception!(memindex.errors, CancelledError);
import_exception!(memindex.errors, DamagedIndexError);
import_exception!(memindex.errors, InputError);
import_exception!(memindex.errors, StorageError);

fn exception(fault: Fault) -> PyErr {
    let message = fault.to_string();
    match fault {
        Fault::Io { .. } | Fault::OutOfMemory(_) => StorageError::new_err(message),
        Fault::Damaged { .. } => DamagedIndexError::new_err(message),
        Fault::NewerFormat { .. } => Error::new_err(message),
        Fault::Argument(_) => ArgumentError::new_err(message),
        Fault::Cancelled => CancelledError::new_err(message),
    }
}

pub trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T> OrRaise<T> for memindex_core::Result<T> {
    fn or_raise(self) -> PyResult<T> {
        self.map_err(exception)
    }
}
