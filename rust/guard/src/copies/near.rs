//! Near copies: those in another layout than the corpus has, or with small edits.
//!
//! Now and then a *survey* looks up the longest matches at the end of a text, the seeds. The
//! documents around them become its sources, and following those takes no calls to the index.
//!
//! The text alone decides where a survey takes place, and what it finds. So a filter that takes
//! words finds the same copies as a decoder that takes tokens, whatever else is in the batch.

use std::cmp::Reverse;
use std::ops::Range;

use memindex_audit::{MAX_GAP, is_layout};
use memindex_text::Encoder;

use super::source::{Passage, Place, Source, is_mark, without_layout};
use super::{Lookup, Rules, encode};
use crate::Result;
use crate::runs::{Runs, last};

/// The matches of one survey that are looked up.
const SEEDS: usize = 2;
/// In bytes, without layout or marks. A shorter match says nothing about its source.
const SHORTEST_SEED: usize = 8;
/// Sources that are followed beyond those needed.
const SPARE_SOURCES: usize = 5;
/// Very short lines in the corpus leave no match. So this many words are also looked up with line
/// breaks between them, in every way.
const GUESSED_WORDS: usize = 4;

/// One place where the corpus holds a seed.
pub struct Found {
    pub seed: usize,
    /// Where the tokens that were read around it start, and which of them starts the seed.
    pub start: Place,
    pub anchor: usize,
}

/// A text, and the sources that it may be copying.
#[derive(Clone, Default)]
pub(super) struct Follower {
    /// Its end.
    text: Vec<u8>,
    sources: Vec<Source>,
    /// Until the next survey, in thirds of a short token.
    wait: usize,
    /// For a survey that is due: its place in `text`, and the sources as they were there.
    due: Option<(usize, Vec<Source>)>,
}

pub(super) struct NearCopies {
    window: usize,
    min_count: usize,
    /// What a letter takes off the wait. Any other byte may be a whole token, and takes 3.
    letter_weight: usize,
    /// The index's tokens without layout, end to end, and where each starts.
    keys: Vec<u8>,
    starts: Vec<u32>,
}

impl NearCopies {
    pub fn new(encoder: Encoder<'_>, rules: Rules) -> NearCopies {
        let (mut keys, mut starts) = (Vec::new(), vec![0]);
        for token in encoder.engine.token_bytes().iter() {
            keys.extend(without_layout(token));
            starts.push(keys.len() as u32);
        }
        // So small a vocabulary has about one byte a token.
        let letter_weight = if starts.len() < 1000 { 3 } else { 1 };
        let Rules { near_window: window, min_count, .. } = rules;
        NearCopies { window, min_count, letter_weight, keys, starts }
    }

    /// The bytes before a survey that it compares with a source.
    pub fn memory(&self) -> usize {
        6 * self.window + 2 * MAX_GAP
    }

    pub fn follower(&self, prompt: &[u8]) -> Follower {
        let text = last(prompt, self.memory()).to_vec();
        Follower { due: Some((text.len(), Vec::new())), text, ..Follower::default() }
    }

    /// Takes more text. Says whether it completes a copy or goes on with one: up to the place of a
    /// survey that it makes due, and after that place.
    pub fn advance(&self, follower: &mut Follower, text: &[u8]) -> [bool; 2] {
        let Follower { sources, wait, due, .. } = follower;
        let start = follower.text.len();
        follower.text.extend_from_slice(text);
        let follow = |sources: &mut [Source], text| {
            let copied = |s: &mut Source| s.advance(text, self.window).then(|| s.document());
            self.are_enough(sources.iter_mut().filter_map(copied).collect())
        };
        let ends_wait = |byte: &u8| {
            let weight = if byte.is_ascii_alphabetic() { self.letter_weight } else { 3 };
            *wait = wait.saturating_sub(weight);
            *wait == 0
        };
        let Some(last) = due.is_none().then(|| text.iter().position(ends_wait)).flatten() else {
            return [follow(sources, text), false];
        };
        let (before, after) = text.split_at(last + 1);
        let is_copy = follow(sources, before);
        *due = Some((start + before.len(), sources.clone()));
        [is_copy, follow(sources, after)]
    }

    /// Whether `advance` would find a copy.
    pub fn would_copy(&self, follower: &Follower, text: &[u8]) -> bool {
        let copied = follower.sources.iter().filter(|s| s.would_copy(text, self.window));
        self.are_enough(copied.map(Source::document).collect())
    }

    /// Whether the next token might make a copy.
    pub fn is_close(&self, follower: &Follower) -> bool {
        follower
            .sources
            .iter()
            .filter(|s| s.is_close(self.window))
            .nth(self.min_count - 1)
            .is_some()
    }

    /// Documents are counted, since a text can follow one of them in several ways.
    fn are_enough(&self, mut documents: Vec<usize>) -> bool {
        documents.sort_unstable();
        documents.dedup();
        documents.len() >= self.min_count
    }

    /// Makes the surveys that are due. True if the text after one copies the sources that it kept.
    pub fn survey(&self, mut followers: Vec<&mut Follower>, lookup: &Lookup<'_>) -> Result<bool> {
        let mut is_copy = false;
        loop {
            followers.retain(|follower| follower.due.is_some());
            if followers.is_empty() {
                return Ok(is_copy);
            }
            let surveys = followers.iter().filter_map(|f| Some((&f.text, f.due.as_ref()?)));
            let surveys = surveys.map(|(text, (end, sources))| (&text[..*end], &sources[..]));
            let found = self.find_sources(&Vec::from_iter(surveys), lookup)?;
            for (follower, found) in followers.iter_mut().zip(found) {
                let (end, mut sources) = follower.due.take().unwrap_or_default();
                sources.extend(found);
                let later = follower.text.split_off(end);
                follower.text.drain(..end.saturating_sub(self.memory()));
                // A copy of prose gets three tries before it is a window long.
                (follower.sources, follower.wait) = (self.best(sources), 2 * self.window);
                is_copy |= self.advance(follower, &later)[0];
            }
        }
    }

    /// Those that are worth following, each once. One that has too little so far is found again.
    fn best(&self, mut sources: Vec<Source>) -> Vec<Source> {
        sources.retain(|source| source.matched() >= Some(self.window / 4));
        let matched = |source: &Source| source.matched().min(Some(self.window));
        sources.sort_by_cached_key(|source| Reverse((matched(source), source.left())));
        let mut seen = Vec::new();
        sources.retain(|source| {
            let key = (source.place(), matched(source));
            let is_new = !seen.contains(&key);
            seen.push(key);
            is_new
        });
        sources.truncate(self.min_count + SPARE_SOURCES);
        sources
    }

    /// New sources for each text, which comes with those that it has.
    fn find_sources(
        &self,
        surveys: &[(&[u8], &[Source])],
        lookup: &Lookup<'_>,
    ) -> Result<Vec<Vec<Source>>> {
        let (seeds, origins) = self.seeds(surveys, lookup)?;
        let mut sources = vec![Vec::new(); surveys.len()];
        if seeds.is_empty() {
            return Ok(sources);
        }
        let (found, surroundings) = lookup.corpus.surroundings(seeds)?;
        let mut stripped = vec![None; surveys.len()];
        for (found, tokens) in found.iter().zip(surroundings.iter()) {
            let (survey, from_end) = origins[found.seed];
            let text = stripped[survey]
                .get_or_insert_with(|| Vec::from_iter(without_layout(surveys[survey].0)));
            let mut plain = (0..text.len()).rev().filter(|&at| !is_mark(text[at]));
            let Some(start) = plain.nth(from_end.saturating_sub(1)) else { continue };
            let passage = Passage::new(found.start, tokens.iter().map(|&id| self.key(id)));
            sources[survey].push(Source::new(passage, found.anchor, text, start));
        }
        Ok(sources)
    }

    /// The runs to look up. For each, its survey, and the `plain_size` of the text from it on.
    fn seeds(
        &self,
        surveys: &[(&[u8], &[Source])],
        lookup: &Lookup<'_>,
    ) -> Result<(Runs, Vec<(usize, usize)>)> {
        // What is new since the last survey, and enough before that for a seed.
        let size = 2 * self.window + 24;
        let (mut ends, mut owners) = (Vec::new(), Vec::new());
        let (mut guesses, mut origins) = (Vec::new(), Vec::new());
        for (survey, &(text, sources)) in surveys.iter().enumerate() {
            // A cut character would grow into a replacement character, and shift all before it.
            let cut = last(text, 3).utf8_chunks().last().map_or(0, |end| end.invalid().len());
            let text = &text[..text.len() - cut];
            let line = unwrapped(last(text, 3 * size));
            let mut readings = vec![last(text, size).to_vec(), last(&line, size).to_vec()];
            readings.dedup();
            owners.extend(readings.iter().map(|_| (survey, cut)));
            ends.append(&mut readings);
            if !sources.iter().any(|source| source.is_in_step && source.left() > 2 * size) {
                let from_end = with_line_breaks(last(&line, size), &mut guesses);
                origins.resize(guesses.len(), (survey, cut + from_end));
            }
        }
        let (mut seeds, ends) = (encode(lookup.encoder, &guesses)?, encode(lookup.encoder, &ends)?);
        let plain = |ids: &[u32]| ids.iter().map(|&id| plain_size(self.key(id))).sum::<usize>();
        let size_of = |(end, range): &(usize, Range<usize>)| plain(&ends[*end][range.clone()]);
        let mut matches = lookup.corpus.matches(ends.clone())?;
        matches.retain(|found| size_of(found) >= SHORTEST_SEED);
        matches.sort_by_cached_key(|found| (owners[found.0].0, Reverse(size_of(found))));
        for of_survey in matches.chunk_by(|a, b| owners[a.0].0 == owners[b.0].0) {
            let first = seeds.len();
            for (end, range) in of_survey {
                let ((survey, cut), ids) = (owners[*end], &ends[*end]);
                if seeds.len() < first + SEEDS {
                    seeds.push_once(&ids[range.clone()], first);
                    origins.resize(seeds.len(), (survey, cut + plain(&ids[range.start..])));
                }
            }
        }
        Ok((seeds, origins))
    }

    fn key(&self, id: u32) -> &[u8] {
        let place = self.starts.get(id as usize..id as usize + 2);
        place.map_or(&[], |place| &self.keys[place[0] as usize..place[1] as usize])
    }
}

/// The bytes that are neither layout nor marks. Unwrapping a text does not change their number.
fn plain_size(text: &[u8]) -> usize {
    without_layout(text).filter(|&byte| !is_mark(byte)).count()
}

/// With one space for each run of whitespace, and for the marks that start a line.
fn unwrapped(text: &[u8]) -> Vec<u8> {
    let (mut plain, mut starts_line) = (Vec::with_capacity(text.len()), false);
    for &byte in text {
        let is_line_end = byte == b'\n' || byte == b'\r';
        starts_line = is_line_end || (starts_line && (is_layout(byte) || is_mark(byte)));
        if !starts_line && !byte.is_ascii_whitespace() {
            plain.push(byte);
        } else if plain.last() != Some(&b' ') {
            plain.push(b' ');
        }
    }
    plain
}

/// Adds the last whole words of an unwrapped `line` to `texts`, with one line break or more.
/// Gives the `plain_size` of the line from those words on.
fn with_line_breaks(line: &[u8], texts: &mut Vec<Vec<u8>>) -> usize {
    let spaces = (0..line.len()).rev().filter(|&at| line[at] == b' ');
    let spaces = Vec::from_iter(spaces.take(GUESSED_WORDS + 1));
    let Some(&start) = spaces.get(GUESSED_WORDS) else { return 0 };
    if plain_size(&line[start..spaces[0]]) >= SHORTEST_SEED {
        texts.extend((1..1 << GUESSED_WORDS).map(|breaks| {
            let mut text = line[start..spaces[0]].to_vec();
            for word in (0..GUESSED_WORDS).filter(|word| breaks >> word & 1 == 1) {
                text[spaces[word + 1] - start] = b'\n';
            }
            text
        }));
    }
    plain_size(&line[start..])
}
