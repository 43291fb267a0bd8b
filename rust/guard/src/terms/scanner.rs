//! Follows every term that the text so far may be spelling.

use super::trie::{EXEMPT_ROOT, GAP, NodeId, Trie};
use crate::symbol::{CharacterKind, Ending, NUMBER_PUNCTUATION, Place, Symbol};

/// The text from some position on, which so far follows the trie.
#[derive(Clone, Copy, Hash, PartialEq, Eq)]
pub struct PartialMatch {
    pub node: NodeId,
    /// Where it began, in the caller's units.
    pub start: usize,
    /// Where it passed the end of a term, if that may yet turn out to be part of a longer word.
    pub term_end: Option<usize>,
}

#[derive(Clone, Default, Hash, PartialEq, Eq)]
pub struct Scanner {
    pub partials: Vec<PartialMatch>,
    pub ending: Ending,
    /// The word so far, while it follows some exempt prefix.
    pub word: Option<NodeId>,
}

impl Scanner {
    /// Take the symbol at `position`. `found` gets the first and last position of each term that
    /// can no longer become part of a longer word.
    pub fn push(
        &mut self,
        trie: &Trie,
        symbol: Symbol,
        position: usize,
        found: impl FnMut(usize, usize),
    ) {
        let place = self.ending.place_of(symbol.kind);
        let word = if place == Place::Start { Some(EXEMPT_ROOT) } else { self.word };
        self.word = word.and_then(|node| trie.node(node).child(symbol));
        let is_exempt = self.word.is_some_and(|node| trie.node(node).ends_term);
        for node in Trie::roots(place) {
            if !is_exempt && trie.node(node).child(symbol).is_some() {
                self.partials.push(PartialMatch { node, start: position, term_end: None });
            }
        }
        self.advance(trie, symbol, position, found);
    }

    /// As `push`, but no new match starts.
    pub fn advance(
        &mut self,
        trie: &Trie,
        symbol: Symbol,
        position: usize,
        mut found: impl FnMut(usize, usize),
    ) {
        self.ending = self.ending.then(symbol.kind);
        let old = self.partials.len();
        for number in 0..old {
            let partial = self.partials[number];
            let node = trie.node(partial.node);
            let is_gap = symbol.kind == CharacterKind::Gap;
            let literal = node.child(symbol);
            let continues_word = literal.is_some_and(|next| trie.node(next).toward_longer_word);
            if let (false, Some(end)) = (continues_word, partial.term_end) {
                found(partial.start, end);
            }
            let across = node.child(GAP).filter(|_| is_gap && symbol != GAP);
            let initial = node.initial.filter(|_| symbol.kind == CharacterKind::Capital);
            let nexts = [(literal, continues_word), (across, false), (initial, false)];
            for (next, continues_word) in nexts {
                let Some(node) = next else { continue };
                let reached = trie.node(node);
                let term_end = match reached.ends_term {
                    true => Some(position),
                    false => {
                        partial.term_end.filter(|_| continues_word && !reached.ends_longer_word)
                    }
                };
                self.keep(old, PartialMatch { node, term_end, ..partial });
            }
            if symbol.kind == CharacterKind::Invisible {
                self.keep(old, PartialMatch { term_end: None, ..partial });
            } else if is_gap && node.after_gap {
                self.keep(old, partial);
            } else if node.inside_number
                && (is_gap || NUMBER_PUNCTUATION.contains(&symbol.character))
            {
                self.keep(old, PartialMatch { term_end: None, ..partial });
            }
        }
        self.partials.drain(..old);
    }

    /// Of two matches at one node only the earlier is kept, so their number is bounded.
    fn keep(&mut self, first_new: usize, partial: PartialMatch) {
        if self.partials[first_new..].iter().all(|kept| kept.node != partial.node) {
            self.partials.push(partial);
        }
    }
}
