//! Spreading texts over threads, in groups of a useful size.

use std::thread;

use memindex_core::parallel;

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
    parallel::map(threads, groups.into_iter(), |group| Ok(work(group))).expect("no work fails")
}
