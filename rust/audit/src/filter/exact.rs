//! Runs of `min_length` tokens or more that a generation may have.
//!
//! One Bloom filter holds every window of `min_length` tokens in the generations, and another every
//! n-gram of about half that length. A window has `min_length - n + 1` n-grams in a row, so only
//! one start in that many needs a lookup: with 50 and 25, one in 26. Around a hit, a window is kept
//! if it and all its n-grams are held, so false positives are rare.

use std::ops::Range;

use memindex_core::parallel;

use super::bloom::Bloom;

const LONGEST_NGRAM: usize = 32;
const BASE: u64 = 0x9e37_79b9_7f4a_7c15;
/// Multiplying by it undoes a multiplication by `BASE`.
const INVERSE: u64 = 0xf1de_83e1_9937_733d;
const _: () = assert!(BASE.wrapping_mul(INVERSE) == 1);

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

/// The `sum` of every window of `tokens`, each made from the one before.
fn sums(powers: &[u64], tokens: &[u32]) -> impl Iterator<Item = u64> {
    let mut rolling = sum(powers, &tokens[..tokens.len().min(powers.len() - 1)]);
    tokens.windows(powers.len()).map(move |window| {
        let whole = rolling.wrapping_add(u64::from(window[window.len() - 1]));
        rolling = whole.wrapping_sub(powers[0].wrapping_mul(window[0].into())).wrapping_mul(BASE);
        whole
    })
}

impl Windows {
    fn new(forms: &[&[u32]], length: usize) -> Self {
        let powers = Vec::from_iter((0..length).rev().map(|n| BASE.wrapping_pow(n as u32)));
        let mut held = Bloom::with_room_for(forms.iter().map(|form| form.len()).sum());
        for form in forms {
            held.insert(&Vec::from_iter(sums(&powers, form).map(mixed)));
        }
        Self { held, powers }
    }

    /// The hash of the window at the start of `tokens`.
    fn hash(&self, tokens: &[u32]) -> u64 {
        mixed(sum(&self.powers, tokens))
    }

    /// Where the run of windows that may be held starts, if it includes that at `at`, and does not
    /// start before `least`.
    fn run_start(&self, tokens: &[u32], mut at: usize, least: usize) -> usize {
        let (powers, length) = (&self.powers, self.powers.len());
        let mut rolling = sum(powers, &tokens[at..]);
        while at > least {
            let rest = rolling.wrapping_sub(tokens[at - 1 + length].into()).wrapping_mul(INVERSE);
            let earlier = rest.wrapping_add(powers[0].wrapping_mul(tokens[at - 1].into()));
            if earlier != rolling && !self.held.may_hold(mixed(earlier)) {
                break;
            }
            (at, rolling) = (at - 1, earlier);
        }
        at
    }

    /// For each window of `tokens`, whether it may be held.
    fn may_hold(&self, tokens: &[u32]) -> impl Iterator<Item = bool> {
        // A run of one token, such as an indent, has the same window many times in a row.
        let mut last = None;
        sums(&self.powers, tokens).map(move |sum| match last {
            Some((same, is_held)) if same == sum => is_held,
            _ => last.insert((sum, self.held.may_hold(mixed(sum)))).1,
        })
    }
}

pub struct Runs {
    ngrams: Windows,
    windows: Windows,
}

impl Runs {
    pub fn new(forms: &[&[u32]], min_length: usize, threads: usize) -> Self {
        // No window is longer than the longest form, so a huge `min_length` takes no memory.
        let length = min_length.min(forms.iter().map(|form| form.len() + 1).max().unwrap_or(1));
        let n = length.div_ceil(2).min(LONGEST_NGRAM);
        let both = parallel::map(threads, [n, length].into_iter(), |n| Ok(Windows::new(forms, n)));
        let [ngrams, windows] = both.ok().and_then(|both| both.try_into().ok()).expect("two");
        Self { ngrams, windows }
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
            let first = ngrams.run_start(tokens, at, (at + 1).saturating_sub(step));
            if stop - first < step {
                continue;
            }
            for (start, held) in (first..).zip(windows.may_hold(&tokens[first..stop - 1 + n])) {
                match found.last_mut() {
                    _ if !held => {}
                    Some(last) if start < last.end => last.end = start + length,
                    _ => found.push(start..start + length),
                }
            }
        }
    }
}
