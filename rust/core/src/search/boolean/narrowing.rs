//! Narrows the candidates to those that hold a clause, by its occurrences or by their text.
//!
//! Occurrences are visited for as long as that looks cheaper than reading. Costs are rough
//! nanoseconds on a warm index. They choose the way, and never change the answer.

use super::candidates::{Candidates, OpenBlocks};
use super::nearness::Nearness;
use super::term::Term;
use crate::Result;
use crate::machine::pager::Pager;
use crate::machine::parallel;
use crate::search::probe::ROUND;
use crate::search::{Searcher, Stop};

const OCCURRENCE_COST: f64 = 6.0;
/// Of starting to read at a new place in the text, for each term.
const JUMP_COST: f64 = 150.0;
/// Reading stops at the first occurrence. Terms come in bursts, so that takes many average gaps.
const GAPS_TO_READ: usize = 64;
/// Occurrences to visit between two chances to stop or to give up.
const STEP: usize = 1 << 12;
/// Occurrences whose visit repays starting a thread.
const OCCURRENCES_FOR_THREADS: usize = 1 << 13;

impl Searcher {
    /// The candidates of each shard that hold one of the terms, and the others `near` it if given.
    pub(super) fn holding(
        &self,
        sets: &[Candidates],
        terms: &[Term<'_>],
        near: Option<&Nearness<'_>>,
        stop: Stop,
    ) -> Result<Vec<Candidates>> {
        let is_large = |term: &Term<'_>| term.frequency() > OCCURRENCES_FOR_THREADS;
        let threads = if terms.iter().any(is_large) { self.threads } else { 1 };
        let mut held = parallel::map(threads, sets.iter().enumerate(), |(shard, set)| {
            let mut held = Candidates::default();
            if terms.iter().any(|term| term.may_be_in(shard)) {
                let step = Narrowing { searcher: self, shard, set, terms, near, stop };
                if !step.visit_occurrences(&mut held)? {
                    step.read_candidates(&mut held)?;
                }
            }
            Ok(held)
        })?;
        self.join_pieces(&mut held);
        Ok(held)
    }

    /// Put a split document in the sets of all its shards, if it is in one of them.
    pub(super) fn join_pieces(&self, sets: &mut [Candidates]) {
        let summary = |shard: usize| &self.shards[shard].text.summary;
        let filled = Vec::from_iter((0..sets.len()).filter(|&shard| summary(shard).documents > 0));
        let cuts = filled.windows(2).filter(|pair| summary(pair[1]).continues_at > 0);
        let cuts = cuts.map(|pair| ((pair[0], summary(pair[0]).documents - 1), (pair[1], 0)));
        let backwards = cuts.clone().rev().map(|(earlier, later)| (later, earlier));
        for (from, to) in cuts.chain(backwards) {
            if sets[from.0].contains(from.1) {
                sets[to.0].insert(to.1);
            }
        }
    }
}

/// One step of a search, in one shard.
struct Narrowing<'a> {
    searcher: &'a Searcher,
    shard: usize,
    set: &'a Candidates,
    terms: &'a [Term<'a>],
    near: Option<&'a Nearness<'a>>,
    stop: Stop<'a>,
}

impl Narrowing<'_> {
    /// False if it gave up, because there are so many that reading is cheaper.
    fn visit_occurrences(&self, held: &mut Candidates) -> Result<bool> {
        let (shard, set, len) = (&self.searcher.shards[self.shard], self.set, self.set.len());
        let (text, mut open, mut finder, mut missing) = (&shard.text, None, None, len);
        let listed: usize = self.terms.iter().map(|term| term.listed_in(self.shard)).sum();
        let expected = if self.terms.iter().all(Term::is_whole) { listed } else { usize::MAX };
        let (mut seen, mut visited, mut judged) = (0, 0, (0, 0));
        for term in self.terms.iter().take_while(|_| len > 0) {
            let is_complete = term.visit(self.shard, self.stop, |places, pager| {
                seen += places.count(shard);
                let (known, mut positions) = (seen.max(listed), places.positions(shard));
                loop {
                    // As candidates are settled, reading the others gets cheaper.
                    if known > 2 * judged.0 || visited > STEP + 2 * judged.1 {
                        if self.reading_is_cheaper(known, held) {
                            return Ok(false);
                        }
                        judged = (known, visited);
                    }
                    if open.is_none() && known > len / 4 {
                        open = Some(OpenBlocks::new(text, self.unsettled(held), expected));
                    }
                    if finder.is_none() && known > 4 * text.summary.documents {
                        finder = Some(text.document_finder());
                    }
                    let document_at =
                        |at| finder.as_ref().map_or_else(|| text.document_at(at), |f| f(at));
                    let before = visited;
                    for position in positions.by_ref().take(STEP) {
                        visited += 1;
                        if open.as_ref().is_none_or(|open| open.is_open(position))
                            && let document = document_at(position)
                            && set.contains(document)
                            && !held.contains(document)
                            && self.is_near_others(document, position, pager)?
                        {
                            held.insert(document);
                            missing -= 1;
                            open.iter_mut().for_each(|open| open.settle(text.unit_range(document)));
                        }
                    }
                    if visited / STEP > before / STEP {
                        pager.end_round()?;
                    }
                    if missing == 0 || visited < before + STEP {
                        return Ok(missing > 0);
                    }
                }
            })?;
            if !is_complete {
                return Ok(missing == 0);
            }
        }
        Ok(true)
    }

    fn unsettled(&self, held: &Candidates) -> impl Iterator<Item = usize> {
        self.set.iter().filter(|&document| !held.contains(document))
    }

    #[inline(always)]
    fn is_near_others(&self, document: usize, position: usize, pager: &mut Pager) -> Result<bool> {
        let Some(near) = self.near else { return Ok(true) };
        let offset = self.searcher.shards[self.shard].text.offset_in(document, position);
        near.is_met(self.searcher.first_documents[self.shard] + document, offset..offset + 1, pager)
    }

    fn read_candidates(&self, held: &mut Candidates) -> Result<()> {
        let shard = &self.searcher.shards[self.shard];
        let (text, first) = (&shard.text, self.searcher.first_documents[self.shard]);
        let pager = &mut self.searcher.pager(self.stop);
        let settled = held.clone();
        let mut unread = self.unsettled(&settled);
        loop {
            let round = unread.by_ref().take(ROUND);
            let round = Vec::from_iter(round.map(|n| (n, text.unit_range(n))));
            if round.is_empty() {
                return Ok(());
            }
            round
                .iter()
                .for_each(|(_, units)| pager.request::<256>(text.units.address(units.start)));
            for (document, units) in round {
                let mut holds = false;
                if let Some(near) = self.near {
                    // With the overlap, where this shard may own the start of a string.
                    let start = text.offsets(document).start;
                    let offsets = start..start + units.len();
                    holds = near.is_met(first + document, offsets, pager)?;
                } else {
                    for term in self.terms.iter().filter(|term| term.may_be_in(self.shard)) {
                        holds = holds || !term.read(shard, units.clone(), pager, |_| false)?;
                    }
                }
                if holds {
                    held.insert(document);
                }
            }
            pager.end_round()?;
        }
    }

    /// It adds up the cost of reading only until that passes the cost of the occurrences.
    fn reading_is_cheaper(&self, occurrences: usize, held: &Candidates) -> bool {
        let text = &self.searcher.shards[self.shard].text;
        let all = self.near.map_or(std::slice::from_ref(&self.terms), |near| near.clauses);
        let terms = all.iter().copied().flatten();
        let (jump, each) = (JUMP_COST * terms.clone().count() as f64, terms.map(Term::cost).sum());
        let read = |tokens: usize| f64::mul_add(tokens as f64, each, jump);
        let (occurrence, most) = match self.near.and_then(|near| near.within) {
            Some(within) => (read(within.saturating_mul(2)), usize::MAX),
            None => (OCCURRENCE_COST, GAPS_TO_READ * text.summary.tokens / occurrences.max(1)),
        };
        let mut left = occurrence * occurrences as f64;
        self.unsettled(held).all(|document| {
            left -= read(text.unit_range(document).len().min(most));
            left > 0.0
        })
    }
}
