//! A set of hashes that may claim to hold others: about 1 in 200. A lookup reads one word.

const KEYS_PER_WORD: usize = 4;

pub struct Bloom(Vec<u64>);

/// A hash as a number below `size`, taken from its high bits.
#[inline]
pub fn scaled(hash: u64, size: usize) -> usize {
    ((u128::from(hash) * size as u128) >> 64) as usize
}

fn bits(hash: u64) -> u64 {
    (0..4).fold(0, |bits, n| bits | 1 << (hash >> (6 * n) & 63))
}

impl Bloom {
    pub fn with_room_for(keys: usize) -> Self {
        Self(vec![0; keys / KEYS_PER_WORD + 1024])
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

    /// Sets `rows` to the numbers of the hashes that it may hold. No branch waits for memory.
    pub fn select(&self, hashes: &[u64], rows: &mut Vec<usize>) {
        rows.resize(hashes.len(), 0);
        let mut count = 0;
        for (row, &hash) in hashes.iter().enumerate() {
            rows[count] = row;
            count += usize::from(self.may_hold(hash));
        }
        rows.truncate(count);
    }
}
