//! Which tokens of a generation its prompt supplies.

use std::ops::Range;

use foldhash::HashMap;

use crate::align::{MAX_GAP, chain};
use crate::stripped::{Stripped, TokenBytes};

/// The fewest tokens of a shared passage, unless spans are shorter still.
const SHORTEST_PASSAGE: usize = 10;
/// The fewest tokens of the prompt's end that an opening can be said to repeat.
const SHORTEST_TAIL: usize = 3;
/// How far a passage may reach back into the one before it, in bytes. This keeps the time linear.
const MOST_OVERLAP: usize = 1 << 10;

/// One prompt, which may grow, as a conversation does from turn to turn.
pub struct Prompt<'a> {
    vocabulary: &'a TokenBytes,
    min_length: usize,
    text: Stripped,
    /// For the next few bytes after each token's start, the last place that has them.
    places: HashMap<u128, usize>,
    /// The first token that is not yet in `places`.
    next: usize,
    generation: Stripped,
}

impl<'a> Prompt<'a> {
    pub fn new(vocabulary: &'a TokenBytes, min_length: usize) -> Self {
        let (text, places, generation) = Default::default();
        Self { vocabulary, min_length, text, places, next: 0, generation }
    }

    /// Starts on another prompt.
    pub fn clear(&mut self) {
        self.text.replace(self.vocabulary, &[]);
        (self.places, self.next) = Default::default();
    }

    /// Takes the prompt as it is now, which must start with what it was before.
    pub fn grow(&mut self, prompt: &[u32]) {
        self.text.extend(self.vocabulary, &prompt[self.text.tokens()..]);
        while self.next < self.text.tokens()
            && let Some(key) = self.key(&self.text, self.next)
        {
            self.places.insert(key, self.text.starts[self.next]);
            self.next += 1;
        }
    }

    /// Sets `echo` for passages that the prompt has too, in any layout and through small edits,
    /// and for an opening that repeats the prompt's end.
    ///
    /// A generation that `continues` its prompt as a document does would share a phrase with it
    /// whether or not the model was shown that phrase. Then only a whole span, unedited, is echo.
    pub fn mark_echo(&mut self, tokens: &[u32], continues: bool, echo: &mut [bool]) {
        let passage = self.min_length.min(SHORTEST_PASSAGE.max(2 * self.min_length / 5));
        // A prompt with no key is too short for a passage, so only the opening can be echo.
        let needed = if self.places.is_empty() { tokens.len().min(passage) } else { tokens.len() };
        self.generation.replace(self.vocabulary, &tokens[..needed]);
        if continues {
            self.mark_passages(self.min_length, 0, echo);
        } else {
            self.mark_passages(passage, MAX_GAP, echo);
            echo[self.repeated_tail(passage)].fill(true);
        }
    }

    fn mark_passages(&self, shortest: usize, max_gap: usize, echo: &mut [bool]) {
        let (text, all) = (&self.generation, 0..self.generation.tokens());
        let mut done = 0;
        for token in all.clone().filter(|&token| !text.is_layout(token)) {
            let start = text.starts[token];
            let found = || self.places.get(&self.key(text, token)?);
            let Some(&place) = (start >= done).then(found).flatten() else { continue };
            let base = start.saturating_sub(start - done + MOST_OVERLAP);
            let runs = chain(&text.bytes[base..], &self.text.bytes, (start - base, place), max_gap);
            done = base + runs.last().map_or(0, |last| last.copy().end);
            let shared = text.tokens_in(base + runs[0].in_copy..done, all.clone());
            if text.trimmed(shared.clone()).len() >= shortest {
                echo[shared].fill(true);
            }
        }
    }

    /// The opening tokens that repeat up to `longest` tokens from the end of the prompt.
    fn repeated_tail(&self, longest: usize) -> Range<usize> {
        let (prompt, text) = (&self.text, &self.generation);
        let words = (0..prompt.tokens()).rev().filter(|&token| !prompt.is_layout(token));
        let tails = words.take(longest).enumerate().filter_map(|(fewer, token)| {
            let tail = &prompt.bytes[prompt.starts[token]..];
            let is_enough = fewer + 1 >= SHORTEST_TAIL || tail.len() == prompt.bytes.len();
            (is_enough && text.bytes.starts_with(tail)).then_some(tail.len())
        });
        let tokens = |size| 0..text.trimmed(text.tokens_in(0..size, 0..text.tokens())).end;
        tails.last().map_or(0..0, tokens)
    }

    /// The bytes from a token's start by which a shared passage is first noticed.
    fn key(&self, text: &Stripped, token: usize) -> Option<u128> {
        let size = (self.min_length / 3).clamp(4, size_of::<u128>());
        let mut key = [0; size_of::<u128>()];
        key[..size].copy_from_slice(text.bytes[text.starts[token]..].get(..size)?);
        Some(u128::from_ne_bytes(key))
    }
}
