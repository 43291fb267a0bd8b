//! Following a near-verbatim copy through its edits, outwards from one exact match.

/// The most tokens of either text that one edit may skip.
pub const MAX_GAP: usize = 32;
/// The texts are in step again when this many tokens agree.
const IN_STEP: usize = 3;

/// A run of equal tokens.
#[derive(Clone, Copy)]
pub struct Block {
    pub in_copy: usize,
    pub in_source: usize,
    pub length: usize,
}

/// The chain of blocks through a pair of positions at which the texts agree, in order.
pub fn extend(copy: &[u32], source: &[u32], in_copy: usize, in_source: usize) -> Vec<Block> {
    let mut blocks =
        follow(in_copy, in_source, |i, j| copy[in_copy - 1 - i] == source[in_source - 1 - j]);
    for block in &mut blocks {
        block.in_copy = in_copy - block.in_copy - block.length;
        block.in_source = in_source - block.in_source - block.length;
    }
    blocks.reverse();
    let mut ahead = follow(copy.len() - in_copy, source.len() - in_source, |i, j| {
        copy[in_copy + i] == source[in_source + j]
    });
    // The first block of each direction starts at the given pair, so they are one.
    let middle = blocks.last_mut().expect("follow gives a first block");
    middle.length += ahead.remove(0).length;
    blocks.extend(ahead.into_iter().map(|block| Block {
        in_copy: in_copy + block.in_copy,
        in_source: in_source + block.in_source,
        ..block
    }));
    blocks
}

/// Blocks in one direction, as far as matched tokens less skipped ones is at its highest.
fn follow(copy: usize, source: usize, equal: impl Fn(usize, usize) -> bool) -> Vec<Block> {
    let run = |i: usize, j: usize, most: usize| {
        let room = copy.saturating_sub(i).min(source.saturating_sub(j));
        (0..room.min(most)).take_while(|&k| equal(i + k, j + k)).count()
    };
    let mut blocks = Vec::new();
    let (mut i, mut j, mut score) = (0, 0, 0);
    let (mut best_score, mut best_blocks) = (-1, 0);
    loop {
        let length = run(i, j, usize::MAX);
        blocks.push(Block { in_copy: i, in_source: j, length });
        (i, j, score) = (i + length, j + length, score + length as isize);
        if score > best_score {
            (best_score, best_blocks) = (score, blocks.len());
        }
        // The smallest edit first, and of those a substitution before an insertion or a deletion.
        let mut edits = (1..=MAX_GAP).flat_map(|gap| {
            let others = (0..=gap).rev();
            others.flat_map(move |other| [(gap, other), (other, gap)])
        });
        match edits.find(|&(a, b)| run(i + a, j + b, IN_STEP) == IN_STEP) {
            Some((a, b)) if best_score - score <= MAX_GAP as isize => {
                (i, j, score) = (i + a, j + b, score - a.max(b) as isize);
            }
            _ => break,
        }
    }
    blocks.truncate(best_blocks);
    blocks
}
