//! How far two runs of units agree.

use multiversion::multiversion;

/// Units that one step compares. Most comparisons in a search end within their first step.
pub const STEP: usize = 8;
const BLOCK: usize = 64;

#[inline(always)]
fn difference(a: &[u16; STEP], b: &[u16; STEP]) -> u128 {
    bytemuck::cast::<_, u128>(*a) ^ bytemuck::cast::<_, u128>(*b)
}

/// The length of the common prefix, up to `limit`. Quickest when both run `STEP` units past it.
#[inline(always)]
pub fn common_prefix(a: &[u16], b: &[u16], limit: usize) -> usize {
    if let (Some(x), Some(y)) = (a.first_chunk(), b.first_chunk()) {
        let same = difference(x, y).trailing_zeros() as usize / 16;
        if same < STEP || limit <= STEP {
            return same.min(limit);
        }
    }
    let len = limit.min(a.len()).min(b.len());
    long_prefix(&a[..len], &b[..len])
}

/// The length of the common suffix.
#[inline(always)]
pub fn common_suffix(a: &[u16], b: &[u16]) -> usize {
    let len = a.len().min(b.len());
    if len == 0 || a.last() != b.last() {
        return 0;
    }
    long_suffix(&a[a.len() - len..], &b[b.len() - len..])
}

#[inline(always)]
fn blocks_agree((a, b): &(&[u16; BLOCK], &[u16; BLOCK])) -> bool {
    a.iter().zip(*b).fold(0, |any, (x, y)| any | (x ^ y)) == 0
}

#[multiversion(targets("x86_64+avx512f+avx512bw", "x86_64+avx2"))]
fn long_prefix(a: &[u16], b: &[u16]) -> usize {
    let mut same = 0;
    while let (Some(x), Some(y)) = (a[same..].first_chunk(), b[same..].first_chunk()) {
        let differs = difference(x, y);
        if differs != 0 {
            return same + differs.trailing_zeros() as usize / 16;
        }
        same += STEP;
        if same == BLOCK {
            let blocks = a[same..].as_chunks().0.iter().zip(b[same..].as_chunks().0);
            same += BLOCK * blocks.take_while(blocks_agree).count();
        }
    }
    same + a[same..].iter().zip(&b[same..]).take_while(|(x, y)| x == y).count()
}

#[multiversion(targets("x86_64+avx512f+avx512bw", "x86_64+avx2"))]
fn long_suffix(a: &[u16], b: &[u16]) -> usize {
    let mut rest = a.len();
    while let (Some(x), Some(y)) = (a[..rest].last_chunk(), b[..rest].last_chunk()) {
        let differs = difference(x, y);
        if differs != 0 {
            return a.len() - rest + differs.leading_zeros() as usize / 16;
        }
        rest -= STEP;
        if a.len() - rest == BLOCK {
            let blocks = a[..rest].as_rchunks().1.iter().zip(b[..rest].as_rchunks().1);
            rest -= BLOCK * blocks.rev().take_while(blocks_agree).count();
        }
    }
    a.len() - rest + a[..rest].iter().zip(&b[..rest]).rev().take_while(|(x, y)| x == y).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agree_with_plain_loops() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let [a, b] = [(); 2].map(|()| {
                (0..rng.usize(0..400)).map(|_| u16::from(rng.u16(0..300) == 0)).collect::<Vec<_>>()
            });
            let limit = rng.usize(0..420);
            let prefix = a.iter().zip(&b).take_while(|(x, y)| x == y).count();
            let suffix = a.iter().rev().zip(b.iter().rev()).take_while(|(x, y)| x == y).count();
            assert_eq!(common_prefix(&a, &b, limit), prefix.min(limit));
            assert_eq!(common_suffix(&a, &b), suffix);
        }
    }
}
