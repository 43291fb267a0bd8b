//! Stops a call in the core: on request, at a deadline, or on Ctrl-C.

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use memindex_core::Stop;
use pyo3::prelude::*;

use crate::errors::OrRaise;

/// Looking for a signal takes the GIL, so it is done only this often.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(100);

#[pyclass(frozen, module = "memindex._core")]
pub struct Cancellation {
    requested: AtomicBool,
    deadline: Option<Instant>,
}

#[pymethods]
impl Cancellation {
    #[new]
    #[pyo3(signature = (timeout=None))]
    fn new(timeout: Option<f64>) -> Self {
        let timeout =
            timeout.and_then(|seconds| Duration::try_from_secs_f64(seconds.max(0.0)).ok());
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        Self { requested: AtomicBool::new(false), deadline }
    }

    fn cancel(&self) {
        self.requested.store(true, Relaxed);
    }

    #[getter]
    fn cancelled(&self) -> bool {
        self.requested.load(Relaxed) || self.deadline.is_some_and(|at| Instant::now() >= at)
    }
}

thread_local! {
    /// Rounds of work on this thread, and when it last looked for a signal. Only in a calling thread.
    static WATCH: Cell<Option<(u32, Option<Instant>)>> = const { Cell::new(None) };
}

/// Whether this thread called from Python, and has not looked for a signal for a while.
fn signals_are_due() -> bool {
    let Some((rounds, mut since)) = WATCH.get() else { return false };
    // The clock is read rarely, and never in a call of a few rounds.
    let due =
        rounds % 16 == 15 && since.get_or_insert_with(Instant::now).elapsed() > SIGNAL_INTERVAL;
    WATCH.set(Some((rounds.wrapping_add(1), since.filter(|_| !due))));
    due
}

/// Run `work` without the GIL, until it ends or is stopped.
pub fn stoppable<R: Send>(
    py: Python<'_>,
    cancel: Option<&Cancellation>,
    work: impl FnOnce(Stop) -> memindex_core::Result<R> + Send,
) -> PyResult<R> {
    let interrupt = OnceLock::new();
    let stop = || {
        if signals_are_due()
            && let Some(Err(error)) = Python::try_attach(|py| py.check_signals())
        {
            interrupt.get_or_init(|| error);
        }
        interrupt.get().is_some() || cancel.is_some_and(Cancellation::cancelled)
    };
    WATCH.set(Some((0, None)));
    let result = py.detach(|| work(&stop));
    interrupt.into_inner().map_or_else(|| result.or_raise(), Err)
}
