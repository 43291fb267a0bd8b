//! Integers stored in as many bits as the largest needs, least significant bit first.

/// Zero bytes after the last integer, so that any can be read with one 8-byte load.
pub const PADDING: usize = 8;
/// The widest integer that such a load holds whole at any bit offset.
pub const MAX_WIDTH: u32 = 57;

pub fn width_of(largest: u64) -> u32 {
    u64::BITS - largest.leading_zeros()
}

/// Integer number `index`, or 0 if it lies outside `bytes`.
#[inline(always)]
pub fn get(bytes: &[u8], width: u32, index: usize) -> u64 {
    let bit = index.wrapping_mul(width as usize);
    let word = bytes.get(bit / 8..bit / 8 + 8).and_then(<[u8]>::first_chunk);
    word.map_or(0, |word| (u64::from_le_bytes(*word) >> (bit % 8)) & ((1 << width) - 1))
}

/// Append `values` from a byte boundary, and fill the last byte with zeroes.
pub fn pack(values: impl ExactSizeIterator<Item = u64>, width: u32, bytes: &mut Vec<u8>) {
    let mut at = bytes.len();
    let end = at + (values.len() * width as usize).div_ceil(8);
    bytes.resize(end + PADDING, 0);
    let (mut pending, mut bits) = (0u64, 0);
    for value in values {
        pending |= value << bits;
        bits += width;
        bytes[at..at + 8].copy_from_slice(&pending.to_le_bytes());
        at += bits as usize / 8;
        pending = pending.unbounded_shr(bits & !7);
        bits %= 8;
    }
    bytes.truncate(end);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_width_round_trips() {
        let mut rng = fastrand::Rng::with_seed(2);
        for width in 0..=MAX_WIDTH {
            let largest = (1 << width) - 1;
            let mut values: Vec<u64> = (0..100).map(|_| rng.u64(0..=largest)).collect();
            values.push(largest);
            let mut bytes = Vec::new();
            pack(values.iter().copied(), width, &mut bytes);
            bytes.extend([0; PADDING]);
            assert_eq!(width_of(largest), width);
            assert!((0..values.len()).all(|i| get(&bytes, width, i) == values[i]), "{width}");
        }
    }
}
