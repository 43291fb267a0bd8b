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

/// Byte ranges, which may overlap.
pub fn find_sensitive(text: &str) -> Vec<(Range<usize>, Sensitive)> {
    let patterns =
        [(&EMAIL, Sensitive::Email), (&PHONE, Sensitive::Phone), (&KNOWN_KEY, Sensitive::Key)];
    let mut found = Vec::new();
    for (regex, kind) in patterns {
        found.extend(regex.find_iter(text).map(|hit| (hit.range(), kind)));
    }
    let mut start = 0;
    let in_key = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/_-".contains(byte);
    for word in text.as_bytes().split(|byte| !in_key(byte)) {
        if looks_random(word) {
            found.push((start..start + word.len(), Sensitive::Key));
        }
        start += word.len() + 1;
    }
    found
}

/// Random hex and base64 switch between digits, capitals and small letters far more than names do.
fn looks_random(word: &[u8]) -> bool {
    let mut runs = word.split(|byte| !byte.is_ascii_alphanumeric());
    if word.len() < 24 || runs.all(|run| run.len() < 12) {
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
