//! Which tokens of a generation repeat its prompt.

use foldhash::HashSet;

use crate::hashing::Prefixes;

const USUAL_RUN: usize = 10;
const SHORTEST_TAIL: usize = 3;

/// What is known of one prompt, which may grow, as a conversation does from turn to turn.
pub struct Prompt {
    /// Tokens in the shortest shared run that is echo.
    size: usize,
    windows: HashSet<u64>,
    /// Where the first window that is not yet known starts.
    next: usize,
}

impl Prompt {
    pub fn new(min_length: usize) -> Self {
        let size = min_length.min(USUAL_RUN.max(min_length / 5));
        Self { size, windows: HashSet::default(), next: 0 }
    }

    /// Sets `echo` for shared runs, and for an opening that repeats the end of the prompt.
    ///
    /// Each `prompt` must start with that of the call before.
    pub fn mark_echo(&mut self, prompt: &[u32], tokens: &[u32], echo: &mut [bool]) {
        let size = self.size;
        let mut tails = (SHORTEST_TAIL.min(prompt.len())..=size.min(prompt.len())).rev();
        if let Some(tail) = tails.find(|&tail| tokens.starts_with(&prompt[prompt.len() - tail..])) {
            echo[..tail].fill(true);
        }
        if prompt.len() >= size {
            self.windows.extend(Prefixes::new(&prompt[self.next..]).windows(size));
            self.next = prompt.len() + 1 - size;
            mark_shared(tokens, &self.windows, size, echo);
        }
    }
}

fn mark_shared(tokens: &[u32], known: &HashSet<u64>, size: usize, echo: &mut [bool]) {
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
