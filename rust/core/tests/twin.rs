//! Every query against brute force, on seeded corpora that are cut into shards at random.

#[path = "twin/boolean.rs"]
mod boolean;
#[path = "twin/routers.rs"]
mod routers;
#[path = "twin/strings.rs"]
mod strings;

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZero;
use std::path::Path;

use fastrand::Rng;
use memindex_core::{
    FIRST_WIDE_ID, Label, MAX_ID, Queries, Score, Searcher, ShardWriter, Span, Stop, verify_router,
    verify_shard, write_router,
};

const NEVER: Stop = &|| false;
const LONGEST_QUERY: usize = 400;
const THRESHOLDS: [usize; 12] = [1, 2, 7, 15, 16, 17, 24, 49, 50, 51, 64, 120];

fn alphabet(rng: &mut Rng) -> Vec<u32> {
    let wide = FIRST_WIDE_ID;
    match rng.u8(0..6) {
        0 => vec![0],
        1 => vec![0, 1],
        2 => vec![wide - 1, wide, wide + 1],
        // These share leads, and trails.
        3 => vec![wide, wide + 1, wide + 1024, wide + 1025, 7],
        4 => vec![0, 255, 256, 65535, 65536, MAX_ID],
        _ => (0..40).collect(),
    }
}

/// Noise, repeats of a short word, and copies of `sources`.
fn passage(rng: &mut Rng, alphabet: &[u32], sources: &[Vec<u32>], len: usize) -> Vec<u32> {
    let mut tokens = Vec::new();
    while tokens.len() < len {
        let noise = |rng: &mut Rng, most| -> Vec<u32> {
            (0..rng.usize(1..most)).map(|_| alphabet[rng.usize(..alphabet.len())]).collect()
        };
        match (rng.u8(0..4), rng.choice(sources)) {
            (0, _) => tokens.extend(noise(rng, 4).iter().cycle().take(rng.usize(..300))),
            (1 | 2, Some(source)) => {
                tokens
                    .extend(source.iter().skip(rng.usize(..=source.len())).take(rng.usize(..150)));
            }
            _ => tokens.extend(noise(rng, 30)),
        }
    }
    tokens.truncate(len);
    tokens
}

/// Index `documents`, ending shards between documents and inside them.
fn index(rng: &mut Rng, folder: &Path, documents: &[Vec<u32>]) -> Searcher {
    let mut shards = Vec::new();
    // The largest shards have 128. With 2, these small ones get a tree as tall as theirs.
    let stride = rng.choice([2, 64, 128, 128]).unwrap();
    let mut finish = |mut writer: ShardWriter, first, overlap| {
        let stem = folder.join(shards.len().to_string());
        writer.set_fence_stride(NonZero::new(stride).unwrap());
        let entry = writer.finish(&stem, overlap).unwrap().sync().unwrap();
        assert_eq!(verify_shard(folder, &entry, 1), []);
        shards.push((stem, first));
    };
    let cuts = rng.u8(0..3) * 3;
    let (mut writer, mut first) = (ShardWriter::default(), 0);
    for (number, document) in documents.iter().enumerate() {
        let (label, mut done) = (Label { row: number as u64, ..Label::default() }, 0);
        writer.begin_document(label).unwrap();
        while document.len() - done > 1 && rng.u8(0..16) < cuts {
            let cut = rng.usize(done + 1..document.len());
            let end = document.len().min(cut + LONGEST_QUERY);
            writer.extend(&document[done..end]).unwrap();
            finish(writer, first, end - cut);
            (writer, first, done) = (ShardWriter::new(0, cut).unwrap(), number, cut);
            writer.begin_document(label).unwrap();
        }
        writer.extend(&document[done..]).unwrap();
        if number + 1 == documents.len() || rng.u8(0..10) < cuts {
            finish(std::mem::take(&mut writer), first, 0);
            first = number + 1;
        }
    }
    let stems: Vec<_> = shards.iter().map(|(stem, _)| stem).collect();
    let routers = [50, 16].into_iter().take(rng.usize(0..4)).map(|window| {
        let path = folder.join(format!("router{window}"));
        // It grows from a router for some of the shards, one of which may be gone by now.
        let mut some: Vec<_> = stems.iter().copied().filter(|_| rng.bool()).collect();
        some.extend(rng.choice(some.clone()));
        let earlier = folder.join(format!("earlier{window}"));
        write_router(&earlier, window, &some, None, 1, usize::MAX).unwrap();
        let memory = rng.choice([0, usize::MAX]).unwrap();
        write_router(&path, window, &stems, rng.bool().then_some(&earlier), 1, memory).unwrap();
        verify_router(&path, &stems, 2).unwrap();
        path
    });
    let routers: Vec<_> = routers.collect();
    Searcher::open(&shards, &routers, rng.usize(1..4), Some(LONGEST_QUERY)).unwrap()
}

fn naive_lengths(documents: &[Vec<u32>], query: &[u32]) -> Vec<usize> {
    let mut lengths = vec![0; query.len()];
    for document in documents {
        let mut shared = vec![0; document.len() + 1];
        for start in (0..query.len()).rev() {
            for (offset, &token) in document.iter().enumerate() {
                shared[offset] = if token == query[start] { shared[offset + 1] + 1 } else { 0 };
                lengths[start] = lengths[start].max(shared[offset]);
            }
        }
    }
    lengths
}

fn naive_places(documents: &[Vec<u32>], query: &[u32]) -> Vec<(usize, usize)> {
    let all = documents.iter().enumerate().flat_map(|(n, d)| (0..d.len()).map(move |at| (n, at)));
    all.filter(|&(number, offset)| documents[number][offset..].starts_with(query)).collect()
}

fn flatten(queries: &[Vec<u32>]) -> (Vec<u32>, Vec<usize>) {
    let mut offsets = vec![0];
    queries.iter().for_each(|query| offsets.push(offsets[offsets.len() - 1] + query.len()));
    (queries.concat(), offsets)
}

fn check_matches(searcher: &Searcher, documents: &[Vec<u32>], queries: &[Vec<u32>]) {
    let (tokens, offsets) = flatten(queries);
    let batch = Queries::new(&tokens, &offsets).unwrap();
    let lengths: Vec<_> = queries.iter().map(|query| naive_lengths(documents, query)).collect();
    assert_eq!(searcher.match_lengths(batch, NEVER).unwrap(), lengths.concat());
    for least in THRESHOLDS {
        let (mut spans, mut longest) = (Vec::new(), Vec::new());
        for (query, lengths) in lengths.iter().enumerate() {
            let mut best = Span { query, start: 0, length: 0 };
            for (start, &length) in lengths.iter().enumerate().filter(|(_, n)| **n >= least) {
                if start == 0 || lengths[start - 1] <= length {
                    spans.push(Span { query, start, length });
                }
                if length > best.length {
                    best = Span { query, start, length };
                }
            }
            longest.push(best);
        }
        assert_eq!(searcher.scan(batch, least, NEVER).unwrap(), spans, "at {least}");
        assert_eq!(searcher.longest_match(batch, least, NEVER).unwrap(), longest, "at {least}");
    }
}

fn check_occurrences(searcher: &Searcher, documents: &[Vec<u32>], queries: &[Vec<u32>]) {
    let (tokens, offsets) = flatten(queries);
    let batch = Queries::new(&tokens, &offsets).unwrap();
    let counts = searcher.count(batch, NEVER).unwrap();
    let following = searcher.next_tokens(batch, NEVER).unwrap();
    let [distinct, two] =
        [usize::MAX, 2].map(|n| searcher.count_documents(batch, n, NEVER).unwrap());
    let [located, three] = [usize::MAX, 3].map(|n| searcher.locate(batch, n, NEVER).unwrap());
    for (number, query) in queries.iter().enumerate() {
        let mut places = naive_places(documents, query);
        let mut next = BTreeMap::new();
        for &id in places.iter().filter_map(|&(n, at)| documents[n].get(at + query.len())) {
            *next.entry(id).or_insert(0) += 1;
        }
        assert_eq!(following[number], Vec::from_iter(next));
        places.retain(|_| !query.is_empty());
        assert_eq!(counts[number], places.len());
        let holders = BTreeSet::from_iter(places.iter().map(|place| place.0)).len();
        assert_eq!((distinct[number], two[number]), (holders, holders.min(2)));
        assert!(located[number].iter().map(|o| (o.document, o.offset)).eq(places.iter().copied()));
        assert!(located[number].iter().all(|o| o.label.row == o.document as u64));
        assert_eq!(three[number].len(), places.len().min(3));
        assert!(three[number].iter().all(|o| located[number].contains(o)));
    }
}

fn check_infinigram(searcher: &Searcher, documents: &[Vec<u32>], queries: &[Vec<u32>]) {
    let (mut scores, mut last_lengths) = (Vec::new(), Vec::new());
    for query in queries {
        // For each token of the corpus, how many before it equal those before the query's token.
        let mut shared = Vec::from_iter(documents.iter().map(|document| vec![0; document.len()]));
        for token in query.iter().map(Some).chain([None]) {
            let context_length = shared.iter().flatten().copied().max().unwrap_or(0);
            let all = shared.iter().flatten().zip(documents.iter().flatten());
            let next =
                Vec::from_iter(all.filter(|pair| *pair.0 == context_length).map(|pair| pair.1));
            let Some(token) = token else {
                last_lengths.push(context_length);
                break;
            };
            let count = next.iter().filter(|&&id| id == token).count();
            scores.push(Score { context_length, context_count: next.len(), count });
            for (shared, document) in shared.iter_mut().zip(documents) {
                for at in (1..document.len()).rev() {
                    shared[at] = if document[at - 1] == *token { shared[at - 1] + 1 } else { 0 };
                }
            }
        }
    }
    let (tokens, offsets) = flatten(queries);
    let batch = Queries::new(&tokens, &offsets).unwrap();
    assert_eq!(searcher.infinigram(batch, NEVER).unwrap(), scores);
    assert_eq!(searcher.context_lengths(batch, NEVER).unwrap(), last_lengths);
}

#[test]
fn every_query_agrees_with_brute_force() {
    let seeds = std::env::var("MEMINDEX_SEEDS").map_or(200, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        println!("seed {seed}");
        let rng = &mut Rng::with_seed(seed);
        let (mut alphabet, mut documents) = (alphabet(rng), Vec::new());
        for _ in 0..rng.usize(1..10) {
            let len = rng.usize(..[2, 20, 200, 900][seed as usize % 4]);
            documents.push(passage(rng, &alphabet, &documents, len));
        }
        let folder = tempfile::tempdir().unwrap();
        let searcher = index(rng, folder.path(), &documents);
        for (number, document) in documents.iter().enumerate() {
            assert_eq!(searcher.document(number).unwrap().0, document.len());
            let start = rng.usize(..=document.len());
            assert_eq!(
                searcher.document_tokens(number, start..usize::MAX).unwrap(),
                document[start..]
            );
        }

        alphabet.extend(rng.choice([3, FIRST_WIDE_ID + 2, MAX_ID + 1]).filter(|_| rng.bool()));
        let mut queries = |count, most| -> Vec<_> {
            let query = |_| {
                let len = rng.usize(..=most);
                passage(rng, &alphabet, &documents, len)
            };
            (0..count).map(query).collect()
        };
        check_matches(
            &searcher,
            &documents,
            &queries([1, 5, 24][seed as usize % 3], LONGEST_QUERY),
        );
        check_occurrences(&searcher, &documents, &[queries(12, 10), queries(12, 70)].concat());
        check_infinigram(&searcher, &documents, &[queries(1, 200), queries(3, 30)].concat());
        let terms = [queries(5, 3), queries(3, 12)].concat();
        let places = Vec::from_iter(terms.iter().map(|term| naive_places(&documents, term)));
        boolean::check_search(rng, &searcher, documents.len(), (&terms, None), &places);
    }
}
