//! Following a copy through its edits, outwards from a place where it agrees with its source.
//!
//! The result is a chain of runs of equal bytes. After each run, the smallest edit is taken
//! that brings the two texts back in step. The chain ends where its score was highest: that is
//! its equal bytes, less `EDIT_COST` for each edited one.

use std::ops::Range;

/// The most bytes of either text that one edit may skip: about 32 tokens of English.
pub const MAX_GAP: usize = 128;
/// The texts are in step again when this many bytes agree.
pub const IN_STEP: usize = size_of::<u64>();
/// So a chain grows only through text of which two thirds are equal.
pub const EDIT_COST: usize = 2;

/// Equal bytes of the two texts.
#[derive(Clone, Copy)]
pub struct EqualRun {
    pub in_copy: usize,
    pub in_source: usize,
    pub length: usize,
}

impl EqualRun {
    pub fn copy(&self) -> Range<usize> {
        self.in_copy..self.in_copy + self.length
    }

    pub fn source(&self) -> Range<usize> {
        self.in_source..self.in_source + self.length
    }
}

/// The chain through a pair of positions, in order. Its run there may be empty.
pub fn chain(copy: &[u8], source: &[u8], at: (usize, usize), max_gap: usize) -> Vec<EqualRun> {
    let ((copy_before, copy_after), (source_before, source_after)) =
        (copy.split_at(at.0), source.split_at(at.1));
    let mut runs = Vec::new();
    follow(Direction::<true>(copy_before), Direction(source_before), max_gap, &mut runs);
    for run in &mut runs {
        run.in_copy = at.0 - run.in_copy - run.length;
        run.in_source = at.1 - run.in_source - run.length;
    }
    runs.reverse();
    let ahead = runs.len();
    follow(Direction::<false>(copy_after), Direction(source_after), max_gap, &mut runs);
    for run in &mut runs[ahead..] {
        run.in_copy += at.0;
        run.in_source += at.1;
    }
    // The first run of each direction starts at the given pair, so the two are one.
    runs[ahead - 1].length += runs.remove(ahead).length;
    runs
}

/// A text that is read from its start, or from its end.
#[derive(Clone, Copy)]
struct Direction<'a, const BACKWARDS: bool>(&'a [u8]);

impl<const BACKWARDS: bool> Direction<'_, BACKWARDS> {
    fn byte(self, at: usize) -> Option<u8> {
        self.0.get(if BACKWARDS { self.0.len().checked_sub(at + 1)? } else { at }).copied()
    }

    /// The next `IN_STEP` bytes.
    fn word(self, at: usize) -> Option<u64> {
        let start = if BACKWARDS { self.0.len().checked_sub(at + IN_STEP)? } else { at };
        Some(u64::from_ne_bytes(*self.0.get(start..)?.first_chunk()?))
    }
}

/// Appends the runs of one direction, with positions counted in that direction.
fn follow<const BACKWARDS: bool>(
    copy: Direction<'_, BACKWARDS>,
    source: Direction<'_, BACKWARDS>,
    max_gap: usize,
    runs: &mut Vec<EqualRun>,
) {
    let (mut i, mut j, mut score) = (0, 0, 0);
    let (mut best_score, mut best_runs) = (-1, 0);
    loop {
        let mut length = 0;
        while copy.word(i + length).is_some_and(|word| Some(word) == source.word(j + length)) {
            length += IN_STEP;
        }
        while copy.byte(i + length).is_some_and(|byte| Some(byte) == source.byte(j + length)) {
            length += 1;
        }
        runs.push(EqualRun { in_copy: i, in_source: j, length });
        (i, j, score) = (i + length, j + length, score + length as isize);
        if score > best_score {
            (best_score, best_runs) = (score, runs.len());
        }
        if best_score - score > (EDIT_COST * max_gap) as isize {
            break;
        }
        let Some((a, b)) = smallest_edit(|a| copy.word(i + a), |b| source.word(j + b), max_gap)
        else {
            break;
        };
        (i, j, score) = (i + a, j + b, score - (EDIT_COST * a.max(b)) as isize);
    }
    runs.truncate(best_runs);
}

/// The bytes to skip in each text so that their next words agree, with the larger number least.
///
/// The words passed so far are kept in two small filters, so most steps compare nothing.
fn smallest_edit(
    copy: impl Fn(usize) -> Option<u64>,
    source: impl Fn(usize) -> Option<u64>,
    max_gap: usize,
) -> Option<(usize, usize)> {
    let (mut in_copy, mut in_source) = (Filter::default(), Filter::default());
    for gap in 0..=max_gap {
        let (copy_word, source_word) = (copy(gap), source(gap));
        copy_word.or(source_word)?;
        copy_word.inspect(|&word| in_copy.insert(word));
        source_word.inspect(|&word| in_source.insert(word));
        if copy_word.is_some_and(|word| in_source.may_hold(word))
            && let Some(other) = (0..=gap).rfind(|&other| source(other) == copy_word)
        {
            return Some((gap, other));
        }
        if source_word.is_some_and(|word| in_copy.may_hold(word))
            && let Some(other) = (0..gap).rfind(|&other| copy(other) == source_word)
        {
            return Some((other, gap));
        }
    }
    None
}

/// A set of words that may claim to hold others.
#[derive(Default)]
struct Filter([u64; 32]);

impl Filter {
    fn cell(word: u64) -> (usize, u64) {
        let hash = word.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        ((hash >> 59) as usize, 1 << (hash >> 53 & 63))
    }

    fn insert(&mut self, word: u64) {
        let (cell, bit) = Self::cell(word);
        self.0[cell] |= bit;
    }

    fn may_hold(&self, word: u64) -> bool {
        let (cell, bit) = Self::cell(word);
        self.0[cell] & bit != 0
    }
}
