//! One step of decoding for a batch of sequences.
//!
//! A sequence's state is that of the sequence one token shorter, advanced by that token. Engines
//! reorder beams, discard drafts and mix requests, so a state is found by a hash of the sequence's
//! length and last tokens, not by its row. One that is not found is worked out from those tokens.

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::sync::{Arc, Mutex, PoisonError};

use foldhash::HashMap;
use foldhash::quality::RandomState;

use crate::copies::{Copies, CopyState, Lookup};
use crate::runs::{Runs, last};
use crate::terms::{TermBans, TermState};
use crate::{Ids, ModelVocabulary, Result};

/// States that are sure to be remembered, besides those of a batch's last few steps.
const REMEMBERED: usize = 1 << 13;

/// A list that several rows share is sent once, if it would otherwise take so many pairs.
const WORTH_SHARING: usize = 2048;

/// The sequences of a batch, each with its prompt.
pub struct Contexts<'a> {
    /// The last [`Sequences::reach`] ids of each.
    pub ends: &'a Runs,
    pub lengths: &'a [usize],
    /// If absent, a sequence that continues no known one is all prompt.
    pub prompt_lengths: Option<&'a [usize]>,
    /// Gives the last so many ids of these rows. It is needed where an end spells too little text.
    pub longer: &'a dyn Fn(usize, &[usize]) -> Result<Runs>,
}

/// The model's scores: a row for each sequence, and a column for each id.
pub trait Scores {
    fn width(&self) -> usize;
    /// False if the scores are all equal, so that any token may be wanted.
    fn is_ranked(&self) -> bool;
    /// For each row, its `count` best ids that are not banned, greedy decoding's choice first.
    fn best(&self, rows: &[usize], count: usize) -> Result<Runs>;
    fn ban(&self, bans: Bans) -> Result<()>;
}

#[derive(Default)]
pub struct Bans {
    /// Each is a row and an id.
    pub pairs: Vec<(usize, u32)>,
    /// Rows, and the ids that are banned in each of them.
    pub shared: Vec<(Vec<usize>, Vec<u32>)>,
    /// Rows in which every id is banned.
    pub rows: Vec<usize>,
    /// Pairs that keep their scores all the same.
    pub spared: Vec<(usize, u32)>,
}

impl Bans {
    /// Bans each list in its row. A model may have fewer columns than its tokenizer has ids.
    pub(crate) fn of_lists(mut lists: Vec<(usize, Ids)>, width: usize) -> Bans {
        let mut bans = Bans::default();
        lists.sort_by_key(|(_, ids)| ids.as_ptr());
        for same in lists.chunk_by(|a, b| Arc::ptr_eq(&a.1, &b.1)) {
            let rows = same.iter().map(|list| list.0);
            let ids = same[0].1.iter().copied().filter(|&id| (id as usize) < width);
            if same.len() > 1 && same.len() * same[0].1.len() >= WORTH_SHARING {
                bans.shared.push((rows.collect(), ids.collect()));
            } else {
                bans.pairs.extend(rows.flat_map(|row| ids.clone().map(move |id| (row, id))));
            }
        }
        bans
    }

    pub(crate) fn send(self, scores: &dyn Scores) -> Result<()> {
        let is_empty = self.pairs.is_empty() && self.shared.is_empty() && self.rows.is_empty();
        if is_empty { Ok(()) } else { scores.ban(self) }
    }
}

#[derive(Clone, Default)]
pub(crate) struct State {
    /// How many of the tokens are the prompt.
    pub prompt: usize,
    terms: TermState,
    pub copies: CopyState,
}

pub(crate) struct Sequence<'a> {
    /// Its end, or all of it.
    pub ids: &'a [u32],
    pub length: usize,
    pub state: State,
}

pub struct Sequences {
    vocabulary: Arc<ModelVocabulary>,
    terms: Option<Arc<TermBans>>,
    copies: Option<Arc<Copies>>,
    /// A state depends on no more than the last so many letters, digits and signs.
    characters: usize,
    hasher: RandomState,
    /// The newer states, and the older ones, which are dropped when the newer are many.
    states: Mutex<[HashMap<u64, State>; 2]>,
}

impl Sequences {
    pub fn new(
        vocabulary: Arc<ModelVocabulary>,
        terms: Option<Arc<TermBans>>,
        copies: Option<Arc<Copies>>,
    ) -> Sequences {
        let for_terms = terms.as_ref().map_or(0, |terms| terms.characters());
        let characters = for_terms.max(copies.as_ref().map_or(0, |copies| 3 * copies.window));
        let (hasher, states) = Default::default();
        Sequences { vocabulary, terms, copies, characters, hasher, states }
    }

    /// How many of a sequence's last ids a step nearly always makes do with.
    pub fn reach(&self) -> usize {
        32 + self.characters * 2 / 3
    }

    /// Bans what may not follow each context. `lookup` is needed if there are copies to stop.
    pub fn step(
        &self,
        contexts: &Contexts<'_>,
        scores: &dyn Scores,
        lookup: Option<&Lookup<'_>>,
    ) -> Result<()> {
        let ends = self.ends(contexts)?;
        let given = |row: usize| contexts.prompt_lengths.map(|lengths| lengths[row]);
        let mut sequences = {
            let states = self.states.lock().unwrap_or_else(PoisonError::into_inner);
            let follow = |(row, ids)| self.follow(&*states, ids, contexts.lengths[row], given(row));
            Vec::from_iter(ends.iter().map(AsRef::as_ref).enumerate().map(follow))
        };

        let mut lists = Vec::new();
        if let Some(terms) = &self.terms {
            for (row, sequence) in sequences.iter().enumerate() {
                terms.banned(&sequence.state.terms, |ids| lists.push((row, ids)));
            }
        }
        match self.copies.as_ref().zip(lookup) {
            Some((copies, lookup)) => {
                copies.step(&mut sequences, lists, contexts, scores, lookup)?
            }
            None => Bans::of_lists(lists, scores.width()).send(scores)?,
        }

        // Only now, so that the rows of one batch do not continue each other.
        let mut states = self.states.lock().unwrap_or_else(PoisonError::into_inner);
        if states[0].len() >= REMEMBERED.max(16 * sequences.len()) {
            states.swap(0, 1);
            states[0].clear();
        }
        for (row, Sequence { ids, length, state }) in sequences.into_iter().enumerate() {
            states[0].insert(self.key(ids, length, given(row)), state);
        }
        Ok(())
    }

    /// Of each context, enough to find its state or to work it out.
    fn ends<'a>(&self, contexts: &Contexts<'a>) -> Result<Vec<Cow<'a, [u32]>>> {
        let mut ends = Vec::from_iter(contexts.ends.iter().map(Cow::from));
        let (mut short, mut count) = (Vec::from_iter(0..ends.len()), self.reach());
        loop {
            short.retain(|&row| {
                let earlier = &ends[row][..ends[row].len().saturating_sub(1)];
                ends[row].len() < contexts.lengths[row] && self.tail(earlier).len() == earlier.len()
            });
            if short.is_empty() {
                return Ok(ends);
            }
            count *= 4;
            for (&row, ids) in short.iter().zip((contexts.longer)(count, &short)?.iter()) {
                ends[row] = ids.to_vec().into();
            }
        }
    }

    fn follow<'a>(
        &self,
        states: &[HashMap<u64, State>],
        ids: &'a [u32],
        length: usize,
        prompt: Option<usize>,
    ) -> Sequence<'a> {
        let earlier = ids.split_last().and_then(|(_, earlier)| {
            let key = self.key(earlier, length - 1, prompt);
            states.iter().find_map(|states| states.get(&key))
        });
        let mut state = earlier.cloned().unwrap_or_default();
        let unread = if earlier.is_some() { last(ids, 1) } else { self.tail(ids) };
        if earlier.is_none() {
            state.prompt = prompt.unwrap_or(length);
        } else if let Some(copies) = &self.copies {
            copies.advance(&mut state.copies, ids);
        }
        if let Some(terms) = &self.terms {
            for (&id, read) in unread.iter().zip(length - unread.len() + 1..) {
                terms.advance(&mut state.terms, id, read == state.prompt);
            }
        }
        Sequence { ids, length, state }
    }

    fn tail<'a>(&self, ids: &'a [u32]) -> &'a [u32] {
        self.vocabulary.tail(ids, self.characters)
    }

    fn key(&self, ids: &[u32], length: usize, prompt: Option<usize>) -> u64 {
        self.hasher.hash_one((self.tail(ids), length, prompt))
    }
}
