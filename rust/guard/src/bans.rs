//! The tokens that would complete a term after a given context.

use std::sync::{Arc, OnceLock};

use crate::scanner::{Scanner, Walk};
use crate::symbol::{Decoder, INVISIBLE, Run, Symbol, is_continuation};
use crate::trie::{GAP, NodeId, Trie};
use crate::vocabulary::Vocabulary;

/// Walks are independent, so the answer is a union of lists: one for walks that start inside the
/// token, and one for each walk under way. Each list is worked out on first use.
pub struct TermBans {
    vocabulary: Arc<Vocabulary>,
    trie: Arc<Trie>,
    /// By the scanner's word, and then its run.
    by_ending: Vec<[OnceLock<Box<[u32]>>; 4]>,
    by_node: Vec<OnceLock<Box<[u32]>>>,
}

#[derive(Clone, Default)]
struct State {
    scanner: Scanner,
    decoder: Decoder,
}

impl TermBans {
    pub fn new(vocabulary: Arc<Vocabulary>, trie: Arc<Trie>) -> TermBans {
        let by_node = (0..trie.size()).map(|_| OnceLock::new()).collect();
        let by_ending = (0..trie.shield_nodes()).map(|_| Default::default()).collect();
        TermBans { vocabulary, trie, by_ending, by_node }
    }

    /// In no order, and perhaps with repeats. A word starts after the first `prompt` tokens, since
    /// readers see the output apart.
    pub fn banned(&self, context: &[u32], prompt: usize) -> Vec<u32> {
        let mut state = State::default();
        // Enough for a term, and a shield before it.
        let tail = self.vocabulary.tail(context, 2 * self.trie.depth() + 1);
        for (&id, read) in tail.iter().zip(context.len() - tail.len() + 1..) {
            self.read(&mut state, id, true);
            if read == prompt {
                state.scanner.run = Run::Neither;
            }
        }
        // A term in the prompt is not the next token's doing.
        for walk in &mut state.scanner.walks {
            walk.debt = self.resume(walk.node).debt;
        }
        if !state.decoder.is_mid_character() {
            return self.at_character_start(&state.scanner);
        }
        // Any token but a continuation breaks the character, which is then as good as invisible.
        let mut broken = state.scanner.clone();
        let mut banned = if broken.walks.iter().any(|walk| walk.debt.is_some()) {
            self.vocabulary.ids().collect()
        } else {
            broken.run = Run::Neither;
            self.at_character_start(&broken)
        };
        banned
            .retain(|&id| !self.vocabulary.bytes(id).first().is_some_and(|&b| is_continuation(b)));
        banned.extend(self.select(&state, self.vocabulary.continuations().iter().copied(), true));
        banned
    }

    fn at_character_start(&self, scanner: &Scanner) -> Vec<u32> {
        let by_run = &self.by_ending[scanner.word.unwrap_or_default() as usize];
        let fresh = by_run[scanner.run as usize].get_or_init(|| {
            let scanner = Scanner { walks: Vec::new(), ..*scanner };
            let state = State { scanner, ..State::default() };
            self.select(&state, self.vocabulary.ids(), true)
        });
        let mut banned = fresh.to_vec();
        for walk in &scanner.walks {
            let list = self.by_node[walk.node as usize].get_or_init(|| self.after_node(walk.node));
            banned.extend_from_slice(list);
        }
        banned
    }

    fn after_node(&self, id: NodeId) -> Box<[u32]> {
        let mut state = State::default();
        state.scanner.walks.push(self.resume(id));
        let node = self.trie.node(id);
        if node.midway {
            return self.select(&state, self.vocabulary.ids(), false);
        }
        let firsts = node.edges.iter().map(|edge| edge.0).chain(node.after_gap.then_some(GAP));
        let ids = firsts.flat_map(|first| self.vocabulary.starting_with(first));
        self.select(&state, ids.copied(), false)
    }

    fn resume(&self, node: NodeId) -> Walk {
        Walk { node, start: 0, debt: self.trie.node(node).midway.then_some(0) }
    }

    fn select(&self, from: &State, ids: impl Iterator<Item = u32>, starts: bool) -> Box<[u32]> {
        let mut state = from.clone();
        let offends = |&id: &u32| {
            state.scanner.walks.clone_from(&from.scanner.walks);
            (state.scanner.run, state.scanner.word) = (from.scanner.run, from.scanner.word);
            state.decoder = from.decoder;
            let unpaid = |walk: &Walk| walk.debt.is_some() && !self.trie.node(walk.node).midway;
            self.read(&mut state, id, starts) || state.scanner.walks.iter().any(unpaid)
        };
        ids.filter(offends).collect()
    }

    /// Scan one token, with new walks only if `starts`. True if a term came out with no excuse.
    fn read(&self, state: &mut State, id: u32, starts: bool) -> bool {
        let State { scanner, decoder } = state;
        let mut found = false;
        let mut take = |symbol: Symbol| match starts {
            true => scanner.push(&self.trie, symbol, 0, |_, _| found = true),
            false => scanner.advance(&self.trie, symbol, 0, |_, _| found = true),
        };
        let bytes = self.vocabulary.bytes(id);
        if bytes.is_empty() {
            take(INVISIBLE);
        }
        for &byte in bytes {
            decoder.push(byte, &mut take);
        }
        found
    }
}
