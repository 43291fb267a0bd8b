//! Which letters of a question are its own, and which other questions of its benchmark have too.

use memindex_core::parallel;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::letters::Placed;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Sharing {
    #[default]
    Own,
    /// In a long stretch that another question has, such as a passage that both ask about.
    Shared,
    /// In a phrase that many have, such as an instruction or "which of the following".
    Common,
}

/// What one letter means to its text.
#[derive(Clone, Copy, Default)]
pub struct Role {
    pub sharing: Sharing,
    /// It belongs to an instruction or a shared passage, which a copy may leave out.
    pub is_optional: bool,
}

/// Whole words of at least so many letters, that are in at least so many questions.
const KINDS: [(Sharing, usize, usize); 2] = [(Sharing::Shared, 48, 2), (Sharing::Common, 16, 8)];
/// So many shared letters in a row are optional, even if they are not a sentence of their own.
const LONG_RUN: usize = 64;

/// For each letter of each question. The questions are distinct, and come with their benchmarks.
pub fn roles_of(questions: &[(u32, Placed<'_>)], threads: usize) -> Vec<Vec<Role>> {
    let words = parallel::map(threads, questions.iter(), |(_, question)| {
        Ok(Vec::from_iter((0..=question.letters.len()).filter(|&at| question.starts_word(at))))
    });
    let word_starts = words.expect("no work fails");
    let shared = parallel::map(threads, KINDS.iter(), |&(_, size, count)| {
        Ok(repeated_phrases(questions, &word_starts, size, count))
    });
    let mut roles =
        Vec::from_iter(questions.iter().map(|q| vec![Role::default(); q.1.letters.len()]));
    for ((sharing, ..), phrases) in KINDS.into_iter().zip(shared.expect("no work fails")) {
        for (_, number, start, end) in phrases {
            let letters = &mut roles[number as usize][start as usize..end as usize];
            letters.iter_mut().for_each(|role| role.sharing = sharing);
        }
    }
    for (((_, question), starts), roles) in questions.iter().zip(&word_starts).zip(&mut roles) {
        mark_optional(question, starts, roles);
    }
    roles
}

/// A hash, the number of a question, and a start and an end in its letters.
type Phrase = (u64, u32, u32, u32);

/// The phrases of `size` letters that `count` questions of one benchmark have.
fn repeated_phrases(
    questions: &[(u32, Placed<'_>)],
    word_starts: &[Vec<usize>],
    size: usize,
    count: usize,
) -> Vec<Phrase> {
    let mut phrases = Vec::new();
    for (((benchmark, text), starts), number) in questions.iter().zip(word_starts).zip(0..) {
        phrases.extend(phrases_of(starts, size).into_iter().map(|(start, end)| {
            let hash = xxh3_64_with_seed(&text.letters[start..end], u64::from(*benchmark));
            (hash, number, start as u32, end as u32)
        }));
    }
    // Most phrases occur once. A rough count spares sorting those.
    let mut counts = vec![0u8; (2 * phrases.len()).next_power_of_two()];
    let mask = counts.len() - 1;
    for &(hash, ..) in &phrases {
        counts[hash as usize & mask] = counts[hash as usize & mask].saturating_add(1);
    }
    phrases.retain(|phrase| usize::from(counts[phrase.0 as usize & mask]) >= count);
    phrases.sort_unstable_by_key(|phrase| u128::from(phrase.0) << 32 | u128::from(phrase.1));
    let alike = phrases.chunk_by(|a, b| a.0 == b.0);
    alike
        .filter(|own| own.chunk_by(|a, b| a.1 == b.1).count() >= count)
        .flatten()
        .copied()
        .collect()
}

/// The shortest run of words from each start, and to each end, that has `size` letters or more.
fn phrases_of(starts: &[usize], size: usize) -> Vec<(usize, usize)> {
    let (mut phrases, mut next) = (Vec::with_capacity(2 * starts.len()), 0);
    for &end in starts {
        let before = next;
        while starts[next] + size <= end {
            next += 1;
        }
        let from = if before == next { next.saturating_sub(1) } else { before };
        phrases.extend(starts[from..next].iter().map(|&start| (start, end)));
    }
    phrases
}

/// A stock phrase inside a sentence is not optional: without it, the rest could be any statement.
fn mark_optional(question: &Placed<'_>, word_starts: &[usize], roles: &mut [Role]) {
    let is_own = |role: &Role| role.sharing == Sharing::Own;
    let mark =
        |roles: &mut [Role]| roles.iter_mut().for_each(|role| role.is_optional = !is_own(role));
    let mut start = 0;
    for &end in word_starts.iter().filter(|&&at| at > 0 && question.starts_sentence(at)) {
        if 4 * roles[start..end].iter().filter(|role| is_own(role)).count() < end - start {
            mark(&mut roles[start..end]);
        }
        start = end;
    }
    let runs = roles.chunk_by_mut(|a, b| is_own(a) == is_own(b));
    runs.filter(|run| run.len() >= LONG_RUN).for_each(mark);
}
