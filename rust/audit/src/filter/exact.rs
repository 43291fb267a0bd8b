//! Runs of `min_length` tokens or more that a generation may have.
//!
//! One Bloom filter holds every window of `min_length` tokens in the generations, and another every
//! n-gram of about half that length. A window has `min_length - n + 1` n-grams in a row, so only
//! one start in that many needs a lookup: with 50 and 25, one in 26. Around a hit, a window is kept
//! if it and all its n-grams are held, so false positives are rare.

use std::ops::Range;

use super::bloom::Bloom;

const LONGEST_NGRAM: usize = 32;
const BASE: u64 = 0x9e37_79b9_7f4a_7c15;

/// The runs of one length that the generations have.
struct Windows {
    held: Bloom,
    /// For a polynomial hash: the factor of each token of a window.
    powers: Vec<u64>,
}

fn mixed(sum: u64) -> u64 {
    let product = u128::from(sum) * u128::from(BASE);
    (product as u64 ^ (product >> 64) as u64).wrapping_mul(BASE)
}

fn sum(powers: &[u64], tokens: &[u32]) -> u64 {
    let terms = tokens.iter().zip(powers).map(|(&t, p)| p.wrapping_mul(u64::from(t)));
    terms.fold(0, u64::wrapping_add)
}

/// The hash of every window of `tokens`, each made from the one before.
fn hashes(powers: &[u64], tokens: &[u32]) -> impl Iterator<Item = u64> {
    let mut rolling = sum(powers, &tokens[..tokens.len().min(powers.len() - 1)]);
    tokens.windows(powers.len()).map(move |window| {
        let whole = rolling.wrapping_add(u64::from(window[window.len() - 1]));
        rolling = whole.wrapping_sub(powers[0].wrapping_mul(window[0].into())).wrapping_mul(BASE);
        mixed(whole)
    })
}

impl Windows {
    fn new(forms: &[&[u32]], length: usize) -> Self {
        let powers = Vec::from_iter((0..length).rev().map(|n| BASE.wrapping_pow(n as u32)));
        let mut held = Bloom::with_room_for(forms.iter().map(|form| form.len()).sum());
        for form in forms {
            held.insert(&Vec::from_iter(hashes(&powers, form)));
        }
        Self { held, powers }
    }

    /// The hash of the window at the start of `tokens`.
    fn hash(&self, tokens: &[u32]) -> u64 {
        mixed(sum(&self.powers, tokens))
    }

    /// For each window of `tokens`, whether it may be one.
    fn may_hold(&self, tokens: &[u32]) -> impl Iterator<Item = bool> {
        hashes(&self.powers, tokens).map(|hash| self.held.may_hold(hash))
    }
}

pub struct Runs {
    ngrams: Windows,
    windows: Windows,
}

impl Runs {
    pub fn new(forms: &[&[u32]], min_length: usize) -> Self {
        // No window is longer than the longest form, so a huge `min_length` takes no memory.
        let length = min_length.min(forms.iter().map(|form| form.len() + 1).max().unwrap_or(1));
        let n = length.div_ceil(2).min(LONGEST_NGRAM);
        Self { ngrams: Windows::new(forms, n), windows: Windows::new(forms, length) }
    }

    pub fn find(&self, tokens: &[u32], found: &mut Vec<Range<usize>>) {
        let Self { ngrams, windows } = self;
        let (n, length) = (ngrams.powers.len(), windows.powers.len());
        let step = length - n + 1;
        let sampled = Vec::from_iter(tokens.windows(n).step_by(step).map(|own| ngrams.hash(own)));
        let mut rows = Vec::new();
        ngrams.held.select(&sampled, &mut rows);
        let mut stop = 0;
        for at in rows.into_iter().map(|row| row * step) {
            if at < stop {
                continue;
            }
            stop = at + ngrams.may_hold(&tokens[at..]).take_while(|&held| held).count();
            // The sample before this one was not held, so no window starts there or earlier.
            let first = (at + 1).saturating_sub(step);
            for (start, held) in (first..).zip(windows.may_hold(&tokens[first..stop - 1 + n])) {
                match found.last_mut() {
                    _ if !held => {}
                    Some(last) if start < last.end => last.end = start + length,
                    _ if (start..at).all(|a| ngrams.held.may_hold(ngrams.hash(&tokens[a..]))) => {
                        found.push(start..start + length);
                    }
                    _ => {}
                }
            }
        }
    }
}
