//! Runs of token ids, end to end.

use std::ops::Index;

#[derive(Clone)]
pub struct Runs {
    pub ids: Vec<u32>,
    /// Ascending, within `ids`, and one more than there are runs.
    pub offsets: Vec<usize>,
}

impl Default for Runs {
    fn default() -> Runs {
        Runs { ids: Vec::new(), offsets: vec![0] }
    }
}

impl Runs {
    pub fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u32]> {
        (0..self.len()).map(|number| &self[number])
    }

    /// Adds a run, and gives its number.
    pub(crate) fn push(&mut self, run: &[u32]) -> usize {
        self.ids.extend_from_slice(run);
        self.offsets.push(self.ids.len());
        self.len() - 1
    }

    /// As `push`, unless a run from number `first` on is the same.
    pub(crate) fn push_once(&mut self, run: &[u32], first: usize) -> usize {
        (first..self.len()).find(|&number| self[number] == *run).unwrap_or_else(|| self.push(run))
    }
}

impl Index<usize> for Runs {
    type Output = [u32];

    fn index(&self, number: usize) -> &[u32] {
        &self.ids[self.offsets[number]..self.offsets[number + 1]]
    }
}

/// The last `count` items, or all if there are fewer.
pub(crate) fn last<T>(items: &[T], count: usize) -> &[T] {
    &items[items.len().saturating_sub(count)..]
}
