//! Which tokens of a generation repeat its prompt.

use foldhash::HashSet;

use crate::hashing::Prefixes;

const USUAL_RUN: usize = 10;
const SHORTEST_TAIL: usize = 3;

/// Sets `echo` for shared runs, and for an opening that repeats the end of the prompt.
pub fn mark_echo(tokens: &[u32], prompt: &[u32], min_length: usize, echo: &mut [bool]) {
    let size = min_length.min(USUAL_RUN.max(min_length / 5));
    let mut tails = (SHORTEST_TAIL.min(prompt.len())..=size.min(prompt.len())).rev();
    if let Some(tail) = tails.find(|&tail| tokens.starts_with(&prompt[prompt.len() - tail..])) {
        echo[..tail].fill(true);
    }
    if prompt.len() < size {
        return;
    }

    let known: HashSet<u64> = Prefixes::new(prompt).windows(size).collect();
    let hashes = Prefixes::new(tokens);
    let shared: Vec<bool> = hashes.windows(size).map(|h| known.contains(&h)).collect();
    let mut start = 0;
    for windows in shared.chunk_by(|a, b| a == b) {
        let run = start..start + windows.len() + size - 1;
        // Indentation that both happen to have is no echo.
        if windows[0] && more_distinct_than(&tokens[run.clone()], size.min(USUAL_RUN) / 2) {
            echo[run].fill(true);
        }
        start += windows.len();
    }
}

fn more_distinct_than(tokens: &[u32], bound: usize) -> bool {
    let mut seen = Vec::new();
    tokens.iter().any(|token| {
        if !seen.contains(token) {
            seen.push(*token);
        }
        seen.len() > bound
    })
}
