//! The ways in which output may later be searched, each in the index's tokens.
//!
//! It may be shown with its prompt, without it, or stripped. `index/spellings.py` then also tries
//! it after a space, and with plain line ends. The first word has other tokens in each.

use std::borrow::Cow;

use memindex_text::Encoder;

use super::encode;
use super::exact::Questions;
use crate::Result;

/// Tokens kept before those needed, since those next to a cut in a word are not the whole text's.
const MARGIN: usize = 16;

/// More text may change the tokens of the last word; in a very long word, this many.
const UNSETTLED: usize = 8;

#[derive(Clone, Copy)]
pub(super) struct Text<'a> {
    pub bytes: &'a [u8],
    /// Where the output starts, if that is in `bytes`.
    pub output: Option<usize>,
}

#[derive(Clone, PartialEq)]
pub(super) struct Reading {
    /// Enough of its end to hold a window.
    pub text: Vec<u8>,
    pub tokens: Vec<u32>,
    change: Change,
}

impl Reading {
    pub fn changes_additions(&self) -> bool {
        self.change != Change::default()
    }

    /// Asks about the new windows that each addition gives it.
    pub fn grow(
        &self,
        encoder: Encoder<'_>,
        additions: &[&[u8]],
        questions: &mut Questions,
    ) -> Result<()> {
        if !additions.is_empty() {
            let grown = additions.iter().map(|new| [&self.text, &*self.change.of(new)].concat());
            for (addition, after) in encode(encoder, &Vec::from_iter(grown))?.iter().enumerate() {
                questions.ask_growth(addition, &self.tokens, after);
            }
        }
        Ok(())
    }
}

/// What a reading does to an addition.
#[derive(Clone, Copy, Default, PartialEq)]
struct Change {
    /// Before the first word: what replaces the whitespace.
    opening: Option<&'static [u8]>,
    plain_line_ends: bool,
    after_return: bool,
}

impl Change {
    fn of(self, text: &[u8]) -> Cow<'_, [u8]> {
        let text = text.strip_prefix(b"\n").filter(|_| self.after_return).unwrap_or(text);
        let text = self.opening.map_or(Cow::from(text), |opening| stripped(text, opening).into());
        if self.plain_line_ends { with_plain_line_ends(&text).into() } else { text }
    }
}

pub(super) struct Reader {
    /// For each of the index's tokens, whether it starts with whitespace, and ends with it.
    spacing: Vec<(bool, bool)>,
    /// Whether no token holds the end of one word and the start of the next.
    words_are_apart: bool,
}

impl Reader {
    pub fn new(encoder: Encoder<'_>) -> Reader {
        let tokens = || encoder.engine.token_bytes().iter();
        let is_space = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_whitespace);
        let spacing = tokens().map(|token| (is_space(token.first()), is_space(token.last())));
        let words_are_apart = tokens().all(|token| last_word_start(token).is_none());
        Reader { spacing: spacing.collect(), words_are_apart }
    }

    /// Whether `next` starts a new word after `text`, so that each keeps the tokens it has alone.
    pub fn is_apart(&self, text: &[u8], next: &[u8]) -> bool {
        self.words_are_apart
            && text.last().is_some_and(|&byte| ends_word(byte))
            && starts_word(next)
    }

    /// How many of `tokens` more text cannot change.
    pub fn settled(&self, tokens: &[u32]) -> usize {
        let spacing =
            |at: usize| self.spacing.get(tokens[at] as usize).copied().unwrap_or_default();
        let earliest = tokens.len().saturating_sub(UNSETTLED);
        let starts_word = |&at: &usize| spacing(at).0 && !spacing(at - 1).1;
        (earliest + 1..tokens.len()).rfind(starts_word).unwrap_or(earliest)
    }

    /// The distinct readings, each with its last `count` tokens or more; and whether the text was
    /// so long that earlier text cannot matter. `adds_return` if a carriage return may come next.
    pub fn readings(
        &self,
        encoder: Encoder<'_>,
        text: Text<'_>,
        count: usize,
        adds_return: bool,
    ) -> Result<(Vec<Reading>, bool)> {
        let mut size = 4 * (count + UNSETTLED);
        loop {
            let start = tail_start(text.bytes, size);
            let is_clean_cut = self.is_apart(&text.bytes[..start], &text.bytes[start..]);
            let enough = count + if is_clean_cut { UNSETTLED } else { MARGIN };
            let reading = |text: Vec<u8>, change| Reading { text, tokens: Vec::new(), change };
            let mut readings = vec![reading(text.bytes[start..].to_vec(), Change::default())];
            // An output that starts before the tail ends as the whole text does, unless it was
            // all whitespace until then.
            let output = text.output.map(|at| &text.bytes[at..]);
            let words = |output: &&[u8]| output.trim_ascii_start().len();
            if let Some(output) = output.filter(|output| words(output) <= text.bytes.len() - start)
            {
                let shown = &output[output.len().saturating_sub(text.bytes.len() - start)..];
                readings.push(reading(shown.to_vec(), Change::default()));
                for opening in [&b""[..], b" "] {
                    let change = Change {
                        opening: (words(&output) == 0).then_some(opening),
                        ..Change::default()
                    };
                    readings.push(reading(stripped(output, opening), change));
                }
            }
            for number in 0..readings.len() {
                let Reading { text, change, .. } = &readings[number];
                if adds_return || text.contains(&b'\r') {
                    let after_return = text.ends_with(b"\r");
                    let change = Change { plain_line_ends: true, after_return, ..*change };
                    readings.push(reading(with_plain_line_ends(text), change));
                }
            }
            let mut distinct: Vec<Reading> = Vec::with_capacity(readings.len());
            for reading in readings {
                // The last words of the whole text have no windows of their own.
                let before =
                    text.bytes.strip_suffix(&reading.text[..]).filter(|_| !distinct.is_empty());
                let is_part = before.is_some_and(|before| self.is_apart(before, &reading.text));
                if !distinct.contains(&reading) && (!is_part || reading.changes_additions()) {
                    distinct.push(reading);
                }
            }
            let tokens = encode(encoder, &Vec::from_iter(distinct.iter().map(|r| &r.text)))?;
            // Plain line ends may halve the tokens of a text.
            let is_enough =
                tokens[0].len() >= enough << usize::from(text.bytes[start..].contains(&b'\r'));
            if is_enough || start == 0 {
                distinct.iter_mut().zip(tokens.iter()).for_each(|(r, ids)| r.tokens = ids.to_vec());
                return Ok((distinct, is_enough));
            }
            size *= 2;
        }
    }
}

/// Folding drops a space next to a dash, and next to characters of scripts without spaces.
fn ends_word(byte: u8) -> bool {
    byte.is_ascii_graphic() && byte != b'-'
}

pub(super) fn starts_word(text: &[u8]) -> bool {
    matches!(text, [b' ', first, ..] if first.is_ascii_alphanumeric())
}

/// The place of the space before the last word that follows another.
fn last_word_start(text: &[u8]) -> Option<usize> {
    (1..text.len()).rfind(|&at| starts_word(&text[at..]) && ends_word(text[at - 1]))
}

/// Where the last `size` bytes or more start: at a word, if one is near.
fn tail_start(text: &[u8], size: usize) -> usize {
    let (earliest, latest) = (text.len().saturating_sub(2 * size), text.len().saturating_sub(size));
    earliest + last_word_start(&text[earliest..latest]).unwrap_or(0)
}

fn stripped(text: &[u8], opening: &[u8]) -> Vec<u8> {
    match text.trim_ascii_start() {
        [] => Vec::new(),
        words => [opening, words].concat(),
    }
}

fn with_plain_line_ends(text: &[u8]) -> Vec<u8> {
    let is_kept = |&at: &usize| !text[..=at].ends_with(b"\r\n");
    (0..text.len())
        .filter(is_kept)
        .map(|at| if text[at] == b'\r' { b'\n' } else { text[at] })
        .collect()
}
