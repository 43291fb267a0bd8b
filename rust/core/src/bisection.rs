//! Searches sorted items by their numbers, from a guess where there is one.

use std::ops::Range;

/// The first number in `range` to fail a test that passes up to some point, or its end.
#[inline(always)]
pub fn bisect(mut range: Range<usize>, passes: impl Fn(usize) -> bool) -> usize {
    while !range.is_empty() {
        let middle = range.start.midpoint(range.end);
        range = if passes(middle) { middle + 1..range.end } else { range.start..middle };
    }
    range.start
}

/// How many of `0..len` pass a test that passes up to some point. Quickest when that is few.
#[inline(always)]
pub fn gallop(len: usize, passes: impl Fn(usize) -> bool) -> usize {
    let (mut low, mut high) = (0, 0);
    while high < len && passes(high) {
        (low, high) = (high + 1, 2 * high + 1);
    }
    bisect(low..high.min(len), passes)
}

/// As `gallop`, and quickest when the answer is near `guess`.
#[inline(always)]
pub fn gallop_from(guess: usize, len: usize, passes: impl Fn(usize) -> bool) -> usize {
    let guess = guess.min(len);
    match gallop(len - guess, |ahead| passes(guess + ahead)) {
        0 => guess - gallop(guess, |back| !passes(guess - 1 - back)),
        ahead => guess + ahead,
    }
}

/// How many of these sorted hashes are below `hash`. They are uniform, which gives a good guess.
pub fn count_below(hashes: &[u64], hash: u64) -> usize {
    let closer = |(guess, found): (usize, u64)| {
        let across = ((i128::from(hash) - i128::from(found)) * hashes.len() as i128) >> 64;
        let guess = guess.saturating_add_signed(across as isize);
        (guess, hashes.get(guess).copied().unwrap_or(u64::MAX))
    };
    gallop_from(closer(closer(closer((0, 0)))).0, hashes.len(), |index| hashes[index] < hash)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agree_with_bisection() {
        let mut rng = fastrand::Rng::with_seed(8);
        for _ in 0..5_000 {
            let most = u64::MAX >> rng.choice([0, 1, 60]).unwrap();
            let mut hashes: Vec<u64> = (0..rng.usize(0..200)).map(|_| rng.u64(..=most)).collect();
            hashes.sort_unstable();
            let hash = rng.u64(..=most);
            let naive = hashes.partition_point(|&other| other < hash);
            assert_eq!(count_below(&hashes, hash), naive);
            assert_eq!(gallop_from(rng.usize(0..220), hashes.len(), |n| hashes[n] < hash), naive);
        }
    }
}
