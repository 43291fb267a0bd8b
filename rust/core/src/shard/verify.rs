//! A full check of a shard, in time linear in its size.

use std::path::Path;

use super::checksums::Checksums;
use super::fences::Fences;
use super::sorted::is_sorted;
use super::suffixes::{Suffixes, overlap_ranks};
use super::text::Text;
use super::writer::token_samples;
use super::{CHECKSUMS, FENCES, SUFFIXES, ShardEntry, TEXT};
use crate::storage::files::with_suffix;
use crate::units::{self, SEPARATOR, is_lead, is_trail, starts_token};
use crate::{Problem, Result};

/// The problems of a shard's files: checksums, document tables, suffix order and fences.
pub fn verify_shard(folder: &Path, entry: &ShardEntry, threads: usize) -> Vec<Problem> {
    let stem = &folder.join(&entry.name);
    let text =
        Text::open_unchecked(stem).and_then(|text| entry.describes(&text).and(check_text(text)));
    let text = match text {
        Ok(text) => text,
        Err(error) => return vec![Problem::new(&with_suffix(stem, TEXT), error, false)],
    };
    let suffixes = Suffixes::open(stem, &text, None)
        .and_then(|suffixes| check_suffixes(suffixes, &text, threads));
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

fn check_suffixes(suffixes: Suffixes, text: &Text, threads: usize) -> Result<Suffixes> {
    suffixes.file.verify()?;
    let _ahead = suffixes.positions.read_in_order();
    let at = |rank| suffixes.positions.get_unchecked(rank);
    if !is_sorted(text.units.all(), suffixes.positions.len(), at, threads)? {
        return Err(suffixes.file.damaged("its suffixes are out of order"));
    }
    let expected = overlap_ranks(text.units.all(), text.summary.overlap, suffixes.positions.iter());
    if !suffixes.overlap_ranks.iter().map(|rank| rank as u64).eq(expected) {
        return Err(suffixes.file.damaged("it marks the wrong suffixes as overlap"));
    }
    Ok(suffixes)
}
