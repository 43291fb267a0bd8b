//! From token positions back to characters of the caller's text.
//!
//! The fast engine gives no offsets. Nearly always the tokens spell the text, give or take case
//! and whitespace, and can be laid along it. The reference is asked about the words where not.

use std::borrow::Cow;
use std::ops::Range;

use crate::characters::{attaches, floor};
use crate::encoder::Encoder;
use crate::fold::Folder;
use crate::token_bytes::TokenBytes;
use crate::{Error, Result};

impl Encoder<'_> {
    /// For each range of the ids of `text`, the characters that it covers whole.
    ///
    /// A caller who has the `ids` saves encoding the text again.
    pub fn char_ranges(
        &self,
        text: &str,
        ids: Option<&[u32]>,
        ranges: &[Range<usize>],
    ) -> Result<Vec<Range<usize>>> {
        let spans = if self.fold {
            let (mut folded, mut origins) = (String::new(), Vec::new());
            Folder::default().push(text, true, |character, origin| {
                folded.push(character);
                origins.resize(folded.len(), origin);
            });
            let start = |at: usize| origins.get(at).map_or(text.len(), |origin| origin.start);
            let mut spans = self.spans(&folded, ids)?;
            for span in &mut spans {
                let end = span.end.checked_sub(1).map_or(0, |at| origins[at].end);
                *span = start(span.start)..end.max(start(span.start));
            }
            spans
        } else {
            self.spans(text, ids)?
        };
        if let Some(range) =
            ranges.iter().find(|range| range.start > range.end || range.end > spans.len())
        {
            return Err(Error::Range(range.clone(), spans.len()));
        }

        // Tokens that share a character have overlapping spans. It is left out unless all are in.
        let sides = |token: usize| {
            let before = token.checked_sub(1).map_or(0, |previous| spans[previous].end);
            (before, spans.get(token).map_or(before, |span| span.start))
        };
        let counts = CharacterCounts::new(text);
        let whole = |range: &Range<usize>| {
            let (first, last) = (sides(range.start), sides(range.end));
            let start = counts.before(first.0.max(first.1));
            start..counts.before(floor(text, last.0.min(last.1))).max(start)
        };
        Ok(ranges.iter().map(whole).collect())
    }

    /// The bytes of `text` that each of its tokens came from.
    fn spans(&self, text: &str, ids: Option<&[u32]>) -> Result<Vec<Range<usize>>> {
        let ids = match ids {
            Some(ids) => Cow::Borrowed(ids),
            None => Cow::Owned(self.encode_unfolded(&[text], Some(1))?.ids),
        };
        let mut spans: Vec<Range<usize>> = Vec::with_capacity(ids.len());
        if self.engine.behaviour.keeps(text) {
            // Adding up lengths is several times faster than comparing bytes.
            let mut end = 0;
            spans.extend(ids.iter().map(|&id| {
                let start = end;
                end += self.engine.token_bytes().length(id);
                start..end
            }));
            if end == text.len() {
                return Ok(spans);
            }
            spans.clear();
        }
        while let Some(&id) = ids.get(spans.len()) {
            let position = spans.last().map_or(0, |span| span.end);
            match follow(text, position, self.engine.token_bytes().of(id)) {
                Some(span) => spans.push(span),
                None => self.consult_reference(text, &ids, &mut spans)?,
            }
        }
        Ok(spans)
    }

    /// Extends `spans` past the token that could not be followed.
    fn consult_reference(
        &self,
        text: &str,
        ids: &[u32],
        spans: &mut Vec<Range<usize>>,
    ) -> Result<()> {
        let reference = self.engine.reference().ok_or(Error::OtherIds)?;
        let bytes = text.as_bytes();
        let stuck = spans.len();
        let position = spans.last().map_or(0, |span| span.end);
        let is_break = |&at: &usize| {
            at > 0
                && !bytes[at - 1].is_ascii_whitespace()
                && bytes.get(at).is_some_and(u8::is_ascii_whitespace)
        };
        let word = (1..=stuck).rev().find(|&token| is_break(&spans[token - 1].end)).unwrap_or(0);
        let start = word.checked_sub(1).map_or(0, |previous| spans[previous].end);
        let nearby = [1, 256].map(|reach| {
            let end = (position + reach..text.len()).find(is_break).unwrap_or(text.len());
            (word, start..end)
        });
        for (first, stretch) in nearby.into_iter().chain([(0, 0..text.len())]) {
            let located = reference.locate(&text[stretch.clone()])?;
            let agrees =
                ids[first..].iter().take(located.len()).eq(located.iter().map(|(id, _)| id));
            if agrees && first + located.len() > stuck {
                spans.truncate(first);
                spans.extend(tidy(self.engine.token_bytes(), text, stretch, &located));
                return Ok(());
            }
        }
        Err(Error::OtherIds)
    }
}

/// Where `spelling` lies in `text`, if it comes next after `position`.
#[inline]
fn follow(text: &str, position: usize, spelling: &[u8]) -> Option<Range<usize>> {
    // A token is too short to repay the call of `memcmp` that `starts_with` makes.
    let next = text.as_bytes().get(position..position + spelling.len());
    if next.is_some_and(|next| next.iter().zip(spelling).all(|(a, b)| a == b)) {
        return Some(position..position + spelling.len());
    }
    let space_at = |at: usize| text.get(at..)?.chars().next().filter(|next| next.is_whitespace());
    let mut end = position;
    for &byte in spelling {
        if byte == b' ' {
            end += space_at(end).map_or(0, char::len_utf8);
            continue;
        }
        while !text.as_bytes().get(end)?.eq_ignore_ascii_case(&byte) {
            end += space_at(end)?.len_utf8();
        }
        end += 1;
    }
    Some(position..end)
}

/// The reference's offsets within `stretch`, as bytes of `text`.
fn tidy(
    token_bytes: &TokenBytes,
    text: &str,
    stretch: Range<usize>,
    located: &[(u32, Range<usize>)],
) -> Vec<Range<usize>> {
    let positions =
        Vec::from_iter(text[stretch.clone()].char_indices().map(|(at, _)| stretch.start + at));
    let mut spans = Vec::with_capacity(located.len());
    for (id, characters) in located {
        // With a word suffix and byte fallback, the reference's offsets can run past the end.
        let position = |at: usize| positions.get(at).copied().unwrap_or(stretch.end);
        let (start, mut end) = (position(characters.start), position(characters.end));
        if token_bytes.of(*id) == b" " && !text[start..].starts_with(char::is_whitespace) {
            // A word marker that the tokenizer made up claims the letter after it.
            end = start;
        }
        spans.push(start..end);
    }
    // A composed letter claims only its base, and not the marks that went into it.
    for token in 0..spans.len() {
        let end = spans[token].end;
        let next = spans[token + 1..]
            .iter()
            .find(|span| span.end > end)
            .map_or(stretch.end, |span| span.start);
        let marks = text[end..next.max(end)].chars().take_while(|&character| attaches(character));
        spans[token].end += marks.map(char::len_utf8).sum::<usize>();
    }
    spans
}

/// Turns byte positions into character positions in constant time.
struct CharacterCounts<'a> {
    bytes: &'a [u8],
    before_block: Vec<usize>,
}

impl<'a> CharacterCounts<'a> {
    const BLOCK: usize = 64;

    fn new(text: &'a str) -> Self {
        let bytes = text.as_bytes();
        let mut before_block = vec![0];
        for block in bytes.chunks(Self::BLOCK) {
            before_block.push(before_block[before_block.len() - 1] + Self::starts(block));
        }
        Self { bytes, before_block }
    }

    /// Characters that start before `position`.
    fn before(&self, position: usize) -> usize {
        let block = position / Self::BLOCK;
        self.before_block[block] + Self::starts(&self.bytes[block * Self::BLOCK..position])
    }

    fn starts(bytes: &[u8]) -> usize {
        bytes.iter().filter(|&&byte| byte & 0xc0 != 0x80).count()
    }
}
