//! Benchmarks have many sibling questions, so one place of a document may resemble several items.

use std::cmp::Reverse;
use std::ops::Range;

/// A copy that lacks so few letters counts, even if it is a better copy of another question.
const CLOSE: usize = 8;

/// A copy of an item's question.
pub struct Claim {
    pub benchmark: u32,
    pub span: Range<usize>,
    /// The letters that it needs and lacks, and those that it has besides the question's.
    pub lacks: usize,
    pub adds: usize,
    /// The number of the right choice's text, if the item has choices and an answer.
    pub choice: Option<usize>,
}

impl Claim {
    /// The fewer differences the better, and then the longer.
    fn rank(&self) -> (usize, isize) {
        (self.lacks + self.adds, -(self.span.len() as isize))
    }

    /// Whether this is a loose copy and the other a closer one. A much shorter question says
    /// nothing about the rest of these letters.
    fn yields_to(&self, other: &Self) -> bool {
        self.lacks > other.lacks.max(CLOSE) && 2 * other.span.len() >= self.span.len()
    }

    /// Whether these letters are a better copy of an item that has another answer. However little
    /// the two questions differ, that difference is what they ask about.
    fn is_explained_by(&self, other: &Self) -> bool {
        self.choice.zip(other.choice).is_some_and(|(own, theirs)| own != theirs)
            && other.span.start <= self.span.start + CLOSE
            && self.span.end <= other.span.end + CLOSE
            && other.rank() < self.rank()
    }
}

/// For each claim, whether it stands against those of the same benchmark at the same place.
pub fn upheld(claims: &[Claim]) -> Vec<bool> {
    let mut order = Vec::from_iter(claims.iter().zip(0..));
    order.sort_by_key(|(claim, _)| (claim.benchmark, claim.span.start));
    let mut upheld = vec![true; claims.len()];
    let is_one_place = |(a, _): &(&Claim, usize), (b, _): &(&Claim, usize)| {
        a.benchmark == b.benchmark
            && (2 * b.span.start < a.span.start + a.span.end || b.span.end <= a.span.end + CLOSE)
    };
    for rivals in order.chunk_by(is_one_place) {
        // Of the claims that lack as much, only the longest is compared, as there may be thousands.
        let mut longest = Vec::from_iter(rivals.iter().map(|&(claim, _)| claim));
        longest.sort_by_key(|claim| (claim.lacks, Reverse(claim.span.len())));
        longest.dedup_by_key(|claim| claim.lacks);
        let stands = |claim: &Claim| !longest.iter().any(|other| claim.yields_to(other));
        let best = rivals.iter().map(|(claim, _)| claim).min_by_key(|claim| claim.rank());
        // The best copy cannot explain others if it is dropped itself.
        let best = best.filter(|best| stands(best));
        for &(claim, number) in rivals {
            upheld[number] = stands(claim) && !best.is_some_and(|best| claim.is_explained_by(best));
        }
    }
    upheld
}
