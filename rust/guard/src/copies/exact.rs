//! The runs of tokens whose counts in the corpus say whether a text copies it, or nearly does.
//!
//! A model can spell corpus text with other tokens than the corpus has. So a candidate token is
//! checked by adding it to the text, and tokenizing that again. That is too slow for a whole
//! vocabulary, so the other tokens are judged by their length. A text's *room* is how many tokens
//! of any kind can be added before a copy could be complete. An unchecked token that is longer than
//! the room is banned. Each step uses up some room, and only then is the index asked again.

use super::{Corpus, FAR_FROM_LIMIT};
use crate::Result;
use crate::runs::{Runs, last};

/// Joined to a word, a piece of text is assumed to add at most this many more tokens than it has.
pub(super) const JOINING_TOKENS: usize = 2;

pub(super) struct Check {
    pub room: usize,
    /// For each addition, whether it would complete a copy.
    pub copies: Vec<bool>,
}

/// What it means if the corpus holds a run.
enum Meaning {
    /// The text does not have this room.
    NoRoom(usize),
    /// The addition of this number makes a copy.
    Copy(usize),
}

/// The rooms that are measured, each a power of two and so a bit of the result.
pub(super) fn rooms(window: usize) -> usize {
    let largest = window.next_power_of_two() / 2;
    (1 | FAR_FROM_LIMIT | 16 | (largest / 2) | largest) & (2 * largest - 1)
}

/// Gathers what to ask about a batch of texts, so that the index is asked once.
#[derive(Default)]
pub(super) struct Questions {
    window: usize,
    /// For each text. Until the answer, `room` has a bit for each that it may have.
    checks: Vec<Check>,
    runs: Runs,
    /// Each has a text and a run.
    meanings: Vec<(usize, usize, Meaning)>,
    /// Of the current text.
    first_run: usize,
}

impl Questions {
    pub fn new(window: usize) -> Questions {
        Questions { window, ..Questions::default() }
    }

    pub fn next_text(&mut self, rooms: usize, additions: usize) {
        self.checks.push(Check { room: rooms, copies: vec![false; additions] });
        self.first_run = self.runs.len();
    }

    /// If the tokens from some distance back are not in the corpus, no copy starts that far back,
    /// whatever comes next. More text may still change all but the first `settled`.
    pub fn ask_room(&mut self, tokens: &[u32], settled: usize) {
        let text = self.checks.len() - 1;
        let rooms = self.checks[text].room;
        for room in
            (0..self.window.ilog2() + 1).map(|bit| 1 << bit).filter(|room| rooms & room != 0)
        {
            match tokens.len().checked_sub(self.window.saturating_sub(JOINING_TOKENS + room)) {
                None => {}
                Some(start) if start >= settled => self.checks[text].room &= !room,
                Some(start) => {
                    let run = self.runs.push_once(&tokens[start..settled], self.first_run);
                    self.meanings.push((text, run, Meaning::NoRoom(room)));
                }
            }
        }
    }

    /// Asks about the windows that are new `after` an addition.
    pub fn ask_growth(&mut self, addition: usize, before: &[u32], after: &[u32]) {
        let same = before.iter().zip(after).take_while(|(a, b)| a == b).count();
        for window in last(after, after.len() - same + self.window - 1).windows(self.window) {
            // Readings mostly share their windows, but a long search would cost more than it saves.
            let run =
                self.runs.push_once(window, self.first_run.max(self.runs.len().saturating_sub(8)));
            self.meanings.push((self.checks.len() - 1, run, Meaning::Copy(addition)));
        }
    }

    pub fn answer(mut self, corpus: &dyn Corpus, min_count: usize) -> Result<Vec<Check>> {
        let counts = if self.runs.is_empty() { Vec::new() } else { corpus.count(self.runs)? };
        for (text, run, meaning) in self.meanings {
            match meaning {
                _ if counts[run] < min_count => {}
                Meaning::NoRoom(room) => self.checks[text].room &= !room,
                Meaning::Copy(addition) => self.checks[text].copies[addition] = true,
            }
        }
        for check in &mut self.checks {
            check.room = check.room.checked_ilog2().map_or(0, |bit| 1 << bit);
        }
        Ok(self.checks)
    }
}
