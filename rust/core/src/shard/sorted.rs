//! Proves in linear time that a suffix array is in order, up to the ends of the documents.
//!
//! Suffixes with one first token are ordered as their remainders are. So a walk through the array,
//! stepping one token back from each entry, must meet every token's entries in their stored order.
//! It misses only those that end a document. These come last, in any order.

use std::ops::Range;

use crate::Result;
use crate::machine::memory::prefetch;
use crate::machine::parallel;
use crate::units::{self, SEPARATOR, is_trail, starts_token};

const LOOKAHEAD: usize = 16;

/// `units` are well formed, and have `len` tokens. `at` gives the position of a rank, or any number
/// for a rank past the end.
pub(super) fn is_sorted(
    units: &[u16],
    len: usize,
    at: impl Fn(usize) -> usize + Sync,
    threads: usize,
) -> Result<bool> {
    // Each part of the walk has a table as long as the vocabulary, which only a long part repays.
    let parts = threads.min(if cfg!(test) { len } else { len >> 24 }).max(1);
    let part = |total: usize, number: usize| total * number / parts..total * (number + 1) / parts;
    let count_text = |number| {
        let positions = part(units.len(), number);
        Ok(histogram(positions.filter_map(|position| units::token_at(units, position))))
    };
    let counts = parallel::map(threads, 0..parts, count_text)?.into_iter().fold(Vec::new(), add);
    let starts =
        counts.iter().scan(0, |total, count| Some(std::mem::replace(total, *total + count)));
    let starts: Vec<_> = starts.collect();

    // A part starts, for each token, at the entry after those that earlier parts will meet.
    let steps = |number| steps_back(units, part(len, number), &at);
    let count_steps = |number| Ok(histogram(steps(number).flatten().map(|(id, _)| id)));
    let mut firsts = vec![starts.clone()];
    for met in parallel::map(threads, 0..parts - 1, count_steps)? {
        firsts.push(add(firsts[firsts.len() - 1].clone(), met));
    }
    let walk = |(number, mut next): (usize, Vec<usize>)| {
        let in_order = steps(number).flatten().all(|(id, position)| {
            next[id as usize] += 1;
            at(next[id as usize] - 1) == position
        });
        Ok(in_order.then_some(next))
    };
    let walked = parallel::map(threads, firsts.into_iter().enumerate(), walk)?;
    let Some(next) = walked.into_iter().reduce(Option::and).flatten() else { return Ok(false) };

    let mut unmet = Vec::new();
    for (id, ((next, start), count)) in (0..).zip(next.into_iter().zip(starts).zip(counts)) {
        let has_id = |rank| units::token_at(units, at(rank)) == Some(id);
        if next > start + count || !(next..start + count).all(has_id) {
            return Ok(false);
        }
        unmet.extend((next..start + count).map(&at));
    }
    unmet.sort_unstable();
    let separators = (0..units.len()).filter(|&position| units[position] == SEPARATOR);
    Ok(separators.filter_map(|end| token_before(units, end)).map(|(_, at)| at).eq(unmet))
}

/// The token before each of these suffixes, where it has one.
fn steps_back<'a>(
    units: &'a [u16],
    ranks: Range<usize>,
    at: &'a impl Fn(usize) -> usize,
) -> impl Iterator<Item = Option<(u32, usize)>> + 'a {
    ranks.map(move |rank| {
        prefetch(units.as_ptr().wrapping_add(at(rank + LOOKAHEAD)).wrapping_sub(1));
        let position = at(rank);
        units.get(position).filter(|&&unit| starts_token(unit)).and(token_before(units, position))
    })
}

/// Its id and its position.
#[inline(always)]
fn token_before(units: &[u16], position: usize) -> Option<(u32, usize)> {
    let last = position.checked_sub(1)?;
    let start = last - usize::from(is_trail(*units.get(last)?));
    Some((units::token_at(units, start)?, start))
}

fn histogram(ids: impl Iterator<Item = u32>) -> Vec<usize> {
    let mut counts = Vec::new();
    for id in ids {
        if id as usize >= counts.len() {
            counts.resize(id as usize + 1, 0);
        }
        counts[id as usize] += 1;
    }
    counts
}

fn add(mut sums: Vec<usize>, counts: Vec<usize>) -> Vec<usize> {
    sums.resize(sums.len().max(counts.len()), 0);
    sums.iter_mut().zip(counts).for_each(|(sum, count)| *sum += count);
    sums
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn accepts_any_order_of_the_documents_and_no_unsorted_array() {
        let mut rng = fastrand::Rng::with_seed(5);
        for _ in 0..1500 {
            let (mut units, mut keys) = (Vec::new(), Vec::new());
            for number in 0..rng.usize(1..5) {
                let ids: Vec<u32> = (0..rng.u8(0..9)).map(|_| rng.u32(0..3) * 31_000).collect();
                units::encode(&ids, &mut units);
                units.push(SEPARATOR);
                keys.resize(units.len(), (units.len(), (rng.u8(..), number)));
            }
            let text = |position: usize| &units[position..keys[position].0];
            let all: Vec<_> = (0..units.len()).filter(|&i| starts_token(units[i])).collect();
            let mut array = all.clone();
            array.sort_by_key(|&position| (text(position), keys[position].1));
            let accepts = |array: &[usize], threads| {
                let at = |rank| array.get(rank).copied().unwrap_or(0);
                is_sorted(&units, array.len(), at, threads).unwrap()
            };
            assert!(accepts(&array, rng.usize(1..4)));
            if !array.is_empty() {
                let [a, b] = [(); 2].map(|()| rng.usize(0..array.len()));
                match rng.bool() {
                    true => array.swap(a, b),
                    false => array[a] = rng.usize(0..units.len() + 2),
                }
            }
            let is_right = all.iter().all(|position| array.contains(position))
                && array.is_sorted_by_key(|&position| text(position));
            assert!(is_right || !accepts(&array, rng.usize(1..4)));
        }
    }
}
