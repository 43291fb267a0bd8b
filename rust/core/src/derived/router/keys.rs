//! What one shard adds to a router: sorted hashes, in a scratch file.
//!
//! A shard may be as large as the memory. So its text is taken a piece at a time, the sorted keys of
//! each piece go to the disk, and those runs are merged.

use std::ops::Range;
use std::path::Path;
use std::sync::Mutex;

use bytemuck::{Pod, cast_slice};

use super::minimizers::{Minimizers, Scheme};
use crate::bisection::count_below;
use crate::machine::memory::Mapped;
use crate::machine::parallel;
use crate::shard::text::Text;
use crate::storage::container::{Container, ContainerWriter, Kind};
use crate::storage::files::with_suffix;
use crate::storage::scratch;
use crate::{Error, Result};

const KIND: Kind = *b"keys    ";
/// The windows of a piece. At worst each has a key of its own.
const PIECE: usize = if cfg!(test) { 1 << 9 } else { 1 << 22 };
/// Keys that a thread merges at a time.
const PART: usize = PIECE / 16;
/// The most that a thread holds: the keys of a piece, and write buffers.
pub(super) const THREAD_MEMORY: usize = 8 * PIECE + (12 << 20);

/// The hashes of the shard's minimizers, from its key file. That is written unless it is sound.
pub(super) fn load(
    stem: &Path,
    text: &Text,
    scheme: Scheme,
    threads: usize,
) -> Result<Mapped<u64>> {
    let path = with_suffix(stem, &format!(".keys{}", scheme.window));
    let parameters = [text.identity(), super::table::PLAIN_LAYOUT, scheme.k as u64];
    if let Ok(file) = Container::open(&path, KIND)
        && file.parameters().starts_with(&parameters)
        && file.verify().is_ok()
    {
        return file.items(0);
    }
    let fill = |file: &mut ContainerWriter| {
        write_sorted(file, &path, text, scheme, threads, |minimizers, units, keys| {
            minimizers.for_each(units, |stretch| keys.push(stretch.hash));
        })
    };
    scratch::write(&path, KIND, &parameters, |file| file.add_section_with(fill))?.items(0)
}

/// Whatever `fill` writes, in a scratch file beside `path` that keeps no name.
pub(super) fn spill<T: Pod>(
    path: &Path,
    fill: impl FnOnce(&mut ContainerWriter) -> Result<()>,
) -> Result<Mapped<T>> {
    scratch::unnamed(path, |file| file.add_section_with(fill))?.items(0)
}

/// Fails if the scratch file beside `path` could not be read. Its items were then zeroes.
pub(super) fn confirm<T: Pod>(items: &Mapped<T>, path: &Path) -> Result<()> {
    if items.has_faulted() {
        return Err(Error::damaged(path, "a scratch file was lost while it was being merged"));
    }
    Ok(())
}

/// Write the keys that `find` gives for all parts of the text's documents: sorted, and each once.
pub(super) fn write_sorted(
    file: &mut ContainerWriter,
    path: &Path,
    text: &Text,
    scheme: Scheme,
    threads: usize,
    find: impl Fn(&mut Minimizers, &[u16], &mut Vec<u64>) + Sync,
) -> Result<()> {
    // Keys of damaged text would hide matches even after the text was restored.
    text.verify()?;
    let _ahead = text.units.read_in_order();
    let keys_from = |start: usize| {
        let (mut keys, mut minimizers) = (Vec::new(), Minimizers::new(scheme));
        let piece = start..start + PIECE + scheme.window - 1;
        text.documents_within(piece).for_each(|units| find(&mut minimizers, units, &mut keys));
        keys.sort_unstable();
        keys.dedup();
        text.confirm().map(|()| keys)
    };
    if text.units.len() <= PIECE {
        return file.write(cast_slice(&keys_from(0)?));
    }
    let mut runs = Vec::new();
    let keys = spill(path, |scratch| {
        let scratch = Mutex::new((scratch, 0));
        runs = parallel::map(threads, (0..text.units.len()).step_by(PIECE), |start| {
            let keys = keys_from(start)?;
            let (scratch, end) = &mut *scratch.lock().expect("writing does not panic");
            scratch.write(cast_slice(&keys))?;
            *end += keys.len();
            Ok(*end - keys.len()..*end)
        })?;
        Ok(())
    })?;
    merge(file, &keys, &runs, threads)?;
    confirm(&keys, path)
}

/// Hashes are uniform, so equal ranges of them are equal parts of the work.
fn merge(
    file: &mut ContainerWriter,
    keys: &Mapped<u64>,
    runs: &[Range<usize>],
    threads: usize,
) -> Result<()> {
    let _ahead = keys.read_in_order();
    let bits = (keys.len() / PART).max(1).ilog2() + 1;
    let part = |number: usize| {
        let (number, mut merged) = (number as u64, Vec::new());
        for run in runs.iter().map(|run| &keys[run.clone()]) {
            let rest = &run[count_below(run, number << (64 - bits))..];
            merged.extend(rest.iter().take_while(|&key| key >> (64 - bits) == number));
        }
        // The stable sort merges the runs that it finds.
        merged.sort();
        merged.dedup();
        Ok::<Vec<u64>, _>(merged)
    };
    parallel::in_order(threads, 0..1 << bits, part, |merged| file.write(cast_slice(&merged)))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::{Label, ShardWriter};

    #[test]
    fn keys_from_pieces_are_those_of_whole_documents() -> Result<()> {
        let (mut rng, folder) = (fastrand::Rng::with_seed(3), tempfile::tempdir().unwrap());
        for round in 0..40 {
            let (stem, mut writer) =
                (folder.path().join(round.to_string()), ShardWriter::default());
            let scheme = Scheme::for_window([50, 16][round % 2])?;
            for _ in 0..rng.usize(1..12) {
                let len = rng.choice([0, 15, 49, 50, 300, PIECE - 1, 5 * PIECE]).unwrap();
                let ids: Vec<_> = (0..len).map(|_| rng.u32(..[2, 70_000][round / 2 % 2])).collect();
                writer.begin_document(Label::default())?;
                writer.extend(&ids)?;
            }
            writer.finish(&stem, 0)?;
            let (text, mut naive) = (Text::open(&stem)?, BTreeSet::new());
            for document in text.documents() {
                Minimizers::new(scheme).for_each(document, |found| _ = naive.insert(found.hash));
            }
            assert!(load(&stem, &text, scheme, 1)?.iter().eq(&naive), "round {round}");
        }
        Ok(())
    }
}
