//! Copies that are only wrapped, indented or quoted in another way than the corpus has them.
//!
//! Now and then a *survey* unwraps the end of a text, and looks up its longest matches, the seeds.
//! The documents around them are compared with the text, both without layout. A source that
//! matches up to the end of the text is then followed, which takes no further calls to the index.

use std::sync::Arc;

use memindex_text::Encoder;

use super::{Lookup, encode};
use crate::Result;
use crate::runs::last;
use crate::token_tree::TokenTree;

/// A shorter copy fits on one line, where it is exact.
const SHORTEST_WINDOW: usize = 12;

/// In bytes, without layout. A longer token passes the limit, and the copy is stopped after it.
const LONGEST_TOKEN: usize = 24;

/// One place of a short exact match.
pub struct Seed {
    /// The run that was searched, and the token of it where the match starts.
    pub run: usize,
    pub start: usize,
    /// Where the match starts in the corpus, and among the tokens that were read around it.
    pub place: (usize, usize),
    pub anchor: usize,
}

/// Whitespace, and the marks with which lines are quoted or made into comments.
fn is_layout(byte: u8) -> bool {
    matches!(
        byte,
        b'\t'
            ..=b'\r'
                | b' '
                | b'>'
                | b'#'
                | b'*'
                | b'/'
                | b'|'
                | b';'
                | b'%'
                | b'-'
                | b'"'
                | b'\''
                | b'`'
    )
}

/// In lower case too, so that it serves a folded index.
fn without_layout(text: &[u8]) -> impl DoubleEndedIterator<Item = u8> {
    text.iter().filter(|&&byte| !is_layout(byte)).map(u8::to_ascii_lowercase)
}

/// With one space for each run of whitespace, and for the marks that start a line.
fn unwrapped(text: &[u8]) -> Vec<u8> {
    let (mut plain, mut starts_line) = (Vec::with_capacity(text.len()), false);
    for &byte in text {
        starts_line = byte == b'\n' || byte == b'\r' || (starts_line && is_layout(byte));
        if !starts_line && !byte.is_ascii_whitespace() {
            plain.push(byte);
        } else if plain.last() != Some(&b' ') {
            plain.push(b' ');
        }
    }
    plain
}

#[derive(Clone)]
struct Source {
    /// A stretch of a document, without layout.
    passage: Arc<[u8]>,
    /// How far the text has followed it.
    at: usize,
    /// Where the copy would be a window long.
    limit: usize,
}

#[derive(Clone, Default)]
pub(super) struct Follower {
    sources: Vec<Source>,
    /// Tokens until the next survey.
    wait: usize,
}

impl Follower {
    /// How many bytes more would make a copy of `count` sources.
    fn distance(&self, count: usize) -> usize {
        let mut distances =
            Vec::from_iter(self.sources.iter().map(|s| s.limit.saturating_sub(s.at)));
        distances.sort_unstable();
        distances.get(count - 1).copied().unwrap_or(usize::MAX)
    }
}

pub(super) struct Layouts {
    window: usize,
    min_count: usize,
    /// The model's tokens, without layout.
    tree: TokenTree<u8>,
    /// The index's.
    corpus_tokens: Vec<Box<[u8]>>,
}

impl Layouts {
    pub fn new(encoder: Encoder<'_>, tokens: &[&[u8]], window: usize, min_count: usize) -> Layouts {
        let key = |token| without_layout(token).collect();
        let tree = TokenTree::new(tokens.iter().copied().map(key));
        let corpus_tokens = encoder.engine.token_bytes().iter().map(key).collect();
        Layouts { window, min_count, tree, corpus_tokens }
    }

    /// Takes text of about so many tokens. True if it completes a copy, or goes on with one.
    pub fn advance(&self, follower: &mut Follower, text: &[u8], tokens: usize) -> bool {
        follower.wait = follower.wait.saturating_sub(tokens);
        let mut copies = 0;
        follower.sources.retain_mut(|source| {
            let was_short = source.at < source.limit;
            let follows = without_layout(text).all(|byte| {
                let is_next = source.passage.get(source.at) == Some(&byte);
                source.at += usize::from(is_next);
                is_next
            });
            copies += usize::from(source.at >= source.limit && (follows || was_short));
            follows
        });
        copies >= self.min_count
    }

    /// The tokens that follow the sources up to their limits, or past them.
    pub fn banned(&self, follower: &Follower) -> Vec<u32> {
        let mut banned = Vec::new();
        let is_near = |source: &&Source| source.limit < source.at + LONGEST_TOKEN;
        for Source { passage, at, limit } in follower.sources.iter().filter(is_near) {
            let mut branch = self.tree.root();
            for (&byte, end) in passage[*at..].iter().zip(at + 1..) {
                let Some(next) = branch.child(byte) else { break };
                branch = next;
                banned.extend(branch.ending_here().filter(|_| end >= *limit));
            }
        }
        banned.sort_unstable();
        let repeats = banned.chunk_by(u32::eq).filter(|same| same.len() >= self.min_count);
        repeats.map(|same| same[0]).collect()
    }

    /// If a follower is due, finds new sources for it and for those that soon will be.
    pub fn survey<T>(
        &self,
        mut followers: Vec<(&mut Follower, T)>,
        spell: impl Fn(T) -> Vec<u8>,
        lookup: &Lookup<'_>,
    ) -> Result<()> {
        if self.window < SHORTEST_WINDOW || followers.iter().all(|(follower, _)| follower.wait > 0)
        {
            return Ok(());
        }
        // A copy gets three tries before it is a window long.
        let period = self.window / 3;
        followers.retain(|(follower, _)| follower.wait <= period / 2);
        let (followers, texts): (Vec<_>, Vec<_>) =
            followers.into_iter().map(|(follower, text)| (follower, spell(text))).unzip();
        let ends = texts.iter().map(|text| {
            last(&unwrapped(last(text, 8 * self.window)), 3 * self.window).trim_ascii_end().to_vec()
        });
        let runs = encode(lookup.encoder, &Vec::from_iter(ends))?;
        let (seeds, surroundings) = lookup.corpus.seeds(runs.clone())?;
        let mut seeds = seeds.iter().zip(surroundings.iter()).peekable();
        for (run, (follower, text)) in followers.into_iter().zip(texts).enumerate() {
            let (mut found, mut places) = (Follower::default(), Vec::new());
            let has_seeds = seeds.peek().is_some_and(|(seed, _)| seed.run == run);
            let text = Vec::from_iter(without_layout(if has_seeds { &text } else { &[] }));
            while let Some((seed, tokens)) = seeds.next_if(|(seed, _)| seed.run == run) {
                let size = runs[run][seed.start..].iter().map(|&id| self.key(id).len()).sum();
                let Some(start) = text.len().checked_sub(size) else { continue };
                let Some((source, reached)) = self.align(text.split_at(start), tokens, seed.anchor)
                else {
                    continue;
                };
                let place = (seed.place.0, seed.place.1 + reached);
                if !places.contains(&place) {
                    places.push(place);
                    found.sources.push(source);
                }
            }
            if found.distance(self.min_count) <= follower.distance(self.min_count) {
                *follower = found;
            }
            follower.wait = period;
        }
        Ok(())
    }

    /// The source, if `after` follows the tokens from `anchor` on, and how many of them it takes.
    fn align(
        &self,
        (before, after): (&[u8], &[u8]),
        tokens: &[u32],
        anchor: usize,
    ) -> Option<(Source, usize)> {
        let (mut rest, mut reached) = (after, 0);
        while !rest.is_empty() {
            let key = self.key(*tokens.get(anchor + reached)?);
            let shared = key.len().min(rest.len());
            rest = rest.strip_prefix(&key[..shared])?;
            reached += 1;
        }
        // Tokens that are only layout do not count toward the limit.
        let (mut text, mut ends, mut start) = (Vec::new(), vec![0], 0);
        for (number, key) in tokens.iter().map(|&id| self.key(id)).enumerate() {
            if number == anchor {
                start = text.len();
            }
            text.extend_from_slice(key);
            ends.extend((!key.is_empty()).then_some(text.len()));
        }
        let pairs = text[..start].iter().rev().zip(before.iter().rev());
        let matched = pairs.take_while(|(a, b)| a == b).count();
        let limit = *ends.get(ends.partition_point(|&end| end < start - matched) + self.window)?;
        Some((Source { passage: text.into(), at: start + after.len(), limit }, reached))
    }

    fn key(&self, id: u32) -> &[u8] {
        self.corpus_tokens.get(id as usize).map_or(&[], |key| key)
    }
}
