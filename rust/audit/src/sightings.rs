//! Sightings of n-grams, divided by hash, which go to temporary files once they outgrow memory.

use std::fs::File;
use std::io::{self, Read, Seek, Write};

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};

use crate::hashing::HASH_BITS;

/// Few enough files to stay open under `ulimit -n 64`.
const PARTS: usize = 32;
/// Sightings read from a file at a time, when it has to be divided again.
const CHUNK: usize = 1 << 16;

/// One n-gram in one generation. Sorting lists each n-gram's generations in order.
///
/// From the top: the hash (61 bits), the generation's position (40), its group (10), whether the
/// filters keep the n-gram (1), and the bytes that it adds to the memorized text (16).
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(transparent)]
pub struct Sighting(u128);

impl Sighting {
    pub fn new(hash: u64, position: u64, group: usize, kept: bool, bytes: usize) -> Self {
        let origin = position << 11 | (group as u64) << 1 | u64::from(kept);
        let bytes = u16::try_from(bytes).unwrap_or(u16::MAX);
        Self(u128::from(hash) << 67 | u128::from(origin) << 16 | u128::from(bytes))
    }

    pub fn hash(self) -> u64 {
        (self.0 >> 67) as u64
    }

    /// The position, the group, and whether it is kept.
    pub fn origin(self) -> u64 {
        (self.0 >> 16) as u64 & ((1 << 51) - 1)
    }

    pub fn position(self) -> u64 {
        self.origin() >> 11
    }

    pub fn group(self) -> usize {
        (self.origin() >> 1) as usize & ((1 << 10) - 1)
    }

    pub fn is_kept(self) -> bool {
        self.origin() & 1 == 1
    }

    pub fn bytes(self) -> u64 {
        u64::from(self.0 as u16)
    }
}

struct Part {
    held: Vec<Sighting>,
    spilled: Option<File>,
}

pub struct Sightings {
    parts: Vec<Part>,
    capacity: usize,
    held: usize,
    /// How often these have been divided, this time included.
    level: u32,
}

impl Sightings {
    /// Holds `capacity` of them in memory.
    pub fn new(capacity: usize) -> Self {
        // Address space only, until it is used. Growing would touch twice the memory.
        let part = |_| Part { held: Vec::with_capacity(capacity / (PARTS - 2)), spilled: None };
        Self { parts: (0..PARTS).map(part).collect(), capacity, held: 0, level: 1 }
    }

    /// Two sets with no hash in common, which can only be drained.
    pub fn halves(mut self) -> [Self; 2] {
        let other = Self { parts: self.parts.split_off(PARTS / 2), ..self };
        [self, other]
    }

    #[inline]
    pub fn push(&mut self, sighting: Sighting) -> io::Result<()> {
        let part = sighting.hash() >> (HASH_BITS - self.level * PARTS.ilog2());
        self.parts[part as usize % PARTS].held.push(sighting);
        self.held += 1;
        if self.held >= self.capacity { self.spill() } else { Ok(()) }
    }

    #[cold]
    fn spill(&mut self) -> io::Result<()> {
        for Part { held, spilled } in &mut self.parts {
            let file = match spilled {
                Some(file) => file,
                None => spilled.insert(tempfile::tempfile()?),
            };
            file.write_all(cast_slice(held))?;
            held.clear();
        }
        self.held = 0;
        Ok(())
    }

    /// Gives all of them, in parts that have no hash in common.
    pub fn drain(self, take: &mut impl FnMut(&mut [Sighting])) -> io::Result<()> {
        let mut whole = Vec::new();
        for Part { mut held, spilled } in self.parts {
            let Some(mut file) = spilled else {
                take(&mut held);
                continue;
            };
            let on_disk = file.stream_position()? as usize / size_of::<Sighting>();
            file.rewind()?;
            // A part that is still too large is divided once more, which serves 1,024 capacities.
            if on_disk > self.capacity && self.level == 1 {
                let mut inner = Self { level: 2, ..Self::new(self.capacity) };
                for done in (0..on_disk).step_by(CHUNK) {
                    read(&mut file, CHUNK.min(on_disk - done), &mut whole)?;
                    whole.iter().try_for_each(|&sighting| inner.push(sighting))?;
                }
                held.into_iter().try_for_each(|sighting| inner.push(sighting))?;
                inner.drain(take)?;
            } else {
                read(&mut file, on_disk, &mut whole)?;
                whole.append(&mut held);
                take(&mut whole);
            }
        }
        Ok(())
    }
}

fn read(file: &mut File, count: usize, into: &mut Vec<Sighting>) -> io::Result<()> {
    into.resize(count, Sighting::zeroed());
    file.read_exact(cast_slice_mut(into))
}
