//! The tokens that would complete a term after a given context.

use std::sync::{Arc, OnceLock};

use super::Memo;
use super::near::{NearScanner, NearSpellings};
use super::scanner::{PartialMatch, Scanner};
use super::trie::{GAP, NodeId, Trie};
use crate::symbol::{
    CharacterKind, Decoder, Ending, INVISIBLE, NUMBER_PUNCTUATION, Symbol, is_continuation,
};
use crate::{Ids, ModelVocabulary};

/// Partial matches are independent, so the answer is a union of lists: one for matches that start
/// inside the token, and one for each match under way. Each list is worked out on first use.
pub struct TermBans {
    vocabulary: Arc<ModelVocabulary>,
    pub(super) trie: Trie,
    pub(super) near: NearSpellings,
    /// By the scanner's `word`, and then its `ending`.
    by_ending: Vec<[OnceLock<Ids>; 4]>,
    by_node: Vec<OnceLock<Ids>>,
    inside_character: Memo<ScanState, Ids>,
}

#[derive(Clone, Default, Hash, PartialEq, Eq)]
struct ScanState {
    scanner: Scanner,
    decoder: Decoder,
}

/// What the tokens so far may be spelling.
#[derive(Clone, Default)]
pub(crate) struct TermState {
    exact: ScanState,
    near: NearScanner,
}

impl TermBans {
    pub fn new(vocabulary: Arc<ModelVocabulary>, trie: Trie, near: NearSpellings) -> TermBans {
        let by_node = (0..trie.size()).map(|_| OnceLock::new()).collect();
        let by_ending = (0..trie.exempt_nodes()).map(|_| Default::default()).collect();
        TermBans { vocabulary, trie, near, by_ending, by_node, inside_character: Memo::new() }
    }

    /// The tokens that are a term by themselves, ascending.
    pub fn whole_tokens(&self) -> Ids {
        self.starting_inside(&Scanner::default())
    }

    /// Enough letters, digits and signs for a term, and an exempt prefix before it.
    pub(crate) fn characters(&self) -> usize {
        2 * self.trie.depth().max(self.near.depth) + 1
    }

    /// A word starts after the prompt, since the output is also shown without it.
    pub(crate) fn advance(&self, state: &mut TermState, id: u32, ends_prompt: bool) {
        self.read_near(&mut state.near, &state.exact, id);
        self.read(&mut state.exact, id, true);
        let scanner = &mut state.exact.scanner;
        if ends_prompt {
            scanner.ending = Ending::Neither;
        }
        // A term that is already in the prompt must not ban the next token.
        state.near.forgive();
        for partial in &mut scanner.partials {
            *partial = self.resume(partial.node);
        }
    }

    /// Gives `ban` lists of the tokens that may not come next. They may overlap.
    pub(crate) fn banned(&self, state: &TermState, mut ban: impl FnMut(Ids)) {
        let mut ban = |ids: Ids| {
            if !ids.is_empty() {
                ban(ids);
            }
        };
        let TermState { exact, near } = state;
        near.attempts.iter().for_each(|open| ban(self.near.banned(&open.attempt)));
        if !exact.decoder.is_mid_character() {
            return self.at_character_start(&exact.scanner, ban);
        }
        ban(self.inside_character.get(exact.clone(), || self.mid_character(exact)));
        if !near.attempts.is_empty() {
            let ends_near = |&id: &u32| self.read_near(&mut near.clone(), exact, id);
            ban(self.vocabulary.continuations().iter().copied().filter(ends_near).collect());
        }
    }

    fn mid_character(&self, state: &ScanState) -> Ids {
        // Any token but a continuation breaks the character, which is then as good as invisible.
        let mut banned = Vec::new();
        if state.scanner.partials.iter().any(|partial| partial.term_end.is_some()) {
            banned.extend(self.vocabulary.ids());
        } else {
            let broken = Scanner { ending: Ending::Neither, ..state.scanner.clone() };
            self.at_character_start(&broken, |ids| banned.extend_from_slice(&ids));
        }
        banned
            .retain(|&id| !self.vocabulary.bytes(id).first().is_some_and(|&b| is_continuation(b)));
        let continuations = self.vocabulary.continuations().iter().copied();
        banned.extend_from_slice(&self.select(state, continuations, true));
        banned.into()
    }

    fn at_character_start(&self, scanner: &Scanner, mut ban: impl FnMut(Ids)) {
        ban(self.starting_inside(scanner));
        for &PartialMatch { node, .. } in &scanner.partials {
            ban(self.by_node[node as usize].get_or_init(|| self.after_node(node)).clone());
        }
    }

    /// The tokens that hold all of a term.
    fn starting_inside(&self, scanner: &Scanner) -> Ids {
        let lists = &self.by_ending[scanner.word.unwrap_or_default() as usize];
        let find = || {
            let scanner = Scanner { partials: Vec::new(), ..*scanner };
            let state = ScanState { scanner, ..ScanState::default() };
            self.select(&state, self.vocabulary.ids(), true)
        };
        lists[scanner.ending as usize].get_or_init(find).clone()
    }

    /// Scan one token that follows `before`. True if it writes a near spelling, or ends on one.
    fn read_near(&self, scanner: &mut NearScanner, before: &ScanState, id: u32) -> bool {
        let (mut decoder, mut ending, mut found) = (before.decoder, before.scanner.ending, false);
        self.decode(&mut decoder, id, |symbol| {
            scanner.push(&self.near, (ending, symbol), 0, |_, _| found = true);
            ending = ending.then(symbol.kind);
        });
        scanner.found(|_, _| found = true);
        found
    }

    fn after_node(&self, id: NodeId) -> Ids {
        let mut state = ScanState::default();
        state.scanner.partials.push(self.resume(id));
        let node = self.trie.node(id);
        if node.inside_allowed_word || node.initial.is_some() {
            return self.select(&state, self.vocabulary.ids(), false);
        }
        let passed = NUMBER_PUNCTUATION.into_iter().filter(|_| node.inside_number);
        let passed = passed.map(|character| Symbol { kind: CharacterKind::Other, character });
        let passed = passed.chain((node.after_gap || node.inside_number).then_some(GAP));
        let firsts = node.edges.iter().map(|edge| edge.0).chain(passed);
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

    fn select(&self, from: &ScanState, ids: impl Iterator<Item = u32>, starts: bool) -> Ids {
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
        self.decode(decoder, id, |symbol| match starts {
            true => scanner.push(&self.trie, symbol, 0, |_, _| found = true),
            false => scanner.advance(&self.trie, symbol, 0, |_, _| found = true),
        });
        found
    }

    fn decode(&self, decoder: &mut Decoder, id: u32, mut take: impl FnMut(Symbol)) {
        let bytes = self.vocabulary.bytes(id);
        if bytes.is_empty() {
            take(INVISIBLE);
        }
        for &byte in bytes {
            decoder.push(byte, &mut take);
        }
    }
}
