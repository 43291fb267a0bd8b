//! Encoding a long text in overlapping windows, with the ids that it would get whole.
//!
//! A tokenizer treats the two ends of its input specially, and no place to cut is safe for every
//! tokenizer. So a window begins a little before the last one ends. The overlap is also encoded by
//! itself, and the windows are joined in its middle only if that reproduces the first one's ids.

use std::ops::Range;

use crate::characters::floor;
use crate::engine::Engine;
use crate::{Error, Result};

/// Bytes in an ordinary window: small enough for the tokenizer's buffers to stay in cache.
pub(crate) const WINDOW: usize = 128 << 10;
/// A window grows by up to this much to end at a word break, past which no model looks far.
const LONGEST_WORD: usize = 1 << 20;
/// Text that cannot be cut is refused beyond this, since it needs up to 100 times its size.
pub(crate) const LONGEST_WINDOW: usize = 16 << 20;
/// The larger overlap is for text whose tokens are very long.
const OVERLAPS: [usize; 2] = [512, 16 << 10];
const FEWEST_TOKENS: usize = 16;
/// In a periodic run, an overlap must start in step with the tokens. None is longer than this.
const SHIFTS: usize = 1024;

/// Where a window that covers `text[..least]` ends, or `None` if it takes all that there is.
fn window_end(text: &str, least: usize) -> Option<usize> {
    let limit = least + LONGEST_WORD;
    let tail = text.as_bytes().get(least..limit.min(text.len()))?;
    let is_break = |pair: &[u8]| !pair[0].is_ascii_whitespace() && pair[1].is_ascii_whitespace();
    match tail.windows(2).position(is_break) {
        Some(at) => Some(least + at + 1),
        None => (limit < text.len()).then(|| floor(text, limit)),
    }
}

struct Seam {
    /// Bytes at the end of the window with which the next one begins.
    overlap: usize,
    /// Ids at the end of the window that are left to the next one.
    unsure: usize,
    /// Ids at the start of the next window that this one has given.
    repeated: usize,
}

impl Seam {
    fn find(engine: &Engine, window: &str, ids: &[u32]) -> Result<Option<Self>> {
        for overlap in OVERLAPS {
            for shift in 0..SHIFTS {
                let tail = &window[floor(window, window.len() - overlap - shift)..];
                let alone = engine.encode(tail)?;
                if alone.len() < FEWEST_TOKENS {
                    break;
                }
                let repeated = alone.len() / 2;
                if !ids.ends_with(&alone[repeated / 2..]) {
                    continue;
                }
                // A unigram model may encode the start of a word differently once it sees the end.
                let shorter = engine.encode(&tail[..floor(tail, tail.len() - 1)])?;
                if !shorter.starts_with(&alone[..=repeated]) {
                    break;
                }
                let unsure = alone.len() - repeated;
                return Ok(Some(Self { overlap: tail.len(), unsure, repeated }));
            }
        }
        Ok(None)
    }
}

/// Progress through one text.
#[derive(Clone, Default)]
pub(crate) struct Stitcher {
    /// Where the next window starts, and where the last one ended.
    start: usize,
    covered: usize,
    repeated: usize,
    /// Each window without a seam is tried again at twice the size.
    failures: u32,
}

impl Stitcher {
    /// The windows that `advance` will ask for if every seam holds at the first try.
    pub(crate) fn likely_windows(
        &self,
        text: &str,
        last: bool,
    ) -> impl Iterator<Item = Range<usize>> {
        let mut next = Some((self.start, self.covered + (WINDOW << self.failures)));
        std::iter::from_fn(move || {
            let (start, least) = next?;
            let end = window_end(text, least);
            next = end.map(|end| (floor(text, end - OVERLAPS[0]), end + WINDOW));
            Some(start..end.or(last.then_some(text.len()))?)
        })
    }

    /// Appends the ids of `text` that are new and that no continuation would change: all, if `last`.
    ///
    /// `prepared` gives the ids of a window, if they were worked out ahead.
    pub(crate) fn advance<'a>(
        &mut self,
        engine: &Engine,
        text: &str,
        last: bool,
        mut prepared: impl FnMut(&Range<usize>) -> Option<&'a [u32]>,
        out: &mut Vec<u32>,
    ) -> Result<()> {
        loop {
            let end = window_end(text, self.covered + (WINDOW << self.failures));
            if end.is_none() && !last {
                return Ok(());
            }
            let window = self.start..end.unwrap_or(text.len());
            let encoded;
            let ids = match prepared(&window) {
                Some(ids) => ids,
                None => {
                    encoded = engine.encode(&text[window.clone()])?;
                    &encoded
                }
            };
            if end.is_none() {
                out.extend(ids.iter().skip(self.repeated));
                return Ok(());
            }
            match Seam::find(engine, &text[window.clone()], ids)? {
                Some(Seam { overlap, unsure, repeated }) if self.repeated + unsure <= ids.len() => {
                    out.extend_from_slice(&ids[self.repeated..ids.len() - unsure]);
                    *self = Self {
                        start: window.end - overlap,
                        covered: window.end,
                        repeated,
                        failures: 0,
                    };
                }
                _ if window.len() < LONGEST_WINDOW => self.failures += 1,
                _ => return Err(Error::Unbroken(text[window].chars().take(30).collect())),
            }
        }
    }

    /// Drops the start of `text`, which `advance` has finished with.
    pub(crate) fn discard_finished(&mut self, text: &mut String) {
        text.drain(..self.start);
        self.covered -= self.start;
        self.start = 0;
    }
}
