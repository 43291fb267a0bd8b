//! Finds a string in the documents' decoded text, whichever tokens spell it there.
//!
//! One character of the string is the *anchor*. In each occurrence exactly one token holds the
//! anchor's first byte. So the search starts from every token that could (the *seeds*), and grows
//! each to the right and the left, keeping only the runs of tokens that the shard has. The first
//! and last token may reach past the string's ends.
//!
//! For `mutex_lock` with the anchor `_`, the seeds are `_` and perhaps `_lo`, `x_` or `_locked`.
//! `_` grows into `_` `lock`, `_` `lo`, `_` `l` and so on, and most of those soon end. When only a
//! few occurrences of a run are left, the rest of the string is compared with the text itself.
//!
//! `pattern` says which bytes fit, `vocabulary` which tokens, and `walk` which runs of tokens.
//! `prepared` holds what one string needs, and can also find it by reading a stretch of text.

mod pattern;
mod prepared;
mod vocabulary;
mod walk;

use pattern::{Edge, Pattern, Side, State, word_edge};
pub(super) use prepared::{PART_OCCURRENCES, Prepared, divided};
pub use vocabulary::Vocabulary;
pub(super) use walk::{Match, States};

use super::places::Places;
use super::{Searcher, Stop};
use crate::machine::pager::Pager;
use crate::machine::parallel;
use crate::shard::Shard;
use crate::{Error, Result};

/// The longest string that can be sought, in bytes.
const MAX_STRING_BYTES: usize = 1 << 24;
/// The bytes beyond its two ends that a search may read.
const EDGE_BYTES: usize = 8;
/// The anchor is among the first characters, since growing leftwards is the slower way.
const LAST_ANCHOR: usize = 64;
/// Very many tokens fit near an end of the string, so the anchor keeps this far from both.
const ANCHOR_MARGIN: usize = 4;
/// Places whose confirming in the text repays starting a thread.
const LARGE_MATCH: usize = 1 << 12;

/// A batch of strings to find, as `grep -F` would. The empty string occurs nowhere.
#[derive(Clone, Copy)]
pub struct Strings<'a> {
    pub vocabulary: &'a Vocabulary,
    pub texts: &'a [String],
    /// Not where the string starts or ends inside a longer word.
    pub words: bool,
    /// By Unicode's simple case folding.
    pub ignore_case: bool,
}

impl Strings<'_> {
    /// The byte at which the anchor starts: that of a character that few tokens hold.
    fn anchor(&self, text: &str) -> usize {
        let starts: Vec<_> = text.char_indices().map(|(at, _)| at).take(LAST_ANCHOR).collect();
        if starts.len() <= 2 {
            return 0;
        }
        let margin = ANCHOR_MARGIN.min((starts.len() - 1) / 2);
        let inner = starts[margin..starts.len() - margin].iter().copied();
        inner.min_by_key(|&at| self.vocabulary.frequency(text.as_bytes()[at])).unwrap_or(0)
    }

    /// `left_edge` is for a string that does not start with a whole word.
    fn pattern(&self, text: &str, anchor: usize, left_edge: Edge) -> Pattern {
        let edge = |character: Option<char>| word_edge(character.filter(|_| self.words));
        let left_edge = match edge(text.chars().next()) {
            Edge::Anything => left_edge,
            word_end => word_end,
        };
        Pattern {
            left: Side::new(&text[..anchor], true, self.ignore_case, left_edge),
            right: Side::new(&text[anchor..], false, self.ignore_case, edge(text.chars().last())),
        }
    }

    /// Whether the string's first byte is one that decoding drops from the start of a document.
    fn starts_with_dropped_space(&self, text: &str) -> bool {
        self.vocabulary.drops_first_space && text.starts_with(' ')
    }

    /// By id.
    fn seeds(&self, Pattern { left, right }: &Pattern) -> Vec<(u32, States)> {
        let vocabulary = self.vocabulary;
        let seed = |place| {
            let left = left.read(State::default(), vocabulary.bytes_before(place))?;
            let right = right.read(State::default(), vocabulary.bytes_from(place))?;
            Some((vocabulary.id_at(place), States { left, right }))
        };
        let mut seeds = Vec::from_iter(vocabulary.tails_matching(right).places().filter_map(seed));
        // In this order, one search leaves in the cache much of what the next one reads.
        seeds.sort_unstable_by_key(|&(id, _)| id);
        seeds
    }
}

impl Searcher {
    pub(super) fn admit_strings(&self, strings: Strings<'_>) -> Result<()> {
        // A string of n bytes may be n tokens, and must fit the overlap of a split document.
        let most = MAX_STRING_BYTES.min(self.max_query_tokens.saturating_sub(EDGE_BYTES));
        if let Some(number) = strings.texts.iter().position(|text| text.len() > most) {
            return Err(Error::Argument(format!(
                "query {number} has {} bytes, and this index takes strings of up to {most}",
                strings.texts[number].len()
            )));
        }
        Ok(())
    }

    /// Answer each string of a batch. `answer` also gets the threads that it may use.
    pub(super) fn answer_strings<R: Default + Send>(
        &self,
        strings: Strings<'_>,
        answer: impl Fn(&str, usize) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        self.admit_strings(strings)?;
        let threads = (self.threads / strings.texts.len().max(1)).max(1);
        parallel::map(self.threads, strings.texts.iter(), |text| match text.is_empty() {
            true => Ok(R::default()),
            false => answer(text, threads),
        })
    }

    /// Visit a string's occurrences in each shard in turn, until `visit` returns false.
    pub(super) fn find_string(
        &self,
        strings: Strings<'_>,
        text: &str,
        stop: Stop,
        mut visit: impl FnMut(usize, Places, &mut Pager) -> Result<bool>,
    ) -> Result<()> {
        let string = Prepared::new(strings, text);
        let mut walk = string.walk(self.pager(stop));
        for (number, shard) in self.shards.iter().enumerate() {
            let visit = |found, pager: &mut Pager| {
                string.places(shard, found, pager, |places, pager| visit(number, places, pager))
            };
            if !walk.run(shard, &string.seeds, visit)? {
                break;
            }
        }
        Ok(())
    }

    pub(super) fn count_string(
        &self,
        strings: Strings<'_>,
        text: &str,
        threads: usize,
        stop: Stop,
    ) -> Result<usize> {
        let count =
            |edge| self.count_prepared(&Prepared::with_edge(strings, text, edge), threads, stop);
        let all = count(Edge::Anything)?;
        if all == 0 || !strings.starts_with_dropped_space(text) {
            return Ok(all);
        }
        // Those at the start of a document are not in the decoded text. To leave them out, read
        // either each occurrence or the start of each document, whichever are fewer.
        if all <= self.shards.iter().map(|shard| shard.text.summary.documents).sum() {
            return count(Edge::MoreText);
        }
        let whole = strings.pattern(text, 0, Edge::Anything).right;
        let at_starts = parallel::map(threads, self.shards.iter(), |shard: &Shard| {
            let is_cut = shard.text.summary.continues_at > 0;
            let starts_with_string = |&start: &usize| {
                let bytes =
                    shard.text.tokens_from(start).flat_map(|id| strings.vocabulary.spelling(id));
                let state = whole.read(State::default(), bytes);
                state.is_some_and(|state| whole.is_done(state) || whole.read_end(state).is_some())
            };
            let documents = shard.text.document_starts().skip(is_cut.into());
            let count = documents.filter(starts_with_string).count();
            self.pager(stop).end_round().map(|()| count)
        })?;
        Ok(all.saturating_sub(at_starts.into_iter().sum()))
    }

    fn count_prepared(&self, string: &Prepared<'_>, threads: usize, stop: Stop) -> Result<usize> {
        let count_of = |shard: &Shard, found: Match, pager: &mut Pager| {
            let mut count = 0;
            let add = |places: Places, _: &mut Pager| {
                count += places.count(shard);
                Ok(true)
            };
            string.places(shard, found, pager, add).map(|_| count)
        };
        let among = (self.shards.len(), threads);
        let counts = string.in_parts(
            among,
            || self.pager(stop),
            |walk, shard, seeds| {
                let (shard, mut count, mut large) = (&self.shards[shard], 0, Vec::new());
                walk.run(shard, &string.seeds[seeds], |found, pager| {
                    // One seed may have most of the places to confirm, so those are divided again.
                    if found.ranks.len() > LARGE_MATCH && !string.is_whole(&found) {
                        let parts = divided(found.ranks.clone(), PART_OCCURRENCES);
                        large.extend(parts.map(|ranks| (shard, Match { ranks, ..found })));
                    } else {
                        count += count_of(shard, found, pager)?;
                    }
                    Ok(true)
                })?;
                Ok((count, large))
            },
        )?;
        let (counts, large): (Vec<usize>, Vec<_>) = counts.into_iter().unzip();
        let confirm = |(shard, found)| count_of(shard, found, &mut self.pager(stop));
        let more = parallel::map(threads, large.concat().into_iter(), confirm)?;
        Ok(counts.into_iter().chain(more).sum())
    }
}
