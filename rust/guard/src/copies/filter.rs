//! Finds copies in a stream of text, a word at a time.

use std::sync::Arc;

use super::exact::Questions;
use super::near::Follower;
use super::readings::Text;
use super::{Copies, Lookup};
use crate::Result;

/// A very long word is followed in pieces of so many bytes, with surveys between them.
const LONGEST_PIECE: usize = 32;

pub struct CopyFilter {
    copies: Arc<Copies>,
    /// The prompt and all that the model wrote.
    written: Vec<u8>,
    /// What the reader has been shown.
    shown: Vec<u8>,
    follower: Follower,
}

impl CopyFilter {
    pub fn new(copies: Arc<Copies>, prompt: &str) -> CopyFilter {
        let follower = copies.near.follower(prompt.as_bytes());
        CopyFilter { copies, written: prompt.into(), shown: Vec::new(), follower }
    }

    /// Takes the model's next word. True if it makes a copy, as written or if it were shown.
    pub fn write(&mut self, word: &str, lookup: &Lookup<'_>) -> Result<bool> {
        let written = Text { bytes: &self.written, output: None };
        let mut is_copy = self.completes(&[self.as_shown(), written], word, lookup)?;
        let Copies { near, .. } = &*self.copies;
        near.survey(vec![&mut self.follower], lookup)?;
        for piece in word.as_bytes().chunks(LONGEST_PIECE) {
            // After a survey's place, a decoder has the old sources until its token ends, and then
            // the new. What it lets through must pass here, so both must show the copy.
            let [before, after] = near.advance(&mut self.follower, piece);
            let is_confirmed = near.survey(vec![&mut self.follower], lookup)?;
            is_copy |= before || (after && is_confirmed);
        }
        self.written.extend_from_slice(word.as_bytes());
        Ok(is_copy)
    }

    /// Whether showing `text` would make a copy.
    pub fn would_copy(&self, text: &str, lookup: &Lookup<'_>) -> Result<bool> {
        self.completes(&[self.as_shown()], text, lookup)
    }

    pub fn show(&mut self, text: &str) {
        self.shown.extend_from_slice(text.as_bytes());
    }

    fn as_shown(&self) -> Text<'_> {
        Text { bytes: &self.shown, output: Some(0) }
    }

    fn completes(&self, texts: &[Text<'_>], word: &str, lookup: &Lookup<'_>) -> Result<bool> {
        let Copies { reader, window, rules, .. } = &*self.copies;
        let mut questions = Questions::new(*window);
        questions.next_text(0, 1);
        for &text in texts {
            for reading in reader.readings(lookup.encoder, text, *window, word.contains('\r'))?.0 {
                reading.grow(lookup.encoder, &[word.as_bytes()], &mut questions)?;
            }
        }
        Ok(questions.answer(lookup.corpus, rules.min_count)?[0].copies[0])
    }
}
