//! Spreads work over threads that live for one call. A pool would hang in a forked child.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, mpsc};
use std::{panic, process, thread};

use crate::Result;

/// The helper threads of all calls, as `process id << 32 | count`. A forked child has none of its
/// parent's, and sees that by the id.
static HELPERS: AtomicU64 = AtomicU64::new(0);

/// The right to run one helper thread, until it is dropped.
struct Permit;

impl Permit {
    fn take(max_helpers: usize) -> Option<Self> {
        let none = u64::from(process::id()) << 32;
        let one_more = |helpers: u64| {
            let count = if helpers >> 32 == none >> 32 { helpers - none } else { 0 };
            (count < max_helpers as u64).then_some(none + count + 1)
        };
        HELPERS.fetch_update(Relaxed, Relaxed, one_more).ok().map(|_| Self)
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        HELPERS.fetch_sub(1, Relaxed);
    }
}

/// `work` on every item, with the results in order. The calling thread takes part.
///
/// Concurrent calls share their helpers: `n` calls use at most `n + threads - 1` threads in all.
pub fn map<I, R>(
    threads: usize,
    items: I,
    work: impl Fn(I::Item) -> Result<R> + Sync,
) -> Result<Vec<R>>
where
    I: ExactSizeIterator + Send,
    R: Send,
{
    let count = items.len();
    if threads.min(count) <= 1 {
        return items.map(work).collect();
    }
    let queue = Mutex::new(Some(items.enumerate()));
    let lock = || queue.lock().expect("no work is done under the lock");
    let next = || lock().as_mut()?.next();
    let run = |(number, item)| Ok((number, work(item).inspect_err(|_| *lock() = None)?));
    let drain = || std::iter::from_fn(next).map(run).collect::<Result<Vec<_>>>();
    let mut results = thread::scope(|scope| {
        let (mut results, mut helpers) = (Vec::new(), Vec::new());
        while let Some((number, item)) = next() {
            // Other calls may have given back their helpers since the last item.
            while helpers.len() < (threads - 1).min(count - number - 1)
                && let Some(permit) = Permit::take(threads - 1)
                && let Ok(helper) = thread::Builder::new().spawn_scoped(scope, move || {
                    let _held = permit;
                    drain()
                })
            {
                helpers.push(helper);
            }
            results.push(run((number, item))?);
        }
        for helper in helpers {
            results.extend(helper.join().unwrap_or_else(|cause| panic::resume_unwind(cause))?);
        }
        Ok(results)
    })?;
    results.sort_unstable_by_key(|&(number, _)| number);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}

/// `work` on every item, on `threads` new threads, while this one passes the results to `consume`
/// in order. Two results for each thread may be under way, so the items may be any number.
pub fn in_order<I: Iterator + Send, R: Send>(
    threads: usize,
    items: I,
    work: impl Fn(I::Item) -> Result<R> + Sync,
    mut consume: impl FnMut(R) -> Result<()>,
) -> Result<()> {
    let (items, work) = (&Mutex::new(items.fuse()), &work);
    thread::scope(|scope| {
        // Each item gets a channel for its result, and those channels queue in the items' order.
        let (queue, queued) = mpsc::sync_channel(2 * threads);
        for queue in vec![queue; if threads > 1 { threads } else { 0 }] {
            let next = move || {
                let (mut items, (result, awaited)) = (items.lock().ok()?, mpsc::channel());
                let item = items.next()?;
                queue.send(awaited).ok().map(|()| (item, result))
            };
            let _ = thread::Builder::new().spawn_scoped(scope, move || {
                std::iter::from_fn(next).try_for_each(|(item, result)| result.send(work(item)).ok())
            });
        }
        // A result is missing only if its thread panicked, and the scope then passes that on.
        queued.into_iter().map_while(|awaited| awaited.recv().ok()).try_for_each(|r| consume(r?))
    })?;
    // Items are left if no thread was wanted, or the system gave none.
    items.lock().expect("no thread has panicked").try_for_each(|item| consume(work(item)?))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn concurrent_calls_share_their_helpers() {
        let (running, most) = (AtomicU64::new(0), AtomicU64::new(0));
        let work = |item| {
            most.fetch_max(running.fetch_add(1, Relaxed) + 1, Relaxed);
            thread::sleep(Duration::from_millis(2));
            running.fetch_sub(1, Relaxed);
            Ok(item)
        };
        assert!(map(4, 0..40, work).unwrap().into_iter().eq(0..40));
        assert!((2..=4).contains(&most.load(Relaxed)));
        thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| assert!(map(4, 0..40, work).unwrap().into_iter().eq(0..40)));
            }
        });
        assert!(most.load(Relaxed) <= 3 + 3);
    }
}
