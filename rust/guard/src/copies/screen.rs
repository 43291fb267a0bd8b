//! Clears most candidates without tokenizing them.
//!
//! A candidate changes only a text's last few tokens. If it makes a copy, the corpus holds the
//! tokens before the first changed one, and then a token that spells the start of the rest. So the
//! index is asked which tokens follow each of those few places. One question serves all candidates,
//! and usually the corpus goes on in a single way.

use memindex_text::Encoder;

use super::exact::JOINING_TOKENS;
use super::readings::{Reader, Reading, starts_word};
use super::{Lookup, encode};
use crate::Result;
use crate::runs::Runs;

/// In the index's tokens. A longer candidate is not screened.
const LONGEST_CANDIDATE: usize = 4;

/// The most by which such a candidate lengthens a text, with some to spare.
const GROWTH: usize = LONGEST_CANDIDATE + 2 * JOINING_TOKENS;

/// A shorter run may be followed by much of the vocabulary, which is slow to list.
const SHORTEST_STEM: usize = 8;

pub(super) struct Screen {
    window: usize,
    /// For each of the model's tokens.
    starts: Vec<Start>,
    /// Whether a token spells the same after any ASCII text. A tokenizer that normalizes may not.
    is_verbatim: bool,
}

/// How a candidate starts in the index's tokens, after a letter.
enum Start {
    /// It is a new word, whose first token is this one whatever comes before.
    Token(u32),
    Text(Box<[u8]>),
    /// That may depend on the letter, or the candidate is too long.
    Unknown,
}

/// A sequence near the limit.
pub(super) struct Subject<'a> {
    pub readings: &'a [Reading],
    /// Its own ids, if the index can be asked about those. Otherwise nothing.
    pub ids: &'a [u32],
    pub candidates: &'a [u32],
}

/// A run that is asked about.
enum Stem<'a> {
    /// These tokens follow it in a reading.
    Text(usize, &'a [u32]),
    Ids(usize),
}

fn spell(encoder: Encoder<'_>, ids: &[u32]) -> Vec<u8> {
    ids.iter().flat_map(|&id| encoder.engine.token_bytes().of(id)).copied().collect()
}

impl Screen {
    pub fn new(
        encoder: Encoder<'_>,
        reader: &Reader,
        tokens: &[&[u8]],
        window: usize,
    ) -> Result<Screen> {
        // Some tokenizers give the space before a word to the indent before that.
        let indented = Vec::from_iter((0..12).map(|size| format!("a\n{} a", " ".repeat(size))));
        let word = encode(encoder, &["a a"])?.ids.pop();
        let words_keep_spaces = reader.is_apart(b"a", b" a")
            && encode(encoder, &indented)?.iter().all(|ids| ids.last() == word.as_ref());
        let start = |(token, ids): (&&[u8], &[u32])| match spell(encoder, ids).strip_prefix(b"a") {
            _ if !token.is_ascii() || ids.len() > LONGEST_CANDIDATE + 1 => Start::Unknown,
            Some(_) if words_keep_spaces && starts_word(token) && ids.len() > 1 => {
                Start::Token(ids[1])
            }
            Some(text) => Start::Text(text.into()),
            None => Start::Unknown,
        };
        let texts = Vec::from_iter(tokens.iter().map(|&token| [b"a", token].concat()));
        let starts = tokens.iter().zip(encode(encoder, &texts)?.iter()).map(start).collect();
        let sample = b"A  b\t\n\n (c) -- \"\"d\"\"\r\n ";
        let is_verbatim = spell(encoder, &encode(encoder, &[sample])?[0]).ends_with(sample);
        Ok(Screen { window, starts, is_verbatim })
    }

    /// For each subject, the candidates that may make a copy.
    pub fn suspects(
        &self,
        subjects: &[Subject<'_>],
        reader: &Reader,
        lookup: &Lookup<'_>,
    ) -> Result<Vec<Vec<u32>>> {
        let mut runs = Runs::default();
        let stems = Vec::from_iter(
            subjects.iter().map(|s| self.stems(s, reader, lookup.encoder, &mut runs)),
        );
        let following = if runs.is_empty() { runs } else { lookup.corpus.next_tokens(runs)? };
        let bytes = |id| lookup.encoder.engine.token_bytes().of(id);
        let suspects = |(subject, stems): (&Subject<'_>, Option<Vec<Stem<'_>>>)| {
            let Some(stems) = stems else { return subject.candidates.to_vec() };
            let (mut ids, mut tokens, mut starts): (&[u32], Vec<u32>, Vec<&[u8]>) =
                Default::default();
            for stem in stems {
                let (run, rest) = match stem {
                    Stem::Text(run, rest) => (run, rest),
                    Stem::Ids(run) => {
                        ids = &following[run];
                        continue;
                    }
                };
                if rest.is_empty() {
                    tokens.extend(&following[run]);
                }
                let others = following[run].iter().filter(|&next| Some(next) != rest.first());
                let mut spelled = None;
                for &next in others {
                    let rest = spelled.get_or_insert_with(|| spell(lookup.encoder, rest));
                    if Some(next) == lookup.encoder.engine.behaviour.unknown_id
                        || rest.starts_with(bytes(next))
                    {
                        return subject.candidates.to_vec();
                    }
                    starts.extend(bytes(next).strip_prefix(&rest[..]));
                }
            }
            let is_suspect = |id: &u32| match self.starts.get(*id as usize) {
                _ if ids.binary_search(id).is_ok() => true,
                Some(Start::Token(first)) => tokens.contains(first),
                Some(Start::Text(text)) => starts.iter().any(|start| text.starts_with(start)),
                _ => true,
            };
            subject.candidates.iter().copied().filter(is_suspect).collect()
        };
        Ok(subjects.iter().zip(stems).map(suspects).collect())
    }

    /// Runs that every new window holds. None if the subject cannot be screened.
    fn stems<'a>(
        &self,
        subject: &Subject<'a>,
        reader: &Reader,
        encoder: Encoder<'_>,
        runs: &mut Runs,
    ) -> Option<Vec<Stem<'a>>> {
        let length = self.window.saturating_sub(GROWTH);
        if length < SHORTEST_STEM || subject.candidates.is_empty() {
            return None;
        }
        let (first, mut stems) = (runs.len(), Vec::new());
        for reading in subject.readings {
            let Reading { text, tokens, .. } = reading;
            let Some(start) = tokens.len().checked_sub(length) else { continue };
            let (settled, end) = (reader.settled(tokens), *text.last()?);
            let spelled_end = encoder.engine.token_bytes().of(*tokens.last()?).last()?;
            let is_known = spelled_end.eq_ignore_ascii_case(&end)
                && (self.is_verbatim || end.is_ascii_alphanumeric());
            if settled < start + SHORTEST_STEM || !is_known || reading.changes_additions() {
                return None;
            }
            for stop in settled..=tokens.len() {
                stems
                    .push(Stem::Text(runs.push_once(&tokens[start..stop], first), &tokens[stop..]));
            }
        }
        if let Some(start) = subject.ids.len().checked_sub(length) {
            stems.push(Stem::Ids(runs.push_once(&subject.ids[start..], first)));
        }
        Some(stems)
    }
}
