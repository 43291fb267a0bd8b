//! Words that are within an edit or two of a term, and are not ordinary words.
//!
//! An edit adds, drops or changes a letter, swaps two, or drops the gap between two words. A near
//! spelling starts a word and ends one, so longer words that begin with it are left alone.

use std::collections::HashSet;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use super::Memo;
use crate::symbol::{CharacterKind, Decoder, Ending, Place, Symbol, symbols};
use crate::token_tree::{Branch, TokenTree};
use crate::{Ids, ModelVocabulary};

/// Only one edit may lie in so many first letters. Otherwise nearly every word would have to be
/// followed through every term.
const FIRST_LETTERS: usize = 3;

/// Stands for a run of gaps.
const GAP: char = ' ';
/// Stands for anything else that is no part of a word.
const BREAK: char = '\0';

#[derive(Default)]
struct Node {
    edges: Vec<(char, usize)>,
    /// The most edits with which this node may be reached.
    most_edits: u8,
    /// The most with which a term ends here.
    ends_within: Option<u8>,
}

/// One way to align the text with the start of a term.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Alignment {
    node: usize,
    /// The letter that must come next, to finish a swap.
    owed: Option<char>,
    edits: u8,
}

/// The text from the start of some word on, while it may still become a near spelling.
pub(super) struct Attempt {
    number: u64,
    text: String,
    alignments: Vec<Alignment>,
    is_near: bool,
    banned: OnceLock<Ids>,
}

pub struct NearSpellings {
    vocabulary: Arc<ModelVocabulary>,
    nodes: Vec<Node>,
    /// Symbols in the longest near spelling.
    pub(super) depth: usize,
    /// Each start of an allowed word.
    allowed: HashSet<String>,
    start: Arc<Attempt>,
    /// What the attempt of each number becomes with each character.
    attempts: Memo<(u64, char), Option<Arc<Attempt>>>,
    made: AtomicU64,
    tree: OnceLock<TokenTree<char>>,
}

/// None for what cannot be seen.
fn simplified(symbol: Symbol) -> Option<char> {
    match symbol.kind {
        CharacterKind::Letter | CharacterKind::Capital | CharacterKind::Mark => {
            Some(symbol.character)
        }
        CharacterKind::Gap => Some(GAP),
        CharacterKind::Invisible => None,
        CharacterKind::Digit | CharacterKind::Other => Some(BREAK),
    }
}

fn simplified_text(symbols: impl IntoIterator<Item = Symbol>) -> Vec<char> {
    let mut text = Vec::from_iter(symbols.into_iter().filter_map(simplified));
    text.dedup_by(|a, b| (*a, *b) == (GAP, GAP));
    text
}

fn is_letter(character: char) -> bool {
    character != GAP && character != BREAK
}

impl NearSpellings {
    /// Each term comes with the edits that it allows. One that is more than words is left out.
    pub fn new(
        vocabulary: Arc<ModelVocabulary>,
        terms: &[(String, u8)],
        allowed: &[String],
    ) -> Self {
        let (mut nodes, mut depth) = (vec![Node::default()], 0);
        for &(ref term, edits) in terms {
            let term = simplified_text(symbols(term));
            if term.contains(&BREAK) {
                continue;
            }
            depth = depth.max(term.len() + usize::from(edits));
            let mut node = 0;
            nodes[0].most_edits = 1;
            for (&character, place) in term.iter().zip(1..) {
                let known = nodes[node].edges.iter().find(|edge| edge.0 == character);
                node = known.map(|edge| edge.1).unwrap_or_else(|| {
                    let new = nodes.len();
                    nodes[node].edges.push((character, new));
                    nodes.push(Node::default());
                    new
                });
                let here = if place <= FIRST_LETTERS { 1 } else { edits };
                nodes[node].most_edits = nodes[node].most_edits.max(here);
            }
            nodes[node].ends_within = nodes[node].ends_within.max(Some(edits));
        }
        let words = allowed.iter().map(|word| simplified_text(symbols(word)));
        let starts =
            |word: Vec<char>| (1..=word.len()).map(move |size| word[..size].iter().collect());
        let alignments = with_dropped(&nodes, vec![Alignment { node: 0, owed: None, edits: 0 }]);
        let (number, text, is_near, banned) = Default::default();
        NearSpellings {
            vocabulary,
            nodes,
            depth,
            allowed: words.flat_map(starts).collect(),
            start: Arc::new(Attempt { number, text, alignments, is_near, banned }),
            attempts: Memo::new(),
            made: AtomicU64::new(1),
            tree: OnceLock::new(),
        }
    }

    fn after(&self, alignments: &[Alignment], character: char) -> Vec<Alignment> {
        let mut next = Vec::new();
        for &Alignment { node, owed, edits } in alignments {
            let mut reach = |node: usize, owed, edits| {
                if edits <= self.nodes[node].most_edits {
                    next.push(Alignment { node, owed, edits });
                }
            };
            if let Some(owed) = owed {
                if owed == character {
                    reach(node, None, edits);
                }
                continue;
            }
            if is_letter(character) {
                reach(node, None, edits + 1);
            }
            for &(expected, child) in &self.nodes[node].edges {
                if expected == character {
                    reach(child, None, edits);
                } else if is_letter(character) && is_letter(expected) {
                    reach(child, None, edits + 1);
                    let swapped = self.nodes[child].edges.iter().find(|edge| edge.0 == character);
                    if let Some(edge) = swapped.filter(|_| edits < self.nodes[child].most_edits) {
                        reach(edge.1, Some(expected), edits + 1);
                    }
                }
            }
        }
        with_dropped(&self.nodes, next)
    }

    fn is_near(&self, text: &str, alignments: &[Alignment]) -> bool {
        let ends =
            |a: &Alignment| a.owed.is_none() && self.nodes[a.node].ends_within >= Some(a.edits);
        let is_ordinary =
            |word| self.vocabulary.has_folded_word(word) || self.allowed.contains(word);
        !text.ends_with(GAP) && alignments.iter().any(ends) && !text.split(GAP).all(is_ordinary)
    }

    fn extended(&self, attempt: &Arc<Attempt>, character: char) -> Option<Arc<Attempt>> {
        if character == GAP && attempt.text.ends_with(GAP) {
            return Some(attempt.clone());
        }
        self.attempts.get((attempt.number, character), || {
            let number = self.made.fetch_add(1, Ordering::Relaxed);
            let text = format!("{}{character}", attempt.text);
            let alignments = self.after(&attempt.alignments, character);
            let (is_near, banned) = (self.is_near(&text, &alignments), OnceLock::new());
            (!alignments.is_empty())
                .then(|| Arc::new(Attempt { number, text, alignments, is_near, banned }))
        })
    }

    /// The tokens that take the attempt to a near spelling, and end it or end with it.
    ///
    /// No near spelling lies within one token, since that would make it an ordinary word.
    pub(super) fn banned(&self, attempt: &Attempt) -> Ids {
        let find = || {
            let tree = self.tree.get_or_init(|| {
                TokenTree::new(self.vocabulary.ids().map(|id| {
                    let (mut decoder, mut all) = (Decoder::default(), Vec::new());
                    self.vocabulary
                        .bytes(id)
                        .iter()
                        .for_each(|&b| decoder.push(b, |s| all.push(s)));
                    simplified_text(all).into()
                }))
            });
            let mut banned = Vec::new();
            self.walk(
                tree.root(),
                &mut attempt.text.clone(),
                &attempt.alignments,
                false,
                &mut banned,
            );
            banned.into()
        };
        attempt.banned.get_or_init(find).clone()
    }

    fn walk(
        &self,
        branch: Branch<'_, char>,
        text: &mut String,
        alignments: &[Alignment],
        is_near: bool,
        banned: &mut Vec<u32>,
    ) {
        if is_near {
            banned.extend(branch.ending_here());
        }
        for (character, child) in branch.children() {
            if is_near && !is_letter(character) {
                banned.extend(child.ids());
            } else if character == GAP && text.ends_with(GAP) {
                self.walk(child, text, alignments, false, banned);
            } else if let next @ [_, ..] = &self.after(alignments, character)[..] {
                text.push(character);
                let is_near = self.is_near(text, next);
                self.walk(child, text, next, is_near, banned);
                text.pop();
            }
        }
    }
}

/// Adds the alignments that leave out letters of a term, and keeps the best one at each node.
fn with_dropped(nodes: &[Node], mut alignments: Vec<Alignment>) -> Vec<Alignment> {
    let mut done = 0;
    while let Some(&Alignment { node, owed, edits }) = alignments.get(done) {
        let children = nodes[node].edges.iter().map(|edge| edge.1);
        let reached = children.filter(|&child| owed.is_none() && edits < nodes[child].most_edits);
        alignments.extend(reached.map(|node| Alignment { node, owed, edits: edits + 1 }));
        done += 1;
    }
    alignments.sort_unstable();
    alignments.dedup_by_key(|alignment| (alignment.node, alignment.owed));
    alignments
}

/// Follows every near spelling that the text so far may be writing.
#[derive(Clone, Default)]
pub(super) struct NearScanner {
    pub attempts: Vec<OpenAttempt>,
}

#[derive(Clone)]
pub(super) struct OpenAttempt {
    pub attempt: Arc<Attempt>,
    /// Where it began, in the caller's units.
    pub first: usize,
    /// Where it ends, if it is a near spelling as it stands.
    last: Option<usize>,
}

impl NearScanner {
    /// Takes a symbol that follows text with this `ending`. `found` gets the first and last
    /// position of each near spelling that it ends.
    pub fn push(
        &mut self,
        near: &NearSpellings,
        (ending, symbol): (Ending, Symbol),
        position: usize,
        found: impl FnMut(usize, usize),
    ) {
        let Some(character) = simplified(symbol).filter(|_| near.depth > 0) else { return };
        if !is_letter(character) {
            self.found(found);
        } else if ending.place_of(symbol.kind) == Place::Start {
            self.attempts.push(OpenAttempt {
                attempt: near.start.clone(),
                first: position,
                last: None,
            });
        }
        self.attempts.retain_mut(|open| {
            let Some(attempt) = near.extended(&open.attempt, character) else { return false };
            (open.last, open.attempt) = (attempt.is_near.then_some(position), attempt);
            true
        });
    }

    /// Gives the near spellings that the text ends with.
    pub fn found(&self, mut found: impl FnMut(usize, usize)) {
        for open in &self.attempts {
            open.last.inspect(|&last| found(open.first, last));
        }
    }

    /// Forgets those, since a prompt may hold one.
    pub fn forgive(&mut self) {
        self.attempts.iter_mut().for_each(|open| open.last = None);
    }
}
