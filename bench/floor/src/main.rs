//! The least that any build must do: read 16-bit tokens, sort their suffixes, write and sync both.
//!
//! `memindex-floor TOKENS FOLDER PIECES` cuts the file into equal pieces and sorts them at once, a
//! thread each, into `FOLDER/text.N` and `FOLDER/suffixes.N` (32-bit positions). With `-` as
//! the folder, it writes nothing.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::{env, thread};

use libsais::SuffixArrayConstruction;
use memmap2::MmapMut;

fn huge_pages(bytes: usize) -> io::Result<MmapMut> {
    let memory = MmapMut::map_anon(bytes)?;
    #[cfg(target_os = "linux")]
    let _ = memory.advise(memmap2::Advice::HugePage);
    Ok(memory)
}

fn write_synced(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = File::create(path)?;
    file.write_all(bytes)?;
    file.sync_all()
}

fn sort_piece(
    input: &File,
    tokens: usize,
    piece: usize,
    pieces: usize,
    out: &Path,
) -> io::Result<()> {
    let (start, stop) = (tokens * piece / pieces, tokens * (piece + 1) / pieces);
    let mut text = huge_pages(2 * (stop - start))?;
    let mut suffixes = huge_pages(4 * (stop - start))?;
    input.read_exact_at(&mut text, 2 * start as u64)?;
    SuffixArrayConstruction::for_text(bytemuck::cast_slice::<u8, u16>(&text))
        .in_borrowed_buffer(bytemuck::cast_slice_mut::<u8, i32>(&mut suffixes))
        .single_threaded()
        .run()
        .map_err(io::Error::other)?;
    if out == Path::new("-") {
        return Ok(());
    }
    write_synced(&out.join(format!("text.{piece}")), &text)?;
    write_synced(&out.join(format!("suffixes.{piece}")), &suffixes)
}

fn main() -> io::Result<()> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [input, out, pieces] = &arguments[..] else {
        return Err(io::Error::other("usage: memindex-floor TOKENS FOLDER PIECES"));
    };
    let pieces: usize = pieces.parse().map_err(io::Error::other)?;
    let input = &File::open(input)?;
    let tokens = input.metadata()?.len() as usize / 2;
    thread::scope(|scope| {
        let sorts: Vec<_> = (0..pieces)
            .map(|piece| {
                scope.spawn(move || sort_piece(input, tokens, piece, pieces, Path::new(out)))
            })
            .collect();
        sorts.into_iter().try_for_each(|sort| sort.join().expect("a sort panicked"))
    })
}
