//! Narrows the candidates to those that hold a clause, by its occurrences or by their text.
//!
//! A very frequent term is first sought at the start of each candidate, which settles most. Then
//! occurrences are visited for as long as that is cheaper than reading the other candidates whole.
//! Either work is divided among threads, which share what they find. Costs are rough nanoseconds on
//! a warm index. They choose the way, and never change the answer.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use super::candidates::{Bits, Candidates, OpenBlocks};
use super::nearness::{Nearness, most_units};
use super::term::{Part, Term, UNLISTED};
use crate::Result;
use crate::machine::pager::{PAGE, Pager};
use crate::machine::parallel;
use crate::search::finder::DocumentFinder;
use crate::search::probe::ROUND;
use crate::search::strings::{Match, PART_OCCURRENCES, divided};
use crate::search::{Searcher, Stop};
use crate::shard::Shard;

const OCCURRENCE_COST: f64 = 2.0;
/// Of starting to read at a new place in the text, for each term.
const JUMP_COST: f64 = 40.0;
/// Reading that repays starting a thread.
const PART_COST: f64 = 200_000.0;
/// The start of a document is as long as this many average gaps between occurrences.
const GAPS_IN_START: usize = 8;
/// Occurrences that are filtered at once.
const STEP: usize = 1 << 10;
/// Marking a place is this much cheaper than looking for it in the text beside another.
const MARKS_PER_LOOK: usize = 40;
/// Each thread marks blocks of its own, which takes memory, and repays only with this many parts.
const PARTS_TO_MARK: usize = 4;
const MOST_MARKING_THREADS: usize = 8;

impl Searcher {
    /// The candidates of each shard that hold one of the terms, and the others `near` it if given.
    pub(super) fn holding(
        &self,
        sets: &[Candidates],
        terms: &[Term<'_>],
        near: Option<&Nearness<'_>>,
        stop: Stop,
    ) -> Result<Vec<Candidates>> {
        let is_large = |term: &Term<'_>| term.frequency() > PART_OCCURRENCES / 4;
        let threads = if terms.iter().any(is_large) { self.threads } else { 1 };
        let mut held = parallel::map(threads, sets.iter().enumerate(), |(shard, set)| {
            match set.len() > 0 && terms.iter().any(|term| term.may_be_in(shard)) {
                true => Narrowing::new(self, shard, set, terms, near, stop).run(),
                false => Ok(Candidates::default()),
            }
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
                sets[to.0].insert(to.1, summary(to.0).documents);
            }
        }
    }
}

/// One step of a search, in one shard.
struct Narrowing<'a> {
    searcher: &'a Searcher,
    number: usize,
    shard: &'a Shard,
    set: &'a Candidates,
    terms: &'a [Term<'a>],
    near: Option<&'a Nearness<'a>>,
    stop: Stop<'a>,
    finder: DocumentFinder<'a>,
    /// The candidates that are known to hold the clause.
    held: Bits,
    /// How many others there are, and their units.
    missing: AtomicUsize,
    missing_units: AtomicUsize,
    /// The clause's occurrences that are known beforehand, and those visited so far.
    listed: usize,
    visited: AtomicUsize,
}

/// What one thread has done since it last told the others.
#[derive(Default)]
struct Progress {
    documents: usize,
    units: usize,
    visited: usize,
}

impl<'a> Narrowing<'a> {
    fn new(
        searcher: &'a Searcher,
        number: usize,
        set: &'a Candidates,
        terms: &'a [Term<'a>],
        near: Option<&'a Nearness<'a>>,
        stop: Stop<'a>,
    ) -> Self {
        let shard = &searcher.shards[number];
        let units = match set {
            Candidates::All(_) => shard.text.unit_count(),
            Candidates::Some(..) => set.iter().map(|n| shard.text.unit_range(n).len()).sum(),
        };
        Self {
            searcher,
            number,
            shard,
            set,
            terms,
            near,
            stop,
            finder: searcher.finder(number),
            held: Bits::new(shard.text.summary.documents),
            missing: set.len().into(),
            missing_units: units.into(),
            listed: terms.iter().map(|term| term.listed_in(number)).sum(),
            visited: 0.into(),
        }
    }

    fn run(self) -> Result<Candidates> {
        let start =
            GAPS_IN_START * self.shard.text.unit_count() / self.occurrences_left().max(1) + 1;
        let is_wide = self.near.is_some_and(Nearness::is_wide);
        if !is_wide && !self.reading_is_cheaper(usize::MAX) && self.reading_is_cheaper(2 * start) {
            self.read_candidates(start)?;
        }
        if self.reading_is_cheaper(usize::MAX) || !self.visit_occurrences()? {
            self.read_candidates(usize::MAX)?;
        }
        Ok(Candidates::Some(self.held, self.set.len() - self.missing.into_inner()))
    }

    /// False if it gave up, because so few candidates are left that reading them is cheaper.
    fn visit_occurrences(&self) -> Result<bool> {
        let (open, is_complete) = (self.open_blocks()?, AtomicBool::new(true));
        for term in self.terms {
            let parts = term.parts(self.number).into_iter();
            parallel::map(self.searcher.threads, parts, |part| {
                let (mut buffer, mut progress) = ([0; STEP], Progress::default());
                let mut visit = |found: Match, pager: &mut Pager| {
                    self.request_positions(&found.ranks, pager);
                    for ranks in divided(found.ranks.clone(), STEP) {
                        progress.visited += ranks.len();
                        let positions = self.shard.suffixes.positions.range(ranks);
                        for round in open.filter(positions, &mut buffer).chunks(ROUND) {
                            self.try_round(term, &found, round, &open, &mut progress, pager)?;
                        }
                        if progress.visited >= 4 * STEP {
                            self.report(&mut progress);
                            pager.end_round()?;
                            if self.reading_is_cheaper(usize::MAX) {
                                return Ok(false);
                            }
                        }
                    }
                    Ok(true)
                };
                if !(is_complete.load(Relaxed)
                    && term.visit(self.number, part, self.stop, &mut visit)?)
                {
                    is_complete.store(false, Relaxed);
                }
                self.report(&mut progress);
                Ok(())
            })?;
        }
        Ok(is_complete.into_inner())
    }

    /// The blocks of the candidates, without those that are far from all places of another clause.
    fn open_blocks(&self) -> Result<OpenBlocks> {
        let text = &self.shard.text;
        let listed = |clause: &[Term<'_>]| -> usize {
            let is_whole = clause.iter().all(|term| term.is_whole_in(self.number));
            let sum = clause.iter().map(|term| term.listed_in(self.number)).sum();
            if is_whole { sum } else { usize::MAX }
        };
        let blocks = |positions, least| {
            let open = OpenBlocks::new(text, self.set, positions, least);
            let held =
                self.held.ones(0..usize::MAX).take(self.set.len() - self.missing.load(Relaxed));
            held.for_each(|document| open.close(text.unit_range(document)));
            open
        };
        let Some(near) = self.near else {
            return Ok(blocks(listed(self.terms), 0));
        };
        let others = near.clauses[1..].iter();
        let looks = (self.listed as f64 * self.missing_share()) as usize;
        let marked = others.filter(|clause| listed(clause) / MARKS_PER_LOOK <= looks);
        let most = marked.clone().map(|clause| listed(clause)).fold(listed(self.terms), usize::max);
        let lead = near.clauses.iter().copied().flatten().map(Term::lead).max().unwrap_or(0);
        let reach = most_units(text, near.within.saturating_add(lead));
        let mut open = blocks(most, reach);
        for clause in marked {
            open.keep_beside(&self.blocks_of(clause, &open)?);
        }
        Ok(open)
    }

    /// Blocks like the given ones, open where a clause that is all listed may be.
    fn blocks_of(&self, clause: &[Term<'_>], like: &OpenBlocks) -> Result<OpenBlocks> {
        let parts = Vec::from_iter(clause.iter().flat_map(|term| term.parts(self.number)));
        let threads = self.searcher.threads.min(MOST_MARKING_THREADS);
        let size = parts.len().div_ceil(threads).max(PARTS_TO_MARK);
        let marked = parallel::map(threads, parts.chunks(size), |parts| {
            let (mut blocks, mut pager) = (like.closed(), self.searcher.pager(self.stop));
            for part in parts {
                let Part::Listed(matches) = part else { unreachable!("the clause is all listed") };
                for Match { ranks, .. } in matches {
                    self.request_positions(ranks, &pager);
                    blocks.open_at(self.shard.suffixes.positions.range(ranks.clone()));
                }
                pager.end_round()?;
            }
            Ok(blocks)
        })?;
        let blocks = marked.into_iter().reduce(OpenBlocks::with).unwrap_or_else(|| like.closed());
        // Another shard may have the clause, near this one's piece of a split document.
        let ends = [0, self.shard.text.summary.documents - 1].into_iter();
        let split = ends.filter(|&document| self.searcher.may_be_split(self.number, document));
        split.for_each(|document| blocks.open(self.shard.text.unit_range(document)));
        Ok(blocks)
    }

    /// A cold disk gives many positions in one read far sooner than page by page.
    #[inline(always)]
    fn request_positions(&self, ranks: &Range<usize>, pager: &Pager) {
        if pager.is_cold() && (STEP..=PART_OCCURRENCES).contains(&ranks.len()) {
            for first in ranks.clone().step_by(2 * STEP) {
                pager.request::<{ 3 * PAGE }>(self.shard.suffixes.positions.address(first));
            }
        }
    }

    /// Settle the documents of up to `ROUND` positions of a match.
    #[inline(always)]
    fn try_round(
        &self,
        term: &Term<'_>,
        found: &Match,
        positions: &[usize],
        open: &OpenBlocks,
        progress: &mut Progress,
        pager: &mut Pager,
    ) -> Result<()> {
        let text = &self.shard.text;
        match self.near.map(|near| near.within) {
            Some(32..) => positions.iter().for_each(|at| {
                pager.request::<400>(text.units.address(at.wrapping_sub(100)));
            }),
            None if term.is_certain(found) => {}
            _ => positions.iter().for_each(|at| {
                pager.request::<32>(text.units.address(at.wrapping_sub(8)));
            }),
        }
        for &position in positions {
            let (document, units) = self.finder.document_at(position);
            if self.is_unsettled(document)
                && let Some(start) = term.confirm(self.shard, found, position)
                && self.is_near_others(document, &units, start, pager)?
            {
                self.hold(document, &units, progress);
                open.close(units);
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn is_unsettled(&self, document: usize) -> bool {
        self.set.contains(document) && !self.held.get(document)
    }

    #[inline(always)]
    fn is_near_others(
        &self,
        document: usize,
        units: &Range<usize>,
        position: usize,
        pager: &mut Pager,
    ) -> Result<bool> {
        let Some(near) = self.near else { return Ok(true) };
        near.is_met_at((self.number, document), units, position, pager)
    }

    #[inline(always)]
    fn hold(&self, document: usize, units: &Range<usize>, progress: &mut Progress) {
        if self.held.set(document) {
            progress.documents += 1;
            progress.units += units.len();
        }
    }

    fn report(&self, progress: &mut Progress) {
        let Progress { documents, units, visited } = std::mem::take(progress);
        self.missing.fetch_sub(documents, Relaxed);
        self.missing_units.fetch_sub(units, Relaxed);
        self.visited.fetch_add(visited, Relaxed);
    }

    /// Read up to `most` units of each candidate that is not settled.
    fn read_candidates(&self, most: usize) -> Result<()> {
        let text = &self.shard.text;
        let (documents, parts) = (text.summary.documents, self.cost_of_reading(most) / PART_COST);
        let size = documents.div_ceil((parts as usize).clamp(1, 256)).next_multiple_of(64);
        let read_part = |part: Range<usize>| {
            let (pager, mut progress) = (&mut self.searcher.pager(self.stop), Progress::default());
            let mut unread = self.set.among(part).filter(|&n| !self.held.get(n));
            let mut round = Vec::with_capacity(ROUND);
            loop {
                round.extend(unread.by_ref().take(ROUND).map(|n| (n, text.unit_range(n))));
                if round.is_empty() {
                    self.report(&mut progress);
                    return Ok(());
                }
                for (_, units) in &round {
                    pager.request::<128>(text.units.address(units.start));
                }
                for (document, units) in round.drain(..) {
                    if self.read(document, &units, most, pager)? {
                        self.hold(document, &units, &mut progress);
                    }
                }
                pager.end_round()?;
            }
        };
        parallel::map(self.searcher.threads, divided(0..documents, size), read_part).map(drop)
    }

    /// Whether a document holds the clause, by its text.
    fn read(
        &self,
        document: usize,
        units: &Range<usize>,
        most: usize,
        pager: &mut Pager,
    ) -> Result<bool> {
        if let Some(near) = self.near.filter(|near| near.is_wide()) {
            // With the overlap, where this shard may own the start of a string.
            let start = self.shard.text.offsets(document).start;
            let document = self.searcher.first_documents[self.number] + document;
            return near.is_met(document, start..start + units.len(), pager);
        }
        for term in self.terms.iter().filter(|term| term.may_be_in(self.number)) {
            let goes_on =
                |at, pager: &mut Pager| Ok(!self.is_near_others(document, units, at, pager)?);
            if !term.read(
                self.shard,
                units.start..units.start + most.min(units.len()),
                pager,
                goes_on,
            )? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Of reading up to `most` units of each candidate that is not settled.
    fn cost_of_reading(&self, most: usize) -> f64 {
        let missing = self.missing.load(Relaxed);
        let units = self.missing_units.load(Relaxed).min(missing.saturating_mul(most));
        self.cost_of_text(missing, units)
    }

    fn cost_of_text(&self, jumps: usize, units: usize) -> f64 {
        let cost = |term: &Term<'_>| jumps as f64 * JUMP_COST + units as f64 * term.cost();
        self.terms.iter().map(cost).sum()
    }

    /// A guess, unless they are all listed.
    fn occurrences_left(&self) -> usize {
        let visited = self.visited.load(Relaxed);
        match self.terms.iter().all(|term| term.is_whole_in(self.number)) {
            true => self.listed.saturating_sub(visited),
            false => (UNLISTED * self.listed).max(visited),
        }
    }

    /// How much of the shard's text lies in candidates that are not settled.
    fn missing_share(&self) -> f64 {
        self.missing_units.load(Relaxed) as f64 / self.shard.text.unit_count() as f64
    }

    fn reading_is_cheaper(&self, most: usize) -> bool {
        let (left, missing) = (self.occurrences_left(), self.missing.load(Relaxed));
        let in_candidates = left as f64 * self.missing_share();
        // Both ways look beside the same places for the other clauses, unless they are far apart.
        let settling = match self.near.filter(|near| near.is_wide()) {
            Some(near) => in_candidates * self.cost_of_text(1, near.within.saturating_mul(2)),
            None => in_candidates.min(missing as f64) * JUMP_COST,
        };
        self.cost_of_reading(most) <= left as f64 * OCCURRENCE_COST + settling
    }
}
