//! What each token id spells, indexed to list the tokens that fit a string at some place.

use std::ops::Range;
use std::sync::OnceLock;

use libsais::SuffixArrayConstruction;

use super::pattern::{Side, State};
use crate::{Error, MAX_ID, Result};

/// Stands before and after each token's bytes, and sorts after them.
const END: u16 = 256;
/// The spelling of an id that has none. It is not UTF-8, so no string matches across it.
const NO_SPELLING: &[u16] = &[0xFF];

/// The bytes that each id adds to a text.
pub struct Vocabulary {
    /// Every token's bytes, in order of id, between `END`s.
    symbols: Vec<u16>,
    /// Where each token starts in `symbols`, and then its length.
    starts: Vec<u32>,
    /// The place of every byte, in the order of what follows from there.
    tails: Vec<u32>,
    /// Only the tokens' first bytes, in the same order.
    heads: Vec<u32>,
    /// The tokens' last bytes, in the order of their tokens read backwards. Few searches need it.
    ends: OnceLock<Vec<u32>>,
    /// For each byte, how many tokens hold it.
    holders: [u32; 256],
    pub(super) drops_first_space: bool,
}

/// Places in the vocabulary where a `Side` may match. Reading the token tells if it does.
pub(super) struct Candidates<'a>(Vec<&'a [u32]>);

impl Candidates<'_> {
    pub fn len(&self) -> usize {
        self.0.iter().map(|places| places.len()).sum()
    }

    pub fn places(&self) -> impl Iterator<Item = u32> {
        self.0.iter().copied().flatten().copied()
    }
}

impl Vocabulary {
    /// `spellings` are in order of id. `drops_first_space` says that decoding leaves out a space
    /// at the start of a document, as SentencePiece does.
    pub fn new(
        spellings: impl IntoIterator<Item: AsRef<[u8]>>,
        drops_first_space: bool,
    ) -> Result<Self> {
        let (mut symbols, mut starts, mut holders) = (vec![END], vec![1], [0; 256]);
        for spelling in spellings {
            spelling.as_ref().iter().for_each(|&byte| holders[usize::from(byte)] += 1);
            symbols.extend(spelling.as_ref().iter().map(|&byte| u16::from(byte)).chain([END]));
            starts.push(symbols.len() as u32);
            if symbols.len() > 1 << 30 || starts.len() - 2 > MAX_ID as usize {
                return Err(Error::Argument("the vocabulary is too large to search".into()));
            }
        }
        let sort = SuffixArrayConstruction::for_text(&symbols).in_owned_buffer32();
        let sorted =
            sort.single_threaded().run().map_err(|_| Error::OutOfMemory(4 * symbols.len()));
        let mut tails: Vec<u32> = bytemuck::cast_vec(sorted?.into_vec());
        tails.truncate(symbols.len() - starts.len());
        let heads = tails.iter().copied().filter(|&at| symbols[at as usize - 1] == END).collect();
        let ends = OnceLock::new();
        Ok(Self { symbols, starts, tails, heads, ends, holders, drops_first_space })
    }

    #[inline(always)]
    pub(super) fn spelling(&self, id: u32) -> impl DoubleEndedIterator<Item = u8> {
        let symbols = match self.starts.get(id as usize..) {
            Some(&[start, next, ..]) if start + 1 < next => {
                &self.symbols[start as usize..next as usize - 1]
            }
            _ => NO_SPELLING,
        };
        symbols.iter().map(|&symbol| symbol as u8)
    }

    pub(super) fn id_at(&self, place: u32) -> u32 {
        self.starts.partition_point(|&start| start <= place) as u32 - 1
    }

    /// The bytes of a token from a place in it to its end.
    pub(super) fn bytes_from(&self, place: u32) -> impl Iterator<Item = u8> {
        self.symbols[place as usize..].iter().map_while(|&symbol| symbol.try_into().ok())
    }

    /// The bytes of a token before a place in it, the nearest first.
    pub(super) fn bytes_before(&self, place: u32) -> impl Iterator<Item = u8> {
        self.symbols[..place as usize].iter().rev().map_while(|&symbol| symbol.try_into().ok())
    }

    /// How often tokens hold this byte.
    pub(super) fn frequency(&self, byte: u8) -> u32 {
        self.holders[usize::from(byte)]
    }

    /// Places anywhere in a token from which `right` may match.
    pub(super) fn tails_matching(&self, right: &Side) -> Candidates<'_> {
        self.matching(&self.tails, 1, right, State::default())
    }

    /// The tokens that may come next on the right.
    pub(super) fn tokens_after(&self, right: &Side, state: State) -> Candidates<'_> {
        self.matching(&self.heads, 1, right, state)
    }

    /// The tokens that may come next on the left.
    pub(super) fn tokens_before(&self, left: &Side, state: State) -> Candidates<'_> {
        // Not `get_or_init`, whose lock a forked child could inherit held.
        if self.ends.get().is_none() {
            let last_byte = |&head: &u32| head + self.bytes_from(head).count() as u32 - 1;
            let backwards = |last: u32| self.symbols[..=last as usize].iter().rev();
            let mut ends: Vec<_> = self.heads.iter().map(last_byte).collect();
            ends.sort_unstable_by(|&a, &b| backwards(a).cmp(backwards(b)));
            let _ = self.ends.set(ends);
        }
        self.matching(self.ends.get().expect("it was just set"), -1, left, state)
    }

    /// Walk sorted places as a trie, reading from each in steps of `direction`.
    fn matching<'a>(
        &self,
        sorted: &'a [u32],
        direction: isize,
        side: &Side,
        state: State,
    ) -> Candidates<'a> {
        let (mut found, mut waiting) = (Vec::new(), vec![(sorted, 0, state)]);
        while let Some((places, depth, state)) = waiting.pop() {
            if side.remaining(state) == 0 || places.len() <= 1 {
                found.push(places);
                continue;
            }
            let symbol = |place: u32| self.symbols[(place as isize + depth * direction) as usize];
            let below = |limit: u16| places.partition_point(|&place| symbol(place) < limit);
            found.push(&places[below(END)..]);
            let mut bytes: Vec<_> = side.next_bytes(state).collect();
            bytes.sort_unstable();
            bytes.dedup();
            for byte in bytes {
                let range: Range<usize> = below(byte.into())..below(u16::from(byte) + 1);
                waiting.extend(side.read(state, [byte]).map(|s| (&places[range], depth + 1, s)));
            }
        }
        Candidates(found)
    }
}
