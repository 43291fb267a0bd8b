//! Stopping copies of a corpus.
//!
//! An `exact` copy is a window of tokens that the index holds, in one of the `readings` of the
//! text. A `screen` spares most candidates that check. A `near` copy has no such window,
//! so its `source` is found and followed.

mod exact;
mod filter;
mod near;
mod readings;
mod screen;
mod source;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use memindex_text::Encoder;
use unicode_normalization::UnicodeNormalization;

pub use filter::CopyFilter;
pub use near::Found;

use crate::runs::{Runs, last};
use crate::sequences::{Bans, Contexts, Scores, Sequence};
use crate::{Ids, ModelVocabulary, Result};
use exact::{Check, JOINING_TOKENS, Questions};
use near::{Follower, NearCopies};
use readings::{Reader, Reading, Text};
use screen::{Screen, Subject};

/// With this much room, only the best candidate is checked.
const FAR_FROM_LIMIT: usize = 8;

/// The index. Each call asks about a whole batch.
pub trait Corpus {
    fn count(&self, runs: Runs) -> Result<Vec<usize>>;
    /// The ids that follow each run, ascending.
    fn next_tokens(&self, runs: Runs) -> Result<Runs>;
    /// The longest matches in each run, if they are not too short: the run, and the part of it.
    fn matches(&self, runs: Runs) -> Result<Vec<(usize, Range<usize>)>>;
    /// A few places of each seed, and the tokens around each place.
    fn surroundings(&self, seeds: Runs) -> Result<(Vec<Found>, Runs)>;
}

/// The index and its tokenizer.
pub struct Lookup<'a> {
    pub corpus: &'a dyn Corpus,
    pub encoder: Encoder<'a>,
}

fn encode<T: AsRef<[u8]>>(encoder: Encoder<'_>, texts: &[T]) -> Result<Runs> {
    // Checking for valid text is much faster than the lossy conversion.
    let text =
        |bytes| str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::from);
    let texts = Vec::from_iter(texts.iter().map(|bytes| text(bytes.as_ref())));
    let encoded = encoder.encode_batch(&texts, Some(1))?;
    Ok(Runs { ids: encoded.ids, offsets: encoded.offsets })
}

/// What counts as a copy, and how hard to look.
#[derive(Clone, Copy)]
pub struct Rules {
    pub max_copy: usize,
    /// The matching tokens that make a near copy.
    pub near_window: usize,
    /// Text that the corpus holds fewer times may be copied.
    pub min_count: usize,
    /// How many of the best tokens are checked near the limit.
    pub candidates: usize,
    /// Whether the model's ids can be looked up as they are.
    pub shares_ids: bool,
}

#[derive(Clone, Default)]
pub(crate) struct CopyState {
    /// How many more of the index's tokens cannot complete an exact copy, whatever they are.
    room: usize,
    /// None until the first step.
    follower: Option<Follower>,
    /// Whether the next token might make a near copy.
    is_close: bool,
}

pub struct Copies {
    rules: Rules,
    /// The shortest copy, in the index's tokens.
    pub(crate) window: usize,
    vocabulary: Arc<ModelVocabulary>,
    reader: Reader,
    screen: Screen,
    near: NearCopies,
    /// Of each of the model's tokens, in the index's.
    lengths: Vec<u32>,
    /// A power of two, as the measured rooms are.
    room_for_any_token: usize,
    /// By room, the tokens that do not fit it.
    too_long: Vec<OnceLock<Ids>>,
    /// The tokens that hold a carriage return, ascending.
    with_returns: Vec<u32>,
    /// The first bytes of each character that normalizing turns into many tokens, as "ﷺ". Sorted.
    expanding: Vec<Vec<u8>>,
}

impl Copies {
    pub fn new(
        vocabulary: Arc<ModelVocabulary>,
        encoder: Encoder<'_>,
        rules: Rules,
    ) -> Result<Self> {
        let tokens = Vec::from_iter(vocabulary.ids().map(|id| vocabulary.bytes(id)));
        let lengths = Vec::from_iter(encode(encoder, &tokens)?.iter().map(|ids| ids.len() as u32));
        let longest = lengths.iter().max().map_or(0, |&length| length as usize);
        let room_for_any_token = longest.next_power_of_two().max(FAR_FROM_LIMIT);

        let characters = ('\u{800}'..='\u{ffff}').filter(|c| c.nfkd().ne(c.nfd()));
        let characters = Vec::from_iter(characters.map(String::from));
        let mut expanding = Vec::new();
        for (character, ids) in characters.iter().zip(encode(encoder, &characters)?.iter()) {
            if ids.len() > 2 + JOINING_TOKENS {
                expanding.extend([1, 2].map(|size| character.as_bytes()[..size].to_vec()));
            }
        }
        expanding.sort_unstable();
        expanding.dedup();

        let (window, reader) = (rules.max_copy + 1, Reader::new(encoder));
        Ok(Copies {
            rules,
            window,
            screen: Screen::new(encoder, &reader, &tokens, window)?,
            reader,
            near: NearCopies::new(encoder, rules),
            lengths,
            room_for_any_token,
            too_long: (0..room_for_any_token).map(|_| OnceLock::new()).collect(),
            with_returns: vocabulary
                .ids()
                .filter(|&id| vocabulary.bytes(id).contains(&b'\r'))
                .collect(),
            expanding,
            vocabulary,
        })
    }

    /// Takes the last of `ids`.
    pub(crate) fn advance(&self, state: &mut CopyState, ids: &[u32]) {
        let id = ids[ids.len() - 1];
        let [before, text] = [last(ids, 2)[0], id].map(|id| self.vocabulary.bytes(id));
        let is_apart = ids.len() > 1 && self.reader.is_apart(before, text);
        let used = self.length(id) + if is_apart { 0 } else { JOINING_TOKENS };
        state.room = if self.may_expand(ids) { 0 } else { state.room.saturating_sub(used) };
        if let Some(follower) = &mut state.follower {
            self.near.advance(follower, text);
        }
    }

    /// Bans the `lists`, each in its row, and then what would complete a copy.
    pub(crate) fn step(
        &self,
        sequences: &mut [Sequence<'_>],
        lists: Vec<(usize, Ids)>,
        contexts: &Contexts<'_>,
        scores: &dyn Scores,
        lookup: &Lookup<'_>,
    ) -> Result<()> {
        self.follow_sources(sequences, contexts, lookup)?;
        Bans::of_lists(lists, scores.width()).send(scores)?;

        // The room is measured a little before it runs out, so novel text needs no candidates.
        let room = |row: usize| sequences[row].state.copies.room;
        let is_due = |&row: &usize| room(row) < self.room_for_any_token + 2 * JOINING_TOKENS;
        let due = Vec::from_iter((0..sequences.len()).filter(is_due));
        let is_short = |&row: &usize| room(row) < self.room_for_any_token;
        let short = Vec::from_iter(due.iter().copied().filter(is_short));
        let is_near = short.iter().any(|&row| room(row) < FAR_FROM_LIMIT);
        let best = match scores.is_ranked() && !short.is_empty() {
            true => scores.best(&short, if is_near { self.rules.candidates } else { 1 })?,
            false => Runs::default(),
        };
        let mut candidates = vec![&[][..]; sequences.len()];
        for (&row, ids) in short.iter().zip(best.iter()) {
            candidates[row] = worth_checking(ids, room(row));
        }
        let mut checks = self.check(sequences, &due, &candidates, contexts, lookup)?;
        let all;
        if !scores.is_ranked()
            && !short.is_empty()
            && checks.iter().any(|&(room, _)| room < FAR_FROM_LIMIT)
        {
            all = scores.best(&due, scores.width())?;
            due.iter().zip(all.iter()).for_each(|(&row, ids)| candidates[row] = ids);
            checks = self.check(sequences, &due, &candidates, contexts, lookup)?;
        }

        let (mut lists, mut rows, mut spared) = (Vec::new(), Vec::new(), Vec::new());
        for (&row, (mut room, copies)) in due.iter().zip(checks) {
            let Sequence { ids, state, .. } = &mut sequences[row];
            // Lengths are estimates. Where a candidate proves one wrong, none is relied on.
            if copies.iter().any(|&id| self.length(id) <= room) || self.may_expand(ids) {
                room = 0;
            } else if state.copies.room >= self.room_for_any_token {
                room = room.max(state.copies.room);
            }
            state.copies.room = room;
            match room {
                0 => rows.push(row),
                _ if room < self.room_for_any_token => lists.push((row, self.too_long(room))),
                _ => continue,
            }
            // A new sequence gets all its candidates, even far from the limit. The extra ones are
            // ignored, so that the result does not depend on which sequences are remembered.
            let checked = worth_checking(candidates[row], room).iter().copied();
            let safe = checked.filter(|id| copies.binary_search(id).is_err());
            spared
                .extend(safe.filter(|&id| room == 0 || self.length(id) > room).map(|id| (row, id)));
        }
        Bans { rows, spared, ..Bans::of_lists(lists, scores.width()) }.send(scores)
    }

    /// Brings the followers up to date. A sequence that is close to a near copy has no room.
    fn follow_sources(
        &self,
        sequences: &mut [Sequence<'_>],
        contexts: &Contexts<'_>,
        lookup: &Lookup<'_>,
    ) -> Result<()> {
        let start = |Sequence { length, state, .. }: &mut Sequence<'_>, ids: &[u32]| {
            let (prompt, output) = ids.split_at(ids.len().saturating_sub(*length - state.prompt));
            let prompt = self.vocabulary.spell(prompt);
            let follower = state.copies.follower.insert(self.near.follower(&prompt));
            self.near.advance(follower, &self.vocabulary.spell(output));
            prompt.len() >= self.near.memory() || ids.len() >= *length
        };
        let mut rows = Vec::from_iter(0..sequences.len());
        rows.retain(|&row| {
            let (ids, sequence) = (sequences[row].ids, &mut sequences[row]);
            sequence.state.copies.follower.is_none() && !start(sequence, ids)
        });
        if !rows.is_empty() {
            let longer = (contexts.longer)(self.near.memory(), &rows)?;
            rows.iter()
                .zip(longer.iter())
                .for_each(|(&row, ids)| _ = start(&mut sequences[row], ids));
        }
        let followers = sequences.iter_mut().flat_map(|s| &mut s.state.copies.follower);
        self.near.survey(followers.collect(), lookup)?;
        for state in sequences.iter_mut().map(|sequence| &mut sequence.state.copies) {
            state.is_close = state.follower.as_ref().is_some_and(|f| self.near.is_close(f));
            state.room *= usize::from(!state.is_close);
        }
        Ok(())
    }

    /// Those of the `candidates` that make a near copy, ascending.
    fn near_copies(&self, state: &CopyState, candidates: &[u32]) -> Vec<u32> {
        let Some(follower) = state.follower.as_ref().filter(|_| state.is_close) else {
            return Vec::new();
        };
        let copies = |id: &u32| self.near.would_copy(follower, self.vocabulary.bytes(*id));
        let mut ids = Vec::from_iter(candidates.iter().copied().filter(copies));
        ids.sort_unstable();
        ids
    }

    /// For each of the `rows`, its room, and those of its candidates that make a copy, ascending.
    fn check(
        &self,
        sequences: &[Sequence<'_>],
        rows: &[usize],
        candidates: &[&[u32]],
        contexts: &Contexts<'_>,
        lookup: &Lookup<'_>,
    ) -> Result<Vec<(usize, Vec<u32>)>> {
        let read =
            |&row: &usize| self.read(&sequences[row], row, candidates[row], contexts, lookup);
        let readings = rows.iter().map(read).collect::<Result<Vec<_>>>()?;
        let subjects = Vec::from_iter(rows.iter().zip(&readings).map(|(&row, readings)| {
            // A corpus of ids need not be spelled as its tokenizer would spell the same text.
            let ids = last(sequences[row].ids, if self.rules.shares_ids { self.window } else { 0 });
            Subject { readings, ids, candidates: candidates[row] }
        }));
        let mut suspects = self.screen.suspects(&subjects, &self.reader, lookup)?;
        let near = |&row: &usize| self.near_copies(&sequences[row].state.copies, candidates[row]);
        let near = Vec::from_iter(rows.iter().map(near));
        for (suspects, near) in suspects.iter_mut().zip(&near) {
            suspects.retain(|id| near.binary_search(id).is_err());
        }

        let mut questions = Questions::new(self.window);
        for ((&row, Subject { readings, ids, .. }), suspects) in
            rows.iter().zip(&subjects).zip(&suspects)
        {
            questions.next_text(self.rooms_to_measure(&sequences[row]), suspects.len());
            let additions = Vec::from_iter(suspects.iter().map(|&id| self.vocabulary.bytes(id)));
            for reading in *readings {
                questions.ask_room(&reading.tokens, self.reader.settled(&reading.tokens));
                reading.grow(lookup.encoder, &additions, &mut questions)?;
            }
            if !ids.is_empty() {
                questions.ask_room(ids, self.reader.settled(ids));
                for (addition, &id) in suspects.iter().enumerate() {
                    questions.ask_growth(addition, ids, &[ids, &[id][..]].concat());
                }
            }
        }
        let checks = questions.answer(lookup.corpus, self.rules.min_count)?;
        let verdict = |((check, mut copies), near): ((Check, Vec<u32>), Vec<u32>)| {
            let mut is_copy = check.copies.into_iter();
            copies.retain(|_| is_copy.next() == Some(true));
            copies.extend(near);
            copies.sort_unstable();
            (check.room, copies)
        };
        Ok(checks.into_iter().zip(suspects).zip(near).map(verdict).collect())
    }

    /// A sequence that has room for any token keeps that, so only larger rooms are measured.
    fn rooms_to_measure(&self, sequence: &Sequence<'_>) -> usize {
        let CopyState { room: known, is_close, .. } = sequence.state.copies;
        let rooms = if is_close { 0 } else { exact::rooms(self.window) };
        if known < self.room_for_any_token { rooms } else { rooms & !((2 << known.ilog2()) - 1) }
    }

    fn read(
        &self,
        sequence: &Sequence<'_>,
        row: usize,
        candidates: &[u32],
        contexts: &Contexts<'_>,
        lookup: &Lookup<'_>,
    ) -> Result<Vec<Reading>> {
        let Sequence { ids, length, ref state } = *sequence;
        let rooms = self.rooms_to_measure(sequence);
        let least_room = if candidates.is_empty() { rooms & rooms.wrapping_neg() } else { 0 };
        let adds_return = candidates.iter().any(|id| self.with_returns.binary_search(id).is_ok());
        let read = |ids: &[u32]| {
            let output = ids.len().checked_sub(length - state.prompt);
            let output = output.map(|prompt| self.vocabulary.size(&ids[..prompt]));
            let text = Text { bytes: &self.vocabulary.spell(ids), output };
            self.reader.readings(lookup.encoder, text, self.window - least_room, adds_return)
        };
        let mut ids = Cow::from(ids);
        loop {
            let (readings, is_enough) = read(&ids)?;
            if is_enough || ids.len() >= length {
                return Ok(readings);
            }
            ids = (contexts.longer)(4 * ids.len(), &[row])?.ids.into();
        }
    }

    /// A model may have more columns of scores than its tokenizer has tokens.
    fn length(&self, id: u32) -> usize {
        self.lengths.get(id as usize).map_or(0, |&length| length as usize)
    }

    fn too_long(&self, room: usize) -> Ids {
        let ids = || self.vocabulary.ids().filter(|&id| self.length(id) > room).collect();
        self.too_long[room].get_or_init(ids).clone()
    }

    /// Whether the next token may complete a character that becomes many tokens.
    fn may_expand(&self, ids: &[u32]) -> bool {
        !self.expanding.is_empty() && {
            let text = self.vocabulary.spell(last(ids, 8));
            let is_start = |end: &[u8]| self.expanding.binary_search_by(|s| s[..].cmp(end)).is_ok();
            is_start(last(&text, 1)) || is_start(last(&text, 2))
        }
    }
}

fn worth_checking(candidates: &[u32], room: usize) -> &[u32] {
    if room < FAR_FROM_LIMIT { candidates } else { &candidates[..candidates.len().min(1)] }
}
