//! Following one stretch of a document, through another layout and through edits.
//!
//! The audit aligns a finished text with its source. Here the text comes a byte at a time, by the
//! same rules: a copy is a chain of runs of equal bytes, of which two thirds are equal. Where the
//! two could differ, this counts more tokens.

use std::sync::Arc;

use memindex_audit::{EDIT_COST, IN_STEP, MAX_GAP, chain, is_layout};

/// The most bytes that one of a model's tokens is expected to add to a chain.
const REACH: usize = 24 + IN_STEP;

/// The most marks of the source that are passed over at once.
const MOST_MARKS: usize = 4;

/// Lines are quoted, or made into comments, with these. They do not end a run.
pub(super) fn is_mark(byte: u8) -> bool {
    matches!(byte, b'#' | b'*' | b'/' | b'|' | b';' | b'%' | b'-' | b'"' | b'\'' | b'`')
}

/// In lower case too, so that it serves a folded index.
pub(super) fn without_layout(text: &[u8]) -> impl Iterator<Item = u8> {
    text.iter().filter(|&&byte| !is_layout(byte)).map(u8::to_ascii_lowercase)
}

/// Tokens, and how many of them are words. Here a word is any token that is more than layout.
#[derive(Clone, Copy, Default)]
struct Count {
    tokens: isize,
    words: isize,
}

impl Count {
    fn plus(self, other: Count) -> Count {
        Count { tokens: self.tokens + other.tokens, words: self.words + other.words }
    }

    fn since(self, other: Count) -> Count {
        let (tokens, words) = (self.tokens - other.tokens, self.words - other.words);
        Count { tokens: tokens.max(0), words: words.max(0) }
    }

    fn fills(self, window: usize) -> bool {
        self.tokens.min(2 * self.words) >= window as isize
    }
}

/// A document, and a token of it.
pub(super) type Place = (usize, usize);

/// A stretch of a document, without layout.
pub(super) struct Passage {
    start: Place,
    bytes: Vec<u8>,
    /// For each word, where it ends in `bytes`, and its number among the tokens.
    words: Vec<(u32, u32)>,
    /// The most that any `REACH` bytes hold.
    densest: Count,
    /// A bit for the hash of each `IN_STEP` bytes.
    seen: [u64; 256],
}

impl Passage {
    /// Each token is given without layout.
    pub fn new<'a>(start: Place, tokens: impl ExactSizeIterator<Item = &'a [u8]>) -> Passage {
        let mut bytes = Vec::with_capacity(5 * tokens.len());
        let mut words = Vec::with_capacity(tokens.len());
        for (token, number) in tokens.zip(0..).filter(|(token, _)| !token.is_empty()) {
            bytes.extend_from_slice(token);
            words.push((bytes.len() as u32, number));
        }
        let (mut densest, mut first, mut seen) = (Count::default(), 0, [0; 256]);
        for (last, &(end, number)) in words.iter().enumerate() {
            while words[first].0 + (REACH as u32) < end {
                first += 1;
            }
            let next = words.get(last + 1).map_or(number + 1, |word| word.1);
            densest.tokens = densest.tokens.max((next - words[first].1) as isize);
            densest.words = densest.words.max((last + 1 - first) as isize);
        }
        bytes.iter().fold(0, |recent, &byte| {
            let (cell, bit) = Passage::cell(shifted(recent, byte));
            seen[cell] |= bit;
            shifted(recent, byte)
        });
        Passage { start, bytes, words, densest, seen }
    }

    fn cell(recent: u64) -> (usize, u64) {
        let hash = recent.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        ((hash >> 56) as usize, 1 << (hash >> 50 & 63))
    }

    fn may_hold(&self, recent: u64) -> bool {
        let (cell, bit) = Passage::cell(recent);
        self.seen[cell] & bit != 0
    }

    /// Up to the end of the last word that lies wholly before this byte.
    fn until(&self, byte: usize) -> Count {
        let words = self.words.partition_point(|word| word.0 as usize <= byte);
        let tokens = self.words[..words].last().map_or(0, |word| word.1 + 1);
        Count { tokens: tokens as isize, words: words as isize }
    }

    /// Up to the first word that starts at this byte or later.
    fn before(&self, byte: usize) -> Count {
        let words = byte.checked_sub(1).map_or(0, |earlier| self.until(earlier).words + 1);
        let word = self.words.get(words as usize).or(self.words.last());
        Count { tokens: word.map_or(0, |word| word.1 as isize), words }
    }

    /// As `before`, but the layout in front of that word is left out. The audit counts the layout
    /// at both ends of a copy.
    fn before_layout(&self, byte: usize) -> Count {
        let words = self.before(byte).words;
        let last = self.words.iter().take(words as usize).next_back();
        Count { tokens: last.map_or(0, |word| word.1 as isize + 1), words }
    }

    /// As `until`, with the layout after that word.
    fn through_layout(&self, byte: usize) -> Count {
        let Count { tokens, words } = self.until(byte);
        Count { tokens: self.words.get(words as usize).map_or(tokens, |w| w.1 as isize), words }
    }

    /// The first byte from this token on that is no mark.
    fn byte_of(&self, token: usize) -> usize {
        let words = self.words.partition_point(|word| (word.1 as usize) < token);
        let start = self.words[..words].last().map_or(0, |word| word.0 as usize);
        start + self.bytes[start..].iter().take_while(|&&byte| is_mark(byte)).count()
    }
}

fn shifted(recent: u64, byte: u8) -> u64 {
    recent << 8 | u64::from(byte)
}

/// Some runs, in order. It holds what they leave out, which does not change as the last one grows.
#[derive(Clone, Copy)]
struct Chain {
    /// What the passage has before the first run, and between the runs.
    skipped: Count,
    /// The last run must reach this byte for the equal bytes to outweigh the edited ones.
    pays_off_at: usize,
}

/// Bytes that the text and the passage share.
#[derive(Clone)]
struct Run {
    /// Its end in the passage, and in the text.
    end: usize,
    read: usize,
    /// Those that end with it. A shorter one is left out unless it pays off sooner.
    chains: Arc<[Chain]>,
}

/// A passage, and how a text has followed it so far.
#[derive(Clone)]
pub(super) struct Source {
    passage: Arc<Passage>,
    /// Those that a new run may still follow, oldest first.
    runs: Vec<Run>,
    /// How many bytes of the text were read, and the last `IN_STEP` of them.
    read: usize,
    recent: u64,
    /// Whether the last run may still grow.
    pub is_in_step: bool,
    /// The size of the edit before the last run. A smaller one may yet show, and takes its place.
    edit: usize,
}

impl Source {
    /// `text` has no layout. From its byte `start` on, it matches the passage from `token` on.
    pub fn new(passage: Passage, token: usize, text: &[u8], start: usize) -> Source {
        let anchor = passage.byte_of(token);
        let runs = chain(&text[..start], &passage.bytes[..anchor], (start, anchor), MAX_GAP);
        let recent = text[..start].iter().fold(0, |recent, &byte| shifted(recent, byte));
        let passage = Arc::new(passage);
        let mut source =
            Source { passage, runs: vec![], read: start, recent, is_in_step: true, edit: 0 };
        runs.iter().for_each(|run| source.add_run(run.in_copy, run.in_source, run.length));
        text[start..].iter().for_each(|&byte| _ = source.push(byte));
        source
    }

    /// Takes more text. True if it completes a copy, or goes on with one.
    pub fn advance(&mut self, text: &[u8], window: usize) -> bool {
        without_layout(text).fold(false, |is_copy, byte| {
            let ends_run = self.push(byte);
            is_copy || (ends_run && self.counts(self.last_run(), 0).any(|c| c.fills(window)))
        })
    }

    /// What `advance` would give. Nearly all texts are cleared without it.
    pub fn would_copy(&self, text: &[u8], window: usize) -> bool {
        let Some(first) = without_layout(text).next() else { return false };
        let mut recent = self.recent;
        let may_match = (self.is_in_step && (is_mark(first) || self.next(first).is_some()))
            || without_layout(text).any(|byte| {
                recent = shifted(recent, byte);
                self.passage.may_hold(recent)
            });
        may_match && self.clone().advance(text, window)
    }

    /// Whether one token might make a copy.
    pub fn is_close(&self, window: usize) -> bool {
        self.open_counts().any(|count| count.plus(self.passage.densest).fills(window))
    }

    /// The tokens of its longest chain. None if the text has left the passage for good.
    pub fn matched(&self) -> Option<usize> {
        self.open_counts().map(|count| count.tokens.min(2 * count.words) as usize).max()
    }

    pub fn document(&self) -> usize {
        self.passage.start.0
    }

    pub fn place(&self) -> Place {
        let (document, start) = self.passage.start;
        (document, start + self.passage.until(self.last_run().end).tokens as usize)
    }

    /// In bytes of the passage.
    pub fn left(&self) -> usize {
        self.passage.bytes.len() - self.last_run().end
    }

    fn last_run(&self) -> &Run {
        &self.runs[self.runs.len() - 1]
    }

    /// Of the chains that end with `run`, and pay off within so many bytes more.
    fn counts(&self, run: &Run, more: usize) -> impl Iterator<Item = Count> {
        let (all, end) = (self.passage.through_layout(run.end), run.end + more);
        let chains = run.chains.iter().filter(move |chain| chain.pays_off_at <= end);
        chains.map(move |chain| all.since(chain.skipped))
    }

    fn open_counts(&self) -> impl Iterator<Item = Count> {
        let open = self.runs.iter().filter(|run| self.read - run.read < MAX_GAP + IN_STEP);
        open.flat_map(|run| self.counts(run, REACH))
    }

    /// Where the last run would end with this byte.
    fn next(&self, byte: u8) -> Option<usize> {
        let end = self.last_run().end;
        let rest = &self.passage.bytes[end..];
        let marks = rest.iter().take(MOST_MARKS + 1).position(|&b| b == byte || !is_mark(b))?;
        (rest[marks] == byte).then_some(end + marks + 1)
    }

    /// True if the byte ends a run.
    fn push(&mut self, byte: u8) -> bool {
        (self.read, self.recent) = (self.read + 1, shifted(self.recent, byte));
        let next = self.is_in_step.then(|| self.next(byte)).flatten();
        if let Some((end, run)) = next.zip(self.runs.last_mut()) {
            (run.end, run.read) = (end, self.read);
        }
        self.is_in_step &= next.is_some() || is_mark(byte);
        let below = if next.is_some() { self.edit } else { MAX_GAP + 1 };
        let Some((in_passage, edit)) = self.smallest_edit(below) else { return next.is_some() };
        self.add_run(self.read - IN_STEP, in_passage, IN_STEP);
        (self.is_in_step, self.edit) = (true, edit);
        true
    }

    /// Where the recent bytes start in the passage, if they follow a run there and in the text by
    /// an edit of under `below` bytes; and the size of that edit.
    fn smallest_edit(&self, below: usize) -> Option<(usize, usize)> {
        let in_text = self.read.checked_sub(IN_STEP).filter(|_| below > 0)?;
        let recent = self.passage.may_hold(self.recent).then(|| self.recent.to_be_bytes())?;
        self.runs.iter().rev().find_map(|run| {
            let gap = in_text.checked_sub(run.read).filter(|&gap| gap < below)?;
            let ahead = self.passage.bytes[run.end..].windows(IN_STEP).take(below);
            let skips = ahead.enumerate().filter(|(_, bytes)| *bytes == recent).map(|pair| pair.0);
            let skip = skips.min_by_key(|skip| skip.abs_diff(gap))?;
            Some((run.end + skip, skip.max(gap)))
        })
    }

    fn add_run(&mut self, in_text: usize, in_passage: usize, length: usize) {
        let Source { passage, runs, .. } = self;
        runs.retain(|run| in_text <= run.read + MAX_GAP);
        let mut chains =
            vec![Chain { skipped: passage.before_layout(in_passage), pays_off_at: in_passage }];
        for run in runs.iter().filter(|run| run.read <= in_text) {
            let skip = in_passage.checked_sub(run.end).filter(|&skip| skip <= MAX_GAP);
            let Some(skip) = skip else { continue };
            let between = passage.until(in_passage).since(passage.before(run.end));
            let cost = skip + EDIT_COST * skip.max(in_text - run.read);
            chains.extend(run.chains.iter().map(|chain| Chain {
                skipped: chain.skipped.plus(between),
                pays_off_at: chain.pays_off_at + cost,
            }));
        }
        chains.sort_unstable_by_key(|chain| (chain.skipped.tokens, chain.pays_off_at));
        chains.dedup_by(|shorter, longer| shorter.pays_off_at >= longer.pays_off_at);
        runs.push(Run { end: in_passage + length, read: in_text + length, chains: chains.into() });
    }
}
