//! Chooses each window's minimizer. Stored routers depend on every constant here.

use std::ops::Range;

use multiversion::multiversion;
use xxhash_rust::xxh3::xxh3_64;

use crate::{Error, Result};

/// A k-mer is packed as `rank << PLACE_BITS | offset in its block`, so one minimum finds both.
const PLACE_BITS: u32 = 10;
const BLOCK: usize = 1 << PLACE_BITS;
/// Windows that are compared with their neighbours at once.
const GROUP: usize = 64;
const PLACE_MASK: u32 = BLOCK as u32 - 1;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scheme {
    /// Units in a k-mer.
    pub k: usize,
    /// Units in a window.
    pub window: usize,
}

impl Scheme {
    pub fn new(k: usize, window: usize) -> Option<Self> {
        (4 <= k && k <= window && window <= BLOCK / 4).then_some(Self { k, window })
    }

    /// Longer k-mers give fewer false hits. Shorter ones are shared by more windows, and save space.
    pub fn for_window(window: usize) -> Result<Self> {
        Self::new(if window >= 32 { 24 } else { 12 }, window)
            .ok_or_else(|| Error::Argument(format!("no router has a window of {window}")))
    }

    fn kmers_in_window(self) -> usize {
        self.window - self.k + 1
    }
}

/// Consecutive windows, by their starts, and the key that they share.
#[derive(Clone, Debug, PartialEq)]
pub struct Stretch {
    pub windows: Range<usize>,
    pub hash: u64,
}

pub struct Minimizers {
    scheme: Scheme,
    buffers: Box<[[u32; BLOCK + GROUP]; 2]>,
}

impl Minimizers {
    pub fn new(scheme: Scheme) -> Self {
        Self { scheme, buffers: bytemuck::zeroed_box() }
    }

    /// Visit stretches that cover every window of `units`, in order.
    pub fn for_each(&mut self, units: &[u16], mut visit: impl FnMut(Stretch)) {
        let Scheme { k, window } = self.scheme;
        let windows = (units.len() + 1).saturating_sub(window);
        let mut open: Option<Stretch> = None;
        let per_block = BLOCK - self.scheme.kmers_in_window() + 1;
        for (block, first) in pieces(units, per_block, window).zip((0..).step_by(per_block)) {
            for &change in changes(block, self.scheme, &mut self.buffers) {
                let start = first + (change >> PLACE_BITS) as usize;
                let hash = key(&block[(change & PLACE_MASK) as usize..][..k]);
                // Periodic text moves the minimizer at every step, always to an equal k-mer.
                if open.as_ref().is_none_or(|stretch| stretch.hash != hash)
                    && let Some(done) = open.replace(Stretch { windows: start..windows, hash })
                {
                    visit(Stretch { windows: done.windows.start..start, ..done });
                }
            }
        }
        open.map(visit);
    }
}

/// Cut `units` into overlapping pieces of up to `windows` windows. Each window is in one piece.
pub fn pieces(units: &[u16], windows: usize, window: usize) -> impl Iterator<Item = &[u16]> {
    let starts = (0..(units.len() + 1).saturating_sub(window)).step_by(windows);
    starts.map(move |start| &units[start..units.len().min(start + windows + window - 1)])
}

/// The windows at these starts, in stretches of equal ones, each with the hash of a whole window.
pub fn window_stretches(
    units: &[u16],
    starts: Range<usize>,
    window: usize,
) -> impl Iterator<Item = Stretch> {
    let mut hashes = starts.map(move |start| (start, key(&units[start..][..window]))).peekable();
    std::iter::from_fn(move || {
        let (start, hash) = hashes.next()?;
        let repeats = std::iter::from_fn(|| hashes.next_if(|next| next.1 == hash)).count();
        Some(Stretch { windows: start..start + 1 + repeats, hash })
    })
}

#[inline(always)]
fn key(units: &[u16]) -> u64 {
    xxh3_64(bytemuck::cast_slice(units))
}

/// The order of k-mers. Any function would be correct, and hashing only the first, middle and last
/// pairs of units is quick. A k-mer that mostly repeats one unit ranks last: nearly every shard has
/// it, so it would be a poor minimizer.
#[inline(always)]
fn rank([a, b, c, d, y, z]: [u16; 6]) -> u32 {
    let pair = |low: u16, high: u16| u32::from(low) | u32::from(high) << 16;
    let sum = (pair(a, b).wrapping_mul(0x9E37_79B1))
        .wrapping_add(pair(c, d).wrapping_mul(0x85EB_CA77))
        .wrapping_add(pair(y, z).wrapping_mul(0xC2B2_AE3D));
    let doubled = u32::from(a == b) + u32::from(c == d) + u32::from(y == z);
    let mixed = (sum ^ (sum >> 15)).wrapping_mul(0x27D4_EB2F);
    (doubled.saturating_sub(1) << 30 | mixed >> 2) >> PLACE_BITS
}

/// One entry for the first window and for each change of minimizer, packed as
/// `window start << PLACE_BITS | minimizer start`. Both count from the start of `units`.
///
/// A window's minimizer is its k-mer of lowest rank, and the leftmost of equals.
#[multiversion(targets("x86_64+avx512f+avx512bw", "x86_64+avx2"))]
fn changes<'a>(
    units: &[u16],
    scheme: Scheme,
    buffers: &'a mut [[u32; BLOCK + GROUP]; 2],
) -> &'a [u32] {
    let [first, second] = buffers;
    let (mut least, mut spare) = (first, second);
    let mut len = units.len() - scheme.k + 1;
    let from = |offset: usize| &units[offset..][..len];
    let (a, b, c, d) = (from(0), from(1), from(scheme.k / 2 - 1), from(scheme.k / 2));
    let (y, z) = (from(scheme.k - 2), from(scheme.k - 1));
    for (i, slot) in least[..len].iter_mut().enumerate() {
        *slot = rank([a[i], b[i], c[i], d[i], y[i], z[i]]) << PLACE_BITS | i as u32;
    }
    // `least[i]` is the lowest of the `covered` k-mers from `i` on. Each pass doubles `covered`.
    let mut covered = 1;
    while covered < scheme.kmers_in_window() {
        let shift = covered.min(scheme.kmers_in_window() - covered);
        for ((slot, &left), &right) in spare.iter_mut().zip(&least[..]).zip(&least[shift..len]) {
            *slot = left.min(right);
        }
        (least, spare) = (spare, least);
        (len, covered) = (len - shift, covered + shift);
    }
    spare[0] = least[0] & PLACE_MASK;
    let mut found = 1;
    for first in (1..len).step_by(GROUP) {
        let (before, group) = (&least[first - 1..][..GROUP], &least[first..][..GROUP]);
        let mut changed =
            (0..GROUP).fold(0u64, |bits, n| bits | u64::from(before[n] != group[n]) << n);
        changed &= u64::MAX >> GROUP.saturating_sub(len - first);
        while changed != 0 {
            let n = changed.trailing_zeros() as usize % GROUP;
            spare[found % BLOCK] = ((first + n) as u32) << PLACE_BITS | group[n] & PLACE_MASK;
            (found, changed) = (found + 1, changed & (changed - 1));
        }
    }
    &spare[..found]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stretches_give_every_window_its_own_minimizer() {
        let mut rng = fastrand::Rng::with_seed(6);
        for round in 0..120 {
            let scheme = Scheme::for_window([50, 16, 12, 33][round % 4]).unwrap();
            let alphabet = [1, 2, 60_000][round % 3];
            let units: Vec<u16> = (0..rng.usize(0..3000)).map(|_| rng.u16(0..alphabet)).collect();
            let naive = units.windows(scheme.window).map(|window| {
                let (half, last) = (scheme.k / 2, scheme.k - 1);
                let by_rank =
                    |m: &&[u16]| rank([0, 1, half - 1, half, last - 1, last].map(|i| m[i]));
                xxh3_64(bytemuck::cast_slice(window.windows(scheme.k).min_by_key(by_rank).unwrap()))
            });
            let mut hashes = Vec::new();
            Minimizers::new(scheme).for_each(&units, |stretch| {
                assert_eq!(stretch.windows.start, hashes.len());
                hashes.resize(stretch.windows.end, stretch.hash);
            });
            assert!(naive.eq(hashes));
        }
    }
}
