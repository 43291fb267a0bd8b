//! How many generations hold each memorized n-gram, in bounded memory.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::ops::Range;

use crate::hashing::Prefixes;

/// Frequencies from 1 to one less than this are told apart. The last entry has all the others.
pub const FREQUENCIES: usize = 10;
/// Groups are numbered below this.
const MAX_GROUPS: usize = 1 << 15;

/// Few enough to stay open under `ulimit -n 64`.
const PARTS: usize = 32;

/// From the top: the hash (64 bits), the generation's position (48), its group (15), and whether
/// the filters keep the n-gram (1). So sorting lists each n-gram's generations in order.
type Sighting = u128;

fn hash_of(sighting: Sighting) -> u64 {
    (sighting >> 64) as u64
}

/// Sightings, which go to temporary files, divided by hash, once they outgrow memory.
pub struct NgramCounter {
    size: usize,
    capacity: usize,
    held: Vec<Sighting>,
    parts: Vec<BufWriter<File>>,
    level: u32,
}

/// Each pair is raw, then filtered.
pub struct NgramTotals {
    /// N-grams by how many generations hold them: over all, and then in each group.
    pub frequencies: Vec<[[u64; FREQUENCIES]; 2]>,
    /// N-grams first seen by each checkpoint, and not by the one before.
    pub first_seen: Vec<[u64; 2]>,
}

impl NgramCounter {
    /// For n-grams of `size` tokens, with `capacity` sightings of 16 bytes in memory.
    pub fn new(size: usize, capacity: usize) -> Self {
        Self { size, capacity, held: Vec::new(), parts: Vec::new(), level: 0 }
    }

    /// Adds one generation's ordered spans, each with whether the filters keep it.
    ///
    /// `position` is the number of tokens generated up to this generation's end.
    pub fn add(
        &mut self,
        tokens: &[u32],
        echo: &[bool],
        spans: &[(Range<usize>, bool)],
        position: u64,
        group: usize,
    ) -> io::Result<()> {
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
        let origin = u128::from(position) << 16 | (group as u128) << 1;
        let before = self.held.len();
        for (start, (hash, window)) in hashes.windows(self.size).zip(windows).enumerate() {
            if echo[start + self.size - 1] {
                clear_from = start + self.size;
            }
            if let Some(kept) = window {
                let kept = kept && start >= clear_from;
                let sighting = u128::from(hash) << 64 | origin | u128::from(kept);
                if self.held[before..].last() != Some(&sighting) {
                    self.held.push(sighting);
                }
            }
        }
        self.spill_if_full()
    }

    fn spill_if_full(&mut self) -> io::Result<()> {
        if self.held.len() >= self.capacity {
            self.spill()?;
        }
        Ok(())
    }

    fn spill(&mut self) -> io::Result<()> {
        while self.parts.len() < PARTS {
            self.parts.push(BufWriter::new(tempfile::tempfile()?));
        }
        for sighting in self.held.drain(..) {
            let part = (hash_of(sighting) >> (self.level * PARTS.ilog2())) as usize % PARTS;
            self.parts[part].write_all(&sighting.to_ne_bytes())?;
        }
        Ok(())
    }

    /// The totals for so many groups, at ascending checkpoints that end at the last position.
    pub fn finish(self, groups: usize, checkpoints: &[u64]) -> io::Result<NgramTotals> {
        let mut totals = NgramTotals {
            frequencies: vec![Default::default(); groups + 1],
            first_seen: vec![[0; 2]; checkpoints.len()],
        };
        self.drain_into(&mut totals, checkpoints)?;
        Ok(totals)
    }

    fn drain_into(mut self, totals: &mut NgramTotals, checkpoints: &[u64]) -> io::Result<()> {
        if self.parts.is_empty() {
            self.held.sort_unstable();
            totals.add(&self.held, checkpoints);
            return Ok(());
        }
        self.spill()?;
        self.held = Vec::new();
        for part in self.parts {
            let mut file = part.into_inner()?;
            let sightings = file.stream_position()? as usize / size_of::<Sighting>();
            file.rewind()?;
            // A part that is still too large is divided once more, which serves 1,024 capacities.
            let capacity = if self.level == 0 { self.capacity } else { usize::MAX };
            let mut inner = Self::new(self.size, capacity);
            inner.level = self.level + 1;
            let (mut reader, mut bytes) = (BufReader::new(file), [0; size_of::<Sighting>()]);
            for _ in 0..sightings {
                reader.read_exact(&mut bytes)?;
                inner.held.push(Sighting::from_ne_bytes(bytes));
                inner.spill_if_full()?;
            }
            inner.drain_into(totals, checkpoints)?;
        }
        Ok(())
    }
}

impl NgramTotals {
    fn add(&mut self, sorted: &[Sighting], checkpoints: &[u64]) {
        let mut groups: Vec<usize> = Vec::new();
        for ngram in sorted.chunk_by(|&a, &b| hash_of(a) == hash_of(b)) {
            for filtered in 0..2 {
                groups.clear();
                // A generation counts once. A kept sighting sorts last among its own.
                for generation in ngram.chunk_by(|a, b| a >> 1 == b >> 1) {
                    let origin = generation[generation.len() - 1] as u64;
                    if origin & 1 < filtered as u64 {
                        continue;
                    }
                    if groups.is_empty() {
                        let checkpoint = checkpoints.partition_point(|&at| at < origin >> 16);
                        self.first_seen[checkpoint][filtered] += 1;
                    }
                    groups.push((origin >> 1) as usize % MAX_GROUPS);
                }
                let mut note = |row: usize, frequency: usize| {
                    self.frequencies[row][filtered][frequency.min(FREQUENCIES) - 1] += 1;
                };
                if !groups.is_empty() {
                    note(0, groups.len());
                }
                groups.sort_unstable();
                for same in groups.chunk_by(|a, b| a == b) {
                    note(same[0] + 1, same.len());
                }
            }
        }
    }
}
