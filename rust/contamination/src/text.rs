//! One part of an item, and its copies in a document.

use std::ops::Range;

use foldhash::HashSet;
use memchr::memmem;

use crate::letters::Placed;
use crate::sharing::{Role, Sharing};
use crate::table::mix;

/// The letters in a seed.
pub const SEED: usize = 16;
/// A document is looked up at every third letter, and a text has seeds at a distance that is not
/// a multiple of that. So the two meet in any common run of `SEED + 3 * distance - 1` letters.
pub const DOCUMENT_STEP: usize = 3;
/// The distance between seeds, in a text with at least so many letters that need them.
const SEED_STEPS: [(usize, usize); 3] = [(4, 200), (2, 80), (1, 0)];
pub const SHORTEST_SEEDED: usize = SEED + DOCUMENT_STEP - 1;
/// A shorter text must be copied exactly.
pub const SHORT: usize = 24;
/// With fewer letters of its own, a text could be confused with another that differs by a word.
const FEW_OWN: usize = 20;
const LONG_WORD: usize = 12;
const MOST_DISCOUNT: usize = 16;

/// After a difference, an alignment goes on where so many letters agree again. After more than a
/// changed word it takes more, or common words would agree by chance.
const AGREEING: usize = 6;
const AGREEING_AFTER_GAP: usize = 8;
/// It may skip so many letters on each side.
const MOST_SKIPPED: usize = 32;

/// `find` starts from at most so many places of a text, each of so many letters.
const PROBES: usize = 16;
const PROBE: usize = 8;

pub struct Text {
    pub letters: Vec<u8>,
    roles: Vec<Role>,
    whole: Tally,
    is_exact: bool,
}

/// A place in a document that agrees with a place in a text.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Anchor {
    pub at: usize,
    pub offset: usize,
}

/// Some letters of a text.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub letters: usize,
    own: usize,
    common: usize,
    needed: usize,
}

impl Tally {
    fn add(&mut self, Role { sharing, is_optional }: Role) {
        self.needed += usize::from(!is_optional);
        self.letters += 1;
        self.own += usize::from(sharing == Sharing::Own);
        self.common += usize::from(sharing == Sharing::Common);
    }

    /// How much they say about which item this is. Stock phrases count half, but a long
    /// template is as unlikely to occur by chance as any other text.
    pub fn weight(&self) -> usize {
        self.letters - (self.common / 2).min(MOST_DISCOUNT)
    }
}

/// Letters of a document that follow a text, and the letters of the text that they have.
#[derive(Clone)]
pub struct Copy {
    pub span: Range<usize>,
    pub matched: Tally,
}

#[inline(always)]
pub fn seed_hash(letters: &[u8]) -> u64 {
    let word = |at: usize| u64::from_le_bytes(letters[at..at + 8].try_into().expect("8 bytes"));
    mix(word(0), word(8))
}

impl Text {
    pub fn new(letters: Vec<u8>, roles: Vec<Role>) -> Self {
        let mut whole = Tally::default();
        roles.iter().for_each(|&role| whole.add(role));
        // If a text is mostly a template, a near copy of it is another question.
        let is_template = whole.own < FEW_OWN && 2 * whole.common > letters.len();
        let is_exact = letters.len() < SHORT || is_template;
        Self { letters, roles, whole, is_exact }
    }

    pub fn len(&self) -> usize {
        self.letters.len()
    }

    pub fn weight(&self) -> usize {
        self.whole.weight()
    }

    /// The hash and the offset of each seed, for a text of `SHORTEST_SEEDED` letters or more.
    ///
    /// Only the least shared letters get seeds, or an instruction would lead to every item.
    pub fn seeds(&self) -> Vec<(u64, usize)> {
        let last = self.len() - SEED;
        let mut offsets = Vec::from_iter(last + 1 - DOCUMENT_STEP..=last);
        if !self.is_exact {
            let wanted = if self.whole.own > 0 { Sharing::Own } else { Sharing::Shared };
            let is_wanted = |role: &Role| role.sharing == wanted;
            let count = self.roles.iter().filter(|role| is_wanted(role)).count();
            let step = SEED_STEPS.iter().find(|step| count >= step.1).map_or(1, |step| step.0);
            // A letter at either end lies in too few seeds to meet a document at every place.
            let is_kept = |&at: &usize| {
                let start = if at < DOCUMENT_STEP { 0 } else { at };
                let end = if at + DOCUMENT_STEP > last { self.len() } else { at + SEED };
                self.roles[start..end].iter().any(is_wanted)
            };
            offsets = (0..=last).step_by(step).filter(is_kept).collect();
        }
        // A text that repeats itself would otherwise have many seeds for one place of a document.
        let mut seen = HashSet::with_capacity_and_hasher(offsets.len(), Default::default());
        let seeds = offsets.into_iter().map(|at| (seed_hash(&self.letters[at..]), at));
        seeds.filter(|seed| seen.insert((seed.0, seed.1 % DOCUMENT_STEP))).collect()
    }

    /// Whether the text may be at this anchor. It is a quick test, for a text that must be exact.
    pub fn fits(&self, document: &[u8], anchor: Anchor) -> bool {
        let start = anchor.at.checked_sub(anchor.offset);
        !self.is_exact || start.is_some_and(|start| document[start..].starts_with(&self.letters))
    }

    /// How far apart the pieces of one copy may lie.
    pub fn reach(&self) -> usize {
        2 * self.len() + 500
    }

    /// The copies that start within these letters of the document.
    pub fn find(&self, document: &Placed<'_>, within: Range<usize>) -> Vec<Copy> {
        let end = document.letters.len().min(within.end + self.len());
        let letters = &document.letters[within.start..end];
        let size = if self.is_exact { self.len() } else { PROBE };
        let mut anchors = Vec::new();
        for offset in (0..=self.len() - size).step_by(PROBE.max(self.len() / PROBES)) {
            let finder = memmem::Finder::new(&self.letters[offset..offset + size]);
            let from = |start: usize| Some(start + finder.find(&letters[start..])?);
            // Exact copies may overlap: the letters of "13 33" have "33" twice, and one is a word.
            let step = if self.is_exact { 1 } else { PROBE };
            let found = std::iter::successors(from(0), |&at| from(at + step));
            anchors.extend(found.map(|at| Anchor { at: within.start + at, offset }));
        }
        anchors.sort_unstable();
        let mut copies = self.copies(document, &anchors);
        copies.retain(|copy| copy.span.end > within.start);
        copies
    }

    /// The closest copy that has half of a short text, or more, within these letters.
    pub fn find_half(&self, document: &Placed<'_>, within: Range<usize>) -> Option<Copy> {
        let letters = &document.letters[within.clone()];
        let probes = self.letters.windows(AGREEING).enumerate().step_by(2);
        let anchors = probes.filter_map(|(offset, probe)| {
            Some(Anchor { at: within.start + memmem::rfind(letters, probe)?, offset })
        });
        let pieces = anchors.map(|anchor| self.follow(&document.letters[..within.end], anchor));
        let (span, piece) = pieces.max_by_key(|(_, piece)| piece.len())?;
        let mut matched = Tally::default();
        piece.into_iter().for_each(|letter| matched.add(self.roles[letter]));
        (2 * matched.letters >= self.len()).then_some(Copy { span, matched })
    }

    /// How many letters a copy lacks, apart from those that it may leave out.
    pub fn lacks(&self, matched: Tally) -> usize {
        self.whole.needed - matched.needed
    }

    /// The copies that pass through these anchors, which are in order and have passed `fits`.
    ///
    /// Each anchor is followed both ways, which gives a piece. Pieces that lie close together add
    /// up, so a copy may have a long insertion, or its sentences in another order.
    pub fn copies(&self, document: &Placed<'_>, anchors: &[Anchor]) -> Vec<Copy> {
        if self.is_exact {
            let spans = anchors.iter().map(|a| a.at - a.offset..a.at - a.offset + self.len());
            // A number or a name must not be a part of a longer one.
            let words = spans.filter(|span| {
                self.len() >= SHORTEST_SEEDED
                    || document.starts_word(span.start) && document.starts_word(span.end)
            });
            return words.map(|span| Copy { span, matched: self.whole }).collect();
        }
        let mut copies: Vec<Copy> = Vec::new();
        let mut has = vec![false; self.len()];
        let mut open: Option<Copy> = None;
        for &anchor in anchors {
            let is_in = |copy: &Copy| anchor.at < copy.span.end;
            if copies.last().is_some_and(is_in)
                || open.as_ref().is_some_and(is_in) && has[anchor.offset]
            {
                continue;
            }
            let (span, piece) = self.follow(&document.letters, anchor);
            if piece.len() < SEED {
                continue;
            }
            // A piece that repeats much of the earlier ones belongs to another attempt.
            let repeated = piece.iter().filter(|&&letter| has[letter]).count();
            let mut copy = match open.take() {
                Some(copy)
                    if span.start < copy.span.start + self.reach()
                        && 2 * repeated < copy.matched.letters.min(piece.len()) =>
                {
                    let span = copy.span.start.min(span.start)..copy.span.end.max(span.end);
                    Copy { span, ..copy }
                }
                _ => {
                    has.fill(false);
                    Copy { span, matched: Tally::default() }
                }
            };
            for letter in piece {
                if !std::mem::replace(&mut has[letter], true) {
                    copy.matched.add(self.roles[letter]);
                }
            }
            if self.is_covered_by(copy.matched) { copies.push(copy) } else { open = Some(copy) }
        }
        copies
    }

    /// A copy may lack a fifth of the letters that it needs and of the text's own, or else a word.
    fn is_covered_by(&self, matched: Tally) -> bool {
        let Tally { letters, own, needed, .. } = self.whole;
        let has_most = |has: usize, all: usize| all - has <= (all / 5).max(LONG_WORD.min(all / 3));
        match own >= FEW_OWN {
            true => has_most(matched.own, own) && has_most(matched.needed, needed),
            false => matched.own == own && letters - matched.letters <= LONG_WORD.min(letters / 4),
        }
    }

    /// The letters of the document that follow the text around an anchor, and those of the text.
    fn follow(&self, document: &[u8], Anchor { at, offset }: Anchor) -> (Range<usize>, Vec<usize>) {
        let (text, mut matched) = (&self.letters, Vec::new());
        let same = |i, j| text[offset - 1 - i] == document[at - 1 - j];
        let before = align(offset, at, same, |i| matched.push(offset - 1 - i));
        let same = |i, j| text[offset + i] == document[at + j];
        let after =
            align(text.len() - offset, document.len() - at, same, |i| matched.push(offset + i));
        (at - before..at + after, matched)
    }
}

/// Walks along a text and a document of these sizes, and returns how far into the latter it got.
///
/// At each difference it skips as few letters as bring the two into agreement again.
fn align(
    text: usize,
    document: usize,
    same: impl Fn(usize, usize) -> bool,
    mut on_match: impl FnMut(usize),
) -> usize {
    let (mut i, mut j) = (0, 0);
    loop {
        while i < text && j < document && same(i, j) {
            on_match(i);
            (i, j) = (i + 1, j + 1);
        }
        let agrees = |own: usize, other: usize| {
            let (i, j) = (i + own, j + other);
            let size = if own.max(other) <= LONG_WORD {
                AGREEING.min(text - i)
            } else {
                AGREEING_AFTER_GAP
            };
            size > 2
                && i + size <= text
                && j + size <= document
                && (1..size).all(|k| same(i + k, j + k))
        };
        let mut best: Option<(usize, usize)> = None;
        for own in 0..MOST_SKIPPED.min(text - i) {
            let better = best.map_or(MOST_SKIPPED, |best| (best.0 + best.1).saturating_sub(own));
            for other in 0..better.min(MOST_SKIPPED).min(document - j) {
                if same(i + own, j + other) && agrees(own, other) {
                    best = Some((own, other));
                    break;
                }
            }
        }
        let Some((own, other)) = best else { return j };
        (i, j) = (i + own, j + other);
    }
}
