//! Stretches that follow a generation through another layout, or through small edits.
//!
//! Both sides lose their layout. A seed is some bytes, from the start of a token, that both then
//! have. Each is aligned as the audit will align it, and is kept if enough tokens match.

use std::ops::Range;

use xxhash_rust::xxh3::xxh3_64;

use super::bloom::{Bloom, scaled, zeros};
use crate::align::{EqualRun, MAX_GAP, chain};
use crate::near::{FIRST_GAP, extents, untouched};
use crate::stripped::{Stripped, TokenBytes};

/// About 7 tokens of English. Shorter seeds match by chance so often that the pass slows down.
const LONGEST_SEED: usize = 24;
/// The places that are kept of a seed that the generations repeat.
const PLACES: usize = 4;
/// A slot has this many bits of a seed's place, under some of its hash. An empty one is 0.
const PLACE_BITS: u32 = 40;

pub struct Seeds {
    /// The stripped bytes of all generations, and where each starts in them.
    bytes: Vec<u8>,
    starts: Vec<usize>,
    /// Most lookups end here, which spares them the much larger table.
    bloom: Bloom,
    slots: Vec<u64>,
    seed_bytes: usize,
    min_length: usize,
}

fn tag(hash: u64) -> u64 {
    (hash | 1) << PLACE_BITS
}

/// The hash of each seed of a text, and the token at which it starts.
fn seeds_of(text: &Stripped, size: usize) -> (Vec<u64>, Vec<usize>) {
    let room = text.starts.partition_point(|start| start + size <= text.bytes.len());
    let (mut tokens, mut count) = (vec![0; room], 0);
    for token in 0..room {
        tokens[count] = token;
        count += usize::from(!text.is_layout(token));
    }
    tokens.truncate(count);
    let hash = |token: &usize| xxh3_64(&text.bytes[text.starts[*token]..][..size]);
    (tokens.iter().map(hash).collect(), tokens)
}

impl Seeds {
    pub fn new(vocabulary: &TokenBytes, forms: &[&[u32]], min_length: usize) -> Self {
        let tokens: usize = forms.iter().map(|form| form.len()).sum();
        let mut seeds = Self {
            bytes: Vec::new(),
            starts: vec![0],
            bloom: Bloom::with_room_for(tokens),
            slots: zeros(tokens + tokens / 2 + 1),
            seed_bytes: min_length.clamp(LONGEST_SEED / 2, LONGEST_SEED),
            min_length,
        };
        let mut text = Stripped::default();
        for form in forms {
            text.replace(vocabulary, form);
            let (hashes, tokens) = seeds_of(&text, seeds.seed_bytes);
            seeds.bloom.insert(&hashes);
            for (hash, token) in hashes.into_iter().zip(tokens) {
                seeds.insert(hash, seeds.bytes.len() + text.starts[token]);
            }
            seeds.bytes.extend(&text.bytes);
            seeds.starts.push(seeds.bytes.len());
        }
        seeds
    }

    /// The slots to try, in order.
    fn probes(&self, hash: u64) -> impl Iterator<Item = usize> + use<> {
        let first = scaled(hash, self.slots.len());
        (first..self.slots.len()).chain(0..first)
    }

    fn places(&self, hash: u64) -> impl Iterator<Item = usize> {
        let filled = self.probes(hash).map(|at| self.slots[at]).take_while(|&slot| slot != 0);
        filled.map(move |slot| (slot ^ tag(hash)) as usize).filter(|place| place >> PLACE_BITS == 0)
    }

    fn insert(&mut self, hash: u64, place: usize) {
        if self.places(hash).count() < PLACES
            && let Some(free) = self.probes(hash).find(|&at| self.slots[at] == 0)
        {
            self.slots[free] = tag(hash) | place as u64;
        }
    }

    pub fn find(&self, vocabulary: &TokenBytes, tokens: &[u32], found: &mut Vec<Range<usize>>) {
        let (mut source, mut rows) = (Stripped::default(), Vec::new());
        source.replace(vocabulary, tokens);
        let (hashes, seed_tokens) = seeds_of(&source, self.seed_bytes);
        self.bloom.select(&hashes, &mut rows);
        // The bytes of the generations and of the source that recent alignments cover.
        let mut aligned = Vec::<(Range<usize>, Range<usize>)>::new();
        let mut kept_until = 0;
        for row in rows {
            let at = source.starts[seed_tokens[row]];
            // A seed just before the end of a copy may belong to another one, which goes further.
            if at + MAX_GAP < kept_until {
                continue;
            }
            aligned.retain(|(_, in_source)| at < in_source.end);
            for place in self.places(hashes[row]) {
                if aligned.iter().any(|(in_copy, _)| in_copy.contains(&place)) {
                    continue;
                }
                let runs = self.follow(place, &source.bytes, at);
                let (in_copy, in_source) = extents(&runs);
                if let Some(stretch) = self.as_copy(&source, &runs) {
                    found.push(stretch);
                    kept_until = kept_until.max(in_source.end);
                }
                aligned.push((in_copy, in_source));
            }
        }
    }

    /// Most seeds are chance matches, which a look across small edits shows.
    fn follow(&self, place: usize, source: &[u8], at: usize) -> Vec<EqualRun> {
        let number = self.starts.partition_point(|&start| start <= place) - 1;
        let own = self.starts[number]..self.starts[number + 1];
        let with_gap = |gap| chain(&self.bytes[own.clone()], source, (place - own.start, at), gap);
        let mut runs = with_gap(FIRST_GAP);
        if equal_bytes(&runs) >= self.min_length.min(2 * LONGEST_SEED) {
            runs = with_gap(MAX_GAP);
        }
        runs.iter_mut().for_each(|run| run.in_copy += own.start);
        runs
    }

    /// The tokens that the runs span, unless the audit would surely reject them.
    fn as_copy(&self, source: &Stripped, runs: &[EqualRun]) -> Option<Range<usize>> {
        if equal_bytes(runs) < self.min_length / 2 {
            return None;
        }
        let stretch = source.tokens_in(extents(runs).1, 0..source.tokens());
        // The audit may count a token more at each edit, and counts words in the generation.
        let matched = || untouched(source, runs.iter().map(EqualRun::source), stretch.clone());
        let is_copy = matched().count() + runs.len() > self.min_length
            && 3 * matched().filter(|&token| !source.is_layout(token)).count() >= self.min_length;
        is_copy.then(|| source.trimmed(stretch.clone()))
    }
}

fn equal_bytes(runs: &[EqualRun]) -> usize {
    runs.iter().map(|run| run.length).sum()
}
