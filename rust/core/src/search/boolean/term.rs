//! One term of a search, as ids or a string: its occurrences in a shard, or in a stretch of text.

use std::ops::Range;
use std::sync::OnceLock;

use memchr::memmem::Finder;

use crate::machine::pager::{PAGE, Pager};
use crate::search::phrases::Found;
use crate::search::places::Places;
use crate::search::strings::Prepared;
use crate::search::{Searcher, Stop, Strings};
use crate::shard::Shard;
use crate::{Result, units};

/// A string with more groups of places than this in a shard is sought again when they are needed.
const MOST_LISTED: usize = 1024;
/// Such a string is guessed to have this many occurrences for each that was listed.
const UNLISTED: usize = 256;
/// Units to read between two chances to stop.
const LARGEST_READ: usize = 1 << 20;
/// Putting an occurrence in order costs about as much as reading this many units.
const UNITS_PER_OCCURRENCE: usize = 256;
const MOST_SORTED: usize = 1 << 16;

enum Sought<'a> {
    Units(Box<Finder<'static>>),
    String(Box<Prepared<'a>>),
}

/// A term's places in one shard, or the first of them.
#[derive(Default)]
struct Listing {
    places: Vec<Places>,
    count: usize,
    is_cut: bool,
    /// Their positions, ascending.
    sorted: OnceLock<Vec<usize>>,
}

pub struct Term<'a> {
    pub number: usize,
    searcher: &'a Searcher,
    sought: Sought<'a>,
    listings: Vec<Listing>,
}

impl<'a> Term<'a> {
    pub fn of_ids(searcher: &'a Searcher, number: usize, ids: &[u32], found: Vec<Found>) -> Self {
        let mut listings = Vec::from_iter(searcher.shards.iter().map(|_| Listing::default()));
        for Found { shard, ranks, .. } in found {
            listings[shard].count = searcher.shards[shard].suffixes.count_own(ranks.clone());
            listings[shard].places.push(Places::Ranks(ranks));
        }
        let mut spelled: Vec<u16> = Vec::new();
        units::encode(ids, &mut spelled);
        let finder = Finder::new(bytemuck::cast_slice::<_, u8>(&spelled)).into_owned();
        Self { number, searcher, sought: Sought::Units(Box::new(finder)), listings }
    }

    pub fn of_string(
        searcher: &'a Searcher,
        number: usize,
        strings: Strings<'a>,
        text: &'a str,
        stop: Stop,
    ) -> Result<Self> {
        let (string, mut listings) = (Prepared::new(strings, text), Vec::new());
        let mut walk = string.walk(searcher.pager(stop));
        for shard in &searcher.shards {
            let mut own = Listing::default();
            own.is_cut = !walk.run(shard, &string.seeds, |places, _| {
                own.count += places.count(shard);
                own.places.push(places);
                Ok(own.places.len() < MOST_LISTED)
            })?;
            listings.push(own);
        }
        drop(walk);
        Ok(Self { number, searcher, sought: Sought::String(Box::new(string)), listings })
    }

    /// Its occurrences if the term `is_whole`, and otherwise a guess.
    pub fn frequency(&self) -> usize {
        self.listings.iter().map(|own| own.count * if own.is_cut { UNLISTED } else { 1 }).sum()
    }

    /// The occurrences that are known so far.
    pub fn listed_in(&self, shard: usize) -> usize {
        self.listings[shard].count
    }

    pub fn is_whole(&self) -> bool {
        self.listings.iter().all(|listing| !listing.is_cut)
    }

    pub fn may_be_in(&self, shard: usize) -> bool {
        !self.listings[shard].places.is_empty()
    }

    /// The nanoseconds that `read` takes for a unit, roughly.
    pub fn cost(&self) -> f64 {
        match self.sought {
            Sought::Units(_) => 0.2,
            Sought::String(_) => 1.0,
        }
    }

    /// Visit the occurrences in a shard, in any order. False if `visit` stopped it by returning false.
    pub fn visit(
        &self,
        shard: usize,
        stop: Stop,
        mut visit: impl FnMut(Places, &mut Pager) -> Result<bool>,
    ) -> Result<bool> {
        let (listing, mut pager) = (&self.listings[shard], self.searcher.pager(stop));
        if let (true, Sought::String(string)) = (listing.is_cut, &self.sought) {
            return string.walk(pager).run(&self.searcher.shards[shard], &string.seeds, visit);
        }
        for places in &listing.places {
            if !visit(places.clone(), &mut pager)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// As `visit`, for the positions in `units`, ascending, by reading the text.
    pub fn read(
        &self,
        shard: &Shard,
        mut units: Range<usize>,
        pager: &mut Pager,
        mut visit: impl FnMut(usize) -> bool,
    ) -> Result<bool> {
        // Each part is checked, and asked of the disk, as a whole. So the first is small.
        let (stored, mut size) = (&shard.text.units, PAGE / 8);
        while !units.is_empty() {
            let part = units.start..units.end.min(units.start + size);
            if pager.is_cold() && part.len() > PAGE / 2 {
                pager.request_all(stored.unchecked().get(part.clone()).map(bytemuck::cast_slice));
            }
            let is_complete = match &self.sought {
                Sought::String(string) => string.read(shard, part.clone(), &mut visit),
                Sought::Units(finder) => {
                    let end = stored.len().min(part.end + finder.needle().len() / 2 - 1);
                    let bytes =
                        bytemuck::cast_slice(stored.get(part.start..end).unwrap_or_default());
                    let next = |from: usize| Some(from + finder.find(&bytes[from..])?);
                    let found = std::iter::successors(next(0), |&at| next(at + 1));
                    found.filter(|at| at % 2 == 0).all(|at| visit(part.start + at / 2))
                }
            };
            if !is_complete {
                return Ok(false);
            }
            (units.start, size) = (part.end, LARGEST_READ.min(2 * size));
            if size == LARGEST_READ {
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
        let mut add = |position| {
            add(text.offset_in(document, position));
            true
        };
        // A rare term in a long document is quicker to look up than to read for.
        let most = MOST_SORTED.min(text.unit_range(document).len() / UNITS_PER_OCCURRENCE);
        if listing.is_cut || (listing.count > most && listing.sorted.get().is_none()) {
            return self.read(shard, units, pager, add).map(drop);
        }
        let sorted = listing.sorted.get_or_init(|| {
            let positions = listing.places.iter().flat_map(|own| own.clone().positions(shard));
            let mut sorted = Vec::from_iter(positions);
            sorted.sort_unstable();
            sorted
        });
        let later = &sorted[sorted.partition_point(|&position| position < units.start)..];
        later.iter().take_while(|&&position| position < units.end).all(|&position| add(position));
        Ok(())
    }
}
