//! Splits a stream of JSON into records of bounded size, for an ordinary parser to read.
//!
//! A parser takes memory before it can be told to stop, and the streaming ones refuse the `NaN`
//! that Python writes. So [`Splitter`] follows only strings and brackets: enough to find where a
//! record ends, and to measure it. Whether the record is valid is for the parser to say.

mod ids;

pub use ids::{Lifted, lift_ids};
use memchr::{memchr, memchr_iter, memchr3};

/// Lists of ids are passed over so many bytes at a time.
const NUMBER_BLOCK: usize = 32;

/// How records follow each other.
#[derive(Clone, Debug, PartialEq)]
pub enum Layout {
    /// One on each line. A record's row is its line.
    Lines,
    /// The elements of arrays, or values that follow each other. A record's row is its position.
    Values,
    /// The elements of the array under this key of one object. What comes before and after the
    /// array are two more records, each closed as an object in which the array is empty.
    Member(String),
}

/// What one record may have.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub bytes: usize,
    pub values: usize,
    pub depth: usize,
    /// In a long record, a string of this many bytes is handed over in pieces and not held.
    pub long_string: usize,
    /// The bytes of all such strings together.
    pub long_bytes: u64,
}

/// The limit that a record is over.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Excess {
    Bytes,
    /// By so many.
    Values(usize),
    Depth,
    LongBytes,
}

/// Takes what a [`Splitter`] finds.
pub trait Sink {
    /// `json` is empty for a record that is over a limit, unless the limit is that on values.
    fn record(&mut self, row: u64, json: &[u8], excess: Option<Excess>);
    /// More of a long string, still escaped. Its record will have the string `name` in its place.
    fn piece(&mut self, row: u64, name: &str, escaped: &[u8]);
}

/// Is given a stream in chunks, cut anywhere.
pub struct Splitter {
    layout: Layout,
    limits: Limits,
    row: u64,
    in_array: bool,
    record: Option<Record>,
}

/// The record that is being read.
#[derive(Default)]
struct Record {
    json: Vec<u8>,
    depth: usize,
    values: usize,
    excess: Option<Excess>,
    /// Where the content of the open string starts in `json`.
    string: Option<usize>,
    after_backslash: bool,
    /// Part of the open string has been handed over.
    is_long: bool,
    long_strings: usize,
    long_bytes: u64,
}

impl Splitter {
    pub fn new(layout: Layout, limits: Limits, first_row: u64) -> Self {
        Self { layout, limits, row: first_row, in_array: false, record: None }
    }

    pub fn feed(&mut self, mut chunk: &[u8], sink: &mut impl Sink) {
        while !chunk.is_empty() {
            let used = match self.record.take() {
                Some(record) => self.continue_record(record, chunk, sink),
                None => self.start_record(chunk, sink),
            };
            chunk = &chunk[used..];
        }
    }

    /// Ends the stream. False if it stops inside an array.
    pub fn finish(&mut self, sink: &mut impl Sink) -> bool {
        if let Some(record) = self.record.take() {
            self.end_record(record, sink);
        }
        !self.in_array
    }

    /// Passes over what lies between records, and returns how many bytes were used.
    fn start_record(&mut self, chunk: &[u8], sink: &mut impl Sink) -> usize {
        let lines = self.layout == Layout::Lines;
        for (at, &byte) in chunk.iter().enumerate() {
            match byte {
                b'\n' if lines => self.row += 1,
                // `cat` leaves a byte order mark in mid-file, and DOS a 0x1A at the end.
                b' ' | b'\t' | b'\r' | b'\n' | 0xEF | 0xBB | 0xBF | 0x1A => {}
                b',' if !lines => {}
                b'[' if !lines && !self.in_array => self.in_array = true,
                b']' if self.in_array => {
                    self.in_array = false;
                    if let Layout::Member(key) = &self.layout {
                        let json = format!("{{\"{key}\":[]").into_bytes();
                        self.record = Some(Record { json, depth: 1, ..Record::default() });
                        return at + 1;
                    }
                }
                _ => {
                    let rest = &chunk[at..];
                    let end = if lines { memchr(b'\n', rest) } else { None };
                    if let Some(end) = end.filter(|&end| self.is_surely_small(&rest[..end])) {
                        sink.record(self.row, &rest[..end], None);
                        self.row += 1;
                        return at + end + 1;
                    }
                    self.record = Some(Record::default());
                    return at;
                }
            }
        }
        chunk.len()
    }

    /// Nearly every line passes this test, which is much faster than following its strings.
    fn is_surely_small(&self, line: &[u8]) -> bool {
        let brackets = memchr_iter(b'[', line).count() + memchr_iter(b'{', line).count();
        brackets <= self.limits.depth && line.len() <= self.limits.bytes.min(self.limits.values)
    }

    fn continue_record(&mut self, mut record: Record, chunk: &[u8], sink: &mut impl Sink) -> usize {
        let lines = self.layout == Layout::Lines;
        // `chunk[copied..at]` has been scanned, and is not yet in `record.json`.
        let (mut at, mut copied) = (0, 0);
        let mut ended = false;
        while !ended && at < chunk.len() {
            let byte = chunk[at];
            if lines && byte == b'\n' {
                ended = true;
            } else if lines && record.excess.is_some() {
                at += memchr(b'\n', &chunk[at..]).unwrap_or(chunk.len() - at);
            } else if record.string.is_some() {
                if std::mem::take(&mut record.after_backslash) {
                    at += 1;
                } else if byte == b'"' {
                    if record.is_long {
                        record.json.extend_from_slice(&chunk[copied..at]);
                        copied = at;
                        self.hand_over(&mut record, true, sink);
                    }
                    record.string = None;
                    ended = !lines && record.depth == 0;
                    at += 1;
                } else {
                    record.after_backslash = byte == b'\\';
                    at += 1;
                    if !record.after_backslash {
                        at += memchr3(b'"', b'\\', b'\n', &chunk[at..]).unwrap_or(chunk.len() - at);
                    }
                }
            } else if !lines && record.depth == 0 && b" \t\r\n,]".contains(&byte) {
                // A number or a word has no closing mark. A stray bracket is a record by itself.
                at += usize::from(at == 0 && record.json.is_empty() && record.excess.is_none());
                ended = true;
            } else if let Some(commas) = commas_among_numbers(&chunk[at..], record.depth) {
                record.values += commas;
                at += NUMBER_BLOCK;
            } else {
                at += 1;
                match byte {
                    b'"' => record.string = Some(record.json.len() + at - copied),
                    b',' => record.values += 1,
                    b'[' | b'{' => {
                        if byte == b'[' && record.depth == 1 && !lines && !self.in_array {
                            record.json.extend_from_slice(&chunk[copied..at]);
                            copied = at;
                            if self.opens_member(&record.json) {
                                record.json.extend_from_slice(b"]}");
                                (self.in_array, ended) = (true, true);
                            }
                        }
                        record.values += 1;
                        record.depth += 1;
                        if record.depth > self.limits.depth {
                            record.excess = Some(Excess::Depth);
                        }
                    }
                    b']' | b'}' => {
                        record.depth = record.depth.saturating_sub(1);
                        ended = !lines && record.depth == 0;
                    }
                    _ => {}
                }
            }
        }
        record.json.extend_from_slice(&chunk[copied..at]);
        if !ended && self.has_long_string(&record) {
            self.hand_over(&mut record, false, sink);
        }
        if record.json.len() > self.limits.bytes {
            record.excess.get_or_insert(Excess::Bytes);
        }
        if record.excess.is_some() {
            (record.json, record.is_long) = (Vec::new(), false);
        }
        if !ended {
            self.record = Some(record);
            return at;
        }
        self.end_record(record, sink);
        at + usize::from(lines)
    }

    fn end_record(&mut self, record: Record, sink: &mut impl Sink) {
        let extra = record.values.saturating_sub(self.limits.values);
        let too_many = (extra > 0).then_some(Excess::Values(extra));
        sink.record(self.row, &record.json, record.excess.or(too_many));
        self.row += 1;
    }

    /// Whether `json` ends with `"key": [`.
    fn opens_member(&self, json: &[u8]) -> bool {
        let Layout::Member(key) = &self.layout else { return false };
        let before = json[..json.len() - 1].trim_ascii_end().strip_suffix(b":");
        before.is_some_and(|json| json.trim_ascii_end().ends_with(format!("\"{key}\"").as_bytes()))
    }

    fn has_long_string(&self, record: &Record) -> bool {
        let (held, long) = (record.json.len(), self.limits.long_string);
        // A temporary file is slower than memory, so a record of moderate length keeps its strings.
        let is_long_record = record.long_bytes > 0 || held / 4 >= long;
        record.excess.is_none() && is_long_record && record.string.is_some_and(|s| held - s >= long)
    }

    /// Moves the open string, or as much of it as ends with a whole character, to the sink.
    fn hand_over(&self, record: &mut Record, is_closed: bool, sink: &mut impl Sink) {
        let Some(start) = record.string else { return };
        let text = &record.json[start..];
        let size = if is_closed { text.len() } else { whole_characters(text) };
        record.long_bytes += size as u64;
        if record.long_bytes > self.limits.long_bytes {
            record.excess = Some(Excess::LongBytes);
            return;
        }
        let number = record.long_strings;
        sink.piece(self.row, &format!("\0long string {number}"), &text[..size]);
        record.json.drain(start..start + size);
        record.is_long = !is_closed;
        if is_closed {
            record.json.extend_from_slice(format!("\\u0000long string {number}").as_bytes());
            record.long_strings += 1;
        }
    }
}

/// The commas in the next block of a list, if that has nothing but whole numbers.
#[inline]
fn commas_among_numbers(text: &[u8], depth: usize) -> Option<usize> {
    let block =
        text.first_chunk::<NUMBER_BLOCK>().filter(|b| depth > 0 && b[0].is_ascii_digit())?;
    // These loops have no branches, so they compile to vector instructions.
    let is_plain = |byte: u8| byte.is_ascii_digit() | (byte == b',') | (byte == b' ');
    let all_plain = block.iter().fold(true, |all, &byte| all & is_plain(byte));
    all_plain.then(|| block.iter().map(|&byte| u8::from(byte == b',')).sum::<u8>().into())
}

/// A place near the end of `text` that divides no escape, surrogate pair or UTF-8 character.
fn whole_characters(text: &[u8]) -> usize {
    // The longest character is two escapes of six bytes.
    let end = text.len().saturating_sub(12);
    // A character starts wherever no escape is near, which spares reading from the start.
    let is_clear = |&at: &usize| text[at].leading_ones() != 1 && !text[at - 6..at].contains(&b'\\');
    let mut at = (6..end).rev().take(1 << 10).find(is_clear).unwrap_or(0);
    while at < end {
        at += match &text[at..] {
            [b'\\', b'u', _, _, _, _, b'\\', b'u', b'd' | b'D', b'c'..=b'f' | b'C'..=b'F', ..]
                if starts_pair(&text[at + 2..]) =>
            {
                12
            }
            [b'\\', b'u', ..] => 6,
            [b'\\', ..] => 2,
            rest => rest[0].leading_ones().clamp(1, 4) as usize,
        };
    }
    at
}

/// Whether these hexadecimal digits are those of a high surrogate.
fn starts_pair(digits: &[u8]) -> bool {
    matches!(digits, [b'd' | b'D', b'8' | b'9' | b'a' | b'b' | b'A' | b'B', ..])
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Sink for Vec<(Vec<u8>, Option<Excess>)> {
        fn record(&mut self, _: u64, json: &[u8], excess: Option<Excess>) {
            self.push((json.to_vec(), excess));
        }

        fn piece(&mut self, _: u64, _: &str, _: &[u8]) {}
    }

    /// Chunks of one byte never hold a block, so they are the naive twin.
    #[test]
    fn numbers_are_counted_alike_in_blocks_and_one_by_one() {
        let ids = |count: u32| Vec::from_iter((0..count).map(|n| n * n * 7919 % 50_257));
        let lines = (0..80).map(|n| format!("{{\"a\":{:?},\"b\":[{:?}]}}\n", ids(n), ids(n / 2)));
        let text = String::from_iter(lines);
        let limits = Limits { bytes: 9999, values: 50, depth: 9, long_string: 999, long_bytes: 0 };
        for layout in [Layout::Lines, Layout::Values] {
            let [naive, whole, cut] = [1, text.len(), 100].map(|size| {
                let (mut splitter, mut found) = (Splitter::new(layout.clone(), limits, 0), vec![]);
                text.as_bytes().chunks(size).for_each(|chunk| splitter.feed(chunk, &mut found));
                found
            });
            assert_eq!(naive[79].1, Some(Excess::Values(79 + 39 + 3 - 50)));
            assert_eq!((&whole, &cut), (&naive, &naive));
        }
    }

    #[test]
    fn a_long_string_is_cut_between_characters() {
        let characters = ["a", "u", "é", "語", "😀", r"\\", r"\n", r"\u00e9", r"\ud83d\ude00"];
        let mut rng = fastrand::Rng::with_seed(3);
        for _ in 0..5000 {
            let some = &characters[rng.usize(..characters.len())..];
            let (mut text, mut starts) = (String::new(), vec![0]);
            for _ in 0..rng.usize(1..300) {
                text += rng.choice(some).unwrap();
                starts.push(text.len());
            }
            let size = text.len().saturating_sub(rng.usize(..12));
            let expected = starts.into_iter().find(|start| start + 12 >= size);
            assert_eq!(Some(whole_characters(&text.as_bytes()[..size])), expected);
        }
    }
}
