//! The tokens that would complete a term after a given context.

use std::sync::{Arc, OnceLock};

use crate::scanner::{PartialMatch, Scanner};
use crate::symbol::{Decoder, Ending, INVISIBLE, Symbol, is_continuation};
use crate::trie::{GAP, NodeId, Trie};
use crate::vocabulary::ModelVocabulary;

/// Partial matches are independent, so the answer is a union of lists: one for matches that start
/// inside the token, and one for each match under way. Each list is worked out on first use.
pub struct TermBans {
    vocabulary: Arc<ModelVocabulary>,
    trie: Arc<Trie>,
    /// By the scanner's `word`, and then its `ending`.
    by_ending: Vec<[OnceLock<Box<[u32]>>; 4]>,
    by_node: Vec<OnceLock<Box<[u32]>>>,
}

#[derive(Clone, Default)]
struct ScanState {
    scanner: Scanner,
    decoder: Decoder,
}

impl TermBans {
    pub fn new(vocabulary: Arc<ModelVocabulary>, trie: Arc<Trie>) -> TermBans {
        let by_node = (0..trie.size()).map(|_| OnceLock::new()).collect();
        let by_ending = (0..trie.exempt_nodes()).map(|_| Default::default()).collect();
        TermBans { vocabulary, trie, by_ending, by_node }
    }

    /// In no order, and perhaps with repeats. A word starts after the first `prompt` tokens, since
    /// the output is also shown without its prompt.
    pub fn banned(&self, context: &[u32], prompt: usize) -> Vec<u32> {
        let mut state = ScanState::default();
        // Enough for a term, and an exempt prefix before it.
        let tail = self.vocabulary.tail(context, 2 * self.trie.depth() + 1);
        for (&id, read) in tail.iter().zip(context.len() - tail.len() + 1..) {
            self.read(&mut state, id, true);
            if read == prompt {
                state.scanner.ending = Ending::Neither;
            }
        }
        // A term that is already in the prompt must not ban the next token.
        for partial in &mut state.scanner.partials {
            partial.term_end = self.resume(partial.node).term_end;
        }
        if !state.decoder.is_mid_character() {
            return self.at_character_start(&state.scanner);
        }
        // Any token but a continuation breaks the character, which is then as good as invisible.
        let mut broken = state.scanner.clone();
        let mut banned = if broken.partials.iter().any(|partial| partial.term_end.is_some()) {
            self.vocabulary.ids().collect()
        } else {
            broken.ending = Ending::Neither;
            self.at_character_start(&broken)
        };
        banned
            .retain(|&id| !self.vocabulary.bytes(id).first().is_some_and(|&b| is_continuation(b)));
        banned.extend(self.select(&state, self.vocabulary.continuations().iter().copied(), true));
        banned
    }

    fn at_character_start(&self, scanner: &Scanner) -> Vec<u32> {
        let lists = &self.by_ending[scanner.word.unwrap_or_default() as usize];
        let from_start = lists[scanner.ending as usize].get_or_init(|| {
            let scanner = Scanner { partials: Vec::new(), ..*scanner };
            let state = ScanState { scanner, ..ScanState::default() };
            self.select(&state, self.vocabulary.ids(), true)
        });
        let mut banned = from_start.to_vec();
        for partial in &scanner.partials {
            let list =
                self.by_node[partial.node as usize].get_or_init(|| self.after_node(partial.node));
            banned.extend_from_slice(list);
        }
        banned
    }

    fn after_node(&self, id: NodeId) -> Box<[u32]> {
        let mut state = ScanState::default();
        state.scanner.partials.push(self.resume(id));
        let node = self.trie.node(id);
        if node.inside_allowed_word {
            return self.select(&state, self.vocabulary.ids(), false);
        }
        let firsts = node.edges.iter().map(|edge| edge.0).chain(node.after_gap.then_some(GAP));
        let ids = firsts.flat_map(|first| self.vocabulary.starting_with(first));
        self.select(&state, ids.copied(), false)
    }

    fn resume(&self, node: NodeId) -> PartialMatch {
        PartialMatch {
            node,
            start: 0,
            term_end: self.trie.node(node).inside_allowed_word.then_some(0),
        }
    }

    fn select(&self, from: &ScanState, ids: impl Iterator<Item = u32>, starts: bool) -> Box<[u32]> {
        let mut state = from.clone();
        let writes_term = |&id: &u32| {
            state.scanner.partials.clone_from(&from.scanner.partials);
            (state.scanner.ending, state.scanner.word) = (from.scanner.ending, from.scanner.word);
            state.decoder = from.decoder;
            let ends_on_term = |partial: &PartialMatch| {
                partial.term_end.is_some() && !self.trie.node(partial.node).inside_allowed_word
            };
            self.read(&mut state, id, starts) || state.scanner.partials.iter().any(ends_on_term)
        };
        ids.filter(writes_term).collect()
    }

    /// Scan one token, starting new matches only if `starts`. True if it writes a term.
    fn read(&self, state: &mut ScanState, id: u32, starts: bool) -> bool {
        let ScanState { scanner, decoder } = state;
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
