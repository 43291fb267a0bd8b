//! Spreads work over threads that live for one call. A pool would hang in a forked child.

use std::sync::Mutex;
use std::{panic, thread};

use crate::Result;

/// `work` on every item, with the results in order. The calling thread takes part.
pub fn map<I, R>(
    threads: usize,
    items: I,
    work: impl Fn(I::Item) -> Result<R> + Sync,
) -> Result<Vec<R>>
where
    I: ExactSizeIterator + Send,
    R: Send,
{
    let threads = threads.min(items.len());
    if threads <= 1 {
        return items.map(work).collect();
    }
    let queue = Mutex::new(Some(items.enumerate()));
    let lock = || queue.lock().expect("no work is done under the lock");
    let next = || lock().as_mut()?.next();
    let drain = || -> Result<Vec<(usize, R)>> {
        let done = std::iter::from_fn(next).map(|(number, item)| Ok((number, work(item)?)));
        done.collect::<Result<_>>().inspect_err(|_| *lock() = None)
    };
    let mut results = thread::scope(|scope| {
        // If the system refuses a thread, the others do its share.
        let spawn = |_| thread::Builder::new().spawn_scoped(scope, drain).ok();
        let helpers: Vec<_> = (1..threads).filter_map(spawn).collect();
        let mut results = drain()?;
        for helper in helpers {
            results.extend(helper.join().unwrap_or_else(|cause| panic::resume_unwind(cause))?);
        }
        Ok(results)
    })?;
    results.sort_unstable_by_key(|&(number, _)| number);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}
