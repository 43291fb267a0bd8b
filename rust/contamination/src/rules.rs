//! The published rules, by which an item is contaminated if it shares a run of words with a document.
//!
//! | Words | As in | The text is split at whitespace, as Python does, after |
//! |---|---|---|
//! | 13 | GPT-3, lm-evaluation-harness | putting ASCII in lower case, and deleting ASCII punctuation |
//! | 8 | s1, open-r1 | putting it in lower case |

use foldhash::{HashMap, HashSet};

use crate::table::{Table, mix};

const SIZES: [usize; 2] = [13, 8];
const BASE: u64 = 0x9e37_79b9_7f4a_7c15;

/// For each rule, the rows of its table that some document has.
pub type SeenNgrams = [HashSet<u32>; 2];

pub struct Rules {
    /// A row is two independent hashes of an n-gram, so that no corpus is likely to confuse two.
    tables: [Table; 2],
    /// The words of each distinct question.
    words: Vec<[Vec<u64>; 2]>,
    /// The question of each item.
    questions: Vec<usize>,
}

impl Rules {
    pub fn new<'a>(questions: impl Iterator<Item = &'a str>) -> Self {
        let (mut words, mut numbers) = (Vec::new(), HashMap::default());
        let questions = Vec::from_iter(questions.map(|question| {
            *numbers.entry(question).or_insert_with(|| {
                words.push(words_of(question));
                words.len() - 1
            })
        }));
        let tables = [0, 1].map(|rule| {
            let all = words.iter().flat_map(|words| ngrams(&words[rule], SIZES[rule]));
            Table::new(all.map(|(hash, ngram)| (hash, second_hash(ngram))).collect())
        });
        Self { tables, words, questions }
    }

    pub fn search(&self, text: &str, seen: &mut SeenNgrams) {
        for (rule, words) in words_of(text).iter().enumerate() {
            let (table, size) = (&self.tables[rule], SIZES[rule]);
            let hashes = Vec::from_iter(ngrams(words, size).map(|(hash, _)| hash));
            for at in table.candidates(hashes.len(), |at| hashes[at]) {
                seen[rule].extend(self.row(rule, hashes[at], &words[at..at + size]));
            }
        }
    }

    pub fn counts(&self, seen: &SeenNgrams) -> Vec<[(usize, usize); 2]> {
        let hashes = [0, 1].map(|rule| self.tables[rule].hashes(&seen[rule]));
        let counts = Vec::from_iter(self.words.iter().map(|words| {
            [0, 1].map(|rule| {
                let is_seen = |&(hash, ngram): &(u64, &[u64])| {
                    hashes[rule].contains(&hash)
                        && self.row(rule, hash, ngram).is_some_and(|row| seen[rule].contains(&row))
                };
                let found = ngrams(&words[rule], SIZES[rule]).filter(is_seen).count();
                (found, words[rule].windows(SIZES[rule]).len())
            })
        }));
        self.questions.iter().map(|&question| counts[question]).collect()
    }

    fn row(&self, rule: usize, hash: u64, ngram: &[u64]) -> Option<u32> {
        self.tables[rule].get(hash).find(|row| row.1 == second_hash(ngram)).map(|row| row.0)
    }
}

/// Each run of `size` words, with a hash that is updated from that of the run before.
fn ngrams(words: &[u64], size: usize) -> impl Iterator<Item = (u64, &[u64])> {
    let push = |sum: u64, word: &u64| sum.wrapping_add(*word).wrapping_mul(BASE);
    let weight_of_first = BASE.wrapping_pow(size as u32);
    let mut sum = words.iter().take(size - 1).fold(0, push);
    words.windows(size).map(move |ngram| {
        let hash = push(sum, &ngram[size - 1]);
        sum = hash.wrapping_sub(ngram[0].wrapping_mul(weight_of_first));
        (hash, ngram)
    })
}

fn second_hash(ngram: &[u64]) -> u64 {
    ngram.iter().fold(0, |hash, &word| mix(hash, word))
}

const SPACE: u8 = 0;
const PUNCTUATION: u8 = 1;
const OTHER: u8 = 2;
static KINDS: [u8; 256] = {
    let mut kinds = [OTHER; 256];
    let mut byte = 0u8;
    while byte < 128 {
        if matches!(byte, b'\t'..=b'\r' | 0x1c..=b' ') {
            kinds[byte as usize] = SPACE;
        } else if byte.is_ascii_punctuation() {
            kinds[byte as usize] = PUNCTUATION;
        }
        byte += 1;
    }
    kinds
};

/// A random number for each byte in lower case. Adding those is much faster than multiplying.
static CODES: [u64; 256] = {
    let (mut codes, mut byte) = ([0; 256], 0);
    while byte < 256 {
        codes[byte] = mix(mix((byte as u8).to_ascii_lowercase() as u64, 0), 0);
        byte += 1;
    }
    codes
};

/// The hashes of the words, for each rule.
fn words_of(text: &str) -> [Vec<u64>; 2] {
    if text.is_ascii() {
        return [hashes::<OTHER>(text), hashes::<PUNCTUATION>(text)];
    }
    let (mut spaced, mut lower) =
        (String::with_capacity(text.len()), String::with_capacity(text.len()));
    for line in text.split_inclusive('\n') {
        if line.is_ascii() {
            spaced.push_str(line);
            lower.push_str(line);
        } else {
            let line = line.replace(|c: char| !c.is_ascii() && c.is_whitespace(), " ");
            spaced.push_str(&line);
            lower.push_str(&line.to_lowercase());
        }
    }
    [hashes::<OTHER>(&spaced), hashes::<PUNCTUATION>(&lower)]
}

/// Of the words between ASCII spaces, in ASCII lower case, without bytes of a kind below `KEPT`.
fn hashes<const KEPT: u8>(text: &str) -> Vec<u64> {
    let mut words = Vec::with_capacity(text.len() / 5);
    // Every byte writes to a small buffer, so that no branch depends on where words end.
    let mut buffer = [0u64; 256];
    let mut hash = 0u64;
    for block in text.as_bytes().chunks(buffer.len()).chain([&b" "[..]]) {
        let mut count = 0u8;
        for &byte in block {
            let kind = KINDS[usize::from(byte)];
            buffer[usize::from(count)] = hash;
            count += u8::from((kind == SPACE) & (hash != 0));
            let longer = hash.rotate_left(23).wrapping_add(CODES[usize::from(byte)]);
            let unchanged = hash & u64::from(kind != SPACE).wrapping_neg();
            hash = std::hint::select_unpredictable(kind >= KEPT, longer, unchanged);
        }
        words.extend(buffer[..usize::from(count)].iter().map(|&word| mix(word, 0)));
    }
    words
}
