//! Lists of token ids in a JSON record.
//!
//! A general parser makes an object for every id, which takes longer than sorting the corpus.
//! [`lift_ids`] takes such lists out of a record, and leaves the small rest for that parser to
//! read and to check.

use memchr::{memchr, memchr_iter, memchr2};

/// The least id with so many digits.
const LEAST: [u32; 8] = [0, 0, 10, 100, 1_000, 10_000, 100_000, 1_000_000];

/// A JSON object with `null` in place of some of its lists.
#[derive(Debug, PartialEq)]
pub struct Lifted {
    pub outline: Vec<u8>,
    /// One entry a key: `None` if its value is missing, or is not a plain list of ids.
    pub lists: Vec<Option<Vec<u32>>>,
}

/// Lifts the values of these top-level keys, where they are lists of numbers below 10^7.
///
/// The outline is valid JSON exactly if the record is.
pub fn lift_ids(line: &[u8], keys: &[String]) -> Lifted {
    let mut lifted = Lifted { outline: Vec::new(), lists: vec![None; keys.len()] };
    let (mut at, mut copied, mut depth) = (0, 0, 0isize);
    while let Some(&byte) = line.get(at) {
        at += 1;
        match byte {
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth -= 1,
            b'"' => {
                let end = string_end(line, at);
                let key = keys.iter().position(|key| key.as_bytes() == &line[at..end]);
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
    while matches!(line.get(at), Some(b' ' | b'\t' | b'\n' | b'\r')) {
        at += 1;
    }
    at
}

/// The ids of the list that opens at `start`, and the position after it.
fn parse_list(line: &[u8], start: usize) -> Option<(Vec<u32>, usize)> {
    if line.get(start) != Some(&b'[') {
        return None;
    }
    let list = &line[start..];
    let close = u32::try_from(memchr(b']', list)?).ok()?;
    // First where each id ends, so that the processor can then convert several at once.
    let mut ids = commas(&list[..close as usize]);
    ids.push(close);
    let mut at = 1;
    for slot in &mut ids {
        let end = *slot as usize;
        (*slot, at) = (parse_id(list, skip_spaces(list, at), end)?, end + 1);
    }
    Some((ids, start + at))
}

/// The positions of the commas, with room for one more.
fn commas(list: &[u8]) -> Vec<u32> {
    let mut positions = Vec::with_capacity(memchr_iter(b',', list).count() + 1);
    for (number, block) in list.chunks(64).enumerate() {
        let mut bits = comma_bits(block);
        positions.extend((0..bits.count_ones()).map(|_| {
            let position = 64 * number as u32 + bits.trailing_zeros();
            bits &= bits - 1;
            position
        }));
    }
    positions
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

/// `line[start..end]` if it is one to seven digits with no leading zero. They are converted in one
/// word, so that no branch depends on their number.
#[inline(always)]
fn parse_id(line: &[u8], start: usize, end: usize) -> Option<u32> {
    const EACH: u64 = 0x0101_0101_0101_0101;
    let (rest, count) = (line.get(start..)?, end.wrapping_sub(start));
    let word = match rest.first_chunk() {
        Some(&bytes) => u64::from_le_bytes(bytes),
        None => rest.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
    };
    if !(1..8).contains(&count) {
        return None;
    }
    let ones = (word ^ (EACH * u64::from(b'0'))) << (64 - 8 * count);
    let not_digits = (ones | ones.wrapping_add(EACH * 6)) & (EACH * 0xF0);
    let tens = (ones.wrapping_mul(10 << 8 | 1) >> 8) & 0x00FF_00FF_00FF_00FF;
    let thousands = (tens.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_FFFF_0000_FFFF;
    let id = (thousands.wrapping_mul(10_000 << 32 | 1) >> 32) as u32;
    (not_digits == 0 && id >= LEAST[count]).then_some(id)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lift(line: &str) -> (String, Option<Vec<u32>>) {
        let mut lifted = lift_ids(line.as_bytes(), &["ids".into()]);
        let outline = String::from_utf8(lifted.outline).unwrap();
        (outline, lifted.lists.remove(0))
    }

    #[test]
    fn every_length_of_number_is_converted() {
        for id in (0..10_000_000).step_by(997).chain(0..1100).chain([9_999_999]) {
            let text = format!("{id}]");
            assert_eq!(parse_id(text.as_bytes(), 0, text.len() - 1), Some(id));
        }
    }

    #[test]
    fn only_the_top_level_key_is_lifted() {
        let line = r#"{"a": {"ids": [1]}, "b": "\"ids\": [2] \\", "ids" : [ 3,40, 0], "c": "ids"}"#;
        let outline = line.replace("[ 3,40, 0]", "null");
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
