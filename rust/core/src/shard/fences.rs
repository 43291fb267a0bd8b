//! Fences: the first units of evenly spaced suffixes, in a static B-tree.
//!
//! They narrow a search to one short stretch of the suffix array without touching the text. They
//! are hints only: the stretch includes the two fenced suffixes, so the search notices a false one.

use std::hint::select_unpredictable;
use std::path::Path;

use super::text::Text;
use crate::Result;
use crate::machine::memory::{Mapped, prefetch};
use crate::storage::container::{Container, ContainerWriter, Kind};
use crate::storage::files::Unsynced;

const KIND: Kind = *b"fences  ";
const LAYOUT: u64 = 1;
pub const KEY_UNITS: usize = 8;
const NODE_KEYS: usize = 16;
pub const NODE_BYTES: usize = size_of::<Node>();

/// `KEY_UNITS` units, the first most significant, so that keys compare as suffixes do.
pub type Key = u128;
type Node = [Key; NODE_KEYS];

#[inline(always)]
pub fn key(units: &[u16]) -> Key {
    let mut head = [0; KEY_UNITS];
    match units.first_chunk() {
        Some(whole) => head = *whole,
        None => head[..units.len()].copy_from_slice(units),
    }
    head.reverse();
    bytemuck::cast(head)
}

pub struct Fences {
    pub file: Container,
    nodes: Mapped<Node>,
    /// Each level's first node, from the leaves up. Empty for a layout that this release lacks.
    levels: Vec<usize>,
    /// Suffixes from one fence to the next.
    pub stride: usize,
}

impl Fences {
    pub fn open(path: &Path, text: &Text) -> Result<Self> {
        let file = Container::open(path, KIND)?;
        let [identity, layout, stride, ..] = file.parameters();
        text.require_identity(&file, identity)?;
        let suffixes = text.stored_tokens();
        if layout != LAYOUT {
            // One stretch that is the whole array: slower, with the same answers.
            return Ok(Self { nodes: file.no_items(), levels: Vec::new(), stride: suffixes, file });
        }
        let (nodes, stride) = (file.items::<Node>(0)?, (stride as usize).max(1));
        let (mut levels, mut total) = (Vec::new(), 0);
        for size in level_sizes(suffixes.div_ceil(stride)) {
            levels.push(total);
            total += size;
        }
        if total != nodes.len() {
            return Err(file.damaged("it does not fit its shard"));
        }
        Ok(Self { file, nodes, levels, stride })
    }

    #[inline(always)]
    pub fn height(&self) -> usize {
        self.levels.len()
    }

    #[inline(always)]
    pub fn address(&self, level: usize, node: usize) -> *const u8 {
        self.nodes.as_ptr().wrapping_add(self.levels[level] + node).cast()
    }

    /// The last key below `target` in a node, or its first: a node of the next level, or a fence.
    #[inline(always)]
    pub fn step(&self, level: usize, node: usize, target: Key) -> usize {
        let Some(keys) = self.nodes.get(self.levels[level] + node) else {
            return 0;
        };
        let mut last = 0;
        for half in [8, 4, 2, 1] {
            last += select_unpredictable(keys[(last + half) % NODE_KEYS] < target, half, 0);
        }
        node * NODE_KEYS + last
    }

    /// The last fence with exactly this key, given that those after `fence` are no lower.
    #[inline(always)]
    pub fn last_equal(&self, fence: usize, key: Key) -> usize {
        if self.nodes.as_flattened().get(fence + 1) != Some(&key) {
            return fence;
        }
        (0..self.height()).rev().fold(0, |node, level| self.step(level, node, key + 1))
    }

    /// Whether these are the fences of the given suffixes.
    pub(super) fn agree_with(
        &self,
        units: &[u16],
        len: usize,
        at: impl Fn(usize) -> usize,
    ) -> bool {
        self.levels.is_empty() || tree(units, len, self.stride, at) == self.nodes.as_flattened()
    }
}

/// Nodes in each level, from the leaves to the root.
fn level_sizes(fences: usize) -> impl Iterator<Item = usize> {
    let above = |&nodes: &usize| (nodes > 1).then(|| nodes.div_ceil(NODE_KEYS));
    std::iter::successors(Some(fences.div_ceil(NODE_KEYS).max(1)), above)
}

fn tree(units: &[u16], len: usize, stride: usize, at: impl Fn(usize) -> usize) -> Vec<Key> {
    let fences = len.div_ceil(stride);
    let mut keys = vec![Key::MAX; level_sizes(fences).sum::<usize>() * NODE_KEYS];
    for (fence, slot) in keys[..fences].iter_mut().enumerate() {
        prefetch(units.as_ptr().wrapping_add(at(((fence + 16) * stride).min(len - 1))));
        *slot = key(&units[at(fence * stride)..]);
    }
    let mut level = 0;
    for nodes in level_sizes(fences).filter(|&nodes| nodes > 1) {
        let above = level + nodes * NODE_KEYS;
        for node in 0..nodes {
            keys[above + node] = keys[level + node * NODE_KEYS];
        }
        level = above;
    }
    keys
}

/// Large shards have fewer fences, to make up for the space of their wider positions.
pub(super) fn usual_stride(units: usize) -> usize {
    if units <= 1 << 30 { 64 } else { 128 }
}

/// Write the fences of `len` suffixes, where `at` gives the position of a rank.
pub(super) fn write(
    path: &Path,
    identity: u64,
    units: &[u16],
    len: usize,
    stride: usize,
    at: impl Fn(usize) -> usize,
) -> Result<Unsynced> {
    let mut file = ContainerWriter::create(path, KIND)?;
    file.add_section(&tree(units, len, stride, at))?;
    file.finish(&[identity, LAYOUT, stride as u64])
}
