//! A set of hashes that may claim to hold others: about 1 in 200. A lookup reads one word.

const KEYS_PER_WORD: usize = 4;

pub struct Bloom(Vec<u64>);

/// A hash as a number below `size`, taken from its high bits.
#[inline]
pub fn scaled(hash: u64, size: usize) -> usize {
    ((u128::from(hash) * size as u128) >> 64) as usize
}

/// On huge pages if the system has them, which makes random reads much faster.
pub fn zeros(count: usize) -> Vec<u64> {
    let mut words = Vec::new();
    let _ = memindex_core::reserve(&mut words, count); // `resize` reports a lack of memory
    words.resize(count, 0);
    words
}

fn bits(hash: u64) -> u64 {
    (0..4).fold(0, |bits, n| bits | 1 << (hash >> (6 * n) & 63))
}

impl Bloom {
    pub fn with_room_for(keys: usize) -> Self {
        Self(zeros(keys / KEYS_PER_WORD + 1024))
    }

    /// Many at once, so that their cache misses overlap.
    pub fn insert(&mut self, hashes: &[u64]) {
        let words = self.0.len();
        hashes.iter().for_each(|&hash| self.0[scaled(hash, words)] |= bits(hash));
    }

    #[inline]
    pub fn may_hold(&self, hash: u64) -> bool {
        self.0[scaled(hash, self.0.len())] & bits(hash) == bits(hash)
    }

    /// Sets `rows` to the numbers of the hashes that it may hold.
    ///
    /// The words are read in a loop of their own, so that many reads overlap.
    pub fn select(&self, hashes: &[u64], rows: &mut Vec<usize>) {
        rows.clear();
        let mut words = [0; 64];
        for (some, start) in hashes.chunks(64).zip((0..).step_by(64)) {
            for (word, &hash) in words.iter_mut().zip(some) {
                *word = self.0[scaled(hash, self.0.len())];
            }
            let is_held =
                some.iter().zip(&words).rev().map(|(&hash, word)| bits(hash) & !word == 0);
            let mut held = is_held.fold(0, |held, is_held| held << 1 | u64::from(is_held));
            while held != 0 {
                rows.push(start + held.trailing_zeros() as usize);
                held &= held - 1;
            }
        }
    }
}
