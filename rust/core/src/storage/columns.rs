//! Columns of integers and of strings, as sections of a container.
//!
//! Reading one never fails. Damage gives a wrong value, and then `Container::confirm` fails.

use std::ops::Range;

use super::container::{Container, ContainerWriter};
use super::packed::{self, MAX_WIDTH, PADDING};
use super::pages::Checked;
use crate::machine::memory::InOrder;
use crate::{Error, Result};

pub struct Ints {
    bytes: Checked<u8>,
    width: u32,
    len: usize,
}

impl Ints {
    pub fn open(file: &Container, section: usize, len: usize) -> Result<Self> {
        let (bytes, width) = (file.checked::<u8>(section)?, file.section(section).width);
        let expected = len.saturating_mul(width as usize).div_ceil(8) + PADDING;
        if width > MAX_WIDTH.into() || bytes.len() != expected {
            return Err(file.damaged(format!("section {section} does not hold {len} integers")));
        }
        Ok(Self { bytes, width: width as u32, len })
    }

    pub fn write_all(file: &mut ContainerWriter, values: &[u64]) -> Result<()> {
        let mut column = IntsWriter::begin(file, values.iter().copied().max().unwrap_or(0))?;
        column.extend(values, |value| value)?;
        column.end()
    }

    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> usize {
        self.check(index..index.wrapping_add(1));
        self.get_unchecked(index)
    }

    /// As `get`, for a prefetch, or for an integer that the caller passes to `check`.
    #[inline(always)]
    pub fn get_unchecked(&self, index: usize) -> usize {
        packed::get(self.bytes.unchecked(), self.width, index) as usize
    }

    #[inline(always)]
    pub fn check(&self, range: Range<usize>) {
        let byte = |index: usize| index.wrapping_mul(self.width as usize) / 8;
        self.bytes.check(byte(range.start)..byte(range.end) + 1);
    }

    #[inline(always)]
    pub fn address(&self, index: usize) -> *const u8 {
        self.bytes.address(index.wrapping_mul(self.width as usize) / 8)
    }

    /// As `get`, but quicker for indices that ascend, since it checks a run of them at a time.
    pub fn ascending_reader(&self) -> impl FnMut(usize) -> usize {
        const RUN: usize = 64;
        let mut checked_end = 0;
        move |index| {
            if index >= checked_end {
                checked_end = index + RUN;
                self.check(index..checked_end);
            }
            self.get_unchecked(index)
        }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = usize> {
        (0..self.len).map(|index| self.get(index))
    }

    /// As `iter`, but quicker, since it checks them all first.
    pub fn range(&self, indices: Range<usize>) -> impl ExactSizeIterator<Item = usize> {
        self.check(indices.clone());
        let (bytes, width) = (self.bytes.unchecked(), self.width);
        indices.map(move |index| packed::get(bytes, width, index) as usize)
    }

    /// In an ascending column, how many integers are less than `value`.
    pub fn count_below(&self, value: usize) -> usize {
        if self.len == 0 {
            return 0;
        }
        let (mut below, mut rest) = (0, self.len);
        while rest > 1 {
            let half = rest / 2;
            below +=
                std::hint::select_unpredictable(self.get_unchecked(below + half) < value, half, 0);
            rest -= half;
        }
        below += usize::from(self.get_unchecked(below) < value);
        // The search has compared both neighbours of its answer. If they are sound, they prove it,
        // whatever else was read on the way.
        self.check(below.saturating_sub(1)..below + 1);
        below
    }

    pub fn read_in_order(&self) -> InOrder {
        self.bytes.read_in_order()
    }
}

pub struct IntsWriter<'a> {
    file: &'a mut ContainerWriter,
    width: u32,
    /// Fewer than 8 integers, which wait because only a multiple of 8 ends on a byte boundary.
    waiting: Vec<u64>,
}

impl<'a> IntsWriter<'a> {
    pub fn begin(file: &'a mut ContainerWriter, largest: u64) -> Result<Self> {
        let width = packed::width_of(largest);
        if width > MAX_WIDTH {
            return Err(Error::Argument(format!("{largest} is too large to store")));
        }
        file.begin_section(width);
        Ok(Self { file, width, waiting: Vec::new() })
    }

    pub fn extend<T: Copy>(&mut self, values: &[T], widen: impl Fn(T) -> u64) -> Result<()> {
        let (head, rest) = values.split_at(values.len().min(8 - self.waiting.len()));
        self.waiting.extend(head.iter().map(|&value| widen(value)));
        if self.waiting.len() < 8 {
            return Ok(());
        }
        let (whole, tail) = rest.split_at(rest.len() / 8 * 8);
        let first = std::mem::replace(&mut self.waiting, tail.iter().map(|&v| widen(v)).collect());
        self.pack(&first, |value| value)?;
        self.pack(whole, widen)
    }

    fn pack<T: Copy>(&mut self, values: &[T], widen: impl Fn(T) -> u64) -> Result<()> {
        let mut bytes = Vec::new();
        values.chunks(1 << 14).try_for_each(|block| {
            bytes.clear();
            packed::pack(block.iter().map(|&value| widen(value)), self.width, &mut bytes);
            self.file.write(&bytes)
        })
    }

    pub fn end(mut self) -> Result<()> {
        let last = std::mem::take(&mut self.waiting);
        self.pack(&last, |value| value)?;
        self.file.write(&[0; PADDING])?;
        self.file.end_section();
        Ok(())
    }
}

/// Two sections: where each string ends, and their bytes.
pub struct StringColumn {
    ends: Ints,
    bytes: Checked<u8>,
}

impl StringColumn {
    pub fn open(file: &Container, first_section: usize, len: usize) -> Result<Self> {
        let ends = Ints::open(file, first_section, len)?;
        Ok(Self { ends, bytes: file.checked(first_section + 1)? })
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn get(&self, index: usize) -> &[u8] {
        let start = index.checked_sub(1).map_or(0, |previous| self.ends.get(previous));
        self.bytes.get(start..self.ends.get(index)).unwrap_or_default()
    }
}

#[derive(Default)]
pub struct StringColumnBuilder {
    ends: Vec<u64>,
    bytes: Vec<u8>,
}

impl StringColumnBuilder {
    pub fn push(&mut self, string: &[u8]) {
        self.bytes.extend_from_slice(string);
        self.ends.push(self.bytes.len() as u64);
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn last(&self) -> Option<&[u8]> {
        let start = self.ends.iter().rev().nth(1).map_or(0, |&end| end as usize);
        (self.len() > 0).then(|| &self.bytes[start..])
    }

    pub fn memory(&self) -> usize {
        size_of_val(self.ends.as_slice()) + self.bytes.len()
    }

    pub fn write(&self, file: &mut ContainerWriter) -> Result<()> {
        Ints::write_all(file, &self.ends)?;
        file.add_section(&self.bytes).map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A shard this large takes 40 GB to sort, so its positions are made up here.
    #[test]
    fn positions_past_32_bits_survive_a_file() -> Result<()> {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("positions");
        let mut rng = fastrand::Rng::with_seed(3);
        let mut positions: Vec<i64> = (0..40_000).map(|_| rng.i64(0..1 << 40)).collect();
        positions.extend([0, (1 << 31) - 1, 1 << 31, (1 << 32) - 1, 1 << 32, (1 << 40) - 1]);
        positions.sort_unstable();
        let mut file = ContainerWriter::create(&path, *b"test    ")?;
        let mut column = IntsWriter::begin(&mut file, (1 << 40) - 1)?;
        positions.chunks(24_000).try_for_each(|part| column.extend(part, |at| at as u64))?;
        column.end()?;
        file.finish(&[])?.sync()?;

        let file = Container::open(&path, *b"test    ")?;
        file.verify()?;
        let column = Ints::open(&file, 0, positions.len())?;
        assert_eq!(column.bytes.len(), 5 * positions.len() + PADDING);
        for (rank, &position) in positions.iter().enumerate() {
            assert_eq!(column.get(rank), position as usize);
            assert_eq!(column.count_below(position as usize), rank);
        }
        Ok(())
    }
}
