//! Measuring how far a generation follows a stretch of the corpus, whatever the layout of either.

use std::ops::Range;

use crate::align::{EqualRun, MAX_GAP, chain};
use crate::stripped::Stripped;

/// The gap of a first look. Most seeds are chance matches, and this rejects them sooner.
pub const FIRST_GAP: usize = 24;

/// A place at which a generation agrees with a source.
pub struct Anchor {
    /// The generation's tokens, among those of its batch.
    pub generation: Range<usize>,
    /// A position in the batch's stripped bytes.
    pub byte: usize,
    /// The token of the source that starts there.
    pub source_token: usize,
}

pub struct Rules {
    pub min_length: usize,
    pub min_similarity: f64,
    /// Follow only small edits.
    pub first_look: bool,
}

/// A stretch of a generation, and the stretch of the source that it follows.
pub struct Alignment {
    pub copy: Range<usize>,
    pub source: Range<usize>,
    /// The tokens that no edit touches, in whichever stretch has fewer.
    pub matched_tokens: usize,
    /// The stripped bytes of the longer stretch, and how many of them are edited.
    pub bytes: usize,
    pub edits: usize,
    /// Whether enough tokens match, and at least half that many are not layout.
    pub is_copy: bool,
}

/// None if the anchor is outside either text, as it can be after a tokenizer has normalized one.
pub fn align(
    batch: &Stripped,
    source: &Stripped,
    anchor: &Anchor,
    rules: &Rules,
) -> Option<Alignment> {
    let own = batch.bytes_of(anchor.generation.clone());
    let in_source = *source.starts.get(anchor.source_token)?;
    if !(own.start..=own.end).contains(&anchor.byte) {
        return None;
    }
    let max_gap = if rules.first_look { FIRST_GAP } else { MAX_GAP };
    let at = (anchor.byte - own.start, in_source);
    let mut runs = chain(&batch.bytes[own.clone()], &source.bytes, at, max_gap);
    runs.iter_mut().for_each(|run| run.in_copy += own.start);
    let edits = Vec::from_iter(runs.windows(2).map(|pair| {
        let in_copy = &batch.bytes[pair[0].copy().end..pair[1].in_copy];
        let in_source = &source.bytes[pair[0].source().end..pair[1].in_source];
        strsim::generic_levenshtein(&in_copy.to_vec(), &in_source.to_vec())
    }));
    let part = similar_part(&runs, &edits, rules.min_similarity);
    let (runs, edits) = (&runs[part.clone()], edits[part.start..part.end - 1].iter().sum());

    let (copy_bytes, source_bytes) = extents(runs);
    // If an inserted word starts as the next one does, the run before has taken those bytes.
    let runs = Vec::from_iter(runs.iter().map(|run| {
        let copy = batch.bytes[copy_bytes.start..run.in_copy].iter().rev();
        let source = source.bytes[source_bytes.start..run.in_source].iter().rev();
        let more = copy.zip(source).take(MAX_GAP).take_while(|(a, b)| a == b).count();
        let (in_copy, in_source) = (run.in_copy - more, run.in_source - more);
        EqualRun { in_copy, in_source, length: run.length + more }
    }));
    let bytes = copy_bytes.len().max(source_bytes.len());
    let copy = batch.trimmed(batch.tokens_in(copy_bytes, anchor.generation.clone()));
    let all = 0..source.tokens();
    let in_copy = || untouched(batch, runs.iter().map(EqualRun::copy), copy.clone());
    let in_source = untouched(source, runs.iter().map(EqualRun::source), all.clone());
    let matched_tokens = in_copy().count().min(in_source.count());
    let is_copy = matched_tokens >= rules.min_length
        && 2 * in_copy().filter(|&token| !batch.is_layout(token)).count() >= rules.min_length
        && is_similar(bytes, edits, rules.min_similarity);
    let source = source.trimmed(source.tokens_in(source_bytes, all));
    Some(Alignment { copy, source, matched_tokens, bytes, edits, is_copy })
}

pub fn extents(runs: &[EqualRun]) -> (Range<usize>, Range<usize>) {
    let (first, last) = (runs[0], runs[runs.len() - 1]);
    (first.in_copy..last.copy().end, first.in_source..last.source().end)
}

fn is_similar(bytes: usize, edits: usize, least: f64) -> bool {
    (bytes - edits.min(bytes)) as f64 >= least * bytes as f64
}

/// All the runs if they are similar enough, and else the part of them that exceeds that by most.
fn similar_part(runs: &[EqualRun], edits: &[usize], least: f64) -> Range<usize> {
    let (copy, source) = extents(runs);
    if is_similar(copy.len().max(source.len()), edits.iter().sum(), least) {
        return 0..runs.len();
    }
    // Ties go to the longer part, which decides when `least` is 1 and no run gains anything.
    let (mut best, mut best_score) = (0..1, (0.0, 0));
    let (mut first, mut score, mut length) = (0, 0.0, 0);
    for (number, run) in runs.iter().enumerate() {
        score += (1.0 - least) * run.length as f64;
        length += run.length;
        if (score, length) > best_score {
            (best, best_score) = (first..number + 1, (score, length));
        }
        score -= least * edits.get(number).copied().unwrap_or(0) as f64;
        if score < 0.0 {
            (first, score, length) = (number + 1, 0.0, 0);
        }
    }
    best
}

/// Those of the tokens `among` that lie wholly in one of these ordered ranges of bytes.
pub fn untouched(
    text: &Stripped,
    ranges: impl Iterator<Item = Range<usize>>,
    mut among: Range<usize>,
) -> impl Iterator<Item = usize> {
    ranges.flat_map(move |bytes| {
        let tokens = text.tokens_in(bytes, among.clone());
        among.start = tokens.end;
        tokens
    })
}
