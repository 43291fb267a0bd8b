//! Merges against a direct build and a plain sort, with slices small enough to make many.

use std::fs;

use fastrand::Rng;

use super::*;
use crate::shard::{Shard, TEXT};
use crate::units::{FIRST_WIDE_ID, SEPARATOR, starts_token};
use crate::{Error, Label, ShardWriter, verify_shard};

const SILENT: Progress = &|_| Ok(());

/// Noise, periodic text and copies, many of them longer than the sample's period.
fn documents(rng: &mut Rng, count: usize, longest: usize) -> Vec<Vec<u32>> {
    let alphabets: [&[u32]; 3] = [&[0], &[0, 1], &[3, FIRST_WIDE_ID, FIRST_WIDE_ID + 1024]];
    let (alphabet, mut documents) = (rng.choice(alphabets).unwrap(), vec![Vec::new()]);
    for _ in 1..count {
        let len = rng.choice([3, 120, longest]).map(|most| rng.usize(..most)).unwrap();
        let period = rng.choice([1, 2, 5, len + 1]).unwrap();
        let word: Vec<u32> = (0..period).map(|_| *rng.choice(alphabet).unwrap()).collect();
        let mut document: Vec<_> = word.into_iter().cycle().take(len).collect();
        if rng.bool() {
            document.truncate(rng.usize(..2));
            document.extend(rng.choice(&documents).unwrap());
        }
        documents.push(document);
    }
    rng.shuffle(&mut documents);
    documents
}

fn label(number: usize) -> Label<'static> {
    let source = [b"a", b"b"][number / 3 % 2];
    Label { source, row: number as u64, id: (number % 2 == 1).then_some(b""), metadata: b"{}" }
}

/// Shards that end between documents and inside them, each with the number of its first document.
fn shards(
    rng: &mut Rng,
    folder: &Path,
    documents: &[Vec<u32>],
    cuts: u8,
) -> Vec<(ShardEntry, usize)> {
    let (mut shards, mut writer, mut first) = (Vec::new(), ShardWriter::default(), 0);
    let mut finish = |writer: ShardWriter, first, overlap| {
        let unsynced = writer.finish(&folder.join(shards.len().to_string()), overlap).unwrap();
        shards.push((unsynced.entry(0), first));
    };
    for (number, document) in documents.iter().enumerate() {
        let mut done = 0;
        writer.begin_document(label(number)).unwrap();
        while document.len() - done > 1 && rng.u8(..30) < cuts {
            let cut = rng.usize(done + 1..document.len());
            let end = document.len().min(cut + 20);
            writer.extend(&document[done..end]).unwrap();
            finish(writer, first, end - cut);
            (writer, first, done) = (ShardWriter::new(0, cut).unwrap(), number, cut);
            writer.begin_document(label(number)).unwrap();
        }
        writer.extend(&document[done..]).unwrap();
        if number + 1 == documents.len() || rng.u8(..10) < cuts {
            finish(std::mem::take(&mut writer), first, 0);
            first = number + 1;
        }
    }
    shards
}

fn merged(folder: &Path, inputs: &[MergeInput], name: &str, threads: usize) -> Option<ShardEntry> {
    let entry = merge_shards(folder, inputs, name, threads, SILENT).unwrap()?.entry(0);
    assert_eq!(verify_shard(folder, &entry, threads), []);
    let shard = Shard::open(&folder.join(name)).unwrap();
    let units = shard.text.units.all();
    let mut ends = vec![0; units.len()];
    (0..units.len()).rev().for_each(|at| {
        ends[at] = if units[at] == SEPARATOR { at } else { ends[at + 1] };
    });
    let mut positions: Vec<_> = shard.suffixes.positions.iter().collect();
    assert!(positions.is_sorted_by_key(|&at| &units[at..=ends[at]]));
    positions.sort_unstable();
    assert!(positions.into_iter().eq((0..units.len()).filter(|&at| starts_token(units[at]))));
    Some(entry)
}

fn whole(shard: ShardEntry) -> MergeInput {
    MergeInput { shard, without: Vec::new() }
}

fn check(rng: &mut Rng, documents: &[Vec<u32>], cuts: u8, rounds: usize) {
    let temporary = tempfile::tempdir().unwrap();
    let folder = temporary.path();
    let share = rng.choice([0, 0, 2, 9]).unwrap();
    let dropped: Vec<_> = documents.iter().map(|_| rng.u8(..10) < share).collect();
    let inputs = shards(rng, folder, documents, cuts).into_iter().map(|(shard, first)| {
        let without = (0..shard.summary.documents).filter(|n| dropped[first + n]).collect();
        MergeInput { shard, without }
    });
    let mut inputs: Vec<_> = inputs.collect();
    // All rounds but the last merge groups, which may start and end within documents.
    for round in (0..rounds).rev() {
        let size = if round == 0 { inputs.len().max(1) } else { rng.usize(1..5) };
        let groups = inputs.chunks(size).enumerate().filter_map(|(number, group)| {
            merged(folder, group, &format!("merged-{round}-{number}"), rng.usize(1..4))
        });
        inputs = groups.map(whole).collect();
    }
    let mut direct = ShardWriter::default();
    for (number, document) in documents.iter().enumerate().filter(|(n, _)| !dropped[*n]) {
        direct.begin_document(label(number)).unwrap();
        direct.extend(document).unwrap();
    }
    if direct.documents() == 0 {
        return assert!(inputs.is_empty());
    }
    direct.finish(&folder.join("direct"), 0).unwrap();
    let text = |name: &str| fs::read(with_suffix(&folder.join(name), TEXT)).unwrap();
    assert!(text("direct") == text(&inputs[0].shard.name));
}

#[test]
fn a_merged_shard_has_the_text_of_a_direct_build_and_is_sorted() {
    for seed in 0..36 {
        let rng = &mut Rng::with_seed(seed);
        let count = rng.usize(1..25);
        let documents = documents(rng, count, 3000);
        check(rng, &documents, [0, 3, 8][seed as usize % 3], 1 + seed as usize % 2);
    }
}

#[test]
fn more_shards_than_the_tree_has_leaves() {
    let rng = &mut Rng::with_seed(1);
    let documents = documents(rng, 800, 10);
    check(rng, &documents, 10, 1);
}

#[test]
fn a_damaged_input_or_a_stop_leaves_no_file() {
    let (rng, temporary) = (&mut Rng::with_seed(2), tempfile::tempdir().unwrap());
    let folder = temporary.path();
    let documents: Vec<_> = (0..40).map(|_| (0..900).map(|_| rng.u32(..9)).collect()).collect();
    let inputs: Vec<_> =
        shards(rng, folder, &documents, 1).into_iter().map(|s| whole(s.0)).collect();
    let files = fs::read_dir(folder).unwrap().count();
    let halfway = &|share| if share > 0.5 { Err(Error::Cancelled) } else { Ok(()) };
    assert!(matches!(merge_shards(folder, &inputs, "new", 2, halfway), Err(Error::Cancelled)));
    for suffix in [TEXT, SUFFIXES] {
        for input in inputs.iter().filter(|input| input.shard.summary.tokens > 2000) {
            let path = with_suffix(&folder.join(&input.shard.name), suffix);
            let sound = fs::read(&path).unwrap();
            let mut damaged = sound.clone();
            damaged[1000..3000].fill(rng.choice([0, 0x55, 0xFF]).unwrap());
            fs::write(&path, damaged).unwrap();
            let outcome = merge_shards(folder, &inputs, "new", 2, SILENT);
            assert!(matches!(outcome, Err(Error::Damaged { .. })));
            fs::write(&path, sound).unwrap();
        }
    }
    assert_eq!(fs::read_dir(folder).unwrap().count(), files);
}
