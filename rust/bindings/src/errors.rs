//! The exceptions of `memindex.errors`, and which one each error of the core becomes.

use memindex_core::Error as Fault;
use memindex_core::folder::MANIFEST;
use pyo3::{PyErr, PyResult, import_exception};

import_exception!(memindex.errors, Error);
import_exception!(memindex.errors, ArgumentError);
import_exception!(memindex.errors, ArgumentTypeError);
import_exception!(memindex.errors, CancelledError);
import_exception!(memindex.errors, DamagedIndexError);
import_exception!(memindex.errors, IndexNotFoundError);
import_exception!(memindex.errors, InputError);
import_exception!(memindex.errors, StorageError);

/// The core gives only the cause. The advice is added here.
fn exception(fault: Fault) -> PyErr {
    match fault {
        Fault::Io { .. } => StorageError::new_err(fault.to_string()),
        Fault::OutOfMemory(_) => StorageError::new_err(format!(
            "{fault}: lower --memory or --shard-tokens, or send fewer queries"
        )),
        Fault::NoIndex { .. } => IndexNotFoundError::new_err(format!(
            "{fault}: run `memindex build` (again, if one was interrupted), or name another with \
             --index or $MEMINDEX_INDEX"
        )),
        // Nothing can be verified without the manifest.
        Fault::Damaged { ref path, .. } if path.ends_with(MANIFEST) => {
            DamagedIndexError::new_err(fault.to_string())
        }
        Fault::Damaged { .. } => {
            DamagedIndexError::new_err(format!("{fault}; run `memindex verify`"))
        }
        Fault::NewerFormat { .. } => Error::new_err(fault.to_string()),
        Fault::Argument(message) => ArgumentError::new_err(message),
        Fault::Cancelled => CancelledError::new_err(fault.to_string()),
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
