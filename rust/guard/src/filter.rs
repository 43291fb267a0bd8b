//! Finds terms in a stream, and holds back only the text that may yet turn out to be one.

use std::sync::Arc;

use crate::scanner::Scanner;
use crate::symbol::{INVISIBLE, Kind, Symbol, fold, symbols};
use crate::trie::Trie;

/// Safe text, or `None` where words were cut out.
pub type Piece = Option<String>;

pub struct TermFilter {
    trie: Arc<Trie>,
    scanner: Scanner,
    /// The characters not yet released, each with whether it is part of a word.
    held: Vec<(char, bool)>,
    /// The position of the first of them.
    released: usize,
    /// First and last position of each term found among them.
    terms: Vec<(usize, usize)>,
    /// The last character given up was cut out; and so must the rest of its word be.
    in_cut: bool,
    in_cut_word: bool,
}

impl TermFilter {
    /// A term may begin in the prompt. The output's start is a word start all the same, since
    /// readers see the output apart.
    pub fn new(trie: Arc<Trie>, prompt: &str) -> TermFilter {
        let mut scanner = Scanner::default();
        for symbol in symbols(prompt).into_iter().chain([INVISIBLE]) {
            scanner.push(&trie, symbol, 0, |_, _| ());
        }
        let (held, terms) = (Vec::new(), Vec::new());
        TermFilter { trie, scanner, held, released: 0, terms, in_cut: false, in_cut_word: false }
    }

    pub fn feed(&mut self, text: &str) -> Vec<Piece> {
        for character in text.chars() {
            let mut in_word = false;
            fold(character, |symbol| {
                in_word = matches!(symbol.kind, Kind::Letter | Kind::Digit | Kind::Mark);
                self.scan(symbol);
            });
            self.held.push((character, in_word));
        }
        // A walk that is excused and leads to no other term needs nothing held.
        let trie = &self.trie;
        let open = self.scanner.walks.iter();
        let open = open.filter(|walk| walk.debt.is_some() || trie.node(walk.node).toward_term);
        let first = open.map(|walk| walk.start).min();
        self.release(first.map_or(self.held.len(), |start| start.saturating_sub(self.released)))
    }

    pub fn finish(&mut self) -> Vec<Piece> {
        self.scan(INVISIBLE);
        self.release(self.held.len())
    }

    fn scan(&mut self, symbol: Symbol) {
        let (position, terms) = (self.released + self.held.len(), &mut self.terms);
        self.scanner.push(&self.trie, symbol, position, |first, last| terms.push((first, last)));
    }

    fn release(&mut self, count: usize) -> Vec<Piece> {
        let mut pieces: Vec<Piece> = Vec::new();
        self.terms.sort_unstable();
        let mut terms = self.terms.iter().peekable();
        let mut cut_until = 0;
        for (position, (character, in_word)) in (self.released..).zip(self.held.drain(..count)) {
            while let Some(&(_, last)) = terms.next_if(|term| term.0 <= position) {
                cut_until = cut_until.max(last + 1);
            }
            let cut = position < cut_until || (self.in_cut_word && in_word);
            match pieces.last_mut() {
                _ if cut && self.in_cut => {}
                _ if cut => pieces.push(None),
                Some(Some(text)) => text.push(character),
                _ => pieces.push(Some(character.into())),
            }
            (self.in_cut, self.in_cut_word) = (cut, cut && in_word);
        }
        self.released += count;
        self.terms.retain(|term| term.1 >= self.released);
        pieces
    }
}
