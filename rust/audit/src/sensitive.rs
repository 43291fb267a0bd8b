//! Email addresses, phone numbers and key-like strings, by their look alone.
//!
//! Letter case never decides, since a folded index shows its documents in lower case.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

/// What a stretch of text looks like. The numbers are those of `KINDS` in Python.
#[derive(Clone, Copy)]
pub enum Sensitive {
    Email = 0,
    Phone = 1,
    Key = 2,
}

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

static EMAIL: LazyLock<Regex> = LazyLock::new(|| {
    let letter = r"[[:alnum:]\u{c0}-\u{52f}]";
    pattern(&format!(r"{letter}[{letter}._%+'-]*@[{letter}-]+(\.[{letter}-]+)*\.[[:alpha:]]{{2,}}"))
});

static PHONE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x-u)
          \+[1-9](?:[\ .()/-]{0,2}\d){7,14}\b              # international
        | (?:\b1[\ .-]?)?\(\d{2,5}\)[\ .-]?\d{3,4}[\ .-]?\d{3,4}\b  # with a bracketed area code
        | \b(?:1[.-])?[2-9]\d\d[.-]\d{3}[.-]\d{4}\b        # North American
        | \b[2-9]\d\d\ \d{3}[\ -]\d{4}\b
        | \b0[1-9]\d{1,3}[\ /-]\d{3,4}[\ -]?\d{4}\b        # with a trunk prefix
        | \b0[1-9](?:[\ .]\d\d){4}\b",
    )
});

static KNOWN_KEY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?xi-u)
          -+\ ?begin[a-z\ ]*\ private\ key(?:\ block)?-+[a-z0-9+/=:,\s\\-]*
        | \b(?:akia|asia)[a-z0-9]{16}\b
        | \b(?:sk-|[sr]k_(?:live|test)_|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|aiza)[\w-]{20,}
        | \bhf_[a-z0-9]{30,}
        | \beyj[\w-]{8,}\.[\w-]{8,}\.[\w-]*",
    )
});

const FEWEST_PHONE_DIGITS: usize = 8;
const SHORTEST_RANDOM_KEY: usize = 24;

/// Byte ranges, which may overlap.
pub fn find_sensitive(text: &str) -> Vec<(Range<usize>, Sensitive)> {
    let mut found = Vec::new();
    let mut search = |regex: &Regex, kind| {
        found.extend(regex.find_iter(text).map(|hit| (hit.range(), kind)));
    };
    if text.contains('@') {
        search(&EMAIL, Sensitive::Email);
    }
    if text.bytes().filter(u8::is_ascii_digit).count() >= FEWEST_PHONE_DIGITS {
        search(&PHONE, Sensitive::Phone);
    }
    search(&KNOWN_KEY, Sensitive::Key);
    let bytes = text.as_bytes();
    let random = long_words(bytes).filter(|word| looks_random(&bytes[word.clone()]));
    found.extend(random.map(|word| (word, Sensitive::Key)));
    found
}

/// Runs of a key's characters that are long enough for one. Most bytes are never looked at.
fn long_words(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let is_outside = |byte: &u8| !byte.is_ascii_alphanumeric() && !b"+/_-".contains(byte);
    let mut at = 0;
    std::iter::from_fn(move || {
        while let Some(gap) = text.get(at..at + SHORTEST_RANDOM_KEY)?.iter().rposition(is_outside) {
            at += gap + 1;
        }
        let start = at;
        at = text[start..].iter().position(is_outside).map_or(text.len(), |size| start + size);
        Some(start..at)
    })
}

/// Random hex and base64 switch between digits, capitals and small letters far more than names do.
fn looks_random(word: &[u8]) -> bool {
    let mut runs = word.split(|byte| !byte.is_ascii_alphanumeric());
    if runs.all(|run| run.len() < 12) {
        return false;
    }
    let (mut to_or_from_digit, mut to_capital) = (0, 0);
    for pair in word.windows(2) {
        if pair.iter().all(u8::is_ascii_alphanumeric) {
            to_or_from_digit += usize::from(pair[0].is_ascii_digit() != pair[1].is_ascii_digit());
            to_capital += usize::from(pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase());
        }
    }
    let switches = to_or_from_digit + to_capital;
    to_or_from_digit > 0 && switches * if to_or_from_digit >= 4 { 6 } else { 4 } >= word.len()
}
