//! Strings against a plain search of the decoded bytes, with random vocabularies and spellings.

use std::collections::BTreeSet;

use fastrand::Rng;
use memindex_core::{FIRST_WIDE_ID, Strings, Vocabulary};

use crate::boolean::check_search;
use crate::{NEVER, index};

/// Characters on one line are cases of each other. Those of `k` and `s` differ in length.
const LETTERS: [&str; 6] = ["aA", "kK\u{212A}", "sSſ", "éÉ", "中", "_"];
const OTHERS: [&str; 4] = [" ", ".", "😀", "\0"];

fn cases(character: char) -> &'static str {
    LETTERS.iter().chain(&OTHERS).find(|line| line.contains(character)).unwrap()
}

fn is_letter(character: char) -> bool {
    LETTERS.iter().any(|line| line.contains(character))
}

/// Mostly a few words, so that runs of tokens are frequent enough for every way of growing them.
fn text(rng: &mut Rng, words: &[String], len: usize) -> String {
    (0..len)
        .map(|_| words[rng.usize(..words.len()).min(rng.usize(..words.len()))].as_str())
        .collect()
}

/// Every byte, and slices of the text that need not be whole characters. Some ids spell nothing.
fn spellings(rng: &mut Rng, words: &[String], unused: usize) -> Vec<Vec<u8>> {
    let sample = text(rng, words, 300).into_bytes();
    let slice = |rng: &mut Rng| {
        sample[rng.usize(..sample.len())..].iter().take(rng.usize(..7)).copied().collect()
    };
    let mut spellings: Vec<Vec<u8>> = (0..rng.usize(..200)).map(|_| slice(rng)).collect();
    spellings
        .extend(BTreeSet::from_iter(words.concat().bytes()).into_iter().map(|byte| vec![byte]));
    rng.shuffle(&mut spellings);
    let middle = spellings.len() / 2;
    spellings.splice(middle..middle, vec![Vec::new(); unused]);
    spellings
}

/// Take the longest token, or by `chance` in 16 any that fits.
fn spell(rng: &mut Rng, tokens: &[(u32, &[u8])], mut bytes: &[u8], chance: u8) -> Vec<u32> {
    let mut ids = Vec::new();
    while !bytes.is_empty() {
        let fitting: Vec<_> = tokens.iter().filter(|(_, token)| bytes.starts_with(token)).collect();
        let longest = fitting.iter().max_by_key(|(_, token)| token.len());
        let (id, token) =
            if rng.u8(..16) < chance { rng.choice(&fitting) } else { longest }.unwrap();
        ids.push(*id);
        bytes = &bytes[token.len()..];
    }
    ids
}

/// A document's characters, each with the token in which it starts.
fn decode(spellings: &[Vec<u8>], ids: &[u32], text: &str, drops_space: bool) -> Vec<(char, usize)> {
    let owners = ids.iter().enumerate().flat_map(|(n, &id)| vec![n; spellings[id as usize].len()]);
    let owners: Vec<_> = owners.collect();
    let skipped = usize::from(drops_space && text.starts_with(' '));
    text.char_indices().skip(skipped).map(|(at, character)| (character, owners[at])).collect()
}

fn naive_offsets(document: &[(char, usize)], query: &[char], options: Strings<'_>) -> Vec<usize> {
    let same = |a: char, b: char| a == b || (options.ignore_case && cases(a) == cases(b));
    let joined = |at: usize| {
        let pair = document.get(at.wrapping_sub(1)..=at).filter(|_| options.words);
        pair.is_some_and(|pair| pair.iter().all(|&(character, _)| is_letter(character)))
    };
    let fits = |&start: &usize| {
        let window = document.get(start..start + query.len()).filter(|_| !query.is_empty());
        window.is_some_and(|window| window.iter().zip(query).all(|(a, &b)| same(a.0, b)))
            && !joined(start)
            && !joined(start + query.len())
    };
    (0..document.len()).filter(fits).map(|start| document[start].1).collect()
}

#[test]
fn strings_agree_with_a_plain_search() {
    let seeds = std::env::var("MEMINDEX_SEEDS").map_or(48, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        println!("seed {seed}");
        let rng = &mut Rng::with_seed(seed);
        let alphabet: Vec<char> =
            [LETTERS.concat(), OTHERS.concat(), "   ".into()].concat().chars().collect();
        let word =
            |rng: &mut Rng| (0..rng.u8(1..5)).map(|_| rng.choice(&alphabet).unwrap()).collect();
        let words: Vec<String> = (0..rng.usize(1..12)).map(|_| word(rng)).collect();
        let unused = if rng.bool() { FIRST_WIDE_ID as usize } else { 0 };
        let spellings = spellings(rng, &words, unused);
        let tokens = (0..).zip(spellings.iter().map(Vec::as_slice));
        let tokens: Vec<_> = tokens.filter(|(_, token)| !token.is_empty()).collect();
        let (chance, drops_space) = ([0, 1, 16][seed as usize % 3], rng.bool());

        let (mut documents, mut decoded) = (Vec::new(), Vec::new());
        for _ in 0..rng.usize(1..12) {
            let len = rng.usize(..[3, 40, 400, 2000][seed as usize % 4]);
            let text = text(rng, &words, len);
            let ids = spell(rng, &tokens, text.as_bytes(), chance);
            decoded.push(decode(&spellings, &ids, &text, drops_space));
            documents.push(ids);
        }
        let folder = tempfile::tempdir().unwrap();
        let searcher = index(rng, folder.path(), &documents);
        let vocabulary = &Vocabulary::new(&spellings, drops_space).unwrap();

        for (whole_words, ignore_case) in
            [(false, false), (true, false), (false, true), (true, true)]
        {
            let query = |number: usize| -> String {
                let (source, start) = (text(rng, &words, 40), rng.usize(..4));
                let copied = rng.choice(&decoded).unwrap().iter().map(|&(character, _)| character);
                let source = if rng.bool() { source } else { copied.collect() };
                source.chars().skip(start).take(rng.usize(..=[2, 6, 14, 80][number % 4])).collect()
            };
            let texts = &Vec::from_iter((0..12).map(query));
            let strings = Strings { vocabulary, texts, words: whole_words, ignore_case };
            let counts = searcher.count(strings, NEVER).unwrap();
            let [holders, two] = [usize::MAX, 2]
                .map(|limit| searcher.count_documents(strings, limit, NEVER).unwrap());
            let [located, three] =
                [usize::MAX, 3].map(|limit| searcher.locate(strings, limit, NEVER).unwrap());
            let mut all_places = Vec::new();
            for (number, text) in texts.iter().enumerate() {
                let query: Vec<_> = text.chars().collect();
                let places = decoded.iter().enumerate().flat_map(|(n, document)| {
                    naive_offsets(document, &query, strings).into_iter().map(move |at| (n, at))
                });
                let places: Vec<_> = places.collect();
                all_places.push(places.clone());
                assert_eq!(counts[number], places.len(), "{text:?} {whole_words} {ignore_case}");
                let expected = BTreeSet::from_iter(places.iter().map(|place| place.0)).len();
                assert_eq!((holders[number], two[number]), (expected, expected.min(2)));
                assert!(located[number].iter().map(|o| (o.document, o.offset)).eq(places));
                assert_eq!(three[number].len(), counts[number].min(3));
                assert!(three[number].iter().all(|o| located[number].contains(o)));
            }
            check_search(rng, &searcher, documents.len(), (&[], Some(strings)), &all_places);
        }
    }
}
