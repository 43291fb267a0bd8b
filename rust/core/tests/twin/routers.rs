//! The short router against a plain table of windows, at a size that is merged in many parts.

use std::collections::HashMap;
use std::path::Path;

use fastrand::Rng;
use memindex_core::{Index, Label, Manifest, Options, Queries, ShardEntry, ShardWriter, folder};

use crate::{NEVER, flatten};

const WINDOW: usize = 16;

/// Phrases that every shard has, between tokens that differ: so minimizers are crowded.
fn document(rng: &mut Rng, phrases: &[Vec<u32>], len: usize) -> Vec<u32> {
    let mut tokens = Vec::new();
    while tokens.len() < len {
        tokens.extend(rng.choice(phrases).unwrap());
        tokens.extend((0..rng.usize(1..12)).map(|_| rng.u32(..50_000)).collect::<Vec<_>>());
    }
    tokens
}

fn write(path: &Path, tokens: &[u32]) -> ShardEntry {
    let mut writer = ShardWriter::default();
    writer.begin_document(Label::default()).unwrap();
    writer.extend(tokens).unwrap();
    writer.finish(&path.join(folder::fresh_name("shard").unwrap()), 0).unwrap().sync().unwrap()
}

/// `documents` are indexed. Windows are sampled from `sampled`.
fn check(rng: &mut Rng, path: &Path, documents: &[Vec<u32>], sampled: &[Vec<u32>]) {
    let window = |_| {
        let document = rng.choice(sampled).unwrap();
        document[rng.usize(..=document.len() - WINDOW)..][..WINDOW].to_vec()
    };
    let queries: Vec<_> = (0..20_000).map(window).collect();
    let mut counts: HashMap<&[u32], usize> = queries.iter().map(|query| (&query[..], 0)).collect();
    for window in documents.iter().flat_map(|document| document.windows(WINDOW)) {
        counts.entry(window).and_modify(|count| *count += 1);
    }
    let expected: Vec<_> = queries.iter().map(|query| counts[&query[..]]).collect();
    assert!(expected.contains(&0));

    let (tokens, offsets) = flatten(&queries);
    let batch = Queries::new(&tokens, &offsets).unwrap();
    let index = Index::open(path, Options::default()).unwrap();
    assert_eq!(index.query(|searcher| searcher.count(batch, NEVER)).unwrap(), expected);
    let spans = index.query(|searcher| searcher.scan(batch, WINDOW, NEVER)).unwrap();
    assert!(
        spans.iter().map(|span| span.query).eq((0..queries.len()).filter(|&n| expected[n] > 0))
    );
}

#[test]
fn a_short_router_of_many_blocks_misses_nothing_as_shards_come_and_go() {
    let rng = &mut Rng::with_seed(9);
    let phrases: Vec<Vec<u32>> =
        (0..500).map(|_| (0..13).map(|_| rng.u32(..50_000)).collect()).collect();
    let documents: Vec<_> = (0..44).map(|_| document(rng, &phrases, 75_000)).collect();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path();

    let shards = documents[..36].iter().map(|tokens| write(path, tokens)).collect();
    let mut manifest = Manifest { shards, ..Manifest::default() }.commit(path, 1).unwrap();
    let short = manifest.derived.iter().find(|entry| entry.variant == WINDOW).unwrap();
    // Over 2^20 entries of 26 bits. One thread merges their 4,096 blocks in two waves of parts.
    assert!(short.bytes > 26 << 17, "{}", short.bytes);
    check(rng, path, &documents[..36], &documents);

    // This one is merged from the first router, less three shards, and the keys of eight more.
    manifest.shards.drain(..3);
    manifest.shards.extend(documents[36..].iter().map(|tokens| write(path, tokens)));
    manifest.commit(path, 3).unwrap();
    check(rng, path, &documents[3..], &documents);
}
