//! A fixed map from hashes to values, for lookups of which nearly all find nothing.

use foldhash::HashSet;

pub struct Table {
    /// A Bloom filter in which each hash has three bits of one word. It fits in the cache.
    filter: Vec<u64>,
    /// The rows of the hashes that belong to word `i` of the filter start at `starts[i]`.
    starts: Vec<u32>,
    rows: Vec<(u64, u64)>,
}

impl Table {
    pub fn new(mut rows: Vec<(u64, u64)>) -> Self {
        rows.sort_unstable();
        rows.dedup();
        let words = rows.len() / 3 + 1;
        let (mut filter, mut starts) = (Vec::new(), vec![0; words + 1]);
        let _ = memindex_core::reserve(&mut filter, words); // on huge pages, if it can
        filter.resize(words, 0);
        for &(hash, _) in &rows {
            filter[word_of(hash, words)] |= bits_of(hash);
            starts[word_of(hash, words) + 1] += 1;
        }
        (0..words).for_each(|word| starts[word + 1] += starts[word]);
        Self { filter, starts, rows }
    }

    /// Of the numbers below `count`, those whose hash may be in the table. Each is asked in turn.
    ///
    /// The words of the filter are read in a loop of their own, so that many reads overlap.
    #[inline(always)]
    pub fn candidates(&self, count: usize, mut hash_of: impl FnMut(usize) -> u64) -> Vec<usize> {
        let (mut found, mut hashes, mut words) = (Vec::new(), [0; 64], [0; 64]);
        for start in (0..count).step_by(hashes.len()) {
            let hashes = &mut hashes[..(count - start).min(64)];
            hashes.iter_mut().zip(start..).for_each(|(hash, number)| *hash = hash_of(number));
            for (word, &hash) in words.iter_mut().zip(&*hashes) {
                *word = self.filter[word_of(hash, self.filter.len())];
            }
            let pairs = hashes.iter().zip(&words).rev();
            let is_held = pairs.map(|(&hash, word)| bits_of(hash) & !word == 0);
            let mut held = is_held.fold(0, |held, is_held| held << 1 | u64::from(is_held));
            while held != 0 {
                found.push(start + held.trailing_zeros() as usize);
                held &= held - 1;
            }
        }
        found
    }

    /// The number and the value of each row that has this hash.
    pub fn get(&self, hash: u64) -> impl Iterator<Item = (u32, u64)> {
        let word = word_of(hash, self.filter.len());
        let (start, end) = (self.starts[word], self.starts[word + 1]);
        let near = &self.rows[start as usize..end as usize];
        let before = near.partition_point(|row| row.0 < hash);
        let rows = near[before..].iter().take_while(move |row| row.0 == hash);
        (start + before as u32..).zip(rows.map(|row| row.1))
    }

    /// The hashes of the rows with these numbers.
    pub fn hashes(&self, rows: &HashSet<u32>) -> HashSet<u64> {
        rows.iter().map(|&row| self.rows[row as usize].0).collect()
    }
}

/// Larger hashes get later words, so sorted rows are grouped by word.
#[inline(always)]
fn word_of(hash: u64, words: usize) -> usize {
    ((u128::from(hash) * words as u128) >> 64) as usize
}

#[inline(always)]
fn bits_of(hash: u64) -> u64 {
    1 << (hash & 63) | 1 << (hash >> 6 & 63) | 1 << (hash >> 12 & 63)
}

/// A hash of two words, in which every bit depends on both.
#[inline(always)]
pub const fn mix(first: u64, second: u64) -> u64 {
    let (first, second) = (first ^ 0x243f_6a88_85a3_08d3, second ^ 0x9e37_79b9_7f4a_7c15);
    let product = first as u128 * second as u128;
    product as u64 ^ (product >> 64) as u64
}
