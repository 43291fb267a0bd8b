//! Text without its layout: the bytes that tokens spell, less whitespace and the `>` of quoting.
//!
//! Two texts that differ only in line ends, wrapping, indentation or a quote prefix have the same
//! stripped bytes, whatever tokens spell them.

use std::ops::Range;

/// Copying this many bytes at once, and then cutting, is faster than copying an exact number.
const COPIED_AT_ONCE: usize = 16;

/// Whether a byte is left out.
pub fn is_layout(byte: u8) -> bool {
    byte.is_ascii_whitespace() || byte == b'>'
}

/// Whether a space before this byte is unusual.
fn closes(byte: u8) -> bool {
    b",.;:!?)".contains(&byte)
}

/// A list of byte strings, end to end.
struct ByteStrings {
    bytes: Vec<u8>,
    starts: Vec<u32>,
}

impl ByteStrings {
    fn new(tokens: &[&[u8]], keep: impl Fn(u8) -> bool) -> Self {
        let (mut bytes, mut starts) = (Vec::new(), vec![0]);
        for token in tokens {
            bytes.extend(token.iter().filter(|&&byte| keep(byte)));
            starts.push(bytes.len() as u32);
        }
        bytes.extend([0; COPIED_AT_ONCE]);
        Self { bytes, starts }
    }

    #[inline]
    fn range(&self, token: u32) -> Option<Range<usize>> {
        let edges = self.starts.get(token as usize..token as usize + 2)?;
        Some(edges[0] as usize..edges[1] as usize)
    }

    /// Appends the bytes of some tokens, and gives `ended` the length after each.
    #[inline]
    fn append(&self, tokens: &[u32], bytes: &mut Vec<u8>, mut ended: impl FnMut(usize)) {
        bytes.reserve(4 * tokens.len());
        for &token in tokens {
            match self.range(token) {
                Some(range) if range.len() <= COPIED_AT_ONCE => {
                    let end = bytes.len() + range.len();
                    bytes.extend_from_slice(&self.bytes[range.start..][..COPIED_AT_ONCE]);
                    bytes.truncate(end);
                }
                Some(range) => bytes.extend_from_slice(&self.bytes[range]),
                // The factor is odd, so different ids stay different, and it fills all four bytes.
                None => bytes.extend(token.wrapping_mul(0x9e37_79b1).to_le_bytes()),
            }
            ended(bytes.len());
        }
    }

    fn get(&self, token: u32) -> &[u8] {
        &self.bytes[self.range(token).unwrap_or_default()]
    }
}

/// What each id spells. An id outside it stands for four bytes, so an empty one serves bare ids.
pub struct TokenBytes {
    whole: ByteStrings,
    stripped: ByteStrings,
    breaks: Vec<bool>,
}

impl TokenBytes {
    /// From the bytes that each id adds to the middle of a text.
    pub fn new(tokens: &[&[u8]]) -> Self {
        let breaks = |token: &&[u8]| match token {
            [b' ', first, rest @ ..] => {
                closes(*first) || is_layout(*first) || rest.iter().any(|&byte| is_layout(byte))
            }
            _ => token.iter().any(|&byte| is_layout(byte)),
        };
        Self {
            whole: ByteStrings::new(tokens, |_| true),
            stripped: ByteStrings::new(tokens, |byte| !is_layout(byte)),
            breaks: tokens.iter().map(breaks).collect(),
        }
    }

    /// Whether the token has any layout but the single space before a word.
    pub fn is_break(&self, token: u32) -> bool {
        self.breaks.get(token as usize).is_some_and(|&breaks| breaks)
    }

    /// The size in bytes of a token, with its layout.
    #[inline]
    pub fn size(&self, token: u32) -> usize {
        self.whole.range(token).map_or(0, |range| range.len())
    }

    /// The bytes of some tokens, with their layout.
    pub fn spelled(&self, tokens: &[u32]) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.spell(tokens, &mut bytes);
        bytes
    }

    /// Appends what `spelled` gives.
    pub fn spell(&self, tokens: &[u32], bytes: &mut Vec<u8>) {
        self.whole.append(tokens, bytes, |_| ());
    }

    /// Where each token starts in `spelled`, and then the end.
    pub fn starts(&self, tokens: &[u32]) -> Vec<usize> {
        let mut starts = vec![0];
        self.whole.append(tokens, &mut Vec::new(), |end| starts.push(end));
        starts
    }

    /// The text as one line with ordinary spacing, and how many bytes of a cut character it omits
    /// at its start. Apart from those, it has the same stripped bytes as the tokens.
    pub fn unwrapped(&self, tokens: &[u32]) -> (String, usize) {
        let mut bytes = tokens.iter().flat_map(|&token| self.whole.get(token)).copied().peekable();
        let omitted = std::iter::from_fn(|| bytes.next_if(|byte| byte & 0xc0 == 0x80)).count();
        let (mut text, mut has_gap) = (Vec::new(), false);
        for byte in bytes {
            if is_layout(byte) {
                has_gap = true;
                continue;
            }
            // U+3000 to U+9FFF hold Chinese and Japanese, which have no spaces between words.
            if std::mem::take(&mut has_gap) && !closes(byte) && !(0xe3..=0xe9).contains(&byte) {
                text.push(b' ');
            }
            text.push(byte);
        }
        (String::from_utf8_lossy(&text).into_owned(), omitted)
    }
}

/// The stripped bytes of some tokens.
pub struct Stripped {
    pub bytes: Vec<u8>,
    /// Where each token starts in `bytes`, and then the end. A token of only layout is empty.
    pub starts: Vec<usize>,
}

impl Default for Stripped {
    fn default() -> Self {
        Self { bytes: Vec::new(), starts: vec![0] }
    }
}

impl Stripped {
    /// Holds these tokens from now on, in the memory that it has.
    pub fn replace(&mut self, vocabulary: &TokenBytes, tokens: &[u32]) {
        self.bytes.clear();
        self.starts.truncate(1);
        self.extend(vocabulary, tokens);
    }

    pub fn extend(&mut self, vocabulary: &TokenBytes, tokens: &[u32]) {
        self.starts.reserve(tokens.len());
        vocabulary.stripped.append(tokens, &mut self.bytes, |end| self.starts.push(end));
    }

    pub fn tokens(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn bytes_of(&self, tokens: Range<usize>) -> Range<usize> {
        self.starts[tokens.start]..self.starts[tokens.end]
    }

    pub fn is_layout(&self, token: usize) -> bool {
        self.starts[token] == self.starts[token + 1]
    }

    /// Those of the tokens `among` that lie wholly in these bytes, with layout at either end.
    pub fn tokens_in(&self, bytes: Range<usize>, among: Range<usize>) -> Range<usize> {
        let starts = &self.starts[among.start..=among.end];
        let first = starts.partition_point(|&start| start < bytes.start).min(among.len());
        let stop = starts.partition_point(|&start| start <= bytes.end).saturating_sub(1);
        among.start + first..among.start + stop.max(first)
    }

    /// The tokens without any layout at either end.
    pub fn trimmed(&self, mut tokens: Range<usize>) -> Range<usize> {
        while !tokens.is_empty() && self.is_layout(tokens.start) {
            tokens.start += 1;
        }
        while !tokens.is_empty() && self.is_layout(tokens.end - 1) {
            tokens.end -= 1;
        }
        tokens
    }
}
