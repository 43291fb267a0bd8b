//! Patterns for the names of input files.

use glob::Pattern;

use crate::{Error, Result, Text};

const MAX_PATTERN_BYTES: usize = 4096;

/// A pattern for a whole name, with `*`, `?`, `[abc]` and `[!abc]`. A slash is nothing special.
pub struct ShellPattern(Pattern);

impl ShellPattern {
    pub fn new(pattern: &str) -> Self {
        let mut characters = Vec::from_iter(pattern.chars());
        // The library gives two stars another meaning.
        characters.dedup_by(|next, last| (*next, *last) == ('*', '*'));
        // A bracket that is never closed stands for itself. Those are after the last one that is.
        let closing = characters.iter().rposition(|&character| character == ']').unwrap_or(0);
        let (mut rewritten, mut at) = (String::new(), 0);
        while let Some(&character) = characters.get(at) {
            let first = at + 1 + usize::from(characters.get(at + 1) == Some(&'!'));
            let end = match character {
                '[' if first < closing => (first + 1..).find(|&n| characters[n] == ']'),
                '[' => None,
                _ => Some(at),
            };
            rewritten.extend(end.map_or(&['[', '[', ']'][..], |end| &characters[at..=end]));
            at = end.unwrap_or(at) + 1;
        }
        Self(Pattern::new(&rewritten).expect("its stars are single, and its brackets closed"))
    }

    pub fn matches(&self, name: &str) -> bool {
        self.0.matches(name)
    }
}

/// Any run of a source's folders and file. A name that holds `[` or `*` may be meant as it stands, so both readings are tried.
pub struct SourcePattern([ShellPattern; 2]);

impl SourcePattern {
    pub fn new(given: &str) -> Result<Self> {
        if given.len() > MAX_PATTERN_BYTES {
            let most = MAX_PATTERN_BYTES;
            return Err(Error::Argument(format!("a source takes up to {most} bytes")));
        }
        let before = if given.starts_with('/') { "/" } else { "*/" };
        let names = given.trim_start_matches("./").trim_matches('/');
        let names = if given == "/" { "*" } else { names };
        // One star passes over folders already.
        let readings = [names.replace("**/", "*"), Pattern::escape(names)];
        Ok(Self(readings.map(|names| ShellPattern::new(&format!("{before}{names}/*")))))
    }

    pub fn fits(&self, source: &[u8]) -> bool {
        let path = format!("/{}/", String::from_utf8_lossy(source).trim_start_matches('/'));
        self.0.iter().any(|pattern| pattern.matches(&path))
    }

    /// Neighbouring documents mostly share their source, so the last answer is remembered.
    pub fn test_of<'a>(&'a self, text: &'a Text) -> impl FnMut(usize) -> bool + 'a {
        let mut last = None;
        move |document| {
            let source = text.source_number(document);
            last.take_if(|&mut (known, _)| known != source);
            last.get_or_insert_with(|| (source, self.fits(text.source(source)))).1
        }
    }
}
