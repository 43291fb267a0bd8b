//! Lists of token ids in JSON Lines.
//!
//! A general parser makes an object for every id, which takes longer than sorting the corpus.
//! [`lift_ids`] takes such lists out of each line, and leaves the small rest for that parser to
//! read and to check.

use memchr::{memchr, memchr_iter, memchr2};

/// A JSON object with `null` in place of some of its lists.
#[derive(Debug, PartialEq)]
pub struct Lifted {
    pub outline: Vec<u8>,
    /// One entry a key: `None` if its value is missing, or is not a plain list of ids.
    pub lists: Vec<Option<Vec<u32>>>,
}

/// Lifts the values of these top-level keys, where they are lists of numbers below 10^7.
///
/// There is a result for each line, whose outline is valid JSON exactly if the line is.
pub fn lift_ids(mut lines: &[u8], keys: &[&[u8]]) -> Vec<Lifted> {
    let mut lifted = Vec::new();
    while !lines.is_empty() {
        let (line, rest) = lines.split_at(memchr(b'\n', lines).map_or(lines.len(), |end| end + 1));
        lifted.push(lift_line(line, keys));
        lines = rest;
    }
    lifted
}

fn lift_line(line: &[u8], keys: &[&[u8]]) -> Lifted {
    let mut lifted = Lifted { outline: Vec::new(), lists: vec![None; keys.len()] };
    let (mut at, mut copied, mut depth) = (0, 0, 0isize);
    while let Some(&byte) = line.get(at) {
        at += 1;
        match byte {
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth -= 1,
            b'"' => {
                let end = string_end(line, at);
                let key = keys.iter().position(|key| *key == &line[at..end]);
                at = end + 1;
                let colon = skip_spaces(line, at);
                if let (Some(key), 1, Some(b':')) = (key, depth, line.get(colon)) {
                    let start = skip_spaces(line, colon + 1);
                    // Of a repeated key, the last value counts.
                    lifted.lists[key] = parse_list(line, start).map(|(ids, end)| {
                        lifted.outline.extend_from_slice(&line[copied..start]);
                        lifted.outline.extend_from_slice(b"null");
                        (at, copied) = (end, end);
                        ids
                    });
                }
            }
            _ => {}
        }
    }
    lifted.outline.extend_from_slice(&line[copied..]);
    lifted
}

/// The position of the closing quote, or the end of the line.
fn string_end(line: &[u8], mut at: usize) -> usize {
    while let Some(found) = line.get(at..).and_then(|rest| memchr2(b'"', b'\\', rest)) {
        if line[at + found] == b'"' {
            return at + found;
        }
        at += found + 2;
    }
    line.len()
}

#[inline]
fn skip_spaces(line: &[u8], mut at: usize) -> usize {
    while matches!(line.get(at), Some(b' ' | b'\t')) {
        at += 1;
    }
    at
}

/// The ids of the list that opens at `start`, and the position after it.
fn parse_list(line: &[u8], start: usize) -> Option<(Vec<u32>, usize)> {
    if line.get(start) != Some(&b'[') {
        return None;
    }
    let close = start + memchr(b']', &line[start..])?;
    let mut ids = vec![0; memchr_iter(b',', &line[start..close]).count() + 1];
    let (mut at, mut slots) = (start + 1, ids.iter_mut());
    let mut take = |end: usize| {
        // The commas say where each id starts, so that the processor can convert several at once.
        let (id, after) = parse_id(line, skip_spaces(line, at))?;
        *slots.next()? = id;
        at = end + 1;
        (after == end || skip_spaces(line, after) == end).then_some(())
    };
    for (block, first) in line[start..close].chunks(64).zip((start..).step_by(64)) {
        let mut commas = comma_bits(block);
        while commas != 0 {
            take(first + commas.trailing_zeros() as usize)?;
            commas &= commas - 1;
        }
    }
    take(close)?;
    Some((ids, close + 1))
}

/// A bit for each comma among at most 64 bytes.
#[inline]
fn comma_bits(block: &[u8]) -> u64 {
    let mut flags = [0u8; 64];
    for (flag, &byte) in flags.iter_mut().zip(block) {
        *flag = u8::from(byte == b',');
    }
    // The product gathers the low bits of eight bytes in its top byte.
    let gather =
        |word: &[u8; 8]| u64::from_le_bytes(*word).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags.as_chunks().0.iter().rev().fold(0, |bits, word| bits << 8 | gather(word))
}

/// One to seven digits with no leading zero, converted in one word so that no branch depends on
/// their number.
#[inline]
fn parse_id(line: &[u8], at: usize) -> Option<(u32, usize)> {
    const EACH: u64 = 0x0101_0101_0101_0101;
    let rest = line.get(at..)?;
    let bytes = rest.first_chunk().copied().unwrap_or_else(|| {
        let mut padded = [0; 8];
        padded[..rest.len()].copy_from_slice(rest);
        padded
    });
    let digits = u64::from_le_bytes(bytes) ^ (EACH * u64::from(b'0'));
    // A carry can only spoil bytes after the first that is not a digit.
    let others = (digits | digits.wrapping_add(EACH * 6)) & (EACH * 0xF0);
    let count = others.trailing_zeros() as usize / 8;
    if count == 0 || count == 8 || (count > 1) & (bytes[0] == b'0') {
        return None;
    }
    let ones = digits << (64 - 8 * count);
    let tens = (ones * 10 + (ones >> 8)) & 0x00FF_00FF_00FF_00FF;
    let thousands = (tens * 100 + (tens >> 16)) & 0x0000_FFFF_0000_FFFF;
    let id = (thousands & 0xFFFF) * 10_000 + (thousands >> 32);
    Some((id as u32, at + count))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lift(line: &str) -> (String, Option<Vec<u32>>) {
        let mut lifted = lift_line(line.as_bytes(), &[b"ids"]);
        let outline = String::from_utf8(lifted.outline).unwrap();
        (outline, lifted.lists.remove(0))
    }

    #[test]
    fn every_length_of_number_is_converted() {
        for id in (0..10_000_000).step_by(997).chain(0..1100).chain([9_999_999]) {
            let text = format!("{id}]");
            assert_eq!(parse_id(text.as_bytes(), 0), Some((id, text.len() - 1)));
        }
    }

    #[test]
    fn only_the_top_level_key_is_lifted() {
        let line =
            r#"{"a": {"ids": [1]}, "b": "\"ids\": [2] \\", "ids" : [ 3,40 , 0 ], "c": "ids"}"#;
        let outline = line.replace("[ 3,40 , 0 ]", "null");
        assert_eq!(lift(line), (outline, Some(vec![3, 40, 0])));
    }

    #[test]
    fn anything_but_plain_ids_is_left_for_the_parser() {
        let lists = ["[]", "[1,]", "[01]", "[-1]", "[1.0]", "[1e3]", "[12345678]", "[1 2]", "[1"];
        for list in lists {
            let line = format!(r#"{{"ids":{list}}}"#);
            assert_eq!(lift(&line), (line, None));
        }
    }
}
