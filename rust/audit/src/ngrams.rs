//! How many generations hold each memorized n-gram, in bounded memory.

use std::ops::Range;
use std::panic::resume_unwind;
use std::{io, thread};

use crate::hashing::Prefixes;
use crate::sightings::{Sighting, Sightings};
use crate::stripped::TokenBytes;

/// Frequencies from 1 to one less than this are told apart. The last entry has all the others.
pub const FREQUENCIES: usize = 10;

/// Collects the n-grams of spans, one generation at a time.
pub struct NgramCounter {
    size: usize,
    sightings: Sightings,
}

/// Each pair is raw, then filtered.
pub struct NgramTotals {
    /// N-grams by how many generations hold them: over all, and then in each group.
    pub frequencies: Vec<[[u64; FREQUENCIES]; 2]>,
    /// In the same order, the n-grams first seen by each checkpoint, and not by the one before.
    pub first_seen: Vec<Vec<[u64; 2]>>,
    /// The size of the text that the filtered n-grams make up. Each adds its last token, and all
    /// its tokens if it was only ever seen at the start of a span.
    pub bytes: u64,
}

/// A generation that has spans.
pub struct Generation<'a> {
    pub tokens: &'a [u32],
    pub echo: &'a [bool],
    /// In order, each with whether the filters keep it.
    pub spans: &'a [(Range<usize>, bool)],
    /// The number of tokens generated up to this generation's end.
    pub position: u64,
    pub group: usize,
}

impl NgramCounter {
    /// For n-grams of `size` tokens, with `capacity` sightings of 16 bytes in memory.
    pub fn new(size: usize, capacity: usize) -> Self {
        Self { size, sightings: Sightings::new(capacity) }
    }

    pub fn add(&mut self, vocabulary: &TokenBytes, generation: Generation<'_>) -> io::Result<()> {
        let Generation { tokens, echo, spans, position, group } = generation;
        let (Some((first, _)), Some((last, _))) = (spans.first(), spans.last()) else {
            return Ok(());
        };
        let base = first.start;
        let hashes = Prefixes::new(&tokens[base..last.end]);
        // Whether each window lies in a span, and if so whether in a kept one.
        let mut windows = vec![None; last.end - base + 1 - self.size];
        for kept_only in [false, true] {
            let mut done = 0;
            for (span, _) in spans.iter().filter(|(_, kept)| *kept || !kept_only) {
                let stop = span.end - base + 1 - self.size;
                windows[done.max(span.start - base)..stop].fill(Some(kept_only));
                done = stop;
            }
        }
        let echo = &echo[base..last.end];
        let mut clear_from = echo[..self.size].iter().rposition(|&e| e).map_or(0, |at| at + 1);
        let (mut previous, mut follows_kept) = (None, false);
        for (start, (hash, window)) in hashes.windows(self.size).zip(windows).enumerate() {
            if echo[start + self.size - 1] {
                clear_from = start + self.size;
            }
            let kept = window == Some(true) && start >= clear_from;
            if window.is_some() {
                let ngram = &tokens[base + start..][..self.size];
                let bytes = match (kept, follows_kept) {
                    (false, _) => 0,
                    (true, true) => vocabulary.size(ngram[self.size - 1]),
                    (true, false) => ngram.iter().map(|&token| vocabulary.size(token)).sum(),
                };
                let sighting = Sighting::new(hash, position, group, kept, bytes);
                // One token over and over would fill memory with one n-gram.
                if previous.replace(sighting) != Some(sighting) {
                    self.sightings.push(sighting)?;
                }
            }
            follows_kept = kept;
        }
        Ok(())
    }

    /// The totals, given the checkpoints of all generations and then of each group.
    ///
    /// Each list of checkpoints ascends, and ends at or after the last position that it covers.
    pub fn finish(self, checkpoints: &[Vec<u64>]) -> io::Result<NgramTotals> {
        let count = |sightings: Sightings| -> io::Result<NgramTotals> {
            let totals = NgramTotals {
                frequencies: vec![Default::default(); checkpoints.len()],
                first_seen: checkpoints.iter().map(|own| vec![[0; 2]; own.len()]).collect(),
                bytes: 0,
            };
            let mut tally = Tally { totals, checkpoints, holders: Vec::new() };
            sightings.drain(&mut |part| tally.add_part(part))?;
            Ok(tally.totals)
        };
        // No more than two threads, since each may hold the whole capacity.
        let [first, second] = self.sightings.halves();
        thread::scope(|scope| {
            let helper = thread::Builder::new().spawn_scoped(scope, || count(second))?;
            let mut totals = count(first)?;
            totals.add(&helper.join().unwrap_or_else(|cause| resume_unwind(cause))?);
            Ok(totals)
        })
    }
}

impl NgramTotals {
    fn add(&mut self, other: &Self) {
        let own = self.frequencies.iter_mut().flatten().flatten();
        let others = other.frequencies.iter().flatten().flatten();
        own.chain(self.first_seen.iter_mut().flatten().flatten())
            .zip(others.chain(other.first_seen.iter().flatten().flatten()))
            .for_each(|(own, other)| *own += other);
        self.bytes += other.bytes;
    }
}

struct Tally<'a> {
    totals: NgramTotals,
    checkpoints: &'a [Vec<u64>],
    /// The group and the position of each generation that holds the n-gram in hand.
    holders: Vec<(usize, u64)>,
}

impl Tally<'_> {
    /// Most n-grams are seen once. Those need no sorting, and a generation's are counted together.
    fn add_part(&mut self, part: &mut [Sighting]) {
        let lone = move_lone_to_front(part);
        let (lone, others) = part.split_at_mut(lone);
        self.totals.bytes += lone.iter().map(|sighting| sighting.bytes()).sum::<u64>();
        for alike in lone.chunk_by(|a, b| a.origin() == b.origin()) {
            self.add(&alike[..1], alike.len() as u64);
        }
        others.sort_unstable();
        for ngram in others.chunk_by(|a, b| a.hash() == b.hash()) {
            self.add(ngram, 1);
            let kept = ngram.iter().filter(|sighting| sighting.is_kept());
            self.totals.bytes += kept.map(|sighting| sighting.bytes()).min().unwrap_or(0);
        }
    }

    /// Counts `times` n-grams, each seen as these sorted sightings say.
    fn add(&mut self, ngram: &[Sighting], times: u64) {
        let Self { totals, checkpoints, holders } = self;
        for filtered in [false, true] {
            let column = usize::from(filtered);
            holders.clear();
            // A generation counts once. A kept sighting sorts last among its own.
            for generation in ngram.chunk_by(|a, b| a.position() == b.position()) {
                let sighting = generation[generation.len() - 1];
                if !filtered || sighting.is_kept() {
                    holders.push((sighting.group(), sighting.position()));
                }
            }
            let mut note = |row: usize, holders: &[(usize, u64)]| {
                totals.frequencies[row][column][holders.len().min(FREQUENCIES) - 1] += times;
                let checkpoint = checkpoints[row].partition_point(|&at| at < holders[0].1);
                totals.first_seen[row][checkpoint][column] += times;
            };
            if !holders.is_empty() {
                note(0, holders);
            }
            holders.sort_unstable();
            for same in holders.chunk_by(|a, b| a.0 == b.0) {
                note(same[0].0 + 1, same);
            }
        }
    }
}

/// Moves forward, in order, sightings whose hash no other has, and gives their number.
///
/// It leaves behind the few whose hash shares its cell with another.
fn move_lone_to_front(part: &mut [Sighting]) -> usize {
    let cells = (16 * part.len()).next_power_of_two().max(64);
    let cell = |sighting: Sighting| {
        let cell = sighting.hash() as usize & (cells - 1);
        (cell / 64, 1u64 << (cell % 64))
    };
    let mut seen = vec![(0, 0); cells / 64];
    for &sighting in part.iter() {
        let (word, bit) = cell(sighting);
        let (once, twice) = &mut seen[word];
        *twice |= *once & bit;
        *once |= bit;
    }
    let mut lone = 0;
    for at in 0..part.len() {
        let (word, bit) = cell(part[at]);
        if seen[word].1 & bit == 0 {
            part.swap(lone, at);
            lone += 1;
        }
    }
    lone
}
