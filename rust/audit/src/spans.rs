//! Telling memorization from noise, span by span.

use std::ops::Range;

use bytemuck::cast_slice;
use foldhash::{HashMap, HashSet};
use xxhash_rust::xxh3::xxh3_64;

use crate::hashing::Prefixes;

const MOST_OVERLAP: usize = 16;

/// What a span is evidence of. The numbers are those of `LABELS` in Python.
#[derive(Clone, Copy)]
pub enum SpanLabel {
    Memorized = 0,
    PromptEcho = 1,
    LowEntropy = 2,
}

/// What is known of a span from its tokens.
#[derive(Clone, Copy)]
pub struct Verdict {
    /// The span that this one only repeats, as in periodic text, or else its own number.
    pub first: usize,
    /// Different for different tokens, and nearly always equal for equal ones.
    pub hash: u64,
    pub label: SpanLabel,
    pub echo_tokens: usize,
}

/// Judges spans that are ordered by start, of which none contains another.
pub fn label_spans(
    tokens: &[u32],
    echo: &[bool],
    spans: &[Range<usize>],
    min_length: usize,
) -> Vec<Verdict> {
    let (Some(first), Some(last)) = (spans.first(), spans.last()) else {
        return Vec::new();
    };
    let base = first.start;
    // Hashing each span by itself is much faster, unless they overlap as in periodic text.
    let overlap = spans.iter().map(Range::len).sum::<usize>() / (last.end - base);
    let prefixes = (overlap >= MOST_OVERLAP).then(|| Prefixes::new(&tokens[base..last.end]));
    let opening = echo.iter().take_while(|&&echoed| echoed).count();
    let mut latest: HashMap<u64, usize> = HashMap::default();
    let mut verdicts: Vec<Verdict> = Vec::with_capacity(spans.len());
    for (number, span) in spans.iter().enumerate() {
        let hash = match &prefixes {
            Some(prefixes) => prefixes.of(span.start - base..span.end - base),
            None => xxh3_64(cast_slice(&tokens[span.clone()])),
        };
        verdicts.push(match latest.insert(hash, number) {
            Some(earlier) if spans[earlier].end > span.start => verdicts[earlier],
            _ => {
                let (tokens, echo) = (&tokens[span.clone()], &echo[span.clone()]);
                let echo_tokens = echo.iter().filter(|&&echoed| echoed).count();
                // A phrase of the prompt inside a span does not explain the rest of the span.
                let is_supplied = span.start < opening || 2 * echo_tokens >= span.len();
                let label = if is_repetitive(tokens, min_length) {
                    SpanLabel::LowEntropy
                } else if is_supplied && !adds_a_span(tokens, echo, min_length) {
                    SpanLabel::PromptEcho
                } else {
                    SpanLabel::Memorized
                };
                Verdict { first: number, hash, label, echo_tokens }
            }
        });
    }
    verdicts
}

/// Whether the tokens that are not echo would make a memorized span by themselves.
fn adds_a_span(tokens: &[u32], echo: &[bool], min_length: usize) -> bool {
    let pairs = tokens.iter().zip(echo);
    let own: Vec<u32> = pairs.filter_map(|(&token, &echoed)| (!echoed).then_some(token)).collect();
    own.len() >= min_length && !is_repetitive(&own, min_length)
}

/// Whether there are under half as many distinct trigrams as `min_length` varied tokens have.
fn is_repetitive(tokens: &[u32], min_length: usize) -> bool {
    let needed = min_length.saturating_sub(2).div_ceil(2);
    let mut seen = HashSet::with_capacity_and_hasher(needed, Default::default());
    let mut trigrams = tokens.windows(3);
    needed > 0 && !trigrams.any(|trigram| seen.insert(trigram) && seen.len() >= needed)
}

/// The tokens that lie in any of these ordered spans and are not echo, as disjoint ranges.
pub fn without_echo(spans: &[Range<usize>], echo: &[bool]) -> Vec<Range<usize>> {
    let (mut parts, mut done) = (Vec::new(), 0);
    for span in spans {
        let new = span.start.max(done)..span.end.max(done);
        done = new.end;
        // Most spans have no echo, and this test is much faster than the loop below.
        if !echo[new.clone()].iter().fold(false, |any, &echoed| any | echoed) {
            parts.push(new);
            continue;
        }
        let mut start = new.start;
        for run in echo[new].chunk_by(|a, b| a == b) {
            parts.extend((!run[0]).then_some(start..start + run.len()));
            start += run.len();
        }
    }
    parts
}
