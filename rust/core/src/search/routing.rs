//! Asks a router which shards could match, and where in each query.

use std::cmp::Reverse;
use std::ops::Range;

use super::ends::Task;
use super::queries::Spelled;
use crate::Result;
use crate::machine::pager::Pager;
use crate::router::minimizers::Minimizers;
use crate::router::table::Router;

/// Look-ups in a round.
const ROUND: usize = 128;

/// One task for each run of windows that a shard may hold. A match of a window or more lies in one.
pub fn tasks(
    router: &Router,
    shards: usize,
    spelled: &Spelled,
    queries: impl Iterator<Item = usize>,
    pager: &mut Pager,
) -> Result<Vec<Task>> {
    let window = router.scheme.window;
    let (mut hashes, mut places) = (Vec::with_capacity(2 * ROUND), Vec::with_capacity(2 * ROUND));
    let (mut tasks, mut latest) = (Vec::<Task>::new(), vec![usize::MAX; shards]);
    let mut flush = |hashes: &mut Vec<u64>, places: &mut Vec<(usize, Range<usize>)>| {
        for (hashes, places) in hashes.chunks(2 * ROUND).zip(places.chunks(2 * ROUND)) {
            router.look_up(hashes, pager, |number, shard| {
                let (query, windows) = places[number].clone();
                let ceiling = windows.end - 1 + window;
                let task = Task::new(shard as usize, query, windows, ceiling);
                match tasks.get_mut(latest[shard as usize]) {
                    Some(run) if run.high == task.low => {
                        (run.high, run.ceiling) = (task.high, task.ceiling);
                    }
                    _ => {
                        latest[shard as usize] = tasks.len();
                        tasks.push(task);
                    }
                }
            })?;
        }
        hashes.clear();
        places.clear();
        Ok(())
    };
    let mut minimizers = Minimizers::new(router.scheme);
    for query in queries {
        let Range { start, end } = spelled.range(query);
        minimizers.for_each(&spelled.units[start..end], |stretch| {
            hashes.push(stretch.hash);
            places.push((query, start + stretch.windows.start..start + stretch.windows.end));
        });
        if hashes.len() >= ROUND {
            flush(&mut hashes, &mut places)?;
        }
    }
    flush(&mut hashes, &mut places)?;
    if shards > 1 {
        // What the widest tasks find often settles the rest with no probe.
        tasks.sort_unstable_by_key(|task| Reverse((task.high - task.low).min(255)));
    }
    Ok(tasks)
}

/// The shards that may hold all of `units`, which are a window or longer, ascending.
pub fn shards_holding(router: &Router, units: &[u16], pager: &mut Pager) -> Result<Vec<usize>> {
    let (mut hash, mut shards) = (0, Vec::new());
    let window = &units[(units.len() - router.scheme.window) / 2..][..router.scheme.window];
    Minimizers::new(router.scheme).for_each(window, |stretch| hash = stretch.hash);
    router.look_up(&[hash], pager, |_, shard| shards.push(shard as usize))?;
    shards.sort_unstable();
    Ok(shards)
}
