//! Cuts all runs at the same suffixes, into slices of about one size whatever the text repeats.

use std::ops::Range;

use super::order::Order;
use super::runs::Run;
use crate::bisection::bisect;

/// The usual size of a slice. None is more than half as large again.
pub const SUFFIXES: usize = if cfg!(test) { 1 << 8 } else { 1 << 17 };
/// A thread holds one slice and its result, and two more results may wait to be written.
pub const THREAD_BYTES: usize = 6 * SUFFIXES * size_of::<usize>();

/// Some ranks of each run.
pub type Slice = Vec<Range<usize>>;

/// The positions of a slice, run after run.
pub struct Positions {
    pub all: Vec<usize>,
    /// Where each run's are. Runs that have none are left out.
    pub runs: Vec<Range<usize>>,
}

impl Run<'_> {
    /// A damaged run is refused when the merge ends. Until then it must only stay within the text.
    fn placed(&self, stored: usize, order: &Order) -> usize {
        (stored + self.shift).min(order.len() - 1)
    }

    fn at(&self, rank: usize, order: &Order) -> usize {
        self.placed(self.positions.get(rank), order)
    }
}

pub fn read(runs: &[Run], order: &Order, slice: Slice) -> Positions {
    let mut all = Vec::with_capacity(slice.iter().map(Range::len).sum());
    let some = runs.iter().zip(slice).filter(|(_, ranks)| !ranks.is_empty());
    let runs = some.map(|(run, ranks)| {
        let start = all.len();
        all.extend(run.positions.range(ranks).map(|stored| run.placed(stored, order)));
        start..all.len()
    });
    Positions { runs: runs.collect(), all }
}

/// Every `step`th suffix of each run is a *mark*. This merges the marks alone, and cuts at one of
/// them now and then. In each other run the cut then lies within one step before its next mark.
pub fn cut<'a>(runs: &'a [Run], order: &'a Order) -> impl Iterator<Item = Slice> + Send + 'a {
    let step = (SUFFIXES / 2 / runs.len().max(1)).max(1);
    let (mut starts, mut next_marks) = (vec![0; runs.len()], vec![step; runs.len()]);
    // The position and run of each run's next mark. The lowest comes last.
    let mut marks: Vec<(usize, usize)> = Vec::new();
    let insert = move |marks: &mut Vec<(usize, usize)>, run: usize, rank: usize| {
        if rank < runs[run].positions.len() {
            let position = runs[run].at(rank, order);
            let place = marks.partition_point(|mark| order.compare(mark.0, position).is_gt());
            marks.insert(place, (position, run));
        }
    };
    (0..runs.len()).for_each(|run| insert(&mut marks, run, step));
    std::iter::from_fn(move || {
        let mut last = None;
        for _ in 0..SUFFIXES / step {
            last = marks.pop();
            let Some((_, run)) = last else { break };
            next_marks[run] += step;
            insert(&mut marks, run, next_marks[run]);
        }
        let ranks = |(number, run): (usize, &Run)| {
            let (passed, len) = (next_marks[number] - step, run.positions.len());
            let end = match last {
                None => len,
                Some((_, own)) if own == number => passed,
                Some((position, _)) => {
                    let ranks = passed.max(starts[number])..next_marks[number].min(len);
                    bisect(ranks, |rank| order.compare(run.at(rank, order), position).is_le())
                }
            };
            let start = starts[number];
            starts[number] = end.max(start);
            start..starts[number]
        };
        let slice: Slice = runs.iter().enumerate().map(ranks).collect();
        (last.is_some() || slice.iter().any(|ranks| !ranks.is_empty())).then_some(slice)
    })
}
