//! Finds terms in a stream, and holds back only the text that may yet turn out to be one.

use std::sync::Arc;

use super::TermBans;
use super::near::NearScanner;
use super::scanner::Scanner;
use crate::symbol::{CharacterKind, INVISIBLE, Symbol, fold, symbols};

/// Safe text, or `None` where words were cut out.
pub type Output = Option<String>;

struct Held {
    character: char,
    in_word: bool,
    /// Where a cut that starts here must start. That is earlier if this character follows a term in
    /// a longer word: cutting only the "Ardent" of "cowArdent" would leave "cow".
    cut_from: usize,
}

pub struct TermFilter {
    bans: Arc<TermBans>,
    scanner: Scanner,
    near: NearScanner,
    /// The characters not yet released.
    held: Vec<Held>,
    /// The position of the first of them.
    released: usize,
    /// First and last position of each term found among them.
    terms: Vec<(usize, usize)>,
    /// Whether the last character released was cut out.
    in_cut: bool,
    /// Whether it was also part of a word, whose rest is then cut out too.
    in_cut_word: bool,
}

impl TermFilter {
    /// A term may begin in the prompt. The output's start is a word start all the same, since
    /// the output is also shown without its prompt.
    pub fn new(bans: Arc<TermBans>, prompt: &str) -> TermFilter {
        let (scanner, near, held, released, terms, in_cut, in_cut_word) = Default::default();
        let mut filter =
            TermFilter { bans, scanner, near, held, released, terms, in_cut, in_cut_word };
        symbols(prompt).into_iter().chain([INVISIBLE]).for_each(|symbol| filter.scan(symbol));
        filter.terms.clear();
        filter.near.forgive();
        filter
    }

    pub fn feed(&mut self, text: &str) -> Vec<Output> {
        for character in text.chars() {
            let after_term =
                self.scanner.partials.iter().filter(|partial| partial.term_end.is_some());
            let mut cut_from = after_term.map(|partial| self.cut_from(partial.start)).min();
            self.near.found(|first, _| {
                cut_from = cut_from.into_iter().chain([self.cut_from(first)]).min();
            });
            let cut_from = cut_from.unwrap_or(self.released + self.held.len());
            let mut in_word = false;
            fold(character, |symbol| {
                in_word = matches!(
                    symbol.kind,
                    CharacterKind::Letter
                        | CharacterKind::Capital
                        | CharacterKind::Digit
                        | CharacterKind::Mark
                );
                self.scan(symbol);
            });
            self.held.push(Held { character, in_word, cut_from });
        }
        // A match that became a longer word, and leads to no other term, needs nothing held.
        let trie = &self.bans.trie;
        let open = self.scanner.partials.iter();
        let open = open
            .filter(|partial| partial.term_end.is_some() || trie.node(partial.node).toward_term);
        let first =
            open.map(|partial| partial.start).chain(self.near.attempts.iter().map(|a| a.first));
        let first = first.map(|start| self.cut_from(start)).min();
        self.release(first.map_or(self.held.len(), |start| start.saturating_sub(self.released)))
    }

    pub fn finish(&mut self) -> Vec<Output> {
        self.scan(INVISIBLE);
        self.near.found(|first, last| self.terms.push((first, last)));
        self.release(self.held.len())
    }

    fn cut_from(&self, start: usize) -> usize {
        let held = start.checked_sub(self.released).and_then(|place| self.held.get(place));
        held.map_or(start, |held| held.cut_from)
    }

    fn scan(&mut self, symbol: Symbol) {
        let (position, terms) = (self.released + self.held.len(), &mut self.terms);
        let mut found = |first, last| terms.push((first, last));
        self.near.push(&self.bans.near, (self.scanner.ending, symbol), position, &mut found);
        self.scanner.push(&self.bans.trie, symbol, position, found);
    }

    fn release(&mut self, count: usize) -> Vec<Output> {
        let mut pieces: Vec<Output> = Vec::new();
        self.terms = self.terms.iter().map(|&(first, last)| (self.cut_from(first), last)).collect();
        self.terms.sort_unstable();
        let mut terms = self.terms.iter().peekable();
        let mut cut_until = 0;
        for (position, held) in (self.released..).zip(self.held.drain(..count)) {
            let Held { character, in_word, .. } = held;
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
