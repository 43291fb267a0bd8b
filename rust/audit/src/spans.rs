//! Telling memorization from noise, span by span.

use std::ops::Range;

use foldhash::{HashMap, HashSet};

use crate::hashing::Prefixes;

/// What a span is evidence of. The numbers are those of `LABELS` in Python.
#[derive(Clone, Copy)]
pub enum Label {
    Memorized = 0,
    PromptEcho = 1,
    LowEntropy = 2,
}

/// What is known of a span from its tokens.
#[derive(Clone, Copy)]
pub struct Verdict {
    /// The span that this one only repeats, as in periodic text, or else its own number.
    pub first: usize,
    /// Equal for equal tokens.
    pub hash: u64,
    pub label: Label,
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
    let hashes = Prefixes::new(&tokens[base..last.end]);
    let mut latest: HashMap<u64, usize> = HashMap::default();
    let mut verdicts: Vec<Verdict> = Vec::with_capacity(spans.len());
    for (number, span) in spans.iter().enumerate() {
        let hash = hashes.of(span.start - base..span.end - base);
        verdicts.push(match latest.insert(hash, number) {
            Some(earlier) if spans[earlier].end > span.start => verdicts[earlier],
            _ => {
                let (tokens, echo) = (&tokens[span.clone()], &echo[span.clone()]);
                let echo_tokens = echo.iter().filter(|&&echoed| echoed).count();
                Verdict {
                    first: number,
                    hash,
                    label: label(tokens, echo, echo_tokens, min_length),
                    echo_tokens,
                }
            }
        });
    }
    verdicts
}

fn label(tokens: &[u32], echo: &[bool], echo_tokens: usize, min_length: usize) -> Label {
    if is_repetitive(tokens, min_length) {
        return Label::LowEntropy;
    }
    if echo_tokens == 0 {
        return Label::Memorized;
    }
    let pairs = tokens.iter().zip(echo);
    let own: Vec<u32> = pairs.filter_map(|(&t, &e)| (!e).then_some(t)).collect();
    if own.len() < min_length || is_repetitive(&own, min_length) {
        Label::PromptEcho
    } else {
        Label::Memorized
    }
}

/// Whether there are under half as many distinct trigrams as `min_length` varied tokens have.
fn is_repetitive(tokens: &[u32], min_length: usize) -> bool {
    let needed = min_length.saturating_sub(2).div_ceil(2);
    let mut seen = HashSet::with_capacity_and_hasher(needed, Default::default());
    let mut trigrams = tokens.windows(3);
    needed > 0 && !trigrams.any(|trigram| seen.insert(trigram) && seen.len() >= needed)
}

/// The tokens that lie in any of these ordered spans, without those that `skip` marks.
pub fn covered(spans: impl Iterator<Item = Range<usize>>, skip: Option<&[bool]>) -> usize {
    let (mut end, mut total) = (0, 0);
    for span in spans {
        let new = span.start.max(end)..span.end.max(end);
        end = new.end;
        total += skip.map_or(new.len(), |skip| skip[new].iter().filter(|s| !**s).count());
    }
    total
}
