//! A full check of a shard, in time linear in its size.

use std::path::Path;

use super::checksums::Checksums;
use super::fences::Fences;
use super::suffixes::{Suffixes, overlap_ranks};
use super::text::Text;
use super::writer::token_samples;
use super::{CHECKSUMS, FENCES, SUFFIXES, ShardEntry, TEXT};
use crate::machine::memory::prefetch;
use crate::storage::files::with_suffix;
use crate::units::{self, SEPARATOR, is_lead, is_trail, starts_token};
use crate::{Problem, Result};

/// The problems of a shard's files: checksums, document tables, suffix order and fences.
pub fn verify_shard(folder: &Path, entry: &ShardEntry) -> Vec<Problem> {
    let stem = &folder.join(&entry.name);
    let text =
        Text::open_unchecked(stem).and_then(|text| entry.describes(&text).and(check_text(text)));
    let text = match text {
        Ok(text) => text,
        Err(error) => return vec![Problem::new(&with_suffix(stem, TEXT), error, false)],
    };
    let suffixes =
        Suffixes::open(stem, &text, None).and_then(|suffixes| check_suffixes(suffixes, &text));
    let fences = Fences::open(&with_suffix(stem, FENCES), &text).and_then(|fences| {
        fences.file.verify()?;
        let agree = |Suffixes { positions, .. }: &Suffixes| {
            fences.agree_with(text.units.all(), positions.len(), |rank| positions.get(rank))
        };
        match suffixes.as_ref().is_ok_and(|suffixes| !agree(suffixes)) {
            true => Err(fences.file.damaged("its keys are not those of the suffix array")),
            false => Ok(()),
        }
    });
    let checksums = if entry.checked {
        Checksums::open(stem).map(Some)
    } else {
        Checksums::open_if_present(stem)
    };
    let checksums = checksums.and_then(|checksums| {
        let Some(checksums) = checksums else { return Ok(()) };
        checksums.file.verify()?;
        suffixes.as_ref().map_or(Ok(()), |suffixes| checksums.verify([&text.file, &suffixes.file]))
    });
    let errors = [(SUFFIXES, suffixes.err()), (FENCES, fences.err()), (CHECKSUMS, checksums.err())];
    let problem = |(suffix, error): (_, Option<_>)| {
        Some(Problem::new(&with_suffix(stem, suffix), error?, true))
    };
    errors.into_iter().filter_map(problem).collect()
}

fn check_text(text: Text) -> Result<Text> {
    text.verify()?;
    let (mut position, mut tokens) = (0, 0);
    for (number, document) in text.documents().enumerate() {
        let well_formed = document.first().is_none_or(|&first| starts_token(first))
            && document.last().is_none_or(|&last| !is_lead(last))
            && document.windows(2).fold(true, |sound, pair| {
                sound & if is_lead(pair[0]) { is_trail(pair[1]) } else { starts_token(pair[1]) }
            });
        if !well_formed
            || text.unit_starts.get(number) != position
            || text.token_starts.get(number) != tokens
            || text.unit(position + document.len()) != Some(SEPARATOR)
        {
            return Err(text.file.damaged(format!("document {number} disagrees with its units")));
        }
        position += document.len() + 1;
        tokens += units::count_tokens(document);
    }
    if (position, tokens) != (text.units.len(), text.stored_tokens())
        || !token_samples(text.units.all()).eq(text.samples.iter())
    {
        return Err(text.file.damaged("its token counts disagree with its units"));
    }
    Ok(text)
}

fn check_suffixes(suffixes: Suffixes, text: &Text) -> Result<Suffixes> {
    suffixes.file.verify()?;
    let _ahead = suffixes.positions.read_in_order();
    let at = |rank| suffixes.positions.get(rank);
    if !is_sorted(text.units.all(), suffixes.positions.len(), at) {
        return Err(suffixes.file.damaged("its suffixes are out of order"));
    }
    let expected = overlap_ranks(text.units.all(), text.summary.overlap, suffixes.positions.iter());
    if !suffixes.overlap_ranks.iter().map(|rank| rank as u64).eq(expected) {
        return Err(suffixes.file.damaged("it marks the wrong suffixes as overlap"));
    }
    Ok(suffixes)
}

/// Suffixes with one first token are ordered as their remainders are. So a walk through the array,
/// stepping one token back from each entry, must meet every token's entries in their stored order.
fn is_sorted(units: &[u16], len: usize, at: impl Fn(usize) -> usize) -> bool {
    let mut ends = Vec::new();
    for id in units::decode(units) {
        ends.resize(ends.len().max(id as usize + 1), 0);
        ends[id as usize] += 1;
    }
    let (mut next, mut total) = (Vec::with_capacity(ends.len()), 0);
    for end in &mut ends {
        next.push(total);
        total += *end;
        *end = total;
    }
    // The suffixes that start at separators are not stored; the walk puts them in order too.
    let mut separators: Vec<usize> = units.len().checked_sub(1).into_iter().collect();
    let mut rank = 0;
    while rank < len + separators.len() {
        prefetch(units.as_ptr().wrapping_add(at((rank + 16).min(len))));
        let position = if rank < len { at(rank) } else { separators[rank - len] };
        if rank < len && !units.get(position).is_some_and(|&unit| starts_token(unit)) {
            return false;
        }
        rank += 1;
        let Some(previous) = position.checked_sub(1) else { continue };
        let previous = previous - usize::from(is_trail(units[previous]));
        match units::token_at(units, previous).map(|id| id as usize) {
            None => separators.push(previous),
            Some(id) if next[id] < ends[id] && at(next[id]) == previous => next[id] += 1,
            Some(_) => return false,
        }
    }
    next == ends
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_order_check_accepts_the_sorted_array_and_no_other() {
        let mut rng = fastrand::Rng::with_seed(5);
        for _ in 0..2000 {
            let mut units = Vec::new();
            for _ in 0..rng.usize(1..5) {
                let ids: Vec<u32> = (0..rng.u8(0..9)).map(|_| rng.u32(0..3) * 31_000).collect();
                units::encode(&ids, &mut units);
                units.push(SEPARATOR);
            }
            let mut sorted: Vec<_> = (0..units.len()).filter(|&i| starts_token(units[i])).collect();
            sorted.sort_by_key(|&position| &units[position..]);
            let mut other = sorted.clone();
            if !other.is_empty() {
                let [a, b] = [(); 2].map(|()| rng.usize(0..other.len()));
                match rng.bool() {
                    true => other.swap(a, b),
                    false => other[a] = rng.usize(0..units.len() + 2),
                }
            }
            for array in [&sorted, &other] {
                let at = |rank| array.get(rank).copied().unwrap_or(0);
                assert_eq!(is_sorted(&units, array.len(), at), *array == sorted);
            }
        }
    }
}
