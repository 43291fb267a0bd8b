//! One term of a search, as ids or a string: its occurrences in a shard, or in a stretch of text.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use memchr::memmem::Finder;

use crate::machine::pager::{PAGE, Pager};
use crate::search::phrases::Found;
use crate::search::strings::{Match, PART_OCCURRENCES, Prepared, States, divided};
use crate::search::{Searcher, Stop, Strings};
use crate::shard::Shard;
use crate::{Result, units};

/// The matches of strings that one search keeps. Any others are sought again when they are needed.
const MOST_LISTED: usize = 1 << 17;
/// Each string may keep this many for each shard, however many strings and shards there are.
const LEAST_LISTED: usize = 256;
/// A string that is not all listed is guessed to have this many occurrences for each that is.
pub const UNLISTED: usize = 4;
/// Listing also ends when one token in this many is listed, since such a string is sooner read for.
const DENSE: usize = 64;
/// Units to read between two chances to stop.
const LARGEST_READ: usize = 1 << 20;
/// Putting an occurrence in order costs about as much as reading this many units.
const UNITS_PER_OCCURRENCE: usize = 256;
const MOST_SORTED: usize = 1 << 16;

enum Sought<'a> {
    Units(Box<Finder<'static>>),
    String(Box<Prepared<'a>>),
}

/// A term's matches in one shard.
#[derive(Default)]
struct Listing {
    matches: Vec<Match>,
    /// The suffixes of those. A string need not be at each.
    count: usize,
    /// The seeds whose matches are not listed.
    unlisted: Vec<Range<usize>>,
    /// Where the occurrences start, ascending.
    sorted: OnceLock<Vec<usize>>,
}

/// Some of a term's occurrences in a shard, for one thread to visit.
pub enum Part {
    Listed(Vec<Match>),
    Seeds(Range<usize>),
}

pub struct Term<'a> {
    pub number: usize,
    searcher: &'a Searcher,
    sought: Sought<'a>,
    listings: Vec<Listing>,
}

impl<'a> Term<'a> {
    fn new(searcher: &'a Searcher, number: usize, sought: Sought<'a>) -> Self {
        let listings = searcher.shards.iter().map(|_| Listing::default()).collect();
        Self { number, searcher, sought, listings }
    }

    fn list(&mut self, shard: usize, found: Match) {
        self.listings[shard].count += found.ranks.len();
        self.listings[shard].matches.push(found);
    }

    pub fn of_ids(searcher: &'a Searcher, number: usize, ids: &[u32], found: Vec<Found>) -> Self {
        let mut spelled: Vec<u16> = Vec::new();
        units::encode(ids, &mut spelled);
        let finder = Finder::new(bytemuck::cast_slice::<_, u8>(&spelled)).into_owned();
        let mut term = Self::new(searcher, number, Sought::Units(Box::new(finder)));
        for Found { shard, ranks, units, .. } in found {
            term.list(shard, Match { ranks, units, states: States::default() });
        }
        term
    }

    pub fn of_string(
        searcher: &'a Searcher,
        number: usize,
        strings: Strings<'a>,
        text: &'a str,
        stop: Stop,
    ) -> Result<Self> {
        let (string, shards) = (Prepared::new(strings, text), &searcher.shards);
        let most = (MOST_LISTED / strings.texts.len()).max(LEAST_LISTED * shards.len());
        let (listed, among) = (AtomicUsize::new(0), (shards.len(), searcher.threads));
        let counts = Vec::from_iter(shards.iter().map(|_| AtomicUsize::new(0)));
        let parts = string.in_parts(
            among,
            || searcher.pager(stop),
            |walk, shard, seeds| {
                let (room, mut matches) = (most.saturating_sub(listed.load(Relaxed)), Vec::new());
                let dense = PART_OCCURRENCES.max(shards[shard].text.unit_count() / DENSE);
                let is_whole = room > 0
                    && counts[shard].load(Relaxed) < dense
                    && walk.run(&shards[shard], &string.seeds[seeds.clone()], |found, _| {
                        matches.push(found);
                        Ok(matches.len() < room)
                    })?;
                listed.fetch_add(matches.len(), Relaxed);
                counts[shard]
                    .fetch_add(matches.iter().map(|found| found.ranks.len()).sum(), Relaxed);
                Ok((shard, if is_whole { Part::Listed(matches) } else { Part::Seeds(seeds) }))
            },
        )?;
        let mut term = Self::new(searcher, number, Sought::String(Box::new(string)));
        for (shard, part) in parts {
            match part {
                Part::Listed(all) => all.into_iter().for_each(|found| term.list(shard, found)),
                Part::Seeds(seeds) => term.listings[shard].unlisted.push(seeds),
            }
        }
        Ok(term)
    }

    /// Roughly, its occurrences.
    pub fn frequency(&self) -> usize {
        let listed: usize = self.listings.iter().map(|own| own.count).sum();
        if self.is_whole() { listed } else { UNLISTED * listed.max(MOST_LISTED) }
    }

    pub fn listed_in(&self, shard: usize) -> usize {
        self.listings[shard].count
    }

    pub fn is_whole_in(&self, shard: usize) -> bool {
        self.listings[shard].unlisted.is_empty()
    }

    fn is_whole(&self) -> bool {
        (0..self.listings.len()).all(|shard| self.is_whole_in(shard))
    }

    pub fn may_be_in(&self, shard: usize) -> bool {
        self.listed_in(shard) > 0 || !self.is_whole_in(shard)
    }

    /// The most tokens that the term can start before a match of it.
    pub fn lead(&self) -> usize {
        match &self.sought {
            Sought::Units(_) => 0,
            Sought::String(string) => string.lead(),
        }
    }

    /// Whether `confirm` needs no text for this match.
    pub fn is_certain(&self, found: &Match) -> bool {
        match &self.sought {
            Sought::Units(_) => true,
            Sought::String(string) => string.is_whole(found),
        }
    }

    /// Where the term starts, if it is at this position of a match.
    #[inline(always)]
    pub fn confirm(&self, shard: &Shard, found: &Match, position: usize) -> Option<usize> {
        match &self.sought {
            Sought::Units(_) => Some(position),
            Sought::String(string) => string.confirm(shard, found, position),
        }
    }

    /// The nanoseconds that `read` takes for a unit, roughly.
    pub fn cost(&self) -> f64 {
        match self.sought {
            Sought::Units(_) => 0.2,
            Sought::String(_) => 1.0,
        }
    }

    /// Its occurrences in a shard, in parts that repay starting a thread.
    pub fn parts(&self, shard: usize) -> Vec<Part> {
        let (listing, mut parts) = (&self.listings[shard], Vec::new());
        let (mut matches, mut size) = (Vec::new(), 0);
        for found in &listing.matches {
            for ranks in divided(found.ranks.clone(), PART_OCCURRENCES) {
                size += ranks.len();
                matches.push(Match { ranks, ..*found });
                if size >= PART_OCCURRENCES {
                    parts.push(Part::Listed(std::mem::take(&mut matches)));
                    size = 0;
                }
            }
        }
        parts.extend((size > 0).then_some(Part::Listed(matches)));
        parts.extend(listing.unlisted.iter().cloned().map(Part::Seeds));
        parts
    }

    /// Visit the matches of a part, in any order. False if `visit` stopped it by returning false.
    pub fn visit(
        &self,
        shard: usize,
        part: Part,
        stop: Stop,
        mut visit: impl FnMut(Match, &mut Pager) -> Result<bool>,
    ) -> Result<bool> {
        let mut pager = self.searcher.pager(stop);
        match (part, &self.sought) {
            (Part::Seeds(seeds), Sought::String(string)) => {
                string.walk(pager).run(&self.searcher.shards[shard], &string.seeds[seeds], visit)
            }
            (Part::Seeds(_), Sought::Units(_)) => unreachable!("ids are always listed"),
            (Part::Listed(matches), _) => {
                for found in matches {
                    if !visit(found, &mut pager)? {
                        return Ok(false);
                    }
                }
                Ok(true)
            }
        }
    }

    /// As `visit`, for the positions in `units`, ascending, by reading the text.
    #[inline]
    pub fn read(
        &self,
        shard: &Shard,
        mut units: Range<usize>,
        pager: &mut Pager,
        mut visit: impl FnMut(usize, &mut Pager) -> Result<bool>,
    ) -> Result<bool> {
        // Each part is checked, and asked of the disk, as a whole. So the first is small.
        let (stored, mut size) = (&shard.text.units, PAGE / 8);
        while !units.is_empty() {
            let part = units.start..units.end.min(units.start + size);
            if pager.is_cold() && part.len() > PAGE / 2 {
                pager.request_all(stored.unchecked().get(part.clone()).map(bytemuck::cast_slice));
            }
            match &self.sought {
                Sought::String(string) => {
                    if !string.read(shard, part.clone(), |position| visit(position, pager))? {
                        return Ok(false);
                    }
                }
                Sought::Units(finder) => {
                    let end = stored.len().min(part.end + finder.needle().len() / 2 - 1);
                    let bytes: &[u8] =
                        bytemuck::cast_slice(stored.get(part.start..end).unwrap_or_default());
                    let mut from = 0;
                    while let Some(at) = finder.find(&bytes[from..]).map(|at| from + at) {
                        if at % 2 == 0 && !visit(part.start + at / 2, pager)? {
                            return Ok(false);
                        }
                        from = at + 1;
                    }
                }
            }
            (units.start, size) = (part.end, LARGEST_READ.min(2 * size));
            if size > 4 * PAGE {
                pager.end_round()?;
            }
        }
        Ok(true)
    }

    /// Give `add` each of the `offsets` at which the term starts in one piece of a document.
    pub fn offsets_in(
        &self,
        (number, document): (usize, usize),
        offsets: Range<usize>,
        pager: &mut Pager,
        mut add: impl FnMut(usize),
    ) -> Result<()> {
        if !self.may_be_in(number) {
            return Ok(());
        }
        let (shard, listing) = (&self.searcher.shards[number], &self.listings[number]);
        let text = &shard.text;
        let units =
            text.position_of(document, offsets.start)..text.position_of(document, offsets.end);
        let mut add = |position| add(text.offset_in(document, position));
        // A rare term in a long document is quicker to look up than to read for.
        let most = MOST_SORTED.min(text.unit_range(document).len() / UNITS_PER_OCCURRENCE);
        if !self.is_whole_in(number) || (listing.count > most && listing.sorted.get().is_none()) {
            let visit = |position, _: &mut Pager| {
                add(position);
                Ok(true)
            };
            return self.read(shard, units, pager, visit).map(drop);
        }
        let sorted = listing.sorted.get_or_init(|| {
            let starts = listing.matches.iter().flat_map(|found| {
                let positions = shard.suffixes.positions.range(found.ranks.clone());
                positions.filter_map(|position| self.confirm(shard, found, position))
            });
            let mut sorted = Vec::from_iter(starts);
            sorted.sort_unstable();
            sorted
        });
        let later = &sorted[sorted.partition_point(|&position| position < units.start)..];
        later.iter().copied().take_while(|&position| position < units.end).for_each(add);
        Ok(())
    }
}
