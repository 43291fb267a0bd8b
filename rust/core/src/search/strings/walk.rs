//! Finds a string in one shard, by growing every run of tokens that could spell it.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use super::pattern::{Pattern, State};
use super::vocabulary::Vocabulary;
use crate::machine::compare::STEP;
use crate::machine::pager::Pager;
use crate::search::following::{NOTHING, runs};
use crate::search::probe::{self, Probe, ROUND};
use crate::shard::Shard;
use crate::units::{self, SEPARATOR, UNKNOWN, is_trail};
use crate::{FIRST_WIDE_ID, Result};

/// So few occurrences are quicker to read in the text than to narrow down.
const FEW_OCCURRENCES: usize = 16;
/// Past this many tokens that could come next, it is quicker to see which ones do.
const FEW_TOKENS: usize = 32;
/// A probe costs about as much as reading this many occurrences in the text.
const PROBE_COST: usize = 12;

/// How far a run of tokens takes the two sides of the pattern.
#[derive(Clone, Copy, Default)]
pub struct States {
    pub left: State,
    pub right: State,
}

impl Pattern {
    pub fn is_done(&self, states: States) -> bool {
        self.left.is_done(states.left) && self.right.is_done(states.right)
    }
}

/// A run of tokens that fits the string, and may or may not be in the shard.
struct Spelling {
    units: Vec<u16>,
    states: States,
}

/// A run of tokens that fits the string, with the suffixes that start with it. Unless it is the
/// whole string, the text around each of those must confirm it.
#[derive(Clone)]
pub struct Match {
    pub ranks: Range<usize>,
    pub units: usize,
    pub states: States,
}

/// Tokens that can come next, ascending, each with the state that it leads to.
type Steps = Rc<[(u32, State)]>;

pub struct Walk<'a> {
    vocabulary: &'a Vocabulary,
    pattern: &'a Pattern,
    pager: Pager<'a>,
    /// None where there are more than `FEW_TOKENS`.
    right_steps: HashMap<State, Option<Steps>>,
    spellings: Vec<Spelling>,
    matches: Vec<Match>,
}

impl<'a> Walk<'a> {
    pub fn new(vocabulary: &'a Vocabulary, pattern: &'a Pattern, pager: Pager<'a>) -> Self {
        let (spellings, matches) = (Vec::new(), Vec::new());
        Self { vocabulary, pattern, pager, right_steps: HashMap::new(), spellings, matches }
    }

    /// Visit the matches whose anchor lies in one of the `seeds`, until `visit` returns false.
    pub fn run(
        &mut self,
        shard: &Shard,
        seeds: &[(u32, States)],
        mut visit: impl FnMut(Match, &mut Pager) -> Result<bool>,
    ) -> Result<bool> {
        self.matches.clear();
        self.spellings.clear();
        let mut seeds = seeds.iter();
        loop {
            // Finishing what was found before looking for more keeps the lists short.
            while let Some(found) = self.matches.pop() {
                if !self.grow(shard, &found)? && !visit(found, &mut self.pager)? {
                    return Ok(false);
                }
            }
            let mut round = Vec::new();
            while round.len() < ROUND {
                let seed = || seeds.next().map(|&(id, states)| spelling(&[], id, &[], states));
                let Some(next) = self.spellings.pop().or_else(seed) else { break };
                round.extend(self.grow_if_frequent(shard, next));
            }
            if round.is_empty() {
                return Ok(true);
            }
            self.look_up(shard, round)?;
        }
    }

    /// Replace a frequent spelling by its continuations, which spares a probe. Return any other.
    fn grow_if_frequent(&mut self, shard: &Shard, start: Spelling) -> Option<Spelling> {
        let Spelling { units, states } = &start;
        if !probe::is_fenced(shard, units) {
            return Some(start);
        }
        let Some(steps) = self.right_steps(states.right) else { return Some(start) };
        let grow = |&(id, right)| spelling(units, id, &[], States { right, ..*states });
        self.spellings.extend(steps.iter().map(grow));
        None
    }

    /// Turn those of the spellings that the shard holds into matches.
    fn look_up(&mut self, shard: &Shard, mut round: Vec<Spelling>) -> Result<()> {
        round.iter_mut().for_each(|spelling| spelling.units.extend([UNKNOWN; STEP]));
        let len = |spelling: &Spelling| spelling.units.len() - STEP;
        let ranks = probe::find_ranks(
            round.len(),
            |n, goal| Probe::new(shard, &round[n].units, len(&round[n]), goal),
            &mut self.pager,
        )?;
        let found = round.iter().zip(ranks).filter(|(_, ranks)| !ranks.is_empty());
        self.matches.extend(found.map(|(s, ranks)| Match {
            ranks,
            units: len(s),
            states: s.states,
        }));
        Ok(())
    }

    /// Grow a match by a token on one side. False if it is whole, or cheaper to confirm in the text.
    fn grow(&mut self, shard: &Shard, found: &Match) -> Result<bool> {
        let (Pattern { left, right }, states) = (self.pattern, found.states);
        if self.pattern.is_done(states) || found.ranks.len() <= FEW_OCCURRENCES {
            return Ok(false);
        }
        // Where many tokens could follow, the left side goes first. Otherwise it would be
        // searched again for each of them.
        let steps = self.right_steps(states.right);
        if !right.is_done(states.right) && (steps.is_some() || left.remaining(states.left) == 0) {
            return self.grow_right(shard, found, steps).map(|()| true);
        }
        Ok(self.grow_left_if_cheap(shard, found))
    }

    /// The tokens that can follow, if the string goes on and they are few.
    fn right_steps(&mut self, state: State) -> Option<Steps> {
        let (vocabulary, right) = (self.vocabulary, &self.pattern.right);
        if right.remaining(state) == 0 {
            return None;
        }
        let list = || {
            let candidates = Some(vocabulary.tokens_after(right, state));
            let candidates = candidates.filter(|all| all.len() <= FEW_TOKENS)?;
            let step = |place| {
                right
                    .read(state, vocabulary.bytes_from(place))
                    .map(|s| (vocabulary.id_at(place), s))
            };
            let mut steps: Vec<_> = candidates.places().filter_map(step).collect();
            steps.sort_unstable_by_key(|&(id, _)| id);
            Some(steps.into())
        };
        self.right_steps.entry(state).or_insert_with(list).clone()
    }

    /// Divide a match by the token that follows it, and keep the parts that still fit.
    fn grow_right(&mut self, shard: &Shard, found: &Match, steps: Option<Steps>) -> Result<()> {
        let (right, state) = (&self.pattern.right, found.states.right);
        let is_wanted = |low: u32, high: u32| {
            steps.as_ref().is_none_or(|steps| steps.iter().any(|(id, _)| (low..=high).contains(id)))
        };
        // Neighbours that will grow no more can be one match.
        let is_leftmost = self.pattern.left.remaining(found.states.left) == 0;
        let is_last = |grown: &Match| is_leftmost && right.is_done(grown.states.right);
        let earlier = self.matches.len();
        for (id, ranks) in
            runs(shard, found.ranks.clone(), found.units, is_wanted, &mut self.pager)?
        {
            let (next, more) = match id {
                NOTHING => (right.read_end(state), 0),
                _ => (right.read(state, self.vocabulary.spelling(id)), width(id)),
            };
            let Some(next) = next else { continue };
            let states = States { right: next, ..found.states };
            let new = Match { ranks, units: found.units + more, states };
            match self.matches[earlier..].last_mut() {
                Some(last)
                    if last.ranks.end == new.ranks.start && is_last(last) && is_last(&new) =>
                {
                    last.ranks.end = new.ranks.end;
                }
                _ => self.matches.push(new),
            }
        }
        Ok(())
    }

    /// Put each token that can come before a match in front of it, if probing for those costs less
    /// than reading its occurrences. What lies beyond the string is always read in the text, since
    /// no probe finds the start of a document.
    fn grow_left_if_cheap(&mut self, shard: &Shard, found: &Match) -> bool {
        let (vocabulary, left, state) = (self.vocabulary, &self.pattern.left, found.states.left);
        // Growing to the string's start takes about two probes for each character.
        let budget = (found.ranks.len() / PROBE_COST).saturating_sub(2 * left.remaining(state));
        if left.remaining(state) == 0 || budget == 0 {
            return false;
        }
        let candidates = vocabulary.tokens_before(left, state);
        let start = shard.suffixes.positions.get(found.ranks.start);
        let units = shard.text.units.get(start..start + found.units);
        let Some(units) = units.filter(|_| candidates.len() <= budget) else { return false };
        for last in candidates.places() {
            if let Some(left) = left.read(state, vocabulary.bytes_before(last + 1)) {
                let states = States { left, ..found.states };
                self.spellings.push(spelling(&[], vocabulary.id_at(last), units, states));
            }
        }
        true
    }
}

/// Read on from the units that are known to fit. If the string is there, say where it starts.
pub fn read_around(
    vocabulary: &Vocabulary,
    pattern: &Pattern,
    shard: &Shard,
    known: Range<usize>,
    states: States,
) -> Option<usize> {
    let (Pattern { left, right }, text) = (pattern, &shard.text);
    let (mut state, mut first, mut start) = (states.left, known.start, known.start);
    while !left.is_done(state) {
        let unit = first.checked_sub(1).map_or(Some(SEPARATOR), |at| text.unit(at))?;
        if unit == SEPARATOR {
            // The shard before this one sees what is here in its overlap, and reports it.
            let is_cut = first == 0 && text.summary.continues_at > 0;
            left.read_end(state).filter(|_| !is_cut)?;
            break;
        }
        first = first.checked_sub(1 + usize::from(is_trail(unit)))?;
        if left.remaining(state) > 0 {
            start = first;
        }
        state = left.read(state, vocabulary.spelling(text.token_at(first)?).rev())?;
    }
    let (mut state, mut end) = (states.right, known.end);
    while !right.is_done(state) {
        let id = text.token_at(end);
        end += id.map_or(0, width);
        state = match id {
            Some(id) => right.read(state, vocabulary.spelling(id))?,
            None => right.read_end(state)?,
        };
    }
    (!is_in_overlap(shard, first)).then_some(start)
}

pub fn width(id: u32) -> usize {
    1 + usize::from(id >= FIRST_WIDE_ID)
}

fn spelling(before: &[u16], id: u32, after: &[u16], states: States) -> Spelling {
    let mut units = Vec::with_capacity(before.len() + 2 + after.len() + STEP);
    units.extend_from_slice(before);
    units::encode(&[id], &mut units);
    units.extend_from_slice(after);
    Spelling { units, states }
}

fn is_in_overlap(Shard { text, .. }: &Shard, position: usize) -> bool {
    let summary = &text.summary;
    summary.overlap > 0 && {
        let document = text.document_at(position);
        text.offset_in(document, position) >= text.offsets(document).end
    }
}
