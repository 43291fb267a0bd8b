//! Hashes of any stretch of a token sequence, in constant time each.

use std::ops::Range;

pub const HASH_BITS: u32 = 61;
const PRIME: u64 = (1 << HASH_BITS) - 1;
const BASE: u64 = 0x0d6e_8feb_8665_9fd9;

fn reduce(value: u64) -> u64 {
    if value >= PRIME { value - PRIME } else { value }
}

fn multiply(a: u64, b: u64) -> u64 {
    let product = u128::from(a) * u128::from(b);
    reduce((product as u64 & PRIME) + (product >> HASH_BITS) as u64)
}

fn power(mut exponent: usize) -> u64 {
    let (mut result, mut square) = (1, BASE);
    while exponent > 0 {
        if exponent & 1 == 1 {
            result = multiply(result, square);
        }
        square = multiply(square, square);
        exponent >>= 1;
    }
    result
}

/// Polynomial hashes modulo 2^61 - 1. A power of two would make Thue-Morse strings collide.
pub struct Prefixes(Vec<u64>);

impl Prefixes {
    pub fn new(tokens: &[u32]) -> Self {
        let mut hash = 0;
        let rest = tokens.iter().map(|&token| {
            hash = reduce(multiply(hash, BASE) + u64::from(token) + 1);
            hash
        });
        Self(std::iter::once(0).chain(rest).collect())
    }

    pub fn of(&self, range: Range<usize>) -> u64 {
        self.between(range.start, range.end, power(range.len()))
    }

    /// The hash of each window of `size` tokens, in order.
    pub fn windows(&self, size: usize) -> impl Iterator<Item = u64> {
        let shift = power(size);
        (size..self.0.len()).map(move |end| self.between(end - size, end, shift))
    }

    fn between(&self, start: usize, end: usize, shift: u64) -> u64 {
        reduce(self.0[end] + PRIME - multiply(self.0[start], shift))
    }
}
