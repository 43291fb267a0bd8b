//! Follows every term that the text so far may be spelling.

use crate::symbol::{Kind, Place, Run, Symbol};
use crate::trie::{GAP, NodeId, SHIELDS, Trie};

/// A walk through the trie from where a term may have started.
#[derive(Clone, Copy)]
pub struct Walk {
    pub node: NodeId,
    /// Where it began, in the caller's units.
    pub start: usize,
    /// Where the term that it owes for was completed.
    pub debt: Option<usize>,
}

#[derive(Clone, Default)]
pub struct Scanner {
    pub walks: Vec<Walk>,
    pub run: Run,
    /// The word so far, while it begins as some shield does.
    pub word: Option<NodeId>,
}

impl Scanner {
    /// Take the symbol at `position`. `found` gets the first and last position of each term that
    /// no longer word can now excuse.
    pub fn push(
        &mut self,
        trie: &Trie,
        symbol: Symbol,
        position: usize,
        found: impl FnMut(usize, usize),
    ) {
        let place = self.run.place_of(symbol.kind);
        let word = if place == Place::Start { Some(SHIELDS) } else { self.word };
        self.word = word.and_then(|node| trie.node(node).child(symbol));
        let shielded = self.word.is_some_and(|node| trie.node(node).completes);
        for node in Trie::roots(place) {
            if !shielded && trie.node(node).child(symbol).is_some() {
                self.walks.push(Walk { node, start: position, debt: None });
            }
        }
        self.advance(trie, symbol, position, found);
    }

    /// As `push`, but no new walk starts.
    pub fn advance(
        &mut self,
        trie: &Trie,
        symbol: Symbol,
        position: usize,
        mut found: impl FnMut(usize, usize),
    ) {
        self.run = self.run.then(symbol.kind);
        let old = self.walks.len();
        for number in 0..old {
            let walk = self.walks[number];
            let node = trie.node(walk.node);
            let is_gap = symbol.kind == Kind::Gap;
            let literal = node.child(symbol);
            let carried = literal.is_some_and(|next| trie.node(next).toward_excuse);
            if let (false, Some(end)) = (carried, walk.debt) {
                found(walk.start, end);
            }
            let across = node.child(GAP).filter(|_| is_gap && symbol != GAP);
            for (next, carried) in [(literal, carried), (across, false)] {
                let Some(node) = next else { continue };
                let reached = trie.node(node);
                let debt = match reached.completes {
                    true => Some(position),
                    false => walk.debt.filter(|_| carried && !reached.excuses),
                };
                self.keep(old, Walk { node, debt, ..walk });
            }
            if symbol.kind == Kind::Invisible {
                self.keep(old, Walk { debt: None, ..walk });
            } else if is_gap && node.after_gap {
                self.keep(old, walk);
            }
        }
        self.walks.drain(..old);
    }

    /// Of two walks at one node the earlier stays, so their number is bounded.
    fn keep(&mut self, first_new: usize, walk: Walk) {
        if self.walks[first_new..].iter().all(|kept| kept.node != walk.node) {
            self.walks.push(walk);
        }
    }
}
