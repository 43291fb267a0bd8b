//! Spreading texts over threads. They live for one call, so a forked child inherits no dead pool.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

/// Bytes of text that are worth starting a thread for.
const GROUP: usize = 64 << 10;

/// The results of `work` on consecutive groups of `items`, in order.
pub(crate) fn map_groups<T: Sync, R: Send>(
    items: &[T],
    size: impl Fn(&T) -> usize,
    threads: Option<usize>,
    work: impl Fn(&[T]) -> R + Sync,
) -> Vec<R> {
    let mut filled = 0;
    let groups = Vec::from_iter(items.split_inclusive(|item| {
        filled = if filled < GROUP { filled } else { 0 } + size(item);
        filled >= GROUP
    }));
    if groups.len() < 2 {
        return groups.into_iter().map(work).collect();
    }
    let threads = threads.unwrap_or_else(|| thread::available_parallelism().map_or(1, usize::from));
    let next = AtomicUsize::new(0);
    let run = || {
        let numbers = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        Vec::from_iter(numbers.map_while(|number| Some((number, work(groups.get(number)?)))))
    };
    let mut results = thread::scope(|scope| {
        // If the system refuses a thread, the others do its share.
        let spawn = |_| thread::Builder::new().spawn_scoped(scope, run).ok();
        let others = Vec::from_iter((1..threads.min(groups.len())).map_while(spawn));
        let mut results = run();
        for other in others {
            results.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    });
    results.sort_unstable_by_key(|(number, _)| *number);
    results.into_iter().map(|(_, result)| result).collect()
}
