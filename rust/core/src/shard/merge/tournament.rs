//! Merges one slice in a tree of losers, and seldom looks at the text to decide a match.
//!
//! Each suffix in the tree has an *offset-value code*: how many words it shares with the suffix that
//! last beat it, and its own next word. A word is three units. Two suffixes that meet were beaten by
//! the same one. So the one that shares more with it is lower, or else the one with the lower word,
//! and the loser's code stays right. The code is laid out so that one integer comparison tells this.

use wide::u8x32;

use super::order::Order;
use super::slices::Positions;
use crate::machine::memory::prefetch;

/// From its highest bits down, a code has `DEPTH` less the shared words, the next word, and the run.
type Code = u64;
const RUN_BITS: u32 = 11;
const WORD_UNITS: usize = 3;
const DEPTH_SHIFT: u32 = RUN_BITS + 16 * WORD_UNITS as u32;
pub const MAX_RUNS: usize = 1 << RUN_BITS;

/// Codes count no more words than this. Suffixes that share them all are left to `Order`.
const DEPTH: usize = 30;
const DEPTH_UNITS: usize = DEPTH * WORD_UNITS;
/// Units that one instruction compares.
const LANES: usize = 16;
/// Suffixes of a run whose codes are made together, so that the waits for memory overlap.
const BLOCK: usize = 16;
/// Cache lines of its text that are fetched for each suffix, a block ahead.
const LINES: usize = 3;

/// Where a run stands, among the slice's positions.
#[derive(Clone, Copy, Default)]
struct Cursor {
    at: usize,
    end: usize,
    /// The codes of the next suffixes, each against the one before it, by place modulo `BLOCK`.
    codes: [Code; BLOCK],
}

impl Cursor {
    /// Make the codes from the current suffix to the end of its block.
    #[inline(always)]
    fn refill(&mut self, units: &[u16], positions: &[usize], run: usize, is_first: bool) {
        let block_end = (self.at + 1).next_multiple_of(BLOCK);
        for at in self.at..self.end.min(block_end) {
            if let Some(&ahead) = positions.get(at + BLOCK) {
                (0..LINES)
                    .for_each(|line| prefetch(units.as_ptr().wrapping_add(ahead + 32 * line)));
            }
            let shared = match is_first && at == self.at {
                true => 0,
                false => shared_units(units, positions[at - 1], positions[at], 0),
            };
            self.codes[at % BLOCK] = code(units, positions[at], shared, run);
        }
        if self.end < block_end {
            self.codes[self.end % BLOCK] = finished(run);
        }
    }
}

pub fn merge(order: &Order, slice: &Positions) -> Vec<usize> {
    let (units, positions) = (order.units(), slice.all.as_slice());
    let leaves = slice.runs.len().next_power_of_two();
    let mut cursors = vec![Cursor::default(); leaves];
    let mut winners: Vec<_> = (0..2 * leaves).map(|node| finished(node % leaves)).collect();
    for (run, (cursor, range)) in cursors.iter_mut().zip(&slice.runs).enumerate() {
        (cursor.at, cursor.end) = (range.start, range.end);
        cursor.refill(units, positions, run, true);
        winners[leaves + run] = cursor.codes[cursor.at % BLOCK];
    }
    let mut losers = vec![0; leaves];
    for node in (1..leaves).rev() {
        let (left, right) = (winners[2 * node], winners[2 * node + 1]);
        (winners[node], losers[node]) = play(order, positions, &cursors, left, right);
    }

    let (mut merged, mut winner) = (vec![0; positions.len()], winners[1]);
    for slot in &mut merged {
        let run = run_of(winner);
        let cursor = &mut cursors[run];
        *slot = positions[cursor.at];
        cursor.at += 1;
        if cursor.at.is_multiple_of(BLOCK) {
            cursor.refill(units, positions, run, false);
        }
        winner = cursor.codes[cursor.at % BLOCK];
        let mut node = (leaves + run) / 2;
        while node > 0 {
            (winner, losers[node]) = play(order, positions, &cursors, winner, losers[node]);
            node /= 2;
        }
    }
    merged
}

/// The codes of the winner and of the loser.
#[inline(always)]
fn play(order: &Order, positions: &[usize], cursors: &[Cursor], a: Code, b: Code) -> (Code, Code) {
    if (a ^ b) >> RUN_BITS != 0 {
        return (a.min(b), a.max(b));
    }
    let (units, [at_a, at_b]) = (order.units(), [a, b].map(|c| positions[cursors[run_of(c)].at]));
    let known = (DEPTH + 1 - (a >> DEPTH_SHIFT) as usize) * WORD_UNITS;
    let shared = shared_units(units, at_a, at_b, known);
    let a_wins = match shared {
        DEPTH_UNITS => order.compare_alike(at_a, at_b, shared).is_lt(),
        _ => units[at_a + shared] < units[at_b + shared],
    };
    let (winner, loser, at) = std::hint::select_unpredictable(a_wins, (a, b, at_b), (b, a, at_a));
    (winner, code(units, at, shared, run_of(loser)))
}

#[inline(always)]
fn code(units: &[u16], position: usize, shared_units: usize, run: usize) -> Code {
    let words = shared_units / WORD_UNITS;
    let next = &units[position + words * WORD_UNITS..][..WORD_UNITS];
    let word = next.iter().fold(0, |word, &unit| word << 16 | Code::from(unit));
    let word = if words == DEPTH { 0 } else { word };
    ((DEPTH - words) as Code) << DEPTH_SHIFT | word << RUN_BITS | run as Code
}

/// The code of a run that has no suffix left. It loses to all others, and ties with none.
#[inline(always)]
fn finished(run: usize) -> Code {
    Code::MAX << DEPTH_SHIFT | (run as Code) << RUN_BITS | run as Code
}

#[inline(always)]
fn run_of(code: Code) -> usize {
    code as usize % MAX_RUNS
}

/// How many units two suffixes share, up to `DEPTH_UNITS`, given that they share `known`.
#[inline(always)]
fn shared_units(units: &[u16], a: usize, b: usize, mut known: usize) -> usize {
    while known < DEPTH_UNITS {
        let lanes = |at: usize| -> u8x32 {
            bytemuck::pod_read_unaligned(bytemuck::cast_slice(&units[at + known..][..LANES]))
        };
        let differing = !lanes(a).simd_eq(lanes(b)).to_bitmask();
        if differing != 0 {
            return DEPTH_UNITS.min(known + differing.trailing_zeros() as usize / 2);
        }
        known += LANES;
    }
    DEPTH_UNITS
}
