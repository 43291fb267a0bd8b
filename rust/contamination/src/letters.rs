//! The letters and digits of a text, without case, accents, spacing, punctuation or markup.
//!
//! Spaces go too, because copies disagree about where words end: "1,000" and "1 000", "don't" and
//! "do n't", or a word that is hyphenated at the end of a line.
//!
//! A letter is one byte, so that lengths mean much the same in every script. Outside ASCII that byte
//! holds only the low bits of the character, which is enough to tell texts apart. A Chinese
//! character says as much as a short word, and counts as three letters.

use std::sync::{LazyLock, OnceLock};

use memchr::memchr;
use memindex_text::fold::fold_character;

const LONGEST_TAG: usize = 1024;
/// In `ASCII`, a character with which markup may start.
const MARKUP: u8 = 1;
/// Commands of LaTeX that a rendered copy shows as layout or as a symbol.
const LATEX: &str = "begin cdot cdots circ dfrac displaystyle div dots emph end frac ge geq item \
    ldots le left leq mathbf mathit mathrm neq quad right sqrt text textbf textit texttt tfrac times";

/// The letter of each byte, or 0 for none.
static ASCII: [u8; 256] = {
    let mut table = [MARKUP; 256];
    let mut byte = 0u8;
    while byte < 128 {
        table[byte as usize] = match byte {
            b'<' | b'&' | b'\\' | b'[' | b']' | b'%' | 0x1b => MARKUP,
            _ if byte.is_ascii_alphanumeric() => byte.to_ascii_lowercase(),
            _ => 0,
        };
        byte += 1;
    }
    table
};

/// The letters of each character below U+10000, since folding one is slow.
static FOLDED: LazyLock<Vec<Box<[u8]>>> = LazyLock::new(|| {
    (0..0x10000).map(|code| char::from_u32(code).map(fold).unwrap_or_default()).collect()
});

fn fold(character: char) -> Box<[u8]> {
    let mut letters = Vec::new();
    fold_character(character, |part| match part {
        _ if !part.is_alphanumeric() => {}
        '\u{3400}'..='\u{9fff}' | '\u{20000}'.. => {
            letters.extend(part.encode_utf8(&mut [0; 4]).as_bytes().iter().rev().take(3));
        }
        _ => letters.push(part as u8 | if part.is_ascii() { 0 } else { 0x80 }),
    });
    letters.into()
}

pub fn letters_of(text: &str) -> Vec<u8> {
    read::<false>(text).0
}

/// Letters, with where in the text each came from.
pub struct Placed<'a> {
    pub text: &'a str,
    pub letters: Vec<u8>,
    /// Most documents hold no item, and never need these.
    origins: OnceLock<Vec<usize>>,
}

impl<'a> Placed<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, letters: letters_of(text), origins: OnceLock::new() }
    }

    /// The byte of the text at which this letter starts.
    pub fn start_of(&self, letter: usize) -> usize {
        let origins = self.origins.get_or_init(|| read::<true>(self.text).1);
        origins.get(letter).copied().unwrap_or(self.text.len())
    }

    pub fn end_of(&self, letter: usize) -> usize {
        let start = self.start_of(letter);
        start + self.text[start..].chars().next().map_or(0, char::len_utf8)
    }

    /// Whether a sentence or a line starts with the word at this letter, which is not the first.
    pub fn starts_sentence(&self, letter: usize) -> bool {
        let between = &self.text[self.end_of(letter - 1)..self.start_of(letter)];
        letter == self.letters.len()
            || between.contains(['.', '?', '!', ':', '\n', '。', '？', '：'])
    }

    /// Whether a word starts at this letter, or the text ends before it. "3.50" is one word.
    pub fn starts_word(&self, letter: usize) -> bool {
        if letter == 0 || letter == self.letters.len() {
            return true;
        }
        match self.text.get(self.end_of(letter - 1)..self.start_of(letter)) {
            None => false,
            // The scripts that are written without spaces take three bytes a character.
            Some("") => self.text.as_bytes()[self.start_of(letter)] >= 0xE0,
            Some("." | ",") => !self.letters[letter - 1..=letter].iter().all(u8::is_ascii_digit),
            Some(_) => true,
        }
    }
}

fn read<const ORIGINS: bool>(text: &str) -> (Vec<u8>, Vec<usize>) {
    let bytes = text.as_bytes();
    let (mut letters, mut origins) = (vec![0; bytes.len()], Vec::new());
    let (mut at, mut count) = (0, 0);
    while at < bytes.len() {
        let letter = ASCII[usize::from(bytes[at])];
        if letter != MARKUP {
            // No branch depends on where words end, since it would often be mispredicted.
            letters[count] = letter;
            count += usize::from(letter != 0);
            if ORIGINS && letter != 0 {
                origins.push(at);
            }
            at += 1;
            continue;
        }
        let (size, character) = next_character(&text[at..]);
        let unusual;
        let folded = match FOLDED.get(character as usize) {
            Some(folded) => folded,
            None => {
                unusual = fold(character);
                &unusual
            }
        };
        letters.resize(letters.len() + folded.len().saturating_sub(size), 0);
        letters[count..count + folded.len()].copy_from_slice(folded);
        count += folded.len();
        if ORIGINS {
            origins.resize(count, at);
        }
        at += size;
    }
    letters.truncate(count);
    (letters, origins)
}

/// The bytes that the first character or piece of markup takes, and the character it stands for.
fn next_character(text: &str) -> (usize, char) {
    let markup = match text.as_bytes() {
        [b'<', ..] => tag(text.as_bytes()).map(|size| (size, ' ')),
        [b'&', ..] => entity(text),
        [b'\\', ..] => escape(text),
        [b'[', rest @ ..] => bbcode(rest).map(|size| (1 + size, ' ')),
        // An escape in a URL, and one that sets a terminal's colour.
        [b'%', b'0'..=b'9' | b'A'..=b'F', b'0'..=b'9' | b'A'..=b'F', ..] => Some((3, ' ')),
        [0x1b, b'[', rest @ ..] => {
            let size = run(rest, |byte| byte.is_ascii_digit() || byte == b';');
            (rest.get(size) == Some(&b'm')).then_some((size + 3, ' '))
        }
        [b']', b'(', rest @ ..] if rest.starts_with(b"http") => {
            Some((2 + run(rest, |byte| byte != b')' && byte.is_ascii_graphic()), ' '))
        }
        _ => None,
    };
    let first = text.chars().next().unwrap_or(' ');
    markup.unwrap_or((first.len_utf8(), first))
}

/// How many of the first bytes pass the test. The bound keeps reading linear in time.
fn run(bytes: &[u8], test: impl Fn(u8) -> bool) -> usize {
    bytes.iter().take(LONGEST_TAG).take_while(|&&byte| test(byte)).count()
}

/// The size of an HTML tag. Attributes must have values, or "a<b and c>d" would be one.
fn tag(text: &[u8]) -> Option<usize> {
    let text = &text[..text.len().min(LONGEST_TAG)];
    let name = |at: usize| run(&text[at..], |b| b.is_ascii_alphanumeric() || b"-_:".contains(&b));
    let mut at = 1 + usize::from(text.get(1) == Some(&b'/'));
    text.get(at).filter(|byte| byte.is_ascii_alphabetic())?;
    at += name(at);
    loop {
        at += run(&text[at..], |byte| byte.is_ascii_whitespace() || byte == b'/');
        if *text.get(at)? == b'>' {
            return Some(at + 1);
        }
        let attribute = &text[at..at + name(at)];
        at += attribute.len() + 1;
        text.get(at - 1).filter(|&&byte| byte == b'=')?;
        let size = match *text.get(at)? {
            quote @ (b'"' | b'\'') => 2 + memchr(quote, &text[at + 1..])?,
            _ => run(&text[at..], |byte| byte != b'>' && byte.is_ascii_graphic()),
        };
        // A page may have a question as its description, or as the caption of a picture.
        let spaces = text[at..at + size].iter().filter(|&&byte| byte == b' ').count();
        if spaces > 4 && attribute != b"class" && attribute != b"style" {
            return None;
        }
        at += size;
    }
}

/// The size of a forum's `[color=red]` or `[/color]`, after its first bracket.
fn bbcode(text: &[u8]) -> Option<usize> {
    let names = ["/", "color=", "font=", "size=", "url="];
    names.iter().find(|name| text.starts_with(name.as_bytes()))?;
    let size = run(text, |byte| byte != b']' && byte.is_ascii_graphic());
    (text.get(size) == Some(&b']')).then_some(size + 1)
}

/// `&#39;`, `&#x27;` or `&quot;`. Few named ones stand for letters, so all count as punctuation.
fn entity(text: &str) -> Option<(usize, char)> {
    let size = run(&text.as_bytes()[1..], |byte| byte.is_ascii_alphanumeric() || byte == b'#');
    let name = text[1 + size..].starts_with(';').then_some(&text[1..1 + size])?;
    let code = match name.as_bytes() {
        [b'#', b'x' | b'X', ..] => u32::from_str_radix(&name[2..], 16).ok()?,
        [b'#', ..] => name[1..].parse().ok()?,
        _ if (2..=8).contains(&size) => 0,
        _ => return None,
    };
    Some((size + 2, char::from_u32(code)?))
}

/// A command of LaTeX, or an escape of JSON.
fn escape(text: &str) -> Option<(usize, char)> {
    let word = &text[1..1 + run(&text.as_bytes()[1..], |byte| byte.is_ascii_alphabetic())];
    if word.len() > 1 && LATEX.split(' ').any(|command| command == word) {
        return Some((1 + word.len(), ' '));
    }
    match word.as_bytes().first()? {
        b'n' | b'r' | b't' => Some((2, ' ')),
        b'u' => {
            let code = u32::from_str_radix(text.get(2..6)?, 16).ok()?;
            Some((6, char::from_u32(code).unwrap_or(' ')))
        }
        _ => None,
    }
}
